"""`recbole-curio fit`: from a data set to an export, in one step."""

import argparse
import logging
import sys
from pathlib import Path
from typing import Any

from recbole_cdr_curio.cli.run import add_config_files, parser_with_settings, read_settings


def add_commands(commands: Any) -> None:
    parser = parser_with_settings(commands, "fit", "choose a model, test it, and export it")
    parser.add_argument("--dataset", "-d", required=True, help="a folder's name in --data_path")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--model", "-m", help="this one, or file.py:Class (default: try a few)")
    parser.add_argument(
        "--like", type=Path, metavar="DIR", help="an export whose model and settings to refit"
    )
    add_config_files(parser)
    parser.add_argument("--data_path", metavar="DIR", help="the folder of data sets")
    parser.set_defaults(handle=_fit)


def _fit(args: argparse.Namespace) -> None:
    from tabulate import tabulate

    from recbole_cdr_curio.plugin.user_models import load_model
    from recbole_cdr_curio.serving import fitting, folder, refreshing
    from recbole_cdr_curio.serving.served import Served

    settings = {"show_progress": False} | read_settings(args.settings, args.model)
    settings |= {"data_path": args.data_path} if args.data_path else {}
    folder.require_replaceable(args.out)
    if args.model:
        load_model(args.model)
    earlier = Served.of(folder.read(args.like)) if args.like else None
    job = fitting.Job(args.dataset, settings, args.config_files or None)

    progress = logging.StreamHandler(sys.stderr)
    fitting.log.addHandler(progress)
    fitting.log.setLevel(logging.INFO)
    try:
        served = refreshing.fit_or_refresh(job, args.model, earlier)
    finally:
        fitting.log.removeHandler(progress)
        fitting.log.setLevel(logging.NOTSET)
    folder.write(args.out, served.contents())
    if served.backtest:
        print(tabulate(served.backtest, headers="keys", floatfmt=".4f"), end="\n\n")
    print(served.report)
    name, n_rows = served.config["model"], len(served.split.train)
    print(f"Exported {name} to {args.out}, fitted on {n_rows:,} rows.")
