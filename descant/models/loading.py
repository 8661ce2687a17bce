"""Resolve a model name and load its networks on an inference backend."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from descant.config import ModelConfig, load_config
from descant.errors import DescantError, require_extra
from descant.models.backends.base import InferenceBackend
from descant.models.backends.onnx_backend import OnnxBackend, has_exported_graphs
from descant.models.checkpoint import SHIPPED_WEIGHTS_DIRECTORY, Checkpoint, load_checkpoint
from descant.models.composer.batching import BatchDecoder
from descant.models.hub import format_cause, parse_model_location
from descant.models.taste.catalog import get_catalog

_CHECKPOINT_FILES = ("planner.safetensors", "composer.safetensors")
_LOAD_LOCK = threading.Lock()
_DEVICE_OVERRIDE: ContextVar[str | None] = ContextVar("device", default=None)
_default_device = "cpu"


class LoadedModel(NamedTuple):
    """The two networks, and `notices` for every piece that they compose."""

    planner: InferenceBackend
    composer: BatchDecoder
    notices: tuple[str, ...] = ()


def resolve_model_directory(name: str) -> Path:
    """Resolve `name` ("default", a directory or `hf://OWNER/NAME[@REVISION]`) to a directory."""
    if name == "default":
        return SHIPPED_WEIGHTS_DIRECTORY
    location = parse_model_location(name, "model")
    if isinstance(location, Path):
        return location
    from huggingface_hub import snapshot_download

    repo_id, revision = location
    try:
        return Path(
            snapshot_download(repo_id, revision=revision, allow_patterns=list(_CHECKPOINT_FILES))
        )
    except Exception as error:  # the hub client's exceptions have no common base class
        raise DescantError(f"Cannot download the model {name!r} ({format_cause(error)}).") from None


def get_checkpoint_path(directory: Path, kind: str) -> Path:
    """Return the path of `kind` in `directory`, or the shipped one if it holds only the other."""
    if not any((directory / name).exists() for name in _CHECKPOINT_FILES):
        raise DescantError(f"{directory} holds neither {' nor '.join(_CHECKPOINT_FILES)}.")
    name = f"{kind}.safetensors"
    return directory / name if (directory / name).exists() else SHIPPED_WEIGHTS_DIRECTORY / name


def set_default_device(device: str) -> None:
    """Use `device` in this process wherever `DESCANT_DEVICE` is not set."""
    global _default_device
    _default_device = device


@contextmanager
def override_device(device: str) -> Iterator[None]:
    """Use `device` in the current context, whatever `DESCANT_DEVICE` is."""
    with _DEVICE_OVERRIDE.set(device):
        yield


def get_device_name() -> str:
    return _DEVICE_OVERRIDE.get() or load_config(ModelConfig).device or _default_device


def load_model(name: str = "default") -> LoadedModel:
    """Load the model `name`, with its composer on the device of `get_device_name`."""
    directory = resolve_model_directory(name)
    device = get_device_name()
    with _LOAD_LOCK:
        return _load_networks(directory, device, get_catalog().id)


@lru_cache(maxsize=2)
def _load_networks(directory: Path, device: str, taste_model_id: str) -> LoadedModel:
    """Load both networks. `taste_model_id` is in the cache key, as the weights depend on it."""
    checkpoints = {
        kind: load_checkpoint(get_checkpoint_path(directory, kind))
        for kind in ("planner", "composer")
    }
    notices = []
    if mismatched := [
        kind for kind, checkpoint in checkpoints.items() if not checkpoint.is_taste_compatible
    ]:
        notices.append(
            f"The taste model in use ({taste_model_id}) is not the one that trained the "
            f"{' and the '.join(mismatched)}, so taste counts there only through its tags. "
            f"Run `descant train {mismatched[0]}` with it, or change DESCANT_TASTE."
        )
    # The planner is too small to gain from a GPU.
    planner = _build_backend("planner", checkpoints["planner"], "cpu")
    composer = _build_backend("composer", checkpoints["composer"], device)
    return LoadedModel(planner, BatchDecoder(composer), tuple(notices))


def _build_backend(kind: str, checkpoint: Checkpoint, device: str) -> InferenceBackend:
    if device == "cpu" and has_exported_graphs(kind, checkpoint):
        return OnnxBackend(kind, checkpoint)
    purpose = "DESCANT_DEVICE=cuda"
    if device == "cpu":
        purpose = f"{checkpoint.path} differs in size from the shipped {kind}, so it"
    with require_extra("gpu", purpose):
        from descant.models.backends.torch_backend import TorchBackend
        from descant.models.networks import build_network
        from descant.models.nn.devices import select_device

    return TorchBackend(build_network(kind, checkpoint), select_device(device))
