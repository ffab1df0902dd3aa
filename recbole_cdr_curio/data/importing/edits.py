"""A user's edits to a data set's YAML, which outlive `import --replace`.

An edit is a difference from what the last import derived, of which the folder keeps a record.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.data.layout import DOMAIN_BLOCKS, safe_name, settings_text

RECORD = ".imported.yaml"
Key = tuple[str, ...]  # ("cross_domain", "split")
Flat = dict[Key, Any]
SPLIT_KEYS: list[Key] = [("calendar_split",), ("time_split",), ("cross_domain", "split")]
SPLIT_KEYS += [("eval_args", key) for key in ("split", "order", "group_by")]
# What the release before the record wrote whatever the flags.
UNRECORDED: Flat = {
    ("cross_domain", "split"): "overlap",
    ("cross_domain", "evaluate"): "both",
    ("cross_domain", "seed"): 2020,
    ("valid_metric",): "NDCG@10",
}
DELETED = object()


class _Loader(yaml.SafeLoader):
    """Reads 1e-3 as a number, as RecBole does."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d[\d.]*[eE][-+]?\d+$"), list("-+0123456789")
)


@dataclass
class Edits:
    text: str
    current: Flat
    changes: Flat

    @classmethod
    def read(cls, folder: Path) -> Self:
        path, record = folder / f"{folder.name}.yaml", folder / RECORD
        if not path.exists():
            return cls("", {}, {})
        try:
            text = path.read_text(encoding="utf-8-sig")
            current = _flat(_load(text))
            derived = {k: value for k, value in UNRECORDED.items() if k in current}
            for block in DOMAIN_BLOCKS:  # it kept a name only where no folder could bear it
                name, dataset = current.get((block, "name")), current.get((block, "dataset"))
                if name and re.fullmatch(rf"{safe_name(str(name))}(_\d)?", str(dataset)):
                    derived[block, "name"] = name
            if record.exists():
                derived = _flat(_load(record.read_text(encoding="utf-8")))
        except (yaml.YAMLError, ValueError, TypeError, KeyError):
            raise DataError(f"{path} is no YAML of settings. Mend or delete it first.") from None
        values = {key: current.get(key, DELETED) for key in current | derived}
        changes = {k: value for k, value in values.items() if value != derived.get(k, DELETED)}
        of_the_files: list[Key] = [("import_columns",)]
        if not any(key[0] == "domains" for key in current):  # else a pair is the user's pick
            of_the_files += [(block, "dataset") for block in DOMAIN_BLOCKS]
        return cls(text, current, _without(changes, of_the_files))

    @property
    def split(self) -> str | None:
        """The kind of split, if the user has had a hand in it."""
        if self.changes == _without(self.changes, SPLIT_KEYS):
            return None
        in_force = {key[0] for key, value in self.current.items() if value is not None}
        unnamed = "calendar" if "calendar_split" in in_force else "overlap"
        named = self.current.get(("cross_domain", "split"), "overlap")
        return unnamed if named == "overlap" else named

    def write(
        self, path: Path, derived: dict[str, Any], split: str, flags: Collection[Key]
    ) -> list[str]:
        """Write `derived` with the edits, but for the keys that `flags` set. Returns a report."""
        settings, kept = _flat(derived), {}
        names = {derived[block]["dataset"]: block for block in DOMAIN_BLOCKS if block in derived}
        was_listed = any(key[0] == "domains" for key in self.current)
        for (top, *rest), value in _without(self.changes, [*flags, *SPLIT_KEYS]).items():
            if top == "domains":
                is_kept = (top, *rest) in settings
            elif top in DOMAIN_BLOCKS and was_listed:
                is_kept = "domains" in derived
            elif top in DOMAIN_BLOCKS:  # an edit follows its domain to another place
                top = names.get(self.current.get((top, "dataset")), top)
                is_kept = top in derived
            else:
                is_kept = True
            if is_kept:
                kept[top, *rest] = value
        if self.split == split:  # the keys of a split go together
            settings, others = _without(settings, SPLIT_KEYS), _without(self.current, SPLIT_KEYS)
            kept |= {key: value for key, value in self.current.items() if key not in others}

        merged: dict[str, Any] = {}
        for (top, *rest), value in (_without(settings, kept) | kept).items():
            if value is not DELETED:
                merged[top] = {**(merged.get(top) or {}), rest[0]: value} if rest else value
        if "domains" in merged:  # in the import's order
            order = (block["dataset"] for block in derived["domains"])
            merged["domains"] = [merged["domains"][n] for n in order if n in merged["domains"]]
        path.write_text(self._respelt(merged), encoding="utf-8")
        path.with_name(RECORD).write_text(settings_text(derived), encoding="utf-8")
        shown = ", ".join(dict.fromkeys(".".join(map(str, key)) for key in kept))
        return [f"Kept your edits to {path.name}: {shown}"] if kept else []

    def _respelt(self, settings: dict[str, Any]) -> str:
        """The user's own text, comments included, with only the entries that differ redone."""
        lines, old = (self.text.rstrip("\n") + "\n").splitlines(keepends=True), _load(self.text)
        changed = {key: value for key, value in settings.items() if old.get(key, DELETED) != value}
        root, end = yaml.compose(self.text, _Loader), len(lines)
        for key, _ in reversed(root.value if root and old else []):
            start = key.start_mark.line
            if key.value in changed or key.value not in settings:
                lines[start:end] = [line for line in lines[start:end] if line.startswith("#")]
            end = start
        entries = (
            settings_text({k: v}, None if type(v) in (dict, list) else False)
            for k, v in changed.items()
        )
        text = "".join([*lines, *entries]).lstrip("\n")
        try:
            return text if _load(text) == settings else settings_text(settings)
        except yaml.YAMLError:  # its entries shared a line or an anchor
            return settings_text(settings)


def _load(text: str) -> dict[str, Any]:
    return {**(yaml.load(text, _Loader) or {})}


def _flat(settings: dict[str, Any]) -> Flat:
    flat: Flat = {}
    for top, value in settings.items():
        if top == "domains" and value:
            value = {str(b["dataset"] if isinstance(b, dict) else b): b for b in value}
        is_block = isinstance(value, dict) and value
        flat |= {(top, key): v for key, v in value.items()} if is_block else {(top,): value}
    return flat


def _without(flat: Flat, prefixes: Collection[Key]) -> Flat:
    return {key: v for key, v in flat.items() if key not in prefixes and key[:1] not in prefixes}
