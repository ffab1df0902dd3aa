"""Draws a chart as SVG."""

import io
import math
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recbole_cdr_curio.experiment.charts import Chart, Panel

COLOURS = (
    *("#1f6fb2", "#e0781a", "#22935f", "#c8383d", "#8659b8"),
    *("#8a5a44", "#d763ad", "#5d6670", "#a3a018", "#17a5b8"),
)
MARKERS = "osD^vPX"  # seven against ten colours: no two of seventy models look alike
PANEL_INCHES = (5.6, 3.1)
LEGEND_LINE_INCHES = 0.21
STYLE: Any = {
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "same input, same file",
    "text.parse_math": False,
    "text.usetex": False,
    "font.family": ["DejaVu Sans", "sans-serif"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa3ad",
    "axes.grid": True,
    "grid.color": "#e8ebee",
    "lines.linewidth": 1.5,
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "figure.constrained_layout.h_pad": 0.1,
    "figure.constrained_layout.w_pad": 0.1,
}


def draw(chart: Chart, labels: Sequence[str]) -> str:
    """A model's place among `labels` picks its colour, so that it is the same in every chart."""
    names = list(dict.fromkeys(name for panel in chart.panels for _, name in panel.series))
    across, down = min(len(chart.panels), 2), math.ceil(len(chart.panels) / 2)
    width = PANEL_INCHES[0] * max(across, 1.4)
    legend_columns = max(1, int(13 * width / (max(map(len, names)) + 9)))
    legend = LEGEND_LINE_INCHES * math.ceil(len(names) / legend_columns) + 0.1
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((width, PANEL_INCHES[1] * down + legend), layout="constrained")
        handles: dict[str, Any] = {}
        for place, panel in enumerate(chart.panels, 1):
            handles |= _draw_panel(figure.add_subplot(down, across, place), panel, labels)
        entries = [handles[name] for name in names]
        figure.legend(entries, names, loc="outside lower center", ncols=legend_columns)
        if chart.warning:
            figure.suptitle(chart.warning, fontsize="medium", wrap=True)
        figure.savefig(svg := io.StringIO(), format="svg", metadata={"Date": None})
    return svg.getvalue()


def _draw_panel(axes: Axes, panel: Panel, labels: Sequence[str]) -> dict[str, Any]:
    numeric = all(type(x) in (int, float) for each in panel.series.values() for x, _ in each)
    models, handles = [label for label, _ in panel.series], {}
    for place, ((label, name), points) in enumerate(panel.series.items()):
        number, repeat = labels.index(label), models[:place].count(label)
        lone: dict[str, Any] = {"linewidth": 0, "markersize": 8, "zorder": 3}
        (handles[name],) = axes.plot(
            [x if numeric else str(x) for x, _ in points],
            [y for _, y in points],
            color=COLOURS[number % len(COLOURS)],
            marker=MARKERS[(number + repeat) % len(MARKERS)],
            linestyle=["-", "--", ":", "-."][(repeat + number // len(COLOURS)) % 4],
            **(lone if len(points) == 1 else {}),
        )
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label, xmargin=0.06)
    return handles
