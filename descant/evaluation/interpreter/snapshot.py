"""Measures of a stored piece's notes, which share no logic with the operations' own checks."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from descant.score.edits.scope import get_parse_graph
from descant.score.instruments import format_part_names, get_program_name
from descant.score.piece import Piece
from descant.score.theory import Chord, Key

_ROW = np.dtype([
    ("part", int), ("bar", int), ("beat", float), ("onset", float), ("duration", float),
    ("seconds", float), ("pitch", int), ("velocity", int), ("is_drum", bool),
])  # fmt: skip
_DRUM_PITCHES = {
    "kick": (35, 36), "snare": (37, 38, 40), "hi-hat": (42, 44, 46), "crash": (49, 52, 55, 57),
    "toms": (41, 43, 45, 47, 48, 50),
}  # fmt: skip
_CONTROLLERS = {"volume": (7, 100), "pan": (10, 64), "reverb": (91, 40)}  # Number and default.
_LYRIC_META_TYPE = 5
_PITCH_BEND_STATUS = 0xE0
#: A note that is played this many beats early counts as on the beat.
_TIMING_TOLERANCE_BEATS = 0.08
_MIN_OFFBEAT_PHASE = 0.42  # of a beat
_MAX_OFFBEAT_PHASE = 0.72


class NoteScope(BaseModel):
    """Which notes a measure is taken on. The fields intersect, and `outside` inverts them."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    parts: tuple[str, ...] = ()
    bars: tuple[int, int] | None = None
    section: str | None = None
    seconds: tuple[float, float] | None = None
    beats: tuple[float, float] | None = None
    outside: bool = False


