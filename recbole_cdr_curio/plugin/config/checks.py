"""Checks a finished Config before any data is read, and fills in what follows from it."""

import hashlib
import re
import sys
from collections import Counter
from pathlib import Path

from recbole.config import Config
from recbole.evaluator.register import metric_information, smaller_metrics
from recbole.utils import EvaluatorType

from recbole_cdr_curio.core.catalogue import ROLES
from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import ConfigError, nearest
from recbole_cdr_curio.model.base import SolvedModel, SplitModel
from recbole_cdr_curio.plugin import registry
from recbole_cdr_curio.plugin.config.layers import Layer, dotted
from recbole_cdr_curio.plugin.config.recbole_cdr import DOMAIN_KEYS, check_phases
from recbole_cdr_curio.plugin.config.run_settings import (
    domain_blocks,
    has_roles,
    is_general,
    is_ours,
    name_in,
    ranks_samples,
    settings_of,
)

# With these it matters whether the user wrote them, or they are defaults.
EXPLICIT_KEYS = ("cross_domain.seed", "repeatable", "eval_batch_size")


def settle(config: Config, written: Layer) -> None:
    """`written` has the keys that the user gave."""
    if not is_ours(config.model_class, config.final_config_dict):
        if config["save_dataset"] or config["save_dataloaders"]:
            config["data_stamp"] = _data_stamp(Path(config["data_path"]))
        return
    keys = dict(dotted(written, ("cross_domain", "eval_args")))
    config["explicit"] = sorted({*(config["explicit"] or ()), *keys.keys() & set(EXPLICIT_KEYS)})
    # No cache has this stamp, so our runs read their data anew each time.
    config.final_config_dict.update(data_stamp="", save_dataset=False, save_dataloaders=False)
    if "show_progress" not in written:  # RecBole would draw its bars into a log file too
        config["show_progress"] &= sys.stderr.isatty()
    config["cross_domain"] = defaults("plugin")["cross_domain"] | (config["cross_domain"] or {})
    if domain_blocks(config):
        _settle_domains(config, keys)
        check_phases(config)
    if issubclass(config.model_class, SplitModel):
        _settle_model(config)
    _settle_evaluation(config)
    settle_valid_metric(config, "valid_metric" in config.external_config_dict)
    _check_split(config, keys)
    config["rerank_in_force"] = settings_of(config).stages.rerank.model_dump(mode="json")


def _settle_domains(config: Config, keys: Layer) -> None:
    for key, block in domain_blocks(config).items():
        for unknown in block.keys() - set(DOMAIN_KEYS):
            hint = nearest(str(unknown), DOMAIN_KEYS)
            raise ConfigError(f'Unknown setting "{key}.{unknown}". Did you mean "{hint}"?')
        _refuse_what_the_merge_would_lose(config, key, block)
        if block.get("dataset") is None:
            raise ConfigError(f'The domains need "{key}: {{dataset: NAME}}" too.')

    blocks, block = domain_blocks(config).values(), config["cross_domain"]
    if not has_roles(config):
        for name, count in Counter(map(name_in, blocks)).items():
            if count > 1:
                raise ConfigError(f'Two domains are called "{name}". Give each a "name".')
        for key in ("user_link_file_path", "item_link_file_path"):
            if config[key]:
                raise ConfigError(f"{key} links a pair. Set source_domain and target_domain.")
    parts = [each.get("benchmark_filename", config["benchmark_filename"]) for each in blocks]
    if any(names and len(names) != 3 for names in parts):
        raise ConfigError("benchmark_filename must name three files: train, valid and test.")
    if any(parts) and "cross_domain.split" not in keys:
        block["split"] = "given"
    if any(parts) != (block["split"] == "given"):
        raise ConfigError(
            f"cross_domain.split is {block['split']}, but benchmark_filename is "
            f"{'' if any(parts) else 'not '}set. They go together: split: given."
        )


def _refuse_what_the_merge_would_lose(config: Config, name: str, block: Layer) -> None:
    for key in ("additional_feat_suffix", "preload_weight", "alias_of_user_id", "alias_of_item_id"):
        if block.get(key) or config[key]:
            raise ConfigError(f"{key} works on one domain only. Leave it out.")
    if block.get("unused_col"):
        raise ConfigError(f"Set unused_col for both domains at once, not in {name}.")
    columns = block.get("load_col", config["load_col"]) or {}
    if not isinstance(columns, dict) or None in columns.values():
        raise ConfigError("load_col takes lists of fields, as in {inter: [user_id, item_id]}.")


def _settle_model(config: Config) -> None:
    model = config.model_class
    if model.needs_two_domains and len(domain_blocks(config)) < 2:
        raise ConfigError(
            f'{config["model"]} is a cross-domain model, but "{config["dataset"]}" has one domain. '
            "Set source_domain and target_domain, or try --dataset ml-100k-pair."
        )
    if not model.takes_many_domains and len(blocks := domain_blocks(config)) > 2:
        one, other, *_ = map(name_in, blocks.values())
        raise ConfigError(
            f'{config["model"]} takes two domains, and "{config["dataset"]}" has {len(blocks)}. '
            f"Pick a pair, as in --source_domain={one} --target_domain={other}."
        )
    if str(config["learner"]).lower() == "sparse_adam":
        raise ConfigError(f"{config['model']} has dense gradients. Set learner: adam.")
    if issubclass(model, SolvedModel):
        config.final_config_dict |= defaults("solved_model")
        config._set_train_neg_sample_args()
    elif config["train_neg_sample_args"]["distribution"] == "none":
        raise ConfigError(f"{config['model']} needs negatives; leave train_neg_sample_args set.")
    model.read_settings(config)


