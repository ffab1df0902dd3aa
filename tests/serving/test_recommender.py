from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from recbole_cdr_curio import Recommender
from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.core.errors import CurioError, DataError
from recbole_cdr_curio.serving import tables
from tests.serving.exports import COLUMNS, as_history, exported, items_by_user, read_lists
from tests.support import generate, write_pair

FRAMES = generate().frames
USERS = ["u70", "u3", "u25", "u101"]  # u3 has only films, and u25 only books
FILM_COUNTS = FRAMES["films"]["item_id"].value_counts()


@pytest.fixture(scope="module")
def recommender(bridge):
    return Recommender.load(bridge)


def test_strangers_get_popular_items_and_source_users_their_own(recommender):
    lists = recommender.recommend(["u25", "nobody", "[PAD]", "u26", "u25"], k=5)

    firsts = lists[lists["rank"] == 1]
    assert firsts["user"].tolist() == ["u25", "nobody", "[PAD]", "u26"]
    assert firsts["basis"].tolist() == ["model", "popularity", "popularity", "model"]
    popular = lists[lists["user"] == "nobody"]
    assert FILM_COUNTS[popular["item"]].tolist() == FILM_COUNTS.head(5).tolist()
    assert len({tuple(items) for items in items_by_user(lists).values()}) == 3


def test_allow_and_block_filter_before_the_list_is_cut(recommender, caplog):
    allow, block = [f"f{n}" for n in range(20)], ["f1", "f2", "no such film"]
    users = [*USERS, "nobody"]

    lists = recommender.recommend(users, k=8, allow=allow, block=block)

    whole = recommender.recommend(users, k=60)
    kept = whole[whole["item"].isin(set(allow) - set(block))].groupby("user").head(8)
    assert items_by_user(lists) == items_by_user(kept)
    assert 'block list not in "films": 1' in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 0}, "1 to 10,000"),
        ({"k": 10**9}, "1 to 10,000"),
        ({"k": 2.5}, "1 to 10,000"),
        ({"domain": "music"}, '"books" and "films"'),
        ({"allow": ["b1"]}, "leave no item"),
        ({"users": [None]}, "not a valid user id"),
        ({"users": pd.DataFrame({"user": ["u1"]})}, "whole table"),
    ],
)
def test_bad_requests_are_refused(recommender, arguments, message):
    with pytest.raises(CurioError, match=message):
        recommender.recommend(**{"users": ["u1"]} | arguments)


@pytest.mark.parametrize("name", ["lists.csv", "lists.parquet"])
def test_streamed_lists_equal_those_in_memory(recommender, name, monkeypatch):
    expected = recommender.recommend()
    monkeypatch.setattr(tables, "ROWS_PER_TABLE", 70)
    monkeypatch.setattr("recbole_cdr_curio.core.topk.lines_per_batch", lambda width: 3)
    read = read_lists if name.endswith("csv") else pd.read_parquet

    assert recommender.write(name) == {"model": 160}
    pd.testing.assert_frame_equal(read(name), expected, check_dtype=False)

    recommender.write(name, users=[])
    assert list(read(name)) == COLUMNS


def test_a_failure_leaves_the_earlier_lists(recommender, monkeypatch):
    def interrupted(_):
        yield first
        raise KeyboardInterrupt

    first = recommender.recommend("u1")
    Path("lists.csv").write_text("earlier")
    monkeypatch.setattr(tables.Request, "tables", interrupted)
    with pytest.raises(KeyboardInterrupt):
        recommender.write("lists.csv")
    assert [path.read_text() for path in Path().iterdir()] == ["earlier"]


def test_ids_come_back_as_they_were_but_never_as_formulas(tmp_path):
    ordinary = ["007", "7", "NA", "[PAD]", "1e5", "电影", 'a, "b"', "a\tb", "it's", "'a", "$a^$"]
    risky = ["=1+1", "+1", "-1", "@x", "\t=1", " =1", "'=1+1"]
    odd = ordinary + risky
    for name, frame in FRAMES.items():
        renamed = {f"{kind}{n}": new for kind in "uf" for n, new in enumerate(odd, 41)}
        frame.replace(renamed).to_csv(f"{name}.csv", index=False)
    main(
        [
            "data",
            "import",
            "odd",
            "books.csv",
            "films.csv",
            "--user",
            "user_id",
            "--item",
            "item_id",
        ]
    )
    _, recommender = exported("PopRec", dataset="odd", data_path="dataset")
    expected = recommender.recommend(odd, k=60)
    assert set(expected["basis"]) == {"model"}
    assert set(odd) <= set(expected["item"])
    assert recommender.recommend(7)["basis"][0] == "model"

    for name in ("lists.csv", "lists.parquet"):
        recommender.write(name, odd, k=60)

    pd.testing.assert_frame_equal(pd.read_parquet("lists.parquet"), expected)
    lists = read_lists("lists.csv")
    for column in ("user", "item"):
        guarded = expected[column].map(lambda raw: "'" + raw if raw in risky else raw)
        assert lists[column].tolist() == guarded.tolist()
        undone = lists[column].str.replace(r"^'('* *[=+\-@\t\r])", r"\1", regex=True)  # as in docs
        assert undone.tolist() == expected[column].tolist()
    recommender.explain("$a^$", k=60).draw("user.png")


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("GraphBridge", {"rerank.method": "recency"}),
        ("IFMF", {"iterations": 60}),
    ],
)
def test_a_known_history_under_a_new_name_gets_the_same_list(pair, model, settings):
    _, recommender = exported(model, pair, settings)

    new = recommender.recommend_from_history(as_history(FRAMES, USERS, "new "), k=5)

    known = recommender.recommend(USERS, k=5)
    assert items_by_user(new) == items_by_user(known.assign(user="new " + known["user"]))
    assert set(new["basis"]) == {"model"}


