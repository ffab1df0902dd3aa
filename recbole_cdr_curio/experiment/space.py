"""The settings that `tune` searches: for each key, a list of values or a range."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic import PositiveFloat, PositiveInt

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.core.settings import Settings
from recbole_cdr_curio.experiment.grid import PROTOCOL
from recbole_cdr_curio.experiment.layers import overlay, read_yaml
from recbole_cdr_curio.plugin.config.layers import Layer, within

# A trial that moved one of these would be judged by another measure than the rest.
FIXED = (*PROTOCOL, "valid_metric", "max_valid_users", "seed", "model", "dataset")


class Range(Settings):
    low: int | float
    high: int | float
    step: PositiveInt | PositiveFloat | None = None
    log: bool = False

    def distribution(self) -> BaseDistribution:
        numbers: list[Any] = [self.low, self.high, self.step or 1]
        if all(isinstance(number, int) for number in numbers):
            return IntDistribution(numbers[0], numbers[1], self.log, numbers[2])
        return FloatDistribution(self.low, self.high, self.log, self.step)


@dataclass(frozen=True)
class Space:
    """Optuna takes only plain choices, so it is given each as JSON text."""

    distributions: dict[str, BaseDistribution]

    @classmethod
    def read(cls, path: Path) -> Self:
        written = overlay(read_yaml(path))
        try:
            if not written:
                raise ConfigError("it is empty. Write lines such as n_layers: [1, 2, 3].")
            return cls({key: _distribution(key, value) for key, value in written.items()})
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from None

    def settings(self, params: Layer) -> Layer:
        return {k: json.loads(v) if isinstance(v, str) else v for k, v in params.items()}

    def landmarks(self) -> dict[str, list[Any]]:
        """Every choice, and both ends of each range."""
        spread: dict[str, Any] = self.distributions
        return {k: list(getattr(d, "choices", None) or (d.low, d.high)) for k, d in spread.items()}

    def is_grid(self) -> bool:
        return all(isinstance(d, CategoricalDistribution) for d in self.distributions.values())


def _distribution(key: str, value: Any) -> BaseDistribution:
    if within(key, FIXED):
        raise ConfigError(f'"{key}" changes how a trial is judged, so it cannot be tuned.')
    if isinstance(value, list) and value:
        return CategoricalDistribution(
            list(dict.fromkeys(json.dumps(v, default=str) for v in value))
        )
    if not isinstance(value, dict):
        raise ConfigError(f'"{key}" takes a list of values, or {{low: 0.1, high: 0.5}}.')
    bounds = Range.parse(value, key)
    try:
        return bounds.distribution()
    except ValueError as error:
        raise ConfigError(f'Bad range for "{key}": {error}') from None
