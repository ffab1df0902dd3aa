"""`domains:` takes any number, of any size, and they may share products in place of users."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from recbole.config import Config

from recbole_cdr_curio import Recommender
from recbole_cdr_curio.core.errors import ConfigError, DataError
from recbole_cdr_curio.data.write_split import write_split
from recbole_cdr_curio.model.parts.sampled import Latents
from recbole_cdr_curio.serving import export
from tests.support import generate, prepare, shop, write_many, write_pair

NAMES = ("books", "films", "music")
CALENDAR = {"calendar_split": {"valid": "2024-04-01", "test": "2024-05-01", "end": "2024-06-01"}}
TINY = {
    "One row": [("u1", "x", 1_704_067_300)],
    "only tested": [("u2", "y", 1_715_000_000)],
    "too late": [("u3", "z", 1_719_000_000)],
}


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    return write_many(tmp_path_factory.mktemp("data"), generate(240, names=NAMES).frames)


@pytest.fixture(scope="module")
def with_tiny_ones(tmp_path_factory):
    frames = shop(NAMES, n_users=120, per_domain=700)
    frames |= {
        name: pd.DataFrame(rows, columns=list(frames["books"])) for name, rows in TINY.items()
    }
    return write_many(tmp_path_factory.mktemp("data"), frames, **CALENDAR)


def exported(run, **options):
    export(run.trainer.saved_model_file, "export", **options)
    return Recommender.load("export")


def test_results_go_by_name_and_the_plain_key_is_the_mean_over_all_lists(three):
    run = prepare("PopRec", three, metric_decimal_place=8).fit()
    result, lists = run.result(), run.trainer.evaluation.per_list()
    assert result["ndcg@10"] == pytest.approx(lists["ndcg@10"].mean())
    for name in NAMES:
        own = lists[lists["domain"] == name]
        assert result[f"{name}_ndcg@10"] == pytest.approx(own["ndcg@10"].mean())


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        *((model, {}) for model in ("TrendRank", "GraphBridge", "CdRF", "BPR", "DisenCDR")),
        ("CDRIB", {"cross_domain.blend": "auto"}),
        ("RecentPop", {"rerank.method": "adaptive", "metrics": ["NDCG", "ILS", "ItemCoverage"]}),
    ],
)
@pytest.mark.usefixtures("few_steps")
def test_tiny_domains_break_nothing(with_tiny_ones, model, settings):
    run = prepare(model, with_tiny_ones, settings, epochs=1, ranker_steps=5).fit()
    result = run.result()
    assert result["only tested_ndcg@10"] == 0 < result["music_ndcg@10"]
    lists = exported(run).recommend(["u1", "u5"], domain="One row")
    assert lists[["user", "item"]].to_numpy().tolist() == [["u5", "x"]]


@pytest.mark.parametrize("model", ["CDRIB", "DisenCDR", "GraphBridge"])
def test_users_who_are_new_to_a_domain_gain_from_the_others(three, model):
    cold = {"cross_domain": {"split": "cold_start", "cold_ratio": 0.3}, "epochs": 8}
    own, popular = (prepare(each, three, cold).fit() for each in (model, "PopRec"))
    assert own.split.is_cold(own.split.test).all()
    assert all(len(own.split.test.within(domain)) for domain in own.split.domains)
    assert own.result()["ndcg@10"] > 1.3 * popular.result()["ndcg@10"]


@pytest.mark.parametrize("model", ["CDRIB", "DisenCDR", "EMCDR", "BiTGCF"])
@pytest.mark.usefixtures("few_steps")
def test_a_list_of_two_and_a_pair_picked_from_many_compute_what_the_pair_does(
    tmp_path, three, model
):
    frames = dict(list(generate(240, names=NAMES).frames.items())[1:])
    picked = three | {"source_domain": "films", "target_domain": {"name": "music"}}
    pair, listed, picked = (
        prepare(model, data, epochs=1).fit().result()
        for data in (write_pair(tmp_path, frames), write_many(tmp_path, frames), picked)
    )
    assert pair == picked
    assert (listed["films_ndcg@10"], listed["music_ndcg@10"]) == (
        pair["source_ndcg@10"],
        pair["target_ndcg@10"],
    )


def test_the_other_encoding_weighs_each_domain_by_its_share_of_the_users_rows(three):
    model = prepare("CDRIB", three).build().model
    user = int(np.flatnonzero(model.split.domain_counts.all(axis=1))[0])
    model.counts = model.counts.clone().index_put_((torch.tensor(user),), torch.tensor([5, 1, 3]))
    users = {
        d: Latents(graph.users, torch.full((len(graph.users), 1), 10.0**d.index))
        for d, graph in model.graphs.items()
    }
    others = [float(z[torch.tensor([user])]) for _, z in model._others(users)]
    assert others == pytest.approx([(10 + 300) / 4, (5 + 300) / 8, (5 + 10) / 6])


def test_a_copy_of_the_split_gives_the_same_figures(three, tmp_path):
    run = prepare("PopRec", three).fit()
    write_split(run.split, tmp_path / "copy")
    assert prepare("PopRec", dataset="copy", data_path=tmp_path).fit().result() == run.result()


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("CMF", {}, "takes two domains.*--source_domain=books --target_domain=films"),
        ("CMF", {"source_domain": "book", "target_domain": "music"}, 'Did you mean "books"'),
        ("PopRec", {"domains": [{"dataset": "d0"}] * 2}, 'Two domains are called "d0"'),
        ("PopRec", {"domains": [{"dataset": f"d{n}"} for n in range(201)]}, "at most 200"),
        ("PopRec", {"domains": ["d0", "d1"]}, "domains"),
    ],
)
def test_bad_settings_are_refused(three, model, settings, message):
    with pytest.raises(ConfigError, match=message):
        Config(model, config_dict=three | settings)


def markets(name=str):
    """Two markets of one shop, the second too small to learn its users' tastes from."""
    rows = generate(400, per_user=8, in_one_domain=0).frames["books"].drop(columns="timestamp")
    rows["item_id"] = rows["item_id"].map(name)
    is_small = rows["user_id"].str[1:].astype(int) < 30
    return {"large": rows[~is_small], "small": rows[is_small]}


