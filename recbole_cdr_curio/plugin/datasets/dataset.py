"""RecBole's datasets with a `split`: they hand their rows to a splitter, and take its parts."""

from collections import defaultdict
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from recbole.data import dataset as stock
from recbole.data.interaction import Interaction
from recbole.utils import FeatureSource, FeatureType

from recbole_cdr_curio.core.catalogue import Catalogue
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.products import Products
from recbole_cdr_curio.core.rows import Flags, Ints, Rows
from recbole_cdr_curio.core.split import PHASES, TRAIN, Phase, Split, Use
from recbole_cdr_curio.data.splitters import split_rows
from recbole_cdr_curio.evaluation.held_out import require_rows
from recbole_cdr_curio.io.atomic import read_atomic
from recbole_cdr_curio.model.base import SplitModel
from recbole_cdr_curio.plugin.datasets.files import (
    EXACT,
    EXACT_RATING,
    EXACT_SEEN_ONLY,
    EXACT_TIME,
    AtomicFiles,
)
from recbole_cdr_curio.plugin.datasets.products import ItemFile, read_products

ROW = "row:number"  # rides through RecBole's shuffling and splitting, and is gone after `build`


class Dataset(AtomicFiles):
    """One domain. After `build`, this and each of its parts have the same `split`."""

    split: Split
    phase: Phase  # of a part
    whole: Self  # what a part was taken from
    parts: list[Self] | None = None
    row_numbers: Ints  # where each of its rows stands in `split.rows`

    def build(self) -> list[Self]:
        if self.parts is None and self.settings.data.dealt_by_recbole:
            return self._build_by_recbole()
        if self.parts is None:
            split = self._split(self._given_parts())
            if split.n_users != self.user_num:
                self._renumber_users(split)
            is_positive = ~np.isin(split.use, (Use.DISLIKED, Use.FILTERED))
            self._number_rows(is_positive[: len(self.inter_feat)])
            self._change_feat_format()
            self._drop_unused_col()
            self.row_numbers = self._pop_row_numbers()
            self._take(split)
        return self.parts  # type: ignore[return-value]

    def resplit(self, split: Split) -> Self:
        """A built dataset of the same rows, in the parts that `split` has."""
        other = self.whole.copy(self.whole.inter_feat)
        other._take(split)
        return other

    def shuffle(self) -> None:
        """RecBole's TS takes each user's rows to be in order, so shuffled they split at random."""
        is_building = ROW in self.inter_feat and self.settings.data.split_rules > 1
        if not (is_building and self._recbole_sorts_by_time()):
            super().shuffle()

    def catalogue(self) -> Catalogue:
        raw_ids = self.field2id_token[self.iid_field]
        return Catalogue.of([self.dataset_name], [len(raw_ids) - 1], raw_ids)

    def folders(self) -> list[Path]:
        """For each domain, its files' path without a suffix."""
        return [Path(self.dataset_path) / self.dataset_name]

    def item_files(self) -> list[ItemFile]:
        return [self.item_file]

    def item_tokens(self) -> dict[str, pd.Series]:
        """Each token field of the `.item` files: a token a line, under its item's number."""
        found, catalogue = defaultdict(list), self.split.catalogue
        for domain, file in zip(catalogue.domains, self.item_files(), strict=True):
            for field, tokens in file.tokens().items():
                places = pd.Index(catalogue.raw_ids[domain.items]).get_indexer(tokens.index)
                found[field].append(tokens.set_axis(places + domain.start)[places >= 0])
        return {field: pd.concat(columns) for field, columns in found.items()}

    def _build_by_recbole(self) -> list[Self]:
        self._number_rows(np.ones(len(self.inter_feat), dtype=bool))
        rows = self.inter_feat
        parts = super().build()
        numbers = [part._pop_row_numbers() for part in parts]
        self.row_numbers = self._pop_row_numbers()
        if len(parts) != len(PHASES):
            if not self.settings.is_ours:
                return parts
            raise DataError(f"The split has {len(parts)} parts; give three: train, valid, test.")
        given = np.full(len(rows), TRAIN)  # a sequential part has no row for a user's first item
        for part, own in enumerate(numbers):
            given[own] = part
        self._take(self._split(given, rows.sort_index()), list(zip(parts, numbers, strict=True)))
        return self.parts  # type: ignore[return-value]

    def _take(self, split: Split, dealt: list[tuple[Self, Ints]] | None = None) -> None:
        """Make the parts, from the whole or from those that RecBole has `dealt`."""
        self.split, self.whole, self.parts = split, self, []
        for phase, (source, numbers) in zip(
            PHASES, dealt or [(self, self.row_numbers)] * 3, strict=True
        ):
            wanted = split.in_phase(phase)
            if phase != "train" and not self.settings.ranks:  # RecBole's evaluator knows no domains
                domains = [domain.index for domain in split.evaluated_domains]
                wanted &= np.isin(split.catalogue.domain_index(split.rows.item), domains)
            index = np.flatnonzero(wanted[numbers])
            if phase == "train" and not self.config["shuffle"] and dealt is None:
                index = _fixed_order(index, split.rows[numbers[index]])
            columns = source.inter_feat.interaction
            part = self.copy(Interaction({name: column[index] for name, column in columns.items()}))
            part.phase, part.row_numbers = phase, numbers[index]
            self.parts.append(part)

    def _split(self, given: Ints | None, frame: pd.DataFrame | None = None) -> Split:
        frame = self.inter_feat if frame is None else frame
        raw_users = self.field2id_token[self.uid_field]
        ids = {field: frame[field].to_numpy() for field in (self.uid_field, self.iid_field)}
        table = self.exact.assign(**ids, **{EXACT_SEEN_ONLY: self.exact.get(EXACT_SEEN_ONLY, 0)})
        if self.filtered is not None and len(self.filtered):
            raw_users, filtered = self._numbered(self.filtered, raw_users)
            table = pd.concat([table, filtered.assign(**{EXACT_SEEN_ONLY: 1})])
        columns = (self.uid_field, self.iid_field, EXACT_RATING, EXACT_TIME)
        rows = Rows(*(table[name].to_numpy() if name in table else None for name in columns))  # type: ignore[arg-type]
        if self.settings.data.min_rating is not None and rows.rating is None:
            raise DataError(f'"{self.dataset_name}" has no ratings. Leave min_rating out.')

        n_filtered, disliked = len(rows) - len(frame), None
        is_labelled = not self.settings.ranks and self.label_field in frame
        if (
            is_labelled
            and self.config["threshold"]
            and issubclass(self.config.model_class, SplitModel)
        ):
            disliked = np.pad(frame[self.label_field].to_numpy() == 0, (0, n_filtered))
        catalogue = self.catalogue()
        split = split_rows(
            rows,
            raw_users,
            catalogue,
            self.settings.data,
            n_users=self.user_num,
            filtered=table[EXACT_SEEN_ONLY].to_numpy() == 1,
            disliked=disliked,
            given=None if given is None else np.pad(given, (0, n_filtered), constant_values=-1),
            links=self._links() if self.settings.is_ours else None,
            products=self._products(catalogue),
        )
        if self.settings.ranks:
            require_rows(split, self.config["device"])
        return split

    def _products(self, catalogue: Catalogue) -> Products | None:
        is_needed = getattr(self.config.model_class, "reads_products", False)
        if not (is_needed or self.config["item_text"] or self.config["item_vectors"]):
            return None
        products = read_products(self.item_files(), catalogue, self.config)
        if not products[products.item > 0].has_content:
            raise DataError(
                f'No product of "{self.dataset_name}" has any text or vector. Import it with '
                "--items FILE --text COLUMN, or name fields of its .item files in item_text."
            )
        return products

    def _numbered(self, filtered: pd.DataFrame, raw_users: np.ndarray) -> tuple[Any, pd.DataFrame]:
        """Its users who have no other row are numbered on. Its items that have none are no more."""
        users, items = filtered[self.uid_field], filtered[self.iid_field]
        numbers = items.map(self.field2token_id[self.iid_field])
        further = np.sort(pd.Index(users.unique()).difference(raw_users[1:]).to_numpy(object))
        raw_users = np.concatenate([raw_users.astype(object), further])
        ids = {self.uid_field: pd.Index(raw_users[1:]).get_indexer(users) + 1}
        filtered = filtered.assign(**ids, **{self.iid_field: numbers})[numbers.notna()]
        return raw_users, filtered.astype({self.iid_field: np.int64})

    def _given_parts(self) -> Ints | None:
        return None

    def _links(self) -> Ints | None:
        stems = [Path(self.dataset_path) / self.dataset_name, *reversed(self.folders())]
        path = next(filter(Path.is_file, (Path(f"{stem}.net") for stem in stems)), None)
        if path is None:
            return None
        ends = ["source_id", "target_id"]
        links = read_atomic(path, id_fields=ends, **self.dialect)
        if not set(ends) <= set(links):
            raise DataError(f"{path}: the header must have source_id:token and target_id:token.")
        ids = [links[end].map(self.field2token_id[self.uid_field]) for end in ends]
        return pd.concat(ids, axis=1).dropna().to_numpy(np.int64).T

    def _renumber_users(self, split: Split) -> None:
        """After a split that made two people of some."""
        field, tokens = self.uid_field, split.raw_users[: split.n_users]
        if self.user_feat is not None:
            earlier = [self.field2token_id[field].get(token, 0) for token in tokens]
            features = self.user_feat.iloc[earlier].reset_index(drop=True)
            self.user_feat: pd.DataFrame = features.assign(**{field: np.arange(len(tokens))})
        self.field2id_token[field] = np.array(tokens.tolist())
        self.field2token_id[field] = {token: number for number, token in enumerate(tokens)}
        self.inter_feat[field] = split.rows.user[: len(self.inter_feat)]

    def _number_rows(self, kept: Flags) -> None:
        """Where RecBole will sort by time, in float32 and stably, they start in the exact order."""
        order, times = np.arange(len(kept)), self.exact.get(EXACT_TIME)
        data = self.settings.data
        is_exact = data.split_rules > 1 or not data.dealt_by_recbole
        if times is not None and is_exact and self._recbole_sorts_by_time():
            order = Rows(order, order, time=times.to_numpy()).time_order()
            if (
                not self.settings.stock_data and times.isna().any()
            ):  # RecBole has put rows with no time at the mean
                column = self.inter_feat[self.time_field]
                self.inter_feat[self.time_field] = column.mask(times.isna(), column.min())
        self.inter_feat = self.inter_feat.assign(**{ROW: np.arange(len(kept))}).iloc[
            order[kept[order]]
        ]
        self.set_field_property(ROW, FeatureType.TOKEN, FeatureSource.INTERACTION, 1)

    def _pop_row_numbers(self) -> Ints:
        for table in (self.field2type, self.field2source, self.field2seqlen):
            table.pop(ROW, None)
        return self.inter_feat.interaction.pop(ROW).numpy()

    def _remap(self, remap_list: list[tuple[Any, str, FeatureType]]) -> None:
        field = remap_list[0][1] if remap_list else ""
        if field in (self.uid_field, self.iid_field) and self._sorts_ids():
            # Ids in the order of their tokens do not depend on what the test rows hold.
            tokens = self._sorted(field, pd.unique(self._concat_remaped_tokens(remap_list)[0]))
            remap_list = [(pd.DataFrame({field: tokens}), field, FeatureType.TOKEN), *remap_list]
        super()._remap(remap_list)

    def _sorts_ids(self) -> bool:
        data = self.settings.data
        is_pinned = data.cross_domain.split == "given" and data.split_rules > 1
        return not data.dealt_by_recbole or (is_pinned and not self.settings.stock_data)

    def _sorted(self, field: str, tokens: np.ndarray) -> np.ndarray:
        return np.sort(tokens)

    def _remap_ID_all(self) -> None:  # noqa: N802
        names = self.inter_feat.columns.intersection(EXACT)
        self.exact = pd.DataFrame({n: self.inter_feat.pop(n) for n in names}, self.inter_feat.index)
        super()._remap_ID_all()