@pytest.mark.parametrize("model", ["CDRIB", "DisenCDR"])
def test_fold_in_is_the_encoder_without_the_users_own_embedding(pair, model):
    _, recommender = exported(model, pair, n_layers=2, self_dropout=1.0)

    new = recommender.recommend_from_history(as_history(FRAMES, USERS, "new "))

    known = recommender.recommend(new["user"].str.removeprefix("new "))
    assert new["item"].tolist() == known["item"].tolist()
    np.testing.assert_allclose(new["score"], known["score"], atol=1e-4)


@pytest.mark.parametrize("model", ["CDRIB", "CdRF"])
def test_a_newcomers_list_does_not_depend_on_the_others(pair, model):
    _, recommender = exported(model, pair, {"cross_domain.blend": 0.5})
    lost = pd.DataFrame({"user": ["lost"], "item": ["no such item"]})
    history = pd.concat([as_history(FRAMES, USERS, "new "), lost, as_history(FRAMES, ["u9"])])

    together = recommender.recommend_from_history(history.sample(frac=1, random_state=0))

    alone = [recommender.recommend_from_history(rows) for _, rows in history.groupby("user")]
    assert items_by_user(together) == items_by_user(pd.concat(alone))
    assert set(together["user"][together["basis"] == "popularity"]) == {"lost"}


def test_a_history_adds_to_what_is_known_of_a_user(recommender):
    first = recommender.recommend("u70")["item"][0]
    news = pd.DataFrame({"User": ["u70"], "Item": [first], "Time": [pd.Timestamp("2030-01-01")]})
    twin = as_history(FRAMES, ["u70"], "twin of ")
    twin.loc[-1] = ["twin of u70", first, 3, 1.9e9]

    lists, expected = (recommender.recommend_from_history(rows) for rows in (news, twin))

    assert first not in set(lists["item"])
    pd.testing.assert_frame_equal(lists.drop(columns="user"), expected.drop(columns="user"))


def test_other_models_leave_a_history_out_of_popular_or_known_lists(pair, caplog):
    _, recommender = exported("BPR", pair)
    before = items_by_user(recommender.recommend(["new", "u70"], k=6))
    history = pd.DataFrame({"user": list(before), "item": [own[0] for own in before.values()]})

    lists = recommender.recommend_from_history(history, k=5)

    assert items_by_user(lists) == {user: items[1:] for user, items in before.items()}
    assert lists["basis"].tolist() == ["popularity"] * 5 + ["model"] * 5
    assert "BPR cannot score new users" in caplog.text


def test_an_id_in_both_domains_needs_its_domain(tmp_path):
    frames = {name: f.assign(item_id=f["item_id"].str[1:]) for name, f in FRAMES.items()}
    _, recommender = exported("GraphBridge", write_pair(tmp_path, frames))
    history = pd.DataFrame({"user": [1, 2], "item": [7, 7]})

    with pytest.raises(DataError, match='row 1: the item "7" is in both'):
        recommender.recommend_from_history(history)
    lists = recommender.recommend_from_history(history.assign(domain=["Books", "films"]), k=60)
    assert lists["user"][lists["item"] == "7"].tolist() == ["1"]


def test_a_history_that_leads_nowhere_gets_popular_items(tmp_path):
    hermit = pd.DataFrame([["hermit", "diary", 5, 1]], columns=FRAMES["books"].columns)
    frames = FRAMES | {"books": pd.concat([FRAMES["books"], hermit])}
    frames = {name: rows.drop(columns="timestamp") for name, rows in frames.items()}
    _, recommender = exported("GraphBridge", write_pair(tmp_path, frames))

    lists = recommender.recommend("hermit")

    assert lists["score"].tolist() == FILM_COUNTS.head(10).tolist()
    assert set(lists["basis"]) == {"popularity"}


def test_loading_leaves_the_callers_random_numbers_alone(pair):
    exported("CDRIB", pair, epochs=1)
    before = torch.get_rng_state()
    Recommender.load("export")
    assert torch.equal(torch.get_rng_state(), before)


def test_the_command_reads_its_tables(bridge, recommender, capsys, caplog):
    def command(*flags):
        return main(["recommend", str(bridge), "--top", "3", "--out", "out/lists.csv", *flags])

    Path("users.csv").write_text("\ufeffUser\r\nu70\r\nnobody\r\n")
    Path("items.csv").write_text("item\nf1\n")
    Path("history.csv").write_text("user;item;rating\nann;b1;4,5\nann;gone;1\nbo;gone;2\n")

    assert command("--users", "users.csv", "--block", "items.csv") == 0
    expected = recommender.recommend(["u70", "nobody"], 3, block="f1")
    assert items_by_user(read_lists("out/lists.csv")) == items_by_user(expected)

    assert command("--history", "history.csv", "--allow", "items.csv") == 0
    assert items_by_user(read_lists("out/lists.csv")) == {"ann": ["f1"], "bo": ["f1"]}
    assert "1 by the model, 1 by popularity" in capsys.readouterr().out
    assert 'unknown item: 2, such as "gone"' in caplog.text

    assert command("--history", "out/lists.csv") == 1
    assert "also an input" in capsys.readouterr().err
