"""A trained model on its way to a pipeline: calibrated, and by the calendar refitted for the test.

What that takes is worked out once for a model's weights, and travels in its checkpoint.
"""

import gc
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import chain
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from recbole.config import Config
from recbole.data import data_preparation
from recbole.utils import get_trainer, init_seed
from torch import Tensor
from torch.utils._pytree import tree_map_only

from recbole_cdr_curio.core.split import Phase, Split
from recbole_cdr_curio.data.recency import recent_popularity
from recbole_cdr_curio.data.splitters import before_test
from recbole_cdr_curio.evaluation.accumulator import needs_every_score
from recbole_cdr_curio.evaluation.figures import Evaluation, evaluate
from recbole_cdr_curio.evaluation.held_out import held_out, validation_batches
from recbole_cdr_curio.evaluation.summary import Summary
from recbole_cdr_curio.model.base import SplitModel
from recbole_cdr_curio.pipeline.calibration import calibrate
from recbole_cdr_curio.pipeline.fallback import Fallback, popularity_scorer
from recbole_cdr_curio.pipeline.pipeline import Pipeline
from recbole_cdr_curio.pipeline.ranking_batch import RankingBatch
from recbole_cdr_curio.pipeline.stages import Stages
from recbole_cdr_curio.plugin import migrations
from recbole_cdr_curio.plugin.config.run_settings import edited, settings_of
from recbole_cdr_curio.plugin.datasets.dataset import Dataset
from recbole_cdr_curio.plugin.datasets.loaders import batches_of, draws_by_loader
from recbole_cdr_curio.plugin.stock_scorers import freeze
from recbole_cdr_curio.rerank import Reranker

log = logging.getLogger(__name__)

NO_STAGES = {"rerank": None, "cross_domain.blend": None}
is_side_run: ContextVar[bool] = ContextVar("is_side_run", default=False)


@dataclass
class Derived:
    """What follows from one set of a model's weights."""

    epochs: int = 1
    calibration: dict[str, Any] | None = None  # as a checkpoint has it
    refit: dict[str, Any] | None = None  # likewise
    staged: tuple[Stages, Reranker | None] | None = field(default=None, repr=False)
    refitted: tuple[Any, Dataset] | None = field(default=None, repr=False)

    def stored(self) -> dict[str, Any]:
        refit = self.refit
        if self.refitted:
            model = self.refitted[0]
            weights = {"state_dict": model.state_dict(), "other_parameter": model.other_parameter()}
            refit = weights | {"epoch": self.epochs - 1} | derived(model).stored()
        return {"calibration": self.calibration, "refit": refit}


_DERIVED: WeakKeyDictionary[Any, Derived] = WeakKeyDictionary()


def derived(model: Any) -> Derived:
    return _DERIVED.setdefault(model, Derived())


def forget(model: Any) -> None:
    _DERIVED.pop(model, None)


def restore(model: Any, checkpoint: dict[str, Any]) -> None:
    model.load_state_dict(checkpoint["state_dict"])
    # Unlike weights, these (such as LightGCN's cached vectors) are taken over where they lie.
    others, device = checkpoint.get("other_parameter"), next(model.parameters()).device
    model.load_other_parameter(tree_map_only(Tensor, lambda t: t.to(device), others))
    stored = checkpoint.get("calibration"), checkpoint.get("refit")
    _DERIVED[model] = Derived(checkpoint["epoch"] + 1, *stored)


@contextmanager
def side_run() -> Iterator[None]:
    """Within it, a Trainer writes no TensorBoard files, and leaves a refit until it is needed."""
    token = is_side_run.set(True)
    try:
        yield
    finally:
        is_side_run.reset(token)


def fit_anew(
    config: Config,
    dataset: Dataset,
    settled: dict[str, Any],
    stored: dict[str, Any] | None = None,
) -> Any:
    """A model trained with no validation, with what `Trained.settled` has; or a `stored` one."""
    epochs = settled["epochs"]
    with TemporaryDirectory() as unused, side_run():
        quiet = {"log_wandb": False, "checkpoint_dir": unused, "epochs": epochs}
        quiet |= {"save_dataloaders": False, "data_stamp": "", "is_refit": True}
        config = edited(config, NO_STAGES | quiet)
        init_seed(config["seed"], config["reproducibility"])
        loader = data_preparation(config, dataset)[0]
        model = config.model_class(config, loader._dataset).to(config["device"])
        if stored:
            restore(model, stored)
            return model
        log.info(f"Refitting on {len(dataset.split.train):,} rows.")
        if isinstance(model, SplitModel):
            model.inherit(settled["choices"])
        trainer = get_trainer(config["MODEL_TYPE"], config["model"])(config, model)
        trainer.fit(
            loader, None, saved=False, show_progress=config["show_progress"] and sys.stderr.isatty()
        )
    return model


