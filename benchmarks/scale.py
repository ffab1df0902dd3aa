"""Whole commands on made-up rows at growing sizes, with lists for every user.

    python -m benchmarks.scale --model GraphBridge [--rows 100000 1000000 10000000]
    python -m benchmarks.scale --model CDRIB --rows 5000000 --run --epochs=1

There are two domains, a user for every 10 rows and an item for every 50. TrendRank's rows have
times. Each command is a process of its own, timed from when its libraries are loaded.
"""

import argparse
import contextlib
import json
import subprocess
import sys
from tempfile import TemporaryDirectory

import pandas as pd
from tabulate import tabulate

from benchmarks.made_up import long_tail

TIMED = """
import json, sys, time
from recbole_cdr_curio.cli.main import main
import recbole_cdr_curio.serving
if sys.argv[1] in ("run", "fit"):
    import recbole.quick_start
start = time.perf_counter()
assert main(sys.argv[1:]) == 0
status = dict(line.split(":") for line in open("/proc/self/status"))
print(json.dumps([time.perf_counter() - start, int(status["VmHWM"].split()[0]) / 1e6]))
"""


def timed(*words):
    """Seconds, and the peak of memory in GB."""
    done = subprocess.run([sys.executable, "-c", TIMED, *words], stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def write_orders(n_rows):
    rows = pd.DataFrame(long_tail(n_rows // 10, n_rows // 50, n_rows).columns())
    rows["domain"] = (rows["item"] % 2).map({0: "a", 1: "b"})
    rows.astype({"time": int}).to_parquet("orders.parquet")


def commands(model, only_run, settings):
    columns = ["user", "item", "domain", *["time"] * (model == "TrendRank")]
    flags = [word for name in columns for word in (f"--{name}", name)]
    yield "data import", ["data", "import", "made-up", "orders.parquet", *flags]
    job = ["--model", model, "--dataset", "made-up", *settings]
    if only_run:
        yield "run", ["run", *job]
    else:
        yield "fit", ["fit", *job, "--out", "model"]
        yield "recommend", ["recommend", "model", "--out", "lists.parquet"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="TrendRank")
    parser.add_argument("--rows", type=int, nargs="+", default=[10**5, 10**6, 10**7])
    parser.add_argument("--run", action="store_true", help="time `run`, not `fit` and the lists")
    (args, settings), lines, before = parser.parse_known_args(), [], {}
    for n_rows in args.rows:
        with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            write_orders(n_rows)
            for name, words in commands(args.model, args.run, settings):
                seconds, memory = timed(*words)
                growth = seconds / before[name] if name in before else None
                lines.append([name, n_rows, seconds, memory, growth])
                before[name] = seconds
                print(f"{name}, {n_rows:,} rows: {seconds:.1f} s, {memory:.1f} GB", file=sys.stderr)
    headers = ["command", "rows", "seconds", "GB", "times the size before"]
    print(tabulate(sorted(lines), headers, floatfmt=".1f", intfmt=","))


if __name__ == "__main__":
    main()
