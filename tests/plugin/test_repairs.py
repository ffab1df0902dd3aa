"""Each repair beside what it repairs."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from recbole.data.dataset import dataset as stock_dataset
from recbole.quick_start import objective_function
from recbole.trainer import HyperTuning
from recbole.utils import ensure_dir, list_to_latex

from tests.support import generate, prepare, write_single


@pytest.fixture
def single(tmp_path):
    data = write_single(tmp_path, generate().frames["films"])
    return data | {"epochs": 2, "show_progress": False, "state": "error"}


def test_libraries_are_left_as_they_were_for_everyone_else():
    assert not hasattr(np, "float")
    assert "ray" not in sys.modules
    assert torch.load.__module__ == "torch.serialization"
    assert not torch.is_anomaly_enabled()


def test_a_download_does_not_wait_for_processes_that_are_not_there(tmp_path, monkeypatch):
    def download(url, folder):
        write_single(tmp_path, generate().frames["films"], "ml-1m")
        (tmp_path / "ml-1m.zip").touch()
        return str(tmp_path / "ml-1m.zip")

    monkeypatch.setattr(stock_dataset, "decide_download", lambda url: True)
    monkeypatch.setattr(stock_dataset, "download_url", download)
    monkeypatch.setattr(stock_dataset, "extract_zip", lambda path, folder: None)
    assert prepare("BPR", dataset="ml-1m", data_path=str(tmp_path)).split.n_users == 141


def test_a_folder_that_another_process_has_just_made_is_accepted(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("os.path.exists", lambda path: Path(path) == tmp_path.parent)
        ensure_dir(tmp_path)
    assert tmp_path.is_dir()


def test_a_cached_dataset_does_not_outlive_an_edit_of_its_file(single, tmp_path):
    assert prepare("BPR", single, save_dataset=True).split.n_users == 141
    assert prepare("BPR", single).split.n_users == 141
    write_single(tmp_path, generate(n_users=100).frames["films"])
    assert prepare("BPR", single).split.n_users == 81


def test_evaluation_without_fit_has_the_training_counts(single):
    run = prepare("BPR", single, metrics=["MRR", "AveragePopularity"]).build()
    assert run.trainer.evaluate(run.test, load_best_model=False)["averagepopularity@10"] > 1


def test_hypertuning_finds_our_models_and_dotted_keys(pair):
    Path("fixed.yaml").write_text(json.dumps(pair | {"model": "CdRF", "state": "error"}))
    tuning = HyperTuning(
        objective_function,
        params_dict={"choice": {"rerank.beta": [0.0, 1.0]}},
        fixed_config_file_list=["fixed.yaml"],
    )
    tuning.run()
    assert len(tuning.params2result) == 2
    assert tuning.best_params == {"rerank.beta": 0.0}


def test_recboles_latex_table_takes_models_with_different_figures():
    rows = [{"Model": "A", "source_hit": 0.1}, {"Model": "B", "source_hit": 0.2, "base_hit": 0.3}]
    frame, latex = list_to_latex(convert_list=rows, subset_columns=["source_hit", "base_hit"])
    assert frame.to_numpy().tolist() == [["A", 0.1], ["B", 0.2]]
    assert r"source\_hit" in latex
