"""The figures behind one user's list."""

from dataclasses import dataclass

import torch

from recbole_cdr_curio.core.rows import Floats
from recbole_cdr_curio.curiosity.wundt import Scaling, WundtCurves, bin_centres, scaled
from recbole_cdr_curio.rerank.candidates import Candidates
from recbole_cdr_curio.rerank.features import CandidateFeatures, Tuning
from recbole_cdr_curio.rerank.methods.adaptive import CONFLICT, NOVELTY, Adaptive
from recbole_cdr_curio.rerank.methods.base import Method
from recbole_cdr_curio.rerank.methods.secm import CBRS, SeCM
from recbole_cdr_curio.rerank.stimuli import conflicts

CURVE_POINTS = 201


@dataclass(frozen=True)
class Explanation:
    """Methods with no curve of their own are shown against the user's Wundt curve."""

    bin_centres: Floats
    histogram: Floats  # of the stimuli in the history, scaled as it is for the fit
    borrowed: bool  # the history is thin, so the histogram or the curve is the population's
    curve_name: str
    curve_stimuli: Floats
    curve: Floats
    thresholds: tuple[float, float] | None  # a Wundt curve's: boredom ends, anxiety begins
    # One figure for each candidate, in the order given:
    relevance: Floats
    novelty: Floats
    conflict: Floats
    stimulus: Floats
    curiosity: Floats


def explain(
    method: Method, batch: Candidates, features: CandidateFeatures, tuning: Tuning
) -> Explanation:
    settings, thresholds = method.statistics.settings, None
    points = torch.linspace(0, 1, CURVE_POINTS, device=features.items.device)[None]
    scaling: Scaling = settings.histogram
    if isinstance(method, Adaptive):
        novelty, conflict = features.signal[..., NOVELTY], features.signal[..., CONFLICT]
        stimulus, counts = novelty, features.taken[:, NOVELTY]
        thin = counts.sum(1) < settings.min_history
        name, curve = "appetite for novelty (log ratio)", method.appetite(features, tuning, NOVELTY)
        heights, curiosity = curve(points), curve(stimulus)
    else:
        secm = method if isinstance(method, SeCM) else SeCM(method.statistics, [batch.domain])
        offered, counts, thin = secm.profiles(batch)
        novelty, conflict, stimulus = offered.novelty, offered.conflict, offered.mixed(secm.alpha)
        if secm.alpha == 1 and "conflict" in secm.draws_on:  # it does not count, but is shown
            past = method.statistics.past(batch.histories, batch.domain)
            conflict, _ = conflicts(method.statistics, batch, past)
        fitted = secm.curves(counts)
        name, heights, curiosity = "Wundt curve", fitted(points), fitted(stimulus)
        if settings.curve == "max":
            name, heights, curiosity = "the stimulus itself", points, stimulus
        elif isinstance(secm, CBRS):
            peak = heights.max()
            name, heights, curiosity = (
                "Beta density",
                (heights - peak).exp(),
                (curiosity - peak).exp(),
            )
        elif isinstance(fitted, WundtCurves):
            thresholds = float(fitted.reward), float(fitted.punishment)

    def line(values: torch.Tensor) -> Floats:
        return values[0].cpu().numpy()

    return Explanation(
        bin_centres().numpy(),
        line(scaled(counts, scaling)),
        bool(thin),
        name,
        line(points),
        line(heights),
        thresholds,
        *map(line, (features.relevance, novelty, conflict, stimulus, curiosity)),
    )
