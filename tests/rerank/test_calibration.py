import logging
from dataclasses import replace

import numpy as np
import pytest
import torch

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.metrics.diversity import inter_list_similarity
from recbole_cdr_curio.rerank import Validation
from recbole_cdr_curio.rerank.choice import fit_choice
from tests.rerank.worlds import lists_of, precision, world

WORLD = world(n_users=300)
BATCH = WORLD.candidates()
VALIDATION = WORLD.validation(BATCH)
TARGET = BATCH.domain


def drawn(chances, seed):
    """Validation rows that depend on a candidate's base rank alone."""
    generator = torch.Generator().manual_seed(seed)
    return Validation(BATCH, torch.rand(BATCH.items.shape, generator=generator) < chances)


@pytest.mark.parametrize("method", ["secm", "recency", "adaptive", "mmr", "dpp"])
def test_exposure_spreads_the_lists_and_its_prices_match_them(method):
    without, spread = (WORLD.calibrated(method, exposure=price) for price in (0, 5))
    lists = lists_of(spread, BATCH)
    assert inter_list_similarity(lists) < 0.9 * inter_list_similarity(lists_of(without, BATCH))
    shares = np.bincount(lists.ravel(), minlength=WORLD.n_items) / len(lists)
    assert np.corrcoef(shares, spread.tuning(TARGET).shares)[0, 1] > 0.9


def test_each_domain_has_prices_of_its_own():
    pair = world(split_at=40)
    reranker = pair.fitted("recency", exposure=5)
    reranker.calibrate([pair.candidates(t=10, domain=d) for d in pair.domains], [], 3)
    for domain in pair.domains:
        shares = reranker.tuning(domain).shares
        assert shares[domain.items].sum() == pytest.approx(3, rel=0.1)
        assert shares.count_nonzero() == shares[domain.items].count_nonzero()


def test_calibration_does_not_depend_on_how_lines_are_batched():
    whole, pieces = WORLD.calibrated("adaptive"), WORLD.fitted("adaptive")
    batches = list(BATCH.blocks(70))
    pieces.calibrate(batches, [WORLD.validation(batch) for batch in batches], 5)
    assert (pieces.order(BATCH, 5) == whole.order(BATCH, 5)).all()


def test_the_chosen_beta_costs_about_what_was_allowed_whatever_the_noise(caplog):
    chances = 0.5 / (1 + torch.arange(30)) ** 0.7
    reranker, losses = WORLD.fitted("random", max_precision_loss=0.1), []
    for seed in range(8):
        with caplog.at_level(logging.INFO):
            reranker.calibrate([], [drawn(chances, seed)], 5)
        losses.append(1 - chances[reranker.order(BATCH, 5)[:, :5]].mean() / chances[:5].mean())
    assert 0.07 < min(losses) <= max(losses) < 0.13
    assert f"chose beta {reranker.tuning(TARGET).beta:.3g}" in caplog.text


def test_secms_default_beta_comes_down_where_it_is_costly_and_a_written_one_stands():
    steep, flat = 0.5 / (1 + torch.arange(30)) ** 0.7, torch.full((30,), 0.1)
    costly, free, written = (WORLD.fitted("secm", **each) for each in ({}, {}, {"beta": 0.7}))
    for reranker, chances in ((costly, steep), (free, flat), (written, steep)):
        reranker.calibrate([], [drawn(chances, 0)], 5)

    def loss(reranker):
        return 1 - steep[reranker.order(BATCH, 5)[:, :5]].mean() / steep[:5].mean()

    assert 0.05 < loss(costly) < 0.15 and loss(written) > 0.3
    assert free.tuning(TARGET).beta == written.tuning(TARGET).beta == 0.7


@pytest.mark.parametrize("method", ["adaptive", "recency"])
def test_a_greater_allowance_buys_more_exposure(method):
    mixed = Validation(
        BATCH, VALIDATION.relevant | drawn(0.6 * 0.8 ** torch.arange(30), 0).relevant
    )
    careful, bold = (WORLD.fitted(method, max_precision_loss=loss) for loss in (0.02, 0.2))
    for reranker in (careful, bold):
        reranker.calibrate([BATCH], [mixed], 5)
        kept = precision(reranker, mixed) / precision(WORLD.fitted("none"), mixed)
        assert -0.03 < kept - (1 - reranker.settings.max_precision_loss) < 0.1
    assert 0 < careful.tuning(TARGET).exposure < bold.tuning(TARGET).exposure


