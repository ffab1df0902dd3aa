"""Every core for work that is mostly numpy's and scipy's, which use one."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from threadpoolctl import ThreadpoolController

MOST_THREADS = 4  # more would only wait for the interpreter's lock
T = TypeVar("T")


def side_by_side(work: Callable[[T], None], parts: Sequence[T]) -> None:
    """On no more threads than torch may use."""
    if (n_threads := min(torch.get_num_threads(), len(parts), MOST_THREADS)) <= 1:
        for part in parts:
            work(part)
        return
    with ThreadPoolExecutor(n_threads, initializer=_keep_torch_to_this_thread) as pool:
        list(pool.map(work, parts))


def _keep_torch_to_this_thread() -> None:
    """OpenMP's limit is each thread's own, whereas `torch.set_num_threads` is the process's."""
    torch.get_num_threads()  # a thread's first call sets its limit
    _OPENMP.limit(limits=1)


_OPENMP = ThreadpoolController().select(user_api="openmp")
