"""With none of our models, metrics or keys, the plugin only repairs."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from recbole.config import Config
from recbole.data import create_dataset
from recbole.utils import init_seed

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.data.layout import write_table
from recbole_cdr_curio.plugin.patching import PATCHED
from tests.support import generate, prepare, write_single

ROWS = generate(n_users=60, n_items=40).frames["films"]
TIMED = {"load_col": {"inter": ["user_id", "item_id", "timestamp"]}}
RUNS = [
    ("BPR", "odd", {"time_slot": 3, "rerank_k": 5, "my.key": 1}),
    ("BPR", "odd", {"eval_args": {"mode": "pop10", "order": "TO"}} | TIMED),
    ("LightGCN", "odd", {"metrics": ["MRR", "ItemCoverage", "AveragePopularity"]}),
    ("EASE", "odd", {}),
    ("FM", "plain", {"threshold": {"rating": 4}, "load_col": {"inter": "*"}}),
    ("Random", "odd", {"metrics": ["MRR", "ItemCoverage"], "eval_batch_size": 50}),
    ("NeuMF", "odd", {"user_inter_num_interval": "[5,inf)", "rm_dup_inter": "last"} | TIMED),
    ("GRU4Rec", "odd", {"train_neg_sample_args": None, "MAX_ITEM_LIST_LENGTH": 4} | TIMED),
]
# RecBole with the repairs that it cannot run without, and nothing else of the plugin.
BARE = """
import json, sys
from recbole_cdr_curio import startup
startup._install = lambda: None
from recbole_cdr_curio.plugin import repairs
repairs.install()
"""
RUN = """
import psutil
from recbole.config import Config
from recbole.quick_start import run_recbole
psutil.cpu_percent = lambda interval=None: 0.0
runs, sys.argv, outcomes = json.loads(sys.argv[1]), sys.argv[:1], []
for model, dataset, settings in runs:
    settings |= {"epochs": 1, "show_progress": False, "data_path": "data", "state": "error"}
    keys = sorted(Config(model, dataset, config_dict=dict(settings)).final_config_dict)
    outcomes.append([keys, run_recbole(model, dataset, config_dict=settings, saved=False)])
