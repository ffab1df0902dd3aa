"""Which split an import's rows can carry."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.data.importing.cleaning import without_tiny

BY_TIME = ("calendar", "next")


def default_split(domains: Mapping[str, pd.DataFrame]) -> str:
    return "overlap" if _bar_to_calendar(domains) else "calendar"


def check_split(split: str, domains: Mapping[str, pd.DataFrame], origin: str) -> None:
    fault = None
    if split == "cold_start" and len(domains) == 1:
        fault = "needs two domains: two files, or --domain"
    elif split == "next" and not all("time" in rows for rows in domains.values()):
        fault = "needs --time for every domain"
    elif split == "calendar" and (bar := _bar_to_calendar(domains)):
        fault = f"cannot be made, since {bar}"
    if fault:
        raise ConfigError(f"{origin} {split} {fault}. Or give --split overlap.")


def describe(split: str, domains: Mapping[str, pd.DataFrame]) -> str:
    if split == "calendar":
        return "Split: calendar. The latest rows test, and those before them validate"
    has_times = any("time" in rows for rows in domains.values())
    if split == "overlap" and has_times and (bar := _bar_to_calendar(domains)):
        return f"Split: overlap, at random. There can be no calendar split, since {bar}"
    return f"Split: {split}"


def _bar_to_calendar(domains: Mapping[str, pd.DataFrame]) -> str | None:
    for name, rows in without_tiny(domains).items():
        if "time" not in rows or rows["time"].isna().all():
            return f"{name} has no times"
    times = np.sort(np.concatenate([r["time"].dropna() for r in domains.values() if "time" in r]))
    n_earlier = len(times)
    for part in ("test", "valid"):  # a cut never parts equal times
        size = max(round(defaults("import")["calendar_split"][part] * len(times)), 1)
        n_earlier = int(times.searchsorted(times[max(n_earlier - size, 0)]))
    return None if n_earlier else "the times differ too little to make three parts"
