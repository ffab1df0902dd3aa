"""Checkpoints that are data and not programs, are never half written, and know their data set."""

import contextlib
import enum
import pickle
from datetime import date
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import recbole.quick_start
import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.model import general_recommender
from recbole.model.abstract_recommender import AbstractRecommender
from recbole.model.sequential_recommender import s3rec
from recbole.quick_start import quick_start
from recbole.trainer import trainer
from recbole.utils import enum_type, get_model

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.files import replacing_file
from recbole_cdr_curio.plugin.calibration import forget
from recbole_cdr_curio.plugin.config import merge
from recbole_cdr_curio.plugin.patching import Overlay, wrap
from recbole_cdr_curio.plugin.stage_settings import fill_rerank_block, written_rerank_block

FORMAT = 1
ENUMS = {
    name: kind
    for name, kind in vars(enum_type).items()
    if isinstance(kind, enum.EnumMeta) and kind is not enum.Enum
}


def install() -> None:
    pretrained = [getattr(general_recommender, m) for m in ("convncf", "nais", "neumf", "ract")]
    for module in (trainer, s3rec, *pretrained):
        module.torch = Overlay(torch, save=save, load=load)
    # `load_data_and_model` imports torch inside its body, out of an overlay's reach.
    recbole.quick_start.load_data_and_model = quick_start.load_data_and_model = load_data_and_model
    wrap(AbstractRecommender, "other_parameter", _with_calibration)


def _with_calibration(original: Any, model: Any) -> dict[str, Any]:
    """RecBole saves these with the weights, and sets them on the model when it loads."""
    calibration = getattr(model, "calibration", None)
    return original(model) | ({"calibration": calibration} if calibration else {})


def save(checkpoint: Any, path: str | Path, **_: Any) -> None:
    if isinstance(checkpoint, dict) and isinstance(checkpoint.get("config"), Config):
        plain = {key: _pack(checkpoint[key]) for key in checkpoint if key != "config"}
        checkpoint = plain | {"config": _pack(checkpoint["config"].final_config_dict)}
        checkpoint["format"] = FORMAT
    with replacing_file(Path(path)) as draft:
        torch.save(checkpoint, draft)


def load(path: str | Path, map_location: Any = "cpu") -> dict[str, Any]:
    try:
        checkpoint = torch.load(path, map_location=map_location)  # safe by default
    except pickle.UnpicklingError:
        raise DataError(
            f"{path} is not a checkpoint that loads safely. If RecBole wrote it without the plugin "
            "and you trust it, set TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1."
        ) from None
    except (RuntimeError, EOFError, IndexError, KeyError, UnicodeError, OSError) as error:
        if isinstance(error, OSError) and error.filename:
            raise
        raise DataError(f"{path} is damaged, or is not a checkpoint.") from None
    if not isinstance(checkpoint, dict) or "state_dict" not in checkpoint:
        raise DataError(f"{path} is not a RecBole checkpoint.")
    if "format" not in checkpoint:
        return checkpoint
    if checkpoint["format"] > FORMAT:
        raise DataError(f"{path} was written by a newer recbole_cdr_curio. Upgrade to load it.")
    checkpoint = _unpack(checkpoint)
    return checkpoint | {"config": config_from(checkpoint["config"])}


def config_from(values: dict[str, Any]) -> Config:
    """A Config without its constructor, which evaluates strings and reads the command line."""
    config = Config.__new__(Config)
    config.final_config_dict = values
    config._init_parameters_category()
    config.yaml_loader = config._build_yaml_loader()
    config.model, config.dataset = values["model"], values["dataset"]
    with contextlib.suppress(ValueError, ImportError):  # a class that was never registered
        config.model_class = get_model(config.model)
    on_gpu = values["device"].type == "cuda" and torch.cuda.is_available()
    values.update(device=torch.device("cuda" if on_gpu else "cpu"), single_spec=True, local_rank=0)
    return config


def require_same_data(saved: Config, current: Config, path: str | Path) -> None:
    fingerprints = saved["data_fingerprint"], current["data_fingerprint"]
    if None not in fingerprints and fingerprints[0] != fingerprints[1]:
        raise DataError(
            f'{path} was trained on other data than "{current["dataset"]}" now gives: its files, '
            "filters or split differ. Restore them, or train again."
        )


def restore(model: Any, checkpoint: dict[str, Any]) -> None:
    forget(model)
    try:
        model.load_state_dict(checkpoint["state_dict"])
    except RuntimeError as error:
        raise DataError(
            f"The checkpoint of {checkpoint['config']['model']} does not fit this "
            f"{type(model).__name__}. Build the model with the settings that it was trained with."
        ) from error
    model.load_other_parameter(checkpoint.get("other_parameter"))


def load_data_and_model(model_file: str | Path, **changes: Any) -> tuple[Any, ...]:
    """RecBole's function of this name. `changes` are one more layer of settings."""
    checkpoint = load(model_file)
    saved = checkpoint["config"]
    config = _changed(saved, changes)
    quick_start.init_seed(config["seed"], config["reproducibility"])
    quick_start.init_logger(config)
    dataset = quick_start.create_dataset(config)
    train_data, valid_data, test_data = quick_start.data_preparation(config, dataset)
    require_same_data(saved, config, model_file)

    quick_start.init_seed(config["seed"], config["reproducibility"])
    model = get_model(config["model"])(config, train_data._dataset).to(config["device"])
    restore(model, checkpoint)
    return config, model, dataset, train_data, valid_data, test_data


def _changed(saved: Config, changes: dict[str, Any]) -> Config:
    written = saved.final_config_dict | {"rerank": written_rerank_block(saved)}
    config = config_from(merge([written, changes]))
    if "data_path" in changes:  # the folder of data sets, as everywhere
        config["data_path"] = str(Path(changes["data_path"]) / config["dataset"])
    fill_rerank_block(config)
    return config


def _pack(value: Any) -> Any:
    """Spell what torch's safe loader would refuse in the types that it accepts."""
    if isinstance(value, enum.Enum):
        return {"$enum": type(value).__name__, "name": value.name}
    if sp.issparse(value):
        coo = value.tocoo()
        parts = {"data": coo.data, "row": coo.row, "col": coo.col, "shape": coo.shape}
        return {"$sparse": value.format} | _pack(parts)
    if isinstance(value, np.ndarray):
        return {"$array": torch.from_numpy(np.array(value)), "matrix": isinstance(value, np.matrix)}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Path | date | Fraction):
        return str(value)
    if isinstance(value, type):
        return value.__name__
    return _map_inside(_pack, value)


def _unpack(value: Any) -> Any:
    if isinstance(value, dict) and "$enum" in value:
        return ENUMS[value["$enum"]][value["name"]]
    if isinstance(value, dict) and "$array" in value:
        array = value["$array"].cpu().numpy()
        return np.asmatrix(array) if value["matrix"] else array
    value = _map_inside(_unpack, value)
    if isinstance(value, dict) and "$sparse" in value:
        matrix = sp.coo_matrix((value["data"], (value["row"], value["col"])), value["shape"])
        return matrix.asformat(value["$sparse"])
    return value


def _map_inside(function: Any, value: Any) -> Any:
    if type(value) is dict:
        return {key: function(inner) for key, inner in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(function, value))
    return value
