"""Time `data import` beside a plain pandas script, and `read_atomic` beside RecBole's reading.

python -m benchmarks.import_speed [--rows 10000000] [--dates] [--no-baseline]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.common import seconds
from recbole_cdr_curio.data.importing import Sources, import_set
from recbole_cdr_curio.io.atomic import read_atomic

COLUMNS = ["user", "item", "rating", "time"]


def write_log(path: Path, n_rows: int, dates: bool) -> None:
    random = np.random.default_rng(0)

    def ids(prefix: str, count: int) -> pa.Array:
        numbers = pa.array(random.integers(count, size=n_rows)).cast(pa.string())
        return pc.binary_join_element_wise(prefix, numbers, "")

    times = random.integers(1_400_000_000, 1_700_000_000, n_rows)
    columns = [
        ids("customer-", n_rows // 20),
        ids("sku-", 40_000),
        random.integers(1, 6, n_rows),
        times.astype("M8[s]") if dates else times,
    ]
    pa.csv.write_csv(pa.table(columns, COLUMNS), path, pa.csv.WriteOptions(quoting_style="none"))


def import_with_pandas(log: Path, out: Path, dates: bool) -> None:
    """The same merge, with the dialect known and no checks."""
    rows = pd.read_csv(log, dtype={"user": str, "item": str}, keep_default_na=False)
    if dates:
        rows["time"] = pd.to_datetime(rows["time"]).astype("int64") // 10**9
    rows.drop_duplicates(["user", "item", "time"], keep="last").to_csv(out, sep="\t", index=False)


def read_as_recbole(path: Path) -> None:
    """The call in RecBole's `Dataset._load_feat`."""
    types = {"user_id:token": str, "item_id:token": str}
    types |= {"rating:float": np.float64, "timestamp:float": np.float64}
    pd.read_csv(path, delimiter="\t", usecols=list(types), dtype=types, engine="python")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--dates", action="store_true", help="ISO dates in place of Unix times")
    parser.add_argument("--no-baseline", action="store_true")
    args = parser.parse_args()

    with TemporaryDirectory() as name:
        folder = Path(name)
        log, inter = folder / "log.csv", folder / "shop" / "shop.inter"
        write_log(log, args.rows, args.dates)
        sources = Sources([log], {role: [role] for role in COLUMNS})
        contests = {
            "import": (
                lambda: import_set("shop", folder, sources),
                lambda: import_with_pandas(log, folder / "plain.inter", args.dates),
            ),
            "read": (
                lambda: read_atomic(inter, id_fields=["user_id", "item_id"]),
                lambda: read_as_recbole(inter),
            ),
        }
        for job, (ours, baseline) in contests.items():
            taken = seconds(ours)
            line = f"{job} {args.rows:,} rows: {taken:.1f} s"
            if not args.no_baseline:
                other = seconds(baseline)
                line += f"; baseline {other:.1f} s, {other / taken:.1f} times as long"
            print(line, flush=True)


if __name__ == "__main__":
    main()
