"""Key estimation from pitch profiles, scale fit and tonic chords.

The weights were tuned on POP909's odd-numbered songs.
"""

import numpy as np
from numpy.typing import ArrayLike

from descant.score.analysis.chords import CHORD_TONES, CHORD_VOCABULARY, NO_CHORD
from descant.score.analysis.frames import BeatFrames
from descant.score.piece import FloatArray, IntArray
from descant.score.theory import Key

KEYS = tuple(Key.from_tonic(tonic, is_minor) for is_minor in (False, True) for tonic in range(12))

# Probe-tone ratings of Krumhansl and Kessler (1982), from the tonic up.
_MAJOR_PROFILE = (6.35, 2.23, 3.48, 2.33, 4.38, 4.09, 2.52, 5.19, 2.39, 3.66, 2.29, 2.88)
_MINOR_PROFILE = (6.33, 2.68, 3.52, 5.38, 2.60, 3.53, 2.54, 4.75, 3.98, 2.69, 3.34, 3.17)
_PROFILES = np.array(
    [np.roll(_MINOR_PROFILE if key.is_minor else _MAJOR_PROFILE, key.tonic) for key in KEYS]
)
#: [keys, 12]: each pitch class's membership of the scale. A minor key's leading note counts half.
_SCALES = np.array([
    np.roll([1, 0, 1, 0, 1, 1, 0, 1, 0.5 if key.is_minor else 0, 1, 0, 1], key.shift)
    for key in KEYS
])  # fmt: skip
#: [keys, chords]
_IS_TONIC_CHORD = np.array([
    [
        chord.root == key.tonic and tones[(key.tonic + (3 if key.is_minor else 4)) % 12]
        for chord, tones in zip(CHORD_VOCABULARY, CHORD_TONES, strict=True)
    ]
    for key in KEYS
])  # fmt: skip
_MELODY_PROFILE_WEIGHT, _SCALE_WEIGHT, _TONIC_CHORD_WEIGHT = 0.3, 4.2, 0.5
_FIRST_CHORD_BONUS, _LAST_CHORD_BONUS = 0.09, 0.06
#: Sequencers write C major by default and seldom set the minor flag, so these bonuses differ.
_MINOR_SIGNATURE_BONUS, _MAJOR_SIGNATURE_BONUS = 0.6, 0.15


def correlate_key_profiles(histogram: ArrayLike) -> FloatArray:
    """Correlate the pitch-class `histogram` [..., 12] with the profile of each of `KEYS`."""

    def standardize_rows(rows: FloatArray) -> FloatArray:
        rows = rows - rows.mean(axis=-1, keepdims=True)
        return np.asarray(rows / (np.linalg.norm(rows, axis=-1, keepdims=True) + 1e-9))

    return standardize_rows(np.asarray(histogram, dtype=float)) @ standardize_rows(_PROFILES).T


def score_scale_fit(histogram: FloatArray) -> FloatArray:
    """Compute the share of `histogram` [..., 12] that is in the scale of each of `KEYS`."""
    return np.asarray(histogram / (histogram.sum(axis=-1, keepdims=True) + 1e-9) @ _SCALES.T)


def estimate_key(frames: BeatFrames, chords: IntArray, key_signature: Key | None = None) -> Key:
    """Estimate the key. `key_signature` decides between close scores, but the notes overrule it."""
    histogram = (frames.accompaniment + frames.melody).sum(axis=0)
    chords = chords[chords != NO_CHORD]
    if not len(chords):
        return key_signature or KEYS[0]
    scores = correlate_key_profiles(histogram)
    scores += _MELODY_PROFILE_WEIGHT * correlate_key_profiles(frames.melody.sum(axis=0))
    scores += _SCALE_WEIGHT * score_scale_fit(histogram)
    scores += _TONIC_CHORD_WEIGHT * _IS_TONIC_CHORD[:, chords].mean(axis=1)
    scores += _LAST_CHORD_BONUS * _IS_TONIC_CHORD[:, chords[-1]]
    scores += _FIRST_CHORD_BONUS * _IS_TONIC_CHORD[:, chords[0]]
    if key_signature is not None:
        index = KEYS.index(Key.from_tonic(key_signature.tonic, key_signature.is_minor))
        if scores[index] + _get_signature_bonus(key_signature) >= scores.max():
            return key_signature
    return KEYS[int(scores.argmax())]


def _get_signature_bonus(key_signature: Key) -> float:
    if key_signature.is_minor:
        return _MINOR_SIGNATURE_BONUS
    return _MAJOR_SIGNATURE_BONUS if key_signature.sharps else 0.0
