"""Plan a section's melody as slots: motifs, their restatements, a peak, cadences and pickups."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from descant.models.arranger.grooves import GUITAR_PROGRAMS
from descant.models.arranger.melody.figures import Figure, FigureTable, load_figure_table
from descant.models.arranger.melody.search import Goal, Slot
from descant.models.arranger.sections import (
    count_skipped_bars,
    is_climax,
    is_derived,
    is_solo,
    list_statements,
)
from descant.models.arranger.selection import get_groove
from descant.models.arranger.style_data import choose_item
from descant.models.plan import Plan
from descant.models.representation.grid import REST, Grid, join_marks
from descant.models.representation.quantized_score import FEELS, STEPS_PER_BEAT

#: The kind of figure for each letter of a phrase plan. Any other letter is a motif.
FIGURE_KINDS = {"r": "runs", "s": "runs", "h": "halves", "z": "cadences"}
#: Semitones from the middle of the register, for a letter's two bars. A theme draws one pair.
HEIGHTS = {
    "a": ((-2, 0), (0, -2), (-3, 1), (1, -1), (-1, -1)),
    "b": ((2, 0), (1, 3), (3, -1)),
    "c": ((2, 3), (3, 0)),
    "r": ((2, 4), (4, 2), (1, 4)),
    "s": ((3, 5), (5, 3)),
    "h": ((2, -1), (0, 0)),
    "z": ((1, -3), (2, -2)),
}
#: A solo passes through one of these lists of heights.
SOLO_HEIGHTS = ((-5, -2, 1, 7, 6), (3, -4, -1, 8, 2), (-6, 1, 6, 0, 8), (5, 0, -5, 3, 8))
MIN_CADENCE_BARS = 3
VARIATION_LIFT = 2
ORNAMENT_PROBABILITY = 0.45
MIN_PICKUP_GAP_STEPS = 5 * STEPS_PER_BEAT // 2
MIN_PICKUP_PACE = 2.5  # onsets a second
MAX_SUNG_STEPS = 3 * STEPS_PER_BEAT
_PICKUPS = tuple(map(Grid.parse, (".x", "xu", "xd", "x-", "xu")))
_HELD_BAR, _EMPTY_BAR = Grid.parse("x - - - - - - - - - - -"), Grid.parse(".")
_PHRASE_STREAM, _VARIATION_STREAM, _ORNAMENT_STREAM = 10, 11, 28


class _Bar(NamedTuple):
    """`goal` is for the bar's last note or, if it is a peak, its longest."""

    grid: Grid
    height: float
    goal: Goal = ""
    is_new: bool = False  # It departs from the theme.


def select_figure_table(plan: Plan, section_index: int) -> FigureTable:
    """Select the idiom of a section's melody. A piece keeps to one for all its themes."""
    groove, meter = get_groove(plan.spec), plan.section_plans[section_index].meter
    names = groove.solo_rhythm if is_solo(plan, section_index) else groove.get_rhythms(meter)
    lead = plan.get_player(0)
    if len(lead.roles) > 1 and lead.program in GUITAR_PROGRAMS and names[0] == "song":
        names = ("fingerstyle",)
    return load_figure_table(
        choose_item(names, np.random.default_rng([plan.spec.seed, _PHRASE_STREAM]))
    )


def plan_slots(plan: Plan, section_index: int) -> list[Slot]:
    """Plan the notes of a section. Those that repeat its theme are pinned, with no guide yet."""
    section, section_plan = plan.sections[section_index], plan.section_plans[section_index]
    is_improvised = is_solo(plan, section_index)
    material = (
        (1, section_index) if is_improvised else (0, plan.score.section_letters[section_index])
    )
    rng = np.random.default_rng([plan.spec.seed, _PHRASE_STREAM, *material])
    table = select_figure_table(plan, section_index)
    bars = _BarPlanner(plan, section_index, table, rng).plan_bars()
    times = plan.score.measure_times
    times = times - times[plan.score.section_bounds[section_index]]
    bar_measures = plan.bar_measures[section.start_bar : section.end_bar + 1].tolist()
    marks: dict[int, str] = {}
    for bar, (first, end) in zip(bars, pairwise(bar_measures), strict=True):
        if first in plan.melody_onsets:
            steps = [
                int(times[measure]) + onset
                for measure in range(first, end)
                for onset in plan.melody_onsets.get(measure, ())
            ]
            marks |= dict.fromkeys(steps, "x")
            continue
        measure_steps = plan.score.measure_steps[first:end].tolist()
        bar_marks = bar.grid.list_marks(measure_steps, FEELS[section_plan.feel])
        if first >= plan.final_measure:
            bar_marks = {0: "x"}
        marks |= {int(times[first]) + step: symbol for step, symbol in bar_marks.items()}
    bar_steps = times[bar_measures].tolist()
    slots = [Slot(*cell) for cell in join_marks(marks, bar_steps[-1])] or [Slot(0, bar_steps[-1])]
    if section_plan.stated.lyrics:
        slots = [slot._replace(end=min(slot.end, slot.start + MAX_SUNG_STEPS)) for slot in slots]
    elif plan.spec.style.pace >= MIN_PICKUP_PACE and rng.random() < table.pickups:
        slots = _add_pickups(slots, bar_steps[2:-1:2], FEELS[section_plan.feel], rng)
    is_return = section_index in list_statements(plan, section_index)[1:]
    if is_return and not (
        section_plan.stated.lyrics or table.is_strophic or section.kind == "chorus"
    ):
        rng = np.random.default_rng([plan.spec.seed, _ORNAMENT_STREAM, section_index])
        slots = _add_ornaments(slots, FEELS[section_plan.feel], table.ornaments, rng)
    return _annotate_slots(slots, bars, bar_steps)


