"""Chord progressions in C major or A minor: sample candidates from the planner and rank them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from descant.models.generation_spec import GenerationSpec
from descant.models.planner.decoder import PlannerDecoder
from descant.models.planner.tokens import HOLD_CHORD, PlannerQuery
from descant.models.representation import quantized_score as score_layout
from descant.score.analysis.key import KEYS, correlate_key_profiles
from descant.score.graph import SECTION_KINDS
from descant.score.piece import FloatArray, IntArray
from descant.score.theory import Chord, Key

CANDIDATE_COUNT = 6
STATED_KEY_CANDIDATE_COUNT = 24  # More, as the winner must also establish the key.
MAX_CHROMATIC_BIAS = 1.3
STATED_KEY_CHROMATIC_PENALTY = 0.5
FIRST_CHORD_WEIGHT = 1.5
BASS_ROOT_WEIGHT = 0.9

# The terms of a progression's score.
MAX_KEY_CLARITY = 0.06
KEY_CLARITY_WEIGHT = 0.7
STATED_KEY_CLARITY_WEIGHT = 10
STATED_KEY_BRIDGE_CLARITY_WEIGHT = 2
LOG_PROB_WEIGHT = 0.8
MAX_MEAN_LOG_PROB = -1.3
ROOT_VARIETY_WEIGHT = 0.4
MAX_TONIC_SHARE = 0.45
TONIC_SHARE_PENALTY = 4
MAX_THEME_OVERLAP = 0.35
THEME_OVERLAP_PENALTY = 3

_IS_SEVENTH_CHORD = np.array(
    [len(chord.pitch_classes) > 3 for chord in score_layout.CHORDS[:HOLD_CHORD]]
)
CHORD_CHROMA = (np.array(score_layout.CHORD_BITS[:HOLD_CHORD])[:, None] >> np.arange(12) & 1) * 1.0
#: Approximate pitch-class weights of each chord: its tones, with the root doubled in the bass.
_SOUNDING_CHROMA = CHORD_CHROMA + BASS_ROOT_WEIGHT * np.tile(np.eye(12), (HOLD_CHORD // 12, 1))


def parse_chord_indices(symbols: str) -> list[int]:
    return [score_layout.encode_chord(Chord.parse(symbol)) for symbol in symbols.split()]


#: By mode, major first.
TONICS = parse_chord_indices("C Cmaj7 C7"), parse_chord_indices("Am Am7")
DOMINANTS = parse_chord_indices("G G7"), parse_chord_indices("E E7")
PREDOMINANTS = parse_chord_indices("F Dm Am C"), parse_chord_indices("Dm F Am")


def compute_key_clarity(weights: ArrayLike, is_minor: bool) -> FloatArray:
    """Compute the margin of C major or A minor over all other keys for `weights` [..., 12]."""
    scores, key_index = correlate_key_profiles(weights), KEYS.index(Key(0, is_minor))
    return np.asarray(scores[..., key_index] - np.delete(scores, key_index, -1).max(axis=-1))


def estimate_key(chords: Sequence[Chord]) -> Key:
    """Estimate the key of `chords`, preferring keys whose tonic chord is among them."""
    weights = np.zeros(12)
    for index, chord in enumerate(chords):
        weight = FIRST_CHORD_WEIGHT if index == 0 else 1
        np.add.at(weights, [chord.root, *chord.pitch_classes], weight)
    tonics = {(chord.root, bool(chord.is_minor)) for chord in chords}
    has_tonic = [(key.tonic, key.is_minor) in tonics for key in KEYS]
    return KEYS[int((correlate_key_profiles(weights) + has_tonic).argmax())]


def choose_progression(
    decoder: PlannerDecoder,
    section_name: str,
    steps: IntArray,
    minor: int,
    earlier_progressions: Sequence[IntArray],
    spec: GenerationSpec,
    melody_logits: FloatArray | None = None,
) -> IntArray:
    """Choose chord indices [measures, 2] for a new theme whose measures have the lengths `steps`.

    `melody_logits` [half measures, chords] scores each chord against a given melody.
    """
    position_count = 2 * len(steps)
    candidate_count = STATED_KEY_CANDIDATE_COUNT if spec.key else CANDIDATE_COUNT
    decoder.fork_sequences(candidate_count)
    chords = np.zeros((candidate_count, position_count), np.int64)
    log_probs = np.zeros(candidate_count)
    chord_bias = _build_chord_bias(spec)
    for position in range(position_count):
        is_midpoint = position % 2 == 1
        bias = np.append(chord_bias, spec.style.sevenths / 2 if is_midpoint else -np.inf)
        if is_midpoint and steps[position // 2] < score_layout.MAX_MEASURE_STEPS:
            bias[:HOLD_CHORD] = -np.inf  # A short measure has one chord.
        if melody_logits is not None:
            hold_logits = melody_logits[position][chords[:, position - 1]]
            chord_logits = np.tile(melody_logits[position], (candidate_count, 1))
            bias = bias + np.column_stack([chord_logits, hold_logits])
        elif position == 0 and not earlier_progressions:
            tonics = TONICS[minor] if spec.is_bluesy else TONICS[minor][:2]
            bias[np.setdiff1d(np.arange(HOLD_CHORD), tonics)] = -np.inf
        query = _build_chord_query(section_name, minor, position, position_count)
        values, value_log_probs = decoder.sample_batch(query, bias, 1.0)
        chords[:, position] = np.where(values == HOLD_CHORD, chords[:, position - 1], values)
        log_probs += value_log_probs
    clarity = compute_key_clarity(_SOUNDING_CHROMA[chords].sum(axis=1), bool(minor))
    scores = _score_progressions(chords, log_probs, bool(minor), earlier_progressions)
    scores += _get_clarity_weight(spec, section_name) * np.minimum(clarity, MAX_KEY_CLARITY)
    if melody_logits is not None:
        scores += melody_logits[np.arange(position_count), chords].mean(axis=1)
    best_index = int(scores.argmax())
    decoder.select_sequence(best_index)
    return np.reshape(chords[best_index], (-1, 2))


def _build_chord_bias(spec: GenerationSpec) -> FloatArray:
    """Build a per-piece bias [chords] that offsets the ranking's preference for diatonic triads."""
    strength = 0.0
    if not spec.is_gentle:
        strength = np.random.default_rng([spec.seed, 4]).uniform(0, MAX_CHROMATIC_BIAS)
    chromatic_tone_counts = score_layout.CHROMATIC_TONE_COUNTS[:HOLD_CHORD]
    bias = (spec.style.sevenths + strength / 2) * _IS_SEVENTH_CHORD
    if not spec.key:
        bias += strength * (chromatic_tone_counts == 1)
    elif not spec.is_bluesy:
        bias -= STATED_KEY_CHROMATIC_PENALTY * chromatic_tone_counts**2
    return np.asarray(bias)


