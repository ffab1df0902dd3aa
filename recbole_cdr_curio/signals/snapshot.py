"""All that the rows up to one moment say about any history: its candidates and their signals."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.rows import Floats, Histories, Ints, Rows
from recbole_cdr_curio.signals.clock import Recent, Scales, last_time, nearness, steps_from_end
from recbole_cdr_curio.signals.items import LATELY, Timeline, item_signals, log_popularity
from recbole_cdr_curio.signals.neighbours import *
from recbole_cdr_curio.signals.settings import TrendRankSettings
from recbole_cdr_curio.signals.trends import ages, best_sellers, decay, decayed_counts, distinct

Signals = dict[tuple[str, str], Floats]


@dataclass(frozen=True, eq=False)
class Snapshot:
    domains: tuple[Domain, ...]
    scales: Scales
    now: float
    oldest: float
    repeatable: bool
    n_candidates: int
    n_peers: int
    known: Ints
    number: Ints
    ranges: tuple
    best: tuple
    base: Floats
    degree: Floats
    first: Floats
    items: dict
    tables: dict
    vectors: dict
    holders: dict
    bought: dict
    timeline: Timeline | None

    @staticmethod
    def of(rows, n_items, domains, scales, settings, seed, repeatable, with_timeline):
        rng = np.random.default_rng(seed)
        known = np.union1d(0, rows.item)
        n = len(known)
        number = np.zeros(n_items, dtype=np.int64)
        number[known] = np.arange(n)
        us, u = np.unique(rows.user, return_inverse=True)
        nu = len(us)
        every = Rows(u, number[rows.item], None, rows.time)
        rows = distinct(every)
        age = ages(rows)
        now, oldest = last_time(rows), float(age.max(initial=0))
        pop = decayed_counts(rows.item, age, n, scales.half_life)
        ranges = tuple(slice(*np.searchsorted(known, [d.start, d.stop]).tolist()) for d in domains)
        first = np.zeros(n)
        np.maximum.at(first, rows.item, age)
        items = item_signals(rows, age, n, scales)
        r = Recent.of(Histories.of(rows, nu), now, oldest)
        K = settings.n_neighbours
        R = settings.n_factors
        deg = np.bincount(rows.item, minlength=n).clip(1)
        items["lateness"] = (np.bincount(r.item, np.exp(-r.steps / 3), n) / deg).astype("f")
        X = sparse(np.ones(len(r.user)), r.user, r.item, (nu, n))
        N = normalised(X, 0.5, 0.5)

        def dec(k):
            return sparse(decay(r.age, scales.age / k).clip(1e-6), r.user, r.item, (nu, n))

        D = dec(4)
        D2 = dec(32)
        ND = normalised(D, 0.5, 0.5)
        fol = followers(r, n, scales)
        near = normalised(fol + fol.T, 0.5, 0.5)
        tables = dict(
            tog=best_of_product(N.T, N, K),
            near=pruned(near, K),
            fol=pruned(normalised(fol, 0.5, 0.5), K),
        )
        Vn = unit(singular_vectors(N, R, rng))
        Vnear = unit(singular_vectors(near, R, rng))
        NR = sparse(nearness(r.steps, r.age - r.idle[r.user], scales), r.user, r.item, (nu, n))
        uv = unit(X @ Vn)
        uvn = unit(NR @ Vnear)
        vectors = dict(
            vn=(Vn, Vn),
            vnear=(Vnear, Vnear),
            vaud=(Vn, unit(D2.T @ uv)),
            vaudn=(Vnear, unit(D2.T @ uvn)),
        )
        nn = normalised(near, 1, 0)
        items["nb_hot"] = nn @ items["count_1"]
        items["nb_new"] = nn @ items["first_row"]
        return Snapshot(
            tuple(domains),
            scales,
            now,
            oldest,
            repeatable,
            settings.n_candidates,
            2 * K,
            known,
            number,
            tuple((s.start, s.stop) for s in ranges),
            tuple(best_sellers(pop[s], n) + s.start for s in ranges),
            log_popularity(pop),
            deg,
            first,
            items,
            tables,
            vectors,
            dict(f=pruned(sp.csr_array(N.T), 200), r=pruned(sp.csr_array(ND.T), 200)),
            dict(f=D, r=D2),
            Timeline.of(rows, age, ranges) if with_timeline and oldest else None,
        )

    def _read(self, histories, domain):
        r = Recent.of(histories, self.now, self.oldest)
        it = self.number[r.item]
        B = len(histories)
        w = self.degree[it] ** -0.35 * (it > 0)
        own = domain.holds(r.item)
        nr = nearness(r.steps, r.age - r.idle[r.user], self.scales)
        W = dict(
            of=w * own,
            orr=w * own * nr,
            xf=w * ~own,
            xr=w * ~own * nr,
            l=w * np.exp(-r.steps / 1.5),
        )
        Wm = np.stack([x / r.total(x).clip(1e-30)[r.user] for x in W.values()], 1).astype("f")
        votes = {k: Votes(r.user, Wm, t[it]) for k, t in self.tables.items()}
        for k, ww in (("f", w), ("r", w * (nr + 0.03))):
            p = best_of_product(
                sparse(ww, r.user, it, (B, len(self.known))), self.holders[k], self.n_peers
            )
            o = owners(p)
            pw = p.data / np.bincount(o, p.data, B)[o]
            votes["peer" + k] = Votes(o, pw[:, None].astype("f"), self.bought[k][p.indices])
        return r, it, own, nr, list(W), Wm, votes

    def candidates(self, histories, domain):
        r, it, own, nr, W, Wm, votes = self._read(histories, domain)
        d = self.domains.index(domain)
        B = len(histories)
        C = self.n_candidates
        n = len(self.known)
        vs = [votes[k] for k in ("near", "peerf", "peerr", "tog")]
        if self.timeline:
            vs.append(self.timeline.votes(d, r.idle, n))
        voted = np.stack([v.best(B, slice(*self.ranges[d]), C // 2) for v in vs], 2).reshape(B, -1)
        hot = np.tile(self.best[d][: C + histories.lengths.max(initial=0)], (B, 1))
        A = np.c_[hot[:, : C // 2], voted, hot[:, C // 2 :]]
        keys = (np.arange(B)[:, None] * n + A).ravel()
        keep = np.zeros(A.size, bool)
        keep[np.unique(keys, return_index=True)[1]] = True
        if not self.repeatable:
            keep &= ~np.isin(keys, histories.rows.user * n + self.number[histories.rows.item])
        keep = keep.reshape(A.shape) & (A > 0)
        keep &= keep.cumsum(1) <= C
        out = np.zeros((B, C), np.int64)
        out[np.arange(C) < keep.sum(1)[:, None]] = A[keep]
        return self.known[out]

    def signals(self, histories, domain, items):
        r, it, own, nr, W, Wm, votes = self._read(histories, domain)
        s = self.scales
        c = self.number[items]
        B = len(histories)
        F = {("trend", "base"): self.base[c]} | {("trend", k): v[c] for k, v in self.items.items()}
        if self.timeline:
            F |= {("trend", "tl_" + k): v for k, v in self.timeline.signals(c, r.idle, s).items()}
        one = np.ones(len(it))
        new = s.log((self.first[it] - r.age).clip(0))
        U = dict(
            u_idle=s.log(r.idle),
            u_n=np.log1p(r.total(one)),
            u_own=np.log1p(r.total(own * 1.0)),
            u_act=np.log1p(r.total(decay(r.age, s.age / 8))),
            u_pop=r.mean(np.log(self.degree[it]), one),
            u_new=r.mean(new, one),
            ur_new=r.mean(new, nr),
            ur_own=r.mean(own, nr),
            ur_day=np.log1p(r.total(nr)),
            uo_pop=r.mean(np.log(self.degree[it]), (nr + 0.05) * own),
            uo_spread=r.mean(self.items["spread"][it], nr + 0.05),
        )
        F |= {("history", k): np.broadcast_to(v[:, None], c.shape) for k, v in U.items()}
        F["trend", "x_new"] = np.abs(self.items["buyers_earliness"][c] - U["u_new"][:, None])
        if self.timeline:
            F["trend", "tl_born"] = np.arcsinh((self.first[c] - r.idle[:, None]) / s.age * 32)
        for k, v in votes.items():
            x = np.log1p(
                v.at(c)
                * (
                    30 / self.tables[k].data[:100000].mean()
                    if k in self.tables and self.tables[k].nnz
                    else 300
                )
            )
            for j in range(x.shape[2]):
                F["together", f"t_{k}_{W[j]}"] = x[..., j]
        Ws = [sparse(x, r.user, it, (B, len(self.known))) for x in Wm.T]
        for k, (a, b) in self.vectors.items():
            x = b[c] @ unit(np.stack([m @ a for m in Ws], 1)).transpose(0, 2, 1)
            for j, wn in enumerate(W):
                F["taste", f"v_{k}_{wn}"] = x[..., j]
        return F
