"""Makes our models and metrics known to RecBole by name."""

import pkgutil
import sys
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from importlib.resources import files
from importlib.util import module_from_spec
from typing import Any, TypeVar

from recbole.evaluator import register
from recbole.model.abstract_recommender import AbstractRecommender

from recbole_cdr_curio.core.errors import ConfigError, nearest
from recbole_cdr_curio.core.settings import defaults
from recbole_cdr_curio.metrics.lists import AD, ILS, InterListSimilarity, Newness, Serendipity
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
from recbole_cdr_curio.model.poprec import PopRec
from recbole_cdr_curio.model.rmf import RMF

Model = TypeVar("Model", bound=type[AbstractRecommender])

BUILT_IN_MODELS: list[type[SplitModel]] = [
    CDRIB,
    DisenCDR,
    GraphBridge,
    IFMF,
    CdRF,
    RMF,
    PopRec,
    EMCDR,
    CMF,
    CoNet,
    DDTCDR,
    PPGN,
    BiTGCF,
]
METRICS: dict[str, Any] = {
    metric.__name__.lower(): metric
    for metric in (ILS, InterListSimilarity, Newness, AD, Serendipity, FullMRR)
}

MODELS: dict[str, type[AbstractRecommender]] = {}
MODEL_DEFAULTS: dict[str, dict[str, Any]] = {}


def install() -> None:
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
    MODEL_DEFAULTS[name] = inherited_defaults(model) | dict(settings or {})

    spec = ModuleSpec(f"recbole.model.general_recommender.{name.lower()}", loader=None)
    sys.modules[spec.name] = module_from_spec(spec)
    setattr(sys.modules[spec.name], name, model)
    return model


def inherited_defaults(model: type) -> dict[str, Any]:
    inherited = defaults("solved_model") if issubclass(model, SolvedModel) else {}
    inherited |= defaults("baseline") if issubclass(model, Baseline) else {}
    for parent in reversed(model.__mro__[1:]):
        inherited |= MODEL_DEFAULTS.get(parent.__name__, {})
    return inherited


def require_model(name: str) -> None:
    """RecBole's own search ends, for a mistyped name, in an error about lightgbm."""
    documented = [
        path.name.removesuffix(".yaml") for path in _recbole("properties/model").iterdir()
    ]
    known = [*MODELS, *documented]
    wrong_case = name not in known and name.lower() in map(str.lower, known)
    if name not in MODELS and (wrong_case or name.lower() not in _stock_modules()):
        raise ConfigError(f'Unknown model "{name}". Did you mean "{nearest(name, known)}"?')


def _stock_modules() -> set[str]:
    families = [str(path) for path in _recbole("model").iterdir() if path.is_dir()]
    return {module.name for module in pkgutil.iter_modules(families)}


def _recbole(folder: str) -> Any:
    return files("recbole") / folder
