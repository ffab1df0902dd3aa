"""How the places of one list are shared out among the domains that are new to a user.

A model's scores do not compare across domains, so the rows decide. The j-th place of domain d is
worth the popularity of its j-th best seller, times how much likelier than other people the users of
one's own domains are to have d too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.rows import Flags, Floats, Ints
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.pipeline.fallback import Fallback

PRIOR_USERS = 20  # a domain with few users says little about the others


@dataclass(frozen=True, eq=False)
class Allotment:
    lift: Floats  # own domain x wanted domain
    worth: Floats  # wanted domain x place; 0 past its last item
    wanted: Ints

    @staticmethod
    def of(
        split: Split, domains: Sequence[Domain], barred: Mapping[Domain, Tensor], k: int
    ) -> "Allotment":
        if "lift" not in split.memo:
            has = (split.domain_counts > 0).astype(np.float32)
            sizes = has.sum(axis=0)
            usual = sizes.clip(1) / max(has.any(axis=1).sum(), 1)
            given = (has.T @ has + PRIOR_USERS * usual) / (sizes[:, None] + PRIOR_USERS)
            split.memo["lift"] = given / usual
        fallback, worth = Fallback.of(split), np.zeros((len(domains), k))
        for line, domain in zip(worth, domains, strict=True):
            order = fallback.orders[domain.index]
            best = (order[~barred[domain][order]] if domain in barred else order)[:k]
            line[: len(best)] = fallback.popularity[best + domain.start].numpy()
        wanted = np.array([domain.index for domain in domains])
        return Allotment(split.memo["lift"][:, wanted], worth, wanted)

    def places(self, has: Flags) -> tuple[Ints, Ints, Floats]:
        """For users x places: which wanted domain, which place of its list, and the worth."""
        n_own, k = has.sum(axis=1, keepdims=True), self.worth.shape[1]
        lift = np.where(n_own > 0, has @ self.lift / n_own.clip(1), 1) * ~has[:, self.wanted]
        worth = (lift[:, :, None] * self.worth).reshape(len(has), self.worth.size)
        best = np.argsort(-worth, axis=1, kind="stable")[:, :k]
        return best // k, best % k, np.take_along_axis(worth, best, axis=1)
