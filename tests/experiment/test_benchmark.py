import json
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest

from recbole_cdr_curio.experiment import workers
from recbole_cdr_curio.experiment.plan import Plan
from tests.experiment.plans import MEASURES, MODELS, benchmark, results, trainings
from tests.support import generate, prepare, write_pair, write_single

pytestmark = pytest.mark.usefixtures("no_plots")
ROOT = Path(__file__).parents[2]
COUNTED = "mine.py:Counted"


def test_figures_are_those_of_the_ordinary_pipeline(pair):
    rerank = {"rerank.method": "secm", "rerank.beta": 0.5}
    models = [{"model": "BPR", "settings": rerank, "sweep": {"rerank.beta": [0.1, 0.5]}}]
    assert benchmark(pair, models=models, seeds=[7], settings={"epochs": 3}) == 0
    expected = prepare("BPR", pair, MEASURES, rerank, seed=7, epochs=3).fit().result()
    table = results().query("`rerank.beta` == 0.5 and rows == 'all'").set_index("domain")
    for role in ("source", "target"):
        assert table.loc[role, "ndcg@10"] == expected[f"{role}_ndcg@10"]


def test_the_seed_does_not_move_the_split_of_one_domain(single):
    assert benchmark(single, models=["PopRec", "BPR"], seeds=[1, 2]) == 0
    assert results().groupby("model")["ndcg@10"].nunique().to_dict() == {"PopRec": 1, "BPR": 2}
    assert sorted(path.name for path in Path().iterdir()) == ["data", "mine.py", "out", "plan.yaml"]


def test_a_model_may_have_seeds_of_its_own(single):
    assert benchmark(single, models=[{"model": "PopRec", "seeds": [3]}, "BPR"], seeds=[1, 2]) == 0
    assert results().groupby("model")["seed"].agg(set).to_dict() == {"PopRec": {3}, "BPR": {1, 2}}


def test_users_average_to_the_headline_with_and_without_twins(tmp_path):
    frames = generate(per_user=20).frames
    copies = frames["books"].query("item_id < 'b3'").assign(item_id=lambda f: "copy" + f["item_id"])
    data = write_pair(tmp_path, frames | {"films": pd.concat([frames["films"], copies])})
    assert benchmark(data, models=[COUNTED], settings={"sampled_candidates": 30}) == 0
    assert trainings() == 1
    users = pd.read_csv("out/per_user.csv.gz").query("domain == 'target'").groupby("table")
    headline = results().query("domain == 'target'").set_index("rows")["ndcg@10"]
    for rows, (_, each) in zip(["all", "without twins"], users, strict=True):
        mean = (each["ndcg@10"] * each["lists"]).sum() / each["lists"].sum()
        assert mean == pytest.approx(headline[rows], abs=1e-4)
    assert users["lists"].sum().diff().iloc[1] < 0


def test_only_what_changed_is_run_again(single, tmp_path):
    models = [
        {"model": COUNTED, "sweep": {"rerank.method": ["none", "random"]}},
        {"model": COUNTED, "label": "blended", "settings": {"cross_domain.blend": 0.5}},
    ]
    benchmark(single, models=models)
    assert (trainings(), results()["ndcg@10"].nunique()) == (1, 3)

    moved = single | {"data_path": str(shutil.copytree(single["data_path"], tmp_path / "moved"))}
    shutil.copytree("out/runs", "other/runs")
    assert benchmark(moved, "--use_gpu=False", models=models, out="other") == 0
    assert trainings() == 1
    assert results("other").equals(results())

    inter = Path(single["data_path"], "single/single.inter")
    cut_short = Path(f"out/runs/{results()['run'][0]}.parquet")
    changes = [
        lambda: cut_short.write_bytes(b"PAR1"),
        lambda: inter.write_text(inter.read_text().replace("u7\t", "u8\t", 1)),
        lambda: Path("mine.py").write_text(MODELS + "# edited"),
    ]
    for count, change in enumerate(changes, 2):
        change()
        benchmark(single, models=[COUNTED])
        assert trainings() == count
    benchmark(single, models=[COUNTED], settings={"cross_domain.seed": 5})
    assert trainings() == 5


def test_tuning_goes_by_validation_and_only_the_best_gets_every_seed(single):
    model = {"model": "IFMF", "tune": {"regularization": [1e6, 10], "embedding_size": [4]}}
    assert benchmark(single, models=[model], seeds=[1, 2]) == 0
    assert results()[["settings_tried", "chosen"]].to_numpy().tolist() == 2 * [
        [2, "regularization=10, embedding_size=4"]
    ]
    paths = list(Path("out/runs").glob("*.json"))
    assert len(paths) == 3
    for path in paths:
        if (record := json.loads(path.read_text()))["settings"]["regularization"] == 1e6:
            path.write_text(json.dumps(record | {"valid": 1.0}))
    assert benchmark(single, "--cached", models=[model], seeds=[1, 2]) == 1
    assert results()["chosen"][0].startswith("regularization=1000000")


