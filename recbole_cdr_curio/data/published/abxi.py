"""Amazon's Beauty and Electronics as ABXI prepared them: each user's latest rows, in order."""

import json
from pathlib import Path

import pandas as pd

from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.data.layout import DOMAIN_BLOCKS, write_settings, write_table
from recbole_cdr_curio.data.names import ABXI
from recbole_cdr_curio.data.published.origin import Origin


def build(folder: Path, copy: Path | None) -> list[str]:
    entry = defaults("published")[ABXI]
    origin = Origin(**entry["origin"])
    histories = origin.fetch("abe/abe_50_preprocessed.txt", copy).decode()
    users, items = (json.loads(origin.fetch(f"abe/map_{k}_50.txt", copy)) for k in ("user", "item"))
    raw_user = {number: raw for raw, number in users.items()}
    raw_item = {number: (raw, domain) for raw, (number, domain) in items.items()}
    rows = pd.DataFrame(
        [
            (raw_user[int(user)], *raw_item[int(item)], int(time))
            for user, *history in map(str.split, histories.splitlines())
            for item, time in (step.split("|") for step in history)
        ],
        columns=["user_id", "item_id", "domain", "timestamp"],
    )

    blocks, report = {}, [f"{ABXI}: Amazon reviews, as prepared by {origin.credit}"]
    for number, (role, domain) in enumerate(zip(DOMAIN_BLOCKS, entry["domains"], strict=True)):
        own = rows[rows["domain"] == number].drop(columns="domain")
        write_table(folder / domain / f"{domain}.inter", own)
        blocks[role] = {"dataset": domain}
        report.append(f"{domain}: {len(own):,} rows of {own['item_id'].nunique():,} items")
    write_settings(folder, ABXI, blocks | entry["settings"])
    return report
