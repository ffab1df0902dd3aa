"""Products that have never sold reach a list by their text or their vectors."""

import numpy as np
import pandas as pd
import pytest

from recbole_cdr_curio import Recommender
from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.core.errors import ConfigError, DataError
from recbole_cdr_curio.serving import export
from tests.serving.exports import read_lists
from tests.support import prepare, write_many

BRANDS = ["雪花", "青岛", "Acme", "Borealis", "Cirrus", "Dune"]


def brand_shop(n_items=90, per_user=5):
    """Each user keeps to one brand, which the titles name. Items past `n_items` have not sold."""
    generator, frames, products = np.random.default_rng(0), {}, {}
    for name in ("books", "films"):
        users = np.arange(150 if name == "books" else 120).repeat(per_user)
        items = generator.integers(n_items // 6, size=len(users)) * 6 + users % 6
        rows = pd.DataFrame({"user_id": users, "item_id": items}).drop_duplicates()
        frames[name] = rows.assign(
            user_id=rows["user_id"].map("u{}".format),
            item_id=rows["item_id"].map(f"{name[0]}{{}}".format),
        )
        numbers = range(n_items + 12)
        titles = [f"{BRANDS[n % 6]} {name} number{n}" for n in numbers]
        products[name] = pd.DataFrame(
            {"item_id": [f"{name[0]}{n}" for n in numbers], "title": titles}
        )
    return frames, products


def is_own_brand(lists):
    return lists["user"].str[1:].astype(int) % 6 == lists["item"].str[1:].astype(int) % 6


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    frames, products = brand_shop()
    return write_many(tmp_path_factory.mktemp("data"), frames, products=products, item_text="title")


def served(model, data):
    export(
        prepare(model, data, ranker_steps=5, n_backtests=2).fit().trainer.saved_model_file, "export"
    )
    return Recommender.load("export")


def test_textmatch_ranks_cold_items_also_for_users_of_the_other_domain(data):
    cold = {"cross_domain.split": "cold_items", "topk": 3, "valid_metric": "NDCG@3"}
    own, chance = (prepare(model, data, cold).fit().result() for model in ("TextMatch", "PopRec"))
    assert own["ndcg@3"] > 3 * chance["ndcg@3"]

    lists = served("TextMatch", data).recommend(["u140", "u141"], k=17, domain="films")
    assert is_own_brand(lists).all()
    assert lists["basis"].value_counts().to_dict() == {"model": 30, "content": 4}


def test_new_items_keeps_the_last_places_of_any_models_list(data):
    recommender = served("TrendRank", data)
    assert main(["recommend", "export", "--new-items", "2", "--out", "lists.csv"]) == 0

    lists, usual = read_lists("lists.csv"), recommender.recommend(k=8)
    new = lists[lists["rank"] > 8]
    assert lists[lists["rank"] <= 8]["item"].tolist() == usual["item"].tolist()
    assert (new["basis"] == "content").all() and (new["item"].str[1:].astype(int) >= 90).all()
    assert is_own_brand(new).all()
    assert (lists.groupby(["user", "domain"])["score"].diff().dropna() <= 0).all()

    assert recommender.recommend("stranger", 3, "books", new_items=1)["basis"].tolist() == [
        *("popularity", "popularity", "content")
    ]
    assert recommender.recommend("u0", 3, "books", new_items=2, allow=["b91"])["item"].tolist() == [
        "b91"
    ]
    cross = recommender.recommend(["u0", "u140"], 3, new_domains=True, new_items=1)
    assert cross[["user", "domain"]].drop_duplicates().to_numpy().tolist() == [["u140", "films"]]
    assert cross["basis"].tolist()[-1] == "content"

    reasons = recommender.explain("u0", domain="books")
    assert reasons.table["title"].str.contains("books number").all()
    assert "text" in reasons.signals and set(reasons.table["because"]) <= {"", *reasons.signals}
    reasons.draw("user.png")


def test_products_newer_than_the_export_come_in_a_table(data):
    recommender = served("IFMF", data)
    titles = [f"{brand} sequel" for brand in BRANDS]
    table = pd.DataFrame({"item": [f"n{n}" for n in range(6)], "domain": "films", "title": titles})
    table.to_csv("new.csv", index=False)

    assert main(["recommend", "export", "--items", "new.csv", "--top", "5", "--out", "l.csv"]) == 0

    new = read_lists("l.csv").query("basis == 'content'")
    assert len(new) == 150 and set(new["domain"]) == {"films"} and is_own_brand(new).all()
    history = pd.DataFrame({"user": "u0", "item": ["n0"]})
    assert "n0" not in set(recommender.recommend_from_history(history, items=table)["item"])
    with pytest.raises(DataError, match='"n0" is in no domain'):
        recommender.recommend(items=table.drop(columns="domain"))
    with pytest.raises(DataError, match='"n0" twice'):
        recommender.recommend(items=pd.concat([table, table]))


def test_own_vectors_serve_as_text_does():
    frames, products = brand_shop()
    table = products["books"].assign(vector=list(np.eye(6)[np.arange(102) % 6] + 1))
    recommender = Recommender.fit(
        frames["books"], user="user_id", item="item_id", items=table, vectors="vector", model="IFMF"
    )
    assert is_own_brand(recommender.recommend(k=1, new_items=1)).all()


def test_trendrank_gains_from_titles_where_rows_are_few(tmp_path):
    frames, products = brand_shop(n_items=420, per_user=4)
    data = write_many(tmp_path, frames, products=products, ranker_steps=60, n_backtests=4)
    with_text, without = (
        prepare("TrendRank", data, item_text=field).fit().result()["ndcg@10"]
        for field in ("title", None)
    )
    assert with_text > without


def test_no_text_is_refused(pair):
    with pytest.raises(DataError, match="has any text or vector"):
        prepare("TextMatch", pair)
    with pytest.raises(ConfigError, match="knows no product's text"):
        served("PopRec", pair).recommend(new_items=1)


def test_a_shared_product_that_is_new_to_a_market_skips_those_who_have_it(tmp_path):
    frames, products = brand_shop()
    markets = {"de": frames["books"], "fr": frames["books"].query("item_id != 'b6'")[::3]}
    tables = {"de": products["books"]}
    said = {"item_text": "title", "cross_domain": {"same_items": True}}
    recommender = served("PopRec", write_many(tmp_path, markets, products=tables, **said))
    table = pd.DataFrame({"item": ["b6"], "domain": "fr", "title": BRANDS[0]})

    lists = recommender.recommend(domain="fr", items=table).query("item == 'b6'")

    owners = set(markets["de"].query("item_id == 'b6'")["user_id"])
    assert owners and set(lists["user"]) == set(markets["de"]["user_id"]) - owners
