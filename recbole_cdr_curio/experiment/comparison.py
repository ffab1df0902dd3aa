"""The models that faced one test: their figures over seeds, and paired tests among them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from recbole.evaluator.register import smaller_metrics

from recbole_cdr_curio.core.catalogue import MAX_SIDE_BY_SIDE
from recbole_cdr_curio.experiment.benchmark import Outcome
from recbole_cdr_curio.experiment.execution import ALL_ROWS, WITHOUT_TWINS
from recbole_cdr_curio.experiment.plan import Plan, Section
from recbole_cdr_curio.experiment.store import Store
from recbole_cdr_curio.metrics.significance import holm, paired_p

Column = tuple[str, str]  # a domain's label, and a metric
DIVERSITY = (
    *("ils", "interlistsimilarity", "newness", "ad", "serendipity"),
    *("itemcoverage", "averagepopularity", "giniindex", "shannonentropy", "tailpercentage"),
)
ABOUT_A_USER = ["lists", "history", "overlap"]
TEST_FIELDS = ["model", "reference", "domain", "metric", "users", "difference", "p"]


@dataclass(frozen=True, eq=False)
class Line:
    outcome: Outcome
    by_seed: pd.DataFrame  # seeds x columns
    users: pd.DataFrame  # by domain and user, each the mean over seeds

    @property
    def name(self) -> str:
        return self.outcome.row.name

    @cached_property
    def mean(self) -> dict[Column, float]:
        return self.by_seed.mean().dropna().to_dict()

    def repeats(self, other: "Line") -> bool:
        return self.by_seed.equals(other.by_seed) and self.users.equals(other.users)


@dataclass(frozen=True, eq=False)
class Comparison:
    plan: Plan
    rows: str  # which test rows count
    lines: list[Line]
    section: str = ""
    is_repeat: bool = False  # there were no twin rows to leave out

    @property
    def table(self) -> str:
        return self.lines[0].outcome.row.table

    @property
    def title(self) -> str:
        table = f"{self.section}: {self.table}" if self.section else self.table
        return table if self.rows == ALL_ROWS else f"{table}, {self.rows}"

    def within(self, section: Section) -> "Comparison":
        lines = [
            line
            for label in section.models
            for line in self.lines
            if (row := line.outcome.row).model == label
            and all((row.condition | row.variant).get(k, v) == v for k, v in section.at.items())
        ]
        own = section.model_dump(exclude={"title", "models", "at"}, exclude_none=True)
        return Comparison(self.plan.model_copy(update=own), self.rows, lines, section.title)

    @cached_property
    def by_model(self) -> dict[str, list[Line]]:
        grouped = defaultdict(list)
        for line in self.lines:
            grouped[line.outcome.row.model].append(line)
        return dict(grouped)

    def accuracy(self, domain: str) -> list[Column]:
        return [c for c in self.columns if c[0] == domain and not is_diversity(c[1])]

    def trade_offs(self) -> Iterator[tuple[Column, list[Column]]]:
        """For each domain, its precision (or else its first accuracy) and its diversity."""
        for domain in self.domains:
            accuracy = sorted(self.accuracy(domain), key=lambda c: not c[1].startswith("precision"))
            diversity = [c for c in self.columns if c[0] == domain and is_diversity(c[1])]
            if accuracy and diversity:
                yield accuracy[0], diversity

    @cached_property
    def audit(self) -> dict[str, Any]:
        """From a model that trained on both domains, if there is one."""
        audits = [line.outcome.finished[0][1]["audit"] for line in self.lines]
        return max(audits, key=lambda audit: sum(audit["train_rows"].values()))

    @cached_property
    def pooled(self) -> str | None:
        """The label of the mean over all lists, if the runs have one."""
        labels = (label for line in self.lines for label, _ in line.mean)
        return next((label for label in labels if label not in self.audit["name"]), None)

    @cached_property
    def domains(self) -> dict[str, str]:
        """The names of the column groups, by label."""
        names = self.audit["name"]
        if self.pooled is None:
            return names
        return {self.pooled: self.pooled} | (names if len(names) <= MAX_SIDE_BY_SIDE else {})

    @property
    def headline(self) -> str | None:
        """The label that a published figure with no domain in its name is for."""
        return "target" if "target" in self.audit["name"] else self.pooled

    @cached_property
    def measured(self) -> list[Column]:
        found = dict.fromkeys(column for line in self.lines for column in line.mean)
        return [column for domain in self.domains for column in found if column[0] == domain]

    @cached_property
    def columns(self) -> list[Column]:
        if not self.plan.columns:
            return self.measured
        wanted = [(domain, name.lower()) for domain in self.domains for name in self.plan.columns]
        return [column for column in wanted if column in self.measured]

    @cached_property
    def reference(self) -> str:
        """The label of the model that the others are tested against."""
        labels = list(self.by_model)
        return str(self.plan.reference) if self.plan.reference in labels else labels[0]

    def rival(self, line: Line) -> Line:
        """The reference with the same swept values as `line`, or else with its first ones."""
        own = self.by_model[self.reference]
        swept = line.outcome.row.variant.items()
        return next((each for each in own if each.outcome.row.variant.items() <= swept), own[0])

    @cached_property
    def tests(self) -> pd.DataFrame:
        tests = pd.DataFrame(list(self._paired()), columns=TEST_FIELDS)
        return tests.assign(p_holm=holm(tests["p"].to_numpy(float)))

    def _paired(self) -> Iterator[tuple[Any, ...]]:
        for line in self.lines:
            rival = self.rival(line)
            # Another version may have cut the data elsewhere, and then the users do not pair.
            if rival is line or rival.outcome.version != line.outcome.version:
                continue
            shared = line.users.columns.intersection(rival.users.columns).drop(ABOUT_A_USER)
            gains = line.users[shared] - rival.users[shared]
            for domain, metric in self.columns:
                if metric in shared and (domain, metric) in line.mean.keys() & rival.mean.keys():
                    own = gains.loc[domain, metric].dropna()
                    each = own.to_numpy()
                    if domain == self.pooled:  # as in its figure, every list counts alike
                        lists = line.users.loc[domain, "lists"][own.index].to_numpy()
                        each = each * lists / lists.mean()
                    test = (len(each), float(each.mean()), paired_p(each))
                    yield line.name, rival.name, domain, metric, *test


def comparisons(plan: Plan, outcomes: list[Outcome], store: Store) -> list[Comparison]:
    lines: dict[tuple[str, str], list[Line]] = defaultdict(list)
    for outcome in (outcome for outcome in outcomes if outcome.finished):
        users = pd.concat([store.users(record) for _, record in outcome.finished])
        for rows in (ALL_ROWS, WITHOUT_TWINS):
            if len(counted := users[users["rows"] == rows].drop(columns="rows")):
                line = Line(outcome, _by_seed(outcome, rows), _mean_over_seeds(counted))
                lines[outcome.row.table, rows].append(line)

    def is_repeat(table: str, rows: str) -> bool:
        whole = {line.outcome: line for line in lines.get((table, ALL_ROWS), [])}
        return rows != ALL_ROWS and all(
            line.outcome in whole and line.repeats(whole[line.outcome])
            for line in lines[table, rows]
        )

    return [
        Comparison(plan, rows, each, is_repeat=is_repeat(table, rows))
        for (table, rows), each in lines.items()
    ]


def by_section(plan: Plan, compared: list[Comparison]) -> list[Comparison]:
    parts = [each.within(section) for section in plan.sections for each in compared]
    return [part for part in parts if part.lines] or compared


def lists_and_hits(users: pd.DataFrame) -> dict[str, float]:
    """How many lists these users had, and how many of them held a test item in their top k."""
    hits = {
        f"hits@{name.removeprefix('hit@')}": round(float(users[name] @ users["lists"]), 1)
        for name in users.columns
        if name.startswith("hit@") and users[name].notna().all()
    }
    return {"lists": int(users["lists"].sum())} | hits


def is_diversity(metric: str) -> bool:
    return metric.partition("@")[0] in DIVERSITY


def is_better_low(metric: str) -> bool:
    return metric.partition("@")[0] in smaller_metrics


def _by_seed(outcome: Outcome, rows: str) -> pd.DataFrame:
    figures = {
        run.settings["seed"]: {
            (domain, metric): value
            for domain, own in record["test"][rows].items()
            for metric, value in own.items()
        }
        for run, record in outcome.finished
    }
    return pd.DataFrame(list(figures.values()), index=list(figures))


def _mean_over_seeds(users: pd.DataFrame) -> pd.DataFrame:
    grouped = users.groupby(["domain", "user"])
    figures = grouped.mean(numeric_only=True).drop(columns=ABOUT_A_USER, errors="ignore")
    return grouped[ABOUT_A_USER].first().join(figures)
