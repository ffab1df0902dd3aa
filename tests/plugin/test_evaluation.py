import numpy as np
import pytest
import torch
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import InputType
from recbole.utils.case_study import full_sort_scores, full_sort_topk

from recbole_cdr_curio import register_model
from recbole_cdr_curio.core import topk
from recbole_cdr_curio.evaluation.held_out import held_out
from tests.support import generate, prepare, write_pair, write_single

STOCK_METRICS = [
    *("Hit", "MRR", "NDCG", "Recall", "Precision", "MAP", "GAUC"),
    *("ItemCoverage", "GiniIndex", "AveragePopularity", "TailPercentage", "ShannonEntropy"),
]


@register_model
class Constant(GeneralRecommender):
    """Scores every pair 0, and notes which pairs it was asked about."""

    input_type = InputType.PAIRWISE

    def __init__(self, config, dataset):
        super().__init__(config, dataset)
        self.weight, self.asked = torch.nn.Parameter(torch.zeros(1)), []

    def calculate_loss(self, interaction):
        return self.weight.sum() * 0

    def predict(self, interaction):
        self.asked.append(torch.stack([interaction["user_id"], interaction["item_id"]]).cpu())
        return torch.zeros(len(interaction))


def asked_about(run, loader):
    run.model.asked.clear()
    run.trainer.evaluate(loader, load_best_model=False)
    return torch.cat(run.model.asked, dim=1)


@pytest.mark.parametrize("model", ["BPR", "LightGCN", "EASE", "ItemKNN", "NeuMF", "MultiVAE"])
@pytest.mark.parametrize(("split", "candidates"), [("overlap", None), ("cold_start", 20)])
def test_recboles_general_models_run_on_our_splits(pair, model, split, candidates):
    settings = {"cross_domain": {"split": split}, "sampled_candidates": candidates}
    run = prepare(model, pair, settings, epochs=1).fit()
    assert run.pairs("test") == prepare("CDRIB", pair, settings).pairs("test")
    assert 0 < run.result()["target_hit@10"] < 1


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("BPR", {}),
        ("EASE", {}),
        ("NeuMF", {"metrics": ["Hit", "NDCG", "MRR"]}),
        ("BPR", {"eval_args": {"mode": "uni20"}, "metrics": ["Hit", "NDCG", "MRR"]}),
        ("SASRec", {"train_neg_sample_args": None, "MAX_ITEM_LIST_LENGTH": 4}),
    ],
)
def test_our_evaluator_gives_recboles_own_figures(tmp_path, model, settings):
    data = write_single(tmp_path, generate().frames["films"])
    loaded = {"load_col": {"inter": ["user_id", "item_id", "timestamp"]}}
    run = prepare(model, data, loaded, {"metrics": STOCK_METRICS, "topk": [3, 10]}, settings).fit()
    np.random.seed(0)
    stock = run.result()
    assert not hasattr(run.trainer, "evaluation")

    run.config["metrics"] = [*run.config["metrics"], "FullMRR"]
    np.random.seed(0)
    ours = run.result()

    assert ours.pop("fullmrr") > stock["mrr@10"]
    assert ours == pytest.approx(dict(stock), abs=1e-4)


@pytest.mark.parametrize("model", ["BPR", "CDRIB"])
def test_full_ranking_equals_a_plain_loop_over_each_domain(pair, model):
    run = prepare(model, pair, metrics=["Recall", "MRR", "FullMRR"], metric_decimal_place=8).fit()
    result, split = run.result(), run.split

    for domain in split.domains:
        test, recalls, ranks = split.test.within(domain), [], []
        for user in np.unique(test.user):
            asked = Interaction({"user_id": torch.tensor([user])}).to(run.config["device"])
            scores = run.model.full_sort_predict(asked).tolist()
            seen = {i for part in (split.train, split.valid) for i in part.item[part.user == user]}
            unseen = [item for item in range(domain.start, domain.stop) if item not in seen]
            ranking = sorted(unseen, key=lambda item: -scores[item])
            places = [ranking.index(item) for item in test.item[test.user == user]]
            recalls.append(np.mean([place < 10 for place in places]))
            ranks.append(1 + min(places))
        assert result[f"{domain.role}_recall@10"] == pytest.approx(np.mean(recalls))
        assert result[f"{domain.role}_fullmrr"] == pytest.approx(np.mean(1 / np.array(ranks)))


def test_a_constant_scorer_gets_what_popularity_gets(tmp_path):
    frames = {name: rows[["user_id", "item_id"]] for name, rows in generate().frames.items()}
    data = write_pair(tmp_path, frames) | {"sampled_candidates": 39}
    assert prepare("Constant", data).fit().result() == prepare("PopRec", data).fit().result()


def test_candidates_depend_on_the_splits_seed_alone(pair):
    first = prepare("Constant", pair, sampled_candidates=15).build()
    other = prepare("Constant", pair, sampled_candidates=15, seed=9, eval_batch_size=7).fit()
    moved = prepare("Constant", pair, sampled_candidates=15, cross_domain={"seed": 1}).build()
    expected = asked_about(first, first.test)

    assert torch.equal(asked_about(first, first.test), expected)
    assert torch.equal(asked_about(other, other.test), expected)
    assert not torch.equal(asked_about(moved, moved.test), expected)


