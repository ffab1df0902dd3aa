import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

from recbole_cdr_curio import Recommender, register_model
from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.core.errors import ConfigError, DataError
from recbole_cdr_curio.model.poprec import PopRec
from recbole_cdr_curio.plugin import registry
from recbole_cdr_curio.plugin.trained import derived
from recbole_cdr_curio.serving import export, folder
from recbole_cdr_curio.serving.served import Served
from tests.serving.exports import COLUMNS, as_history, contents, exported, read_lists
from tests.support import generate, prepare, write_pair, write_single

COLD = {"cross_domain": {"split": "cold_start"}}
FRAMES = generate().frames


def ndcg_and_recall(lists, truth):
    """By pandas alone."""
    hits = lists.merge(truth, on=["user", "item"])
    wanted = truth.groupby("user").size()
    gain = (1 / np.log2(hits["rank"] + 1)).groupby(hits["user"]).sum()
    ideal = wanted.map(lambda n: (1 / np.log2(np.arange(min(n, 10)) + 2)).sum())
    recall = hits.groupby("user").size() / wanted
    return (gain / ideal).fillna(0).mean(), recall.fillna(0).mean()


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        *((model, {}) for model in ("GraphBridge", "CdRF", "DisenCDR", "CoNet")),
        ("CDRIB", COLD | {"cross_domain.blend": "auto", "rerank": {"method": "adaptive"}}),
        ("LightGCN", COLD | {"rerank": {"method": "mmr"}}),
    ],
)
def test_lists_as_evaluated_give_the_evaluators_figures(pair, model, settings):
    run, _ = exported(model, pair, settings, as_evaluated=True, metric_decimal_place=8)
    result, test = run.result(), pd.DataFrame(run.pairs("test"), columns=["user", "token"])
    test[["role", "item"]] = test["token"].str.split(":", expand=True)

    for role, truth in test.groupby("role"):
        assert main(["recommend", "export", "--domain", role, "--out", "lists.csv"]) == 0
        lists = read_lists("lists.csv")
        assert list(lists) == COLUMNS
        assert (lists.groupby("user")["score"].diff().dropna() <= 0).all()
        expected = result[f"{role}_ndcg@10"], result[f"{role}_recall@10"]
        assert ndcg_and_recall(lists, truth) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        *((model.__name__, {}) for model in registry.BUILT_IN_MODELS if not model.reads_products),
        ("DisenCDR", {"cross_domain": {"split": "cold_start", "overlap_ratio": 0.5}}),
        ("BPR", {"cross_domain": {"train_on": "target", "blend": "auto"}}),
        ("IFMF", {"sampled_candidates": 20, "rerank": {"method": "adaptive"}}),
    ],
)
@pytest.mark.usefixtures("few_steps")
def test_a_refit_knows_every_row(pair, model, settings):
    _, recommender = exported(model, pair, settings)

    everyone = set(as_history(FRAMES)["user"])
    for name, frame in FRAMES.items():
        lists = recommender.recommend(k=1000, domain=name)
        unseen = {(user, item) for user in everyone for item in set(frame["item_id"])}
        unseen -= set(zip(frame["user_id"], frame["item_id"], strict=True))
        assert set(zip(lists["user"], lists["item"], strict=True)) == unseen
        assert set(lists["basis"]) == {"model"}


def test_a_refit_takes_the_best_epoch_and_trains_on_every_row(pair, monkeypatch):
    run = prepare("BPR", pair, epochs=8, stopping_step=1, learning_rate=0.5).fit()
    best, batches = torch.load(run.trainer.saved_model_file)["epoch"], []
    loss = type(run.model).calculate_loss
    monkeypatch.setattr(
        type(run.model), "calculate_loss", lambda m, b: batches.append(len(b)) or loss(m, b)
    )

    export(run.trainer.saved_model_file, "export")

    assert best < 7
    assert sum(batches) == (best + 1) * len(as_history(FRAMES))


