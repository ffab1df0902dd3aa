"""A test's outcome in a few lines, beside what best sellers would have scored on the same lists."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from tabulate import tabulate

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.core.split import Split, Use
from recbole_cdr_curio.data.exclusions import STRANGERS
from recbole_cdr_curio.data.splitters.calendar import cuts, describe_time
from recbole_cdr_curio.evaluation.figures import Evaluation
from recbole_cdr_curio.evaluation.held_out import by_domain
from recbole_cdr_curio.metrics.significance import paired_p

LEVEL = 0.05
MAX_DOMAINS_SHOWN = 6
ALL = "all"


@dataclass(frozen=True, eq=False)
class Summary:
    split: Split  # as the run dealt it, before any refit
    model: Evaluation
    best_sellers: Evaluation

    @property
    def baseline_name(self) -> str:
        names = {"calendar": "recent best sellers", "items": "random lists"}
        return names.get(self.split.settings.held_out, "best sellers")

    @property
    def tests(self) -> dict[str, Evaluation]:
        base = {"before re-ranking": self.model.base} if self.model.base else {}
        return {
            self.model.config["model"]: self.model,
            **base,
            self.baseline_name: self.best_sellers,
        }

    @cached_property
    def lists(self) -> dict[str, pd.DataFrame]:
        """Each contender's figures, list by list, in one order."""
        return {label: test.per_list() for label, test in self.tests.items()}

    @cached_property
    def metric(self) -> str | None:
        return _metric_of(self.lists[self.baseline_name], self.best_sellers.config["valid_metric"])

    def text(self) -> str:
        return "\n".join([describe(self.split), "", self._table(), "", *self._notes()])

    def verdict(self) -> str:
        _, own, theirs, p = gap(self.model, self.best_sellers)
        ratio = f" ({own / theirs:.2f} times)" if theirs > 0 else ""
        side = "above" if own > theirs else "below"
        noise = f"{side} them beyond noise" if p < LEVEL else "a gap within noise"
        return (
            f"Over all lists, {self.model.config['model']} has {self.metric} {own:.4f} and "
            f"{self.baseline_name} {theirs:.4f}{ratio}: {noise} (paired over users, p = {p:.2g})."
        )

    def _table(self) -> str:
        tests = self.tests
        sizes = {d: len(lists.collected("rec.users")) for d, lists in self.model.by_domain.items()}
        largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:MAX_DOMAINS_SHOWN]
        lines = [
            {"domain": domain.name, "": label, "lists": sizes[domain], "hits": _hits(test, domain)}
            | test.by_domain[domain].figures()
            for domain in sizes
            if domain in largest
            for label, test in tests.items()
        ]
        for label, test in tests.items() if len(sizes) > 1 else ():
            counts = {"lists": sum(sizes.values()), "hits": sum(_hits(test, d) for d in sizes)}
            means = self.lists[label].mean(numeric_only=True).to_dict()
            lines.append({"domain": f"{ALL} {len(sizes)}", "": label} | counts | means)
        return tabulate(lines, headers="keys", floatfmt=".4f", intfmt=",", disable_numparse=[0])

    def _notes(self) -> Iterator[str]:
        parts = by_domain(self.model.split, "test", self.model.config["device"])
        is_new = np.concatenate([part.has_new_item[part.is_evaluated] for part in parts])
        if self.split.settings.held_out != "items":
            yield f"{is_new.mean():.1%} of the {len(is_new):,} test rows are new items: misses."
        if strangers := sum(part.left_out.get(STRANGERS, 0) for part in parts):
            yield f"{strangers:,} more are of users with no earlier row, who are not ranked."
        if self.metric and (is_cold := self.model.is_cold()).any() and not is_cold.all():
            own, *_, theirs = (lists[self.metric][is_cold].mean() for lists in self.lists.values())
            yield (
                f"In the {is_cold.sum():,} lists of users who are new to the domain, {self.metric} "
                f"is {own:.4f}, and {theirs:.4f} for {self.baseline_name}."
            )
        if self.metric:
            yield self.verdict()


def gap(one: Evaluation, other: Evaluation) -> tuple[str, float, float, float]:
    """A metric, its mean over all lists for each, and the p-value of the gap, paired over users."""
    own, theirs = one.per_list(), other.per_list()
    if (metric := _metric_of(theirs, other.config["valid_metric"])) is None:
        raise ConfigError("To compare models, add a metric of accuracy, such as NDCG.")
    gains = (own[metric] - theirs[metric]).groupby(own["user"]).sum()
    return metric, own[metric].mean(), theirs[metric].mean(), paired_p(gains.to_numpy())


def _metric_of(lists: pd.DataFrame, valid_metric: str) -> str | None:
    """`valid_metric`, if each list has a figure of its own for it; else the first that has."""
    own = lists.columns.drop(["user", "domain"])
    wanted = valid_metric.lower().rpartition("_")[2]
    return wanted if wanted in own else next(iter(own), None)


def describe(split: Split) -> str:
    """The split in words."""
    settings, rows = split.settings, split.rows[split.use == Use.POSITIVE]
    count = settings.sampled_candidates
    among = f"{count:,} sampled items" if count else "all items of its domain"
    if settings.calendar_split and rows.time is not None:
        valid, test = map(
            describe_time,
            cuts(split.rows[np.isin(split.use, (Use.POSITIVE, Use.SURPLUS))], settings),
        )
        end = describe_time(settings.calendar_split.end_time or float(np.nanmax(rows.time)))
        chosen = f"settings chosen on the rows from {valid}, " * (valid != test)
        return f"Backtest: {chosen}fitted on all rows before {test}, tested from then to {end}."
    if settings.held_out == "items":
        return f"Tested on {split.is_cold_item.sum():,} items with no row, ranked among themselves."
    if settings.cross_domain.split == "given":
        tested = "the rows of the given test files"
    elif settings.cross_domain.split == "cold_start":
        tested = "all that some users have in one domain"
    else:
        kinds = {"later": "each user's later rows", "next": "each user's last row"}
        tested = kinds.get(settings.held_out, "rows drawn at random")
    flatters = rows.time is not None and settings.held_out != "calendar"
    caveat = " Other users' later rows train, so for the future use calendar_split." * flatters
    return f"Tested on {tested}, each against {among}.{caveat}"


def _hits(test: Evaluation, domain: Domain) -> int:
    return int(test.by_domain[domain].collected("rec.topk")[:, :-1].sum())
