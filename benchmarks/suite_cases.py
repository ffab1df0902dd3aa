"""The features that `suite.py` times. A case returns its seconds, and perhaps a baseline's."""

from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

from benchmarks.common import seconds, set_up

# isort: split
import numpy as np
import pandas as pd
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.utils import get_model, get_trainer

from benchmarks.import_speed import import_with_pandas
from benchmarks.made_up import as_frame, long_tail
from benchmarks.serving_speed import implicit_recommend
from benchmarks.training_step import PAPER, step_times
from recbole_cdr_curio import Recommender
from recbole_cdr_curio.cli.main import main as command_line
from recbole_cdr_curio.experiment.layers import read_yaml
from recbole_cdr_curio.model.base import SolvedModel
from recbole_cdr_curio.plugin.registry import BUILT_IN_MODELS, METRICS
from recbole_cdr_curio.rerank.methods import METHODS

USERS = 1000  # in each domain: ranking is timed for the same number of users at every size
BASELINES_UP_TO = 300_000
# `scale.py` times the first two, CdRF fits as IFMF does, and best sellers have nothing to fit.
NOT_FITTED = "GraphBridge", "TrendRank", "CdRF", "PopRec", "RecentPop"
QUIET = {"show_progress": False, "state": "error", "use_gpu": False}
FEW = QUIET | {"max_valid_users": USERS, "cross_domain": {"evaluate": "target"}}


