from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml
from recbole.config import Config
from recbole.data import create_dataset

from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.core.catalogue import MAX_DOMAINS
from recbole_cdr_curio.core.errors import CurioError
from recbole_cdr_curio.data.importing import Sources, import_set
from recbole_cdr_curio.io.atomic import read_atomic
from recbole_cdr_curio.io.tables.products import read_product_table

COLUMNS = {"user": ["who"], "item": ["sku"], "time": ["day"], "domain": ["dept"]}
ORDERS = pd.DataFrame(
    {
        "who": [k % 7 for k in range(90)],
        "sku": [f"{'bft'[k % 3]}{k % 10}" for k in range(90)],
        "dept": pd.Categorical(["books", "films", "toys"] * 30),
        "day": pd.date_range("2024-01-01", periods=90),
    }
)
PRODUCTS = pd.DataFrame(
    {
        "sku": ["b0", "f1", "new"],
        "dept": ["Books", "", "toys"],
        "Title": ['A 5" nail\tfile', "Two\nlines", "新品"],
        "kind: main": ["Hair Care", "Drama", None],
        "tags": [["Hair Care", "Gift"], [], None],
        "emb": [[0.1, 2], None, [3, 4]],
    }
)
SHOP = Path("dataset/shop")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def imported(orders=ORDERS, columns=COLUMNS, **options):
    sources = Sources(orders if isinstance(orders, list) else [orders], columns, **options)
    return "\n".join(import_set("shop", Path("dataset"), sources, replace=True))


def settings():
    return yaml.safe_load((SHOP / "shop.yaml").read_text(encoding="utf-8"))


def ids(domain):
    return list(read_atomic(SHOP / domain / f"{domain}.item")["item_id"])


def loaded():
    dataset = create_dataset(Config("PopRec", "shop", config_dict={"data_path": "dataset"}))
    return dataset, dataset.build()[0].split


def test_every_value_is_a_domain_whatever_holds_the_rows(capsys):
    ORDERS[:40].to_csv("early.csv")
    ORDERS[40:].to_parquet("late.parquet")
    written = []
    for orders in (ORDERS, pa.table(ORDERS), ["early.csv", "late.parquet"]):
        imported(orders)
        assert settings()["domains"] == [{"dataset": n} for n in ("books", "films", "toys")]
        written.append((SHOP / "films/films.inter").read_text())
    assert len(set(written)) == 1 and "1\tf1\t1704153600\n" in written[0]
    assert capsys.readouterr() == ("", "")
    imported(ORDERS[ORDERS["dept"] != "books"])
    assert settings()["source_domain"] == {"dataset": "films"} and "domains" not in settings()


@pytest.mark.parametrize("day", [None, pd.Timestamp(0)])
def test_tiny_domains_neither_bar_the_calendar_nor_fill_the_report(day):
    tiny = pd.DataFrame({"who": 99, "sku": "x", "dept": ["10", "9", "8", ""], "day": day})
    report = imported(pd.concat([ORDERS, tiny.astype({"day": "M8[ns]"})]))
    assert "6 domains: 93 rows, 8 users, 33 items" in report and len(report.splitlines()) < 12
    assert "dropped 1 with no domain" in report
    split = loaded()[1]
    assert [domain.name for domain in split.domains[:4]] == ["8", "9", "10", "books"]
    assert split.settings.held_out == "calendar"


def test_ids_are_no_domains():
    n = MAX_DOMAINS + 1
    with pytest.raises(CurioError, match=f'"dept" has {n} values.*at most {MAX_DOMAINS}'):
        imported(pd.DataFrame({"who": 1, "sku": 2, "day": 3, "dept": range(n)}))


def test_edits_follow_their_domains():
    imported()
    text = (SHOP / "shop.yaml").read_text().replace("dataset: toys", "dataset: toys, name: Play")
    text = text.replace("dataset: books", "dataset: books, name: Read")
    (SHOP / "shop.yaml").write_text(text + "source_domain: films\ntarget_domain: Play\n")
    imported(ORDERS.assign(dept=["art", "films", "toys"] * 30))
    assert [block.get("name") for block in settings()["domains"]] == [None, None, "Play"]
    assert settings()["domains"][0] == {"dataset": "art"} and settings()["source_domain"] == "films"


