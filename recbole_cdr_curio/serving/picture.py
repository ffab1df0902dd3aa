"""One user's stimuli, curve and list, drawn."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.io.output import replacing_output

if TYPE_CHECKING:
    from recbole_cdr_curio.serving.explaining import Reasons

FORMATS = ("png", "svg", "pdf", "jpg")
ROWS_SHOWN, ID_LENGTH = 20, 24
LINE_LENGTH = 125  # characters across the table, beyond which its type shrinks
MARGIN = 0.1  # of the stimulus axis, around the histogram and the items
BARS, CURVE, ITEMS = "#c5d5e6", "#1f4e79", "#d9621e"
# Ids are text, even with dollar signs in them.
STYLE: Any = {"text.parse_math": False, "text.usetex": False, "font.size": 10}
BELOW: Any = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.14), "frameon": False}


def draw(reasons: "Reasons", path: Path) -> None:
    kind = path.suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise ConfigError(f"{path}: a picture's name must end in .{', .'.join(FORMATS)}.")
    shown = reasons.table.head(ROWS_SHOWN)
    heights = [4.2, 0.26 * (len(shown) + 1)]
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the printed table has the ids
        figure = Figure(figsize=(11, sum(heights) + 0.8), dpi=130, layout="constrained")
        grid = figure.add_gridspec(2, height_ratios=heights)
        above, below = (figure.add_subfigure(grid[row]) for row in range(2))
        if reasons.signals is not None:
            left, right = above.subplots(1, 2, width_ratios=[3, 2])
            _curve(left, reasons, shown)
            _signals(right, reasons.signals.head(ROWS_SHOWN))
        elif reasons.contributions is None or reasons.contributions.empty:
            _curve(above.subplots(), reasons, shown)
        else:
            left, right = above.subplots(1, 2, width_ratios=[3, 1])
            _curve(left, reasons, shown)
            _contributions(right, reasons.contributions)
        _table(below.subplots(), shown)
        stage = "not re-ranked" if reasons.method == "none" else f"re-ranked by {reasons.method}"
        who = f"User {_short(reasons.user)} in {reasons.domain}"
        figure.suptitle(f"{who}: {reasons.model}, {stage}", fontweight="bold")
        with replacing_output(path) as draft:
            figure.savefig(draft, format=kind)


def _curve(axes: Axes, reasons: "Reasons", shown: pd.DataFrame) -> None:
    found = reasons.explanation
    width = 0.9 / len(found.bin_centres)
    whose = "everyone's stimuli (thin history)" if found.borrowed else "the history's stimuli"
    bars = axes.bar(found.bin_centres, found.histogram, width, color=BARS)
    stimuli = [*found.bin_centres[found.histogram > 0], *shown["stimulus"]]
    low, high = max(min(stimuli) - MARGIN, 0), min(max(stimuli) + MARGIN, 1)
    axes.set(xlim=(low, high), xlabel="stimulus", ylabel="frequency")

    twin = axes.twinx()
    (line,) = twin.plot(found.curve_stimuli, found.curve, color=CURVE, linewidth=2)
    dots = twin.scatter(
        shown["stimulus"], shown["curiosity"], 45, ITEMS, edgecolors="white", zorder=3
    )
    twin.set_ylabel("curiosity")
    twin.margins(y=0.1)
    axes.margins(y=0.1)
    for threshold, name in zip(
        found.thresholds or (), ("boredom ends", "anxiety begins"), strict=False
    ):
        if low < threshold < high:
            twin.axvline(threshold, color="grey", linestyle=":")
            place: dict[str, Any] = {
                "transform": twin.get_xaxis_transform(),
                "rotation": 90,
                "ha": "right",
            }
            twin.text(threshold, 0.02, name, color="dimgrey", fontsize=8, **place)

    # Items crowd together, so their ranks stand in a row above, each on a thread.
    ordered = shown.sort_values("stimulus")
    gap, middle = 0.035, (ordered["stimulus"].mean() - low) / (high - low)
    first = min(max(middle - gap * len(shown) / 2, gap), 1 - gap * len(shown))
    thread = {"arrowstyle": "-", "color": ITEMS, "linewidth": 0.5, "alpha": 0.6}
    for n, (rank, x, y) in enumerate(ordered[["rank", "stimulus", "curiosity"]].itertuples(False)):
        twin.annotate(
            str(rank),
            (x, y),
            (first + n * gap, 1.02),
            textcoords="axes fraction",
            arrowprops=thread,
            color=ITEMS,
            ha="center",
        )
    labels = [whose, found.curve_name, "recommended, by rank"]
    axes.legend([bars, line, dots], labels, ncols=3 if reasons.signals is None else 2, **BELOW)


def _contributions(axes: Axes, contributions: pd.DataFrame) -> None:
    contributions = contributions.reset_index(drop=True)
    domains = contributions.groupby("domain")
    bars = [axes.barh(rows.index, rows["share"]) for _, rows in domains]
    axes.set_yticks(contributions.index, contributions["item"].map(_short), fontsize=8)
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda share, _: f"{round(100 * share, 10):g}%")
    axes.set_title("History items that count most", fontsize=10)
    axes.set_xlabel("scores lost without it")
    names = [_short(str(domain)) for domain, _ in domains]
    columns = 2 if max(map(len, names)) <= ID_LENGTH / 2 else 1
    axes.legend(bars, names, fontsize=8, ncols=columns, **BELOW)


def _signals(axes: Axes, signals: pd.DataFrame) -> None:
    by_rank = signals.set_axis(range(1, len(signals) + 1))
    by_rank.rename(columns=lambda name: name.replace("_", " ")).plot.barh(stacked=True, ax=axes)
    axes.invert_yaxis()
    axes.axvline(0, color="grey", linewidth=0.8)
    axes.set(ylabel="rank", xlabel="logit, over the mean candidate's")
    axes.legend(fontsize=8, ncols=3, **BELOW)


def _table(axes: Axes, shown: pd.DataFrame) -> None:
    cells = shown.astype(object).map(_cell)
    cells = cells.loc[:, (cells != "").any()]
    cells["move"] = [f"{move:+d}" if move else "0" for move in shown["move"]]
    widths = [max(len(name), cells[name].str.len().max()) + 3 for name in cells]
    axes.axis("off")
    table = axes.table(
        cells.to_numpy().tolist(),
        colLabels=[name.replace("_", " ") for name in cells],
        colWidths=[width / sum(widths) for width in widths],
        cellLoc="center",
        bbox=matplotlib.transforms.Bbox.unit(),
    )
    table.auto_set_font_size(False)
    table.set_fontsize(min(10, 10 * LINE_LENGTH / sum(widths)))
    for (row, _), cell in table.get_celld().items():
        cell.set(edgecolor="white", facecolor=BARS if row == 0 else ("white", "#f2f5f9")[row % 2])


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    return f"{value:.3f}" if isinstance(value, float) else _short(str(value))


def _short(text: str) -> str:
    return text if len(text) <= ID_LENGTH else f"{text[: ID_LENGTH - 1]}…"
