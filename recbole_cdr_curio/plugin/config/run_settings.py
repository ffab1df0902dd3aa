"""A run's typed settings, made once from its Config; and the one way to derive another Config."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from recbole.config import Config
from recbole.utils import EvaluatorType, ModelType

from recbole_cdr_curio.core.catalogue import ROLES
from recbole_cdr_curio.core.data_settings import DataSettings, EvalArgs
from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import ConfigError, nearest
from recbole_cdr_curio.model.base import SplitModel
from recbole_cdr_curio.pipeline.scorers import partner_of
from recbole_cdr_curio.pipeline.stages import StageSettings
from recbole_cdr_curio.plugin import registry
from recbole_cdr_curio.plugin.config.layers import BLOCKS, Layer, merge
from recbole_cdr_curio.rerank import RerankSettings
from recbole_cdr_curio.rerank.methods import METHODS

OWN_KEYS = tuple({*BLOCKS, *defaults("plugin")} - {"split_rules"})
STOCK_KEYS = ("eval_args", "metrics", "topk", "valid_metric", "repeatable", "seed")
LEAVE_OUT = {"valid_and_test": (0, 1, 1), "valid_only": (0, 1, 0), "test_only": (0, 0, 1)}


@dataclass(frozen=True)
class RunSettings:
    is_ours: bool  # whether the run uses any of the plugin's models, metrics or keys
    ranks: bool  # whether the plugin evaluates it
    stock_data: bool  # whether its rows are read, filtered and dealt as without the plugin
    own_loaders: bool  # whether its batches and negatives are ours
    data: DataSettings
    stages: StageSettings


def is_ours(model: type, values: Mapping[str, Any]) -> bool:
    metrics = values["metrics"] if isinstance(values["metrics"], list) else [values["metrics"]]
    return (
        issubclass(model, SplitModel)
        or any(str(metric).lower() in registry.METRICS for metric in metrics)
        or any(values.get(key) is not None for key in OWN_KEYS)
    )


def settings_of(config: Config) -> RunSettings:
    """RecBole lets a program edit its Config, so they are made anew if one has."""
    values = [config[key] for key in (*OWN_KEYS, *STOCK_KEYS)]
    if vars(config).get("typed_from") != values:
        config.typed, config.typed_from = _typed(config), copy.deepcopy(values)
    return config.typed


def edited(config: Config, changes: Layer) -> Config:
    """A copy with one more layer of settings, which are taken as checked."""
    other = copy.copy(config)
    other.final_config_dict = merge([config.final_config_dict, changes])
    other.typed_from = None
    return other


def domain_blocks(config: Config) -> dict[str, Layer]:
    """Each domain's own settings, by the key that holds them. A lone domain has none."""
    listed = {f"domains[{index}]": block for index, block in enumerate(config["domains"] or ())}
    pair = {f"{role}_domain": config[f"{role}_domain"] for role in ROLES}
    if not any(pair.values()):
        return listed
    return {key: _picked(block or {}, list(listed.values())) for key, block in pair.items()}


def has_roles(config: Config) -> bool:
    """Whether the domains are a source and a target, and not a list."""
    return bool(config["source_domain"] or config["target_domain"]) or not config["domains"]


def name_in(block: Layer) -> str:
    return str(block.get("name", block.get("dataset")))


def _picked(block: Layer, listed: list[Layer]) -> Layer:
    """A pair's block may name one of the list's."""
    if not block or not listed:
        return block
    wanted = str(block.get("dataset", block.get("name")))
    for each in listed:
        if wanted in (name_in(each), str(each.get("dataset"))):
            return each | {key: value for key, value in block.items() if key != "dataset"}
    hint = nearest(wanted, [name_in(each) for each in listed])
    raise ConfigError(f'There is no domain "{wanted}" among "domains". Did you mean "{hint}"?')


def is_general(config: Config) -> bool:
    return config["MODEL_TYPE"] in (ModelType.GENERAL, ModelType.TRADITIONAL)


def sorts_by_time(config: Config) -> bool:
    return config["eval_args"]["order"] == "TO" or "TS" in (config["eval_args"]["split"] or ())


def ranks_samples(config: Config) -> bool:
    return bool(config["sampled_candidates"]) or config["eval_args"]["mode"]["test"] != "full"


