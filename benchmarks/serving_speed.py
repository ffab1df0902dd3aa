"""Time to serve one user and everyone from an export, beside implicit's `recommend`.

    python -m benchmarks.serving_speed [--items 40000] [--users 10000] [--rows 400000]

The data is made up, with a long tail. implicit gets IFMF's vectors and the same rows to leave out,
and returns arrays of numbers, where `Recommender` returns a table of raw ids.
"""

import argparse
import contextlib
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from benchmarks.common import seconds
from benchmarks.made_up import as_frame, long_tail
from recbole_cdr_curio import Recommender
from recbole_cdr_curio.plugin.trained import Trained
from recbole_cdr_curio.serving import folder
from recbole_cdr_curio.serving.served import Served
from tests.support import prepare, write_single

K, SINGLE_CALLS, REPEATS = 10, 200, 3
FACTORS = {"embedding_size": 64, "iterations": 3}
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "IFMF": ("IFMF", FACTORS),
    "secm": ("IFMF", FACTORS | {"rerank.method": "secm"}),
    "adaptive": ("IFMF", FACTORS | {"rerank.method": "adaptive"}),
    "GraphBridge": ("GraphBridge", {}),
}


def served(model: str, settings: dict[str, Any]) -> Served:
    """Trained on nearly every row; GraphBridge keeps its first settings, with four hops."""
    run = prepare(model, settings, eval_args={"split": {"RS": [0.998, 0.001, 0.001]}}).build()
    if model in ("IFMF", "TrendRank"):
        run.model.solve()
    stages = Trained(run.config, run.model, run.dataset).stages()
    return Served({"model": model}, run.split, run.model.scorer(), stages, refitted=True)


def timings(recommend: Callable[[Any], Any], users: np.ndarray, batch: int) -> dict[str, float]:
    recommend(users[0])
    single = 1000 * np.array([seconds(recommend, user) for user in users[:SINGLE_CALLS]])
    best = min(seconds(recommend, users[:batch]) for _ in range(REPEATS))
    return {
        "one user, ms": np.median(single),
        "95th percentile": np.percentile(single, 95),
        "users a second": len(users[:batch]) / best,
    }


def implicit_recommend(scorer: Any, split: Any) -> Callable[[Any], np.ndarray]:
    """implicit's lists from the target's items, for users by their numbers."""
    with threadpool_limits(1, "blas"):  # or its constructor warns
        model = AlternatingLeastSquares()
    target = split.domains[-1]
    model.user_factors, model.item_factors = scorer.users[-1].numpy(), scorer.items[-1].numpy()
    seen = csr_matrix(split.matrix(split.had("test").rows)[:, target.items])
    return lambda numbers: target.start + model.recommend(numbers, seen[numbers], N=K)[0]


def implicit_timings(source: Served, users: np.ndarray, ours: Recommender) -> dict[str, float]:
    recommend, split = implicit_recommend(source.scorer, source.split), source.split
    sample = users[:SINGLE_CALLS]
    same = (
        split.catalogue.raw_ids[recommend(sample)].ravel()
        == ours.recommend(split.raw_users[sample])["item"]
    )
    print(f"{same.mean():.1%} of implicit's places hold the same item as ours.")
    tries = [timings(recommend, users, len(users))]
    with threadpool_limits(1, "blas"):  # as implicit advises; the better of the two counts
        tries.append(timings(recommend, users, len(users)))
    return max(tries, key=lambda figures: figures["users a second"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"items": 40_000, "users": 10_000, "rows": 400_000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    args, lines = parser.parse_args(), []
    del sys.argv[1:]  # RecBole would read them too

    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        data = write_single(Path("data"), as_frame(long_tail(args.users, args.items, args.rows)))
        for name in args.cases:
            source = served(CASES[name][0], data | CASES[name][1])
            folder.write(Path("export"), source.contents())
            loading = seconds(Recommender.load, "export")
            recommender = Recommender.load("export")
            users = np.random.default_rng(0).permutation(np.arange(1, source.split.n_users))
            batch = len(users) if name == "IFMF" else 1000
            figures = timings(recommender.recommend, source.split.raw_users[users], batch)
            lines.append({"case": name, **figures, "load, s": loading})
            if name == "IFMF":
                lines.append({"case": "implicit", **implicit_timings(source, users, recommender)})
    print(tabulate(lines, "keys", floatfmt=("", ".2f", ".2f", ",.0f", ".2f")))


if __name__ == "__main__":
    main()
