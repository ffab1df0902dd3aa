"""The rows of an atomic file, split into cells."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from recbole_cdr_curio.core.errors import DataError

UNIT_SEPARATOR = "\x1f"  # stands in for a longer separator, which no fast reader takes


class Body:
    """The rows of a file, and the line on which each stands."""

    def __init__(self, path: Path, text: str, separator: str, fields: list[str]) -> None:
        self.path, self.fields = path, fields
        self.may_quote = len(separator) == 1
        if not self.may_quote:
            # As in RecBole, a longer separator means stripped lines and no quoting.
            text = "\n".join(map(str.strip, text.split("\n"))).replace(separator, UNIT_SEPARATOR)
            separator = UNIT_SEPARATOR
        self.text, self.separator = text, separator

    def split(self, wanted: list[str]) -> pa.Table:
        """The cells as text. Arrow is fast, but takes no short row and overlooks stray quotes."""
        schema = pa.schema([(field, pa.string()) for field in wanted])
        opens_quote = '"' in self.text and any(
            f'{before}"' in self.text for before in ("\n", self.separator)
        )
        if not (self.may_quote and opens_quote):
            with suppress(pa.ArrowInvalid):
                table = pa.csv.read_csv(
                    pa.py_buffer(self.text.lstrip().encode()),
                    pa.csv.ReadOptions(column_names=self.fields, skip_rows=1),
                    pa.csv.ParseOptions(delimiter=self.separator, quote_char=False),
                    pa.csv.ConvertOptions(column_types=schema, include_columns=wanted),
                )
                first = table[0]  # where it is blank, the whole row may be
                if pc.index(pc.ascii_trim_whitespace(first), "").as_py() < 0:
                    return table
        cells = [cell for _, row in self._rows() for cell in row]
        width = len(self.fields)
        return pa.table({f: cells[self.fields.index(f) :: width] for f in wanted}, schema=schema)

    def fault_in(self, row: int, cause: str) -> DataError:
        line, _ = next(islice(self._rows(), row, None))
        return self._fault(line, cause)

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row below the header, with the line on which it starts."""
        reader = csv.reader(
            io.StringIO(self.text),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.may_quote else csv.QUOTE_NONE,
            strict=True,
        )
        stray = 'a stray quote. Put the whole value in quotes and double those inside it ("")'
        start, in_body = 1, False
        try:
            for row in reader:
                if reader.line_num > start and any(map(self._holds_rows, row)):
                    raise self._fault(start, stray)
                if any(map(str.strip, row)):
                    if in_body:
                        yield start, row if len(row) == len(self.fields) else self._fit(row, start)
                    in_body = True
                start = reader.line_num + 1
        except csv.Error:
            raise self._fault(start, stray) from None

    def _fit(self, row: list[str], line: int) -> list[str]:
        width = len(self.fields)
        if any(row[width:]):
            raise self._fault(line, f"{len(row)} fields under a header of {width}. Remove the rest")
        if len(row) == 1 and len(re.split(r"[,;|\t]| +|::", row[0])) >= width:
            raise self._fault(line, "not separated as the header is. Use one separator throughout")
        return (row + [""] * width)[:width]

    def _holds_rows(self, cell: str) -> bool:
        return "\n" in cell and cell.count(self.separator) >= len(self.fields) - 1

    def _fault(self, line: int, cause: str) -> DataError:
        return DataError(f"{self.path}, line {line}: {cause}.")
