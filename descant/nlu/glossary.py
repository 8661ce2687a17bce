"""Word-by-word translation of the musical terms in a non-English message."""

import re
import tomllib
import unicodedata
from functools import cache
from importlib.resources import files

from descant.nlu.artists import parse_artists
from descant.nlu.scanner import TextScanner

_MODES = ("major", "minor", "sharp", "flat")
_UNITS = ("bars", "minutes", "seconds")
_UNSPACED = "\u2e80-\ud7af"  # Chinese, Japanese and Korean, whose words run into the next


def _strip_accents(text: str) -> str:
    letters = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return unicodedata.normalize("NFC", letters)


@cache
def _load_glossary() -> tuple[re.Pattern[str], list[str], dict[str, str]]:
    """Return a pattern with a group for each meaning, the meanings, and the note for each name."""
    data = tomllib.loads((files("descant.nlu") / "glossary.toml").read_text("utf-8"))

    def build_word_pattern(word: str) -> str:
        if re.match(f"[{_UNSPACED}]", word):
            return word.rstrip("*")
        return rf"(?<![^\W\d]){word.replace('*', '[a-zа-я]*')}(?![a-zа-я])"

    groups = [
        "|".join(map(build_word_pattern, _strip_accents(words).split()))
        for words in data["words"].values()
    ]
    notes = {name: note for note, names in data["notes"].items() for name in names.split()}
    others = rf"\d+(?:[/:]\d+)?|[,.;。、]|[^\W\d{_UNSPACED}]+"
    return re.compile(f"({')|('.join(groups)})|{others}"), list(data["words"]), notes


def translate_terms(message: str) -> str:
    scanner = TextScanner(message)
    artists, _ = parse_artists(scanner)
    pattern, meanings, notes = _load_glossary()
    matches = list(pattern.finditer(_strip_accents(scanner.remaining)))
    matched_meanings = [
        meanings[term_match.lastindex - 1] if term_match.lastindex else "" for term_match in matches
    ]
    words = []
    for match, meaning, following in zip(
        matches, matched_meanings, [*matched_meanings[1:], ""], strict=False
    ):
        if following in _MODES and match[0] in notes:
            words.append(f"in {notes[match[0]]}")
        elif match[0] in ",.;。、":
            words.append(",")
        elif not meaning.isdigit() or following in _UNITS:  # else it is mostly an article
            words.append(meaning or match[0] * match[0][0].isdigit())
    phrases = [" ".join(phrase.split()) for phrase in " ".join(words).split(",")]
    phrases = [re.sub(r"^(?:and|to)\b ?| ?\b(?:and|to)$", "", phrase) for phrase in phrases]
    return ", ".join(filter(None, [*phrases, *(f"like {name}" for name in artists)]))
