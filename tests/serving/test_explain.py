from pathlib import Path

import numpy as np
import pytest

from recbole_cdr_curio import Recommender
from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.serving.explaining import particular_causes
from tests.serving.exports import as_history, exported
from tests.support import generate


@pytest.mark.parametrize("method", ["secm", "adaptive"])
def test_the_table_is_the_users_list_against_the_models_own(pair, method):
    _, plain = exported("IFMF", pair, out="plain")
    _, reranked = exported("IFMF", pair, rerank={"method": method, "beta": 0.6})

    table = reranked.explain("u70", domain="books").table

    assert table["item"].tolist() == reranked.recommend("u70", domain="books")["item"].tolist()
    base = plain.recommend("u70", 60, "books").set_index("item")
    assert table["base_rank"].tolist() == base["rank"][table["item"]].tolist()
    assert table["move"].tolist() == (table["base_rank"] - table["rank"]).tolist()
    assert table["move"].any()
    scaled = (base["score"] - base["score"].min()) / (base["score"].max() - base["score"].min())
    assert table["relevance"].tolist() == pytest.approx(scaled[table["item"]].tolist(), abs=1e-5)


def test_a_contribution_is_what_the_list_loses_without_the_item(bridge):
    recommender = Recommender.load(bridge)
    history = as_history(generate().frames, ["u70"], "new ")
    scores = recommender.recommend("u70").set_index("item")["score"]
    losses = {}
    for item in history["item"]:
        rest = recommender.recommend_from_history(history[history["item"] != item], k=60)
        losses[item] = 1 - rest.set_index("item")["score"][scores.index] / scores

    reasons = recommender.explain("u70")

    best = sorted(losses, key=lambda item: -losses[item].mean())[:10]
    assert reasons.contributions["item"].tolist() == best
    shares = [losses[item].mean() for item in best]
    assert reasons.contributions["share"].tolist() == pytest.approx(shares, abs=1e-5)
    named = reasons.table[reasons.table["because"] != ""]
    assert len(named)
    assert all(losses[row.because][row.item] >= 0.1 for row in named.itertuples())


def test_the_command_draws_and_prints(bridge, capsys):
    def command(user, out):
        return main(["explain", str(bridge), "--user", user, "--out", out])

    assert command("u25", "user.png") == 0
    assert Path("user.png").read_bytes().startswith(b"\x89PNG")
    assert {"relevance", "novelty", "conflict", "move"} <= set(capsys.readouterr().out.split())

    assert command("nobody", "other.png") == command("u25", "other.txt") == 1
    errors = capsys.readouterr().err
    assert '"nobody" is not in the export' in errors
    assert "must end in .png" in errors


def test_a_history_item_is_named_only_where_it_is_particular_to_the_listed_one():
    shares = np.array([[0.03, 0.2, 0.2, 0.2], [0.02, 0.01, 0.15, 0.01], [0.0, 0.0, 0.0, 0.6]])
    names = np.array(["everywhere", "here", "there"])
    assert particular_causes(shares, names).tolist() == ["", "", "here", "there"]