def test_a_refit_keeps_what_validation_chose(pair):
    run, _ = exported("GraphBridge", pair, rerank={"method": "adaptive"})
    served, before = Served.of(folder.read(Path("export"))), derived(run.model).staged[0]

    assert torch.equal(served.scorer.chosen, run.model.chosen)
    for name, same in {"weights": True, "exposure": True, "shares": False}.items():
        key = f"tuning.target.{name}"
        assert torch.equal(served.stages.rerank_state[key], before.rerank_state[key]) == same


@pytest.mark.parametrize("as_evaluated", [False, True])
def test_a_source_that_was_not_evaluated_has_prices(pair, as_evaluated):
    rerank = {"method": "recency", "max_precision_loss": 0.3}
    exported(
        "IFMF", pair, {"cross_domain.evaluate": "target"}, rerank=rerank, as_evaluated=as_evaluated
    )

    stored = folder.read(Path("export"))
    source = stored.settings["domains"][0]
    shares = Served.of(stored).stages.rerank_state["tuning.source.shares"]
    assert shares[source["start"] : source["stop"]].sum() > 0 == shares[source["stop"] :].sum()


def test_an_export_outlives_its_data_and_its_checkpoint(tmp_path):
    plain = FRAMES["films"][["user_id", "item_id"]]  # CdRF's defaults must bend to this again
    for model in ("PopRec", "CdRF"):
        prepare(model, write_single(tmp_path / "data", plain)).fit()
    Path("data").rename("moved")
    assert main(["export", "saved", "--out", "e", "--data_path", "moved"]) == 0
    for gone in ("moved", "saved"):
        shutil.rmtree(gone)

    lists = Recommender.load("e").recommend("u1")

    assert lists["score"].tolist() == pytest.approx([1 / rank for rank in range(1, 11)])
    assert {Path(name).suffix for name in contents("e")} == {".json", ".safetensors"}


def test_a_model_with_no_dot_product_is_refused(pair):
    with pytest.raises(ConfigError, match="ItemKNN cannot be exported"):
        exported("ItemKNN", pair, epochs=1)
    assert not Path("export").exists()


@pytest.fixture
def own_models(monkeypatch):
    for name in ("MODELS", "MODEL_DEFAULTS"):
        monkeypatch.setitem(getattr(registry, name), "Own", {})


def test_a_registered_model_is_served_where_it_is_registered(pair, own_models):
    class Own(PopRec):
        def score(self, query):
            return -super().score(query)

    register_model(Own)
    _, recommender = exported("Own", pair)
    rarest = FRAMES["films"]["item_id"].value_counts().min()
    assert recommender.recommend("u20")["score"][0] == -rarest

    del registry.MODELS["Own"]
    with pytest.raises(DataError, match="register_model"):
        Recommender.load("export")


def test_a_model_that_keeps_more_than_its_state_dict_is_refused(pair, own_models):
    class Own(PopRec):
        def __init__(self, config, dataset):
            super().__init__(config, dataset)
            self.size = len(dataset.inter_feat)

        def score(self, query):
            return self.size * super().score(query)

    register_model(Own)
    with pytest.raises(ConfigError, match=r"Own cannot be exported.*inter_feat"):
        exported("Own", pair)


