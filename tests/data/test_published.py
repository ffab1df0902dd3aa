import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import numpy as np
import pandas as pd
import pytest
import yaml

from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.data import published
from recbole_cdr_curio.data.names import ABXI
from recbole_cdr_curio.data.published import abxi
from recbole_cdr_curio.data.published import papers as paper_sets
from recbole_cdr_curio.io.atomic import read_atomic

COLD, OVERLAP = "game-video-cold", "sport-phone-overlap"
GRID = "".join(f"{user}\t{item}\t1\n" for user in range(4) for item in range(3))
FILES = {
    "game_video/train.txt": "3\t0\n0\t1\n2\t1\n0\t1\n",
    "game_video/valid.txt": "1\t0\n",
    "game_video/test.txt": "1\t1\n",
    "video_game/train.txt": "3\t0\n0\t0\n1\t1\n",
    "video_game/valid.txt": "2\t0\n",
    "video_game/test.txt": "2\t1\n",
    "sport_phone/train.txt": GRID,
    "sport_phone/test.txt": "0\t7\t1\n",
    "phone_sport/train.txt": GRID,
    "phone_sport/test.txt": "1\t7\t1\n",
}
BY_BLOB_ID = "video_game/train.txt"
BLOB_ID = "bc65e8556a12b2f43c284d1bfa511f5d068c9326"  # from git hash-object


@pytest.fixture
def authors(tmp_path, monkeypatch):
    """A made-up copy of the authors' folder, served on loopback in place of theirs."""
    folder = tmp_path / "authors"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    sums = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in FILES.items()}
    sums[BY_BLOB_ID] = f"blob:{BLOB_ID}"
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as host:
        url = f"http://127.0.0.1:{host.server_port}/"
        papers = {
            name: replace(p, url=url, checksums=sums) for name, p in paper_sets.papers().items()
        }
        monkeypatch.setattr(paper_sets, "papers", lambda: papers)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        Thread(target=host.serve_forever, args=[0.01], daemon=True).start()
        yield folder
        host.shutdown()


def get(name, data_path, *flags):
    return main(["data", "get", name, "--data_path", str(data_path), *map(str, flags)])


def rows(folder, domain, part):
    return read_atomic(folder / domain / f"{domain}.{part}.inter").to_numpy().tolist()


@pytest.mark.parametrize("download", [True, False])
def test_rows_stay_as_published_and_unshared_users_are_told_apart(authors, tmp_path, download):
    assert get(COLD, tmp_path, *([] if download else ["--from", authors])) == 0
    folder = tmp_path / COLD
    assert rows(folder, "game", "train") == [["game_3", "0"], ["0", "1"], ["2", "1"], ["0", "1"]]
    assert rows(folder, "video", "train") == [["video_3", "0"], ["0", "0"], ["1", "1"]]
    assert rows(folder, "video", "test") == [["2", "1"]]
    settings = yaml.safe_load((folder / f"{COLD}.yaml").read_text())
    assert settings["target_domain"] == {
        "dataset": "video",
        "benchmark_filename": ["train", "valid", "test"],
    }


def test_a_checkout_with_crlf_is_the_published_file(authors, tmp_path):
    for name, text in FILES.items():
        (authors / name).write_bytes(text.replace("\n", "\r\n").encode())
    assert get(COLD, tmp_path, "--from", authors) == 0
    assert rows(tmp_path / COLD, "video", "test") == [["2", "1"]]


