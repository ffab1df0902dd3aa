"""`recbole-curio serve` beside a plain Flask route around implicit's `recommend`, and a soak.

    python -m benchmarks.http_speed [--items 40000] [--users 10000] [--rows 400000]

The data is made up, with a long tail. Each server is one process on loopback, with one BLAS thread;
Flask has IFMF's vectors and runs under `app.run`. Every request asks for one user's ten items.
In the soak the export is replaced twice, and each reply must be, byte for byte, one that either
export gave to that request alone.
"""

import argparse
import asyncio
import contextlib
import json
import logging
import os
import re
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

import numpy as np
import psutil
from tabulate import tabulate

from benchmarks.made_up import as_frame, long_tail
from benchmarks.serving_speed import FACTORS, implicit_recommend, served
from recbole_cdr_curio.serving import folder
from recbole_cdr_curio.serving.served import Served
from tests.support import write_single

HOST, ROOT, PARTS = "127.0.0.1", Path(__file__).parents[1], ("flask", "trend", "soak")
OURS = "import sys; from recbole_cdr_curio.cli.main import main; sys.exit(main())"
FLASK = "import sys; from benchmarks.http_speed import flask_server; flask_server(*sys.argv[1:])"
ROUNDS, SOAKED_USERS, PATIENCE = 3, 1000, 180


def flask_server(export, port):
    from flask import Flask, request

    source, app = Served.of(folder.read(Path(export))), Flask(__name__)
    recommend, split = implicit_recommend(source.scorer, source.split), source.split
    numbers = {user: number for number, user in enumerate(split.raw_users)}

    @app.post("/recommend")
    def route():
        items = recommend(numbers[request.json["users"][0]])
        return {"items": split.catalogue.raw_ids[items].tolist()}

    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # ours logs no requests either
    app.run(HOST, int(port))


@contextlib.contextmanager
def running(code, *arguments):
    """The process and its port, which is its last argument."""
    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]
    threads = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "MKL", "OPENBLAS")}
    process = psutil.Popen(
        [sys.executable, "-c", code, *arguments, str(port)],
        env=os.environ | threads | {"PYTHONPATH": str(ROOT), "RECBOLE_CURIO_TOKEN": ""},
        stdout=subprocess.DEVNULL,
    )
    try:
        wait_for(lambda: socket.create_connection((HOST, port)).close() is None)
        yield process, port
    finally:
        process.terminate()
        process.wait()


def wait_for(condition):
    for _ in range(10 * PATIENCE):
        with contextlib.suppress(ConnectionError):
            if condition():
                return
        time.sleep(0.1)
    raise TimeoutError(f"The server was not ready in {PATIENCE} s.")


def ask(port, users, clients):
    """Each request's user, status, body and seconds. An HTTP library would be the bottleneck."""
    replies, queue = [], iter(users)

    async def client():
        writer = None
        for user in queue:
            body, start = json.dumps({"users": [user]}).encode(), time.perf_counter()
            if writer is None:
                reader, writer = await asyncio.open_connection(HOST, port)
            writer.write(
                b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
                b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
            )
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            replies.append((user, int(head[9:12]), body, time.perf_counter() - start))
            if b"connection: close" in head:
                writer = writer.close()
        if writer:
            writer.close()

    async def everyone():
        await asyncio.gather(*(client() for _ in range(clients)))

    asyncio.run(everyone())
    return replies


def figures(process, port, users, clients):
    ask(port, users[:50], clients)
    start, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
    _, statuses, _, seconds = zip(*ask(port, users, clients), strict=True)
    assert set(statuses) == {200}, Counter(statuses)
    return {
        "requests a second": len(users) / (time.perf_counter() - start),
        "server CPU, ms": 1000 * (sum(process.cpu_times()[:2]) - cpu) / len(users),
        "median, ms": 1000 * np.median(seconds),
        "99th percentile": 1000 * np.percentile(seconds, 99),
    }


