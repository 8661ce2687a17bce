"""Exact parsers for the parts and instruments in a slot."""

import re
from collections.abc import Sequence
from functools import lru_cache

from descant.nlu.errors import UnmetError
from descant.nlu.lineup import replace_instrument_aliases
from descant.nlu.numbers import convert_number_words
from descant.nlu.spelling import correct_spelling
from descant.score.drum_names import KIT_PIECE, find_kit_piece
from descant.score.edits.vocabulary import HANDS, ROLE_WORDS
from descant.score.instruments import INSTRUMENT_ALIASES, find_instrument_alias

_SYNONYMS = {
    "beat": "drums", "groove": "drums", "top line": "melody", "vocal line": "melody",
    "lead line": "melody", "main melody": "melody", "counter melody": "countermelody",
    "counter-melody": "countermelody", "kick": "kick", "crash": "crash", "ride": "ride",
    "hat": "hi-hat", "vibes": "vibraphone", "low end": "bass", "bottom end": "bass",
    "clap": "claps", "tom": "toms",
}  # fmt: skip
_SEPARATOR = r",? (?:and|or|nor|&|\+) |, ?|/"
_DETERMINERS = (
    r"\b(?:the|an?|some|my|that|this|those|these|another|new|same|original|current|any|more|part"
    r"|line|track)\b"
)
_EVERYTHING = r"(?:every(?:thing|one|body)(?: else)?|all|it|its|them|that|rest|others|lot)"
_COUNTER_LINE_INSTRUMENTS = ("violin", "cello", "flute", "clarinet", "oboe")


@lru_cache(maxsize=16)
def compile_part_pattern(own_names: tuple[str, ...]) -> re.Pattern[str]:
    """Compile a pattern for one part: by a piece's `own_names`, or by role, instrument or drum."""
    names = {*INSTRUMENT_ALIASES, *ROLE_WORDS, *HANDS, *_SYNONYMS} - {"everything"}
    names |= {name.lower() for name in own_names if name}
    alternatives = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.compile(rf"(?<!\w)(?:(?:part|track) \d+|{KIT_PIECE}|{alternatives})(?:e?s)?(?!\w)")


def parse_part_names(text: str, own_names: tuple[str, ...]) -> list[str]:
    """Parse a list of parts. An unknown name is passed on, for the tool to refuse by name."""
    if text.lower() in map(str.lower, own_names):
        return [text.lower()]
    corrected = convert_number_words(correct_spelling(text, own_names)).lower()
    names = []
    for item in re.split(_SEPARATOR, replace_instrument_aliases(corrected, KIT_PIECE)):
        if matches := compile_part_pattern(own_names).findall(item):
            # In "the piano melody" or "a cello countermelody", the first noun is the specific one.
            names.append(_canonicalize_name(matches[0], own_names))
        elif noun := " ".join(re.sub(_DETERMINERS, "", item).split()):
            names += [] if re.fullmatch(_EVERYTHING, noun) else [noun]
    return list(dict.fromkeys(names))


def parse_new_instruments(text: str, own_names: tuple[str, ...]) -> list[str]:
    """Parse the instruments to add, and choose one for a role such as a countermelody."""
    instruments = []
    for name in parse_part_names(text, ()):
        if find_kit_piece(name):
            raise UnmetError(f"I cannot add a {name} by itself, only a whole drum kit.")
        if name in ("countermelody", "counter", "melody", "tune", "lead"):
            name = _choose_unused_instrument(own_names)
        instruments.append(name)
    if len(instruments) == 1 and (count := re.match(r"([2-4]) ", convert_number_words(text))):
        return instruments * int(count[1])
    return instruments


def _choose_unused_instrument(own_names: Sequence[str]) -> str:
    unused = (name for name in _COUNTER_LINE_INSTRUMENTS if name not in own_names)
    return next(unused, _COUNTER_LINE_INSTRUMENTS[0])


def _canonicalize_name(word: str, own_names: Sequence[str]) -> str:
    if word in map(str.lower, own_names) or word in ROLE_WORDS:
        return word
    synonym = _SYNONYMS.get(word) or _SYNONYMS.get(word.removesuffix("s"))
    return find_kit_piece(word) or synonym or find_instrument_alias(word) or word
