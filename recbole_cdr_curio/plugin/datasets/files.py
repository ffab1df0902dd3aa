"""RecBole's loading and filtering of one folder of atomic files, with what it loses kept aside.

RecBole loads ratings and times only on request, may rescale them, and rounds them to float32.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from recbole.config import Config
from recbole.data.dataset import Dataset
from recbole.utils import FeatureSource, FeatureType

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Rows
from recbole_cdr_curio.data.layout import SEEN_ONLY
from recbole_cdr_curio.io.atomic import read_atomic, read_header
from recbole_cdr_curio.plugin.config.run_settings import RunSettings, settings_of, sorts_by_time
from recbole_cdr_curio.plugin.datasets.products import ItemFile

# No field of an atomic file has a colon in its name.
EXACT_RATING, EXACT_TIME, EXACT_SEEN_ONLY = EXACT = ("exact:rating", "exact:time", "exact:seen")


class AtomicFiles(Dataset):
    """The interactions get the EXACT columns that the file has. Stock runs use RecBole's reader."""

    inter_feat: Any
    filtered: pd.DataFrame | None = None  # the rows that a filter removed

    def __init__(self, config: Config, settings: RunSettings | None = None) -> None:
        self.settings = settings or settings_of(config)
        super().__init__(config)

    @property
    def dialect(self) -> dict[str, Any]:
        return {"separator": self.config["field_separator"], "encoding": self.config["encoding"]}

    @property
    def item_file(self) -> ItemFile:
        path = Path(self.dataset_path) / f"{self.dataset_name}.item"
        return ItemFile(
            path, self.config["ITEM_ID_FIELD"], self.config["seq_separator"], self.dialect
        )

    def _get_load_and_unload_col(self, source: FeatureSource | str) -> tuple[Any, Any]:
        """With the fields that the run's other settings cannot do without."""
        load, unload = super()._get_load_and_unload_col(source)
        if source == FeatureSource.INTERACTION and load:
            load |= {*(self.config["val_interval"] or ()), *(self.config["threshold"] or ())}
            load |= {self.time_field} if self._recbole_sorts_by_time() else set()
        return load, unload

    def _load_feat(self, filepath: str, source: FeatureSource | str) -> pd.DataFrame | None:
        named = (self.config["RATING_FIELD"], self.time_field, SEEN_ONLY)
        exact = dict(zip(EXACT, named, strict=True)) if source == FeatureSource.INTERACTION else {}
        is_stock = self.settings.stock_data and self.settings.data.split_rules > 1
        frame = (self._read_as_recbole if is_stock else self._read)(Path(filepath), source, exact)
        if exact and self._recbole_sorts_by_time() and self.time_field not in self.field2type:
            raise DataError(
                f'{filepath}: there is no field "{self.time_field}" to order the rows by. '
                "Set TIME_FIELD, or use a general model with a random split."
            )
        return frame

    def _read_as_recbole(self, path: Path, source: Any, exact: dict[str, str]) -> Any:
        frame = super()._load_feat(str(path), source)
        if frame is None or not exact:
            return frame
        names = {f"{field}:float": name for name, field in exact.items() if name != EXACT_SEEN_ONLY}
        separator, encoding = self.dialect.values()
        engine = "c" if len(separator) == 1 else "python"
        options = {"sep": separator, "encoding": encoding, "engine": engine, "dtype": str}
        cells = pd.read_csv(path, usecols=names.__contains__, **options).rename(columns=names)
        return frame.join(cells.apply(pd.to_numeric, errors="coerce").astype(float))

    def _read(self, path: Path, source: Any, exact: dict[str, str]) -> pd.DataFrame | None:
        load, unload = self._get_load_and_unload_col(source)
        if load == set():
            return None
        types = {
            name: FeatureType(kind) for name, kind in read_header(path, **self.dialect).items()
        }
        fields = [f for f in types if (load is None or f in load) and f not in (unload or ())]
        ids = [self.uid_field, self.iid_field]
        if exact:
            _require(ids, fields, path, list(types))
        if not fields:
            self.logger.warning(f"No columns has been loaded from [{source}]")
            return None

        exact = {name: f for name, f in exact.items() if types.get(f) == FeatureType.FLOAT}
        table = read_atomic(path, {*fields, *exact.values()}, id_fields=ids, **self.dialect)
        frame = pd.DataFrame({field: table[field] for field in fields})
        for field in fields:
            self._declare(frame, field, types[field], source)
        return frame.assign(**{name: table[field] for name, field in exact.items()})

    def _declare(self, frame: pd.DataFrame, field: str, kind: FeatureType, source: Any) -> None:
        """Record a field as RecBole does, and cut a sequence field's cells into arrays."""
        length = 1
        if kind in (FeatureType.TOKEN_SEQ, FeatureType.FLOAT_SEQ):
            limit = (self.config["seq_len"] or {}).get(field)
            convert = float if kind == FeatureType.FLOAT_SEQ else str
            cells = frame[field].fillna("").str.split(self.config["seq_separator"], regex=False)
            frame[field] = [np.array([convert(x) for x in cell if x][:limit]) for cell in cells]
            length = max(map(len, frame[field]), default=0)
        self.set_field_property(field, kind, source, length)
        if kind in (FeatureType.FLOAT, FeatureType.FLOAT_SEQ):
            self.field2bucketnum[field] = 2

    def _recbole_sorts_by_time(self) -> bool:
        if self.config["benchmark_filename"] is not None:
            return False
        data = self.settings.data
        return data.sequential or (data.dealt_by_recbole and sorts_by_time(self.config))

    def _remove_duplication(self) -> None:
        """The first filter. It also ends the rows where the calendar ends."""
        data, frame = self.settings.data, self.inter_feat
        keep, times = self.config["rm_dup_inter"], frame.get(EXACT_TIME)
        if data.calendar_split:  # whose repeats are removed after its cuts
            if times is not None and (end := data.calendar_split.end_time):
                self.inter_feat = frame[~(times >= end)].copy()
        elif keep is None or self.settings.stock_data or data.split_rules == 1:
            super()._remove_duplication()
        else:
            user, item = (pd.factorize(frame[f])[0] for f in (self.uid_field, self.iid_field))
            rows = Rows(user, item, time=None if times is None else times.to_numpy())
            self.inter_feat = frame[rows.one_of_each_pair(keep)].copy()
        columns = frame.columns.intersection([self.uid_field, self.iid_field, *EXACT])
        self.filtered = self.inter_feat[columns]

    def _filter_by_inter_num(self) -> None:
        """RecBole's default intervals drop nothing, but it would count every row to find out."""
        intervals = [self.config[f"{kind}_inter_num_interval"] for kind in ("user", "item")]
        if any(interval not in (None, "[0,inf)") for interval in intervals):
            super()._filter_by_inter_num()

    def _reset_index(self) -> None:
        """The last step of filtering."""
        if self.filtered is not None:
            is_gone = ~self.filtered.index.isin(self.inter_feat.index)
            self.filtered = self.filtered[is_gone & (self.settings.data.split_rules > 1)]
        super()._reset_index()


def _require(ids: list[str], loaded: list[str], path: Path, present: list[str]) -> None:
    for field, key in zip(ids, ("USER_ID_FIELD", "ITEM_ID_FIELD"), strict=True):
        if field is not None and field not in loaded:
            fault = "load_col leaves out" if field in present else "there is no field"
            raise DataError(
                f'{path}: {fault} "{field}"; the file has {", ".join(present)}. '
                f"Set {key} and load_col to match it."
            )
