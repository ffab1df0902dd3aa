import csv
import gzip
import json
from datetime import datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xlsxwriter import Workbook

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.tables import read_frame, read_table

COLUMNS = {role: role for role in ("user", "item", "rating", "time")}
CLEAN = "user,item,rating,time\n007,a b,4.5,86400\n7,NA,3,172800\n"
ROWS = [["007", "a b", 4.5, 86400], ["7", "NA", 3, 172800]]
BODY = CLEAN.partition("\n")[2]
SEMICOLONS = CLEAN.replace(",", ";")
NOTED = "user\titem\tnote\trating\ttime\n007\ta b\t{}\t4.5\t86400\n7\tNA\t{}\t3\t172800\n"


@pytest.fixture
def read(tmp_path):
    def read(text, columns=COLUMNS, saved_as="utf-8", name="shop.csv", **options):
        (tmp_path / name).write_bytes(text.encode(saved_as))
        return read_table(tmp_path / name, columns, **options)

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
    "joined with BOMs": CLEAN.replace("\n7,", "\n\ufeffuser,item,rating,time\n7,"),
    "semicolons in a name": CLEAN.replace("time", "time,a;b;c;d;e"),
    "a line break in a name": CLEAN.replace("time", 'time,"gift\nnote"'),
    "a long cell": CLEAN.replace("time", "time,note").replace(
        "400", '400,"' + "x\n" * 99_000 + '"'
    ),
    "a tabbed cell that starts with a quote": NOTED.format('"Heroes" box set', "ok"),
    "two tabbed quotes around a row": NOTED.format('"Best ever', 'TV 27"'),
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
        ("User,USER,item,rating,time\n", 'two columns are named "User"'),
        (CLEAN + " ,b,1,1\n" * 3, "3 of 5 rows, such as row 4, have no user or no item id"),
        (CLEAN + "a;b;1;1\n", "row 4: not separated as the header"),
        (CLEAN + "a,9.78000E+12,1,1\n", "row 4: the item id .* lost digits.* as text"),
        (CLEAN + '"1,2E+15",b,1,1\n', "row 4: the user id .* lost digits"),
        (CLEAN + 'a,"b\nc",1,1\n', "row 4: the item id .* holds a line break"),
        (NOTED.replace("\t", ",").format('"Best', '27"'), "row 2: a stray quote"),
        (NOTED.replace("\t", ",").format('"a\nb"', "c") + "\n,\nd,e,f,g,1\n", "row 6: the rating"),
        (CLEAN + "a,café,1,1\n", "row 4: not UTF-8 text. Save it.*--encoding"),
        (CLEAN + "a,b,4,5,1\n", "row 4: more cells than the 4 of row 1"),
        (CLEAN + "a,b", "row 4: the rating is cut off"),
        (CLEAN + 'a,"b,1,1\nc,d,1,1\n', "row 4: a stray quote"),
        (CLEAN + 'a,"b,1,1\nc,d",1,1\n', "row 4: a stray quote"),
        (CLEAN + "a,b,good,1\n", "row 4: the rating 'good' is not a number"),
        (CLEAN + "a,b,1e999,1\n", "row 4: the rating '1e999' is too large"),
        (CLEAN + "a,b,1,soon\n", "row 4: the time 'soon' is not a number"),
    ],
)
def test_a_fault_gets_one_line_with_the_file_the_row_and_the_cure(read, text, message):
    with pytest.raises(DataError, match=f"^[^\n]*shop.csv.*{message}.*$"):
        read(text, saved_as="latin-1")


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
        ["202401310000", "202402020000"],
        ["2024013100", "20240202000000000"],
        ["1/31/24 0:00", "2/2/24 12:00 a.m."],
        ["31/01/24", "02/02/24"],
        ["31-Jan-24", "02FEB24:00:00:00"],
        ["2024年1月31日", "2024. 2. 2."],
        ["Wed Jan 31 01:00:00 +0100 2024", "Thu Feb 01 2024 19:00:00 GMT-0500 (Eastern Time)"],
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
        (["01/02/03"], {}, "row 2.*day or the month first"),
        (["24/01/31", "24/02/02"], {}, "row 2.*day or the year first"),
        (["31012024", "2022024"], {}, "row 2.*year last"),
        (["20240131", "20240202", "20241301"], {}, "row 4.*not a date"),
        (["2024-01-31 25:00"], {}, "row 2.*not a date"),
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
    pd.DataFrame({"user": [1, 2.0**60]}).to_parquet(path)
    with pytest.raises(DataError, match=r"row 2: the user id .* lost digits"):
        read_table(path, {"user": "user"})
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(DataError, match=r"shop\.parquet: not readable as Parquet"):
        read_table(path, {"user": "user"})


