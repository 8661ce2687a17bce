"""Answers that weigh features: loudness, density and what sets the mood."""

import re
from collections.abc import Sequence

import numpy as np

from descant.agent.interpreter.answers.inquiry import (
    MAX_LISTED_SPANS,
    Inquiry,
)
from descant.nlu.part_names import parse_part_names
from descant.nlu.positions import Position
from descant.tools.amend.part_selection import resolve_parts
from descant.utils.text import format_count, format_list

#: Two levels that differ by less than this many decibels count as the same.
_LEVEL_TOLERANCE_DECIBELS = 0.75
#: Two note densities count as the same within this ratio.
_DENSITY_TOLERANCE = 1.1
_VOLUME_CONTROLLER = 7
_DEFAULT_VOLUME = 100
_SLOW_TEMPO, _FAST_TEMPO = 90, 125
_LOW_MELODY_PITCH, _HIGH_MELODY_PITCH = 64, 74
_SOFT_VELOCITY, _LOUD_VELOCITY = 70, 95


def _list_compared_scopes(inquiry: Inquiry) -> list[tuple[str, list[str], Position]]:
    """List what the question compares, each as (label, parts, position)."""
    if inquiry.parts:
        label = f"the {format_list(inquiry.parts)}"
        others = parse_part_names(inquiry.clause.get_slot("from"), inquiry.outline.part_names)
        if others and not inquiry.find_other_position():
            return [
                (label, inquiry.parts, inquiry.position),
                (f"the {format_list(others)}", others, inquiry.position),
            ]
    if other := inquiry.find_other_position():
        return [
            (inquiry.format_where(item), inquiry.parts, item) for item in (inquiry.position, other)
        ]
    if inquiry.parts or re.search(r"(?i)\b(?:part|instrument|balance|mix)", inquiry.clause.source):
        return [(f"the {name}", [name], inquiry.position) for name in inquiry.names]
    return [
        (f"the {name}", [], Position(section=name))
        for name in dict.fromkeys(inquiry.outline.section_names)
    ]


def _measure_level(inquiry: Inquiry, parts: Sequence[str], position: Position) -> float:
    """Estimate a level in decibels from velocities and volumes, by General MIDI's curve."""
    powers = np.zeros(len(inquiry.piece.bars))
    for index, notes in inquiry.select_notes(parts, position).items():
        changes = inquiry.piece.get_control_changes(inquiry.piece.parts[index], _VOLUME_CONTROLLER)
        volume = changes[0][1] if changes else _DEFAULT_VOLUME
        bars = inquiry.piece.bars.get_index_at(notes["start"])
        note_powers = (notes["velocity"] / 127 * volume / 127) ** 4
        powers += np.bincount(bars, note_powers, len(powers)) / np.bincount(
            bars, None, len(powers)
        ).clip(1)
    return float(10 * np.log10(powers[powers > 0].mean())) if powers.any() else -np.inf


def answer_loudness(inquiry: Inquiry) -> str:
    scopes = _list_compared_scopes(inquiry)
    levels = {label: _measure_level(inquiry, parts, position) for label, parts, position in scopes}
    ranked = sorted(
        (label for label in levels if np.isfinite(levels[label])),
        key=lambda label: -levels[label],
    )
    if len(ranked) < 2:
        return "There is nothing that sounds to compare it with."
    if inquiry.clause.get_slot("from") and len(levels) == 2:
        difference = levels[ranked[0]] - levels[ranked[1]]
        if difference < _LEVEL_TOLERANCE_DECIBELS:
            return f"{ranked[0].capitalize()} and {ranked[1]} are about equally loud."
        return (
            f"{ranked[0].capitalize()} is louder than {ranked[1]}, by about {difference:.0f} "
            "dB as written."
        )
    order = f"As written, from loudest to softest: {format_list(ranked)}."
    if inquiry.parts:
        label = f"the {inquiry.names[resolve_parts(inquiry.piece, inquiry.parts)[0]]}"
        if label in ranked:
            others = [levels[other] for other in ranked if other != label]
            difference = levels[label] - float(np.mean(others))
            side = "above" if difference > 0 else "below"
            return (
                f"The level of {label} is {abs(difference):.0f} dB {side} the others' "
                f"average. {order}"
            )
    return order


def answer_density(inquiry: Inquiry) -> str:
    descriptions, densities = [], []
    for label, parts, position in _list_compared_scopes(inquiry)[:MAX_LISTED_SPANS]:
        notes = inquiry.select_notes(parts, position)
        densities.append(
            (sum(map(len, notes.values())) / len(inquiry.list_bar_indices(position)), label)
        )
        players = "" if parts else f" from {format_count(len(notes), 'part')}"
        descriptions.append(f"{label} has {densities[-1][0]:.0f} notes a bar{players}")
    (highest, label), (lowest, _) = max(densities), min(densities)
    is_even = highest <= lowest * _DENSITY_TOLERANCE
    verdict = "They are about equally busy" if is_even else f"The busiest is {label}"
    return f"{verdict}: {format_list(descriptions)}."


def answer_why(inquiry: Inquiry) -> str:
    """List the features that listeners take a mood from."""
    key, tempo = inquiry.graph.key, round(inquiry.piece.tempo)
    qualities = [span.chord.is_minor for span in inquiry.graph.chords]
    pace = "slow" if tempo < _SLOW_TEMPO else "fast" if tempo > _FAST_TEMPO else "moderate"
    color = "darker" if key.is_minor else "brighter"
    features = [
        f"it is in {key}, a mode that sounds {color}",
        f"the tempo is {pace} ({tempo} bpm)",
    ]
    if qualities:
        features.append(f"{qualities.count(True) / len(qualities):.0%} of its chords are minor")
    if "melody" in inquiry.graph.roles and len(notes := inquiry.select_pitched_notes(["melody"])):
        pitch, velocity = notes["pitch"].mean(), notes["velocity"].mean()
        register = (
            "low"
            if pitch < _LOW_MELODY_PITCH
            else "high"
            if pitch > _HIGH_MELODY_PITCH
            else "in the middle"
        )
        touch = (
            "softly"
            if velocity < _SOFT_VELOCITY
            else "strongly"
            if velocity > _LOUD_VELOCITY
            else "at a medium level"
        )
        features.append(f"the melody lies {register} and is played {touch}")
    return f"What sets its mood: {'; '.join(features)}."
