"""`recbole-curio export`, `recommend`, `similar` and `explain`."""

import argparse
from pathlib import Path
from typing import Any

from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import ConfigError

TABLES = ".csv, .tsv, .csv.gz, .parquet or .xlsx"
REQUEST_FLAGS = ("domain", "history", "time_format", "new_domains", "items", "new_items")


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

    parser = _add_reader(commands, "recommend", "write lists from an export", TABLES)
    _add_domains(parser, "a pair's target, or else all")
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
    parser.add_argument(
        "--new-domains",
        action="store_true",
        help="one list a user, from the domains in which they have no row",
    )
    parser.add_argument("--items", type=Path, metavar="FILE", help="a table of newer products")
    parser.add_argument(
        "--new-items", type=int, metavar="N", help="places to keep for products with no rows"
    )
    parser.add_argument("--time-format", metavar="FORMAT", help="of dates, such as %%d/%%m/%%Y")
    parser.add_argument("--encoding", metavar="NAME", help="of the files read (default: utf-8)")
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="of a Dask cluster to spread the users over; --out is then a folder of Parquet parts",
    )
    parser.set_defaults(handle=_recommend)

    parser = _add_reader(commands, "similar", "write what each item's buyers also bought", TABLES)
    _add_domains(parser, "each item's own")
    parser.add_argument("--from", dest="origin", metavar="NAME", help="this domain's items only")
    parser.set_defaults(handle=_similar)

    parser = _add_reader(commands, "explain", "draw why a user gets their list", ".png, .svg, .pdf")
    parser.add_argument("--domain", metavar="NAME", help="of the list (default: the last)")
    parser.add_argument("--user", required=True, metavar="ID")
    parser.set_defaults(handle=_explain)


def _add_reader(commands: Any, name: str, summary: str, formats: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.add_argument("folder", type=Path, metavar="DIR", help="an export")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help=formats)
    parser.add_argument(
        "--top",
        type=int,
        default=defaults("serving")["top"],
        metavar="K",
        help="items a list (default: %(default)s)",
    )
    _add_model(parser)
    return parser


def _add_domains(parser: argparse.ArgumentParser, default: str) -> None:
    summary = f'to draw from; give it again for more, or "all" (default: {default})'
    parser.add_argument("--domain", action="append", metavar="NAME", help=summary)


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


def _require_writable(args: argparse.Namespace, *inputs: Path | None) -> None:
    from recbole_cdr_curio.io.output import writer_for
    from recbole_cdr_curio.serving.folder import FILES, MANIFEST

    exported = [args.folder / name for name in (MANIFEST, *FILES)]
    if args.out.resolve() in [path.resolve() for path in (*inputs, *exported) if path]:
        raise ConfigError(f"{args.out} is also an input, and would be lost. Give another --out.")
    writer_for(args.out)


def _similar(args: argparse.Namespace) -> None:
    _require_writable(args)
    count = _load(args).write_similar(args.out, args.top, args.domain, args.origin)
    print(f"Wrote {count:,} lists to {args.out}.")


def _recommend(args: argparse.Namespace) -> None:
    if not args.scheduler:
        _require_writable(args, args.users, args.history, args.allow, args.block, args.items)
    recommender = _load(args)
    reader = recommender.reader
    reader.encoding = args.encoding
    options = {
        "users": reader.column(args.users, "user"),
        "k": args.top,
        **{name: reader.column(getattr(args, name), "item") for name in ("allow", "block")},
        **{name: getattr(args, name) for name in REQUEST_FLAGS},
    }
    if args.scheduler:
        from recbole_cdr_curio.serving.cluster import Job, write_parts

        job = Job.of(args.folder, options, args.encoding, args.model)
        counts = write_parts(job, recommender.request(**options), args.scheduler, args.out)
    else:
        counts = recommender.write(args.out, **options)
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
    if reasons.signals is not None:
        print("What each group of signals adds to an item's logit, over the mean candidate's:")
        _print(reasons.signals.reset_index())
    print(f"Wrote {args.out}.")


def _print(table: Any) -> None:
    from tabulate import tabulate

    ids = [place for place, kind in enumerate(table.dtypes) if kind == "object"]
    lines = table.itertuples(index=False)
    print(tabulate(lines, list(table), floatfmt=".3f", disable_numparse=ids), end="\n\n")
