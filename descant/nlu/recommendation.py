"""Parsing of a request for recommendations."""

import re

from descant.nlu.artists import parse_artists
from descant.nlu.negation import NEGATION
from descant.nlu.scanner import TextScanner

_WORKS = r"(?:songs?|tracks?|tunes?|hits|pieces?|albums?|music|stuff|something|anything|best)"
_ARTISTS = r"¦(?: +(?:,|,? ?and|,? ?or|&) +¦)*"
_WORKS_BY_ARTISTS = (
    rf"\b{_WORKS} (?:by|from|of) +{_ARTISTS}(?! +(?:fans?|style|type)\b)"
    rf"|{_ARTISTS} +(?:'s )?(?:(?:best|greatest|top) )?(?:songs?|tracks?|tunes?|hits)\b"
)
#: After these, an artist's songs are only a reference.
_COMPARISON = (
    rf"(?:(?<!'d )(?<!would )\blike|similar to|than|loves?|enjoy|{NEGATION})(?: \w+){{,2}} +$"
)


def parse_song_artists(text: str) -> tuple[str, ...]:
    """Parse the artists whose own songs are requested: "songs by Muse", not "songs like Muse"."""
    scanner = TextScanner(text)
    artists, negated_artists = parse_artists(scanner, expects_artists=True)
    if not (match := scanner.find(_WORKS_BY_ARTISTS)):
        return ()
    before = scanner.remaining[: match.start()]
    if re.search(_COMPARISON, before, re.I) or (negated_artists and "¦" in before):
        return ()
    return tuple(artists[before.count("¦") :][: match[0].count("¦")])
