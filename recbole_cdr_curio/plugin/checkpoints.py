"""Checkpoints that are data and not programs, are never half written, and know their data set."""

import enum
import os
import pickle
from contextlib import suppress
from datetime import date
from fractions import Fraction
from itertools import product
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.model import general_recommender
from recbole.model.context_aware_recommender import kd_dagfm
from recbole.model.sequential_recommender import s3rec
from recbole.quick_start import quick_start
from recbole.trainer import trainer
from recbole.utils import enum_type, get_model

from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import ConfigError, DataError
from recbole_cdr_curio.io.files import replacing_file
from recbole_cdr_curio.plugin import migrations, registry, trained
from recbole_cdr_curio.plugin.config.checks import settle
from recbole_cdr_curio.plugin.config.keys import check_stock_values, require_known
from recbole_cdr_curio.plugin.config.layers import Layer, merge, parsed
from recbole_cdr_curio.plugin.config.run_settings import edited, is_ours
from recbole_cdr_curio.plugin.patching import overlay, wrap

FORMAT = 2
ENUMS = {
    name: kind
    for name, kind in vars(enum_type).items()
    if isinstance(kind, enum.EnumMeta) and kind is not enum.Enum
}

_NOTES: WeakKeyDictionary[Config, dict[str, Any]] = WeakKeyDictionary()


def install() -> None:
    pretrained = [getattr(general_recommender, m) for m in ("convncf", "nais", "neumf", "ract")]
    for module in (trainer, s3rec, kd_dagfm, *pretrained):
        overlay(module, "torch", save=save, load=read)
    wrap(quick_start, "load_data_and_model", _load_data_and_model)


def notes(config: Config) -> dict[str, Any]:
    """What the checkpoints of a run say beside RecBole's own entries."""
    return _NOTES.setdefault(config, {})


def save(checkpoint: Any, path: str | Path, **_: Any) -> None:
    if isinstance(checkpoint, dict) and isinstance(config := checkpoint.get("config"), Config):
        checkpoint = _pack(checkpoint | notes(config) | {"config": config.final_config_dict})
        checkpoint["format"] = FORMAT
        with suppress(ValueError):  # on Windows, no relative path leads to another drive
            checkpoint["working_folder"] = os.path.relpath(Path.cwd(), Path(path).resolve().parent)
    with replacing_file(Path(path)) as draft:
        torch.save(checkpoint, draft)


def read(path: str | Path, map_location: Any = "cpu") -> Any:
    """`torch.load`, safely, of a checkpoint or of bare weights."""
    checkpoint = read_plain(path, map_location)
    if not isinstance(checkpoint, dict) or "format" not in checkpoint:
        return checkpoint
    return checkpoint | {"config": config_from(checkpoint["config"])}


def read_plain(path: str | Path, map_location: Any = "cpu", mmap: bool = False) -> Any:
    """With its settings as a dict. With `mmap`, tensors are read only once they are used."""
    try:
        checkpoint = torch.load(path, map_location=map_location, mmap=mmap)  # safe by default
    except pickle.UnpicklingError:
        raise DataError(
            f"{path} is not a checkpoint that loads safely. If RecBole wrote it without the plugin "
            "and you trust it, set TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD=1."
        ) from None
    except (RuntimeError, EOFError, IndexError, KeyError, UnicodeError, OSError) as error:
        if isinstance(error, OSError) and error.filename:
            raise
        raise DataError(f"{path} is damaged, or is not a checkpoint.") from None
    if not isinstance(checkpoint, dict) or "format" not in checkpoint:
        return checkpoint
    if checkpoint["format"] > FORMAT:
        raise DataError(f"{path} was written by a newer recbole_cdr_curio. Upgrade to load it.")
    return migrations.checkpoint(_unpack(checkpoint))


def load(path: str | Path, map_location: Any = "cpu") -> dict[str, Any]:
    checkpoint = read(path, map_location)
    if not isinstance(checkpoint, dict) or not {"state_dict", "config"} <= checkpoint.keys():
        raise DataError(f"{path} is not a RecBole checkpoint.")
    return checkpoint


