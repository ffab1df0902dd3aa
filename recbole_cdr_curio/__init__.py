"""Cross-domain models and curiosity-driven re-ranking for RecBole.

Importing this package installs the plugin: at once if RecBole is loaded, or else when it loads.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from recbole_cdr_curio.startup import install_with_recbole

if TYPE_CHECKING:
    from recbole_cdr_curio.plugin.registry import register_model
    from recbole_cdr_curio.serving import Recommender

__all__ = ["Recommender", "register_model"]

_HOMES = {"Recommender": "serving", "register_model": "plugin.registry"}


def __getattr__(name: str) -> Any:
    """Each takes seconds to import, so it waits until it is asked for."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


install_with_recbole()
