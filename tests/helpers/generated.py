"""A tool's result and its MIDI file, read with pretty_midi and mido instead of Descant's reader."""

import io
from pathlib import Path

import mido
import numpy as np
import pretty_midi

TOLERANCE_SECONDS = 0.03


class GeneratedPiece:
    """Bars count from 1 and ranges include their last bar. 8.5 is the middle of bar 8."""

    def __init__(self, result, midi_bytes=None):
        self.result = result
        self._bytes = midi_bytes or Path(result["files"]["midi"]).read_bytes()
        self.midi = pretty_midi.PrettyMIDI(io.BytesIO(self._bytes))
        self.seconds = self.midi.get_end_time()
        downbeats = self.midi.get_downbeats()
        self.bar_seconds = [*downbeats[downbeats < self.seconds - 0.001], self.seconds]

    def list_notes(self, part_name, first_bar, last_bar):
        """List the notes of a part that start in a range of bars, in order."""
        bar_numbers = np.arange(1, len(self.bar_seconds) + 1)
        edges = np.interp([first_bar, int(last_bar) + 1], bar_numbers, self.bar_seconds)
        start, end = edges - 0.002
        tracks = (track for track in self.midi.instruments if track.name == part_name)
        notes = (note for track in tracks for note in track.notes if start <= note.start < end)
        return sorted(notes, key=lambda note: (note.start, note.pitch))

    def list_pitches(self, part_name, first_bar, last_bar):
        return [note.pitch for note in self.list_notes(part_name, first_bar, last_bar)]

    def list_playing(self, first_bar, last_bar):
        """Return the names of the parts that have a note in a range of bars."""
        names = {track.name for track in self.midi.instruments}
        return {name for name in names if self.list_notes(name, first_bar, last_bar)}

    def list_accented(self, seconds):
        """Return the names of the parts that strike at `seconds`, louder than their other notes."""
        return {
            track.name
            for track in self.midi.instruments
            for note in track.notes
            if abs(note.start - seconds) <= TOLERANCE_SECONDS
            and note.velocity > np.median([other.velocity for other in track.notes]) + 10
        }

    def detect_root(self, bar):
        """Return the pitch class of the lowest note that is struck on a bar's downbeat."""
        return (
            min(
                note.pitch
                for track in self.midi.instruments
                for note in track.notes
                if not track.is_drum and abs(note.start - self.bar_seconds[bar - 1]) < 0.06
            )
            % 12
        )

    def list_changes(self, message_type, attribute):
        """List the bar and the value of each conductor message of a type."""
        messages = mido.MidiFile(file=io.BytesIO(self._bytes)).tracks[0]
        ticks = np.cumsum([message.time for message in messages]).tolist()
        return [
            (self._find_bar(self.midi.tick_to_time(tick)), getattr(message, attribute))
            for tick, message in zip(ticks, messages, strict=True)
            if message.type == message_type
        ]

    def _find_bar(self, seconds):
        return int(np.searchsorted(self.bar_seconds, seconds + 0.002, "right"))
