"""Controlled amendment (MusicAOG, section 6.2): Metropolis-Hastings on the notes of a scope.

Annealed alone, even a cool chain runs to the nearest minimum, far from the original. So the
temperature also sets the share of nodes that are unfrozen, and those are biased to change.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from descant.models.aog.model import EnergyModel
from descant.models.aog.proposals import PITCH, RHYTHM
from descant.models.aog.slot_grid import (
    DRUM,
    HOLD,
    SLOT_TIMES,
    SLOTS_PER_BEAT,
    SeparatedVoices,
    quantize_to_slots,
)
from descant.models.aog.voice_separation import separate_voices
from descant.models.representation.quantize import StepGrid
from descant.score.analysis.frames import compute_beat_positions
from descant.score.edits.performance import convert_beats_to_ticks
from descant.score.edits.scope import Scope, edit_notes, get_parse_graph
from descant.score.instruments import build_part_instrument
from descant.score.piece import FloatArray, IntArray, NoteArray, Piece, build_notes

#: By `only`, the probabilities of changing a pitch, inserting, deleting, shifting and relinking.
_MOVE_PROBABILITIES = {
    None: (0.7, 0.3, 0.1, 0.15, 0.02),
    "pitch": (0.98, 0.0, 0.0, 0.0, 0.02),
    "rhythm": (0.0, 0.0, 0.0, 0.98, 0.02),
}
_UNFROZEN_SHARE = 0.8  # of the notes, at a temperature of 1
_RHYTHM_SHARE = 0.2  # of the unfrozen notes, whose rhythm may change too
_CHANGE_BIASES = (4.0, 12.0, 40.0)  # tried in turn until some token changes
_ROUND_COUNT = 24
_CONTEXT_BAR_COUNT = 4  # on each side of the scope
_MAX_SHIFT_SLOTS = 2
_MIN_MONOPHONIC_SHARE = 0.95  # of a part's notes that are in its first voice


@dataclass(frozen=True)
class _Excerpt:
    """The voices of the beats from `first_beat` on, and the tick of each of their slots."""

    voices: SeparatedVoices
    first_beat: int
    slot_ticks: IntArray
    is_triple: bool


def vary_notes(
    piece: Piece,
    scope: Scope,
    model: EnergyModel,
    temperature: float,
    only: str | None,
    rng: Generator,
) -> Piece:
    """Resample single notes in `scope`. `only` is "pitch", "rhythm" or None for both."""
    graph = get_parse_graph(piece)
    for key, run in scope.split_by_key(piece):
        keyed_piece = replace(piece, graph=replace(graph, key=key))
        piece = _vary_in_key(keyed_piece, run, model, temperature, only, rng)
    return replace(piece, graph=graph)


def _vary_in_key(
    piece: Piece,
    scope: Scope,
    model: EnergyModel,
    temperature: float,
    only: str | None,
    rng: Generator,
) -> Piece:
    from descant.models.aog.sampler import anneal_chain, build_chain  # numba loads on first need

    excerpt = _extract_excerpt(piece, scope)
    voices, grid = excerpt.voices, excerpt.voices.grid
    key_shift = get_parse_graph(piece).key.shift
    pitch_ranges = np.tile([0, 127], (len(grid.stream_kinds), 1))
    for voice in np.flatnonzero(grid.stream_kinds != DRUM):
        instrument = build_part_instrument(piece.parts[voices.sequence_indices[voice]])
        pitch_ranges[voice] = instrument.min_pitch - key_shift, instrument.max_pitch - key_shift
    for change_bias in _CHANGE_BIASES:
        unfrozen = _sample_unfrozen_mask(piece, scope, excerpt, temperature, only, rng)
        amended = grid.copy_with_tokens(grid.tokens)
        move_probabilities = _MOVE_PROBABILITIES[only]
        chain = build_chain(
            amended, model, temperature * unfrozen, move_probabilities, change_bias, pitch_ranges
        )
        anneal_chain(amended, chain, _ROUND_COUNT, rng)
        if (amended.tokens != grid.tokens).any():
            break

    def apply_tokens(part_index: int, _: NoteArray) -> NoteArray:
        notes = piece.parts[part_index].notes.copy()
        keep_mask = scope.get_note_mask(piece, part_index)
        added = []
        for voice in np.flatnonzero(voices.sequence_indices == part_index):
            tokens = grid.tokens[voice], amended.tokens[voice]
            is_drum = grid.stream_kinds[voice] == DRUM
            if only == "rhythm" and not is_drum:
                beats = compute_beat_positions(piece, notes["start"]) - excerpt.first_beat
                note_slots = quantize_to_slots(beats, excerpt.is_triple)
                _shift_chords(notes, keep_mask, *tokens, note_slots, excerpt.slot_ticks)
            else:
                note_indices, shift = voices.note_indices[voice], 0 if is_drum else key_shift
                added += _apply_voice_changes(
                    notes, keep_mask, *tokens, note_indices, excerpt.slot_ticks, shift
                )
        return np.concatenate([notes[keep_mask], *added])

    return edit_notes(piece, scope, apply_tokens)


def _extract_excerpt(piece: Piece, scope: Scope) -> _Excerpt:
    bars = piece.bars
    start_bar = max(scope.spans[0][0] - _CONTEXT_BAR_COUNT, 0)
    end_bar = min(scope.spans[-1][1] + _CONTEXT_BAR_COUNT, len(bars))
    first_beat, end_beat = np.searchsorted(bars.beat_ticks, bars.line_ticks[[start_bar, end_bar]])
    is_triple = StepGrid(piece).is_triple
    slot_beats = np.arange(first_beat, end_beat)[:, None] + SLOT_TIMES[is_triple]
    return _Excerpt(
        separate_voices(piece, first_beat, end_beat, is_triple),
        first_beat,
        convert_beats_to_ticks(piece, slot_beats.ravel()),
        is_triple,
    )


def _sample_unfrozen_mask(
    piece: Piece,
    scope: Scope,
    excerpt: _Excerpt,
    temperature: float,
    only: str | None,
    rng: Generator,
) -> FloatArray:
    """Return 1 for each attribute [voice, slot, PITCH or RHYTHM] that may change."""
    voices, grid = excerpt.voices, excerpt.voices.grid
    is_in_scope = scope.contains_onsets(piece, excerpt.slot_ticks)
    is_editable = (voices.note_indices >= 0) & is_in_scope
    for voice, part_index in enumerate(voices.sequence_indices):
        note_mask = scope.get_note_mask(piece, part_index) & (part_index in scope.parts)
        is_editable[voice] &= note_mask[voices.note_indices[voice]]
    is_drum = grid.stream_kinds == DRUM
    is_first_voice = np.diff(voices.sequence_indices, prepend=-1) != 0
    note_counts = (grid.tokens > 0).sum(axis=1)
    part_note_counts = np.bincount(voices.sequence_indices, note_counts)[voices.sequence_indices]
    # Chords move as one, by their first voice, and only when nothing else is changing.
    is_monophonic = note_counts > _MIN_MONOPHONIC_SHARE * part_note_counts
    has_free_rhythm = is_drum | (is_first_voice & (is_monophonic | (only == "rhythm")))
    if only:
        is_editable &= (~is_drum if only == "pitch" else has_free_rhythm)[:, None]
    is_unused_slot = excerpt.is_triple & (grid.bar_positions % SLOTS_PER_BEAT == SLOTS_PER_BEAT - 1)
    is_open = is_in_scope & ~is_unused_slot & (grid.tokens == HOLD)
    cells = rng.permutation(np.argwhere(is_editable))
    unfrozen_count = max(int(len(cells) * min(_UNFROZEN_SHARE * temperature, 1)), 1)
    unfrozen = np.zeros((*voices.note_indices.shape, 2))
    for voice, slot in cells[:unfrozen_count]:
        unfrozen[voice, slot, PITCH] = only != "rhythm" and not is_drum[voice]
        if only == "pitch" or not has_free_rhythm[voice]:
            continue
        if only or is_drum[voice] or rng.random() < _RHYTHM_SHARE:
            start = max(slot - _MAX_SHIFT_SLOTS, 0)
            target_slots = start + np.flatnonzero(
                is_open[voice, start : slot + _MAX_SHIFT_SLOTS + 1]
            )
            if not only:
                target_slots = rng.permutation(target_slots)[:1]
            unfrozen[voice, [slot, *target_slots], RHYTHM] = 1
    return unfrozen


def _apply_voice_changes(
    notes: NoteArray,
    keep_mask: NDArray[np.bool_],
    old_tokens: IntArray,
    new_tokens: IntArray,
    note_indices: IntArray,
    slot_ticks: IntArray,
    key_shift: int,
) -> list[NoteArray]:
    """Apply one voice's changes to `notes` and `keep_mask` in place, and return inserted notes.

    A note whose token is unchanged keeps its exact timing.
    """
    added = []
    previous_note = notes[:0]
    old_slots = np.flatnonzero(old_tokens > 0)
    onset_ticks = np.append(slot_ticks[new_tokens > 0], 2 * slot_ticks[-1] - slot_ticks[-2])
    slot_length = slot_ticks[1] - slot_ticks[0]
    beat_length = slot_ticks[SLOTS_PER_BEAT % len(slot_ticks)] - slot_ticks[0]
    for slot in np.flatnonzero((old_tokens > 0) | (new_tokens > 0)):
        note = notes[note_indices[slot] : note_indices[slot] + 1]
        if old_tokens[slot] <= 0:  # inserted: it takes over from the note that was sounding
            start = slot_ticks[slot]
            template_slot = old_slots[max(int(np.searchsorted(old_slots, slot)) - 1, 0)]
            template = notes[note_indices[template_slot]]
            length = min(template["end"] - template["start"], beat_length)
            next_onset = onset_ticks[onset_ticks > start].min(initial=onset_ticks[-1])
            end = max(min(max(template["end"], start + length), next_onset), start + 1)
            previous_note["end"] = (
                previous_note["end"].clip(max=start).clip(previous_note["start"] + 1)
            )
            previous_note = build_notes(
                [start], [end], new_tokens[slot] + key_shift, template["velocity"]
            )
            added.append(previous_note)
        elif new_tokens[slot] == HOLD:  # deleted: a note that led into it is held on
            keep_mask[note_indices[slot]] = False
            if len(previous_note) and note["start"][0] - previous_note["end"][0] < slot_length:
                previous_note["end"] = np.maximum(previous_note["end"], note["end"])
        else:
            note["pitch"] += new_tokens[slot] - old_tokens[slot]
            previous_note = note
    return added


def _shift_chords(
    notes: NoteArray,
    keep_mask: NDArray[np.bool_],
    old_tokens: IntArray,
    new_tokens: IntArray,
    note_slots: IntArray,
    slot_ticks: IntArray,
) -> None:
    """Move, in place, the chord of the nth old onset to the nth new one; shifts keep the order."""
    old_starts, slot_length = notes["start"].copy(), slot_ticks[1] - slot_ticks[0]
    old_slots, new_slots = np.flatnonzero(old_tokens > 0), np.flatnonzero(new_tokens > 0)
    for old_slot, new_slot in zip(old_slots, new_slots, strict=True):
        if old_slot == new_slot:
            continue
        old_tick, new_tick = slot_ticks[old_slot], slot_ticks[new_slot]
        is_moved = keep_mask & (note_slots == old_slot)
        notes["start"][is_moved] = new_tick
        notes["end"][is_moved] = notes["end"][is_moved].clip(new_tick + slot_length)
        # A note that led into the chord still does.
        is_earlier = keep_mask & ~is_moved & (notes["start"] < new_tick) & (old_starts < old_tick)
        notes["end"][is_earlier & (abs(notes["end"] - old_tick) <= slot_length)] = new_tick
