"""What RecBole 1.2 needs in order to run on current numpy, scipy and torch."""

import copy
import importlib
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from recbole.config import Config
from recbole.data import interaction
from recbole.data.dataloader import KnowledgeBasedDataLoader
from recbole.data.dataset import dataset
from recbole.evaluator import Collector, metrics
from recbole.trainer import hyper_tuning
from recbole.utils import utils

from recbole_cdr_curio.plugin.patching import Overlay, overlay, put, wrap

PER_EVALUATION = ("rec.topk", "rec.meanrank", "rec.score", "rec.items", "data.label")


def install() -> None:
    _import_without_extras()
    _restore_numpy_aliases()
    put(sp.dok_matrix, "_update", lambda matrix, entries: matrix._dict.update(entries))
    put(Collector, "get_data_struct", _get_data_struct)
    # The one loader without it, though RecBole's Collector reads it.
    put(KnowledgeBasedDataLoader, "dataset", property(lambda loader: loader._dataset))
    wrap(utils, "list_to_latex", _list_to_latex)
    # Processes that start together race to create the folders of logs and checkpoints.
    overlay(utils, "os", makedirs=partial(os.makedirs, exist_ok=True))
    # After a download RecBole waits for the other processes, even when there are none.
    overlay(dataset, "torch", distributed=Overlay(torch.distributed, barrier=_barrier))
    warnings.filterwarnings("ignore", category=FutureWarning, module=r"recbole\.")


def _import_without_extras() -> None:
    # RecBole pins a ray that no longer imports, and only reports tuning results to it.
    with _stand_in("ray", tune=SimpleNamespace(report=_report_to_ray)):
        importlib.import_module("recbole.quick_start")
    # RecBole 1.2.0 imports this for one model without depending on it.
    with _stand_in("kmeans_pytorch", kmeans=_kmeans):
        importlib.import_module("recbole.model.general_recommender")
    # Importing SINE turns on anomaly detection, which slows every model in the process.
    with torch.autograd.set_detect_anomaly(torch.is_anomaly_enabled()):
        importlib.import_module("recbole.model.sequential_recommender")


@contextmanager
def _stand_in(name: str, **attributes: Any) -> Iterator[None]:
    if name in sys.modules:
        yield
        return
    sys.modules[name] = ModuleType(name)
    vars(sys.modules[name]).update(attributes)
    try:
        yield
    finally:
        del sys.modules[name]


def _report_to_ray(**results: float) -> None:
    if tune := sys.modules.get("ray.tune"):
        tune.report(**results)


def _kmeans(*args: Any, **kwargs: Any) -> Any:
    return importlib.import_module("kmeans_pytorch").kmeans(*args, **kwargs)


def _restore_numpy_aliases() -> None:
    """RecBole's Config writes them into numpy itself, from names that are gone."""
    put(Config, "compatibility_settings", lambda config: None)
    for module in (interaction, dataset, metrics):
        overlay(module, "np", float=np.float64)
    # hyperopt 0.3 draws with the methods of numpy's Generator.
    random = Overlay(np.random, RandomState=np.random.default_rng)
    overlay(hyper_tuning, "np", str=np.str_, random=random)


def _get_data_struct(collector: Collector) -> Any:
    """RecBole 1.2.1 calls `.cpu()` on everything collected, counts included."""
    collected = collector.data_struct._data_dict
    struct = copy.copy(collector.data_struct)
    struct._data_dict = {k: v.cpu() if torch.is_tensor(v) else v for k, v in collected.items()}
    for key in PER_EVALUATION:
        collected.pop(key, None)
    return struct


def _list_to_latex(
    original: Any,
    convert_list: list[dict[str, Any]],
    bigger_flag: bool = True,
    subset_columns: Any = (),
) -> tuple[Any, str]:
    """RecBole moves a figure that only some models have to the first rows, and leaves `_` bare."""
    rows = convert_list
    shared = [{key: row[key] for key in row if all(key in each for each in rows)} for row in rows]
    bolded = [key for key in subset_columns if all(key in row for row in rows)]
    frame, latex = original(shared, bigger_flag, bolded)
    return frame, re.sub(r"(?<!\\)_", r"\\_", latex)


def _barrier() -> None:
    if torch.distributed.is_initialized():
        torch.distributed.barrier()
