"""Hits: accents that the band strikes together, on or off the beat."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from descant.score.instruments import build_part_instrument
from descant.score.keys import get_key_at_tick
from descant.score.midi import is_program_active
from descant.score.piece import IntArray, NoteArray, Part, Piece, build_notes, sort_notes
from descant.score.theory import Chord

HIT_VELOCITY = 127
_KICK, _CRASH = 36, 49
#: Notes that start within this fraction of a quarter note of a hit are replaced by it.
_MERGE_QUARTERS = 0.2
_NEARBY_NOTE_COUNT = 8  # from which a part's register is measured
_MAX_CHORD_NOTES = 4
_SINGLE_NOTE_ROLES = ("melody", "bass", "counter")


def add_hit(
    piece: Piece, tick: int, part_indices: Iterable[int] | None = None, gap_ticks: int = 0
) -> Piece:
    """Make `part_indices` (by default all) strike the current chord at exactly `tick`.

    They are silent for `gap_ticks` before it. `piece` must have a parse graph.
    """
    assert piece.graph is not None
    merge_ticks = round(_MERGE_QUARTERS * piece.ticks_per_quarter)
    chord, chord_end_tick = _get_chord_at(piece, tick + merge_ticks)
    parts = list(piece.parts)
    for index in range(len(parts)) if part_indices is None else part_indices:
        part, notes = parts[index], parts[index].notes.copy()
        if not len(notes) or not is_program_active(piece, part, np.array([tick]))[0]:
            continue
        pitches = choose_hit_pitches(piece, index, tick, chord)
        # Another hit stays, however near it is.
        reach_ticks = np.where(notes["velocity"] == HIT_VELOCITY, 0, merge_ticks)
        is_later = notes["start"] > tick + reach_ticks
        is_earlier = notes["start"] < tick - np.maximum(gap_ticks, reach_ticks)
        # The hit lasts as long as the notes that it interrupts, so that it leaves no hole.
        interrupted_end = min(int(notes["end"][~is_later].max(initial=0)), chord_end_tick)
        end_tick = min(
            max(tick + piece.ticks_per_quarter // (4 if part.is_drum else 1), interrupted_end),
            int(notes["start"][is_later].min(initial=max(piece.end_tick, tick + 1))),
        )
        notes["end"][is_earlier] = notes["end"][is_earlier].clip(max=tick - gap_ticks)
        hit = build_chord_notes(pitches, tick, end_tick, HIT_VELOCITY)
        parts[index] = replace(part, notes=sort_notes(np.append(notes[is_earlier | is_later], hit)))
    return replace(piece, parts=parts)


def build_chord_notes(
    pitches: IntArray, start_tick: int, end_tick: int, velocity: int
) -> NoteArray:
    """Build one note of each of `pitches`, all with the same ticks and velocity."""
    return build_notes(np.full(len(pitches), start_tick), end_tick, pitches, velocity)


def choose_hit_pitches(
    piece: Piece, part_index: int, tick: int, chord: Chord, is_final: bool = False
) -> IntArray:
    """Voice `chord` for one part, in the register that it has around `tick`.

    Pitches that the part already strikes there are kept. In a hit that `is_final`, only chord
    tones are kept, and a melody takes the root.
    """
    assert piece.graph is not None
    part, role = piece.parts[part_index], piece.graph.roles[part_index]
    if part.is_drum:
        return np.array([_KICK, _CRASH])
    distances = np.abs(part.notes["start"] - tick)
    struck = np.unique(part.notes["pitch"][distances <= _MERGE_QUARTERS * piece.ticks_per_quarter])
    bass = chord.root if chord.bass is None else chord.bass
    pitch_classes = chord.pitch_classes
    if role == "bass" or (role == "melody" and is_final and len(struck) < 2):
        pitch_classes = (bass if role == "bass" else chord.root,)
    note_count = 1 if role in _SINGLE_NOTE_ROLES else _count_chord_notes(part, chord)
    fits_chord = np.isin(struck % 12, (bass, *pitch_classes)).all()
    if len(struck) >= note_count and (fits_chord or (role == "melody" and not is_final)):
        return struck
    nearest = np.argsort(distances, kind="stable")[: 1 if role == "melody" else _NEARBY_NOTE_COUNT]
    instrument = build_part_instrument(part)
    playable = np.arange(instrument.min_pitch, instrument.max_pitch + 1)
    candidates = playable[np.isin(playable % 12, pitch_classes)]
    order = np.argsort(np.abs(candidates - part.notes["pitch"][nearest].mean()), kind="stable")
    return np.sort(candidates[order[:note_count]])


def _count_chord_notes(part: Part, chord: Chord) -> int:
    polyphony = build_part_instrument(part).max_polyphony
    return min(polyphony, len(chord.pitch_classes), _MAX_CHORD_NOTES)


def _get_chord_at(piece: Piece, tick: int) -> tuple[Chord, int]:
    """Return the chord at `tick` and its end tick, or the tonic where the graph has none."""
    assert piece.graph is not None
    for span in piece.graph.chords:
        if span.start_tick <= tick < span.end_tick:
            return span.chord, span.end_tick
    return get_key_at_tick(piece, tick).build_triad(0), tick
