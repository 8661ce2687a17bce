"""A parse graph's lower levels as arrays, with constant-time access to any node's neighbors.

A *stream* is a monophonic line of radicals (notes and rests); a part with chords has several. The
metrical tree has four *slots* per beat. Pitches are in C major or A minor.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from descant.models.representation import quantized_score as score_layout
from descant.models.representation.quantized_score import QuantizedScore, Voice
from descant.score.graph import PHRASE_BARS
from descant.score.piece import ROLES, FloatArray, IntArray

HOLD, REST = -1, 0
TOP, INNER, BASS, DRUM = range(4)
SLOTS_PER_BEAT = 4
MAX_RADICAL_SLOTS = 32
#: A variation edge leads back this many phrases. 0 is no edge.
VARIATION_LAGS = (0, 1, 2, 4)
#: Where the slots lie in a beat of two halves, and in one of three thirds.
SLOT_TIMES = {False: (0, 1 / 4, 1 / 2, 3 / 4), True: (0, 1 / 3, 2 / 3, 5 / 6)}
_LEVELS_IN_BEAT = np.array([1, 3, 2, 3])
_MIN_VARIATION_SIMILARITY = 0.5
_MAX_STREAMS_PER_PART = {TOP: 2, INNER: 3, BASS: 1, DRUM: 4}


class SlotGrid(NamedTuple):
    """Arrays, or nested lists of the same values."""

    tokens: Any  # [stream][slot]: a pitch or REST where a radical starts, else HOLD
    start_slots: Any  # [stream][slot]: the slot where the radical that covers this one starts
    lag_indices: Any  # [stream][phrase]: an index into VARIATION_LAGS
    stream_kinds: Any  # [stream]
    center_pitches: Any  # [stream]: its usual pitch
    upper_streams: Any  # [stream]: the next higher stream, or -1
    metrical_levels: Any  # [slot]: 0 on a bar line, 1 on a beat, 2 halfway, 3 between
    bar_positions: Any  # [slot]: in its bar
    chord_masks: Any  # [slot]: the chord's pitch classes, as bits
    chord_roots: Any  # [slot]
    phrase_indices: Any  # [slot]
    phrase_starts: Any  # [phrase]: its first slot; then the number of slots

    def copy_with_tokens(self, tokens: IntArray) -> SlotGrid:
        """Copy the arrays that a sampler mutates, with `tokens` in place of the grid's own."""
        return self._replace(
            tokens=tokens.copy(),
            start_slots=_compute_start_slots(tokens),
            lag_indices=self.lag_indices.copy(),
        )


class NoteSequence(NamedTuple):
    """A part's notes, with their times in beats."""

    role: str
    start: FloatArray
    end: FloatArray
    pitch: IntArray


class SeparatedVoices(NamedTuple):
    """A slot grid, and where its radicals came from.

    `sequence_indices` has each stream's note sequence. `note_indices` [stream, slot] has the note
    of that sequence that starts there, or -1.
    """

    grid: SlotGrid
    sequence_indices: IntArray
    note_indices: IntArray


def quantize_to_slots(beats: FloatArray, is_triple: bool) -> IntArray:
    """Return the nearest slot to each of `beats`."""
    times = np.append(SLOT_TIMES[is_triple], 1)
    nearest = np.abs(beats[:, None] % 1 - times).argmin(axis=1)
    return np.asarray(beats.astype(np.int64) * SLOTS_PER_BEAT + nearest)


def build_slot_grid(
    sequences: Sequence[NoteSequence],
    beat_in_bar: IntArray,
    chords: IntArray,
    is_triple: bool = False,
) -> SeparatedVoices:
    """Separate `sequences` into streams.

    `beat_in_bar` and `chords` (chord ids) have one value per beat.
    """
    slot_count = len(chords) * SLOTS_PER_BEAT
    rows = [
        (index, kind, *_tokenize_stream(sequence, notes, slot_count, is_triple))
        for index, sequence in enumerate(sequences)
        for kind, notes in _separate_sequence(
            sequence, quantize_to_slots(sequence.start, is_triple), slot_count
        )
    ]
    sequence_indices, stream_kinds = (
        np.array([row[column] for row in rows], np.int64) for column in (0, 1)
    )
    tokens, note_indices = (
        np.array([row[column] for row in rows], np.int64).reshape(-1, slot_count)
        for column in (2, 3)
    )
    center_pitches = np.array([np.median(row[row > 0]) for row in tokens], np.int64)
    upper_streams = np.full(len(rows), -1)
    order = [
        stream for stream in np.argsort(center_pitches).tolist() if stream_kinds[stream] != DRUM
    ]
    upper_streams[order[:-1]] = order[1:]
    bar_positions = (beat_in_bar[:, None] * SLOTS_PER_BEAT + np.arange(SLOTS_PER_BEAT)).ravel()
    bar_slots = np.flatnonzero(bar_positions == 0)
    phrase_starts = np.unique([0, *bar_slots[::PHRASE_BARS], slot_count])
    levels = _LEVELS_IN_BEAT[bar_positions % SLOTS_PER_BEAT]
    grid = SlotGrid(
        tokens=tokens,
        start_slots=_compute_start_slots(tokens),
        lag_indices=np.zeros((len(rows), len(phrase_starts) - 1), np.int64),
        stream_kinds=stream_kinds,
        center_pitches=center_pitches,
        upper_streams=upper_streams,
        metrical_levels=np.where(bar_positions == 0, 0, levels),
        bar_positions=bar_positions,
        chord_masks=np.array(score_layout.CHORD_BITS)[chords].repeat(SLOTS_PER_BEAT),
        chord_roots=(chords % 12).repeat(SLOTS_PER_BEAT),
        phrase_indices=np.searchsorted(phrase_starts, np.arange(slot_count), "right") - 1,
        phrase_starts=phrase_starts,
    )
    _link_variations(grid)
    return SeparatedVoices(grid, sequence_indices, note_indices)


