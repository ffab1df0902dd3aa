"""`recbole-curio demo`: CDRIB beside popularity, on data that needs no download."""

import argparse
from typing import Any

DATASET = "ml-100k-pair"
METRICS = ("hit@10", "ndcg@10", "recall@10")


def add_commands(commands: Any) -> None:
    summary = f"train CDRIB on {DATASET} and set it beside popularity"
    parser = commands.add_parser("demo", help=summary, description=summary)
    parser.set_defaults(handle=_demo)


def _demo(args: argparse.Namespace) -> None:
    from recbole.quick_start import run_recbole
    from tabulate import tabulate

    from recbole_cdr_curio.core.defaults import defaults

    quiet = {"console": "brief", "show_progress": False}
    runs = {model: run_recbole(model, DATASET, config_dict=quiet) for model in ("CDRIB", "PopRec")}
    results = {model: run["test_result"] for model, run in runs.items()}
    source, target = defaults("published")[DATASET]["genres"]
    directions = {"target": f"{source} -> {target}", "source": f"{target} -> {source}"}
    lines = [
        [direction, model, *(result[f"{role}_{metric}"] for metric in METRICS)]
        for role, direction in directions.items()
        for model, result in results.items()
    ]
    print("\nFilms for users who are new to a genre, from what they watched in the other:\n")
    print(tabulate(lines, headers=["direction", "model", *METRICS], floatfmt=".4f"))
