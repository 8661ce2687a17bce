"""The melodic figures of `data/patterns/melody.toml`, which documents the notation."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from descant.models.arranger.style_data import read_table, resolve_entry
from descant.models.representation.grid import HOLD, REST, Grid

#: The standard deviation of a chosen figure's log rate around the target.
RATE_TOLERANCE = 0.22
GROUP_COUNT, GROUP_BONUS = 3, 5.0
_TABLES = read_table("patterns/melody.toml")
_MIRRORED_GESTURES = str.maketrans("udUDLF", "duDUFL")

#: A grid for each of two bars.
type Figure = tuple[Grid, Grid]


@dataclass(frozen=True)
class FigureTable:
    """A melodic idiom. `figures` are by kind, and `phrases` by the kind of section."""

    figures: dict[str, tuple[Figure, ...]]
    phrases: dict[str, list[str]]
    rate: float = 0.0
    pickups: float = 0.0
    mirrors: float = 0.0
    is_sung: bool = False
    ornaments: Sequence[str] = ("-x",)
    strictness: float = 1.0
    is_strophic: bool = False
    max_rate: float = 10.5

    def choose_figure(
        self,
        kind: str,
        tempo: float,
        pace: float,
        used: Collection[Figure],
        group: int,
        rng: Generator,
    ) -> Figure:
        """Choose a figure of `kind`, not one of `used`, that `tempo` and a style's `pace` allow.

        Each `group` prefers its own share of the figures, so that a piece's themes differ.
        """
        figures = self.figures.get(kind) or self.figures["motifs"]
        preferred = figures[group % GROUP_COUNT :: GROUP_COUNT]
        max_cells = max(min(self.max_rate, 2 * pace) * 60 / tempo, 2)
        playable = [figure for figure in figures if _count_fastest_cells(figure) <= max_cells]
        figures = tuple(
            [figure for figure in playable if figure not in used] or playable or figures
        )
        rates = np.array([_count_notes_per_beat(figure) * tempo / 60 for figure in figures])
        errors = np.log(rates / min(self.rate or np.inf, pace * 0.6))
        is_ending = kind in ("cadences", "halves")
        errors = errors if self.rate and not is_ending else errors.clip(0)
        scores = rng.gumbel(size=len(figures)) - (errors / RATE_TOLERANCE) ** 2 / 2
        figure = figures[
            np.argmax(scores + [GROUP_BONUS * (item in preferred) for item in figures])
        ]
        is_mirrored = rng.random() < self.mirrors and not is_ending
        return (_mirror_grid(figure[0]), _mirror_grid(figure[1])) if is_mirrored else figure


@cache
def load_figure_table(name: str) -> FigureTable:
    entry = resolve_entry(_TABLES, name)
    figures: dict[str, tuple[Figure, ...]] = {
        kind: tuple(map(_parse_figure, entry.pop(kind)))
        for kind in ("motifs", "hooks", "runs", "halves", "cadences")
        if kind in entry
    }
    return FigureTable(figures, **entry)


def _parse_figure(text: str) -> Figure:
    first, _, second = text.partition("|")
    return Grid.parse(first), Grid.parse(second or first)


def _mirror_grid(grid: Grid) -> Grid:
    beats = tuple(beat.translate(_MIRRORED_GESTURES) for beat in grid.beats)
    return Grid(beats, grid.beats_per_bar)


@cache
def _count_notes_per_beat(figure: Figure) -> float:
    beats = [beat for grid in figure for beat in grid.beats]
    return sum(symbol not in (HOLD, REST) for beat in beats for symbol in beat) / len(beats)


@cache
def _count_fastest_cells(figure: Figure) -> float:
    """Count the notes a beat at the speed of the figure's two closest onsets."""
    onsets = [
        index + position / len(beat)
        for index, beat in enumerate(figure[0].beats + figure[1].beats)
        for position, symbol in enumerate(beat)
        if symbol not in (HOLD, REST)
    ]
    return round(1 / min((later - earlier for earlier, later in pairwise(onsets)), default=1), 2)
