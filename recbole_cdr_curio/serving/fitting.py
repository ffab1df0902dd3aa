"""From a data set to what serves it: try a few models, choose, test the choice, refit on all."""

import gc
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.utils import EvaluatorType, init_seed

from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.evaluation.figures import Evaluation
from recbole_cdr_curio.evaluation.held_out import PAST_THE_SAMPLE, by_domain
from recbole_cdr_curio.evaluation.summary import LEVEL, Summary, describe, gap
from recbole_cdr_curio.pipeline.scorer import OwnDomainOnly
from recbole_cdr_curio.plugin.config.layers import Layer, merge, parsed
from recbole_cdr_curio.plugin.trained import Trained
from recbole_cdr_curio.plugin.training import config_for, train_model
from recbole_cdr_curio.serving.exporting import to_serve
from recbole_cdr_curio.serving.served import Served

log = logging.getLogger(__name__)

BEST_SELLERS = "RecentPop"
MAX_TEST_USERS: int = defaults("fit")["max_test_users"]


@dataclass(frozen=True)
class Job:
    """A data set, and the settings that the user gives for every model."""

    dataset: str
    settings: Layer
    config_files: list[str] | None = None

    def config(self, model: str, beneath: Layer | None = None) -> Config:
        settings, usual = merge([beneath or {}, parsed(self.settings)]), defaults("fit")["settings"]
        config = config_for(model, self.dataset, settings, self.config_files)
        if not usual.keys() & config.written.keys():
            config = config_for(model, self.dataset, usual | settings, self.config_files)
        if config["eval_type"] != EvaluatorType.RANKING:
            raise ConfigError("fit takes ranking metrics, such as Hit or NDCG.")
        return config


@dataclass(frozen=True, eq=False)
class Trial:
    trained: Trained
    loaders: dict[str, Any]

    @staticmethod
    def of(config: Config, dataset: Any) -> "Trial":
        log.info(f"Trying {config['model']}.")
        train, valid, test = data_preparation(config, dataset)
        trained = Trained(config, train_model(config, train, valid), dataset)
        return Trial(trained, {"valid": valid, "test": test})

    @property
    def name(self) -> str:
        return self.trained.config["model"]

    @cached_property
    def validation(self) -> Evaluation:
        return self.trained.evaluate(self.loaders["valid"])

    @cached_property
    def summary(self) -> Summary:
        tested, loader = self.trained.as_of("test"), self.loaders["test"]
        figures = tested.evaluate_with(tested.pipeline(), loader, max_users=MAX_TEST_USERS)
        return self.trained.summary(loader, figures, MAX_TEST_USERS)


def fit(job: Job, model: str | None = None, beneath: Layer | None = None) -> Served:
    """With a `model`, that one is served whatever the figures say."""
    chosen, backtest, report = _choose_and_test(job, model, beneath)
    chosen.free_memory()
    log.info(f"Refitting {chosen.config['model']} on every row.")
    records = backtest.astype(object).where(backtest.notna(), None).to_dict("records")
    return replace(to_serve(chosen), backtest=records, report="\n".join(report))


def _choose_and_test(
    job: Job, model: str | None, beneath: Layer | None
) -> tuple[Trained, pd.DataFrame, list[str]]:
    chosen, backtest, report = _choose(job, model, beneath)
    gc.collect()  # the other trials
    if chosen.trained.split.counted("test").any():
        log.info(f"Testing {chosen.name}.")
        report += _tested(chosen, backtest)
    return chosen.trained, backtest, report


def _choose(
    job: Job, model: str | None, beneath: Layer | None
) -> tuple[Trial, pd.DataFrame, list[str]]:
    first = job.config(model or BEST_SELLERS, beneath)
    dataset = built_dataset(first)
    split: Split = dataset.split
    can_choose = bool(split.counted("valid").any())
    if not (model or can_choose):
        raise ConfigError("The split has no validation rows to choose by. Name a model.")

    own = Trial.of(first, dataset)
    if model and can_choose and own.name != BEST_SELLERS:
        config = job.config(BEST_SELLERS)
        trials = [Trial.of(config, dataset), own]
    else:
        others = () if model else _candidates(split)
        trials = [own, *(Trial.of(job.config(name), dataset) for name in others)]
    backtest = _validation_figures(trials) if can_choose else pd.DataFrame({"model": [own.name]})
    chosen = own if model else trials[_choice(backtest)]
    backtest["chosen"] = [trial is chosen for trial in trials]

    return chosen, backtest, [describe(split), _why(chosen.name, bool(model), len(trials) - 1)]


