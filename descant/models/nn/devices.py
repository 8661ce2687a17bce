"""Select the torch device and the precision."""

import torch

from descant.errors import DescantError

_HIDDEN_LAYERS = ("qkv", "out", "up", "down")


def select_device(name: str | None) -> torch.device:
    """Select the device `name` ("cpu" or "cuda"). For None, select CUDA if it is available."""
    available_names = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    if name not in (None, *available_names):
        raise DescantError(f"Device {name!r} is absent; use {' or '.join(available_names)}.")
    return torch.device(name or available_names[-1])


def has_bfloat16(device: torch.device) -> bool:
    """Return whether `device` has native bfloat16; emulation is far slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def is_hidden_layer(module_name: str) -> bool:
    """Return whether `module_name` is a matrix between a network's embeddings and its readouts."""
    return module_name.rpartition(".")[2] in _HIDDEN_LAYERS
