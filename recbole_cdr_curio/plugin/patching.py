"""The three ways in which the plugin changes RecBole. Each notes what it changed in `PATCHED`."""

import functools
import inspect
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

PATCHED: list[str] = []


def put(owner: Any, name: str, value: Any) -> None:
    """Set an attribute of a class or a module."""
    PATCHED.append(f"{owner.__name__.rpartition('.')[2]}.{name}")
    setattr(owner, name, value)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """Have calls of `owner.name` go to `wrapper`, with the original as its first argument.

    A module's function is changed in place, so that an earlier import of it calls `wrapper` too.
    """
    function = getattr(owner, name)
    if not isinstance(owner, ModuleType):
        wrapped = functools.wraps(function)(lambda *args, **more: wrapper(function, *args, **more))
        put(owner, name, wrapped)
        return
    bare = inspect.unwrap(function)  # beneath any decorator
    target = functools.partial(
        wrapper, FunctionType(bare.__code__, bare.__globals__, name, bare.__defaults__)
    )
    bare.__code__, bare.__defaults__, bare.__kwdefaults__ = (
        _forward.__code__,
        None,
        {"_target": target},
    )
    function.__signature__ = inspect.signature(target)
    put(owner, name, function)


def overlay(module: ModuleType, name: str, **replacements: Any) -> None:
    """Have one of RecBole's modules see the library that it calls `name` with these changes."""
    put(module, name, Overlay(getattr(module, name), **replacements))


def _forward(*args: Any, _target: Callable[..., Any], **kwargs: Any) -> Any:
    return _target(*args, **kwargs)


class Overlay(ModuleType):
    """A library with some names replaced. Everyone else keeps the real one."""

    def __init__(self, library: ModuleType, **replacements: Any) -> None:
        super().__init__(library.__name__)
        self.__dict__.update(replacements, _library=library)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._library, name)