def _compute_start_slots(tokens: IntArray) -> IntArray:
    return np.maximum.accumulate(np.where(tokens == HOLD, 0, np.arange(tokens.shape[1])), axis=1)


def _separate_sequence(
    sequence: NoteSequence, slots: IntArray, slot_count: int
) -> list[tuple[int, IntArray]]:
    """Separate `sequence` into streams, each a kind and note indices.

    Drums have a stream per pitch, and chords one per position from their outer note.
    """
    kind = {"melody": TOP, "bass": BASS, "drums": DRUM}.get(sequence.role, INNER)
    order = np.lexsort((sequence.pitch * (1 if kind == BASS else -1), slots))
    order = order[(slots[order] >= 0) & (slots[order] < slot_count) & (sequence.pitch[order] > 0)]
    if kind == DRUM:
        keys = np.argsort(-np.bincount(sequence.pitch[order], minlength=128), kind="stable")
        groups = [
            order[sequence.pitch[order] == key] for key in keys[: _MAX_STREAMS_PER_PART[kind]]
        ]
    else:
        rank = np.arange(len(order)) - np.searchsorted(slots[order], slots[order])
        groups = [order[rank == index] for index in range(_MAX_STREAMS_PER_PART[kind])]
    return [
        (INNER if kind == TOP and index else kind, group)
        for index, group in enumerate(groups)
        if len(group)
    ]


def _tokenize_stream(
    sequence: NoteSequence, notes: IntArray, slot_count: int, is_triple: bool
) -> tuple[IntArray, IntArray]:
    """Return the tokens of the stream of `notes`, and the note that starts at each slot or -1."""
    slots, first_indices = np.unique(
        quantize_to_slots(sequence.start[notes], is_triple), return_index=True
    )
    notes = notes[first_indices]
    next_slots = np.append(slots[1:], slot_count)
    ends = quantize_to_slots(sequence.end[notes], is_triple)
    if sequence.role == "drums":
        ends += MAX_RADICAL_SLOTS
    ends = ends.clip(slots + 1, slots + MAX_RADICAL_SLOTS)
    # A gap of under a beat is articulation. A longer one is a rest on each beat.
    ends = np.where(
        (next_slots - ends < SLOTS_PER_BEAT) & (next_slots - slots <= MAX_RADICAL_SLOTS),
        next_slots,
        ends,
    )
    ended_counts = np.bincount([0, *ends.clip(max=next_slots)], None, slot_count + 1).cumsum()
    is_silent = (ended_counts - np.bincount(slots, None, slot_count + 1).cumsum())[:slot_count] > 0
    is_rest_start = (np.arange(slot_count) % SLOTS_PER_BEAT == 0) | np.diff(
        is_silent, prepend=False
    )
    tokens = np.where(is_silent & is_rest_start, REST, HOLD)
    tokens[slots] = sequence.pitch[notes]
    note_indices = np.full(slot_count, -1)
    note_indices[slots] = notes
    return tokens, note_indices


def _link_variations(grid: SlotGrid) -> None:
    """Link each phrase to the most similar earlier one, if half of its onsets match."""
    phrase_starts, tokens = grid.phrase_starts, grid.tokens
    for phrase in range(1, len(phrase_starts) - 1):
        phrase_tokens = tokens[:, phrase_starts[phrase] : phrase_starts[phrase + 1]]
        similarities = np.full((len(VARIATION_LAGS), len(tokens)), _MIN_VARIATION_SIMILARITY)
        for index, lag in enumerate(VARIATION_LAGS[1:], 1):
            source = tokens[:, phrase_starts[max(phrase - lag, 0)] :][:, : phrase_tokens.shape[1]]
            match_count = (
                (phrase_tokens > 0) * (0.5 * (source > 0) + 0.5 * (source == phrase_tokens))
            ).sum(axis=1)
            similarities[index] = (
                match_count / (phrase_tokens > 0).sum(axis=1).clip(1) * (lag <= phrase)
            )
        grid.lag_indices[:, phrase] = similarities.argmax(axis=0)


def build_grid_from_score(
    score: QuantizedScore, voices: Sequence[Voice], start_measure: int, end_measure: int
) -> SlotGrid:
    """Build the slot grid of `voices` from `start_measure` up to `end_measure`."""
    beats = -(-score.measure_steps[start_measure:end_measure] // score_layout.STEPS_PER_BEAT)
    first_beats = np.cumsum(beats) - beats
    measure = np.repeat(np.arange(start_measure, end_measure), beats)
    beat = np.arange(len(measure)) - np.repeat(first_beats, beats)
    sequences = []
    for voice in voices:
        notes = voice.select_measures(start_measure, end_measure)
        times = (
            first_beats[notes[:, score_layout.MEASURE] - start_measure]
            + notes[:, score_layout.ONSET] / score_layout.STEPS_PER_BEAT
        )
        lengths = (
            score_layout.LENGTH_CLASS_STEPS[notes[:, score_layout.LENGTH]]
            / score_layout.STEPS_PER_BEAT
        )
        sequences.append(
            NoteSequence(ROLES[voice.role], times, times + lengths, notes[:, score_layout.PITCH])
        )
    is_triple = score_layout.FEELS[score.feel] in ("swing", "compound")
    return build_slot_grid(sequences, beat, score.chords[measure, beat], is_triple).grid
