"""Parse chord progressions and forms."""

import re

from descant.errors import DescantError
from descant.score.analysis.key import KEYS
from descant.score.chord_chart import Chart, is_numeral_chart, parse_chart
from descant.score.graph import FRAMING_KINDS, SECTION_KIND_BY_WORD, SECTION_KINDS, format_letter
from descant.score.theory import Chord, Key

_MIN_CONTRADICTING_TONES = 3
_MAX_QUOTED_LENGTH = 80


def parse_progression(text: str, key: Key | None) -> tuple[tuple[Chord, ...], Key | None]:
    """Parse a chart to its chords in order. Also return the key, which numerals may have set."""
    chart, key = parse_chart_in_key(text, key)
    return list_chords(chart), key


def parse_chart_in_key(text: str, key: Key | None) -> tuple[Chart, Key | None]:
    """Parse a chart that must agree with `key`. Numerals without a key are in C or A minor."""
    key = key or infer_numeral_key(text)
    chart = parse_chart(text, key or Key(0, False))
    if key and contradicts_key(list_chords(chart), key):
        symbols = " ".join(text.split())[:_MAX_QUOTED_LENGTH]
        raise DescantError(f"The chords {symbols} do not belong to the key of {key}.")
    return chart, key


def infer_numeral_key(text: str) -> Key | None:
    """Return C major or A minor for a chart of Roman numerals, and None for chord symbols."""
    return (
        Key(0, bool(re.search(r"(?<![\w#])i\d?(?!\w)", text))) if is_numeral_chart(text) else None
    )


def list_chords(chart: Chart) -> tuple[Chord, ...]:
    return tuple(chord for bar in chart for chord in bar)


def contradicts_key(chords: tuple[Chord, ...], key: Key) -> bool:
    """Return whether the tonic chord is of the other mode or, with none, another fits better."""
    tonic_chords = [chord for chord in chords if chord.root == key.tonic]
    if tonic_chords:
        return all(
            chord.is_minor is not None and chord.is_minor != key.is_minor for chord in tonic_chords
        )
    tones = [pitch_class for chord in set(chords) for pitch_class in chord.pitch_classes]
    return (
        max(sum(map(other.contains, tones)) for other in KEYS) - sum(map(key.contains, tones))
        >= _MIN_CONTRADICTING_TONES
    )


def parse_form(text: str) -> tuple[tuple[str, str], ...]:
    """Parse letters or section names to each section's name and letter."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(pre|post)[ -]", r"\1", text.lower()))
    if words and set(words) <= SECTION_KIND_BY_WORD.keys():
        theme_words = [word for word in words if SECTION_KIND_BY_WORD[word] not in FRAMING_KINDS]
        themes = {word: index for index, word in enumerate(dict.fromkeys(theme_words))}
        return tuple(
            (re.sub("^(pre|post)", r"\1-", word), format_letter(themes.get(word, 0)))
            for word in words
        )
    letters = "".join(words).upper()
    if not re.fullmatch("[A-H]{1,32}", letters) or re.search(r"\d", text):
        raise DescantError(
            f"{text!r} is not a form; write letters like AABA, or names from "
            f"{', '.join(SECTION_KINDS)}."
        )

    def infer_name(theme: str) -> str:
        is_contrast = letters.count(theme) == 1 and len(letters) > 2 and theme != letters[-1]
        if theme == letters[0]:
            return "verse"
        return "bridge" if is_contrast else "chorus"

    return tuple((infer_name(theme), theme) for theme in letters)
