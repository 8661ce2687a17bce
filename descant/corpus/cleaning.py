"""Reject songs that are unsuitable for training, and clean the parts of the others."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from descant.corpus.songs import find_named_melodies
from descant.errors import DescantError
from descant.models.representation.quantize import StepGrid
from descant.score import events as midi_events
from descant.score.analysis.frames import compute_beat_positions, is_pitched
from descant.score.analysis.parser import analyze_piece
from descant.score.analysis.roles import estimate_roles
from descant.score.graph import ParseGraph
from descant.score.piece import ROLES, IntArray, Part, Piece, sort_notes

_MIN_BARS, _MAX_BARS = 4, 600
_MIN_BEATS_PER_BAR, _MAX_BEATS_PER_BAR = 1.5, 8
_MIN_TEMPO, _MAX_TEMPO = 30, 320
_MIN_PART_NOTES = 12
_MAX_PARTS = 12
_MIN_PULSE_STRENGTH = 0.3
_MIN_MELODY_LOGIT = 0.0
_KICKS_AND_SNARES = (35, 36), (38, 40)
#: A part doubles another if that one plays more than this fraction of its notes.
_MAX_SHARED_NOTE_FRACTION = 0.75
#: Bar lines are checked only in a song with this many root changes, and the written downbeat's
#: count of them is scaled by the second number.
_MIN_ROOT_CHANGES, _WRITTEN_DOWNBEAT_WEIGHT = 12, 1.1


class RejectedSongError(DescantError):
    """A song that is excluded from the corpus. The message is the reason in the report."""


def check_piece_limits(piece: Piece) -> None:
    """Raise `RejectedSongError` if `piece`'s length, meter or tempo is out of range."""
    if not _MIN_BARS <= len(piece.bars) <= _MAX_BARS:
        raise RejectedSongError(f"under {_MIN_BARS} or over {_MAX_BARS} bars")
    is_meter_plausible = _MIN_BEATS_PER_BAR <= piece.meter.beats_per_bar <= _MAX_BEATS_PER_BAR
    if not is_meter_plausible or not _MIN_TEMPO <= piece.tempo <= _MAX_TEMPO:
        raise RejectedSongError("implausible metre or tempo")


def clean_piece(piece: Piece, dropped_parts: Counter[str]) -> tuple[Piece, ParseGraph]:
    """Return the cleaned `piece` and its analysis. Count removed parts in `dropped_parts`."""
    check_piece_limits(piece)
    parts = []
    for part in _merge_parts(piece.parts):
        if not part.is_drum and not is_pitched(part):
            dropped_parts["sound effect"] += 1
        elif len(part.notes) < _MIN_PART_NOTES:
            dropped_parts["too few notes"] += 1
        else:
            parts.append(part)
    if not parts:
        raise RejectedSongError("too few notes")
    piece = replace(piece, parts=parts)
    grid, ticks = StepGrid(piece), np.concatenate([part.notes["start"] for part in parts])
    if max(abs(grid.compute_pulse(ticks, divisions)) for divisions in (3, 4)) < _MIN_PULSE_STRENGTH:
        raise RejectedSongError("off the beat grid")
    piece, roles = _remove_doubled_parts(piece, _assign_roles(piece), dropped_parts)
    graph = analyze_piece(piece, roles)
    if downbeat_offset := _find_downbeat_offset(piece, graph):
        piece = _delay_piece(piece, float(piece.meter.beats_per_bar - downbeat_offset))
        graph = analyze_piece(piece, roles)
        if _find_downbeat_offset(piece, graph):
            raise RejectedSongError("bar lines in the wrong place")
    return piece, graph


def _merge_parts(parts: list[Part]) -> list[Part]:
    """Merge all drum tracks, and tracks of one program on one channel (a piano's hands)."""
    groups = defaultdict(list)
    for part in parts:
        groups[() if part.is_drum else (part.port, part.channel, part.program)].append(part)
    return [
        replace(group[0], notes=sort_notes(np.concatenate([part.notes for part in group])))
        for group in groups.values()
    ]


