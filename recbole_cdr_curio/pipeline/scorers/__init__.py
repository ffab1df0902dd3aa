"""The scorers of the models that need more than two tables of vectors."""

from collections.abc import Mapping
from typing import Any

import torch

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.data_settings import DataSettings
from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.settings import Settings
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.graph.encoder import EncoderSettings
from recbole_cdr_curio.pipeline.ranking_batch import ValidationBatches
from recbole_cdr_curio.pipeline.scorer import Scorer, VectorScorer
from recbole_cdr_curio.pipeline.scorers import bridge, fold_in, perceptron, text, trend
from recbole_cdr_curio.pipeline.scorers.bridge_search import choose
from recbole_cdr_curio.signals import textmatch, trendrank
from recbole_cdr_curio.signals.settings import TrendRankSettings

# All that a stored scorer may be built of.
STORED_CLASSES = (
    *(Domain, VectorScorer, bridge.BridgeScorer, perceptron.PerceptronScorer),
    *(fold_in.LeastSquaresFoldIn, fold_in.EncoderFoldIn, fold_in.FrozenEncoder, EncoderSettings),
    *(trend.TrendScorer, *trendrank.STORED, text.TextScorer, *textmatch.STORED),
)


def partner_of(data: DataSettings) -> tuple[str, type[Settings]]:
    """The model that a blend mixes in, and the class of its settings."""
    if data.held_out == "calendar":
        return "TrendRank", TrendRankSettings
    return "GraphBridge", bridge.GraphBridgeSettings


def fit_partner(
    split: Split,
    written: Mapping[str, Any],
    seed: int,
    validation: ValidationBatches,
    device: torch.device,
    settled: Scorer | None,
) -> Scorer:
    """With the settings that the user has `written`. A refit keeps the choices of `settled`."""
    name, kind = partner_of(split.settings)
    settings = kind.parse(defaults(f"model/{name}") | dict(written))
    if isinstance(settings, TrendRankSettings):
        choices = settled.ranker.choices if isinstance(settled, trend.TrendScorer) else None
        return trend.TrendScorer.fit(split, settings, seed, choices)
    assert isinstance(settings, bridge.GraphBridgeSettings)
    if isinstance(settled, bridge.BridgeScorer):
        chosen = settled.chosen
    else:
        chosen = choose(split, settings, validation, device)
    return bridge.BridgeScorer.of(split, chosen, device, settings.approximates(split))
