"""Why one user gets their list."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from tqdm import trange

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.rows import Histories
from recbole_cdr_curio.core.topk import lines_per_batch
from recbole_cdr_curio.pipeline.scorer import Scorer
from recbole_cdr_curio.pipeline.scorers.bridge import BridgeScorer
from recbole_cdr_curio.pipeline.scorers.trend import TrendScorer
from recbole_cdr_curio.rerank import Explanation, Reranker
from recbole_cdr_curio.serving.served import Served
from recbole_cdr_curio.serving.tables import Request

FIGURES = ("relevance", "novelty", "conflict", "stimulus", "curiosity")
CONTRIBUTORS = 10
# A cause accounts for most of a score, or for some of it and far more than it does of the others.
MOST, LEAST_SHARE, TIMES_THE_USUAL = 0.5, 0.1, 1.5


@dataclass(frozen=True, eq=False)
class Reasons:
    user: str
    domain: str
    model: str
    method: str  # the re-ranker's
    table: pd.DataFrame  # rank, item, title if known, the FIGURES, base_rank, move, perhaps because
    contributions: pd.DataFrame | None  # GraphBridge's: item, domain, share
    explanation: Explanation
    signals: pd.DataFrame | None = None  # TrendRank's: by item, what each group adds to the logit

    def draw(self, path: str | Path) -> None:
        """Save the picture, in the format of the file's suffix."""
        from recbole_cdr_curio.serving.picture import draw  # matplotlib is slow to import

        draw(self, Path(path))


class Explainer:
    def __init__(self, served: Served) -> None:
        self.served = served

    @cached_property
    def reranker(self) -> Reranker:
        """An export with none gets one that reads the stimuli and keeps the order."""
        return self.served.pipeline.reranker or self.served.stages.reranker(self.served.split)

    def reasons(self, request: Request) -> Reasons:
        served, catalogue, (user,) = (
            self.served,
            self.served.split.catalogue,
            request.audience.names,
        )
        listed, query = next(request.tables()), request.query(request.domains[0], np.arange(1))
        if listed.empty:
            raise DataError(f'"{user}" has every item of "{query.domain.name}", and no list.')
        if (listed["basis"] == "popularity").all():
            nowhere = f'has no history that leads to "{query.domain.name}"'
            cause = nowhere if query.users[0] else "is not in the export"
            raise DataError(f'The user "{user}" {cause}, and gets popular items. Try another id.')
        pipeline = replace(served.pipeline, reranker=self.reranker)
        candidates, _ = pipeline.candidates(pipeline.leaders(query, request.k), request.k)
        explanation = self.reranker.explain(candidates)
        places = pd.Index(catalogue.raw_ids[candidates.items[0]]).get_indexer(listed["item"])
        table = listed[["rank", "item"]].assign(
            **{name: getattr(explanation, name)[places] for name in FIGURES},
            base_rank=places + 1,
            move=places + 1 - listed["rank"],
        )
        products, items = served.split.products, candidates.items[0, places]
        if products is not None and any(products.title):
            table.insert(2, "title", products.by_item(products.title, len(catalogue))[items])
        contributions = signals = None
        partner = served.stages.blend.partner if served.stages.blend else None
        if isinstance(ranker := partner or served.scorer, TrendScorer):
            signals = ranker.signals(query, items).set_axis(table["item"])
            table["because"] = signals.idxmax(axis=1).where(signals.max(axis=1) > 0, "").to_numpy()
        if isinstance(served.scorer, BridgeScorer) and len(own := query.histories.rows.item):
            shares = losses_without_each(served.scorer, query, items)
            table["because"] = particular_causes(shares, catalogue.raw_ids[own])
            domains = [catalogue.domains[index].name for index in catalogue.domain_index(own)]
            every = {
                "item": catalogue.raw_ids[own],
                "domain": domains,
                "share": shares.mean(axis=1),
            }
            contributions = (
                pd.DataFrame(every).nlargest(CONTRIBUTORS, "share").reset_index(drop=True)
            )
        names = user, query.domain.name, served.config["model"], self.reranker.settings.method
        return Reasons(*names, table, contributions, explanation, signals)


def particular_causes(shares: np.ndarray, names: np.ndarray) -> np.ndarray:
    """For each listed item, the history item that it owes most to, unless all owe that as much."""
    stands_out = shares >= TIMES_THE_USUAL * np.median(shares, axis=1, keepdims=True)
    is_cause = (shares >= MOST) | ((shares >= LEAST_SHARE) & stands_out)
    return np.where(is_cause.any(axis=0), names[(shares * is_cause).argmax(axis=0)], "")


@torch.no_grad()
def losses_without_each(model: Scorer, query: Query, items: Tensor) -> np.ndarray:
    """History rows x `items`: the share of each item's score that goes if the row's item does."""
    columns, own = items - query.domain.start, query.histories.rows.item
    whole, parts = model.score(query)[:, columns], []
    step = lines_per_batch(max(query.domain.size, len(own)))
    for start in trange(0, len(own), step, desc="Explain", delay=2, leave=False, disable=None):
        left_out = own[start : start + step]
        copies = query.histories.take(np.zeros_like(left_out)).rows
        histories = Histories.of(copies[copies.item != left_out[copies.user]], len(left_out))
        without = Query(query.domain, np.full_like(left_out, -1), histories)
        parts.append(model.score(without)[:, columns])
    return ((whole - torch.cat(parts)) / whole).nan_to_num(0, 0, 0).numpy()
