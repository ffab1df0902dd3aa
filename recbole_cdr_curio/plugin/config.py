"""Adds to RecBole's Config our defaults, a data set's own YAML, merged blocks and dotted keys."""

import copy
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import yaml
from recbole.config import Config

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.core.settings import defaults
from recbole_cdr_curio.data.published import prepare
from recbole_cdr_curio.plugin import recbole_cdr, registry
from recbole_cdr_curio.plugin.config_checks import BLOCKS, check_keys, settle
from recbole_cdr_curio.plugin.patching import wrap
from recbole_cdr_curio.plugin.stock_settings import check_stock_values

Layer = dict[str, Any]

TEXT_KEYS = (
    *("dataset", "data_path", "checkpoint_dir", "user_link_file_path"),
    *(
        f"{prefix}{key}"
        for prefix in ("source_domain.", "target_domain.", "source_", "target_")
        for key in ("dataset", "data_path")
    ),
)


def install() -> None:
    wrap(Config, "__init__", _init)
    wrap(Config, "_load_config_files", _load_config_files)
    wrap(Config, "_load_variable_config_dict", _load_variable_config_dict)
    wrap(Config, "_get_model_and_dataset", _get_model_and_dataset)
    Config._get_final_config_dict = _get_final_config_dict


def merge(layers: Iterable[Layer]) -> Layer:
    """Later layers win. Our blocks merge key by key, and `a.b: 1` sets one key of `a`."""
    merged: Layer = {}
    for layer in layers:
        for key, value in copy.deepcopy(layer).items():
            block, dot, inner = str(key).partition(".")
            if isinstance(value, str) and value in ("~", "null"):  # as typed on a command line
                value = None
            if dot:
                merged[block] = merge([_block(block, merged.get(block)), {inner: value}])
            elif key in BLOCKS and value is not None:
                merged[key] = _block(key, merged.get(key)) | _block(key, value)
            else:
                merged[key] = value
        if _sets_eval_mode(layer) and "sampled_candidates" not in layer:
            merged["sampled_candidates"] = None
    return merged


def _block(key: str, value: Any) -> Layer:
    if value is not None and not isinstance(value, dict):
        raise ConfigError(
            f'"{key}" takes a block of settings, as in {key}: {{...}}, not {value!r}.'
        )
    return value or {}


def _sets_eval_mode(layer: Layer) -> bool:
    eval_args = layer.get("eval_args")
    return "eval_args.mode" in layer or (isinstance(eval_args, dict) and "mode" in eval_args)


def _init(original: Callable[..., None], config: Config, *args: Any, **kwargs: Any) -> None:
    original(config, *args, **kwargs)
    settle(config)


def _load_config_files(original: Any, config: Config, paths: list[str] | None) -> Layer:
    config.file_layers = [read_layer(Path(path), config.yaml_loader) for path in paths or []]
    return merge(config.file_layers)


def read_layer(path: Path, loader: Any) -> Layer:
    try:
        layer = yaml.load(path.read_text(encoding="utf-8-sig"), Loader=loader)
    except (yaml.YAMLError, UnicodeError) as error:
        raise ConfigError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(layer, dict | None):
        raise ConfigError(f'{path} must hold lines of "key: value".')
    return layer or {}


def _load_variable_config_dict(original: Any, config: Config, values: Layer | None) -> Layer:
    """RecBole evaluates a dict's strings, in place. Names and paths stay text."""
    layer: Layer = {}
    for key, value in (values or {}).items():
        try:
            is_text = key in TEXT_KEYS and value is not None
            layer |= {key: str(value)} if is_text else original(config, {key: value})
        except (ArithmeticError, AttributeError, LookupError) as error:
            raise ConfigError(f'Bad value {value!r} for "{key}": {error}.') from None
    return layer


def _user_layers(config: Config) -> list[Layer]:
    layers = [*config.file_layers, config.variable_config_dict, config.cmd_config_dict]
    return [recbole_cdr.into_blocks(layer) for layer in layers]


def _get_model_and_dataset(original: Any, config: Config, model: Any, dataset: Any) -> Any:
    given = merge(_user_layers(config))
    model, dataset = model or given.get("model"), dataset or given.get("dataset")
    if isinstance(model, str):
        registry.require_model(model)
    if dataset is None and given.get("source_domain") and given.get("target_domain"):
        dataset = "-".join(str(given[f"{r}_domain"].get("dataset")) for r in ("source", "target"))
    for key, value in {"model": model, "dataset": dataset}.items():
        if value is None:
            raise ConfigError(f'No {key} is named. Give --{key}, or "{key}" in a config file.')
    return original(config, model, str(dataset))


def _get_final_config_dict(config: Config) -> Layer:
    own = registry.MODEL_DEFAULTS.get(config.model) or registry.inherited_defaults(
        config.model_class
    )
    stock = config.internal_config_dict | own
    root = Path(str(merge([stock, *_user_layers(config)])["data_path"]))
    prepare(config.dataset, root)
    own_file = root / config.dataset / f"{config.dataset}.yaml"
    layers = (
        [read_layer(own_file, config.yaml_loader)] if own_file.is_file() else []
    ) + _user_layers(config)
    if merge(layers).get("target_domain"):
        layers = [recbole_cdr.translate(layer) for layer in layers]

    # Settling needs to tell what the user asked for from what is merely a default.
    config.given = merge(layers)
    config.chose_valid_metric = "valid_metric" in config.external_config_dict
    check_keys(config, known=stock)
    check_stock_values(config.given)
    return merge([stock, defaults("plugin"), *layers]) | {"data_path": str(root)}
