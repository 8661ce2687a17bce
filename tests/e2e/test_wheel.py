"""The built wheel, run outside the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pretty_midi
import pytest
import soundfile

from tests.helpers.songs import EXAMPLE_REQUEST


@pytest.mark.slow
def test_wheel_generates_a_song_without_torch_or_libfluidsynth(tmp_path):
    build_command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", str(tmp_path)]
    subprocess.run(build_command, cwd=Path(__file__).parents[2], check=True)
    site_directory = tmp_path / "site"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site_directory)
    for module in ("fluidsynth", "torch", "scipy", "sklearn", "music21", "matplotlib", "ray"):
        (site_directory / f"{module}.py").write_text("raise ImportError('Not installed.')")
    script = (
        "import descant.ui.cli.main as cli; "
        f"assert cli.__file__.startswith({str(site_directory)!r}); cli.main()"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script, "chat", EXAMPLE_REQUEST, "--json"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site_directory)},
    )
    files = json.loads(output)["piece"]["files"]
    assert pretty_midi.PrettyMIDI(files["midi"]).get_end_time() == pytest.approx(120, abs=1)
    samples, sample_rate = soundfile.read(files["audio"])
    assert len(samples) / sample_rate == pytest.approx(120, abs=0.1)
    assert samples.std() > 0.05
