"""Separated values, cut into cells by Arrow's CSV reader."""

import csv
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.text import MAX_COLUMNS, MAX_LINE

SEPARATORS = ["\t", "::", ";", ",", "|"]  # of two that fit as well, the earlier counts
UNIT_SEPARATOR = "\x1f"  # stands in for a longer separator, which no CSV reader takes
TOP = 100  # rows
TEXT = pa.large_string()
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))


@dataclass(frozen=True)
class Delimited:
    path: Path
    text: bytes
    separator: str

    @property
    def _is_long(self) -> bool:
        return len(self.separator.encode()) > 1

    def top(self) -> dict[int, list[str]]:
        """The first rows that are not blank, by the line on which each ends."""
        lines = map(bytes.decode, io.BytesIO(self.text))
        reader = csv.reader(lines, delimiter=self.separator[0], skipinitialspace=True, strict=True)
        try:
            rows = [] if self._is_long else [(reader.line_num, row) for row in islice(reader, TOP)]
        except csv.Error:  # a stray quote, or the wrong separator
            rows = []
        if not rows:
            plain = enumerate(islice(io.BytesIO(self.text), TOP), 1)
            split = ((n, line.decode().rstrip("\n").split(self.separator)) for n, line in plain)
            rows = [(n, [cell.strip(' "') for cell in row[: MAX_COLUMNS + 1]]) for n, row in split]
        return {n: row[: MAX_COLUMNS + 1] for n, row in rows if any(map(str.strip, row))}

    def cells(
        self, first_line: int, has_header: bool, width: int, places: Mapping[str, int]
    ) -> tuple[pd.DataFrame, pd.Index]:
        """The columns at `places`, by row number, and the rows with more than `width` values.

        A cell is NA where its row ends before it. Blank rows are left out.
        """
        if width > MAX_COLUMNS:
            raise self._fault(first_line, f"over {MAX_COLUMNS:,} columns, which is the limit")
        above = first_line if has_header else first_line - 1
        body, separator, quoted = self._body(first_line, above, width)
        # Rows of any other width go to the handler, which is slow.
        usual = min(
            mode([len(row) for n, row in self.top().items() if n > above] or [1]), 2 * width
        )
        names = [str(place) for place in sorted({0, *places.values(), *range(width, usual)})]
        ragged: dict[int, str] = {}

        def set_aside(row: pa.csv.InvalidRow) -> str:
            ragged[row.number] = row.text
            return "skip"

        try:
            table = pa.csv.read_csv(
                body if body.size else pa.py_buffer(b"\n"),
                pa.csv.ReadOptions(
                    column_names=[*map(str, range(usual))],
                    use_threads=False,  # or the handler gets no row numbers
                    block_size=4 * MAX_LINE,
                ),
                pa.csv.ParseOptions(
                    delimiter=separator,
                    quote_char=quoted and '"',
                    newlines_in_values=quoted,
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pa.csv.ConvertOptions(
                    column_types=dict.fromkeys(names, TEXT),
                    include_columns=names,
                    include_missing_columns=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            raise DataError(f"{self.path}: a row has over {MAX_LINE:,} characters.") from None
        frame = table.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
        numbers = pd.RangeIndex(above + 1, above + 1 + len(frame) + len(ragged))
        frame.index = numbers.delete([n - 1 for n in ragged]) if ragged else numbers
        surplus = frame.index[_is_filled(frame[[*map(str, range(width, usual))]])]

        if ragged:
            quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
            parsed = csv.reader(ragged.values(), delimiter=separator, quoting=quoting)
            rows = {above + n: row for n, row in zip(ragged, parsed, strict=True)}
            surplus = surplus.union([n for n, row in rows.items() if "".join(row[width:]).strip()])
            odd = {
                n: [r[int(n)] if int(n) < len(r) else None for r in rows.values()] for n in names
            }
            frame = pd.concat([frame, pd.DataFrame(odd, list(rows), dtype="string[pyarrow]")])
            frame = frame.sort_index(kind="stable")
        if len(blank := frame[~_is_filled(frame[["0"]])]):
            frame = frame.drop(blank.index[~_is_filled(blank)].difference(surplus))
        chosen = pd.DataFrame({name: frame[str(place)] for name, place in places.items()})
        if ragged or usual < width:
            self._check_separators(frame["0"][chosen.isna().any(axis=1)], width)
        return chosen, surplus

    def _body(self, first_line: int, above: int, width: int) -> tuple[pa.Buffer, str, bool]:
        """The text below line `above` as Arrow takes it, its separator, and if it uses quotes."""
        top = list(islice(io.BytesIO(self.text), first_line))
        start, first = sum(map(len, top[:above])), top[-1].decode()
        bounds = pa.py_buffer(np.array([start, len(self.text)], np.int64))
        body = pa.Array.from_buffers(pa.large_binary(), 1, [None, bounds, pa.py_buffer(self.text)])
        if self._is_long:  # as in RecBole, that means stripped lines and no quoting
            body = pc.replace_substring_regex(body, r"(?m)^[ \t]+|[ \t]+$", "")
            body = pc.replace_substring(body, self.separator, UNIT_SEPARATOR)
            return _content(body), UNIT_SEPARATOR, False

        mark = rf"\x{ord(self.separator):02x}"
        if first.count(self.separator) == first.count(self.separator + " ") > 0:
            body = pc.replace_substring_regex(body, rf'("[^"\n]*")|({mark}) +', r"\1\2")
        if self.text.find(b'"', start) < 0:
            return _content(body), self.separator, False
        cell = rf'(?:"(?:[^"\n]|"")*"|[^"{mark}\n][^{mark}\n]*|)'
        is_plain = pc.match_substring_regex(body, rf"^(?:{cell}[{mark}\n])*{cell}$").true_count
        stray = None if is_plain else self._stray_quote(_content(body), width)
        # Many programs write tab-separated values with no quoting at all.
        if stray and (self.separator != "\t" or '"' in (first[0], chr(self.text[start]))):
            cure = 'Put the whole value in quotes and double those inside it ("")'
            raise self._fault(above + stray, f"a stray quote. {cure}")
        return _content(body), self.separator, not stray

    def _stray_quote(self, body: pa.Buffer, width: int) -> int | None:
        """The line of a quote that wraps no value. Arrow would let it swallow rows."""
        lines = io.TextIOWrapper(pa.BufferReader(body), "utf-8")
        reader = csv.reader(lines, delimiter=self.separator, strict=True)
        start, suspect, n_swallowed, n_wrapped = 1, None, 0, 0
        try:
            for row in reader:
                if extra := reader.line_num - start:
                    parts = filter(str.strip, self.separator.join(row).split("\n"))
                    whole = [part.count(self.separator) + 1 >= width for part in parts]
                    if whole and whole[0] and 2 * sum(whole[1:]) > len(whole[1:]):
                        suspect, n_swallowed = suspect or start, n_swallowed + extra
                    else:
                        n_wrapped += extra
                start = reader.line_num + 1
        except csv.Error:
            return start
        # Among many reviews with line breaks, a few look like rows by chance.
        return suspect if n_swallowed > n_wrapped else None

    def _check_separators(self, short_rows: pd.Series, width: int) -> None:
        others = short_rows.str.count("|".join([*map(re.escape, SEPARATORS), "  +"]))
        if len(whole := others[others >= width - 1]):
            raise self._fault(whole.index[0], "not separated as the header is. Use one separator")

    def _fault(self, row: int, cause: str) -> DataError:
        return DataError(f"{self.path}, row {row}: {cause}.")


def _content(one_cell: pa.Array) -> pa.Buffer:
    """Unlike `one_cell[0]`, this makes no copy."""
    _, bounds, data = one_cell.buffers()
    start, end = np.frombuffer(bounds, np.int64, 2)
    return data[start:end]


def _is_filled(cells: pd.DataFrame) -> np.ndarray:
    filled = np.zeros(len(cells), dtype=bool)
    for _, column in cells.items():
        filled |= (column.str.strip() != "").to_numpy(bool, na_value=False)
    return filled
