import pytest
import torch

from recbole_cdr_curio.core.topk import top_k


@pytest.mark.parametrize("width", [1, 7, 333, 640, 1301, 50_001])
@pytest.mark.parametrize("levels", [1, 3, 10**6])
def test_equals_a_stable_sort(width, levels):
    generator = torch.Generator().manual_seed(width)
    scores = torch.randint(levels, (6, width), generator=generator).float() - levels // 2
    scores[0] = -torch.inf
    scores[1, : width - 2] = -torch.inf
    scores[2, ::2] *= -1
    expected = scores.sort(descending=True, stable=True)

    best, columns = top_k(scores, 5)

    assert torch.equal(columns, expected.indices[:, :5])
    assert torch.equal(best, expected.values[:, :5])
    for line in range(len(scores)):  # a lone line takes a shorter way
        assert torch.equal(top_k(scores[line, None], 5)[1], columns[line, None])


@pytest.mark.parametrize("shape", [(0, 4), (3, 0)])
def test_nothing_to_choose_from_gives_an_empty_answer(shape):
    assert top_k(torch.ones(shape), 2)[1].shape == (shape[0], min(2, shape[1]))
