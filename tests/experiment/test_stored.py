"""Stored results are never stale, and those of another version, the first too, stay readable."""

import json
import os
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.experiment import provenance
from recbole_cdr_curio.experiment.journal import open_journal
from recbole_cdr_curio.experiment.model_sources import sources_of
from recbole_cdr_curio.experiment.training import Training
from recbole_cdr_curio.plugin import registry
from recbole_cdr_curio.plugin.user_models import load_model
from tests.experiment.plans import benchmark, results

pytestmark = pytest.mark.usefixtures("no_plots")
V1 = Path(__file__).parents[1] / "stored/v1"
JOURNAL = Path("best.yaml.trials/journal.log")
REVIEWS = {"dataset": "reviews", "data_path": "dataset"}
MINE = """
from recbole_cdr_curio.model.poprec import PopRec
{above}
class Mine(PopRec):
    def score(self, query):
        {inside}
        return SIGN * super().score(query)
"""


@pytest.fixture(autouse=True)
def _copies_of_the_release():
    for name in ("dataset", "results", "best.yaml.trials"):
        shutil.copytree(V1 / name, name)
    for name in ("plan.yaml", "space.yaml"):
        shutil.copy(V1 / name, name)


def released_plan(*flags):
    return main(["benchmark", "plan.yaml", "--out", "results", *flags])


def tune(trials, *flags, model="IFMF"):
    command = "tune --dataset reviews --space space.yaml --out best.yaml --embedding_size=4"
    return main([*command.split(), "--model", model, f"--trials={trials}", *flags])


def trials_by_study():
    journal = open_journal(JOURNAL)
    return [len(journal.get_all_trials(study._study_id)) for study in journal.get_all_studies()]


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def edit(name, old, new):
    """The time stays, so with a text as long as the old one, Python's bytecode cache misses it."""
    path = Path(name)
    before = path.stat()
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_released_results_give_their_figures_and_are_marked():
    assert released_plan("--cached") == 0
    stored, shown = pd.read_csv(V1 / "results/results.csv"), results("results")
    pd.testing.assert_frame_equal(shown[stored.columns], stored)
    assert shown["other_version"].all()
    tests = pd.read_csv(V1 / "results/tests.csv")
    pd.testing.assert_frame_equal(pd.read_csv("results/tests.csv")[tests.columns], tests)
    for name in ("tables.md", "tables.tex", "report.html"):
        text = Path("results", name).read_text()
        assert "From another version" in text and "40/55" in text  # 0.7273 of 55 lists


def test_new_runs_leave_the_released_ones_and_no_row_mixes_them():
    assert released_plan("--models", "PopRec") == 0
    assert not results("results")["other_version"].any()
    for path in (V1 / "results/runs").iterdir():
        assert Path("results/runs", path.name).read_bytes() == path.read_bytes()
    last = results("results")["run"].iloc[-1]

    assert released_plan("--cached") == 0
    marks = results("results").groupby("model")["other_version"].agg(set).to_dict()
    assert marks == {"PopRec": {False}, "IFMF": {True}}
    tables = Path("results/tables.md").read_text()
    assert "IFMF †" in tables and "PopRec †" not in tables and "▲" not in tables

    Path(f"results/runs/{last}.json").unlink()
    assert released_plan("--cached") == 0
    assert results("results")["other_version"].all()


@pytest.mark.parametrize(
    "change",
    [
        ("plan.yaml", "seeds: [1, 2]", "seeds: [3]"),
        ("plan.yaml", "jobs: 0", "settings: {cross_domain.seed: 1}"),
        ("plan.yaml", "jobs: 0", "settings: {sampled_candidates: 9}"),
        ("dataset/shop/films/films.inter", "\nu7\t", "\nu8\t"),
        ("dataset/shop/shop.yaml", "overlap", "cold_start"),
    ],
)
def test_released_results_are_not_shown_for_other_settings_or_data(change):
    edit(*change)
    assert released_plan("--cached", "--models", "PopRec") == 1
    assert results("results").empty


def test_a_released_result_serves_a_row_that_spells_out_a_default():
    edit("plan.yaml", "- PopRec", "- {model: PopRec, settings: {rerank.method: none}}")
    assert released_plan("--cached", "--models", "PopRec") == 0


def test_the_version_follows_source_properties_and_libraries(monkeypatch):
    assert [each.name for each in provenance.SOURCE_FOLDERS] == ["recbole_cdr_curio", "recbole"]
    monkeypatch.setattr(provenance, "SOURCE_FOLDERS", [Path("package")])
    versions, read = set(), provenance.installed_version.__wrapped__
    for files in ({"a/b.py": "1"}, {"a/b.py": "22"}, {"properties/c.yaml": ""}):
        write({f"package/{name}": text for name, text in files.items()})
        versions.add(read())
    for library in ("recbole", "torch"):
        monkeypatch.setattr(provenance, "version", lambda name, new=library: str(name == new))
        versions.add(read())
    assert len(versions) == 5


def test_another_version_runs_again_or_is_marked(monkeypatch):
    assert benchmark(REVIEWS, models=["PopRec"]) == 0
    before = results()
    monkeypatch.setattr(provenance, "installed_version", lambda: "next")
    assert benchmark(REVIEWS, "--cached", models=["PopRec"]) == 0
    assert results().equals(before.assign(other_version=True))
    assert benchmark(REVIEWS, models=["PopRec"]) == 0
    assert results()["version"].tolist() == ["next"]
    assert len(list(Path("out/runs").glob("*.json"))) == 2
    edit("dataset/reviews/reviews.inter", "\nu7\t", "\nu7b\t")
    assert benchmark(REVIEWS, "--cached", models=["PopRec"]) == 1


