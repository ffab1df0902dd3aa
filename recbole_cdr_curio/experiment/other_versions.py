"""For `--cached`: results that other code gave for the same data and settings."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from recbole_cdr_curio.data.audit import audit
from recbole_cdr_curio.experiment.benchmark import Outcome, outcome_of
from recbole_cdr_curio.experiment.grid import PROTOCOL, Row
from recbole_cdr_curio.experiment.layers import overlay
from recbole_cdr_curio.experiment.provenance import digest_of
from recbole_cdr_curio.experiment.runs import INCIDENTAL, Recipe
from recbole_cdr_curio.experiment.store import Record, Store
from recbole_cdr_curio.experiment.training import split_of
from recbole_cdr_curio.plugin.config.layers import Layer, within
from recbole_cdr_curio.plugin.config.run_settings import edited
from recbole_cdr_curio.plugin.user_models import class_name


def with_other_versions(outcomes: list[Outcome], store: Store) -> list[Outcome]:
    """A row that lacks runs takes the version that lacks fewest. No row mixes two."""
    models = {outcome.row.recipes[0].model for outcome in outcomes}
    namesakes = Counter(map(class_name, models))  # a record cannot say which of these it is
    archive = Archive(store)

    def fullest(current: Outcome) -> Outcome:
        if not current.unfinished or namesakes[class_name(current.row.recipes[0].model)] > 1:
            return current
        candidates = [current, *archive.outcomes(current.row)]
        return min(candidates, key=lambda each: (not each.finished, len(each.unfinished)))

    return list(map(fullest, outcomes))


class Archive:
    """Matches records by what they state, since another version's digests cannot be repeated."""

    def __init__(self, store: Store) -> None:
        self.store, self.records = store, store.records()
        self.effective: dict[str, Layer | None] = {}
        self.audits: dict[str, Any] = {}

    def outcomes(self, row: Row) -> list[Outcome]:
        """One for each version that has results for `row`, the latest first."""
        versions: dict[Any, dict[str, Record]] = {_code(record): {} for record in self.records}
        for recipe in row.recipes:
            by_seed = defaultdict(list)
            for record in self.records:
                if self._describes(record, recipe):
                    by_seed[_code(record), record["settings"]["seed"]].append(record)
            for (code, seed), records in by_seed.items():
                closest = max(records, key=lambda record: _in_the_same_words(record, recipe))
                versions[code][recipe.run(seed).digest] = closest
        return [outcome_of(row, self.store, found) for found in versions.values() if found]

    def _describes(self, record: Record, recipe: Recipe) -> bool:
        own = Path(recipe.model).name
        return (
            (record["model"], record["dataset"]) == (recipe.config["model"], recipe.dataset)
            and record.get("model_file", own) == own
            and (_in_the_same_words(record, recipe) or self._means_the_same(record, recipe))
            and self._has_the_same_data(record, recipe)
        )

    def _means_the_same(self, record: Record, recipe: Recipe) -> bool:
        """Rows share one record where the one only spells out the other's defaults."""
        then, now = record.get("effective", {}), recipe.effective
        if any(digest_of(then[k]) != digest_of(now.get(k)) for k in recipe.settings if k in then):
            return False
        places = {key: value for key, value in recipe.settings.items() if within(key, INCIDENTAL)}
        stated = (recipe.model, recipe.dataset, overlay(_stated(record["settings"]), places))
        if (key := digest_of(stated)) not in self.effective:
            try:
                self.effective[key] = Recipe(*stated).effective
            except (ValueError, NotImplementedError):  # settings that this version refuses
                self.effective[key] = None
        return self.effective[key] == now

    def _has_the_same_data(self, record: Record, recipe: Recipe) -> bool:
        """The first release kept no digest of the data, so its audit has to tell."""
        if "data" in record:
            return record["data"] == recipe.provenance.data
        shaping = (*PROTOCOL, "cross_domain.train_on", "MODEL_TYPE")
        settings = {key: value for key, value in recipe.effective.items() if within(key, shaping)}
        if (key := digest_of([recipe.provenance.data, settings])) not in self.audits:
            self.audits[key] = audit(split_of(edited(recipe.config, {"split_rules": 1})))
        then, now = record["audit"], self.audits[key]
        # The data set's own YAML may have chosen another split, which no record states.
        was_cold, is_cold = (any(each["cold_test_users"].values()) for each in (then, now))
        is_cold_start = recipe.effective["cross_domain.split"] == "cold_start"
        return _sizes(then) == _sizes(now) and (is_cold if was_cold else not is_cold_start)


def _code(record: Record) -> tuple[str, str | None]:
    return record["version"], record.get("model_code")


def _stated(settings: Layer) -> Layer:
    return {key: settings[key] for key in settings if not within(key, (*INCIDENTAL, "seed"))}


def _in_the_same_words(record: Record, recipe: Recipe) -> bool:
    return digest_of(_stated(record["settings"])) == digest_of(_stated(recipe.settings))


def _sizes(findings: dict[str, Any]) -> dict[str, tuple[int, int, int]]:
    """Each domain's users, items and distinct rows, which do not depend on where a split cuts."""
    return {
        name: (
            findings["users"][domain],
            findings["items"][domain],
            sum(findings[f"{part}_rows"][domain] for part in ("train", "valid", "test"))
            - findings["repeated_rows"][domain],
        )
        for domain, name in findings["name"].items()
    }
