"""Small generated data sets, and RecBole's pipeline in two steps."""

from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import yaml
from recbole.config import Config
from recbole.data import create_dataset, data_preparation
from recbole.utils import get_model, get_trainer, init_seed

from recbole_cdr_curio.data.layout import write_table
from recbole_cdr_curio.io.atomic import read_atomic, write_atomic

DOMAINS = ("books", "films")


def generate(
    n_users=160, n_items=60, per_user=10, in_one_domain=20, specific=0.5, seed=0, names=DOMAINS
):
    """Each user's choices follow a shared taste, and a taste specific to the domain."""
    generator = np.random.default_rng(seed)
    tastes = {name: generator.normal(size=(n_users, 2)) for name in ("shared", *names)}
    frames = {}
    for number, name in enumerate(names):
        traits = generator.normal(size=(2, 2, n_items))
        traits /= np.linalg.norm(traits, axis=1, keepdims=True)
        liking = 2.5 * (tastes["shared"] @ traits[0] + specific * tastes[name] @ traits[1])
        chosen = np.argsort(-liking - generator.gumbel(size=liking.shape))[:, :per_user]
        absent = range(number * in_one_domain, (number + 1) * in_one_domain)
        users = np.setdiff1d(np.arange(n_users), absent)
        frame = pd.DataFrame(
            {
                "user_id": [f"u{user}" for user in users.repeat(per_user)],
                "item_id": [f"{name[0]}{item}" for item in chosen[users].ravel()],
            }
        )
        frame["rating"] = generator.integers(1, 6, len(frame))
        frame["timestamp"] = 1_700_000_000 + generator.permutation(len(frame))
        frames[name] = frame
    return SimpleNamespace(frames=frames, tastes=tastes)


def shop(names=DOMAINS, n_users=300, n_items=90, per_domain=2200, seed=0):
    """Half a year from 2024-01-01. An item sells for some weeks, most to a third of the users."""
    generator, frames = np.random.default_rng(seed), {}
    for number, name in enumerate(names):
        days = np.sort(generator.uniform(0, 182, per_domain))
        users = generator.integers(n_users, size=per_domain)
        users = np.where((users % 10 == number) & (days < 121), users + 1, users)  # late starters
        ages = days[:, None] - np.linspace(-30, 175, n_items)
        liking = np.where(ages < 0, -np.inf, -ages / 15) + 2.5 * (
            users[:, None] % 3 == np.arange(n_items) % 3
        )
        items = (liking + generator.gumbel(size=liking.shape)).argmax(axis=1)
        columns = {"user_id": [f"u{u}" for u in users], "item_id": [f"{name[0]}{i}" for i in items]}
        frames[name] = pd.DataFrame(
            columns | {"timestamp": 1_704_067_200 + (86_400 * days).round()}
        )
    return frames


def titled(data, title=lambda item: f"number {item}"):
    """Gives each item of a data set's rows a title."""
    for folder in filter(Path.is_dir, Path(data["data_path"], data["dataset"]).iterdir()):
        rows = pd.concat(
            read_atomic(path, id_fields=["item_id"]) for path in folder.glob("*.inter")
        )
        table = rows[["item_id"]].drop_duplicates().assign(title=lambda t: t["item_id"].map(title))
        write_atomic(
            folder / f"{folder.name}.item", table, {"item_id": "token", "title": "token_seq"}
        )
    return data


def write_pair(root, frames, name="pair", **settings):
    """A frame, or a dict of frames by part, for each of two domains."""
    (root / name).mkdir(parents=True, exist_ok=True)
    blocks = {}
    for role, (domain, rows) in zip(("source", "target"), frames.items(), strict=True):
        blocks[f"{role}_domain"] = {"dataset": domain}
        if isinstance(rows, dict):
            blocks[f"{role}_domain"]["benchmark_filename"] = list(rows)
        for part, frame in rows.items() if isinstance(rows, dict) else [(None, rows)]:
            stem = f"{domain}.{part}" if part else domain
            write_table(root / name / domain / f"{stem}.inter", frame)
    settings = blocks | {"cross_domain": {"evaluate": "both"}} | settings
    (root / name / f"{name}.yaml").write_text(yaml.safe_dump(settings))
    return {"dataset": name, "data_path": str(root)}


def write_many(root, frames, name="many", products=None, **settings):
    """A frame for each of any number of domains, and perhaps a frame of its products."""
    for number, (domain, rows) in enumerate(frames.items()):
        stem = root / name / f"d{number}" / f"d{number}"
        stem.parent.mkdir(parents=True)
        write_table(stem.with_suffix(".inter"), rows)
        if (table := (products or {}).get(domain)) is not None:
            types = dict.fromkeys(table, "token_seq") | {"item_id": "token"}
            write_atomic(stem.with_suffix(".item"), table, types)
    blocks = [{"dataset": f"d{number}", "name": domain} for number, domain in enumerate(frames)]
    (root / name / f"{name}.yaml").write_text(yaml.safe_dump({"domains": blocks} | settings))
    return {"dataset": name, "data_path": str(root)}


def write_single(root, frame, name="single"):
    root.mkdir(exist_ok=True)
    write_table(root / name / f"{name}.inter", frame)
    return {"dataset": name, "data_path": str(root)}


@dataclass
class Run:
    config: Config
    dataset: object
    train: object
    valid: object
    test: object
    model: object = None
    trainer: object = None
    valid_result: dict | None = None

    @property
    def split(self):
        return self.dataset.split

    def build(self):
        init_seed(self.config["seed"], True)
        self.model = get_model(self.config["model"])(self.config, self.train.dataset)
        self.model.to(self.config["device"])
        self.trainer = get_trainer(self.config["MODEL_TYPE"], self.config["model"])(
            self.config, self.model
        )
        return self

    def fit(self):
        self.build()
        _, self.valid_result = self.trainer.fit(self.train, self.valid, verbose=False)
        return self

    def result(self):
        return self.trainer.evaluate(self.test)

    def pairs(self, phase):
        """A part's rows as (user, item) tokens."""
        dataset = getattr(self, phase).dataset
        columns = [
            dataset.id2token(f, dataset.inter_feat[f].numpy()) for f in ("user_id", "item_id")
        ]
        return list(zip(*(column.tolist() for column in columns), strict=True))


def prepare(model, *layers, **settings):
    """The data, split and ready; `.fit()` trains."""
    values = {"epochs": 2, "show_progress": False, "use_gpu": False}
    values |= {"n_backtests": 3, "ranker_steps": 40}  # for a TrendRank, also in a blend
    for layer in (*layers, settings):
        values |= layer
    config = Config(model=model, config_dict=values)
    init_seed(config["seed"], True)
    dataset = create_dataset(config)
    return Run(config, dataset, *data_preparation(config, dataset))
