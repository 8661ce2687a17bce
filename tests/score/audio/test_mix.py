import io

import mido
import numpy as np
import pytest
import soundfile

from descant import music_amend, music_export, music_generate
from descant.score.audio.loudness import CEILING, TARGET_LUFS
from descant.score.audio.synths import SAMPLE_RATE, synthesize
from descant.score.midi import decode_midi
from tests.helpers.audio import (
    build_control,
    build_piece,
    find_peak_frequency,
    measure_lufs,
    render_piece,
    slice_seconds,
)
from tests.helpers.songs import TICKS_PER_QUARTER as BEAT
from tests.helpers.songs import (
    build_meta_message,
    build_midi_bytes,
    build_note,
    build_program_change,
    build_scale,
)

ORGAN, STRINGS, TRUMPET, OCARINA, SAWTOOTH = 19, 48, 56, 79, 81
VOLUME, SUSTAIN, SOSTENUTO, REVERB = 7, 64, 66, 91


def build_repeated_notes(program, channel, start_beat, velocity):
    messages = build_program_change(program, channel) + build_control(0, VOLUME, 100, channel)
    for beat in range(start_beat, start_beat + 8):
        messages += build_note(beat * BEAT, BEAT - 10, 67, channel, velocity)
    return messages


def measure_second_part_gain(samples):
    return measure_lufs(slice_seconds(samples, 5, 9)) - measure_lufs(slice_seconds(samples, 0, 4))


def measure_file_lufs(result):
    return measure_lufs(soundfile.read(result["files"]["audio"])[0])


@pytest.mark.parametrize("velocity", [25, 127])
def test_mix_reaches_the_target_loudness_without_clipping(each_synth, velocity):
    messages = []
    for beat in range(8):
        for pitch in range(48, 84, 4):
            messages += build_note(beat * BEAT, 400, pitch, 0, velocity)

    samples = render_piece(build_piece(messages))

    assert measure_lufs(samples) == pytest.approx(TARGET_LUFS, abs=1.5)
    assert np.abs(samples).max() <= CEILING * 1.001


def test_synthesizer_does_not_clip_above_full_scale(each_synth):
    messages = []
    for channel in range(9):
        note_on = bytes([0x90 | channel, 48, 127])
        setup = bytes([0xB0 | channel, VOLUME, 127]), bytes([0xC0 | channel, SAWTOOTH])
        messages += [(0.0, data) for data in (*setup, note_on, note_on)]

    magnitudes = np.abs(synthesize(messages, 1))

    assert magnitudes.max() > 1
    assert (magnitudes == magnitudes.max()).sum() < 20


def test_note_sounds_at_its_time_and_pitch(each_synth):
    setup = build_meta_message("set_tempo", tempo=1_000_000) + build_program_change(OCARINA)

    samples = render_piece(build_piece(setup + build_note(2 * BEAT, BEAT, 69)))

    assert np.abs(slice_seconds(samples, 0, 1.98)).max() < 1e-3
    assert find_peak_frequency(slice_seconds(samples, 2, 3)) == pytest.approx(440, abs=5)


def test_ports_do_not_share_channels(each_synth):
    audible = build_meta_message("midi_port", port=0) + build_program_change(OCARINA)
    muted = build_meta_message("midi_port", port=1) + build_control(0, VOLUME, 0)
    piece = build_piece(audible + build_note(0, 960, 69), muted + build_note(0, 960, 81))

    assert find_peak_frequency(render_piece(piece)[:SAMPLE_RATE]) == pytest.approx(440, abs=5)


def test_gain_staging_equalizes_parts(each_synth):
    piece = build_piece(
        build_repeated_notes(0, 0, 0, 60), build_repeated_notes(TRUMPET, 1, 10, 100)
    )

    assert abs(measure_second_part_gain(render_piece(piece))) > 6
    assert abs(measure_second_part_gain(render_piece(piece, [piece]))) < 2


def test_gain_staging_keeps_a_later_change_of_velocity(each_synth):
    original, edited = (
        build_piece(build_repeated_notes(0, 0, 0, 70), build_repeated_notes(0, 1, 10, velocity))
        for velocity in (70, 100)
    )

    assert measure_second_part_gain(render_piece(edited, [original])) > 4


