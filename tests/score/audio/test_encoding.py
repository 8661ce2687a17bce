import io
import struct

import numpy as np
import pytest
import soundfile

from descant.score.audio.encoding import encode_audio
from descant.score.audio.synths import SAMPLE_RATE


def build_sweep(frame_count):
    seconds = np.arange(frame_count) / SAMPLE_RATE
    sides = [np.sin(2 * np.pi * (start + 300 * seconds) * seconds) / 2 for start in (200, 700)]
    return np.stack(sides, axis=1).astype(np.float32)


@pytest.mark.parametrize("audio_format", ["wav", "flac", "ogg", "mp3"])
@pytest.mark.parametrize("frame_count", [50 * 1152, 50 * 1152 + 577, 96_001])
def test_loop_decodes_with_no_gap_or_offset(audio_format, frame_count):
    expected = build_sweep(frame_count)

    data = encode_audio(np.array_split(expected, 3), audio_format, loop_frames=frame_count)

    actual, sample_rate = soundfile.read(io.BytesIO(data))
    assert (actual.shape, sample_rate) == (expected.shape, SAMPLE_RATE)
    assert (actual - expected).std() < expected.std() / 10


@pytest.mark.parametrize("audio_format", ["flac", "ogg"])
def test_vorbis_comments_hold_the_loop_points(audio_format):
    data = encode_audio([build_sweep(12_345)], audio_format, loop_frames=12_345)

    for comment in (b"LOOPSTART=0", b"LOOPLENGTH=12345"):
        assert struct.pack("<I", len(comment)) + comment in data


def test_wav_has_a_sampler_loop_only_if_it_is_a_loop():
    looped, unlooped = (
        soundfile.info(io.BytesIO(encode_audio([build_sweep(12_345)], "wav", frames))).extra_info
        for frames in (12_345, None)
    )

    assert "Start :     0  End : 12344" in looped
    assert "smpl" not in unlooped
