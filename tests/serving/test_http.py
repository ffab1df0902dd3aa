"""The server answers as `Recommender` does. Nothing here leaves loopback."""

import asyncio
import contextlib
import http.client
import json
import logging
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import weakref
from dataclasses import replace
from pathlib import Path

import pandas as pd
import psutil
import pytest
import torch

from recbole_cdr_curio import Recommender
from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.pipeline.scorer import VectorScorer
from recbole_cdr_curio.serving import folder
from recbole_cdr_curio.serving.http import answers
from recbole_cdr_curio.serving.http.access import TOKEN_VARIABLE, token_for
from recbole_cdr_curio.serving.http.app import create_app
from recbole_cdr_curio.serving.http.live import LiveExport
from recbole_cdr_curio.serving.http.schemas import LIMITS
from recbole_cdr_curio.serving.http.server import OnceInAWhile
from recbole_cdr_curio.serving.served import Served
from recbole_cdr_curio.serving.tables import Request
from tests.serving.test_new_products import brand_shop

ODD = ["a/b\\c", '"it\'s"', "=1+1", "<script>x</script>", "张三😀", " 007", str(2**70 + 1)]
ONE = {"users": ["u50"]}


class Client:
    """Calls the app as uvicorn would."""

    def __init__(self, export, token=None):
        self.live = LiveExport(Path(export))
        self.app = create_app(self.live, token)

    async def call(self, path, body=None, **headers):
        raw = json.dumps(body).encode() if isinstance(body, dict | list) else body
        chunks, sent = iter([raw]) if isinstance(raw, bytes) else raw, []
        pairs = ({"host": "localhost:8000"} | headers).items()
        scope = {"type": "http", "method": "GET" if body is None else "POST", "path": path}
        scope |= {"query_string": b"", "headers": [(k.encode(), v.encode()) for k, v in pairs]}

        async def receive():
            chunk = next(chunks, b"")
            return {"type": "http.request", "body": chunk, "more_body": bool(chunk)}

        async def send(message):
            sent.append(message)

        await self.app(scope, receive, send)
        return sent[0]["status"], json.loads(sent[1]["body"])

    def __call__(self, *arguments, **headers):
        return asyncio.run(self.call(*arguments, **headers))

    def rows(self, body, path="/recommend"):
        status, reply = self(path, body)
        assert status == 200, reply
        return reply["rows"]

    def settle(self):
        self.live.poll()
        self.live.poll()


def records(frame):
    return frame.to_dict("records")


def write_vectors(source, path, seed, scale=1.0):
    """The rows of `source` under random vectors, with odd ids for some users and films."""
    served, generator = Served.of(folder.read(source)), torch.Generator().manual_seed(seed)
    users, *items = (
        scale * torch.randn(size, 64, generator=generator)
        for size in (served.split.n_users, *(domain.size for domain in served.split.domains))
    )
    contents = replace(served, scorer=VectorScorer((users, users), tuple(items))).contents()
    contents.ids["users"][1 : len(ODD) + 1] = contents.ids["items"][-len(ODD) :] = ODD
    folder.write(Path(path), contents)
    return Recommender.load(path)


@pytest.fixture(scope="module")
def client(bridge):
    return Client(bridge)


@pytest.fixture(autouse=True)
def _quick_and_tokenless(monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: 0)
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)


@pytest.mark.parametrize(
    "body",
    [
        ONE,
        {"users": ["u50", "stranger", 7, "u1"], "k": 3, "domain": "all"},
        {"users": ["u1"], "domain": ["books"], "allow": ["b1", "b2", "b3"], "block": ["b2"]},
        {"users": ["u1", "u25"], "new_domains": True},
        {"users": [f"u{n}" for n in range(160)], "k": 30},
        {"users": []},
    ],
)
def test_lists_are_the_recommenders(client, bridge, body):
    assert client.rows(body) == records(Recommender.load(bridge).recommend(**body))


@pytest.mark.parametrize(
    "body",
    [{"items": ["f1", "b2", "unknown"], "k": 3}, {"items": ["f1"], "domain": "all"}, {"items": []}],
)
def test_similar_items_are_the_recommenders(client, bridge, body):
    assert client.rows(body, "/similar") == records(Recommender.load(bridge).similar(**body))


def test_new_items_are_the_recommenders():
    frames, products = brand_shop()
    columns = {"user": "user_id", "item": "item_id", "items": products["books"]}
    Recommender.fit(frames["books"], **columns, model="PopRec").save("export")

    rows = Client("export").rows({"users": ["u7"], "k": 3, "new_items": 1})

    assert rows == records(Recommender.load("export").recommend("u7", 3, new_items=1))
    assert rows[-1]["basis"] == "content"


def test_a_history_may_have_gaps(client, bridge):
    history = [
        {"user": 2**60 + 1, "item": "f1", "rating": 4.5, "time": 1_700_000_000},
        {"user": 2**60 + 1, "item": "b2", "rating": None, "domain": "books"},
        {"user": "u50", "item": "f3"},
    ]
    frame = pd.DataFrame(history).astype({"user": str})

    rows = client.rows({"history": history})

    assert rows == records(Recommender.load(bridge).recommend_from_history(frame))
    assert (rows[0]["user"], rows[0]["basis"]) == (str(2**60 + 1), "model")
    assert client.rows({"history": []}) == []


