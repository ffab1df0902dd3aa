"""RecBole's pipeline, cut in two: train a model once, then evaluate it under many settings."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.utils import get_trainer, init_seed
from recbole.utils.logger import RemoveColorFilter

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.data.split import Phase, Split
from recbole_cdr_curio.experiment.runs import edited
from recbole_cdr_curio.model.stages import Stages
from recbole_cdr_curio.plugin import checkpoints
from recbole_cdr_curio.plugin.calibration import stages_for
from recbole_cdr_curio.plugin.evaluation import Evaluation, evaluate

# Seeds and the log belong to the whole process, and a Dask worker may have several threads.
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Trained:
    model: Any
    loaders: dict[str, Any]
    seconds: float

    @property
    def split(self) -> Split:
        return self.loaders["train"].dataset.split

    def stages(self, config: Config) -> Stages:
        _seed_like_the_split(config)
        return stages_for(config, self.model, self.loaders["train"].dataset)

    def evaluate(self, config: Config, phase: Phase, stages: Stages) -> Evaluation:
        _seed_like_the_split(config)  # RecBole's own `uni100` draws from the global generator
        return evaluate(config, self.model, self.loaders[phase], stages)

    def valid_score(self, config: Config, stages: Stages) -> float:
        if not len(self.split.valid):
            raise ConfigError("Tuning needs validation rows, and this split has none.")
        return self.evaluate(config, "valid", stages).figures()[config["valid_metric"].lower()]


def train(config: Config, logs: Path) -> Trained:
    """The model alone, at its best epoch. Nothing is left outside `logs`."""
    config = _model_alone(config)
    logging.getLogger().info(config)
    train_data, valid_data, test_data = _loaders(config)

    init_seed(config["seed"], config["reproducibility"])
    start = time.perf_counter()
    with TemporaryDirectory(dir=logs, prefix=".training-") as scratch:
        config["checkpoint_dir"] = scratch
        model = config.model_class(config, train_data._dataset).to(config["device"])
        with contextlib.chdir(scratch):  # RecBole puts TensorBoard's files in the working folder
            trainer = get_trainer(config["MODEL_TYPE"], config["model"])(config, model)
            trainer.tensorboard.close()
        trainer.tensorboard = type(trainer.tensorboard)(scratch)
        with trainer.tensorboard:
            trainer.fit(train_data, valid_data, show_progress=False)
        if Path(trainer.saved_model_file).is_file():
            checkpoints.restore(model, checkpoints.load(trainer.saved_model_file, trainer.device))
    loaders = {"train": train_data, "valid": valid_data, "test": test_data}
    return Trained(model, loaders, time.perf_counter() - start)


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
    config = edited(config, rerank={"method": "none"}, cross_domain={"blend": None})
    config["save_dataset"] = config["save_dataloaders"] = config["show_progress"] = False
    return config


def _loaders(config: Config) -> Any:
    _seed_like_the_split(config)
    return data_preparation(config, create_dataset(config))


def _seed_like_the_split(config: Config) -> None:
    init_seed(config["cross_domain"]["seed"], config["reproducibility"])
