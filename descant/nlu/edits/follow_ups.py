"""Compilation of a follow-up, such as "a bit more", against the preceding amendment."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from descant.nlu.amounts import parse_degree
from descant.nlu.clauses import Clause
from descant.nlu.edits.edit import build_operation
from descant.nlu.edits.scoping import Antecedent, resolve_edit
from descant.nlu.errors import UnmetError
from descant.nlu.outline import PieceOutline
from descant.nlu.positions import Position, resolve_bar_span
from descant.score.edits.operations import Direction, Operation

_OPPOSITE_PAIRS = (
    ("louder", "softer"), ("faster", "slower"), ("higher", "lower"), ("busier", "simpler"),
    ("happier", "sadder"), ("longer", "shorter"), ("major", "minor"), ("swung", "straight"),
    ("fade_in", "fade_out"), ("crescendo", "diminuendo"), ("accelerando", "ritardando"),
    ("humanise", "quantise"),
)  # fmt: skip
_OPPOSITES = dict(_OPPOSITE_PAIRS) | {second: first for first, second in _OPPOSITE_PAIRS}
_OPPOSITES |= {"calmer": "busier", "staccato": "legato", "legato": "staccato"}
_OPPOSITES |= {"half-time": "double-time", "double-time": "half-time"}
#: Directions that go further when they are applied again.
_CUMULATIVE = {
    "louder", "softer", "faster", "slower", "higher", "lower", "busier", "simpler", "calmer",
    "happier", "sadder", "longer", "shorter", "crescendo", "diminuendo", "accelerando",
    "ritardando", "humanise",
}  # fmt: skip
#: Operations whose result depends on the seed.
_RANDOM = {
    "rewrite", "my_taste", "add_part", "accompany", "back", "reharmonize", "busier", "set_chords",
    "set_groove", "set_pattern", "add_fill", "humanise", "set_energy", "set_meter",
}  # fmt: skip
_ADDITIONS = ("add_part", "accompany", "back", "double", "set_instrument")
_FACTORS = {"less": 0.5, "opposite": -1.0}
_AMOUNT_RANGE = (0.3, 2)
_DEFAULT_FADE_BAR_COUNT = 4
_NEUTRAL_LEVELS = {"volume": 0.79, "pan": 0.0, "reverb": 0.3, "velocity": 80, "energy": 0.5}
_LEVEL_RANGES = {
    "volume": (0, 1),
    "pan": (-1, 1),
    "reverb": (0, 1),
    "velocity": (1, 127),
    "energy": (0, 1),
}
_SCOPE_FIELDS = {"bars", "section", "time", "beats", "parts", "keep"}


@dataclass(frozen=True)
class Revision:
    """`operations` apply to the current version or, if `replaces_last`, to its parent."""

    operations: tuple[Operation, ...]
    replaces_last: bool


def compile_follow_up(
    clause: Clause, operations: Sequence[Operation], parent_outline: PieceOutline
) -> Revision:
    """Compile `clause`. `operations` made the current version from that of `parent_outline`."""
    intent = clause.intent
    if intent in ("same_for", "move_scope"):
        return Revision(
            _move_operations(clause, operations, parent_outline), intent == "move_scope"
        )
    if intent == "retry":
        return Revision(tuple(operations), any(operation.op in _RANDOM for operation in operations))
    degree = parse_degree(clause.source)
    if intent != "opposite" and (
        addition := next((item for item in operations if item.op in _ADDITIONS), None)
    ):
        parts = getattr(addition, "instruments", ()) or (
            ["backing"] if addition.op == "accompany" else addition.parts
        )
        values = {"op": "louder" if intent == "more" else "softer", "parts": parts}
        return Revision((build_operation(values | {"amount": min(degree, 1)}),), False)
    if intent == "more" and all(operation.op in _CUMULATIVE for operation in operations):
        return Revision(
            tuple(build_operation(item.dump() | {"amount": degree}) for item in operations), False
        )
    factor = _FACTORS.get(intent, 1 + max(degree, _FACTORS["less"]))
    scaled = [_scale_operation(operation, factor, parent_outline) for operation in operations]
    if scaled == list(operations):
        words = {"more": "more of that", "less": "less of that", "opposite": "the opposite of that"}
        raise UnmetError(f"I cannot do {words[intent]} change; say “undo”, or name a new one.")
    return Revision(tuple(scaled), True)


def _move_operations(
    clause: Clause, operations: Sequence[Operation], outline: PieceOutline
) -> tuple[Operation, ...]:
    last = operations[-1]
    edit = resolve_edit(clause, outline, Antecedent(Position(section=last.section)))
    if last.op == "add_hit" and last.time:  # In "another one at 36", the unit is the last one's.
        bare_number = re.search(r"(?i)\bat (\d+(?:\.\d+)?)\W*$", clause.source)
        if instants := (float(bare_number[1]),) if bare_number else edit.position.instants:
            return tuple(build_operation(last.dump() | {"time": time}) for time in instants)
    if edit.parts and last.op == "add_part":
        return (build_operation(last.dump() | {"instruments": edit.parts}),)
    if not (edit.parts or edit.position):
        raise UnmetError("Name the instrument or the place to do it for.")
    scope: dict[str, Any] = {"parts": edit.parts} if edit.parts else {}
    if edit.position:
        scope |= dict.fromkeys(("bars", "section", "time")) | edit.position.to_scope()
    return tuple(build_operation(operation.dump() | scope) for operation in operations)


def _clip(value: float, bounds: tuple[float, float]) -> float:
    return round(min(max(value, bounds[0]), bounds[1]), 2)


def _scale_count(count: int, factor: float) -> int:
    """Scale a nonzero `count`, so that it stays nonzero and changes if it can."""
    scaled = round(count * factor) or (1 if count * factor > 0 else -1)
    return scaled + (1 if count > 0 else -1) if factor > 1 and scaled == count else scaled


def _scale_operation(operation: Operation, factor: float, outline: PieceOutline) -> Operation:
    """Return `operation` with `factor` times its effect, or as it is if it has no degree."""
    values = operation.dump()
    if factor < 0:
        for name in values.keys() & {"op", "articulation", "groove"}:
            values[name] = _OPPOSITES.get(values[name], values[name])
    if operation.op in ("fade_in", "fade_out") and factor > 0:
        values |= _scale_fade(operation, factor, outline)
    elif isinstance(operation, Direction) and operation.op not in ("major", "minor", "straight"):
        values["amount"] = _clip(operation.amount * abs(factor), _AMOUNT_RANGE)
    elif operation.op in ("transpose", "modulate") and "key" not in values:
        values["semitones"] = _scale_count(values.get("semitones", 2), factor)
    elif operation.op == "set_tempo":
        name = "end_tempo" if "end_tempo" in values else "tempo"
        base = values.get("tempo", outline.tempo) if name == "end_tempo" else outline.tempo
        values[name] = round(base + factor * (values[name] - base), 2)
    elif operation.op == "resize":
        first, last = resolve_bar_span(Position(operation.bars, operation.section), outline)
        base = last - first + 1
        if "length" in values:
            values["length"] = base + round(factor * (values["length"] - base))
        else:
            base_seconds = base * outline.bar_seconds
            values["seconds"] = round(base_seconds + factor * (values["seconds"] - base_seconds), 2)
    elif operation.op == "rewrite" and factor > 0:
        values["temperature"] = _clip(values.get("temperature", 1) * factor, _AMOUNT_RANGE)
    elif operation.op in ("repeat", "insert_bars", "set_ending") and factor > 0:
        name = "times" if operation.op == "repeat" else "length"
        if operation.op != "set_ending" or values["ending"] in ("fade", "ritardando", "hold"):
            default = _DEFAULT_FADE_BAR_COUNT if operation.op == "set_ending" else 1
            values[name] = _scale_count(values.get(name, default), factor)
    elif operation.op == "silence" and factor == _FACTORS["less"] and operation.parts:
        values = {name: values[name] for name in values.keys() & _SCOPE_FIELDS} | {"op": "softer"}
    for name in list(values):
        if (level := name.removeprefix("end_")) in _NEUTRAL_LEVELS:
            neutral = _NEUTRAL_LEVELS[level]
            scaled = _clip(neutral + factor * (values[name] - neutral), _LEVEL_RANGES[level])
            values[name] = round(scaled) if level == "velocity" else scaled
    return build_operation(values)


def _scale_fade(operation: Operation, factor: float, outline: PieceOutline) -> dict[str, Any]:
    """Scale a fade by its length, and keep the edge at which it is silent."""
    position = Position(operation.bars, operation.section, operation.time)
    if not position:
        count = min(_DEFAULT_FADE_BAR_COUNT, outline.bar_count)
        position = Position(bars=f"1-{count}" if operation.op == "fade_in" else f"last {count}")
    first, last = resolve_bar_span(position, outline)
    count = _scale_count(last - first + 1, factor)
    if operation.op == "fade_in":
        last = min(first + count - 1, outline.bar_count)
    else:
        first = max(last - count + 1, 1)
    return {"bars": f"{first}-{last}", "section": None, "time": None}
