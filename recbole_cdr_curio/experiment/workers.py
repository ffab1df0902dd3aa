"""Where runs are carried out: in this process, in joblib's workers, or on a Dask cluster."""

import os
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import joblib
import psutil
from joblib.externals import loky

from recbole_cdr_curio.experiment.execution import DIED, DIED_DETAILS, execute
from recbole_cdr_curio.experiment.runs import Run
from recbole_cdr_curio.experiment.store import Store
from recbole_cdr_curio.io.cluster import connect

Task = list[Run]  # these share a trained model
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
WATCH_SECONDS = 0.2


class InProcess:
    def __init__(self, store: Store) -> None:
        self.store = store

    def finish(self, tasks: list[Task]) -> Iterator[Task]:
        """Yield each task as it ends."""
        for task in tasks:
            execute(task, self.store)
            yield task

    def close(self) -> None:
        pass

    def _record_death(self, task: Task) -> None:
        """If it died while testing one run, the others are left for the next round."""
        if DIED in map(self.store.failure, task):
            return
        for run in task:
            if self.store.record(run) is None and self.store.failure(run) is None:
                self.store.fail(run, DIED, DIED_DETAILS)


class Processes(InProcess):
    """Each job has a pool to itself, since a worker that dies takes its whole pool with it."""

    def __init__(self, store: Store, jobs: int) -> None:
        super().__init__(store)
        self.jobs = jobs
        self.busy: set[Any] = set()
        self.idle: SimpleQueue[Any] = SimpleQueue()
        # loky replaces a worker that has grown between two runs, which loses nothing.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs", module=".*loky")

    def finish(self, tasks: list[Task]) -> Iterator[Task]:
        options = {"backend": "threading", "batch_size": 1, "return_as": "generator_unordered"}
        return joblib.Parallel(self.jobs, **options)(map(joblib.delayed(self._finish), tasks))

    def close(self) -> None:
        for pool in list(self.busy):
            pool.shutdown(kill_workers=True)
        while not self.idle.empty():
            self.idle.get().shutdown()

    def _finish(self, task: Task) -> Task:
        try:
            pool = self.idle.get_nowait()
        except Empty:
            pool = self._new_pool()
        self.busy.add(pool)
        try:
            pool.submit(execute, task, self.store).result()
        except loky.BrokenProcessPool:
            self._record_death(task)
        else:
            self.idle.put(pool)
        self.busy.discard(pool)
        return task

    def _new_pool(self) -> Any:
        threads = os.environ.get(THREAD_VARIABLES[0], str(max(joblib.cpu_count() // self.jobs, 1)))
        limits = dict.fromkeys(THREAD_VARIABLES, threads)
        given = (os.getpid(), self.store.folder / "logs" / "workers.log")
        return loky.ProcessPoolExecutor(1, initializer=_start_worker, initargs=given, env=limits)


class Cluster(InProcess):
    def __init__(self, store: Store, scheduler: str) -> None:
        super().__init__(store)
        self.client = connect(scheduler)

    def finish(self, tasks: list[Task]) -> Iterator[Task]:
        from distributed import KilledWorker, as_completed

        futures = {self.client.submit(execute, t, self.store, pure=False): t for t in tasks}
        for future in as_completed(futures, loop=self.client.loop):
            try:
                future.result()
            except KilledWorker:
                self._record_death(futures[future])
            yield futures[future]

    def close(self) -> None:
        self.client.close()


def workers(store: Store, jobs: int, scheduler: str | None) -> InProcess:
    if scheduler:
        return Cluster(store, scheduler)
    return Processes(store, jobs) if jobs else InProcess(store)


def _start_worker(command: int, log: Path) -> None:
    """Warnings and the dump of a crash go to `log`, and the worker ends when `command` does."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as file:
        os.dup2(file.fileno(), 2)
    threading.Thread(target=_end_with, args=(command,), daemon=True).start()


def _end_with(command: int) -> None:
    """A process that is killed outright cannot tell its workers, so they watch it."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(command)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_SECONDS)
    for child in psutil.Process().children(recursive=True):  # the model may have started some
        with suppress(psutil.NoSuchProcess):
            child.kill()
    os._exit(1)
