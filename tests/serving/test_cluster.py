"""`recommend --scheduler`, with two workers on loopback."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from recbole_cdr_curio import Recommender
from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.serving import cluster, tables
from tests.serving.exports import as_history
from tests.support import generate

distributed = pytest.importorskip("distributed")


@pytest.fixture
def local(monkeypatch):
    monkeypatch.setattr(tables, "ROWS_PER_TABLE", 100)
    quiet = {"dashboard_address": None, "worker_dashboard_address": None}
    quiet["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    where = {"host": "127.0.0.1", "protocol": "tcp://", "processes": False}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **where, **quiet) as made:
        yield made


def recommend(export, local, *flags):
    address = local.scheduler_address
    return main(["recommend", str(export), "--out", "lists", "--scheduler", address, *flags])


def test_after_a_lost_worker_every_user_has_one_list(bridge, local, monkeypatch):
    write, written = cluster.write_lists, []

    def losing_a_worker(path, frames):
        written.append(path)
        if len(written) == 2:  # with the results that it holds, and the tasks that it has
            lost = next(iter(local.scheduler.workers))
            local.sync(local.scheduler.remove_worker, lost, stimulus_id="lost")
        return write(path, frames)

    monkeypatch.setattr(cluster, "write_lists", losing_a_worker)
    assert recommend(bridge, local) == 0

    assert len(local.scheduler.workers) == 1
    assert len(list(Path("lists").iterdir())) == len(written) == 16
    pd.testing.assert_frame_equal(pd.read_parquet("lists"), Recommender.load(bridge).recommend())
    assert not cluster._REQUESTS


def test_the_options_reach_the_workers_and_earlier_parts_go(bridge, local):
    assert recommend(bridge, local) == 0
    as_history(generate().frames, ["u50", "u51"], "new ").to_csv("history.csv", index=False)
    pd.DataFrame({"item": ["f1", "b2"]}).to_csv("block.csv", index=False)
    flags = ["--history", "history.csv", "--block", "block.csv", "--domain", "all", "--top", "30"]

    assert recommend(bridge, local, *flags) == 0

    expected = Recommender.load(bridge).recommend_from_history(
        "history.csv", 30, "all", block=["f1", "b2"]
    )
    pd.testing.assert_frame_equal(pd.read_parquet("lists"), expected)


def test_nothing_is_mixed_or_lost(bridge, local, monkeypatch, capsys):
    Path("lists").mkdir()
    Path("lists/notes.txt").write_text("mine")
    assert recommend(bridge, local) == 1
    assert "notes.txt is no part" in capsys.readouterr().err

    Path("lists/notes.txt").rename("lists/part-0.parquet")
    export, connect = Path(shutil.copytree(bridge, "export")), cluster.connect

    def replacing_the_export(address):
        (export / "export.json").write_text((export / "export.json").read_text() + " ")
        return connect(address)

    monkeypatch.setattr(cluster, "connect", replacing_the_export)
    assert recommend(export, local) == 1
    assert "another version" in capsys.readouterr().err
    assert [path.read_text() for path in Path("lists").iterdir()] == ["mine"]
