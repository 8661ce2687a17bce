"""Fit one of the forms of `data/forms.toml` to a length, with an energy for each section."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from math import log
from typing import Any

from numpy.random import Generator

from descant.models.arranger.style_data import DATA_DIRECTORY, read_table, resolve_entry
from descant.score.graph import FRAMING_KINDS, format_letter, infer_section_kind

_TABLES = read_table("forms.toml")
DEFAULT_ENERGIES: dict[str, float] = _TABLES["energies"]
DEFAULT_SECONDS = 140
MIN_SECONDS_WITH_TWO_CHORUSES = 60
MAX_INTRO_SECONDS = 16
MAX_SECTION_SECONDS = 36
MIN_SECTION_SECONDS = 8
MAX_RISES = 2  # A section's energy stops rising after this many returns.
MAX_THEME_SETS = 8
MIN_SECTION_BARS = 2
MIN_CONTRAST_BARS = 8

# The costs by which a form is chosen.
LENGTH_COST = 4.0  # per unit of log ratio, when the length is free
ADJUSTED_BAR_COST = 0.12
UNEVEN_THEME_COST = 1.0
SCALED_COST = 1.2
MAX_SHORT_SECTIONS, CROWDED_COST = 8, 0.5  # for each further section of half its length
SINGLE_SECTION_COST = 1.5
EXTENDED_COST = 1.2
SECTION_SECONDS_COST = 1.5
SINGLE_CHORUS_COST = 10.0
LEARNED_COST = 0.2
RARITY_COST = 0.08  # per unit of log artist count
NOISE_COST = 0.6


@dataclass(frozen=True)
class FormSection:
    name: str
    letter: str
    bar_count: int
    energy: float
    end_energy: float

    @property
    def is_framing(self) -> bool:
        return infer_section_kind(self.name) in FRAMING_KINDS


@cache
def load_chart_statistics() -> dict[str, Any]:
    """Load the phrases and forms that `descant train charts` counted."""
    return dict(json.loads((DATA_DIRECTORY / "chart_statistics.json").read_bytes()))


def choose_form(
    name: str,
    bar_count: int | None,
    bar_seconds: float,
    cycle_bars: int,
    is_unframed: bool,
    rng: Generator,
) -> list[FormSection]:
    """Choose sections of the form `name` that fill `bar_count`, or the form's usual duration.

    Themes hold whole turns of a stated chord cycle of `cycle_bars`, if that is not 0. With
    `is_unframed`, there is no intro or outro.
    """
    form = resolve_entry(_TABLES["forms"], name)
    target = bar_count or form.get("seconds", DEFAULT_SECONDS) / bar_seconds
    candidates = []
    for scale in (1,) if form.get("is_fixed") else (1, 0.5, 2):
        for order, cost in _list_orders(form, target / scale):
            sections = _build_sections(form, order, scale, bar_seconds, cycle_bars, is_unframed)
            cost += CROWDED_COST * (scale < 1) * max(len(sections) - MAX_SHORT_SECTIONS, 0)
            cost += NOISE_COST * rng.random() + (SCALED_COST if scale != 1 else 0)
            if bar_count is None:
                cost += LENGTH_COST * abs(log(_count_bars(sections) / target))
            else:
                cost += ADJUSTED_BAR_COST * abs(_count_bars(sections) - bar_count)
                sections, fit_cost = _fit_length(sections, bar_count, cycle_bars)
                cost += fit_cost
            candidates.append((cost + _compute_shape_cost(form, sections, bar_seconds), sections))
    return _reassign_letters(min(candidates, key=lambda candidate: candidate[0])[1])


def _count_bars(sections: Sequence[FormSection]) -> int:
    return sum(section.bar_count for section in sections)


def _list_orders(form: dict[str, Any], target: float) -> Iterator[tuple[list[str], float]]:
    """List each order of `form` with its cost, extended by cycles towards `target` bars."""

    def count_bars(order: list[str]) -> int:
        return sum(int(form["sections"][key]["bars"]) for key in order)

    orders = [(order.split(), 0.0) for order in form["orders"]]
    if form.get("learned"):
        rows = load_chart_statistics()["forms"][form["learned"]]
        orders += [
            (
                ["intro", *body.split(), "outro"],
                LEARNED_COST + RARITY_COST * log(rows[0][1] / artist_count),
            )
            for body, artist_count in rows
        ]
    cycle = form["cycle"].split()
    longest = max(count_bars(order) for order, _ in orders)
    for order, cost in orders:
        yield order, cost
        # The cycles go in where the last run of their first section starts.
        starts = [
            index for index in range(1, len(order)) if order[index - 1] != order[index] == cycle[0]
        ]
        if target > longest and starts:
            turn_count = round((target - count_bars(order)) / count_bars(cycle))
            # "key/2" has the material of the second set of themes.
            turns = [
                f"{key}/{turn // 2 % MAX_THEME_SETS + 1}" if turn % 2 else key
                for turn in range(turn_count)
                for key in cycle
            ]
            yield [*order[: starts[-1]], *turns, *order[starts[-1] :]], cost + EXTENDED_COST


def _build_sections(
    form: dict[str, Any],
    order: list[str],
    scale: float,
    bar_seconds: float,
    cycle_bars: int,
    is_unframed: bool,
) -> list[FormSection]:
    sections, counts = [], Counter[str]()
    for item in order:
        key, _, theme_set = item.partition("/")
        entry = form["sections"][key]
        rise = entry.get("rise", 0) * min(counts[item], MAX_RISES)
        counts[item] += 1
        section = FormSection(
            entry.get("name", key),
            entry["letter"] + theme_set,
            max(round(entry["bars"] * scale), MIN_SECTION_BARS),
            min(entry["energy"] + rise, 1),
            min(entry.get("end_energy", entry["energy"]) + rise, 1),
        )
        bar_count = section.bar_count
        if section.is_framing and bar_count * bar_seconds > MAX_INTRO_SECONDS:
            bar_count = max(bar_count // 2, MIN_SECTION_BARS)
        if cycle_bars:
            turn_count = round(bar_count / cycle_bars)
            bar_count = cycle_bars * (turn_count if section.is_framing else max(turn_count, 1))
        if bar_count and not (is_unframed and section.is_framing):
            sections.append(replace(section, bar_count=bar_count))
    return sections


def _fit_length(
    sections: list[FormSection], bar_count: int, cycle_bars: int
) -> tuple[list[FormSection], float]:
    """Fit `sections` to `bar_count`: resize the outro, then the intro, then the last themes."""
    lengths = [section.bar_count for section in sections]
    resizable = (-1,) if cycle_bars else (-1, 0)
    for index in resizable:
        if sections[index].is_framing:
            length = lengths[index] + bar_count - sum(lengths)
            length = min(max(length, MIN_SECTION_BARS), 2 * lengths[index])
            lengths[index] = length if index else length - length % 2
    cost = 0.0 if sum(lengths) == bar_count else UNEVEN_THEME_COST
    while sum(lengths[:-1]) >= bar_count:
        lengths.pop()
        cost += UNEVEN_THEME_COST
    lengths[-1] = bar_count - sum(lengths[:-1])
    fitted = [
        replace(section, bar_count=length)
        for section, length in zip(sections, lengths, strict=False)
    ]
    return fitted, cost


def _compute_shape_cost(
    form: dict[str, Any], sections: list[FormSection], bar_seconds: float
) -> float:
    names = [section.name for section in sections]
    theme_seconds = bar_seconds * max(section.bar_count for section in sections)
    cost = 0.0
    if len(sections) == 1 and sections[0].bar_count >= MIN_CONTRAST_BARS and "is_fixed" not in form:
        cost += SINGLE_SECTION_COST
    if not MIN_SECTION_SECONDS <= theme_seconds <= MAX_SECTION_SECONDS:
        cost += SECTION_SECONDS_COST
    is_long = bar_seconds * _count_bars(sections) > MIN_SECONDS_WITH_TWO_CHORUSES
    if is_long and "verse" in form["sections"] and "chorus" in form["sections"]:
        cost += SINGLE_CHORUS_COST if names.count("chorus") < 2 else 0
    return cost


def _reassign_letters(sections: list[FormSection]) -> list[FormSection]:
    """Letter the material in order of first appearance, counting the intro and outro last."""
    ordered = sorted(sections, key=lambda section: section.is_framing)
    materials = dict.fromkeys(section.letter for section in ordered)
    letters = {material: format_letter(index) for index, material in enumerate(materials)}
    return [replace(section, letter=letters[section.letter]) for section in sections]