def test_overlaid_chunks_match_a_single_rendering(each_synth):
    # A held note, a pedal and a bend each cross the end of the first chunk, at beat 24.
    data = build_midi_bytes(
        build_program_change(ORGAN)
        + build_control(0, REVERB, 0)
        + [(BEAT, mido.Message("pitchwheel", pitch=4096))]
        + build_note(22 * BEAT, 5 * BEAT, 60)
        + build_control(20 * BEAT, SUSTAIN, 127)
        + build_note(21 * BEAT, 100, 49)
        + build_control(23 * BEAT, VOLUME, 60)
        + build_note(25 * BEAT, 100, 71)
        + build_control(30 * BEAT, SUSTAIN, 0)
    )
    seconds = 0
    messages = []
    for message in mido.MidiFile(file=io.BytesIO(data)):
        seconds += message.time
        if not message.is_meta:
            messages.append((seconds, bytes(message.bytes())))

    expected, actual = synthesize(messages, 14.5), render_piece(decode_midi(data))

    for start in (11, 12, 13.5):
        # Spectra are compared, since midirenderer may move an onset by a millisecond.
        windows = (slice_seconds(samples, start, start + 1)[:, 0] for samples in (expected, actual))
        assert np.corrcoef([np.abs(np.fft.rfft(window)) for window in windows])[0, 1] > 0.98


@pytest.mark.parametrize("pedal", [SUSTAIN, SOSTENUTO])
def test_pedal_holds_the_last_note_until_it_lifts(each_synth, pedal):
    pedalling = build_control(100, pedal, 127) + build_control(30 * BEAT, pedal, 0)
    piece = build_piece(build_program_change(ORGAN) + build_note(0, BEAT, 69) + pedalling)

    samples = render_piece(piece)

    level = slice_seconds(samples, 0.2, 0.5).std()
    assert slice_seconds(samples, 14, 15).std() > level / 2
    assert slice_seconds(samples, 16, 16.5).std() < level / 10


def test_sostenuto_does_not_hold_a_note_struck_after_it(each_synth):
    messages = build_program_change(OCARINA) + build_note(0, BEAT, 69)
    messages += build_control(100, SOSTENUTO, 127) + build_control(8 * BEAT, SOSTENUTO, 0)
    messages += build_note(BEAT, BEAT, 76, 0, 127)

    samples = render_piece(build_piece(messages))

    assert find_peak_frequency(slice_seconds(samples, 3, 4)) == pytest.approx(440, abs=5)


def test_program_on_the_drum_channel_selects_the_kit(each_synth):
    standard, electronic = (
        synthesize([(0.0, bytes([0xC9, kit])), (0.0, bytes([0x99, 36, 100]))], 1) for kit in (0, 25)
    )

    assert min(standard.std(), electronic.std()) > 1e-3
    assert np.corrcoef(standard[:, 0], electronic[:, 0])[0, 1] < 0.9


def test_part_added_later_can_be_made_softer():
    piece = music_generate(instruments=["piano", "bass"], bars=8, seed=1, audio=False)["id"]
    music_amend(piece, instruments=["flute"], seed=1, audio=False)

    def measure_flute_over_bass():
        flute, bass = (music_export(piece, parts=[name]) for name in ("flute", "bass"))
        return measure_file_lufs(flute) - measure_file_lufs(bass)

    before = measure_flute_over_bass()
    music_amend(piece, parts=["flute"], direction=["softer"], audio=False)

    assert measure_flute_over_bass() < before - 2


def test_whole_piece_made_softer_stays_softer_after_another_edit():
    original = music_generate(instruments=["piano"], bars=4, seed=1)
    softer = music_amend(original["id"], direction=["softer"])
    transposed = music_amend(original["id"], transpose=12)

    for result in (softer, transposed):
        assert measure_file_lufs(original) - measure_file_lufs(result) == pytest.approx(5, abs=1)


def test_loop_wraps_its_decay_to_its_start(each_synth):
    piece = build_piece(build_program_change(STRINGS) + build_note(7 * BEAT, BEAT, 69))

    samples = render_piece(piece, is_loop=True)

    assert np.abs(samples[:480]).max() > np.abs(samples[-480:]).max() / 3


def test_loop_lasts_exactly_its_bars(each_synth):
    assert len(render_piece(build_piece(build_scale(7)), is_loop=True)) == 4 * SAMPLE_RATE
