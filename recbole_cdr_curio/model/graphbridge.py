"""GraphBridge: a graph filter of the family of GF-CF and RP3beta, over any number of domains.

It takes no gradient steps and needs only a history. `graph/bridge.py` has the equations.
"""

from typing import Any

from recbole.config import Config
from torch import Tensor

from recbole_cdr_curio.evaluation.held_out import validation_batches
from recbole_cdr_curio.model.base import SolvedModel
from recbole_cdr_curio.pipeline.scorers.bridge import BridgeScorer, GraphBridgeSettings
from recbole_cdr_curio.pipeline.scorers.bridge_search import choose


class GraphBridge(SolvedModel):
    settings_class = GraphBridgeSettings
    serves_newcomers = True
    chosen: Tensor

    def __init__(self, config: Config, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.register_buffer("chosen", self.settings.firsts(len(self.split.domains)))

    def solve(self) -> None:
        validation = validation_batches(self.split, self.device)
        self.chosen.copy_(choose(self.split, self.settings, validation, self.device))

    def choices(self) -> list[list[float]]:
        return self.chosen.tolist()

    def inherit(self, choices: list[list[float]]) -> None:
        self.chosen.copy_(self.chosen.new_tensor(choices))
        self.solved.fill_(True)

    def freeze(self) -> BridgeScorer:
        approximates = self.settings.approximates(self.split)
        return BridgeScorer.of(self.split, self.chosen, self.device, approximates)
