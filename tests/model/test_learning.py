"""On generated data with known tastes, the models learn what they are meant to."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score

from recbole_cdr_curio.model.parts.averaging import WeightAverage
from tests.support import generate, prepare, write_pair, write_single


@pytest.mark.parametrize("model", ["CDRIB", "DisenCDR", "GraphBridge", "IFMF"])
def test_cold_users_are_served_better_than_by_popularity(tmp_path, model):
    data = write_pair(tmp_path, generate(n_users=500).frames)
    settings = {"cross_domain": {"split": "cold_start"}, "epochs": 12, "valid_metric": "NDCG@10"}
    popularity, result = (
        prepare(name, data, settings).fit().result() for name in ("PopRec", model)
    )

    for role in ("source", "target"):
        assert result[f"{role}_recall@10"] > 1.5 * popularity[f"{role}_recall@10"]


def test_disencdrs_shared_latent_holds_the_shared_taste(tmp_path):
    world = generate(n_users=500, per_user=12, in_one_domain=0, specific=1)
    run = prepare("DisenCDR", write_pair(tmp_path, world.frames), epochs=12).fit()
    latents = run.model.user_latents().loc[[f"u{user}" for user in range(500)]]

    def recovered(taste, latent):
        return cross_val_score(RidgeCV(), latents[latent], world.tastes[taste], cv=3).mean()

    assert recovered("shared", "shared") > 0.7
    assert recovered("shared", "shared") > 0.05 + max(
        recovered("shared", r) for r in ("source", "target")
    )
    for taste, own, other in [("books", "source", "target"), ("films", "target", "source")]:
        assert recovered(taste, own) > 0.3 + recovered(taste, other)


def test_a_user_of_one_domain_is_served_from_the_shared_latent(pair):
    run = prepare("DisenCDR", pair).fit()
    latents, (source, target) = run.model.user_latents(), run.split.domains
    reader = run.dataset.token2id("user_id", "u25")

    assert (run.model.share[source][reader], run.model.share[target][reader]) == (1, 0)
    assert not latents["target"].loc["u25"].any()
    vector = run.model.scorer().users[target.index][reader, :-1].cpu()
    np.testing.assert_allclose(vector, latents["shared"].loc["u25"], rtol=1e-6)


def test_poprec_counts_each_user_once(tmp_path):
    rows = generate().frames["films"]
    run = prepare("PopRec", write_single(tmp_path, rows.loc[rows.index.repeat(2)])).fit()
    (users,), (items,) = run.model.scorer().users, run.model.scorer().items
    counts = [
        len({u for u, i in run.pairs("train") if i == item})
        for item in run.split.catalogue.raw_ids[1:]
    ]
    assert (items @ users[1]).tolist() == counts


def test_rmf_ranks_by_the_predicted_rating(tmp_path):
    rows = generate().frames["films"]
    rows["rating"] = np.where(rows["item_id"].str.len() == 2, 5, 2)
    run = prepare("RMF", write_single(tmp_path, rows)).fit()
    (users,), (items,) = run.model.scorer().users, run.model.scorer().items
    best = (items @ users[1]).topk(10).indices.cpu() + 1
    assert set(run.split.catalogue.raw_ids[best]) == {f"f{n}" for n in range(10)}


def test_the_weight_average_is_unbiased_and_leaves_the_weights_alone():
    weight = torch.nn.Parameter(torch.tensor(9.0))
    average = WeightAverage([weight], decay=0.5)
    for value in (1.0, 4.0):
        weight.data.fill_(value)
        average.update()

    with average.applied():
        assert weight.item() == pytest.approx((0.5 * 1 + 4) / 1.5)
    assert weight.item() == 4
