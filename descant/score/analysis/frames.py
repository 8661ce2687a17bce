"""Beat-synchronous chroma, which key, chord and form analysis share."""

from dataclasses import dataclass

import numpy as np

from descant.score.piece import FloatArray, IntArray, Part, Piece

SLICES_PER_BEAT = 4
_FIRST_UNPITCHED_PROGRAM = 112
_MAX_BASS_PITCH = 62
_COUNTER_MELODY_WEIGHT = 0.5


@dataclass(frozen=True)
class BeatFrames:
    """The share of each beat for which each pitch class sounds, as [beats, 12] arrays."""

    melody: FloatArray
    accompaniment: FloatArray
    bass: FloatArray
    onsets: FloatArray  # as `accompaniment`, but only the notes that start within the beat

    def select_beats(self, beats: slice) -> BeatFrames:
        return BeatFrames(
            self.melody[beats], self.accompaniment[beats], self.bass[beats], self.onsets[beats]
        )


def is_pitched(part: Part) -> bool:
    return not part.is_drum and part.program < _FIRST_UNPITCHED_PROGRAM


def compute_beat_positions(piece: Piece, ticks: IntArray) -> FloatArray:
    """Convert `ticks` to fractional beats from the start of `piece`."""
    beat_ticks = piece.bars.beat_ticks
    return np.interp(ticks, beat_ticks, np.arange(len(beat_ticks)))


def count_coverage(
    starts: IntArray, ends: IntArray, rows: IntArray, shape: tuple[int, int]
) -> IntArray:
    """Count the spans from `starts` to `ends` that cover each cell of a [time, row] table."""
    step_count, row_count = shape
    cell_count = (step_count + 1) * row_count
    changes = np.bincount(starts.clip(0, step_count) * row_count + rows, minlength=cell_count)
    changes -= np.bincount(ends.clip(0, step_count) * row_count + rows, minlength=cell_count)
    return np.cumsum(changes.reshape(-1, row_count)[:-1], axis=0)


def compute_beat_frames(piece: Piece, roles: tuple[str, ...]) -> BeatFrames:
    beat_count = len(piece.bars.beat_ticks) - 1
    melody, accompaniment, onsets = np.zeros((3, beat_count, 12))
    lowest_pitches = np.full(beat_count * SLICES_PER_BEAT, _MAX_BASS_PITCH + 1)
    for part, role in zip(piece.parts, roles, strict=True):
        if not is_pitched(part):
            continue
        pitches = part.notes["pitch"]
        starts = _convert_to_slices(piece, part.notes["start"])
        ends = _convert_to_slices(piece, piece.compute_sounding_ends(part)).clip(starts + 1)
        chroma = _compute_chroma(starts, ends, pitches, beat_count)
        if role == "melody":
            melody += chroma
            continue
        weight = _COUNTER_MELODY_WEIGHT if role == "counter" else 1.0
        accompaniment += weight * chroma
        beat_ends = (starts // SLICES_PER_BEAT + 1) * SLICES_PER_BEAT
        onsets += weight * _compute_chroma(starts, beat_ends, pitches, beat_count)
        for pitch in np.unique(pitches[pitches <= _MAX_BASS_PITCH]).tolist():
            is_pitch = pitches == pitch
            is_sounding = _compute_sounding_mask(starts[is_pitch], ends[is_pitch], beat_count)
            np.minimum(lowest_pitches, pitch, out=lowest_pitches, where=is_sounding)
    return BeatFrames(melody, accompaniment, _compute_bass_chroma(lowest_pitches), onsets)


def _convert_to_slices(piece: Piece, ticks: IntArray) -> IntArray:
    return np.rint(compute_beat_positions(piece, ticks) * SLICES_PER_BEAT).astype(np.int64)


def _compute_sounding_mask(starts: IntArray, ends: IntArray, beat_count: int) -> np.ndarray:
    shape = beat_count * SLICES_PER_BEAT, 1
    return count_coverage(starts, ends, np.zeros_like(starts), shape)[:, 0] > 0


def _compute_chroma(
    starts: IntArray, ends: IntArray, pitches: IntArray, beat_count: int
) -> FloatArray:
    is_sounding = count_coverage(starts, ends, pitches % 12, (beat_count * SLICES_PER_BEAT, 12)) > 0
    return np.asarray(is_sounding.reshape(beat_count, SLICES_PER_BEAT, 12).mean(axis=1))


def _compute_bass_chroma(lowest_pitches: IntArray) -> FloatArray:
    """Weight each slice's lowest pitch by its depth: a lower note is more surely the bass."""
    depths = ((_MAX_BASS_PITCH + 2 - lowest_pitches) / 12).clip(0, 1)
    weights = np.where(lowest_pitches <= _MAX_BASS_PITCH, depths, 0)
    cells = np.arange(len(weights)) // SLICES_PER_BEAT * 12 + lowest_pitches % 12
    totals = np.bincount(cells, weights, len(weights) // SLICES_PER_BEAT * 12)
    return np.asarray(totals.reshape(-1, 12) / SLICES_PER_BEAT)
