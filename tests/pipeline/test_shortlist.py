"""Lists from a shortlist are those that scoring every item gives."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from recbole_cdr_curio.core.rows import Rows
from recbole_cdr_curio.pipeline import shortlist
from recbole_cdr_curio.pipeline.fallback import Fallback
from recbole_cdr_curio.pipeline.pipeline import Pipeline
from recbole_cdr_curio.pipeline.scorer import ShortlistScorer, VectorScorer
from recbole_cdr_curio.pipeline.shortlist import Entries, Head, Shortlist
from tests.data.test_splitters import RANDOM, split_of
from tests.serving.exports import exported
from tests.support import shop, write_pair

SIZE, N_USERS = 400, 40
RNG = np.random.default_rng(0)
ROWS = Rows(RNG.integers(1, N_USERS + 1, 1500), 1 + (RNG.random(1500) ** 2 * 420).astype(int))
SPLIT = split_of(ROWS, (20, SIZE), eval_args=RANDOM)
DOMAIN = SPLIT.domains[1]
CASES = st.integers(0, 999), st.integers(1, 60), st.sampled_from([None, 0.3, 0.99])


@pytest.fixture(autouse=True, scope="module")
def small_domains_count_as_large():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("recbole_cdr_curio.pipeline.scorer.LEAST_ITEMS_FOR_A_HEAD", 0)
        patch.setattr(shortlist, "LEAST_GROUPS", 4)
        yield


class Given(ShortlistScorer):
    def __init__(self, scores, head):
        self.scores, self.head = scores, head

    def shortlist_width(self, domain):
        return SIZE

    def shortlist(self, query):
        scores = self.scores[query.users]
        at = np.nonzero(scores * (self.head.place < 0))
        return Shortlist(self.head, scores.take(self.head.columns, 1), Entries(*at, scores[at]))


def assert_same_lists(scorer, rng, k, barred_share):
    barred = torch.from_numpy(rng.random(SIZE) < barred_share) if barred_share else None
    query = replace(SPLIT.query("test", DOMAIN, np.arange(N_USERS + 1)), barred=barred)
    pipeline = Pipeline(scorer, Fallback.of(SPLIT))

    scores, columns = pipeline.leaders(query, k).top(k)

    expected, expected_columns = pipeline.rank(query).top(k)
    assert torch.equal(scores, expected)
    assert torch.equal(columns[scores.isfinite()], expected_columns[scores.isfinite()])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(*CASES, st.sampled_from([0.01, 0.2, 1]))
def test_scattered_scores_with_ties(seed, k, barred_share, density):
    rng, shape = np.random.default_rng(seed), (N_USERS + 1, SIZE)
    scores = (rng.integers(1, 9, shape) * (rng.random(shape) < density)).astype(np.float32)
    assert_same_lists(Given(scores, Head.of(rng.random(SIZE), 90)), rng, k, barred_share)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(*CASES)
def test_vectors_of_any_length(seed, k, barred_share):
    rng = np.random.default_rng(seed)
    users = torch.tensor(rng.integers(-1, 3, (N_USERS + 1, 3))).float()  # whole, so sums are exact
    items = torch.tensor(rng.integers(-2, 3, (SIZE, 3)) * rng.zipf(1.8, (SIZE, 1)).clip(max=99))
    scorer = VectorScorer((users, users), (items[:20].float(), items.float()))
    assert_same_lists(scorer, rng, k, barred_share)


@pytest.mark.parametrize(
    ("model", "more"),
    [
        ("IFMF", {"rerank": {"method": "mmr", "candidates": 6}}),
        ("CDRIB", {}),
        ("GraphBridge", {"max_exact_rows": 0}),
        ("TrendRank", {"n_candidates": 6, "n_backtests": 2, "ranker_steps": 20}),
    ],
)
def test_what_is_tested_and_served_is_the_same_either_way(tmp_path, monkeypatch, model, more):
    def outcome():
        run, recommender = exported(model, write_pair(tmp_path, shop()), more, topk=[10])
        lists = recommender.recommend([*map("u{}".format, range(99)), "stranger"], k=8)
        history = pd.DataFrame({"user": "new", "item": ["b40", "f41"]})
        lists = pd.concat([lists, recommender.recommend_from_history(history, k=8)])
        return run.result(), lists[["user", "rank", "item", "basis"]].to_numpy().tolist()

    short = outcome()
    monkeypatch.setattr(shortlist, "MOST_PLACES", 0)
    assert short == outcome()
