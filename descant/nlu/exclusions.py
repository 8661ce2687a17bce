"""Parsing of the keys, meters and tempos that a description excludes."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from descant.errors import DescantError
from descant.models.presets import StylePreset
from descant.nlu.harmony import ANY_KEY
from descant.nlu.measures import NAMED_METERS, RATE
from descant.nlu.negation import NEGATION, VALUE_NEGATION
from descant.nlu.scanner import TextScanner
from descant.score.theory import Key

_EXCLUSION_PREFIX = (
    rf"{VALUE_NEGATION}"
    r"(?: (?:it|to|be|for|want|use|write|put|make|anything|the|in|at|usual|key|tempo|of"
    r"|time signature|an?(?= \d)))* "
)
_METER = rf"(?:\d\d?/\d\d?\b|{'|'.join(NAMED_METERS)})"
_TEMPO = rf"[12]?\d\d(?= ?{RATE}|,? n?or \d+ ?{RATE}|$|[,.;](?!\d))(?: ?{RATE})?"
_TEMPO_BOUND_MARGIN = 0.1  # how far a tempo goes past one that it has to be over or under


@dataclass(frozen=True)
class Exclusions:
    """Values that a description excludes. `drums` are pieces of the kit."""

    keys: list[Key] = field(default_factory=list)
    meters: list[str] = field(default_factory=list)
    tempos: list[int] = field(default_factory=list)
    drums: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def choose_meter(self, presets: Collection[str]) -> str | None:
        """Choose the simplest meter that is not excluded; 6/4 for `presets` that are in 3/4."""
        default_meter = StylePreset.merge_named(presets).meter or "4/4"
        options = (
            default_meter,
            *(["6/4"] if default_meter == "3/4" else []),
            "4/4",
            "3/4",
            "6/8",
            "5/4",
            "7/8",
        )
        return next((meter for meter in options if meter not in self.meters), None)


def parse_exclusions(scanner: TextScanner) -> Exclusions:
    exclusions = Exclusions(
        meters=[
            NAMED_METERS.get(value.lower(), value) for value in _consume_negated(scanner, _METER)
        ],
        tempos=[int(re.split(r"\D", value)[0]) for value in _consume_negated(scanner, _TEMPO)],
    )
    for name in _consume_negated(scanner, ANY_KEY):
        with suppress(DescantError):
            exclusions.keys.append(key := Key.parse(name))
            if not re.search("(?i)m", name):  # a bare tonic goes in both modes
                exclusions.keys.append(Key.from_tonic(key.tonic, True))
    scanner.remaining = re.sub(
        rf"(?i)({NEGATION} (?:\w+ ){{0,2}})?\b(?:(under|below|(?:slower|less) than)|over|above"
        rf"|(?:faster|more) than) (\d{{2,3}})(?= ?{RATE})",
        _resolve_tempo_bound,
        scanner.remaining,
    )
    return exclusions


def _consume_negated(scanner: TextScanner, item_pattern: str) -> list[str]:
    """Consume negated items. Commas extend a negation only through a list that ends in "or"."""
    series = (
        rf"{_EXCLUSION_PREFIX}({item_pattern}(?:(?:, {item_pattern}){{0,12}},? n?or (?:in "
        rf"|at )?{item_pattern}){{0,12}})"
    )
    listings = [match[1] for match in re.finditer(series, scanner.remaining, re.I)]
    scanner.consume(series)
    return [
        item for listing in listings for item in re.split(r"(?i),? n?or (?:in |at )?|, ", listing)
    ]


def _resolve_tempo_bound(match: re.Match[str]) -> str:
    """Resolve a bound to a tempo: "under 100 bpm" excludes 100 and "not over 100 bpm" allows it."""
    margin = 0 if match[1] else -_TEMPO_BOUND_MARGIN if match[2] else _TEMPO_BOUND_MARGIN
    return str(round(int(match[3]) * (1 + margin)))
