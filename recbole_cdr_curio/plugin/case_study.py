"""Has RecBole's `case_study` give the lists that the evaluator ranks."""

from typing import Any

import numpy as np
import torch
from recbole.utils import case_study
from torch import Tensor

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.evaluation.held_out import first_rows
from recbole_cdr_curio.pipeline.ranking import Ranking
from recbole_cdr_curio.plugin.config.run_settings import settings_of
from recbole_cdr_curio.plugin.patching import wrap
from recbole_cdr_curio.plugin.trained import Trained


def install() -> None:
    wrap(case_study, "full_sort_scores", _full_sort_scores)
    wrap(case_study, "full_sort_topk", _full_sort_topk)


def _full_sort_scores(
    original: Any,
    uid_series: Any,
    model: Any,
    test_data: Any,
    device: Any = None,
    domain: str | None = None,
) -> Tensor:
    """Items outside `domain`, a role or a name and by default the target, score -inf."""
    if not settings_of(test_data.config).is_ours:
        return original(uid_series, model, test_data, device)
    ranking = _ranking(uid_series, model, test_data, domain, max(test_data.config["topk"]))
    scores = ranking.scores.new_full((len(ranking.query), test_data.dataset.item_num), -torch.inf)
    scores[:, ranking.query.domain.items] = ranking.all_scores()
    return scores


def _full_sort_topk(
    original: Any,
    uid_series: Any,
    model: Any,
    test_data: Any,
    k: int,
    device: Any = None,
    domain: str | None = None,
) -> Any:
    if not settings_of(test_data.config).is_ours:
        return original(uid_series, model, test_data, k, device)
    ranking = _ranking(uid_series, model, test_data, domain, k)
    columns = ranking.top(k)[1]
    scores = ranking.all_scores().gather(1, columns)
    return torch.return_types.topk((scores, ranking.query.items_at(columns)))


def _ranking(uid_series: Any, model: Any, loader: Any, domain: str | None, k: int) -> Ranking:
    """For a sequential model, with a line for each of a user's rows; by the calendar, with one."""
    phase, users, rows = loader.dataset.phase, np.asarray(uid_series, dtype=np.int64), None
    trained = Trained(loader.config, model, loader.dataset).as_of(phase)
    split, pipeline = trained.split, trained.pipeline()
    if split.settings.sequential and split.settings.held_out == "calendar":
        if ((rows := first_rows(split, phase)[users]) < 0).any():
            raise DataError(f"A sequential model has lists only for users with {phase} rows.")
    elif split.settings.sequential:
        numbers = loader.dataset.row_numbers
        rows = numbers[np.nonzero(users[:, None] == split.rows.user[numbers])[1]]
        users = split.rows.user[rows]
    more = {"rows": rows, "device": loader.config["device"]}
    query = split.query(phase, split.catalogue.domain_named(domain), users, **more)
    return pipeline.rerank(pipeline.rank(query), k)