def _get_clarity_weight(spec: GenerationSpec, section_name: str) -> float:
    if not spec.key:
        return KEY_CLARITY_WEIGHT
    if section_name == "bridge":
        return STATED_KEY_BRIDGE_CLARITY_WEIGHT
    return STATED_KEY_CLARITY_WEIGHT


def force_progression(
    decoder: PlannerDecoder, section_name: str, cycle: Sequence[Chord], minor: int
) -> None:
    """Feed the progression `cycle` to `decoder`, to condition its later choices."""
    position_count = 2 * min(max(len(cycle), 4), 8)
    for position in range(position_count):
        chord = cycle[position // 2 % len(cycle)]
        chord_index = score_layout.encode_chord(chord)
        if chord_index >= HOLD_CHORD:
            chord_index = score_layout.encode_chord(
                Chord(chord.root, "m" if chord.is_minor else "")
            )
        decoder.sample_value(
            _build_chord_query(section_name, minor, position, position_count),
            [HOLD_CHORD if position % 2 else chord_index],
        )


def _build_chord_query(
    section_name: str, minor: int, position: int, position_count: int
) -> PlannerQuery:
    section_index = SECTION_KINDS.index(section_name)
    return PlannerQuery(
        "chord",
        minor,
        section=section_index,
        position=position,
        remaining=position_count - position,
    )


def _score_progressions(
    chords: IntArray,
    log_probs: FloatArray,
    is_minor: bool,
    earlier_progressions: Sequence[IntArray],
) -> FloatArray:
    """Score `chords` [candidates, positions] by likelihood, variety and novelty."""
    roots, position_count = chords % 12, chords.shape[1]
    variety = np.array(
        [min(len(set(row)), 4 if position_count > 8 else 3) for row in roots.tolist()]
    )
    tonic_share = (roots == Key(0, is_minor).tonic).mean(axis=1)
    scores = (
        LOG_PROB_WEIGHT * np.minimum(log_probs / position_count, MAX_MEAN_LOG_PROB)
        + ROOT_VARIETY_WEIGHT * variety
        - (variety < 2)
        - TONIC_SHARE_PENALTY * (tonic_share - MAX_TONIC_SHARE).clip(0)
    )
    for earlier_chords in earlier_progressions:
        shared_length = min(position_count, earlier_chords.size)
        overlap = (roots[:, :shared_length] == earlier_chords.ravel()[:shared_length] % 12).mean(
            axis=1
        )
        scores -= THEME_OVERLAP_PENALTY * (overlap - MAX_THEME_OVERLAP).clip(0)
    return np.asarray(scores)


def add_final_cadence(
    chords: IntArray, groups: Sequence[int], minor: int, spec: GenerationSpec
) -> None:
    """End `chords` [measures, 2] in place with V-I, or with V if the piece loops."""
    bars = chords.reshape(-1, 2 * len(groups))
    if not spec.is_loop:
        bars[-1] = TONICS[minor][0]
    if len(bars) > 1:
        cadence_bar = bars[-1 if spec.is_loop else -2]
        predominant_roots = [chord % 12 for chord in PREDOMINANTS[minor]]
        dominant_start = (
            len(groups)
            if sum(groups) >= score_layout.MAX_MEASURE_STEPS
            and cadence_bar[0] % 12 in predominant_roots
            else 0
        )
        cadence_bar[dominant_start:] = DOMINANTS[minor][spec.is_bluesy]
