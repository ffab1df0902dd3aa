"""RecBole's pipeline as a library call: it reads no command line, and leaves no file behind."""

import copy
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from recbole.config import Config
from recbole.utils import get_trainer, init_seed

from recbole_cdr_curio.plugin import checkpoints
from recbole_cdr_curio.plugin.config.keys import require_known
from recbole_cdr_curio.plugin.config.layers import Layer
from recbole_cdr_curio.plugin.config.run_settings import edited
from recbole_cdr_curio.plugin.trained import NO_STAGES, side_run
from recbole_cdr_curio.plugin.user_models import load_model


def config_for(model: str, dataset: str, settings: Layer, files: list[str] | None = None) -> Config:
    name = load_model(model)
    if name == model:  # a user's class may read any key
        require_known(settings)
    own_argv, sys.argv = sys.argv, sys.argv[:1]  # RecBole's Config would read it too
    try:
        return Config(name, dataset, files, copy.deepcopy(settings))
    finally:
        sys.argv = own_argv


def train_model(
    config: Config, train_data: Any, valid_data: Any, beside: Path | None = None
) -> Any:
    """The model alone, at its best epoch. Its checkpoints lie `beside` for the time being."""
    init_seed(config["seed"], config["reproducibility"])
    with TemporaryDirectory(dir=beside, prefix=".training-") as scratch, side_run():
        config = edited(config, NO_STAGES | {"checkpoint_dir": scratch})
        model = config.model_class(config, train_data._dataset).to(config["device"])
        trainer = get_trainer(config["MODEL_TYPE"], config["model"])(config, model)
        trainer.fit(train_data, valid_data, show_progress=False)
        if Path(trainer.saved_model_file).is_file():
            checkpoints.restore(model, checkpoints.load(trainer.saved_model_file, trainer.device))
    return model
