"""Reduce a soundfont to the zones that some notes play.

Each chunk of audio has a new synthesizer, and loading a large soundfont costs more than rendering
the chunk. midirenderer also ignores modulators, on which MuseScore General depends for its filters
and envelopes. So a subset has one zone for each key and velocity, with the modulators of those two
sources evaluated into its generators.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from descant.score.audio.soundfont.container import TABLE_TYPES, Soundfont, encode_sf2

DRUM_BANK = 128
# Generator operators (SoundFont 2.04, section 8.1.2).
_FILTER_CUTOFF, _INSTRUMENT, _KEY_RANGE, _VELOCITY_RANGE = 8, 41, 43, 44
_ATTENUATION, _SAMPLE = 48, 53
_ENVELOPE_TIMES = (21, 23, 25, 26, 27, 28, 30, 33, 34, 35, 36, 38)
_GENERATOR_DEFAULTS = {_FILTER_CUTOFF: 13500, 56: 100} | dict.fromkeys(_ENVELOPE_TIMES, -12000)
_INSTRUMENT_ONLY = frozenset({0, 1, 2, 3, 4, 12, 45, 46, 47, 50, 54, 57, 58})
_SELECTORS = (_INSTRUMENT, _KEY_RANGE, _VELOCITY_RANGE, _SAMPLE)
_CUTOFF_RANGE_CENTS = (1500, 13500)
_FULL_RANGE = 127 << 8
# Modulator sources (section 8.2).
_NO_SOURCE, _VELOCITY_SOURCE, _KEY_SOURCE = 0, 2, 3
_STATIC_SOURCES = {_NO_SOURCE, _VELOCITY_SOURCE, _KEY_SOURCE}
_NEGATIVE_FLAG, _BIPOLAR_FLAG = 0x100, 0x200
_CONCAVE, _CONVEX, _SWITCH = 1, 2, 3
# Both synthesizers apply this default modulator, and scale the attenuation generator.
_VELOCITY_TO_ATTENUATION = (0x502, _ATTENUATION, _NO_SOURCE)
_DEFAULT_ATTENUATION_CENTIBELS = 960
_ATTENUATION_SCALE = 0.4
_MAX_GENERATOR_COUNT = 0xFFFF


class NoteType(NamedTuple):
    bank: int
    program: int
    key: int
    velocity: int


class _Zone(NamedTuple):
    """`modulators` maps (source, operator, amount source) to an amount."""

    generators: dict[int, int]
    modulators: dict[tuple[int, int, int], int]

    def contains(self, note: NoteType) -> bool:
        for operator, value in ((_KEY_RANGE, note.key), (_VELOCITY_RANGE, note.velocity)):
            high, low = divmod(self.generators.get(operator, _FULL_RANGE), 256)
            if not low <= value <= high:
                return False
        return True


def build_subset(soundfont: Soundfont, notes: Iterable[NoteType]) -> bytes | None:
    """Build an SF2 that plays `notes`; None if it would be empty or overflow the format."""
    notes_by_preset: dict[tuple[int, int], list[NoteType]] = defaultdict(list)
    for note in sorted(set(notes)):
        notes_by_preset[note.bank, note.program].append(note)
    rows: dict[str, list[tuple[object, ...]]] = defaultdict(list)
    sample_indices: dict[int, int] = {}
    for (bank, program), preset_notes in notes_by_preset.items():
        regions = [
            (note, region) for note in preset_notes for region in _resolve_regions(soundfont, note)
        ]
        if not regions:
            continue
        rows["phdr"].append((b"preset", program, bank, len(rows["pbag"]), b""))
        rows["pbag"].append((len(rows["pgen"]), 0))
        rows["pgen"].append((_INSTRUMENT, len(rows["inst"])))
        rows["inst"].append((b"instrument", len(rows["ibag"])))
        for note, (sample_index, zone) in regions:
            rows["ibag"].append((len(rows["igen"]), len(rows["imod"])))
            rows["imod"] += [
                (source, operator, amount, amount_source, 0)
                for (source, operator, amount_source), amount in zone.modulators.items()
            ]
            rows["igen"] += [
                (_KEY_RANGE, note.key << 8 | note.key),
                (_VELOCITY_RANGE, note.velocity << 8 | note.velocity),
                *zone.generators.items(),
                (_SAMPLE, sample_indices.setdefault(sample_index, len(sample_indices))),
            ]
    if not 0 < len(rows["igen"]) <= _MAX_GENERATOR_COUNT:
        return None
    rows["phdr"].append((b"EOP", 0, 0, len(rows["pbag"]), b""))
    rows["inst"].append((b"EOI", len(rows["ibag"])))
    for level in "pi":
        rows[f"{level}bag"].append((len(rows[f"{level}gen"]), len(rows[f"{level}mod"])))
        rows[f"{level}gen"].append((0, 0))
        rows[f"{level}mod"].append((0, 0, 0, 0, 0))
    tables = {name: np.array(records, TABLE_TYPES[name]) for name, records in rows.items()}
    return encode_sf2(tables, [soundfont.read_sample(index) for index in sample_indices])


@lru_cache(maxsize=8192)
def _resolve_regions(soundfont: Soundfont, note: NoteType) -> list[tuple[int, _Zone]]:
    """Return the sample index and the merged zone of each voice that `note` starts."""
    regions = []
    preset_index = _find_preset_index(soundfont, note.bank, note.program)
    for preset_zone in _read_zones(soundfont, "phdr", preset_index):
        if not preset_zone.contains(note):
            continue
        for zone in _read_zones(soundfont, "inst", preset_zone.generators[_INSTRUMENT]):
            if zone.contains(note):
                regions.append((zone.generators[_SAMPLE], _merge_zones(preset_zone, zone, note)))
    return regions


@lru_cache(maxsize=512)
def _find_preset_index(soundfont: Soundfont, bank: int, program: int) -> int:
    """Fall back on the bank's first program, then on the first preset."""
    presets = soundfont.tables["phdr"][:-1]
    is_in_bank = presets["bank"] == bank
    is_exact = is_in_bank & (presets["program"] == program)
    return int(np.argmax(is_exact if is_exact.any() else is_in_bank & (presets["program"] == 0)))


