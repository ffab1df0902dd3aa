"""RecBole's datasets, made to remember the rows that they were read from.

RecBole loads ratings and times only on request, may rescale them, and rounds them to float32.
These classes keep the true values aside and hand them to models as `dataset.split`.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from recbole.data import dataset as recbole_datasets
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Domain, Ints, Rows
from recbole_cdr_curio.data.checks import require_rows
from recbole_cdr_curio.data.reading import EXACT_RATING, EXACT_TIME, ReadsAtomicFiles
from recbole_cdr_curio.data.settings import DataSettings, has_own_split, is_sequential
from recbole_cdr_curio.data.split import PHASES, Phase, Split
from recbole_cdr_curio.data.splitting import TEST, TRAIN, VALID, split_domain
from recbole_cdr_curio.io.atomic import read_atomic

ROW = "row_number"


class Dataset(ReadsAtomicFiles):
    """One domain. After `build`, this and each of its parts have the same `split`."""

    split: Split
    phase: Phase  # of a part
    rows: Rows  # all of them, in the file's order
    own_parts: Ints | None = None  # each row's part, where the plugin splits

    def build(self) -> list["Dataset"]:
        if self.own_parts is None:
            parts = super().build()
        else:
            self._change_feat_format()
            self._drop_unused_col()
            assigned = torch.from_numpy(self.own_parts)[self.inter_feat[ROW]]
            parts = [self._subset(assigned == part) for part in (TRAIN, VALID, TEST)]
        if len(parts) != len(PHASES):
            raise DataError(f"The split has {len(parts)} parts; give three: train, valid, test.")

        self.split = self._describe(parts)
        require_rows(self.split, self.config)
        for phase, part in zip(PHASES, parts, strict=True):
            part.split, part.phase, part.parts = self.split, phase, parts
        for dataset in (self, *parts):
            for field in (ROW, ROW + self.config["LIST_SUFFIX"]):
                dataset.inter_feat.interaction.pop(field, None)
                dataset.field2type.pop(field, None)
        self.config["data_fingerprint"] = self.split.fingerprint()
        return parts

    def domains(self) -> tuple[Domain, ...]:
        return (Domain("target", self.dataset_name, 1, self.item_num),)

    def raw_item_ids(self) -> np.ndarray:
        """Each item's id as its file has it."""
        return self.field2id_token[self.iid_field]

    def _describe(self, parts: list["Dataset"]) -> Split:
        numbers = [part.inter_feat[ROW].numpy() for part in parts]
        # A sequential dataset has no row for a user's first item, so training is "all the rest".
        trains = np.ones(len(self.rows), dtype=bool)
        trains[np.concatenate(numbers[1:])] = False
        if self.own_parts is not None:
            trains &= self.own_parts == TRAIN
        valid, test = (self.rows[np.sort(held_out)] for held_out in numbers[1:])
        for part, part_numbers in zip(parts, numbers, strict=True):
            part.row_order = np.argsort(part_numbers)  # split's rows -> this part's rows
        return Split(
            self.user_num,
            self.item_num,
            self.domains(),
            train=self.rows[trains],
            valid=valid,
            test=test,
            withheld=self.rows[:0],
            raw_users=self.field2id_token[self.uid_field],
            raw_items=self.raw_item_ids(),
            links=self._read_links(),
            made_here=self.own_parts is not None and not self._is_given(),
            repeatable=bool(self.config["repeatable"]),
        )

    def _is_given(self) -> bool:
        return DataSettings.of(self.config).cross_domain.split == "given"

    def _read_links(self) -> Ints | None:
        path = next((path for path in self._link_files() if path.is_file()), None)
        if path is None:
            return None
        ends = ["source_id", "target_id"]
        separator, encoding = self.config["field_separator"], self.config["encoding"]
        links = read_atomic(path, separator=separator, encoding=encoding, id_fields=ends)
        if not set(ends) <= set(links):
            raise DataError(f"{path}: the header must have source_id:token and target_id:token.")
        ids = [links[end].map(self.field2token_id[self.uid_field]) for end in ends]
        return pd.concat(ids, axis=1).dropna().to_numpy(np.int64).T

    def _link_files(self) -> list[Path]:
        return [Path(self.dataset_path) / f"{self.dataset_name}.net"]

    def _subset(self, keep: torch.Tensor) -> "Dataset":
        columns = self.inter_feat.interaction
        return self.copy(Interaction({name: column[keep] for name, column in columns.items()}))

    def _remap(self, remap_list: list[tuple[Any, str, FeatureType]]) -> None:
        field = remap_list[0][1] if remap_list else ""
        if has_own_split(self.config) and field in (self.uid_field, self.iid_field):
            # Ids in the order of their tokens do not depend on what the test rows hold.
            tokens = np.sort(pd.unique(self._concat_remaped_tokens(remap_list)[0]))
            remap_list = [(pd.DataFrame({field: tokens}), field, FeatureType.TOKEN), *remap_list]
        super()._remap(remap_list)

    def _remap_ID_all(self) -> None:  # noqa: N802
        super()._remap_ID_all()
        rating, time = (self._take_column(name) for name in (EXACT_RATING, EXACT_TIME))
        user, item = (self.inter_feat[f].to_numpy() for f in (self.uid_field, self.iid_field))
        self.rows = Rows(user, item, rating, time)
        self.own_parts = self._assign_parts()

    def _assign_parts(self) -> Ints | None:
        if not has_own_split(self.config):
            return None
        settings, eval_args = DataSettings.of(self.config), self.config["eval_args"]
        return split_domain(self.dataset_name, self.rows.user, self.rows.time, settings, eval_args)

    def _take_column(self, name: str) -> Any:
        return self.inter_feat.pop(name).to_numpy() if name in self.inter_feat else None

    def _dataframe_to_interaction(self, data: pd.DataFrame) -> Interaction:
        interaction = super()._dataframe_to_interaction(data)
        if data is self.inter_feat:
            # Rides through RecBole's shuffling and splitting, and is gone when `build` returns.
            interaction[ROW] = torch.arange(len(data))
            self.set_field_property(ROW, FeatureType.TOKEN, FeatureSource.INTERACTION, 1)
            if self.own_parts is not None and is_sequential(self.config):
                # RecBole sorts by float32 times and leaves ties as they come, which could put a
                # held-out row into the sequence before a training row.
                assert self.rows.time is not None
                return interaction[torch.from_numpy(np.argsort(self.rows.time, kind="stable"))]
        return interaction


class SequentialDataset(recbole_datasets.SequentialDataset, Dataset):
    """RecBole's sequential dataset, with a `split`."""


class KnowledgeBasedDataset(recbole_datasets.KnowledgeBasedDataset, Dataset):
    """RecBole's knowledge-graph dataset, with a `split`."""
