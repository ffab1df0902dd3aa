"""Each kind of list, for everyone, through Python and the command; and for one, over HTTP.

    python -m benchmarks.serving_features [--model TrendRank] [--rows 20000 200000]

The rows are made up: four domains, a user for every 10 rows and an item for every 50. Every product
has a title, and one in eleven has never sold. A command's time leaves out Python's start.
"""

import argparse
import contextlib
import http.client
import json
import logging
import os
import sys
import warnings
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import dask
import numpy as np
import pandas as pd
from distributed import LocalCluster
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_matrix
from tabulate import tabulate

from benchmarks.common import seconds
from benchmarks.http_speed import HOST, OURS, running
from benchmarks.made_up import long_tail
from benchmarks.scale import timed
from recbole_cdr_curio import Recommender

N_DOMAINS, N_WORDS, TITLE_LENGTH, HISTORY_LENGTH, N_REQUESTS = 4, 20_000, 8, 10, 100


def made_up_shop(n_rows):
    n_items = n_rows // 50
    orders = pd.DataFrame(long_tail(n_rows // 10, n_items, n_rows).columns()).drop(columns="rating")
    frequency = 1 / np.arange(10, N_WORDS + 10)
    shape = n_items + n_items // 10, TITLE_LENGTH
    words = np.random.default_rng().choice(N_WORDS, shape, p=frequency / frequency.sum())
    products = pd.DataFrame({"item": range(len(words)), "title": map(" ".join, words.astype(str))})
    for table in (orders, products):
        table["domain"] = "d" + (table["item"] % N_DOMAINS).astype(str)
        table["item"] = "i" + table["item"].astype(str)
    return orders.assign(user="u" + orders["user"].astype(str)), products


def features(recommender, orders, products):
    """For each: the call, the command's words, and the route with one request's body."""
    history = orders.assign(user="new " + orders["user"])
    history.to_parquet("history.parquet")
    later = products[-len(products) // 11 :].assign(item=lambda table: "later " + table["item"])
    later.to_parquet("later.parquet")
    user = {"users": [orders["user"][0]]}
    lacking = {"users": [orders["user"].value_counts().index[-1]], "new_domains": True}
    rows = {"history": history[:HISTORY_LENGTH].assign(user="new").to_dict("records")}
    in_one, one = partial(recommender.recommend, domain="d0"), {"domain": "d0"}
    recommend = "recommend model --out lists.parquet"
    return {
        "One domain": (in_one, f"{recommend} --domain d0", "recommend", user | one),
        "All four": (recommender.recommend, recommend, "recommend", user),
        "`--new-domains`": (
            partial(recommender.recommend, new_domains=True),
            *(f"{recommend} --new-domains", "recommend", lacking),
        ),
        "`--new-items 2`": (
            partial(in_one, new_items=2),
            *(f"{recommend} --domain d0 --new-items 2", "recommend", user | one | {"new_items": 2}),
        ),
        "`--items`": (
            partial(in_one, items=later),
            *(f"{recommend} --domain d0 --items later.parquet", None, None),
        ),
        "`--history`": (
            partial(recommender.recommend_from_history, history, domain="d0"),
            *(f"{recommend} --domain d0 --history history.parquet", "recommend", rows | one),
        ),
        "`similar`": (
            recommender.similar,
            *("similar model --out similar.parquet", "similar", {"items": [orders["item"][0]]}),
        ),
    }


def median_milliseconds(port, route, body):
    def ask():
        connection.request("POST", f"/{route}", json.dumps(body).encode(), headers)
        reply = connection.getresponse()
        assert reply.status == 200, reply.read()
        reply.read()

    headers = {"Content-Type": "application/json"}
    with contextlib.closing(http.client.HTTPConnection(HOST, port)) as connection:
        return 1000 * np.median([seconds(ask) for _ in range(N_REQUESTS)])


def similar_by_implicit(orders):
    """Its item-to-item cosines, with no ids and no filling of short lists."""
    places = tuple(pd.factorize(orders[column])[0] for column in ("user", "item"))
    matrix = csr_matrix((np.ones(len(orders)), places))
    with warnings.catch_warnings(action="ignore"):  # of a conversion that it makes itself
        return seconds(partial(CosineRecommender(K=11).fit, matrix, show_progress=False))


def measure(model, n_rows):
    orders, products = made_up_shop(n_rows)
    columns = {name: name for name in ("user", "item", "time", "domain")}
    Recommender.fit(orders, **columns, items=products, model=model).save("model")
    with running(OURS, "serve", "model", "--port") as (_, port):
        table = features(Recommender.load("model"), orders, products)
        for name, (call, command, route, body) in table.items():
            line = {"Python, s": seconds(call), "command, s": timed(*command.split())[0]}
            yield name, line | {"HTTP, ms": route and median_milliseconds(port, route, body)}
    yield "`similar` by `implicit`", {"Python, s": similar_by_implicit(orders)}
    two_workers = {"n_workers": 2, "threads_per_worker": 1, "silence_logs": logging.ERROR}
    as_with_no_nanny = {"distributed.nanny.pre-spawn-environ": {"OMP_NUM_THREADS": 1}}
    with (
        patch.dict(os.environ),  # which Dask changes, also for later commands
        dask.config.set(as_with_no_nanny),
        LocalCluster(host=HOST, dashboard_address=None, **two_workers) as cluster,
    ):
        words = "recommend", "model", "--out", "parts", "--scheduler", cluster.scheduler_address
        yield "All four, on two Dask workers", {"command, s": timed(*words)[0]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="TrendRank")
    parser.add_argument("--rows", type=int, nargs="+", default=[20_000, 200_000])
    args, lines = parser.parse_args(), []
    del sys.argv[1:]  # RecBole would read them too
    for n_rows in args.rows:
        with TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            for name, line in measure(args.model, n_rows):
                lines.append({"lists": name, "rows": n_rows} | line)
                print(lines[-1], file=sys.stderr)
    print(tabulate(lines, "keys", "github", floatfmt=".2f", intfmt=","))


if __name__ == "__main__":
    main()
