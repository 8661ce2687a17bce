"""Running amendments, and reading their files with mido."""

from typing import NamedTuple

import mido

import descant
from tests.helpers.songs import (
    TICKS_PER_QUARTER,
)

BAR_TICKS = 4 * TICKS_PER_QUARTER
#: The channels of the band song.
FLUTE, PIANO, BASS, DRUMS = 0, 1, 2, 9


class MidiNote(NamedTuple):
    channel: int
    start: int
    end: int
    pitch: int
    velocity: int


def read_notes_and_events(path):
    """Read the notes, and every other event with its tick."""
    notes, events = [], []
    for track in mido.MidiFile(path).tracks:
        now, open_notes = 0, {}
        for message in track:
            now += message.time
            if message.type == "note_on" and message.velocity:
                open_notes.setdefault((message.channel, message.note), []).append(
                    (now, message.velocity)
                )
            elif message.type in ("note_on", "note_off"):
                start, velocity = open_notes[message.channel, message.note].pop(0)
                notes.append(MidiNote(message.channel, start, now, message.note, velocity))
            elif message.type != "end_of_track":
                events.append((now, str(message.copy(time=0))))
    return sorted(notes), sorted(events)


def run_amend(piece, text=None, **arguments):
    return descant.music_amend(piece, text=text, **{"seed": 1, "audio": False, **arguments})


def read_result_notes(result):
    return read_notes_and_events(result["files"]["midi"])[0]


def partition_notes(notes, channels, first, last):
    inside = [
        note
        for note in notes
        if note.channel in channels and (first - 1) * BAR_TICKS <= note.start < last * BAR_TICKS
    ]
    return inside, sorted(set(notes) - set(inside))


def get_part_names(result):
    return [part["name"] for part in result["parts"]]


def select_bars(notes, first, last):
    return [
        (channel, start - (first - 1) * BAR_TICKS, pitch)
        for channel, start, _, pitch, _ in partition_notes(notes, range(16), first, last)[0]
    ]


def get_form(result):
    return [
        (section["name"], section["bars"][1] - section["bars"][0] + 1)
        for section in result["sections"]
    ]


def apply_operations(piece, *operations):
    return run_amend(piece, operations=list(operations))


def get_version_name(result):
    return f"{result['id']}@{result['version']}"


def write_file(directory, data):
    (path := directory / "piece.mid").write_bytes(data)
    return path
