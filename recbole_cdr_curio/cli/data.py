"""`recbole-curio data`: put data sets on disk."""

import argparse
import csv
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from recbole_cdr_curio.data import importing, published

COLUMNS = {
    "user": "user ids",
    "item": "item ids",
    "rating": "ratings",
    "time": "dates or Unix times",
    "domain": "the category that parts one file into domains",
}


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("data", help="get, import or audit a data set")
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    get = _add_action(actions, "get", _get, "fetch a published split")
    get.epilog = f"Data sets: {', '.join(published.names())}."
    get.add_argument(
        "--from",
        dest="copy",
        type=Path,
        metavar="DIR",
        help="a local copy of the authors' dataset folder, in place of the download",
    )
    get.add_argument("--replace", action="store_true", help="build it again if it is there")

    own = _add_action(actions, "import", _import, "make a data set of your own files")
    own.epilog = (
        "COL is a name in the header or, in a file with no header, a number from 1. Where two "
        "files name a column differently, give its flag twice."
    )
    own.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="one or two tables (CSV, TSV, ::, Parquet, .xlsx, JSON Lines, .gz), the source first",
    )
    for role, content in COLUMNS.items():
        required = role in ("user", "item")
        own.add_argument(
            f"--{role}", action="append", required=required, metavar="COL", help=content
        )
    own.add_argument(
        "--domains",
        type=lambda text: next(csv.reader([text], skipinitialspace=True)),
        default=[],
        metavar="A,B",
        help="the values of --domain to keep, or names for two files; the source first",
    )
    own.add_argument(
        "--split",
        choices=importing.SPLITS,
        help="which rows test (default: calendar where there are times, else overlap)",
    )
    own.add_argument(
        "--min-rating",
        type=_rating,
        metavar="X",
        help='a lower rating is seen, not liked; or "off" (default: the middle of a star scale)',
    )
    own.add_argument("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: utf-8)")
    own.add_argument("--links", type=Path, metavar="FILE", help="social links: user, friend")
    own.add_argument("--time-format", metavar="FORMAT", help="of dates, such as %%d/%%m/%%Y")
    own.add_argument(
        "--replace", action="store_true", help="replace a data set, keeping edits to its YAML"
    )

    check = _add_action(actions, "audit", _audit, "count a data set's rows, overlap and leaks")
    check.add_argument("--json", action="store_true", help="print one JSON object")
    check.add_argument("--config_files", default="", help="YAML files, separated by spaces")


def _add_action(
    actions: Any, name: str, handle: Callable[[argparse.Namespace], None], summary: str
) -> argparse.ArgumentParser:
    parser = actions.add_parser(name, help=summary, description=summary)
    parser.add_argument("name", metavar="NAME", help="the data set's name")
    parser.add_argument(
        "--data_path",
        type=Path,
        default=Path("dataset"),
        metavar="DIR",
        help="the folder of data sets (default: %(default)s)",
    )
    parser.set_defaults(handle=handle)
    return parser


def _rating(text: str) -> float | str:
    if text.lower() in ("off", "none"):
        return "off"
    try:
        return float(text)
    except ValueError:
        raise argparse.ArgumentTypeError('give a number, such as 3.5, or "off"') from None


def _get(args: argparse.Namespace) -> None:
    print(*published.get(args.name, args.data_path, args.copy, args.replace), sep="\n")


def _audit(args: argparse.Namespace) -> None:
    from recbole.config import Config
    from recbole.data import create_dataset
    from recbole.utils import init_seed
    from tabulate import tabulate

    from recbole_cdr_curio.data.audit import audit, audit_lines

    config = Config("PopRec", args.name, args.config_files.split(), {"data_path": args.data_path})
    init_seed(config["seed"], config["reproducibility"])
    report = audit(create_dataset(config).build()[0].split)
    if args.json:
        print(json.dumps(report, indent=2, ensure_ascii=False))
        return
    names, lines = report["name"], audit_lines(report)
    headers = ["", *(f"{name} ({role})" for role, name in names.items())]
    print(
        tabulate(lines, headers, disable_numparse=True, colalign=["left"] + ["right"] * len(names))
    )


def _import(args: argparse.Namespace) -> None:
    columns = {role: names for role in COLUMNS if (names := getattr(args, role))}
    sources = importing.Sources(
        args.files, columns, args.domains, args.links, args.time_format, args.encoding
    )
    report = importing.import_set(
        args.name, args.data_path, sources, args.split, args.replace, args.min_rating
    )
    print(*report, sep="\n")
