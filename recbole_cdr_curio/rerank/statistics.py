"""What the training rows say. Each part is read from the state, or fitted when first wanted."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.packing import part_of
from recbole_cdr_curio.core.rows import Histories, Ints, Rows
from recbole_cdr_curio.curiosity.novelty import Novelty, Past
from recbole_cdr_curio.curiosity.opinions import Conflict
from recbole_cdr_curio.curiosity.peers import Peers, PeerSearch
from recbole_cdr_curio.curiosity.ratings import Scale, rated, rating_matrix
from recbole_cdr_curio.curiosity.similarity import ItemSimilarity, fit_similarity
from recbole_cdr_curio.curiosity.tables import Device
from recbole_cdr_curio.rerank.candidates import Candidates

if TYPE_CHECKING:
    from recbole_cdr_curio.rerank.settings import RerankSettings


class TrainingStatistics:
    def __init__(
        self,
        settings: "RerankSettings",
        train: Rows,
        shape: tuple[int, int],
        links: Ints | None,
        seed: int,
        device: Device,
        state: Mapping[str, Tensor],
    ) -> None:
        self.train, self.shape, self.links = train, shape, links
        self.seed, self.device, self.state = seed, device, dict(state)
        self.scale = Scale.of(train)
        timed = train.time is not None and bool(np.isfinite(train.time).any())
        chosen = {key: value.item() for key, value in part_of(state, "chosen").items()}
        self.settings = settings.suited_to(self.scale is not None, timed).with_defaults(chosen)
        self._given = settings
        _check_ids(train.user, shape[0], "user", "the training rows")
        _check_ids(train.item, shape[1], "item", "the training rows")
        if links is not None:
            if links.ndim != 2 or len(links) != 2:
                raise DataError(f"Links have shape {links.shape}. Give 2 x n: users, then friends.")
            _check_ids(links, shape[0], "user", "the links")
        sizes = [*shape, len(train)]
        fitted_on = self.state.setdefault("sizes", torch.tensor(sizes)).tolist()
        if fitted_on != sizes:
            raise DataError(
                f"The re-ranker was fitted on {fitted_on} users, items and rows, not {sizes}. "
                "Restore it with the same data, or fit it again."
            )

    def with_chosen(self, values: Mapping[str, float]) -> "TrainingStatistics":
        """Under other defaults for the stimulus, which its state then holds."""
        state = {k: v for k, v in self.state.items() if not k.startswith("population.")}
        state |= {f"chosen.{k}": torch.from_numpy(np.array(v)) for k, v in values.items()}
        data = self.train, self.shape, self.links, self.seed, self.device
        return TrainingStatistics(self._given, *data, state)

    def admit(self, batch: Candidates) -> tuple[Candidates, Tensor]:
        """A checked batch on the device with a readable id in every slot, and its filled slots."""
        _check_ids(batch.users[batch.users != -1], self.shape[0], "user", "the candidates")
        _check_ids(batch.histories.rows.item, self.shape[1], "item", "the histories")
        scores = batch.scores.to(self.device)
        filled = scores != -torch.inf
        items = batch.items.to(self.device).long().where(filled, batch.domain.start)
        if not (batch.domain.holds(items) & (scores < torch.inf)).all():
            raise DataError(
                f'A candidate lies outside "{batch.domain.name}" or has a NaN or infinite score. '
                "Mark empty slots with -inf, and check that the base model has not diverged."
            )
        return Candidates(batch.domain, batch.users, items, scores, batch.histories), filled

    def prepare(self, *parts: str) -> None:
        """Fit these parts now."""
        for part in parts:
            getattr(self, part)

    def kept(self, name: str, fit: Callable[[], Mapping[str, Tensor]]) -> dict[str, Tensor]:
        """The tensors under `name`, on the device, fitted unless the state has them."""
        prefix = f"{name}."
        if not any(key.startswith(prefix) for key in self.state):
            fitted = {prefix + key: value.cpu().contiguous() for key, value in fit().items()}
            self.state = self.state | fitted  # a new dict, as other threads may be reading the old
        return {
            key.removeprefix(prefix): value.to(self.device)
            for key, value in self.state.items()
            if key.startswith(prefix)
        }

    def tensor(self, values: np.ndarray) -> Tensor:
        return torch.tensor(values, device=self.device)

    @cached_property
    def ratings(self) -> sp.csr_array:
        """Every training row; one with no rating counts as an average one."""
        return self._filled(self.train, self.shape[0])

    @cached_property
    def given_ratings(self) -> sp.csr_array:
        rows = rated(self.train)
        return self.ratings if len(rows) == len(self.train) else rating_matrix(rows, self.shape)

    @cached_property
    def popularity(self) -> Tensor:
        return self.tensor(np.bincount(self.ratings.indices, minlength=self.shape[1])).float()

    @cached_property
    def similarity(self) -> ItemSimilarity:
        return ItemSimilarity(self.kept("similarity", lambda: fit_similarity(self.ratings)))

    @cached_property
    def novelty(self) -> Novelty:
        return Novelty(self.similarity, [(self.settings.window, self.settings.decay)], self.device)

    @cached_property
    def conflict(self) -> Conflict | None:
        if self.scale is None:
            return None
        neutral = self.scale.neutral if self.settings.neutral is None else self.settings.neutral
        return Conflict(self.given_ratings, neutral, self.device)

    @cached_property
    def peers(self) -> Peers:
        return Peers(**self.kept("peers", lambda: vars(self._search.of_everyone(self.links))))

    def past(self, histories: Histories, domain: Domain) -> Past:
        return Past.of(histories, domain, self.device)

    def peers_of(self, users: Ints, histories: Histories) -> Peers:
        """Someone with no training row and no friends is matched by their history."""
        index = self.tensor(users.clip(min=0))
        ids, weights = self.peers.ids[index], self.peers.weights[index]
        strangers = np.flatnonzero((users < 0) | ~self._known[users])
        if len(strangers):
            profiles = self._filled(histories.take(strangers).rows, len(strangers))
            found, lines = self._search.of_strangers(profiles), self.tensor(strangers)
            ids[lines], weights[lines] = found.ids.to(self.device), found.weights.to(self.device)
        return Peers(ids.long(), weights)

    @cached_property
    def _known(self) -> np.ndarray:
        known = np.bincount(self.train.user, minlength=self.shape[0]) > 0
        if self.links is not None:
            known[self.links[0]] = True
        return known

    @cached_property
    def _search(self) -> PeerSearch:
        return PeerSearch(self.ratings, self.settings.peers)

    def _filled(self, rows: Rows, n_users: int) -> sp.csr_array:
        if self.scale is None:
            return rating_matrix(Rows(rows.user, rows.item), (n_users, self.shape[1]))
        return rating_matrix(rows, (n_users, self.shape[1]), self.scale.mean)


def _check_ids(ids: Ints, count: int, kind: str, where: str) -> None:
    if ids.size and not 0 <= ids.min() <= ids.max() < count:
        stray = ids.min() if ids.min() < 0 else ids.max()
        raise DataError(f"There is no {kind} {stray} (in {where}). Use ids from 0 to {count - 1}.")
