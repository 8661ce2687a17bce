"""Resolving and loading models: the device, the optional torch, the hub and the text encoder."""

import json
import subprocess
import sys

import huggingface_hub
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

import descant
from descant.errors import DescantError
from descant.models.checkpoint import SHIPPED_WEIGHTS_DIRECTORY
from descant.models.loading import resolve_model_directory
from descant.models.text import encoder

CLI_WITHOUT_TORCH = """
import sys
sys.modules["torch"] = None
from descant.ui.cli.main import main
main()
"""
GENERATE = "generate", "pop", "--bars=2", "--json"


def run_cli_without_torch(*arguments):
    command = [sys.executable, "-c", CLI_WITHOUT_TORCH, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def copy_composer(directory, edit_metadata):
    with safe_open(SHIPPED_WEIGHTS_DIRECTORY / "composer.safetensors", "np") as file:
        metadata, tensors = json.loads(file.metadata()["descant"]), file.get_tensors()
    edit_metadata(metadata)
    save_file(tensors, directory / "composer.safetensors", {"descant": json.dumps(metadata)})
    return str(directory)


def test_default_device_is_the_cpu_even_with_an_nvidia_driver(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("DESCANT_DEVICE", raising=False)
    assert json.loads(run_cli_without_torch(*GENERATE).stdout)["bars"] == 2


@pytest.mark.parametrize("cause", ["device", "checkpoint", "train", "evaluate"])
def test_missing_torch_names_the_extra_to_install(tmp_path, monkeypatch, cause):
    arguments, expected_extra = GENERATE, "gpu"
    if cause == "device":
        monkeypatch.setenv("DESCANT_DEVICE", "cuda")
    elif cause == "checkpoint":
        model = copy_composer(tmp_path, lambda metadata: metadata["shape"].update(window=96))
        arguments = (*GENERATE, "--model", model)
    else:
        output = ("-o", tmp_path) if cause == "train" else ()
        arguments, expected_extra = (cause, "composer", tmp_path, *output), "workshop"
    actual = run_cli_without_torch(*arguments)
    assert actual.returncode == 1
    assert "needs torch" in actual.stderr
    assert f"--extra {expected_extra}" in actual.stderr
    assert "Traceback" not in actual.stderr


def test_composer_of_another_taste_model_adds_a_notice(tmp_path):
    model = copy_composer(tmp_path, lambda metadata: metadata.update(taste="another"))
    (notice,) = descant.music_generate("pop", bars=2, audio=False, model=model)["notices"]
    assert "trained the composer, so taste counts there only through its tags" in notice
    assert descant.music_generate("pop", bars=2, audio=False)["notices"] == []


@pytest.fixture
def hub_requests(monkeypatch, tmp_path):
    """Record the calls to the hub client, whose cache is empty and whose network is down."""
    requests = []

    def fail_request(target, **options):
        requests.append((target, options.get("revision")))
        raise ConnectionError("Network is unreachable")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", fail_request)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", fail_request)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    return requests


@pytest.mark.parametrize("name", ["runs/modle", "modle", "./runs/modle", "~/modle"])
def test_mistyped_directory_is_not_looked_up_on_the_hub(hub_requests, name):
    for load in (resolve_model_directory, encoder.load_encoder):
        with pytest.raises(DescantError, match="which is not a directory"):
            load(name)
    assert hub_requests == []


def test_prefixed_model_is_downloaded_at_its_revision(hub_requests):
    with pytest.raises(DescantError, match="Network is unreachable"):
        resolve_model_directory("hf://someone/model@v2")
    assert hub_requests == [("someone/model", "v2")]


def test_default_encoder_is_requested_at_a_pinned_commit(hub_requests):
    with pytest.raises(encoder.EncoderError, match=r"download failed .*Network is unreachable"):
        encoder.load_encoder.__wrapped__(encoder.DEFAULT_ENCODER)
    ((url, _),) = hub_requests
    assert "/resolve/751bff37182d3f1213fa05d7196b954e230abad9/" in url


def test_encoder_error_distinguishes_missing_from_corrupt_files(tmp_path):
    with pytest.raises(encoder.EncoderError, match=r"tokenizer\.json is missing"):
        encoder.load_encoder(str(tmp_path))
    (tmp_path / "onnx").mkdir()
    (tmp_path / "tokenizer.json").write_text("{}")
    (tmp_path / "onnx" / "model_quantized.onnx").write_text("truncated")
    with pytest.raises(encoder.EncoderError, match=r"did not load .*Protobuf"):
        encoder.load_encoder(str(tmp_path))