@pytest.mark.parametrize("options", [{}, {"time_format": "%m/%d/%Y %H:%M %p"}])
def test_am_and_pm_count_in_any_letter_case(read_column, options):
    clocks = ["12:05 am", "3:05 am", "12:05 pm", "3:05 pm", "3:05 PM"]
    times = read_column("time", [f"1/31/2024 {clock}" for clock in clocks], **options)
    assert list((times - 1706659200 - 300) / 3600) == [0, 3, 12, 15, 15]


@pytest.mark.parametrize(
    "form", ["%m/%d/%y %I:%M:%S %p", "%d.%m.%Y %H:%M:%S", "%d-%b-%y %H:%M:%S", "%Y%m%d%H%M%S"]
)
def test_any_moment_is_read_back(read_column, form):
    seconds = np.random.default_rng(0).integers(9 * 10**8, 12 * 10**8, 200)
    cells = pd.to_datetime(seconds, unit="s").strftime(form)
    np.testing.assert_array_equal(read_column("time", cells), seconds)


@pytest.mark.parametrize(
    "text", ["0,10,Drama;Comedy\n1,11,a;b;c;d\n", "0,10,a;b\n1,11,c;d\n", "0;10;4,5\n1;11;3,5\n"]
)
def test_with_no_header_the_separator_is_the_one_that_fits_all_rows(read, text):
    assert read(text, {"user": "1", "item": "2"}).to_numpy().tolist() == [["0", "10"], ["1", "11"]]


@pytest.mark.parametrize("row", [",b,1,1", "Total,,7.5,", "Grand total,2,7.5,all", "(2 rows)"])
def test_a_row_that_names_no_one_is_skipped_and_counted(read, caplog, row):
    assert read(CLEAN + row).to_numpy().tolist() == ROWS
    assert "skipped 1 of 3 rows, such as row 4" in caplog.text


def test_one_review_among_many_may_look_like_two_rows(read):
    text = "user,item,note\n" + 'a,b,"Good\nreally"\n' * 3 + 'c,d,"Fine\nwarm, dry, light"\n'
    assert list(read(text, {"user": "user", "item": "item"})["user"]) == list("aaac")


IDS = st.text("aN0 ,;|\t\"'中", min_size=1).filter(str.strip)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(IDS, IDS), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_what_the_csv_module_writes_is_read_exactly(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("user", "item"), *rows])
    frame = read_table(path, {"user": "user", "item": "item"})
    assert list(frame.itertuples(index=False, name=None)) == rows


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_once_it_is_named(read, encoding):
    text = CLEAN.replace("a b", "café €")
    with pytest.raises(DataError, match="--encoding"):
        read(text, saved_as=encoding)
    assert read(text, saved_as=encoding, encoding=encoding)["item"].iloc[0] == "café €"
    with pytest.raises(DataError, match='no encoding "ansi-ish"'):
        read(text, encoding="ansi-ish")


def test_a_compressed_file_is_read_unless_it_is_cut_short(tmp_path):
    path = tmp_path / "shop.csv.gz"
    path.write_bytes(gzip.compress(CLEAN.encode()))
    assert read_table(path, COLUMNS).to_numpy().tolist() == ROWS
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(DataError, match=r"shop\.csv\.gz"):
        read_table(path, COLUMNS)


def test_json_keeps_ids_as_they_are_written(read):
    records = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS]
    records[1] |= {"user": 7, "tags": {"a": []}}
    for text in ("\n\n".join(map(json.dumps, records)), json.dumps(records, indent=1)):
        assert read(text, name="shop.jsonl").to_numpy().tolist() == ROWS
    text = f'{{"user": {10**30 + 1}, "item": "2024-01-31"}}\n'
    ids = read(text, {"user": "user", "item": "item"}, name="shop.jsonl")
    assert ids.to_numpy().tolist() == [[str(10**30 + 1), "2024-01-31"]]
    with pytest.raises(DataError, match="row 2: not a JSON object"):
        read(text + "{", name="shop.jsonl")


