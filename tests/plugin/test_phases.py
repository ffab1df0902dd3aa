"""EMCDR's phases under RecBole's Trainer."""

import pytest
import torch

from recbole_cdr_curio.model.parts.phases import PhaseSettings, Progress
from tests.support import prepare

QUICK = {"steps_per_epoch": 2, "train_epochs": ["SOURCE:3", "TARGET:4", "OVERLAP:2"]}


def test_a_phase_ends_on_a_plateau_or_at_its_limit():
    settings = PhaseSettings(epochs=9, plateau_tolerance=0.1, plateau_patience=2)
    progress, phases = Progress(("a", "b", "c"), [50, 3], settings), []
    for loss in [10, 9.5, 8, 7.9, 7.3, 100, 50, 25]:
        progress.end_epoch(loss)
        phases.append(int(progress.phase))
    assert phases == [0, 0, 0, 0, 1, 1, 1, 2]


def test_each_phase_moves_its_own_weights_and_early_stopping_skips_none(pair):
    run = prepare("EMCDR", pair, QUICK, stopping_step=0).build()
    model, train_epoch, moved = run.model, run.trainer._train_epoch, []

    def watched(*args, **kwargs):
        before = {name: weight.clone() for name, weight in model.named_parameters()}
        losses = train_epoch(*args, **kwargs)
        changed = [n for n, weight in model.named_parameters() if not weight.equal(before[n])]
        moved.append({".".join(name.split(".")[:2]) for name in changed})
        return losses

    run.trainer._train_epoch = watched
    run.trainer.fit(run.train, run.valid, verbose=False)

    assert moved == (
        3 * [{"users.source", "items.source"}]
        + 4 * [{"users.target", "items.target"}]
        + 2 * [{"maps_into.source", "maps_into.target"}]
    )


def test_every_phase_stops_before_a_distant_cap(pair):
    settings = {"steps_per_epoch": 2, "epochs": 300, "plateau_tolerance": 0.05, "stopping_step": 1}
    run = prepare("EMCDR", pair, settings).fit()
    assert all(3 < epochs < 60 for epochs in run.model.progress.epochs_run)
    assert 2 < len(run.trainer.train_loss_dict) < 60


def test_resuming_keeps_the_phase(pair):
    first = prepare("EMCDR", pair, QUICK).build()
    train_epoch = first.trainer._train_epoch

    def interrupted(*args, **kwargs):
        if first.model.progress.epochs_run[1] == 2:
            raise KeyboardInterrupt
        return train_epoch(*args, **kwargs)

    first.trainer._train_epoch = interrupted
    with pytest.raises(KeyboardInterrupt):
        first.trainer.fit(first.train, first.valid, verbose=False)

    second = prepare("EMCDR", pair, QUICK).build()
    second.trainer.resume_checkpoint(first.trainer.saved_model_file)
    assert second.model.progress.name == "TARGET"
    second.trainer.fit(second.train, second.valid, verbose=False)

    assert second.model.progress.epochs_run.tolist() == [3, 4]
    assert list(second.trainer.train_loss_dict) == [0, 1]
    assert torch.equal(second.model.users["source"].weight, first.model.users["source"].weight)


def test_a_refit_without_validation_takes_the_early_phases_lengths(pair):
    validated = prepare("EMCDR", pair, QUICK).fit().model
    refit = prepare("EMCDR", pair, steps_per_epoch=2, epochs=1).build()
    refit.model.inherit(validated.choices())
    refit.trainer.fit(refit.train, None, verbose=False, saved=False)
    assert (refit.model.progress.name, refit.model.progress.epochs_run.tolist()) == (
        "OVERLAP",
        [3, 4],
    )
