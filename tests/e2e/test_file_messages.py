"""Chat messages about an imported MIDI file, checked on the MIDI that results."""

import io

import mido
import pretty_midi
import pytest

from descant.agent.chat import chat
from descant.tools.base import Caller
from descant.tools.piece_loader import import_file
from tests.helpers.songs import (
    TICKS_PER_QUARTER,
    build_band_song,
    build_meta_message,
    build_midi_bytes,
    build_note,
    build_program_change,
    build_scale,
)

pytestmark = pytest.mark.usefixtures("no_audio")


@pytest.fixture
def send_with_file(tmp_path):
    """Open a file, send a message, and return the MIDI before and after it."""

    def send_message(data, message):
        path = tmp_path / "song.mid"
        path.write_bytes(data)
        caller = Caller()
        import_file(path, caller)
        answer = chat(message, caller)
        assert (answer.refused, answer.unmet, answer.choices) == (False, [], []), answer.reply
        result = caller.store.find_version(caller.open_piece, None).midi
        return [pretty_midi.PrettyMIDI(io.BytesIO(midi)) for midi in (data, result)]

    return send_message


def list_notes(midi, shift_seconds=0):
    return sorted(
        (round(note.start - shift_seconds, 2), round(note.end - shift_seconds, 2), note.pitch)
        for instrument in midi.instruments
        for note in instrument.notes
    )


def test_pitch_bends_are_removed_and_the_notes_stay(send_with_file):
    bends = [(tick, mido.Message("pitchwheel", pitch=2000)) for tick in (100, 2000, 5000)]
    before, after = send_with_file(
        build_midi_bytes(build_scale(32) + bends), "remove the pitch bends"
    )
    assert [len(midi.instruments[0].pitch_bends) for midi in (before, after)] == [3, 0]
    assert list_notes(after) == list_notes(before)


def test_leading_silence_is_trimmed_and_every_note_stays(send_with_file):
    scale = [(tick + 4 * TICKS_PER_QUARTER, message) for tick, message in build_scale(32)]
    before, after = send_with_file(build_midi_bytes(scale), "trim the silence at the start")
    assert list_notes(after) == list_notes(before, shift_seconds=2)


def test_new_piece_in_a_files_style_has_its_lineup_groove_and_tempo(send_with_file):
    before, after = send_with_file(
        build_band_song(), "write something new in the style of this piece"
    )
    lineups = [
        {(instrument.is_drum, instrument.program) for instrument in midi.instruments}
        for midi in (before, after)
    ]
    assert lineups[0] == lineups[1]
    assert after.get_tempo_changes()[1][0] == pytest.approx(120, abs=1)
    assert list_notes(after) != list_notes(before)
    (drums,) = (instrument for instrument in after.instruments if instrument.is_drum)
    snare_beats = [round(4 * note.start) % 8 for note in drums.notes if note.pitch in (37, 38, 40)]
    assert sum(beat in (2, 6) for beat in snare_beats) > 0.7 * len(snare_beats) > 0


def test_meter_is_corrected_and_the_sound_stays(send_with_file):
    notes = [
        message
        for index in range(48)
        for message in build_note(index * TICKS_PER_QUARTER, TICKS_PER_QUARTER, 60 + index % 3)
    ]
    meter = build_meta_message("time_signature", numerator=4, denominator=4)
    before, after = send_with_file(
        build_midi_bytes(meter + build_program_change(0) + notes),
        "the bar lines are off, this is really in 3/4",
    )
    assert after.time_signature_changes[-1].numerator == 3
    assert list_notes(after) == list_notes(before)
