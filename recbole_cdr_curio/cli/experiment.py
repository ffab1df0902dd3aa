"""`recbole-curio benchmark` and `tune`. Their libraries are imported only when they run."""

import argparse
import sys
from pathlib import Path
from typing import Any

from recbole_cdr_curio.cli.run import add_config_files, parser_with_settings, read_settings
from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import ConfigError


def add_commands(commands: Any) -> None:
    summary = "compare models over data sets, seeds and swept settings"
    parser = parser_with_settings(commands, "benchmark", summary)
    parser.add_argument("plan", type=Path, metavar="PLAN.yaml")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="runs and tables")
    parser.add_argument("--data_path", type=Path, metavar="DIR", help="the folder of data sets")
    parser.add_argument("--jobs", type=int, help="worker processes; 0 runs in this one")
    for name in ("models", "datasets"):
        parser.add_argument(f"--{name}", nargs="+", default=[], metavar="LABEL", help="only these")
    parser.add_argument(
        "--cached", action="store_true", help="run nothing; show stored results, of any version"
    )
    parser.set_defaults(handle=_benchmark)

    summary = "search for a model's settings on validation rows"
    parser = parser_with_settings(commands, "tune", summary)
    parser.add_argument("--model", "-m", required=True, help="a name, or file.py:Class")
    parser.add_argument("--dataset", "-d", required=True, help="a folder's name in --data_path")
    parser.add_argument("--space", type=Path, required=True, metavar="FILE", help="what to search")
    parser.add_argument("--out", type=Path, required=True, metavar="BEST.yaml", help="for `run`")
    add_config_files(parser)
    parser.add_argument("--data_path", type=Path, metavar="DIR", help="the folder of data sets")
    parser.add_argument(
        "--trials", type=int, default=defaults("tune")["trials"], help="earlier ones included"
    )
    parser.set_defaults(handle=_tune)


def _overrides(args: argparse.Namespace) -> dict[str, str]:
    located = {"data_path": str(args.data_path.resolve())} if args.data_path else {}
    return read_settings(args.settings) | located


def _benchmark(args: argparse.Namespace) -> int:
    from recbole_cdr_curio.experiment.benchmark import complete, outcome_of
    from recbole_cdr_curio.experiment.grid import rows_of
    from recbole_cdr_curio.experiment.other_versions import with_other_versions
    from recbole_cdr_curio.experiment.plan import Plan
    from recbole_cdr_curio.experiment.report import write_report
    from recbole_cdr_curio.experiment.store import Store

    plan = Plan.read(args.plan).only(args.models, args.datasets)
    if args.jobs is not None:
        if args.jobs < 0:
            raise ConfigError(f"--jobs is {args.jobs}; give 0 or more.")
        plan = plan.model_copy(update={"jobs": args.jobs, "scheduler": None})
    rows, store = rows_of(plan, _overrides(args)), Store(args.out.resolve())
    store.folder.mkdir(parents=True, exist_ok=True)
    if not args.cached:
        complete(plan, rows, store)
    outcomes = [outcome_of(row, store) for row in rows]
    if args.cached:
        outcomes = with_other_versions(outcomes, store)
    print(write_report(plan, outcomes, store))
    print(f"Wrote the tables and report.html to {args.out}.")
    if unfinished := sum(len(outcome.unfinished) for outcome in outcomes):
        advice = f"Run the command {'without --cached' if args.cached else 'again'} to try them"
        print(f"error: no result for {unfinished} of the runs. {advice}.", file=sys.stderr)
    return int(unfinished > 0)


def _tune(args: argparse.Namespace) -> None:
    from recbole_cdr_curio.experiment.layers import overlay, read_yaml
    from recbole_cdr_curio.experiment.space import Space
    from recbole_cdr_curio.experiment.tuning import Search

    files = list(map(Path, args.config_files))
    if args.out.resolve() in map(Path.resolve, [args.space, *files]):
        raise ConfigError(f"--out would replace {args.out}, which is an input. Name another file.")
    if args.trials < 1:
        raise ConfigError(f"--trials is {args.trials}; give 1 or more.")
    fixed = overlay(*map(read_yaml, files), _overrides(args))
    search = Search(args.model, args.dataset, fixed, Space.read(args.space), args.out)
    print(*search.run(args.trials), sep="\n")