def _assign_roles(piece: Piece) -> tuple[str, ...]:
    """Assign roles; a track that is named as the melody is the melody."""
    named_indices = find_named_melodies(piece)
    roles = list(estimate_roles(piece, np.inf if named_indices else _MIN_MELODY_LOGIT))
    if named_indices:
        roles[max(named_indices, key=lambda index: len(piece.parts[index].notes))] = "melody"
    return tuple(roles)


def _remove_doubled_parts(
    piece: Piece, roles: tuple[str, ...], dropped_parts: Counter[str]
) -> tuple[Piece, tuple[str, ...]]:
    """Keep up to `_MAX_PARTS` parts, by role and size, that do not double an earlier one."""

    def get_priority(index: int) -> tuple[int, int]:
        return min(ROLES.index(roles[index]), ROLES.index("harmony")), -len(
            piece.parts[index].notes
        )

    note_keys_by_part: dict[int, set[int]] = {}
    for index in sorted(range(len(roles)), key=get_priority):
        part = piece.parts[index]
        sixteenths = np.rint(compute_beat_positions(piece, part.notes["start"]) * 4).astype(
            np.int64
        )
        note_keys = set(
            (sixteenths * 13 + (12 if part.is_drum else part.notes["pitch"] % 12)).tolist()
        )
        if any(
            len(note_keys & other) > _MAX_SHARED_NOTE_FRACTION * max(len(note_keys), len(other) / 2)
            for other in note_keys_by_part.values()
        ):
            dropped_parts["doubles another part"] += 1
        elif len(note_keys_by_part) == _MAX_PARTS:
            dropped_parts[f"past the {_MAX_PARTS} main parts"] += 1
        else:
            note_keys_by_part[index] = note_keys
    parts = [piece.parts[index] for index in note_keys_by_part]
    return replace(piece, parts=parts), tuple(roles[index] for index in note_keys_by_part)


def _find_downbeat_offset(piece: Piece, graph: ParseGraph) -> int:
    """Estimate the beat of the written bar, from 0, on which the real bar starts.

    It is where the root changes most, among the beats that leave a backbeat on two and four.
    """
    roots = np.array([span.chord.root for span in graph.chords])
    changes = np.array([span.start_tick for span in graph.chords])[np.diff(roots, prepend=-1) != 0]
    if len(changes) < _MIN_ROOT_CHANGES:
        return 0

    def count_by_beat(ticks: IntArray) -> IntArray:
        lines = piece.bars.line_ticks[piece.bars.get_index_at(ticks)]
        beats = compute_beat_positions(piece, ticks) - compute_beat_positions(piece, lines)
        return np.bincount(
            np.rint(beats).astype(int) % max(round(piece.meter.beats_per_bar), 2), None, 4
        )

    counts = count_by_beat(changes).astype(float)
    counts[0] *= _WRITTEN_DOWNBEAT_WEIGHT
    for drums in (
        part.notes for part in piece.parts if part.is_drum and piece.meter.beats_per_bar == 4
    ):
        kicks, snares = (
            count_by_beat(drums["start"][np.isin(drums["pitch"], keys)])
            for keys in _KICKS_AND_SNARES
        )
        if snares[::2].sum() > 2 * snares[1::2].sum() and kicks[1::2].sum() > 2 * kicks[::2].sum():
            counts[::2] = 0
    return int(counts.argmax())


def _delay_piece(piece: Piece, beats: float) -> Piece:
    """Delay `piece` by `beats`, and put it in its main meter throughout."""
    ticks = round(beats * piece.meter.quarters_per_beat * piece.ticks_per_quarter)
    parts = [replace(part, notes=part.notes.copy()) for part in piece.parts]
    for part in parts:
        part.notes["start"] += ticks
        part.notes["end"] += ticks
    other_events = (event for event in piece.events if not event.is_meta(midi_events.METER))
    events = [
        midi_events.build_meter_event(piece.meter),
        *(event._replace(tick=event.tick + ticks) for event in other_events),
    ]
    return Piece(piece.ticks_per_quarter, parts, events)
