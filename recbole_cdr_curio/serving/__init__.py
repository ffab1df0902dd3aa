"""From a checkpoint to lists of raw ids, by way of a folder that needs no data set."""

from typing import TYPE_CHECKING, Any

from recbole_cdr_curio.serving.recommender import Recommender

if TYPE_CHECKING:
    from recbole_cdr_curio.serving.exporting import export

__all__ = ["Recommender", "export"]


def __getattr__(name: str) -> Any:
    """Making an export takes RecBole; reading one does not."""
    if name != "export":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from recbole_cdr_curio.serving.exporting import export

    return export
