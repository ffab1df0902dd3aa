import sys
from itertools import permutations
from pathlib import Path

import pytest
import yaml
from recbole.config import Config

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.model.cdrib import CDRIB
from recbole_cdr_curio.plugin.config.run_settings import settings_of
from recbole_cdr_curio.plugin.install import install

COLD = {"cross_domain.split": "cold_start"}


def config_of(model, data, files=(), **settings):
    paths = []
    for number, values in enumerate(files):
        paths.append(f"{number}.yaml")
        with open(paths[-1], "w") as file:  # noqa: PTH123
            yaml.safe_dump(values, file)
    return Config(model, config_file_list=paths, config_dict=data | settings)


def test_each_layer_overrides_the_one_below_key_by_key(pair, monkeypatch):
    files = [
        {"cross_domain": {"cold_ratio": 0.3, "seed": 1}, "rerank": {"alpha": 0.1, "beta": 0.1}},
        {"cross_domain": {"seed": 2}, "rerank.beta": 0.2, "embedding_size": 5},
    ]
    monkeypatch.setattr(sys, "argv", ["x", "--rerank.candidates=30", "--embedding_size=7"])
    config = config_of(
        "CdRF", pair, files, embedding_size=6, rerank={"candidates": 20, "window": 3}
    )

    assert config["embedding_size"] == 7
    block = config["cross_domain"]
    assert (block["split"], block["evaluate"], block["cold_ratio"], block["seed"]) == (
        "overlap",
        "both",
        0.3,
        2,
    )
    expected = {
        "method": "secm",
        "alpha": 0.1,
        "beta": 0.2,
        "candidates": 30,
        "window": 3,
        "peers": 50,
    }
    assert expected.items() <= config["rerank_in_force"].items()


@pytest.mark.parametrize("full", [{"eval_args": {"mode": "full"}}, {"eval_args.mode": "full"}])
def test_a_users_own_full_mode_turns_sampling_off(pair, full):
    assert config_of("PopRec", pair, [{"sampled_candidates": 99}])["sampled_candidates"] == 99
    assert (
        config_of("PopRec", pair | full, [{"sampled_candidates": 99}])["sampled_candidates"] is None
    )


def test_names_are_never_evaluated():
    values = {"dataset": "2020-10", "data_path": "1/2"}
    assert Config("BPR", config_dict=values)["data_path"] == "1/2/2020-10"
    assert values == {"dataset": "2020-10", "data_path": "1/2"}


def test_two_domains_need_no_dataset_name(pair):
    blocks = {
        f"{role}_domain": {"dataset": name, "data_path": pair["data_path"] + "/pair"}
        for role, name in [("source", "books"), ("target", "films")]
    }
    assert Config("CDRIB", config_dict=blocks)["dataset"] == "books-films"


def test_a_class_that_was_never_registered_has_its_parents_defaults(pair):
    class Mine(CDRIB):
        pass

    assert config_of(Mine, pair)["n_layers"] == config_of("CDRIB", pair)["n_layers"]


def test_installing_again_changes_nothing(pair):
    before = config_of("CdRF", pair).final_config_dict
    install()
    assert config_of("CdRF", pair).final_config_dict == before