def config_from(values: Layer) -> Config:
    """A Config without its constructor, which reads files and the command line."""
    config = Config.__new__(Config)
    config.final_config_dict, config.external_config_dict = values, {}
    config._init_parameters_category()
    config.yaml_loader = config._build_yaml_loader()
    config.model, config.dataset = values["model"], values["dataset"]
    config.model_class = get_model(config.model) if registry.is_known(config.model) else object
    on_gpu = values["device"].type == "cuda" and torch.cuda.is_available()
    values.update(device=torch.device("cuda" if on_gpu else "cpu"), single_spec=True, local_rank=0)
    return config


def require_same_data(checkpoint: dict[str, Any], config: Config, path: str | Path) -> None:
    fingerprints = checkpoint.get("data_fingerprint"), notes(config).get("data_fingerprint")
    if None not in fingerprints and fingerprints[0] != fingerprints[1]:
        rules = checkpoint["config"]["split_rules"]
        cure = f", set split_rules: {rules}," if rules not in (None, config["split_rules"]) else ","
        raise DataError(
            f'{path} was trained on other data than "{config["dataset"]}" now gives: its files, '
            f"filters or split differ. Restore them{cure} or train again."
        )


def restore(model: Any, checkpoint: dict[str, Any]) -> None:
    try:
        trained.restore(model, checkpoint)
    except RuntimeError as error:
        raise DataError(
            f"The checkpoint of {checkpoint['config']['model']} does not fit this "
            f"{type(model).__name__}. Build the model with the settings that it was trained with."
        ) from error


def reopen(path: str | Path, changes: Layer, starts_log: bool = False) -> tuple[Any, ...]:
    """What `load_data_and_model` returns."""
    checkpoint = load(path)
    config = _changed(checkpoint["config"], parsed(changes))
    if "data_path" not in changes:
        _find_data(config, Path(path).resolve().parent / checkpoint.get("working_folder", ".."))
    quick_start.init_seed(config["seed"], config["reproducibility"])
    if starts_log:
        quick_start.init_logger(config)
    dataset = quick_start.create_dataset(config)
    train_data, valid_data, test_data = quick_start.data_preparation(config, dataset)
    require_same_data(checkpoint, config, path)

    quick_start.init_seed(config["seed"], config["reproducibility"])
    model = config.model_class(config, train_data._dataset).to(config["device"])
    restore(model, checkpoint)
    return config, model, dataset, train_data, valid_data, test_data


def _load_data_and_model(original: Any, model_file: str | Path, **changes: Any) -> Any:
    """`changes` are one more layer of settings."""
    return reopen(model_file, changes, starts_log=True)


def _find_data(config: Config, working_folder: Path) -> None:
    """A relative path that leads nowhere from here is taken from where the run was."""
    pair = filter(None, (config["source_domain"], config["target_domain"]))
    holders = [config.final_config_dict, *pair, *(config["domains"] or ())]
    for holder, key in product(
        holders, ("data_path", "user_link_file_path", "item_link_file_path")
    ):
        path = holder.get(key)
        if path and not Path(path).exists() and (working_folder / path).exists():
            holder[key] = str((working_folder / path).resolve())


def _changed(saved: Config, changes: Layer) -> Config:
    if saved.model_class is object:
        raise ConfigError(
            f'The checkpoint\'s model "{saved["model"]}" is not registered. Name its class with '
            f"--model FILE.py:{saved['model']}, or in Python call register_model on it."
        )
    require_known(key for key in changes if key not in saved)
    check_stock_values(merge([changes]))
    config = edited(saved, changes)
    if "data_path" in changes:  # the folder of data sets, as everywhere
        config["data_path"] = str(Path(changes["data_path"]) / config["dataset"])
    if not changes.keys() - {"data_path"}:
        return config
    was_ours = is_ours(saved.model_class, saved.final_config_dict)
    if not was_ours and is_ours(config.model_class, config.final_config_dict):
        config.final_config_dict = (
            defaults("plugin") | config.final_config_dict | {"stock_data": True}
        )
    if any(key.startswith("eval_args") for key in changes):
        root = config["data_path"]
        config._set_default_parameters()
        config["data_path"] = root
        for phase in ("valid", "test"):
            config._set_eval_neg_sample_args(phase)
    config.external_config_dict = changes
    settle(config, merge([changes]))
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
