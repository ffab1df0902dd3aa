"""The blend and the re-ranker, around any model."""

import numpy as np
import pandas as pd
import pytest
import torch
from recbole.quick_start import load_data_and_model
from recbole.trainer import Trainer
from recbole.utils.case_study import full_sort_scores, full_sort_topk

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.data.layout import write_table
from recbole_cdr_curio.plugin import trained
from recbole_cdr_curio.rerank.methods import METHODS
from tests.support import generate, prepare, write_pair, write_single

SECM = {"rerank": {"method": "secm", "beta": 0.6}}
SEQUENTIAL = {
    "train_neg_sample_args": None,
    "MAX_ITEM_LIST_LENGTH": 4,
    "load_col": {"inter": ["user_id", "item_id", "timestamp"]},
}
RERANKERS = [method for method in METHODS if method != "none"]


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    return write_single(tmp_path_factory.mktemp("data"), generate().frames["films"])


def base_of(result):
    return {key.removeprefix("base_"): result[key] for key in result if key.startswith("base_")}


@pytest.mark.parametrize("model", ["BPR", "LightGCN", "EASE", "SASRec", "CDRIB", "DisenCDR"])
@pytest.mark.parametrize("candidates", [None, 30])
@pytest.mark.usefixtures("few_steps")
def test_reranking_leaves_the_base_model_as_it_would_be(pair, single, model, candidates):
    data = pair if "CDR" in model else single | (SEQUENTIAL if model == "SASRec" else {})
    alone = prepare(model, data, sampled_candidates=candidates).fit()
    reranked = prepare(model, data, SECM, sampled_candidates=candidates).fit()
    result = reranked.result()

    assert base_of(reranked.valid_result) == pytest.approx(dict(alone.valid_result))
    assert base_of(result) == pytest.approx(dict(alone.result()))
    assert result["ndcg@10"] != result["base_ndcg@10"]


def test_reranking_takes_recboles_own_sampled_candidates(single):
    settings = {"eval_args": {"mode": "uni9"}, "topk": [1, 10]}
    result = prepare("BPR", single, SECM, settings).fit().result()
    assert result["hit@10"] == result["base_hit@10"] == 1
    assert result["hit@1"] != result["base_hit@1"]


@pytest.mark.parametrize("method", RERANKERS)
def test_every_method_reorders_unmasked_candidates_for_cold_users(pair, method):
    block = {"method": method, "candidates": 20, "exposure": 2}
    run = prepare("IFMF", pair, rerank=block, cross_domain={"split": "cold_start"}).fit()
    users = np.unique(run.split.test.user)
    after = full_sort_topk(users, run.model, run.test, 20).indices
    run.config["rerank"] = None
    before = full_sort_topk(users, run.model, run.test, 20).indices

    assert torch.equal(after.sort().values, before.sort().values)
    assert not torch.equal(after, before)


def test_strength_zero_is_the_base_model(single):
    result = prepare("ItemKNN", single, rerank={"method": "secm", "beta": 0}).fit().result()
    assert base_of(result).items() <= result.items()


@pytest.mark.parametrize("model", ["BPR", "SASRec"])
def test_a_checkpoint_trained_without_the_stage_can_be_reranked(single, model):
    data = single | (SEQUENTIAL if model == "SASRec" else {})
    path = prepare(model, data).fit().trainer.saved_model_file
    staged = prepare(model, data, SECM).fit()
    expected = staged.result()

    config, loaded, *_, test = load_data_and_model(path)
    config["rerank"] = SECM["rerank"]

    assert Trainer(config, loaded).evaluate(test, load_best_model=False) == expected
    assert (
        prepare(model, data, SECM).build().trainer.evaluate(staged.test, model_file=path)
        == expected
    )
    lists = [
        full_sort_topk([1, 2], m, t, 5).indices
        for m, t in [(loaded, test), (staged.model, staged.test)]
    ]
    assert torch.equal(*lists)


def test_the_checkpoint_holds_the_calibration(pair, monkeypatch):
    run = prepare("IFMF", pair, rerank={"method": "adaptive"}, cross_domain={"blend": "auto"}).fit()
    expected = run.result()
    monkeypatch.delattr(trained, "calibrate")

    config, model, *_, test = load_data_and_model(run.trainer.saved_model_file)

    assert Trainer(config, model).evaluate(test, load_best_model=False) == expected


