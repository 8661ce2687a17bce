"""Compiling the short forms of music_amend, such as `direction` and `tempo`, to operations."""

from collections.abc import Iterator
from typing import Any

from descant.errors import DescantError
from descant.score.edits import operations
from descant.score.edits.operations import OPERATION_TYPES, PREVIOUS_BARS, Operation
from descant.score.edits.vocabulary import BACK, DIRECTIONS, REARRANGING, RUBATO
from descant.score.piece import ROLES, Piece
from descant.tools.amend.arguments import AmendArguments
from descant.tools.amend.operation_schema import normalize_operation_name
from descant.tools.amend.scope_resolution import format_bar_numbers, resolve_scope
from descant.utils.text import format_list

_CHANGE_ARGUMENTS = {
    "direction", "instruments", "without", "transpose", "key", "tempo", "meter", "chords", "length",
    "seconds", "roles",
}  # fmt: skip
_LOCATION_ARGUMENTS = ("bars", "section", "time")
_MIN_AMOUNT, _MAX_AMOUNT = 0.3, 2


def compile_operations(arguments: AmendArguments, piece: Piece) -> list[Operation]:
    """Return the stated operations, then those of the short forms in a fixed order.

    The scope arguments are the default scope of each stated operation. With no change at all, the
    scope is rewritten.
    """
    scope = _compile_scope(arguments, piece)
    changes = arguments.model_dump(exclude_defaults=True).keys() & _CHANGE_ARGUMENTS
    directions = (
        _normalize_directions(arguments) if changes or arguments.operations else ["rewrite"]
    )
    if arguments.only and (changes - {"direction"} or directions != ["rewrite"]):
        raise DescantError(
            f"Only the {arguments.only} can be rewritten, but not with another change."
        )
    if "drop" in directions and (len(directions) > 1 or changes != {"direction"}):
        raise DescantError("Bars that are dropped cannot also be changed; ask for one at a time.")
    if BACK in directions and not arguments.instruments:
        raise DescantError("Name the instruments that are to come back.")
    stated = [_apply_default_scope(operation, scope) for operation in arguments.operations]
    compiled = [*_compile_roles(arguments), *_compile_changes(arguments, directions, scope)]
    if arguments.style and not any(getattr(operation, "style", None) for operation in compiled):
        raise DescantError(
            f"The style {arguments.style!r} would be ignored: style applies only where notes are "
            "composed, by rewriting or by adding instruments."
        )
    return [*stated, *compiled]


def _compile_scope(arguments: AmendArguments, piece: Piece) -> dict[str, Any]:
    """Return the scope's fields. A `time` becomes the whole bars within it."""
    scope = arguments.model_dump(
        include={*_LOCATION_ARGUMENTS, "parts", "keep"}, exclude_defaults=True
    )
    if arguments.time and not arguments.operations:
        location = operations.Selection(bars=arguments.bars, time=scope.pop("time"))
        scope["bars"] = format_bar_numbers(piece, resolve_scope(piece, location, True).bars)
    return scope


def _apply_default_scope(operation: Operation, scope: dict[str, Any]) -> Operation:
    defaults = {name: value for name, value in scope.items() if not getattr(operation, name)}
    if any(getattr(operation, name) for name in _LOCATION_ARGUMENTS):
        defaults = {name: defaults[name] for name in defaults if name not in _LOCATION_ARGUMENTS}
    return type(operation)(**operation.model_dump() | defaults) if defaults else operation


def _normalize_directions(arguments: AmendArguments) -> list[str]:
    """Return the distinct directions. Those that rearrange bars come first."""
    directions = [
        word.lower().replace("ize", "ise").replace("_", " ") for word in arguments.direction
    ]
    if unknown := [word for word in directions if word not in DIRECTIONS]:
        raise DescantError(
            f"{unknown[0]!r} is not a direction; use {format_list(DIRECTIONS, 'or')}."
        )
    return sorted(dict.fromkeys(directions), key=lambda word: word not in REARRANGING)


def _compile_roles(arguments: AmendArguments) -> Iterator[Operation]:
    for item in arguments.roles:
        name, _, role = (text.strip() for text in item.rpartition("="))
        if role.lower() not in ROLES or not name:
            raise DescantError(
                f"Write a role like 'Flute=melody'; the roles are {format_list(ROLES)}."
            )
        yield operations.SetRole.model_validate({"parts": name, "role": role.lower()})


def _compile_changes(
    arguments: AmendArguments, directions: list[str], scope: dict[str, Any]
) -> Iterator[Operation]:
    is_accompanied = "accompany" in directions
    keep = list(arguments.keep)
    if arguments.chords and is_accompanied:  # the accompaniment is composed to these chords
        yield operations.SetChords.model_validate(
            scope | {"chords": arguments.chords, "keep": [*keep, "melody"]}
        )
    for direction in directions:
        if direction != BACK:
            yield _compile_direction(arguments, direction, scope)
        if direction in ("repeat", "move"):  # the other changes apply to the bars where they land
            scope = {name: scope[name] for name in scope if name not in _LOCATION_ARGUMENTS}
            scope["bars"] = PREVIOUS_BARS
    if arguments.key:
        yield operations.SetKey(key=arguments.key, **scope)
    if arguments.transpose:
        yield operations.Transpose(semitones=arguments.transpose, **scope)
    if arguments.tempo is not None:
        yield operations.SetTempo.model_validate(
            scope | {"tempo": arguments.tempo, "keep": [*keep, RUBATO]}
        )
    if arguments.chords and not is_accompanied:
        yield operations.SetChords(chords=arguments.chords, **scope)
    if (arguments.instruments or arguments.without) and not is_accompanied:
        yield _compile_lineup(arguments, BACK in directions, scope)
        if not arguments.instruments or arguments.parts:  # those parts may no longer exist
            scope = {name: scope[name] for name in scope if name != "parts"}
    if arguments.meter:
        yield operations.SetMeter(meter=arguments.meter, **scope)
    if arguments.length or arguments.seconds:
        seconds = None if arguments.length else arguments.seconds
        yield operations.Resize(length=arguments.length, seconds=seconds, **scope)


def _compile_direction(
    arguments: AmendArguments, direction: str, scope: dict[str, Any]
) -> Operation:
    """Build the operation `direction`, with each of the arguments that it takes."""
    name = normalize_operation_name(direction)
    values = arguments.model_dump(
        include={
            "after",
            "before",
            "instruments",
            "without",
            "only",
            "temperature",
            "text",
            "style",
        },
        exclude_defaults=True,
    )
    values["amount"] = min(max(arguments.temperature or 1, _MIN_AMOUNT), _MAX_AMOUNT)
    operation_type = OPERATION_TYPES[name]
    values = {key: value for key, value in values.items() if key in operation_type.model_fields}
    return operation_type.model_validate({"op": name} | scope | values)


def _compile_lineup(arguments: AmendArguments, is_back: bool, scope: dict[str, Any]) -> Operation:
    values = {"instruments": arguments.instruments, "without": arguments.without} | scope
    if not arguments.instruments:
        return operations.Silence.model_validate(scope | {"parts": arguments.without})
    if arguments.parts:
        return operations.SetInstrument.model_validate(values)
    values |= {"text": arguments.text or None, "style": arguments.style}
    return operations.AddPart.model_validate(values | {"op": "back" if is_back else "add_part"})
