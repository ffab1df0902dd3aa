"""Writes the files that a release stores, from made-up rows, with their lists and figures.

`v1/` is its output under commit 457edc4. Run it in an empty folder, with that commit installed.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_cdr_curio import Recommender
from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.serving import export

SMALL = {"embedding_size": 4, "epochs": 3, "show_progress": False, "use_gpu": False}
PERCEPTRON = {"mlp_hidden_size": [4, 2]}
BY_TIME = {"eval_args": {"order": "TO", "split": {"LS": "valid_and_test"}}}
SEQUENTIAL = {"train_neg_sample_args": None, "MAX_ITEM_LIST_LENGTH": 4, "hidden_size": 4}
STAGES = {"cross_domain.blend": "auto", "rerank": {"method": "adaptive", "candidates": 20}}

# Name: model, data set, settings, and how it is exported, if at all.
RUNS = {
    "cdrib": ("CDRIB", "shop", {"n_layers": 2, "cross_domain.split": "cold_start"}, "refitted"),
    "cdrib-staged": ("CDRIB", "shop", STAGES, "as evaluated"),
    "disencdr": ("DisenCDR", "shop", {"sampled_candidates": 15}, "refitted"),
    "graphbridge": ("GraphBridge", "shop", {}, "refitted"),
    "cdrf": ("CdRF", "reviews", {"time_split": {"history": "2/3"}}, "refitted"),
    "rmf": ("RMF", "reviews", {}, "refitted"),
    "poprec": ("PopRec", "shop", {"cross_domain.overlap_ratio": 0.5}, "as evaluated"),
    "cmf": ("CMF", "shop", {}, "refitted"),
    "emcdr": ("EMCDR", "shop", {"source_embedding_size": 4, "target_embedding_size": 4}, None),
    "conet": ("CoNet", "shop", PERCEPTRON, "refitted"),
    "ddtcdr": ("DDTCDR", "shop", PERCEPTRON, "refitted"),
    "ppgn": ("PPGN", "shop", PERCEPTRON, "refitted"),
    "bitgcf": ("BiTGCF", "shop", {}, "refitted"),
    "bpr": ("BPR", "plain", {}, "refitted"),
    "two-domain-time-split": ("IFMF", "shop", {"time_split": {"history": "2/3"}}, "as evaluated"),
    "two-domain-ts": ("IFMF", "shop", {"eval_args": {"split": {"TS": [7, 1, 2]}}}, None),
    "two-domain-last-rows": ("IFMF", "shop", BY_TIME, None),
    "one-domain-by-time": ("IFMF", "plain", BY_TIME, "as evaluated"),
    "one-domain-ts": ("IFMF", "plain", {"eval_args": {"split": {"TS": [7, 1, 2]}}}, None),
    "one-domain-repeats": ("IFMF", "repeats", {"rm_dup_inter": "last", "time_split": {}}, None),
    "bpr-by-time": ("BPR", "plain", BY_TIME, None),
    "sasrec": ("SASRec", "plain", SEQUENTIAL | {"n_heads": 1, "inner_size": 4}, None),
}
PLAN = """datasets: [shop]
seeds: [1, 2]
jobs: 0
columns: [Hit@10, NDCG@10]
models:
  - PopRec
  - {model: IFMF, settings: {embedding_size: 4}, tune: {regularization: [1, 10]}}
"""
TUNE = "tune --model IFMF --dataset reviews --space space.yaml --out best.yaml --embedding_size=4"


def made_up_rows(prefix, generator):
    """60 users with one of three tastes. Times are seconds apart, which float32 cannot tell."""
    liking = 2.0 * (np.arange(60)[:, None] % 3 == np.arange(36) % 3)
    items = np.argsort(-liking - generator.gumbel(size=liking.shape))[:, :10].ravel()
    return pd.DataFrame(
        {
            "user": [f"u{user}" for user in np.arange(60).repeat(10)],
            "item": [f"{prefix}{item}" for item in items],
            "rating": generator.integers(1, 6, len(items)),
            "time": 1_700_000_000 + generator.permutation(len(items)),
        }
    )


def write_data():
    generator = np.random.default_rng(0)
    books, films = made_up_rows("b", generator), made_up_rows("f", generator)
    books[50:].to_csv("books.csv", index=False)
    films[:-50].to_csv("films.csv", index=False)
    columns = ["--user", "user", "--item", "item", "--rating", "rating", "--time", "time"]
    main(["data", "import", "shop", "books.csv", "films.csv", *columns])
    main(["data", "import", "reviews", "films.csv", *columns])
    header = ["user_id:token", "item_id:token", "rating:float", "timestamp:float"]
    older = films[::4].assign(time=films["time"][::4] - 5000)
    for name, rows in {"plain": films, "repeats": pd.concat([films, older])}.items():
        Path("dataset", name).mkdir()
        rows.to_csv(f"dataset/{name}/{name}.inter", sep="\t", header=header, index=False)
    Path("history.csv").write_text("user,item,rating\nnew,f1,5\nnew,f4,4\nu7,f0,5\nu7,f35,4\n")


def lists_of(recommender):
    tables = [
        table
        for domain in recommender.domains
        for table in (
            recommender.recommend(["u0", "u1", "u30", "u31", "u59", "nobody"], 5, domain),
            recommender.recommend_from_history("history.csv", 5, domain),
        )
    ]
    return pd.concat(tables, ignore_index=True)


def write_runs():
    from recbole.quick_start import run_recbole

    figures = {}
    for folder in ("checkpoints", "lists"):
        Path(folder).mkdir()
    for name, (model, dataset, settings, exported) in RUNS.items():
        figures[name] = run_recbole(model, dataset, config_dict=SMALL | settings)["test_result"]
        (saved,) = Path("saved").iterdir()
        checkpoint = saved.rename(f"checkpoints/{name}.pth")
        if exported:
            export(checkpoint, f"exports/{name}", as_evaluated=exported == "as evaluated")
            lists_of(Recommender.load(f"exports/{name}")).to_csv(f"lists/{name}.csv", index=False)
    Path("figures.json").write_text(json.dumps(figures, indent=1))


def write_experiments():
    Path("plan.yaml").write_text(PLAN)
    Path("space.yaml").write_text("regularization: {low: 0.1, high: 30.0, log: true}\n")
    main(["benchmark", "plan.yaml", "--out", "results"])
    main([*TUNE.split(), "--trials", "3"])


def tidy():
    for folder in ("saved", "log", "log_tensorboard", "results/logs", "results/plots"):
        shutil.rmtree(folder, ignore_errors=True)
    for pattern in ("[bf]*.csv", "results/report.html", "best.yaml.trials/[0-9a-f]*.log"):
        for path in Path().glob(pattern):
            path.unlink()


if __name__ == "__main__":
    write_data()
    write_runs()
    write_experiments()
    tidy()
