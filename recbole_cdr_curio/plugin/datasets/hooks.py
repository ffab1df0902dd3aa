"""Has RecBole's `create_dataset` and `data_preparation` use our datasets, samplers and loaders."""

from typing import Any

from recbole.config import Config
from recbole.data import dataset as stock
from recbole.data import utils
from recbole.data.dataloader import TrainDataLoader
from recbole.utils import dataset_arguments

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.data.negatives import NegativeSampler, popularity_power
from recbole_cdr_curio.plugin.checkpoints import notes
from recbole_cdr_curio.plugin.config.run_settings import domain_blocks, is_general, settings_of
from recbole_cdr_curio.plugin.datasets import dataset as lone
from recbole_cdr_curio.plugin.datasets import merged
from recbole_cdr_curio.plugin.datasets.loaders import HeldOutLoader, TrainLoader, draws_by_loader
from recbole_cdr_curio.plugin.memory import require_memory
from recbole_cdr_curio.plugin.patching import put, wrap

# For one domain, and for several.
ADAPTERS = {
    stock.Dataset: (lone.Dataset, merged.MergedDataset),
    stock.SequentialDataset: (lone.SequentialDataset, merged.MergedSequences),
    stock.KnowledgeBasedDataset: (lone.KnowledgeBasedDataset, None),
}


def install() -> None:
    put(stock.Dataset, "__new__", staticmethod(_new_dataset))
    dataset_arguments.append("data_stamp")
    wrap(utils, "data_preparation", _data_preparation)
    wrap(utils, "create_samplers", _create_samplers)
    wrap(utils, "get_dataloader", _get_dataloader)


def _new_dataset(cls: Any, config: Any = None, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(config, Config) or issubclass(cls, lone.AtomicFiles):
        return object.__new__(cls)
    if cls in ADAPTERS and config["USER_ID_FIELD"] is not None:
        cls = ADAPTERS[cls][bool(domain_blocks(config))]
    elif settings_of(config).is_ours:
        raise ConfigError(
            f"{config['model']} reads its data with a class of its own, so the plugin's splits, "
            "metrics and stages cannot apply. Leave those settings out."
        )
    return object.__new__(cls)


def _data_preparation(original: Any, config: Config, dataset: Any) -> Any:
    loaders = original(config, dataset)
    if split := getattr(loaders[0]._dataset, "split", None):
        notes(config)["data_fingerprint"] = split.fingerprint()
        if settings_of(config).is_ours:
            require_memory(config, split)
    return loaders


def _create_samplers(original: Any, config: Config, dataset: Any, built_datasets: Any) -> Any:
    settings = settings_of(config)
    by_domain = is_general(config) or domain_blocks(config)
    if not (settings.own_loaders and by_domain) or (
        draws_by_loader(config) and not config["is_refit"]
    ):
        return original(config, dataset, built_datasets)
    power = popularity_power(config["train_neg_sample_args"])
    return NegativeSampler(dataset.split, power, config["repeatable"]), None, None


def _get_dataloader(original: Any, config: Config, phase: str) -> Any:
    loader, settings = original(config, phase), settings_of(config)
    if not settings.own_loaders:
        return loader
    if phase == "train":
        return TrainLoader if loader is TrainDataLoader else loader
    draws_own = settings.ranks and not draws_by_loader(config)
    return HeldOutLoader if draws_own or config["is_refit"] else loader