def test_a_failure_is_recorded_and_tried_again(single):
    Path("broken").touch()
    assert benchmark(single, models=["mine.py:Raises", COUNTED]) == 1
    assert results()["model"].tolist() == ["Counted"]
    assert r"RuntimeError: \<b>no\</b> \| luck" in Path("out/tables.md").read_text()
    Path("broken").unlink()
    assert benchmark(single, models=["mine.py:Raises", COUNTED]) == 0
    assert (len(results()), trainings()) == (2, 1)


def test_a_worker_that_dies_takes_no_other_run_with_it(single, capfd):
    sweep = {"rerank.method": ["random"], "rerank.beta": [0.1, 0.2, 0.3]}
    models = ["mine.py:Dies", {"model": "mine.py:DiesReranking", "sweep": sweep}]
    assert benchmark(single, models=models, jobs=2) == 1
    assert results()["rerank.beta"].tolist() == [0.1, 0.3]
    assert Path("out/tables.md").read_text().count("worker process died") == 2
    lines = capfd.readouterr().err.splitlines()
    assert len(lines) == 3 and all(re.match("error: |.* failed: .*failures", e) for e in lines)
    assert "mine.py" in Path("out/logs/workers.log").read_text()


def test_a_worker_ends_when_the_command_is_killed(single, monkeypatch):
    """The worker is told that an idle process is its command, which saves starting a second one."""
    command = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
    monkeypatch.setattr(
        workers, "os", SimpleNamespace(environ=os.environ, getpid=lambda: command.pid)
    )

    def kill_once_it_trains():
        while not Path("worker").exists() and command.poll() is None:
            time.sleep(0.05)
        command.kill()

    with ThreadPoolExecutor() as pool:
        pool.submit(kill_once_it_trains)
        assert benchmark(single, models=["mine.py:Sleeps"], jobs=1) == 1
    command.wait()
    assert not psutil.pid_exists(int(Path("worker").read_text()))


def test_a_user_may_be_named_like_the_padding(tmp_path):
    films = generate().frames["films"]
    name = films["user_id"].iloc[0]
    tables = []
    for each in (name, "[PAD]"):
        data = write_single(tmp_path / str(len(tables)), films.replace({"user_id": {name: each}}))
        assert benchmark(data, models=["PopRec"]) == 0
        tables.append(pd.read_csv("out/per_user.csv.gz", index_col="user").loc[each].tolist())
    assert tables[0] == tables[1]


def test_a_dask_cluster_gives_the_same_figures(single):
    distributed = pytest.importorskip("distributed")
    plan = {"models": [COUNTED, "BPR"], "seeds": [1, 2]}
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    local |= {"processes": False, "protocol": "tcp://"}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        assert benchmark(single, **plan, scheduler=cluster.scheduler_address, out="dask") == 0
        assert cluster.scheduler.n_tasks == 4
    benchmark(single, **plan)
    assert results("dask")["ndcg@10"].equals(results()["ndcg@10"])


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ({"seed": [1]}, 'Did you mean "seeds"'),
        ({"models": []}, '"models"'),
        ({"models": ["PopRec", "CDRBI"]}, 'CDRBI on pair: Unknown model "CDRBI"'),
        ({"models": ["PopRec", "PopRec"]}, "listed twice"),
        ({"models": ["mine.py:Absent"]}, 'no RecBole model class named "Absent"'),
        ({"models": ["absent.py:Model"]}, "Cannot load the model"),
        ({"models": [{"model": "BPR", "settings": {"epohcs": 1}}]}, 'Did you mean "epochs"'),
        ({"models": [{"model": "BPR", "per_dataset": {"pear": {}}}]}, 'Did you mean "pair"'),
        ({"models": [COUNTED, {"model": "IFMF", "tune": {"iterations": [1, -1]}}]}, "iterations"),
        (
            {"models": [COUNTED, {"model": "BPR", "settings": {"sampled_candidates": 9}}]},
            "same test",
        ),
        ({"sweep": {"rerank.beta": [0.1, 2]}}, "rerank.beta"),
        ({"columns": ["NDCG@20"]}, 'Did you mean "ndcg@10"'),
        ({"reference": "Pop"}, "reference"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_runs(pair, capsys, plan, message):
    assert benchmark(pair, **{"models": [COUNTED]} | plan) == 1
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


def test_the_example_in_the_docs_beats_popularity(pair):
    text = (ROOT / "docs/adding-a-model.md").read_text()
    Path("cosine_mf.py").write_text(re.findall(r"```python\n(.*?)```", text, re.DOTALL)[0])
    Path("docs.yaml").write_text(re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)[0])
    models = [entry.model_dump() for entry in Plan.read(Path("docs.yaml")).models]
    assert benchmark(pair, models=models) == 0
    ndcg = results().groupby("model")["ndcg@10"].mean()
    assert ndcg["CosineMF"] > 1.5 * ndcg["PopRec"]


def test_the_ready_plans_can_be_read():
    plans = [Plan.read(path) for path in (ROOT / "properties/plans").glob("*.yaml")]
    assert "The curiosity experiments" in [plan.title for plan in plans]