def test_the_default_valid_metric_follows_topk(pair):
    assert config_of("PopRec", pair, topk=[5])["valid_metric"] == "mrr@5"
    rated = {"dataset": "ml-100k", "metrics": "RMSE", "eval_args.mode": "labeled"}
    config = config_of("RMF", rated)
    assert (config["valid_metric"], config["valid_metric_bigger"]) == ("rmse", False)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("CDRBI", {}, 'Unknown model "CDRBI". Did you mean "CDRIB"'),
        ("lightgcn", {}, 'Did you mean "LightGCN"'),
        ("CDRIB", {"droput": 0.1}, '"droput". Did you mean "dropout"'),
        ("BPR", {"cross_domian": {}}, 'Did you mean "cross_domain"'),
        ("BPR", {"cross_domain": {"splt": "given"}}, 'Did you mean "cross_domain.split"'),
        ("BPR", {"rerank.bta": 1}, 'Did you mean "rerank.beta"'),
        ("BPR", {"rerank": "secm"}, "takes a block"),
        ("BPR", {"source_domain": {"data_pth": "x"}}, 'Did you mean "data_path"'),
        ("CDRIB", {"dropout": 1.5}, 'Bad value 1.5 for "dropout"'),
        ("CDRIB", {"learning_rate": -1}, 'Bad value -1 for "learning_rate"'),
        ("BPR", {"cross_domain": {"cold_ratio": 2}}, '"cross_domain.cold_ratio"'),
        ("BPR", {"time_split": {"history": "most"}}, '"time_split.history"'),
        ("BPR", {"cross_domain": {"blend": True}}, '"cross_domain.blend"'),
        ("BPR", {"time_split.history": "2/0"}, "a fraction such as 2/3"),
        ("BPR", {"source_domain": {"additional_feat_suffix": ["x"]}}, "one domain only"),
        ("BPR", {"source_domain": {"unused_col": {"inter": ["x"]}}}, "both domains at once"),
        ("BPR", {"load_col": {"inter": None}}, "lists of fields"),
        ("BPR", {"sampled_candidates": 0}, '"sampled_candidates"'),
        ("BPR", {"valid_metric": "NDCG@7"}, 'Did you mean "ndcg@10"'),
        ("BPR", {"eval_args": {"mode": "pop100"}}, "sampled_candidates: N"),
        ("BPR", {"valid_metric": "target_hit@10", "cross_domain.evaluate": "target"}, '"hit@10"'),
        ("BPR", {"valid_metric": "source_hit@10", "cross_domain.train_on": "target"}, '"hit@10"'),
        ("BPR", {"topk": []}, '"topk"'),
        ("BPR", {"seed": -1}, '"seed"'),
        ("BPR", {"learning_rate": "1e-3x"}, '"learning_rate"'),
        ("BPR", {"eval_args.split": "{RS: [8,1,1]}"}, '"eval_args.split"'),
        ("BPR", {"eval_args.mode": "uni"}, '"eval_args.mode"'),
        ("BPR", {"eval_args.modes": "full"}, 'Did you mean "mode"'),
        ("CMF", {"train_neg_sample_args.sample_num": 0}, "sample_num"),
        ("CMF", {"train_neg_sample_args.dynamic": True}, "candidate_num"),
        ("IFMF", {"dataset": "ml-100k", "eval_args.mode": "labeled"}, "no lists to rank"),
        ("SASRec", {}, "one domain only, unless under calendar_split"),
        ("PopRec", {"topk": [10**9]}, "less than or equal to 10000"),
        ("CDRIB", {"embedding_size": 30_000}, '"embedding_size": Input should be less than'),
        ("CoNet", {"mlp_hidden_size": [8, 10**6]}, '"mlp_hidden_size"'),
        ("CDRIB", {"learner": "sparse_adam"}, "Set learner: adam"),
        ("CDRIB", {"worker": 2}, "Set worker: 0"),
        ("PopRec", {"eval_args.split": None}, '"eval_args.split"'),
        ("PopRec", {"eval_args.split": {"LS": "test"}}, "LS: test_only"),
        ("PopRec", COLD | {"eval_args.order": "TO"}, "eval_args.order cannot go with"),
        ("PopRec", COLD | {"eval_args.split": {"RS": [6, 2, 2]}}, "eval_args.split cannot go"),
        ("PopRec", {"time_split": {}, "eval_args.order": "RO"}, "cannot go with time_split"),
        ("PopRec", {"time_split": {}, "calendar_split": {}}, "keep one of them"),
        ("PopRec", {"calendar_split.test": "last May"}, "a date such as 2024-03-01"),
        ("PopRec", {"calendar_split.end": "60d"}, "give a date"),
        ("CDRIB", {"dataset": "ml-100k"}, 'cross-domain model, but "ml-100k" has one domain'),
    ],
)
def test_a_bad_setting_is_named_before_any_data_is_read(pair, model, settings, message):
    with pytest.raises(ConfigError, match=message):
        config_of(model, pair | settings)


@pytest.mark.parametrize("layer", ["dict", "command line", "file"])
def test_values_are_parsed_and_never_run(pair, monkeypatch, layer):
    code = "open('ran.txt','w').write('x')"
    monkeypatch.setattr(sys, "argv", ["x", *[f"--seed={code}"] * (layer == "command line")])
    with pytest.raises(ConfigError, match='"seed"'):
        config_of("PopRec", pair | {"seed": code} if layer == "dict" else pair, [{"seed": code}])
    assert not Path("ran.txt").exists()


def test_text_that_looks_like_a_sum_stays_text(pair):
    given = {"target_domain.name": "2024-25", "calendar_split.test": "2014-10-10", "topk": "[3]"}
    config = config_of("PopRec", pair | given, repeatable="false", learning_rate="1e-2")
    assert config["target_domain"]["name"] == "2024-25"
    assert config["calendar_split"] == {"test": "2014-10-10"}
    assert (config["topk"], config["repeatable"], config["learning_rate"]) == ([3], False, 0.01)


WAYS = {
    "calendar_split": {"calendar_split": {"test": 0.2}},
    "time_split": {"time_split": {"history": 0.5}},
    "cold_start": COLD,
    "next": {"cross_domain": {"split": "next"}},
    "overlap": {"eval_args": {"split": {"RS": [6, 2, 2]}, "order": "RO"}},
}


@pytest.mark.parametrize(("earlier", "later"), list(permutations(WAYS, 2)))
def test_a_later_layers_split_replaces_an_earlier_one(pair, earlier, later):
    config = config_of("PopRec", pair | WAYS[later], [WAYS[earlier]])
    assert settings_of(config).data.splitter == later
