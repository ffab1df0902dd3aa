"""`recbole-curio serve`."""

import argparse
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from recbole_cdr_curio.cli.serving import _add_model, _register
from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import ConfigError

MAX_WORKERS = 256


def add_commands(commands: Any) -> None:
    summary, usual = "answer HTTP requests from an export", defaults("serving")["http"]
    parser = commands.add_parser("serve", help=summary, description=summary)
    parser.add_argument("folder", type=Path, metavar="DIR", help="an export; it may be replaced")
    for name, (kind, metavar, meaning) in {
        "host": (str, "ADDRESS", "any but loopback needs a token in RECBOLE_CURIO_TOKEN"),
        "port": (int, "PORT", "0 takes a free one"),
        "workers": (int, "N", "processes; each uses one core and holds the export"),
    }.items():
        meaning += " (default: %(default)s)"
        parser.add_argument(
            f"--{name}", type=kind, default=usual[name], metavar=metavar, help=meaning
        )
    _add_model(parser)
    parser.set_defaults(handle=_serve)


def _serve(args: argparse.Namespace) -> None:
    if not 1 <= args.workers <= MAX_WORKERS:
        raise ConfigError(
            f"Cannot start {args.workers} workers. Give --workers 1 to {MAX_WORKERS}."
        )
    if missing := [name for name in ("fastapi", "uvicorn") if not find_spec(name)]:
        raise ConfigError(
            f'serve needs {missing[0]}. In a clone, run pip install ".[serve]"; '
            'elsewhere, pip install fastapi "uvicorn[standard]"'
        )
    from recbole_cdr_curio.serving.http.server import serve

    serve(args.folder, args.host, args.port, args.workers, partial(_register, args))
