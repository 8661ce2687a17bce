"""Score the candidates of one segment."""

from dataclasses import replace
from typing import NamedTuple, SupportsFloat

import numpy as np

from descant.models.aog.model import select_model_for_tags
from descant.models.aog.slot_grid import build_grid_from_score
from descant.models.composer.candidate import Candidate
from descant.models.composer.segment import CYMBALS, KICKS, SNARES, compute_note_overlap
from descant.models.planner.harmony import compute_key_clarity
from descant.models.representation.quantized_score import (
    CHORD_BITS,
    DENSITY,
    LENGTH,
    LENGTH_CLASS_STEPS,
    MEASURE,
    ONSET,
    PITCH,
    STEPS_PER_BEAT,
    QuantizedScore,
    Voice,
    compute_texture,
)
from descant.models.roles import ROLE_CONFIGS
from descant.score.piece import ROLES, IntArray


class ScoreTerm(NamedTuple):
    """One term of a candidate's score: a reward up to `limit`, or a penalty beyond it."""

    weight: float
    limit: float

    def reward(self, value: SupportsFloat) -> float:
        return self.weight * min(float(value), self.limit)

    def penalize(self, value: SupportsFloat) -> float:
        return -self.weight * max(float(value) - self.limit, 0)


DENSITY_ERROR = ScoreTerm(0.3, 1)
# Likelihood is capped, because beyond the limit a likelier candidate is only more repetitive.
DRUM_LOG_PROB = ScoreTerm(1, -1.0)
BACKING_LOG_PROB = ScoreTerm(1, -1.5)
MELODY_LOG_PROB = ScoreTerm(0.8, -2.0)
BACKING_CHORD_TONES = ScoreTerm(4, 0.68)
STATED_BACKING_CHORD_TONES = ScoreTerm(4, 0.92)
CHORD_COVERAGE = ScoreTerm(2, 0.7)
STATED_CHORD_COVERAGE = ScoreTerm(2, 1)
MELODY_CHORD_TONES = ScoreTerm(4, 0.7)
RETURN_SIMILARITY_ERROR = ScoreTerm(4, 0)
RIFF_PITCH_COUNT = ScoreTerm(0.5, 4)
RIFF_MODAL_PITCH_SHARE = ScoreTerm(4, 0.45)
KEY_CLARITY = ScoreTerm(1, 0.05)
PITCH_COUNT = ScoreTerm(0.25, 7)
RANGE_SEMITONES = ScoreTerm(0.12, 12)
STEP_SHARE = ScoreTerm(1.5, 0.33)
RESTS_PER_MEASURE = ScoreTerm(2.5, 0.3)
REPEATED_NOTE_SHARE = ScoreTerm(4, 0.36)
LEAP_SHARE = ScoreTerm(4, 0.16)
ALTERNATION_SHARE = ScoreTerm(4, 0.3)
DISTINCT_RHYTHM_SHARE = ScoreTerm(2, 0.7)
REPEATED_RHYTHM_SHARE = ScoreTerm(2, 0.65)
OTHER_THEME_RHYTHM_SHARE = ScoreTerm(0.8, 0)
TAUGHT_ENERGY_WEIGHT = 1.5
SHIPPED_ENERGY_WEIGHT = 0.05

NOTE_WEIGHT_RANGE_STEPS = 2, 24
MAX_STEP_SEMITONES = 2
MIN_LEAP_SEMITONES = 6
MIN_REST_MEDIAN_GAPS = 2.5
MIN_REST_STEPS = 1.25 * STEPS_PER_BEAT

_CHORD_BITS = np.array(CHORD_BITS)


def score_candidate(candidate: Candidate) -> float:
    """Score `candidate` by likelihood, density, chord fit and melodic shape; higher is better."""
    notes, segment = candidate.notes, candidate.segment
    if not len(notes):
        return -np.inf
    first_measure, last_measure = notes[[0, -1], MEASURE]
    steps = segment.score.measure_steps[first_measure : last_measure + 1]
    planned_density = segment.voice.texture[segment.score.section_indices[first_measure], DENSITY]
    total = DENSITY_ERROR.penalize(abs(compute_texture(notes, steps)[DENSITY] - planned_density))
    total -= _compute_aog_energy(candidate, notes)
    match ROLES[segment.voice.role]:
        case "drums":
            return total + _score_drums(candidate, notes)
        case "melody":
            return total + _score_melody(candidate, notes)
        case _:
            return total + _score_backing(candidate, notes)


def _score_drums(candidate: Candidate, notes: IntArray) -> float:
    """Reward each measure for having a kick, a snare and a cymbal."""
    layer_count = sum(
        len(np.unique(notes[np.isin(notes[:, PITCH], keys), MEASURE]))
        for keys in (KICKS, SNARES, CYMBALS)
    )
    measure_count = int(np.ptp(notes[:, MEASURE])) + 1
    return DRUM_LOG_PROB.reward(candidate.mean_log_prob) + layer_count / measure_count


def _score_backing(candidate: Candidate, notes: IntArray) -> float:
    segment = candidate.segment
    is_stated = bool(candidate.processor.plan.spec.chords)
    chords = _get_note_chords(segment.score, notes)
    chord_tones = STATED_BACKING_CHORD_TONES if is_stated else BACKING_CHORD_TONES
    total = BACKING_LOG_PROB.reward(candidate.mean_log_prob)
    total += chord_tones.reward(_compute_chord_tone_share(notes, chords))
    if ROLES[segment.voice.role] == "harmony":
        coverage = STATED_CHORD_COVERAGE if is_stated else CHORD_COVERAGE
        total += coverage.reward(_compute_chord_coverage(notes, chords))
    return total