def test_ids_come_back_exactly(bridge):
    write_vectors(bridge, "export", 0)
    client = Client("export")

    known = client.rows({"users": [*ODD[:-1], int(ODD[-1])], "k": 1})
    allowed = client.rows({"users": ["stranger"], "allow": ODD})
    by_history = client.rows({"history": [{"user": odd, "item": odd} for odd in ODD], "k": 1})
    similar = client.rows({"items": ODD, "k": 1}, "/similar")

    assert [(row["user"], row["basis"]) for row in known] == [(odd, "model") for odd in ODD]
    assert {row["item"] for row in allowed} == set(ODD)
    assert [row["user"] for row in by_history] == [row["item"] for row in similar] == ODD


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("/recommend", b"{", "body"),
        ("/recommend", b"\xff\xff\xff", "body"),
        ("/recommend", b"[" * 5000, "body"),
        ("/recommend", [], "body"),
        ("/recommend", {}, "users"),
        ("/recommend", ONE | {"history": []}, "users"),
        ("/recommend", {"user": "u1"}, "user"),
        ("/recommend", {"users": "u1"}, "users"),
        ("/recommend", {"users": ["u1", True]}, "users[1]"),
        ("/recommend", {"users": [1.5]}, "users[0]"),
        ("/recommend", {"users": ["\ud800"]}, "users[0]"),
        ("/recommend", ONE | {"\ud800": 1}, "body"),
        ("/recommend", {"users": [1] * (LIMITS["ids"] + 1)}, "users"),
        ("/recommend", {"users": list(range(101)), "k": 500, "domain": "all"}, "users"),
        ("/recommend", ONE | {"k": 0}, "k"),
        ("/recommend", ONE | {"k": LIMITS["k"] + 1}, "k"),
        ("/recommend", ONE | {"domain": "toys"}, "domain"),
        ("/recommend", ONE | {"domain": []}, "domain"),
        ("/recommend", ONE | {"allow": ["unknown"]}, "allow"),
        ("/recommend", ONE | {"allow": ["f1"], "block": ["f1"]}, "block"),
        ("/recommend", ONE | {"block": [1] * (LIMITS["listed"] + 1)}, "block"),
        ("/recommend", {"history": [{"user": "a"}]}, "history[0].item"),
        ("/recommend", {"history": [{"user": 1, "item": 1, "stars": 5}]}, "history[0].stars"),
        ("/recommend", {"history": [{"user": 1, "item": 1, "rating": 1e99}]}, "history[0].rating"),
        ("/recommend", {"history": [{"user": 1, "item": 1, "time": "soon"}]}, "history"),
        ("/recommend", {"history": [{"user": 1, "item": 1}] * 20_001}, "history"),
        ("/similar", {"item": ["f1"]}, "item"),
        ("/similar", {"items": ["f1"], "domain": "toys"}, "domain"),
        ("/similar", {"items": ["f1"], "from_domain": "toys"}, "from_domain"),
        ("/similar", {"items": list(range(101)), "k": 1000}, "items"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_names_its_field(client, path, body, field):
    status, reply = client(path, body)

    assert status in (400, 422)
    assert reply["field"] == field
    assert reply["detail"].startswith(f"{field}: ")


def test_a_long_body_is_refused_before_its_end(client):
    chunks = iter([b" " * (LIMITS["body_bytes"] // 4)] * 8)

    assert client("/recommend", chunks, **{"content-length": str(10**12)})[0] == 413
    assert client("/recommend", chunks)[0] == 413
    assert len(list(chunks)) == 3


def test_requests_that_arrive_together_share_a_pass_and_get_their_own_answers(bridge, monkeypatch):
    recommender, passes, columns = write_vectors(bridge, "export", 0), [], Request.columns
    bodies = [{"users": [f"u{n // 2}"], "k": 5 + (n > 50)} for n in range(60)]
    alone = [(200, {"rows": records(recommender.recommend(**body))}) for body in bodies]
    client = Client("export")
    monkeypatch.setattr(Request, "columns", lambda *args: passes.append(1) or columns(*args))

    async def together():
        calls = (client.call("/recommend", body) for body in [*bodies, ONE | {"domain": "toys"}])
        return await asyncio.gather(*calls)

    *replies, (status, _) = asyncio.run(together())

    assert (replies, status, len(passes)) == (alone, 422, 5)


def test_a_small_request_passes_a_large_one(client, monkeypatch):
    answered, lists = threading.Event(), answers._lists

    def held(request):
        assert len(request.audience) == 1 or answered.wait(5)
        return lists(request)

    async def small():
        await client.call("/recommend", ONE)
        answered.set()

    async def both():
        return await asyncio.gather(client.call("/recommend", {"users": [*range(99)]}), small())

    monkeypatch.setattr(answers, "_lists", held)
    assert asyncio.run(both())[0][0] == 200


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.example"])
def test_other_addresses_need_a_token(host, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, " ")
    with pytest.raises(ConfigError, match=TOKEN_VARIABLE):
        token_for(host)
    assert [token_for(own) for own in ("127.0.0.1", "::1", "localhost")] == [None] * 3

    monkeypatch.setenv(TOKEN_VARIABLE, "secret\n")
    assert token_for(host) == token_for("127.0.0.1") == "secret"


def test_a_token_guards_all_but_the_status(bridge):
    client = Client(bridge, "secret")

    for wrong in ("", "Bearer", "Bearer secre", "Basic secret", "Bearer 密"):
        assert client("/recommend", ONE, authorization=wrong)[0] == 401
    assert client("/similar", b"{")[0] == 401
    assert client("/recommend", ONE, authorization="bearer secret", host="shop.example")[0] == 200
    assert client("/health") == (200, {"status": "ok"})
    assert client("/health", authorization="Bearer secret")[1]["domains"] == ["books", "films"]


def test_without_a_token_the_host_must_name_loopback(client):
    for host in ("shop.example:8000", "127.0.0.1.example", "[", ""):
        assert client("/recommend", ONE, host=host)[0] == 403
    for host in ("127.0.0.1:8000", "[::1]:8000", "LOCALHOST"):
        assert client("/recommend", ONE, host=host)[0] == 200


def test_the_openapi_page_has_the_columns_and_the_limits(client):
    schemas = client("/openapi.json")[1]["components"]["schemas"]

    assert list(schemas["ListRow"]["properties"]) == list(client.rows(ONE)[0])
    assert list(schemas["SimilarRow"]["properties"]) == list(
        client.rows({"items": ["f1"]}, "/similar")[0]
    )
    assert schemas["RecommendBody"]["properties"]["k"]["maximum"] == LIMITS["k"]


@pytest.mark.parametrize("way", ["export", "link", "copy"])
def test_a_replaced_export_is_served_and_the_old_one_freed(bridge, way):
    old, new = (records(write_vectors(bridge, f"v{n}", n).recommend(**ONE)) for n in (1, 2))
    Path("live").symlink_to("v1")
    client = Client("live")
    held = weakref.ref(client.live.state.recommender._served.scorer)

    if way == "export":
        write_vectors(bridge, "live", 2)
    elif way == "link":
        Path("next").symlink_to("v2")
        Path("next").replace("live")
    else:
        shutil.copy("v2/tensors.safetensors", "live")
        client.settle()
        assert client.rows(ONE) == old
        shutil.copytree("v2", "live", dirs_exist_ok=True)
    client.settle()

    assert client.rows(ONE) == new != old
    assert client("/health")[1]["status"] == "ok"
    assert held() is None


@pytest.mark.parametrize(
    ("damage", "error"),
    [
        (lambda _: Path("live/ids.json").write_text("{"), "ids.json"),
        (lambda _: shutil.rmtree("live"), "not an export"),
        (lambda bridge: write_vectors(bridge, "live", 0, scale=torch.nan), "NaN"),
    ],
)
def test_a_damaged_export_leaves_the_old_one(bridge, damage, error, caplog):
    old = records(write_vectors(bridge, "live", 1).recommend(**ONE))
    client = Client("live")

    damage(bridge)
    client.settle()
    client.settle()

    status, health = client("/health")
    assert (status, health["status"], client.rows(ONE)) == (200, "stale", old)
    assert error in health["error"]
    assert caplog.text.count("Still serving") == 1


def test_a_line_of_the_log_is_not_repeated():
    once = OnceInAWhile()
    lines = [logging.makeLogRecord({"lineno": number}) for number in (1, 1, 2, 1)]

    assert [once.filter(line) for line in lines] == [True, False, True, False]


def test_the_command_fails_in_one_line(bridge, capsys, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", str(bridge), "--port", str(taken.getsockname()[1])]) == 1
    assert main(["serve", str(bridge), "--workers", "0"]) == 1
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["serve", str(bridge)]) == 1

    in_use, workers, extra = capsys.readouterr().err.splitlines()
    assert "--port" in in_use and "--workers" in workers and "[serve]" in extra


def test_workers_answer_quietly_and_end_with_a_killed_parent(client, bridge):
    code = "import sys; from recbole_cdr_curio.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "serve", bridge, "--port", "0", "--workers", "2"]
    body, children = ONE | {"block": ["unknown"]}, []
    environment = os.environ | {TOKEN_VARIABLE: "secret"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with psutil.Popen(command, env=environment, text=True, **pipes) as server:
        try:
            port = re.search(r"127\.0\.0\.1:(\d+)", server.stdout.readline())[1]
            connection = http.client.HTTPConnection("127.0.0.1", int(port), timeout=120)
            with contextlib.closing(connection):
                headers = {"Authorization": "Bearer secret"}
                connection.request("POST", "/recommend", json.dumps(body), headers)
                assert json.load(connection.getresponse())["rows"] == client.rows(body)
            children = server.children()
            assert len(children) >= 2
            server.kill()
            assert "unknown" not in server.communicate(timeout=60)[1]  # they hold the pipes open
        finally:
            for process in (server, *children):
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
