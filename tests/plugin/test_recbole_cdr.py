"""Config files in RecBole-CDR's format."""

import logging
from pathlib import Path

import pytest
from recbole.config import Config

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.data.layout import write_table
from tests.support import generate, prepare

COMMON = """
source_domain:
  dataset: books
  data_path: 'data/'
  USER_ID_FIELD: reader
  NEG_PREFIX: neg_
  load_col:
    inter: [reader, item_id, rating]
  user_inter_num_interval: "[3,inf)"
  val_interval:
    rating: "[2,inf)"
  drop_filter_field: True
target_domain:
  dataset: films
  data_path: 'data/'
  seq_separator: ","
  val_interval: ~
user_link_file_path: links/users.link
item_link_file_path: ~
train_epochs: ["BOTH:1"]
train_batch_size: 2048
learning_rate: 1e-3
neg_sampling:
  uniform: 2
eval_args:
  split: {'RS': [0.8, 0.1, 0.1]}
  split_valid: {'RS': [0.8, 0.2]}
  group_by: user
  order: RO
  mode: full
valid_metric: MRR@10
show_progress: False
"""
MODEL_FILES = {
    "CMF": ("alpha: 0.3\nlambda: 0\ngamma: 1e-2", {"alpha": 0.3, "lambda": 0, "gamma": 0.01}),
    "CoNet": ("reg_weight: 1e-1\nmlp_hidden_size: [16,8,4]", {"mlp_hidden_size": (16, 8, 4)}),
    "BiTGCF": (
        "lambda_source: 0.7\nlambda_target: 1\nconnect_way: concat\ndrop_rate: 0.3",
        {"lambda_source": 0.7, "connect_way": "concat"},
    ),
    "EMCDR": (
        "latent_factor_model: MF\nloss_type: CE\nsource_embedding_size: 8\n"
        "mapping_function: linear\noverlap_batch_size: 100\n"
        'train_epochs: ["SOURCE:2","TARGET:3","OVERLAP:1"]',
        {"loss_type": "MSE", "source_embedding_size": 8, "source_epochs": 2, "target_epochs": 3},
    ),
}


@pytest.fixture
def files():
    """The books' readers have ids of their own, and the domains' item ids collide."""
    frames = {
        name: frame.assign(item_id=frame["item_id"].str[1:])
        for name, frame in generate().frames.items()
    }
    frames["books"]["user_id"] = "reader-" + frames["books"]["user_id"]
    Path("data").mkdir()
    for name, frame in frames.items():
        write_table(Path(f"data/{name}/{name}.inter"), frame)
    books = Path("data/books/books.inter")
    books.write_text(books.read_text().replace("user_id", "reader"))
    Path("links").mkdir()
    links = "".join(f"reader-u{n}\tu{n}\n" for n in range(40, 100))
    Path("links/users.link").write_text("source_reader:token\ttarget_user_id:token\n" + links)
    Path("common.yaml").write_text(COMMON)
    return ["common.yaml"]


@pytest.mark.parametrize("name", MODEL_FILES)
def test_a_file_runs_unchanged(files, name, caplog, monkeypatch):
    text, expected = MODEL_FILES[name]
    Path("model.yaml").write_text(text)
    config = Config(name, config_file_list=[*files, "model.yaml"])
    monkeypatch.setattr("tests.support.Config", lambda **_: config)
    with caplog.at_level(logging.INFO):
        run = prepare(name).fit()

    assert expected.items() <= run.model.settings.model_dump().items()
    assert list(run.trainer.train_loss_dict) == [0]
    assert config["train_neg_sample_args"]["distribution"] == "uniform"
    assert config["train_neg_sample_args"]["sample_num"] == 2
    assert run.split.domain_counts.all(axis=1).sum() == 60
    assert "60 item ids occur in several domains; each is kept apart" in caplog.text
    assert "source_hit@10" not in run.result()


def test_later_layers_win_and_prefixed_keys_go_into_their_block(files):
    changes = {"epochs": 7, "source_dataset": "2020-10", "target_val_interval": {"rating": "[3,5]"}}
    config = Config("BPR", config_file_list=files, config_dict=changes)
    assert config["epochs"] == 7
    assert config["source_domain"]["dataset"] == "2020-10"
    assert config["target_domain"]["val_interval"] == {"rating": "[3,5]"}
    assert config["target_domain"]["dataset"] == "films"


def test_dynamic_negatives_are_drawn_in_every_phase(pair):
    sampling = {"popularity": 1, "dynamic": 3}
    run = prepare("EMCDR", pair, neg_sampling=sampling, epochs=1, steps_per_epoch=2).fit()
    assert run.config["train_neg_sample_args"]["candidate_num"] == 3
    assert run.model.progress.name == "OVERLAP"


@pytest.mark.parametrize(
    ("model", "key", "value"),
    [
        ("CMF", "train_epochs", ["SOURCE:3", "TARGET:3", "OVERLAP:3"]),
        ("CMF", "train_epochs", ["BOTH:many"]),
        ("CMF", "train_epochs", 300),
        ("EMCDR", "train_epochs", ["SOURCE:3", "TARGET:3"]),
        ("EMCDR", "train_epochs", ["OVERLAP:3", "SOURCE:3", "TARGET:3"]),
        ("CMF", "neg_sampling", {"uniform": 0}),
        ("CMF", "neg_sampling", {"hardest": 1}),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(pair, model, key, value):
    with pytest.raises(ConfigError, match=f'"{key}"'):
        Config(model, config_dict=pair | {key: value})