def _settle_evaluation(config: Config) -> None:
    modes = set(config["eval_args"]["mode"].values())
    if config["eval_type"] != EvaluatorType.RANKING:
        if settings_of(config).stages:
            raise ConfigError("A blend or a re-ranker needs ranking metrics, such as Hit or NDCG.")
        return
    require_lists(config)
    blends = config["cross_domain"]["blend"] is not None
    by_history = config["calendar_split"] is not None or config["cross_domain"]["split"] == "next"
    if config["cross_domain"]["split"] == "cold_items" and ranks_samples(config):
        raise ConfigError("cold_items ranks among the cold items. Set eval_args.mode: full.")
    if (domain_blocks(config) or blends or by_history) and modes != {"full"}:
        # RecBole's own sampling knows no domains and no dates.
        if len(modes) > 1 or not (uniform := re.fullmatch(r"uni(\d+)", min(modes))):
            raise ConfigError(
                "Several domains, a blend, and the calendar and next splits take "
                "eval_args.mode: full, or sampled_candidates: N."
            )
        config["sampled_candidates"] = int(uniform[1])
    for metric in config["metrics"] if ranks_samples(config) else ():
        ours = config["sampled_candidates"] or metric.lower() in registry.METRICS
        if ours and "rec.items" in metric_information[metric.lower()]:
            raise ConfigError(
                f"{metric} needs real lists, which sampled evaluation does not give. "
                "Set eval_args.mode: full."
            )


def require_lists(config: Config) -> None:
    is_labeled = "labeled" in config["eval_args"]["mode"].values()
    if is_labeled and config["eval_type"] == EvaluatorType.RANKING:
        raise ConfigError(
            "eval_args.mode: labeled gives no lists to rank. Use full, or metrics such as AUC."
        )


def _check_split(config: Config, keys: Layer) -> None:
    settings = settings_of(config)
    data, block = settings.data, settings.data.cross_domain
    way = (
        data.splitter if data.splitter.endswith("_split") else f"cross_domain.split: {block.split}"
    )
    if data.splitter not in ("overlap", "given"):
        order = "RO" if data.held_out in ("random", "items") else "TO"
        for key, fitting in {"split": None, "order": order}.items():
            if keys.get(f"eval_args.{key}") not in (None, fitting):
                raise ConfigError(f"eval_args.{key} cannot go with {way}. Keep one of them.")
    if settings.own_loaders and config["worker"]:
        raise ConfigError("The plugin's loaders have no work for other processes. Set worker: 0.")
    if domain_blocks(config):
        takes_sequences = data.sequential and data.splitter in ("calendar_split", "next")
        if not is_general(config) and not takes_sequences:
            cure = ", unless under calendar_split or cross_domain.split: next" * data.sequential
            raise ConfigError(
                f"{config['model']} is not a general model, so it takes one domain only{cure}."
            )
        return
    if block.split == "cold_start" or block.overlap_ratio != 1:
        key = "split" if block.split == "cold_start" else "overlap_ratio"
        raise ConfigError(f"cross_domain.{key} needs a source_domain and a target_domain.")
    if config["benchmark_filename"] is not None and data.splitter != "given":
        raise ConfigError(f"{way} cannot split pre-split files. Drop it, or benchmark_filename.")
    if config["benchmark_filename"] is None and block.split == "given":
        raise ConfigError("cross_domain.split: given needs benchmark_filename to name the files.")
    if data.sequential and data.held_out in ("random", "items") and data.splitter != "given":
        raise ConfigError("A sequential model needs eval_args.order: TO.")


def result_names(config: Config) -> dict[str, str]:
    """The keys of a result, such as `hit@10`, and the metric of each."""
    return {
        f"{name}@{k}" if {"rec.topk", "rec.items"} & set(metric_information[name]) else name: name
        for name in map(str.lower, config["metrics"])
        for k in sorted(config["topk"], reverse=True)
    }


def settle_valid_metric(config: Config, is_written: bool) -> None:
    """RecBole finds out only after an epoch, with a KeyError, that it is not among the results."""
    results, asked = result_names(config), config["valid_metric"].lower()
    label, _, plain = asked.rpartition("_")
    if plain not in results or label not in ("", *_labels_in_results(config)):
        at_other_k = [key for key, name in results.items() if name == plain.partition("@")[0]]
        plain = plain if plain in results else (at_other_k or list(results))[0]
        if is_written:
            raise ConfigError(
                f'valid_metric "{config["valid_metric"]}" is not among the results that these '
                f'settings give. Did you mean "{plain}"?'
            )
        config["valid_metric"] = plain
    config["valid_metric_bigger"] = results[plain] not in smaller_metrics


def _labels_in_results(config: Config) -> tuple[str, ...]:
    block = config["cross_domain"]
    if not domain_blocks(config) or block["evaluate"] != "both":
        return ()
    labels = ROLES if has_roles(config) else tuple(map(name_in, domain_blocks(config).values()))
    return labels if block["train_on"] == "both" else labels[-1:]


def _data_stamp(folder: Path) -> str:
    """RecBole reuses a cached dataset for as long as this stays the same."""
    stats = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in folder.glob("*")]
    return hashlib.sha256(repr(sorted(stats)).encode()).hexdigest()
