"""Signals of a history and an item: near items, similar users, and vectors for further hops."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from recbole_cdr_curio.core.rows import Floats, Ints
from recbole_cdr_curio.signals.clock import Recent, Scales
from recbole_cdr_curio.signals.matrices import (
    Asked,
    Votes,
    best_of_product,
    lengths_of,
    normalised,
    pruned,
    singular_vectors,
    sparse,
    unit_vectors,
)

MOST_STEPS = 20
MOST_PAIRS = 30_000_000  # beyond these, the reach within a history is cut short
MOST_BUYERS = 200  # of one item, when similar users are sought
SLOW, FAST = 1 / 4, 1 / 32  # half-lives, in units of the median row's age
VOTE_GAIN = 30  # votes enter as log(1 + gain * votes), where a typical table entry is 1


@dataclass(frozen=True, eq=False)
class Peers:
    """What the users who share most with a history have taken."""

    buyers: sp.csr_array  # items x users
    taken: sp.csr_array  # users x items, decayed by age
    n_peers: int

    def votes(self, history: sp.csr_array) -> Votes:
        peers = best_of_product(history, self.buyers, self.n_peers)
        counts = np.diff(peers.indptr)
        user = np.repeat(np.arange(len(counts)), counts)
        # A known user's nearest peer is themself, which must not set them apart from a stranger.
        nearest = peers.indptr[:-1][counts > 1]
        peers.data[nearest] = peers.data[nearest + 1]
        shares = peers.data / np.bincount(user, peers.data)[user]
        return Votes(user, 10 * shares[:, None], self.taken[peers.indices])


@dataclass(frozen=True, eq=False)
class Space:
    """Unit vectors for each item, and for the mean of its latest buyers."""

    items: Floats
    audiences: Floats

    @staticmethod
    def of(vectors: Floats, histories: sp.csr_array, latest: sp.csr_array) -> "Space":
        items = unit_vectors(vectors)
        buyers = histories @ items
        buyers /= lengths_of(buyers)  # in place, as there is a vector for every user
        return Space(items, unit_vectors(latest.T @ buyers))

    def cosines(self, histories: sp.csr_array, items: Ints) -> tuple[Floats, Floats]:
        """`histories` has a row for each user and weighting; a result is users x items x those."""
        profiles = (
            unit_vectors(histories @ self.items).reshape(len(items), -1, self.items.shape[1]).mT
        )
        return self.items.take(items, 0) @ profiles, self.audiences.take(items, 0) @ profiles


@dataclass(frozen=True, eq=False)
class Neighbours:
    near: sp.csr_array  # items x items: close together in histories, either way round
    following: sp.csr_array  # items x items: the column soon after the row
    lasting_peers: Peers
    recent_peers: Peers
    spaces: tuple[Space, ...]

    @staticmethod
    def of(
        recent: Recent, n_items: int, scales: Scales, k: int, rank: int, seed: int
    ) -> "Neighbours":
        def matrix(weights: Floats) -> sp.csr_array:
            return sparse(weights.clip(1e-6), recent.user, recent.item, (recent.n_users, n_items))

        flat = matrix(np.ones(len(recent.user)))
        slow, fast = (matrix(scales.decay(recent.age, half_life)) for half_life in (SLOW, FAST))
        following = followers(recent, n_items, scales)
        near = pruned(normalised(following + following.T), k)
        following = pruned(normalised(following), k)
        rng = np.random.default_rng(seed)
        return Neighbours(
            _around_one(near),
            _around_one(following),
            Peers(pruned(normalised(flat).T, MOST_BUYERS), slow, 2 * k),
            Peers(pruned(normalised(slow).T, MOST_BUYERS), fast, 2 * k),
            (
                Space.of(singular_vectors(normalised(flat), rank, rng), flat, fast),
                Space.of(singular_vectors(near.T, rank, rng), matrix(recent.nearness), fast),
            ),
        )

    def by_listing(self, product: Ints) -> "Neighbours":
        """From tables of products, those of the items that list them."""
        peers = (self.lasting_peers, self.recent_peers)
        lasting, recent = (Peers(p.buyers[product], p.taken[:, product], p.n_peers) for p in peers)
        near, following = (table[product][:, product] for table in (self.near, self.following))
        spaces = tuple(Space(s.items[product], s.audiences[product]) for s in self.spaces)
        return Neighbours(near, following, lasting, recent, spaces)

    def votes(self, recent: Recent, weights: Floats, ways: Floats) -> list[Votes]:
        """Of near items, then of each kind of peer. `ways` has a column for each weighting."""
        shape = recent.n_users, self.near.shape[0]
        lasting = sparse(weights, recent.user, recent.item, shape)
        latest = sparse(weights * (recent.nearness + 0.03), recent.user, recent.item, shape)
        near = Votes(recent.user, ways, self.near[recent.item])
        return [near, self.lasting_peers.votes(lasting), self.recent_peers.votes(latest)]

    def signals(
        self, recent: Recent, ways: Floats, votes: list[Votes], asked: Asked
    ) -> dict[str, list[Floats]]:
        votes = [Votes(recent.user, ways, self.following[recent.item]), *votes]
        following, near, *peers = (np.log1p(VOTE_GAIN * each.at(asked)) for each in votes)
        n_ways = ways.shape[1]
        lines = (recent.user[:, None] * n_ways + np.arange(n_ways)).ravel()
        shape = recent.n_users * n_ways, self.near.shape[0]
        histories = sparse(ways.ravel(), lines, recent.item.repeat(n_ways), shape)
        alike, audiences = zip(
            *(s.cosines(histories, asked.items) for s in self.spaces), strict=True
        )
        return {"bought_together": [following, near, *alike], "similar_users": [*peers, *audiences]}


def followers(recent: Recent, n_items: int, scales: Scales) -> sp.csr_array:
    """At (i, j): how often, and how soon, item j came after item i in a history."""
    pairs_by_reach = np.cumsum([(recent.steps > steps).sum() for steps in range(MOST_STEPS)])
    reach = max(1, int((pairs_by_reach <= MOST_PAIRS).sum()))
    ends = np.append(0, pairs_by_reach[:reach])
    weights = np.empty(ends[-1], dtype=np.float32)
    leading, following = np.empty((2, ends[-1]), dtype=np.int32)
    for steps in range(1, reach + 1):
        earlier, pairs = np.flatnonzero(recent.steps >= steps), slice(*ends[steps - 1 : steps + 1])
        weights[pairs] = scales.nearness(steps, recent.age[earlier] - recent.age[earlier + steps])
        leading[pairs], following[pairs] = recent.item[earlier], recent.item[earlier + steps]
    return sp.csr_array((weights, (leading, following)), shape=(n_items, n_items))


def _around_one(table: sp.csr_array) -> sp.csr_array:
    return (table / float(table.data.mean())).astype(np.float32) if table.nnz else table
