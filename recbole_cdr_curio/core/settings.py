"""Typed settings. The classes hold types and bounds; the defaults stand in `properties/`."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from recbole_cdr_curio.core.errors import ConfigError, nearest

Share = Annotated[float, Field(ge=0, le=1)]
DropRate = Annotated[float, Field(ge=0, lt=1)]


class Settings(BaseModel):
    """A checked, read-only group of settings."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], block: str = "") -> Self:
        """Check `values`, which the user wrote under the key `block`."""
        prefix = f"{block}." if block else ""
        for key in values:
            if key not in cls.model_fields:
                hint = nearest(str(key), cls.model_fields)
                raise ConfigError(
                    f'Unknown setting "{prefix}{key}". Did you mean "{prefix}{hint}"?'
                )
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            faults = error.errors()  # a union has one for each member; our own words are clearest
            fault = next((each for each in faults if each["type"] == "value_error"), faults[0])
            reason = fault["msg"].removeprefix("Value error, ")
            if not fault["loc"]:
                raise ConfigError(f"{block or 'Settings'}: {reason}.") from None
            key = f"{prefix}{fault['loc'][0]}"
            if fault["type"] == "missing":
                raise ConfigError(f'The setting "{key}" is required.') from None
            raise ConfigError(f'Bad value {fault["input"]!r} for "{key}": {reason}.') from None
