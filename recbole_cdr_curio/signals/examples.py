"""Lists to learn from: a backtest's held-out items, among a weighted sample of the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.core.rows import Floats, Histories, Ints, Rows
from recbole_cdr_curio.signals.matrices import padded
from recbole_cdr_curio.signals.snapshot import Reading, Snapshot, stacked
from recbole_cdr_curio.signals.trends import distinct, list_numbers, row_worth

LISTS_PER_BATCH = 128
LIST_LENGTH = 48  # held-out items and candidates
MOST_HELD_OUT = 12
N_OTHERS = 16  # from the rest of the domain


@dataclass(frozen=True, eq=False)
class Examples:
    signals: Tensor  # lists x items x signals, in half precision
    worth: Tensor  # of a held-out item to its list's NDCG; 0 for the others
    stands_for: Tensor  # how many of the domain's items each was drawn for; 0 is padding

    def __len__(self) -> int:
        return len(self.signals)

    @staticmethod
    def concat(parts: Sequence["Examples"]) -> "Examples":
        return Examples(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True, eq=False)
class Sampler:
    """Without a `catalogue`, only the order of the candidates is learnt."""

    catalogue: Ints | None  # the items that have rows anywhere
    n_lists: int  # the most to draw from one backtest
    rng: np.random.Generator

    def examples(self, snapshot: Snapshot, earlier: Rows, later: Rows) -> Iterator[Examples]:
        """`snapshot` is that of `earlier`."""
        later = distinct(later[np.isin(later.user, earlier.user)])
        if not len(later):
            return
        lists = list_numbers(later, snapshot.domains)
        later = later[self.rng.permutation(lists.max() + 1)[lists] < self.n_lists]
        n_users, n_items = int(earlier.user.max()) + 1, len(snapshot.numbers)
        earlier = earlier[np.isin(earlier.user, later.user)]
        if not snapshot.repeatable:
            later = later[~np.isin(_pairs(later, n_items), _pairs(earlier, n_items))]
        histories = Histories.of(earlier, n_users)
        for domain in snapshot.domains:
            inside = later.within(domain)
            users, user = np.unique(inside.user, return_inverse=True)
            held_out = Histories.of(Rows(user, inside.item), len(users))
            for start in range(0, len(users), LISTS_PER_BATCH):
                batch = np.arange(start, min(start + LISTS_PER_BATCH, len(users)))
                reading = snapshot.read(histories.take(users[batch]), domain)
                items, worth, stands_for = self._draw(snapshot, reading, held_out.take(batch))
                if len(hit := np.flatnonzero(worth.any(axis=1))):
                    reading = snapshot.read(reading.histories.take(hit), domain)
                    signals = stacked(snapshot.signals(reading, items[hit]))
                    weights = (torch.from_numpy(x[hit]).float() for x in (worth, stands_for))
                    yield Examples(torch.from_numpy(signals).half(), *weights)

    def _draw(
        self, snapshot: Snapshot, reading: Reading, held_out: Histories
    ) -> tuple[Ints, Floats, Floats]:
        """Each list's items, their worth, and how many items each stands for."""
        n_items, known, domain = len(snapshot.numbers), reading.histories, reading.domain
        lines = np.arange(len(known))[:, None] * n_items
        candidates = snapshot.candidates(reading)
        wanted = _pairs(held_out.rows, n_items)
        is_hit = np.isin(lines + candidates, wanted)
        if self.catalogue is None:
            targets = candidates * is_hit
        else:
            targets = padded(held_out.rows.item, held_out.lengths, held_out.lengths.max())
        targets, per_target = self._sample(targets, MOST_HELD_OUT, np.array(MOST_HELD_OUT))
        room = LIST_LENGTH - np.count_nonzero(targets, axis=1, keepdims=True)
        misses, per_miss = self._sample(candidates * ~is_hit, LIST_LENGTH, room)
        # Misses fill a line from its end, and so leave the targets' places free.
        spare = (0, 0), (0, LIST_LENGTH - MOST_HELD_OUT)
        items = np.pad(targets, spare) + misses[:, ::-1]
        stands_for = np.pad(per_target, spare) + per_miss[:, ::-1]
        list_worth = row_worth(held_out.rows.user)[held_out.offsets[:-1], None]
        worth = np.pad(per_target, spare) * list_worth
        if self.catalogue is None:
            return items, worth, stands_for

        pool = self.catalogue[slice(*self.catalogue.searchsorted([domain.start, domain.stop]))]
        others = self.rng.choice(pool if len(pool) else [0], (len(known), N_OTHERS))
        counted = [wanted, (lines + candidates).ravel(), _pairs(known.rows, n_items)]
        per_other = ~np.isin(lines + others, np.concatenate(counted)) * len(pool) / N_OTHERS
        worth = np.pad(worth, ((0, 0), (0, N_OTHERS)))
        return np.hstack([items, others]), worth, np.hstack([stands_for, per_other])

    def _sample(self, lines: Ints, width: int, k: Ints) -> tuple[Ints, Floats]:
        """Up to `k` of each line's items, padded to `width`, and how many each stands for."""
        lines = np.pad(lines, ((0, 0), (0, max(0, width - lines.shape[1]))))
        order = np.argsort(self.rng.random(lines.shape) + (lines == 0), axis=1)[:, :width]
        drawn = np.take_along_axis(lines, order, axis=1) * (np.arange(width) < k)
        return drawn, (drawn > 0) * (np.count_nonzero(lines, axis=1, keepdims=True) / k).clip(1)


def _pairs(rows: Rows, n_items: int) -> Ints:
    return rows.user * n_items + rows.item
