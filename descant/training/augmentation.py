"""Data augmentation: vary what a network could memorize a song by, and what the corpus lacks."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from descant.models.composer.segment import BASS, DRUMS, KICKS, MELODY, SNARES
from descant.models.representation.quantized_score import (
    CHORD_BITS,
    LENGTH,
    LENGTH_CLASS_STEPS,
    MAX_MEASURE_BEATS,
    MAX_MEASURE_STEPS,
    MEASURE,
    MEDIAN_VELOCITY_CLASS,
    NO_CHORD,
    ONSET,
    PEDAL,
    PITCH,
    REGISTER,
    STEPS_PER_BEAT,
    TEXTURE_EDGES,
    VELOCITY,
    QuantizedScore,
    Voice,
)
from descant.score.piece import ROLES, IntArray

_HARMONY = ROLES.index("harmony")
_MAX_TEMPO_CHANGE = 0.1
_WALTZ_TO_FIVE_PROBABILITY, _OTHER_TO_FIVE_PROBABILITY = 0.1, 0.01
_GUITAR_PROBABILITY, _MAX_GUITAR_VOICES, _MAX_GUITAR_CHORD_NOTES = 0.08, 4, 3
_GUITAR_PROGRAMS, _MIN_GUITAR_PITCH, _MAX_GUITAR_PITCH = (24, 25), 40, 76
_QUARTET_PROGRAMS = [40, 40, 41, 42]
#: Programs that requests give the melody more often than the corpus does.
_LEAD_PROGRAMS = (
    0, 0, 4, 10, 11, 21, 22, 24, 25, 26, 27, 30, 40, 40, 42, 46, 53, 56, 60, 65, 66, 68, 71, 73, 80,
    81,
)  # fmt: skip
_NEW_LEAD_PROBABILITY = 0.4
#: A melody moves an octave toward this pitch, around which requests put it.
_OCTAVE_SHIFT_PROBABILITY, _CENTRAL_MELODY_PITCH = 0.25, 69
_REGISTER_CLASSES_PER_OCTAVE = 4
_BACKING_PROBABILITY, _MAX_SILENT_VOICES = 0.75, 4
_BASS_OCTAVE_PITCH, _CHORD_OCTAVE_PITCH = 36, 60
_CHORD_TONES = (np.array(CHORD_BITS)[:, None] >> np.arange(12) & 1).astype(bool)


def augment_score(score: QuantizedScore, voice_index: int, rng: Generator) -> QuantizedScore:
    """Return a random variant of `score` for an example from `voice_index`, which stays valid.

    Only that voice's texture is updated, as an example has no other's.
    """
    tempo = score.tempo * (1 + _MAX_TEMPO_CHANGE * (2 * rng.random() - 1))
    score = replace(score, tempo=tempo, voices=list(score.voices))
    is_waltz = score.measure_steps[len(score.measure_steps) // 2] == 3 * STEPS_PER_BEAT
    if rng.random() < (_WALTZ_TO_FIVE_PROBABILITY if is_waltz else _OTHER_TO_FIVE_PROBABILITY):
        score = _update_texture(convert_to_five_four(score), voice_index)
    if sorted(voice.program for voice in score.voices) == _QUARTET_PROGRAMS:
        score.voices = list(map(_assign_quartet_role, score.voices))
    is_chamber = len(score.voices) <= _MAX_GUITAR_VOICES and all(
        voice.role != DRUMS for voice in score.voices
    )
    voice = score.voices[voice_index]
    if voice.role == MELODY and len(voice.notes):
        score.voices[voice_index] = _vary_melody(voice, rng)
    elif is_chamber and rng.random() < _GUITAR_PROBABILITY:
        program = _GUITAR_PROGRAMS[rng.integers(len(_GUITAR_PROGRAMS))]
        score = _update_texture(arrange_for_guitar(score, program), voice_index)
    if score.is_fragment and voice.role == MELODY and rng.random() < _BACKING_PROBABILITY:
        score.voices += build_backing_voices(score, rng)
    return score


def _update_texture(score: QuantizedScore, voice_index: int) -> QuantizedScore:
    voice = score.voices[voice_index]
    voice.texture = score.compute_textures(voice)
    return score


def _assign_quartet_role(voice: Voice) -> Voice:
    """Analysis finds three counter-melodies; the planner asks for inner parts and a bass."""
    if voice.role == MELODY:
        return voice
    return replace(voice, role=BASS if voice.program == _QUARTET_PROGRAMS[-1] else _HARMONY)


def _vary_melody(voice: Voice, rng: Generator) -> Voice:
    if rng.random() < _NEW_LEAD_PROBABILITY:
        voice = replace(voice, program=_LEAD_PROGRAMS[rng.integers(len(_LEAD_PROGRAMS))])
    if rng.random() < _OCTAVE_SHIFT_PROBABILITY:
        octaves = 1 if voice.notes[:, PITCH].mean() < _CENTRAL_MELODY_PITCH else -1
        voice = replace(voice, notes=voice.notes.copy(), texture=voice.texture.copy())
        voice.notes[:, PITCH] += 12 * octaves
        registers = voice.texture[:, REGISTER]
        registers[registers > 0] = np.clip(
            registers[registers > 0] + _REGISTER_CLASSES_PER_OCTAVE * octaves,
            1,
            len(TEXTURE_EDGES["register"]) + 1,
        )
    return voice


def build_backing_voices(score: QuantizedScore, rng: Generator) -> list[Voice]:
    """Build a plain bass, drums and chords for `score`, as context only.

    Without them a network would tie what it learns from lead sheets to there being no band.
    """
    measures, beats = np.nonzero(
        (np.arange(MAX_MEASURE_BEATS) * STEPS_PER_BEAT < score.measure_steps[:, None])
        & (score.chords != NO_CHORD)
    )
    chords = score.chords[measures, beats]

    def build_voice(role: int, rows: IntArray, pitches: IntArray, beat_count: int) -> Voice:
        notes = np.zeros((len(rows), PEDAL + 1), np.int64)
        notes[:, MEASURE] = measures[rows]
        notes[:, ONSET] = beats[rows] * STEPS_PER_BEAT
        notes[:, PITCH] = pitches
        notes[:, LENGTH] = LENGTH_CLASS_STEPS.searchsorted(beat_count * STEPS_PER_BEAT)
        notes[:, VELOCITY] = MEDIAN_VELOCITY_CLASS
        texture = np.zeros((len(score.section_names), len(TEXTURE_EDGES)), np.int64)
        return Voice(role, 0, 0, texture, notes)

    bass_period, chord_period = rng.integers(1, 3, 2).tolist()
    bass_rows = np.flatnonzero(beats % bass_period == 0)
    chord_rows, pitch_classes = np.nonzero(
        _CHORD_TONES[chords] & (beats % chord_period == 0)[:, None]
    )
    all_rows = np.arange(len(beats))
    return [
        build_voice(BASS, bass_rows, _BASS_OCTAVE_PITCH + chords[bass_rows] % 12, bass_period),
        build_voice(DRUMS, all_rows, np.where(beats % 2, SNARES[1], KICKS[1]), 0),
        build_voice(_HARMONY, chord_rows, _CHORD_OCTAVE_PITCH + pitch_classes, chord_period),
        # The number of voices is an input too.
        *[build_voice(_HARMONY, all_rows[:0], all_rows[:0], 0)] * rng.integers(_MAX_SILENT_VOICES),
    ]


def convert_to_five_four(score: QuantizedScore) -> QuantizedScore:
    """Cut `score`'s measures to bars of 3 + 2 beats. Real ones are too rare to learn from."""
    section_starts = score.section_bounds[score.section_indices]
    beat_groups = (np.arange(len(score.measure_steps)) - section_starts) % 2
    steps = np.minimum(score.measure_steps, STEPS_PER_BEAT * (3 - beat_groups))
    last_beats = np.minimum(np.arange(MAX_MEASURE_BEATS), (steps[:, None] - 1) // STEPS_PER_BEAT)
    chords = np.take_along_axis(score.chords, last_beats, 1)
    converted = replace(
        score, measure_steps=steps, beat_groups=beat_groups, chords=chords, voices=[]
    )
    for voice in score.voices:
        notes = voice.notes[voice.notes[:, ONSET] < steps[voice.notes[:, MEASURE]]]
        max_lengths = LENGTH_CLASS_STEPS.searchsorted(steps[notes[:, MEASURE]] - notes[:, ONSET])
        notes[:, LENGTH] = np.minimum(notes[:, LENGTH], max_lengths)
        converted.voices.append(replace(voice, notes=notes))
    return converted


def arrange_for_guitar(score: QuantizedScore, program: int) -> QuantizedScore:
    """Give every voice of `score` the guitar `program`, folding and thinning the accompaniment."""
    voices = []
    for voice in score.voices:
        notes = voice.notes.copy()
        if voice.role != MELODY:
            pitch = notes[:, PITCH]
            octaves_up = (-((pitch - _MIN_GUITAR_PITCH) // 12)).clip(0)
            octaves_down = (-((_MAX_GUITAR_PITCH - pitch) // 12)).clip(0)
            pitch += 12 * (octaves_up - octaves_down)
            times = notes[:, MEASURE].astype(np.int64) * MAX_MEASURE_STEPS + notes[:, ONSET]
            unique_rows = np.unique(times * 128 + pitch, return_index=True)[1]
            times = times[unique_rows]
            lower_note_counts = np.arange(len(times)) - np.searchsorted(times, times)
            notes = notes[unique_rows[lower_note_counts < _MAX_GUITAR_CHORD_NOTES]]
        notes[:, PEDAL] = 0
        voices.append(replace(voice, notes=notes, program=program))
    return replace(score, voices=voices)
