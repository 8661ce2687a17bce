import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

from descant import DescantError, music_export, music_generate
from tests.helpers.songs import build_meta_message, build_midi_bytes, build_scale


def read_samples(file):
    return soundfile.read(file)[0]


def test_stems_sum_to_the_mix(tmp_path):
    result = music_generate(instruments="flute, piano, bass, drums", bars=4, seed=1, audio=False)
    command = [Path(sys.executable).with_name("descant"), "export", result["id"], "--stems"]
    output = subprocess.check_output([*command, "--json", "-o", tmp_path / "song.wav"])
    files = json.loads(output)["files"]
    assert [Path(path).name for path in files["stems"]] == [
        f"song-{number:02}-{part['name']}.wav" for number, part in enumerate(result["parts"], 1)
    ]
    mix = read_samples(files["audio"])
    stems = [read_samples(path) for path in files["stems"]]
    assert all(stem.std() > mix.std() / 30 for stem in stems)
    assert (sum(stems) - mix).std() < mix.std() / 100
    partial_mix = read_samples(music_export(result["id"], parts="1, 2")["files"]["audio"])
    assert (stems[0] + stems[1] - partial_mix).std() < partial_mix.std() / 100


def test_stems_zip_has_sanitized_names(tmp_path):
    path = tmp_path / "in.mid"
    path.write_bytes(
        build_midi_bytes(build_meta_message("track_name", name="../a/b") + build_scale(4))
    )
    with zipfile.ZipFile(music_export(path, format="flac", stems=True)["files"]["stems"]) as stems:
        assert stems.namelist() == ["01-a-b.flac"]
        assert np.abs(read_samples(stems.open("01-a-b.flac"))).max() > 0.05
    with pytest.raises(DescantError, match="Stems are audio"):
        music_export(path, format="png", stems=True)
    with pytest.raises(DescantError, match="no part 'tuba'"):
        music_export(path, parts="tuba")
