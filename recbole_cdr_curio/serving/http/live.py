"""The export that a folder holds now, or else the last good one that it held."""

import ctypes
import gc
import logging
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.serving.folder import FILES, MANIFEST
from recbole_cdr_curio.serving.recommender import Recommender

log = logging.getLogger(__name__)

RETRY_SECONDS = 60  # a load may also fail for a cause that passes, such as a lack of memory
Stamp = list[tuple[int, ...]]


@dataclass(frozen=True)
class State:
    recommender: Recommender
    loaded: str
    error: str | None = None  # why it is not the folder's


class LiveExport:
    """`state` is replaced whole, so a request that reads it once has one export throughout."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()  # not resolved: it may be a link that moves
        self._seen = self._tried = self._stamp()
        self._retry_at, self._has_tried = np.inf, False
        self.state = self._load()

    def follow(self, poll_seconds: float) -> NoReturn:
        while True:
            time.sleep(poll_seconds)
            self.poll()

    def poll(self) -> None:
        """Load files that have changed, once they have stood still since the last look."""
        if self._has_tried:  # by now, the requests that held the old export are answered
            self._has_tried = False
            release_memory()
        before, self._seen = self._seen, self._stamp()
        if before != self._seen or (before == self._tried and time.monotonic() < self._retry_at):
            return
        self._tried, self._retry_at = before, np.inf
        try:
            self.state = self._load()
            log.info("Loaded the new export in %s.", self.folder)
        except Exception as error:
            cause = str(error) or type(error).__name__
            if cause != self.state.error:
                log.warning("Still serving the export loaded at %s: %s", self.state.loaded, cause)
            self.state = replace(self.state, error=cause)
            self._retry_at = time.monotonic() + RETRY_SECONDS
        self._has_tried = True

    def _load(self) -> State:
        recommender = Recommender.load(self.folder)
        _warm(recommender)
        return State(recommender, datetime.now(UTC).isoformat(timespec="milliseconds"))

    def _stamp(self) -> Stamp:
        stamp: Stamp = []
        for name in (MANIFEST, *FILES):
            with suppress(OSError):
                stat = (self.folder / name).stat()
                stamp.append((stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
        return stamp


def _warm(recommender: Recommender) -> None:
    """Have it build what a first request would. One that cannot make a list fails here."""
    everyone = recommender.request(domain=recommender.domains)
    everyone.columns(np.arange(1))
    for domain in everyone.domains:
        item = everyone.served.split.catalogue.raw_ids[domain.start]
        recommender.similar(item, from_domain=domain.name)
        history = pd.DataFrame({"user": ["new"], "item": item, "domain": domain.name})
        with suppress(DataError):  # atomic files allow ids that a table may not have
            recommender.recommend_from_history(history, domain=domain.name)


def release_memory() -> None:
    gc.collect()
    # glibc keeps what was freed, and the process would stay at the size of two exports.
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
