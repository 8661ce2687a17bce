"""A server's default device."""

import pytest

from descant.models import device_selection, loading


@pytest.fixture
def select_device(tmp_path, monkeypatch):
    """Return a function that measures with the given seconds, then selects on `hardware`."""
    monkeypatch.setattr(loading, "_default_device", "cpu")
    monkeypatch.setattr(device_selection, "_get_record_path", lambda: tmp_path / "devices.json")

    def measure_and_select(cuda_seconds, hardware="GPU A"):
        def time_device(device, _):
            if device == "cuda" and cuda_seconds is None:
                raise RuntimeError("no kernel image is available")
            return cuda_seconds if device == "cuda" else 1.0

        monkeypatch.setattr(device_selection, "time_device", time_device)
        monkeypatch.setattr(device_selection, "_describe_cuda", lambda: "GPU A")
        device_selection.measure_devices(None)
        monkeypatch.setattr(device_selection, "_describe_cuda", lambda: hardware)
        device_selection.select_measured_device()
        return loading.get_device_name()

    return measure_and_select


@pytest.mark.parametrize(
    ("cuda_seconds", "hardware", "expected"),
    [
        (0.5, "GPU A", "cuda"),
        (0.95, "GPU A", "cpu"),
        (None, "GPU A", "cpu"),
        (0.5, "GPU B", "cpu"),
        (0.5, None, "cpu"),
    ],
)
def test_cuda_is_the_default_only_where_it_measured_faster(
    select_device, cuda_seconds, hardware, expected
):
    assert select_device(cuda_seconds, hardware) == expected


def test_stated_device_overrides_the_measurement(select_device, monkeypatch):
    monkeypatch.setenv("DESCANT_DEVICE", "cpu")
    assert select_device(0.5) == "cpu"


def test_damaged_record_selects_the_cpu(select_device, tmp_path):
    select_device(0.5)
    (tmp_path / "devices.json").write_text("[")
    assert device_selection.select_measured_device() == "cpu"
