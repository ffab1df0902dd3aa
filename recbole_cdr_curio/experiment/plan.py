"""A benchmark plan, as its YAML file states it."""

from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import ConfigDict, Field, NonNegativeInt

from recbole_cdr_curio.core.defaults import defaults
from recbole_cdr_curio.core.errors import ConfigError, nearest
from recbole_cdr_curio.core.settings import DropRate, Settings
from recbole_cdr_curio.experiment.layers import overlay, read_yaml
from recbole_cdr_curio.plugin.config.layers import Layer
from recbole_cdr_curio.plugin.user_models import class_name, located

Grid = dict[str, Annotated[list[Any], Field(min_length=1)]]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


class Layered(Settings):
    """Once read, `settings` has those of `config_files` beneath its own."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    config_files: list[str]
    settings: Layer
    seeds: list[Seed]


class ModelEntry(Layered):
    model: str
    label: str
    per_dataset: dict[str, Layer]
    datasets: list[str]
    sweep: Grid
    tune: Grid


class DatasetEntry(Layered):
    dataset: str
    label: str


class Section(Settings):
    """A table of its own, for some of the plan's models."""

    title: str
    models: Annotated[list[str], Field(min_length=1)]
    at: Layer  # swept values that its rows must have
    columns: list[str] | None
    reference: str | None
    precision_losses: list[DropRate] | None


class Plan(Layered):
    title: str
    models: Annotated[list[ModelEntry], Field(min_length=1)]
    datasets: Annotated[list[DatasetEntry], Field(min_length=1)]
    seeds: Annotated[list[Seed], Field(min_length=1)]
    sweep: Grid
    columns: list[str]
    reference: str | None
    significance: Annotated[float, Field(gt=0, lt=1)]
    percent: bool
    precision_losses: list[DropRate]
    sections: list[Section]
    published: dict[str, dict[str, dict[str, float]]]  # data set, label, metric
    jobs: NonNegativeInt
    scheduler: str | None

    @classmethod
    def read(cls, path: Path) -> Self:
        values, folder = defaults("plan")["plan"] | read_yaml(path), path.resolve().parent
        try:
            for kind, entry in (("model", ModelEntry), ("dataset", DatasetEntry)):
                if isinstance(listed := values.get(f"{kind}s"), list):
                    values[f"{kind}s"] = [_entry(entry, kind, each, folder) for each in listed]
            if isinstance(listed := values["sections"], list):
                values["sections"] = list(map(_section, listed))
            plan = _with_files(cls.parse(values), folder)
            plan._check_names()
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from None
        return plan

    def only(self, models: Collection[str], datasets: Collection[str]) -> Self:
        """This plan, cut down to the given labels; none stands for all."""
        changes = {}
        for key, wanted in {"models": models, "datasets": datasets}.items():
            entries = getattr(self, key)
            _require(wanted, [entry.label for entry in entries], f"--{key}")
            changes[key] = [entry for entry in entries if not wanted or entry.label in wanted]
        kept = {entry.label for entry in changes["models"]}
        changes["sections"] = [each for each in self.sections if kept.issuperset(each.models)]
        return self.model_copy(update=changes)

    def _check_names(self) -> None:
        models = [entry.label for entry in self.models]
        datasets = [entry.label for entry in self.datasets]
        for labels in (models, datasets):
            if repeated := _repeated(labels):
                raise ConfigError(f'"{repeated[0]}" is listed twice. Give each a label of its own.')
        for seeds in (self.seeds, *(entry.seeds for entry in [*self.datasets, *self.models])):
            if repeated := _repeated(seeds):
                raise ConfigError(f"The seed {repeated[0]} is listed twice. List each once.")
        _require([self.reference] if self.reference else [], models, "reference")
        _require(self.published, datasets, "published")
        for each in self.sections:
            _require([*each.models, *filter(None, [each.reference])], models, each.title)
            swept = [*self.sweep, *(key for entry in self.models for key in entry.sweep)]
            _require(each.at, swept, each.title)
        for entry in self.models:
            _require([*entry.per_dataset, *entry.datasets], datasets, entry.label)
            if both := sorted(entry.tune.keys() & {*entry.sweep, *self.sweep}):
                raise ConfigError(f'{entry.label}: "{both[0]}" is both swept and tuned. Keep one.')


Entry = TypeVar("Entry", bound=Layered)


def _entry(entry: type[Entry], kind: str, written: Any, folder: Path) -> Entry:
    values = defaults("plan")[kind] | (written if isinstance(written, dict) else {kind: written})
    name = str(values.get(kind, ""))
    if values["label"] is None:
        values["label"] = class_name(name) if kind == "model" else name
    if kind == "model" and name:
        values[kind] = located(name, folder)
    return _with_files(entry.parse(values, f"{kind}s[{values['label']}]"), folder)


def _section(written: Any) -> Section:
    given = written if isinstance(written, dict) else {"title": written}
    return Section.parse(defaults("plan")["section"] | given, f"sections[{given.get('title')}]")


def _with_files(entry: Entry, folder: Path) -> Entry:
    files = [read_yaml(folder / name) for name in entry.config_files]
    for layer in files:
        for key in ("model", "dataset", "seed"):  # the plan names its own
            layer.pop(key, None)
    return entry.model_copy(update={"settings": overlay(*files, entry.settings)})


def _repeated(values: Iterable[Any]) -> list[Any]:
    return [value for value, count in Counter(values).items() if count > 1]


def _require(names: Iterable[str], known: list[str], where: str) -> None:
    for name in names:
        if name not in known:
            hint = f'Did you mean "{nearest(name, known)}"?' if known else "Remove it."
            raise ConfigError(f'{where}: the plan lists no "{name}". {hint}')
