"""RecBole's file loading, on our reader: faster, ids stay text, and faults name their cause."""

from pathlib import Path

import numpy as np
import pandas as pd
from recbole.data.dataset import Dataset
from recbole.utils import FeatureSource, FeatureType

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.data.settings import has_own_split, is_sequential
from recbole_cdr_curio.io.atomic import read_atomic, read_header

# No field of an atomic file has a colon in its name.
EXACT_RATING, EXACT_TIME = "exact:rating", "exact:time"


class ReadsAtomicFiles(Dataset):
    """Adds the EXACT columns to the interactions whenever the file has ratings or times."""

    def _load_feat(self, filepath: str, source: FeatureSource | str) -> pd.DataFrame | None:
        load, unload = self._get_load_and_unload_col(source)
        if load == set():
            return None
        path = Path(filepath)
        dialect = {"separator": self.config["field_separator"], "encoding": self.config["encoding"]}
        types = {field: FeatureType(kind) for field, kind in read_header(path, **dialect).items()}
        fields = [f for f in types if (load is None or f in load) and f not in (unload or ())]
        ids = [self.uid_field, self.iid_field]

        exact = {}
        if source == FeatureSource.INTERACTION:
            _require(ids, fields, path, list(types))
            named = {EXACT_RATING: self.config["RATING_FIELD"], EXACT_TIME: self.time_field}
            exact = {name: f for name, f in named.items() if types.get(f) == FeatureType.FLOAT}
            if self._recbole_sorts_by_time() and self.time_field not in fields:
                if self.time_field not in types:
                    raise DataError(
                        f'{path}: there is no field "{self.time_field}" to order the rows by. '
                        "Set TIME_FIELD, or use a general model with a random split."
                    )
                fields.append(self.time_field)
        if not fields:
            self.logger.warning(f"No columns has been loaded from [{source}]")
            return None

        table = read_atomic(path, {*fields, *exact.values()}, id_fields=ids, **dialect)
        frame = pd.DataFrame({field: table[field] for field in fields})
        for field in fields:
            self._declare(frame, field, types[field], source)
        return frame.assign(**{name: table[field] for name, field in exact.items()})

    def _recbole_sorts_by_time(self) -> bool:
        config = self.config
        if config["benchmark_filename"] is not None:
            return False
        by_time = config["eval_args"]["order"] == "TO" or "TS" in (
            config["eval_args"]["split"] or ()
        )
        return is_sequential(config) or (by_time and not has_own_split(config))

    def _filter_by_inter_num(self) -> None:
        """RecBole's default intervals drop nothing, but it would count every row to find out."""
        intervals = [self.config[f"{kind}_inter_num_interval"] for kind in ("user", "item")]
        if any(interval not in (None, "[0,inf)") for interval in intervals):
            super()._filter_by_inter_num()

    def _declare(
        self, frame: pd.DataFrame, field: str, kind: FeatureType, source: FeatureSource | str
    ) -> None:
        """Record a field as RecBole does, and cut a sequence field's cells into arrays."""
        length = 1
        if kind in (FeatureType.TOKEN_SEQ, FeatureType.FLOAT_SEQ):
            limit = (self.config["seq_len"] or {}).get(field)
            convert = float if kind == FeatureType.FLOAT_SEQ else str
            cells = frame[field].fillna("").str.split(self.config["seq_separator"], regex=False)
            frame[field] = [np.array([convert(x) for x in cell if x][:limit]) for cell in cells]
            length = max(map(len, frame[field]))
        self.set_field_property(field, kind, source, length)
        if kind in (FeatureType.FLOAT, FeatureType.FLOAT_SEQ):
            self.field2bucketnum[field] = 2


def _require(ids: list[str], loaded: list[str], path: Path, present: list[str]) -> None:
    for field, key in zip(ids, ("USER_ID_FIELD", "ITEM_ID_FIELD"), strict=True):
        if field is not None and field not in loaded:
            fault = "load_col leaves out" if field in present else "there is no field"
            raise DataError(
                f'{path}: {fault} "{field}"; the file has {", ".join(present)}. '
                f"Set {key} and load_col to match it."
            )
