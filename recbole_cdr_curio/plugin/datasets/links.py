"""What joins the domains: users whom they share, and products."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from recbole.config import Config

from recbole_cdr_curio.core.catalogue import ROLES
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.data.layout import BY_ROWS
from recbole_cdr_curio.data.splitters.cold_start import UNLINKED
from recbole_cdr_curio.io.atomic import read_atomic
from recbole_cdr_curio.plugin.config.run_settings import settings_of
from recbole_cdr_curio.plugin.datasets.products import ItemFile

log = logging.getLogger(__name__)

COUNTER = r"\d{1,7}$"


def link_users(config: Config) -> dict[str, str]:
    """New ids for source users. One who merely has a linked target user's id is someone else."""
    links = _read_links(config, "user")
    return {user: user + UNLINKED for user in links.values()} | links


def shared_products(
    config: Config, names: Sequence[str], rows: Sequence[pd.DataFrame], files: Sequence[ItemFile]
) -> list[pd.DataFrame] | None:
    """For each domain, by raw id: the `product`, and whether its product table lists it.

    None if the domains share users alone.
    """
    users, items = (
        [frame[config[key]].unique() for frame in rows]
        for key in ("USER_ID_FIELD", "ITEM_ID_FIELD")
    )
    said, renamed = (
        settings_of(config).data.cross_domain.same_items,
        [dict[str, str]() for _ in names],
    )
    if config["item_link_file_path"]:
        unlinked = {} if said is True else {item: item + UNLINKED for item in items[0]}
        renamed[0] = unlinked | _read_links(config, "item")
    elif said is not True:
        if len(names) == 1 or not pd.Index(np.concatenate(users)).is_unique:
            return None
        if said != "auto" or not _have_common_names(items):
            raise _nothing_shared(names, users)
        log.warning("The domains share no user, so equal item ids are taken as one product.")

    sold = {new.get(item, item) for new, own in zip(renamed, items, strict=True) for item in own}
    tables = []
    for new, own, file in zip(renamed, items, files, strict=True):
        lines = file.read([BY_ROWS])
        offered = lines.index[lines[BY_ROWS] != 1] if BY_ROWS in lines else lines.index
        table = pd.DataFrame(index=offered.union(own).unique())
        table["product"] = [new.get(item, item) for item in table.index]
        tables.append(
            table.assign(is_offered=table.index.isin(offered))[table["product"].isin(sold)]
        )
    return tables


def _have_common_names(items: Sequence[np.ndarray]) -> bool:
    """Titles and codes are equal for a reason; counters, such as 17 and item_17, by chance."""
    every = pd.Index(np.concatenate(items))
    common = every[every.duplicated()].unique()
    return common.str.replace(COUNTER, "", regex=True).nunique() > max(1, len(common) / 2)


def _nothing_shared(names: Sequence[str], users: Sequence[np.ndarray]) -> DataError:
    sides = [
        f'"{name}" has {len(ids)} users, such as {", ".join(ids[:3])}'
        for name, ids in zip(names[:2], users, strict=False)
    ]
    return DataError(
        f"The domains have no shared users: {'; '.join(sides)}. Check that the user and item "
        "columns are not swapped, or give a user_link_file_path. If they share products, set "
        "cross_domain.same_items: true."
    )


def _read_links(config: Config, kind: str) -> dict[str, str]:
    """Source ids to target ids, from a link file in RecBole-CDR's format."""
    path, key = Path(config[f"{kind}_link_file_path"]), f"{kind.upper()}_ID_FIELD"
    ends = [f"{role}_{config[f'{role}_domain'].get(key, config[key])}" for role in ROLES]
    links = read_atomic(path, separator=config["field_separator"], id_fields=ends)
    if not set(ends) <= set(links):
        raise DataError(f"{path}: the header must have {ends[0]}:token and {ends[1]}:token.")
    links = links[ends].drop_duplicates()
    for end in ends:
        if (repeated := links[end][links[end].duplicated()]).size:
            raise DataError(f'{path}: {end} "{repeated.iloc[0]}" is linked to two {kind}s.')
    return dict(links.to_numpy())
