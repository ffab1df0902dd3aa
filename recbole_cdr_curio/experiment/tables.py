"""What the tables say, apart from any markup."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from statistics import fmean
from typing import NamedTuple

from recbole.evaluator.register import metrics_dict

from recbole_cdr_curio.data.audit import audit_tables
from recbole_cdr_curio.experiment.benchmark import Outcome
from recbole_cdr_curio.experiment.comparison import (
    Column,
    Comparison,
    Line,
    is_better_low,
    is_diversity,
    lists_and_hits,
)
from recbole_cdr_curio.experiment.execution import ALL_ROWS
from recbole_cdr_curio.experiment.layers import describe
from recbole_cdr_curio.experiment.store import FIRST_RELEASE

NOT_SHARES = ("ad", "newness", "averagepopularity", "shannonentropy")
BETTER, WORSE, OTHER_VERSION = "▲", "▼", "†"


@dataclass(frozen=True)
class Cell:
    text: str
    deviation: str = ""
    mark: str = ""
    best: bool = False


class Heading(NamedTuple):
    name: str
    group: str = ""  # the domain that it shares with its neighbours

    def __str__(self) -> str:
        return f"{self.group} {self.name}".strip()


@dataclass(frozen=True)
class ReportTable:
    title: str
    header: list[Heading]
    body: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    text_columns: int = 1  # how many stand at the left; the others hold figures


def metric_name(metric: str) -> str:
    name, at, k = metric.partition("@")
    return f"{metrics_dict[name].__name__}{at}{k}"


def heading(comparison: Comparison, domain: str, name: str) -> Heading:
    is_alone = len(comparison.audit["name"]) == 1
    return Heading(name, "" if is_alone else comparison.domains[domain])


def column_name(comparison: Comparison, column: Column) -> str:
    return str(heading(comparison, column[0], metric_name(column[1])))


def results_table(comparison: Comparison) -> ReportTable:
    lines = comparison.lines
    published = _published(comparison)
    columns = [
        (Heading("Model"), [*(_label(line.outcome) for line in lines), *map(Cell, published)])
    ]
    for domain, metric in comparison.columns:
        cells = _cells(comparison, (domain, metric), list(published.values()))
        columns.append((heading(comparison, domain, metric_name(metric)), cells))
    for domain in dict.fromkeys(domain for domain, _ in comparison.columns):
        columns += _hits(comparison, domain)
    columns.append((Heading("Seeds"), [Cell(str(len(line.by_seed))) for line in lines]))
    if any(len(line.outcome.row.options) > 1 for line in lines):
        columns.append((Heading("Settings tried"), [Cell(str(e.outcome.tried)) for e in lines]))
    columns.append((Heading("Time (s)"), list(map(_time, lines))))
    header, cells_by_column = zip(*columns, strict=True)
    body = list(map(list, zip_longest(*cells_by_column, fillvalue=Cell(""))))
    return ReportTable(comparison.title, list(header), body, list(_notes(comparison)))


def choices_table(comparisons: list[Comparison]) -> ReportTable:
    outcomes = dict.fromkeys(line.outcome for each in comparisons for line in each.lines)
    body = [
        [Cell(o.row.table), _label(o), Cell(describe(o.chosen)), Cell(str(o.tried))]
        for o in outcomes
        if len(o.row.options) > 1
    ]
    header = list(map(Heading, ["Data set", "Model", "Chosen", "Settings tried"]))
    return ReportTable(
        "Settings chosen on validation rows", header, body, version_notes(outcomes), 3
    )


def audit_report(comparison: Comparison) -> Iterator[ReportTable]:
    notes = version_notes(line.outcome for line in comparison.lines)
    for (header, *lines), part in zip(
        audit_tables(comparison.audit), ("", ", in all"), strict=False
    ):
        body = [list(map(Cell, line)) for line in lines]
        title = f"Audit of {comparison.table}{part}"
        yield ReportTable(title, list(map(Heading, header)), body, notes)


def unfinished_table(outcomes: list[Outcome]) -> ReportTable:
    body = [list(map(Cell, each)) for outcome in outcomes for each in outcome.unfinished]
    return ReportTable("Runs with no result", [Heading("Run"), Heading("Reason")], body, [], 2)


def versions_table(outcomes: list[Outcome]) -> ReportTable:
    """Which other version gave which results."""
    made: dict[tuple[str, str], dict[str, None]] = {}
    for each in outcomes:
        if not each.is_current:
            own = each.version == each.row.recipes[0].provenance.version
            version = "Other code of the model itself" if own else each.version
            made.setdefault((version, each.row.dataset), {})[each.row.model] = None
    body = [[*map(Cell, where), Cell(", ".join(models))] for where, models in made.items()]
    notes = ["Today's code may give other figures. Run the command without --cached to get them."]
    if any(version == FIRST_RELEASE for version, _ in made):
        notes.append(
            "The first release did not note its data. Only the numbers of users, items and rows "
            "show that they are the same."
        )
    header = list(map(Heading, ["Version", "Data set", "Models"]))
    return ReportTable(f"{OTHER_VERSION} Results of another version", header, body, notes, 3)


def version_notes(outcomes: Iterable[Outcome]) -> list[str]:
    """For whatever is made from `outcomes`, since it may be copied out on its own."""
    outcomes = list(outcomes)
    other = dict.fromkeys(each.row.model for each in outcomes if not each.is_current)
    which = f": {', '.join(other)}" if any(each.is_current for each in outcomes) else ""
    return [f"{OTHER_VERSION} From another version of the code{which}."] if other else []


def _label(outcome: Outcome) -> Cell:
    return Cell(outcome.row.name if outcome.is_current else f"{outcome.row.name} {OTHER_VERSION}")


def _figure(comparison: Comparison, metric: str, value: float) -> str:
    name = metric.partition("@")[0]
    if name in NOT_SHARES:
        return f"{value:.0f}" if name == "ad" else f"{value:.3f}"
    return f"{100 * value:.2f}" if comparison.plan.percent else f"{value:.4f}"


def _cells(comparison: Comparison, column: Column, published: list[dict[str, float]]) -> list[Cell]:
    (domain, metric), marks = column, _marks(comparison)
    cells = [
        _cell(comparison, e, column, marks.get((e.name, *column), "")) for e in comparison.lines
    ]
    for figures in published:
        plain = figures.get(metric) if domain == comparison.headline else None
        value = figures.get(f"{domain}_{metric}".lower(), plain)
        cells.append(Cell("" if value is None else _figure(comparison, metric, value)))
    return cells


def _hits(comparison: Comparison, domain: str) -> Iterator[tuple[Heading, list[Cell]]]:
    """A column for each k at which accuracy is shown, or else one of the lists alone."""
    counts = [
        lists_and_hits(line.users[line.users.index.get_level_values("domain") == domain])
        for line in comparison.lines
    ]
    depths = dict.fromkeys(metric.partition("@")[2] for _, metric in comparison.accuracy(domain))
    known = [k for k in depths if all(f"hits@{k}" in each for each in counts)]
    for k in known:
        hits = [each[f"hits@{k}"] for each in counts]
        places = 0 if all(count.is_integer() for count in hits) else 1
        texts = [f"{each[f'hits@{k}']:,.{places}f}/{each['lists']:,}" for each in counts]
        yield heading(comparison, domain, f"Hits@{k} / lists"), list(map(Cell, texts))
    if not known:
        yield heading(comparison, domain, "Lists"), [Cell(f"{e['lists']:,}") for e in counts]


def _cell(comparison: Comparison, line: Line, column: Column, mark: str) -> Cell:
    if column not in line.mean:
        return Cell("")
    metric, deviation = column[1], line.by_seed[column].std()
    means = [each.mean[column] for each in comparison.lines if column in each.mean]
    best = min(means) if is_better_low(metric) else max(means)
    text = _figure(comparison, metric, line.mean[column])
    spread = "" if math.isnan(deviation) else _figure(comparison, metric, deviation)
    return Cell(text, spread, mark, len(means) > 1 and text == _figure(comparison, metric, best))


def _marks(comparison: Comparison) -> dict[tuple[str, str, str], str]:
    tests = comparison.tests[comparison.tests["p_holm"] < comparison.plan.significance]
    return {
        (t.model, t.domain, t.metric): WORSE
        if (t.difference > 0) == is_better_low(t.metric)
        else BETTER
        for t in tests.itertuples()
    }


def _time(line: Line) -> Cell:
    seconds = fmean(r["train_seconds"] + r["test_seconds"] for _, r in line.outcome.finished)
    return Cell(f"{seconds:.0f}" if seconds >= 10 else f"{seconds:.1f}")


def _published(comparison: Comparison) -> dict[str, dict[str, float]]:
    given = comparison.plan.published.get(comparison.lines[0].outcome.row.dataset, {})
    return {
        label: {key.lower(): value for key, value in figures.items()}
        for label, figures in given.items()
        if comparison.rows == ALL_ROWS
    }


def _notes(comparison: Comparison) -> Iterator[str]:
    yield from version_notes(line.outcome for line in comparison.lines)
    if len({line.outcome.version for line in comparison.lines}) > 1:
        yield "Results of different versions are not tested against each other."
    if any(len(line.by_seed) > 1 for line in comparison.lines):
        yield "Mean ± standard deviation over seeds."
    yield "The best measured figure is bold." + " Shares are in percent." * comparison.plan.percent
    if any(not is_diversity(metric) for _, metric in comparison.columns):
        yield "A hit is a list with a test item in its top k; the count is a mean over seeds."
    if comparison.pooled:
        n_domains, shown = len(comparison.audit["name"]), len(comparison.domains) > 1
        yield (
            f'"{comparison.pooled}" is the mean over all lists of the {n_domains} domains.'
            + " results.csv has each domain." * (not shown)
        )
    if len(comparison.tests):
        yield (
            f"{BETTER} better and {WORSE} worse than {comparison.reference}: paired t-test over "
            f"users, p < {comparison.plan.significance:g} after Holm's correction for "
            f"{comparison.tests['p'].count()} tests."
        )
    devices: dict[str, dict[str, None]] = {}
    for line in comparison.lines:
        for _, record in line.outcome.finished:
            devices.setdefault(record["device"], {})[line.outcome.row.model] = None
    places = [f"{device} ({', '.join(models)})" for device, models in devices.items()]
    where = "; ".join(places if len(devices) > 1 else devices)
    yield f"Time is for training and testing one seed, on {where}."
