"""Properties that hold for any piece or request. The examples are the same on every run."""

import io
import re
from collections import Counter
from pathlib import Path

import mido
import numpy as np
from hypothesis import HealthCheck, Phase, assume, example, given, settings
from hypothesis import strategies as st

import descant
from descant.errors import DescantError
from descant.evaluation.controls import METERS, measure_controls
from descant.evaluation.midi_files import extract_contents
from descant.score.analysis.key import KEYS
from descant.score.edits.scope import Scope, edit_notes
from descant.score.importing import read_piece
from descant.score.instruments import INSTRUMENTS
from descant.score.midi import decode_midi, encode_midi, read_midi
from descant.score.piece import build_notes
from tests.helpers.songs import (
    TICKS_PER_QUARTER,
    build_meta_message,
    build_midi_bytes,
    build_note,
    build_program_change,
)


def build_settings(example_count):
    return settings(
        max_examples=example_count,
        derandomize=True,
        database=None,
        phases=(Phase.explicit, Phase.generate),  # shrinking a whole amendment takes minutes
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


# Few channels, pitches and times, so that notes overlap, nest and meet events at one tick.
CHANNELS = st.sampled_from([0, 0, 1, 9])
TICKS = st.one_of(
    st.integers(0, 32).map(lambda half_beats: half_beats * TICKS_PER_QUARTER // 2),
    st.integers(0, 16 * TICKS_PER_QUARTER),
)
LENGTHS = st.sampled_from([0, 1, 110, 240, 480, 500, 1920, 5000])
NOTES = st.builds(
    build_note,
    TICKS,
    LENGTHS,
    st.sampled_from([0, 36, 60, 62, 64, 72, 127]),
    CHANNELS,
    st.integers(1, 127),
)


def build_timed_strategy(kind, **fields):
    return st.builds(lambda tick, **values: [(tick, mido.Message(kind, **values))], TICKS, **fields)


EVENTS = st.one_of(
    st.builds(build_program_change, st.sampled_from([0, 33, 73, 120]), CHANNELS, TICKS),
    build_timed_strategy(
        "control_change",
        channel=CHANNELS,
        control=st.sampled_from([0, 7, 11, 64]),
        value=st.sampled_from([0, 90, 120]),
    ),
    build_timed_strategy("pitchwheel", channel=CHANNELS, pitch=st.integers(-8192, 8191)),
    build_timed_strategy("aftertouch", channel=CHANNELS),
    build_timed_strategy("sysex", data=st.lists(st.integers(0, 127), max_size=4)),
    st.builds(build_meta_message, st.just("track_name"), name=st.text("aé ÿ\0", max_size=4)),
    st.builds(build_meta_message, st.just("midi_port"), port=st.integers(0, 1)),
    st.builds(build_meta_message, st.just("lyrics"), TICKS, text=st.just("la")),
    st.builds(
        build_meta_message, st.just("set_tempo"), TICKS, tempo=st.integers(250_000, 1_500_000)
    ),
    st.builds(
        build_meta_message,
        st.just("time_signature"),
        TICKS,
        numerator=st.sampled_from([1, 3, 4, 7]),
        denominator=st.sampled_from([4, 8]),
    ),
)
STRAYS = NOTES.flatmap(lambda pair: st.sampled_from([pair[:1], pair[1:]]))


def build_file_strategy(*extra_strategies):
    track = st.tuples(
        st.lists(NOTES, min_size=3, max_size=14),
        st.lists(st.one_of(EVENTS, *extra_strategies), max_size=6),
    )
    joined = track.map(
        lambda lists: [message for groups in lists for group in groups for message in group]
    )
    return st.lists(joined, min_size=1, max_size=3).map(lambda tracks: build_midi_bytes(*tracks))


def count_messages(data):
    """By mido: each note-on, and each event that is no note, with its tick."""
    counts = Counter()
    for track in mido.MidiFile(file=io.BytesIO(data)).tracks:
        now = 0
        for message in track:
            now += message.time
            if message.type not in ("note_off", "end_of_track"):
                counts[now, message.type, *message.bytes()] += 1
    return counts


@build_settings(150)
@given(build_file_strategy(STRAYS))
def test_a_round_trip_keeps_every_note_and_event(data):
    piece = decode_midi(data)
    saved = encode_midi(piece)
    assert count_messages(saved) == count_messages(data)
    assert extract_contents(decode_midi(saved)) == extract_contents(piece)


SPANS = st.lists(st.tuples(st.integers(0, 47), st.integers(0, 40)), min_size=1, max_size=6)


@build_settings(300)
@given(SPANS, SPANS)
@example([(0, 40), (32, 9)], [(16, 40)])
def test_no_notes_that_an_edit_writes_can_alter_those_around_it(old, new):
    """All are of one key, where MIDI cannot tell which note-off is whose. Times are sixteenths."""
    step = TICKS_PER_QUARTER // 4
    played = [
        message
        for start, length in [*old, (47, 40)]
        for message in build_note(start * step, length * step, 60)
    ]
    piece = decode_midi(build_midi_bytes(played))
    start, length = np.array(new).T * step
    edited = edit_notes(
        piece, Scope(((1, 2),), (0,)), lambda *_: build_notes(start, start + length, 60, 1)
    )
    # The last field, `is_overlapped`, refers to the previous note, which the edit may remove.
    before, after = (
        [row[:-1] for row in version.parts[0].notes.tolist() if row[0] // (16 * step) != 1]
        for version in (piece, decode_midi(encode_midi(edited)))
    )
    assert after == before


#: A note that starts so few ticks before a bar line belongs to the next bar.
EARLY_TICKS = 39
#: The refusals that a random file may rightly get. Any other error fails the test.
EXPECTED_REFUSALS = (
    "Nothing would change|out of MIDI's range|cannot play each other's parts|no notes at all"
    "|swing does not apply|only sound effects|no notes to change in"
)


def check_scope_isolation(tmp_path, data, draw, arguments):
    (path := tmp_path / "odd.mid").write_bytes(data)
    piece = read_piece(path).piece
    selected = draw(st.sets(st.sampled_from(range(len(piece.parts))), min_size=1))
    onset = draw(st.sampled_from(piece.parts[min(selected)].notes["start"].tolist()))
    first = int(piece.bars.get_index_at(onset + EARLY_TICKS))
    last = min(first + draw(st.integers(0, 1)), len(piece.bars) - 1)
    assume(last - first + 1 < len(piece.bars))  # a whole piece's key signature may change
    try:
        result = descant.music_amend(
            path,
            bars=[piece.bars.get_number(first), piece.bars.get_number(last)],
            parts=[str(index + 1) for index in selected],
            seed=1,
            audio=False,
            **arguments,
        )
    except DescantError as error:
        if not re.search(EXPECTED_REFUSALS, str(error)):
            raise
        assume(False)
    start, end = piece.bars.line_ticks[[first, last + 1]]
    start -= EARLY_TICKS
    if last + 1 < len(piece.bars):
        end -= EARLY_TICKS
    scope_keys = {
        get_part_key(piece.parts[index]) for index in ({0} if "without" in arguments else selected)
    }

    tracks = {event.track for event in piece.events} | {part.track for part in piece.parts}

    def select_outside_notes(version):
        return sorted(
            (*get_part_key(part), part.name, *row)
            for part in version.parts
            for row in part.notes[["start", "end", "pitch", "velocity"]].tolist()
            if not (
                (get_part_key(part) in scope_keys or part.track not in tracks)
                and start <= row[0] < end
            )
        )

    def may_change(event):
        """A key signature follows a transposed section, and bends leave with replaced notes."""
        is_bend = event.data[0] & 0xF0 == 0xE0 and arguments in COMPOSED_EDITS
        is_unused = event.channel is not None and all(
            event.channel not in part.channels for part in piece.parts
        )
        is_pedal = (
            event.data[:2] == bytes([0xB0 | (event.channel or 0), 64]) and "without" in arguments
        )
        return (
            event.data[:2] == b"\xff\x59"
            or is_unused
            or is_pedal
            or (is_bend and start <= event.tick <= end + EARLY_TICKS)
        )

    after = read_midi(Path(result["files"]["midi"]))
    assert select_outside_notes(after) == select_outside_notes(piece)
    tracks -= {part.track for part in piece.parts} - {part.track for part in after.parts}
    actual_events, expected_events = (
        [
            event
            for event in extract_contents(version)[1]
            if event.track in tracks and not may_change(event)
        ]
        for version in (after, piece)
    )
    assert actual_events == expected_events
    assert path.read_bytes() == data


def get_part_key(part):
    return part.track, part.channel, part.port, part.program, part.is_drum


EXACT_EDITS = [
    {"transpose": 2}, {"transpose": -2}, {"instruments": "violin"}, {"without": "1"},
    *({"direction": word} for word in (
        "calmer", "simpler", "happier", "sadder", "lower", "louder", "swung", "straight",
        "quantise", "humanise", "fade out", "minor",
    )),
]  # fmt: skip
COMPOSED_EDITS = [
    {}, {"temperature": 0.3}, {"only": "pitch"}, {"only": "rhythm"}, {"direction": "busier"},
]  # fmt: skip


@build_settings(100)
@given(build_file_strategy(), st.data(), st.sampled_from(EXACT_EDITS))
def test_an_exact_change_leaves_all_outside_its_scope(tmp_path, data, source, arguments):
    check_scope_isolation(tmp_path, data, source.draw, arguments)


@build_settings(20)
@given(build_file_strategy(), st.data(), st.sampled_from(COMPOSED_EDITS))
def test_new_notes_leave_all_outside_their_scope(tmp_path, data, source, arguments):
    check_scope_isolation(tmp_path, data, source.draw, arguments)


PITCHED = [name for name, instrument in INSTRUMENTS.items() if instrument.kind != "drums"]


@build_settings(12)
@given(
    st.fixed_dictionaries(
        {
            "tempo": st.integers(30, 300),
            "key": st.sampled_from(list(map(str, KEYS))),
            "meter": st.sampled_from([*METERS, "7/8", "9/8", "2/2"]),
            "bars": st.integers(1, 6),
            "instruments": st.lists(st.sampled_from(PITCHED), min_size=1, max_size=3, unique=True),
            "seed": st.integers(0, 2**31),
        }
    ),
    st.booleans(),
)
def test_stated_controls_are_met_by_the_notes(controls, drums):
    controls["instruments"] += ["drums"] * drums
    result = descant.music_generate(**controls, audio=False)
    assert all((measures := measure_controls(controls, result)).values()), measures
    assert result["key"] == controls["key"]
