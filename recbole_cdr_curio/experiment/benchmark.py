"""Does what is missing of a plan's runs: tuning with the first seed, then the other seeds."""

import sys
from collections import defaultdict
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace

from tqdm import tqdm

from recbole_cdr_curio.experiment.grid import Row
from recbole_cdr_curio.experiment.layers import describe
from recbole_cdr_curio.experiment.plan import Plan
from recbole_cdr_curio.experiment.runs import Run
from recbole_cdr_curio.experiment.store import Record, Store
from recbole_cdr_curio.experiment.workers import Task, workers
from recbole_cdr_curio.plugin.config.layers import Layer


@dataclass(frozen=True, eq=False)
class Outcome:
    row: Row
    tried: int  # how many of the row's settings were compared
    chosen: Layer
    finished: list[tuple[Run, Record]]  # of the chosen setting, one for each seed
    unfinished: list[tuple[str, str]]  # which run, and why
    is_current: bool  # or else it comes from another version of the code

    @property
    def version(self) -> str:
        return self.finished[0][1]["version"]


def complete(plan: Plan, rows: list[Row], store: Store) -> None:
    """A run that failed before is tried again, once."""
    attempted: set[str] = set()
    if not _missing(rows, store, attempted):
        return
    with closing(workers(store, plan.jobs, plan.scheduler)) as pool:
        while tasks := _missing(rows, store, attempted):
            runs = [run for task in tasks for run in task]
            for run in runs:
                store.forget_failure(run)
            with tqdm(desc=plan.title, total=len(runs), unit=" runs", disable=None) as progress:
                for task in pool.finish(tasks):
                    for reason, run in {store.failure(run): run for run in task}.items():
                        if reason:
                            where, log = f"{run.model} on {run.dataset}", store.failure_log(run)
                            progress.write(f"{where} failed: {reason} ({log})", file=sys.stderr)
                    ended = [run for run in task if store.record(run) or store.failure(run)]
                    attempted |= {run.digest for run in ended or task}
                    progress.update(len(task))


def outcome_of(row: Row, store: Store, other: Mapping[str, Record] | None = None) -> Outcome:
    """`other` holds another version's records, by the digests of the runs that they stand for."""
    trials, best = _trials(row), _best(row, store, other)
    finals = _finals(row, best)
    names = {run.digest: describe(option) for run, option in zip(trials, row.options, strict=False)}
    names = {run.digest: f"seed {run.settings['seed']}" for run in finals} | names
    records = {run.digest: (run, store.record(run, other)) for run in [*finals, *trials]}
    unfinished = [
        (f"{row.name} on {row.table}, {names[digest]}", store.failure(run) or "It has not run.")
        for digest, (run, record) in records.items()
        if record is None
    ]
    finished = [(run, record) for run in finals if (record := records[run.digest][1])]
    tried = sum(records[run.digest][1] is not None for run in trials) if trials else 1
    chosen = {} if best is None else row.options[best]
    return Outcome(row, tried, chosen, finished, unfinished, is_current=other is None)


def _trials(row: Row) -> list[Run]:
    tunes = len(row.recipes) > 1
    return [recipe.run(row.seeds[0], validates=True) for recipe in row.recipes] if tunes else []


def _best(row: Row, store: Store, other: Mapping[str, Record] | None = None) -> int | None:
    """The option with the best score on validation rows; the first of equals."""
    if len(row.recipes) == 1:
        return 0
    sign = 1 if row.recipes[0].config["valid_metric_bigger"] else -1
    records = (store.record(run, other) for run in _trials(row))
    scores = {index: sign * record["valid"] for index, record in enumerate(records) if record}
    return max(scores, key=scores.__getitem__, default=None)


def _finals(row: Row, best: int | None) -> list[Run]:
    return [] if best is None else [row.recipes[best].run(seed) for seed in row.seeds]


def _missing(rows: list[Row], store: Store, attempted: set[str]) -> list[Task]:
    def lacking(runs: list[Run]) -> list[Run]:
        return [run for run in runs if run.digest not in attempted and store.record(run) is None]

    tasks: dict[str, dict[str, Run]] = defaultdict(dict)
    for row in rows:
        for run in lacking(_trials(row)) or lacking(_finals(row, _best(row, store))):
            twin = tasks[run.training].get(run.digest, run)
            tasks[run.training][run.digest] = replace(
                run, validates=run.validates or twin.validates
            )
    return [list(task.values()) for task in tasks.values()]
