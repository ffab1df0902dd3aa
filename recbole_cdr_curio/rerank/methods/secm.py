"""SeCM, and CBRS, which it grew out of: a curve fitted to the stimuli in each user's history."""

from collections.abc import Callable

from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.curiosity.beta import BetaCurves
from recbole_cdr_curio.curiosity.wundt import WundtCurves
from recbole_cdr_curio.rerank.candidates import Candidates
from recbole_cdr_curio.rerank.methods.base import Borda
from recbole_cdr_curio.rerank.statistics import TrainingStatistics
from recbole_cdr_curio.rerank.stimuli import Profiles


class SeCM(Borda):
    """curiosity = C_u(alpha * novelty + (1 - alpha) * conflict), or with `curve: max` no C_u."""

    draws_on: tuple[str, ...] = ("recent", "conflict")
    reads_dislikes = True

    def __init__(self, statistics: TrainingStatistics, domains: list[Domain]) -> None:
        super().__init__(statistics, domains)
        self.settings = statistics.settings
        self.profiles = Profiles(statistics, self.alpha)
        statistics.prepare("novelty", *(("conflict", "peers") if self.alpha < 1 else ()))
        for domain in domains:
            self.profiles.population(domain)

    @property
    def alpha(self) -> float:
        return self.settings.alpha

    def curves(self, counts: Tensor) -> Callable[[Tensor], Tensor]:
        return WundtCurves.fit(counts, self.settings.histogram)

    def curiosity(self, batch: Candidates) -> Tensor:
        offered, counts, _ = self.profiles(batch)
        stimuli = offered.mixed(self.alpha)
        return stimuli if self.settings.curve == "max" else self.curves(counts)(stimuli)


class CBRS(SeCM):
    """Novelty alone, under a Beta density."""

    draws_on = ("recent",)

    @property
    def alpha(self) -> float:
        return 1.0

    def curves(self, counts: Tensor) -> Callable[[Tensor], Tensor]:
        return BetaCurves.fit(counts).log_density
