"""Lists from several domains, from those that are new to a user, and of similar items."""

import numpy as np
import pandas as pd
import pytest

from recbole_cdr_curio import Recommender
from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.serving import export, similar
from tests.serving.exports import read_lists
from tests.support import generate, prepare, write_many

NAMES = ("books", "films", "music")
FRAMES = generate(90, 30, 5, in_one_domain=25, names=NAMES).frames
FRAMES["films"] = FRAMES["films"][FRAMES["films"]["user_id"] != "u0"]
ROWS = pd.concat(FRAMES, names=["domain"]).reset_index(0)


def served(tmp_path, model, frames=FRAMES, **settings):
    run = prepare(model, write_many(tmp_path, frames), settings, epochs=1, ranker_steps=5).fit()
    export(run.trainer.saved_model_file, "export")
    return Recommender.load("export")


def test_each_domain_asked_for_gets_the_list_that_it_gets_alone(tmp_path):
    recommender = served(tmp_path, "IFMF")
    assert main(["recommend", "export", "--domain", "all", "--top", "3", "--out", "all.csv"]) == 0
    two = ["--domain", "music", "--domain", "books"]
    assert main(["recommend", "export", *two, "--top", "3", "--out", "two.csv"]) == 0

    for file, names in {"all.csv": NAMES, "two.csv": ("music", "books")}.items():
        lists = read_lists(file)
        assert tuple(lists["domain"].unique()) == names
        for name, own in lists.groupby("domain"):
            assert own["item"].tolist() == recommender.recommend(k=3, domain=name)["item"].tolist()
    allowed = recommender.recommend("u80", allow=["b1", "b2", "b3", "m1", "m2", "m3"])
    assert set(allowed["domain"]) == {"books", "music"}


def test_a_cross_sell_list_has_no_place_from_a_domain_that_the_user_has(tmp_path):
    recommender = served(tmp_path, "GraphBridge")
    assert main(["recommend", "export", "--new-domains", "--out", "lists.csv"]) == 0

    lists, owned = read_lists("lists.csv"), ROWS.groupby("user_id")["domain"].agg(set)
    assert set(lists["user"]) == set(owned.index[owned.map(len) < 3])
    for user, own in lists.groupby("user"):
        assert not owned[user] & set(own["domain"])
        assert own["rank"].tolist() == list(range(1, 11)) and own["score"].is_monotonic_decreasing
    for name, own in lists[lists["user"] == "u0"].groupby("domain"):
        assert 0 < len(own) < 10
        assert own["item"].tolist() == recommender.recommend("u0", len(own), name)["item"].tolist()

    history = pd.DataFrame({"user": "new", "item": ["b1", "?"], "domain": ["books", "music"]})
    newcomer = recommender.recommend_from_history(history, new_domains=True)
    assert set(newcomer["domain"]) == {"films"}


@pytest.mark.parametrize("model", ["BPR", "TrendRank", "CDRIB"])
def test_similar_items_follow_the_formula_and_other_places_are_filled(tmp_path, model):
    recommender = served(tmp_path, model)
    buyers = ROWS.groupby("item_id")["user_id"].agg(set)

    for domain, prefix in {None: "b", "films": "f"}.items():
        found = recommender.similar(["b3", "unknown"], k=100, domain=domain)
        others = buyers[buyers.index.str.startswith(prefix)].drop("b3", errors="ignore")
        shared = others.map(lambda own: len(own & buyers["b3"]))
        cosine = (shared - shared**0.5) / np.sqrt(others.map(len) * len(buyers["b3"]))
        assert sorted(found["similar"]) == sorted(others.index)
        assert found["score"].is_monotonic_decreasing
        np.testing.assert_allclose(found["score"], cosine[found["similar"]], atol=1e-4)


def test_similar_items_do_not_depend_on_the_batches(tmp_path, monkeypatch):
    recommender = served(tmp_path, "TrendRank")
    at_once = recommender.similar(k=30)
    monkeypatch.setattr(similar, "PAIRS_PER_BATCH", 50)
    pd.testing.assert_frame_equal(recommender.similar(k=30), at_once)


def test_one_shared_buyer_does_not_outrank_five(tmp_path):
    buyers = {"seed": range(6), "rare": [5], "common": [*range(5), *range(10, 400)], "far": [399]}
    pairs = [(f"u{user}", item) for item, users in buyers.items() for user in users]
    pairs += [(f"u{user}", f"own {user % 50}{n}") for user in range(10, 400) for n in "ab"]
    served(tmp_path, "PopRec", {"shop": pd.DataFrame(pairs, columns=["user_id", "item_id"])})

    assert main(["similar", "export", "--top", "2", "--out", "similar.csv"]) == 0

    table = pd.read_csv("similar.csv")
    assert list(table) == ["item", "domain", "rank", "similar", "score"]
    assert table[table["item"] == "seed"]["similar"].tolist() == ["common", "rare"]
