"""Exact parsers for the numbers in a slot: lengths, tempos, intervals, counts and levels."""

import re
from dataclasses import dataclass

from descant.nlu.errors import build_parse_error
from descant.nlu.measures import parse_measures
from descant.nlu.numbers import convert_number_words
from descant.nlu.scanner import TextScanner
from descant.nlu.spelling import correct_spelling

SMALL_AMOUNT = 0.4
LARGE_AMOUNT = 1.5
NUMBER = r"\d{1,9}(?:\.\d{1,9})?"
_SEMITONES = {
    "semitone": 1, "semi": 1, "st": 1, "fret": 1, "half step": 1, "half tone": 1, "minor second": 1,
    "tone": 2, "step": 2, "whole step": 2, "whole tone": 2, "full step": 2, "full tone": 2,
    "major second": 2, "second": 2, "third": 3, "minor third": 3, "major third": 4, "fourth": 5,
    "tritone": 6, "fifth": 7, "minor sixth": 8, "sixth": 9, "minor seventh": 10,
    "major seventh": 11, "octave": 12,
}  # fmt: skip
_SCALE_STEPS = {
    "unison": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "sixth": 6, "octave": 8,
    "tenth": 10,
}  # fmt: skip
_INTERVAL_ABBREVIATIONS = {"3rd": "third", "4th": "fourth", "5th": "fifth", "6th": "sixth"}
_DYNAMICS = {
    "ppp": 20, "pp": 36, "pianissimo": 36, "p": 50, "piano": 50, "mp": 64, "mezzo piano": 64,
    "mf": 80, "mezzo forte": 80, "f": 96, "forte": 96, "ff": 112, "fortissimo": 112, "fff": 124,
}  # fmt: skip
_LEVEL_WORDS = {"zero": 0.0, "half": 0.5, "full": 1.0, "max": 1.0}
_FRACTION_WORDS = {
    r"\bhalf(?: of)?(?: an?)?(?= (?:sec|beat))": "0.5",
    r"\b(?:a )?quarter(?: of)?(?: an?)?(?= (?:sec|beat))": "0.25",
    r"\ba (?:split|moment\b)(?: second)?": "0.3 seconds",
    r"\ban?(?: (?:full|whole|single))?(?= (?:sec|beat|bar|measure))": "1",
}
_SMALL_DEGREE = (
    r"bit|little|slight|touch|tad|somewhat|hair|notch|smidge|subtl|tweak|light|small|variation"
    r"|[1-3] ?db|\b[12]0 ?%"
)
_LARGE_DEGREE = r"much|lots?\b|way|far|loads|signif|consid|complet|total|scratch|radic|[6-9] ?db"
_DOWNWARD = r"\b(?:down|below|lower|under\w*|beneath|sub|8vb)\b|(?<!\w)[-−]\s?\d"
#: The energies at the two ends of a build or a wind-down.
LOW_ENERGY = 0.15
HIGH_ENERGY = 0.95


@dataclass(frozen=True)
class Length:
    """A length in exactly one unit."""

    bars: int | None = None
    seconds: float | None = None
    beats: float | None = None


def normalize_slot(text: str) -> str:
    """Return `text` in lower case, with typos corrected and numbers in digits."""
    return convert_number_words(correct_spelling(text)).lower().strip(" ,.;:!?")


def parse_degree(text: str) -> float:
    """Parse "a bit" or "much" as a factor; it is 1 for any other `text`."""
    if re.search(_SMALL_DEGREE, text, re.I):
        return SMALL_AMOUNT
    return LARGE_AMOUNT if re.search(_LARGE_DEGREE, text, re.I) else 1