class Snapshot:
    """One version of a piece, as a table of notes."""

    def __init__(self, piece: Piece) -> None:
        self.piece, self.graph = piece, get_parse_graph(piece)
        self._ticks_per_beat = piece.ticks_per_quarter * float(piece.meter.quarters_per_beat)
        self._first_bar = piece.bars.get_number(0)
        self._last_bar = piece.bars.get_number(len(piece.bars) - 1)
        tables = []
        for index, part in enumerate(piece.parts):
            table, starts = np.zeros(len(part.notes), _ROW), part.notes["start"]
            early_ticks = round(_TIMING_TOLERANCE_BEATS * self._ticks_per_beat)
            bar_indices = piece.bars.get_index_at(starts + early_ticks)
            table["part"], table["is_drum"] = index, part.is_drum
            table["bar"] = bar_indices + self._first_bar
            table["beat"] = 1 + (starts - piece.bars.line_ticks[bar_indices]) / self._ticks_per_beat
            table["onset"] = starts / self._ticks_per_beat
            table["duration"] = (part.notes["end"] - starts) / self._ticks_per_beat
            table["seconds"] = piece.convert_to_seconds(starts)
            table["pitch"], table["velocity"] = part.notes["pitch"], part.notes["velocity"]
            tables.append(table)
        self._notes = np.sort(np.concatenate(tables), order=["onset", "pitch"])

    def list_bars(self, scope: NoteScope) -> list[int]:
        """List the bar numbers of `scope`. A negative number counts from the last bar, -1."""
        bars = set(range(self._first_bar, self._last_bar + 1))
        if scope.bars:
            first, last = (bar if bar >= 0 else self._last_bar + 1 + bar for bar in scope.bars)
            bars &= set(range(first, last + 1))
        if scope.section:
            match = re.fullmatch(r"(.+?)(?: #(-?\d+))?", scope.section)
            assert match is not None
            sections = [
                item for item in self.graph.sections if item.name.lower() == match[1].lower()
            ]
            if match[2]:
                number = int(match[2])
                sections = sections[number - 1 if number > 0 else number :][:1]
            bars &= {
                self._first_bar + index
                for item in sections
                for index in range(item.start_bar, item.end_bar)
            }
        return sorted(bars)

    def list_parts(self, name: str) -> list[int]:
        """List the parts with the role `name`, or else with `name` in their name or sound."""
        if name == "backing":
            return [index for index, role in enumerate(self.graph.roles) if role != "melody"]
        if name in self.graph.roles:
            return [index for index, role in enumerate(self.graph.roles) if role == name]
        return [index for index, label in enumerate(self.label_parts()) if name.lower() in label]

    def label_parts(self) -> list[str]:
        return [
            f"{name} ({get_program_name(part.program, part.is_drum)})".lower()
            for name, part in zip(format_part_names(self.piece), self.piece.parts, strict=True)
        ]

    def select_notes(self, scope: NoteScope) -> Any:
        notes = self._notes
        mask = np.isin(notes["bar"], self.list_bars(scope))
        if scope.parts:
            mask &= np.any(
                [
                    notes["is_drum"] & np.isin(notes["pitch"], _DRUM_PITCHES[name])
                    if name in _DRUM_PITCHES
                    else np.isin(notes["part"], self.list_parts(name))
                    for name in scope.parts
                ],
                axis=0,
            )
        if scope.seconds:
            mask &= (notes["seconds"] >= scope.seconds[0]) & (notes["seconds"] <= scope.seconds[1])
        if scope.beats:
            beats = notes["beat"] + _TIMING_TOLERANCE_BEATS
            mask &= (beats >= scope.beats[0]) & (beats < scope.beats[1])
        return notes[mask != scope.outside]

    def select_pitched(self, scope: NoteScope) -> Any:
        notes = self.select_notes(scope)
        return notes[~notes["is_drum"]]

    def _get_tick_range(self, scope: NoteScope) -> tuple[int, int]:
        if scope.seconds:
            start, end = self.piece.convert_to_ticks(list(scope.seconds)).tolist()
            return start, end
        bars, lines = self.list_bars(scope), self.piece.bars.line_ticks
        return int(lines[bars[0] - self._first_bar]), int(lines[bars[-1] - self._first_bar + 1])

    def measure_seconds(self, scope: NoteScope) -> float:
        if not (scope.bars or scope.section):
            return self.piece.seconds
        start, end = self.piece.convert_to_seconds(list(self._get_tick_range(scope)))
        return float(end - start)

    def measure_tempo(self, scope: NoteScope) -> float:
        start, end = self._get_tick_range(scope)
        start_seconds, end_seconds = self.piece.convert_to_seconds([start, end])
        return float(60 * (end - start) / self._ticks_per_beat / (end_seconds - start_seconds))

    def measure_key(self, scope: NoteScope) -> str:
        if not (scope.bars or scope.section):
            return str(self.graph.key)
        return str(self.graph.get_key_at_bar(self.list_bars(scope)[0] - self._first_bar))

    def measure_controller(self, scope: NoteScope, name: str) -> float:
        number, default = _CONTROLLERS[name]
        notes = self.select_notes(scope)
        values = []
        for index in np.unique(notes["part"]):
            tick = np.median(notes["onset"][notes["part"] == index]) * self._ticks_per_beat
            changes = self.piece.get_control_changes(self.piece.parts[index], number)
            values.append([default, *(value for at_tick, value in changes if at_tick <= tick)][-1])
        return float(np.mean(values)) if values else np.nan

    def measure_fit(self, scope: NoteScope, pitch_classes: Callable[[int], Any]) -> float:
        """Measure the share of note time on the pitch classes of each bar of `scope`, by index."""
        notes, bars = self.select_pitched(scope), self.list_bars(scope)
        fits = [note["pitch"] % 12 in pitch_classes(bars.index(note["bar"])) for note in notes]
        return float(np.average(fits, weights=notes["duration"])) if fits else np.nan

    def list_notes(self, scope: NoteScope, fields: list[str]) -> list[tuple[Any, ...]]:
        """List `fields` of each note, with bars counted from the start of `scope`."""
        notes = self.select_notes(scope).copy()
        if not scope.outside:
            notes["bar"] = np.searchsorted(self.list_bars(scope), notes["bar"])
        notes["beat"], notes["duration"] = notes["beat"].round(2), notes["duration"].round(1)
        return sorted(notes[fields].tolist())

    def list_lyrics(self) -> str:
        texts = (
            event.data[2:].decode(errors="replace")
            for event in self.piece.get_meta_events(_LYRIC_META_TYPE)
        )
        return re.sub(r"\W", "", "".join(texts)).lower()

    def count_bends(self) -> int:
        return sum(event.data[0] & 0xF0 == _PITCH_BEND_STATUS for event in self.piece.events)


def _reduce(values: Any, function: Callable[[Any], Any]) -> float:
    return float(function(values)) if len(values) else np.nan


def _measure_polyphony(notes: Any) -> float:
    onsets = {(note["part"], round(note["onset"] * 6)) for note in notes}
    return len(notes) / len(onsets) if onsets else np.nan


def _measure_swing(notes: Any) -> float:
    """Measure where in the beat the off-beat notes fall: 0.5 is straight and 0.67 is swung."""
    phases = notes["beat"] % 1
    return _reduce(phases[(phases > _MIN_OFFBEAT_PHASE) & (phases < _MAX_OFFBEAT_PHASE)], np.mean)


