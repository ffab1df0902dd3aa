"""Cells as seconds since 1970. A date with no time zone is in UTC."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.tables.values import NUMBER, as_text, filled, refuse, to_numbers

COMPACT = r"^(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:[0-2]\d(?:[0-5]\d){0,2}|\d{9})?$"
CLOCK = (
    r"(?i)^(?P<day>.*?)(?:(?:T|[\s,:]+(?:at )?)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?\s*(?:(?P<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>[01]?\d):?(?P<zone_minute>[0-5]\d)?(?: \(.*\))?)?"
    r"(?P<year> \d{4})?)?$"
)
MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
YEAR_LAST = r"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?(\d{4}|\d\d)$"
# Year first, or a month's name and a full year: these can be read in one way only.
PLAIN_DATE = rf"^\d{{4}}[-/.]?\d\d?[-/.]?\d|{MONTH}.*\d{{4}}\b"
NAMED_ZONE = r":\d\d.*\b[A-Z]{3,5}\b"  # CST is one zone in Chicago and another in Beijing
# Unix times from these sizes on are in milli-, micro- and nanoseconds.
FINER_UNITS = [1e11, 1e14, 1e17]
SAMPLE = 1000  # cells that decide between numbers and dates; all the rest must agree
CURE = "Write dates as in 2024-01-31, or give --time-format, such as %d/%m/%Y"


def to_seconds(cells: pd.Series, time_format: str | None = None) -> pd.Series:
    if pd.api.types.is_datetime64_dtype(cells):
        return _since_epoch(cells)
    text = filled(cells)
    top = text.head(SAMPLE)
    if time_format:
        seconds = _by_format(text, time_format)
        refuse(text, seconds.isna(), "{} does not fit --time-format. Mend one or the other")
    elif 2 * top.str.match(COMPACT).sum() > len(top):
        refuse(text, ~text.str.match(COMPACT), "{} is not a date. " + CURE)
        parts = r"^(\d{4})" + r"(\d\d)" * 5 + r"(\d{3})\d*"
        seconds = _dates(text, _rewrite(text + "0" * 9, parts, r"\1-\2-\3T\4:\5:\6.\7"))
    elif 2 * top.str.fullmatch(NUMBER).sum() > len(top):
        if top.str.fullmatch(r"[0-3]?\d[0-3]\d(?:19|20)\d\d").all():
            refuse(top, top.notna(), "{} may be a date with the year last. " + CURE)
        numbers = to_numbers(text)
        seconds = numbers / 1000.0 ** np.searchsorted(FINER_UNITS, numbers.abs(), side="right")
    else:
        seconds = _dates(text, text)
    return seconds.reindex(cells.index)


def _dates(cells: pd.Series, text: pd.Series) -> pd.Series:
    """Clocks are added by arithmetic, so that only the few distinct days need a date parser."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):  # ISO 8601 throughout
            pa.array(text.head(1)).cast(pa.timestamp("us", zone))  # a whole column is slow to fail
            dates = pa.array(text).cast(pa.timestamp("us", zone)).cast(pa.int64())
            return pd.Series(np.asarray(dates) / 1e6, text.index)
    found = pc.extract_regex(pa.array(_rewrite(text, r"[\x{a0}\x{202f}]", " ")), CLOCK)
    refuse(cells, np.asarray(found.is_null()), "{} is not a date. " + CURE)
    part = {
        field.name: pd.Series(as_text(pc.struct_field(found, field.name)), text.index)
        for field in found.type
    }
    hour, minute, second, zone_hour, zone_minute = (
        to_numbers("0" + part[name].str.replace(",", "."))
        for name in ("hour", "minute", "second", "zone_hour", "zone_minute")
    )
    half = part["half"].str.lower()
    hour = hour.where((half == "") | (hour > 12), hour % 12 + 12 * (half == "p").astype(int))
    offset = (60 * zone_hour + zone_minute) * np.where(part["sign"] == "-", -1, 1)

    days = part["day"] + part["year"]
    distinct = days.drop_duplicates()
    midnights = _days(cells[distinct.index], distinct)
    return midnights[pd.factorize(days)[0]] + 60 * (60 * hour + minute - offset) + second


