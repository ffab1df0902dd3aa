"""Writes that either finish or leave what was there before."""

import ctypes
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

# From Linux's and macOS's headers.
AT_FDCWD = -100
RENAME_EXCHANGE = RENAME_SWAP = 2


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which takes the place of `path` once the block ends well."""
    draft = _beside(path, "draft")
    try:
        yield draft
        _flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path, *, replace: bool = True) -> Iterator[Path]:
    """Yield an empty draft folder, which takes the place of `path` once the block ends well.

    Whatever `path` held is deleted. With `replace=False` that is a FileExistsError instead, even
    if another process filled `path` in the meantime.
    """
    path = path.resolve()
    draft = _beside(path, "draft")
    draft.mkdir(parents=True)
    try:
        yield draft
        for file in filter(Path.is_file, draft.rglob("*")):
            _flush(file)
        try:
            draft.rename(path)
        except OSError:
            if not path.is_dir():
                raise
            if not replace:
                raise FileExistsError(f"{path} exists already.") from None
            _swap(draft, path)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _swap(draft: Path, path: Path) -> None:
    if _swap_at_once(os.fsencode(draft), os.fsencode(path)):
        return
    # Windows and some network drives need two steps. Between them the old folder is whole, but
    # under this other name.
    previous = _beside(path, "previous")
    try:
        path.rename(previous)
        draft.rename(path)
    finally:
        if previous.exists():
            previous.rename(draft if path.exists() else path)


def _swap_at_once(first: bytes, second: bytes) -> bool:
    """Exchange two names in one system call, which the standard library does not wrap."""
    libc = None if sys.platform == "win32" else ctypes.CDLL(None)
    if rename := getattr(libc, "renameat2", None):
        return rename(AT_FDCWD, first, AT_FDCWD, second, RENAME_EXCHANGE) == 0
    if rename := getattr(libc, "renamex_np", None):
        return rename(first, second, RENAME_SWAP) == 0
    return False


def _beside(path: Path, purpose: str) -> Path:
    return path.with_name(f".{path.name}.{uuid4().hex[:8]}.{purpose}")


def _flush(file: Path) -> None:
    with file.open("rb+") as written:
        os.fsync(written.fileno())