def write_workbook(path, **sheets):
    with Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for corner, row in rows.items():
                sheet.write_row(corner, row)
    return path


def test_a_workbook_gives_the_sheet_that_has_the_columns(tmp_path):
    path = tmp_path / "shop.xlsx"
    sales = {
        "B2": list(COLUMNS),
        "B3": ["007", "a b", 4.5, datetime(1970, 1, 2)],
        "B5": [7, "NA", 3, datetime(1970, 1, 3)],
    }
    frame = read_table(write_workbook(path, notes={"A1": ["Hi"]}, blank={}, sales=sales), COLUMNS)
    assert frame.to_numpy().tolist() == ROWS and list(frame.index) == [3, 5]
    for sheets, message in [
        ({"a": sales, "b": sales}, 'sheets "a" and "b" both'),
        ({"a": sales | {"B6": [12345678901234567, "x"]}}, "row 6: the user id .* lost digits"),
        ({"a": sales | {"CA1000000": ["stray"]}}, "reaches CA1000000, and the limit"),
    ]:
        with pytest.raises(DataError, match=message):
            read_table(write_workbook(path, **sheets), COLUMNS)


def test_a_spark_folder_is_one_table_with_its_decimals_and_uuids(tmp_path):
    users = [UUID(int=n) for n in (1, 2)]
    table = {
        "user": pa.array([user.bytes for user in users], pa.binary(16)),
        "item": pa.array([Decimal(0), Decimal(70)], pa.decimal128(38, 9)),
        "domain": ["books", "films"],
    }
    pq.write_to_dataset(pa.table(table), tmp_path / "orders", ["domain"])
    (tmp_path / "orders" / "_SUCCESS").touch()
    assert read_table(tmp_path / "orders", {role: role for role in table}).to_dict("list") == {
        "user": list(map(str, users)),
        "item": ["0", "70"],
        "domain": ["books", "films"],
    }


def test_of_several_names_the_first_that_the_table_has_counts(read):
    columns = {"user": ("user", "Customer"), "item": ("item", "sku")}
    frame = pd.DataFrame({"sku": ["s"], "customer": ["c"], "item": ["i"]})
    for table in (read(frame.to_csv(index=False), columns), read_frame(frame, "Orders", columns)):
        assert table.to_numpy().tolist() == [["c", "i"]]
    with pytest.raises(DataError, match='no column "user" or "Customer"'):
        read("a,sku\n1,2\n", columns)


@pytest.mark.parametrize("top", ["", "Product code\n", "Sold out\n\nsku\n", "sep=,\nsku,\n"])
def test_a_list_of_one_column_may_have_any_header_or_none(read, top):
    assert list(read(top + "B1\nB2\n", {"item": "item"})["item"]) == ["B1", "B2"]


def test_a_lists_ids_may_all_hold_a_separator(read):
    assert list(read("item\nA|red\nB|blue\n", {"item": "item"})["item"]) == ["A|red", "B|blue"]


def test_a_first_word_is_a_header_unless_it_is_a_known_id(read, caplog):
    assert len(read("pear\nfig\n", {"item": "item"}, is_id={"pear"}.__contains__)) == 2
    assert not caplog.text
    assert len(read("pear\nfig\n", {"item": "item"})) == 1
    assert "took 'pear' for the header" in caplog.text


@pytest.mark.parametrize(
    ("name", "unit", "times", "message"),
    [
        ("a.csv", b"x", 10_000_001, "row 2: over 10,000,000 characters"),
        ("a.csv", b"x", 10_001, "row 2: the user .* limit of 10,000 characters"),
        ("a.csv.gz", b"\n", 30_000_000, "unpacks to over 100 times"),
        ("a.zip", b"", 0, "Unpack it"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, name, unit, times, message):
    content = b"user\n" + unit * times
    (tmp_path / name).write_bytes(gzip.compress(content, 4) if "gz" in name else content)
    with pytest.raises(DataError, match=message):
        read_table(tmp_path / name, {"user": "user"})