class SequentialDataset(stock.SequentialDataset, Dataset):
    """RecBole's sequential dataset, with a `split`."""

    def build(self) -> list[Any]:
        by_recbole = self.parts is None and self.settings.data.dealt_by_recbole
        return super().build() if by_recbole else Dataset.build(self)

    def data_augmentation(self) -> None:
        """RecBole would build a sequence of row numbers too, row by row."""
        numbers = self.inter_feat.interaction.pop(ROW, None)
        users, times = (self.inter_feat[f].numpy() for f in (self.uid_field, self.time_field))
        order = np.lexsort([times.reshape(len(users), -1)[:, 0], users])
        super().data_augmentation()
        if numbers is not None:
            self.inter_feat[ROW] = numbers[torch.from_numpy(order[1:][np.diff(users[order]) == 0])]

    def _benchmark_presets(self) -> None:
        self.item_id_list_field = self.iid_field + self.config["LIST_SUFFIX"]  # RecBole's own name
        super()._benchmark_presets()


class KnowledgeBasedDataset(stock.KnowledgeBasedDataset, Dataset):
    """RecBole's knowledge-graph dataset, with a `split`."""

    def _remap_ID_all(self) -> None:  # noqa: N802
        if self.benchmark_filename_list is not None:
            self._filter_link()  # RecBole skips it with the filters, and trips over the links
        super()._remap_ID_all()


def _fixed_order(index: Ints, rows: Rows) -> Ints:
    """For training with no shuffling: by time, or else mixed once, and never domain by domain."""
    if rows.time is None:
        return index[np.random.default_rng(0).permutation(len(index))]
    return index[rows.time_order()]
