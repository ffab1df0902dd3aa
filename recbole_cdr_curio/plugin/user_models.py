"""A user's own model, named as `file.py:Class` or `module:Class`."""

import hashlib
import inspect
import sys
import sysconfig
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from recbole.model.abstract_recommender import AbstractRecommender

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.plugin import registry

LIBRARY_FOLDERS = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib")]

_imported: dict[str, tuple[Path, bytes]] = {}  # each local module's file, as it was then
_folders: list[str] = []  # those of the models' files, the latest first


def class_name(model: str) -> str:
    return model.rpartition(":")[2]


def located(model: str, folder: Path) -> str:
    """`model`, with its file's path taken from `folder`."""
    place, _, name = model.rpartition(":")
    return f"{(folder / place).resolve()}:{name}" if place.endswith(".py") else model


def load_model(model: str) -> str:
    """Have RecBole know `model`, and return the name that it goes by."""
    place, _, name = model.rpartition(":")
    if not place:
        return name
    _follow_edits()
    try:
        module = _import_file(Path(place)) if place.endswith(".py") else import_module(place)
    except (ImportError, SyntaxError, OSError) as error:
        raise ConfigError(f'Cannot load the model "{model}": {error}') from None
    found: Any = getattr(module, name, None)
    if not inspect.isclass(found) or not issubclass(found, AbstractRecommender):
        raise ConfigError(f'{place} has no RecBole model class named "{name}". Check the name.')
    built_in = {each.__name__: each for each in registry.BUILT_IN_MODELS}
    if built_in.get(found.__name__, found) is not found:
        raise ConfigError(f'{place}: the plugin has a model named "{name}". Rename the class.')
    # Two files may use one name, so each class remembers the defaults that its file gave it.
    if registry.MODELS.get(found.__name__) is not found:
        registry.register_model(found, vars(found).get("registered_defaults"))
    found.registered_defaults = registry.MODEL_DEFAULTS[found.__name__]
    return found.__name__


def is_framework(module: str) -> bool:
    package = module.partition(".")[0]
    return package in ("recbole", "recbole_cdr_curio", "torch", *sys.stdlib_module_names)


def is_local(path: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not installed and not any(map(path.resolve().is_relative_to, LIBRARY_FOLDERS))


class _SourceLoader(SourceFileLoader):
    """Python's bytecode cache goes by size and whole seconds, so it misses a quick edit."""

    def get_code(self, fullname: str) -> CodeType:
        source = Path(self.path).read_bytes()
        _imported[fullname] = Path(self.path), source
        return self.source_to_code(source, self.path)


class _LocalFinder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = None if is_framework(name) else PathFinder.find_spec(name, path, target)
        if spec and type(spec.loader) is SourceFileLoader and is_local(Path(spec.loader.path)):
            spec.loader = _SourceLoader(name, spec.loader.path)
            return spec
        return None


def _follow_edits() -> None:
    """After an edit all local modules are read anew, since any may hold a name from that one."""
    if _LocalFinder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _LocalFinder)
    if any(not file.is_file() or file.read_bytes() != then for file, then in _imported.values()):
        _forget(list(_imported))
    invalidate_caches()


def _forget(modules: list[str]) -> None:
    for name in modules:
        del _imported[name]
        sys.modules.pop(name, None)


def _import_file(path: Path) -> ModuleType:
    _look_first_in(str(path.parent))
    name = f"user_model_{hashlib.sha256(bytes(path)).hexdigest()[:16]}"
    if name not in sys.modules:
        loader = _SourceLoader(name, str(path))
        spec = spec_from_file_location(name, path, loader=loader)
        assert spec is not None
        module = sys.modules[name] = module_from_spec(spec)
        try:
            loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _look_first_in(folder: str) -> None:
    """Models in two folders may each have a helper of the same name."""
    if _folders and _folders[0] != folder:
        _forget([name for name, (file, _) in _imported.items() if file.is_relative_to(_folders[0])])
    _folders[:] = dict.fromkeys([folder, *_folders])
    sys.path[:] = [each for each in sys.path if each not in _folders] + _folders