def test_a_test_row_meets_only_unowned_items_of_its_domain(pair):
    run = prepare("Constant", pair, sampled_candidates=15).build()
    users, items = asked_about(run, run.test).view(2, -1, 16).numpy()
    owned = run.split.matrix(run.split.rows).toarray()

    assert (owned[users, items].sum(axis=1) == 1).all()
    assert (np.ptp(run.split.catalogue.domain_index(items), axis=1) == 0).all()


@pytest.mark.parametrize("candidates", [None, 1, 20])
@pytest.mark.parametrize("model", ["GraphBridge", "CdRF", "LightGCN"])
def test_figures_do_not_move_with_the_batch_size(pair, monkeypatch, model, candidates):
    def result():
        return (
            prepare(model, pair, sampled_candidates=candidates, hops=2, popularity_power=0)
            .fit()
            .result()
        )

    expected = result()
    monkeypatch.setattr(topk, "SCORES_PER_BATCH", 1000)
    assert result() == expected


@pytest.mark.parametrize("candidates", [None, 20])
def test_the_per_list_table_averages_to_the_headline(pair, candidates):
    metrics = ["Hit", "NDCG", "MRR", "Recall", "FullMRR"]
    run = prepare("IFMF", pair, metrics=metrics, sampled_candidates=candidates).fit()
    result = run.result()
    means = run.trainer.evaluation.per_list().drop(columns="user").groupby("domain").mean()

    assert len(means.columns) == len(metrics)
    for (role, key), mean in means.stack().items():
        assert result[f"{role}_{key}"] == pytest.approx(mean, abs=1e-4)


def test_validation_uses_a_fixed_sample_of_users_and_the_test_all(pair):
    run = prepare("PopRec", pair, max_valid_users=30).fit()
    assert run.trainer.evaluation.per_list().groupby("domain").size().tolist() == [30, 30]
    run.result()
    assert run.trainer.evaluation.per_list().groupby("domain").size().tolist() == [140, 140]


def test_validation_rows_join_the_history_except_where_the_user_is_cold(tmp_path):
    books, films = generate(in_one_domain=0).frames.values()
    place, cold = films.groupby("user_id").cumcount(), films["user_id"] == "u0"
    films = {
        "train": films[(place < 8) & ~cold],
        "valid": films[place == 8],
        "test": films[place == 9],
    }
    data = write_pair(tmp_path, {"books": books, "films": films}, cross_domain={})
    split = prepare("PopRec", data).split

    lengths = dict(zip(split.raw_users, split.histories("test").lengths, strict=True))
    assert (lengths["u0"], lengths["u1"]) == (10, 19)


def test_the_graph_is_encoded_once_an_evaluation(pair, monkeypatch):
    run = prepare("CDRIB", pair).fit()
    monkeypatch.setattr(topk, "SCORES_PER_BATCH", 1000)
    calls, embed = [], run.model.embed
    run.model.embed = lambda: calls.append(1) or embed()
    run.result()
    assert len(calls) == 1


@pytest.mark.parametrize("model", ["BPR", "CDRIB", "CdRF"])
@pytest.mark.parametrize("name", [None, "books"])
def test_case_study_gives_the_evaluators_lists(pair, model, name):
    run = prepare(model, pair, metrics=["MRR", "AD"]).fit()
    run.result()
    ranked = run.trainer.evaluation.by_domain[run.split.catalogue.domain_named(name)]
    users, lists = map(ranked.collected, ("rec.users", "rec.items"))

    top = full_sort_topk(users.tolist(), run.model, run.test, 10, domain=name)

    assert torch.equal(top.indices, lists)


def test_case_study_serves_a_user_with_no_test_rows(pair):
    run = prepare("CDRIB", pair).fit()
    source_only = run.dataset.token2id("user_id", ["u25"])
    scores = full_sort_scores(source_only, run.model, run.test)[0]
    assert scores.isfinite().nonzero()[:, 0].tolist() == list(
        range(run.split.domains[1].start, run.split.n_items)
    )


def test_eval_batch_size_bounds_a_batch_and_moves_no_figure(pair):
    usual, small = (prepare("IFMF", pair, given).fit() for given in ({}, {"eval_batch_size": 600}))
    assert small.result() == usual.result()
    parts = [held_out(run.split, "test")[1] for run in (usual, small)]
    assert [max(len(batch.query) for batch in each) for each in parts] == [140, 10]


def test_recboles_sampled_candidates_stay_the_same_for_our_models(tmp_path):
    data = write_single(tmp_path, generate().frames["films"])
    run = prepare("IFMF", data, eval_args={"mode": "uni20"}).fit()
    assert len({run.result()["ndcg@10"] for _ in range(3)}) == 1


def test_cmf_gives_auc_and_log_loss_on_labels(tmp_path):
    frames = generate(n_users=300, per_user=20).frames
    for rows in frames.values():
        is_favourite = rows.groupby("user_id").cumcount() < 10  # they come best first
        rows["rating"] = np.where(is_favourite, 5, 1)
    labelled = {"threshold": {"rating": 4}, "metrics": ["AUC", "LogLoss"], "epochs": 4}
    run = prepare("CMF", write_pair(tmp_path, frames), labelled, eval_args={"mode": "labeled"})
    result = run.fit().result()
    assert result["auc"] > 0.6
    assert result["logloss"] < np.log(2)
