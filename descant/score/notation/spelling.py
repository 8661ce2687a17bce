"""Pitch spelling from the key, the chord and the voice leading, and the staff position of drums."""

import tomllib
from importlib.resources import files
from typing import NamedTuple

from descant.score.theory import Chord, Key

_LETTERS_BY_FIFTHS = "FCGDAEB"
#: Fifths above a chord's root, by semitones above it.
_INTERVAL_FIFTHS = (0, -5, 2, -3, 4, -1, -6, 1, 8, 3, -2, 5)
#: A chromatic note is spelled from F flat to B sharp, as fifths above C.
_MIN_FIFTHS, _MAX_FIFTHS = -8, 12
#: A leading note may also be F, C or G double sharp.
_MAX_LEADING_NOTE_FIFTHS = 15
#: A diatonic semitone is five fifths.
_SEMITONE_FIFTHS = 5
_KIT = tomllib.loads((files("descant.score") / "data" / "kit.toml").read_text("utf-8"))


class SpelledPitch(NamedTuple):
    step: str
    alter: int
    octave: int


class DrumNotation(NamedTuple):
    name: str
    position: str  # on a treble staff, such as "C5"
    head: str


def spell_pitch(pitch: int, key: Key, chord: Chord | None, resolution: int = 0) -> SpelledPitch:
    """Spell `pitch` as `key` does, else as `chord` does, else by its `resolution`.

    `resolution` is 1 or -1 if the voice continues a semitone up or down, and otherwise 0.
    """
    fifths = _compute_fifths(pitch, key.sharps - 3)
    flattest = key.sharps - (3 if key.is_minor else 5)
    is_leading_note = key.is_minor and (pitch + 1) % 12 == key.tonic
    if key.contains(pitch):
        pass
    elif chord and pitch % 12 in chord.pitch_classes and not is_leading_note:
        in_chord = (
            _compute_fifths(chord.root, flattest) + _INTERVAL_FIFTHS[(pitch - chord.root) % 12]
        )
        if _MIN_FIFTHS <= in_chord <= _MAX_FIFTHS:
            fifths = in_chord
    elif resolution > 0 or is_leading_note:
        below_target = _compute_fifths(pitch + 1, key.sharps - 1) + _SEMITONE_FIFTHS
        if below_target <= _MAX_LEADING_NOTE_FIFTHS:
            fifths = below_target
    elif resolution < 0:
        fifths = _compute_fifths(pitch, max(flattest, _MIN_FIFTHS))
    alter, letter_index = divmod(fifths + 1, 7)
    return SpelledPitch(_LETTERS_BY_FIFTHS[letter_index], alter, (pitch - alter) // 12 - 1)


def _compute_fifths(pitch: int, flattest: int) -> int:
    """Return the fifths from C to `pitch`, within the twelve that start at `flattest`."""
    return (7 * pitch - flattest) % 12 + flattest


def get_signature_alter(step: str, key: Key) -> int:
    """Return the semitones by which the signature of `key` alters the letter `step`."""
    return (key.sharps - _LETTERS_BY_FIFTHS.index(step) + 6) // 7


def get_drum_notation(pitch: int) -> DrumNotation:
    return DrumNotation(*_KIT.get(str(pitch), (f"percussion {pitch}", "B4", "diamond")))
