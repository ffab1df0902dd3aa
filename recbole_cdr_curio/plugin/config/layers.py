"""Layers of settings: read as data, never run, and laid one over another."""

import ast
import copy
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from recbole_cdr_curio.core.errors import ConfigError

Layer = dict[str, Any]

# These merge key by key. A dotted key reaches into them, and into RecBole's blocks.
BLOCKS = (
    "source_domain",
    "target_domain",
    "cross_domain",
    "time_split",
    "calendar_split",
    "rerank",
)
STOCK_BLOCKS = (
    *("eval_args", "train_neg_sample_args", "load_col", "unload_col", "unused_col", "seq_len"),
    *("val_interval", "threshold", "clip_grad_norm", "discretization", "preload_weight"),
)
TEXT_KEY = re.compile(
    r"((source|target)_(domain\.)?)?(dataset|name|\w*_path|\w*_dir)|import_columns|item_vectors"
)
WORDS = {"true": True, "false": False, "~": None, "null": None}
MAX_VALUE_LENGTH = 100_000

# Each key that names a way to split, and the keys that belong to that way.
SPLITS = {
    "time_split": ("time_split",),
    "calendar_split": ("calendar_split",),
    "cross_domain.split": ("cross_domain.split",),
    "eval_args.split": ("eval_args.split", "eval_args.order", "eval_args.group_by"),
}


def read_layer(path: Path, loader: Any) -> Layer:
    try:
        layer = yaml.load(path.read_text(encoding="utf-8-sig"), Loader=loader)
    except (yaml.YAMLError, UnicodeError) as error:
        raise ConfigError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(layer, dict | None):
        raise ConfigError(f'{path} must hold lines of "key: value".')
    return layer or {}


def parsed(layer: Mapping[str, Any]) -> Layer:
    """With text read as a Python literal where it is one. Names and paths stay text."""
    return {key: _parsed(str(key), value) for key, value in layer.items()}


def _parsed(key: str, value: Any) -> Any:
    if isinstance(value, Path):
        return str(value)
    if not isinstance(value, str) or len(value) > MAX_VALUE_LENGTH:
        return value
    if TEXT_KEY.fullmatch(key):
        return None if value in ("~", "null", "None") and not key.endswith("dataset") else value
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        literal = ast.literal_eval(value)
        if isinstance(literal, str | int | float | list | tuple | dict | None):
            return literal
    return WORDS.get(value.lower(), value)


def merge(layers: Iterable[Layer]) -> Layer:
    """Later layers win. Our blocks merge key by key, and `a.b: 1` sets one key of `a`."""
    merged: Layer = {}
    for layer in layers:
        for key in replaced_by(layer, dict(dotted(merged, (*BLOCKS, "eval_args")))):
            block, _, inner = key.partition(".")
            if inner and block in ("cross_domain", "eval_args"):
                del merged[block][inner]
            else:
                merged[block] = None
        for key, value in copy.deepcopy(layer).items():
            block, dot, inner = str(key).partition(".")
            if dot and block in (*BLOCKS, *STOCK_BLOCKS):
                merged[block] = merge([_block(block, merged.get(block)), {inner: value}])
            elif key in BLOCKS and value is not None:
                merged[key] = _block(key, merged.get(key)) | _block(key, value)
            else:
                merged[key] = value
    return merged


def replaced_by(layer: Layer, earlier: Layer) -> list[str]:
    """Those of the dotted keys of `earlier` that `layer` puts out of force without naming them.

    A layer that names a way to split replaces any other way, and `eval_args.mode` replaces
    `sampled_candidates`. Pre-split files stay what they are.
    """
    own = {k: v for k, v in dotted(layer, (*BLOCKS, "eval_args")) if v is not None}
    named = {way for way in SPLITS if any(within(key, (way,)) for key in own)}
    if own.get("cross_domain.split") == "overlap":  # which splits by either of these
        named |= {"eval_args.split"} | (set() if "eval_args.split" in named else {"time_split"})
    lapsed = [key for way, keys in SPLITS.items() if named and way not in named for key in keys]
    lapsed += ["sampled_candidates"] * ("eval_args.mode" in own and "sampled_candidates" not in own)
    return [
        key
        for key, value in earlier.items()
        if within(key, lapsed) and (key, value) != ("cross_domain.split", "given")
    ]


def dotted(layer: Mapping[str, Any], blocks: Iterable[str] = BLOCKS) -> Iterator[tuple[str, Any]]:
    """The layer's keys and values, with those of `blocks` one by one."""
    for key, value in layer.items():
        if key in blocks and isinstance(value, dict) and value:
            yield from ((f"{key}.{inner}", each) for inner, each in value.items())
        else:
            yield str(key), value


def within(key: str, keys: Iterable[str]) -> bool:
    """Whether the dotted `key` is one of `keys`, or inside one of them."""
    return any(key == each or key.startswith(f"{each}.") for each in keys)


def _block(key: str, value: Any) -> Layer:
    if value is not None and not isinstance(value, dict):
        raise ConfigError(
            f'"{key}" takes a block of settings, as in {key}: {{...}}, not {value!r}.'
        )
    return value or {}
