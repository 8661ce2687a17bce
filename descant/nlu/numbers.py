"""The grammar of numbers: cardinal and ordinal words."""

import re

_UNITS = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
]  # fmt: skip
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_ORDINALS = [
    "first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth",
    "eleventh", "twelfth", "thirteenth", "fourteenth", "fifteenth", "sixteenth",
]  # fmt: skip
_VALUES = {word: value for value, word in enumerate(_UNITS)} | {
    word: 10 * tens for tens, word in enumerate(_TENS, 2)
}
_SCALES = {"hundred": 100, "thousand": 1000, "million": 1_000_000}
NUMBER_WORDS = [*_VALUES, "hundred", "dozen"]
ORDINAL = rf"(?:{'|'.join(_ORDINALS)}|\d{{1,4}}(?:st|nd|rd|th))"
_UNDER_HUNDRED = (
    rf"(?:(?:{'|'.join(_TENS)})(?:[ -](?:{'|'.join(_UNITS[1:10])})\b)?|{'|'.join(_UNITS[::-1])})"
)
_CARDINAL = re.compile(
    rf"\b(?:(?:(?:a|{_UNDER_HUNDRED}) )?(?:{'|'.join(_SCALES)})(?: (?:and )?{_UNDER_HUNDRED})?"
    rf"|{_UNDER_HUNDRED})\b",
    re.I,
)
_UNIT = r"(?:bar|measure|sec|min|hour|semitone)"
_SPOKEN_FORMS = (
    (rf"(?<!bars )\b(two|three|four|five|six|seven|nine|twelve)[ -](four|eight)\b(?![ -]{_UNIT})",
     r"\1/\2"),
    (r"\b(two|three)-two\b", r"\1/two"),
    (rf"\bone[ -](?:oh[ -](?=\w)|(?=(?:{'|'.join([*_UNITS[10:], *_TENS])})\b(?![ -]{_UNIT})))",
     "one hundred "),
    (r"\bhalf a dozen\b", "six"),
    (r"\btwo dozen\b", "twenty-four"),
    (r"\b(?:a |one )?dozen\b", "twelve"),
    (rf"\b(?:a )?couple (?:of )?(?=(?:more |extra )?{_UNIT})", "two "),
)  # fmt: skip


def parse_ordinal(word: str) -> int:
    """Parse a match of `ORDINAL`, such as "third" or "3rd"."""
    return int(word[:-2]) if word[0].isdigit() else _ORDINALS.index(word.lower()) + 1


def convert_number_words(text: str) -> str:
    """Write each number in `text` in digits: "sixty-four" as 64 and "six eight" as 6/8."""
    for pattern, replacement in _SPOKEN_FORMS:
        text = re.sub(pattern, replacement, text, flags=re.I)
    return _CARDINAL.sub(_format_digits, text)


def _format_digits(cardinal: re.Match[str]) -> str:
    total = 0
    for word in re.split("[ -]", cardinal[0].lower()):
        total = max(total, 1) * _SCALES[word] if word in _SCALES else total + _VALUES.get(word, 0)
    return str(total)
