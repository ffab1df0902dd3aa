"""A search over one model's settings with Optuna. No test row is ever scored."""

import logging
import math
import sys
import traceback
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState
from tqdm import tqdm

from recbole_cdr_curio.core.errors import TrainingError
from recbole_cdr_curio.data.layout import settings_text
from recbole_cdr_curio.experiment.execution import reason_for
from recbole_cdr_curio.experiment.journal import open_journal
from recbole_cdr_curio.experiment.layers import combinations, describe, overlay
from recbole_cdr_curio.experiment.provenance import digest_of
from recbole_cdr_curio.experiment.runs import Recipe, split_seed
from recbole_cdr_curio.experiment.space import Space
from recbole_cdr_curio.experiment.training import Training, logging_to, train
from recbole_cdr_curio.io.files import replacing_file
from recbole_cdr_curio.plugin.config.layers import Layer
from recbole_cdr_curio.plugin.user_models import located

UNTUNED, VERSION = "untuned score", "version"  # what a study notes beside its trials


class Search:
    def __init__(self, model: str, dataset: str, fixed: Layer, space: Space, out: Path) -> None:
        self.model = located(model, Path.cwd())
        self.dataset, self.space, self.out = dataset, space, out
        fixed = {key: fixed[key] for key in fixed if key not in ("model", "dataset")}
        self.fixed = overlay(split_seed(dataset, fixed), fixed)
        self.base = self._recipe({})
        self.seed, self.metric = self.base.config["seed"], self.base.config["valid_metric"]
        self.sign = 1 if self.base.config["valid_metric_bigger"] else -1
        for key, values in space.landmarks().items():
            for value in values:
                self._recipe(space.settings({key: value}))
        self.folder = out.resolve().with_name(f"{out.name}.trials")
        self.trained: dict[str, Training] = {}  # the last model, for trials that only re-rank it
        self.scores: dict[str, float] = {}

    def run(self, trials: int) -> list[str]:
        """Go on until `trials` have ended, and return a report, line by line."""
        study = self._study()
        landmarks = self.space.landmarks()
        size = math.prod(map(len, landmarks.values())) if self.space.is_grid() else math.inf
        grid = combinations(landmarks) if size <= trials else []
        done, total = len(study.trials), int(min(trials, size))
        bar = tqdm(None, "Tuning", total, initial=min(done, total), unit=" trials", disable=None)
        with bar as progress:
            while True:
                tried = [trial.params for trial in study.trials]
                untried = [params for params in grid if params not in tried]
                if not untried and len(tried) >= total:
                    break
                self._try(study, untried[0] if untried else self._suggest(study))
                self._write_best(study)
                progress.update()
        if not study.get_trials(states=[TrialState.COMPLETE]):
            raise TrainingError(f"Every trial failed. Mend the space, or delete {self.folder}.")
        return self._write_best(study)

    def _study(self) -> optuna.Study:
        """Other code, settings, data or ranges make another study, so no old score is served."""
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.folder.mkdir(parents=True, exist_ok=True)
        name = digest_of([self.base.run(self.seed).digest, self.space.distributions])
        journal = open_journal(self.folder / "journal.log")
        direction: Any = "maximize" if self.sign > 0 else "minimize"
        study = optuna.create_study(
            storage=journal, study_name=name, direction=direction, load_if_exists=True
        )
        if UNTUNED not in study.user_attrs:
            study.set_user_attr(VERSION, self.base.provenance.version)
            names = [each for each in optuna.get_all_study_names(journal) if each != name]
            self._begin(study, [optuna.load_study(study_name=n, storage=journal) for n in names])
        return study

    def _begin(self, study: optuna.Study, others: list[optuna.Study]) -> None:
        untuned = self._score({})
        if earlier := next(filter(self._reproduces, reversed(others)), None):
            trials = earlier.get_trials(states=[TrialState.COMPLETE])
            study.add_trials(trials[len(study.trials) :])  # this, too, may have been interrupted
            _say(f"Carried over {len(trials)} earlier trials, whose best reproduces.")
        elif any(other.trials for other in others):
            _say(
                f"Starting anew: the trials in {self.folder} were made with other code, data, "
                "settings or ranges. They stay in its journal."
            )
        study.set_user_attr(UNTUNED, untuned)

    def _reproduces(self, other: optuna.Study) -> bool:
        """The first release noted no code, so only its scores can tell that it is the same."""
        trials = other.get_trials(states=[TrialState.COMPLETE])
        if VERSION in other.user_attrs or other.user_attrs.get(UNTUNED) != self._score({}):
            return False
        if not trials or trials[0].distributions != self.space.distributions:
            return False
        checked = self._witnesses(sorted(trials, key=lambda t: self.sign * t.values[0]))
        return all(self._attempt(trial.params) == trial.value for trial in checked)

    def _witnesses(self, worst_first: list[FrozenTrial]) -> list[FrozenTrial]:
        """The best trial, and the best with each choice, since a choice may run other code."""
        by_choice = {
            (key, value): trial
            for trial in worst_first
            for key, value in trial.params.items()
            if isinstance(value, str)
        }
        return [worst_first[-1], *by_choice.values()]

    def _suggest(self, study: optuna.Study) -> Layer:
        """From a copy, so that a trial that is interrupted leaves no trace and comes again."""
        sampler = optuna.samplers.TPESampler(seed=(self.seed + len(study.trials)) % 2**32)
        scratch = optuna.create_study(sampler=sampler, direction=study.direction)
        scratch.add_trials(study.trials)
        return scratch.ask(self.space.distributions).params

    def _try(self, study: optuna.Study, params: Layer) -> None:
        score = self._attempt(params)
        state = TrialState.FAIL if score is None else TrialState.COMPLETE
        study.add_trial(
            optuna.trial.create_trial(
                state=state, value=score, params=params, distributions=self.space.distributions
            )
        )

    def _attempt(self, params: Layer) -> float | None:
        settings = self.space.settings(params)
        try:
            return self._score(settings)
        except (Exception, SystemExit) as error:
            self.base.provenance.require_unchanged(self.base.config)  # no fault of the trial
            log = self.folder / "failures.log"
            with log.open("a", encoding="utf-8", errors="replace") as file:
                print(describe(settings), traceback.format_exc(), sep="\n", file=file)
            _say(f"{describe(settings)} failed: {reason_for(error)} ({log})")
            return None

    def _score(self, settings: Layer) -> float:
        recipe = self._recipe(settings)
        run = recipe.run(self.seed)
        if run.digest not in self.scores:
            with logging_to(self.folder / f"{run.digest}.log"):
                if run.training not in self.trained:
                    self.trained.clear()
                    self.trained[run.training] = train(recipe.config, self.folder)
                score = self.trained[run.training].valid_score(recipe.config)
                logging.getLogger().info(f"{describe(settings)}: {self.metric} {score}")
            self.base.provenance.require_unchanged(self.base.config)
            self.scores[run.digest] = score
        return self.scores[run.digest]

    def _recipe(self, settings: Layer) -> Recipe:
        return Recipe(self.model, self.dataset, overlay(self.fixed, settings))

    def _write_best(self, study: optuna.Study) -> list[str]:
        untuned = study.user_attrs[UNTUNED]
        finished = study.get_trials(states=[TrialState.COMPLETE])
        scored = [(untuned, {}), *((t.values[0], self.space.settings(t.params)) for t in finished)]
        score, best = max(scored, key=lambda each: self.sign * each[0])
        summary = (
            f"{self.metric} on validation rows: {score}, against {untuned} untuned. "
            f"Trials: {len(finished)} finished, {len(study.trials) - len(finished)} failed."
        )
        given = self._recipe(best).config.variable_config_dict  # as RecBole read them
        settings = (
            {"model": self.model, "dataset": self.dataset} | overlay(self.fixed, best) | given
        )
        with replacing_file(self.out) as draft:
            draft.write_text(f"# {summary}\n{settings_text(settings, False)}", encoding="utf-8")
        chosen = describe(best) or "the untuned settings"
        return [summary, f"Best: {chosen}", f"Wrote {self.out}."]


def _say(line: str) -> None:
    tqdm.write(line, file=sys.stderr)
