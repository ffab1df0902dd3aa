"""Lists to learn from: a backtest's held-out items, among a weighted sample of the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from recbole_cdr_curio.core.rows import Flags, Floats, Histories, Ints, Rows
from recbole_cdr_curio.signals.snapshot import Snapshot
from recbole_cdr_curio.signals.trends import distinct, domain_numbers, list_numbers, row_worth

LISTS_PER_BATCH = 128
N_HELD_OUT = 12
N_CANDIDATES = 52
N_OTHERS = 16


@dataclass(frozen=True, eq=False)
class Examples:
    signals: Tensor  # lists x items x signals
    worth: Tensor  # of a held-out item to its list's NDCG; 0 for the others
    stands_for: Tensor  # how many items of the domain each was drawn to stand for; 0 is padding

    def __len__(self) -> int:
        return len(self.signals)

    @staticmethod
    def concat(parts: Sequence["Examples"]) -> "Examples":
        return Examples(*map(torch.cat, zip(*(vars(part).values() for part in parts), strict=True)))


def examples(snapshot, earlier, later, catalogue, most, rng, tail):
    n_items = len(snapshot.number)
    doms = snapshot.domains
    later = distinct(later[np.isin(later.user, earlier.user)])
    if not snapshot.repeatable:
        later = later[
            ~np.isin(later.user * n_items + later.item, earlier.user * n_items + earlier.item)
        ]
    if not len(later):
        return
    lists = list_numbers(later, doms)
    worth = row_worth(lists)
    keep = np.isin(later.item, catalogue)
    chosen = rng.permutation(np.unique(lists[keep]))[:most]
    keep &= np.isin(lists, chosen)
    later, worth = later[keep], worth[keep]
    histories = Histories.of(earlier, earlier.user.max() + 1)
    dn = domain_numbers(later.item, doms)
    for d, domain in enumerate(doms):
        pool = catalogue[domain.holds(catalogue)]
        users = np.unique(later.user[dn == d])
        for start in range(0, len(users), LISTS_PER_BATCH):
            us = users[start : start + LISTS_PER_BATCH]
            B = len(us)
            h = histories.take(us)
            m = (dn == d) & np.isin(later.user, us)
            line = np.searchsorted(us, later.user[m])
            L = np.arange(B)[:, None] * n_items
            pk = line * n_items + later.item[m]
            w = np.zeros(B)
            w[line] = worth[m]
            cand = snapshot.candidates(h, domain)
            hit = np.isin(L + cand, pk)
            if tail:
                o = np.argsort(line, kind="stable")
                cnt = np.bincount(line, minlength=B)
                pos = np.zeros((B, cnt.max()), np.int64)
                pos[np.arange(cnt.max()) < cnt[:, None]] = later.item[m][o]
            else:
                pos = cand * hit
            p, pw = _draw(pos, N_HELD_OUT, rng)
            c, cw = _draw(cand * ~hit, N_CANDIDATES, rng)
            oth = pool[rng.integers(len(pool), size=(B, N_OTHERS if tail else 0))]
            bad = np.isin(
                L + oth, np.r_[pk, (L + cand).ravel(), h.rows.user * n_items + h.rows.item]
            )
            items = np.c_[p, c, oth]
            sf = np.c_[pw, cw, ~bad * len(pool) / max(1, N_OTHERS)]
            y = np.zeros_like(sf)
            y[:, :N_HELD_OUT] = pw * w[:, None]
            # spare places of held-out items are dropped
            o = np.argsort(sf == 0, axis=1, kind="stable")
            items, sf, y = (np.take_along_axis(a, o, 1) for a in (items, sf, y))
            ok = np.flatnonzero(y.any(1))
            if len(ok):
                X = np.stack(
                    list(snapshot.signals(h.take(ok), domain, items[ok]).values()), -1, dtype="f"
                )
                yield Examples(
                    torch.from_numpy(X).half(),
                    torch.tensor(y[ok]).float(),
                    torch.tensor(sf[ok]).float(),
                )


def _draw(items, k, rng):
    items = np.pad(items, ((0, 0), (0, max(0, k - items.shape[1]))))
    order = np.argsort(rng.random(items.shape) + (items == 0), axis=1)[:, :k]
    drawn = np.take_along_axis(items, order, 1)
    return drawn, (drawn > 0) * ((items > 0).sum(1, keepdims=True) / k).clip(1)
