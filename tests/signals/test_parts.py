"""TrendRank's parts against plain, dense versions of them."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from recbole_cdr_curio.core.rows import Histories
from recbole_cdr_curio.signals import backtests
from recbole_cdr_curio.signals.clock import Recent, Scales
from recbole_cdr_curio.signals.matrices import (
    Asked,
    Votes,
    best_of_product,
    pruned,
    singular_vectors,
)
from recbole_cdr_curio.signals.neighbours import followers
from recbole_cdr_curio.signals.network import Network
from recbole_cdr_curio.signals.timeline import Timeline
from recbole_cdr_curio.signals.trends import ages, list_keys
from tests.signals.shop import DAY, domains_of, rows_of, shop


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_votes_add_up_as_a_dense_product_does(rng):
    table = sp.random_array((9, 12), density=0.5, format="csr", dtype=np.float32, rng=rng)
    user, weights = np.array([0, 0, 0, 0, 2, 2, 2, 2, 2]), rng.random((9, 2))
    items = rng.integers(12, size=(3, 20))
    dense = np.einsum("ur,rw,ri->uiw", user == np.arange(3)[:, None], weights, table.toarray())
    votes = Votes(user, weights, table)
    assert votes.at(Asked.of(items, votes.table.shape[1])) == pytest.approx(
        dense[np.arange(3)[:, None], items], abs=1e-6
    )
    each = np.einsum("ur,rw,ri->ruiw", user == np.arange(3)[:, None], weights, table.toarray())
    assert votes.strongest(Asked.of(items, votes.table.shape[1])) == pytest.approx(
        each.max(axis=0)[np.arange(3)[:, None], items], abs=1e-6
    )
    best = 4 + np.argsort(-dense.sum(axis=2)[:, 4:10], axis=1)[:, :2]
    assert votes.best(3, 4, 10, 2).tolist() == [best[0].tolist(), [0, 0], best[2].tolist()]


def test_pruning_keeps_the_largest_of_each_row():
    matrix = sp.csr_array(np.array([[1, 3, 2], [0, 0, 5], [0, 0, 0]], dtype=np.float32))
    assert pruned(matrix, 2).toarray().tolist() == [[0, 3, 2], [0, 0, 5], [0, 0, 0]]


def test_unused_columns_change_no_product_and_no_tie(rng):
    left, right = (sp.csr_array(rng.random(s) < 0.5, dtype=np.float32) for s in [(4, 6), (6, 30)])
    wide = sp.csr_array((right.data, right.indices * 1000, right.indptr), shape=(6, 30_000))
    narrow, spread = best_of_product(left, right, 5), best_of_product(left, wide, 5)
    assert spread.indices.tolist() == (narrow.indices * 1000).tolist()
    assert spread.data.tolist() == (-np.sort(-(left @ right).toarray())[:, :5]).ravel().tolist()


def test_singular_vectors_of_a_matrix_of_low_rank(rng):
    matrix = (rng.normal(size=(30, 3)) @ rng.normal(size=(3, 10))).astype(np.float32)
    vectors = singular_vectors(sp.csr_array(matrix), 16, rng)
    _, values, axes = np.linalg.svd(matrix, full_matrices=False)
    assert vectors @ vectors.T == pytest.approx(axes.T * values**2 @ axes, abs=1e-2)


def test_followers_fade_with_steps_and_time():
    histories = Histories.of(rows_of((0, 1, 0), (0, 2, 0), (0, 3, 30), (1, 1, 5)), 2)
    scales = Scales(np.inf, age=1.0, gap=10.0)
    table = followers(Recent.of(histories, ages(histories.rows), scales), 4, scales).toarray()
    expected = np.zeros((4, 4))
    expected[1, 2], expected[2, 3], expected[1, 3] = np.exp([-1 / 8, -1 / 8, -2 / 8]) / [1, 4, 4]
    assert table == pytest.approx(expected)


def test_the_timeline_counts_rows_between_two_moments(rng):
    item, age = rng.integers(1, 5, size=200), rng.uniform(0, 100, size=200)
    items, moments = rng.integers(6, size=(7, 3)), rng.uniform(0, 100, size=(7, 1))
    start, stop = Timeline.of(item, age).running_counts(items, moments, [-500, 20])
    plain = (item == items[..., None]) & (age > moments[..., None] - 20)
    assert (stop - start).tolist() == plain.sum(axis=2).tolist()


def test_a_signal_that_the_network_ignores_gets_no_share():
    generator = torch.Generator().manual_seed(0)
    shapes = (3,), (3,), (3, 8), (8,), (8,), (5, 3)
    mean, linear, inner, bias, outer, x = (torch.randn(s, generator=generator) for s in shapes)
    linear[1], inner[1] = 0, 0
    network = Network(mean, torch.full((3,), 2.0), linear, inner, bias, outer)
    shares = network.shares(x)
    assert not shares[:, 1].any()
    assert torch.allclose(shares.sum(dim=1), network(x) - network(mean), atol=1e-5)


def test_calendar_backtests_predict_one_horizon_from_all_earlier_rows():
    rows = shop()
    cuts = list(backtests.by_calendar(rows, 20 * DAY, 3))
    for n, (earlier, later) in enumerate(cuts):
        end = rows.time.max() - n * 10 * DAY
        assert earlier.time.tolist() == rows.time[rows.time <= end - 20 * DAY].tolist()
        assert later.time.tolist() == rows.time[len(earlier) :][: len(later)].tolist()
        assert later.time.max() == rows.time[rows.time <= end].max()
    assert len(cuts) == 3


def test_next_row_backtests_step_back_through_each_history():
    histories = Histories.of(rows_of((0, 3, 9), (0, 1, 0), (0, 2, 5), (1, 4, 1)), 2)
    cuts = [(a.item.tolist(), b.item.tolist()) for a, b in backtests.by_next_row(histories, 2)]
    assert cuts == [([1, 2], [3, 4]), ([1], [2])]


def test_cold_backtests_hide_whole_lists(rng):
    domains = domains_of(60, 60)
    [(known, hidden)] = backtests.at_random(shop(), domains, 1.0, 1, rng)
    assert len(hidden) > 100
    assert not np.isin(list_keys(hidden, domains), list_keys(known, domains)).any()
