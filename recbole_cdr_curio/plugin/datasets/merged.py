"""Several domains as one RecBole dataset: one space of users, and items kept apart by domain."""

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
from recbole_cdr_curio.data.splitters.cold_start import UNLINKED
from recbole_cdr_curio.io.atomic import read_atomic
from recbole_cdr_curio.plugin.config.layers import Layer
from recbole_cdr_curio.plugin.config.run_settings import domain_blocks, edited, settings_of
from recbole_cdr_curio.plugin.datasets.dataset import Dataset, SequentialDataset
from recbole_cdr_curio.plugin.datasets.files import AtomicFiles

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
        super().__init__(own, settings_of(config))
        self.name = str(block.get("name", block["dataset"]))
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
        return Catalogue.of(self.names, sizes.tolist(), np.array(raw_ids))

    def folders(self) -> list[Path]:
        return self.stems

    def _load_data(self, token: str, dataset_path: str) -> None:
        blocks = domain_blocks(self.config)
        domains = [DomainFiles(self.config, key, block) for key, block in blocks.items()]
        self.names = [domain.name for domain in domains]
        self.labels = list(ROLES)
        self.stems = [Path(domain.dataset_path) / domain.dataset_name for domain in domains]
        if path := self.config["user_link_file_path"]:
            self._link_users(domains[0], Path(path))
        self._require_shared_users(domains)
        self._label_items(domains)
        self._merge(domains)
        is_given = self.settings.data.splitter == "given"
        self.given = np.concatenate([each.given_parts() for each in domains]) if is_given else None

    def _label_items(self, domains: list[DomainFiles]) -> None:
        self.domain_of_token: dict[str, int] = {}
        for index, (domain, label) in enumerate(zip(domains, self.labels, strict=True)):
            for frame in domain.frames_with(self.iid_field):
                codes, raw_ids = pd.factorize(frame[self.iid_field])
                tokens = (f"{label}:" + raw_ids).to_numpy()
                frame[self.iid_field] = tokens[codes]
                self.domain_of_token |= dict.fromkeys(tokens, index)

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

    def _link_users(self, source: DomainFiles, path: Path) -> None:
        """Rename source users to their target ids, from a link file in RecBole-CDR's format."""
        field = self.uid_field
        ends = [f"{r}_{self.config[f'{r}_domain'].get('USER_ID_FIELD', field)}" for r in ROLES]
        links = read_atomic(path, separator=self.config["field_separator"], id_fields=ends)
        if not set(ends) <= set(links):
            raise DataError(f"{path}: the header must have {ends[0]}:token and {ends[1]}:token.")
        links = links[ends].drop_duplicates()
        for end in ends:
            if (repeated := links[end][links[end].duplicated()]).size:
                raise DataError(f'{path}: {end} "{repeated.iloc[0]}" is linked to two users.')
        # A source user who merely shares an id with a linked target user is someone else.
        names = {user: user + UNLINKED for user in links[ends[1]]} | dict(links.to_numpy())
        for frame in source.frames_with(field):
            frame[field] = frame[field].map(names).fillna(frame[field])

    def _require_shared_users(self, domains: list[DomainFiles]) -> None:
        users = [domain.inter_feat[self.uid_field].unique() for domain in domains]
        if pd.Index(np.concatenate(users)).is_unique:
            sides = [
                f'"{name}" has {len(ids)} users, such as {", ".join(ids[:3])}'
                for name, ids in zip(self.names, users, strict=True)
            ]
            raise DataError(
                f"The domains have no shared users: {'; '.join(sides)}. Check that the user "
                "and item columns are not swapped, or give a user_link_file_path."
            )

    def _given_parts(self) -> Ints | None:
        return self.given

    def _sorted(self, field: str, tokens: np.ndarray) -> np.ndarray:
        tokens = np.sort(tokens)
        if field != self.iid_field:
            return tokens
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
