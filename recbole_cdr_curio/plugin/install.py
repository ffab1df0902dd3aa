"""Applies the patches, once."""

from functools import cache
from importlib import import_module

# Some of RecBole cannot be imported until it is repaired, so each part is imported in its turn.
PARTS = (
    *("repairs", "registry", "config.hooks", "datasets.hooks"),
    *("checkpoints", "trainer", "case_study", "distributed", "console"),
)


@cache  # a second call, as on a reload, would wrap every hook twice
def install() -> None:
    for part in PARTS:
        import_module(f"{__package__}.{part}").install()
