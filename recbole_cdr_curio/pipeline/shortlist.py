"""A list's first places, found without a score for every item of a large domain."""

from dataclasses import dataclass

import numpy as np

from recbole_cdr_curio.core.rows import Flags, Floats, Ints

MOST_PLACES = 512
LEAST_GROUPS = 128
ABOVE_ZERO = np.finfo(np.float32).tiny


@dataclass(frozen=True, eq=False)
class Entries:
    """Scattered entries of a matrix of scores."""

    lines: Ints
    columns: Ints
    scores: Floats

    def __getitem__(self, index: np.ndarray) -> "Entries":
        return Entries(self.lines[index], self.columns[index], self.scores[index])

    def __add__(self, other: "Entries") -> "Entries":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Entries(*map(np.concatenate, pairs))

    def without(self, lines: Ints, columns: Ints) -> "Entries":
        return self[~np.isin((self.lines << 32) + self.columns, (lines << 32) + columns)]

    def first(self, n_lines: int, k: int, precedence: Ints) -> tuple[Floats, Ints]:
        """Each line's `k` best scores and their columns, padded with -inf.

        Of equal scores, the column with the lower `precedence` comes first.
        """
        entries = self if len(self.lines) <= 4 * k * n_lines else self._down_to_the_kth(n_lines, k)
        entries = entries[np.lexsort((precedence[entries.columns], -entries.scores, entries.lines))]
        place = np.arange(len(entries.lines)) - entries.lines.searchsorted(entries.lines)
        at = entries.lines, np.minimum(place, k)  # the extra column takes all the rest
        scores = np.full((n_lines, k + 1), -np.inf, np.float32)
        columns = np.zeros(scores.shape, np.int64)
        scores[at], columns[at] = entries.scores, entries.columns
        return scores[:, :k], columns[:, :k]

    def _down_to_the_kth(self, n_lines: int, k: int) -> "Entries":
        """A plain sort is many times quicker than one by three keys."""
        # No score here is negative, so they order as their bits do.
        keys = (self.lines.astype(np.int64) << 32) - self.scores.astype(np.float32).view(np.int32)
        counts = np.bincount(self.lines, minlength=n_lines)
        kth = np.sort(keys)[counts.cumsum() - counts + counts.clip(max=k) - 1]
        return self[keys <= kth[self.lines]]


NO_ENTRIES = Entries(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))


@dataclass(frozen=True, eq=False)
class Head:
    """The columns of a domain that are scored for everyone."""

    columns: Ints
    place: Ints  # of each of the domain's columns among them, or -1

    @staticmethod
    def of(weights: Floats, size: int) -> "Head":
        """Those with the largest `weights`, largest first."""
        columns, place = np.argsort(-weights, kind="stable")[:size], np.full(len(weights), -1)
        place[columns] = np.arange(len(columns))
        return Head(columns, place)


@dataclass(frozen=True, eq=False)
class Shortlist:
    """The scores that may reach a list: those of a `head`, and of each line's own `entries`."""

    head: Head | None = None
    head_scores: Floats | None = None
    entries: Entries | None = None
    # No other item scores above a line's ceiling. With none, all others score 0, and none less.
    ceiling: Floats | None = None

    def whole(self, n_lines: int, width: int) -> Floats:
        """The scores of all items, where the others score 0."""
        if self.head and self.head_scores is not None:
            scores = np.pad(self.head_scores, ((0, 0), (0, 1))).take(self.head.place, axis=1)
        else:
            scores = np.zeros((n_lines, width), np.float32)
        if self.entries:
            scores[self.entries.lines, self.entries.columns] = self.entries.scores
        return scores

    def contenders(self, n_lines: int, k: int, seen: tuple[Ints, Ints], is_in: Flags) -> Entries:
        """Among the unseen items that beat all those not listed: each line's `k` best, and more.

        It takes `head_scores` over.
        """
        floor = np.full(n_lines, ABOVE_ZERO) if self.ceiling is None else self.ceiling + ABOVE_ZERO
        found = NO_ENTRIES
        if self.head and (scores := self.head_scores) is not None:
            place = self.head.place[seen[1]]
            scores[seen[0][place >= 0], place[place >= 0]] = -np.inf
            if not (is_head_in := is_in[self.head.columns]).all():
                np.copyto(scores, -np.inf, where=~is_head_in)
            floor = np.maximum(floor, _at_most_the_kth_best(scores, k))
            flat = (scores >= floor[:, None]).ravel().nonzero()[0]
            lines, place = np.divmod(flat, scores.shape[1])
            found = Entries(lines, self.head.columns[place], scores.take(flat))
        if self.entries:
            entries = self.entries[self.entries.scores >= floor[self.entries.lines]]
            found += entries[is_in[entries.columns]].without(*seen)
        return found


def _at_most_the_kth_best(scores: Floats, k: int) -> Floats:
    """The k-th best of the maxima of groups of columns, which are far cheaper than a sort."""
    n_lines, width = scores.shape
    if (groups := max(LEAST_GROUPS, 4 * k)) > width:
        return np.full(n_lines, -np.inf, np.float32)
    peaks = scores[:, : width - width % groups].reshape(n_lines, -1, groups).max(axis=1)
    peaks.partition(-k, axis=1)
    return peaks[:, -k]
