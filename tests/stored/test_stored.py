"""What the first release stored opens, and gives the lists and figures that it gave then."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from recbole.quick_start import load_data_and_model
from recbole.trainer import Trainer

from recbole_cdr_curio import Recommender
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.serving import export
from tests.stored.make import RUNS, SMALL, lists_of
from tests.support import prepare

V1 = Path(__file__).parent / "v1"
FIGURES = json.loads((V1 / "figures.json").read_text())
EXPORTED = [name for name, run in RUNS.items() if run[-1]]


@pytest.fixture(autouse=True)
def _beside_the_stored_data(_in_a_folder_of_its_own):
    shutil.copytree(V1 / "dataset", "dataset")
    shutil.copy(V1 / "history.csv", ".")


def assert_gives_its_lists(folder, name):
    expected = pd.read_csv(V1 / "lists" / f"{name}.csv")
    lists = lists_of(Recommender.load(folder))
    pd.testing.assert_frame_equal(lists, expected, check_dtype=False, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", RUNS)
def test_a_checkpoint_finds_its_rows_and_gives_its_figures(name):
    config, model, *_, test = load_data_and_model(V1 / "checkpoints" / f"{name}.pth")
    result = Trainer(config, model).evaluate(test, load_best_model=False)
    assert dict(result) == pytest.approx(FIGURES[name], abs=1e-4)


@pytest.mark.parametrize("name", EXPORTED)
def test_an_export_gives_its_lists(name):
    assert_gives_its_lists(V1 / "exports" / name, name)


@pytest.mark.parametrize("name", [name for name in EXPORTED if RUNS[name][-1] == "as evaluated"])
def test_a_checkpoint_exports_to_the_same_lists(name):
    export(V1 / "checkpoints" / f"{name}.pth", "export", as_evaluated=True)
    assert_gives_its_lists("export", name)


@pytest.mark.parametrize("name", ["cdrib-staged", "graphbridge", "emcdr", "bpr", "two-domain-ts"])
def test_a_checkpoint_can_be_refitted(name):
    export(V1 / "checkpoints" / f"{name}.pth", "export")
    assert set(Recommender.load("export").recommend(["u20"], k=3)["basis"]) == {"model"}


def test_training_resumes_under_the_rules_that_split_its_rows():
    model, dataset, settings, _ = RUNS["two-domain-time-split"]
    path = shutil.copy(V1 / "checkpoints" / "two-domain-time-split.pth", ".")
    mended = prepare(model, SMALL, settings, dataset=dataset).build()
    with pytest.raises(DataError, match="split_rules: 1"):
        mended.trainer.resume_checkpoint(path)

    run = prepare(model, SMALL, settings, dataset=dataset, split_rules=1).build()
    run.trainer.resume_checkpoint(path)
    assert run.result() == pytest.approx(FIGURES["two-domain-time-split"], abs=1e-4)


def test_an_imported_data_set_runs_as_it_did():
    assert (
        prepare("GraphBridge", dataset="shop", split_rules=1).fit().result()
        == FIGURES["graphbridge"]
    )
