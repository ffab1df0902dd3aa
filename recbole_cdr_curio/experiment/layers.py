"""Settings as users write them: YAML files, laid one over another."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from recbole_cdr_curio.plugin.config.layers import Layer, dotted, read_layer, replaced_by


class _Loader(yaml.SafeLoader):
    """Reads 1e-3 as a number, as RecBole does."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]*\d[eE][-+]?\d+$"), list("-+.0123456789")
)


def read_yaml(path: Path) -> Layer:
    return read_layer(path, _Loader)


def overlay(*layers: Mapping[str, Any]) -> Layer:
    """One layer that means the same as these, with the keys of our blocks dotted."""
    flat: Layer = {}
    for layer in layers:
        for key in replaced_by(dict(layer), dict(dotted(flat, ["eval_args"]))):
            if key in flat:
                del flat[key]
            else:
                block = flat["eval_args"].items()
                flat["eval_args"] = {k: v for k, v in block if f"eval_args.{k}" != key}
        for key, value in dotted(layer):
            flat.pop(key, None)  # the order decides between `a: ~` and `a.b: 1`
            flat[key] = value
    return flat


def combinations(values: Mapping[str, Sequence[Any]]) -> list[Layer]:
    return [dict(zip(values, each, strict=True)) for each in product(*values.values())]


def describe(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())
