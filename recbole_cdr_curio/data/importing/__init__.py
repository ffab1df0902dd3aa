"""A user's own tables, written as a data set."""

import re
import shlex
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_cdr_curio.core.errors import ConfigError, DataError
from recbole_cdr_curio.core.settings import defaults
from recbole_cdr_curio.data import layout, published
from recbole_cdr_curio.data.importing import cleaning
from recbole_cdr_curio.data.importing.sources import Sources
from recbole_cdr_curio.io.files import replacing_folder

__all__ = ["Sources", "default_split", "import_set"]

FIELDS = {"user": "user_id", "item": "item_id", "rating": "rating", "time": "timestamp"}
MAX_NAME_LENGTH = 50  # at four bytes a letter, a file's name stays within 255


def default_split() -> str:
    return defaults("import")["two_domains"]["cross_domain"]["split"]


def import_set(
    name: str, data_path: Path, sources: Sources, split: str | None = None, replace: bool = False
) -> list[str]:
    """Write `data_path/name`, whole or not at all. Returns a report, line by line."""
    _check_name(name)
    if split and sources.n_domains == 1:
        raise ConfigError("--split needs two domains: two files, or --domain with --domains A,B.")
    folder = data_path / name
    layout.check_replaceable(folder, filter(None, [*sources.files, sources.links]))
    if layout.is_on_disk(folder) and not replace:
        raise DataError(f"{folder} exists already. Add --replace, or choose another name.")

    report: list[str] = []
    domains = sources.read_domains(report)
    for domain, rows in domains.items():
        domains[domain] = cleaning.merge_repeats(rows)
        report += cleaning.describe(
            domain, domains[domain], merged=len(rows) - len(domains[domain])
        )
    if len(domains) == 2:
        report += cleaning.check_pair(domains)
    links = sources.read_links(domains, report)

    with replacing_folder(folder, replace=replace) as draft:
        layout.write_settings(draft, name, _write_domains(draft, name, domains, split))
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


def _write_domains(
    folder: Path, name: str, domains: dict[str, pd.DataFrame], split: str | None
) -> dict[str, Any]:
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
    settings = defaults("import")["two_domains"]
    settings["cross_domain"]["split"] = split or default_split()
    return blocks | settings


def _folder_names(domains: list[str]) -> list[str]:
    source, target = (re.sub(r"[^\w-]+", "_", domain)[:MAX_NAME_LENGTH] for domain in domains)
    if source.casefold() == target.casefold():
        return [f"{source}_1", f"{target}_2"]
    return [source, target]
