"""Accuracy for users whom the model has never seen, served from their history with no retraining.

    python -m benchmarks.fold_in [--dataset ml-100k-pair] [--models CDRIB DisenCDR] [--seeds 3]

A share of the test users is deleted from every part of a copy of the data set. A model trained on
the copy serves them by `recommend_from_history`, from the rows that the evaluator would know.
Beside it stand the model that was trained with them, and popularity. All rank the whole domain
against the same test rows; a figure is the mean over domains and seeds.
"""

import argparse
import contextlib
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from recbole_cdr_curio import Recommender
from recbole_cdr_curio.core.rows import Rows
from recbole_cdr_curio.core.split import PHASES, Split
from recbole_cdr_curio.evaluation.held_out import held_out
from recbole_cdr_curio.plugin.registry import MODEL_DEFAULTS
from recbole_cdr_curio.serving import export
from tests.support import Run, prepare, write_pair

K = 10
FULL_RANKING = {
    "sampled_candidates": None,
    "use_gpu": True,
    "valid_metric": "NDCG@10",
    "state": "error",
}


def raw(split: Split, rows: Rows) -> pd.DataFrame:
    roles = np.array([domain.role for domain in split.domains])[
        split.catalogue.domain_index(rows.item)
    ]
    ids = {"user": split.raw_users[rows.user], "item": split.catalogue.raw_ids[rows.item]}
    return pd.DataFrame(rows.columns() | ids | {"domain": roles})


def without(split: Split, absent: np.ndarray, name: str) -> dict[str, Any]:
    """Settings for a copy of the split that lacks those users."""
    fields = {"user": "user_id", "item": "item_id", "time": "timestamp"}
    stays = ~np.isin(split.rows.user, absent)
    parts = {phase: split.rows[split.in_phase(phase) & stays] for phase in PHASES}
    frames = {
        domain.name: {
            phase: raw(split, rows.within(domain)).drop(columns="domain").rename(columns=fields)
            for phase, rows in parts.items()
        }
        for domain in split.domains
    }
    return write_pair(Path("copies"), frames, name)


def trained(run: Run) -> Recommender:
    export(run.fit().trainer.saved_model_file, "export", as_evaluated=True)
    return Recommender.load("export")


def accuracy(lists: pd.DataFrame, truth: pd.DataFrame) -> dict[str, float]:
    hits, wanted = lists.merge(truth, on=["user", "item"]), truth.groupby("user").size()
    gains = (1 / np.log2(hits["rank"] + 1)).groupby(hits["user"]).sum()
    ideal = np.cumsum(1 / np.log2(np.arange(K) + 2))[wanted.clip(upper=K) - 1]
    gains = gains.reindex(wanted.index, fill_value=0)
    return {f"NDCG@{K}": (gains / ideal).mean(), f"Hit@{K}": (gains > 0).mean()}


def measure(model: str, args: argparse.Namespace, seed: int) -> list[dict[str, Any]]:
    settings = FULL_RANKING | {
        "seed": seed,
        "epochs": args.epochs or MODEL_DEFAULTS[model]["epochs"],
    }
    run = prepare(model, settings, dataset=args.dataset, data_path=str(args.data_path))
    split, tested = run.split, np.unique(run.split.test.user)
    absent = np.random.default_rng(seed).choice(
        tested, round(args.share * len(tested)), replace=False
    )
    known = split.histories("test").rows
    history = raw(split, known[np.isin(known.user, absent)])
    copy = without(split, absent, f"{model}{seed}")
    with_them = trained(run)
    newcomers = trained(prepare(model, copy, settings))
    popular = trained(prepare("PopRec", copy, FULL_RANKING))

    lines = []
    for part in held_out(split, "test", run.config["device"]):
        truth = raw(split, part.rows[part.is_evaluated & np.isin(part.rows.user, absent)])
        role = part.domain.role
        ways = {
            "trained with them": with_them.recommend(truth["user"], K, role),
            "folded in": newcomers.recommend_from_history(history, K, role),
            "popularity": popular.recommend_from_history(history, K, role),
        }
        lines += [{"model": model, "served": way, **accuracy(ways[way], truth)} for way in ways]
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="ml-100k-pair")
    parser.add_argument("--data_path", type=Path, default=Path("dataset"))
    parser.add_argument("--models", nargs="+", default=["CDRIB", "DisenCDR"])
    parser.add_argument("--share", type=float, default=0.2, help="of the test users, kept out")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epochs", type=int, help="at most (default: the model's own)")
    args, lines = parser.parse_args(), []
    del sys.argv[1:]  # RecBole would read them too

    args.data_path = args.data_path.resolve()
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for model in args.models:
            for seed in range(args.seeds):
                lines += measure(model, args, seed)
    table = pd.DataFrame(lines).groupby(["model", "served"], sort=False).mean()
    print(table.round(4).to_string())


if __name__ == "__main__":
    main()
