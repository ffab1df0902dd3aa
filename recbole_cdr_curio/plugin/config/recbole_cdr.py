"""Reads the keys of RecBole-CDR, the earlier cross-domain extension, as our own."""

import re
from collections.abc import Sequence
from typing import Any

from recbole.config import Config
from recbole.utils import dataset_arguments

from recbole_cdr_curio.core.catalogue import ROLES
from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.model.base import SolvedModel
from recbole_cdr_curio.model.baselines.emcdr import EMCDR, PHASE_NAMES
from recbole_cdr_curio.plugin.config.layers import Layer

# What a domain's block may hold. `drop_filter_field` does nothing in RecBole-CDR either.
DOMAIN_KEYS = ("dataset", "name", "data_path", "encoding", "drop_filter_field", *dataset_arguments)
PREFIXED = {f"{role}_{key}": f"{role}_domain.{key}" for role in ROLES for key in DOMAIN_KEYS}


def into_blocks(layer: Layer) -> Layer:
    """`source_dataset` is `source_domain.dataset`, and so for every key of a block.

    So is a bare name in the block's place.
    """
    names = {f"{role}_domain": f"{role}_domain.dataset" for role in ROLES}
    is_name = {key: isinstance(layer.get(key), str | int) for key in names}
    keys = PREFIXED | {key: name for key, name in names.items() if is_name[key]}
    return {keys.get(key, key): value for key, value in layer.items()}


def translate(layer: Layer) -> Layer:
    """One layer of a two-domain run's settings, in the keys that the plugin reads."""
    layer = dict(layer)
    if (sampling := layer.pop("neg_sampling", None)) is not None:
        layer.setdefault("train_neg_sample_args", _negatives(sampling))
    if layer.get("train_epochs") is not None:
        caps = _caps(layer["train_epochs"])
        layer["epochs"] = caps.get("OVERLAP", caps.get("BOTH"))
        layer |= {f"{role}_epochs": caps.get(role.upper()) for role in ROLES}
    return layer


def check_phases(config: Config) -> None:
    schedule = config["train_epochs"]
    takes_phases = issubclass(config.model_class, EMCDR | SolvedModel)
    if schedule is not None and "BOTH" not in _caps(schedule) and not takes_phases:
        raise ConfigError(
            f'"train_epochs" names phases, but {config["model"]} trains both domains at once. '
            'Write train_epochs: ["BOTH:300"], or set epochs.'
        )


def _caps(schedule: Any) -> dict[str, int]:
    """Each phase's most epochs, from entries such as "SOURCE:300"."""
    entries = schedule if isinstance(schedule, list | tuple) else [schedule]
    matches = [re.fullmatch(r"(\w+):\s*([1-9][0-9]*)", str(entry)) for entry in entries]
    caps = {match[1]: int(match[2]) for match in matches if match}
    if len(caps) != len(entries) or not _is_schedule(list(caps)):
        raise ConfigError(
            f'Bad value {schedule!r} for "train_epochs". Write ["BOTH:300"], or for EMCDR '
            '["SOURCE:300", "TARGET:300", "OVERLAP:300"].'
        )
    return caps


def _is_schedule(names: Sequence[str]) -> bool:
    """The two factorisations do not depend on each other, so either may come first."""
    return names == ["BOTH"] or (*sorted(names[:2]), *names[2:]) == PHASE_NAMES


def _negatives(sampling: Any) -> Layer:
    counts = dict(sampling) if isinstance(sampling, dict) else {}
    candidates = counts.pop("dynamic", None)
    whole = all(isinstance(n, int) and n > 0 for n in [*counts.values(), candidates or 1])
    if list(counts) not in (["uniform"], ["popularity"]) or not whole:
        raise ConfigError(
            f'Bad value {sampling!r} for "neg_sampling". Write {{uniform: N}} or {{popularity: N}}.'
        )
    ((distribution, count),) = counts.items()
    dynamic = {"dynamic": True, "candidate_num": candidates} if candidates else {}
    return {"distribution": distribution, "sample_num": count} | dynamic
