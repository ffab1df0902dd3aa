"""The nightly job: an export's model, settings and choices, fitted on new rows."""

import logging
from dataclasses import replace
from typing import Any

from recbole.config import Config

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.data.recency import half_life_of
from recbole_cdr_curio.plugin.config.layers import Layer, merge
from recbole_cdr_curio.plugin.registry import MODEL_DEFAULTS
from recbole_cdr_curio.plugin.trained import Trained, fit_anew
from recbole_cdr_curio.plugin.user_models import load_model
from recbole_cdr_curio.serving.exporting import every_row, refitted_to_serve
from recbole_cdr_curio.serving.fitting import Job, built_dataset, fit
from recbole_cdr_curio.serving.served import Served

log = logging.getLogger(__name__)

PARTNERS = ("GraphBridge", "TrendRank")
# Beside the model's own keys and those of training. The new data set says the rest.
KEYS = ("rerank", "seed", "metrics", "topk", "valid_metric", "max_user_rows")
FILTERS = ("val_interval", "user_inter_num_interval", "item_inter_num_interval", "rm_dup_inter")


def fit_or_refresh(job: Job, model: str | None, earlier: Served | None) -> Served:
    if earlier is None:
        return fit(job, model)
    if model and load_model(model) != earlier.config["model"]:
        raise ConfigError(f"The earlier export is of {earlier.config['model']}. Leave {model} out.")
    model = earlier.config["model"]
    usual = job.config(model)
    settings = merge([_carried_over(earlier.config, usual), usual.given])
    config = job.config(model, settings)
    dataset = built_dataset(config)
    before, now = (
        _shape(earlier.config, earlier.split),
        _shape(config.final_config_dict, dataset.split),
    )
    if earlier.settled is None or before != now:
        log.warning("The export's choices do not fit this run, so validation makes them anew.")
        return fit(job, model, settings)

    dataset = dataset.resplit(replace(dataset.split, half_life=half_life_of(earlier.split)))
    dataset = every_row(config, dataset)
    trained = Trained(config, fit_anew(config, dataset, earlier.settled), dataset)
    report = f"Refitted {model} with the earlier export's settings and choices; nothing was tested."
    return replace(refitted_to_serve(trained, earlier.settled, earlier.stages), report=report)


def _shape(values: Layer, split: Split) -> tuple[Any, ...]:
    """What validation's choices hold for."""
    stages = values.get("rerank") or {}, (values.get("cross_domain") or {}).get("blend")
    return [domain.name for domain in split.domains], split.settings.held_out, stages


def _carried_over(earlier: Layer, usual: Config) -> Layer:
    kinds = usual.parameters
    own = usual.internal_config_dict.keys() - {
        *kinds["General"],
        *kinds["Dataset"],
        *kinds["Evaluation"],
    }
    own |= {key for name in (usual["model"], *PARTNERS) for key in MODEL_DEFAULTS.get(name, ())}
    keys = {*own, *kinds["Training"], *KEYS, *FILTERS} & earlier.keys()
    settings = {key: earlier[key] for key in keys if earlier[key] != usual[key]}
    for key in {"repeatable", "min_rating"} & {*(earlier.get("explicit") or ())}:
        settings[key] = earlier[key]
    return settings | {"cross_domain.blend": (earlier.get("cross_domain") or {}).get("blend")}