@pytest.mark.parametrize("name", [folder.MANIFEST, *folder.FILES])
@pytest.mark.parametrize("harm", ["truncate", "edit", "delete"])
def test_a_damaged_export_is_refused(bridge, name, harm):
    file = Path(shutil.copytree(bridge, "copy")) / name
    body = file.read_bytes()
    file.unlink()
    if harm != "delete":
        edited = body[:-20] + bytes([body[-20] ^ 1]) + body[-19:]
        file.write_bytes(edited if harm == "edit" else body[: len(body) // 2])

    with pytest.raises(DataError, match=r"truncated or edited|not an export"):
        Recommender.load("copy")


def test_a_newer_export_is_refused(bridge):
    manifest = Path(shutil.copytree(bridge, "copy")) / folder.MANIFEST
    manifest.write_text(json.dumps({"format": folder.FORMAT + 1}))
    with pytest.raises(DataError, match="newer"):
        Recommender.load("copy")


def test_only_an_export_is_replaced_and_never_by_halves(tmp_path, bridge, monkeypatch):
    frames = generate(n_users=50).frames
    checkpoint = prepare("PopRec", write_pair(tmp_path, frames)).fit().trainer.saved_model_file
    shutil.copytree(bridge, "old")
    Path("old/notes.txt").write_text("mine")
    for precious in ("old", "pair", "old/notes.txt"):
        with pytest.raises(DataError, match="new folder"):
            export(checkpoint, precious)
    Path("old/notes.txt").unlink()

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Path, "write_text", lambda *_, **__: 1 / 0)  # the manifest, written last
        export(checkpoint, "old")
    assert contents("old") == contents(bridge)

    export(checkpoint, "old")
    assert Recommender.load("old").recommend()["user"].nunique() == 50


def killed(model, data):
    def interrupt(epoch, score):
        raise KeyboardInterrupt

    run = prepare(model, data, epochs=5).build()
    with pytest.raises(KeyboardInterrupt):
        run.trainer.fit(run.train, run.valid, callback_fn=interrupt)
    return run


@pytest.mark.parametrize("model", ["CMF", "BPR"])
def test_only_a_finished_run_is_exported(pair, model):
    good, _ = exported("PopRec", pair)
    before, run = contents("export"), killed(model, pair)

    with pytest.raises(
        DataError, match=f"did not finish.*{Path(good.trainer.saved_model_file).name}"
    ):
        export("saved", "export")
    with pytest.raises(DataError, match="did not finish"):
        export(run.trainer.saved_model_file, "export")
    assert contents("export") == before

    run.trainer.resume_checkpoint(run.trainer.saved_model_file)
    run.trainer.fit(run.train, run.valid)
    assert model in export("saved", "export")


def test_runs_on_several_data_sets_are_listed_and_none_is_taken(pair, tmp_path):
    for data in (pair, write_single(tmp_path, FRAMES["films"])):
        prepare("PopRec", data).fit()
    with pytest.raises(DataError, match=r'several data sets.*on "single".*on "pair"'):
        export("saved", "export")


def test_export_works_from_another_folder_and_leaves_nothing_there(tmp_path, monkeypatch):
    write_pair(Path("dataset"), FRAMES)
    prepare("CMF", dataset="pair", data_path="dataset").fit()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")

    assert main(["export", str(tmp_path / "saved"), "--out", str(tmp_path / "export")]) == 0
    assert not list(Path().iterdir())


def test_a_users_class_works_in_every_command_but_only_where_it_is_named(pair, capsys, monkeypatch):
    Path("mine.py").write_text(
        "from recbole_cdr_curio.model.poprec import PopRec\n"
        "open('imported', 'a').close()\n"
        "class Rarest(PopRec):\n"
        "    def score(self, query):\n"
        "        return -super().score(query)\n"
    )
    Path("best.yaml").write_text(yaml.safe_dump(pair | {"model": "mine.py:Rarest"}))
    assert main(["run", "--config_files", "best.yaml"]) == 0

    for words in (["export", "saved", "--out", "e"], ["recommend", "e", "--out", "lists.csv"]):
        monkeypatch.delitem(registry.MODELS, "Rarest")
        Path("imported").unlink(missing_ok=True)
        assert main(words) == 1
        assert "--model FILE.py:Rarest" in capsys.readouterr().err
        assert not Path("imported").exists()
        assert main([*words, "--model", "mine.py:Rarest"]) == 0
    assert read_lists("lists.csv")["score"].max() < 0
