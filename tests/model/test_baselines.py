"""Each baseline's defining mechanism, against dense transcriptions of its equations."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from recbole_cdr_curio.pipeline.scorers import perceptron
from tests.support import prepare

BASELINES = ["EMCDR", "CMF", "CoNet", "DDTCDR", "PPGN", "BiTGCF"]
PLAIN = {"weight_average": 0, "popularity_weight": 0, "train_neg_sample_args": {"alpha": 1}}


def untrained(name, data, **settings):
    """With every weight random, so that no term hides behind a zero."""
    run = prepare(name, data, PLAIN, settings).build()
    for weight in run.model.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    return run


def everyone(model, domain):
    return model.split.query("train", domain, np.arange(model.n_users))


def assert_scores(model, domain, expected):
    """`expected` has a column for each of the domain's items."""
    users = model.everyone().ids
    items = model.graphs[domain].items.ids - domain.start
    actual = model.score(everyone(model, domain))[users][:, items]
    torch.testing.assert_close(actual, expected[users][:, items], rtol=1e-3, atol=1e-4)


def adjacency(model):
    return torch.tensor(model.split.train_matrix.toarray(), dtype=torch.float32)


def pairs(users, items):
    return torch.cat(torch.broadcast_tensors(users[:, None], items[None]), dim=2)


def layers_of(mlp):
    first = torch.cat([mlp.of_user.weight, mlp.of_item.weight], dim=1), mlp.of_user.bias
    return [first, *((layer.weight, layer.bias) for layer in mlp.layers)]


def run_mlp(mlp, inputs):
    for weight, bias in layers_of(mlp):
        inputs = F.linear(inputs, weight, bias).relu()
    return mlp.output(inputs)[..., 0]


@pytest.mark.parametrize("loss", ["softmax", "BCE", "BPR", "MSE"])
def test_cmf_weighs_two_losses_over_one_user_table(pair, loss):
    settings = {"alpha": 0.3, "lambda": 0.2, "gamma": 0.7, "shared_negatives": 10**6}
    run = untrained("CMF", pair, loss_type=loss, **settings)
    model, batch = run.model, next(iter(run.train))
    terms = model.loss_terms(batch)

    for (d, rows), share, decay in zip(
        model.triples(batch).items(), (0.3, 0.7), (0.2, 0.7), strict=True
    ):
        items = model.items[d.role]().spread()
        u, v, w = model.users().spread()[rows.users], items[rows.items], items[rows.negatives]
        right, wrong = (u * v).sum(dim=1), (u * w).sum(dim=1)
        expected = {
            "softmax": -torch.column_stack([right, u @ w.T]).log_softmax(dim=1)[:, 0],
            "BCE": -right.sigmoid().log() - (1 - wrong.sigmoid()).log(),
            "BPR": -(right - wrong).sigmoid().log(),
            "MSE": (right - 1) ** 2 + wrong**2,
        }
        torch.testing.assert_close(terms[d.role], share * expected[loss].mean())
        norms = (u**2 + v**2).sum(dim=1).mean()
        torch.testing.assert_close(terms[f"{d.role}_l2"], share * decay * norms)


def test_conet_joins_its_towers_by_one_matrix_a_layer(pair):
    run = untrained("CoNet", pair, embedding_size=6, mlp_hidden_size=[8, 5, 3], reg_weight=2.0)
    model = run.model
    users = model.users().spread()
    for d in model.graphs:
        other = model.other(d)
        owned = F.normalize(adjacency(model)[:, other.items], p=1)
        taste = owned @ model.items[other.role]().spread()[other.items]
        a = pairs(users, model.items[d.role]().spread()[d.items])
        b = torch.cat([users, taste], dim=1)[:, None].expand_as(a)
        towers = [layers_of(model.towers[each.role]) for each in (d, other)]
        for mine, theirs, h in zip(*towers, model.cross, strict=True):
            a, b = (F.linear(a, *mine) + b @ h.T).relu(), (F.linear(b, *theirs) + a @ h.T).relu()
        assert_scores(model, d, model.towers[d.role].output(a)[..., 0])

    sparsity = model.loss_terms(next(iter(run.train)))["sparsity"]
    torch.testing.assert_close(sparsity, 2 * sum(h.abs().mean() for h in model.cross))


def test_ddtcdr_blends_both_scorers_through_an_orthogonal_map(pair):
    model = untrained("DDTCDR", pair, embedding_size=6, alpha=0.3).model
    x = model.maps_out_of()[model.split.domains[0]]
    torch.testing.assert_close(x.T @ x, torch.eye(6))
    assert not torch.allclose(x, x.T, atol=0.1)

    for d, out in zip(model.graphs, (x, x.T), strict=True):
        other = model.other(d)
        is_warm = adjacency(model)[:, d.items].any(dim=1, keepdim=True)
        arrived = model.users[other.role]().spread() @ out
        u = torch.where(is_warm, model.users[d.role]().spread(), arrived)
        v = model.items[d.role]().spread()[d.items]
        own = run_mlp(model.scorers[d.role], pairs(u, v))
        dual = run_mlp(model.scorers[other.role], pairs(u @ out.T, v))
        assert_scores(model, d, 0.7 * own + 0.3 * dual)


