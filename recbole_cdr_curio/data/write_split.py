"""Writes a split out as a pre-split data set, so that others can use the very same rows."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recbole_cdr_curio.core.catalogue import ROLES, Catalogue, Domain
from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.rows import Flags
from recbole_cdr_curio.core.split import PHASES, Split, Use
from recbole_cdr_curio.data.layout import (
    BY_ROWS,
    SEEN_ONLY,
    vector_cells,
    write_settings,
    write_table,
)
from recbole_cdr_curio.io.atomic import write_atomic
from recbole_cdr_curio.io.files import replacing_folder

# Beside the rows, these decide which held-out rows count, and what they are ranked against.
KEYS = ("min_rating", "max_user_rows", "sampled_candidates", "max_valid_users", "repeatable")
CROSS_DOMAIN_KEYS = ("evaluate", "drop_twins", "same_items", "seed")
ITEM_TYPES = dict.fromkeys(("item_id", "title", "text"), "token")
ITEM_TYPES |= {"vector": "float_seq", BY_ROWS: "float"}


def write_split(split: Split, folder: Path | str) -> None:
    """The data set takes the name of `folder`, which must not exist yet."""
    folder, pre_split = Path(folder), {"benchmark_filename": list(PHASES)}
    with replacing_folder(folder, replace=False) as draft:
        if len(split.domains) == 1:
            stems, blocks = [draft / folder.name], dict[str, Any](pre_split)
        else:
            stems = [draft / domain.key / domain.key for domain in split.domains]
            own = {d: {"dataset": d.key, "name": d.name} | pre_split for d in split.domains}
            blocks = {f"{d.role}_domain": block for d, block in own.items() if d.role}
            blocks = blocks or {"domains": list(own.values())}
        for domain, stem in zip(split.domains, stems, strict=True):
            for part, phase in enumerate(PHASES):
                wanted = domain.holds(split.rows.item) & (split.part == part)
                write_table(Path(f"{stem}.{phase}.inter"), _frame(split, wanted))
            if len(lines := _item_lines(split, domain)):
                write_atomic(Path(f"{stem}.item"), lines, {f: ITEM_TYPES[f] for f in lines})
        rules = _rules(split)
        if split.catalogue.product is not None:
            links = _item_links(split.catalogue)
            rules["cross_domain"]["same_items"] = links is None
            if links is not None:
                write_atomic(draft / f"{folder.name}.link", links, dict.fromkeys(links, "token"))
                rules["item_link_file_path"] = str(folder.resolve() / f"{folder.name}.link")
        if split.links is not None:
            ends = dict(zip(("source_id", "target_id"), split.raw_users[split.links], strict=True))
            write_table(draft / f"{folder.name}.net", pd.DataFrame(ends))
        write_settings(draft, folder.name, blocks | rules)


def _rules(split: Split) -> dict[str, Any]:
    settings, usual = split.settings, defaults("plugin") | {"repeatable": False}
    block = {"split": "given", "given_as": settings.held_out}
    block |= {key: getattr(settings.cross_domain, key) for key in CROSS_DOMAIN_KEYS}
    unusual = {key: value for key in KEYS if (value := getattr(settings, key)) != usual[key]}
    if split.products is not None:
        unusual["item_text"] = ["text"]
        if split.products.vector is not None:
            unusual["item_vectors"] = "vector"
    return {"cross_domain": block} | unusual


def _item_lines(split: Split, domain: Domain) -> pd.DataFrame:
    """The domain's part of the product table, and the shared products that it offers."""
    lines, catalogue = pd.DataFrame({"item_id": []}, dtype=object), split.catalogue
    if split.products is not None:
        own = split.products[split.products.domain == domain.index]
        lines = pd.DataFrame({"item_id": own.raw_id, "title": own.title, "text": own.text})
        if own.vector is not None:
            lines["vector"] = vector_cells(own.vector)
    if catalogue.is_offered is not None:
        offered = catalogue.raw_ids[domain.items][catalogue.is_offered[domain.items]].astype(object)
        rest = pd.DataFrame({"item_id": pd.Index(offered).difference(lines["item_id"])})
        lines = pd.concat([lines, rest])
        lines[BY_ROWS] = 1.0 - lines["item_id"].isin(offered)
    return lines


def _item_links(catalogue: Catalogue) -> pd.DataFrame | None:
    """A pair's link file; None if the listings of a product are just the items with its id."""
    items = np.arange(1, len(catalogue))
    ids, products = catalogue.raw_ids[items], catalogue.products(items)
    if np.array_equal(pd.factorize(ids)[0], pd.factorize(products)[0]):
        return None
    linked = items[products != items]
    ends = (catalogue.raw_ids[each] for each in (catalogue.products(linked), linked))
    return pd.DataFrame({f"{role}_item_id": end for role, end in zip(ROLES, ends, strict=True)})


def _frame(split: Split, wanted: Flags) -> pd.DataFrame:
    rows, filtered = split.rows[wanted], split.use == Use.FILTERED
    columns = {
        "user_id": split.raw_users[rows.user],
        "item_id": split.catalogue.raw_ids[rows.item],
        "rating": rows.rating,
        "timestamp": rows.time,
        SEEN_ONLY: filtered[wanted].astype(float) if filtered.any() else None,
    }
    return pd.DataFrame({name: column for name, column in columns.items() if column is not None})
