"""Text files, perhaps compressed, and the limits on what any table may hold."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recbole_cdr_curio.core.errors import DataError

MAX_LINE = 10_000_000  # characters
MAX_COLUMNS = 20_000
MAX_EXPANSION = 100  # real tables unpack to about ten times their size
BLOCK = 1 << 20
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"{path}: {error.strerror or error}. Check the file.") from None


def unpacked_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in CODECS else path


def check_expansion(path: Path, unpacked: int, packed: int) -> None:
    if unpacked > 16 * BLOCK + MAX_EXPANSION * packed:
        raise DataError(
            f"{path} unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
            "If it is sound, save it as plain CSV."
        )


def holding(cells: pa.ChunkedArray, marks: bytes) -> np.ndarray:
    """Flags the cells that have any of these ASCII characters."""
    # As a rule none does, and a search of the bytes shows that many times sooner.
    texts = (bytes(chunk.buffers()[2] or b"") for chunk in cells.chunks)
    if not any(mark in text for text in texts for mark in marks):
        return np.zeros(len(cells), dtype=bool)
    pattern = "|".join(rf"\x{mark:02x}" for mark in marks)
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def read_text(path: Path, encoding: str | None, only_top: bool = False) -> bytes:
    """The text as UTF-8, with \\n for line ends and no byte-order mark."""
    encoding, codec = encoding or "utf-8", CODECS.get(path.suffix.lower())
    text, line_length = io.BytesIO(), 0

    def fault(cause: str, rest: str = "") -> DataError:
        row = text.getvalue().count(b"\n") + rest.count("\n") + 1
        return DataError(f"{path}, row {row}: {cause}.")

    with reading(path), path.open("rb") as file:
        stream = pa.input_stream(file, compression=codec) if codec else file
        try:
            # A byte that does not decode is escaped, and then fails to encode at its exact place.
            lines = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
            while not (only_top and text.tell()) and (block := lines.read(BLOCK)):
                if line_length + len(block.partition("\n")[0]) > MAX_LINE:
                    raise fault(f"over {MAX_LINE:,} characters, which is the limit. Shorten it")
                line_length = line_length * ("\n" not in block) + len(block.rpartition("\n")[2])
                if "\ufeff" in block:  # also where exports were joined
                    block = re.sub("(?m)^\ufeff", "", block)
                text.write(block.encode())
                if codec:
                    check_expansion(path, text.tell(), file.tell())
        except LookupError:
            raise DataError(f'There is no encoding "{encoding}". Try cp1252 or utf-16.') from None
        except UnicodeError as error:
            raise fault(
                f'not {encoding.upper()} text. Save it as "CSV UTF-8", or name its encoding, as '
                "in --encoding=cp1252 (Windows) or --encoding=utf-16 (Excel's Unicode text)",
                error.object[: error.start] if isinstance(error, UnicodeEncodeError) else "",
            ) from None
    return text.getvalue()
