"""Copies a data set with one thing taken out of it, as a control for docs/results.md.

python -m benchmarks.controls beauty-electronics-next --without order-of-equal-times --out control
"""

import argparse
import shutil
from pathlib import Path

import numpy as np

from recbole_cdr_curio.io.atomic import read_atomic, read_header, write_atomic

CONTROLS = {"order-of-equal-times": "*/*.inter", "words": "*/*.item"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--without", choices=CONTROLS, required=True)
    parser.add_argument("--data_path", type=Path, default=Path("dataset"))
    parser.add_argument("--out", type=Path, required=True, help="a folder of data sets")
    args = parser.parse_args()

    copy = shutil.copytree(args.data_path / args.dataset, args.out / args.dataset)
    generator = np.random.default_rng(0)
    for path in sorted(copy.glob(CONTROLS[args.without])):
        types, table = read_header(path), read_atomic(path)
        if args.without == "words":  # all that is left is which items have a title
            table["title"] = np.arange(len(table)).astype(str)
        else:
            table["timestamp"] = table["timestamp"] + generator.random(len(table))
        write_atomic(path, table, types)


if __name__ == "__main__":
    main()
