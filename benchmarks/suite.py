"""Time and peak memory of loading, training steps, metrics and re-rankers, at three sizes.

    python -m benchmarks.suite [--rows 30000 300000 3000000] [--only REGEX]

The data is two made-up domains, with a user for every 10 rows and an item for every 20. Each case
runs in a forked process, so its memory is what it adds to the loaded data. Linux only.
"""

import argparse
import contextlib
import multiprocessing
import os
import re
import resource
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import psutil
import torch
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from benchmarks.suite_cases import World, cases

THREADS = torch.get_num_threads()


def measure(case):
    """What `case()` returns, and the megabytes that it added at its peak."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def child():
        with threadpool_limits(THREADS), Path(os.devnull).open("w") as sys.stdout:
            torch.set_num_threads(THREADS)
            before, figures = psutil.Process().memory_info().rss, case()
            peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            sender.send(figures | {"MB": (peak - before) / 2**20})

    process = context.Process(target=child)
    process.start()
    sender.close()
    figures = receiver.recv()  # EOFError, after its traceback, if the case failed
    process.join()
    return figures


def table(results, sizes):
    frame = pd.DataFrame(results).set_index(["feature", "rows"])
    lines = []
    for feature, at in frame.groupby("feature", sort=False):
        at = at.droplevel("feature")
        line = {"feature": feature}
        line |= {f"{rows:,}": f"{at.s[rows]:.3g} s, {at.MB[rows]:.0f} MB" for rows in sizes}
        if len(sizes) > 1:
            time, memory = (at[c][sizes[-1]] / at[c][sizes[-2]] for c in ("s", "MB"))
            line["growth"] = f"{time:.1f}, {memory:.1f}"
        if "baseline" in at and len(known := at.dropna(subset="baseline")):
            last = known.iloc[-1]
            line["faster than"] = f"{last.baseline}: {last.baseline_s / last.s:.1f}"
        lines.append(line)
    return tabulate(lines, "keys", "github")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[30_000, 300_000, 3_000_000])
    parser.add_argument("--only", default="", help="the features to time, as a regular expression")
    args, results = parser.parse_args(), []
    del sys.argv[1:]

    torch.set_num_threads(1)  # a process that has started OpenMP's threads cannot be forked
    torch.optim.Adam([torch.zeros(1)])  # the first one imports 80 MB, which no case should pay for
    for rows in args.rows:
        with (
            TemporaryDirectory() as scratch,
            contextlib.chdir(scratch),
            contextlib.redirect_stdout(sys.stderr),
            threadpool_limits(1),
        ):
            for feature, case in cases(World(rows), wanted=re.compile(args.only).search):
                results.append({"feature": feature, "rows": rows} | measure(case))
                print(results[-1], file=sys.stderr)
    print(table(results, args.rows))


if __name__ == "__main__":
    main()
