"""The stage itself: fit on training rows, calibrate on a trained model's candidates, then order."""

import logging
from collections.abc import Mapping, Sequence
from typing import Self

import torch
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.errors import ConfigError, DataError
from recbole_cdr_curio.core.packing import part_of
from recbole_cdr_curio.core.rows import Ints, Rows
from recbole_cdr_curio.curiosity.tables import Device
from recbole_cdr_curio.rerank.calibration import (
    FEWEST_HITS,
    read_tuning,
    tuning_state,
    unvalidated,
    validated,
)
from recbole_cdr_curio.rerank.candidates import Candidates, Validation
from recbole_cdr_curio.rerank.explanation import Explanation, explain
from recbole_cdr_curio.rerank.exposure import priced, with_shares
from recbole_cdr_curio.rerank.features import Tuning
from recbole_cdr_curio.rerank.methods import METHODS
from recbole_cdr_curio.rerank.reading import feature_blocks, sample
from recbole_cdr_curio.rerank.settings import RerankSettings
from recbole_cdr_curio.rerank.statistics import TrainingStatistics

log = logging.getLogger(__name__)


class Reranker:
    def __init__(
        self, settings: RerankSettings, statistics: TrainingStatistics, domains: Sequence[Domain]
    ):
        self.settings, self._statistics, self._domains = settings, statistics, list(domains)
        self._method = METHODS[settings.method](statistics, self._domains)
        tunings = {d: read_tuning(statistics.state, d, statistics.device) for d in domains}
        self._tunings = {domain: tuning for domain, tuning in tunings.items() if tuning}
        self._warned = False

    @classmethod
    def fit(
        cls,
        settings: RerankSettings,
        train: Rows,
        n_users: int,
        n_items: int,
        domains: Sequence[Domain],
        links: Ints | None = None,
        seed: int = 0,
        device: Device = "cpu",
    ) -> Self:
        """`links` is 2 x n: each user, and a friend of theirs."""
        return cls.restore(settings, {}, train, n_users, n_items, domains, links, seed, device)

    @classmethod
    def restore(
        cls,
        settings: RerankSettings,
        state: Mapping[str, Tensor],
        train: Rows,
        n_users: int,
        n_items: int,
        domains: Sequence[Domain],
        links: Ints | None = None,
        seed: int = 0,
        device: Device = "cpu",
    ) -> Self:
        """The re-ranker that gave `state`, from the arguments that it was fitted with."""
        statistics = TrainingStatistics(
            settings, train, (n_users, n_items), links, seed, device, state
        )
        return cls(settings, statistics, domains)

    def state(self) -> dict[str, Tensor]:
        """All that was fitted or calibrated, on the CPU."""
        state = {k: v for k, v in self._statistics.state.items() if not k.startswith("tuning.")}
        for domain, tuning in self._tunings.items():
            state |= tuning_state(tuning, domain)
        return state

    @property
    def needs_validation(self) -> bool:
        """Whether `calibrate` uses validation rows. Only `max_precision_loss` insists on them."""
        asked = self.settings.max_precision_loss is not None
        return self.settings.method != "none" and (asked or self._method.learns)

    @property
    def needs_population(self) -> bool:
        """Whether `calibrate` needs everyone's candidates, for exposure prices or densities."""
        moved = self.needs_validation and self._method.knobs[0] == "exposure"
        return self.settings.method != "none" and (self.settings.exposure > 0 or moved)

    @property
    def alternatives(self) -> dict[str, list[float]]:
        """Other values of its settings, which `calibrate` tries if it has validation rows."""
        return self.settings.alternatives(ratings=self._statistics.scale is not None)

    @property
    def in_force(self) -> RerankSettings:
        """The settings as the data and the validation rows have left them."""
        return self._statistics.settings

    def tuning(self, domain: Domain) -> Tuning:
        """The `beta` and `exposure` in force there, among other things."""
        return self._tunings.get(domain) or Tuning(self.settings.beta, self.settings.exposure)

    @torch.no_grad()
    def calibrate(
        self,
        everyone: Sequence[Candidates],
        validation: Sequence[Validation],
        k: int,
        settled: Mapping[str, Tensor] | None = None,
    ) -> None:
        """Settle weights, strength and prices for lists of `k`, in each domain that is given.

        After a refit on all rows, `settled` is the earlier `state()`: what validation chose then
        is kept, and only the prices and densities are found anew.
        """
        if k < 1:
            raise ConfigError(f"k is {k}. Ask for at least one item.")
        insists = self.needs_validation and self.settings.max_precision_loss is not None
        if insists and not (validation or settled):
            raise ConfigError(
                '"rerank.max_precision_loss" needs validation rows, and this split has none. '
                f'Hold some out, or set "rerank.{self._method.knobs[0]}" instead.'
            )
        if chosen := part_of(settled or {}, "chosen"):
            self._adopt(self._statistics.with_chosen({key: v.item() for key, v in chosen.items()}))
        elif not settled and sum(int(each.relevant.sum()) for each in validation) >= FEWEST_HITS:
            self._choose(validation, k)
        for domain in self._domains:
            theirs = [batch for batch in everyone if batch.domain == domain]
            held_out = [v for v in validation if v.candidates.domain == domain]
            earlier = read_tuning(settled or {}, domain, self._statistics.device)
            if theirs and not (earlier or held_out):  # not evaluated, so as strong as the target
                earlier = read_tuning(settled or {}, self._domains[-1], self._statistics.device)
            if theirs or held_out or earlier:
                self._tunings[domain] = self._settle(domain, theirs, held_out, earlier, k)

    @torch.no_grad()
    def order(self, candidates: Candidates, k: int) -> Tensor:
        """B x t: each line's columns, best first. MMR and DPP pick `k` and leave the rest."""
        shape, device = candidates.items.shape, candidates.items.device
        if self.settings.method == "none" or 0 in shape:
            return torch.arange(shape[1], device=device).repeat(shape[0], 1)
        tuning = self._calibrated(candidates.domain)
        orders = []
        for features in feature_blocks(self._method, candidates):
            utility = priced(features, self._method.utility(features, tuning), tuning)
            orders.append(self._method.order(features, utility, tuning, k))
        return torch.cat(orders).to(device)

    @torch.no_grad()
    def explain(self, candidates: Candidates) -> Explanation:
        if len(candidates) != 1 or not candidates.items.numel():
            raise DataError("An explanation takes one user with at least one candidate.")
        batch, filled = self._statistics.admit(candidates)
        features = self._method.read(batch, filled)
        return explain(self._method, batch, features, self.tuning(candidates.domain))

    def _adopt(self, statistics: TrainingStatistics) -> None:
        self._statistics = statistics
        self._method = METHODS[self.settings.method](statistics, self._domains)

    def _choose(self, validation: Sequence[Validation], k: int) -> None:
        """One setting at a time, the value under which the lists hold most validation rows."""
        if not self.alternatives:
            return
        tuning = Tuning(self.settings.beta or 1.0, 0.0)

        def hits() -> int:
            batches, flags = zip(*((v.candidates, v.relevant) for v in validation), strict=True)
            features, relevant = sample(self._method, batches, flags)
            assert features is not None
            utility = priced(features, self._method.utility(features, tuning), tuning)
            return int(relevant.gather(1, self._method.pick(features, utility, tuning, k)).sum())

        most, best = hits(), (self._statistics, self._method)
        for key, values in self.alternatives.items():
            for value in values:
                self._adopt(best[0].with_chosen({key: value}))
                if (found := hits()) > most:
                    most, best = found, (self._statistics, self._method)
        self._statistics, self._method = best
        chosen = (f"{key} {getattr(self.in_force, key)}" for key in self.alternatives)
        log.info(f"Re-ranking: chose {' and '.join(chosen)}.")

    def _settle(
        self,
        domain: Domain,
        everyone: list[Candidates],
        validation: list[Validation],
        earlier: Tuning | None,
        k: int,
    ) -> Tuning:
        method, tuning = self._method, earlier or Tuning(self.settings.beta, self.settings.exposure)
        population = sample(method, everyone)[0] if self.needs_population else None
        if population is not None:
            tuning = method.survey(population, tuning)
        elif self.needs_population and not everyone and earlier is None:
            raise DataError(f'Exposure in "{domain.name}" needs all users\' candidates. Give them.')

        if (self.needs_validation or self.settings.caps_beta) and earlier is None:
            lines = sample(
                method, [v.candidates for v in validation], [v.relevant for v in validation]
            )
            if chosen := validated(method, tuning, domain, *lines, k):
                tuning = chosen
            elif population is not None and self.needs_validation:
                tuning = unvalidated(method, tuning, domain, population, k)
        if population is None:
            return tuning
        return with_shares(method, population, method.utility(population, tuning), tuning, k)

    def _calibrated(self, domain: Domain) -> Tuning:
        wanted = self.needs_population or self.needs_validation
        if wanted and domain not in self._tunings and not self._warned:
            self._warned = True
            log.warning('Re-ranking "%s" uncalibrated: default strength, no exposure.', domain.name)
        return self.tuning(domain)