@pytest.mark.parametrize("place", ["above", "inside"])
def test_a_quick_edit_to_an_imported_module_gives_new_results(place, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    mine = MINE.format(**{"above": "", "inside": "", place: "from knobs import SIGN"})
    write({"mine.py": mine, "knobs.py": "SIGN = +1"})
    assert benchmark(REVIEWS, models=["mine.py:Mine", "PopRec"]) == 0
    assert results()["ndcg@10"].nunique() == 1
    edit("knobs.py", "+1", "-1")
    assert benchmark(REVIEWS, "--cached", models=["mine.py:Mine", "PopRec"]) == 0
    assert results()["other_version"].tolist() == [True, False]
    assert benchmark(REVIEWS, models=["mine.py:Mine", "PopRec"]) == 0
    assert results()["ndcg@10"].nunique() == 2


@pytest.mark.parametrize(
    ("line", "found"),
    [
        ("import numpy, absent", []),
        ("import kit.a", ["kit", "a", "b", "knobs"]),
        ("from kit import b", ["kit", "b", "knobs"]),
        ("import starred", ["starred", "kit", "c", "e", "b", "knobs"]),
        ("from loose.inner import d as e", ["d"]),
        ("importlib.import_module(name)", ["kit", "a", "b", "c", "e", "knobs", "starred"]),
    ],
)
def test_the_sources_of_a_model(line, found):
    files = {
        "knobs.py": "# knobs",
        "kit/__init__.py": "# kit",
        "kit/a.py": "from . import b  # a",
        "kit/b.py": "import knobs  # b",
        "kit/deep/__init__.py": "from ..b import x  # c",
        "kit/deep/e.py": "# e",
        "starred.py": "from kit.deep import *  # starred",
        "loose/inner/d.py": "# d",
    }
    write(files | {"mine.py": MINE.format(above="", inside=line) + "# mine"})
    model = registry.MODELS[load_model(f"{Path('mine.py').resolve()}:Mine")]
    assert {text.decode().split()[-1] for text in sources_of(model)} == {"mine", *found}


def test_models_in_two_folders_each_get_their_own_helper():
    mine = MINE.format(above="from knobs import SIGN", inside="")
    write({"a/m.py": mine, "a/knobs.py": "SIGN = 1", "b/m.py": mine, "b/knobs.py": "SIGN = -1"})
    assert benchmark(REVIEWS, models=[{"model": f"{n}/m.py:Mine", "label": n} for n in "ab"]) == 0
    assert results()["ndcg@10"].nunique() == 2


def test_an_edit_during_a_run_keeps_no_result(capsys):
    edits = (
        "import pathlib; pathlib.Path('knobs.py').write_text('SIGN = -1'); from knobs import SIGN"
    )
    write({"mine.py": MINE.format(above="", inside=edits), "knobs.py": "SIGN = 1"})
    assert benchmark(REVIEWS, models=["mine.py:Mine"]) == 1
    assert "code changed" in capsys.readouterr().err
    assert not Path("out/runs").exists()


@pytest.mark.parametrize("same_scores", [True, False])
def test_released_trials_count_only_if_they_reproduce(same_scores, monkeypatch, capsys):
    """Scores are looked up in the journal, so that this holds whatever IFMF gives today."""
    entries = list(map(json.loads, JOURNAL.read_text().splitlines()))
    known = {each["params"]["regularization"]: each["value"] for each in entries[2:]}
    if not same_scores:
        known[max(known, key=known.get)] -= 0.0001
    untuned = entries[1]["user_attr"]["untuned score"]
    monkeypatch.setattr(
        Training,
        "valid_score",
        lambda _, config: known.get(config["regularization"], untuned),
    )
    assert tune(1) == 0
    assert trials_by_study() == [3, 3 if same_scores else 1]
    assert ("Carried over 3" if same_scores else "Starting anew") in capsys.readouterr().err
    assert JOURNAL.read_bytes().startswith((V1 / JOURNAL).read_bytes())


def test_tuning_resumes_after_a_torn_line_and_needs_no_symlink(monkeypatch):
    monkeypatch.delattr(os, "symlink")
    Path("space.yaml").write_text("regularization: [1, 2]")
    assert tune(2) == 0
    JOURNAL.write_bytes(JOURNAL.read_bytes()[:-40])
    assert tune(2) == 0
    assert "2 finished" in Path("best.yaml").read_text()
    assert trials_by_study() == [3, 2]


def test_tuning_starts_anew_after_an_edit():
    mine = MINE.format(above="from knobs import SIGN", inside="")
    write({"mine.py": mine, "knobs.py": "SIGN = +1", "space.yaml": "rerank.beta: [0.1]"})
    assert tune(1, model="mine.py:Mine") == 0
    before = Path("best.yaml").read_text()
    edit("knobs.py", "+1", "-1")
    assert tune(1, model="mine.py:Mine") == 0
    assert Path("best.yaml").read_text() != before
    assert trials_by_study() == [3, 1, 1]
