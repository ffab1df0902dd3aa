import threading

import torch

from recbole_cdr_curio.core.threads import side_by_side


def test_each_part_is_done_once_with_one_core_and_the_caller_keeps_its_own():
    before, done = torch.get_num_threads(), {}
    torch.set_num_threads(2)
    try:
        both = threading.Barrier(2, timeout=20)

        def work(part):
            both.wait()
            done[part] = torch.get_num_threads()

        side_by_side(work, range(4))
        assert done == dict.fromkeys(range(4), 1)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
