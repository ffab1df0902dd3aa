"""Installs the plugin when RecBole is imported, so that what needs no RecBole never loads it."""

import sys
from importlib import import_module
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any


def install_with_recbole() -> None:
    if "recbole" in sys.modules:
        _install()
    elif not any(isinstance(finder, _RecBoleFinder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _RecBoleFinder())


def _install() -> None:
    import_module("recbole_cdr_curio.plugin.install").install()


class _RecBoleFinder(MetaPathFinder):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "recbole":
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path) for finder in others)), None)
        if spec and spec.origin:
            spec.loader = _InstallingLoader(name, spec.origin)
        return spec


class _InstallingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _install()
