"""Several domains as one RecBole dataset: one space of users, and items kept apart by domain."""

import logging
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from recbole.config import Config
from recbole.utils import FeatureSource, FeatureType

from recbole_cdr_curio.core.catalogue import ROLES, Catalogue
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Ints
from recbole_cdr_curio.plugin.config.layers import Layer
from recbole_cdr_curio.plugin.config.run_settings import (
    domain_blocks,
    edited,
    has_roles,
    name_in,
    settings_of,
)
from recbole_cdr_curio.plugin.datasets.dataset import Dataset, SequentialDataset
from recbole_cdr_curio.plugin.datasets.files import AtomicFiles
from recbole_cdr_curio.plugin.datasets.links import link_users, shared_products
from recbole_cdr_curio.plugin.datasets.products import ItemFile

log = logging.getLogger(__name__)

FIELD_KEYS = ("USER_ID_FIELD", "ITEM_ID_FIELD", "RATING_FIELD", "TIME_FIELD", "LABEL_FIELD")
FRAMES = ("inter_feat", "filtered", "user_feat", "item_feat")


class DomainFiles(AtomicFiles):
    """One domain, read and filtered under its own settings, in the whole data set's field names."""

    def __init__(self, config: Config, key: str, block: Layer) -> None:
        place = {"dataset": str(block["dataset"]), "data_path": str(domain_folder(config, key))}
        own = edited(config, block | place)
        if "load_col" not in block and own["load_col"]:
            own_names = {config[key]: own[key] for key in FIELD_KEYS}
            own["load_col"] = {
                source: fields if fields == "*" else [own_names.get(f, f) for f in fields]
                for source, fields in own["load_col"].items()
            }
        self.name, self.may_be_empty = name_in(block), not has_roles(config)
        super().__init__(own, settings_of(config))
        self._rename({own[key]: config[key] for key in FIELD_KEYS})

    def frames_with(self, field: str) -> list[pd.DataFrame]:
        frames = (getattr(self, name) for name in FRAMES)
        return [frame for frame in frames if frame is not None and field in frame]

    def given_parts(self) -> Ints:
        """Each row's part, from the file that it came in. A domain in one file only trains."""
        sizes = self.file_size_list if self.benchmark_filename_list else [len(self.inter_feat)]
        return np.repeat(np.arange(len(sizes)), sizes)

    def _data_processing(self) -> None:
        self.feat_name_list = self._build_feat_name_list()
        if self.benchmark_filename_list is None:
            self._data_filtering()
        self._set_label_by_threshold()
        self._normalize()

    def _reset_index(self) -> None:
        """One small domain of many may lose every row to the filters."""
        if len(self.inter_feat) or not self.may_be_empty:
            super()._reset_index()

    def _rename(self, names: dict[str, str]) -> None:
        for name in FRAMES:
            if (frame := getattr(self, name)) is not None:
                setattr(self, name, frame.rename(columns=names, copy=False))
        for table in ("field2type", "field2source", "field2seqlen", "field2bucketnum"):
            renamed = {names.get(f, f): value for f, value in getattr(self, table).items()}
            setattr(self, table, renamed)


