import numpy as np
import pytest
import torch

from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Histories, Rows
from recbole_cdr_curio.pipeline.scorers.bridge import settings_in
from tests.support import generate, prepare, write_single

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
def test_validation_rows_choose_among_the_values(tmp_path, powers):
    data = write_single(tmp_path, generate(n_users=400).frames["films"])
    run = prepare("GraphBridge", data, popularity_power=powers).fit()
    assert settings_in(run.model.chosen[0])[1].popularity_power == 0
