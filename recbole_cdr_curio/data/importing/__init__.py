"""A user's own tables, written as a data set."""

import re
import shlex
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from recbole_cdr_curio.core.errors import ConfigError, DataError
from recbole_cdr_curio.core.settings import defaults
from recbole_cdr_curio.data import layout, published
from recbole_cdr_curio.data.importing import cleaning, splits
from recbole_cdr_curio.data.importing.edits import Edits
from recbole_cdr_curio.data.importing.sources import Sources
from recbole_cdr_curio.data.importing.splits import SPLITS
from recbole_cdr_curio.data.importing.stars import middle_of_scale
from recbole_cdr_curio.data.layout import MAX_NAME_LENGTH
from recbole_cdr_curio.io.files import replacing_folder

__all__ = ["SPLITS", "Sources", "import_set"]

FIELDS = {"user": "user_id", "item": "item_id", "rating": "rating", "time": "timestamp"}


def import_set(
    name: str,
    data_path: Path,
    sources: Sources,
    split: str | None = None,
    replace: bool = False,
    min_rating: float | Literal["off"] | None = None,
) -> list[str]:
    """Write `data_path/name`, whole or not at all. Returns a report, line by line."""
    _check_name(name)
    folder = data_path / name
    layout.check_replaceable(folder, filter(None, [*sources.files, sources.links]))
    if layout.is_on_disk(folder) and not replace:
        raise DataError(f"{folder} exists already. Add --replace, or choose another name.")
    edits = Edits.read(folder)

    report: list[str] = []
    domains = sources.read_domains(report)
    cleaning.check_spellings(list(domains.values()), report)
    derived_split = split or splits.default_split(domains)
    in_force = split or edits.split or derived_split
    splits.check_split(in_force, domains, "--split" if split else f"{name}.yaml: the split")
    liked, on_ratings = _min_rating(min_rating, domains, sources)
    if min_rating is None and ("min_rating",) in edits.changes:
        on_ratings = []

    by_time = in_force in splits.BY_TIME
    for domain, read in domains.items():
        rows = domains[domain] = cleaning.merge_repeats(read, by_time)
        report += cleaning.describe(domain, rows, len(read) - len(rows), by_time)
    if len(domains) > 1:
        report += cleaning.check_shared(domains)
    links = sources.read_links(domains, report)
    report += [*on_ratings, splits.describe(in_force, domains)]

    with replacing_folder(folder, replace=replace) as draft:
        settings = _write_domains(draft, name, domains)
        if derived_split == "calendar":
            settings["calendar_split"] = defaults("import")["calendar_split"]
        elif derived_split != "overlap" or len(domains) > 1:
            settings["cross_domain"] = {"split": derived_split} | settings["cross_domain"]
        if liked is not None:
            settings["min_rating"] = int(liked) if liked.is_integer() else liked
        if sources.named_columns:
            settings["import_columns"] = sources.named_columns
        flagged = [] if min_rating is None else [("min_rating",)]
        report += edits.write(draft / f"{name}.yaml", settings, in_force, flagged)
        if links is not None:
            layout.write_table(draft / f"{name}.net", links)
    flags = shlex.join(["--dataset", name, "--data_path", str(data_path)])
    return [*report, f"Wrote {folder}. Use it with: {flags}"]


def _check_name(name: str) -> None:
    if not re.fullmatch(r"\w(?:[\w .-]*\w)?", name) or len(name) > MAX_NAME_LENGTH:
        raise ConfigError(
            f"{name!r} cannot name a data set. Use up to {MAX_NAME_LENGTH} letters and digits, "
            'with "-", "_" or "." between them, and set the folder with --data_path.'
        )
    # For "ml-100k", RecBole reads its own copy whatever data_path says.
    if name in ("ml-100k", *published.names()):
        raise ConfigError(f'"{name}" is the name of a built-in data set. Choose another.')


def _min_rating(
    given: float | Literal["off"] | None, domains: dict[str, pd.DataFrame], sources: Sources
) -> tuple[float | None, list[str]]:
    """The lowest rating that counts as a like, and a report."""
    ratings = [rows.get("rating", pd.Series(dtype=float)) for rows in domains.values()]
    pooled = pd.concat(ratings)
    if given == "off" or (given is None and pooled.isna().all()):
        return None, []
    if given is None:
        by_file = ratings if len(sources.files) > 1 else [pooled]
        names = [sources.columns_of(number).get("rating") for number in range(len(by_file))]
        middles = [middle_of_scale(r, name) for r, name in zip(by_file, names, strict=True) if name]
        stars = [middle for middle in middles if middle is not None]
        if len(stars) < len(middles) or max(stars) - min(stars) > 0.5:
            cause = "are not on one scale" if stars else "look like counts, not stars"
            return None, [f"The ratings {cause}, so every row is a like. Or give --min-rating"]
        given = max(stars)
    elif not given <= pooled.max():
        raise ConfigError(f"--min-rating {given:g} needs --rating, with ratings that reach it.")
    return float(given), [
        f"min_rating: {given:g}. The {(pooled < given).sum():,} lower ratings count as seen, not "
        "liked. Change that with --min-rating X, or --min-rating off"
    ]


def _write_domains(folder: Path, name: str, domains: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """Write the rows, and return the settings that describe them."""
    tables = [rows.rename(columns=FIELDS, copy=False) for rows in domains.values()]
    if len(tables) == 1:
        layout.write_table(folder / f"{name}.inter", tables[0])
        return defaults("import")["one_domain"]

    blocks = {}
    for role, domain, safe, rows in zip(
        layout.DOMAIN_BLOCKS, domains, _folder_names(list(domains)), tables, strict=True
    ):
        layout.write_table(folder / safe / f"{safe}.inter", rows)
        blocks[role] = {"dataset": safe} | ({} if safe == domain else {"name": domain})
    return blocks | defaults("import")["several_domains"]


def _folder_names(domains: list[str]) -> list[str]:
    safe = list(map(layout.safe_name, domains))
    if len(set(map(str.casefold, safe))) < len(safe):
        return [f"{name}_{number}" for number, name in enumerate(safe, 1)]
    return safe
