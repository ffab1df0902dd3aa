"""The `rerank` block."""

import logging
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt

from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import ConfigError, nearest
from recbole_cdr_curio.core.settings import DropRate, Settings, Share
from recbole_cdr_curio.curiosity.wundt import Scaling
from recbole_cdr_curio.rerank.methods import METHODS

log = logging.getLogger(__name__)


class RerankSettings(Settings):
    """`model_dump(exclude_unset=True)` gives back just the keys that the user wrote."""

    method: str
    candidates: Annotated[int, Field(ge=1, le=10_000)]
    beta: Share
    exposure: Annotated[float, Field(ge=0, le=1e6)]
    max_precision_loss: DropRate | None
    alpha: Share
    curve: Literal["wundt", "max"]
    histogram: Scaling
    min_history: PositiveInt
    window: Annotated[int, Field(ge=1, le=1000)]
    decay: NonNegativeFloat
    peers: Annotated[int, Field(ge=1, le=1000)]
    neutral: float | None
    default_loss: DropRate | None = None
    gain_kept: Share
    overlap_cut: Share

    @classmethod
    def of(
        cls, written: Mapping[str, Any] | None = None, earlier: Mapping[str, Any] | None = None
    ) -> Self:
        """Check the user's keys, and fill in the rest from the method's defaults.

        `earlier` are the values that a stored run had, which hold for as long as the method does.
        """
        written = {} if written is None else written
        if not isinstance(written, Mapping):
            raise ConfigError(f'"rerank" takes keys, not {written!r}: write {{method: secm}}.')
        common, own = defaults("rerank")["common"], defaults("rerank")["methods"]
        method = written.get("method", common["method"])
        method = "none" if method is None else str(method)  # a command line reads none as None
        if method not in METHODS:
            hint = nearest(method, METHODS)
            raise ConfigError(f'Unknown "rerank.method" "{method}". Did you mean "{hint}"?')
        kept = earlier if earlier and earlier.get("method") == method else {}
        values = {**common, **own.get(method, {}), **kept, **written, "method": method}
        return cls.model_construct(set(written), **dict(cls.parse(values, "rerank")))

    @property
    def reads_dislikes(self) -> bool:
        return METHODS[self.method].reads_dislikes

    @property
    def caps_beta(self) -> bool:
        """Whether the default `beta` is only a ceiling."""
        is_asked = self.wrote("beta") or self.max_precision_loss is not None
        return self.default_loss is not None and not is_asked

    def wrote(self, key: str) -> bool:
        return key in self.model_fields_set

    def suited_to(self, ratings: bool, times: bool) -> Self:
        """These settings for data that may lack ratings or times, unless they ask for those."""
        draws_on = METHODS[self.method].draws_on
        if not ratings and "ratings" in draws_on:
            raise _lacking(f"method: {self.method}", "ratings", "choose another method")
        if not ratings and "conflict" in draws_on:
            if self.wrote("alpha") and self.alpha < 1:
                raise _lacking(f"alpha: {self.alpha}", "ratings", "leave alpha out")
            if self.neutral is not None:
                raise _lacking(f"neutral: {self.neutral}", "ratings", "leave neutral out")
            log.info("Re-ranking without conflict: the data has no ratings.")
        if not times and "recent" in draws_on:
            if self.wrote("decay") and self.decay > 0:
                raise _lacking(f"decay: {self.decay}", "timestamps", "leave decay out")
            log.info("Re-ranking without decay: the data has no timestamps.")
        changes: dict[str, Any] = {}
        for present, name in ((ratings, "without_ratings"), (times, "without_times")):
            changes |= {} if present else defaults("rerank")[name]
        return self.with_defaults(changes)

    def with_defaults(self, values: Mapping[str, Any]) -> Self:
        """What the user wrote stands."""
        changes = {key: value for key, value in values.items() if not self.wrote(key)}
        return self.model_construct(self.model_fields_set, **dict(self) | changes)

    def alternatives(self, ratings: bool) -> dict[str, list[Any]]:
        """The values that validation rows may prefer to the defaults."""
        offered = defaults("rerank")["alternatives"].get(self.method, {})
        fixed = self.model_fields_set | (set() if ratings else {"alpha"})
        return {key: values for key, values in offered.items() if key not in fixed}


def _lacking(setting: str, column: str, cure: str) -> ConfigError:
    return ConfigError(
        f'"rerank.{setting}" needs {column}, and the training rows have none. Add them, or {cure}.'
    )
