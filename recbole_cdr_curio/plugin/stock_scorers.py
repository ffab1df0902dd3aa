"""RecBole's own models as scorers."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from recbole.data.interaction import Interaction
from recbole.data.transform import construct_transform
from torch import Tensor

from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.model.base import SplitModel
from recbole_cdr_curio.pipeline.scorer import DENSE_ADVANTAGE, Scorer, VectorScorer
from recbole_cdr_curio.plugin.config.run_settings import is_general
from recbole_cdr_curio.plugin.datasets.dataset import Dataset
from recbole_cdr_curio.plugin.datasets.loaders import take

PAIRS_PER_CALL = 2**16
SCORES_PER_CALL = 2**19  # some of RecBole's models hold a vector for each score
PROBED_USERS = 8


@torch.no_grad()
def freeze(model: Any, dataset: Dataset) -> Scorer:
    """Any model's scorer. That of one of RecBole's holds only until its weights change."""
    if isinstance(model, SplitModel):
        return model.scorer()
    scorer = StockScorer(model.eval(), dataset.whole)
    return (is_general(dataset.config) and scorer.as_vectors()) or scorer


class StockScorer(Scorer):
    def __init__(self, model: Any, dataset: Dataset) -> None:
        self.model, self.dataset, self.device = model, dataset, dataset.config["device"]
        self.needs_known_user = is_general(dataset.config)
        self.ranks_all = not type(model).full_sort_predict.__qualname__.startswith("AbstractRec")

    def score(self, query: Query) -> Tensor:
        return self._score_all(self._inputs(query))[:, query.domain.items]

    def score_candidates(self, query: Query, items: Tensor) -> Tensor:
        is_narrow = self.dataset.item_num <= DENSE_ADVANTAGE * items.shape[1]
        if self.ranks_all and not self._is_random and (is_narrow or query.rows is not None):
            return super().score_candidates(query, items)
        return self._score_pairs(self._inputs(query), items)

    def as_vectors(self) -> VectorScorer | None:
        """If its scores prove to be the dot products of two tables that it holds."""
        model, caches = self.model, hasattr(self.model, "restore_user_e")
        has_tables = hasattr(model, "user_embedding") and hasattr(model, "item_embedding")
        if not self.ranks_all or not (caches or has_tables):
            return None
        expected = self._score_all(self._probe)
        if caches:  # that call has filled them
            users, items = model.restore_user_e, model.restore_item_e
        else:
            tables = (model.user_embedding, model.item_embedding)
            users, items = (getattr(table, "weight", table) for table in tables)
        if not torch.is_tensor(users) or not torch.is_tensor(items):
            return None
        if users.shape[1:] != items.shape[1:] or len(items) != self.dataset.item_num:
            return None
        error = (users[self._probe[self.dataset.uid_field]] @ items.T - expected).abs().max()
        if not error <= 1e-4 * expected.abs().max():
            return None
        domains = self.dataset.split.domains
        own_items = tuple(items[domain.items].detach().clone() for domain in domains)
        return VectorScorer((users.detach().clone(),) * len(domains), own_items)

    def _score_all(self, inputs: Interaction) -> Tensor:
        """A line of scores for each line of `inputs`, over the items of all domains."""
        n_items = self.dataset.item_num
        if not self.ranks_all:
            items = torch.arange(n_items, device=self.device)
            return self._score_pairs(inputs, items.expand(len(inputs), -1))
        # A random model may draw once a call, so it is called as often as RecBole would call it.
        size = self.dataset.config["eval_batch_size"] if self._is_random else SCORES_PER_CALL
        step = max(1, size // n_items)
        blocks = [
            self.model.full_sort_predict(inputs[start : start + step].to(self.device))
            for start in range(0, len(inputs), step)
        ]
        return torch.cat([block.reshape(-1, n_items) for block in blocks]).float().to(self.device)

    def _score_pairs(self, inputs: Interaction, items: Tensor) -> Tensor:
        step, blocks = max(1, PAIRS_PER_CALL // items.shape[1]), []
        for start in range(0, len(inputs), step):
            pairs = inputs[start : start + step].repeat_interleave(items.shape[1])
            pairs[self.dataset.iid_field] = items[start : start + step].reshape(-1).cpu()
            blocks.append(self.model.predict(self.dataset.join(pairs).to(self.device)).reshape(-1))
        return torch.cat(blocks).view(items.shape).float().to(self.device)

    def _inputs(self, query: Query) -> Interaction:
        if query.rows is None:
            return self._of_users(torch.from_numpy(query.users))
        sequences = take(self.dataset, torch.from_numpy(self._place_of_row[query.rows]))
        return construct_transform(self.dataset.config)(self.dataset, sequences)

    def _of_users(self, users: Tensor) -> Interaction:
        return self.dataset.join(Interaction({self.dataset.uid_field: users}))

    @cached_property
    def _place_of_row(self) -> np.ndarray:
        places = np.full(len(self.dataset.split.rows), -1)
        places[self.dataset.row_numbers] = np.arange(len(self.dataset.row_numbers))
        return places

    @cached_property
    def _probe(self) -> Interaction:
        return self._of_users(torch.linspace(1, self.dataset.user_num - 1, PROBED_USERS).long())

    @cached_property
    def _is_random(self) -> bool:
        if not self.needs_known_user:
            return False
        with torch.random.fork_rng(devices=[]):
            one, other = (
                self.model.full_sort_predict(self._probe[:1].to(self.device)) for _ in "12"
            )
        return not torch.allclose(one, other, equal_nan=True)