def find_length(text: str) -> Length | None:
    normalized = re.sub(r"\b(?:more|extra|further|additional) ", "", normalize_slot(text))
    normalized = re.sub(r"\banother (?=bar|measure|min)", "1 ", normalized)
    normalized = re.sub(r"^(?:every |each |by |for )?(?=minute$)", "1 ", normalized)
    for pattern, replacement in _FRACTION_WORDS.items():
        normalized = re.sub(pattern, replacement, normalized)
    if match := re.search(rf"({NUMBER})[ -]?beats?\b", normalized):
        return Length(beats=float(match[1]))
    normalized = re.sub(
        r"(?<=\d) ?s\b", " seconds", re.sub(r"\b(?:at|by|in|every) ", "", normalized)
    )
    measures = parse_measures(TextScanner(normalized))
    if "bars" in measures:
        return Length(bars=measures["bars"])
    return Length(seconds=measures["seconds"]) if "seconds" in measures else None


def parse_length(text: str) -> Length:
    if length := find_length(text):
        return length
    raise build_parse_error("a length", text)


def parse_numbers(text: str) -> list[float]:
    return [float(number) for number in re.findall(NUMBER, normalize_slot(text))]


def parse_tempo(text: str) -> float:
    """Parse a tempo with any unit of pace, or a bare number."""
    if tempo := parse_measures(TextScanner(normalize_slot(text))).get("tempo"):
        return float(tempo)
    if numbers := parse_numbers(text):
        return numbers[-1]
    raise build_parse_error("a tempo", text)


def find_factor(text: str) -> float | None:
    """Find a multiple such as "twice", "3 times" or "half"."""
    normalized = normalize_slot(text)
    if match := re.search(
        rf"({NUMBER}) ?(?:more )?(?:times|x|rounds|sets|reps|cycles)\b", normalized
    ):
        return float(match[1])
    if match := re.search(r"\bx ?(\d{1,4})", normalized):
        return float(match[1])
    if re.search(r"\b(?:twice|double)", normalized):
        return 2
    return 0.5 if re.fullmatch(r"(?:in |by )?hal(?:f|ve)", normalized) else None


def is_downward(text: str) -> bool:
    return bool(re.search(_DOWNWARD, text, re.I))


def _normalize_interval(text: str) -> str:
    normalized = re.sub(r"(?<=[a-z])-(?=[a-z])", " ", normalize_slot(text))
    normalized = re.sub(r"\bhalf an? (step|tone)", r"half \1", normalized)
    for abbreviation, name in _INTERVAL_ABBREVIATIONS.items():
        normalized = normalized.replace(abbreviation, name)
    return normalized


def find_semitones(text: str) -> int | None:
    """Find the size of an interval, without its sign. A bare number counts semitones."""
    normalized = _normalize_interval(text)
    if re.search(r"\b8v[ab]\b", normalized):
        return _SEMITONES["octave"]
    names = "|".join(sorted(_SEMITONES, key=len, reverse=True))
    pattern = rf"(?:({NUMBER})[ -]?(?:whole |full )??)?(?<![a-z])({names})s?\b( and a half)?"
    if match := re.search(pattern, normalized):
        return int((float(match[1] or 1) + (0.5 if match[3] else 0)) * _SEMITONES[match[2]])
    match = re.fullmatch(r"\D*(\d{1,3})", normalized)
    return int(match[1]) if match else None


def find_scale_steps(text: str) -> int | None:
    """Find a diatonic interval: 3 for "a third above" and -8 for "an octave below"."""
    normalized = _normalize_interval(text)
    size = next((size for name, size in _SCALE_STEPS.items() if name in normalized), None)
    return -size if size and is_downward(text) else size


def parse_velocity(text: str) -> int:
    if (velocity := _DYNAMICS.get(text.lower().strip())) is not None:
        return velocity
    if numbers := parse_numbers(text):
        return round(numbers[-1])
    raise build_parse_error("a velocity from 1 to 127", text)


def parse_level(text: str) -> float:
    """Parse "50%", "0.5" or "half" as a fraction of the maximum."""
    if numbers := parse_numbers(text):
        return numbers[-1] / 100 if numbers[-1] > 1 or "%" in text else numbers[-1]
    if (level := _LEVEL_WORDS.get(text.lower().strip())) is not None:
        return level
    raise build_parse_error("a level such as 50%", text)
