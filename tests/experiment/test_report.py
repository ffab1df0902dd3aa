import base64
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from recbole_cdr_curio.experiment import markup
from recbole_cdr_curio.experiment.equal_loss import at_precision
from recbole_cdr_curio.experiment.latex import latex
from recbole_cdr_curio.experiment.store import with_hits
from recbole_cdr_curio.experiment.tables import Cell, Heading, ReportTable
from recbole_cdr_curio.metrics.significance import holm, paired_p
from tests.experiment.plans import benchmark, results

NAME = r"=1+1 <script>a|b</script> $\x$ 5% *_"


def test_holm_by_hand():
    adjusted = holm(np.array([0.01, np.nan, 0.04, 0.03, 0.9]))
    np.testing.assert_allclose(adjusted, [0.04, np.nan, 0.09, 0.09, 0.9])


def test_a_paired_test_with_nothing_to_go_on():
    assert paired_p(np.zeros(5)) == 1
    assert np.isnan(paired_p(np.array([0.3, np.nan])))


def test_equal_loss_is_read_where_the_curve_first_crosses():
    curve = np.array([[0.20, 100], [0.22, 120], [0.18, 200], [0.20, 300], [0.10, 400]])
    np.testing.assert_allclose(at_precision(curve, 0.19), [0.19, 180])
    assert at_precision(curve, 0.05) is None


def test_names_stay_text_in_markdown_and_latex():
    table = ReportTable("t", [Heading("Model")], [[Cell("[a](b) & $x_1$ | \\input{f}\n~")]])
    assert r"\[a\](b) \& \$x_1\$ \| \\input{f} \~" in markup.markdown(table)
    assert r"{[}a](b) \& \$x\_1\$ \textbar{} \textbackslash{}input\{f\} " in latex([table])


def test_marks_and_bold_leave_the_digits_in_line():
    cells = [Cell("0.7273", "0.0100", "▲", best=True), Cell("0.1000", "0.0200"), Cell("0.5000")]
    table = ReportTable("t", [Heading("Model"), Heading("Hit")], [[Cell("m"), c] for c in cells])
    lines = markup.markdown(table).splitlines()[4:]
    assert len({line.index(".") for line in lines}) == 1
    rendered = [re.sub(" +", " ", line.replace("**", "")) for line in lines]
    assert len({len(line.partition(".")[2]) for line in rendered}) == 1
    assert r"0.7273}\rlap{$^{\uparrow}$}" in latex([table])


def test_latex_breaks_a_wide_and_long_table_and_labels_each_part():
    header = [Heading("Model"), *(Heading(f"NDCG@{k}", d) for d in "ab" for k in (5, 10, 20, 50))]
    body = [
        [
            Cell("a_long_label" * 4),
            *(Cell(f"0.{row:02}{column:02}", "9.9999") for column in range(8)),
        ]
        for row in range(30)
    ]
    text = latex(2 * [ReportTable("My shop", header, body)])
    assert set(re.findall(r"em\}(r+)\}", text)) == {"rrrr"}
    assert all(text.count(f"{cell.text}\\") == 2 for row in body for cell in row[1:])
    labels = re.findall(r"\\label\{(.*)\}", text)
    assert labels[0] == "tab:my-shop"
    assert len(set(labels)) == len(labels) == text.count(r"\begin{table}") > 4


def test_hits_are_told_by_other_metrics_where_they_can_be():
    users = pd.DataFrame({"lists": [1, 1, 4, 4], "ndcg@5": [0.3, 0, 0, 0.2]})
    np.testing.assert_allclose(with_hits(users)["hit@5"], [1, 0, 0, np.nan])
    np.testing.assert_allclose(with_hits(users.assign(**{"precision@5": 0.1}))["hit@5"][3], 0.5)