class _BarPlanner:
    def __init__(self, plan: Plan, section_index: int, table: FigureTable, rng: Generator) -> None:
        self.plan, self.index, self.table, self.rng = plan, section_index, table, rng
        statements = list_statements(plan, section_index)
        self.is_solo = is_solo(plan, section_index)
        theme_index = statements[0] if statements and not self.is_solo else section_index
        self.theme, self.tempo = plan.sections[theme_index], plan.section_plans[theme_index].tempo
        self.material = (
            theme_index if self.is_solo else int(plan.score.section_letters[theme_index])
        )
        self.figures: dict[str, Figure] = {}

    def _choose_figure(self, letter: str, rng: Generator) -> Figure:
        kind = FIGURE_KINDS.get(letter, "hooks" if self.theme.kind == "chorus" else "motifs")
        kind = "cadences" if kind == "halves" and kind not in self.table.figures else kind
        pace, used = self.plan.spec.style.pace, self.figures.values()
        group = self.plan.spec.seed + self.material
        return self.table.choose_figure(kind, self.tempo, pace, used, group, rng)

    def plan_bars(self) -> list[_Bar]:
        """Lay the theme's phrase plan over the section, and give it its cadence and variations."""
        plan, section, phrases = self.plan, self.plan.sections[self.index], self.table.phrases
        phrase = choose_item(phrases.get(self.theme.kind, phrases["verse"]), self.rng)
        phrase = phrase.replace(" ", "")
        letters = [*dict.fromkeys(phrase.lower().replace(REST, "") + "z")]
        for letter in letters:
            self.figures[letter] = self._choose_figure(letter, self.rng)
        heights = {letter: choose_item(HEIGHTS[letter], self.rng) for letter in letters}
        cycle = [
            self._build_bar(letter, position % 2, heights) for position, letter in enumerate(phrase)
        ]
        peak_index = max(range(len(cycle) - 1), key=lambda index: cycle[index].height)
        cycle[peak_index] = cycle[peak_index]._replace(goal=cycle[peak_index].goal or "peak")
        cadence = [self._build_bar("z", position, heights) for position in range(2)]
        theme = _repeat_bars(cycle, self.theme.bar_count, cadence)
        bars = theme[count_skipped_bars(plan, self.index) :]
        if not is_derived(plan, self.index) or len(bars) < section.bar_count:
            bars = _repeat_bars(cycle, section.bar_count, cadence)
        bars = self._vary_bars(bars[: section.bar_count], len(cycle))
        if self.is_solo:
            bars = self._shape_solo(bars)
        if plan.final_measure < plan.bar_measures[section.end_bar]:
            ending = [cadence[0], _Bar(_HELD_BAR, cadence[1].height, "final")]
            bars[-2:] = [bar._replace(is_new=True) for bar in ending[-len(bars) :]]
        return bars

    def _build_bar(self, letter: str, position: int, heights: dict[str, tuple[int, int]]) -> _Bar:
        """Build a bar of a letter's figure. A capital is the figure's second bar."""
        if letter == REST:
            return _Bar(_EMPTY_BAR, 0)
        position, letter = max(position, letter.isupper()), letter.lower()
        goals: dict[str, Goal] = {"h": "half", "z": "close"}
        goal = goals.get(letter, "") if position else ""
        return _Bar(self.figures[letter][position], heights[letter][position], goal)

    def _vary_bars(self, bars: list[_Bar], cycle_bars: int) -> list[_Bar]:
        """Renew the bars before the cadence, and reach higher there, in a climax or a long solo."""
        plan = self.plan
        statements = list_statements(plan, self.index)
        is_return = self.index in statements[1:] and is_climax(plan, self.index)
        is_varied = (is_return and not self.table.is_strophic) or (
            self.is_solo and len(bars) > cycle_bars
        )
        if not is_varied or len(bars) < cycle_bars or plan.section_plans[self.index].stated.lyrics:
            return bars
        rng = np.random.default_rng([plan.spec.seed, _VARIATION_STREAM, self.index])
        start = len(bars) - 4 - (len(bars) % 2)
        figure = self._choose_figure("r", rng)
        height = max(bar.height for bar in bars) + VARIATION_LIFT * is_climax(plan, self.index)
        if any(bar.goal in ("half", "close") for bar in bars[start : start + 2]) or start < 0:
            return bars
        renewed = [_Bar(figure[0], height - 1, "", True), _Bar(figure[1], height, "peak", True)]
        return [*bars[:start], *renewed, *bars[start + 2 :]]

    def _shape_solo(self, bars: list[_Bar]) -> list[_Bar]:
        """Give a solo's bars a wide curve of heights."""
        curve = choose_item(SOLO_HEIGHTS, self.rng)
        heights = np.interp(np.linspace(0, len(curve) - 1, len(bars)), range(len(curve)), curve)
        return [
            bar._replace(
                height=height + bar.height / 2, goal="" if bar.goal == "peak" else bar.goal
            )
            for bar, height in zip(bars, heights.tolist(), strict=True)
        ]


