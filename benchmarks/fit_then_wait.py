"""`fit` with no flags on the rows before a date, and its lists against what people did afterwards.

python -m benchmarks.fit_then_wait --dataset beauty-electronics --test 2014-05-01 --end 2014-07-01
"""

import argparse
import contextlib
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.scale import timed
from recbole_cdr_curio import Recommender
from recbole_cdr_curio.io.atomic import read_atomic
from recbole_cdr_curio.signals.trends import discounts

K = 10
LIST = ["user", "domain"]
COLUMNS = {"user_id": "user", "item_id": "item", "timestamp": "time"}


def ndcg(lists, later):
    """The mean over each user and domain with a later row. A new item is a miss."""
    hits = lists.merge(later, on=[*LIST, "item"])
    gains = hits.assign(gain=discounts(K)[hits["rank"] - 1]).groupby(LIST)["gain"].sum()
    ideal = later.groupby(LIST).size().map(lambda n: discounts(K)[:n].sum())
    return (gains / ideal).fillna(0).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("dataset", "test", "end"):
        parser.add_argument(f"--{name}", required=True)
    args = parser.parse_args()
    del sys.argv[1:]  # RecBole would read them too

    files = Path("dataset", args.dataset).glob("*/*.inter")
    rows = pd.concat(read_atomic(path).assign(domain=path.stem) for path in files)
    rows = rows.rename(columns=COLUMNS)
    test, end = (pd.Timestamp(date).timestamp() for date in (args.test, args.end))
    earlier = rows[rows["time"] < test]
    is_tested = rows["time"].between(test, end, "left") & rows["user"].isin(earlier["user"])
    later = rows[is_tested].drop_duplicates([*LIST, "item"])

    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        earlier.to_parquet("orders.parquet", index=False)
        flags = (f"--{name}={name}" for name in (*COLUMNS.values(), "domain"))
        timed("data", "import", "earlier", "orders.parquet", *flags)
        for more in ([], ["--like", "model"], ["--model", "RecentPop"]):
            seconds, memory = timed("fit", "--dataset", "earlier", "--out", "model", *more)
            recommender = Recommender.load("model")
            figure = ndcg(recommender.recommend(later["user"].unique(), K, "all"), later)
            print(
                f"{' '.join(['fit', *more])}: {seconds:.0f} s, {memory:.1f} GB; "
                f"{recommender.model}, NDCG@{K} {100 * figure:.2f}"
            )


if __name__ == "__main__":
    main()
