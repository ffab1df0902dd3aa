import os
from datetime import date
from pathlib import Path

import pytest
import torch
from recbole.quick_start import load_data_and_model
from recbole.trainer import Trainer

from recbole_cdr_curio.core.errors import ConfigError, DataError, TrainingError
from recbole_cdr_curio.plugin.config.run_settings import settings_of
from tests.support import generate, prepare, write_pair, write_single


def rerank_settings(config):
    return settings_of(config).stages.rerank


@pytest.mark.parametrize("model", ["CDRIB", "CdRF", "BPR", "LightGCN", "EASE", "ItemKNN"])
def test_a_checkpoint_loads_with_torchs_safe_loader(pair, model):
    run = prepare(model, pair).fit()
    path = run.trainer.saved_model_file
    assert torch.load(path, weights_only=True)["config"]["model"] == model

    config, loaded, *_, test = load_data_and_model(path)
    assert Trainer(config, loaded).evaluate(test, load_best_model=False) == run.result()


def test_a_pickled_program_is_refused_and_not_run(tmp_path):
    class Program:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"config": Program(), "state_dict": {}}, "other.pth")
    with pytest.raises(DataError, match="TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"):
        load_data_and_model("other.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("share", [0, 0.01, 0.5])
def test_a_truncated_checkpoint_is_named(pair, share):
    path = Path(prepare("PopRec", pair).fit().trainer.saved_model_file)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(DataError, match="damaged"):
        load_data_and_model(path)


def test_an_interrupted_write_leaves_the_previous_best_whole(pair, monkeypatch):
    run = prepare("CDRIB", pair).fit()
    expected = run.result()

    def write_half(checkpoint, path):
        Path(path).write_bytes(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(torch, "save", write_half)
    with pytest.raises(KeyboardInterrupt):
        run.trainer._save_checkpoint(5)
    assert run.result() == expected
    assert len(list(Path("saved").iterdir())) == 1


def test_a_loss_that_goes_nan_leaves_the_best_checkpoint(pair):
    run = prepare("CDRIB", pair, epochs=3).build()

    def spoil(epoch, score):
        next(run.model.parameters()).data.fill_(torch.nan)

    with pytest.raises(TrainingError, match=r"loss is nan.*best checkpoint so far is saved"):
        run.trainer.fit(run.train, run.valid, callback_fn=spoil)
    assert run.result()["hit@10"] > 0


@pytest.mark.parametrize("model", ["CDRIB", "DisenCDR", "BPR"])
def test_training_resumes_where_it_stopped(pair, model):
    first = prepare(model, pair).fit()
    done = torch.load(first.trainer.saved_model_file)["epoch"]
    second = prepare(model, pair, epochs=5).build()

    second.trainer.resume_checkpoint(first.trainer.saved_model_file)
    assert second.trainer.evaluate(second.test, load_best_model=False) == first.result()
    second.trainer.fit(second.train, second.valid)
    assert list(second.trainer.train_loss_dict) == list(range(done + 1, 5))


def test_loading_against_other_data_is_refused(tmp_path):
    frames = generate().frames
    data = write_pair(tmp_path, frames)
    path = prepare("BPR", data).fit().trainer.saved_model_file
    frames["films"].loc[0, "item_id"] = frames["films"].loc[50, "item_id"]
    write_pair(tmp_path, frames)
    other = prepare("BPR", data).build()

    for load in (load_data_and_model, other.trainer.resume_checkpoint):
        with pytest.raises(DataError, match="trained on other data"):
            load(path)
    with pytest.raises(DataError, match="trained on other data"):
        other.trainer.evaluate(other.test, model_file=path)


def test_runs_started_together_write_different_files(pair):
    run = prepare("PopRec", pair).build()
    assert len({Trainer(run.config, run.model).saved_model_file for _ in range(3)}) == 3


def test_changes_on_loading_are_one_more_layer_of_settings(tmp_path):
    data = write_pair(tmp_path / "old", generate().frames)
    run = prepare("PopRec", data, rerank={"method": "secm", "alpha": 0.3}).fit()
    moved = (tmp_path / "old").rename(tmp_path / "new")
    changes = {"rerank": {"beta": 0.5}, "cross_domain.drop_twins": True, "data_path": moved}

    config = load_data_and_model(run.trainer.saved_model_file, **changes)[0]

    rerank, block = rerank_settings(config), config["cross_domain"]
    assert (rerank.method, rerank.alpha, rerank.beta) == ("secm", 0.3, 0.5)
    assert (block["evaluate"], block["drop_twins"]) == ("both", True)


def test_a_later_value_holds_though_it_equals_an_earlier_default(pair):
    path = prepare("PopRec", pair).fit().trainer.saved_model_file
    block = {"method": "adaptive", "exposure": 0}
    edited = load_data_and_model(path)[0]
    edited["rerank"] = block

    assert rerank_settings(edited).exposure == 0
    assert rerank_settings(load_data_and_model(path, rerank=block)[0]).exposure == 0


def test_a_date_among_the_settings_does_not_spoil_the_checkpoint(pair):
    path = prepare("PopRec", pair, run_day=date(2024, 5, 1)).fit().trainer.saved_model_file
    assert load_data_and_model(path)[0]["run_day"] == "2024-05-01"


def test_another_models_checkpoint_is_named(pair):
    path = prepare("PopRec", pair).fit().trainer.saved_model_file
    run = prepare("CMF", pair).build()
    with pytest.raises(DataError, match="PopRec does not fit this CMF"):
        run.trainer.evaluate(run.test, model_file=path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"rerrank": {"method": "secm"}}, 'Did you mean "rerank"'), ({"topk": 0}, '"topk"')],
)
def test_a_bad_change_on_loading_is_named(pair, changes, message):
    path = prepare("PopRec", pair).fit().trainer.saved_model_file
    with pytest.raises(ConfigError, match=message):
        load_data_and_model(path, **changes)


def test_a_stock_checkpoint_keeps_its_rows_when_it_is_loaded_with_a_stage(tmp_path):
    rows = generate().frames["films"].replace("u1", "NA")  # which RecBole takes for no id
    run = prepare("BPR", write_single(tmp_path, rows)).fit()

    config, model, *_, test = load_data_and_model(
        run.trainer.saved_model_file, rerank={"method": "mmr"}
    )

    result = Trainer(config, model).evaluate(test, load_best_model=False)
    assert result["base_ndcg@10"] == run.result()["ndcg@10"] != result["ndcg@10"]
