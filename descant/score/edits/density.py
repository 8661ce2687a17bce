"""Edits of the number of notes that need no model."""

import numpy as np
from numpy.typing import NDArray

from descant.score.analysis.frames import compute_beat_positions
from descant.score.edits.scope import Scope, edit_notes, get_onset_bars, get_parse_graph
from descant.score.lines import DRUM_PITCHES
from descant.score.piece import IntArray, NoteArray, Piece

#: An onset's metrical weakness: the number of these grids, in sixteenths, that it is not on.
_GRID_SIXTEENTHS = (2, 4, 8, 64)
_HALF_BAR, _BEAT, _EIGHTH, _SIXTEENTH = 1, 2, 3, 4
_MIN_THINNED_SHARE = 0.25  # of the onsets, where that many can be dropped
#: An off-beat note that lasts longer than this many beats is a syncopation, and is kept.
_MELODY_SYNCOPATION_BEATS, _BACKING_SYNCOPATION_BEATS = 0.7, 1.2
_KICK_AND_SNARE = (*DRUM_PITCHES["kick"], 38, 40)
_MAX_CHORD_SHARE = 0.1  # of the notes of a monophonic part


def thin_notes(piece: Piece, scope: Scope) -> Piece:
    """Drop the metrically weakest onsets, and extend the notes before them."""

    def drop_weak_onsets(part_index: int, notes: NoteArray) -> NoteArray:
        if not len(notes):
            return notes
        is_drum = piece.parts[part_index].is_drum
        bars = get_onset_bars(piece, notes["start"])
        weakness = _compute_weakness(piece, part_index, notes, bars)
        min_weakness = np.full(len(piece.bars), _SIXTEENTH)  # each bar keeps its strongest onset
        np.minimum.at(min_weakness, bars, weakness)
        is_droppable = (weakness > min_weakness[bars]) & (
            weakness >= (_BEAT if is_drum else _HALF_BAR)
        )
        threshold = _BEAT if (is_droppable & (weakness >= _BEAT)).any() else _HALF_BAR
        for level in (_EIGHTH, _SIXTEENTH):
            if (is_droppable & (weakness >= level)).mean() >= _MIN_THINNED_SHARE:
                threshold = level
        is_dropped = is_droppable & (weakness >= threshold)
        if not is_drum:
            _extend_over_dropped(piece, notes, is_dropped)
        return notes[~is_dropped]

    return edit_notes(piece, scope, drop_weak_onsets)


def _compute_weakness(piece: Piece, part_index: int, notes: NoteArray, bars: IntArray) -> IntArray:
    beats = compute_beat_positions(piece, notes["start"])
    bar_beats = compute_beat_positions(piece, piece.bars.line_ticks[bars])
    sixteenths = np.rint((beats - bar_beats) * 4).astype(np.int64)
    weakness = np.sum([sixteenths % size > 0 for size in _GRID_SIXTEENTHS], axis=0)
    if piece.parts[part_index].is_drum:  # the kick and the snare are dropped last
        return np.asarray(
            weakness - (np.isin(notes["pitch"], _KICK_AND_SNARE) & (weakness < _SIXTEENTH))
        )
    is_melody = get_parse_graph(piece).roles[part_index] == "melody"
    min_beats = _MELODY_SYNCOPATION_BEATS if is_melody else _BACKING_SYNCOPATION_BEATS
    is_long = compute_beat_positions(piece, notes["end"]) - beats > min_beats
    return np.where(is_long & (weakness > _BEAT), _HALF_BAR, weakness)


def _extend_over_dropped(piece: Piece, notes: NoteArray, is_dropped: NDArray[np.bool_]) -> None:
    """Extend, in place, each note that led into a dropped one, up to the next onset or chord."""
    chord_ticks = [span.start_tick for span in get_parse_graph(piece).chords]
    stop_ticks = np.union1d(notes["start"][~is_dropped], [*chord_ticks, piece.end_tick])
    sixteenth_ticks = piece.ticks_per_quarter // 4
    dropped = notes[is_dropped]
    for index in np.flatnonzero(~is_dropped):
        start, end = notes["start"][index], notes["end"][index]
        stop_index = np.searchsorted(stop_ticks, start + sixteenth_ticks // 2, "right")
        stop_tick = stop_ticks[min(stop_index, len(stop_ticks) - 1)]
        following = dropped[slice(*np.searchsorted(dropped["start"], (start, stop_tick)))]
        if len(following) and following["start"][0] <= end + sixteenth_ticks:
            notes["end"][index] = max(end, min(following["end"].max(), stop_tick))


def restrike_long_notes(piece: Piece, scope: Scope) -> Piece:
    """Split in two each note that is at least half as long as its part's longest."""

    def split_notes(_: int, notes: NoteArray) -> NoteArray:
        lengths = notes["end"] - notes["start"]
        midpoints = notes["start"] + lengths // 2
        is_long = (lengths > 1) & (2 * lengths >= lengths.max(initial=0))
        is_long &= scope.contains_onsets(piece, midpoints)
        second_halves = notes[is_long]
        second_halves["start"] = notes["end"][is_long] = midpoints[is_long]
        return np.concatenate([notes, second_halves])

    return edit_notes(piece, scope, split_notes)


def is_monophonic(notes: NoteArray) -> bool:
    return bool(np.sum(np.diff(notes["start"]) == 0) < _MAX_CHORD_SHARE * len(notes))