def built_dataset(config: Config) -> Any:
    init_seed(config["seed"], config["reproducibility"])
    dataset = create_dataset(config)
    dataset.build()
    return dataset


def _candidates(split: Split) -> Iterator[str]:
    kind = "by_time" if split.settings.held_out == "calendar" else "otherwise"
    for name, most_rows in defaults("fit")["candidates"][kind].items():
        if most_rows is None or len(split.train) <= most_rows:
            yield name


def _validation_figures(trials: list[Trial]) -> pd.DataFrame:
    """The best sellers come first."""
    lines = []
    for trial in trials:
        metric, own, _, p = gap(trial.validation, trials[0].validation)
        lines.append({"model": trial.name, f"valid_{metric}": own, "valid_p": p})
    return pd.DataFrame(lines).assign(valid_p=lambda table: table["valid_p"][1:])


def _choice(backtest: pd.DataFrame) -> int:
    """The best of those that beat best sellers beyond the noise of so many tries; else these."""
    figure, one_sided_p = backtest.iloc[:, 1], backtest["valid_p"] / 2
    beats = (figure > figure[0]) & (one_sided_p * (len(backtest) - 1) < LEVEL)
    return int(figure[beats].idxmax()) if beats.any() else 0


def _why(name: str, was_named: bool, n_rivals: int) -> str:
    if was_named:
        return f"The model is {name}, as asked."
    if name == BEST_SELLERS:
        return (
            f"None of {n_rivals} models beat best sellers beyond noise on the validation rows, so "
            f"best sellers ({name}) are what is served."
        )
    return f"Chose {name}: of {n_rivals} models it beat best sellers most on the validation rows."


def _tested(chosen: Trial, backtest: pd.DataFrame) -> Iterator[str]:
    """Lines of the report. `backtest` gains the figures."""
    summary = chosen.summary
    metric, own, theirs, p = gap(summary.model, summary.best_sellers)
    is_baseline = backtest["model"] == BEST_SELLERS
    backtest[f"test_{metric}"] = np.select([backtest["chosen"], is_baseline], [own, theirs], np.nan)
    backtest["test_p"] = np.where(backtest["chosen"] & ~is_baseline, p, np.nan)
    if chosen.name == BEST_SELLERS:
        yield f"On the test rows they have {metric} {own:.4f}."
    else:
        yield summary.verdict()
    tested = summary.model
    parts = by_domain(tested.split, "test", tested.config["device"], MAX_TEST_USERS)
    if any(PAST_THE_SAMPLE in part.left_out for part in parts):
        yield f"The test ranked a sample of at most {MAX_TEST_USERS:,} users in each domain."
    if len(chosen.trained.split.domains) > 1:
        yield _on_other_domains(chosen)


def _on_other_domains(chosen: Trial) -> str:
    if chosen.name == BEST_SELLERS:
        return "The other domains did not help: best sellers make no use of them."
    tested = chosen.trained.as_of("test")
    pipeline = tested.pipeline(with_stages=False)
    if not pipeline.scorer.serves_newcomers:
        return f"Whether the other domains help is not known: {chosen.name} reads no histories."
    whole, own_only = (
        tested.evaluate_with(
            replace(pipeline, scorer=OwnDomainOnly(pipeline.scorer, hides)),
            chosen.loaders["test"],
            max_users=tested.split.settings.max_valid_users,
        )
        for hides in (False, True)
    )
    metric, with_them, without, p = gap(whole, own_only)
    verdict = "helped" if with_them > without else "did harm"
    verdict = verdict if p < LEVEL else "made no difference beyond noise"
    return (
        f"The other domains {verdict}: {metric} is {with_them:.4f} from whole histories, and "
        f"{without:.4f} from each domain's own rows (p = {p:.2g})."
    )
