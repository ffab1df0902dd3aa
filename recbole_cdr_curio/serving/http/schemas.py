"""The bodies of requests and replies, with their limits. The OpenAPI page is made from these."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, with_config
from pydantic_core import core_schema
from typing_extensions import TypedDict  # pydantic refuses typing's before Python 3.12

from recbole_cdr_curio.core.catalogue import MAX_DOMAINS
from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.io.tables.values import MAX_CELL
from recbole_cdr_curio.serving.recommender import TOP

LIMITS: dict[str, int] = defaults("serving")["http"]["limits"]
MAX_RATING, MAX_TIME = 1e12, 1e19  # far larger ones overflow a model's float32
STRICT = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


def _or_else(message: str) -> GetPydanticSchema:
    """A union reports one fault, in these words, and not one for each of its members."""
    return GetPydanticSchema(
        lambda kind, schema_of: core_schema.custom_error_schema(
            schema_of(kind), "bad_value", custom_error_message=message
        )
    )


def _at_most(limit: int, description: str) -> Any:
    return Field(max_length=limit, fail_fast=True, description=description)


Text = Annotated[str, Field(max_length=MAX_CELL)]  # a bound also makes pydantic refuse surrogates
Id = Annotated[
    Text | int,
    _or_else(f"An id is a whole number, or valid Unicode of up to {MAX_CELL:,} characters"),
]
Domains = Annotated[
    Text | Annotated[list[Text], Field(max_length=MAX_DOMAINS)],
    _or_else(f'Give a name, "all", or a list of up to {MAX_DOMAINS} names'),
]
Time = Annotated[
    Text | Annotated[float, Field(ge=-MAX_TIME, le=MAX_TIME)],
    _or_else("Give a Unix time, or a date such as 2024-01-31T10:30:00Z"),
]
K = Annotated[int, Field(ge=1, le=LIMITS["k"], description="Items a list")]


@with_config(STRICT)
class HistoryRow(TypedDict):
    user: Id
    item: Id
    rating: NotRequired[Annotated[float, Field(ge=-MAX_RATING, le=MAX_RATING)] | None]
    time: NotRequired[Time | None]
    domain: NotRequired[Text | None]


class RecommendBody(BaseModel):
    """Give either `users` or `history`."""

    model_config = STRICT | {"json_schema_extra": {"examples": [{"users": ["A17"], "k": TOP}]}}

    users: Annotated[list[Id], _at_most(LIMITS["ids"], "A stranger gets popular items")] | None = (
        None
    )
    history: (
        Annotated[list[HistoryRow], _at_most(LIMITS["history_rows"], "Adds to the export's rows")]
        | None
    ) = None
    k: K = TOP
    domain: Domains | None = Field(None, description="By default a pair's target, or else all")
    allow: Annotated[list[Id], _at_most(LIMITS["listed"], "Only these items")] | None = None
    block: Annotated[list[Id], _at_most(LIMITS["listed"], "None of these items")] | None = None
    new_domains: bool = Field(False, description="One list, from domains where the user has no row")
    new_items: Annotated[int, Field(ge=0, le=LIMITS["k"])] | None = Field(
        None, description="Places kept for products with no rows"
    )


class SimilarBody(BaseModel):
    model_config = STRICT | {"json_schema_extra": {"examples": [{"items": ["B42"], "k": TOP}]}}

    items: Annotated[list[Id], _at_most(LIMITS["ids"], "An unknown item gets no rows")]
    k: K = TOP
    domain: Domains | None = Field(None, description="To draw from; by default each item's own")
    from_domain: Text | None = Field(None, description="That of `items`, for ids in several")


class ListRow(TypedDict):
    user: str
    domain: str
    rank: int
    item: str
    score: float
    basis: Literal["model", "content", "popularity"]


class SimilarRow(TypedDict):
    item: str
    domain: str
    rank: int
    similar: str
    score: float


class Lists(TypedDict):
    rows: list[ListRow]


class SimilarItems(TypedDict):
    rows: list[SimilarRow]


class Health(TypedDict):
    """`stale`: the folder holds a damaged export, and the one before it is still served."""

    status: Literal["ok", "stale"]
    model: NotRequired[str]
    domains: NotRequired[list[str]]
    loaded: NotRequired[str]
    error: NotRequired[str]


class Refusal(TypedDict):
    detail: str
    field: str