@pytest.mark.parametrize("inside", ["", "abe"])
def test_abxis_histories_become_two_domains_with_raw_ids(tmp_path, monkeypatch, inside):
    files = {
        "abe/abe_50_preprocessed.txt": b"1 2|10 3|10 1|20\n0 3|5\n",
        "abe/map_item_50.txt": b'{"007": [1, 0], "B2": [2, 0], "E": [3, 1]}',
        "abe/map_user_50.txt": b'{"ann": 0, "bo": 1}',
    }
    (tmp_path / "copy" / "abe").mkdir(parents=True)
    catalogue = abxi.defaults("published")
    sums = catalogue[ABXI]["origin"]["checksums"]
    assert sums.keys() == files.keys()
    for name, content in files.items():
        (tmp_path / "copy" / name).write_bytes(content)
        sums[name] = hashlib.sha256(content).hexdigest()
    assert get(ABXI, tmp_path, "--from", tmp_path / "copy" / inside) == 1
    monkeypatch.setattr(abxi, "defaults", lambda _: catalogue)
    assert get(ABXI, tmp_path, "--from", tmp_path / "copy" / inside) == 0

    folder = tmp_path / ABXI
    beauty, electronics = (read_atomic(path) for path in sorted(folder.glob("*/*.inter")))
    assert beauty.to_numpy().tolist() == [["bo", "B2", 10], ["bo", "007", 20]]
    assert electronics.to_numpy().tolist() == [["bo", "E", 10], ["ann", "E", 5]]
    settings = yaml.safe_load((folder / f"{ABXI}.yaml").read_text())
    assert settings["source_domain"] == {"dataset": "beauty"}
    assert settings["cross_domain"] == {"split": "next", "evaluate": "both"}


def test_validation_rows_come_out_of_training(authors, tmp_path):
    assert get(OVERLAP, tmp_path) == 0
    train, valid = (rows(tmp_path / OVERLAP, "sport", part) for part in ("train", "valid"))
    assert sorted(user for user, _ in valid) == ["0", "1", "2", "3"]
    assert sorted(train + valid) == [line.split("\t")[:2] for line in GRID.splitlines()]


@pytest.mark.parametrize("seed", range(5))
def test_a_held_out_row_leaves_its_user_and_item_in_training_but_not_its_pair(seed):
    ids = np.random.default_rng(seed).integers(60, size=(150, 2))
    train = pd.DataFrame(ids, columns=["user_id", "item_id"])
    held = paper_sets.hold_out(train, max_users=30, seed=seed)
    assert held.sum() == train[held]["user_id"].nunique() == 30
    assert (train[~held].nunique() == train.nunique()).all()
    assert train[held].merge(train[~held]).empty
    assert (held == paper_sets.hold_out(train, max_users=30, seed=seed)).all()


@pytest.mark.parametrize(
    ("file", "text", "local", "message"),
    [
        ("game_video/test.txt", "1\t2\n", False, "not the published file"),
        ("game_video/test.txt", "1\t2\n", True, "not the published file"),
        ("game_video/test.txt", None, False, "Could not download"),
        ("game_video/test.txt", None, True, "is missing"),
        (BY_BLOB_ID, "3\t0\n", True, "not the published file"),
    ],
)
def test_a_bad_file_is_refused_and_the_earlier_set_kept(
    authors, tmp_path, capsys, file, text, local, message
):
    get(COLD, tmp_path)
    (authors / file).write_text(text) if text else (authors / file).unlink()
    assert get(COLD, tmp_path) == 0  # it is there, so nothing is fetched
    assert get(COLD, tmp_path, "--replace", *(["--from", authors] if local else [])) == 1
    assert message in capsys.readouterr().err
    assert rows(tmp_path / COLD, "game", "test") == [["1", "1"]]


def test_every_published_file_has_a_checksum():
    for name, paper in paper_sets.papers().items():
        for folder in paper.pairs[name].values():
            assert set(paper.files(folder).values()) <= paper.checksums.keys()


def test_an_unknown_name_gets_the_nearest(tmp_path, capsys):
    assert get("game-video", tmp_path) == 1
    assert f'Did you mean "{COLD}"' in capsys.readouterr().err


def test_prepare_downloads_nothing(tmp_path):
    published.prepare("my-own", tmp_path)
    with pytest.raises(DataError, match=f"recbole-curio data get {COLD}"):
        published.prepare(COLD, tmp_path)
    assert not any(tmp_path.iterdir())


def test_two_runs_may_build_the_movielens_pair_at_once(tmp_path):
    with ThreadPoolExecutor() as pool:
        list(pool.map(published.prepare, ["ml-100k-pair"] * 2, [tmp_path] * 2))
    (folder,) = tmp_path.iterdir()
    drama, comedy = (read_atomic(folder / name / f"{name}.inter") for name in ("drama", "comedy"))
    assert list(comedy) == ["user_id", "item_id", "rating", "timestamp"]
    assert "1" in set(comedy["item_id"])  # Toy Story
    assert not set(drama["item_id"]) & set(comedy["item_id"])
