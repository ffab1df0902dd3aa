"""Brings what earlier releases stored up to today's formats. tests/stored has samples of each."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from recbole_cdr_curio.core.packing import part_of
from recbole_cdr_curio.core.query import CPU
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.pipeline.blend import Blend
from recbole_cdr_curio.pipeline.scorers.bridge import BridgeScorer
from recbole_cdr_curio.pipeline.stages import Stages, StageSettings
from recbole_cdr_curio.plugin import registry

V1_OWN_KEYS = (
    *("cross_domain", "time_split", "sampled_candidates", "max_valid_users", "ils_field"),
    *("user_link_file_path", "rerank"),
)
V1_DERIVED_KEYS = ("has_split_seed", "plugin_evaluates", "rerank_defaults", "data_fingerprint")


def checkpoint(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format"] > 1:
        return stored
    other = dict(stored.get("other_parameter") or {})
    return stored | {
        "config": settings(stored["config"]),
        "state_dict": weights(stored["state_dict"]),
        "data_fingerprint": stored["config"].get("data_fingerprint"),
        "calibration": other.pop("calibration", None),
        "other_parameter": other,
    }


def settings(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had the plugin's keys on every run, and the re-ranker's defaults among its keys."""
    new = {key: old[key] for key in old if key not in V1_DERIVED_KEYS} | {"split_rules": 1}
    if old["model"] == "GraphBridge":
        new["max_exact_rows"] = None
    block, filled = old["rerank"] or {}, old["rerank_defaults"] or {}
    has_stages = block.get("method", "none") != "none" or old["cross_domain"]["blend"] is not None
    has_metrics = any(metric.lower() in registry.METRICS for metric in old["metrics"])
    has_keys = old["has_split_seed"] or old.get("target_domain")
    if not (old["plugin_evaluates"] or has_stages or has_metrics or has_keys):
        return {key: new[key] for key in new if key not in V1_OWN_KEYS}
    return new | {
        "rerank": {
            key: block[key] for key in block if key not in filled or filled[key] != block[key]
        },
        "rerank_in_force": block | {"default_loss": None},
        "explicit": ["cross_domain.seed"] * old["has_split_seed"],
        "worker": 0,
    }


def weights(old: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
    if "filter.chosen" not in old:
        return old
    return {("chosen" if key == "filter.chosen" else key): old[key] for key in old}


def stages_of(calibration: dict[str, Any], split: Split, settings: StageSettings) -> Stages:
    """Format 1 has one flat `state`, whose blend is GraphBridge's settings and the two weights."""
    if "packed" in calibration:
        return Stages.unpacked(*calibration["packed"])
    mix, state = (part_of(calibration["state"], name) for name in ("blend", "rerank"))
    blend = None
    if mix:
        partner = BridgeScorer.of(split, mix["filter.chosen"], CPU)
        blend = Blend(partner, tuple(mix["weight"].tolist()), tuple(mix["sharpness"].tolist()))
    if settings.rerank.method == "random":  # it hashed the ids as they are
        sizes = {"numbers.users": split.n_users, "numbers.items": split.n_items}
        state |= {key: torch.arange(size) for key, size in sizes.items()}
    return Stages(blend, settings.rerank, state, settings.seed)
