"""The rules of evaluation: which held-out rows count, and what each is ranked against."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.query import CPU
from recbole_cdr_curio.core.rows import Flags, Ints, stable_order
from recbole_cdr_curio.core.split import PHASES, Phase, Split, Use
from recbole_cdr_curio.core.topk import lines_per_batch
from recbole_cdr_curio.data.exclusions import TWINS
from recbole_cdr_curio.data.splitters import before_test
from recbole_cdr_curio.evaluation.candidates import sample_candidates
from recbole_cdr_curio.pipeline.ranking import Cells
from recbole_cdr_curio.pipeline.ranking_batch import RankingBatch, ValidationBatches

PAST_THE_SAMPLE = "of users past max_valid_users"
MAX_KEPT_CANDIDATES = 20_000_000  # more than these are drawn again, to the same result, each time


class HeldOut:
    """One domain's validation or test rows. Iterating gives their batches, the same each time."""

    def __init__(
        self,
        split: Split,
        phase: Phase,
        domain: Domain,
        max_users: int | None,
        device: torch.device,
    ) -> None:
        self.split, self.phase, self.domain, self.device = split, phase, domain, device
        self.numbers = np.flatnonzero(split.in_phase(phase) & domain.holds(split.rows.item))
        self.rows = split.rows[self.numbers]
        self.is_evaluated = np.ones(len(self.rows), dtype=bool)
        self.left_out: dict[str, int] = {}
        for reason, flags in self._exclusions(max_users):
            if count := int((flags & self.is_evaluated).sum()):
                self.left_out[reason] = count
            self.is_evaluated &= ~flags

    def __iter__(self) -> Iterator[RankingBatch]:
        return self.batches(self.domain.size)

    def batches(self, width: int) -> Iterator[RankingBatch]:
        """Under full ranking, with as many lines as there is room for at `width` scores each."""
        settings = self.split.settings
        if settings.sampled_candidates is None:
            by_row = settings.sequential and settings.held_out != "calendar"
            list_of_row = np.arange(len(self.rows)) if by_row else self.rows.user
            return self._whole_domain(list_of_row, self._lines_per_batch(width))
        size = self.is_evaluated.sum() * settings.sampled_candidates
        compact = self._kept if size <= MAX_KEPT_CANDIDATES else self._sampled()
        return (
            replace(batch, query=replace(batch.query, candidates=items.long()))
            for batch, items in compact
        )

    @property
    def has_new_item(self) -> Flags:
        return ~self.split.is_ranked[self.rows.item]

    def _exclusions(self, max_users: int | None) -> Iterator[tuple[str, Flags]]:
        split, settings = self.split, self.split.settings
        if settings.sampled_candidates and settings.held_out not in ("calendar", "next"):
            yield "whose item has no training row", self.has_new_item
        for reason, flags in split.excluded.items():
            yield reason, flags[self.numbers]
        if settings.cross_domain.drop_twins and split.twin_rows is not None:
            yield TWINS, split.twin_rows[self.numbers]
        if max_users is not None:
            users = np.unique(self.rows.user)
            np.random.default_rng(settings.cross_domain.seed).shuffle(users)
            yield PAST_THE_SAMPLE, np.isin(self.rows.user, users[max_users:])

    def _whole_domain(self, list_of_row: Ints, step: int) -> Iterator[RankingBatch]:
        evaluated, size = np.flatnonzero(self.is_evaluated), self.domain.size
        _, firsts, lines = np.unique(list_of_row[evaluated], True, True)
        cells = np.unique(lines * size + self.rows.item[evaluated] - self.domain.start)
        for start in range(0, len(firsts), step):
            own = cells[slice(*cells.searchsorted([start * size, (start + step) * size]))]
            relevant = self._cells(own // size - start, own % size)
            yield self._batch(evaluated[firsts[start : start + step]], relevant)

    @cached_property
    def _kept(self) -> list[tuple[RankingBatch, torch.Tensor]]:
        return list(self._sampled())

    def _sampled(self) -> Iterator[tuple[RankingBatch, torch.Tensor]]:
        """Batches, with their candidates beside them in half the bytes that indexing needs."""
        split, domain, settings = self.split, self.domain, self.split.settings
        # Validation must not depend on the test rows, so it cannot avoid their items.
        until = PHASES.index(self.phase)
        so_far = split.rows[(split.part <= until) & (split.use != Use.WITHHELD)]
        offered = so_far if settings.held_out == "next" else split.train
        pool = np.unique(offered.within(domain).item)
        seed = [settings.cross_domain.seed, until + 1, domain.index + (len(split.domains) == 1)]
        count = settings.sampled_candidates or 0

        # Drawn for every row, so that leaving some out does not change the others' candidates.
        order = stable_order(self.rows.user)
        drawn = sample_candidates(self.rows[order], pool, split.matrix(so_far), count, seed)
        for block, items, own in drawn:
            kept = np.flatnonzero(self.is_evaluated[order[block]])
            step = self._lines_per_batch(count + 1)
            for lines in (kept[start : start + step] for start in range(0, len(kept), step)):
                candidates = torch.from_numpy(items[lines]).to(self.device)
                relevant = self._cells(np.arange(len(lines)), own[lines])
                yield self._batch(order[block][lines], relevant, candidates), candidates

    def _batch(
        self, rows: Ints, relevant: Cells, candidates: torch.Tensor | None = None
    ) -> RankingBatch:
        """With a line for each of `rows`."""
        following = self._following[rows] if self.split.settings.sequential else None
        more = {"candidates": candidates, "rows": following, "device": self.device}
        query = self.split.query(self.phase, self.domain, self.rows.user[rows], **more)
        return RankingBatch(query, relevant)

    @cached_property
    def _following(self) -> Ints:
        """For each row, the row that a sequential model is asked to predict in its stead."""
        if self.split.settings.held_out != "calendar":
            return self.numbers
        return first_rows(self.split, self.phase)[self.rows.user]

    def _lines_per_batch(self, width: int) -> int:
        scores = self.split.settings.eval_batch_size
        return max(1, scores // width) if scores else lines_per_batch(width)

    def _cells(self, lines: Ints, columns: Ints) -> Cells:
        return torch.from_numpy(lines).to(self.device), torch.from_numpy(columns).to(self.device)


def first_rows(split: Split, phase: Phase) -> Ints:
    """Each user's earliest row of a part, whose sequence is all that came before it; or -1."""
    numbers = np.flatnonzero(split.in_phase(phase))
    latest_first = numbers[split.rows[numbers].time_order()[::-1]]
    firsts = np.full(len(split.raw_users), -1)
    firsts[split.rows.user[latest_first]] = latest_first
    return firsts


def by_domain(
    split: Split, phase: Phase, device: torch.device = CPU, max_users: int | None = None
) -> list[HeldOut]:
    """One for each evaluated domain, empty or not. Every caller gets the same objects."""
    if phase == "valid":
        max_users = min(split.settings.max_valid_users, max_users or split.settings.max_valid_users)
    key = ("held out", phase, device, max_users)
    if key not in split.memo:
        domains = split.evaluated_domains
        split.memo[key] = [HeldOut(split, phase, each, max_users, device) for each in domains]
    return split.memo[key]


def held_out(
    split: Split, phase: Phase, device: torch.device = CPU, max_users: int | None = None
) -> list[HeldOut]:
    """The phase's rows in each evaluated domain that has any."""
    return [part for part in by_domain(split, phase, device, max_users) if part.is_evaluated.any()]


def validation_batches(split: Split, device: torch.device) -> ValidationBatches:
    return lambda users: {part.domain: part for part in held_out(split, "valid", device, users)}


def require_rows(split: Split, device: torch.device) -> None:
    """Refuse a split that leaves a part empty, unless its share was set to 0."""
    settings = split.settings
    for domain in split.domains if settings.cross_domain.train_on == "both" else split.domains[-1:]:
        if domain.role and not split.popularity[domain.items].any():
            raise DataError(f'The split leaves "{domain.name}" no training rows. Hold fewer out.')
    for phase in settings.phases_asked_for():
        parts = by_domain(before_test(split) if phase == "test" else split, phase, device)  # type: ignore[arg-type]
        empty = [part for part in parts if not part.is_evaluated.any()]
        # A domain of many may be tiny, and one's rows may lie outside a span of time.
        needs_each = settings.held_out == "random" and split.domains[0].role
        if empty and (len(empty) == len(parts) or needs_each):
            causes = "".join(f", apart from {n} {why}" for why, n in empty[0].left_out.items())
            raise DataError(
                f'The split leaves the {phase} part of "{empty[0].domain.name}" empty{causes}. '
                "Hold out a larger share, or bring more rows for each user."
            )
