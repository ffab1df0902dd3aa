"""Which keys there are, and the types and limits of those that RecBole meets only deep in a run."""

import logging
import re
from collections.abc import Collection, Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path
from textwrap import shorten
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    TypeAdapter,
    ValidationError,
)
from recbole.utils import general_arguments

from recbole_cdr_curio.core.catalogue import MAX_DOMAINS
from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import ConfigError, nearest
from recbole_cdr_curio.core.topk import MAX_TOP
from recbole_cdr_curio.plugin import registry
from recbole_cdr_curio.plugin.config.layers import BLOCKS, Layer
from recbole_cdr_curio.plugin.config.recbole_cdr import PREFIXED

log = logging.getLogger(__name__)

# RecBole reads these, though none of its YAML files has them.
UNLISTED_KEYS = (
    *("model", "dataset", "config_files", "tail_ratio", "device", "use_tensorboard"),
    *("encoding", "eta", "console"),
    *("nproc", "world_size", "ip", "port", "offset", "local_rank"),
)
RECBOLE_CDR_KEYS = ("train_epochs", "overlap_batch_size", "neg_sampling", *PREFIXED)
NEAR_MISS = 0.8
Width = Annotated[int, Field(le=4096)]
Depth = Annotated[int, Field(le=64)]
Count = Annotated[int, Field(ge=1, le=MAX_TOP)]

ONE_OR_MORE = (Field(min_length=1), BeforeValidator(lambda v: v if isinstance(v, list) else [v]))


def _mode(mode: Any) -> Any:
    for each in mode.values() if isinstance(mode, dict) else [mode]:
        if not re.fullmatch(r"full|labeled|(uni|pop)[1-9]\d*", str(each)):
            raise ValueError("Input should be full, labeled, or such as uni100 or pop100")
    return mode


TYPES: dict[str, Any] = {
    "seed": Annotated[int, Field(ge=0, lt=2**32)],
    "epochs": NonNegativeInt,
    "learning_rate": NonNegativeFloat,
    "weight_decay": NonNegativeFloat,
    "eval_step": int,
    "stopping_step": float,
    "clip_grad_norm": dict | None,
    "train_batch_size": PositiveInt | None,
    "steps_per_epoch": PositiveInt | None,
    "eval_batch_size": PositiveInt,
    "topk": Annotated[list[Count], *ONE_OR_MORE],
    "embedding_size": Width,
    "source_embedding_size": Width,
    "target_embedding_size": Width,
    "hidden_size": Annotated[list[Width], *ONE_OR_MORE],
    "mlp_hidden_size": list[Width],
    "n_layers": Depth,
    "sampled_candidates": Annotated[int, Field(le=1_000_000)] | None,
    "ils_field": str | None,
    "category_field": str | None,
    "user_link_file_path": str | None,
    "item_link_file_path": str | None,
    "domains": Annotated[list[dict[str, Any]], Field(min_length=1, max_length=MAX_DOMAINS)] | None,
    "item_text": Annotated[list[str], *ONE_OR_MORE] | None,
    "item_vectors": str | None,
    "metrics": Annotated[list[str], *ONE_OR_MORE],
    "valid_metric": str,
    "metric_decimal_place": int,
    "load_col": dict | None,
    "eval_args.split": Annotated[dict[str, list[NonNegativeFloat] | str], Field(min_length=1)]
    | None,
    "eval_args.mode": Annotated[Any, AfterValidator(_mode)],
}


def all_keys() -> set[str]:
    """Every top-level key that RecBole, the plugin or any of their models reads."""
    of_models = (key for settings in registry.MODEL_DEFAULTS.values() for key in settings)
    return {*_stock_keys(), *of_models, *BLOCKS, *RECBOLE_CDR_KEYS, *defaults("plugin")}


def require_known(keys: Iterable[str]) -> None:
    for key in keys:
        if (block := key.partition(".")[0]) not in all_keys():
            hint = nearest(block, all_keys())
            raise ConfigError(f'Unknown setting "{block}". Did you mean "{hint}"?')


def check_keys(model: type, written: Layer, known: Collection[str], is_ours: bool) -> None:
    """RecBole takes any key. A near miss is refused only where it can be nobody's own key."""
    ours = [*BLOCKS, *defaults("plugin")]
    refused = [*ours, *known] if model in registry.BUILT_IN_MODELS else ours * is_ours
    if not model.__module__.startswith(("recbole.", "recbole_cdr_curio.")):
        refused = []
    for key in {str(key) for key in written} - {*known} - all_keys():
        if hint := nearest(key, refused, NEAR_MISS):
            raise ConfigError(f'Unknown setting "{key}". Did you mean "{hint}"?')
        if hint := nearest(key, [*ours, *known], NEAR_MISS):
            log.warning('RecBole does not read the setting "%s". Did you mean "%s"?', key, hint)


@cache
def _stock_keys() -> set[str]:
    folder = Path(str(files("recbole"))) / "properties"
    paths = [path for path in folder.rglob("*.yaml") if "url" not in path.name]
    text = "\n".join(path.read_text(encoding="utf-8") for path in paths)
    return {*re.findall(r"^(\w+)\s*:", text, re.MULTILINE), *general_arguments, *UNLISTED_KEYS}


def check_stock_values(given: dict[str, Any]) -> None:
    values = given | {f"eval_args.{key}": value for key, value in _block(given, "eval_args")}
    for key in TYPES:
        if key in values:
            _check(key, values[key], TYPES[key])
    for key, _ in _block(given, "eval_args"):
        known = ("split", "order", "group_by", "mode")
        if key not in known and (hint := nearest(str(key), known, NEAR_MISS)):
            raise ConfigError(f'Unknown setting "eval_args.{key}". Did you mean "{hint}"?')

    sampling = dict(_block(given, "train_neg_sample_args"))
    if sampling.get("distribution", "uniform") in ("uniform", "popularity"):
        _check("train_neg_sample_args.sample_num", sampling.get("sample_num", 1), Count)
        if sampling.get("dynamic"):
            _check("train_neg_sample_args.candidate_num", sampling.get("candidate_num"), Count)


def _block(given: dict[str, Any], key: str) -> Any:
    return given[key].items() if isinstance(given.get(key), dict) else ()


def _check(key: str, value: Any, kind: Any) -> None:
    try:
        TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise ConfigError(f'Bad value {shorten(repr(value), 80)} for "{key}": {reason}.') from None