def _days(cells: pd.Series, days: pd.Series) -> np.ndarray:
    zoned = days.str.contains(NAMED_ZONE)
    refuse(cells, zoned, "{} names its time zone. Give the offset instead, as in 10:30 -05:00")
    days = _rewrite(days, r"^(\d{4}) ?[年년.] ?(\d+) ?[月월.] ?(\d+) ?[日일.]?$", r"\1-\2-\3")
    days = _rewrite(days, rf"^(\d\d?[-/ ]?{MONTH}|{MONTH} \d\d?,)[-/ ]?(\d\d)$", r"\1 ~\2")
    days = _year_first(cells, days)
    # A year of two digits is from 1969 to 2068, as in strptime.
    days = _rewrite(_rewrite(days, r"~(69|[7-9]\d)", r"19\1"), r"~(\d\d)", r"20\1")
    seconds = np.full(len(days), np.nan)
    with warnings.catch_warnings(action="error"):  # of a zone that the parser would ignore
        for place, day in enumerate(days):
            with suppress(ValueError, OverflowError, Warning):
                if len(day) < 100 and re.search(PLAIN_DATE, day):
                    seconds[place] = pd.Timestamp(day).timestamp()
    refuse(cells, np.isnan(seconds), "{} is not a date. " + CURE)
    return seconds


def _year_first(cells: pd.Series, days: pd.Series) -> pd.Series:
    """Reorder dates like 31/01/2024, once some date in the column shows which part is the day."""
    parts = days.str.extract(YEAR_LAST)
    first, second, year = (parts[n].astype(float) for n in range(3))
    day_first, month_first = first > 12, second > 12
    is_short = parts[2].str.len().fillna(0) == 2
    if day_first.any():
        refuse(cells, month_first, "{} has the month first, unlike other rows. Use one order")
        # A log has more days than years, which tells 31/01/24 from 24/01/31.
        if first.nunique() <= year.nunique() and year.between(1, 31)[is_short].all():
            refuse(cells, is_short, "{} may have the day or the year first. " + CURE)
    elif not month_first.any():
        doubtful = first.notna() & (first != second)
        refuse(cells, doubtful, "{} may have the day or the month first. " + CURE)
    days = _rewrite(days, YEAR_LAST, r"~\3-\2-\1" if day_first.any() else r"~\3-\1-\2")
    return _rewrite(days, r"^~(\d{4})", r"\1")


def _rewrite(text: pd.Series, pattern: str, replacement: str) -> pd.Series:
    """`Series.str.replace` leaves Arrow for a loop in Python when groups are referred to."""
    cells = pc.replace_substring_regex(pa.array(text), pattern, replacement)
    return pd.Series(as_text(cells), index=text.index)


def _by_format(text: pd.Series, time_format: str) -> pd.Series:
    codes, distinct = pd.factorize(text)
    if "%p" in time_format:  # beside %H, strptime reads "pm" and ignores it
        time_format = time_format.replace("%H", "%I")
    try:
        dates = pd.to_datetime(distinct, format=time_format, utc=True, errors="coerce", cache=False)
    except (ValueError, re.error) as error:
        raise DataError(f"--time-format: {error}. Write it as in %d/%m/%Y.") from None
    return pd.Series(_since_epoch(pd.Series(dates.tz_localize(None))).to_numpy()[codes], text.index)


def _since_epoch(dates: pd.Series) -> pd.Series:
    microseconds = dates.to_numpy("M8[us]") - np.datetime64(0, "us")
    return pd.Series(microseconds / np.timedelta64(1, "s"), dates.index)
