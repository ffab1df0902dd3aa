"""What a worker does: train one model, and test each of the runs that share it."""

import logging
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.config import Config

from recbole_cdr_curio.core.errors import CurioError
from recbole_cdr_curio.core.split import Split, Use
from recbole_cdr_curio.data.audit import audit
from recbole_cdr_curio.evaluation.figures import Evaluation
from recbole_cdr_curio.evaluation.summary import ALL
from recbole_cdr_curio.experiment.runs import Run
from recbole_cdr_curio.experiment.store import Record, Store, with_hits
from recbole_cdr_curio.experiment.training import Training, logging_to, train
from recbole_cdr_curio.plugin.config.run_settings import edited

ALL_ROWS, WITHOUT_TWINS = "all", "without twins"
DIED = "Its worker process died or was stopped. If memory ran out, try fewer jobs."
DIED_DETAILS = "What the workers printed is in logs/workers.log."
REASON_LENGTH = 500
OVERLAP = ("this domain only", "both domains", "other domain only")


def execute(runs: list[Run], store: Store) -> None:
    """Each run is saved, or recorded as failed, as soon as it ends."""
    logs = store.folder / "logs"
    with logging_to(logs / f"{runs[0].training}.log"), _recording_failure(runs, store):
        config = runs[0].config()
        runs[0].provenance.require_unchanged(config)
        trained = train(config, logs)
        findings = audit(trained.split)
        for run in runs:
            store.fail(run, DIED, DIED_DETAILS)  # stands only if nothing replaces it
            with _recording_failure([run], store):
                record, users = _test(run, trained)
                run.provenance.require_unchanged(config)
                store.save(run, record | {"audit": findings}, users)


def reason_for(error: BaseException) -> str:
    """One line. A log has the rest."""
    reason = str(error) if isinstance(error, CurioError) else f"{type(error).__name__}: {error}"
    line = " ".join(reason.split())
    return line if len(line) <= REASON_LENGTH else f"{line[:REASON_LENGTH]}..."


@contextmanager
def _recording_failure(runs: list[Run], store: Store) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        for run in runs:
            store.fail(run, reason_for(error), traceback.format_exc())


def _test(run: Run, trained: Training) -> tuple[Record, pd.DataFrame]:
    config = run.config()
    logging.getLogger().info(f"Run {run.digest}: {run.settings}")
    start = time.perf_counter()
    asked = WITHOUT_TWINS if config["cross_domain"]["drop_twins"] else ALL_ROWS
    tests = {asked: trained.evaluate(config, "test")}
    seconds = time.perf_counter() - start
    if len(trained.split.domains) > 1 and asked == ALL_ROWS:
        without = edited(config, {"cross_domain.drop_twins": True})
        tests[WITHOUT_TWINS] = trained.evaluate(without, "test")

    record = {
        "model": config["model"],
        "dataset": run.dataset,
        "settings": {key: value for key, value in run.settings.items() if key != "data_path"},
        "training": run.training,
        "train_seconds": trained.seconds,
        "test_seconds": seconds,
        "device": _device_name(config),
        "valid": trained.valid_score(config) if run.validates else None,
        "test": {rows: _figures(test) for rows, test in tests.items()},
    }
    tables = [_per_user(test).assign(rows=rows) for rows, test in tests.items() if test.by_domain]
    return record, pd.concat(tables, ignore_index=True)


def _pooled_label(split: Split) -> str | None:
    """Of the mean over all lists. A pair's directions are read apart, except in a backtest."""
    is_pair = split.domains[0].role and split.settings.held_out != "calendar"
    if is_pair or len(split.evaluated_domains) == 1:
        return None
    label = ALL
    while any(label in (domain.label, domain.name) for domain in split.domains):
        label += " domains"
    return label


def _figures(test: Evaluation) -> dict[str, dict[str, float]]:
    figures = {domain.label: lists.figures() for domain, lists in test.by_domain.items()}
    if not figures or not (label := _pooled_label(test.split)):
        return figures
    table = pd.DataFrame(list(figures.values()))
    table["lists"] = [len(lists.collected("rec.users")) for lists in test.by_domain.values()]
    means = _over_lists(table, np.zeros(len(table))).drop(columns="lists").iloc[0]
    return {label: means.round(test.config["metric_decimal_place"]).to_dict()} | figures


def _over_lists(table: pd.DataFrame, groups: Any) -> pd.DataFrame:
    """Each group's means, where a line stands for its `lists`. NaN is no figure."""
    figures, lists = table.drop(columns="lists"), table["lists"]
    sums, counts = (t.mul(lists, axis=0).groupby(groups).sum() for t in (figures, figures.notna()))
    return (sums / counts).assign(lists=lists.groupby(groups).sum())


def _per_user(test: Evaluation) -> pd.DataFrame:
    """Weighted by `lists`, a column's mean is the headline figure."""
    lists = with_hits(test.per_list()).groupby(["domain", "user"], sort=False)
    table = lists.mean().astype(np.float32).assign(lists=lists.size()).reset_index()
    whole = table.assign(**_background(test.split, table))
    if not (label := _pooled_label(test.split)):
        return whole
    pooled = _over_lists(table.drop(columns=["domain", "user"]), table["user"])
    pooled = pooled.astype(table.dtypes[pooled.columns])
    pooled = pooled.assign(domain=label, history=whole.groupby("user")["history"].first())
    return pd.concat([whole, pooled.reset_index()], ignore_index=True)


def _background(split: Split, table: pd.DataFrame) -> dict[str, Any]:
    """Each user's number of training rows and where they lie, whatever the model trained on."""
    users = 1 + pd.Index(split.raw_users[1:]).get_indexer(table["user"])  # a user may be "[PAD]"
    index = {domain.label: domain.index for domain in split.domains}
    here = split.domain_counts[users, table["domain"].map(index)]
    withheld = np.bincount(split.rows.user[split.use == Use.WITHHELD], minlength=split.n_users)
    history = split.domain_counts[users].sum(axis=1) + withheld[users]
    kind = np.select([history == here, here > 0], [0, 1], 2)
    return {"history": history, "overlap": np.array(OVERLAP)[kind]}


def _device_name(config: Config) -> str:
    if config["device"].type == "cuda":
        return torch.cuda.get_device_name(config["device"])
    threads = torch.get_num_threads()
    return f"CPU, {threads} thread{'s' * (threads > 1)}"
