"""The scorers of the models that need more than two tables of vectors."""

import torch

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.settings import defaults
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.graph.encoder import EncoderSettings
from recbole_cdr_curio.pipeline.ranking_batch import ValidationBatches
from recbole_cdr_curio.pipeline.scorer import Scorer, VectorScorer
from recbole_cdr_curio.pipeline.scorers import bridge, fold_in, perceptron

# All that a stored scorer may be built of.
STORED_CLASSES = (
    *(Domain, VectorScorer, bridge.BridgeScorer, perceptron.PerceptronScorer),
    *(fold_in.LeastSquaresFoldIn, fold_in.EncoderFoldIn, fold_in.FrozenEncoder, EncoderSettings),
)


def blend_partner(
    split: Split,
    validation: ValidationBatches,
    seed: int,
    device: torch.device,
    settled: Scorer | None,
) -> Scorer:
    """GraphBridge, fitted on `split`. After a refit, it keeps the choices of `settled`."""
    if isinstance(settled, bridge.BridgeScorer):
        return bridge.BridgeScorer.of(split, settled.chosen, device)
    options = bridge.GraphBridgeSettings.parse(defaults("model/GraphBridge"))
    return bridge.BridgeScorer.of(split, bridge.choose(split, options, validation, device), device)
