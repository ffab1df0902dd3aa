"""Draws the README's plot from the first table of docs/results.md.

python -m benchmarks.plot_backtest
"""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
REFERENCE = "RecentPop"
NAMES = {
    REFERENCE: "Recent best sellers",
    "PopRec": "All-time best sellers",
    "CDRIB + blend": "CDRIB, blended with TrendRank",
}


def main():
    table = re.search(r"(\|.*\n)+", (DOCS / "results.md").read_text(encoding="utf-8"))[0]
    lines = [line.replace("*", "").split("|")[1:3] for line in table.splitlines()[2:]]
    ndcg = {model.split(",")[0].strip(): float(figure) for model, figure in lines}

    figure = Figure(figsize=(7, 2.9), layout="constrained")
    axes = figure.subplots()
    colours = ["#d9822b" if model == REFERENCE else "#3b6ea5" for model in ndcg]
    bars = axes.barh([NAMES.get(model, model) for model in ndcg], ndcg.values(), color=colours)
    axes.bar_label(bars, fmt="%.2f", padding=3)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("NDCG@10, in percent")
    axes.set_title("The next two months of Amazon Beauty and Electronics", loc="left", size=11)
    figure.savefig(DOCS / "backtest.png", dpi=110)


if __name__ == "__main__":
    main()
