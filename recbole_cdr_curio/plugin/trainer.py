"""Small hooks around the methods of RecBole's Trainer."""

import logging
import math
import re
from pathlib import Path
from time import time
from types import SimpleNamespace
from typing import Any
from uuid import uuid4

import pandas as pd
import torch
from recbole.config import Config
from recbole.trainer import Trainer
from recbole.utils import utils

from recbole_cdr_curio.core.errors import TrainingError
from recbole_cdr_curio.core.split import PHASES, Split
from recbole_cdr_curio.data.exclusions import REPEATS, outsized_users
from recbole_cdr_curio.data.splitters import before_test
from recbole_cdr_curio.evaluation.held_out import held_out
from recbole_cdr_curio.evaluation.summary import MAX_DOMAINS_SHOWN
from recbole_cdr_curio.model.base import SplitModel
from recbole_cdr_curio.model.parts.phases import Progress
from recbole_cdr_curio.model.parts.sampled import SampledModel
from recbole_cdr_curio.plugin import checkpoints
from recbole_cdr_curio.plugin.config.checks import require_lists, settle_valid_metric
from recbole_cdr_curio.plugin.config.run_settings import settings_of
from recbole_cdr_curio.plugin.console import Result
from recbole_cdr_curio.plugin.distributed import agree_on
from recbole_cdr_curio.plugin.patching import wrap
from recbole_cdr_curio.plugin.trained import Trained, derived, forget, is_side_run

log = logging.getLogger()  # as in RecBole, so that `run` leaves these notes to the log file

BEFORE_THE_FIRST_EPOCH = -1  # of the last phase, which is where RecBole's count starts


def install() -> None:
    wrap(Trainer, "__init__", _init)
    wrap(Trainer, "_build_optimizer", _build_optimizer)
    wrap(Trainer, "fit", _fit)
    wrap(Trainer, "_valid_epoch", _valid_epoch)
    wrap(Trainer, "evaluate", _evaluate)
    wrap(Trainer, "resume_checkpoint", _resume_checkpoint)
    wrap(Trainer, "_generate_train_loss_output", _name_loss_terms)
    wrap(Trainer, "_check_nan", _check_loss)
    wrap(utils, "get_tensorboard", _get_tensorboard)


def _init(original: Any, trainer: Trainer, config: Config, model: Any) -> None:
    original(trainer, config, model)
    trainer.is_between_epochs = False
    # RecBole names the file by the second, so runs started together would share one.
    path = Path(trainer.saved_model_file)
    unique = path.with_stem(f"{path.stem}-{uuid4().hex[:6]}")
    trainer.saved_model_file = agree_on(str(unique), config)
    if isinstance(model, SplitModel) and isinstance(trainer.optimizer, torch.optim.Adam):
        for group in trainer.optimizer.param_groups:
            group["fused"] = True


class _Idle:
    """A writer or an optimiser with nothing to do."""

    def __getattr__(self, name: str) -> Any:
        return lambda *args, **kwargs: None


def _get_tensorboard(original: Any, logger: logging.Logger) -> Any:
    return _Idle() if is_side_run.get() else original(logger)


def _build_optimizer(original: Any, trainer: Trainer, **kwargs: Any) -> Any:
    if isinstance(trainer.model, SplitModel):
        if not trainer.model.takes_steps:  # a real one imports torch's compiler, for seconds
            return _Idle()
        kwargs.setdefault("params", trainer.model.parameter_groups())
    return original(trainer, **kwargs)


def _fit(
    original: Any,
    trainer: Trainer,
    train_data: Any,
    valid_data: Any = None,
    verbose: bool = True,
    saved: bool = True,
    *args: Any,
    **kwargs: Any,
) -> Any:
    config, model, settings = trainer.config, trainer.model, settings_of(trainer.config)
    dataset = getattr(train_data, "dataset", None)
    if valid_data and not settings.is_ours:
        _check_stock_validation(trainer)
    if hasattr(dataset, "split") and not config["is_refit"]:
        _log_split(config, dataset.split)  # type: ignore[union-attr]

    forget(model)
    checkpoints.notes(config)["unfinished"] = True
    if isinstance(getattr(model, "progress", None), Progress):
        _train_early_phases(trainer, train_data, verbose, saved)
    outcome = original(trainer, train_data, valid_data, verbose, saved, *args, **kwargs)
    agree_on(None, config)  # the others wait for the first process's checkpoint
    _finish(trainer, dataset, saved and Path(trainer.saved_model_file).is_file())

    if not (settings.stages and valid_data):
        return outcome
    result = trainer.evaluate(valid_data, load_best_model=False)
    return result[trainer.valid_metric], result


def _check_stock_validation(trainer: Trainer) -> None:
    """RecBole would meet either fault only after an epoch."""
    config = trainer.config
    require_lists(config)
    if trainer.eval_step > 0 and type(trainer)._valid_epoch is Trainer._valid_epoch:
        settle_valid_metric(config, "valid_metric" in vars(config).get("external_config_dict", ()))
        trainer.valid_metric = config["valid_metric"].lower()
        if trainer.valid_metric_bigger != config["valid_metric_bigger"]:
            trainer.valid_metric_bigger = config["valid_metric_bigger"]
            trainer.best_valid_score = -trainer.best_valid_score


def _train_early_phases(trainer: Trainer, train_data: Any, verbose: bool, saved: bool) -> None:
    """RecBole's validation and early stopping must not judge these."""
    progress = trainer.model.progress
    if trainer.config["train_neg_sample_args"].get("dynamic"):
        train_data.get_model(trainer.model)
    while progress.is_early():
        phase, epoch, start = progress.name, int(progress.epochs_run[progress.phase]), time()
        losses = trainer._train_epoch(train_data, epoch)
        progress.end_epoch(agree_on(sum(losses), trainer.config))
        if verbose:
            log.info(f"{phase} {trainer._generate_train_loss_output(epoch, start, time(), losses)}")
        if saved:
            trainer._save_checkpoint(BEFORE_THE_FIRST_EPOCH, verbose=False)


