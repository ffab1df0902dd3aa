"""How fast a data set's popularity fades, and what is popular by that measure."""

import math

from recbole_cdr_curio.core.rows import Floats
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.signals import trends


def recent_popularity(split: Split) -> Floats:
    """Each item's training users, the recent ones counting most. Without times, all count 1."""
    if "recent popularity" not in split.memo:
        counts = trends.recent_popularity(split.train, split.n_items, half_life_of(split))
        split.memo["recent popularity"] = counts
    return split.memo["recent popularity"]


def half_life_of(split: Split) -> float:
    """In the units of the rows' times; infinite where there are none."""
    if split.half_life is not None:
        return split.half_life
    if split.settings.split_rules == 1:
        return math.inf
    if "half life" not in split.memo:
        # Only a calendar's validation rows lie in the future. Else the last training rows stand in.
        later = split.rows[split.counted("valid") & (split.settings.held_out == "calendar")]
        chosen = trends.choose_half_life(split.train, later, split.n_items, split.domains)
        split.memo["half life"] = chosen
    return split.memo["half life"]
