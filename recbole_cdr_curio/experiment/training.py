"""RecBole's pipeline, cut in two: train a model once, then evaluate it under many settings."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.utils import init_seed
from recbole.utils.logger import RemoveColorFilter

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.core.split import Phase, Split
from recbole_cdr_curio.evaluation.figures import Evaluation
from recbole_cdr_curio.plugin.config.run_settings import edited
from recbole_cdr_curio.plugin.trained import NO_STAGES, Trained
from recbole_cdr_curio.plugin.training import train_model

# Seeds and the log belong to the whole process, and a Dask worker may have several threads.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Training:
    model: Any
    loaders: dict[str, Any]
    seconds: float

    @property
    def split(self) -> Split:
        return self.loaders["train"].dataset.split

    def evaluate(self, config: Config, phase: Phase) -> Evaluation:
        _seed_like_the_split(config)
        loader = self.loaders[phase]
        quiet = edited(config, {"show_progress": False})  # a backtest trains again
        return Trained(quiet, self.model, loader.dataset).evaluate(loader)

    def valid_score(self, config: Config) -> float:
        if not len(self.split.valid):
            raise ConfigError("Tuning needs validation rows, and this split has none.")
        return self.evaluate(config, "valid").figures()[config["valid_metric"].lower()]


def train(config: Config, logs: Path) -> Training:
    """The model alone, at its best epoch. Nothing is left outside `logs`."""
    config = _model_alone(config)
    logging.getLogger().info(config)
    train_data, valid_data, test_data = _loaders(config)

    start = time.perf_counter()
    model = train_model(config, train_data, valid_data, logs)
    loaders = {"train": train_data, "valid": valid_data, "test": test_data}
    return Training(model, loaders, time.perf_counter() - start)


def split_of(config: Config) -> Split:
    return _loaders(_model_alone(config))[0].dataset.split


@contextlib.contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """Have the process to ourselves, with RecBole's log going to `path` alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handler, root = logging.FileHandler(path, "w", encoding="utf-8"), logging.getLogger()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s  %(message)s"))
    handler.addFilter(RemoveColorFilter())
    with _one_at_a_time, contextlib.closing(handler):
        handlers, level, root.handlers = root.handlers, root.level, [handler]
        root.setLevel(logging.INFO)
        try:
            yield
        finally:
            root.handlers = handlers
            root.setLevel(level)


def _model_alone(config: Config) -> Config:
    return edited(config, NO_STAGES | {"show_progress": False})


def _loaders(config: Config) -> Any:
    _seed_like_the_split(config)
    return data_preparation(config, create_dataset(config))


def _seed_like_the_split(config: Config) -> None:
    init_seed(config["cross_domain"]["seed"], config["reproducibility"])