def measure_chord_fit(snapshot: Snapshot, scope: NoteScope, chords: str) -> float:
    """Measure the share of note time on `chords`, which has one to a bar and repeats."""
    symbols = [Chord.parse(symbol).pitch_classes for symbol in chords.split()]
    return snapshot.measure_fit(scope, lambda index: symbols[index % len(symbols)])


def measure_key_fit(snapshot: Snapshot, scope: NoteScope, key: str) -> float:
    scale = [pitch_class for pitch_class in range(12) if Key.parse(key).contains(pitch_class)]
    return snapshot.measure_fit(scope, lambda _: scale)


MEASURES: dict[str, Callable[[Snapshot, NoteScope], Any]] = {
    "notes": lambda snapshot, scope: snapshot.list_notes(
        scope, ["bar", "beat", "pitch", "velocity", "duration"]
    ),
    "line": lambda snapshot, scope: [
        (bar, round(4 * beat), pitch)
        for bar, beat, pitch in snapshot.list_notes(scope, ["bar", "beat", "pitch"])
    ],
    "rhythm": lambda snapshot, scope: sorted(set(snapshot.list_notes(scope, ["bar", "beat"]))),
    "pitches": lambda snapshot, scope: snapshot.select_pitched(scope)["pitch"].tolist(),
    "pitch_classes": lambda snapshot, scope: (
        snapshot.select_pitched(scope)["pitch"] % 12
    ).tolist(),
    "note_count": lambda snapshot, scope: len(snapshot.select_notes(scope)),
    "notes_per_bar": lambda snapshot, scope: (
        len(snapshot.select_notes(scope)) / max(len(snapshot.list_bars(scope)), 1)
    ),
    "velocity": lambda snapshot, scope: _reduce(snapshot.select_notes(scope)["velocity"], np.mean),
    "duration": lambda snapshot, scope: _reduce(
        snapshot.select_pitched(scope)["duration"], np.mean
    ),
    "mean_pitch": lambda snapshot, scope: _reduce(snapshot.select_pitched(scope)["pitch"], np.mean),
    "lowest_pitch": lambda snapshot, scope: _reduce(
        snapshot.select_pitched(scope)["pitch"], np.min
    ),
    "highest_pitch": lambda snapshot, scope: _reduce(
        snapshot.select_pitched(scope)["pitch"], np.max
    ),
    "first_pitch_class": lambda snapshot, scope: _reduce(
        snapshot.select_pitched(scope)["pitch"], lambda pitches: pitches[0] % 12
    ),
    "last_pitch_class": lambda snapshot, scope: _reduce(
        snapshot.select_pitched(scope)["pitch"], lambda pitches: pitches[-1] % 12
    ),
    "last_duration": lambda snapshot, scope: _reduce(
        snapshot.select_pitched(scope)["duration"], lambda durations: durations[-1]
    ),
    "first_bar": lambda snapshot, scope: _reduce(snapshot.select_notes(scope)["bar"], np.min),
    "first_seconds": lambda snapshot, scope: _reduce(
        snapshot.select_notes(scope)["seconds"], np.min
    ),
    "part_count": lambda snapshot, scope: len(np.unique(snapshot.select_notes(scope)["part"])),
    "polyphony": lambda snapshot, scope: _measure_polyphony(snapshot.select_pitched(scope)),
    "swing": lambda snapshot, scope: _measure_swing(snapshot.select_notes(scope)),
    "instruments": lambda snapshot, scope: ", ".join(
        snapshot.label_parts()[index] for index in np.unique(snapshot.select_notes(scope)["part"])
    ),
    "tempo": Snapshot.measure_tempo,
    "seconds": Snapshot.measure_seconds,
    "bar_count": lambda snapshot, scope: sum(bar > 0 for bar in snapshot.list_bars(scope)),
    "key": Snapshot.measure_key,
    "meter": lambda snapshot, _: str(snapshot.piece.meter),
    "form": lambda snapshot, _: " ".join(
        section.name.lower() for section in snapshot.graph.sections
    ),
    "volume": lambda snapshot, scope: snapshot.measure_controller(scope, "volume"),
    "pan": lambda snapshot, scope: snapshot.measure_controller(scope, "pan"),
    "reverb": lambda snapshot, scope: snapshot.measure_controller(scope, "reverb"),
    "lyrics": lambda snapshot, _: snapshot.list_lyrics(),
    "bend_count": lambda snapshot, _: snapshot.count_bends(),
}
