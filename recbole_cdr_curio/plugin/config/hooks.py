"""Adds to RecBole's Config our defaults, a data set's own YAML, merged blocks and dotted keys."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from recbole.config import Config
from recbole.utils import ModelType

from recbole_cdr_curio.core.catalogue import ROLES
from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.data.published import prepare
from recbole_cdr_curio.plugin import registry
from recbole_cdr_curio.plugin.config import recbole_cdr
from recbole_cdr_curio.plugin.config.checks import settle
from recbole_cdr_curio.plugin.config.keys import check_keys, check_stock_values
from recbole_cdr_curio.plugin.config.layers import Layer, merge, parsed, read_layer
from recbole_cdr_curio.plugin.config.run_settings import is_ours
from recbole_cdr_curio.plugin.patching import put, wrap
from recbole_cdr_curio.plugin.user_models import load_model


def install() -> None:
    wrap(Config, "__init__", _init)
    wrap(Config, "_get_model_and_dataset", _get_model_and_dataset)
    put(Config, "_load_config_files", _load_config_files)
    put(Config, "_convert_config_dict", lambda config, values: parsed(values))
    put(Config, "_get_final_config_dict", _get_final_config_dict)


def _init(original: Callable[..., None], config: Config, *args: Any, **kwargs: Any) -> None:
    original(config, *args, **kwargs)
    settle(config, config.written)
    if "min_rating" in config.given:  # and not just the data set's
        config["explicit"] = [*(config["explicit"] or ()), "min_rating"]


def _load_config_files(config: Config, paths: list[str] | None) -> Layer:
    config.file_layers = [read_layer(Path(path), config.yaml_loader) for path in paths or []]
    return merge(config.file_layers)


def _user_layers(config: Config) -> list[Layer]:
    layers = [*config.file_layers, config.variable_config_dict, config.cmd_config_dict]
    return [recbole_cdr.into_blocks(layer) for layer in layers]


def _get_model_and_dataset(original: Any, config: Config, model: Any, dataset: Any) -> Any:
    given = merge(_user_layers(config))
    model, dataset = model or given.get("model"), dataset or given.get("dataset")
    if isinstance(model, str):
        registry.require_model(model := load_model(model))
    if dataset is None and all(given.get(f"{role}_domain") for role in ROLES):
        dataset = "-".join(str(given[f"{role}_domain"].get("dataset")) for role in ROLES)
    if dataset is None and given.get("domains"):
        dataset = "domains"
    for key, value in {"model": model, "dataset": dataset}.items():
        if value is None:
            raise ConfigError(f'No {key} is named. Give --{key}, or "{key}" in a config file.')
    return original(config, model, str(dataset))


def _get_final_config_dict(config: Config) -> Layer:
    stock = config.internal_config_dict | registry.defaults_of(config.model_class)
    root = Path(str(merge([stock, *_user_layers(config)])["data_path"]))
    prepare(config.dataset, root)
    own_file = root / config.dataset / f"{config.dataset}.yaml"
    own_layer = [read_layer(own_file, config.yaml_loader)] if own_file.is_file() else []
    layers = own_layer + _user_layers(config)
    if merge(layers).get("target_domain") or merge(layers).get("domains"):
        layers = [recbole_cdr.translate(layer) for layer in layers]

    config.given = merge(layers[len(own_layer) :])
    config.written = merge(layers)  # what the user asked for, apart from any default
    values = merge([stock, *layers])
    if ours := is_ours(config.model_class, values):
        check_stock_values(config.written)
        of_a_list = {"cross_domain.evaluate": "both"} if values.get("domains") else {}
        values = merge([stock | defaults("plugin"), of_a_list, *layers])
    check_keys(config.model_class, config.written, known=stock, is_ours=ours)

    needs_no_negatives = values["MODEL_TYPE"] == ModelType.SEQUENTIAL and (
        values.get("loss_type") == "CE" and not hasattr(config.model_class, "input_type")
    )
    if needs_no_negatives and "train_neg_sample_args" not in config.written:
        values["train_neg_sample_args"] = None  # RecBole would refuse its own default
    return values | {"data_path": str(root)}
