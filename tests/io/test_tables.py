import csv

import numpy as np
import pandas as pd
import pytest

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.tables import delimited, read_table

COLUMNS = {role: role for role in ("user", "item", "rating", "time")}
CLEAN = "user,item,rating,time\n007,a b,4.5,86400\n7,NA,3,172800\n"
ROWS = [["007", "a b", 4.5, 86400], ["7", "NA", 3, 172800]]
BODY = CLEAN.partition("\n")[2]
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BATCH", 2)

    def read(text, columns=COLUMNS, encoding="utf-8", **options):
        (tmp_path / "shop.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "shop.csv", columns, **options)

    return read


@pytest.fixture
def read_column(read):
    def read_column(role, cells, **options):
        text = f"user;{role}\n" + "".join(f"u;{cell}\n" for cell in cells)
        return read(text, {role: role}, **options)[role].to_numpy()

    return read_column


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": CLEAN.replace("4.5", '"4,5"'),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Sales by user, item, day\n\n" + SEMICOLONS,
    "padded title": "Sales;;;\n;;;\n" + SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "letter case": "USER ,Item,Rating,TIME\n" + BODY,
    "quoted header": '"user","item","rating","time"\n' + BODY,
    "space after commas": CLEAN.replace(",", ", ").replace("NA", '"NA"'),
    "trailing commas": CLEAN.replace("0\n", "0,\n"),
    "two exports joined": CLEAN.replace("\n7,", "\nuser,item,rating,time\n7,"),
    "commas in another column": SEMICOLONS.replace("\n", ";a, b, c, d, e, f\n"),
    "many apostrophes": CLEAN.replace("time", "time,note").replace("400", "400," + " 'x" * 9000),
    "lines in another column": CLEAN.replace("time", "time,note").replace("400", '400,"a\nb"'),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(read, form):
    assert read(SAVED[form]).to_numpy().tolist() == ROWS


@pytest.mark.parametrize("separator", ["::", "\t", ","])
def test_with_no_header_columns_are_numbered(read, separator):
    numbers = {"user": "1", "item": "2", "rating": "3", "time": "4"}
    assert read(BODY.replace(",", separator), numbers).to_numpy().tolist() == ROWS


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_a_table_of_one_column_keeps_its_ids(read, quoting):
    ids = ["007", "a;b", "a,b", "a::b", " a ", "null", "#1", "'q'", '"']
    text = pd.DataFrame({"user": ids}).to_csv(index=False, quoting=quoting)
    frame = read(text, {"user": "user", "time": "time"}, optional=["time"])
    assert frame.to_dict("list") == {"user": ids}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "the file is empty"),
        ("Sales\ncustomer,sku\nc,s\n", 'no column "user"; it has "customer", "sku"'),
        ("User,USER,item,rating,time\n", 'two columns are named "user"'),
        ("Title\n" + CLEAN + "\n ,b,1,1\n", "row 6: the user id is empty. Fill it in"),
        (CLEAN + "Total,,7.5,\n", "row 4: the item id is empty"),
        (CLEAN + "a,café,1,1\n", "row 4: not UTF-8 text. Save it"),
        (CLEAN + "a,b,4,5,1\n", "row 4: 5 cells where row 1 has 4"),
        (CLEAN + "a,b", "row 4: 2 cells"),
        (CLEAN + 'a,"b,1,1\nc,d,1,1\n', "row 4: a stray quote"),
        (CLEAN + 'a,"b,1,1\nc,d",1,1\n', "row 4: the item id .* holds a line break"),
        (CLEAN + "a,b,good,1\n", "row 4: the rating 'good' is not a number"),
        (CLEAN + "a,b,1e999,1\n", "row 4: the rating '1e999' is too large"),
        (CLEAN + "a,b,1,soon\n", "row 4: the time 'soon' is not a number"),
    ],
)
def test_a_fault_gets_one_line_with_the_file_the_row_and_the_cure(read, text, message):
    with pytest.raises(DataError, match=f"^[^\n]*shop.csv.*{message}.*$"):
        read(text, encoding="latin-1")