@dataclass(frozen=True, eq=False)
class Trained:
    config: Config
    model: Any
    dataset: Dataset
    validated: "Trained | None" = None  # what this is a refit of

    @property
    def split(self) -> Split:
        return self.dataset.split.evaluated_as(settings_of(self.config).data)

    def as_of(self, phase: Phase) -> "Trained":
        """What makes the lists of `phase`."""
        split, known = self.dataset.split, derived(self.model)
        if phase != "test" or before_test(split) is split:
            return self
        if known.refitted is None:
            split.drop_tables()  # the refit builds its own
            refit = self.refit(self.dataset.resplit(before_test(split)), known.refit)
            known.refitted = refit.model, refit.dataset
        return Trained(self.config, *known.refitted, validated=self)

    def refit(self, dataset: Dataset, stored: dict[str, Any] | None = None) -> "Trained":
        """Trained anew on `dataset`, for the epochs and with the settings that validation chose."""
        config = edited(self.config, {})
        config.model_class = type(self.model)  # a script may have built another than it named
        model = fit_anew(config, dataset, self.settled(), stored)
        return Trained(self.config, model, dataset, validated=self)

    def free_memory(self) -> None:
        """Drop what testing has built. It is built again if it is asked for."""
        derived(self.model).refitted = None
        self.dataset.split.memo.clear()
        self.dataset.split.drop_tables()
        gc.collect()

    def settled(self) -> dict[str, Any]:
        """What a refit takes over."""
        choices = self.model.choices() if isinstance(self.model, SplitModel) else None
        return {"epochs": derived(self.model).epochs, "choices": choices}

    def stages(self) -> Stages:
        return self._staged()[0]

    def pipeline(self, with_stages: bool = True) -> Pipeline:
        scorer = freeze(self.model, self.dataset)
        if not with_stages or not settings_of(self.config).stages:
            return Pipeline(scorer, Fallback.of(self.split))
        stages, reranker = self._staged()
        return Pipeline(scorer, Fallback.of(self.split), stages.blend, reranker)

    def evaluate(
        self, loader: Any, with_stages: bool = True, show_progress: bool = False
    ) -> Evaluation:
        ready = self.as_of(loader.dataset.phase)
        return ready.evaluate_with(ready.pipeline(with_stages), loader, show_progress)

    def evaluate_with(
        self,
        pipeline: Pipeline,
        loader: Any,
        show_progress: bool = False,
        max_users: int | None = None,
    ) -> Evaluation:
        """Any pipeline, on this split's batches; with `max_users`, on a sample in each domain."""
        phase = loader.dataset.phase
        empty = Evaluation(self.config, self.dataset, self.split, phase)
        return evaluate(empty, pipeline, self._batches(loader, pipeline, max_users), show_progress)

    def summary(self, loader: Any, tested: Evaluation, max_users: int | None = None) -> Summary:
        """`tested`, beside best sellers on the same batches."""
        split, is_calendar = tested.split, tested.split.settings.held_out == "calendar"
        counts = recent_popularity(split) if is_calendar else split.popularity
        best_sellers = Pipeline(popularity_scorer(split, counts), Fallback.of(split))
        theirs = self.as_of(tested.phase).evaluate_with(best_sellers, loader, max_users=max_users)
        return Summary(self.split, tested, theirs)

    def _batches(
        self, loader: Any, pipeline: Pipeline, max_users: int | None
    ) -> Iterable[RankingBatch]:
        phase, device, k = loader.dataset.phase, self.config["device"], max(self.config["topk"])
        if not draws_by_loader(self.config) or self.config["eval_args"]["mode"][phase] == "full":
            is_whole = needs_every_score(self.config) or device.type != "cpu"
            return chain.from_iterable(
                rows if is_whole else rows.batches(pipeline.width(rows.domain, k))
                for rows in held_out(self.split, phase, device, max_users)
            )
        if not settings_of(self.config).own_loaders:  # drawn anew, as RecBole would
            return batches_of(loader, self.split)
        if ("drawn", phase) not in self.split.memo:  # once, and under the split's seed
            state = np.random.get_state()
            np.random.seed(self.split.settings.cross_domain.seed % 2**32)
            self.split.memo["drawn", phase] = list(batches_of(loader, self.split))
            np.random.set_state(state)
        return self.split.memo["drawn", phase]

    def _staged(self) -> tuple[Stages, Reranker | None]:
        """The stages as the checkpoint has them, or, if it has none for these settings, new."""
        known, split, device = derived(self.model), self.split, self.config["device"]
        settings = settings_of(self.config).stages
        wanted = {
            "blend": settings.blend,
            "rerank": settings.rerank.model_dump(mode="json", exclude_unset=True),
            "k": settings.k,
            "sampled_candidates": split.settings.sampled_candidates,
            **settings.partner,
        }
        is_stored = known.calibration is not None and known.calibration["settings"] == wanted
        if is_stored and known.staged:
            return known.staged
        if is_stored and known.calibration:
            stages = migrations.stages_of(known.calibration, split, settings)
        else:
            settled = self.validated.stages() if self.validated else None
            scorer, validation = freeze(self.model, self.dataset), validation_batches(split, device)
            stages = calibrate(scorer, split, settings, validation, device, settled)
            known.calibration = {"settings": wanted, "packed": stages.packed()}
        reranks = settings.rerank.method != "none"
        known.staged = stages, stages.reranker(split, device) if reranks else None
        return known.staged
