import os

import pytest

from descant.score.audio.synths import get_synth_name


@pytest.fixture(params=["fluidsynth", "midirenderer"])
def each_synth(request, monkeypatch):
    if request.param == "fluidsynth" != get_synth_name() and not os.environ.get("CI"):
        pytest.skip("libfluidsynth is not installed")
    monkeypatch.setenv("DESCANT_SYNTH", request.param)