def _repeat_bars(cycle: Sequence[_Bar], bar_count: int, cadence: Sequence[_Bar]) -> list[_Bar]:
    """Repeat `cycle` to `bar_count` bars, ending on `cadence` if it is cut short."""
    bars = [cycle[index % len(cycle)] for index in range(bar_count)]
    if bar_count % len(cycle) and bar_count >= MIN_CADENCE_BARS:
        bars[-2:] = cadence
    return bars


def _add_pickups(
    slots: list[Slot], bar_steps: Sequence[int], feel: str, rng: Generator
) -> list[Slot]:
    """Lead into each note on one of `bar_steps` that follows a long note or a rest."""
    cells = choose_item(_PICKUPS, rng).list_cells([STEPS_PER_BEAT], feel)
    result = slots[:1]
    for previous, slot in pairwise(slots):
        if slot.start in bar_steps and slot.start - previous.start >= MIN_PICKUP_GAP_STEPS:
            start = slot.start - STEPS_PER_BEAT
            result[-1] = previous._replace(end=min(previous.end, start))
            result += [
                Slot(start + cell.start, start + cell.end, cell.symbol, goal="pickup")
                for cell in cells
            ]
        result.append(slot)
    return result


def _add_ornaments(
    slots: list[Slot], feel: str, ornaments: Sequence[str], rng: Generator
) -> list[Slot]:
    """End some of the longer notes with one of `ornaments`, which passes on to the next note."""
    result = []
    for slot, following in pairwise(slots):
        start = slot.end - STEPS_PER_BEAT
        is_suited = (
            slot.end == following.start and start >= slot.start and not start % STEPS_PER_BEAT
        )
        if not (is_suited and ornaments and rng.random() < ORNAMENT_PROBABILITY):
            result.append(slot)
            continue
        cells = Grid.parse(choose_item(ornaments, rng)).list_cells([STEPS_PER_BEAT], feel)
        result.append(slot._replace(end=start + cells[0].start))
        result += [
            Slot(start + cell.start, start + cell.end, cell.symbol, goal="pickup") for cell in cells
        ]
    return [*result, slots[-1]]


def _annotate_slots(
    slots: list[Slot], bars: Sequence[_Bar], bar_steps: Sequence[int]
) -> list[Slot]:
    """Give each slot its bar's height and goal, and the earlier slot that has its figure."""
    first_indices: dict[tuple[Grid, int], int] = {}
    annotated: list[Slot] = []
    for bar, (start, end) in zip(bars, pairwise(bar_steps), strict=True):
        first_index = len(annotated)
        for slot in (slot for slot in slots if start <= slot.start < end):
            key = bar.grid, slot.start - start
            source: int | None = first_indices.setdefault(key, len(annotated))
            height = bar.height
            if slot.goal == "pickup":
                source = None
            source = None if source == len(annotated) else source
            annotated.append(slot._replace(height=height, source=source, is_pinned=not bar.is_new))
        indices = [index for index, slot in enumerate(annotated) if slot.goal != "pickup"]
        while len(indices) > 1 and bar.goal == "close" and annotated[indices[-1]].gesture == "r":
            indices.pop()  # The cadence is on the first of its repeated notes.
        if bar.goal == "peak":
            indices = [index for index in indices if index >= first_index][::-1]
            indices.sort(key=lambda index: annotated[index].end - annotated[index].start)
        if bar.goal and indices:
            annotated[indices[-1]] = annotated[indices[-1]]._replace(goal=bar.goal)
    return annotated
