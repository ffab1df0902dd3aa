"""Text tables. Python's csv module finds the dialect from the header and reads strictly.

Faster readers that detect a dialect from the body were tried. Given a ragged row or a stray quote,
they drop rows or cut cells without a word.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.atomic_body import UNIT_SEPARATOR
from recbole_cdr_curio.io.tables.columns import Wanted
from recbole_cdr_curio.io.tables.values import as_text

HEADER_WITHIN = 100  # lines
MAX_HEADER_LENGTH = 100_000  # characters, within what the csv module takes as one cell
BATCH = 4096  # rows held as Python objects at a time
SEPARATORS = ["\t", ";", UNIT_SEPARATOR, ",", "|"]  # of several in a header, the earliest counts


@dataclass(frozen=True)
class Line:
    """A line near the top of a file, and the dialect that it suggests."""

    number: int
    text: str
    separator: str
    padded: bool

    @staticmethod
    def sniff(number: int, text: str) -> "Line":
        text = text[:MAX_HEADER_LENGTH]
        sniffer = csv.Sniffer()
        sniffer.preferred = SEPARATORS
        # Quotes are always ", and the sniffer's search for others can take minutes.
        bare = re.sub('"[^"]*"|["\']', "x", text).replace("::", UNIT_SEPARATOR)
        try:
            dialect = sniffer.sniff(bare, "".join(SEPARATORS))
        except csv.Error:  # one column
            return Line(number, text, ",", padded=False)
        return Line(number, text, dialect.delimiter, dialect.skipinitialspace)

    @property
    def cells(self) -> list[str]:
        return next(self.reader([self.text], strict=False))

    def reader(self, lines: Iterable[str], strict: bool = True) -> Iterator[list[str]]:
        if self.separator == UNIT_SEPARATOR:
            lines = (line.replace("::", UNIT_SEPARATOR) for line in lines)
            return csv.reader(lines, delimiter=UNIT_SEPARATOR, quoting=csv.QUOTE_NONE)
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.padded, strict=strict
        )


def read_delimited(path: Path, wanted: Wanted) -> pd.DataFrame:
    try:
        with path.open(encoding="utf-8-sig") as file:
            top = list(islice(file, HEADER_WITHIN))
            header = _find_header(top, wanted)
            above = header.number - 1 if wanted.by_number else header.number
            return _read_rows(header.reader(chain(top[above:], file)), above, header, wanted)
    except UnicodeDecodeError:
        with path.open(encoding="utf-8", errors="replace") as file:
            row = next(n for n, line in enumerate(file, 1) if "\ufffd" in line)
        raise DataError(f'{path}, row {row}: not UTF-8 text. Save it as "CSV UTF-8".') from None


def _find_header(top: list[str], wanted: Wanted) -> Line:
    """The first line with the most wanted columns; with numbered columns, the first row of data."""
    lines = (Line.sniff(number, text) for number, text in enumerate(top, 1))
    filled = [line for line in lines if any(map(str.strip, line.cells))]
    if not filled:
        raise DataError(f"{wanted.path}: the file is empty. Export it again.")
    best = max(filled, key=lambda line: wanted.count_in(line.cells))
    if wanted.count_in(best.cells):
        return best
    return max(filled, key=lambda line: sum(map(bool, line.cells)))  # to show in the error


def _read_rows(rows: Iterator[list[str]], above: int, header: Line, wanted: Wanted) -> pd.DataFrame:
    places = wanted.places(header.cells)
    width, needed = len(header.cells), max(places.values()) + 1
    repeated_header = None if wanted.by_number else header.cells
    chunks: dict[str, list[pa.Array]] = {role: [] for role in places}
    skipped, number = [], above

    def fault(row: int, cause: str) -> DataError:
        return DataError(f"{wanted.path}, row {row}: {cause}.")

    with tqdm(desc=wanted.path.name, unit=" rows", unit_scale=True, delay=2, leave=False) as bar:
        while True:
            first, cells = number + 1, []
            try:
                for number, row in enumerate(islice(rows, BATCH), first):
                    if len(row) == width and row[0].strip() and row != repeated_header:
                        cells += row
                    elif row == repeated_header or not any(map(str.strip, row)):
                        skipped.append(number - above - 1)
                    elif len(row) < needed or any(map(str.strip, row[width:])):
                        raise fault(
                            number,
                            f"{len(row)} cells where row {header.number} has {width}. Mend or "
                            "delete it; a value that holds the separator needs quotes",
                        )
                    else:
                        cells += (row + [""] * width)[:width]
            except csv.Error:
                raise fault(
                    number + 1,
                    'a stray quote. Put the whole value in quotes and double those inside it ("")',
                ) from None
            if number < first:
                break
            for role, place in places.items():
                chunks[role].append(pa.array(cells[place::width], pa.large_string()))
            bar.update(number - first + 1)

    columns = {role: as_text(pa.chunked_array(chunks[role], pa.large_string())) for role in places}
    return pd.DataFrame(columns, index=np.delete(np.arange(above + 1, number + 1), skipped))
