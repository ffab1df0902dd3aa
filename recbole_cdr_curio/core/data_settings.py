"""The settings that decide which rows train, which are held out, and how those are ranked."""

import re
from datetime import UTC, date, datetime, timedelta
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    Strict,
    model_validator,
)

from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.settings import Settings, Share

# Which of a user's rows are held out: any, their later ones, their last, those after a date,
# or those of some items.
HeldOutKind = Literal["random", "later", "next", "calendar", "items"]
UNITS = {"h": "hours", "d": "days", "w": "weeks"}


def _exact(value: Any) -> Fraction:
    """Read `2/3` and `0.6666666666666666` alike, so that floor(2n/3) is exact."""
    try:
        return Fraction(value).limit_denominator(10**6)
    except (TypeError, ValueError, ArithmeticError):
        raise ValueError("Input should be a number or a fraction such as 2/3") from None


def read_moment(value: str | float) -> datetime | timedelta | float:
    """A date, in UTC unless it says otherwise; a length such as 60d; or a number."""
    if not isinstance(value, str):
        return value
    try:
        if length := re.fullmatch(r"(\d+(?:\.\d+)?) ?([hdw])", value):
            return timedelta(**{UNITS[length[2]]: float(length[1])})
        moment = datetime.fromisoformat(value)
    except (ValueError, OverflowError):
        raise ValueError(
            "Input should be a date such as 2024-03-01, a length such as 60d, or a share"
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _readable(value: str | float) -> str | float:
    read_moment(value)
    return value


Moment = Annotated[
    Annotated[NonNegativeFloat, Strict()] | str,
    BeforeValidator(lambda value: str(value) if isinstance(value, date) else value),
    AfterValidator(_readable),
]


class TimeSplit(Settings):
    history: Annotated[Fraction, Field(gt=0, lt=1), BeforeValidator(_exact)]
    valid: Annotated[Fraction, Field(ge=0, lt=1), BeforeValidator(_exact)]


class CalendarSplit(Settings):
    valid: Moment
    test: Moment
    end: Moment | None

    @model_validator(mode="after")
    def _ends_at_a_time(self) -> Self:
        end = None if self.end is None else read_moment(self.end)
        if isinstance(end, timedelta) or (isinstance(end, float) and end < 1):
            raise ValueError(f"end is {self.end}; give a date, such as 2024-07-01")
        return self

    @property
    def end_time(self) -> float | None:
        end: Any = None if self.end is None else read_moment(self.end)
        return end.timestamp() if isinstance(end, datetime) else end


class EvalArgs(Settings):
    """RecBole's own way to describe a split."""

    method: Literal["RS", "LS", "TS"]
    shares: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat]  # for LS, rows a user
    order: Literal["RO", "TO"]
    by_user: bool


class CrossDomain(Settings):
    split: Literal["cold_start", "overlap", "next", "cold_items", "given"]
    given_as: HeldOutKind
    cold_ratio: Annotated[float, Field(gt=0, lt=1)]
    overlap_ratio: Share
    evaluate: Literal["both", "target"]
    train_on: Literal["both", "target"]
    drop_twins: bool
    same_items: Literal["auto"] | bool
    blend: Literal["auto"] | Annotated[Share, Strict()] | None
    seed: NonNegativeInt


class DataSettings(Settings):
    cross_domain: CrossDomain
    time_split: TimeSplit | None
    calendar_split: CalendarSplit | None
    min_rating: float | None
    max_user_rows: Literal["auto"] | PositiveInt | None
    sampled_candidates: PositiveInt | None
    max_valid_users: PositiveInt
    split_rules: Literal[1, 2]
    # These follow from RecBole's keys.
    eval_args: EvalArgs | None = None  # None where another key says how to split
    dealt_by_recbole: bool = False
    rm_dup_inter: Literal["first", "last"] | None = None
    repeatable: bool = False
    sequential: bool = False  # whether a model is asked about the rows before a held-out row
    eval_batch_size: PositiveInt | None = None

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Check the plugin's keys, as YAML has them, and fill in the rest."""
        known = {key: value for key, value in defaults("plugin").items() if key in cls.model_fields}
        blocks: dict[str, type[Settings]] = {
            "time_split": TimeSplit,
            "calendar_split": CalendarSplit,
        }
        for key, kind in blocks.items():
            if values.get(key) is not None:
                values[key] = kind.parse(defaults(key) | values[key], key)
        block = known["cross_domain"] | (values.get("cross_domain") or {})
        return cls.parse(
            known | values | {"cross_domain": CrossDomain.parse(block, "cross_domain")}
        )

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Self:
        ways = [key for key in ("time_split", "calendar_split") if getattr(self, key)]
        if self.cross_domain.split != "overlap":
            ways.append(f"cross_domain.split: {self.cross_domain.split}")
        if len(ways) > 1:
            raise ValueError(f"{ways[0]} cannot go with {ways[1]}; keep one of them")
        return self

    @property
    def splitter(self) -> str:
        if self.calendar_split or self.time_split:
            return "calendar_split" if self.calendar_split else "time_split"
        if self.cross_domain.split == "overlap" and self.eval_args is None:
            return "given"
        return self.cross_domain.split

    @property
    def held_out(self) -> HeldOutKind:
        if self.splitter == "overlap" and self.eval_args:
            by_time = self.eval_args.order == "TO" or self.eval_args.method == "TS"
            return "later" if by_time else "random"
        kinds: dict[str, HeldOutKind] = {
            "calendar_split": "calendar",
            "time_split": "later",
            "next": "next",
            "cold_start": "random",
            "cold_items": "items",
        }
        return kinds.get(self.splitter, self.cross_domain.given_as)

    def phases_asked_for(self) -> list[str]:
        """The held-out parts whose share is not 0."""
        shares: tuple[Any, ...] = (1, 1)
        if self.calendar_split:
            shares = self.calendar_split.valid, self.calendar_split.test
        elif self.time_split:
            shares = self.time_split.valid, 1
        elif self.splitter == "overlap" and self.eval_args:
            shares = self.eval_args.shares[1:]
        elif self.splitter == "given":  # whatever the files hold
            shares = 0, 0
        return [phase for phase, share in zip(("valid", "test"), shares, strict=True) if share != 0]

    def with_cross_domain(self, **changes: Any) -> Self:
        block = self.cross_domain.model_copy(update=changes)
        return self.model_copy(update={"cross_domain": block})
