"""A DataFrame with no checks, which for one user's list take as long as the list itself."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from pandas._libs.internals import BlockPlacement
from pandas.core.internals import BlockManager
from pandas.core.internals.blocks import new_block_2d


def frame_of(header: pd.Index, columns: Iterable[np.ndarray]) -> pd.DataFrame:
    """Of equally long arrays, which it takes over. pandas 2 has no public way to do this."""
    blocks = tuple(new_block_2d(each[None], BlockPlacement(n)) for n, each in enumerate(columns))
    axes = [header.view(), pd.RangeIndex.from_range(range(blocks[0].shape[1]))]
    return pd.DataFrame._from_mgr(BlockManager(blocks, axes, verify_integrity=False), axes)