@pytest.mark.usefixtures("few_steps")
def test_editing_test_rows_changes_no_curve_price_or_weight(tmp_path):
    def state(seed):
        frames = {}
        for domain, rows in generate().frames.items():
            place = rows.groupby("user_id").cumcount()
            test = rows[place > 7].sample(100, random_state=seed)
            frames[domain] = {"train": rows[place < 7], "valid": rows[place == 7], "test": test}
        settings = {"rerank": {"method": "secm", "exposure": 4, "max_precision_loss": 0.05}}
        run = prepare(
            "IFMF",
            write_pair(tmp_path / str(seed), frames),
            settings,
            cross_domain={"blend": "auto"},
        )
        return trained.derived(run.fit().model).calibration["packed"][1]

    torch.testing.assert_close(state(1), state(2), rtol=0, atol=0, equal_nan=True)


def test_data_with_no_ratings_or_times_is_reranked_with_what_there_is(tmp_path):
    data = write_single(tmp_path, generate().frames["films"][["user_id", "item_id"]])
    result = prepare("CdRF", data, rerank={"beta": 0.6}).fit().result()
    assert result["ndcg@10"] != result["base_ndcg@10"]
    with pytest.raises(ConfigError, match="needs ratings"):
        prepare("CdRF", data, rerank={"alpha": 0.5}).fit()


def test_a_model_with_a_dataset_class_of_its_own_refuses_the_stage(single):
    sampling = {"train_neg_sample_args": {"distribution": "uniform"}, "metrics": ["MRR"]}
    with pytest.raises(ConfigError, match="class of its own"):
        prepare(
            "DIEN",
            single,
            SEQUENTIAL,
            sampling,
            SECM,
            eval_args={"split": {"LS": "valid_and_test"}, "order": "TO"},
        )


def test_peers_come_from_the_net_file(tmp_path):
    data = write_single(tmp_path, generate().frames["films"])
    links = pd.DataFrame({"source_id": ["u1", "u1", "u2"], "target_id": ["u2", "nobody", "u3"]})
    write_table(tmp_path / "single" / "single.net", links)
    split = prepare("CdRF", data).split
    assert split.raw_users[split.links].tolist() == [["u1", "u2"], ["u2", "u3"]]


def test_the_blend_runs_from_the_model_to_graphbridge(pair):
    def result(model, blend):
        return prepare(model, pair, cross_domain={"blend": blend}).fit().result()

    assert result("BPR", 0.0) == result("BPR", None)
    assert result("BPR", 1.0) == result("GraphBridge", None)


def test_the_blend_is_a_mix_of_two_distributions(pair):
    run = prepare("IFMF", pair, cross_domain={"split": "cold_start", "blend": 0.3}).fit()
    users = np.unique(run.split.test.within(run.split.domains[1]).user)
    blended = full_sort_scores(users, run.model, run.test)
    bridge = prepare("GraphBridge", pair, cross_domain={"split": "cold_start"}).fit()
    bridged = full_sort_scores(users, bridge.model, bridge.test).clamp(min=0)
    run.config["cross_domain"]["blend"] = None
    own = full_sort_scores(users, run.model, run.test).softmax(dim=1)

    expected = 0.7 * own + 0.3 * bridged / bridged.sum(dim=1, keepdim=True)
    torch.testing.assert_close(blended.clamp(min=0), expected)


def test_an_automatic_blend_rescues_an_untrained_model(pair):
    settings = {"epochs": 1, "learning_rate": 0}
    alone = prepare("BPR", pair, settings).fit().result()
    blended = prepare("BPR", pair, settings, cross_domain={"blend": "auto"}).fit().result()
    assert blended["ndcg@10"] > 2 * alone["ndcg@10"]


@pytest.mark.parametrize(
    "settings", [{"metrics": ["MRR", "ILS"]}, {"rerank": {"method": "secm", "exposure": 4}}]
)
def test_what_needs_real_lists_is_refused_in_sampled_evaluation(pair, settings):
    with pytest.raises(ConfigError, match="needs real lists"):
        prepare("IFMF", pair, settings, sampled_candidates=20)
