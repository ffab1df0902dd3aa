"""All that serving needs, and its way to and from an export's contents."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch

from recbole_cdr_curio.core.catalogue import Catalogue, Domain
from recbole_cdr_curio.core.data_settings import DataSettings
from recbole_cdr_curio.core.packing import pack, part_of, unpack
from recbole_cdr_curio.core.products import Products
from recbole_cdr_curio.core.rows import Rows
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.data.recency import half_life_of
from recbole_cdr_curio.pipeline.pipeline import Pipeline
from recbole_cdr_curio.pipeline.scorer import Scorer
from recbole_cdr_curio.pipeline.scorers import STORED_CLASSES
from recbole_cdr_curio.pipeline.scorers.text import TextScorer
from recbole_cdr_curio.pipeline.stages import Stages
from recbole_cdr_curio.serving.folder import Contents

NOTES = ("refitted", "settled", "backtest", "report")
WORDS = ("raw_id", "title", "text")  # the product table's columns that are no tensors


@dataclass(frozen=True, eq=False)
class Served:
    config: dict[str, Any]  # the run's, as far as JSON can hold it
    split: Split
    scorer: Scorer
    stages: Stages
    refitted: bool
    settled: dict[str, Any] | None = None  # the epochs and the choices that a refit takes over
    backtest: list[dict[str, Any]] | None = None  # these two, if `fit` made it
    report: str = ""
    for_new_products: TextScorer | None = None  # beside a model that cannot score them

    @property
    def text_scorer(self) -> TextScorer | None:
        return self.scorer if isinstance(self.scorer, TextScorer) else self.for_new_products

    @cached_property
    def domain_names(self) -> np.ndarray:
        return np.array([domain.name for domain in self.split.domains], dtype=object)

    @cached_property
    def pipeline(self) -> Pipeline:
        return self.stages.around(self.scorer, self.split)

    def contents(self) -> Contents:
        split, is_frozen = self.split, type(self.scorer) in STORED_CLASSES
        # A model with a `score` of its own is kept as weights, for its class to load.
        scorer, weights = pack(self.scorer) if is_frozen else (None, self.scorer.model.state_dict())  # type: ignore[attr-defined]
        stages, stage_tensors = self.stages.packed()
        text_scorer, text_tensors = pack(self.for_new_products)
        half_life = half_life_of(split)
        products = {} if split.products is None else vars(split.products)
        words = {key: products[key].tolist() for key in products.keys() & WORDS}
        settings = {
            **{name: getattr(self, name) for name in NOTES},
            "model_is": "scorer" if is_frozen else "weights",
            "domains": [asdict(domain) for domain in split.domains],
            "n_users": split.n_users,
            "half_life": half_life if np.isfinite(half_life) else None,
            "data": split.settings.model_dump(mode="json"),
            "scorer": scorer,
            "stages": stages,
            "for_new_products": text_scorer,
            "config": self.config,
        }
        shared = {"product": split.catalogue.product, "is_offered": split.catalogue.is_offered}
        groups = {
            "rows": split.rows.columns() | {"part": split.part, "use": split.use},
            "social": {} if split.links is None else {"links": split.links},
            "catalogue": {name: array for name, array in shared.items() if array is not None},
            "model": weights,
            "stages": stage_tensors,
            "for_new_products": text_tensors,
            "products": {k: v for k, v in products.items() if k not in WORDS and v is not None},
        }
        tensors = {
            f"{name}.{key}": torch.as_tensor(values)
            for name, group in groups.items()
            for key, values in group.items()
        }
        ids = {"users": split.raw_users.tolist(), "items": split.catalogue.raw_ids.tolist()}
        return Contents(settings, ids | {"products": words}, tensors)

    @staticmethod
    def of(contents: Contents) -> "Served":
        if contents.format == 1 or contents.settings["model_is"] == "weights":
            from recbole_cdr_curio.serving import weights  # which takes RecBole

            return weights.load(contents)
        scorer = unpack(
            contents.settings["scorer"], part_of(contents.tensors, "model"), STORED_CLASSES
        )
        return Served.around(scorer, read_split(contents), contents)

    @staticmethod
    def around(scorer: Scorer, split: Split, contents: Contents) -> "Served":
        settings = contents.settings
        stages = Stages.unpacked(settings["stages"], part_of(contents.tensors, "stages"))
        notes = {name: settings[name] for name in NOTES}
        tensors = part_of(contents.tensors, "for_new_products")
        notes["for_new_products"] = unpack(settings["for_new_products"], tensors, STORED_CLASSES)
        return Served(settings["config"], split, scorer, stages, **notes)


def read_split(contents: Contents) -> Split:
    settings = contents.settings
    columns = {key: values.numpy() for key, values in part_of(contents.tensors, "rows").items()}
    part, use = columns.pop("part"), columns.pop("use")
    users, items = (np.array(contents.ids[kind], dtype=object) for kind in ("users", "items"))
    shared = {key: values.numpy() for key, values in part_of(contents.tensors, "catalogue").items()}
    catalogue = Catalogue(tuple(Domain(**each) for each in settings["domains"]), items, **shared)
    products = {
        key: np.array(words, object) for key, words in contents.ids.get("products", {}).items()
    }
    products |= {
        key: values.numpy() for key, values in part_of(contents.tensors, "products").items()
    }
    links = contents.tensors.get("social.links")
    return Split(
        *(Rows(**columns), part, use, users, settings["n_users"], catalogue),
        DataSettings.parse(settings["data"]),
        links=None if links is None else links.numpy(),
        products=Products(**products) if products else None,
        half_life=settings["half_life"] or np.inf,
    )
