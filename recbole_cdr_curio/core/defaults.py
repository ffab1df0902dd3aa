"""The default values, which stand in `properties/`. Even `--help` reads them, so this is light."""

import copy
from functools import cache
from importlib.resources import files
from typing import Any

import yaml


def defaults(name: str) -> dict[str, Any]:
    """The contents of the package's `properties/<name>.yaml`."""
    return copy.deepcopy(_read(name))


@cache
def _read(name: str) -> dict[str, Any]:
    path = files("recbole_cdr_curio") / "properties" / f"{name}.yaml"
    return yaml.safe_load(path.read_text(encoding="utf-8"))
