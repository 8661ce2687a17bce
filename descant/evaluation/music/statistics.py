"""Statistics of an excerpt's harmony, groove, melody and repetition.

Chords are fitted here, apart from the analysis that training uses. A statistic of something
that an excerpt lacks, like drums, is left out.
"""

from collections.abc import Iterator, Sequence
from typing import SupportsFloat

import numpy as np
from scipy.stats import ks_2samp

from descant.evaluation.music.excerpts import (
    LENGTH,
    MEASURE,
    ONSET,
    PITCH,
    ROLE,
    VELOCITY,
    VOICE,
    Excerpt,
)
from descant.models.composer.segment import BASS, DRUMS, KICKS, MELODY, SNARES
from descant.models.representation.quantized_score import MAX_MEASURE_STEPS, STEPS_PER_BEAT
from descant.score.analysis.frames import count_coverage
from descant.score.piece import FloatArray, IntArray

type NamedValues = Iterator[tuple[str, SupportsFloat]]
_TRIADS = np.array(
    [np.roll(np.isin(range(12), (0, third, 7)), root) for third in (4, 3) for root in range(12)],
    float,
)
_SCALES = np.array(
    [np.roll(np.isin(range(12), (0, 2, 4, 5, 7, 9, 11)), tonic) for tonic in range(12)], float
)
FRAME_STEPS, CHORD_STEPS = 3, 2 * STEPS_PER_BEAT
MIN_NOTE_COUNT = 12
#: A gap is a breath if it is this many times the median gap, and this many steps.
_MIN_BREATH_RATIO, _MIN_BREATH_STEPS = 2.5, 15
_KIND_RADIX = 4096


def compute_statistics(excerpt: Excerpt) -> dict[str, float]:
    notes = excerpt.notes
    pitched, (melody, bass, drums) = (
        notes[notes[:, ROLE] != DRUMS],
        (_select_main_voice(notes, role) for role in (MELODY, BASS, DRUMS)),
    )
    if len(pitched) < MIN_NOTE_COUNT:
        return {}
    chords = fit_chords(excerpt, pitched)
    values = [
        *_compute_harmony_statistics(excerpt, pitched, chords),
        *_compute_rhythm_statistics(excerpt, pitched),
    ]
    if len(melody) >= MIN_NOTE_COUNT:
        values += [
            *compute_melody_statistics(excerpt, melody),
            *_compute_accompaniment_statistics(excerpt, melody, pitched, chords),
        ]
    if len(bass) >= MIN_NOTE_COUNT:
        values += _compute_bass_statistics(excerpt, bass, chords)
    if len(drums) >= MIN_NOTE_COUNT:
        values += _compute_drum_statistics(excerpt, drums, bass)
    return {name: float(value) for name, value in values}


def _select_main_voice(notes: IntArray, role: int) -> IntArray:
    """Select the notes of the voice of `role` that has the most."""
    role_notes = notes[notes[:, ROLE] == role]
    return np.asarray(
        role_notes[role_notes[:, VOICE] == np.bincount(role_notes[:, VOICE], minlength=1).argmax()]
    )


def find_melody(excerpt: Excerpt) -> IntArray | None:
    melody = _select_main_voice(excerpt.notes, MELODY)
    return melody if len(melody) >= MIN_NOTE_COUNT else None


def _compute_entropy(values: IntArray, weights: IntArray | None = None) -> float:
    shares = (counts := np.bincount(values - values.min(), weights))[counts > 0] / counts.sum()
    return float(-(shares * np.log2(shares)).sum())


