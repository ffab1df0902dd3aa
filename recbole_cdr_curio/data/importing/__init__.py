"""A user's own tables, written as a data set."""

import re
import shlex
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import ConfigError, DataError
from recbole_cdr_curio.data import layout
from recbole_cdr_curio.data.importing import cleaning, splits
from recbole_cdr_curio.data.importing.edits import Edits
from recbole_cdr_curio.data.importing.products import ItemFiles
from recbole_cdr_curio.data.importing.sources import Sources
from recbole_cdr_curio.data.importing.stars import middle_of_scale
from recbole_cdr_curio.data.layout import MAX_NAME_LENGTH
from recbole_cdr_curio.data.names import published_sets
from recbole_cdr_curio.io.files import replacing_folder

__all__ = ["Sources", "import_set"]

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
    layout.check_replaceable(folder, sources.paths)
    if layout.is_on_disk(folder) and not replace:
        raise DataError(f"{folder} exists already. Add --replace, or choose another name.")
    edits = Edits.read(folder)

    report: list[str] = []
    domains, left_out = sources.read_domains(report)
    if sources.shared_items and len(domains) == 1:
        raise ConfigError("Shared items need several domains: several files, or a domain column.")
    cleaning.check_spellings(list(domains.values()), report)
    derived_split = split or splits.default_split(domains)
    in_force = split or edits.split or derived_split
    splits.check_split(in_force, domains, "--split" if split else f"{name}.yaml: the split")
    liked, on_ratings = _min_rating(min_rating, domains, sources)
    if min_rating is None and ("min_rating",) in edits.changes:
        on_ratings = []

    by_time = in_force in splits.BY_TIME
    # Popped, so that only one domain at a time is held twice.
    merged = {each: cleaning.merge_repeats(domains.pop(each), by_time) for each in list(domains)}
    domains = {domain: part.rows for domain, part in merged.items()}
    report += cleaning.describe(merged, by_time)
    if len(domains) > 1:
        report += cleaning.check_shared(merged, sources.shared_items)
    links = sources.read_links(domains, report)
    items = None if sources.items is None else ItemFiles(sources, domains, left_out, report)
    report += [*on_ratings, splits.describe(in_force, domains)]

    with replacing_folder(folder, replace=replace) as draft:
        settings = _write_domains(draft, name, domains, items)
        if sources.shared_items:
            settings["cross_domain"] = settings["cross_domain"] | {"same_items": True}
        if derived_split == "calendar":
            settings["calendar_split"] = defaults("import")["calendar_split"]
        elif derived_split != "overlap" or len(domains) > 1:
            settings["cross_domain"] = {"split": derived_split} | settings["cross_domain"]
        if liked is not None:
            settings["min_rating"] = int(liked) if liked.is_integer() else liked
        columns = sources.named_columns
        if items:
            settings |= items.settings
            columns |= {role: names for role, names in items.table.columns.items() if names}
        if columns:
            settings["import_columns"] = columns
        flags = {
            ("min_rating",): min_rating is not None,
            ("cross_domain", "same_items"): sources.shared_items,
            ("item_text",): sources.text or not items,
            ("item_vectors",): sources.vectors or not items,
        }
        flagged = [key for key, is_given in flags.items() if is_given]
        report += edits.write(draft / f"{name}.yaml", settings, in_force, flagged)
        if links is not None:
            layout.write_table(draft / f"{name}.net", links)
    usage = shlex.join(["--dataset", name, "--data_path", str(data_path)])
    return [*report, f"Wrote {folder}. Use it with: {usage}"]


def _check_name(name: str) -> None:
    if not re.fullmatch(r"\w(?:[\w .-]*\w)?", name) or len(name) > MAX_NAME_LENGTH:
        raise ConfigError(
            f"{name!r} cannot name a data set. Use up to {MAX_NAME_LENGTH} letters and digits, "
            'with "-", "_" or "." between them, and set the folder with --data_path.'
        )
    # For "ml-100k", RecBole reads its own copy whatever data_path says.
    if name in ("ml-100k", *published_sets()):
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
        scales = [(pooled, " ".join(sources.columns["rating"]))]
        if "domain" not in sources.columns:  # each file may have its own
            names = (sources.columns_of(number).get("rating", "") for number in range(len(ratings)))
            files, large = zip(domains, ratings, names, strict=True), cleaning.without_tiny(domains)
            scales = [(r, name) for file, r, name in files if name and file in large] or scales
        middles = [middle_of_scale(*scale) for scale in scales]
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


def _write_domains(
    folder: Path, name: str, domains: dict[str, pd.DataFrame], items: ItemFiles | None
) -> dict[str, Any]:
    """Write the rows and the products, and return the settings that describe them."""
    blocks = []
    for domain, safe in zip(domains, layout.folder_names(list(domains)), strict=True):
        stem = folder / safe / safe if len(domains) > 1 else folder / name
        rows = domains[domain].rename(columns=FIELDS, copy=False)
        layout.write_table(Path(f"{stem}.inter"), rows)
        if items:
            items.write(Path(f"{stem}.item"), domain)
        blocks.append({"dataset": safe} | ({} if safe == domain else {"name": domain}))
    if len(blocks) == 1:
        return dict(defaults("import")["one_domain"])
    pair = dict(zip(layout.DOMAIN_BLOCKS, blocks, strict=False))
    return (pair if len(blocks) == 2 else {"domains": blocks}) | defaults("import")[
        "several_domains"
    ]
