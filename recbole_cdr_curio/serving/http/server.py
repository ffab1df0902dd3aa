"""The processes: one that serves, or several workers on one socket."""

import gc
import logging
import multiprocessing
import signal
import socket
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import RLock, Thread

import torch
import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits
from tqdm import tqdm
from uvicorn.supervisors import Multiprocess

from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import ConfigError, CurioError
from recbole_cdr_curio.serving.http import live
from recbole_cdr_curio.serving.http.access import token_for
from recbole_cdr_curio.serving.http.app import create_app

log = logging.getLogger(__name__)

POLL_SECONDS: float = defaults("serving")["http"]["poll_seconds"]
LOG_SECONDS = 60
START_SECONDS, STOP_SECONDS = 120, 10  # for a worker to import torch; for open requests to end
# The event loop gives up the interpreter's lock in every torch call. Beside a large job it would
# wait Python's usual 5 ms to get it back, each time.
SWITCH_SECONDS = 0.0002


def serve(folder: Path, host: str, port: int, workers: int, prepare: Callable[[], None]) -> None:
    """Until it is interrupted. Each process calls `prepare` before it loads an export."""
    token = token_for(host)
    with _listen(host, port) as listener:
        _set_up(prepare)
        if workers == 1:
            app = partial(_following, live.LiveExport(folder), token)
        else:
            live.LiveExport(folder)  # so that a bad folder ends the command with one line
            live.release_memory()
            app = partial(_worker, folder, token, prepare)
        config = uvicorn.Config(
            app,
            factory=True,
            workers=workers,
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_worker_healthcheck=START_SECONDS,
            timeout_graceful_shutdown=STOP_SECONDS,
        )
        address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"Serving {folder} at http://{address}; /docs describes it.", flush=True)
        if workers == 1:
            uvicorn.Server(config).run([listener])
        else:
            Multiprocess(config, [listener]).run()


class OnceInAWhile(logging.Filter):
    """Requests can cause a line each, so each place in the code gets one a minute."""

    def __init__(self) -> None:
        self._quiet_until: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place, now = (record.pathname, record.lineno), time.monotonic()
        if record.name != live.log.name and now < self._quiet_until.get(place, now):
            return False
        self._quiet_until[place] = now + LOG_SECONDS
        return True


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise ConfigError(f"Cannot listen: {error}. Give another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _set_up(prepare: Callable[[], None]) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(OnceInAWhile())
    logging.basicConfig(format="%(asctime)s %(message)s", handlers=[handler], force=True)
    live.log.setLevel(logging.INFO)
    # These tell a file's owner of unknown ids. Here they would copy requests into the log.
    for name in ("serving.ids", "serving.audience", "io.tables"):
        logging.getLogger(f"recbole_cdr_curio.{name}").setLevel(logging.ERROR)
    tqdm.set_lock(RLock())  # its own is a semaphore, which a stopped worker would leak
    prepare()
    torch.set_num_threads(1)  # one request is too small to share out; workers use further cores
    threadpool_limits(1)
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.freeze()  # or each full collection would walk through all that torch imports


def _following(export: live.LiveExport, token: str | None) -> FastAPI:
    Thread(target=export.follow, args=[POLL_SECONDS], daemon=True).start()
    return create_app(export, token)


def _worker(folder: Path, token: str | None, prepare: Callable[[], None]) -> FastAPI:
    """One that starts while the folder is damaged waits, and leaves requests to the others."""
    Thread(target=_end_with_parent, daemon=True).start()
    # uvicorn's handler only sets a flag, which nothing reads until there is an app.
    stop = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _set_up(prepare)
    while True:
        try:
            export = live.LiveExport(folder)
            break
        except (CurioError, OSError) as error:
            log.warning("A worker is waiting for a good export: %s", error)
            time.sleep(10 * POLL_SECONDS)
    signal.signal(signal.SIGTERM, stop)
    return _following(export, token)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)
