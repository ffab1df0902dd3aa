"""TrendRank's settings. Their defaults stand in `properties/model/TrendRank.yaml`."""

from typing import Annotated

from pydantic import Field

from recbole_cdr_curio.core.settings import Settings


class TrendRankSettings(Settings):
    n_candidates: Annotated[int, Field(ge=2, le=5000)]
    n_neighbours: Annotated[int, Field(ge=1, le=500)]
    n_factors: Annotated[int, Field(ge=1, le=512)]
    n_backtests: Annotated[int, Field(ge=1, le=100)]
    training_lists: Annotated[int, Field(ge=1, le=200_000)]
    ranker_steps: Annotated[int, Field(ge=0, le=100_000)]