@pytest.mark.usefixtures("no_plots")
def test_without_twin_rows_nothing_is_shown_twice_and_hits_are_counted(pair):
    Path("out/plots").mkdir(parents=True)
    Path("out/plots/02-1-pair-without-twins.svg").touch()
    sampled = {"sampled_candidates": 30}
    assert benchmark(pair, models=["PopRec"], settings=sampled) == 0
    hit = results()["hit@10"][0]
    settings = sampled | {"metrics": ["NDCG"]}
    assert benchmark(pair, models=["PopRec"], settings=settings) == 0
    lists = results()["lists"][0]
    assert f" {round(hit * lists)}/{lists} " in Path("out/tables.md").read_text()
    for name in ("tables.md", "tables.tex", "report.html"):
        assert "without twins" not in Path("out", name).read_text()
    assert not list(Path("out/plots").glob("*twins*"))


def test_the_outputs_of_a_plan(pair):
    models = ["PopRec", {"model": "IFMF", "label": NAME, "settings": {"embedding_size": 4}}]
    plan = {
        "title": NAME,
        "seeds": [1, 2],
        "columns": ["NDCG@10"],
        "percent": True,
        "published": {"pair": {"Paper": {"source_ndcg@10": 0.1234}}},
        "settings": {"cross_domain.drop_twins": False},
    }
    assert benchmark(pair, models=models, **plan) == 0
    assert results()["model"].unique().tolist() == ["PopRec", f"'{NAME}"]

    users = pd.read_csv("out/per_user.csv.gz").query("table == 'pair' and domain == 'target'")
    paired = users.pivot(index="user", columns="model", values="ndcg@10")
    test = pd.read_csv("out/tests.csv").query("table == 'pair' and domain == 'target'").iloc[0]
    expected = stats.ttest_rel(paired[f"'{NAME}"], paired["PopRec"]).pvalue
    assert test["p"] == pytest.approx(expected, rel=1e-3)

    ndcg = (
        100
        * results().query("model != 'PopRec' and rows == 'all' and domain == 'target'")["ndcg@10"]
    )
    tables = Path("out/tables.md").read_text()
    assert f"▲ **{ndcg.mean():.2f}** ± {ndcg.std():.2f}" in tables
    assert re.search(r"\| Paper +\| +12.34\s+\| +\|", tables)

    page = Path("out/report.html").read_text()
    assert "<script" not in page
    assert all(re.match("data:|#", link) for link in re.findall(r'(?:src|href)="([^"]*)', page))
    for part in ("Accuracy by history length", "Accuracy by overlap", "Audit of pair"):
        assert part in page
    svg = ElementTree.fromstring(base64.b64decode(re.findall('base64,([^"]*)', page)[0]))
    assert NAME in svg.itertext()


@pytest.mark.usefixtures("no_plots")
def test_sweeps_of_the_split_and_of_a_reranker(pair):
    swept = {"settings": {"rerank.method": "random"}, "sweep": {"rerank.beta": [0.0, 1.0]}}
    models = [{"model": "IFMF"}, {"model": "IFMF", "label": "random"} | swept]
    both = ["IFMF", "random"]
    sections = [
        {"title": "Curves", "models": both, "precision_losses": [0.05]},
        {"title": "Strongest", "models": both, "at": {"rerank.beta": 1}},
    ]
    settings = {"metrics": ["NDCG", "AD"], "cross_domain.evaluate": "target", "embedding_size": 4}
    sweep = {"cross_domain.overlap_ratio": [0.5, 1.0]}
    assert benchmark(pair, models=models, sections=sections, sweep=sweep, settings=settings) == 0
    curves, strongest = Path("out/tables.md").read_text().split("## Strongest", 1)
    assert "Curves: pair (cross_domain.overlap_ratio=0.5), at equal loss" in curves
    assert re.search(r"\| 5% +\| random +\| +[+-]\d", curves)
    assert "beta=1.0" in strongest and "beta=0.0" not in strongest
    page = Path("out/report.html").read_text()
    for chart in ("against diversity", "By rerank.beta", "pair: by cross_domain.overlap_ratio"):
        assert chart in page
