"""`fit` chooses on validation rows, says how the choice did, and serves what `export` would."""

import logging
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recbole_cdr_curio import Recommender
from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.pipeline.scorers import bridge_search
from recbole_cdr_curio.serving import export
from tests.support import generate, prepare, shop, write_pair

QUICK = {"ranker_steps": 30, "n_backtests": 3}
COLUMNS = {"user": "user_id", "item": "item_id", "time": "timestamp", "domain": "line"}
ORDERS = pd.concat(shop(per_domain=1500), names=["line"]).reset_index(0)


def test_fit_chooses_reports_and_leaves_nothing_behind():
    root = logging.getLogger()
    before = list(root.handlers), root.level, dict(os.environ), np.random.get_state()[1].tolist()

    recommender = Recommender.fit(ORDERS, **COLUMNS, settings=QUICK)

    assert (root.handlers, root.level, os.environ, np.random.get_state()[1].tolist()) == before
    assert not list(Path().iterdir())
    backtest = recommender.backtest.set_index("model")
    assert recommender.model == backtest["valid_ndcg@10"].idxmax() == "TrendRank"
    assert backtest["test_ndcg@10"].notna().to_dict() == {
        "RecentPop": True,
        "TrendRank": True,
        "IFMF": False,
    }
    assert "above them beyond noise" in recommender.report
    assert "The other domains" in recommender.report

    recommender.save("model")
    loaded = Recommender.load("model")
    pd.testing.assert_frame_equal(loaded.recommend(), recommender.recommend())
    pd.testing.assert_frame_equal(loaded.backtest, recommender.backtest)


def test_where_there_is_nothing_to_learn_best_sellers_are_served():
    generator = np.random.default_rng(0)
    noise = ORDERS.assign(item_id=generator.zipf(1.3, len(ORDERS)) % 80)
    recommender = Recommender.fit(noise, **COLUMNS, settings=QUICK)
    assert recommender.model == "RecentPop"
    assert "best sellers (RecentPop) are what is served" in recommender.report


def test_the_report_says_when_the_other_domains_help(tmp_path, capsys):
    data = write_pair(tmp_path, generate().frames)
    words = ["--dataset", "pair", "--data_path", data["data_path"], "--model", "GraphBridge"]
    assert main(["fit", *words, "--out", "model", "--cross_domain.split=cold_start"]) == 0
    assert "The other domains helped" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("GraphBridge", {"hops": [1, 3], "rerank.method": "mmr", "rerank.beta": 0.3}),
        ("CDRIB", {"epochs": 2, "embedding_size": 8, "cross_domain.blend": "auto"}),
        ("BPR", {"epochs": 2, "embedding_size": 8, "learning_rate": 0.05}),
    ],
)
@pytest.mark.usefixtures("few_steps")
def test_fit_and_like_serve_what_run_and_export_do(pair, model, settings, monkeypatch):
    settings = settings | {"valid_metric": "NDCG@10"}
    export(prepare(model, pair, settings).fit().trainer.saved_model_file, "exported")
    words = ["fit", "--dataset", "pair", "--data_path", pair["data_path"]]
    flags = [f"--{key}={value}" for key, value in settings.items()]

    assert main([*words, "--model", model, *flags, "--out", "fitted"]) == 0
    monkeypatch.delattr(bridge_search, "_ExactSearch")  # nothing is searched
    assert main([*words, "--like", "fitted", "--out", "refreshed"]) == 0

    expected = Recommender.load("exported").recommend()
    for name in ("fitted", "refreshed"):
        pd.testing.assert_frame_equal(Recommender.load(name).recommend(), expected)


def test_like_learns_the_new_rows_and_copes_with_a_new_domain():
    earlier = Recommender.fit(ORDERS, **COLUMNS, model="RecentPop")
    hit = ORDERS.tail(200).assign(item_id="the new hit", timestamp=ORDERS["timestamp"].max() + 9)
    for line in ("films", "games"):
        orders = pd.concat([ORDERS, hit.assign(line=line)])
        later = Recommender.fit(orders, **COLUMNS, like=earlier)
        assert later.recommend("a stranger", 1, line)["item"].tolist() == ["the new hit"]


def test_like_keeps_the_runs_filters_and_takes_the_data_sets_min_rating():
    orders = ORDERS.assign(stars=ORDERS["item_id"].str[1:].astype(int) % 5 + 1)
    columns, rare = COLUMNS | {"rating": "stars"}, {"item_inter_num_interval": "[15,inf)"}

    def lists(**options):
        return set(Recommender.fit(orders, **columns, **options).recommend("nobody", 1000)["item"])

    earlier = Recommender.fit(orders, **columns, min_rating=2, model="PopRec", settings=rare)
    expected = lists(min_rating=5, model="PopRec", settings=rare)
    assert lists(min_rating=5, like=earlier) == expected < lists(min_rating=5, model="PopRec")
    assert expected < set(earlier.recommend("nobody", 1000)["item"])


def test_a_history_is_read_by_the_columns_of_the_fit():
    books = ORDERS[ORDERS["line"] == "books"]
    recommender = Recommender.fit(books, **COLUMNS, model="IFMF")
    history = books.head(3).assign(user_id="new", user="a clerk", item="a name", time="12:30")

    lists = recommender.recommend_from_history(history, 1000)

    assert set(lists["user"]) == {"new"} and set(lists["basis"]) == {"model"}
    assert set(books["item_id"]) - set(lists["item"]) == set(history["item_id"])


def test_a_large_test_is_of_a_sample_and_says_so(monkeypatch):
    whole = Recommender.fit(ORDERS, **COLUMNS, model="IFMF")
    monkeypatch.setattr("recbole_cdr_curio.serving.fitting.MAX_TEST_USERS", 40)
    sampled = Recommender.fit(ORDERS, **COLUMNS, model="IFMF")

    assert ["at most 40 users" in each.report for each in (whole, sampled)] == [False, True]
    assert not whole.backtest["test_ndcg@10"].equals(sampled.backtest["test_ndcg@10"])
    pd.testing.assert_frame_equal(whole.recommend(), sampled.recommend())
