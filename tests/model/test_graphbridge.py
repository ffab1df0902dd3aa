import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F

from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Histories, Rows
from recbole_cdr_curio.pipeline.scorers.bridge import settings_in
from tests.support import generate, prepare, write_pair, write_single

FIXED = {
    "hops": 3,
    "hop_gain": 1.5,
    "popularity_power": 0.4,
    "user_power": 0.3,
    "history_power": 0.6,
    "affinity_power": 0.5,
    "other_domain_weight": 0.4,
}


def test_scores_equal_the_dense_equations(pair):
    run = prepare("GraphBridge", pair, FIXED).fit()
    split, target = run.split, run.split.domains[1]
    x = split.train_matrix.toarray().astype(float)
    d_u, d_i = np.maximum(x.sum(1), 1), np.maximum(x.sum(0), 1)
    n = d_u[:, None] ** -0.3 * x * d_i**-0.7
    users = np.arange(1, 100)

    affinity = (x[users] * d_i**-0.6 * np.where(target.holds(np.arange(len(d_i))), 1, 0.4)) @ n.T
    flat = affinity**0.5
    s_1 = flat * (affinity.sum(1) / flat.sum(1))[:, None] @ n
    s_2 = s_1 @ n.T @ n
    expected = d_i**0.4 * (s_1 + 1.5 * s_2 + 1.5**2 * s_2 @ n.T @ n)

    scores = run.model.score(split.query("train", target, users))
    np.testing.assert_allclose(scores.cpu(), expected[:, target.items], rtol=1e-4)


def test_a_history_is_all_that_it_needs(pair):
    run = prepare("GraphBridge", pair).fit()
    known = run.split.query("train", run.split.domains[1], np.array([5, 9]))
    strangers = Query(known.domain, np.array([-1, -1]), known.histories)
    nobody = Query(
        known.domain, np.array([-1]), Histories.of(Rows(known.users[:0], known.users[:0]), 1)
    )

    assert torch.equal(run.model.score(strangers), run.model.score(known))
    assert not run.model.score(nobody).any()


@pytest.mark.parametrize("powers", [[2.0, 0.0], [0.0, 2.0]])
@pytest.mark.parametrize("max_exact_rows", [None, 0])
def test_validation_rows_choose_among_the_values(tmp_path, powers, max_exact_rows):
    data = write_single(tmp_path, generate(n_users=400).frames["films"])
    run = prepare("GraphBridge", data, popularity_power=powers, max_exact_rows=max_exact_rows).fit()
    assert settings_in(run.model.chosen[0])[1].popularity_power == 0


@pytest.mark.parametrize("shared", [False, True])
def test_the_approximation_is_the_walk_for_one_row_on_a_graph_within_its_rank(tmp_path, shared):
    frames = generate(n_items=25).frames
    if shared:
        frames = {
            name: rows.assign(item_id=rows["item_id"].str[1:]) for name, rows in frames.items()
        }
    data = write_pair(tmp_path, frames, cross_domain={"same_items": shared})
    runs = [prepare("GraphBridge", data, FIXED, max_exact_rows=n).fit() for n in (None, 0)]
    items = np.arange(1, runs[0].split.n_items)
    histories = Histories.of(Rows(items - 1, items), len(items))
    query = Query(runs[0].split.domains[1], np.full(len(items), -1), histories)

    exact, approximate = (F.normalize(run.model.score(query)) for run in runs)

    assert [run.model.scorer().approximates for run in runs] == [False, True]
    torch.testing.assert_close(approximate, exact, rtol=1e-3, atol=1e-5)


def test_the_approximation_ranks_as_well_as_the_walk_beside_many_islands(tmp_path):
    rows = generate(n_users=900, n_items=300).frames["films"]
    lone = [(f"lone{n // 2}", f"rare{n}", 3, 0) for n in range(400)]
    data = write_single(tmp_path, pd.concat([rows, pd.DataFrame(lone, columns=rows.columns)]))
    runs = [prepare("GraphBridge", data, FIXED, max_exact_rows=n).fit() for n in (None, 0)]
    exact, approximate = (run.result()["ndcg@10"] for run in runs)
    assert approximate == pytest.approx(exact, rel=0.05)