def test_a_signal_that_only_harms_is_turned_down():
    reranker = WORLD.fitted("recency", beta=1, max_precision_loss=0.02)
    reranker.calibrate([BATCH], [drawn(0.9 * 0.8 ** torch.arange(30), 0)], 5)
    assert reranker.tuning(TARGET).exposure == 0
    assert reranker.tuning(TARGET).beta < 0.2


def test_adaptive_learns_whether_users_want_the_familiar():
    familiar = WORLD.calibrated("adaptive", exposure=0)
    assert precision(familiar, VALIDATION) > 1.5 * precision(WORLD.fitted("none"), VALIDATION)

    most_novel = WORLD.fitted("secm", alpha=1, curve="max", beta=1).order(BATCH, 5)[:, :5]
    restless = Validation(BATCH, torch.zeros(BATCH.items.shape).scatter(1, most_novel, 1) > 0)
    reranker = WORLD.fitted("adaptive", exposure=0)
    reranker.calibrate([BATCH], [restless], 5)
    assert precision(reranker, restless) > 0.9 > 0.1 > precision(familiar, restless)


def test_adaptives_own_exposure_gives_way_but_a_written_one_does_not():
    nothing_to_gain = [drawn(0.9 * 0.8 ** torch.arange(30), 0)]
    default = WORLD.fitted("adaptive")
    written = WORLD.fitted("adaptive", exposure=default.settings.exposure)
    for reranker in (default, written):
        reranker.calibrate([BATCH], nothing_to_gain, 5)
    assert default.tuning(TARGET).exposure < 1
    assert written.tuning(TARGET).exposure == default.settings.exposure


@pytest.mark.parametrize("cut", [0.7, 0.73])
def test_with_no_validation_rows_adaptive_stops_at_its_cut_in_overlap(cut):
    reranker = WORLD.fitted("adaptive", overlap_cut=cut)
    reranker.calibrate([BATCH], [], 5)
    before, after = (lists_of(stage, BATCH) for stage in (WORLD.fitted("none"), reranker))
    left = inter_list_similarity(after) / inter_list_similarity(before)
    assert left == pytest.approx(1 - cut, abs=0.01)


@pytest.mark.parametrize("method", ["secm", "adaptive"])
def test_a_refit_keeps_what_validation_chose(method):
    earlier = WORLD.calibrated(method, max_precision_loss=0.05)
    later = WORLD.fitted(method, max_precision_loss=0.05)
    later.calibrate([BATCH] * later.needs_population, [], 5, settled=earlier.state())
    assert (later.order(BATCH, 5) == earlier.order(BATCH, 5)).all()


@pytest.mark.parametrize(
    "validation", [[], [replace(VALIDATION, relevant=VALIDATION.relevant & False)]]
)
def test_max_precision_loss_is_refused_without_validation_rows(validation):
    with pytest.raises(ConfigError, match=r"validation rows.*rerank\.beta"):
        WORLD.fitted("secm", max_precision_loss=0.01).calibrate([], validation, 5)


def test_the_choice_model_recovers_its_weights():
    generator = torch.Generator().manual_seed(0)
    traits, truth = torch.randn(4000, 20, 2, generator=generator), torch.tensor([2.0, -0.5])
    picks = torch.multinomial((traits @ truth).softmax(1), 1, generator=generator)
    relevant = torch.zeros(4000, 20).scatter(1, picks, 1) > 0
    found = fit_choice(traits, torch.ones_like(relevant), relevant, torch.tensor([-3.0, 3.0]), 0.1)
    np.testing.assert_allclose(found, truth, atol=0.07)


def test_validation_rows_choose_secms_window_and_a_refit_keeps_it():
    def liking_the_lists_of(window):
        order = WORLD.fitted("secm", window=window, alpha=1).order(BATCH, 5)[:, :5]
        return Validation(BATCH, torch.zeros_like(BATCH.items).scatter(1, order, 1) > 0)

    for window in (3, 10, 40):
        given = {}, {}, {"window": 5}
        reranker, refit, written = (WORLD.fitted("secm", alpha=1, **each) for each in given)
        for each in (reranker, written):
            each.calibrate([], [liking_the_lists_of(window)], 5)
        refit.calibrate([], [liking_the_lists_of(7)], 5, reranker.state())

        assert [each.in_force.window for each in (reranker, refit, written)] == [window, window, 5]
        expected = lists_of(WORLD.fitted("secm", window=window, alpha=1), BATCH)
        assert (lists_of(refit, BATCH) == expected).all()
