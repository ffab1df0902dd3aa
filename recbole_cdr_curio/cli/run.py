"""`recbole-curio run` and `script`: RecBole's own pipeline and scripts, with the plugin loaded."""

import argparse
import re
import runpy
import sys
from pathlib import Path
from typing import Any

from recbole_cdr_curio.core.errors import ConfigError


def add_commands(commands: Any) -> None:
    parser = parser_with_settings(commands, "run", "train and test a model")
    parser.add_argument("--model", "-m", help="one of ours or of RecBole's, or file.py:Class")
    parser.add_argument("--dataset", "-d", help="a folder's name in --data_path")
    add_config_files(parser)
    parser.add_argument("--data_path", metavar="DIR", help="the folder of data sets")
    parser.add_argument("--nproc", type=int, default=1, help="processes on this machine")
    parser.add_argument("--world_size", type=int, default=-1, help="processes on all machines")
    parser.add_argument("--group_offset", type=int, default=0, help="this machine's first rank")
    parser.add_argument("--ip", default="localhost", help="the first machine's address")
    parser.add_argument("--port", default="5678", help="the first machine's port")
    parser.add_argument("--verbose", action="store_true", help="show all of RecBole's log")
    parser.set_defaults(handle=_run)

    summary = "run an unmodified RecBole script"
    parser = commands.add_parser("script", help=summary, description=summary)
    parser.add_argument("file", type=Path, metavar="FILE.py")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, metavar="ARGS")
    parser.set_defaults(handle=_script)


def parser_with_settings(commands: Any, name: str, summary: str) -> argparse.ArgumentParser:
    epilog = "Any setting may follow as --key=value, such as --rerank.beta=0.2."
    parser = commands.add_parser(
        name, help=summary, description=summary, epilog=epilog, allow_abbrev=False
    )
    parser.set_defaults(takes_settings=True)
    return parser


def add_config_files(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config_files",
        action="extend",
        type=str.split,
        default=[],
        help="YAML files, separated by spaces; later ones win",
    )


def read_settings(words: list[str], model: str | None = None) -> dict[str, Any]:
    """`--key=value` words. RecBole would pass over any that it does not know."""
    from recbole_cdr_curio.plugin.config.keys import require_known

    settings = {}
    for word in words:
        key, equals, value = word.removeprefix("--").partition("=")
        if not word.startswith("--") or not equals:
            raise ConfigError(f'Cannot read "{word}". Write a setting as --key=value.')
        settings[key] = value
    if ":" not in (model or ""):  # a user's class may read any key
        require_known(settings)
    return settings


def _run(args: argparse.Namespace) -> None:
    from recbole.quick_start import run

    settings = read_settings(args.settings, args.model)
    settings["console"] = "verbose" if args.verbose else "brief"
    if not sys.stderr.isatty():  # for RecBole's own models too
        settings.setdefault("show_progress", False)
    if args.data_path is not None:
        settings["data_path"] = args.data_path
    result = run(
        args.model,
        args.dataset,
        config_file_list=args.config_files or None,
        config_dict=settings,
        nproc=args.nproc,
        world_size=args.world_size,
        ip=args.ip,
        port=args.port,
        group_offset=args.group_offset,
    )
    if result and not result["test_result"]:
        print("Trained, but not tested: the split has no test rows.")
    elif result:
        print(getattr(result["test_result"], "summary", "") or result_table(result["test_result"]))


def result_table(figures: dict[str, float]) -> str:
    from tabulate import tabulate

    return tabulate([figures], headers="keys", floatfmt=".4f")


class _Arguments(list[str]):
    """A spawned child unpickles `sys.argv` before it runs the script, so it imports the plugin."""


def _script(args: argparse.Namespace) -> None:
    from recbole_cdr_curio.plugin.ray import stand_in_if_broken

    source = args.file.read_bytes()  # a missing file is our error; the script's own are left to it
    if re.search(rb"(import|from)\s+ray\b", source):
        stand_in_if_broken()
    sys.argv = _Arguments([str(args.file), *args.arguments])
    sys.path.insert(0, str(args.file.resolve().parent))
    runpy.run_path(str(args.file), run_name="__main__")