def test_ppgn_convolves_over_the_joined_graph(pair):
    model = untrained("PPGN", pair, embedding_size=6, n_layers=3).model
    n, a = model.n_users, torch.eye(model.n_users + model.n_items)
    a[:n, n:], a[n:, :n] = adjacency(model), adjacency(model).T
    layers = [torch.cat([model.users().spread(), model.items().spread()])]
    for convolution in model.convolutions:
        layers.append(F.leaky_relu(convolution(F.normalize(a, p=1) @ layers[-1]), 0.2))
    nodes = torch.cat(layers, dim=1)

    for d in model.graphs:
        assert_scores(model, d, run_mlp(model.heads[d.role], pairs(nodes[:n], nodes[n:][d.items])))


@pytest.mark.parametrize("way", ["concat", "mean"])
def test_bitgcf_mixes_overlapping_users_after_each_layer(pair, way):
    keep = {"source": 0.9, "target": 0.6}
    lambdas = {f"lambda_{role}": value for role, value in keep.items()}
    model = untrained("BiTGCF", pair, connect_way=way, **lambdas).model
    sides = {}
    for d in model.graphs:
        a = adjacency(model)[:, d.items]
        n = a.sum(dim=1, keepdim=True)
        u, v = model.users[d.role]().spread(), model.items[d.role]().spread()[d.items]
        sides[d] = SimpleNamespace(a=a / (n * a.sum(dim=0)).sqrt().clamp(min=1), n=n, u=[u], v=[v])
    for _ in range(model.settings.n_layers):
        for s in sides.values():
            u, v = s.u[-1], s.v[-1]
            s.new = u + s.a @ v + (s.a @ v) * u
            s.v.append(v + s.a.T @ u + (s.a.T @ u) * v)
        for d, s in sides.items():
            o = sides[model.other(d)]
            by_rate = keep[d.role] * s.new + (1 - keep[d.role]) * o.new
            by_degree = (s.n * s.new + o.n * o.new) / (s.n + o.n)
            s.u.append(torch.where(s.n * o.n > 0, (by_rate + by_degree) / 2, s.new))

    def connect(layers):
        return torch.cat(layers, dim=1) if way == "concat" else torch.stack(layers).mean(dim=0)

    for d, s in sides.items():
        users = torch.where(s.n > 0, connect(s.u), connect(sides[model.other(d)].u))
        assert_scores(model, d, users @ connect(s.v).T)


def test_emcdr_maps_each_way_and_mixes_for_users_of_both_domains(pair):
    sizes = {"source_embedding_size": 5, "target_embedding_size": 7}
    model = untrained("EMCDR", pair, mapped_share=0.25, **sizes).model
    model.progress.phase.fill_(2)
    for d in model.graphs:
        other = model.other(d)
        here, there = (adjacency(model)[:, each.items].any(dim=1) for each in (d, other))
        share = torch.where(here, 0.25 * there, 1.0)[:, None]
        mapped = model.maps_into[d.role](model.users[other.role]().spread())
        users = (1 - share) * model.users[d.role]().spread() + share * mapped
        assert_scores(model, d, users @ model.items[d.role]().spread()[d.items].T)


def test_a_perceptron_gives_the_same_scores_in_small_blocks(pair, monkeypatch):
    model = untrained("PPGN", pair).model
    query = everyone(model, model.split.domains[1])
    whole = model.score(query)
    columns = torch.randint(query.domain.size, (len(query), 7))

    monkeypatch.setattr(perceptron, "VALUES_PER_BLOCK", 1000)
    torch.testing.assert_close(model.score(query), whole)
    scores = model.scorer().score_candidates(query, columns + query.domain.start)
    torch.testing.assert_close(scores, whole.gather(1, columns))


@pytest.mark.parametrize("name", BASELINES)
def test_trains_with_no_source_rows(pair, name):
    settings = {"cross_domain": {"train_on": "target", "evaluate": "target"}}
    assert prepare(name, pair, settings, steps_per_epoch=2).fit().result()["hit@10"] > 0


@pytest.mark.parametrize("name", BASELINES)
def test_cold_users_gain_from_their_other_domain(pair, name):
    cold = {"cross_domain": {"split": "cold_start"}, "valid_metric": "NDCG@10"}
    popular = prepare("PopRec", pair, cold).fit().result()["ndcg@10"]
    run = prepare(name, pair, cold, epochs=10, eval_step=10, steps_per_epoch=4).fit()
    assert run.result()["ndcg@10"] > 1.2 * popular