def test_ratings_may_be_missing_and_a_decimal_comma_is_settled_by_its_neighbours(read_column):
    ratings = read_column("rating", ["1,234", "4,5", " 2e0 ", "", "n/a"])
    np.testing.assert_array_equal(ratings, [1.234, 4.5, 2, np.nan, np.nan])


@pytest.mark.parametrize("cells", [["1,234", "5"], ["1.234", "4,5"]])
def test_what_may_be_thousands_is_refused(read_column, cells):
    with pytest.raises(DataError, match=r"row 2.*decimal or thousands"):
        read_column("rating", cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["1706659200", "1706832000"],
        ["1706659200000", "1706832000000000000"],
        ["2024-01-31", "2024-02-02 00:00:00"],
        ["2024-01-31T02:00:00+02:00", "2024-02-02T00:00:00"],
        ["2024-01-31T00:00:00.000Z", "2024-02-02 00:00:00 UTC"],
        ["2024/01/31", "2024/2/2"],
        ["20240131", "20240202"],
        ["20240131000000", "20240202000000"],
        ["31/01/2024", "2/2/2024 0:00"],
        ["31.01.2024", "02.02.2024"],
        ["1/31/2024 12:00:00 AM", "2/2/2024 12:00:00 AM"],
        ["31 Jan 2024", "February 2, 2024"],
    ],
)
def test_times_become_seconds_since_1970(read_column, cells):
    times = read_column("time", [*cells, ""])
    np.testing.assert_array_equal(times, [1706659200, 1706832000, np.nan])


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["01/02/2024", "31/01/2024"], {}),
        (["02/01/2024 12:00 AM", "01/31/2024 1:00 PM"], {}),
        (["01/02/24"], {"time_format": "%d/%m/%y"}),
    ],
)
def test_another_row_or_a_format_tells_the_day_from_the_month(read_column, cells, options):
    assert read_column("time", cells, **options)[0] == pd.Timestamp("2024-02-01").timestamp()


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["01/01/2024", "01/02/2024"], {}, "row 3.*day or the month first.*--time-format"),
        (["31/01/2024", "01/31/2024"], {}, "row 3.*unlike other rows"),
        (["Thu 01/02/2024"], {}, "row 2.*not a date"),
        (["01/02/03"], {}, "row 2.*not a date"),
        (["2024-01-31", "2024-02-30"], {}, "row 3.*not a date"),
        (["2024-01-31", "today"], {}, "row 3.*not a date"),
        (["2024-01-31 10:00 CST"], {}, "row 2.*offset"),
        (["2024-01-31"], {"time_format": "%d/%m/%Y"}, "row 2.*does not fit"),
        (["2024-01-31"], {"time_format": "%Q"}, "--time-format"),
    ],
)
def test_a_doubtful_date_is_never_guessed(read_column, cells, options, message):
    with pytest.raises(DataError, match=message):
        read_column("time", cells, **options)


@pytest.mark.parametrize(
    "times",
    [
        [86400, 172800],
        pd.to_datetime(["1970-01-02", "1970-01-03"]).date,
        pd.to_datetime(["1970-01-02 01:00", "1970-01-03 01:00"]).tz_localize("Europe/Paris"),
    ],
)
def test_parquet_gives_the_same_table(tmp_path, times):
    columns = {"User": [7.0, 1e15], "item": pd.Categorical(["007", "NA"]), "rating": [4.5, 3]}
    pd.DataFrame(columns | {"time": times}).to_parquet(tmp_path / "shop.parquet")
    assert read_table(tmp_path / "shop.parquet", COLUMNS).to_numpy().tolist() == [
        ["7", "007", 4.5, 86400],
        ["1000000000000000", "NA", 3, 172800],
    ]


def test_a_faulty_parquet_file_is_named(tmp_path):
    path = tmp_path / "shop.parquet"
    with pytest.raises(DataError, match=r"shop\.parquet: No such file"):
        read_table(path, {"user": "user"})
    pd.DataFrame({"user": [1, None]}).to_parquet(path)
    with pytest.raises(DataError, match="row 2: the user id is empty"):
        read_table(path, {"user": "user"})
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(DataError, match=r"shop\.parquet: not readable as Parquet"):
        read_table(path, {"user": "user"})
