import signal
import subprocess
import sys

import pytest

from recbole_cdr_curio.io import files
from recbole_cdr_curio.io.files import replacing_file, replacing_folder


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "old").write_text("old")
    return tmp_path / "set"


@pytest.mark.parametrize("one_call", [True, False])
def test_a_folder_is_replaced_whole_and_nothing_is_left_beside_it(folder, monkeypatch, one_call):
    if not one_call:
        monkeypatch.setattr(files, "_swap_at_once", lambda *_: False)
    with replacing_folder(folder) as draft:
        (draft / "new").write_text("new")
        assert contents(folder) == {"old": "old"}
    assert contents(folder) == {"new": "new"}
    assert list(folder.parent.iterdir()) == [folder]


def test_a_failed_write_keeps_the_old_folder_or_file(folder):
    with pytest.raises(KeyboardInterrupt), replacing_folder(folder) as draft:
        (draft / "new").write_text("half")
        raise KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt), replacing_file(folder / "old") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert contents(folder) == {"old": "old"}
    assert list(folder.parent.iterdir()) == [folder]


def test_without_replace_the_first_writer_wins(tmp_path):
    folder = tmp_path / "deep" / "set"
    with pytest.raises(FileExistsError), replacing_folder(folder, replace=False) as slow:
        (slow / "file").write_text("slow")
        with replacing_folder(folder, replace=False) as quick:
            (quick / "file").write_text("quick")
    assert contents(folder) == {"file": "quick"}


# Dies just before its nth operation on the file system.
KILLED_WRITER = """
import os, pathlib, runpy, signal, sys
replacing_folder = runpy.run_path(sys.argv[1])["replacing_folder"]
steps = iter(range(int(sys.argv[3])))
def count(event, _):
    if event.startswith(("open", "os.", "shutil.", "ctypes.")) and event != "os.kill":
        if next(steps, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
with replacing_folder(pathlib.Path(sys.argv[2])) as draft:
    (draft / "a").write_text("new")
    (draft / "b").write_text("new")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs an exchange of names in one call")
def test_a_kill_at_any_step_leaves_one_version_whole(folder):
    for step in range(100):
        command = [sys.executable, "-S", "-c", KILLED_WRITER, files.__file__, folder, str(step)]
        status = subprocess.run(command).returncode
        assert contents(folder) in ({"old": "old"}, {"a": "new", "b": "new"})
        if status != -signal.SIGKILL:
            break
    assert status == 0 and step > 5
