"""Makes our models and metrics known to RecBole by name."""

import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar

from recbole.evaluator import register
from recbole.model.abstract_recommender import AbstractRecommender
from recbole.utils import utils

from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import ConfigError, nearest
from recbole_cdr_curio.metrics.lists import (
    AD,
    ILS,
    CategoryCoverage,
    InterListSimilarity,
    Newness,
    Serendipity,
)
from recbole_cdr_curio.metrics.rank import FullMRR
from recbole_cdr_curio.model.base import SolvedModel, SplitModel
from recbole_cdr_curio.model.baselines.base import Baseline
from recbole_cdr_curio.model.baselines.bitgcf import BiTGCF
from recbole_cdr_curio.model.baselines.cmf import CMF
from recbole_cdr_curio.model.baselines.conet import CoNet
from recbole_cdr_curio.model.baselines.ddtcdr import DDTCDR
from recbole_cdr_curio.model.baselines.emcdr import EMCDR
from recbole_cdr_curio.model.baselines.ppgn import PPGN
from recbole_cdr_curio.model.cdrf import CdRF
from recbole_cdr_curio.model.cdrib import CDRIB
from recbole_cdr_curio.model.disencdr import DisenCDR
from recbole_cdr_curio.model.graphbridge import GraphBridge
from recbole_cdr_curio.model.ifmf import IFMF
from recbole_cdr_curio.model.poprec import PopRec, RecentPop
from recbole_cdr_curio.model.rmf import RMF
from recbole_cdr_curio.model.textmatch import TextMatch
from recbole_cdr_curio.model.trendrank import TrendRank
from recbole_cdr_curio.plugin.patching import wrap

Model = TypeVar("Model", bound=type[AbstractRecommender])

BUILT_IN_MODELS: list[type[SplitModel]] = [
    CDRIB,
    DisenCDR,
    GraphBridge,
    TrendRank,
    TextMatch,
    IFMF,
    CdRF,
    RMF,
    PopRec,
    RecentPop,
    EMCDR,
    CMF,
    CoNet,
    DDTCDR,
    PPGN,
    BiTGCF,
]
METRICS: dict[str, Any] = {
    metric.__name__.lower(): metric
    for metric in (ILS, InterListSimilarity, Newness, AD, Serendipity, CategoryCoverage, FullMRR)
}

MODELS: dict[str, type[AbstractRecommender]] = {}
MODEL_DEFAULTS: dict[str, dict[str, Any]] = {}


def install() -> None:
    wrap(utils, "get_model", _get_model)
    for model in BUILT_IN_MODELS:
        register_model(model, defaults(f"model/{model.__name__}"))
    for name, metric in METRICS.items():
        register.metrics_dict[name] = metric
        register.metric_information[name] = metric.metric_need
        register.metric_types[name] = metric.metric_type
        if metric.smaller:
            register.smaller_metrics.append(name)


def register_model(model: Model, settings: Mapping[str, Any] | None = None) -> Model:
    """Let RecBole find `model` by its class name. `settings` add to its parents' defaults."""
    name = model.__name__
    if name.lower() in _stock_modules():
        raise ConfigError(f'RecBole has a model named "{name}" already. Rename the class.')
    MODELS[name] = model
    MODEL_DEFAULTS[name] = _inherited_defaults(model) | dict(settings or {})
    return model


def defaults_of(model: type) -> dict[str, Any]:
    is_registered = MODELS.get(model.__name__) is model
    return MODEL_DEFAULTS[model.__name__] if is_registered else _inherited_defaults(model)


def _get_model(original: Any, model_name: str) -> Any:
    return MODELS.get(model_name) or original(model_name)


def _inherited_defaults(model: type) -> dict[str, Any]:
    inherited = defaults("solved_model") if issubclass(model, SolvedModel) else {}
    inherited |= defaults("baseline") if issubclass(model, Baseline) else {}
    for parent in reversed(model.__mro__[1:]):
        inherited |= MODEL_DEFAULTS.get(parent.__name__, {})
    return inherited


def is_known(name: str) -> bool:
    wrong_case = name not in _names() and name.lower() in map(str.lower, _names())
    return name in MODELS or (name.lower() in _stock_modules() and not wrong_case)


def require_model(name: str) -> None:
    """RecBole's own search ends, for a mistyped name, in an error about lightgbm."""
    if not is_known(name):
        raise ConfigError(f'Unknown model "{name}". Did you mean "{nearest(name, _names())}"?')


def _names() -> list[str]:
    files = _recbole("properties/model").iterdir()
    return [*MODELS, *(path.name.removesuffix(".yaml") for path in files)]


@cache
def _stock_modules() -> set[str]:
    families = [str(path) for path in _recbole("model").iterdir() if path.is_dir()]
    return {module.name for module in pkgutil.iter_modules(families)}


def _recbole(folder: str) -> Any:
    return files("recbole") / folder
