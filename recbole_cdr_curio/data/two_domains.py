"""Two domains as one RecBole dataset: one space of users, and items kept apart by domain."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from recbole.utils import FeatureSource, FeatureType

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.rows import Domain, Flags, Ints
from recbole_cdr_curio.data.dataset import Dataset
from recbole_cdr_curio.data.domain_files import DomainFiles
from recbole_cdr_curio.data.reading import EXACT_TIME
from recbole_cdr_curio.data.settings import ROLES, DataSettings
from recbole_cdr_curio.data.split import Split
from recbole_cdr_curio.data.splitting import TRAIN, by_cold_users, shared_users, split_domain
from recbole_cdr_curio.io.atomic import read_atomic

# Marks the source half of a user whose two halves training must not connect.
UNLINKED = " (source)"


class TwoDomainDataset(Dataset):
    """An item's token is `source:<raw id>` or `target:<raw id>`; a user's is the raw id."""

    user_feat: pd.DataFrame | None

    def domains(self) -> tuple[Domain, ...]:
        boundary = 1 + int(np.char.startswith(self.field2id_token[self.iid_field], "source:").sum())
        bounds = [(1, boundary), (boundary, self.item_num)]
        return tuple(
            Domain(role, name, *bound)
            for role, name, bound in zip(ROLES, self.domain_names, bounds, strict=True)
        )

    def raw_item_ids(self) -> np.ndarray:
        return np.array([token.partition(":")[2] for token in super().raw_item_ids().tolist()])

    def _load_data(self, token: str, dataset_path: str) -> None:
        settings = DataSettings.of(self.config)
        files = [DomainFiles.load(self.config, role) for role in ROLES]
        self.domain_names = [domain.name for domain in files]
        self.domain_link_files = [domain.link_file for domain in reversed(files)]
        if settings.user_link_file_path:
            self._link_users(files[0], Path(settings.user_link_file_path))
        self._merge(files)

        in_target = np.arange(len(self.inter_feat)) >= len(files[0].inter_feat)
        self._require_shared_users(in_target)
        self.own_parts = self._split(files, in_target, settings)
        self._unlink_users(in_target, settings)

    def _merge(self, files: list[DomainFiles]) -> None:
        for domain in files:
            for field, kind in domain.field2type.items():
                length = max(domain.field2seqlen[field], self.field2seqlen.get(field, 0))
                self.set_field_property(field, kind, domain.field2source[field], length)
            self.field2bucketnum |= domain.field2bucketnum
        for name in ("inter_feat", "user_feat", "item_feat"):
            frames = [frame for domain in files if (frame := getattr(domain, name)) is not None]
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
        for frame in (source.inter_feat, source.user_feat):
            if frame is not None:
                frame[self.uid_field] = (
                    frame[self.uid_field].map(names).fillna(frame[self.uid_field])
                )

    def _require_shared_users(self, in_target: Flags) -> None:
        users = self.inter_feat[self.uid_field]
        if len(shared_users(users, in_target)) == 0:
            sides = [
                f'"{name}" has {len(ids)} users, such as {", ".join(ids[:3])}'
                for name, ids in zip(
                    self.domain_names,
                    (users[~in_target].unique(), users[in_target].unique()),
                    strict=True,
                )
            ]
            raise DataError(
                f"The two domains have no shared users: {'; '.join(sides)}. Check that the user "
                "and item columns are not swapped, or give a user_link_file_path."
            )

    def _split(self, files: list[DomainFiles], in_target: Flags, settings: DataSettings) -> Ints:
        if settings.cross_domain.split == "cold_start":
            return by_cold_users(self.inter_feat[self.uid_field], in_target, settings.cross_domain)
        if settings.cross_domain.split == "given":
            return np.concatenate([domain.given_parts() for domain in files])
        parts = []
        for domain in files:
            frame = domain.inter_feat
            times = frame[EXACT_TIME].to_numpy() if EXACT_TIME in frame else None
            users = pd.factorize(frame[self.uid_field])[0]
            parts.append(
                split_domain(domain.name, users, times, settings, self.config["eval_args"])
            )
        return np.concatenate(parts)

    def _unlink_users(self, in_target: Flags, settings: DataSettings) -> None:
        """Apply `overlap_ratio`: the other shared users keep every row, as two people."""
        ratio, seed = settings.cross_domain.overlap_ratio, settings.cross_domain.seed
        if ratio == 1:
            return
        users, trains = self.inter_feat[self.uid_field], self.own_parts == TRAIN
        shared = shared_users(users[trains], in_target[trains])
        np.random.default_rng([seed, 1]).shuffle(shared)
        unlinked = ~in_target & users.isin(shared[round(ratio * len(shared)) :])
        self.inter_feat.loc[unlinked, self.uid_field] += UNLINKED

    def _describe(self, parts: list[Dataset]) -> Split:
        split = super()._describe(parts)
        if DataSettings.of(self.config).cross_domain.train_on == "both":
            return split
        source, target = split.domains
        parts[0] = parts[0]._subset(target.holds(parts[0].inter_feat[self.iid_field]))
        return replace(split, train=split.train.within(target), withheld=split.train.within(source))

    def _link_files(self) -> list[Path]:
        return super()._link_files() + self.domain_link_files

    def _assign_parts(self) -> Any:
        return self.own_parts

    # Each domain has been through these steps under its own settings.
    def _data_filtering(self) -> None: ...
    def _set_label_by_threshold(self) -> None: ...
    def _normalize(self) -> None: ...
