"""Pitches and melodies typed as note names, such as "E4 G4 A4:2". Middle C is C4."""

import re
from fractions import Fraction

from descant.errors import DescantError
from descant.score.notation.fragment import Fragment, FragmentNote
from descant.score.notation.spelling import spell_pitch
from descant.score.theory import Key, Meter

LETTER_PITCH_CLASSES = {"C": 0, "D": 2, "E": 4, "F": 5, "G": 7, "A": 9, "B": 11}
DEFAULT_CENTER_PITCH = 67
_ACCIDENTALS = {"": 0, "#": 1, "♯": 1, "##": 2, "b": -1, "♭": -1, "bb": -2}
_NAME = r"([A-Ga-g])(##|bb|[#♯b♭]?)(-1|\d)?"
_ITEM = re.compile(
    rf"(?P<pitches>r|rest|{_NAME}(?:\+{_NAME})*)(?::(?P<beats>\d{{1,3}}(?:\.\d{{1,4}}|/[1-9]\d?)?))?"
)


def parse_pitch(text: str, near_pitch: int = DEFAULT_CENTER_PITCH) -> int:
    """Parse "F#4" or a MIDI note number. A bare "F#" takes the octave nearest `near_pitch`."""
    compact = re.sub(r"[ -]?flat ?", "b", re.sub(r"[ -]?sharp ?", "#", text.strip()))
    if re.fullmatch(r"[0-9]{1,4}", compact):
        pitch = int(compact)
    elif match := re.fullmatch(_NAME, compact):
        pitch = LETTER_PITCH_CLASSES[match[1].upper()] + _ACCIDENTALS[match[2]]
        if match[3]:
            pitch += 12 * (int(match[3]) + 1)
        else:
            pitch = near_pitch + (pitch - near_pitch + 6) % 12 - 6
    else:
        raise DescantError(f"{text[:40]!r} is not a pitch; expected a name like F#4, or 0 to 127.")
    if not 0 <= pitch <= 127:
        raise DescantError(f"The pitch {text!r} is outside MIDI's range, C-1 to G9.")
    return pitch


def format_pitch(pitch: int, key: Key) -> str:
    """Format `pitch` like "F#4", spelled for `key`."""
    step, alter, octave = spell_pitch(pitch, key, None)
    return f"{step}{'#' * alter}{'b' * -alter}{octave}"


def _split_bars(text: str) -> list[list[str]]:
    bars = (re.split(r"[\s;]+|,(?=\s*[A-Gr])|-(?!1)", bar) for bar in text.split("|"))
    return [items for bar in bars if (items := [item for item in bar if item])]


def is_note_names(text: str) -> bool:
    """Return whether every item of `text` is a note name or a rest."""
    bars = _split_bars(text)
    return bool(bars) and all(_ITEM.fullmatch(item) for bar in bars for item in bar)


def parse_note_names(text: str, meter: Meter, center_pitch: int) -> Fragment:
    """Parse `text`, which `is_note_names`. A note lasts one beat, or the beats after its colon.

    Between bar lines, too many notes are halved until they fit, and the last fills the bar.
    """
    notes: list[FragmentNote] = []
    time, previous_pitch = Fraction(0), center_pitch
    for bar in _split_bars(text):
        items = [match for item in bar if (match := _ITEM.fullmatch(item))]
        durations = [Fraction(item["beats"] or 1) * meter.quarters_per_beat for item in items]
        if not all(durations):
            raise DescantError(f"A note in {' '.join(bar)[:40]!r} lasts 0 beats.")
        if "|" in text:
            while sum(durations) > meter.quarters_per_bar:
                durations = [duration / 2 for duration in durations]
            durations[-1] += meter.quarters_per_bar - sum(durations)
        for item, duration in zip(items, durations, strict=True):
            if item["pitches"] not in ("r", "rest"):
                for name in item["pitches"].split("+"):
                    previous_pitch = parse_pitch(name, previous_pitch)
                    notes.append(FragmentNote(time, previous_pitch, duration))
            time += duration
    return Fragment(tuple(sorted(notes)), time)