@pytest.mark.parametrize("model", ["GraphBridge", "IFMF", "CMF", "TrendRank"])
def test_a_small_market_gains_from_a_large_one(tmp_path, model):
    data = write_pair(tmp_path, markets(), cross_domain={"same_items": True})
    settings = {
        "eval_args.split": {"RS": [5, 1, 4]},
        "epochs": 15,
        "embedding_size": 8,
        "ranker_steps": 40,
    }
    together, alone = (
        prepare(model, data, settings, {"cross_domain.train_on": rows}).fit().result()["ndcg@10"]
        for rows in ("both", "target")
    )
    assert together > 1.2 * alone


def test_a_product_is_ranked_where_it_is_listed_and_is_seen_everywhere(tmp_path):
    frames = markets()
    frames["small"] = frames["small"][~frames["small"]["item_id"].isin(["b1", "b2"])]
    table = {"small": pd.DataFrame({"item_id": ["b1", "sold nowhere"]})}
    data = write_many(tmp_path, frames, products=table, cross_domain={"same_items": True})

    lists = exported(prepare("GraphBridge", data).fit()).recommend(k=100, domain="small")

    assert set(lists["item"]) == {"b1", *frames["small"]["item_id"]}
    assert lists.merge(
        frames["large"], left_on=["user", "item"], right_on=["user_id", "item_id"]
    ).empty


def test_a_link_file_and_titles_join_products_as_equal_ids_do(tmp_path):
    said = write_pair(tmp_path, markets(), "said", cross_domain={"same_items": True})
    titled = markets(lambda item: f"{item.translate(str.maketrans('0123456789', 'ABCDEFGHIJ'))}")
    renamed = markets() | {"large": markets("old {}".format)["large"]}
    lines = [f"old b{number}\tb{number}" for number in range(60)]
    Path("items.link").write_text("\n".join(["source_item_id:token\ttarget_item_id:token", *lines]))
    linked = write_pair(tmp_path, renamed, "linked", item_link_file_path="items.link")

    for data in (said, write_pair(tmp_path, titled, "titled"), linked):
        catalogue = prepare("PopRec", data).split.catalogue
        ids = pd.Series(catalogue.raw_ids).str.removeprefix("old ")
        assert (catalogue.product == [ids.tolist().index(each) for each in ids]).all()


def test_cdrib_says_that_it_needs_shared_users(tmp_path):
    data = write_pair(tmp_path, markets(), cross_domain={"same_items": True})
    with pytest.raises(DataError, match="CDRIB needs users whom the domains share"):
        prepare("CDRIB", data).build()
    with pytest.raises(DataError, match=r"no shared users.*same_items: true"):
        prepare("CMF", write_pair(tmp_path, markets(), "unsaid"))


def test_cold_items_lose_every_row_and_are_ranked_among_themselves(three):
    run = prepare("PopRec", three, {"cross_domain": {"split": "cold_items", "cold_ratio": 0.25}})
    split = run.fit().split
    cold = np.union1d(split.valid.item, split.test.item)
    assert not np.isin(split.train.item, cold).any()
    assert len(cold) == sum(round(0.25 * domain.size) for domain in split.domains)

    listed = exported(run, as_evaluated=True).recommend("u100", k=60, domain="music")["item"]
    assert set(listed) <= set(split.catalogue.raw_ids[cold])
    assert len(listed) > 10 and not listed.is_monotonic_increasing
