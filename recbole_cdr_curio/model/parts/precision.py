"""What `enable_amp` means for our models: bfloat16, where the device is quick at it."""

import logging

import torch

log = logging.getLogger(__name__)


def trains_in_bfloat16(enable_amp: bool, device: torch.device) -> bool:
    """Elsewhere bfloat16 is emulated, and many times slower than float32."""
    if enable_amp and not has_bfloat16(device):
        log.warning(f"enable_amp: this {device.type.upper()} has no bfloat16. Training in float32.")
        return False
    return enable_amp


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
