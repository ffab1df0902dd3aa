"""Frozen values as plain data: a tree that JSON can hold, beside a flat dict of tensors.

A value is made of numbers, text, arrays, tensors, sparse matrices, settings, and tuples, dicts
and dataclasses of these. Unpacking builds only the classes that its caller names.
"""

from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.settings import Settings


def pack(value: Any) -> tuple[Any, dict[str, Tensor]]:
    tensors: dict[str, Tensor] = {}
    names: dict[int, str] = {}  # so that a table that several domains share is kept once

    def kept(array: Any, path: str) -> str:
        if id(array) not in names:
            names[id(array)] = path
            tensor = array if torch.is_tensor(array) else torch.from_numpy(np.array(array))
            tensors[path] = tensor.detach().cpu()
        return names[id(array)]

    def tree(value: Any, path: str) -> Any:
        if torch.is_tensor(value) or isinstance(value, np.ndarray):
            return {"tensor" if torch.is_tensor(value) else "array": kept(value, path)}
        if isinstance(value, sp.csr_array):
            return {"csr": tree((value.data, value.indices, value.indptr, value.shape), path)}
        if isinstance(value, Settings):
            given = {
                "settings": value.model_dump(mode="json"),
                "set": sorted(value.model_fields_set),
            }
            return {"class": type(value).__name__} | given
        if is_dataclass(value):
            inside = {f.name: getattr(value, f.name) for f in fields(value) if f.init}
            return {"class": type(value).__name__} | tree(inside, path)
        if isinstance(value, Mapping):
            return {"dict": {key: tree(each, f"{path}.{key}") for key, each in value.items()}}
        if isinstance(value, tuple | list):
            return [tree(each, f"{path}.{place}") for place, each in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    return tree(value, "packed"), tensors


def unpack(tree: Any, tensors: Mapping[str, Tensor], classes: Iterable[type]) -> Any:
    known: dict[str, Any] = {each.__name__: each for each in classes}

    def value(tree: Any) -> Any:
        match tree:
            case {"class": name} if name not in known:
                raise DataError(f'"{name}" is unknown to this recbole_cdr_curio. Upgrade it.')
            case {"class": name, "settings": values, "set": keys}:
                return known[name].model_construct(set(keys), **dict(known[name].parse(values)))
            case {"class": name, "dict": inside}:
                return known[name](**value({"dict": inside}))
            case {"dict": inside}:
                return {key: value(each) for key, each in inside.items()}
            case {"tensor": name}:
                return tensors[name].cpu()
            case {"array": name}:
                return tensors[name].cpu().numpy()
            case {"csr": parts}:
                *arrays, shape = value(parts)
                return sp.csr_array(tuple(arrays), shape=shape)
            case list():
                return tuple(map(value, tree))
        return tree

    return value(tree)


def part_of(state: Mapping[str, Tensor], name: str) -> dict[str, Tensor]:
    """The entries under `name.`, without that prefix."""
    prefix = f"{name}."
    return {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}
