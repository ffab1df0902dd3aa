"""All that the rows up to one moment say about any history: its candidates and their signals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recbole_cdr_curio.core.catalogue import Catalogue, Domain
from recbole_cdr_curio.core.products import Products
from recbole_cdr_curio.core.rows import Floats, Histories, Ints, Rows
from recbole_cdr_curio.signals.clock import LATELY, Recent, Scales
from recbole_cdr_curio.signals.items import ItemSignals
from recbole_cdr_curio.signals.lookalikes import Lookalikes
from recbole_cdr_curio.signals.matrices import Asked, Votes, padded, sparse
from recbole_cdr_curio.signals.neighbours import Neighbours
from recbole_cdr_curio.signals.settings import TrendRankSettings
from recbole_cdr_curio.signals.shared_products import SharedProducts
from recbole_cdr_curio.signals.timeline import Timeline
from recbole_cdr_curio.signals.trends import ages, best_sellers, distinct, last_time

POPULARITY_POWER = -0.35  # a popular item says less about the history that holds it

Signals = dict[str, Floats]  # by group: users x items x signals


@dataclass(frozen=True, eq=False)
class Reading:
    """A batch of histories, read for one domain."""

    histories: Histories
    domain: Domain
    recent: Recent
    ways: Floats  # rows x four ways to share out a history among its rows
    votes: list[Votes]  # of near items, and of each kind of peer
    shared_votes: list[Votes]  # the same over all domains, where they share products


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Within it, the items that have rows are numbered from 1, and 0 stands for all others."""

    domains: tuple[Domain, ...]
    scales: Scales
    now: float
    oldest: float  # the age of the first row
    n_candidates: int
    ids: Ints  # by number
    numbers: Ints  # by id
    ranges: tuple[tuple[int, int], ...]  # each domain's numbers
    best_sellers: tuple[Ints, ...]  # each domain's numbers, by recent popularity
    items: ItemSignals
    neighbours: Neighbours
    timeline: Timeline | None  # where trends are as of each user's own last row
    repeat_rate: Floats | None  # where a history's own items may be recommended
    lookalikes: Lookalikes | None  # where there is a product table
    shared: SharedProducts | None  # where domains share products

    @staticmethod
    def of(
        rows: Rows,
        n_items: int,
        domains: Sequence[Domain],
        half_life: float,
        settings: TrendRankSettings,
        seed: int,
        as_of_user: bool,
        repeatable: bool,
        catalogue: Catalogue | None = None,
        products: Products | None = None,
    ) -> "Snapshot":
        n_rows = np.bincount(rows.item, minlength=n_items)
        is_known = n_rows > 0 if catalogue is None else catalogue.on_sale(n_rows > 0)
        ids = np.concatenate([[0], np.flatnonzero(is_known)])
        numbers = np.where(is_known, np.cumsum(is_known), 0)
        histories = _numbered_histories(rows, numbers)
        age, scales = ages(histories.rows), Scales.of(histories, half_life)
        items = ItemSignals.of(histories, age, len(ids), scales)
        ranges = tuple(
            (int(ids.searchsorted(d.start)), int(ids.searchsorted(d.stop))) for d in domains
        )
        as_of_user &= bool(age.any())

        def neighbours_of(recent: Recent) -> Neighbours:
            sizes = settings.n_neighbours, settings.n_factors
            return Neighbours.of(recent, len(ids), scales, *sizes, seed)

        shared = None
        if catalogue is not None and catalogue.product is not None:
            listings = catalogue.product[ids], catalogue.domain_index(ids)
            shared = SharedProducts.of(*listings, histories, age, scales, neighbours_of, as_of_user)
        lookalikes = None
        if products is not None:
            texts, vectors = products.content(n_items)
            own = texts[ids].tolist(), None if vectors is None else vectors[ids]
            lookalikes = Lookalikes.of(*own, items.popularity, settings.n_neighbours)
        return Snapshot(
            tuple(domains),
            scales,
            last_time(histories.rows),
            float(age.max(initial=0)),
            settings.n_candidates,
            ids,
            numbers,
            ranges,
            tuple(a + best_sellers(items.popularity[a:b], b - a) for a, b in ranges),
            items,
            neighbours_of(Recent.of(histories, age, scales)),
            Timeline.of(histories.rows.item, age, ranges) if as_of_user else None,
            np.log(n_rows[ids].clip(1) / items.n_buyers) if repeatable else None,
            lookalikes,
            shared,
        )

    @property
    def repeatable(self) -> bool:
        return self.repeat_rate is not None

    def read(self, histories: Histories, domain: Domain) -> Reading:
        rows = histories.rows
        age = np.zeros(len(rows)) if rows.time is None else self.now - rows.time
        age = np.nan_to_num(age, nan=self.oldest).clip(0, self.oldest)
        numbered = Histories(Rows(rows.user, self.numbers[rows.item]), histories.offsets)
        recent = Recent.of(numbered, age, self.scales)
        weights = (recent.item > 0) * self.items.n_buyers[recent.item] ** POPULARITY_POWER
        inside = domain.holds(self.ids[recent.item])
        parts = [weights * part * by for part in (inside, ~inside) for by in (1, recent.nearness)]
        ways = np.stack([x / np.maximum(recent.total(x), 1e-30)[recent.user] for x in parts], 1)
        votes = self.neighbours.votes(recent, weights, ways)
        shared_votes = self.shared.neighbours.votes(recent, weights, ways) if self.shared else []
        return Reading(histories, domain, recent, ways, votes, shared_votes)

    def candidates(self, reading: Reading) -> Ints:
        """Half are best sellers. The history names the rest, and more best sellers fill up."""
        position, n, half = self._position(reading.domain), len(self.ids), self.n_candidates // 2
        histories, recent = reading.histories, reading.recent
        votes = [*reading.votes, *reading.shared_votes]
        if self.timeline:
            votes.append(self.timeline.votes(position, recent.idle, n))
        if self.lookalikes:
            votes.append(self.lookalikes.votes(recent, reading.ways))
        if self.repeatable:
            votes.append(self._own_votes(recent))
        in_turn = np.dstack(
            [v.best(len(histories), *self.ranges[position], half // 2) for v in votes]
        )
        own = histories.rows[:0] if self.repeatable else histories.rows
        barred = own.user * n + self.numbers[own.item]
        best = self.best_sellers[position][: self.n_candidates + histories.lengths.max()]
        best = _first_distinct(np.tile(best, (len(histories), 1)), barred, n, self.n_candidates)
        lines = np.hstack([best[:, :half], in_turn.reshape(len(histories), -1), best[:, half:]])
        return self.ids[_first_distinct(lines, barred, n, self.n_candidates)]

    def signals(self, reading: Reading, items: Ints) -> Signals:
        """The very first signal is log recent popularity. No signal depends on the other items."""
        domain, recent, ways = reading.domain, reading.recent, reading.ways
        items = self.numbers[items]
        asked = Asked.of(items, len(self.ids))
        groups = {
            "trend": [self.items.trend.take(items, 0)],
            "recent_buyers": [self.items.buyers.take(items, 0)],
            **self.neighbours.signals(recent, ways, reading.votes, asked),
            "habits": [self._habits(recent, domain)[:, None].repeat(items.shape[1], axis=1)],
        }
        if self.timeline:
            since_launch = (self.items.first_age[items] - recent.idle[:, None]) / self.scales.age
            groups["trend"] += self.timeline.signals(items, recent.idle, self.scales)
            groups["trend"].append(np.arcsinh(32 * since_launch))
        if self.lookalikes:
            groups["text"] = self.lookalikes.signals(recent, ways, asked)
        if self.shared:
            votes = reading.shared_votes
            groups["all_domains"] = self.shared.signals(recent, ways, votes, asked, self.scales)
        if self.repeat_rate is not None:
            own = np.log1p(self._own_votes(recent).at(asked))
            groups["bought_before"] = [own, self.repeat_rate[items]]
        return {
            name: np.concatenate([np.atleast_3d(x) for x in group], axis=2, dtype=np.float32)
            for name, group in groups.items()
        }

    def _position(self, domain: Domain) -> int:
        return [each.name for each in self.domains].index(domain.name)

    def _habits(self, recent: Recent, domain: Domain) -> Floats:
        """Signals of the user alone, which tell the network what else to rely on."""
        evenly = np.ones(len(recent.user))
        inside = evenly * domain.holds(self.ids[recent.item])
        lately = self.scales.decay(recent.age, LATELY)
        item_age = self.scales.log((self.items.first_age[recent.item] - recent.age).clip(0))
        popularity = np.log(self.items.n_buyers[recent.item])
        habits = [
            self.scales.log(recent.idle),
            *(np.log1p(recent.total(x)) for x in (evenly, inside, lately, recent.nearness)),
            *(recent.mean(x, evenly) for x in (item_age, popularity)),
            *(recent.mean(x, recent.nearness) for x in (item_age, inside)),
        ]
        return np.stack(habits, axis=1, dtype=np.float32)

    def _own_votes(self, recent: Recent) -> Votes:
        """Each row votes for its own item."""
        rows, is_known = np.arange(len(recent.item)), (recent.item > 0).astype(np.float32)
        ways = [np.ones(len(rows)), recent.nearness, self.scales.decay(recent.age, LATELY)]
        table = sparse(is_known, rows, recent.item, (len(rows), len(self.ids)))
        return Votes(recent.user, np.stack(ways, axis=1), table)


def stacked(signals: Signals) -> Floats:
    return np.concatenate(list(signals.values()), axis=2)


def _numbered_histories(rows: Rows, numbers: Ints) -> Histories:
    """Of the users who have rows, with each item once."""
    users, user = np.unique(rows.user, return_inverse=True)
    return Histories.of(distinct(Rows(user, numbers[rows.item], time=rows.time)), len(users))


def _first_distinct(lines: Ints, barred: Ints, n_items: int, k: int) -> Ints:
    """Each line's first `k` different items, less those barred as `line * n_items + item`."""
    keys = np.arange(len(lines))[:, None] * n_items + lines
    is_first = np.zeros(len(barred) + keys.size, dtype=bool)
    is_first[np.unique(np.append(barred, keys), return_index=True)[1]] = True
    kept = is_first[len(barred) :].reshape(lines.shape) & (lines > 0)
    kept &= kept.cumsum(axis=1) <= k
    return padded(lines[kept], kept.sum(axis=1), k)
