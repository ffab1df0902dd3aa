"""Lets RecBole's `nproc` run on CPUs, over gloo. RecBole itself knows only NCCL."""

from typing import Any

import torch
import torch.distributed as dist
from recbole.config import Config
from recbole.quick_start import quick_start
from recbole.trainer import trainer
from torch.nn.parallel import DistributedDataParallel

from recbole_cdr_curio.plugin.patching import put, wrap


def install() -> None:
    wrap(Config, "_init_device", _init_device)
    put(trainer, "DistributedDataParallel", _parallel)
    # Pickled under this module's name, it makes a new process import the plugin.
    put(quick_start, "run_recboles", _run_in_process)


def agree_on(value: Any, config: Config) -> Any:
    """The first process's `value`, once every process has come this far."""
    if config["single_spec"]:
        return value
    values = [value]
    dist.broadcast_object_list(values)
    return values[0]


def _init_device(original: Any, config: Config) -> None:
    values = config.final_config_dict
    wants_gpu = values["use_gpu"] and values["gpu_id"] != ""
    if "local_rank" not in values or (wants_gpu and torch.cuda.device_count()):
        original(config)
        if not wants_gpu:  # RecBole would take a GPU all the same
            values["device"] = torch.device("cpu")
        return
    dist.init_process_group(
        "gloo",
        init_method=f"tcp://{values['ip']}:{values['port']}",
        rank=values["local_rank"] + values["offset"],
        world_size=values["world_size"],
    )
    torch.set_num_threads(max(1, torch.get_num_threads() // values["nproc"]))
    values.update(device=torch.device("cpu"), single_spec=False)
    if values["local_rank"] != 0:
        values.update(state="error", show_progress=False)


def _run_in_process(rank: int, *args: Any) -> None:
    *named, more = args
    settings = more.get("config_dict", {}) | {"local_rank": rank}
    quick_start.run_recbole(*named[:3], **more | {"config_dict": settings})


def _parallel(model: torch.nn.Module, device_ids: list[int]) -> DistributedDataParallel:
    on_gpu = next(model.parameters()).is_cuda
    return DistributedDataParallel(model, device_ids=device_ids if on_gpu else None)
