"""The instruments of `data/instruments.toml`, by name and by General MIDI program."""

import difflib
import re
import tomllib
from collections import Counter
from dataclasses import dataclass, replace
from importlib.resources import files

from descant.errors import DescantError
from descant.score.hands import find_hands
from descant.score.piece import IntArray, Part, Piece
from descant.utils.text import normalize_text

_DATA = tomllib.loads((files("descant.score") / "data" / "instruments.toml").read_text("utf-8"))
_GM_FAMILIES = (
    "piano", "mallets", "organ", "guitar", "bass", "strings", "ensemble", "brass", "reed", "pipe",
    "synth lead", "synth pad", "synth effect", "folk instrument", "percussion", "sound effect",
)  # fmt: skip
#: The drum kit's number, after the 128 General MIDI programs.
DRUM_KIT_PROGRAM = 128
#: An instrument with more programs than this is a generic one, such as "synth".
_MAX_SPECIFIC_PROGRAM_COUNT = 4
_MIN_SUGGESTION_SIMILARITY = 0.75
_ABBREVIATIONS = {
    "vln": "violin", "vla": "viola", "vc": "cello", "vlc": "cello", "celli": "cello",
    "gtr": "guitar", "pno": "piano", "fl": "flute", "ob": "oboe", "cl": "clarinet",
    "bsn": "bassoon", "hn": "horn", "tpt": "trumpet", "tbn": "trombone", "str": "strings",
    "vox": "vocal",
}  # fmt: skip
_CONNECTIVES = frozenset({"no", "not", "without", "and", "or", "&"})


@dataclass(frozen=True)
class Instrument:
    """`programs` can play it, and `family_programs` are all excluded when it is."""

    name: str
    kind: str
    programs: tuple[int, ...]
    family_programs: frozenset[int]
    min_pitch: int
    max_pitch: int
    max_polyphony: int
    melody_priority: float

    def fold_into_range(self, pitches: IntArray, shift: int = 0) -> None:
        """Move `pitches` by octaves, in place, until they are in range once `shift` is added."""
        pitches -= 12 * ((pitches + shift - self.min_pitch) // 12).clip(max=0)
        pitches += 12 * ((self.max_pitch - pitches - shift) // 12).clip(max=0)


def _build_instrument(name: str) -> Instrument:
    entry = _DATA["instruments"][name]
    programs = (DRUM_KIT_PROGRAM,) if entry["kind"] == "drums" else tuple(entry["programs"])
    family = frozenset((*programs, *entry.get("covers", ())))
    min_pitch, max_pitch = entry["range"]
    return Instrument(
        name, entry["kind"], programs, family, min_pitch, max_pitch, entry["notes"], entry["lead"]
    )


INSTRUMENTS = {name: _build_instrument(name) for name in _DATA["instruments"]}
SUBSTITUTES: dict[str, str] = _DATA["stand-ins"]
#: The instruments that each alias stands for: one, or the members of an ensemble.
INSTRUMENT_ALIASES: dict[str, list[str]] = {
    **{
        alias: [name]
        for name, entry in _DATA["instruments"].items()
        for alias in (name, *entry.get("also", ()))
    },
    **{name: [substitute] for name, substitute in SUBSTITUTES.items()},
    **_DATA["ensembles"],
}
DISTORTED_PROGRAMS = INSTRUMENTS["distorted guitar"].programs
#: The instrument that names each program: preferably one that lists it first, then a specific one.
INSTRUMENT_BY_PROGRAM = {
    program: min(
        candidates,
        key=lambda instrument: (
            instrument.programs.index(program) > 0,
            len(instrument.programs) > _MAX_SPECIFIC_PROGRAM_COUNT,
        ),
    )
    for program in range(DRUM_KIT_PROGRAM + 1)
    if (candidates := [entry for entry in INSTRUMENTS.values() if program in entry.programs])
}


def find_instrument_alias(name: str) -> str | None:
    """Find the key of `INSTRUMENT_ALIASES` that `name` or its singular spells."""
    word = normalize_text(name)
    forms = word, word.removesuffix("s"), word.removesuffix("es")
    return next((form for form in forms if form in INSTRUMENT_ALIASES), None)


def find_unqualified_alias(name: str) -> str | None:
    """Find the alias in `name` without its qualifiers: "Electric Bass (pick)", "soft piano"."""
    words = re.sub(r"\(.*\)|\b\d\b", "", name).split()
    if _CONNECTIVES & {word.lower() for word in words}:
        return None
    suffixes = (" ".join(words[start:]) for start in range(len(words)))
    return next(filter(None, map(find_instrument_alias, suffixes)), None)


def find_named_instruments(track_name: str) -> set[str]:
    """Find the instruments that a word or an abbreviation in `track_name` stands for."""
    words = re.findall(r"[^\W\d_]+", track_name.lower())
    aliases = (find_instrument_alias(_ABBREVIATIONS.get(word, word)) for word in words)
    return {name for alias in aliases if alias for name in INSTRUMENT_ALIASES[alias]}


def resolve_instruments(name: str) -> list[Instrument]:
    """Return the instrument or ensemble called `name`, or raise with a suggestion."""
    if alias := find_unqualified_alias(name):
        return [INSTRUMENTS[member] for member in INSTRUMENT_ALIASES[alias]]
    matches = difflib.get_close_matches(
        normalize_text(name), INSTRUMENT_ALIASES, 1, _MIN_SUGGESTION_SIMILARITY
    )
    hint = (
        f"did you mean {matches[0]!r}?"
        if matches
        else "try one like piano, guitar, strings or flute."
    )
    raise DescantError(f"I do not know the instrument {name!r}; {hint}")


def get_program_name(program: int, is_drum: bool) -> str:
    instrument = INSTRUMENT_BY_PROGRAM.get(DRUM_KIT_PROGRAM if is_drum else program)
    return instrument.name if instrument else _GM_FAMILIES[program // 8]


def build_part_instrument(part: Part) -> Instrument:
    """Build an instrument with only the program of `part`, and a range that covers its notes."""
    if part.is_drum:
        return INSTRUMENT_BY_PROGRAM[DRUM_KIT_PROGRAM]
    instrument = INSTRUMENT_BY_PROGRAM.get(part.program, INSTRUMENTS["synth"])
    pitches = part.notes["pitch"]
    return replace(
        instrument,
        name=get_program_name(part.program, False),
        programs=(part.program,),
        min_pitch=min(instrument.min_pitch, int(pitches.min(initial=127))),
        max_pitch=max(instrument.max_pitch, int(pitches.max(initial=0))),
    )


def format_part_names(piece: Piece) -> list[str]:
    """Format a distinct display name for each part. Files often give several parts one name."""
    total_counts = Counter(part.name for part in piece.parts)
    used_counts = Counter[str]()
    names = []
    hands, is_one_track = find_hands(piece), len({part.track for part in piece.parts[:2]}) == 1
    for index, part in enumerate(piece.parts):
        name, program_name = (
            " ".join(part.name.split()),
            get_program_name(part.program, part.is_drum),
        )
        if index in hands and total_counts[part.name] > 1:
            name = f"{name or program_name} ({hands[index]} hand)"
        elif not name or (is_one_track and part.track == 0 and total_counts[part.name] > 1):
            name = program_name  # the one track of a type 0 file is named for the song
        elif total_counts[part.name] > 1 and normalize_text(name) != normalize_text(program_name):
            name = f"{name} ({program_name})"
        used_counts[name] += 1
        names.append(f"{name} {used_counts[name]}" if used_counts[name] > 1 else name)
    return names
