"""The arrangement styles of `data/grooves.toml`, which documents the fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from numpy.random import Generator

from descant.errors import DescantError
from descant.models.arranger.patterns import find_pattern
from descant.models.arranger.style_data import (
    choose_item,
    read_table,
    resolve_entry,
    split_alternatives,
)
from descant.models.presets import PRESETS
from descant.models.representation.pattern import Pattern
from descant.models.tags import TAG_SYNONYMS
from descant.score.instruments import DISTORTED_PROGRAMS, INSTRUMENTS, Instrument
from descant.score.theory import Meter
from descant.utils.text import normalize_text

_TABLES = read_table("grooves.toml")
GROOVE_NAMES: tuple[str, ...] = tuple(_TABLES["styles"])
GROOVES_BY_TAG = {tag: split_alternatives(names) for tag, names in _TABLES["by_tag"].items()}
BLENDS: dict[str, dict[str, str]] = _TABLES["blends"]
MAX_SOFT_ENERGY = 0.4
MIN_FULL_ENERGY = 0.72
GUITAR_PROGRAMS = INSTRUMENTS["guitar"].family_programs
_LIST_FIELDS = ("form", "feel", "lead", "rhythm", "solo_rhythm", "keys")
_PATTERN_FIELDS = ("soft", "main", "full", "peak", "alone", "close", "turns")
_DEFAULT_RHYTHMS = {2: "song in two", 3: "song in three"}


def parse_instrument(text: str) -> Instrument:
    """Parse "name", or "name/27" for the instrument with only that General MIDI program."""
    name, _, program = text.partition("/")
    return replace(INSTRUMENTS[name], programs=(int(program),)) if program else INSTRUMENTS[name]


def classify_instrument(instrument: Instrument, program: int) -> str:
    """Classify an instrument by how it plays chords: the classes share patterns and voicings."""
    if program in DISTORTED_PROGRAMS:
        return "distorted"
    if program in GUITAR_PROGRAMS:
        return "guitar"
    return "line" if instrument.max_polyphony == 1 else instrument.kind


@dataclass(frozen=True)
class GroovePart:
    role: str
    on: tuple[Instrument, ...] = ()
    soft: tuple[Pattern, ...] = ()
    main: tuple[Pattern, ...] = ()
    full: tuple[Pattern, ...] = ()
    peak: tuple[Pattern, ...] = ()
    alone: tuple[Pattern, ...] = ()
    close: tuple[Pattern, ...] = ()
    turns: tuple[Pattern, ...] = ()
    sections: Mapping[str, tuple[Pattern, ...]] = field(default_factory=dict)
    enters: float = 0.0
    leaves: float = 2.0
    chance: float = 1.0

    def get_patterns(self, energy: float) -> tuple[Pattern, ...]:
        if energy < MAX_SOFT_ENERGY:
            return self.soft or self.main
        return (self.full or self.main) if energy >= MIN_FULL_ENERGY else self.main

    def fix_patterns(self, patterns: tuple[Pattern, ...]) -> GroovePart:
        """Return the part with `patterns` at every energy."""
        return replace(self, soft=(), main=patterns, full=(), peak=(), alone=(), close=(), turns=())

    def score_instrument(self, instrument: Instrument, program: int) -> int:
        """Score how well an instrument suits the part: 2 if it is listed, 1 if one like it is."""
        if any(program in choice.programs for choice in self.on):
            return 2
        classes = {classify_instrument(choice, choice.programs[0]) for choice in self.on}
        return int(classify_instrument(instrument, program) in classes)


@dataclass(frozen=True)
class Groove:
    name: str
    parts: tuple[GroovePart, ...]
    form: tuple[str, ...]
    harmony: str
    meter: str
    feel: tuple[str, ...]
    triple: str
    compound: str
    tempo: tuple[float, float] | None = None
    mode: str | None = None
    kit: int = 0
    lead: tuple[str, ...] = ()
    keys: tuple[str, ...] = ()
    rhythm: tuple[str, ...] = ()
    solo_rhythm: tuple[str, ...] = ("rock solo",)
    scale: str = ""
    ensemble: str = ""
    improvises: bool = False
    color: float = 0.0
    varies: bool = False
    exchanges: bool = False
    licks: str = ""
    hook: float = 0.9
    register: int = 0
    drops: bool = False
    bends: bool = False
    rubato: bool = False
    modulates: bool = False
    lift: float = 0.0
    hits: float = 0.0
    hit: str = ""
    stinger: bool = False

    @property
    def is_style(self) -> bool:
        """Whether it arranges a whole piece, and is not only a feel or a meter's stand-in."""
        return bool(self.lead)

    def adapt_to_meter(self, meter: Meter) -> Groove:
        """Return the groove whose patterns suit `meter`: this one or its stand-in."""
        own_meter = Meter.parse(self.meter)
        substitute = ""
        if meter.is_compound and not own_meter.is_compound:
            substitute = self.compound
        elif meter.beats_per_bar == 3 and own_meter.beats_per_bar != 3:
            substitute = self.triple
        return load_groove(substitute) if substitute else self

    def get_rhythms(self, meter: Meter) -> tuple[str, ...]:
        """Return the names of the figure tables that suit `meter`."""
        groove = self.adapt_to_meter(meter)
        default = "song in six" if meter.is_compound else _DEFAULT_RHYTHMS.get(meter.numerator)
        is_suited = Meter.parse(groove.meter).beats_per_bar == meter.beats_per_bar or not default
        keeps_swing = meter.is_compound and not self.compound
        return (
            groove.rhythm if groove.rhythm and (is_suited or keeps_swing) else (default or "song",)
        )

    def list_instruments(self, roles: Sequence[str]) -> list[Instrument]:
        """List the instruments that the groove gives any of `roles`."""
        leads = [parse_instrument(text) for text in self.lead] if "melody" in roles else []
        return leads + [item for part in self.parts if part.role in roles for item in part.on]

    def get_first_part(self, role: str) -> GroovePart | None:
        return next((part for part in self.parts if part.role == role), None)

    def find_part(
        self, role: str, instrument: Instrument, program: int, taken: Sequence[GroovePart] = ()
    ) -> GroovePart | None:
        """Find the part of `role` that best suits an instrument, preferring one not `taken`."""
        parts = [part for part in self.parts if part.role == role]
        return max(
            parts,
            key=lambda part: (
                part.score_instrument(instrument, program) > 0,
                not any(part is other for other in taken),
                part.score_instrument(instrument, program),
            ),
            default=None,
        )

    def choose_pattern(
        self, role: str, instrument: Instrument, rng: Generator, energy: float = 0.5
    ) -> Pattern | None:
        """Choose a pattern for an existing part, or None if the groove has no part of `role`."""
        part = self.find_part(role, instrument, instrument.programs[0])
        return choose_item(part.get_patterns(energy), rng) if part else None


