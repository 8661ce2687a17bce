"""The steps of an amendment, from its text and its stated arguments."""

from typing import Any

from descant.errors import DescantError
from descant.score.edits.operations import Operation
from descant.score.piece import Piece
from descant.tools.amend.arguments import AmendArguments
from descant.tools.amend.outline import build_outline
from descant.tools.text_arguments import parse_amendment
from descant.unmet import Unmet, format_unmet

_LOCATIONS = ("bars", "section", "time")
#: Arguments that say where, how much or for whom, and are no change by themselves.
_MODIFIERS = {
    *_LOCATIONS, "parts", "keep", "only", "temperature", "style", "piece", "seed", "listener",
    "audio",
}  # fmt: skip
#: The operations of the text that each stated argument overrides.
_OVERRIDDEN_OPERATIONS = {
    "tempo": {"faster", "slower", "set_tempo"},
    "key": {"higher", "lower", "major", "minor", "set_key"},
    "transpose": {"higher", "lower", "transpose"},
    "length": {"longer", "shorter", "resize"},
    "seconds": {"longer", "shorter", "resize"},
    "meter": {"set_meter"},
    "chords": {"set_chords"},
}
_MIN_AMOUNT, _MAX_AMOUNT = 0.3, 2


def parse_steps(
    arguments: AmendArguments, piece: Piece, notices: list[str], unmet: list[Unmet] | None = None
) -> list[AmendArguments]:
    """Return `arguments` with the operations of their text. Stated arguments win over the text.

    What the text asks and cannot be done is appended to `unmet`. If that leaves no change, the
    amendment is refused, so that text is never taken for a request to rewrite.
    """
    if not arguments.text:
        return [arguments]
    stated = arguments.model_dump(exclude_unset=True, exclude={"text"})
    amendment = parse_amendment(arguments.text, build_outline(piece))
    has_stated_change = bool(stated.keys() - _MODIFIERS)
    if not amendment.operations and not has_stated_change:
        raise DescantError(f"Nothing changed. {format_unmet(amendment.unmet)}")
    if unmet is not None:
        unmet += amendment.unmet
    operations, scope = [], {}
    for operation in amendment.operations:
        names = [name for name in stated if operation.op in _OVERRIDDEN_OPERATIONS.get(name, ())]
        operation = _apply_stated_arguments(operation, stated, notices)
        if names:
            notices.append(f"The option {names[0]} overrides the text ({operation.op}).")
            scope = operation.model_dump(include={*_LOCATIONS, "parts"}, exclude_defaults=True)
        else:
            operations.append(operation)
    text_step = arguments.model_validate({"operations": [item.dump() for item in operations]})
    stated_step = arguments.model_validate(scope | stated)
    return [*([text_step] if operations else []), *([stated_step] if has_stated_change else [])]


def _apply_stated_arguments(
    operation: Operation, stated: dict[str, Any], notices: list[str]
) -> Operation:
    values = operation.model_dump()
    for name in (*_LOCATIONS, "parts"):
        if name in stated:
            is_same = str(list(values[name]) if name == "parts" else values[name]) == str(
                stated[name]
            )
            if values[name] and not is_same:
                text_value = ", ".join(values[name]) if name == "parts" else values[name]
                notices.append(f"The option {name} overrides the text ({text_value}).")
            values[name] = stated[name]
    values["keep"] = [*values["keep"], *stated.get("keep", ())]
    values |= {
        name: stated[name]
        for name in ("temperature", "only", "style")
        if name in stated and name in values
    }
    if "amount" in values and stated.get("temperature"):
        values["amount"] = min(max(stated["temperature"], _MIN_AMOUNT), _MAX_AMOUNT)
    return type(operation).model_validate(values)
