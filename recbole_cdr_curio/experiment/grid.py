"""Spreads a plan out into the rows of its tables, and checks the settings of each."""

from collections.abc import Iterator
from dataclasses import dataclass

from tqdm import tqdm

from recbole_cdr_curio.core.errors import ConfigError, nearest
from recbole_cdr_curio.experiment.layers import combinations, describe, overlay
from recbole_cdr_curio.experiment.plan import DatasetEntry, ModelEntry, Plan
from recbole_cdr_curio.experiment.runs import Recipe, split_seed
from recbole_cdr_curio.plugin.config.checks import result_names
from recbole_cdr_curio.plugin.config.layers import Layer, within

# These decide which rows are tested, and against what. Rows of one table agree on all of them.
PROTOCOL = (
    *("eval_args", "time_split", "calendar_split", "sampled_candidates", "benchmark_filename"),
    *("min_rating", "max_user_rows", "split_rules", "cross_domain.same_items"),
    *("domains", "source_domain", "target_domain", "user_link_file_path", "item_link_file_path"),
    *(f"cross_domain.{key}" for key in ("split", "seed", "cold_ratio", "overlap_ratio")),
    *("cross_domain.evaluate", "cross_domain.drop_twins", "cross_domain.given_as"),
    *("rm_dup_inter", "val_interval", "user_inter_num_interval", "item_inter_num_interval"),
)


@dataclass(frozen=True, eq=False)
class Row:
    dataset: str  # labels, both
    model: str
    condition: Layer  # the swept values that change the protocol; each gets its own table
    variant: Layer  # the other swept values
    seeds: list[int]
    options: list[Layer]  # the settings to tune over; one, and empty, if there is no tuning
    recipes: list[Recipe]  # one for each option

    @property
    def table(self) -> str:
        return f"{self.dataset} ({describe(self.condition)})" if self.condition else self.dataset

    @property
    def name(self) -> str:
        return f"{self.model} ({describe(self.variant)})" if self.variant else self.model


def rows_of(plan: Plan, overrides: Layer) -> list[Row]:
    """`overrides` come from the command line, and win over everything in the plan."""
    spread = (row for data in plan.datasets for row in _rows(plan, data, overrides))
    rows = list(tqdm(spread, "Checking the plan", unit=" rows", delay=3, leave=False, disable=None))
    _require_one_protocol(rows)
    known = {name for row in rows for name in result_names(row.recipes[0].config)}
    for column in plan.columns + [name for each in plan.sections for name in each.columns or []]:
        if column.lower() not in known:
            raise ConfigError(
                f'columns: "{column}" is not among the results that metrics and topk give. '
                f'Did you mean "{nearest(column, known)}"?'
            )
    return rows


def _rows(plan: Plan, data: DatasetEntry, overrides: Layer) -> Iterator[Row]:
    shared = overlay(plan.settings, data.settings)
    shared = overlay(split_seed(data.dataset, shared | overrides), shared)
    for entry in plan.models:
        if entry.datasets and data.label not in entry.datasets:
            continue
        own = overlay(shared, entry.settings, entry.per_dataset.get(data.label, {}))
        options = combinations(entry.tune)
        for point in combinations(plan.sweep | entry.sweep):
            layers = [overlay(own, point, option, overrides) for option in options]
            recipes = [_recipe(entry, data, settings) for settings in layers]
            condition = {key: point[key] for key in point if within(key, PROTOCOL)}
            variant = {key: point[key] for key in point if key not in condition}
            seeds = entry.seeds or data.seeds or plan.seeds
            yield Row(data.label, entry.label, condition, variant, seeds, options, recipes)


def _recipe(entry: ModelEntry, data: DatasetEntry, settings: Layer) -> Recipe:
    try:
        for key in {"seed", "model", "dataset"} & settings.keys():
            raise ConfigError(f'"{key}" is no setting here. List it under "{key}s".')
        return Recipe(entry.model, data.dataset, settings)
    except (ValueError, NotImplementedError) as error:  # RecBole's refusals, and ours
        raise ConfigError(f"{entry.label} on {data.label}: {error}") from None


def _require_one_protocol(rows: list[Row]) -> None:
    first: dict[str, Row] = {}
    for row in rows:
        leader = first.setdefault(row.table, row)
        expected = leader.recipes[0].effective
        for actual in (recipe.effective for recipe in row.recipes):
            for key in sorted(expected.keys() | actual.keys()):
                if within(key, PROTOCOL) and actual.get(key) != expected.get(key):
                    raise ConfigError(
                        f'On {row.table}, "{key}" is {expected.get(key)} for {leader.name} but '
                        f"{actual.get(key)} for {row.name}, so they would not face the same "
                        "test. Set it for all models, or sweep it."
                    )
