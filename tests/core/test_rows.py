import numpy as np
import pandas as pd
import pytest

from recbole_cdr_curio.core.rows import Histories, Rows, stable_order


def test_histories_are_oldest_first_and_renumbered_by_take():
    rows = Rows(np.array([2, 0, 2, 2]), np.array([5, 6, 7, 8]), time=np.array([9.0, 1, 3, 9]))

    batch = Histories.of(rows, 3).take(np.array([2, 1, 0]))

    assert batch.rows.item.tolist() == [7, 5, 8, 6]
    assert batch.rows.user.tolist() == [0, 0, 0, 2]
    assert batch.lengths.tolist() == [3, 0, 1]


def test_a_repeated_pair_counts_once_in_the_matrix():
    rows = Rows(np.array([0, 0, 1]), np.array([1, 1, 0]))
    assert rows.matrix(2, 2).toarray().tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("scale", [1, 1.0, 0.25, 2**50, 2**59, np.inf])
@pytest.mark.parametrize("n", [0, 1, 255, 256, 5000])
def test_stable_order_is_numpys(n, scale):
    keys = np.random.default_rng(n).choice([-9, -2, 1, 3, 4, 15], n) * scale
    assert stable_order(keys).tolist() == np.argsort(keys, kind="stable").tolist()


@pytest.mark.parametrize("keep", ["first", "last"])
@pytest.mark.parametrize("per_time", [False, True])
def test_one_of_each_pair_goes_by_time_and_then_by_place(keep, per_time):
    random = np.random.default_rng(0)
    rows = Rows(*random.integers(12, size=(2, 200)), time=random.choice([np.nan, 1, 2.5, 4], 200))
    table = pd.DataFrame(rows.columns()).sort_values("time", kind="stable", na_position="first")
    expected = table.drop_duplicates(["user", "item", *["time"] * per_time], keep=keep).index
    assert np.flatnonzero(rows.one_of_each_pair(keep, per_time)).tolist() == sorted(expected)