def _typed(config: Config) -> RunSettings:
    ours = is_ours(config.model_class, config.final_config_dict)
    stock_data = bool(not ours or config["stock_data"])
    data = _data_settings(config, stock_data)
    blend = data.cross_domain.blend
    k = config["valid_metric"].partition("@")[2] or max(config["topk"])
    partner = {} if blend is None else _partner_settings(config, data)
    rerank = _rerank_settings(config)
    stages = StageSettings(blend, rerank, int(k) if ours else 0, config["seed"], partner)
    # A metric or a re-ranker alone leaves the training of RecBole's models as it is.
    shapes_data = not data.dealt_by_recbole or data.sampled_candidates is not None
    own_loaders = issubclass(config.model_class, SplitModel) or (ours and shapes_data)
    own_loaders |= bool(config["is_refit"])  # RecBole's cannot be empty, and need an unseen item
    ranks = ours and config["eval_type"] == EvaluatorType.RANKING
    data = data.with_cross_domain(blend=None)
    return RunSettings(ours, ranks, stock_data, own_loaders, data, stages)


def _data_settings(config: Config, stock_data: bool) -> DataSettings:
    own = DataSettings.model_fields.keys() & defaults("plugin").keys()
    values = {key: config[key] for key in own if key in config}
    data = DataSettings.of(**values | ({"max_user_rows": None} if stock_data else {}))
    explicit, is_sequential = config["explicit"] or (), config["MODEL_TYPE"] == ModelType.SEQUENTIAL

    is_given = config["benchmark_filename"] is not None or data.cross_domain.split == "given"
    by_eval_args = data.splitter == "given" and not is_given
    asked = "cross_domain.seed" in explicit and not is_sequential
    asked |= data.min_rating is not None
    if by_eval_args and not stock_data:
        data = data.model_copy(update={"eval_args": _eval_args(config["eval_args"])})
        asked |= data.split_rules > 1 and "TS" in config["eval_args"]["split"]  # cut in float32
    elif by_eval_args and sorts_by_time(config):
        data = data.with_cross_domain(given_as="later")
    by_recbole = not domain_blocks(config) and (is_given or (by_eval_args and not asked))

    # RecBole makes every sequential model repeatable; the splits of a history do not.
    is_implied = is_sequential and data.held_out in ("calendar", "next")
    derived = {
        "dealt_by_recbole": by_recbole or stock_data,
        "sequential": is_sequential,
        "repeatable": bool(config["repeatable"]) and ("repeatable" in explicit or not is_implied),
        "eval_batch_size": config["eval_batch_size"] if "eval_batch_size" in explicit else None,
        "rm_dup_inter": config["rm_dup_inter"] if data.calendar_split else None,
    }
    return data.model_copy(update=derived)


def _eval_args(block: Layer) -> EvalArgs:
    split = block["split"]
    method, value = next(iter(split.items())) if isinstance(split, dict) else (None, None)
    shares = LEAVE_OUT.get(str(value)) if method == "LS" else value
    is_three = isinstance(shares, list | tuple) and len(shares) == 3 and sum(shares) > 0
    if method not in ("RS", "LS", "TS") or len(split) > 1 or not is_three:
        hint = nearest(str(value), LEAVE_OUT) if method == "LS" else "valid_and_test"
        raise ConfigError(
            f'Bad value {split!r} for "eval_args.split". Give three shares, as in '
            f"{{RS: [8, 1, 1]}} or {{TS: [8, 1, 1]}}, or {{LS: {hint}}}."
        )
    if (group_by := str(block["group_by"]).lower()) not in ("user", "none"):
        raise ConfigError(f'Bad value {group_by!r} for "eval_args.group_by". Give user or none.')
    values = {"method": method, "shares": shares, "order": block["order"]}
    return EvalArgs.parse(values | {"by_user": group_by == "user"}, "eval_args")


def _partner_settings(config: Config, data: DataSettings) -> Layer:
    name, kind = partner_of(data)
    usual = defaults(f"model/{name}")
    written = {key: config[key] for key in usual if key in config and config[key] != usual[key]}
    kind.parse(usual | written)
    return written


def _rerank_settings(config: Config) -> RerankSettings:
    written, earlier = config["rerank"] or {}, config["rerank_in_force"]
    settings = RerankSettings.of(written, earlier)
    if settings.method == "none" or not ranks_samples(config):
        return settings
    knob = METHODS[settings.method].knobs[0]
    moves_exposure = settings.max_precision_loss is not None and knob == "exposure"
    if moves_exposure or (settings.wrote("exposure") and settings.exposure > 0):
        key = "max_precision_loss" if moves_exposure else "exposure"
        raise ConfigError(
            "Exposure needs real lists, which sampled evaluation does not give. "
            f"Set eval_args.mode: full, or leave rerank.{key} out."
        )
    return RerankSettings.of(written | {"exposure": 0}, earlier)
