"""From a checked body to the bytes of its reply, without keeping other requests waiting.

Small jobs run on the event loop, where they cost least, and large ones in threads.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pydantic_core import to_json

from recbole_cdr_curio.core.errors import CurioError
from recbole_cdr_curio.pipeline.scorer import FEW_USERS
from recbole_cdr_curio.serving.http.live import LiveExport
from recbole_cdr_curio.serving.http.refusals import RefusedError, naming_the_field
from recbole_cdr_curio.serving.http.schemas import LIMITS, RecommendBody, SimilarBody
from recbole_cdr_curio.serving.recommender import Recommender
from recbole_cdr_curio.serving.tables import Request

THREADS = 4
SMALL_INPUT, SMALL_LISTS, SMALL_K = 500, 8, 100  # the most that a small job has
ROWS_AT_ONCE = 2000  # turning rows into JSON holds the interpreter's lock
T = TypeVar("T")
Row = dict[str, Any]
Waiting = list[tuple[str, asyncio.Future[bytes | None]]]


class Answers:
    def __init__(self, live: LiveExport) -> None:
        self._live, self._threads = live, ThreadPoolExecutor(THREADS)
        self._waiting: dict[tuple[int, str | None], Waiting] = defaultdict(list)

    async def recommend(self, body: RecommendBody) -> bytes:
        fields = {name: value for name, value in body if value is not None and value is not False}
        if ("users" in fields) == ("history" in fields):
            raise RefusedError("users", 'Give either "users" or "history".')
        if _is_plain(body, fields) and (reply := await self._in_a_batch(body)):
            return reply
        subject = "users" if "users" in fields else "history"
        inputs = sum(len(each) for each in fields.values() if isinstance(each, list))
        call = partial(_request, self._live.state.recommender)
        request = await self._run(inputs <= SMALL_INPUT, naming_the_field, call, fields, subject)
        calls = len(request.audience) * len(request.domains)
        _require_room(len(request.audience) if body.new_domains else calls, body.k, subject)
        is_small = inputs <= SMALL_INPUT and calls <= SMALL_LISTS and body.k <= SMALL_K
        try:
            return await self._run(is_small, _lists, request)
        except CurioError as error:
            raise RefusedError(subject, str(error)) from None

    async def similar(self, body: SimilarBody) -> bytes:
        recommender = self._live.state.recommender
        domains = 1
        if body.domain is not None:
            call = partial(_request, recommender)
            domains = len(naming_the_field(call, {"domain": body.domain}, "domain").domains)
        lists = len(body.items) * domains
        _require_room(lists, body.k, "items")
        return await self._run(
            lists <= SMALL_LISTS and body.k <= SMALL_K, _similar, recommender, body
        )

    async def _run(self, is_small: bool, work: Callable[..., T], *arguments: Any) -> T:
        if is_small:
            return work(*arguments)
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    def _in_a_batch(self, body: Any) -> asyncio.Future[bytes | None]:
        """Requests that arrive in one turn of the loop share a pass through the pipeline.

        None waits for company. The result is None for one that must be answered alone.
        """
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_the_waiting)
        self._waiting[body.k, body.domain].append((str(body.users[0]), loop.create_future()))
        return self._waiting[body.k, body.domain][-1][1]

    def _answer_the_waiting(self) -> None:
        groups, self._waiting = self._waiting, defaultdict(list)
        for (k, domain), waiting in groups.items():
            for start in range(0, len(waiting), FEW_USERS):
                batch = waiting[start : start + FEW_USERS]
                try:
                    replies = _each_list(self._live.state.recommender, batch, k, domain)
                except Exception:  # it comes again alone, for just the request that caused it
                    replies = {}
                for user, future in batch:
                    if not future.cancelled():
                        future.set_result(replies.get(user))


def _is_plain(body: RecommendBody, fields: dict[str, Any]) -> bool:
    is_one_user = fields.keys() <= {"users", "k", "domain"} and len(fields["users"]) == 1
    return is_one_user and body.k <= SMALL_K and not isinstance(body.domain, list)


def _each_list(
    recommender: Recommender, batch: Waiting, k: int, domain: str | None
) -> dict[str, bytes]:
    """By user; none if an answer could depend on who else is in the batch."""
    rows: dict[str, list[Row]] = {user: [] for user, _ in batch}
    request = recommender.request(rows, k, domain)
    domains, pipeline = request.domains, request.served.pipeline
    if len(domains) > SMALL_LISTS or not all(map(pipeline.is_batch_invariant, domains)):
        return {}
    for row in _rows(request.columns(np.arange(len(rows)))):
        rows[row["user"]].append(row)
    return {user: _reply([own]) for user, own in rows.items()}


def _request(recommender: Recommender, **fields: Any) -> Request:
    """For nobody, and never for everyone, where the fields name no one."""
    if history := fields.pop("history", None):
        columns = {name for row in history for name, cell in row.items() if cell is not None}
        cells = {name: [_cell(row.get(name)) for row in history] for name in columns}
        return recommender.request(history=pd.DataFrame(cells), **fields)
    return recommender.request(fields.pop("users", []), **fields)


def _cell(value: Any) -> str:
    """As a file would have it. pandas would turn a column of long ids into floats."""
    is_whole = isinstance(value, float) and value.is_integer()
    return "" if value is None else str(int(value) if is_whole else value)


def _lists(request: Request) -> bytes:
    return _reply(_parts(request.columns(np.arange(len(request.audience)))))


def _similar(recommender: Recommender, body: SimilarBody) -> bytes:
    call = partial(recommender.similar, items=[])
    table = naming_the_field(call, dict(body), "items")
    _require_room(len(table), 1, "items")  # an id may stand for an item in each of several domains
    return _reply(_parts({name: column.to_numpy() for name, column in table.items()}))


def _require_room(lists: int, k: int, field: str) -> None:
    if lists * k > LIMITS["reply_rows"]:
        raise RefusedError(
            field,
            f"The reply could have {lists * k:,} rows, and the limit is {LIMITS['reply_rows']:,}. "
            "Send fewer at a time, or lower k.",
        )


def _parts(columns: dict[str, np.ndarray]) -> Iterator[list[Row]]:
    for start in range(0, len(columns["rank"]), ROWS_AT_ONCE):
        yield _rows({name: each[start : start + ROWS_AT_ONCE] for name, each in columns.items()})


def _rows(columns: dict[str, np.ndarray]) -> list[Row]:
    lines = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, line, strict=False)) for line in lines]


def _reply(parts: Iterable[list[Row]]) -> bytes:
    return b'{"rows":[%b]}' % b",".join(to_json(rows, inf_nan_mode="null")[1:-1] for rows in parts)
