"""Parsing of the description of a new piece into controls, tags and artists.

Each parser consumes its words, so that "12 bar blues" is no length and the "A" of "Am F C G" no
key. Values are passed on unvalidated, for the tool to check.
"""

import re
from typing import Any, NamedTuple

from descant.models.taste.catalog import get_catalog
from descant.nlu.artists import parse_artists
from descant.nlu.exclusions import Exclusions, parse_exclusions
from descant.nlu.harmony import normalize_chord_lists, parse_chart, parse_harmony
from descant.nlu.hints import HintPhrase, split_hint_phrases
from descant.nlu.lineup import parse_lineup
from descant.nlu.measures import CADENCE, parse_measures
from descant.nlu.negation import NEGATION
from descant.nlu.scanner import TextScanner
from descant.nlu.spelling import correct_spelling
from descant.nlu.styles import PRESET_WORDS, parse_styles
from descant.nlu.unsupported import parse_unsupported
from descant.score.instruments import find_instrument_alias
from descant.utils.text import normalize_text

_NO_MELODY = (
    r"\b(?:no|without(?: an?| the| any)?) (?:main |lead )?(?:melody|tune|top ?line|lead(?! \w))"
    r"(?! (?:on|in|for|from)\b)|\b(?:to|can) (?:solo|improvise) over"
    r"|\b(?:just|only) (?:the )?chords\b(?! (?-i:[A-GIiVv]))|\bchords only"
    r"|^(?:(?:write|make|give|me|just) )*an? (?:\w+ ){0,2}chord progression"
)
_VOICEOVER = (
    r"\bvoice[ -]?overs?\b|\bnarrat(?:ion|or)\b|\bto (?:talk|speak) over\b|\b(?:room|space) for"
    r" (?:\w+ )?(?:dialogue|speech|talking|voice)|\bunder(?:neath)? (?:\w+ )?(?:dialogue|speech"
    r"|talking)|\b(?:be|am|i'm|is) (?:talking|speaking|narrating) (?:over|the whole|through)"
)
_SLIDES = (
    r"(?i)\b(\d{1,4}) (?:photo|slide|pic|image|clip|shot|scene)\w*\b"
    r"(?=[^.]{0,40}\b(?:each|apiece|per \w+|a (?:photo|slide|pic\w*))\b)"
    r"[^.\d]{0,30}?(\d{1,3}(?:\.\d+)?)[ -]?(?:s|sec\w*)\b(?: (?:each|apiece|per \w+))?"
)
_PLAY_ALONG = r"^[^.]*\b(?:backing|jam) track"


class Description(NamedTuple):
    """A parsed description. `controls` are arguments of `music_generate`.

    `unmet` names requests that have no control, `avoided` the negated tags and presets, and
    `phrases` the unconsumed words.
    """

    controls: dict[str, Any]
    tags: dict[str, float]
    presets: set[str]
    unmet: list[str]
    avoided: set[str]
    artists: list[str]
    negated_artists: list[str]
    exclusions: Exclusions
    phrases: list[HintPhrase]

    @property
    def has_content(self) -> bool:
        return any(self[:-1])


def parse_query(text: str, expects_artists: bool) -> Description:
    """Parse a search query. A `text` that is only a name, in any case, means that artist."""
    catalog = get_catalog()
    is_known_word = (
        catalog.find_tag(text)
        or normalize_text(text) in PRESET_WORDS
        or find_instrument_alias(text)
    )
    if text and not is_known_word and catalog.find_artist(text) is not None:
        return parse_description("")._replace(artists=[text])
    return parse_description(text, expects_artists)


def parse_description(message: str, expects_artists: bool = False) -> Description:
    """Parse `message`. With `expects_artists`, a name needs no cue word such as "like"."""
    scanner = TextScanner(message)
    artists, negated_artists = parse_artists(scanner, expects_artists)
    scanner.remaining = correct_spelling(scanner.remaining)
    tags, presets, avoided, remaining_text = parse_styles(scanner.remaining)
    scanner.convert_number_words()
    scanner.remaining = re.sub(
        _SLIDES, lambda match: f"{int(match[1]) * float(match[2]):g} seconds", scanner.remaining
    )
    scanner.consume(r"\b12 ?-?bar (?:\w+ )?blues|\bdrum ?(?:and|&|'?n'?) ?bass|\b8 ?-?bit")
    unmet, exclusions = parse_unsupported(scanner), parse_exclusions(scanner)
    chart = parse_chart(scanner)
    normalize_chord_lists(scanner)
    controls = parse_harmony(scanner) | chart | ({"artist": artists[0]} if artists else {})
    if scanner.find(CADENCE):
        presets.add("steady pulse")
    controls |= parse_measures(scanner)
    if exclusions.meters and (meter := exclusions.choose_meter(presets)):
        controls.setdefault("meter", meter)
    scanner.consume(rf"{NEGATION} (?:\w+ ){{0,2}}loop\w*")
    if scanner.find(r"\bloop(?:s|ed|ing|able)?\b|\bseamless"):
        controls["loop"] = True
    if scanner.find(
        r"\b(?:ignor\w+|forget|without|regardless of|not) (?:my (?:taste|pref)|what i like)"
    ):
        controls["taste"] = False
    scanner.consume(rf"{NEGATION} (?:\w+ )?(?:{_VOICEOVER})")
    if scanner.find(_VOICEOVER):
        controls["voiceover"] = True
    is_backing = bool(scanner.consume(_NO_MELODY))
    controls |= parse_lineup(scanner, presets, unmet, exclusions.drums)
    is_solo = scanner.find(r"\b(?:solo|just|only|alone)\b")
    if "voiceover" in controls and len(controls.get("instruments", ())) == 1 and not is_solo:
        controls["fill_lineup"] = True  # One instrument, less its melody, is too bare.
    # A drumless backing track is for a drummer, who plays along to the tune.
    is_backing |= bool(scanner.find(_PLAY_ALONG)) and "without" not in controls
    if is_backing and "lead" not in controls:
        controls["without"] = [*controls.get("without", ()), "melody"]
    phrases = split_hint_phrases(remaining_text)
    return Description(
        controls, tags, presets, unmet, avoided, artists, negated_artists, exclusions, phrases
    )
