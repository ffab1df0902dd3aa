"""The file that keeps the trials of `tune`."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock
from optuna.storages.journal import JournalFileBackend, JournalStorage

from recbole_cdr_curio.io.files import replacing_file


def open_journal(path: Path) -> JournalStorage:
    """Drops any line that a crash cut short, which Optuna would stop at."""
    # Optuna's own locks need symlinks, or outlive a process that is killed.
    lock: Any = FileLock(path.with_suffix(".lock"))
    with lock:
        written = path.read_bytes() if path.exists() else b""
        whole = b"".join(line + b"\n" for line in written.split(b"\n") if _is_whole(line))
        if whole != written:
            with replacing_file(path) as draft:
                draft.write_bytes(whole)
    return JournalStorage(JournalFileBackend(str(path), lock))


def _is_whole(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except ValueError:
        return False
