"""A user's own model, named as `file.py:Class` or `module:Class`."""

import hashlib
import inspect
import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from recbole.model.abstract_recommender import AbstractRecommender

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.plugin import registry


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


def _import_file(path: Path) -> ModuleType:
    source = path.read_bytes()
    name = f"user_model_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec is not None
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        module = sys.modules[name] = module_from_spec(spec)
        try:
            # From the very bytes that were read: Python's own cache misses a quick edit.
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