class World:
    """The files, the loaded data and a trained IFMF, each made when first needed."""

    def __init__(self, rows):
        self.rows, self.has_baselines = rows, rows <= BASELINES_UP_TO
        for name in "ab":
            frame = as_frame(long_tail(rows // 10, rows // 40, rows // 2))
            frame.assign(item_id=name + frame["item_id"]).to_csv(
                f"{name}.csv", header=["user", "item", "rating", "time"], index=False
            )
        self.import_as("pair")

    def import_as(self, name, files=("a.csv", "b.csv")):
        columns = [word for key in ("user", "item", "rating", "time") for word in (f"--{key}", key)]
        command("data", "import", name, *files, *columns, "--split=overlap", "--min-rating=off")

    @cached_property
    def trained(self):
        run = set_up("IFMF", "pair", iterations=3, **FEW)
        run.trainer.fit(run.train, run.valid)
        return run

    @cached_property
    def export(self):
        command(
            "export", self.trained.trainer.saved_model_file, "--out", "export", "--as-evaluated"
        )
        return "export"

    def under(self, model, **settings):
        """`model` on the loaded data, with no second reading of the files."""
        config, loaded = Config(model, "pair", config_dict=FEW | settings), self.trained
        train, valid, _ = data_preparation(config, loaded.train.dataset.whole)
        model = get_model(model)(config, train.dataset)
        trainer = get_trainer(config["MODEL_TYPE"], config["model"])(config, model)
        return SimpleNamespace(
            config=config, train=train, valid=valid, model=model, trainer=trainer
        )


def command(*words):
    assert command_line(words) == 0


def cases(world, wanted):
    table = {
        "command: data import": importing,
        "command: data audit": lambda w: {"s": seconds(partial(command, "data", "audit", "pair"))},
        "API: load and split": loading,
        **{
            f"API: {training_name(model)}": partial(training, model=model)
            for model in BUILT_IN_MODELS
            if not model.reads_products and model.__name__ not in NOT_FITTED
        },
        "API: CDRIB, a step at the published size": partial(published_step, model="CDRIB"),
        "API: full ranking": partial(evaluation, stock={}, ours={}),
        "API: sampled evaluation": partial(
            evaluation, stock={"eval_args.mode": "uni999"}, ours={"sampled_candidates": 999}
        ),
        **{
            f"API: metric {m.__name__}": partial(metric, name=m.__name__)
            for m in METRICS.values()
            if m.__name__ != "CategoryCoverage"  # which takes a product table
        },
        **{f"API: rerank {m}": partial(reranking, method=m) for m in METHODS if m != "none"},
        "API: blend": lambda w: staged(w, cross_domain={"blend": "auto", "evaluate": "target"}),
        "command: run": running,
        "command: export": exporting,
        "command: recommend": recommending,
        "Recommender: one user": partial(serving, batch=1),
        "Recommender: a batch": partial(serving, batch=USERS),
        "command: report": reporting,
    }
    for name, case in table.items():
        if wanted(name):
            # Made before the fork, so that they are neither timed nor made again.
            getattr(world, "export" if "recommend" in name.lower() else "trained")
            yield name, partial(case, world)


def importing(world):
    figures = {"s": seconds(partial(world.import_as, "again"))}
    plain = sum(
        seconds(partial(import_with_pandas, Path(f"{n}.csv"), Path("plain"), False)) for n in "ab"
    )
    return figures | {"baseline": "pandas", "baseline_s": plain}


def loading(world):
    def load(dataset, **settings):
        config = Config("BPR", dataset, config_dict=QUIET | settings)
        return seconds(lambda: data_preparation(config, create_dataset(config)))

    figures = {"s": load("pair")}
    if world.has_baselines:
        stock = sum(load(name, data_path="dataset/pair") for name in "ab")
        figures |= {"baseline": "RecBole", "baseline_s": stock}
    return figures


def training_name(model):
    return f"{model.__name__}, {'fit' if issubclass(model, SolvedModel) else 'a step'}"


def training(world, model):
    run = world.under(model.__name__)
    if issubclass(model, SolvedModel):
        return {"s": seconds(run.model.solve)}
    times = [
        seconds(partial(run.trainer._train_epoch, [batch], 0)) for batch in islice(run.train, 3)
    ]
    return {"s": min(times)}  # the first steps also allocate


def published_step(world, model):
    ours, plain = step_times(
        world.under(model, **read_yaml(PAPER / f"{model}.yaml")), 1, world.has_baselines
    )
    return {"s": ours} | ({"baseline": "plain", "baseline_s": plain} if world.has_baselines else {})


def evaluation(world, stock, ours):
    def time_of(settings):
        shares = [1 - 2 * USERS / (world.rows / 2), *[USERS / (world.rows / 2)] * 2]
        few_rows = {"eval_args.split": {"RS": shares}, "eval_args.group_by": "none"}
        run = set_up("BPR", "b", data_path="dataset/pair", **QUIET | few_rows | settings)
        return seconds(partial(run.trainer.evaluate, run.test, load_best_model=False))

    figures = {"s": time_of(ours | {"cross_domain.seed": 2020})}
    return figures | (
        {"baseline": "RecBole", "baseline_s": time_of(stock)} if world.has_baselines else {}
    )


def staged(world, **settings):
    """Fit and calibrate the stages, and rank USERS users through them."""
    run = world.under("IFMF", **settings)
    run.model.load_state_dict(world.trained.model.state_dict())
    return {"s": seconds(partial(run.trainer.evaluate, run.valid, load_best_model=False))}


def metric(world, name):
    return staged(world, metrics=[name])


def reranking(world, method):
    return staged(world, rerank={"method": method})


def running(world):
    flags = ["--model=PopRec", "--dataset=pair", "--sampled_candidates=99", "--state=error"]
    return {"s": seconds(command, "run", *flags)}


def exporting(world):
    checkpoint = world.trained.trainer.saved_model_file
    return {"s": seconds(partial(command, "export", checkpoint, "--out", "refitted"))}


def some_users(world):
    return np.random.default_rng().permutation(np.arange(1, world.trained.model.n_users))[:USERS]


def recommending(world):
    pd.DataFrame({"user": world.trained.model.split.raw_users[some_users(world)]}).to_csv(
        "users.csv", index=False
    )
    return {
        "s": seconds(
            partial(
                command, "recommend", world.export, "--users", "users.csv", "--out", "lists.csv"
            )
        )
    }


def serving(world, batch):
    model, users = world.trained.model, some_users(world)
    ours, theirs = Recommender.load(world.export), implicit_recommend(model.scorer(), model.split)

    def typical(recommend, ids):
        return np.median(
            [seconds(partial(recommend, ids[:batch])) for _ in range(3 if batch > 1 else 50)]
        )

    figures = {"s": typical(ours.recommend, model.split.raw_users[users])}
    return figures | {"baseline": "implicit", "baseline_s": typical(theirs, users)}


def reporting(world):
    plan = "{datasets: [pair], models: [PopRec], jobs: 0, settings: {sampled_candidates: 20}}"
    Path("plan.yaml").write_text(plan)
    command("benchmark", "plan.yaml", "--out", "results")
    return {
        "s": seconds(partial(command, "benchmark", "plan.yaml", "--out", "results", "--cached"))
    }