def test_shared_items_need_no_shared_users_and_rows_offer_nothing():
    markets = ORDERS.assign(who=range(90), sku=[f"p{k % 10}" for k in range(90)])
    markets.loc[89, "sku"] = "late"
    with pytest.raises(CurioError, match=r"no user in common.*--shared-items"):
        imported(markets)
    items = pd.DataFrame({"item": ["p0", "late"], "domain": ["films", ""], "name": ["a", "b"]})
    assert "10 products are in several" in imported(markets, shared_items=True, items=items)
    assert ids("books") == ["p0"] and ids("toys") == ["p0", "late"]
    dataset = create_dataset(Config("PopRec", "shop", config_dict={"data_path": "dataset"}))
    assert dataset.offered == {"films:p0"}


@pytest.mark.parametrize("form", ["pandas", "arrow", "parquet", "jsonl"])
def test_the_product_table_reaches_the_run(form):
    PRODUCTS.to_parquet("p.parquet")
    PRODUCTS.to_json("p.jsonl", orient="records", lines=True)
    items = {"pandas": PRODUCTS.set_index("sku"), "arrow": pa.table(PRODUCTS)}.get(
        form, f"p.{form}"
    )
    report = imported(items=items, text=["title", "kind: main"], vectors="emb")
    assert "1 have no rows, and are kept" in report
    dataset, split = loaded()
    products, tokens = split.products, dataset.item_tokens()
    assert list(products.raw_id) == ["b0", "f1", "new"] and list(products.domain) == [0, 1, 2]
    assert list(products.text) == ['A 5" nail file Hair Care', "Two lines Drama", "新品"]
    assert np.array_equal(products.vector, np.float32([[0.1, 2], [0, 0], [3, 4]]))
    assert list(tokens["kind_ main"]) == ["Hair Care", "Drama"]
    assert [token.split() for token in tokens["tags"]] == [["Hair", "Care"], ["Gift"]]
    again = read_product_table(items, settings()["import_columns"])
    assert list(again.lines["text"]) == list(products.text)
    assert np.array_equal(again.vector, products.vector)


def test_the_command_takes_the_title_and_skips_other_domains(capsys):
    ORDERS.to_csv("orders.csv")
    Path("p.csv").write_text("item,title,genre\nb0,Emma,Old Love|Wit\nt2,Kite,\nnew,Dune,\n")
    command = "data import shop orders.csv --user who --item sku --domain dept --items p.csv "
    assert main((command + "--domains books --split cold_items").split()) == 0
    report = capsys.readouterr().out
    assert '"title" is their text' in report and "1 of other domains are skipped" in report
    table = read_atomic(SHOP / "shop.item")
    assert list(table["item_id"]) == ["b0", "new"] and len(table["genre"][0].split(" ")) == 2
    assert settings()["cross_domain"]["split"] == "cold_items"
    assert main((command + "--replace --skip-unplaced").split()) == 0
    assert (ids("books"), ids("toys")) == (["b0"], ["t2"])


def test_a_product_table_may_have_no_header():
    Path("p.dat").write_text("b0::Emma (1996)::Comedy|Romance\n")
    imported(items="p.dat", text=["2"])
    assert list(loaded()[1].products.text) == ["Emma (1996)"]


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        (PRODUCTS.drop(columns="dept"), {}, "row 3: the product 'new' is in no domain.*\"dept\""),
        (PRODUCTS.assign(dept="garden"), {}, "'new' is in no domain.*'garden' is none of"),
        (PRODUCTS.iloc[[0, 1, 0]], {}, "row 3: the product 'b0' is repeated"),
        (PRODUCTS[["sku"]], {}, "has no text"),
        (PRODUCTS.assign(Title=" "), {}, "has no text"),
        (PRODUCTS, {"text": ["blurb"]}, 'no column "blurb"'),
        (PRODUCTS.assign(emb=["1 2", "", "[1]"]), {"vectors": "emb"}, "differ in length"),
        (PRODUCTS.assign(sku=[1, 2, 3]), {}, "describes no product that has rows"),
        ({"sku": ["b0"]}, {}, "is a dict"),
        (None, {"text": ["Title"]}, "columns of items="),
    ],
)
def test_a_bad_product_table_is_refused(items, options, message):
    with pytest.raises(CurioError, match=message):
        imported(items=items, **options)
    assert not SHOP.exists()
