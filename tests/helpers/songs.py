"""Small MIDI files for tests, written with mido so that they do not depend on Descant's writer."""

import io
import struct

import mido
import numpy as np

from descant.score.theory import Chord

EXAMPLE_REQUEST = "a mellow two-minute piano and strings piece in D minor, no drums"
TICKS_PER_QUARTER = 480
VERSE_CHORDS = "C Am F G C Am G C"
CHORUS_CHORDS = "F G Em Am Dm G7 C C"
#: Each note's onset and length, in beats.
MELODY_RHYTHM = [(0, 1), (1, 0.5), (1.5, 0.5), (2, 1), (3, 1)]


def build_note(start, length, pitch, channel=0, velocity=80):
    return [
        (start, mido.Message("note_on", note=pitch, channel=channel, velocity=velocity)),
        (start + length, mido.Message("note_off", note=pitch, channel=channel, velocity=0)),
    ]


def build_scale(note_count=16, channel=0):
    return [
        message
        for index in range(note_count)
        for message in build_note(
            index * TICKS_PER_QUARTER, TICKS_PER_QUARTER, 60 + index % 8, channel
        )
    ]


def build_program_change(program, channel=0, tick=0):
    return [(tick, mido.Message("program_change", program=program, channel=channel))]


def build_control_change(controller, value, channel=0, tick=0):
    message = mido.Message("control_change", control=controller, value=value, channel=channel)
    return [(tick, message)]


def build_meta_message(meta_type, tick=0, **fields):
    return [(tick, mido.MetaMessage(meta_type, **fields))]


def build_midi_bytes(*tracks, file_type=1, charset="latin1"):
    """Encode `tracks`, each a list of (tick, message) pairs."""
    file = mido.MidiFile(type=file_type, ticks_per_beat=TICKS_PER_QUARTER, charset=charset)
    for timed_messages in tracks:
        track = file.add_track()
        previous_tick = 0
        for tick, message in sorted(timed_messages, key=lambda pair: pair[0]):
            track.append(message.copy(time=tick - previous_tick))
            previous_tick = tick
    buffer = io.BytesIO()
    file.save(file=buffer)
    return buffer.getvalue()


def build_raw_file(body, division=TICKS_PER_QUARTER):
    """Wrap the bytes of one track, which mido might refuse to write, in a type 0 file."""
    body += b"\0\xff\x2f\0"
    return struct.pack(">4sIHHh4sI", b"MThd", 6, 0, 1, division, b"MTrk", len(body)) + body


def build_band_song(seed=0, shift=0, late_beats=0, jitter_beats=0):
    """Build an intro, verse, chorus, verse and chorus for flute, piano, bass and drums."""
    rng = np.random.default_rng(seed)
    melodies = {chords: rng.integers(0, 3, (8, 5)) for chords in (VERSE_CHORDS, CHORUS_CHORDS)}
    flute = build_meta_message("track_name", name="Melody") + build_program_change(73, 0)
    piano = build_program_change(0, 1)
    bass = build_program_change(33, 2)
    drums = []

    def add_note(track, beat, beats, pitch, channel):
        tick = int((beat + late_beats + jitter_beats * rng.random()) * TICKS_PER_QUARTER)
        pitch = int(pitch) if track is drums else int(pitch) + shift
        track += build_note(tick, int(beats * TICKS_PER_QUARTER), pitch, channel)

    start = 0
    for chords in ("C F G G", VERSE_CHORDS, CHORUS_CHORDS, VERSE_CHORDS, CHORUS_CHORDS):
        is_chorus = chords == CHORUS_CHORDS
        for bar_index, symbol in enumerate(chords.split()):
            chord = Chord.parse(symbol)
            tones = sorted(67 + (pitch_class - 67) % 12 for pitch_class in chord.pitch_classes)
            for beat in range(0, 4, 1 if is_chorus else 2):
                for pitch in tones:
                    add_note(piano, start + beat, 0.95 if is_chorus else 1.9, pitch - 12, 1)
                add_note(bass, start + beat, 0.9, 36 + chord.root, 2)
            if chords in melodies:
                rhythm = MELODY_RHYTHM[:3] if bar_index % 2 else MELODY_RHYTHM
                tone_indices = melodies[chords][bar_index]
                for (beat, beats), tone_index in zip(rhythm, tone_indices, strict=False):
                    pitch = tones[tone_index] + (2 if beat == 1 else 0)
                    add_note(flute, start + beat, beats, pitch, 0)
                for beat in range(4):
                    add_note(drums, start + beat, 0.2, 38 if beat % 2 else 36, 9)
                    if is_chorus:
                        add_note(drums, start + beat + 0.5, 0.2, 42, 9)
            start += 4
    return build_midi_bytes(flute, piano, bass, drums)
