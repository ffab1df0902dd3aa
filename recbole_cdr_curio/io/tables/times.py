"""Cells as seconds since 1970. A date with no time zone is in UTC."""

import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.tables.values import NUMBER, as_text, filled, refuse, to_numbers

EPOCH = pd.Timestamp(0, tz="UTC")
COMPACT_DATE = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])(?:\d{6})?"
YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})\b"
MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# Year first, or a month's name and a full year: these can be read in one way only.
PLAIN_DATE = rf"^\d{{4}}[-/.]?\d\d?[-/.]?\d|(?i:{MONTHS}).*\b\d{{4}}\b"
WORDED = r"[A-Za-z]{2}"  # a month, AM or PM, a zone
ZONE = r"\d:\d\d.*(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"
NAMED_ZONE = r":\d\d.*\b[A-Z]{3,5}\b"  # CST is one zone in Chicago and another in Beijing
# Unix times from these sizes on are in milli-, micro- and nanoseconds.
FINER_UNITS = [1e11, 1e14, 1e17]
SAMPLE = 1000  # cells that decide between numbers and dates; all the rest must agree
CURE = "Write dates as in 2024-01-31, or import with --time-format, such as %d/%m/%Y"


def to_seconds(cells: pd.Series, time_format: str | None = None) -> pd.Series:
    if pd.api.types.is_datetime64_dtype(cells):
        return _since_epoch(cells.dt.tz_localize("UTC"))
    text = filled(cells)
    if time_format:
        seconds = _parse(text, time_format)
        refuse(text, seconds.isna(), "{} does not fit --time-format. Mend one or the other")
    elif _are_unix_times(text):
        numbers = to_numbers(text)
        seconds = numbers / 1000.0 ** np.searchsorted(FINER_UNITS, numbers.abs(), side="right")
    else:
        seconds = _dates(text)
    return seconds.reindex(cells.index)


def _are_unix_times(text: pd.Series) -> bool:
    top = text.head(SAMPLE)
    mostly_numbers = 2 * top.str.fullmatch(NUMBER).sum() > len(top)
    return mostly_numbers and not top.str.fullmatch(COMPACT_DATE).all()


def _dates(text: pd.Series) -> pd.Series:
    dates = _rewrite(_year_first(text), r"^(\d{8})(\d{6})$", r"\1T\2")
    unreadable = "{} is not a date. " + CURE
    refuse(text, ~dates.str.contains(PLAIN_DATE), unreadable)
    foreign = dates.str.contains(NAMED_ZONE) & ~dates.str.contains(r"\b(?:UTC|GMT)(?: \d{4})?$")
    refuse(text, foreign, "{} names its time zone. Give the offset instead, as in 10:30 -05:00")
    seconds = pd.Series(np.nan, index=text.index)
    # In one call, pandas gives a date with no zone the zone of the date before it.
    for _, alike in dates.groupby(dates.str.contains(ZONE)):
        parsed = _parse(alike, "ISO8601")
        worded = alike[parsed.isna()]
        worded = worded[worded.str.contains(WORDED)]
        if len(worded):
            # One format for all is fast; "mixed" reads the rest one by one.
            with warnings.catch_warnings(action="ignore"):
                likely = _parse(worded, guess_datetime_format(worded.iloc[0]) or "mixed")
                parsed = parsed.fillna(likely.fillna(_parse(worded[likely.isna()], "mixed")))
        seconds[alike.index] = parsed
    refuse(text, seconds.isna(), unreadable)
    return seconds


def _year_first(text: pd.Series) -> pd.Series:
    """Reorder dates like 31/01/2024, once some date in the column shows which part is the day."""
    year_last = text.str.match(YEAR_LAST)
    if not year_last.any():
        return text
    day_first = year_last & text.str.contains(r"^(?:1[3-9]|[23]\d)")
    month_first = year_last & text.str.contains(r"^\d+.(?:1[3-9]|[23]\d)")
    if day_first.any():
        refuse(text, month_first, "{} has the month first, unlike other rows. Use one order")
        return _rewrite(text, YEAR_LAST, r"\3-\2-\1")
    if not month_first.any():
        same = text.str.match("|".join(f"0?{n}[-/.]0?{n}[-/.]" for n in range(1, 13)))
        refuse(text, year_last & ~same, "{} may have the day or the month first. " + CURE)
    return _rewrite(text, YEAR_LAST, r"\3-\1-\2")


def _rewrite(text: pd.Series, pattern: str, replacement: str) -> pd.Series:
    """`Series.str.replace` leaves Arrow for a loop in Python when groups are referred to."""
    cells = pc.replace_substring_regex(pa.array(text), pattern, replacement)
    return pd.Series(as_text(cells), index=text.index)


def _parse(text: pd.Series, time_format: str) -> pd.Series:
    codes, distinct = pd.factorize(text)
    try:
        dates = pd.to_datetime(distinct, format=time_format, utc=True, errors="coerce", cache=False)
    except ValueError as error:
        raise DataError(f"--time-format: {error}. Write it as in %d/%m/%Y.") from None
    return pd.Series(_since_epoch(pd.Series(dates)).to_numpy()[codes], index=text.index)


def _since_epoch(dates: pd.Series) -> pd.Series:
    return (dates.dt.as_unit("us") - EPOCH.as_unit("us")) / pd.Timedelta(seconds=1).as_unit("us")
