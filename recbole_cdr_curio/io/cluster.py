"""The way to a Dask cluster, which is an optional extra."""

from typing import Any

from recbole_cdr_curio.core.errors import ConfigError


def connect(scheduler: str) -> Any:
    """A client that leaves Dask's default one alone."""
    try:
        import distributed
    except ImportError:
        raise ConfigError('"scheduler" needs Dask. Install it: pip install distributed') from None
    return distributed.Client(scheduler, set_as_default=False)
