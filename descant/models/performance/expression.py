"""Dynamics and timing: the energy curve, phrase arches, accents, looseness and strums."""

import numpy as np

from descant.models.arranger.energy import list_section_energies
from descant.models.arranger.grooves import GUITAR_PROGRAMS
from descant.models.plan import Plan
from descant.models.representation.quantized_score import (
    MAX_MEASURE_STEPS,
    MEASURE,
    MEDIAN_VELOCITY_CLASS,
    ONSET,
    PITCH,
    STEPS_PER_BEAT,
    VELOCITY,
    VELOCITY_STEP,
    Voice,
    get_mean_pitch,
)
from descant.models.roles import ROLE_CONFIGS
from descant.score.graph import PHRASE_BARS
from descant.score.piece import ROLES, FloatArray, IntArray

NEUTRAL_ENERGY = 0.55
VELOCITY_PER_ENERGY = 36
BAND_VELOCITIES_PER_ENERGY = 12, 32
#: By the class of the voice's velocity spread, of which 0 is unstated.
ACCENT_SCALES = 0.85, 0.45, 0.85, 1.15, 1.4
NOISE_VELOCITIES = 0, 0, 2, 4.5, 7
PHRASE_ARCH_VELOCITY = 1.7  # per class of the voice's velocity spread
MEAN_ARCH_HEIGHT = 0.6
VELOCITY_PER_SEMITONE = 0.5  # A melody is louder as it climbs.
CRESCENDO_MEASURES = 2
VELOCITY_RANGE = 20, 124
PULSE_VELOCITY = 100
STRUM_MILLISECONDS = 5  # from one string to the next
DELAY_GAMMA_SHAPE = 3
_TIMING_STREAM, _VELOCITY_STREAM, _RANGE_STREAM = 2, 13, 21


def compute_velocities(plan: Plan, voice: Voice) -> IntArray:
    """Compute the MIDI velocity of each note of `voice`."""
    score, rows, style = plan.score, voice.notes, plan.spec.style
    role, voice_index = ROLES[voice.role], score.voices.index(voice)
    positions = rows[:, MEASURE] + rows[:, ONSET] / score.measure_steps[rows[:, MEASURE]]
    accents = (rows[:, VELOCITY] - MEDIAN_VELOCITY_CLASS) * VELOCITY_STEP
    velocities = ACCENT_SCALES[voice.velocity_spread] * accents
    velocities += ROLE_CONFIGS[role].velocity + style.dynamic
    velocities += _choose_dynamic_range(plan) * (
        _interpolate_energy(plan, positions) - NEUTRAL_ENERGY
    )
    rng = np.random.default_rng([plan.spec.seed, _VELOCITY_STREAM, voice_index])
    noise = rng.normal(size=(PHRASE_BARS, MAX_MEASURE_STEPS))
    phrase_measures = _get_phrase_measures(plan, rows)
    noise_scale = NOISE_VELOCITIES[voice.velocity_spread]
    velocities += noise_scale * noise[phrase_measures, rows[:, ONSET]]
    if role != "drums":
        arch = np.sin(np.pi * (phrase_measures + positions % 1) / PHRASE_BARS) - MEAN_ARCH_HEIGHT
        velocities += PHRASE_ARCH_VELOCITY * voice.velocity_spread * arch
    if role == "melody":
        center = get_mean_pitch(voice.texture.max(axis=0))
        velocities += VELOCITY_PER_SEMITONE * (rows[:, PITCH] - center)
    if style.steady and voice_index == plan.pulse_voice_index:
        is_lowest = np.diff(positions, prepend=-1) > 0
        velocities[is_lowest & (rows[:, ONSET] % STEPS_PER_BEAT == 0)] = PULSE_VELOCITY
    return np.asarray(velocities.round().clip(*VELOCITY_RANGE), np.int64)


def _choose_dynamic_range(plan: Plan) -> float:
    """Choose the velocity per unit of energy. A band also has entries to show energy by."""
    spec = plan.spec
    if spec.sections or spec.energy is not None or spec.hit_seconds or not spec.style.band:
        return VELOCITY_PER_ENERGY
    return np.random.default_rng([spec.seed, _RANGE_STREAM]).uniform(*BAND_VELOCITIES_PER_ENERGY)


def _get_phrase_measures(plan: Plan, rows: IntArray) -> IntArray:
    section_starts = plan.score.section_bounds[plan.score.section_indices[rows[:, MEASURE]]]
    return np.asarray((rows[:, MEASURE] - section_starts) % PHRASE_BARS)


def _interpolate_energy(plan: Plan, positions: FloatArray) -> FloatArray:
    """Return the energy at `positions`, in measures, with a crescendo towards a louder section."""
    bounds, energies = plan.score.section_bounds, list_section_energies(plan)
    points = []
    for index, (start_energy, end_energy) in enumerate(energies):
        start, end = bounds[index : index + 2]
        next_energy = energies[index + 1][0] if index + 1 < len(energies) else end_energy
        points += [
            (start, start_energy),
            (max(end - CRESCENDO_MEASURES, (start + end) / 2), end_energy),
            (np.nextafter(end, 0), max(end_energy, (end_energy + next_energy) / 2)),
        ]
    return np.asarray(np.interp(positions, *zip(*points, strict=True)))


def compute_timing_offsets(plan: Plan, voice: Voice, step_ticks: int) -> IntArray:
    """Compute each note's delay in ticks.

    Delays repeat every phrase, so a theme returns unchanged. The final chord and a primer have
    none.
    """
    score, rows, style = plan.score, voice.notes, plan.spec.style
    if style.steady or not style.looseness:
        return np.zeros(len(rows), np.int64)
    voice_index = score.voices.index(voice)
    rng = np.random.default_rng([plan.spec.seed, _TIMING_STREAM, voice_index])
    delays = rng.gamma(DELAY_GAMMA_SHAPE, 1 / DELAY_GAMMA_SHAPE, (PHRASE_BARS, MAX_MEASURE_STEPS))
    mean_delay = style.looseness * ROLE_CONFIGS[ROLES[voice.role]].lag
    milliseconds = mean_delay * delays[_get_phrase_measures(plan, rows), rows[:, ONSET]]
    if plan.get_player(voice_index).program in GUITAR_PROGRAMS:
        milliseconds += STRUM_MILLISECONDS * _rank_strings(rows)
    ticks = milliseconds * step_ticks * STEPS_PER_BEAT * score.tempo / 60_000
    is_exact = rows[:, MEASURE] >= plan.final_measure
    if plan.spec.primer:
        is_exact |= rows[:, MEASURE] < score.section_bounds[1]
    return np.asarray(np.where(is_exact, 0, ticks.round().clip(max=step_ticks - 1)), np.int64)


def _rank_strings(rows: IntArray) -> IntArray:
    """Rank the notes of each chord as a strum meets them: down on the beat, and up off it."""
    times = rows[:, MEASURE] * MAX_MEASURE_STEPS + rows[:, ONSET]
    indices = np.arange(len(times))
    from_bottom = indices - np.searchsorted(times, times)
    from_top = np.searchsorted(times, times, "right") - 1 - indices
    return np.where(rows[:, ONSET] % STEPS_PER_BEAT == 0, from_bottom, from_top)
