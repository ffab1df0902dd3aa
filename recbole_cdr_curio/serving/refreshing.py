"""The nightly job: an export's model, settings and choices, fitted on new rows."""

import logging
from dataclasses import replace

from recbole.config import Config

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.data.recency import half_life_of
from recbole_cdr_curio.plugin.config.layers import Layer
from recbole_cdr_curio.plugin.registry import MODEL_DEFAULTS
from recbole_cdr_curio.plugin.trained import Trained, fit_anew
from recbole_cdr_curio.plugin.user_models import load_model
from recbole_cdr_curio.serving.exporting import every_row, refitted_to_serve
from recbole_cdr_curio.serving.fitting import Job, built_dataset, fit
from recbole_cdr_curio.serving.served import Served

log = logging.getLogger(__name__)

PARTNERS = ("GraphBridge", "TrendRank")
# Beside the model's own keys and those of training. The new data set says the rest.
KEYS = ("rerank", "seed", "metrics", "topk", "valid_metric", "max_user_rows", "min_rating")


def fit_or_refresh(job: Job, model: str | None, earlier: Served | None) -> Served:
    if earlier is None:
        return fit(job, model)
    if model and load_model(model) != earlier.config["model"]:
        raise ConfigError(f"The earlier export is of {earlier.config['model']}. Leave {model} out.")
    model = earlier.config["model"]
    settings = _carried_over(earlier.config, job.config(model))
    config = job.config(model, settings)
    dataset = built_dataset(config)
    same_domains = [d.name for d in dataset.split.domains] == [
        d.name for d in earlier.split.domains
    ]
    same_split = dataset.split.settings.held_out == earlier.split.settings.held_out
    if earlier.settled is None or not (same_domains and same_split):
        log.warning("The export's choices do not fit this data set, so validation makes them anew.")
        return fit(job, model, settings)

    dataset = dataset.resplit(replace(dataset.split, half_life=half_life_of(earlier.split)))
    dataset = every_row(config, dataset)
    trained = Trained(config, fit_anew(config, dataset, earlier.settled), dataset)
    report = f"Refitted {model} with the earlier export's settings and choices; nothing was tested."
    return replace(refitted_to_serve(trained, earlier.settled, earlier.stages), report=report)


def _carried_over(earlier: Layer, usual: Config) -> Layer:
    kinds = usual.parameters
    own = usual.internal_config_dict.keys() - {
        *kinds["General"],
        *kinds["Dataset"],
        *kinds["Evaluation"],
    }
    own |= {key for name in (usual["model"], *PARTNERS) for key in MODEL_DEFAULTS.get(name, ())}
    keys = {*own, *kinds["Training"], *KEYS} & earlier.keys()
    settings = {key: earlier[key] for key in keys if earlier[key] != usual[key]}
    if "repeatable" in (earlier.get("explicit") or ()):
        settings["repeatable"] = earlier["repeatable"]
    return settings | {"cross_domain.blend": (earlier.get("cross_domain") or {}).get("blend")}
