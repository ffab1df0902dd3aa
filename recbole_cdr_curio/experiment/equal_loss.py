"""What diversity each method buys for the same loss of precision, read off its sweep."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from recbole_cdr_curio.core.rows import Floats
from recbole_cdr_curio.experiment.comparison import Column, Comparison
from recbole_cdr_curio.experiment.tables import (
    Cell,
    Heading,
    ReportTable,
    column_name,
    heading,
    metric_name,
    version_notes,
)


def at_precision(curve: Floats, precision: float) -> Floats | None:
    """The point where `curve`, whose first column is precision, first falls below `precision`."""
    for before, after in pairwise(curve):
        if before[0] >= precision > after[0]:
            return before + (after - before) * (before[0] - precision) / (before[0] - after[0])
    return None


def equal_loss_tables(comparison: Comparison) -> Iterator[ReportTable]:
    for precision, diversity in comparison.trade_offs():
        header = [Heading(f"Loss of {column_name(comparison, precision)}"), Heading("Model")]
        header += [heading(comparison, domain, metric_name(name)) for domain, name in diversity]
        if body := list(_lines(comparison, [precision, *diversity])):
            note = (
                f"Change against {comparison.reference}, interpolated where each sweep first loses "
                "that share of the precision on test rows. It describes the curves, and chooses "
                "no setting."
            )
            title = f"{comparison.title}, at equal loss of precision"
            notes = [*version_notes(line.outcome for line in comparison.lines), note]
            yield ReportTable(title, header, body, notes, 2)


def _lines(comparison: Comparison, columns: list[Column]) -> Iterator[list[Cell]]:
    curves = {
        label: np.array([[line.mean.get(column, np.nan) for column in columns] for line in lines])
        for label, lines in comparison.by_model.items()
    }
    base = curves.pop(comparison.reference)[0]
    for loss in comparison.plan.precision_losses:
        for label, curve in curves.items():
            if len(curve) > 1:
                point = at_precision(np.vstack([base, curve]), (1 - loss) * base[0])
                texts = ["not reached"] * (len(base) - 1)
                if point is not None:
                    pairs = zip(point[1:], base[1:], strict=True)
                    texts = [f"{new / old - 1:+.1%}" if old > 0 else "" for new, old in pairs]
                yield [Cell(text) for text in (f"{100 * loss:g}%", label, *texts)]
