from importlib.resources import files

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.atomic import read_atomic, read_header, write_atomic

HEADER = "user:token\titem:token\trating:float\n"
CLEAN = HEADER + "007\tNA\t0.1\n7\t[PAD]\t\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shop.inter"


def read_as_recbole(path, separator="\t"):
    header = path.read_text(encoding="utf-8").split("\n")[0].split(separator)
    types = {cell: float if cell.endswith(":float") else str for cell in header}
    frame = pd.read_csv(path, delimiter=separator, usecols=header, dtype=types, engine="python")
    return frame.rename(columns=lambda cell: cell.split(":")[0])


@pytest.mark.parametrize("kind", ["inter", "item", "user", "link"])
def test_movielens_reads_as_in_recbole(kind):
    path = files("recbole") / "dataset_example" / "ml-100k" / f"ml-100k.{kind}"
    pd.testing.assert_frame_equal(read_atomic(path), read_as_recbole(path), check_exact=True)


@pytest.mark.parametrize("separator", ["\t", ",", " ", "::"])
@pytest.mark.parametrize(
    "rows", ["a|NA|1e3\nb||\n", 'a|5"|NaN\nb|c\n', 'a|"x""y"|2\n"b"|null|-3\n']
)
def test_missing_values_quotes_and_separators_read_as_in_recbole(path, separator, rows):
    path.write_text(("u:token|t:token_seq|r:float\n" + rows).replace("|", separator))
    frame = read_atomic(path, separator=separator)
    pd.testing.assert_frame_equal(frame, read_as_recbole(path, separator))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN + "\t\t\n",
        CLEAN + "  \n",
        CLEAN.replace("\n", "\t\n"),
        CLEAN.rstrip(),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(path, text):
    path.write_bytes(text.encode())
    expected = pd.DataFrame({"user": ["007", "7"], "item": ["NA", "[PAD]"], "rating": [0.1, None]})
    pd.testing.assert_frame_equal(read_atomic(path, id_fields=["user", "item"]), expected)
    assert read_header(path) == {"user": "token", "item": "token", "rating": "float"}


def test_only_the_fields_asked_for_are_read(path):
    path.write_text(HEADER + "a\tb\tnot a number\n")
    assert read_atomic(path, ["item", "absent"]).to_dict("list") == {"item": ["b"]}


@pytest.mark.parametrize(
    ("rows", "items", "logged"),
    [
        ("a\tb\t4\t5\n", ["b"], "ignored surplus fields: 1 rows, such as row 4"),
        ("a\tb\t4\t5\n" * 3, ["b"] * 3, "ignored surplus fields: 3 rows, such as row 4"),
        ("\n\tb\t4\na\t\t1\nc\td\n", ["d"], "dropped for an empty id: 2 rows, such as row 5"),
        ('a\t"b\t1\nc\td"\t2\n', ['"b', 'd"'], ""),
    ],
)
def test_what_recbole_tolerates_is_read_and_logged(path, caplog, rows, items, logged):
    path.write_text(CLEAN + rows)
    frame = read_atomic(path, id_fields=["user", "item"])
    assert frame["item"].to_dict() == dict(enumerate(["NA", "[PAD]", *items]))
    assert logged in caplog.text and bool(logged) == bool(caplog.text)


def test_a_header_alone_is_an_empty_table(path):
    path.write_text(HEADER.strip())
    assert read_atomic(path, id_fields=["user"]).shape == (0, 3)


def test_a_quoted_text_may_span_lines(path):
    path.write_text(HEADER + 'a\t"two\nlines"\t1\n')
    assert list(read_atomic(path)["item"]) == ["two\nlines"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (CLEAN.replace("\t", ","), "separated by ','"),
        (CLEAN.replace("\t", "    "), "separated by '    '"),
        (HEADER + "a,b,1\n", "row 2: not separated as the header"),
        ("user\titem\na\tb\n", "'user' in the header has no type"),
        ("user:int\n1\n", "unknown type 'int'"),
        ("user:token\tuser:token\n", "twice"),
        (CLEAN + "\na\tb\t4,5\n", "row 5: '4,5' in \"rating\" is not a number"),
        (HEADER + '"a"\t"b\t1\n"c"\t"d"\t2\n', "row 2: a stray quote"),
        (CLEAN + "a\tcafé\t1\n", "row 4: not UTF-8"),
        (None, "No such file"),
    ],
)
def test_a_faulty_file_gets_one_line_with_its_name_and_the_cause(path, text, message):
    if text is not None:
        path.write_text(text, encoding="latin-1")
    with pytest.raises(DataError, match=f"^[^\n]*shop.inter.*{message}.*$"):
        read_atomic(path, id_fields=["user", "item"])


IDS = st.text("aN0 ,\t\"'\\中", min_size=1).filter(str.strip)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(IDS, IDS, st.floats(allow_infinity=False)), min_size=1, max_size=5))
def test_what_is_written_is_read_back_exactly(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round-trip.inter"
    frame = pd.DataFrame(rows, columns=["user", "item", "rating"])
    write_atomic(path, frame, {"user": "token", "item": "token", "rating": "float"})
    read = read_atomic(path, id_fields=["user", "item"])
    pd.testing.assert_frame_equal(read, frame, check_exact=True)
