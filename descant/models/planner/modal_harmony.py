"""Progressions in the church modes, which the planner network does not know."""

import tomllib
from importlib.resources import files

import numpy as np

from descant.models.representation.quantized_score import encode_chord
from descant.score.chord_chart import parse_chart
from descant.score.piece import FloatArray, IntArray
from descant.score.theory import Chord, Key

_MODES = tomllib.loads((files("descant.models") / "data" / "modes.toml").read_text("utf-8"))
_PATTERN_BONUS = 2.0  # in logits of melody fit, for the progression's own chord
_RNG_STREAM = 8


def choose_modal_progression(
    key: Key, seed: int, theme_index: int, measures_per_bar: int, melody_fit: FloatArray | None
) -> IntArray:
    """Choose chord indices [measures, 2] on the white keys for a theme in the mode of `key`.

    With `melody_fit` [half measures, chords], a measure takes the triad that suits the melody.
    """
    white_key = key.transpose(-key.shift)
    themes = _MODES[key.mode]["themes"]
    first_theme = int(np.random.default_rng([seed, _RNG_STREAM]).integers(len(themes)))
    chart = parse_chart(themes[(first_theme + theme_index) % len(themes)], white_key)
    chords = np.repeat([encode_chord(bar[0]) for bar in chart], measures_per_bar)
    if melody_fit is not None:
        triads = np.array([encode_chord(white_key.build_triad(degree)) for degree in range(7)])
        logits = (melody_fit[::2] + melody_fit[1::2])[:, triads]
        logits += _PATTERN_BONUS * (np.resize(chords, len(logits))[:, None] == triads)
        chords = triads[logits.argmax(axis=1)]
    return np.stack([chords, chords], axis=1)


def get_modal_cadence_chord(key: Key) -> Chord:
    """Return the chord that leads to the tonic of `key`."""
    return Chord.from_numeral(_MODES[key.mode]["cadence"], key)