@lru_cache(maxsize=512)
def _read_zones(soundfont: Soundfont, table_name: str, index: int) -> list[_Zone]:
    """Read the zones of a preset ("phdr") or instrument ("inst"), each over its global zone."""
    tables, level = soundfont.tables, table_name[0]
    first_zone, end_zone = tables[table_name]["zone_index"][index : index + 2].tolist()
    target_operator = _INSTRUMENT if table_name == "phdr" else _SAMPLE
    global_zone = _Zone({}, {})
    zones = []
    for start, end in pairwise(tables[f"{level}bag"][first_zone : end_zone + 1].tolist()):
        generators = dict(tables[f"{level}gen"][start[0] : end[0]].tolist())
        modulators = {
            (source, operator, amount_source): amount
            for source, operator, amount, amount_source, _ in tables[f"{level}mod"][
                start[1] : end[1]
            ].tolist()
        }
        zone = _Zone(global_zone.generators | generators, global_zone.modulators | modulators)
        if target_operator in generators:
            zones.append(zone)
        else:
            global_zone = zone
    return zones


def _merge_zones(preset_zone: _Zone, zone: _Zone, note: NoteType) -> _Zone:
    """Add the preset's generators, and both levels' modulators at `note`, to those of `zone`."""
    offsets: dict[int, float] = defaultdict(float, preset_zone.generators)
    modulators = dict(zone.modulators)
    if _VELOCITY_TO_ATTENUATION in modulators:
        modulators[_VELOCITY_TO_ATTENUATION] -= _DEFAULT_ATTENUATION_CENTIBELS
    controller_modulators: dict[tuple[int, int, int], int] = defaultdict(int)
    for identity, amount in (*modulators.items(), *preset_zone.modulators.items()):
        source, operator, amount_source = identity
        if not {source & 0xFF, amount_source & 0xFF} <= _STATIC_SOURCES:
            controller_modulators[identity] += amount
            continue
        offset = amount * _evaluate_source(source, note)
        if amount_source != _NO_SOURCE:
            offset *= _evaluate_source(amount_source, note)
        offsets[operator] += offset / _ATTENUATION_SCALE if operator == _ATTENUATION else offset
    generators = dict(zone.generators)
    for operator, offset in offsets.items():
        if offset and operator not in _INSTRUMENT_ONLY:
            value = generators.get(operator, _GENERATOR_DEFAULTS.get(operator, 0)) + round(offset)
            low, high = _CUTOFF_RANGE_CENTS if operator == _FILTER_CUTOFF else (-0x8000, 0x7FFF)
            generators[operator] = min(max(value, low), high)
    for operator in _SELECTORS:
        generators.pop(operator, None)
    return _Zone(generators, controller_modulators)


def _evaluate_source(source: int, note: NoteType) -> float:
    """Evaluate a modulator `source` at `note`. `_NO_SOURCE` gives 0."""
    raw_value = {_VELOCITY_SOURCE: note.velocity, _KEY_SOURCE: note.key}.get(source & 0xFF)
    if raw_value is None:
        return 0.0
    value = 1 - raw_value / 127 if source & _NEGATIVE_FLAG else raw_value / 127
    curve = source >> 10
    if not source & _BIPOLAR_FLAG:
        return _apply_curve(curve, value)
    magnitude = 1.0 if curve == _SWITCH else _apply_curve(curve, abs(2 * value - 1))
    return math.copysign(magnitude, value - 0.5)


def _apply_curve(curve: int, value: float) -> float:
    if curve == _CONCAVE:
        return min(-40 / 96 * math.log10(1 - value), 1.0) if value < 1 else 1.0
    if curve == _CONVEX:
        return 1 - _apply_curve(_CONCAVE, 1 - value)
    return float(value >= 0.5) if curve == _SWITCH else value
