"""Counts what a data set holds, and what in its split makes results look better than they are."""

from typing import Any

import numpy as np

from recbole_cdr_curio.core.catalogue import MAX_SIDE_BY_SIDE, Domain
from recbole_cdr_curio.core.rows import Flags, Rows
from recbole_cdr_curio.core.split import PHASES, Split, Use
from recbole_cdr_curio.data.exclusions import outsized_users
from recbole_cdr_curio.data.leaks import given_away, same_id_items, twin_items

MAX_USERS_NAMED = 10
BY_DOMAIN = {  # what is shown for each, where they are too many to stand side by side
    "users": "users",
    "items": "items",
    "train_rows": "train rows",
    "valid_rows": "valid rows",
    "test_rows": "test rows",
    "cold_test_users": "cold test users",
    "test_rows_with_unseen_items": "with unseen items",
    "twin_test_share": "twin share",
}
Grid = list[list[str]]  # the header first


def audit(split: Split) -> dict[str, Any]:
    """Plain values, by label where they belong to a domain. Shares are fractions."""
    leaks, across = {}, {}
    if len(split.domains) > 1:
        twins, same = twin_items(split), same_id_items(split)
        leaks = {"twin": given_away(split, twins), "same_id": given_away(split, same)}
        rows = split.rows[split.use == Use.POSITIVE]
        has = split.matrix(Rows(rows.user, split.catalogue.domain_index(rows.item)))
        across = {
            "shared_users": int((np.diff(has.indptr) > 1).sum()),
            "shared_users_in_training": int(((split.domain_counts > 0).sum(axis=1) > 1).sum()),
            "items_in_both_domains": same.nnz // 2,
            "twin_pairs": twins.nnz // 2,
        }
    by_label = {domain.label: _audit_domain(split, domain, leaks) for domain in split.domains}
    keys = by_label[split.domains[0].label]
    report = {key: {label: own[key] for label, own in by_label.items()} for key in keys} | across
    if len(outsized := outsized_users(split)[0]):
        report["outsized_users"] = ", ".join(split.raw_users[outsized[:MAX_USERS_NAMED]])
    return report


def audit_tables(report: dict[str, Any]) -> list[Grid]:
    """A column for each of a few domains. Many get a line each, and a table of totals."""
    names = report["name"]
    findings = {key: value for key, value in report.items() if key != "name"}
    if len(names) > 2:
        findings["pairs_of_one_product"] = findings.pop("items_in_both_domains")
    if len(names) <= MAX_SIDE_BY_SIDE:
        header = [n if len(names) == 1 or n == d else f"{n} ({d})" for d, n in names.items()]
        return [_grid(header, findings)]
    lines = [[name, *(_shown(report[key][d]) for key in BY_DOMAIN)] for d, name in names.items()]
    tested = report["test_rows"]
    for key, value in findings.items():
        if key.endswith("_share"):
            findings[key] = sum(value[d] * tested[d] for d in names) / max(sum(tested.values()), 1)
        elif isinstance(value, dict):
            findings[key] = sum(value.values())
    del findings["users"], findings["cold_test_users"]  # one user may be in several domains
    totals = _grid([f"all {len(names)} domains"], findings)
    return [[["", *BY_DOMAIN.values()], *lines], totals]


def _grid(header: list[str], findings: dict[str, Any]) -> Grid:
    grid = [["", *header]]
    for key, value in findings.items():
        cells = list(map(_shown, value.values() if isinstance(value, dict) else [value]))
        grid.append([key.replace("_", " "), *cells, *[""] * (len(header) - len(cells))])
    return grid


def _shown(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return f"{value:.1%}" if isinstance(value, float) else f"{value:,}"


def _audit_domain(split: Split, domain: Domain, leaks: dict[str, Flags]) -> dict[str, Any]:
    inside = domain.holds(split.rows.item)
    parts = {phase: split.rows[inside & split.in_phase(phase)] for phase in PHASES}
    rows = Rows.concat(list(parts.values()))
    train, valid, test = (split.matrix(part) for part in parts.values())
    figures = {
        "name": domain.name,
        "users": len(np.unique(rows.user)),
        "items": len(np.unique(rows.item)),
        **{f"{phase}_rows": len(part) for phase, part in parts.items()},
        "seen_only_rows": int((inside & (split.use > 0) & (split.use != Use.WITHHELD)).sum()),
        "repeated_rows": len(rows) - split.matrix(rows).nnz,
        "rows_in_several_parts": int(((train + valid + test).data > 1).sum()),
        "cold_test_users": len(np.unique(parts["test"].user[split.is_cold(parts["test"])])),
    }
    for phase in PHASES[1:]:
        unseen = split.popularity[parts[phase].item] == 0
        figures[f"{phase}_rows_with_unseen_items"] = int(unseen.sum())
    for name, flags in leaks.items():
        tested = flags[inside & split.in_phase("test")]
        figures[f"{name}_test_share"] = float(tested.sum() / max(len(tested), 1))
    return figures
