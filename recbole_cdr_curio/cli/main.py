"""The entry point: one parser over the commands' modules, and one place that reports errors."""

import argparse
import gc
import logging
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType

from recbole_cdr_curio.cli import data, demo, experiment, fit, run, serve, serving
from recbole_cdr_curio.core.errors import CurioError

# Each module's `add_commands(commands)` adds parsers whose `handle` default does the work. They
# import what takes long only inside it, so that `--help` is quick.
COMMAND_MODULES: list[ModuleType] = [run, fit, demo, data, experiment, serving, serve]
MAX_MESSAGE_LENGTH = 300  # of an error that is not ours
OBJECTS_BETWEEN_COLLECTIONS = 200_000  # at Python's 700, imports set off many collections


def main(argv: Sequence[str] | None = None) -> int:
    args = _parse(argv)
    try:
        with _as_a_command():
            return args.handle(args) or 0
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        _report(error)
        return 1


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="recbole-curio",
        description="Cross-domain models and curiosity-driven re-ranking for RecBole.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in COMMAND_MODULES:
        module.add_commands(commands)
    args, rest = parser.parse_known_args(argv)
    if rest and not getattr(args, "takes_settings", False):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    args.settings = rest
    return args


@contextmanager
def _as_a_command() -> Iterator[None]:
    """RecBole's Config would read our arguments too. On a full disk, logs and threads would print
    tracebacks of their own.
    """
    before = sys.argv, logging.raiseExceptions, threading.excepthook
    sys.argv, logging.raiseExceptions = sys.argv[:1], False
    threading.excepthook = lambda failed: _report(failed.exc_value)
    thresholds = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        sys.argv, logging.raiseExceptions, threading.excepthook = before


def _report(error: BaseException | None) -> None:
    """One line. Where the error is none that we foresaw, a log has the rest."""
    message = " ".join(str(error).split())
    if not isinstance(error, CurioError | OSError):
        # An error from another process ends with that process's own last line.
        last = str(error).strip().rpartition("\n")[2] if "Traceback" in message else ""
        message = (last or f"{type(error).__name__}: {message}")[:MAX_MESSAGE_LENGTH]
        message += _logged(error)
    print(f"error: {message}", file=sys.stderr)


def _logged(error: BaseException | None) -> str:
    try:
        with tempfile.NamedTemporaryFile(
            "w", prefix="recbole-curio-", suffix=".log", delete=False
        ) as log:
            log.writelines(traceback.format_exception(error))
    except OSError as failure:
        return f" (No log could be written: {failure.strerror}.)"
    return f" (The rest is in {log.name}.)"
