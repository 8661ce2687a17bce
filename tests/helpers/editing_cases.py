"""Files as sequencers and players save them, for tests of reading, editing and engraving."""

import mido
import numpy as np

from tests.helpers.songs import (
    TICKS_PER_QUARTER,
    build_control_change,
    build_meta_message,
    build_midi_bytes,
    build_note,
    build_program_change,
)

BAR_TICKS = 4 * TICKS_PER_QUARTER
#: Eight bars in C major: four melody notes and one triad for each.
MELODY_BARS = [
    (76, 79, 84, 79), (77, 81, 79, 77), (74, 79, 83, 79), (76, 74, 72, 76),
    (81, 76, 72, 76), (77, 74, 81, 77), (79, 77, 74, 71), (72, 76, 74, 72),
]  # fmt: skip
TRIADS = [
    (48, 52, 55), (41, 45, 48), (43, 47, 50), (48, 52, 55),
    (45, 48, 52), (50, 53, 57), (43, 47, 50), (48, 52, 55),
]  # fmt: skip


def build_header(name, program=None, channel=0):
    header = build_meta_message("track_name", name=name)
    return header if program is None else header + build_program_change(program, channel)


def build_melody(channels=(0,), shift=0, start_tick=0, beats_per_bar=4):
    """Build the eight bars of melody, with successive notes on successive `channels`."""
    pitches = [pitch for bar in MELODY_BARS for pitch in bar[:beats_per_bar]]
    messages = []
    for index, pitch in enumerate(pitches):
        tick = start_tick + index * TICKS_PER_QUARTER
        channel = channels[index % len(channels)]
        messages += build_note(tick, TICKS_PER_QUARTER - 30, pitch + shift, channel, 90)
    return messages


def build_triads(channel=0, shift=0, start_tick=0, beats_per_bar=4):
    length = beats_per_bar * TICKS_PER_QUARTER
    return [
        message
        for index, triad in enumerate(TRIADS)
        for pitch in triad
        for message in build_note(
            start_tick + index * length, length - 30, pitch + shift, channel, 65
        )
    ]


