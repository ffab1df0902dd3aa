"""What the report's charts show, apart from how they are drawn."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from recbole_cdr_curio.experiment.comparison import Column, Comparison, Line, is_better_low
from recbole_cdr_curio.experiment.execution import ALL_ROWS, OVERLAP
from recbole_cdr_curio.experiment.layers import describe
from recbole_cdr_curio.experiment.tables import column_name, version_notes

HISTORY_GROUPS = 5
OVERLAP_OF_MANY = ("this domain only", "this and others", "others only")

Point = tuple[Any, float]
Series = tuple[str, str]  # a model's label, which picks the colour, and the name in the legend


@dataclass(frozen=True)
class Panel:
    x_label: str
    y_label: str
    series: dict[Series, list[Point]]


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    panels: list[Panel]
    warning: str = ""  # drawn into the picture, which may be copied out on its own


def charts_of(comparison: Comparison) -> list[Chart]:
    keys = dict.fromkeys(key for line in comparison.lines for key in line.outcome.row.variant)
    charts = [
        _trade_off(comparison),
        *(_sweep(comparison, comparison.lines, key, f"By {key}") for key in keys),
        _by_history(comparison),
        _by_overlap(comparison),
    ]
    return [_marked(chart, [comparison]) for chart in charts if chart.panels]


def condition_charts(compared: list[Comparison]) -> list[Chart]:
    """A sweep such as that of `overlap_ratio` runs across tables."""
    groups = defaultdict(list)
    for each in compared:
        row = each.lines[0].outcome.row
        for key in row.condition:
            where = row.dataset if each.rows == ALL_ROWS else f"{row.dataset}, {each.rows}"
            groups[f"{where}: by {key}", key].append(each)
    charts = [
        _marked(_sweep(group[0], [e for each in group for e in each.lines], key, title), group)
        for (title, key), group in groups.items()
        if not all(each.is_repeat for each in group)
    ]
    return [chart for chart in charts if chart.panels]


def _marked(chart: Chart, sources: list[Comparison]) -> Chart:
    notes = version_notes(line.outcome for each in sources for line in each.lines)
    return replace(chart, warning=" ".join(notes))


def _trade_off(comparison: Comparison) -> Chart:
    panels = []
    for precision, diversity in comparison.trade_offs():
        for column in diversity:
            series = {
                (label, label): [(e.mean[column], e.mean[precision]) for e in measured]
                for label, lines in comparison.by_model.items()
                if (measured := [e for e in lines if {column, precision} <= e.mean.keys()])
            }
            side = "lower" if is_better_low(column[1]) else "higher"
            x_label = f"{column_name(comparison, column)} ({side} is better)"
            panels.append(Panel(x_label, column_name(comparison, precision), series))
    return Chart("Accuracy against diversity", "A line joins one model's swept values.", panels)


def _sweep(comparison: Comparison, lines: list[Line], key: str, title: str) -> Chart:
    panels = []
    for column in comparison.columns:
        series = defaultdict(list)
        for line in lines:
            row = line.outcome.row
            others = row.condition | row.variant
            if key in others and column in line.mean:
                point = (others.pop(key), line.mean[column])
                name = f"{row.model} ({describe(others)})" if others else row.model
                series[row.model, name].append(point)
        if any(len(points) > 1 for points in series.values()):
            panels.append(Panel(key, column_name(comparison, column), dict(series)))
    return Chart(title, "Means over seeds.", panels)


def _by_history(comparison: Comparison) -> Chart:
    panels = []
    for column, users in _accuracy_by_user(comparison):
        history = next(iter(users.values()))["history"]
        shares = np.linspace(0, 1, HISTORY_GROUPS + 1)[1:]
        highs = np.unique(np.quantile(history, shares, method="lower"))
        if len(highs) == 1:  # most users have the longest history
            highs = np.unique([history.min(), *highs])
        bounds = zip([history.min(), *(highs[:-1] + 1)], highs, strict=True)
        names = [f"{low}-{high}" if low < high else str(high) for low, high in bounds]
        groups = pd.cut(history, [-1, *highs], labels=names)
        panels += _grouped(comparison, column, users, groups, "training rows of the user")
    caption = "Test users in groups of about equal size. A swept model shows its first row."
    return Chart("Accuracy by history length", caption, panels)


def _by_overlap(comparison: Comparison) -> Chart:
    panels = []
    for column, users in _accuracy_by_user(comparison, apart=True):
        groups = next(iter(users.values()))["overlap"].astype(pd.CategoricalDtype(OVERLAP))
        if len(comparison.audit["name"]) > 2:
            groups = groups.cat.rename_categories(OVERLAP_OF_MANY)
        label = "where the user has training rows"
        panels += _grouped(comparison, column, users, groups, label)
    return Chart("Accuracy by overlap", "A swept model shows its first row.", panels)


def _accuracy_by_user(
    comparison: Comparison, apart: bool = False
) -> Iterator[tuple[Column, dict[Series, Any]]]:
    """With `apart`, the mean over all lists comes with a line for each user in each domain."""
    firsts = {(label, lines[0].name): lines[0] for label, lines in comparison.by_model.items()}
    for domain in comparison.domains:
        for column in comparison.accuracy(domain)[:1]:
            users = {
                series: line.users.drop(domain)
                if apart and domain == comparison.pooled
                else line.users.loc[domain]
                for series, line in firsts.items()
                if column in line.mean and column[1] in line.users
            }
            if users:
                yield column, users


def _grouped(
    comparison: Comparison, column: Column, users: dict[Series, Any], groups: pd.Series, label: str
) -> list[Panel]:
    people = pd.Series(groups.index.get_level_values("user"), groups.index)
    sizes, series = people.groupby(groups, observed=True).nunique(), {}
    for name, table in users.items():
        sums = (table[column[1]] * table["lists"]).groupby(groups, observed=True).sum()
        means = sums / table["lists"].groupby(groups, observed=True).sum()
        series[name] = [(f"{group}\n{sizes[group]:,} users", y) for group, y in means.items()]
    return [Panel(label, column_name(comparison, column), series)] if groups.nunique() > 1 else []
