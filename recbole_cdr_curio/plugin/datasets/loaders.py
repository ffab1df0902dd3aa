"""RecBole's loaders, without their Python loops over rows."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from recbole.config import Config
from recbole.data.dataloader import AbstractDataLoader, NegSampleEvalDataLoader, TrainDataLoader
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.pipeline.ranking_batch import RankingBatch
from recbole_cdr_curio.plugin.datasets.dataset import Dataset


def draws_by_loader(config: Config) -> bool:
    """Whether candidates are RecBole's own, as under `uni100` or `pop100`."""
    modes = config["eval_args"]["mode"].values()
    is_sampled = any(mode.startswith(("uni", "pop")) for mode in modes)
    return is_sampled and config["sampled_candidates"] is None


def batches_of(loader: NegSampleEvalDataLoader, split: Split) -> Iterator[RankingBatch]:
    """Each line's candidates are the distinct items that the loader drew for it."""
    part, device, (domain,) = loader.dataset, loader.config["device"], split.domains
    done = 0
    for pairs, lines, positive_lines, positives in loader:
        cells = torch.stack([lines, pairs[part.iid_field]]).unique(dim=1)
        counts = cells[0].bincount()
        columns = torch.arange(cells.shape[1]) - (counts.cumsum(0) - counts)[cells[0]]
        candidates = cells.new_zeros(len(counts), int(counts.max()))
        candidates[cells[0], columns] = cells[1]
        users = counts.new_empty(len(counts)).index_put_((lines,), pairs[part.uid_field]).numpy()
        rows = part.row_numbers[done : done + len(users)] if split.settings.sequential else None
        done += len(users)

        keys = cells[0] * split.n_items + cells[1]
        wanted = torch.isin(keys, positive_lines * split.n_items + positives)
        more = {"candidates": candidates.to(device), "rows": rows, "device": device}
        relevant = cells[0][wanted].to(device), columns[wanted].to(device)
        yield RankingBatch(split.query(part.phase, domain, users, **more), relevant)


def take(dataset: Dataset, index: Tensor) -> Interaction:
    """`dataset[index]`, without RecBole's detour through a list."""
    columns = dataset.inter_feat.interaction
    return dataset.join(Interaction({name: column[index] for name, column in columns.items()}))


class TrainLoader(TrainDataLoader):
    """With no `train_batch_size`, the batch follows the data: `steps_per_epoch` of them."""

    def _init_batch_size_and_step(self) -> None:
        if self.config["train_batch_size"] is not None:
            super()._init_batch_size_and_step()
            return
        self.step = math.ceil(self.sample_size / self.config["steps_per_epoch"])
        self.set_batch_size(self.step * self.times)

    def __iter__(self) -> Iterator[Interaction]:
        order = torch.arange(self.sample_size)
        if self.shuffle:
            order = torch.randperm(self.sample_size, generator=self.generator)
        if not self.config["single_spec"]:
            # Equal shares, so that every process takes the same number of steps.
            processes = self.config["world_size"]
            order = torch.cat([order, order[: -len(order) % processes]])
            order = order[torch.distributed.get_rank() :: processes]
        for index in order.split(self.step):
            yield self._neg_sampling(self.transform(self._dataset, take(self._dataset, index)))


class HeldOutLoader(AbstractDataLoader):
    """Stands for a validation or test part; the evaluator draws its own batches from the split."""

    def __init__(self, config: Config, dataset: Dataset, sampler: Any, shuffle: bool = False):
        self.sample_size = len(dataset)
        super().__init__(config, dataset, sampler, shuffle=False)

    def _init_batch_size_and_step(self) -> None:
        self.step = self.config["eval_batch_size"]

    def collate_fn(self, index: list[int]) -> Interaction:
        return take(self._dataset, torch.tensor(index))
