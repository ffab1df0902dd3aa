import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from recbole.quick_start import load_data_and_model, run_recbole
from recbole.trainer import Trainer

from recbole_cdr_curio.cli.main import main
from tests.support import generate, prepare, write_pair

ROOT = Path(__file__).parents[2]


def flags(data):
    return ["--dataset", data["dataset"], "--data_path", data["data_path"], "--show_progress=False"]


def test_run_ends_in_a_table_of_both_directions(pair, capsys):
    Path("a.yaml").write_text("topk: [5]")
    Path("b.yaml").write_text("metrics: [Hit]")
    words = ["--model", "CdRF", "--config_files", "a.yaml b.yaml", "--rerank.beta=0.5"]
    assert main(["run", *words, *flags(pair)]) == 0

    expected = prepare("CdRF", pair, topk=5, rerank={"beta": 0.5}).fit().result()
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    hit, before = expected["target_hit@5"], expected["base_source_hit@5"]
    assert ["films", "CdRF", "140", str(round(140 * hit)), f"{hit:.4f}"] in lines
    assert [
        "books",
        "before",
        "re-ranking",
        "140",
        str(round(140 * before)),
        f"{before:.4f}",
    ] in lines


def test_a_second_flag_adds_config_files(pair, capsys):
    Path("a.yaml").write_text("{topk: [5], metrics: [Recall]}")
    Path("b.yaml").write_text("metrics: [Hit]")
    files = ["--config_files", "a.yaml", "--config_files", "b.yaml"]
    assert main(["run", "--model", "PopRec", *files, *flags(pair)]) == 0
    printed = capsys.readouterr().out.lower()
    assert "hit@5" in printed and "recall" not in printed


@pytest.mark.parametrize("on_terminal", [False, True])
def test_from_python_bars_are_drawn_on_a_terminal_alone(pair, capsys, monkeypatch, on_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    run_recbole("CMF", config_dict=pair | {"epochs": 1})
    assert ("%|" in capsys.readouterr().err) == on_terminal


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--config_files", "missing.yaml"], "missing.yaml"),
        (["--config_files", "broken.yaml"], "broken.yaml is not valid YAML"),
        (["--dataset", "nowhere"], "nowhere"),
        (["--dataset", "game-video-cold"], "data get game-video-cold"),
        (["--source_domain.dataset=music"], "no folder"),
        (["--source_dataset=music"], "no folder"),
        (["--model", "CDRBI"], 'Did you mean "CDRIB"'),
        (["--colour=red"], 'Unknown setting "colour"'),
        (["--epochs", "3"], "--key=value"),
        (["--metrics=['Accuracy']"], "no metric named 'Accuracy'"),
        (["--model", "CDRIB", "--dataset", "ml-100k"], "has one domain"),
        (["--cross_domain.split=cold_start", "--cross_domain.cold_ratio=0.01"], "part empty"),
        (["--eval_args.split={'RS':[8,2]}"], "three shares"),
        (
            ["--model", "CDRIB", "--embedding_size=4096", "--n_layers=64"],
            "GB. Lower embedding_size",
        ),
        (["--model", "CDRIB", "--learning_rate=1e30"], "Training loss is"),
    ],
)
def test_bad_input_gets_one_line_and_a_failing_exit(pair, capsys, words, cause):
    Path("broken.yaml").write_text("a: [")
    assert main(["run", "--model", "PopRec", *flags(pair), "--state=critical", *words]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_wrong_separator_names_the_file_and_the_cause(tmp_path, capsys):
    data = write_pair(tmp_path, generate().frames)
    path = tmp_path / "pair" / "films" / "films.inter"
    path.write_text(path.read_text().replace("\t", ","))
    assert main(["run", "--model", "BPR", *flags(data), "--state=critical"]) == 1
    assert "films.inter: its fields are separated by ','" in capsys.readouterr().err


def test_script_runs_a_recbole_script_with_its_own_arguments(pair, capsys, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("mine.py").write_text(
        "from recbole.quick_start import run_recbole\n"
        "if __name__ == '__main__':\n"
        "    print(sorted(run_recbole('PopRec', 'pair')['test_result'])[0])\n"
    )
    assert main(["script", "mine.py", f"--data_path={pair['data_path']}", "--topk=3"]) == 0
    assert capsys.readouterr().out.strip() == "hit@3"


def test_two_processes_train_as_well_as_one(pair, model="CDRIB"):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = str(listener.getsockname()[1])
    command = [sys.executable, ROOT / "run_recbole.py", "--model", model, *flags(pair)]
    command += ["--nproc", "2", "--ip", "127.0.0.1", "--port", port, "--use_gpu=False"]
    loopback = {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    subprocess.run([*command, "--epochs=6"], check=True, timeout=200, env=os.environ | loopback)

    (path,) = Path("saved").iterdir()
    config, trained, *_, test = load_data_and_model(path)  # which refuses any other split
    together = Trainer(config, trained).evaluate(test, load_best_model=False)
    alone = prepare(model, pair, epochs=6).fit().result()
    popularity = prepare("PopRec", pair).fit().result()
    assert together["hit@10"] == pytest.approx(alone["hit@10"], abs=0.08)
    assert together["hit@10"] > popularity["hit@10"] + 0.15


def test_an_unforeseen_error_is_one_line_and_a_log(pair, capsys, monkeypatch, tmp_path):
    def full_disk(*args, **kwargs):
        raise RuntimeError("unexpected pos 704 vs 598")

    monkeypatch.setattr("torch.save", full_disk)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert main(["run", "--model", "PopRec", *flags(pair), "--state=critical"]) == 1

    (line,), (log,) = capsys.readouterr().err.splitlines(), tmp_path.glob("*.log")
    assert line == f"error: RuntimeError: unexpected pos 704 vs 598 (The rest is in {log}.)"
    assert "full_disk" in log.read_text()


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("cli.main", {"numpy", "pandas", "pydantic"}),
        ("data.importing", {"pydantic", "scipy.sparse", "torch"}),
    ],
)
def test_a_command_loads_no_more_than_it_needs(module, heavy):
    code = f"import sys, recbole_cdr_curio.{module}; assert not {heavy} & {{*sys.modules}}"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_children_of_a_script_have_the_plugin_before_its_imports():
    Path("parent.py").write_text(
        "import multiprocessing, sys\n"
        "assert 'recbole_cdr_curio' in sys.modules\n"
        "if __name__ == '__main__':\n"
        "    child = multiprocessing.get_context('spawn').Process()\n"
        "    child.start(), child.join(), sys.exit(child.exitcode)\n"
    )
    code = "from recbole_cdr_curio.cli.main import main; main(['script', 'parent.py'])"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
