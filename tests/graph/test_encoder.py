import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch.distributions import Normal, kl_divergence

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.rows import Rows
from recbole_cdr_curio.graph import noise
from recbole_cdr_curio.graph.bipartite import BipartiteGraph
from recbole_cdr_curio.graph.encoder import Encoder, EncoderSettings
from recbole_cdr_curio.graph.gaussian import Gaussian
from recbole_cdr_curio.graph.sparse import Sparse

# Users 1, 3 and 4 have items 2, 3 and 5 of this domain. Item 1 belongs to another.
ROWS = Rows(np.array([1, 1, 3, 3, 4, 2]), np.array([2, 3, 3, 5, 3, 1]))
GRAPH = BipartiteGraph(ROWS.matrix(5, 6), Domain("films", 0, 2, 6), torch.device("cpu"))


def dense(matrix):
    return matrix @ torch.eye(matrix.shape[1])


def test_the_sparse_product_and_its_gradient():
    matrix = sp.random_array((7, 5), density=0.3, rng=0)
    values = torch.randn(5, 3, dtype=torch.double, requires_grad=True)
    sparse = Sparse.of(matrix, "cpu")

    np.testing.assert_allclose(dense(sparse), matrix.toarray(), rtol=1e-6)
    assert torch.autograd.gradcheck(lambda x: sparse @ x, values)


def test_a_graph_holds_only_its_own_nodes_and_takes_row_means():
    assert (GRAPH.users.ids.tolist(), GRAPH.items.ids.tolist()) == ([1, 3, 4], [2, 3, 5])
    assert dense(GRAPH.user_side.inward).tolist() == [[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 1, 0]]
    np.testing.assert_allclose(dense(GRAPH.user_side.outward), [[1, 0, 0], [1 / 3] * 3, [0, 1, 0]])


def test_a_hidden_edge_is_gone_in_both_directions():
    side = GRAPH.user_side_without(torch.tensor([4, 3]), torch.tensor([3, 5]))
    assert dense(side.inward).tolist() == [[0.5, 0.5, 0], [0, 1, 0], [0, 0, 0]]
    assert dense(side.outward).tolist() == [[1, 0, 0], [0.5, 0.5, 0], [0, 0, 0]]


@pytest.mark.parametrize("n_layers", [1, 3])
def test_folding_in_a_known_history_gives_its_encoding_without_the_own_embedding(n_layers):
    settings = EncoderSettings(
        embedding_size=4,
        n_layers=n_layers,
        dropout=0.5,
        self_dropout=1,
        leaky_slope=0.1,
        initial_std=1,
    )
    encoder, own = Encoder(settings).eval(), torch.randn(3, 4)

    folded = encoder.fold_in(encoder.messages(own, GRAPH.user_side), GRAPH.user_side.inward)

    expected = encoder(own, GRAPH.user_side, torch.arange(3))
    torch.testing.assert_close(folded.posterior.mean, expected.posterior.mean)


def test_divergences_equal_torchs():
    one, other = (Gaussian(torch.randn(5, 3), torch.rand(5, 3) + 0.1) for _ in range(2))
    q, p = Normal(one.mean, one.std), Normal(other.mean, other.std)
    torch.testing.assert_close(one.kl_to(other), kl_divergence(q, p).mean())
    torch.testing.assert_close(one.kl_to_prior(), kl_divergence(q, Normal(0, 1)).mean())


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.7])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropped = noise.dropout(torch.ones(40_001, 7), rate)
    np.testing.assert_allclose((dropped == 0).float().mean(dim=0), rate, atol=0.012)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


def test_no_row_is_matched_with_itself():
    rows = torch.arange(3)
    assert all((noise.mismatched(rows) != rows).all() for _ in range(30))
