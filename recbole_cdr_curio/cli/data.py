"""`recbole-curio data`: put data sets on disk."""

import argparse
import csv
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from recbole_cdr_curio.cli.run import add_config_files
from recbole_cdr_curio.data.names import SPLITS, published_sets

COLUMNS = {
    "user": "user ids",
    "item": "item ids",
    "rating": "ratings",
    "time": "dates or Unix times",
    "domain": "the department or market, each value of which is a domain",
}


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("data", help="get, import or audit a data set")
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    get = _add_action(actions, "get", _get, "fetch a published split")
    get.epilog = f"Data sets: {', '.join(published_sets())}."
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
        "COL is a name in the header or, in a file with no header, a number from 1. Where "
        "files name a column differently, give its flag once a file."
    )
    own.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="tables (CSV, TSV, ::, Parquet, .xlsx, JSON Lines, .gz); a pair's source first",
    )
    for role, content in COLUMNS.items():
        required = role in ("user", "item")
        own.add_argument(
            f"--{role}", action="append", required=required, metavar="COL", help=content
        )
    own.add_argument(
        "--domains",
        type=_names,
        default=[],
        metavar="A,B",
        help="the values of --domain to keep (default: all), or names for the files",
    )
    own.add_argument("--shared-items", action="store_true", help="equal item ids are one product")
    own.add_argument("--items", type=Path, metavar="FILE", help="a table of products, sold or not")
    own.add_argument(
        "--text",
        type=_names,
        action="extend",
        default=[],
        metavar="COL,COL",
        help="its columns of text (default: title or name)",
    )
    own.add_argument("--vectors", metavar="COL", help="its column of embeddings")
    own.add_argument(
        "--skip-unplaced",
        action="store_true",
        help="leave out its products that have no rows and name no domain",
    )
    own.add_argument(
        "--split",
        choices=SPLITS,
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
    add_config_files(check)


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


def _names(text: str) -> list[str]:
    return next(csv.reader([text], skipinitialspace=True))


def _rating(text: str) -> float | str:
    if text.lower() in ("off", "none"):
        return "off"
    try:
        return float(text)
    except ValueError:
        raise argparse.ArgumentTypeError('give a number, such as 3.5, or "off"') from None


def _get(args: argparse.Namespace) -> None:
    from recbole_cdr_curio.data import published

    print(*published.get(args.name, args.data_path, args.copy, args.replace), sep="\n")


def _audit(args: argparse.Namespace) -> None:
    from recbole.config import Config
    from recbole.data import create_dataset
    from recbole.utils import init_seed
    from tabulate import tabulate

    from recbole_cdr_curio.data.audit import audit, audit_tables

    config = Config("PopRec", args.name, args.config_files, {"data_path": args.data_path})
    init_seed(config["seed"], config["reproducibility"])
    report = audit(create_dataset(config).build()[0].split)
    if args.json:
        print(json.dumps(report, indent=2, ensure_ascii=False))
        return
    texts = []
    for header, *lines in audit_tables(report):
        sides = ["left"] + ["right"] * (len(header) - 1)
        texts.append(tabulate(lines, header, disable_numparse=True, colalign=sides))
    print(*texts, sep="\n\n")


def _import(args: argparse.Namespace) -> None:
    from recbole_cdr_curio.data import importing

    columns = {role: names for role in COLUMNS if (names := getattr(args, role))}
    options = ("domains", "links", "time_format", "encoding", "shared_items")
    products = ("items", "text", "vectors", "skip_unplaced")
    given = {name: getattr(args, name) for name in (*options, *products)}
    sources = importing.Sources(args.files, columns, **given)
    report = importing.import_set(
        args.name, args.data_path, sources, args.split, args.replace, args.min_rating
    )
    print(*report, sep="\n")
