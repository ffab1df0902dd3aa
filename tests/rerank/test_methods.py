"""Each method against a plain transcription, on dense tables and on sparse ones."""

from dataclasses import replace

import numpy as np
import pytest
import pyversity
import torch
from scipy import stats

from recbole_cdr_curio.curiosity import similarity, tables
from recbole_cdr_curio.curiosity.rmf import fit_rmf
from tests.rerank import oracle
from tests.rerank.worlds import lists_of, world

WORLD = world()
USERS = [1, 7, 20, 59]


@pytest.fixture(params=["dense", "sparse"])
def layout(request, monkeypatch):
    if request.param == "sparse":
        monkeypatch.setattr(tables, "DENSE_CELLS", 0)
        monkeypatch.setattr(similarity, "PAIRS", WORLD.n_items**2 - 1)


def plain(**options):
    return oracle.Plain(WORLD.train, WORLD.n_users, WORLD.n_items, **options)


def lines(batch):
    return zip(batch.users, batch.items.numpy(), strict=True)


@pytest.mark.usefixtures("layout")
@pytest.mark.parametrize("alpha", [0, 0.7, 1])
@pytest.mark.parametrize("curve", ["wundt", "max"])
def test_the_six_variants_of_secm(alpha, curve):
    batch, options = WORLD.candidates(USERS), {"alpha": alpha, "curve": curve, "beta": 0.6}
    expected = [plain(peers=20).secm(user, items, **options) for user, items in lines(batch)]
    np.testing.assert_array_equal(
        WORLD.fitted("secm", peers=20, window=10, **options).order(batch, 5), expected
    )


@pytest.mark.parametrize("histogram", ["peak", "sum"])
def test_an_explanation_holds_the_figures_behind_the_order(histogram):
    batch = WORLD.candidates([7])
    reranker = WORLD.fitted("secm", histogram=histogram, window=4, decay=0.5, alpha=0.7, beta=0.1)
    shown = reranker.explain(batch)
    offered, taken = plain(window=4, decay=0.5).stimuli(7, batch.items[0].numpy(), 0.7)
    counts = np.histogram(taken, 50, (0, 1))[0]
    np.testing.assert_allclose(shown.stimulus, offered, atol=1e-6)
    np.testing.assert_allclose(0.7 * shown.novelty + 0.3 * shown.conflict, offered, atol=1e-6)
    np.testing.assert_allclose(shown.histogram / shown.histogram.sum(), counts / counts.sum())
    assert shown.thresholds == oracle.fit_wundt(counts, histogram)
    curve = oracle.wundt(shown.curve_stimuli, *shown.thresholds)
    np.testing.assert_allclose(shown.curve, curve, atol=1e-6)
    np.testing.assert_array_equal(reranker.order(batch, 5)[0], oracle.borda(shown.curiosity, 0.1))


@pytest.mark.usefixtures("layout")
def test_links_replace_similar_users():
    links = np.random.default_rng(0).integers(2, WORLD.n_users, (2, 900))  # user 1 has no friends
    reranker = WORLD.fitted("secm", links=links, alpha=1)  # where conflict is only shown
    for user in USERS:
        batch = WORLD.candidates([user])
        expected = plain(links=links).stimuli(user, batch.items[0].numpy(), alpha=0)[0]
        assert expected.any() == (user != 1)
        np.testing.assert_allclose(reranker.explain(batch).conflict, expected, atol=1e-6)


def test_cbrs_ranks_novelty_by_a_beta_density():
    batch = WORLD.candidates([7])
    offered, taken = plain().stimuli(7, batch.items[0].numpy(), alpha=1)
    binned = oracle.CENTRES[(taken * 50).astype(int)]
    size = binned.mean() * (1 - binned.mean()) / (binned.var() + 0.02**2 / 12) - 1
    density = stats.beta.pdf(offered, binned.mean() * size, (1 - binned.mean()) * size)
    order = WORLD.fitted("cbrs", beta=1).order(batch, 5)[0]
    np.testing.assert_array_equal(order, np.argsort(-density))


@pytest.mark.usefixtures("layout")
@pytest.mark.parametrize("method", ["uc", "sc"])
def test_the_social_competitors(method):
    batch, reference = WORLD.candidates(USERS), plain(peers=15)
    model = fit_rmf(WORLD.train, WORLD.n_users, WORLD.n_items)
    predictions = model.predict(torch.arange(WORLD.n_users)[:, None], torch.arange(WORLD.n_items))

    def score(user, item):
        if method == "uc":
            return reference.uncertainty(user, item)
        return reference.surprise(user, item, predictions.numpy())

    scores = np.array([[score(user, item) for item in items] for user, items in lines(batch)])
    assert scores.any()
    order = WORLD.fitted(method, beta=1, peers=15).order(batch, 5).numpy()
    assert np.diff(np.take_along_axis(scores, order, 1)).max() < 1e-6


@pytest.mark.usefixtures("layout")
@pytest.mark.parametrize("method", ["mmr", "dpp"])
@pytest.mark.parametrize("beta", [0.3, 0.9])
def test_mmr_and_dpp_choose_what_pyversity_does(method, beta):
    batch, columns = WORLD.candidates(USERS), plain().ratings.T
    orders = WORLD.fitted(method, beta=beta).order(batch, 8).tolist()
    for items, scores, order in zip(batch.items.numpy(), batch.scores.numpy(), orders, strict=True):
        relevance = (scores - scores.min()) / np.ptp(scores)
        expected = pyversity.diversify(columns[items], relevance, 8, method, diversity=beta)
        assert order[:8] == expected.indices.tolist()
        assert order[8:] == sorted(order[8:])


def test_recency_subtracts_standardised_novelty():
    batch = WORLD.candidates([7])
    novelty, scores = plain().stimuli(7, batch.items[0].numpy(), 1)[0], batch.scores[0].numpy()
    utility = (scores - scores.min()) / np.ptp(scores) - 0.2 * stats.zscore(novelty)
    np.testing.assert_array_equal(WORLD.fitted("recency").order(batch, 5)[0], np.argsort(-utility))


def test_unpopular_puts_the_rarest_first():
    counts = np.bincount(WORLD.train.item)
    lists = lists_of(WORLD.fitted("unpopular", beta=1), WORLD.candidates(), k=30)
    assert (np.diff(counts[lists]) >= 0).all()


def test_random_is_uniform_and_moves_with_the_seed():
    batch = WORLD.candidates([1] * 3000, t=10)
    batch = replace(batch, users=np.arange(3000))
    crowd = replace(WORLD, n_users=3000)
    first, second = (crowd.fitted("random", seed=n, beta=1).order(batch, 5)[:, 0] for n in (0, 1))
    assert stats.chisquare(np.bincount(first)).pvalue > 0.001
    assert (first == second).float().mean() == pytest.approx(0.1, abs=0.03)