def build_drum_pattern(channel):
    messages = []
    for index in range(64):
        pitches = [42] if index % 2 else [42, 38 if index % 4 else 36]
        for pitch in pitches:
            messages += build_note(index * TICKS_PER_QUARTER // 2, 60, pitch, channel)
    return messages


def build_one_channel_file(drum_name="Drums"):
    return build_midi_bytes(
        [],
        build_header("Lead") + build_melody(),
        build_header("Keys") + build_triads(),
        build_header(drum_name) + build_drum_pattern(0),
    )


def build_two_hands_file():
    right_hand = build_header("Piano right", 0) + build_melody()
    return build_midi_bytes([], right_hand, build_header("Piano left", 0) + build_triads())


def build_channel_per_string_file():
    track = build_header("Guitar")
    for string in range(6):
        track += build_program_change(25, string)
        for index, triad in enumerate(TRIADS):
            pitch = triad[string % 3] + 12 * (string // 3)
            track += build_note(index * BAR_TICKS, BAR_TICKS - 30, pitch, string)
    return build_midi_bytes([], track)


def build_mpe_file(is_configured=True):
    track = build_header("Lead")
    if is_configured:
        for controller, value in (101, 0), (100, 6), (6, 15):
            track += build_control_change(controller, value)
    return build_midi_bytes([], track + build_melody(range(1, 16)))


def build_key_change_file(has_signatures=True):
    """Build 16 bars in C major, then 8 in E flat major."""
    conductor = build_meta_message("key_signature", key="C")
    conductor += build_meta_message("key_signature", 16 * BAR_TICKS, key="Eb")
    flute, piano = build_header("Flute", 73), build_header("Piano", 0, 1)
    for bar_index, shift in (0, 0), (8, 0), (16, 3):
        flute += build_melody((0,), shift, bar_index * BAR_TICKS)
        piano += build_triads(1, shift, bar_index * BAR_TICKS)
    return build_midi_bytes(conductor if has_signatures else [], flute, piano)


def build_meter_change_file():
    """Build 8 bars in 4/4, then 8 in 3/4."""
    change_tick = 8 * BAR_TICKS
    flute = build_header("Flute", 73) + build_melody() + build_melody((0,), 0, change_tick, 3)
    piano = build_header("Piano", 0, 1) + build_triads(1) + build_triads(1, 0, change_tick, 3)
    return build_midi_bytes(
        build_meta_message("time_signature", change_tick, numerator=3), flute, piano
    )


def build_no_click_file(tempo=97, lead_seconds=0.3, beats_per_bar=4, jitter_seconds=0.008):
    """Build 16 bars played at a steady `tempo` under the default header of 4/4 at 120."""
    rng = np.random.default_rng(tempo)
    messages = []
    for start_tick in 0, 8 * beats_per_bar * TICKS_PER_QUARTER:
        messages += build_melody((0,), 0, start_tick, beats_per_bar)
        messages += build_triads(0, 0, start_tick, beats_per_bar)
    played = build_header("Piano", 0)
    for tick, message in messages:
        seconds = (
            lead_seconds + tick / TICKS_PER_QUARTER * 60 / tempo + rng.normal(0, jitter_seconds)
        )
        played.append((max(round(2 * seconds * TICKS_PER_QUARTER), 0), message))
    return build_midi_bytes([], played)


def build_sysex(data, tick):
    return [(tick, mido.Message("sysex", data=data))]


def build_bend(value, channel, tick):
    return [(tick, mido.Message("pitchwheel", pitch=value, channel=channel))]


def build_sequenced_file():
    """Build 16 bars played 12 ticks early, whose set-up follows tick 0 and changes as it goes.

    It has a GS reset, a GS kit on channel 3, a bend range, bends, a pedal, and changes of volume,
    pan, program and tempo.
    """
    halves = (0, 8 * BAR_TICKS)
    conductor = build_sysex((0x41, 0x10, 0x42, 0x12, 0x40, 0, 0x7F, 0, 0x41), 0)
    conductor += build_sysex((0x41, 0x10, 0x42, 0x12, 0x40, 0x13, 0x15, 1, 0x17), 20)
    conductor += build_meta_message("set_tempo", 10 * BAR_TICKS, tempo=400_000)
    lead = build_header("Lead") + build_program_change(29, 0, 30)
    for controller, value in ((101, 0), (100, 0), (6, 12), (7, 110), (10, 30)):
        lead += build_control_change(controller, value, 0, 40)
    keys = build_header("Keys") + build_program_change(4, 1, 30)
    keys += build_control_change(7, 70, 1, 6 * BAR_TICKS - 20)
    bass = build_header("Bass") + build_program_change(33, 3, 30)
    bass += build_control_change(10, 100, 3, 12 * BAR_TICKS - 20)
    drums = build_header("Kit")
    for start_tick in halves:
        lead += _shift_early(build_melody(start_tick=start_tick))
        keys += _shift_early(build_triads(1, 12, start_tick))
        drums += _shift_early(
            [(tick + start_tick, message) for tick, message in build_drum_pattern(2)]
        )
        for index, triad in enumerate(TRIADS):
            tick = start_tick + index * BAR_TICKS
            bass += _shift_early(
                build_note(tick, 900, triad[0] - 12, 3)
                + build_note(tick + 960, 900, triad[0] - 12, 3)
            )
            lead += build_bend(3000, 0, tick + 900) + build_bend(0, 0, tick + 1400)
            keys += build_control_change(64, 127, 1, tick + 100)
            keys += build_control_change(64, 0, 1, tick + BAR_TICKS - 50)
    return build_midi_bytes(conductor, lead, keys, bass, drums)


def _shift_early(messages):
    """Move `messages` 12 ticks earlier, but not before the set-up ends at tick 50."""
    return [
        (max(tick - 12, 50 if message.type == "note_on" else 55), message)
        for tick, message in messages
    ]
