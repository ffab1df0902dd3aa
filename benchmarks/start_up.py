"""How long a small command takes from start to exit, beside importing what it cannot do without.

python -m benchmarks.start_up
"""

import contextlib
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tabulate import tabulate

from benchmarks.made_up import as_frame, long_tail

COMMAND, REPEATS = str(Path(sys.executable).with_name("recbole-curio")), 5
COLUMNS = "--user user_id --item item_id --time timestamp"
CASES = {
    "--help": "argparse",
    f"data import small small.csv {COLUMNS} --replace": "pandas",
    "recommend model --out lists.csv": "torch, pandas",
}


def least_seconds(*words, repeats=REPEATS):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(words, capture_output=True, check=True)
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    lines = []
    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        as_frame(long_tail(200, 100, 2000)).to_csv("small.csv", index=False)
        for words, libraries in CASES.items():
            if words.startswith("recommend"):
                fit = ["fit", "--dataset", "small", "--model", "IFMF", "--out", "model"]
                least_seconds(COMMAND, *fit, repeats=1)
            ours = least_seconds(COMMAND, *words.split())
            floor = least_seconds(sys.executable, "-c", f"import {libraries}")
            lines.append([words.split(" small")[0], ours, libraries, floor, ours / floor])
    print(tabulate(lines, ["command", "s", "import alone", "s", "ratio"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
