"""Choose a server's default device from a measurement of this machine.

A single command always defaults to the CPU, as importing torch takes longer than composing does.
"""

import json
import time
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from platformdirs import user_cache_path

from descant.models.generation_spec import GenerationSpec
from descant.models.loading import override_device, set_default_device
from descant.models.pipeline import generate_piece
from descant.utils.atomic_write import write_atomically

#: CUDA is chosen if it takes at most this share of the CPU's time, which exceeds the noise.
_MAX_CUDA_TIME_RATIO = 0.8
_RUN_COUNT = 3


def _get_record_path() -> Path:
    return user_cache_path("descant", appauthor=False) / "devices.json"


def _describe_cuda() -> str | None:
    """Name the GPU and the software that a measurement holds for, or return None without CUDA."""
    if not find_spec("torch"):
        return None
    import torch

    if not torch.cuda.is_available():
        return None
    versions = f"torch {torch.__version__}, descant {metadata.version('descant')}"
    return f"{torch.cuda.get_device_name()}, {versions}"


def time_device(device: str, spec: GenerationSpec) -> float:
    """Measure the seconds that the piece `spec` takes on `device`, warm."""
    durations = []
    with override_device(device):
        for _ in range(1 + _RUN_COUNT):
            start_time = time.perf_counter()
            generate_piece(spec)
            durations.append(time.perf_counter() - start_time)
    return median(durations[1:])


def measure_devices(spec: GenerationSpec) -> dict[str, float]:
    """Time `spec` on the CPU and on CUDA, and record the seconds. Without CUDA, do nothing."""
    if not (hardware := _describe_cuda()):
        return {}
    seconds = {"cpu": time_device("cpu", spec)}
    # A GPU that this build of torch has no kernels for, or with too little memory, raises this.
    with suppress(RuntimeError):
        seconds["cuda"] = time_device("cuda", spec)
    record = {"hardware": hardware, "seconds": seconds}
    write_atomically(_get_record_path(), json.dumps(record).encode())
    return seconds


def select_measured_device() -> str:
    """Make CUDA the default if `measure_devices` found this GPU faster, and return the default."""
    device = "cpu"
    with suppress(OSError, ValueError, KeyError, TypeError):  # There is no usable measurement.
        record = json.loads(_get_record_path().read_bytes())
        is_faster = record["seconds"]["cuda"] <= _MAX_CUDA_TIME_RATIO * record["seconds"]["cpu"]
        if is_faster and record["hardware"] == _describe_cuda():
            device = "cuda"
    set_default_device(device)
    return device
