"""Small hooks around the methods of RecBole's Trainer."""

import logging
import math
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from uuid import uuid4

import torch
from recbole.config import Config
from recbole.trainer import Trainer

from recbole_cdr_curio.core.errors import TrainingError
from recbole_cdr_curio.data.held_out import held_out
from recbole_cdr_curio.data.settings import DataSettings
from recbole_cdr_curio.data.split import PHASES, Split
from recbole_cdr_curio.model.base import SplitModel
from recbole_cdr_curio.model.parts.phases import PhasedModel
from recbole_cdr_curio.model.stages import Stages
from recbole_cdr_curio.plugin import checkpoints, registry
from recbole_cdr_curio.plugin.calibration import forget, stages_for
from recbole_cdr_curio.plugin.distributed import agree_on
from recbole_cdr_curio.plugin.evaluation import evaluate
from recbole_cdr_curio.plugin.patching import wrap
from recbole_cdr_curio.plugin.phases import train_early_phases
from recbole_cdr_curio.plugin.stage_settings import has_stages

log = logging.getLogger()


def install() -> None:
    wrap(Trainer, "__init__", _init)
    wrap(Trainer, "_build_optimizer", _build_optimizer)
    wrap(Trainer, "fit", _fit)
    wrap(Trainer, "_valid_epoch", _valid_epoch)
    wrap(Trainer, "evaluate", _evaluate)
    wrap(Trainer, "resume_checkpoint", _resume_checkpoint)
    wrap(Trainer, "_generate_train_loss_output", _name_loss_terms)
    Trainer._check_nan = _check_loss


def evaluates(config: Config) -> bool:
    """Whether the plugin ranks. Without any of its settings, RecBole's models run as ever."""
    our_metrics = any(metric.lower() in registry.METRICS for metric in config["metrics"])
    return bool(config["plugin_evaluates"] or config["sampled_candidates"] or our_metrics)


def _init(original: Any, trainer: Trainer, config: Config, model: Any) -> None:
    original(trainer, config, model)
    trainer.is_between_epochs = False
    # RecBole names the file by the second, so runs started together would share one.
    path = Path(trainer.saved_model_file)
    trainer.saved_model_file = agree_on(
        str(path.with_stem(f"{path.stem}-{uuid4().hex[:6]}")), config
    )
    if isinstance(model, SplitModel) and isinstance(trainer.optimizer, torch.optim.Adam):
        for group in trainer.optimizer.param_groups:
            group["fused"] = True


def _build_optimizer(original: Any, trainer: Trainer, **kwargs: Any) -> Any:
    if isinstance(trainer.model, SplitModel):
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
    config = trainer.config
    if evaluates(config):
        _log_held_out(config, train_data.dataset.split)
    forget(trainer.model)
    if isinstance(trainer.model, PhasedModel):
        train_early_phases(trainer, train_data, verbose, saved)
    outcome = original(trainer, train_data, valid_data, verbose, saved, *args, **kwargs)
    agree_on(None, config)  # the others wait for the first process's checkpoint
    if not has_stages(config):
        return outcome
    _calibrate_best_epoch(trainer, train_data.dataset, saved)
    if not valid_data:
        return outcome
    result = trainer.evaluate(valid_data, load_best_model=False)
    return result[trainer.valid_metric], result


def _calibrate_best_epoch(trainer: Trainer, dataset: Any, saved: bool) -> None:
    path, model = trainer.saved_model_file, trainer.model
    checkpoint = checkpoints.load(path, trainer.device) if saved else None
    if checkpoint:
        checkpoints.restore(model, checkpoint)
    stages_for(trainer.config, model, dataset)
    if checkpoint and trainer.config["local_rank"] == 0:
        changes = {"config": trainer.config, "other_parameter": model.other_parameter()}
        checkpoints.save(checkpoint | changes, path)
    agree_on(None, trainer.config)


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
    if load_best_model:
        path = model_file or trainer.saved_model_file
        checkpoint = checkpoints.load(path, trainer.device)
        checkpoints.require_same_data(checkpoint["config"], eval_data.dataset.config, path)
        checkpoints.restore(trainer.model, checkpoint)
        log.info(f"Loading model structure and parameters from {path}")
    config, model = trainer.config, trainer.model
    staged = has_stages(config) and not trainer.is_between_epochs
    if not staged and not evaluates(config):
        parts = getattr(eval_data.dataset, "parts", None)
        if parts and not trainer.is_between_epochs:  # in case `fit` has not run
            trainer.eval_collector.data_collect(SimpleNamespace(dataset=parts[0]))
        return original(trainer, eval_data, False, None, show_progress)
    stages = stages_for(config, model, eval_data.dataset) if staged else Stages()
    trainer.evaluation = evaluate(config, model, eval_data, stages, show_progress)
    result = trainer.evaluation.figures()
    trainer.wandblogger.log_eval_metrics(result, head="eval")
    return result


def _resume_checkpoint(original: Any, trainer: Trainer, resume_file: str | Path) -> None:
    saved = checkpoints.load(resume_file)["config"]
    checkpoints.require_same_data(saved, trainer.config, resume_file)
    original(trainer, resume_file)
    forget(trainer.model)


def _name_loss_terms(original: Any, trainer: Trainer, *args: Any) -> str:
    names = getattr(trainer.model, "term_names", None)
    line = original(trainer, *args)
    return re.sub(r"train_loss(\d+)", lambda n: names[int(n[1]) - 1], line) if names else line


def _check_loss(trainer: Trainer, loss: torch.Tensor) -> None:
    if not math.isfinite(loss.item()):
        path = Path(trainer.saved_model_file)
        kept = f" The best checkpoint so far is {path}." if path.exists() else ""
        raise TrainingError(f"Training loss is {loss.item()}. Lower learning_rate.{kept}")


def _log_held_out(config: Config, split: Split) -> None:
    settings = DataSettings.of(config)
    if len(split.domains) == 2 and (count := split.namesakes.nnz // 2):
        log.info(f"{count} item ids occur in both domains; each is kept apart, as two items.")
    for phase in PHASES[1:]:
        for part in held_out(split, phase, settings, config["device"]):
            notes = [f"{part.counts.sum()} rows"]
            notes += [f"left out {count} {reason}" for reason, count in part.left_out.items()]
            if phase == "test" and len(split.domains) == 2:
                notes.append(f"twin items give away {part.given_away_by_twins().mean():.1%}")
            log.info(f"{phase} on {part.domain.name}: {'; '.join(notes)}")