def _score_melody(candidate: Candidate, notes: IntArray) -> float:
    segment, spec = candidate.segment, candidate.processor.plan.spec
    pitches, weights = notes[:, PITCH], _compute_note_weights(notes)
    chords = _get_note_chords(segment.score, notes)
    total = MELODY_LOG_PROB.reward(candidate.mean_log_prob)
    total += MELODY_CHORD_TONES.reward(_compute_chord_tone_share(notes, chords))
    position = segment.encoding_order[candidate.given_measure_count]
    if segment.reference[position] >= 0:
        offset = segment.reference[position] - segment.measures[position]
        error = compute_note_overlap(notes, segment.voice, offset) - ROLE_CONFIGS["melody"].likeness
        return total + RETURN_SIMILARITY_ERROR.penalize(abs(error))
    if spec.style.riff:
        modal_pitch_share = np.bincount(pitches, weights).max() / weights.sum()
        total += RIFF_MODAL_PITCH_SHARE.penalize(modal_pitch_share)
        return total + RIFF_PITCH_COUNT.reward(len(np.unique(pitches)))
    if spec.key:
        chroma = np.bincount(pitches % 12, weights, 12)
        total += KEY_CLARITY.reward(compute_key_clarity(chroma, segment.score.is_minor))
    return total + _score_contour(pitches) + _score_rhythm(notes, segment.voice, segment.score)


def _score_contour(pitches: IntArray) -> float:
    """Reward steps and pitch variety; penalize repeated notes, leaps and two-note alternation."""
    intervals = np.abs(np.diff(pitches, append=pitches[-1] + 1))
    alternation_count = np.sum((pitches[2:] == pitches[:-2]) & (intervals[:-2] > 0))
    return (
        PITCH_COUNT.reward(len(np.unique(pitches)))
        + RANGE_SEMITONES.reward(np.ptp(pitches))
        + STEP_SHARE.reward(np.mean((intervals > 0) & (intervals <= MAX_STEP_SEMITONES)))
        + REPEATED_NOTE_SHARE.penalize(np.mean(intervals == 0))
        + LEAP_SHARE.penalize(np.mean(intervals >= MIN_LEAP_SEMITONES))
        + ALTERNATION_SHARE.penalize(alternation_count / len(pitches))
    )


def _score_rhythm(notes: IntArray, voice: Voice, score: QuantizedScore) -> float:
    """Reward rests and a recurring rhythm that the other themes of `voice` do not have."""
    rhythms = _encode_rhythms(notes)
    distinct_share = len(set(rhythms)) / len(rhythms)
    starts = score.measure_times[notes[:, MEASURE]] + notes[:, ONSET]
    gaps = np.diff(starts, append=score.measure_times[notes[-1, MEASURE] + 1])
    rest_count = np.sum(gaps >= max(MIN_REST_MEDIAN_GAPS * np.median(gaps), MIN_REST_STEPS))
    return (
        RESTS_PER_MEASURE.reward(rest_count / len(rhythms))
        + DISTINCT_RHYTHM_SHARE.penalize(distinct_share)
        + REPEATED_RHYTHM_SHARE.penalize(1 - distinct_share)
        + OTHER_THEME_RHYTHM_SHARE.penalize(np.isin(rhythms, _encode_rhythms(voice.notes)).mean())
    )


def _compute_aog_energy(candidate: Candidate, notes: IntArray) -> float:
    """Compute the MusicAOG energy of `notes`, weighted more under a taught style."""
    spec, segment = candidate.processor.plan.spec, candidate.segment
    section_index = segment.score.section_indices[notes[0, MEASURE]]
    start, end = segment.score.section_bounds[section_index : section_index + 2]
    grid = build_grid_from_score(segment.score, [replace(segment.voice, notes=notes)], start, end)
    if spec.energy_model:
        return TAUGHT_ENERGY_WEIGHT * spec.energy_model.compute_energy_per_note(grid)
    return SHIPPED_ENERGY_WEIGHT * select_model_for_tags(spec.tags).compute_energy_per_note(grid)


def _get_note_chords(score: QuantizedScore, notes: IntArray) -> IntArray:
    return score.chords[notes[:, MEASURE], notes[:, ONSET] // STEPS_PER_BEAT]


def _compute_note_weights(notes: IntArray) -> IntArray:
    return LENGTH_CLASS_STEPS[notes[:, LENGTH]].clip(*NOTE_WEIGHT_RANGE_STEPS)


def _compute_chord_tone_share(notes: IntArray, chords: IntArray) -> float:
    is_chord_tone = _CHORD_BITS[chords] >> notes[:, PITCH] % 12 & 1
    return float(np.average(is_chord_tone, weights=_compute_note_weights(notes)))


def _compute_chord_coverage(notes: IntArray, chords: IntArray) -> float:
    """Compute the mean share of its chord's tones that each measure of `notes` sounds."""
    starts = np.flatnonzero(np.diff(notes[:, MEASURE] * len(_CHORD_BITS) + chords, prepend=-1))
    played_bits = np.bitwise_or.reduceat(1 << notes[:, PITCH] % 12, starts)
    chord_bits = _CHORD_BITS[chords[starts]]
    return float(np.mean(np.bitwise_count(played_bits & chord_bits) / np.bitwise_count(chord_bits)))


def _encode_rhythms(notes: IntArray) -> list[int]:
    """Encode each measure's onsets as a bit mask."""
    if not len(notes):
        return []
    starts = np.flatnonzero(np.diff(notes[:, MEASURE], prepend=-1))
    return list(np.add.reduceat(1 << notes[:, ONSET], starts))
