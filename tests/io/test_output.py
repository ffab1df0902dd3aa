import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.frames import frame_of
from recbole_cdr_curio.io.output import write_tables
from recbole_cdr_curio.serving.output import write_lists

IDS = ["007", "1e5", "=1+1", " -2", "'@a", "'quoted", "{=1}", "a\r=1", "中,\t"]
GUARDED = ["007", "1e5", "'=1+1", "' -2", "''@a", "'quoted", "{=1}", "a\r=1", "中,\t"]
TABLE = pd.DataFrame({"id": IDS, "gain": -1.5})


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.csv.gz", "a.tsv.gz"])
@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_text_files_guard_formulas_and_leave_numbers_alone(tmp_path, name, kind):
    table = TABLE.astype({"id": kind}).rename(columns={"gain": "+gain"})
    write_tables(tmp_path / name, [table[:4], table[:0], table[4:]])
    read = pd.read_csv(tmp_path / name, sep="," if "csv" in name else "\t", dtype=str)
    assert read.to_dict("list") == {"id": GUARDED, "'+gain": ["-1.5"] * len(IDS)}


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx"])
def test_typed_formats_hold_exact_ids(tmp_path, name):
    write_tables(tmp_path / name, [TABLE[:4], TABLE[4:]])
    if name == "a.xlsx":
        read = pd.read_excel(tmp_path / name, engine="calamine", dtype=object)
    else:
        read = pd.read_parquet(tmp_path / name)
    assert read.to_dict("list") == TABLE.to_dict("list")


def test_with_no_frames_the_schema_gives_the_header(tmp_path):
    write_tables(tmp_path / "a.csv", [], pa.schema({"a": pa.string(), "b": pa.int8()}))
    assert (tmp_path / "a.csv").read_text() == "a,b\n"


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx"])
def test_a_failure_leaves_the_earlier_file(tmp_path, name):
    def frames():
        yield TABLE
        raise OSError("No space left on device")

    (tmp_path / name).write_text("earlier")
    with pytest.raises(OSError, match="No space"):
        write_tables(tmp_path / name, frames())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_what_a_format_cannot_hold_is_refused(tmp_path):
    with pytest.raises(DataError, match=r"a\.json: the extension names no format.*\.csv"):
        write_tables(tmp_path / "a.json", map(pytest.fail, ["work has started"]))
    with pytest.raises(DataError, match="A sheet holds"):
        write_tables(tmp_path / "a.xlsx", [pd.DataFrame({"id": ["x" * 40_000]})])
    assert not any(tmp_path.iterdir())


def test_a_list_counts_as_the_models_if_any_place_is(tmp_path):
    basis = ["popularity", "model", "model", "popularity", "popularity", "content"]
    lists = pd.DataFrame({"user": list("aaabbc"), "rank": [1, 2, 3, 1, 2, 1], "basis": basis})
    assert write_lists(tmp_path / "a.csv", [lists]) == {"model": 2, "popularity": 1}


def test_an_unchecked_frame_is_an_ordinary_one():
    columns = {"user": np.array(["a", "b"], object), "rank": np.arange(2), "score": np.ones(2, "f")}
    header, usual = pd.Index([*columns]), pd.DataFrame(columns)
    frame = frame_of(header, columns.values())
    for each in (frame, usual):
        each.loc[0, "score"], each["more"], each.columns.name = 3, each["rank"] + 1, "named"
    pd.testing.assert_frame_equal(frame, usual)
    assert header.name is None