class MergedDataset(Dataset):
    """An item's token is its domain's label, a colon and its raw id; a user's is the raw id."""

    def catalogue(self) -> Catalogue:
        tokens = self.field2id_token[self.iid_field][1:].tolist()
        domain = np.array([self.domain_of_token[token] for token in tokens])
        raw_ids = ["", *(t[len(self.labels[d]) + 1 :] for t, d in zip(tokens, domain, strict=True))]
        sizes = np.bincount(domain, minlength=len(self.names))
        catalogue = Catalogue.of(
            self.names, sizes.tolist(), np.array(raw_ids), has_roles(self.config)
        )
        if self.product_of_token is None:
            return catalogue
        codes = pd.factorize(np.array([self.product_of_token[t] for t in tokens], object))[0]
        firsts = np.unique(codes, return_index=True)[1]
        is_offered = np.array([False, *(token in self.offered for token in tokens)])
        return replace(catalogue, product=np.r_[0, firsts[codes] + 1], is_offered=is_offered)

    def item_files(self) -> list[ItemFile]:
        return self.files

    def folders(self) -> list[Path]:
        return self.stems

    def _load_data(self, token: str, dataset_path: str) -> None:
        blocks = domain_blocks(self.config)
        domains = [DomainFiles(self.config, key, block) for key, block in blocks.items()]
        for empty in (domain for domain in domains if domain.inter_feat.empty):
            log.warning(f'No row of "{empty.name}" is left to use, so it is left out.')
        if not (domains := [domain for domain in domains if len(domain.inter_feat)]):
            raise DataError(f'No row of "{self.dataset_name}" is left. Loosen its filters.')
        self.names = [domain.name for domain in domains]
        self.labels = list(ROLES) if has_roles(self.config) else self.names
        self.stems = [Path(domain.dataset_path) / domain.dataset_name for domain in domains]
        self.files = [domain.item_file for domain in domains]
        if self.config["user_link_file_path"]:
            names = link_users(self.config)
            for frame in domains[0].frames_with(self.uid_field):
                frame[self.uid_field] = (
                    frame[self.uid_field].map(names).fillna(frame[self.uid_field])
                )
        products = shared_products(
            self.config, self.names, [d.inter_feat for d in domains], self.files
        )
        self._label_items(domains, products)
        self._merge(domains)
        is_given = self.settings.data.splitter == "given"
        self.given = np.concatenate([each.given_parts() for each in domains]) if is_given else None

    def _label_items(self, domains: list[DomainFiles], products: list[pd.DataFrame] | None) -> None:
        self.domain_of_token: dict[str, int] = {}
        self.product_of_token: dict[str, str] | None = None if products is None else {}
        self.offered: set[str] = set()  # those that a product table lists, rows or none
        for index, (domain, label) in enumerate(zip(domains, self.labels, strict=True)):
            own: set[str] = set()
            for frame in domain.frames_with(self.iid_field):
                codes, raw_ids = pd.factorize(frame[self.iid_field])
                tokens = (f"{label}:" + raw_ids).to_numpy()
                frame[self.iid_field] = tokens[codes]
                own.update(tokens)
            if products is not None and self.product_of_token is not None:
                table = products[index].rename(f"{label}:".__add__)
                self.offered.update(table.index[table["is_offered"]])
                own.update(table.index)
                self.product_of_token |= {token: f"\t{token}" for token in own}
                self.product_of_token |= table["product"].to_dict()
            for token in own & self.domain_of_token.keys():
                raise DataError(f'"{token}" could be an item of two domains. Rename "{label}".')
            self.domain_of_token |= dict.fromkeys(own, index)

    def _merge(self, domains: list[DomainFiles]) -> None:
        for domain in domains:
            for field, kind in domain.field2type.items():
                length = max(domain.field2seqlen[field], self.field2seqlen.get(field, 0))
                self.set_field_property(field, kind, domain.field2source[field], length)
            self.field2bucketnum |= domain.field2bucketnum
        for name in FRAMES:
            frames = [frame for each in domains if (frame := getattr(each, name)) is not None]
            frames = [frame for frame in frames if len(frame)]
            setattr(self, name, pd.concat(frames, ignore_index=True) if frames else None)
        if self.user_feat is not None:
            self.user_feat = self.user_feat.groupby(self.uid_field, as_index=False).last()
        self.set_field_property(self.uid_field, FeatureType.TOKEN, FeatureSource.USER_ID, 1)
        self.set_field_property(self.iid_field, FeatureType.TOKEN, FeatureSource.ITEM_ID, 1)

    def _given_parts(self) -> Ints | None:
        return self.given

    def _sorted(self, field: str, tokens: np.ndarray) -> np.ndarray:
        if field != self.iid_field:
            return np.sort(tokens)
        tokens = np.union1d(tokens, np.array(list(self.offered), dtype=object))
        return tokens[np.argsort([self.domain_of_token[each] for each in tokens], kind="stable")]

    # Each domain has been through these steps under its own settings.
    def _data_filtering(self) -> None: ...
    def _set_label_by_threshold(self) -> None: ...
    def _normalize(self) -> None: ...


class MergedSequences(SequentialDataset, MergedDataset):
    """Each user's rows of all domains, as one sequence."""


def domain_folder(config: Config, key: str) -> Path:
    """Where the block says; else inside the data set's folder, beside it, or in RecBole."""
    block: Any = domain_blocks(config)[key]
    name, home = str(block["dataset"]), Path(config["data_path"])
    roots = [Path(block["data_path"])] if block.get("data_path") else [home, home.parent]
    for root in [*roots, Path(str(files("recbole"))) / "dataset_example"]:
        if (root / name).is_dir():
            return root / name
    tried = " or ".join(str(root / name) for root in roots)
    raise DataError(f'{key}: no folder {tried}. Check its "dataset" and "data_path".')
