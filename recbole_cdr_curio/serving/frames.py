"""`fit` on tables in memory, by way of an import into a folder that is gone afterwards."""

import logging
import os
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
import torch

from recbole_cdr_curio.data.importing import Sources, import_set
from recbole_cdr_curio.serving.fitting import Job
from recbole_cdr_curio.serving.refreshing import fit_or_refresh
from recbole_cdr_curio.serving.served import Served

log = logging.getLogger(__name__)

NAME = "orders"


def fit_frame(
    frame: Any,
    model: str | None,
    earlier: Served | None,
    settings: Mapping[str, Any] | None,
    *,
    user: str = "user",
    item: str = "item",
    time: str | None = None,
    rating: str | None = None,
    domain: str | None = None,
    domains: Sequence[str] = (),
    split: str | None = None,
    min_rating: float | Literal["off"] | None = None,
    text: str | Sequence[str] = (),
    **more: Any,
) -> Served:
    named = {"user": user, "item": item, "time": time, "rating": rating, "domain": domain}
    columns = {role: [str(name)] for role, name in named.items() if name is not None}
    with TemporaryDirectory() as folder, _leaving_no_trace():
        sources = Sources(
            [frame], columns, domains, text=[text] if isinstance(text, str) else text, **more
        )
        for line in import_set(NAME, Path(folder), sources, split, min_rating=min_rating)[:-1]:
            log.info(line)
        job = Job(NAME, {"show_progress": False, **(settings or {}), "data_path": folder})
        served = fit_or_refresh(job, model, earlier)
    log.info(served.report)
    return served


@contextmanager
def _leaving_no_trace() -> Iterator[None]:
    """RecBole seeds every generator of the process, and sets the GPUs that it sees."""
    states, gpus = (random.getstate(), np.random.get_state()), os.getenv("CUDA_VISIBLE_DEVICES")
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        os.environ.update({} if gpus is None else {"CUDA_VISIBLE_DEVICES": gpus})
