"""Runs the benchmark command on a plan given as keywords."""

from pathlib import Path

import pandas as pd
import yaml

from recbole_cdr_curio.cli.main import main

MEASURES = {"metrics": ["Hit", "NDCG"], "valid_metric": "NDCG@10", "epochs": 1}

# A user's file. Counted notes that it was trained; the others misbehave.
MODELS = """
import faulthandler
import os
import time
from pathlib import Path
from recbole_cdr_curio.model.poprec import PopRec

HERE = Path(__file__).parent

class Counted(PopRec):
    def solve(self):
        with (HERE / "trained.txt").open("a") as notes:
            print(type(self).__name__, file=notes)

class Raises(Counted):
    def solve(self):
        if (HERE / "broken").exists():
            raise RuntimeError("<b>no</b> | luck")

class Sleeps(Counted):
    def solve(self):
        (HERE / "pid").write_text(str(os.getpid()))
        (HERE / "pid").rename(HERE / "worker")
        time.sleep(60)

class Dies(Counted):
    def solve(self):
        faulthandler.dump_traceback()
        os._exit(9)

class DiesReranking(Counted):
    def score(self, query):
        from recbole_cdr_curio.plugin.trained import derived

        if derived(self).staged and derived(self).staged[0].rerank.beta == 0.2:
            os._exit(9)
        return super().score(query)
"""


def benchmark(data, *flags, out="out", settings=(), **plan):
    if not Path("mine.py").exists():
        Path("mine.py").write_text(MODELS)
    whole = {"datasets": [data["dataset"]], "jobs": 0, "settings": MEASURES | dict(settings)} | plan
    Path("plan.yaml").write_text(yaml.safe_dump(whole, sort_keys=False))
    return main(["benchmark", "plan.yaml", "--out", out, "--data_path", data["data_path"], *flags])


def results(out="out"):
    return pd.read_csv(f"{out}/results.csv")


def trainings():
    path = Path("trained.txt")
    return len(path.read_text().split()) if path.exists() else 0