def compare(servers, users, clients):
    """The servers take turns, and each figure is the median of the rounds."""
    lines = []
    for count in (1, clients):
        rounds = [
            {name: figures(*server, users, count) for name, server in servers.items()}
            for _ in range(ROUNDS)
        ]
        for name in servers:
            medians = {k: np.median([each[name][k] for each in rounds]) for k in rounds[0][name]}
            lines.append({"server": name, "clients": count, **medians})
    print(tabulate(lines, "keys", floatfmt=("", "", ",.0f", ".2f", ".2f", ".2f")), end="\n\n")


def soak(users, requests, clients):
    """From "ifmf" to "other" and back, so that memory is compared with the same export loaded."""
    folder.write(Path("live"), folder.read(Path("ifmf")))
    serial, users = {}, users[:SOAKED_USERS]
    for name in ("ifmf", "other"):
        with running(OURS, "serve", name, "--port") as (_, port):
            serial |= {(user, body): name for user, _, body, _ in ask(port, users, 1)}

    with running(OURS, "serve", "live", "--port") as (process, port):
        ask(port, users, clients)
        sizes, counts, slowest = [process.memory_info().rss], Counter(), 0
        generator = np.random.default_rng(0)

        def loaded():
            with build_opener(ProxyHandler({})).open(f"http://{HOST}:{port}/health") as reply:
                return json.load(reply)["loaded"]

        for name in (None, "other", "ifmf"):
            before, deadline = loaded(), counts.total() + requests / 3
            if name:
                folder.write(Path("live"), folder.read(Path(name)))
            while counts.total() < deadline or (name and loaded() == before):
                assert counts.total() < deadline + 100_000, "The new export was not picked up."
                replies = ask(port, generator.choice(users, 500).tolist(), clients)
                for user, status, body, seconds in replies:
                    counts[serial.get((user, body), "wrong") if status == 200 else "error"] += 1
                    slowest = max(slowest, seconds)
            time.sleep(2)  # the old export is freed just after the swap
            sizes.append(process.memory_info().rss)
    print(
        f"Soak: {counts.total():,} requests from {clients} clients; {counts['error']} errors, "
        f"{counts['wrong']} wrong, {counts['ifmf']:,} by one export and {counts['other']:,} by "
        f"the other; slowest {1000 * slowest:.0f} ms.\nResident MB at the start and after each "
        f"third: {', '.join(f'{size / 1e6:.0f}' for size in sizes)}."
    )


def measure(args):
    """With the exports in the working folder."""
    everyone = folder.read(Path("ifmf")).ids["users"][1:]
    users = np.random.default_rng(0).choice(everyone, args.requests).tolist()
    if "flask" in args.parts:
        with running(OURS, "serve", "ifmf", "--port") as ours, running(FLASK, "ifmf") as flask:
            compare({"IFMF": ours, "Flask and implicit": flask}, users, args.clients)
    if "trend" in args.parts:
        with running(OURS, "serve", "trend", "--port") as ours:
            compare({"TrendRank": ours}, users, args.clients)
    if "soak" in args.parts:
        soak(users, args.soak, args.clients)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    sizes = {"items": 40_000, "users": 10_000, "rows": 400_000}
    for name, default in (sizes | {"requests": 2000, "clients": 16, "soak": 20_000}).items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    del sys.argv[1:]  # RecBole would read them too

    with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        data = write_single(Path("data"), as_frame(long_tail(args.users, args.items, args.rows)))
        folder.write(Path("ifmf"), served("IFMF", data | FACTORS).contents())
        if "soak" in args.parts:
            other = served("IFMF", data | FACTORS | {"iterations": 2})
            folder.write(Path("other"), other.contents())
        if "trend" in args.parts:
            folder.write(Path("trend"), served("TrendRank", data).contents())
        measure(args)


if __name__ == "__main__":
    main()
