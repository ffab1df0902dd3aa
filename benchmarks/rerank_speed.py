"""Time and memory of the re-rankers, beside a plain per-user numpy loop and pyversity.

    python -m benchmarks.rerank_speed [--rows 300000] [--methods secm adaptive] [--baselines]
    python -m benchmarks.rerank_speed --inter ml-1m.inter --baselines

Made-up data has a long tail and a fresh seed, and its users and items grow with its rows. Each
method runs in a process of its own, so that its peak memory (data and imports included) is its own.
The baselines are timed on a sample of users and scaled up.
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pyversity
import torch
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from benchmarks.made_up import long_tail
from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.rows import Histories, Rows
from recbole_cdr_curio.rerank import Candidates, Reranker, RerankSettings
from tests.rerank.oracle import Plain

K, T, SAMPLE = 10, 200, 40


def popular_candidates(rows: Rows, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """For made-up rows, which hold no tastes: T of the 25 T most popular items, mostly the head."""
    head = np.argsort(-np.bincount(rows.item))[: 25 * T]
    gaps = rng.geometric(np.linspace(0.9, 0.06, T), (rows.user.max() + 1, T))
    items = head[(gaps.cumsum(1) - 1) % len(head)]
    return items, -np.sort(-rng.exponential(size=items.shape).astype(np.float32))


def from_file(path: str) -> tuple[Rows, np.ndarray, np.ndarray]:
    """An atomic file of user, item, rating and time, with implicit ALS's candidates."""
    user, item, rating, when = (column for _, column in pd.read_table(path, quoting=3).items())
    rows = Rows(pd.factorize(user)[0], pd.factorize(item)[0], rating.to_numpy(), when.to_numpy())
    matrix = csr_matrix(rows.matrix(user.nunique(), item.nunique()))
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(32, iterations=5)
        model.fit(matrix, show_progress=False)
    items, scores = model.recommend(np.arange(matrix.shape[0]), matrix, N=T)
    return rows, items.astype(np.int64), scores


def run(method: str, rows: Rows, items: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    n_users, n_items = len(items), int(rows.item.max()) + 1
    domain, histories = Domain("items", 0, 0, n_items), Histories.of(rows, n_users)
    tensors = torch.from_numpy(items), torch.from_numpy(scores)
    everyone = Candidates(domain, np.arange(n_users), *tensors, histories)
    marks = [time.perf_counter()]
    reranker = Reranker.fit(RerankSettings.of({"method": method}), rows, n_users, n_items, [domain])
    marks.append(time.perf_counter())
    reranker.calibrate([everyone] * reranker.needs_population, [], K)
    marks.append(time.perf_counter())
    for batch in everyone.blocks(4096):
        reranker.order(batch, K)
    marks.append(time.perf_counter())

    alone = []
    for user in np.linspace(0, n_users - 1, 100, dtype=int):
        batch, start = everyone.take(np.array([user])), time.perf_counter()
        reranker.order(batch, K)
        alone.append(time.perf_counter() - start)
    return {
        **dict(zip(["fit s", "calibrate s", "order s"], np.diff(marks), strict=True)),
        "total s": marks[-1] - marks[0],
        "one user ms": 1000 * np.median(alone),
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def baselines(rows: Rows, items: np.ndarray, scores: np.ndarray) -> list[dict[str, object]]:
    """They hold dense users x items and items x items matrices, so they suit small data only."""
    start = time.perf_counter()
    plain = Plain(rows, len(items), int(rows.item.max()) + 1)
    fit = time.perf_counter() - start
    columns = np.ascontiguousarray(plain.ratings.T, dtype=np.float32)
    short = np.random.default_rng().random((len(columns), 32), dtype=np.float32)
    loops = {"secm, plain loop": lambda user: plain.secm(user, items[user])}
    for strategy in ("mmr", "dpp"):
        for name, vectors in (("training columns", columns), ("32 factors", short)):
            loops[f"{strategy}, pyversity on {name}"] = lambda user, s=strategy, v=vectors: (
                pyversity.diversify(v[items[user]], scores[user], K, s)
            )

    table = []
    for name, loop in loops.items():
        start = time.perf_counter()
        for user in np.linspace(0, len(items) - 1, SAMPLE, dtype=int):
            loop(user)
        each = (time.perf_counter() - start) / SAMPLE
        order, setup = each * len(items), fit if "plain" in name else 0
        figures = {"fit s": setup, "order s": order, "total s": setup + order}
        table.append({"method": name, **figures, "one user ms": 1000 * each})
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=300_000, help="size of the made-up data")
    parser.add_argument("--inter", help="an atomic file to use instead")
    parser.add_argument("--methods", nargs="*", default=["secm", "adaptive", "mmr", "dpp"])
    parser.add_argument("--baselines", action="store_true")
    args = parser.parse_args()

    # Started before the data is made, or each process would inherit this one's peak memory.
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        pool.submit(int).result()
        if args.inter:
            data = from_file(args.inter)
        else:
            rng = np.random.default_rng()
            rows = long_tail(args.rows // 30, args.rows // 25, args.rows)
            data = rows, *popular_candidates(rows, rng)
        table = [{"method": m, **pool.submit(run, m, *data).result()} for m in args.methods]
    print(f"{len(data[0]):,} rows, {len(data[1]):,} users, {data[0].item.max() + 1:,} items")
    print(tabulate(table + (baselines(*data) if args.baselines else []), "keys", floatfmt=".2f"))


if __name__ == "__main__":
    main()
