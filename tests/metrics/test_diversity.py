import doctest
from itertools import combinations

import numpy as np
import pytest
import scipy.sparse as sp

from recbole_cdr_curio.metrics import diversity


def random_lists(rng, n, k, n_items):
    lists = np.array([rng.choice(n_items, k, replace=False) for _ in range(n)])
    return np.where(np.arange(k) < rng.integers(0, k + 2, (n, 1)), lists, -1)


def test_the_worked_examples_hold():
    outcome = doctest.testmod(diversity)
    assert outcome.attempted == 6
    assert outcome.failed == 0


@pytest.mark.parametrize("block_cells", [100, 4_000_000])
@pytest.mark.parametrize("density", [0.05, 0.6])
def test_ils_is_the_mean_cosine_of_pairs(monkeypatch, block_cells, density):
    monkeypatch.setattr(diversity, "BLOCK_CELLS", block_cells)
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(30, 40)) * (rng.random((30, 40)) < density)
    vectors[3] = 0
    units = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    lists = random_lists(rng, 50, 4, 30)
    expected = [
        np.mean([units[i] @ units[j] for i, j in combinations(line[line >= 0], 2)] or [np.nan])
        for line in lists
    ]
    for given in (vectors, sp.csr_array(vectors), sp.csc_matrix(vectors)):
        np.testing.assert_allclose(diversity.ils(lists, given), expected, atol=1e-12)


def test_inter_list_similarity_is_the_mean_overlap():
    lists = random_lists(np.random.default_rng(1), 20, 5, 12)
    overlaps = [len(set(a) & set(b) - {-1}) / 5 for a, b in combinations(lists, 2)]
    assert diversity.inter_list_similarity(lists) == pytest.approx(np.mean(overlaps))
    assert diversity.inter_list_similarity(lists[:1]) == 0


def test_newness_skips_empty_slots_and_survives_an_item_that_nobody_has():
    figures = diversity.newness(np.array([[0, -1], [1, 2], [-1, -1]]), np.array([4, 0, 8]), 8)
    np.testing.assert_array_equal(figures, [1, 1.5, np.nan])
    assert diversity.mean_of(figures) == 1.25


def test_serendipity_takes_a_popularity_list_for_each_user():
    lists, hits = np.array([[1, 2], [1, -1]]), np.ones((2, 2), dtype=bool)
    assert diversity.serendipity(lists, hits, np.array([[1, 2], [3, 4]])).tolist() == [0, 0.5]


def test_empty_lists_have_no_diversity():
    lists = np.full((3, 2), -1)
    assert diversity.mean_of(diversity.ils(lists, np.eye(2))) == 0
    assert diversity.inter_list_similarity(lists) == 0
    assert diversity.aggregate_diversity(lists) == 0
