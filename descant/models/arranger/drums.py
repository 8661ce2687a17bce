"""Render drum patterns, fills and risers. A drum note's pitch is its General MIDI key."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from descant.models.arranger.passage import ACCENTS, Note
from descant.models.arranger.patterns import DRUM_KEYS, FILLS
from descant.models.arranger.pitched import CYCLE_STEPS, OPTIONAL_PROBABILITY
from descant.models.arranger.style_data import choose_item
from descant.models.representation.grid import Grid
from descant.models.representation.pattern import OPTIONAL, Pattern
from descant.models.representation.quantized_score import STEPS_PER_BEAT

HIT_STEPS = 2
KICK = DRUM_KEYS["kick"]
#: The cymbals that keep time, which a crash replaces.
TIME_KEYS = frozenset(DRUM_KEYS[name] for name in ("hat", "open", "ride", "china"))
#: Velocity classes added to the quieter and the louder drums.
_LEVELS = {KICK: 1, DRUM_KEYS["snare"]: 1} | {
    DRUM_KEYS[name]: -1 for name in ("tambourine", "shaker", "cabasa", "pedal", "cowbell")
}
_GHOST_LEVELS = {DRUM_KEYS["snare"]: -3} | dict.fromkeys(TIME_KEYS, 1)
FILL_ACCENT_RANGE = 0, 3
RISER_ACCENT_RANGE = -5, 4


def build_hit(step: int, key: int, accent: int = 2) -> Note:
    return Note(step, step + HIT_STEPS, key, accent)


def render_drums(
    pattern: Pattern, measure_steps: Sequence[int], feel: str, seed: int
) -> list[Note]:
    """Render `pattern` over measures of the lengths `measure_steps`."""
    rng = np.random.default_rng(seed)
    notes = []
    for grid, key in zip(pattern.grids, pattern.drum_keys, strict=True):
        noise = rng.random(CYCLE_STEPS)
        for start, _, symbol in grid.list_cells(measure_steps, feel):
            if symbol == OPTIONAL and noise[start % CYCLE_STEPS] >= OPTIONAL_PROBABILITY:
                continue
            accent = ACCENTS.get(symbol, 0) + _LEVELS.get(key, 0)
            if symbol in ("o", OPTIONAL):
                accent += _GHOST_LEVELS.get(key, 0)
            notes.append(build_hit(start, key, accent))
    return sorted(notes)


def render_fill(kind: str, start: int, end: int, feel: str, rng: Generator) -> list[Note]:
    """Render a fill of `kind` from step `start`, which is on a beat, up to step `end`."""
    fill = FILLS[kind]
    if not fill["drums"]:
        return []
    beat_count = -((start - end) // STEPS_PER_BEAT)
    beats = tuple(choose_item(fill["rhythms"], rng) for _ in range(beat_count))
    cells = Grid(beats, beat_count).list_cells([end - start], feel)
    drums = choose_item(fill["drums"], rng)
    accents = np.linspace(*FILL_ACCENT_RANGE, len(cells)).round().astype(int).tolist()
    return [
        build_hit(
            start + cell.start,
            DRUM_KEYS[drums[index * len(drums) // len(cells)]],
            accent + ACCENTS.get(cell.symbol, 0) // 2,
        )
        for index, (cell, accent) in enumerate(zip(cells, accents, strict=True))
    ]


def replace_with_fill(notes: list[Note], fill: list[Note], start: int, end: int) -> list[Note]:
    """Replace `notes` from step `start` to `end` by `fill`, under which the kick carries on."""
    remaining = [
        note for note in notes if not start <= note.start < end or (fill and note.pitch == KICK)
    ]
    return remaining + fill


def render_riser(start: int, end: int, feel: str) -> list[Note]:
    """Render a snare roll that grows from quarter notes to sixteenths between two steps."""
    beat_count = -((start - end) // STEPS_PER_BEAT)
    beats = tuple(("x", "xx", "xxxx", "xxxx")[4 * beat // beat_count] for beat in range(beat_count))
    low, high = RISER_ACCENT_RANGE
    return [
        build_hit(
            start + cell.start,
            DRUM_KEYS["snare"],
            round(low + (high - low) * cell.start / (end - start)),
        )
        for cell in Grid(beats, beat_count).list_cells([end - start], feel)
    ]


def add_crash(notes: list[Note], step: int, kind: str) -> list[Note]:
    """Strike the crash of the fill `kind` at `step`, in place of the cymbal that keeps time."""
    remaining = [note for note in notes if note.start != step or note.pitch not in TIME_KEYS]
    return [*remaining, build_hit(step, DRUM_KEYS[FILLS[kind]["crash"]])]
