"""The backtest's splitter: two dates that cut the rows of all users and domains."""

from datetime import UTC, datetime, timedelta

import numpy as np

from recbole_cdr_curio.core.catalogue import Catalogue
from recbole_cdr_curio.core.data_settings import DataSettings, read_moment
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Floats, Ints, Rows

YEARS_1973_TO_9999 = (1e8, 2.5e11)  # other times are no dates, and give only an order
UNTIMED_SHARE = 0.1  # of the rows, that a domain with no times may hold


def by_dates(rows: Rows, catalogue: Catalogue, settings: DataSettings) -> Ints:
    """A row with no time trains."""
    for domain in catalogue.domains:
        own = rows.within(domain)
        if own.time is None or (len(own) > UNTIMED_SHARE * len(rows) and np.isnan(own.time).all()):
            raise DataError(
                f'"{domain.name}" has no times, so calendar_split cannot cut it. Import it with '
                "--time, or set cross_domain.split: overlap."
            )
    return part_at(rows, cuts(rows, settings))


def part_at(rows: Rows, starts: tuple[float, float]) -> Ints:
    assert rows.time is not None
    return (rows.time >= starts[0]).astype(np.int64) + (rows.time >= starts[1])


def cuts(rows: Rows, settings: DataSettings) -> tuple[float, float]:
    """The times at which validation and the test start."""
    wanted = settings.calendar_split
    assert wanted is not None and rows.time is not None
    times = np.sort(rows.time[~np.isnan(rows.time)])
    end = wanted.end_time or float(np.nextafter(times[-1], np.inf))
    test = _start(wanted.test, end, times)
    valid = _start(wanted.valid, test, times)

    span = f"The rows run from {describe_time(times[0])} to {describe_time(times[-1])}."
    if not valid <= test <= max(end, test * (wanted.end is None)):
        raise DataError(f"calendar_split must have valid before test, and test before end. {span}")
    sizes = np.diff(times.searchsorted([-np.inf, valid, test, np.inf]))
    asked = {"training": True, "valid": wanted.valid != 0, "test": wanted.test != 0}
    for (name, is_asked), size in zip(asked.items(), sizes, strict=True):
        if is_asked and size == 0:
            cure = "" if name == "training" else f", or set calendar_split.{name}: 0"
            raise DataError(
                f"calendar_split leaves no {name} rows, with validation from "
                f"{describe_time(valid)} and the test from {describe_time(test)}. {span} "
                f"Move the dates{cure}."
            )
    return valid, test


def describe_time(seconds: float) -> str:
    if not YEARS_1973_TO_9999[0] <= seconds <= YEARS_1973_TO_9999[1]:
        return f"{seconds:.10g}"
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def _start(written: str | float, following: float, times: Floats) -> float:
    start = read_moment(written)
    if isinstance(start, datetime):
        return start.timestamp()
    if isinstance(start, timedelta):
        return following - start.total_seconds()
    if start >= 1:  # a time in the data's own units
        return start
    n_earlier = int(times.searchsorted(following))
    if start == 0 or n_earlier == 0:
        return following
    return float(times[max(n_earlier - max(round(start * len(times)), 1), 0)])
