"""Whether ratings are stars, of which a low number is a dislike, or counts, which never are."""

import re

import pandas as pd

TOPS = (5, 7, 10)
AMOUNT = r"(?i)qty|quantit|count|amount|price|play|click|units|menge|anzahl|数量"


def middle_of_scale(ratings: pd.Series, column: str) -> float | None:
    """3 for stars from 1 to 5, 5.5 from 1 to 10, and None for what is no star scale."""
    counts = ratings.value_counts()
    values = counts.index.to_numpy()
    if re.search(AMOUNT, column) or len(values) < 2 or (values % 0.5).any():
        return None
    if values.min() < 0 or not 3 < values.max() <= TOPS[-1]:
        return None
    top = next(top for top in TOPS if values.max() <= top)
    if top > TOPS[0] and len(values) < 4:  # such as packs of 1, 6 and 10
        return None
    middle = (min(values.min(), 1) + top) / 2
    # Counts crowd at the low end. Even harsh raters leave the upper half well filled.
    is_stars = 2 * counts[values > middle].sum() >= counts[values < middle].sum()
    return float(middle) if is_stars else None
