import json
from pathlib import Path

import pandas as pd
import pytest

from recbole_cdr_curio.cli.main import main
from tests.support import prepare, write_many, write_pair


def rows(text):
    return pd.DataFrame([word.split("-") for word in text.split()], columns=["user_id", "item_id"])


@pytest.fixture
def leaky(tmp_path):
    """Among shared users, book T and film T2 have Jaccard 2/3. User c is tested on T2."""
    books = {
        "train": rows("a-T b-T c-T a-x a-x d-y lone-T"),
        "valid": rows("b-y"),
        "test": rows("c-y d-new"),
    }
    films = {
        "train": rows("a-T2 b-T2 c-z d-x"),
        "valid": rows("a-z"),
        "test": rows("c-T2 d-z a-x a-z"),
    }
    return write_pair(tmp_path, {"books": books, "films": films})


def test_the_audit_of_a_case_worked_by_hand(leaky, capsys):
    Path("same.yaml").write_text("cross_domain: {same_items: true}")
    flags = ["--json", "--config_files", "same.yaml", "--data_path", leaky["data_path"]]
    assert main(["data", "audit", "pair", *flags]) == 0
    report = json.loads(capsys.readouterr().out)

    assert report["twin_test_share"] == {"source": 0, "target": 1 / 4}
    assert report["same_id_test_share"] == {"source": 0, "target": 1 / 4}
    assert report["repeated_rows"] == {"source": 1, "target": 1}
    assert report["rows_in_several_parts"] == {"source": 0, "target": 1}
    assert report["test_rows_with_unseen_items"] == {"source": 1, "target": 0}
    assert report["users"] == {"source": 5, "target": 4}
    assert (report["shared_users"], report["items_in_both_domains"], report["twin_pairs"]) == (
        4,
        1,
        1,
    )


def test_the_audit_prints_a_table(leaky, capsys):
    main(["data", "audit", "pair", "--data_path", leaky["data_path"]])
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["twin", "test", "share", "0.0%", "25.0%"] in lines


@pytest.mark.parametrize(("drop", "users"), [(False, "acd"), (True, "ad")])
def test_published_rows_stay_unless_twins_are_dropped(leaky, caplog, drop, users):
    with caplog.at_level("INFO"):
        run = prepare(
            "PopRec", leaky, sampled_candidates=2, cross_domain={"drop_twins": drop}
        ).fit()
    run.result()

    lists = run.trainer.evaluation.per_list()
    assert "".join(lists["user"][lists["domain"] == "target"]) == users
    assert "twin items give away 25.0%" in caplog.text
    assert "left out 1 that repeat a known row" in caplog.text
    assert "left out 1 whose item has no training row" in caplog.text


def test_many_domains_get_a_line_each_and_totals(tmp_path, capsys):
    frames = {f"d{n}": rows(f"a-x a-y a-z b-x b-w u{n}-x") for n in range(6)}
    data = write_many(tmp_path, frames, eval_args={"split": {"RS": [1, 1, 1]}})
    assert main(["data", "audit", "many", "--data_path", data["data_path"]]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert [line[:3] for line in lines[2:8]] == [[name, "3", "4"] for name in frames]
    assert ["items", "24"] in lines and ["shared", "users", "2"] in lines
