"""Apply the keys, tempos and drums that a request excludes to a generation spec."""

from dataclasses import replace
from math import inf

from numpy.random import Generator

from descant.models.generation_spec import MAX_TEMPO, MIN_TEMPO, GenerationSpec
from descant.models.presets import StylePreset
from descant.score.analysis.key import KEYS
from descant.score.drum_names import get_drum_names
from descant.score.instruments import DRUM_KIT_PROGRAM
from descant.score.lines import DRUM_PITCHES
from descant.tools.generate.feedback import Feedback
from descant.tools.text_arguments import Exclusions

_TEMPO_MARGIN = 0.08  # how far a tempo keeps from one that is ruled out
_MIN_TEMPO_RANGE = 4
_MAX_ACCIDENTALS = 4
#: Where the composer strikes a piece of the kit regardless.
_UNAVOIDABLE_DRUM_USES = {
    **dict.fromkeys(
        ("crash", "cymbals"), "a stroke still marks the ending, and may open a section"
    ),
    "ride": "a gentle piece still ends on it",
    "kick": "it still marks the ending, and the beat of a dance or a cadence",
}


def apply_exclusions(
    spec: GenerationSpec, exclusions: Exclusions, rng: Generator, feedback: Feedback
) -> GenerationSpec:
    style, key = spec.style, spec.key
    if exclusions.keys and key is None:
        excluded_keys = {(candidate.tonic, candidate.is_minor) for candidate in exclusions.keys}
        keys = [
            candidate
            for candidate in KEYS
            if (candidate.tonic, candidate.is_minor) not in excluded_keys
        ]
        is_minor = style.mode == "minor"
        preferred_keys = [
            candidate
            for candidate in keys
            if abs(candidate.sharps) <= _MAX_ACCIDENTALS and candidate.is_minor == is_minor
        ]
        if spec.chords or not keys:
            feedback.add_unmet(
                "another key", "The chords set the key, even if it is one that you ruled out."
            )
        else:
            key = (preferred_keys or keys)[rng.integers(len(preferred_keys or keys))]
    for tempo in exclusions.tempos:
        style = replace(style, tempo=_exclude_tempo(style, tempo))
    if DRUM_KIT_PROGRAM not in spec.banned_programs and (
        spec.fill_lineup or any(instrument.kind == "drums" for instrument in spec.instruments)
    ):
        for name in exclusions.drums:
            drum_biases = {
                str(pitch): -inf for drum in get_drum_names(name) for pitch in DRUM_PITCHES[drum]
            }
            style = replace(style, kit=style.kit | drum_biases)
            if name in _UNAVOIDABLE_DRUM_USES:
                feedback.add_unmet(
                    f"no {name}",
                    f"I cannot take out the {name} altogether: {_UNAVOIDABLE_DRUM_USES[name]}.",
                )
    return replace(spec, style=style, key=key)


def _exclude_tempo(style: StylePreset, tempo: int) -> tuple[float, float]:
    """Return the larger part of the style's range to one side of `tempo`, or a range near it."""
    slowest, fastest = style.tempo
    below, above = tempo * (1 - _TEMPO_MARGIN), tempo * (1 + _TEMPO_MARGIN)
    if below - slowest > fastest - above:
        return max(min(slowest, below - _MIN_TEMPO_RANGE), MIN_TEMPO), min(fastest, below)
    return max(slowest, above), min(max(fastest, above + _MIN_TEMPO_RANGE), MAX_TEMPO)