def _build_piano_roll(excerpt: Excerpt, notes: IntArray, rows: IntArray, size: int) -> IntArray:
    start = excerpt.compute_start_steps(notes)
    end = np.maximum(start + notes[:, LENGTH], start + FRAME_STEPS)
    frames = -(-int(excerpt.times[-1]) // CHORD_STEPS) * CHORD_STEPS // FRAME_STEPS
    return count_coverage(start // FRAME_STEPS, end // FRAME_STEPS, rows, (frames, size))


def fit_chords(excerpt: Excerpt, pitched: IntArray) -> IntArray:
    """Fit a triad to every two beats of `pitched`: majors are 0 to 11, and minors follow."""
    chroma = _build_piano_roll(excerpt, pitched, pitched[:, PITCH] % 12, 12).reshape(
        -1, CHORD_STEPS // FRAME_STEPS, 12
    )
    return np.asarray((chroma.sum(axis=1) @ _TRIADS.T).argmax(axis=1))


def _compute_chord_tone_share(excerpt: Excerpt, notes: IntArray, chords: IntArray) -> float:
    fits = _TRIADS[chords[excerpt.compute_start_steps(notes) // CHORD_STEPS], notes[:, PITCH] % 12]
    return float(np.average(fits, weights=notes[:, LENGTH].clip(max=CHORD_STEPS)))


def hash_measures(notes: IntArray, pitches: IntArray | int) -> IntArray:
    """Hash the onsets and `pitches` of each non-empty measure."""
    note_hashes = (notes[:, ONSET] * 131 + pitches + 7) ** 3
    return np.bincount(notes[:, MEASURE], note_hashes)[np.unique(notes[:, MEASURE])].astype(
        np.int64
    )


def _compute_repeat_share(hashes: IntArray) -> float:
    return 1 - len(np.unique(hashes)) / max(len(hashes), 1)


def _split_voices(notes: IntArray) -> list[IntArray]:
    return [notes[notes[:, VOICE] == voice] for voice in np.unique(notes[:, VOICE])]


def _compute_self_similarity(
    excerpt: Excerpt, notes: IntArray, kinds: IntArray | int, lag: int
) -> float:
    """Compute the share of `notes` that recur with the same kind and onset `lag` measures later."""
    keys = np.unique(
        (notes[:, MEASURE] * MAX_MEASURE_STEPS + notes[:, ONSET]) * _KIND_RADIX + kinds
    )
    early = keys[keys < (len(excerpt.times) - 1 - lag) * MAX_MEASURE_STEPS * _KIND_RADIX]
    return float(
        np.isin(early + lag * MAX_MEASURE_STEPS * _KIND_RADIX, keys).sum() / max(len(early), 1)
    )


def _compute_harmony_statistics(
    excerpt: Excerpt, pitched: IntArray, chords: IntArray
) -> NamedValues:
    pitch, length = pitched[:, PITCH], pitched[:, LENGTH]
    classes = np.bincount(pitch % 12, length, 12)
    roll = _build_piano_roll(excerpt, pitched, pitch, 128) > 0
    roll = roll[roll.any(axis=1)]
    yield "pitch class entropy", _compute_entropy(pitch % 12, length)
    yield "notes in the scale", (_SCALES @ classes).max() / classes.sum()
    yield "notes in the chord", _compute_chord_tone_share(excerpt, pitched, chords)
    yield "chord changes", np.mean(np.diff(chords, append=chords[-1]) != 0)
    yield "chord entropy", _compute_entropy(chords)
    yield (
        "semitone clashes",
        np.mean((roll[:, 1:] & roll[:, :-1]).any(1) | (roll[:, 13:] & roll[:, :-13]).any(1)),
    )
    yield "notes sounding", roll.sum(axis=1).mean()
    yield "pitch spread", pitch.std()
    yield "mean pitch", pitch.mean()
    if len(voices := _split_voices(pitched)) > 1:
        keys = excerpt.compute_start_steps(pitched) * 128 + pitch
        yield "unison doubling", _compute_repeat_share(keys)
        yield (
            "register spacing",
            np.diff(np.sort([voice[:, PITCH].mean() for voice in voices])).mean(),
        )


def _compute_rhythm_statistics(excerpt: Excerpt, pitched: IntArray) -> NamedValues:
    beats, starts = excerpt.times[-1] / STEPS_PER_BEAT, excerpt.compute_start_steps(pitched)
    attacks = np.unique(pitched[:, VOICE] << 20 | starts) & 0xFFFFF
    counts = np.bincount(pitched[:, MEASURE], minlength=len(excerpt.times) - 1)
    yield "notes a beat", len(pitched) / beats
    yield "onsets a beat", len(np.unique(starts)) / beats
    yield "onsets off the beat", np.mean(attacks % STEPS_PER_BEAT != 0)
    yield "onset entropy", _compute_entropy(pitched[:, ONSET])
    yield "note length", np.log2(pitched[:, LENGTH]).mean()
    yield "velocity spread", np.mean([voice[:, VELOCITY].std() for voice in _split_voices(pitched)])
    yield "swing in density", counts.std() / counts.mean()
    yield (
        "rhythm kept a bar later",
        _compute_self_similarity(excerpt, pitched, pitched[:, VOICE], 1),
    )
    kinds = pitched[:, VOICE] * 128 + pitched[:, PITCH]
    yield (
        "notes kept 4 or 8 bars later",
        max(_compute_self_similarity(excerpt, pitched, kinds, lag) for lag in (4, 8)),
    )
    yield "whole bars repeated", _compute_repeat_share(hash_measures(pitched, kinds))
    if len(backing := pitched[pitched[:, ROLE] > DRUMS]):
        yield (
            "backing bars repeated",
            np.mean(
                [
                    _compute_repeat_share(hash_measures(voice, voice[:, PITCH]))
                    for voice in _split_voices(backing)
                ]
            ),
        )


def compute_melody_statistics(excerpt: Excerpt, melody: IntArray) -> NamedValues:
    """Compute the statistics that depend on `melody` alone."""
    pitch, starts, measures = (
        melody[:, PITCH],
        excerpt.compute_start_steps(melody),
        np.unique(melody[:, MEASURE]),
    )
    moves, gaps = np.diff(pitch), np.diff(starts).clip(1)
    leaps, turns = np.abs(moves), np.sign(moves[moves != 0])
    yield (
        "melody notes a beat",
        len(melody) / np.diff(excerpt.times)[measures].sum() * STEPS_PER_BEAT,
    )
    yield "melody range", np.ptp(pitch)
    yield "melody pitch entropy", _compute_entropy(pitch)
    yield "melody repeats a note", np.mean(leaps == 0)
    yield "melody steps", np.mean((leaps > 0) & (leaps <= 2))
    yield "melody leaps", np.mean(leaps > 4)
    yield "melody turns", np.sum(np.diff(turns) != 0) / max(len(turns) - 1, 1)
    yield "melody rhythm entropy", _compute_entropy(gaps.clip(max=MAX_MEASURE_STEPS))
    yield "melody off the beat", np.mean(starts % STEPS_PER_BEAT != 0)
    yield (
        "melody breaths",
        np.sum(gaps >= max(_MIN_BREATH_RATIO * np.median(gaps), _MIN_BREATH_STEPS)) / len(measures),
    )
    yield "melody rests", 1 - np.minimum(melody[:-1, LENGTH], gaps).sum() / gaps.sum()
    yield "melody bars repeated", _compute_repeat_share(hash_measures(melody, pitch))
    yield "melody rhythms repeated", _compute_repeat_share(hash_measures(melody, 0))
    yield (
        "melody motifs repeated",
        _compute_repeat_share(moves[:-2] * 65536 + moves[1:-1] * 256 + moves[2:]),
    )


def _compute_accompaniment_statistics(
    excerpt: Excerpt, melody: IntArray, pitched: IntArray, chords: IntArray
) -> NamedValues:
    yield "melody in the chord", _compute_chord_tone_share(excerpt, melody, chords)
    if len(backing := pitched[pitched[:, ROLE] > DRUMS]):
        yield "melody above backing", melody[:, PITCH].mean() - backing[:, PITCH].mean()


def _compute_bass_statistics(excerpt: Excerpt, bass: IntArray, chords: IntArray) -> NamedValues:
    roots = chords[excerpt.compute_start_steps(bass) // CHORD_STEPS] % 12
    yield "bass notes a bar", len(bass) / len(np.unique(bass[:, MEASURE]))
    yield "bass on the root", np.average(bass[:, PITCH] % 12 == roots, weights=bass[:, LENGTH])
    yield "bass interval", np.abs(np.diff(bass[:, PITCH])).mean()
    yield "bass rhythms repeated", _compute_repeat_share(hash_measures(bass, 0))


def _compute_drum_statistics(excerpt: Excerpt, drums: IntArray, bass: IntArray) -> NamedValues:
    keys, starts = drums[:, PITCH], excerpt.compute_start_steps(drums)
    yield "drum hits a bar", len(drums) / len(np.unique(drums[:, MEASURE]))
    yield "drum sounds", _compute_entropy(keys)
    yield "drum bars repeated", _compute_repeat_share(hash_measures(drums, keys))
    yield "drum groove kept", _compute_self_similarity(excerpt, drums, keys, 2)
    if len(snares := drums[np.isin(keys, SNARES), ONSET]):
        yield "drum backbeat", np.mean(snares % CHORD_STEPS == STEPS_PER_BEAT)
    if len(bass) and len(kicks := starts[np.isin(keys, KICKS)]):
        yield "drum kick with the bass", np.isin(kicks, excerpt.compute_start_steps(bass)).mean()


def build_table(rows: Sequence[dict[str, float]], names: list[str]) -> FloatArray:
    """Build an array [rows, names], with NaN for missing values."""
    return np.array([[row.get(name, np.nan) for name in names] for row in rows]).reshape(
        -1, len(names)
    )


def compare_columns(
    table: FloatArray, real_table: FloatArray, names: list[str]
) -> dict[str, float]:
    """Compute one minus the Kolmogorov-Smirnov distance for each column that both have."""
    likeness = {}
    for name, *columns in zip(names, table.T, real_table.T, strict=True):
        values, real_values = (column[np.isfinite(column)] for column in columns)
        if len(values) > 1 and len(real_values) > 1:
            likeness[name] = 1 - float(ks_2samp(values, real_values, method="asymp").statistic)
    return likeness
