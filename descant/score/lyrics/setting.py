"""Write syllables as MIDI lyric events, one at the start of each note that has one.

As in the MIDI specification's RP-026, a space ends a word and a carriage return ends a line.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from descant.errors import DescantError
from descant.score import events as midi_events
from descant.score.analysis.frames import compute_beat_positions
from descant.score.lyrics.alignment import align_to_notes, compute_metrical_strength
from descant.score.lyrics.syllables import LyricLine
from descant.score.piece import FloatArray, IntArray, NoteArray, Piece, sort_notes

_CHORD_QUARTERS = 0.1  # notes that start closer together than this are one onset
_MIN_SPLIT_QUARTERS = 0.4  # a shorter note is not divided
_MAX_NOTES_PER_SYLLABLE = 16  # on average; later notes are not considered


def set_lyrics(
    piece: Piece,
    part_index: int,
    start_tick: int,
    end_tick: int,
    lines: Sequence[LyricLine],
    melody_ticks: IntArray | None = None,
) -> Piece:
    """Set `lines` to a part's notes from `start_tick` up to `end_tick`, replacing earlier lyrics.

    If there are more syllables than notes, the longest notes are divided. No pitch changes.
    In a part that also accompanies, `melody_ticks` are the onsets that are the melody's.
    """
    syllable_count = sum(map(len, lines))
    part = piece.parts[part_index]
    is_inside = (part.notes["start"] >= start_tick) & (part.notes["start"] < end_tick)
    if melody_ticks is not None:
        is_top_note = np.diff(part.notes["start"], append=-1) != 0
        is_inside &= is_top_note & np.isin(part.notes["start"], melody_ticks)
    notes = _divide_notes(part.notes[is_inside], syllable_count, end_tick, piece.ticks_per_quarter)
    onset_ticks = _list_onsets(notes, piece.ticks_per_quarter)
    onset_ticks = onset_ticks[: _MAX_NOTES_PER_SYLLABLE * syllable_count]
    onset_beats = compute_beat_positions(piece, onset_ticks)
    note_indices = align_to_notes(lines, onset_beats, compute_strengths(piece, onset_ticks))
    texts = [
        syllable.text + " " * syllable.ends_word + ("\r" if index == len(line) - 1 else "")
        for line in lines
        for index, syllable in enumerate(line)
    ]
    events = [
        event
        for event in piece.events
        if not (event.is_meta(midi_events.LYRIC) and start_tick <= event.tick < end_tick)
    ]
    events += [
        midi_events.build_meta_event(midi_events.LYRIC, text.encode(), tick, part.track)
        for text, tick in zip(texts, onset_ticks[note_indices].tolist(), strict=True)
    ]
    parts = list(piece.parts)
    parts[part_index] = replace(part, notes=sort_notes(np.append(part.notes[~is_inside], notes)))
    return replace(piece, parts=parts, events=sorted(events, key=lambda event: event.tick))


def compute_strengths(piece: Piece, ticks: IntArray) -> FloatArray:
    """Return the metrical strength, from 0 to 1, of each of `ticks`."""
    bar_indices = piece.bars.get_index_at(ticks)
    beats_per_bar = np.array([float(meter.beats_per_bar) for meter in piece.bars.meters])
    # Counted back from the next bar line, so that a pickup has the beats of a bar's end.
    bar_end_beats = compute_beat_positions(piece, piece.bars.line_ticks[bar_indices + 1])
    beats_left = bar_end_beats - compute_beat_positions(piece, ticks)
    beat_in_bar = np.ceil(beats_per_bar[bar_indices]) - beats_left
    return compute_metrical_strength(beat_in_bar, np.ceil(beats_per_bar[bar_indices]))


def _list_onsets(notes: NoteArray, ticks_per_quarter: int) -> IntArray:
    gaps = np.diff(notes["start"], prepend=-ticks_per_quarter)
    return np.asarray(notes["start"][gaps > _CHORD_QUARTERS * ticks_per_quarter])


def _divide_notes(
    notes: NoteArray, onset_count: int, end_tick: int, ticks_per_quarter: int
) -> NoteArray:
    """Strike the longest notes twice until there are `onset_count` onsets before `end_tick`."""
    original_count = len(_list_onsets(notes, ticks_per_quarter))
    while len(onsets := _list_onsets(notes, ticks_per_quarter)) < onset_count:
        next_onsets = np.append(onsets, end_tick)
        next_onsets = next_onsets[np.searchsorted(onsets, notes["start"], "right")]
        lengths = np.minimum(notes["end"], next_onsets) - notes["start"]
        if lengths.max(initial=0) < _MIN_SPLIT_QUARTERS * ticks_per_quarter:
            raise DescantError(
                f"The lyrics have {onset_count} syllables, but the melody has {original_count} "
                f"notes there, which hold at most {len(onsets)}."
            )
        index = int(lengths.argmax())
        # The first half is a power of two of sixteenths, which keeps the second on the grid.
        sixteenths = 2 ** int(np.log2(max(lengths[index] * 3 / ticks_per_quarter, 1)))
        second_half = notes[index : index + 1].copy()
        second_half["start"] += max(sixteenths * ticks_per_quarter // 4, 1)
        notes = notes.copy()
        notes["end"][index] = second_half["start"][0]
        notes = sort_notes(np.append(notes, second_half))
    return notes