def _build_part(name: str, entry: dict[str, Any]) -> GroovePart:
    role = name.rstrip("0123456789")
    names = split_alternatives(entry.get("on", "drums" if role == "drums" else ""))

    def find_patterns(text: str) -> tuple[Pattern, ...]:
        return tuple(find_pattern(pattern, role) for pattern in split_alternatives(text))

    patterns: dict[str, Any] = {key: find_patterns(entry.get(key, "")) for key in _PATTERN_FIELDS}
    patterns["sections"] = {
        word: find_patterns(text) for word, text in entry.get("sections", {}).items()
    }
    fields: dict[str, Any] = entry | patterns | {"on": tuple(map(parse_instrument, names))}
    return GroovePart(role, **fields)


@cache
def load_groove(name: str) -> Groove:
    """Load the entry `name`, which must be one of `GROOVE_NAMES`."""
    entry = _TABLES["defaults"] | resolve_entry(_TABLES["styles"], name)
    entry |= {key: split_alternatives(entry[key]) for key in _LIST_FIELDS if key in entry}
    turns = entry.pop("turns", {})
    entry["parts"] = tuple(
        _build_part(key, part | {"turns": turns.get(key, "")})
        for key, part in entry["parts"].items()
        if part
    )
    return Groove(name, **entry)


def find_groove(name: str) -> Groove:
    """Find a groove by its own name, or by any word for its preset or tag."""
    word = normalize_text(name)
    names = [candidate for candidate in GROOVE_NAMES if normalize_text(candidate) == word]
    for key in (word, TAG_SYNONYMS.get(word)):
        names += [
            preset["groove"]
            for preset_name, preset in PRESETS.items()
            if "groove" in preset and key in (preset_name, *preset.get("words", ()))
        ]
        names += GROOVES_BY_TAG.get(key, ())
    if not names:
        choices = ", ".join(sorted(GROOVE_NAMES))
        raise DescantError(f"There is no groove {name!r}; the grooves are {choices}.")
    return load_groove(names[0])
