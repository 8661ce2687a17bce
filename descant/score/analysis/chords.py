"""Chord estimation: the best path of triads over spans of beats, then sevenths where they sound.

The weights were tuned on POP909's odd-numbered songs.
"""

import numpy as np

from descant.score.analysis.frames import BeatFrames
from descant.score.piece import BarGrid, FloatArray, IntArray
from descant.score.theory import Chord

#: The score that each triad needs beyond a major or minor triad's.
_TRIAD_PENALTIES = {"": 0.0, "m": 0.0, "dim": 0.2, "sus4": 0.3, "sus2": 0.45, "aug": 0.4}
#: Each seventh chord's triad and added interval.
_SEVENTHS = {"7": ("", 10), "maj7": ("", 11), "m7": ("m", 10), "m7b5": ("dim", 10)}
CHORD_VOCABULARY = tuple(
    Chord(root, quality) for quality in (*_TRIAD_PENALTIES, *_SEVENTHS) for root in range(12)
)
NO_CHORD = len(CHORD_VOCABULARY)
CHORD_TONES = np.array([np.isin(range(12), chord.pitch_classes) for chord in CHORD_VOCABULARY])

_TRIAD_TONES = CHORD_TONES[: 12 * len(_TRIAD_PENALTIES)]
_TRIAD_ROOTS = np.tile(np.eye(12), (len(_TRIAD_PENALTIES), 1))
_MAX_SPAN_BEATS = 4
_ONSET_WEIGHT, _MELODY_WEIGHT = 1.9, 0.25
#: The bonus for a triad whose rarest tone is common in the whole piece.
_PIECE_PRIOR_WEIGHT = 0.1
_CHROMA_EXPONENT = 1.2
_NON_CHORD_TONE_PENALTY = 0.42
_BASS_ROOT_BONUS, _BASS_TONE_BONUS = 0.2, 0.07
#: The cost of a chord change on a bar line, halfway through a bar, and on any other beat.
_BAR_LINE_COST, _HALF_BAR_COST, _WEAK_BEAT_COST = 0.07, 0.2, 0.45
#: A seventh is added above this share of the mean strength of the triad's tones.
_MIN_SEVENTH_SHARE = 0.45
_BEATS_PER_BLOCK = 4096  # bounds the memory for long pieces
_EPSILON = 1e-9


def estimate_chords(frames: BeatFrames, bars: BarGrid) -> IntArray:
    """Estimate each beat's index in `CHORD_VOCABULARY`, or `NO_CHORD` in a silent bar."""
    chroma = frames.accompaniment + _ONSET_WEIGHT * frames.onsets + _MELODY_WEIGHT * frames.melody
    bar_indices = bars.get_index_at(bars.beat_ticks[:-1])
    triads = _decode_triads(chroma, frames.bass, _compute_change_costs(bar_indices).tolist())
    is_silent = np.bincount(bar_indices, chroma.sum(axis=1)) == 0
    labels = _add_sevenths(triads, frames.accompaniment, bar_indices)
    return np.where(is_silent[bar_indices], NO_CHORD, labels)


def _decode_triads(chroma: FloatArray, bass: FloatArray, change_costs: list[float]) -> IntArray:
    """Segment the beats by dynamic programming, and give each span its best triad."""
    totals = chroma.sum(axis=0)
    relative_frequency = np.sqrt(totals / (totals.max() + _EPSILON))
    prior = _PIECE_PRIOR_WEIGHT * np.where(_TRIAD_TONES, relative_frequency, 1).min(axis=1)
    prior -= np.repeat([*_TRIAD_PENALTIES.values()], 12)
    lengths = range(1, _MAX_SPAN_BEATS + 1)
    spans = {length: _score_spans(chroma, bass, length, prior) for length in lengths}
    span_scores = {length: scores.tolist() for length, (_, scores) in spans.items()}
    beat_count = len(chroma)
    path_scores, last_lengths = [0.0] * (beat_count + 1), [1] * (beat_count + 1)
    for end in range(1, beat_count + 1):
        path_scores[end], last_lengths[end] = max(
            (
                path_scores[start] + span_scores[end - start][start] - change_costs[start],
                end - start,
            )
            for start in range(max(end - _MAX_SPAN_BEATS, 0), end)
        )
    triads = np.empty(beat_count, np.int64)
    end = beat_count
    while end:
        start = end - last_lengths[end]
        triads[start:end] = spans[end - start][0][start]
        end = start
    return triads


def _score_spans(
    chroma: FloatArray, bass: FloatArray, beat_count: int, prior: FloatArray
) -> tuple[IntArray, FloatArray]:
    """Return the best triad of the `beat_count` beats from each beat, and its total score."""

    def sum_spans(table: FloatArray) -> FloatArray:
        sums = np.cumsum(np.pad(table, ((1, beat_count - 1), (0, 0))), axis=0)
        return np.asarray(sums[beat_count:] - sums[:-beat_count]).clip(0)

    strengths, bass_shares = sum_spans(chroma), sum_spans(bass) / beat_count
    strengths = (strengths / (strengths.max(axis=1, keepdims=True) + _EPSILON)) ** _CHROMA_EXPONENT
    templates = np.where(_TRIAD_TONES, 1 / 3, -_NON_CHORD_TONE_PENALTY).T
    bass_templates = (_BASS_ROOT_BONUS * _TRIAD_ROOTS + _BASS_TONE_BONUS * _TRIAD_TONES).T
    triads, best_scores = np.empty(len(chroma), np.int64), np.empty(len(chroma))
    for start in range(0, len(chroma), _BEATS_PER_BLOCK):
        block = slice(start, start + _BEATS_PER_BLOCK)
        fit = strengths[block] @ templates + bass_shares[block] @ bass_templates
        scores = beat_count * (fit + prior)
        triads[block], best_scores[block] = scores.argmax(axis=1), scores.max(axis=1)
    return triads, best_scores


def _compute_change_costs(bar_indices: IntArray) -> FloatArray:
    beat_in_bar = np.arange(len(bar_indices)) - np.searchsorted(bar_indices, bar_indices)
    is_halfway = 2 * beat_in_bar == np.bincount(bar_indices)[bar_indices]
    return np.where(
        beat_in_bar == 0, _BAR_LINE_COST, np.where(is_halfway, _HALF_BAR_COST, _WEAK_BEAT_COST)
    )


def _add_sevenths(triads: IntArray, chroma: FloatArray, bar_indices: IntArray) -> IntArray:
    """Extend each of `triads`, one bar at a time, by the strongest seventh that sounds with it."""
    is_start = (np.diff(triads, prepend=-1) != 0) | (np.diff(bar_indices, prepend=-1) != 0)
    span_chroma = np.add.reduceat(chroma, np.flatnonzero(is_start))[np.cumsum(is_start) - 1]
    thresholds = _MIN_SEVENTH_SHARE * (span_chroma * CHORD_TONES[triads]).sum(axis=1) / 3
    labels, roots = triads.copy(), triads % 12
    for quality, (triad_quality, interval) in _SEVENTHS.items():
        strengths = span_chroma[np.arange(len(triads)), (roots + interval) % 12]
        has_triad = triads - roots == CHORD_VOCABULARY.index(Chord(0, triad_quality))
        has_seventh = has_triad & (strengths > thresholds)
        labels[has_seventh] = CHORD_VOCABULARY.index(Chord(0, quality)) + roots[has_seventh]
        thresholds = np.where(has_seventh, strengths, thresholds)
    return labels