def _finish(trainer: Trainer, dataset: Any, is_saved: bool) -> None:
    """Calibrate and refit from the best epoch, and mark the checkpoint as that of a whole run."""
    config, model, path = trainer.config, trainer.model, trainer.saved_model_file
    settings, stored = settings_of(config), {}
    checkpoint = checkpoints.load(path, trainer.device) if is_saved else None
    derived(model).epochs = max(trainer.train_loss_dict, default=0) + 1
    refits = settings.ranks and settings.data.held_out == "calendar" and not is_side_run.get()
    if settings.stages or refits:
        if checkpoint:
            checkpoints.restore(model, checkpoint)
        trained = Trained(config, model, dataset)
        (trained.as_of("test") if refits else trained).pipeline()
        stored = derived(model).stored()
    checkpoints.notes(config)["unfinished"] = False
    if checkpoint and config["local_rank"] == 0:
        checkpoints.save(checkpoint | stored | {"config": config}, path)
    agree_on(None, config)


def _valid_epoch(original: Any, trainer: Trainer, *args: Any, **kwargs: Any) -> Any:
    """Early stopping sees the model alone, exactly as it would with no blend or re-ranker."""
    trainer.is_between_epochs = True
    try:
        return original(trainer, *args, **kwargs)
    finally:
        trainer.is_between_epochs = False


def _evaluate(
    original: Any,
    trainer: Trainer,
    eval_data: Any,
    load_best_model: bool = True,
    model_file: str | None = None,
    show_progress: bool = False,
) -> Any:
    if not eval_data:
        return None
    config, model, dataset = trainer.config, trainer.model, eval_data._dataset
    if load_best_model:
        path = model_file or trainer.saved_model_file
        checkpoint = checkpoints.load(path, trainer.device)
        checkpoints.require_same_data(checkpoint, eval_data.config, path)
        checkpoints.restore(model, checkpoint)
        log.info(f"Loading model structure and parameters from {path}")
    if not settings_of(config).ranks:
        require_lists(config)
        parts = getattr(dataset, "parts", None)
        if parts and not trainer.is_between_epochs:  # in case `fit` has not run
            trainer.eval_collector.data_collect(SimpleNamespace(dataset=parts[0]))
        if parts and isinstance(model, SampledModel):
            model.fit_chances(parts[1].inter_feat, config["LABEL_FIELD"])
        return original(trainer, eval_data, False, None, show_progress)
    with_stages = not trainer.is_between_epochs
    trained = Trained(config, model, dataset)
    trainer.evaluation = trained.evaluate(eval_data, with_stages, show_progress)
    result = trainer.evaluation.figures()
    if config["console"] and dataset.phase == "test":
        result = Result(result)
        result.summary = trained.summary(eval_data, trainer.evaluation).text()
    trainer.wandblogger.log_eval_metrics(result, head="eval")
    return result


def _resume_checkpoint(original: Any, trainer: Trainer, resume_file: str | Path) -> None:
    checkpoint = checkpoints.load(resume_file)
    checkpoints.require_same_data(checkpoint, trainer.config, resume_file)
    original(trainer, resume_file)
    forget(trainer.model)
    derived(trainer.model).epochs = checkpoint["epoch"] + 1


def _name_loss_terms(original: Any, trainer: Trainer, *args: Any) -> str:
    names = getattr(trainer.model, "term_names", None)
    line = original(trainer, *args)
    return re.sub(r"train_loss(\d+)", lambda n: names[int(n[1]) - 1], line) if names else line


def _check_loss(original: Any, trainer: Trainer, loss: torch.Tensor) -> None:
    if not settings_of(trainer.config).is_ours:
        return original(trainer, loss)
    if not math.isfinite(loss.item()):
        path = Path(trainer.saved_model_file)
        kept = f" The best checkpoint so far is {path}." if path.exists() else ""
        raise TrainingError(f"Training loss is {loss.item()}. Lower learning_rate.{kept}")
    return None


def _log_split(config: Config, split: Split) -> None:
    if not settings_of(config).ranks:
        if repeats := REPEATS in split.excluded and split.excluded[REPEATS].sum():
            log.warning(
                f"{repeats:,} held-out rows repeat earlier ones, which flatters the figures. "
                "Set rm_dup_inter to remove them."
            )
        return
    users, allowed = outsized_users(split)
    if len(users):
        log.warning(
            f'{len(users):,} outsized users, such as "{split.raw_users[users[0]]}", train with '
            f"their latest {allowed:,} rows only. Set max_user_rows: ~ to keep all."
        )
    count = pd.Index(split.catalogue.raw_ids[1:]).duplicated().sum()
    if count and split.catalogue.product is None:
        log.info(f"{count} item ids occur in several domains; each is kept apart, as two items.")
    for phase in PHASES[1:]:
        met = before_test(split) if phase == "test" else split
        for part in held_out(met, phase, config["device"]):
            notes = [f"{part.is_evaluated.sum()} rows"]
            notes += [f"left out {count} {reason}" for reason, count in part.left_out.items()]
            if phase == "test" and met.twin_rows is not None:
                notes.append(f"twin items give away {met.twin_rows[part.numbers].mean():.1%}")
            # With many domains, these lines go to the log file alone.
            where = log if len(split.domains) <= MAX_DOMAINS_SHOWN else logging.getLogger()
            where.info(f"{phase} on {part.domain.name}: {'; '.join(notes)}")
