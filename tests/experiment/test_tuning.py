import sys
from pathlib import Path

import pytest
import yaml
from recbole.quick_start import run_recbole

from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.experiment.training import Training
from tests.experiment.plans import MODELS, trainings


def tune(data, space, *flags, model="IFMF"):
    Path("space.yaml").write_text(space)
    where = ["--dataset", data["dataset"], "--data_path", data["data_path"]]
    return main(["tune", "--model", model, *where, "--space=space.yaml", "--out=best.yaml", *flags])


def best():
    return yaml.safe_load(Path("best.yaml").read_text())


def test_run_reproduces_the_best_trial_and_no_test_row_is_scored(single, monkeypatch):
    phases, evaluate = set(), Training.evaluate
    monkeypatch.setattr(Training, "evaluate", lambda *args: phases.add(args[2]) or evaluate(*args))
    fixed = ["--regularization=1e6", "--embedding_size=4", "--valid_metric=NDCG@10"]
    assert tune(single, "regularization: [1e5, 10]", *fixed) == 0
    assert phases == {"valid"}
    assert (best()["regularization"], best()["embedding_size"]) == (10, 4)
    score = run_recbole(config_file_list=["best.yaml"])["best_valid_score"]
    assert Path("best.yaml").read_text().startswith(f"# NDCG@10 on validation rows: {score},")


def test_an_interrupted_search_resumes_and_rerankers_share_a_model(single, monkeypatch):
    Path("mine.py").write_text(MODELS)
    space, flags = "rerank.beta: {low: 0, high: 1.0}", ["--rerank.method=unpopular", "--trials=4"]
    betas, score = [], Training.valid_score

    def interrupted_once(trained, config):
        betas.append(config["rerank_in_force"]["beta"])
        if len(betas) == 4:
            raise KeyboardInterrupt
        return score(trained, config)

    monkeypatch.setattr(Training, "valid_score", interrupted_once)
    assert tune(single, space, *flags, model="mine.py:Counted") == 130
    assert tune(single, space, *flags, model="mine.py:Counted") == 0
    assert "4 finished, 0 failed" in Path("best.yaml").read_text()
    assert (len(betas), len(set(betas)), betas[4], trainings()) == (6, 5, betas[3], 2)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ("", "empty"),
        ("regularisation: [1]", 'Did you mean "regularization"'),
        ("regularization: 3", "takes a list"),
        ("regularization: {low: 0, high: 1.0, log: true}", "Bad range"),
        ("rerank.beta: {low: 0, high: 2.0}", "rerank.beta"),
        ("cross_domain.seed: [1, 2]", "cannot be tuned"),
    ],
)
def test_a_bad_space_is_refused(single, capsys, space, message):
    assert tune(single, space) == 1
    assert message in capsys.readouterr().err
    assert not Path("best.yaml.trials").exists()


def test_a_script_may_import_a_broken_ray_but_not_use_it(monkeypatch, capsys):
    for name in ("ray", "ray.tune", "ray.tune.schedulers"):
        monkeypatch.setitem(sys.modules, name, None)
    Path("hyper.py").write_text(
        "import ray\nfrom ray import tune\nfrom ray.tune.schedulers import ASHAScheduler\n"
        "tune.report(score=1)\nprint('imported')\nray.init()"
    )
    assert main(["script", "hyper.py"]) == 1
    printed = capsys.readouterr()
    assert "imported" in printed.out and "Ray cannot be imported" in printed.err
