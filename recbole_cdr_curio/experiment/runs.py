"""One model on one data set with one seed, and the digest that its result is kept under."""

from dataclasses import dataclass
from pathlib import Path

from recbole.config import Config
from recbole.utils import EvaluatorType

from recbole_cdr_curio.core.errors import ConfigError
from recbole_cdr_curio.data.layout import DOMAIN_BLOCKS
from recbole_cdr_curio.experiment.layers import overlay
from recbole_cdr_curio.experiment.provenance import Provenance, digest_of, file_digest, names_a_file
from recbole_cdr_curio.plugin.config.layers import Layer, within
from recbole_cdr_curio.plugin.config.run_settings import settings_of
from recbole_cdr_curio.plugin.training import config_for

# These say where and how loudly a run goes, and not what it computes.
INCIDENTAL = (
    *("data_path", "source_domain.data_path", "target_domain.data_path", "data_stamp"),
    *("checkpoint_dir", "dataset_save_path", "dataloaders_save_path"),
    *("device", "gpu_id", "use_gpu", "worker", "state", "show_progress"),
)
# These take effect only once the model is trained.
AFTER_TRAINING = (
    *("rerank", "rerank_in_force", "cross_domain.blend"),
    *("metrics", "topk", "ils_field", "category_field"),
)


@dataclass(frozen=True)
class Run:
    model: str
    dataset: str
    settings: Layer
    effective: Layer  # with the defaults, and without what is incidental
    provenance: Provenance
    digest: str
    training: str  # runs that share this digest share a trained model
    validates: bool  # whether its score on validation rows is wanted

    def config(self) -> Config:
        return build_config(self.model, self.dataset, self.settings)


def build_config(model: str, dataset: str, settings: Layer) -> Config:
    config = config_for(model, dataset, settings)
    if config["eval_type"] != EvaluatorType.RANKING:
        raise ConfigError("Benchmarks and tuning take ranking metrics, such as Hit or NDCG.")
    return config


class Recipe:
    """Checked settings, which make a run for any seed."""

    def __init__(self, model: str, dataset: str, settings: Layer) -> None:
        self.model, self.dataset, self.settings = model, dataset, settings
        self.config = build_config(model, dataset, settings)
        typed, values = settings_of(self.config), self.config.final_config_dict
        idle = ("rerank", "rerank_in_force") if typed.stages.rerank.method == "none" else ()
        if typed.data.splitter != "overlap":  # a sequential model has other defaults for the rest
            values = values | {"eval_args": {"mode": values["eval_args"]["mode"]}}
        self.effective = {
            key: file_digest(Path(value)) if names_a_file(key, value) else value
            for key, value in overlay(values).items()
            if not within(key, INCIDENTAL + idle)
        }
        self.provenance = Provenance.of(self.config)

    def run(self, seed: int, validates: bool = False) -> Run:
        effective = self.effective | {"seed": seed}
        training = {k: v for k, v in effective.items() if not within(k, AFTER_TRAINING)}
        digest, base = (digest_of([vars(self.provenance), each]) for each in (effective, training))
        settings = self.settings | {"seed": seed}
        return Run(
            self.model, self.dataset, settings, effective, self.provenance, digest, base, validates
        )


def split_seed(dataset: str, settings: Layer) -> Layer:
    """The split's seed, said outright: left unsaid, RecBole splits one domain by the model's."""
    located = {key: settings[key] for key in settings if key.endswith("data_path")}
    domains = {key: settings[key] for key in settings if within(key, ("domains", *DOMAIN_BLOCKS))}
    config = build_config("PopRec", dataset, located | domains)
    return {"cross_domain.seed": config["cross_domain"]["seed"]}
