from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

from recbole_cdr_curio import Recommender

EXPORT = Path(__file__).parents[1] / "stored/v1/exports/graphbridge"


@pytest.fixture
def drawn(monkeypatch):
    """The figure that is saved for these shares of the history's items."""
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda f, *a, **k: figures.append(f) or save(f, *a, **k))

    def draw(shares):
        reasons = Recommender.load(EXPORT).explain("u30", k=2)
        items = pd.DataFrame({"share": shares}).assign(item="f1", domain="films")
        table = reasons.table.assign(because="", because_share=float("nan"))
        replace(reasons, table=table, contributions=items).draw("user.png")
        return {axes.get_xlabel(): axes for axes in figures[-1].axes}

    return draw


def test_small_shares_get_distinct_ticks_and_the_legend_hides_no_bar(drawn):
    axes = drawn([0.009, 0.008])["scores lost without it"]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["0%", "0.5%", "1%"]
    assert not axes.get_legend().get_window_extent().overlaps(axes.get_window_extent())


def test_with_no_contributions_their_panel_is_left_out(drawn):
    assert "scores lost without it" not in drawn([])
