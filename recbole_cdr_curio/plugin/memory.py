"""Refuses, before a model is built, a job that this machine cannot hold."""

import psutil
import torch
from recbole.config import Config

from recbole_cdr_curio.core.errors import TrainingError
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.model.parts.variational import VariationalModel

FLOAT = 4
ADAM_COPIES = 4  # weights, gradients and two moments
WEIGHTS_PER_LAYER = 32  # square matrices, over all of a variational model's encoders
# These invert a dense items x items matrix, in double precision.
DENSE_MODELS = ("EASE", "ADMMSLIM")
DENSE_BYTES = 28


def require_memory(config: Config, split: Split) -> None:
    on_gpu = config["device"].type == "cuda" and config["model"] not in DENSE_MODELS
    available = torch.cuda.mem_get_info()[1] if on_gpu else psutil.virtual_memory().total
    needed, cure = estimate(config, split)
    needed *= 1 if on_gpu else config["nproc"] or 1
    if needed > available:
        raise TrainingError(
            f"{config['model']} would need about {needed / 2**30:,.1f} GB for {split.n_users:,} "
            f"users, {split.n_items:,} items and {len(split.train):,} rows, and the "
            f"{'GPU' if on_gpu else 'machine'} has {available / 2**30:,.1f} GB. {cure}"
        )


def estimate(config: Config, split: Split) -> tuple[int, str]:
    """The bytes that training takes, and the setting that would lower them most."""
    if config["model"] in DENSE_MODELS:
        return DENSE_BYTES * split.n_items**2, "Drop rare items with item_inter_num_interval."
    size = config["embedding_size"] if isinstance(config["embedding_size"], int) else 0
    model = config.model_class
    if not issubclass(model, VariationalModel):
        tables = FLOAT * ADAM_COPIES * size * (split.n_users + split.n_items)
        return tables + FLOAT * size**2, "Lower embedding_size."

    nodes = model.encoders_per_user * int((split.domain_counts > 0).sum()) + split.n_items
    # Beside the optimiser's copies: the average, seven tensors a layer, and the last layer's heads.
    graph = FLOAT * size * nodes * (ADAM_COPIES + 1 + 7 * config["n_layers"] + 5)
    graph += FLOAT * size**2 * (ADAM_COPIES + 1) * WEIGHTS_PER_LAYER * config["n_layers"]
    rows = config["train_batch_size"] or len(split.train) // config["steps_per_epoch"]
    per_row = 2 * config["shared_negatives"] + 10 * size * config["n_layers"]
    batch = FLOAT * min(rows, len(split.train)) * per_row
    cure = "Lower embedding_size or n_layers." if graph > batch else "Lower train_batch_size."
    return graph + batch, cure
