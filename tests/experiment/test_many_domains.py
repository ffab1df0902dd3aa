from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from recbole_cdr_curio.cli.main import main
from tests.experiment.plans import benchmark, results, trainings
from tests.support import shop, write_many

pytestmark = pytest.mark.usefixtures("no_plots")
CALENDAR = {"calendar_split": {"valid": "2024-04-01", "test": "2024-05-01", "end": "2024-06-01"}}
TINY = {"one": 1_704_067_300, "all": 1_715_000_000, "late": 1_719_000_000}


@pytest.fixture
def many(tmp_path):
    frames = shop(("books", "films", "music"), n_users=60, per_domain=300)
    for name, time in TINY.items():
        frames[name] = pd.DataFrame([("u1", "x", time)], columns=list(frames["books"]))
    return write_many(tmp_path / "data", frames, **CALENDAR)


def header(table):
    return next(line for line in table.splitlines() if line.startswith("| Model"))


def test_many_domains_are_shown_and_tested_as_one(many):
    settings = {"metric_decimal_place": 8, "metrics": ["NDCG", "InterListSimilarity"]}
    assert benchmark(many, models=["PopRec", "RecentPop"], settings=settings) == 0
    shown = header(Path("out/tables.md").read_text(encoding="utf-8"))
    assert "all domains NDCG@10" in shown and "books" not in shown

    lines = results().query("rows == 'all'").set_index(["model", "domain"])
    own, pooled = lines.loc["PopRec"].drop("all domains"), lines.loc["PopRec", "all domains"]
    assert {"books", "films", "music"} <= set(own.index) and pooled["lists"] == own["lists"].sum()
    assert pooled["ndcg@10"] == pytest.approx(own["ndcg@10"] @ own["lists"] / pooled["lists"])

    users = pd.read_csv("out/per_user.csv.gz").query("table == 'many' and domain != 'all domains'")
    sums = users.pivot_table("ndcg@10", "user", "model", aggfunc="sum")
    gains, test = sums["RecentPop"] - sums["PopRec"], pd.read_csv("out/tests.csv").iloc[0]
    assert (test["domain"], test["users"]) == ("all domains", len(gains))
    assert test["difference"] == pytest.approx(gains.sum() / pooled["lists"], abs=1e-6)
    assert test["p"] == pytest.approx(ttest_1samp(gains, 0).pvalue, rel=1e-4)


def test_a_plan_picks_a_pair_whose_product_files_count_as_data(many):
    pair = {"source_domain": "books", "target_domain": "music", "item_link_file_path": "ids.link"}
    plan = {"models": ["mine.py:Counted"], "datasets": [{"dataset": "many", "settings": pair}]}
    Path("ids.link").write_text("source_item_id:token\ttarget_item_id:token\na\tb\n")
    for count, changed in enumerate(["ids.link", f"{many['data_path']}/many/d0/d0.item", None], 1):
        assert benchmark(many, **plan) == 0 and trainings() == 2 * count  # with the refit
        if changed:
            with Path(changed).open("a") as file:
                file.write("c\td\n" if count == 1 else "item_id:token\nx\n")
    shown = header(Path("out/tables.md").read_text(encoding="utf-8"))
    assert shown.index("all Hit@10") < shown.index("books Hit@10") < shown.index("music Hit@10")


def test_tuning_takes_many_domains(many, capsys):
    Path("space.yaml").write_text("cross_domain.blend: [0.5]")
    flags = "tune --model PopRec --dataset many --space space.yaml --out best.yaml --data_path"
    assert main([*flags.split(), many["data_path"]]) == 0
    assert "Trials: 1 finished, 0 failed" in capsys.readouterr().out
