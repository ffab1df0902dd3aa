"""Exports that hold a model's weights, and so need its class, and RecBole, to load.

These are the exports of a model with a `score` of its own, and those of format 1.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from recbole_cdr_curio.core.data_settings import DataSettings
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.packing import part_of
from recbole_cdr_curio.core.query import CPU
from recbole_cdr_curio.core.split import TEST, TRAIN, VALID, Split, Use
from recbole_cdr_curio.pipeline.scorer import Scorer, VectorScorer
from recbole_cdr_curio.pipeline.stages import StageSettings
from recbole_cdr_curio.plugin import migrations
from recbole_cdr_curio.plugin.checkpoints import config_from
from recbole_cdr_curio.plugin.registry import MODEL_DEFAULTS, MODELS
from recbole_cdr_curio.rerank import RerankSettings
from recbole_cdr_curio.serving.folder import Contents
from recbole_cdr_curio.serving.served import Served, read_split

V1_GROUPS = {
    "train": (TRAIN, Use.POSITIVE),
    "valid": (VALID, Use.POSITIVE),
    "test": (TEST, Use.POSITIVE),
    "withheld": (TRAIN, Use.WITHHELD),
}


@dataclass(frozen=True)
class _SplitOnly:
    """As much of a dataset as a `SplitModel` may ask for."""

    split: Split
    sizes: dict[str, int]

    def num(self, field: str) -> int:
        return self.sizes[field]


def load(contents: Contents) -> Served:
    if contents.format == 1:
        return _load_format_1(contents)
    split = read_split(contents)
    scorer = _scorer(contents.settings["config"], split, part_of(contents.tensors, "model"))
    return Served.around(scorer, split, contents)


def _scorer(values: dict[str, Any], split: Split, weights: Any) -> Scorer:
    name = values["model"]
    if name not in MODELS:
        raise DataError(
            f'The export\'s model "{name}" is not registered. Name its class with --model '
            f"FILE.py:{name}, or in Python call register_model on it before Recommender.load."
        )
    config = config_from(MODEL_DEFAULTS[name] | values | {"device": CPU, "show_progress": False})
    sizes = {config["USER_ID_FIELD"]: split.n_users, config["ITEM_ID_FIELD"]: split.n_items}
    with torch.random.fork_rng(devices=[]):  # loading leaves the caller's random numbers alone
        model = MODELS[name](config, _SplitOnly(split, sizes))
    model.load_state_dict(weights)
    return model.scorer()


def _load_format_1(contents: Contents) -> Served:
    """It has the rows part by part, and domains that go by their roles."""
    old, groups = contents.settings, {name: part_of(contents.tensors, name) for name in V1_GROUPS}
    sizes = [len(group["user"]) for group in groups.values()]
    part, use = np.array(list(V1_GROUPS.values()), dtype=np.int8).repeat(sizes, axis=0).T
    columns = {key: torch.cat([group[key] for group in groups.values()]) for key in groups["train"]}
    columns |= {"part": torch.from_numpy(part), "use": torch.from_numpy(use)}
    settings = {
        "domains": [domain | {"index": index} for index, domain in enumerate(old["domains"])],
        "n_users": len(contents.ids["users"]),
        "half_life": None,
        "data": DataSettings.of(split_rules=1).model_dump(mode="json"),
    }
    tensors = {**contents.tensors, **{f"rows.{key}": column for key, column in columns.items()}}
    split = read_split(Contents(settings, contents.ids, tensors))

    config, weights = migrations.settings(old["config"]), part_of(contents.tensors, "model")
    if old["model_is"] == "vectors":
        items = tuple(weights["items"][domain.items] for domain in split.domains)
        scorer: Scorer = VectorScorer((weights["users"],) * len(items), items)
    else:
        scorer = _scorer(config, split, migrations.weights(weights))
    rerank = RerankSettings.of({k: old["rerank"][k] for k in old["rerank_written"]}, old["rerank"])
    state = {"state": part_of(contents.tensors, "stages")}
    stages = migrations.stages_of(state, split, StageSettings(None, rerank, 0, config["seed"]))
    return Served(config, split, scorer, stages, old["refitted"])
