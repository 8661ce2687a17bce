"""Parsing of the `text` of an amendment, where there is no conversation to ask a question in."""

from dataclasses import replace

from descant.nlu import intents
from descant.nlu.clauses import Clause, parse_message
from descant.nlu.description import parse_description
from descant.nlu.edits.compiler import Amendment, compile_amendment
from descant.nlu.edits.controls import convert_description, split_controls
from descant.nlu.errors import NOT_UNDERSTOOD
from descant.nlu.outline import PieceOutline
from descant.nlu.slots import Slot
from descant.unmet import Unmet

_VAGUE = "I did not understand what to change; try words like “calmer” or “redo the bass”."
_NO_INSTRUCTION = "I did not understand that as a change; try words like “calmer” or “add a flute”."


def parse_amendment(text: str, outline: PieceOutline) -> Amendment:
    """Parse `text`. Each clause that gives no operation for certain is in the result's `unmet`."""
    parsed = parse_message(text, True)
    if parsed.is_foreign:
        return Amendment(unmet=(Unmet(text=text, reason="I read only English."),))
    amendment = compile_amendment(
        [
            converted
            for clause in parsed.clauses
            for edit in split_controls(clause)
            for converted in _convert_description(edit)
        ],
        outline,
    )
    unmet = [
        *amendment.unmet,
        *(Unmet(text=clause.text, reason=NOT_UNDERSTOOD) for clause, _ in amendment.guesses),
        *(Unmet(text=edit.clause.text, reason=_VAGUE) for edit in amendment.complaints),
    ]
    if not amendment.operations and not unmet:
        unmet.append(Unmet(text=text, reason=_NO_INSTRUCTION))
    return Amendment(amendment.operations, tuple(unmet))


def _convert_description(clause: Clause) -> list[Clause]:
    """Take a bare style, key or tempo, such as "lo-fi", for a change and not for a new piece."""
    if clause.intent not in intents.NEW_PIECES | {"taste"}:
        return [clause]
    description = parse_description(clause.text)
    control_names = description.controls.keys() - {"artist"}
    if description.phrases or not description.has_content:
        return [clause]
    if not control_names:
        slot = Slot("value", clause.text, 0, len(clause.source))
        return [replace(clause, intent="restyle", slots=(slot,))]
    has_style = description.tags or description.presets or "artist" in description.controls
    if not has_style and "instruments" not in control_names:
        return convert_description(clause) or [clause]
    return [clause]
