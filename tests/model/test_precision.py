"""`enable_amp`. Where the processor has no bfloat16, torch emulates it for these tests."""

import pytest
import torch

from recbole_cdr_curio.model.parts import precision
from tests.support import generate, prepare, write_pair

LEARNERS = ["CDRIB", "DisenCDR", "CMF", "EMCDR", "CoNet", "DDTCDR", "PPGN", "BiTGCF"]


@pytest.fixture
def capable(monkeypatch):
    monkeypatch.setattr(precision, "has_bfloat16", lambda device: True)


def gradient(run):
    torch.manual_seed(0)
    with torch.autocast(run.config["device"].type, enabled=run.config["enable_amp"]):  # as RecBole
        losses = run.model.train().calculate_loss(run.batch)
    sum(losses).backward()
    return torch.cat([w.grad.flatten() for w in run.model.parameters() if w.grad is not None])


def gradients(model, data):
    runs = [prepare(model, data, enable_amp=on).build() for on in (False, True)]
    runs[0].batch = runs[1].batch = next(iter(runs[0].train)).to(runs[0].config["device"])
    return map(gradient, runs)


@pytest.mark.parametrize("model", LEARNERS)
def test_a_step_goes_the_same_way_in_fewer_digits(pair, model, capable):
    exact, rounded = gradients(model, pair)
    assert not torch.equal(exact, rounded)
    assert torch.cosine_similarity(exact, rounded, dim=0) > 0.99


def test_without_bfloat16_it_stays_in_float32(pair, monkeypatch):
    monkeypatch.setattr(precision, "has_bfloat16", lambda device: False)
    torch.testing.assert_close(*gradients("CDRIB", pair))


def test_cdrib_learns_as_well(tmp_path, capable):
    data = write_pair(tmp_path, generate(n_users=400).frames) | {"epochs": 4, "embedding_size": 16}
    exact, rounded = (prepare("CDRIB", data, enable_amp=on).fit().result() for on in (False, True))
    assert rounded["ndcg@10"] == pytest.approx(exact["ndcg@10"], rel=0.05)


def test_a_model_with_no_steps_is_unchanged(pair, capable):
    exact, asked = (prepare("GraphBridge", pair, enable_amp=on).fit() for on in (False, True))
    assert exact.result() == asked.result()
