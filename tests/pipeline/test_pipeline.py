"""Score, blend, mask, fall back and re-rank, against plain sorting."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from recbole.utils.case_study import full_sort_topk

from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Rows
from recbole_cdr_curio.pipeline.fallback import Fallback
from recbole_cdr_curio.pipeline.pipeline import Pipeline
from recbole_cdr_curio.pipeline.scorer import Scorer
from tests.data.test_splitters import RANDOM, made_up, split_of
from tests.serving.exports import exported, items_by_user
from tests.support import generate, prepare, write_pair, write_single

ROWS = made_up(300)
SPLIT = split_of(Rows(ROWS.user, ROWS.item), (20, 20, 25), eval_args=RANDOM)  # 5 have no rows


class Given(Scorer):
    def __init__(self, scores):
        self.scores = scores

    def score(self, query: Query):
        return self.scores[query.users]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.integers(1, 6), st.integers(1, 30), st.booleans())
def test_lists_go_by_score_then_popularity_without_seen_or_unscorable_items(
    seed, levels, k, sampled
):
    generator, domain = torch.Generator().manual_seed(seed), SPLIT.domains[2]
    scores = torch.randint(levels, (41, 25), generator=generator).float()
    users, shuffled = np.arange(1, 41), torch.rand(40, 25, generator=generator).argsort()
    candidates = shuffled[:, :12] + domain.start if sampled else None
    query = SPLIT.query("test", domain, users, candidates=candidates)
    ranking = Pipeline(Given(scores), Fallback.of(SPLIT)).rank(query)
    wanted = torch.arange(40).repeat_interleave(2), shuffled.argsort()[:, :2].flatten() % 12

    best, columns = ranking.top(k)
    places = ranking.first_place(wanted)

    for line, user in enumerate(users):
        items = candidates[line].tolist() if sampled else list(range(domain.start, domain.stop))
        seen = set() if sampled else set(SPLIT.had("test").take(users[[line]]).rows.item)
        is_in = [SPLIT.popularity[item] > 0 and item not in seen for item in items]
        keys = [(-scores[user, item - domain.start], -SPLIT.popularity[item]) for item in items]
        expected = sorted(np.flatnonzero(is_in).tolist(), key=keys.__getitem__)
        assert columns[line][best[line] > -torch.inf].tolist() == expected[:k]
        own = [expected.index(c) for c in wanted[1][2 * line : 2 * line + 2] if c in expected]
        assert places[line] == min(own, default=np.inf)


@pytest.mark.parametrize("model", ["GraphBridge", "IFMF", "BPR", "CMF", "ItemKNN"])
@pytest.mark.parametrize("candidates", [None, 20])
def test_users_with_no_evidence_are_evaluated_on_popular_items(tmp_path, model, candidates):
    frames = {name: rows[["user_id", "item_id"]] for name, rows in generate().frames.items()}
    data = write_pair(tmp_path, frames) | {"sampled_candidates": candidates}
    cold = {"cross_domain": {"split": "cold_start", "train_on": "target"}}
    assert prepare(model, data, cold).fit().result() == prepare("PopRec", data, cold).fit().result()


def test_places_that_graphbridge_cannot_reach_go_to_recent_best_sellers(tmp_path):
    islands = [("a", "x", 0), ("b", "x", 0), ("b", "y", 0), ("c", "y", 0), ("c", "x", 0)]
    old = [(f"o{user}", "classic", user) for user in range(40)]
    new = [(f"n{user}", "hit" if user % 4 else "other", 900 + user) for user in range(30)]
    rows = pd.DataFrame(islands + old + new, columns=["user_id", "item_id", "timestamp"])
    unsplit = {"eval_args": {"split": {"RS": [1, 0, 0]}}}
    _, recommender = exported("GraphBridge", write_single(tmp_path, rows), unsplit)

    lists = recommender.recommend("a", k=4)

    assert lists["item"].tolist() == ["y", "hit", "other", "classic"]
    assert lists["basis"].tolist() == ["model"] + ["popularity"] * 3
    assert lists["score"].is_monotonic_decreasing


def test_repeatable_lists_are_the_evaluators(tmp_path):
    rows = generate().frames["films"]
    rows = pd.concat([rows, rows.assign(timestamp=rows["timestamp"] + 10**6)])
    repeatable = {"repeatable": True, "time_split": {"history": 0.75}}
    run, recommender = exported("IFMF", write_single(tmp_path, rows), repeatable, as_evaluated=True)

    lists, test = items_by_user(recommender.recommend()), run.pairs("test")
    hit = {user for user, item in test if item in lists[user]}
    assert run.result()["hit@10"] == pytest.approx(len(hit) / len(lists), abs=1e-4)
    assert len(hit) > 0.9 * len(lists)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("GraphBridge", {"min_rating": 3}),
        ("CdRF", {"min_rating": 3}),
        ("IFMF", {"val_interval": {"rating": "[3,inf)"}}),
        ("BPR", {"val_interval": {"rating": "[3,inf)"}}),
        ("PopRec", {"user_inter_num_interval": "[5,inf)"}),
    ],
)
def test_seen_is_seen(tmp_path, model, settings):
    rows = generate().frames["films"]
    grump = rows[:4].assign(user_id="grump", rating=1, item_id=rows["item_id"].mode()[0])[:1]
    turkey = rows.drop_duplicates("user_id")[:90].assign(item_id="turkey", rating=1)
    rows = pd.concat([rows, grump, *[turkey] * (model != "PopRec")])
    run, recommender = exported(model, write_single(tmp_path, rows), settings)
    lists = recommender.recommend(k=100)

    assert lists.merge(rows, left_on=["user", "item"], right_on=["user_id", "item_id"]).empty
    assert "turkey" not in set(lists["item"])
    assert set(lists["basis"][lists["user"] == "grump"]) == {"popularity"}
    if model != "BPR":  # whose run is RecBole's alone
        users = np.unique(run.split.test.user)
        top = full_sort_topk(users, run.model, run.test, 10).indices.cpu().numpy()
        earlier = run.split.matrix(run.split.rows[run.split.part < 2]).toarray()
        assert not earlier[users[:, None], top].any()


def test_a_newcomers_low_rating_is_seen_but_leads_nowhere(pair):
    _, recommender = exported("GraphBridge", pair, min_rating=3)
    liked = pd.DataFrame({"user": "new", "item": ["f1"], "rating": 5})
    usual = recommender.recommend_from_history(liked, k=6)["item"].tolist()
    history = pd.concat([liked, liked.assign(item=usual[0], rating=1)])
    assert recommender.recommend_from_history(history, k=5)["item"].tolist() == usual[1:]


def test_what_reads_ratings_still_reads_the_low_ones(pair):
    run = prepare("RMF", pair, min_rating=3, rerank={"method": "uc"}).fit()
    (users, _), (items, _) = run.model.scorer().users, run.model.scorer().items
    assert float((users[1:] @ items.T).mean()) < 3.1
    assert run.split.train.rating.mean() == pytest.approx(4, abs=0.1)
