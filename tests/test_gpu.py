"""On a GPU, every model, the evaluator and the stages agree with the CPU."""

import pytest
import torch
from recbole.quick_start import load_data_and_model
from recbole.trainer import Trainer
from recbole.utils.case_study import full_sort_topk

from benchmarks.plain import PLAIN
from recbole_cdr_curio import Recommender
from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.rerank.methods import METHODS
from tests.model.test_contract import MODELS, all_scores, pair  # noqa: F401
from tests.model.test_equations import fixed_noise  # noqa: F401
from tests.support import prepare

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

METRICS = ["Hit", "NDCG", "MRR", "GAUC", "FullMRR"]
LIST_METRICS = ["ILS", "InterListSimilarity", "Newness", "Serendipity", "ItemCoverage"]


def on_both(name, *layers):
    """Runs on the GPU and on the CPU, both with the weights that the GPU trained."""
    gpu = prepare(name, *layers, use_gpu=True).fit()
    cpu = prepare(name, *layers).build()
    cpu.trainer.saved_model_file = gpu.trainer.saved_model_file
    assert next(gpu.model.parameters()).is_cuda
    return gpu, cpu


@pytest.mark.parametrize("name", [*MODELS, "BPR", "EASE"])
@pytest.mark.parametrize("candidates", [None, 20])
def test_a_model_trained_on_the_gpu_ranks_as_on_the_cpu(pair, name, candidates):  # noqa: F811
    metrics = METRICS + ([] if candidates else LIST_METRICS)
    gpu, cpu = on_both(name, pair, {"sampled_candidates": candidates, "metrics": metrics})

    assert gpu.result() == pytest.approx(cpu.result(), abs=0.01)
    torch.testing.assert_close(
        all_scores(gpu.model).cpu(), all_scores(cpu.model), rtol=1e-3, atol=1e-4
    )


@pytest.mark.parametrize("method", METHODS)
def test_stages_calibrated_on_either_give_the_same_figures(pair, method):  # noqa: F811
    settings = {"rerank": {"method": method, "exposure": 2}, "cross_domain": {"blend": "auto"}}
    gpu, cpu = (prepare("IFMF", pair, settings, use_gpu=flag).fit() for flag in (True, False))
    assert gpu.result() == pytest.approx(cpu.result(), abs=0.02)

    _, model, *_, test = load_data_and_model(gpu.trainer.saved_model_file)
    lists = [
        full_sort_topk([1, 2], m, t, 5).indices for m, t in [(model, test), (gpu.model, gpu.test)]
    ]
    assert lists[0].is_cuda
    assert torch.equal(*lists)


@pytest.mark.parametrize("name", [*MODELS, "LightGCN", "EASE"])
def test_a_blended_run_reopens_on_the_gpu(pair, name):  # noqa: F811
    run = prepare(name, pair, {"cross_domain": {"blend": "auto"}}, use_gpu=True).fit()
    config, model, *_, test = load_data_and_model(run.trainer.saved_model_file)
    reopened = Trainer(config, model).evaluate(test, load_best_model=False)
    assert reopened == pytest.approx(run.result(), abs=0.01)


def test_fit_calibrates_a_blend(pair):  # noqa: F811
    data = ["--dataset", "pair", "--data_path", pair["data_path"]]
    settings = ["--model=CDRIB", "--epochs=2", "--cross_domain.blend=auto"]
    assert main(["fit", *data, *settings, "--out", "fitted"]) == 0
    assert len(Recommender.load("fitted").recommend(["u50"], k=5, domain="films")) == 5


@pytest.mark.parametrize("name", PLAIN)
def test_the_loss_equals_the_plain_transcription(pair, fixed_noise, name):  # noqa: F811
    run = prepare(name, pair, use_gpu=True, n_layers=2).build()
    model, batch = run.model.double(), next(iter(run.train)).to(run.config["device"])
    plain = PLAIN[name](model, run.config, fixed_noise).loss_terms(batch)
    torch.testing.assert_close(model.loss_terms(batch), plain, rtol=1e-4, atol=1e-6)
