"""Correction of typos and expansion of abbreviations."""

import re
import tomllib
from collections.abc import Collection
from functools import cache, lru_cache
from importlib.resources import files

from descant.models.tags import TAG_SYNONYMS
from descant.nlu.numbers import NUMBER_WORDS
from descant.score.graph import SECTION_KIND_BY_WORD
from descant.score.instruments import INSTRUMENT_ALIASES

_DATA = tomllib.loads((files("descant.nlu") / "spelling.toml").read_text("utf-8"))
_ABBREVIATIONS = {short: word for word, shorts in _DATA["shorthand"].items() for short in shorts}
_NAMES = [word for name in INSTRUMENT_ALIASES for word in name.split() if len(word) > 3]
_CORRECTION_TARGETS = list(
    dict.fromkeys([*_DATA["words"].split(), *_NAMES, *SECTION_KIND_BY_WORD, *NUMBER_WORDS])
)
_SUFFIXES = r"(?:e?s|e?d|ing|i?er|i?est|l?y|ish|less|ist|like)$"
_CHORD = r"[a-g][b#]?(?:maj|min|dim|aug|sus|add)\w*"
_CONTEXTUAL_REWRITES = (
    (r"(?<=\w )(?<!drum )(?<!rock )'?n'?(?= \w)", "and"),
    (r"(?<=\w )w/? (?=\w)", "with "),
    (r"\bbase\b(?! (?:it|this|that|on|the)\b)(?<!\ba base)(?<!home base)", "bass"),
)


@cache
def load_english_words() -> frozenset[str]:
    _, words = (files("descant.models") / "data" / "words.txt").read_text("utf-8").split("\n", 1)
    return frozenset([*words.split(), *_CORRECTION_TARGETS, *TAG_SYNONYMS, "bpm", "spm"])


def is_english(word: str) -> bool:
    stem = re.sub(_SUFFIXES, "", word)
    stems = [stem]
    if word != f"{stem}s":
        stems.append(f"{stem}e")
    if stem.endswith("i"):
        stems.append(f"{stem[:-1]}y")
    return not load_english_words().isdisjoint((word, *stems))


def correct_spelling(message: str, names: Collection[str] = ()) -> str:
    """Correct `message`, except capitalized words inside a sentence and the words of `names`."""
    protected_words = {word for name in names for word in name.lower().split()}

    def correct_match(match: re.Match[str]) -> str:
        word = match[0].lower()
        is_name = match[0].istitle() and re.search(r"\w $", message[: match.start()][-2:])
        return (
            match[0]
            if is_name or word in protected_words or correct_word(word) == word
            else correct_word(word)
        )

    message = re.sub(
        r"(?i)\bw/o(?:ut)?\b|'em\b|(?<![a-z'’À-ɏ])(?!(?<=2)nd)[a-z]+(?![\w'’])",
        correct_match,
        message,
    )
    for pattern, word in _CONTEXTUAL_REWRITES:
        message = re.sub(pattern, word, message)
    return message


@lru_cache(maxsize=20_000)
def correct_word(word: str) -> str:
    if word in _ABBREVIATIONS:
        return str(_ABBREVIATIONS[word])
    if not 4 <= len(word) <= 24 or is_english(word) or re.fullmatch(_CHORD, word):
        return word
    for collapsed in (re.sub(r"(.)\1{2,}", replacement, word) for replacement in (r"\1\1", r"\1")):
        if is_english(collapsed):
            return collapsed
    from rapidfuzz.distance import OSA

    # A slip seldom changes the first letter, and two words that differ only there are common.
    candidates = (
        target
        for target in _CORRECTION_TARGETS
        if target[0] == word[0] or target[:2] == word[1::-1]
    )
    best = min(
        candidates,
        key=lambda candidate: (OSA.distance(word, candidate), sorted(candidate) != sorted(word)),
        default=word,
    )
    # In a short word, another consonant makes another word: "vocab" is no slip for "vocal".
    if len(word) == len(best) < 6 and set(word) - set(best) - set("aeiouyz"):
        return word
    return best if OSA.distance(word, best) <= 1 + (len(word) > 8) else word
