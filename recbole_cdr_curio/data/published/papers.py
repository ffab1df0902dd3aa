"""The splits that the authors of CDRIB and DisenCDR published, converted row for row."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.data.layout import DOMAIN_BLOCKS, write_settings, write_table
from recbole_cdr_curio.data.published.origin import Origin

PHASES = ("train", "valid", "test")
Split = dict[str, pd.DataFrame]  # one domain's rows, by part


@dataclass(frozen=True)
class Paper(Origin):
    cold_start: bool  # such splits have validation rows, and users who are in one domain only
    pairs: dict[str, dict[str, str]]

    def files(self, folder: str) -> dict[str, str]:
        parts = PHASES if self.cold_start else ("train", "test")
        return {part: f"{folder}/{part}.txt" for part in parts}


def papers() -> dict[str, Paper]:
    """The paper behind each data set."""
    entries = defaults("published")["papers"]
    return {name: Paper(**entry) for entry in entries for name in entry["pairs"]}


def build(name: str, folder: Path, copy: Path | None) -> list[str]:
    paper, catalogue = papers()[name], defaults("published")
    report = [f"{name}: Amazon reviews, as split by {paper.credit}"]
    splits: dict[str, Split] = {domain: {} for domain in paper.pairs[name]}
    for domain, original in paper.pairs[name].items():
        for part, file in paper.files(original).items():
            text, fields = BytesIO(paper.fetch(file, copy)), ["user_id", "item_id"]
            rows = pd.read_csv(text, sep="\t", header=None, usecols=[0, 1], dtype=np.int64)
            splits[domain][part] = rows.set_axis(fields, axis=1)

    if paper.cold_start:
        _tell_users_apart(splits)
    else:
        report.append("No validation rows were published; these are held out of training.")
        for split in splits.values():
            held = hold_out(split["train"], **catalogue["hold_out"])
            split["train"], split["valid"] = split["train"][~held], split["train"][held]

    blocks = {}
    for role, (domain, split) in zip(DOMAIN_BLOCKS, splits.items(), strict=True):
        for part, rows in split.items():
            write_table(folder / domain / f"{domain}.{part}.inter", rows)
        blocks[role] = {"dataset": domain, "benchmark_filename": list(PHASES)}
        report.append(f"{domain}: " + ", ".join(f"{len(split[p]):,} {p}" for p in PHASES) + " rows")
    write_settings(folder, name, blocks | catalogue["published_settings"])
    return report


def hold_out(train: pd.DataFrame, max_users: int, seed: int) -> np.ndarray:
    """Flag one row each for up to `max_users` users; its user and item keep other rows."""
    users, items = (pd.factorize(train[field])[0] for field in ("user_id", "item_id"))
    # A repeated pair would stay in training, and give its held-out copy away.
    eligible = (np.bincount(users)[users] > 1) & ~train.duplicated(keep=False).to_numpy()
    rows_left = np.bincount(items)
    # RandomState's stream, unlike Generator's, is the same in every release of numpy.
    random = np.random.RandomState(seed)
    turn = random.permutation(users.max() + 1)  # so that active users are no likelier to be drawn
    rows = random.permutation(np.flatnonzero(eligible))

    chosen: dict[int, int] = {}
    for row in rows[np.argsort(turn[users[rows]], kind="stable")]:
        if len(chosen) == max_users:
            break
        if users[row] not in chosen and rows_left[items[row]] > 1:
            chosen[users[row]] = row
            rows_left[items[row]] -= 1
    return np.isin(np.arange(len(train)), list(chosen.values()))


def _tell_users_apart(splits: dict[str, Split]) -> None:
    """The shared users come first and end with the held-out ones; later ids are per domain."""
    held_out = [split[part] for split in splits.values() for part in ("valid", "test")]
    last_shared = max(rows["user_id"].max() for rows in held_out)
    for domain, split in splits.items():
        users = split["train"]["user_id"]
        prefix = np.where(users > last_shared, f"{domain}_", "")
        split["train"]["user_id"] = prefix + users.astype(str)