print(json.dumps(outcomes))
"""
EARLY_IMPORTS = """
from recbole.data import create_dataset, data_preparation
from recbole.utils import get_model, get_trainer, init_seed
from recbole.utils.case_study import full_sort_scores, full_sort_topk
import recbole_cdr_curio
from recbole.config import Config
config = Config("CdRF", "single", config_dict={"data_path": ".", "rerank": {"beta": 1}})
init_seed(0, True)
train, valid, test = data_preparation(config, create_dataset(config))
model = get_model("CdRF")(config, train.dataset)
get_trainer(config["MODEL_TYPE"], "CdRF")(config, model).fit(train, valid)
print(full_sort_topk([1, 2], model, test, 5, domain="target").indices.tolist())
"""


def python(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_the_same_files_keys_and_figures_as_without_the_plugin(capsys):
    rows = ROWS.assign(timestamp=ROWS["timestamp"] - 1_700_000_000)  # float32 tells these apart
    for name in ("plain", "odd"):
        write_single(Path("data"), rows, name)
    with Path("data/odd/odd.inter").open("a") as file:
        file.write("u1\tf2\t3\t5\tsurplus\n\tf3\t3\t6\nNA\tf1\tgood\t7\n")

    sys.argv.append(json.dumps(RUNS))
    exec(RUN, {"json": json, "sys": sys})

    assert json.loads(capsys.readouterr().out) == python(BARE + RUN, json.dumps(RUNS))


def test_the_order_of_imports_changes_nothing(tmp_path, capsys):
    write_single(tmp_path, ROWS)
    exec(EARLY_IMPORTS, {})
    assert json.loads(capsys.readouterr().out) == python(EARLY_IMPORTS)


@pytest.mark.parametrize("module", ["model.base", "plugin.checkpoints"])
def test_any_module_can_be_the_first_import(module):
    code = f"import recbole_cdr_curio.{module}, recbole.utils as u; u.get_model('CDRIB')"
    assert python(code + "; print(1)") == 1


def test_the_manual_lists_every_patch():
    page = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text(encoding="utf-8")
    assert set(PATCHED) <= set(re.findall(r"`([\w.]+)`", page))


def test_two_pre_split_files_load(tmp_path):
    for part, rows in {"train": ROWS[:300], "test": ROWS[300:]}.items():
        write_table(tmp_path / "two" / f"two.{part}.inter", rows)
    settings = {"data_path": str(tmp_path), "benchmark_filename": ["train", "test"]}
    assert list(map(len, create_dataset(Config("BPR", "two", None, settings)).build())) == [
        300,
        100,
    ]


def test_neumf_starts_from_bare_pretrained_weights(tmp_path):
    data = write_single(tmp_path, ROWS)
    weights = prepare("NeuMF", data).build().model.state_dict()
    half = weights["predict_layer.weight"].chunk(2, dim=1)[0]
    torch.save(weights | {"predict_layer.weight": half}, "weights.pth")
    paths = {"mf_pretrain_path": "weights.pth", "mlp_pretrain_path": "weights.pth"}

    model = prepare("NeuMF", data, paths, use_pretrain=True, seed=1).build().model

    assert torch.equal(model.user_mf_embedding.weight.cpu(), weights["user_mf_embedding.weight"])


def test_random_covers_the_catalogue_under_our_evaluator_too(tmp_path):
    data = write_single(tmp_path, generate().frames["films"])
    settings = {"metrics": ["MRR", "ItemCoverage", "AD"], "topk": 2, "eval_batch_size": 61}
    assert prepare("Random", data, settings).fit().result()["itemcoverage@2"] > 0.9


def test_a_near_miss_is_a_warning(tmp_path, caplog):
    prepare("BPR", write_single(tmp_path, ROWS), benchmark_filenames=["train", "valid", "test"])
    assert 'Did you mean "benchmark_filename"' in caplog.text


def test_repeated_rows_are_logged_here_and_left_out_wherever_we_evaluate(tmp_path, caplog):
    data = write_single(tmp_path, pd.concat([ROWS, ROWS]))
    prepare("BPR", data).fit()
    assert "held-out rows repeat" in caplog.text

    run = prepare("GraphBridge", data).fit()
    run.result()
    known = {*run.pairs("train"), *run.pairs("valid")}
    fair = {user for user, item in run.pairs("test") if (user, item) not in known}
    assert set(run.trainer.evaluation.per_list()["user"]) == fair != set(ROWS["user_id"])


@pytest.mark.parametrize("model", ["BPR", "SASRec", "GraphBridge"])
@pytest.mark.parametrize("how", [{"order": "TO"}, {"split": {"TS": [6, 2, 2]}}], ids=str)
def test_times_that_float32_cannot_tell_apart_keep_their_order(tmp_path, model, how):
    if "split" in how and (model == "SASRec" or sys.version_info >= (3, 12)):
        pytest.skip("RecBole has no such split")
    data = write_single(tmp_path, ROWS.sort_values("timestamp", ascending=False))
    config = Config(model, config_dict=data | {"eval_args": how})
    init_seed(0, True)
    split = create_dataset(config).build()[0].split

    last = pd.Series(split.train.time).groupby(split.train.user).max()
    for later in (split.valid, split.test):
        assert not (later.time < last.reindex(later.user).to_numpy()).any()


def test_labels_with_ranking_metrics_are_refused_before_training(tmp_path):
    labelled = {"threshold": {"rating": 3}, "eval_args": {"mode": "labeled"}, "metrics": ["NDCG"]}
    run = prepare("FM", write_single(tmp_path, ROWS), labelled).build()
    with pytest.raises(ConfigError, match="no lists to rank"):
        run.trainer.fit(run.train, run.valid)
    assert not run.trainer.train_loss_dict


def test_pre_split_sequences_may_call_their_items_anything(tmp_path):
    (tmp_path / "aug").mkdir()
    lines = "user_id:token\tsku_list:token_seq\tsku:token\nu1\ta b\tc\nu2\tb c\ta\n"
    for part in ("train", "valid", "test"):
        (tmp_path / "aug" / f"aug.{part}.inter").write_text(lines)
    fields = {"ITEM_ID_FIELD": "sku", "alias_of_item_id": ["sku_list"], "load_col": None}
    data = {"dataset": "aug", "data_path": str(tmp_path), "topk": 3}
    run = prepare("SASRec", data, fields, benchmark_filename=["train", "valid", "test"])
    assert run.fit().result()["hit@3"] == 1


def test_pre_split_files_may_link_items_that_have_no_rows(tmp_path):
    (tmp_path / "kg").mkdir()
    for part, rows in zip(
        ("train", "valid", "test"), np.array_split(np.arange(400), [320, 360]), strict=True
    ):
        write_table(
            tmp_path / "kg" / f"kg.{part}.inter", ROWS.sample(frac=1, random_state=0).iloc[rows]
        )
    triples = "".join(f"e{item}\tgenre\tg{item % 5}\n" for item in range(45))
    (tmp_path / "kg" / "kg.kg").write_text(
        "head_id:token\trelation_id:token\ttail_id:token\n" + triples
    )
    links = "".join(f"f{item}\te{item}\n" for item in range(45))
    (tmp_path / "kg" / "kg.link").write_text("item_id:token\tentity_id:token\n" + links)
    data = {
        "dataset": "kg",
        "data_path": str(tmp_path),
        "benchmark_filename": ["train", "valid", "test"],
    }
    assert prepare("CKE", data).dataset.item_num == 1 + ROWS["item_id"].nunique()
