"""`recbole-curio export`, `recommend` and `explain`."""

import argparse
from pathlib import Path
from typing import Any

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.core.settings import defaults


def add_commands(commands: Any) -> None:
    summary = "turn a checkpoint into a folder that serves lists"
    parser = commands.add_parser("export", help=summary, description=summary)
    parser.add_argument(
        "checkpoint",
        type=Path,
        metavar="CHECKPOINT",
        help="the .pth of a run, or a folder such as saved/ for its newest finished one",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--as-evaluated",
        action="store_true",
        help="export the very model that was tested, without refitting it on every row",
    )
    parser.add_argument(
        "--data_path", type=Path, metavar="DIR", help="the folder of data sets (default: the run's)"
    )
    _add_model(parser)
    parser.set_defaults(handle=_export)

    parser = _add_reader(commands, "recommend", "write lists from an export", ".csv or .parquet")
    who = parser.add_mutually_exclusive_group()
    who.add_argument(
        "--users", type=Path, metavar="FILE", help='a table with a "user" column (default: all)'
    )
    who.add_argument(
        "--history",
        type=Path,
        metavar="FILE",
        help="new users' rows: user, item, and perhaps rating, time and domain",
    )
    for flag, effect in {"--allow": "only these", "--block": "none of these"}.items():
        parser.add_argument(
            flag, type=Path, metavar="FILE", help=f'a table with an "item" column: {effect}'
        )
    parser.set_defaults(handle=_recommend)

    parser = _add_reader(commands, "explain", "draw why a user gets their list", ".png, .svg, .pdf")
    parser.add_argument("--user", required=True, metavar="ID")
    parser.set_defaults(handle=_explain)


def _add_reader(commands: Any, name: str, summary: str, formats: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.add_argument("folder", type=Path, metavar="DIR", help="an export")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help=formats)
    parser.add_argument("--domain", metavar="NAME", help="to recommend from (default: the target)")
    parser.add_argument(
        "--top",
        type=int,
        default=defaults("serving")["top"],
        metavar="K",
        help="items a list (default: %(default)s)",
    )
    _add_model(parser)
    return parser


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="FILE.py:Class", help="the model's class, if it is yours"
    )


def _register(args: argparse.Namespace) -> None:
    """Stored files name a class, but only the command line may name the code to import."""
    if args.model:
        from recbole_cdr_curio.plugin.user_models import load_model

        load_model(args.model)


def _load(args: argparse.Namespace) -> Any:
    from recbole_cdr_curio.serving import Recommender

    _register(args)
    return Recommender.load(args.folder)


def _export(args: argparse.Namespace) -> None:
    from recbole_cdr_curio.serving import export

    _register(args)
    print(export(args.checkpoint, args.out, args.as_evaluated, args.data_path))


def _recommend(args: argparse.Namespace) -> None:
    from recbole_cdr_curio.serving.folder import FILES, MANIFEST

    exported = [args.folder / name for name in (MANIFEST, *FILES)]
    inputs = [args.users, args.history, args.allow, args.block, *exported]
    if args.out.resolve() in [path.resolve() for path in inputs if path]:
        raise ConfigError(f"{args.out} is also an input, and would be lost. Give another --out.")
    counts = _load(args).write(
        args.out,
        _column(args.users, "user"),
        args.top,
        args.domain,
        history=args.history,
        allow=_column(args.allow, "item"),
        block=_column(args.block, "item"),
    )
    print(
        f"Wrote {counts.total():,} lists to {args.out}: {counts['model']:,} by the model, "
        f"{counts['popularity']:,} by popularity."
    )


def _explain(args: argparse.Namespace) -> None:
    reasons = _load(args).explain(args.user, args.top, args.domain)
    reasons.draw(args.out)
    _print(reasons.table)
    if reasons.contributions is not None:
        print("History items that count most, by the share of the scores lost without each:")
        _print(reasons.contributions)
    print(f"Wrote {args.out}.")


def _column(path: Path | None, name: str) -> Any:
    from recbole_cdr_curio.io.tables import read_table

    return None if path is None else read_table(path, {name: name})[name]


def _print(table: Any) -> None:
    from tabulate import tabulate

    ids = [place for place, kind in enumerate(table.dtypes) if kind == "object"]
    lines = table.itertuples(index=False)
    print(tabulate(lines, list(table), floatfmt=".3f", disable_numparse=ids), end="\n\n")
