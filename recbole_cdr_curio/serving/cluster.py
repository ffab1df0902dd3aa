"""Lists for many users, spread over a Dask cluster and written as a folder of Parquet parts.

A task is a fixed range of the users, and only this process writes. So a task that runs again after
a lost worker can neither repeat a list nor leave one out.
"""

import hashlib
import json
import re
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd
from tqdm import tqdm

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.cluster import connect
from recbole_cdr_curio.io.files import replacing_folder
from recbole_cdr_curio.serving.folder import MANIFEST
from recbole_cdr_curio.serving.output import write_lists
from recbole_cdr_curio.serving.recommender import Recommender
from recbole_cdr_curio.serving.tables import Request

PART = re.compile(r"part-\d+\.parquet")
TASKS_PER_THREAD = 3  # under way at once; their results wait in the workers' memory


@dataclass(frozen=True)
class Job:
    """What each worker needs to make the same request."""

    export: Path
    options: Mapping[str, Any]  # of `Recommender.request`
    encoding: str | None
    model: str | None  # file.py:Class
    name: str

    @staticmethod
    def of(
        export: Path, options: Mapping[str, Any], encoding: str | None, model: str | None
    ) -> "Job":
        """With absolute paths, as a worker has a working folder of its own."""
        files = {key: path.resolve() for key, path in options.items() if isinstance(path, Path)}
        model = str(Path(model).absolute()) if model and ".py:" in model else model
        return Job(export.resolve(), {**options, **files}, encoding, model, uuid4().hex)

    def request(self) -> Request:
        if not self.export.is_dir():
            raise DataError(f"A worker finds no {self.export}. Put it where all can read it.")
        if self.model:
            from recbole_cdr_curio.plugin.user_models import load_model  # which takes RecBole

            load_model(self.model)
        recommender = Recommender.load(self.export)
        recommender.reader.encoding = self.encoding
        return recommender.request(**self.options)

    def digest(self, request: Request) -> str:
        """Of the files as they are now, and of whom `request` has read from them."""
        digest = hashlib.sha256(json.dumps(request.audience.names.tolist()).encode())
        for path in (self.export / MANIFEST, *self.options.values()):
            if isinstance(path, Path) and path.is_file():
                with path.open("rb") as file:
                    hashlib.file_digest(file, lambda: digest)
        return digest.hexdigest()


def write_parts(job: Job, request: Request, scheduler: str, folder: Path) -> Counter[str]:
    """In place of any earlier parts, whole or not at all. Counts the lists of each basis."""
    _require_replaceable(folder)
    counts: Counter[str] = Counter()
    parts, digest = request.parts(), job.digest(request)
    shown = {"total": len(parts), "unit": " parts", "delay": 2, "leave": False, "disable": None}
    with connect(scheduler) as client, replacing_folder(folder) as draft:
        try:
            for number, table in tqdm(_tables(client, job, digest, parts), "Recommend", **shown):
                counts += write_lists(draft / f"part-{number:06}.parquet", [table])
        finally:
            client.run(_forget, job.name, on_error="ignore")
    return counts


def _tables(
    client: Any, job: Job, digest: str, parts: list[range]
) -> Iterator[tuple[int, pd.DataFrame]]:
    from distributed import as_completed

    # Unlike scattered data, the result of a task outlives the loss of every worker.
    shared = client.submit(partial(_as_it_is, job), key=f"job-{job.name}")
    tasks = (client.submit(_table, shared, digest, *part, pure=False) for part in enumerate(parts))
    under_way = as_completed(loop=client.loop)
    while True:
        room = TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1) - under_way.count()
        under_way.update(list(islice(tasks, max(room, 0))))
        if under_way.is_empty():
            return
        yield next(under_way).result()


def _require_replaceable(folder: Path) -> None:
    if folder.is_file():
        raise DataError(f"{folder} is a file. With --scheduler, give --out a folder for the parts.")
    if foreign := [path for path in folder.glob("*") if not PART.fullmatch(path.name)]:
        raise DataError(f"{foreign[0]} is no part, and would be lost. Give --out a new folder.")


# What follows runs on the workers.
_REQUESTS: dict[str, tuple[Request, str]] = {}
_LOADING = threading.Lock()


def _as_it_is(job: Job) -> Job:
    return job


def _table(job: Job, digest: str, number: int, lines: range) -> tuple[int, pd.DataFrame]:
    with _LOADING:
        if job.name not in _REQUESTS:
            request = job.request()
            _REQUESTS[job.name] = request, job.digest(request)
        request, own_digest = _REQUESTS[job.name]
    if own_digest != digest:
        raise DataError(
            f"A worker has another version of {job.export}, or of a file of the request. "
            "Run the command again once they no longer change."
        )
    return number, request.table(lines)


def _forget(name: str) -> None:
    with _LOADING:
        _REQUESTS.pop(name, None)
