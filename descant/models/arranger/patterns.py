"""The named patterns of `data/patterns`, whose files document the notation."""

from typing import Any

from descant.errors import DescantError
from descant.models.arranger.style_data import read_table
from descant.models.representation.grid import Grid
from descant.models.representation.pattern import Pattern
from descant.utils.text import normalize_text

_DRUM_TABLES = read_table("patterns/drums.toml")
_PITCHED_TABLES = read_table("patterns/pitched.toml")
DRUM_KEYS: dict[str, int] = _DRUM_TABLES["keys"]
FILLS: dict[str, dict[str, Any]] = _DRUM_TABLES["fills"]
BAND_HITS: list[str] = _DRUM_TABLES["band_hits"]
RIFFS: dict[str, list[list[int]]] = _PITCHED_TABLES.pop("riffs")
_BASS_SYMBOLS = str.maketrans("XxoR", "111r")


def _build_drum_pattern(name: str, entry: dict[str, Any]) -> Pattern:
    drums = [drum for drum in entry if drum not in ("fill", "tempo")]
    grids = tuple(Grid.parse(entry[drum]) for drum in drums)
    keys = tuple(DRUM_KEYS[drum] for drum in drums)
    tempo = tuple(entry.get("tempo", Pattern.tempo))
    return Pattern(name, grids, keys, entry.get("fill", Pattern.fill), tempo=tempo)


def _build_pitched_pattern(name: str, entry: dict[str, Any], is_bass: bool) -> Pattern:
    options = dict(entry)
    notes = options.pop("notes", [])
    texts = [notes] if isinstance(notes, str) else notes
    grids = tuple(Grid.parse(text.translate(_BASS_SYMBOLS) if is_bass else text) for text in texts)
    licks = tuple(map(Grid.parse, options.pop("licks", [])))
    tempo = tuple(options.pop("tempo", Pattern.tempo))
    return Pattern(name, grids, is_bass=is_bass, licks=licks, tempo=tempo, **options)


# The bass doubles each of the guitar's riffs, under the same name.
_PITCHED_TABLES["bass"] |= {
    name: entry for name, entry in _PITCHED_TABLES["harmony"].items() if "riff" in entry
}
#: By name, for "drums", "bass" and "harmony". Every other role uses those of "harmony".
PATTERNS: dict[str, dict[str, Pattern]] = {
    "drums": {
        name: _build_drum_pattern(name, entry) for name, entry in _DRUM_TABLES["patterns"].items()
    },
    **{
        role: {
            name: _build_pitched_pattern(name, entry, role == "bass")
            for name, entry in entries.items()
        }
        for role, entries in _PITCHED_TABLES.items()
    },
}


def find_pattern(name: str, role: str) -> Pattern:
    """Find the pattern `name` for a part of `role`. A pitched part can take any pitched pattern."""
    patterns = PATTERNS["drums"]
    if role == "bass":
        patterns = PATTERNS["harmony"] | PATTERNS["bass"]
    elif role != "drums":
        patterns = PATTERNS["bass"] | PATTERNS["harmony"]
    if name in patterns:
        return patterns[name]
    for pattern in patterns.values():
        if normalize_text(pattern.name) == normalize_text(name):
            return pattern
    choices = ", ".join(sorted(PATTERNS.get(role, PATTERNS["harmony"])))
    raise DescantError(f"There is no {role} pattern {name!r}; the patterns are {choices}.")
