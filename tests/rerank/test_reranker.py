"""What must hold for every method."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Histories, Rows
from recbole_cdr_curio.curiosity import similarity, tables
from recbole_cdr_curio.rerank import Candidates, Reranker, statistics
from recbole_cdr_curio.rerank.methods import METHODS
from tests.rerank import oracle
from tests.rerank.worlds import world

WORLD = world()
every_method = pytest.mark.parametrize("method", METHODS)


def ragged(batch):
    """Line n keeps n of its candidates, and has rubbish in the other slots."""
    empty = torch.arange(batch.items.shape[1]) >= torch.arange(len(batch))[:, None]
    scores = batch.scores.masked_fill(empty, -torch.inf)
    return replace(batch, items=batch.items.masked_fill(empty, -1), scores=scores)


def assert_sound(order, batch):
    assert (order.sort(1).values == torch.arange(order.shape[1])).all()
    assert (batch.scores.gather(1, order).isfinite() == batch.scores.isfinite()).all()


@every_method
@pytest.mark.parametrize("dense_cells", [0, 10**6])
def test_a_line_is_ordered_the_same_in_any_batch(monkeypatch, method, dense_cells):
    monkeypatch.setattr(tables, "DENSE_CELLS", dense_cells)
    monkeypatch.setattr(similarity, "PAIRS", dense_cells)
    reranker, batch = WORLD.calibrated(method, beta=0.5, exposure=2), ragged(WORLD.candidates())
    batch.users[::5] = -1
    order = reranker.order(batch, 5)
    assert_sound(order, batch)
    for lines in [[0], [3], [40], [41, 41, 2], range(58, 10, -3)]:
        assert (reranker.order(batch.take(np.array(lines)), 5) == order[list(lines)]).all()
    line = batch.take(np.array([12]))
    narrow = replace(line, items=line.items[:, :12], scores=line.scores[:, :12])
    assert (reranker.order(narrow, 5) == order[12, :12]).all()


@every_method
def test_beta_zero_is_the_base_order(method):
    batch = ragged(WORLD.candidates())
    batch.scores = batch.scores.round(decimals=1)  # ties too
    assert (WORLD.calibrated(method, beta=0, exposure=0).order(batch, 5) == torch.arange(30)).all()


@every_method
def test_a_restored_reranker_gives_the_same_orders_without_fitting(monkeypatch, method):
    original, batch = WORLD.calibrated(method, beta=0.5, exposure=2), WORLD.candidates()
    saved = io.BytesIO()
    torch.save(original.state(), saved)
    state = torch.load(io.BytesIO(saved.getvalue()), weights_only=True)
    assert len({tensor.untyped_storage().data_ptr() for tensor in state.values()}) == len(state)
    monkeypatch.delattr(statistics, "fit_similarity")
    monkeypatch.delattr(statistics.PeerSearch, "of_everyone")
    data = WORLD.train, WORLD.n_users, WORLD.n_items, WORLD.domains
    restored = Reranker.restore(original.settings, state, *data)
    assert (restored.order(batch, 5) == original.order(batch, 5)).all()


AWKWARD = {
    "equal ratings": WORLD.changed(rating=np.full(len(WORLD.train), 4.0)),
    "equal times": WORLD.changed(time=np.zeros(len(WORLD.train))),
    "no times": WORLD.changed(time=None),
    "no ratings": WORLD.changed(rating=None),
    "some ratings": WORLD.changed(
        rating=np.where(WORLD.train.item < 40, np.nan, WORLD.train.rating)
    ),
    "repeated rows": replace(WORLD, train=Rows.concat([WORLD.train, WORLD.train[:200]])),
    "one row or none": replace(WORLD, train=WORLD.train[:40]),
    "no peers": replace(WORLD, train=WORLD.train[WORLD.train.user == 3]),
}


@pytest.mark.parametrize(
    ("method", "case"),
    [
        (m, c)
        for m in METHODS
        for c in AWKWARD
        if c != "no ratings" or "ratings" not in METHODS[m].draws_on
    ],
)
def test_awkward_data_gives_sound_lists_and_stimuli(method, case):
    reranker, batch = AWKWARD[case].calibrated(method), AWKWARD[case].candidates()
    assert_sound(reranker.order(batch, 5), batch)
    shown = reranker.explain(batch.take(np.array([2])))
    for stimulus in (shown.novelty, shown.conflict, shown.stimulus):
        assert ((stimulus >= 0) & (stimulus <= 1)).all()
    assert np.isfinite(np.concatenate([shown.curiosity, shown.curve, shown.histogram])).all()


def test_a_cold_user_gets_a_stimulus_from_the_other_domain_and_the_populations_curve():
    pair = world(split_at=40)
    cold = np.isin(pair.train.user, pair.train.user[pair.train.item < 40][:2])
    pair = replace(pair, train=pair.train[~cold | (pair.train.item < 40)])
    users = np.unique(pair.train.user[pair.train.item < 40][:2])
    reranker = pair.fitted("secm", alpha=1, window=10)
    first, second = (reranker.explain(pair.candidates([user])) for user in users)

    plain = oracle.Plain(pair.train, pair.n_users, pair.n_items)
    items = pair.candidates(users[:1]).items[0].numpy()
    np.testing.assert_allclose(first.novelty, plain.stimuli(users[0], items, 1)[0], atol=1e-6)
    assert first.borrowed
    assert first.thresholds == second.thresholds


def test_a_user_with_rows_in_the_domain_is_judged_by_those():
    pair = world(split_at=40)
    user = next(u for u in range(60) if 3 < (pair.train.item[pair.train.user == u] < 40).sum() < 12)
    batch, reranker = pair.candidates([user], t=10), pair.fitted("secm")
    inside = Histories.of(batch.histories.rows.within(batch.domain), 1)
    assert 0 < len(inside.rows) < len(batch.histories.rows)
    np.testing.assert_array_equal(
        reranker.explain(batch).novelty, reranker.explain(replace(batch, histories=inside)).novelty
    )


def test_a_stranger_finds_peers_from_their_history():
    batch = WORLD.candidates([7])
    conflict = WORLD.fitted("secm").explain(replace(batch, users=np.array([-1]))).conflict
    plain = oracle.Plain(WORLD.train, WORLD.n_users, WORLD.n_items, peers=49)
    # Their double, user 7, is their closest peer, but has rated none of the candidates.
    np.testing.assert_allclose(conflict, plain.stimuli(7, batch.items[0].numpy(), 0)[0], atol=1e-6)


@every_method
def test_empty_batches_and_histories_are_fine(method):
    reranker, batch = WORLD.calibrated(method), WORLD.candidates([0])
    assert_sound(reranker.order(replace(batch, users=np.array([-1])), 50), batch)
    assert reranker.order(batch.take(np.arange(0)), 5).shape == (0, 30)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"users": np.array([60])}, "no user 60"),
        ({"users": np.array([1, 2])}, "2 users"),
        ({"items": torch.full((1, 30), 80)}, 'outside "films"'),
        ({"scores": torch.full((1, 30), torch.nan)}, "NaN"),
        ({"scores": torch.zeros(1, 3)}, "one shape"),
    ],
)
def test_bad_candidates_are_refused(change, message):
    with pytest.raises(DataError, match=message):
        WORLD.fitted("random").order(Candidates(**vars(WORLD.candidates([1])) | change), 5)


def test_state_from_other_data_is_refused():
    original = WORLD.fitted("secm")
    with pytest.raises(DataError, match="fitted on"):
        Reranker.restore(original.settings, original.state(), WORLD.train[1:], 60, 80, [])
