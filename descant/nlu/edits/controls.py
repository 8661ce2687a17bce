"""Conversion of a clause that states several values, such as "D major + 118 bpm", to edits."""

import re
from dataclasses import replace

from descant.nlu.clauses import Clause
from descant.nlu.description import parse_description
from descant.nlu.edits.slot_repair import repair_slots
from descant.nlu.outline import GENERIC_OUTLINE
from descant.nlu.slots import Slot
from descant.nlu.timeline import split_sections

#: The intent that changes each control, its slot, and the unit of its value.
_CONTROL_EDITS = {
    "meter": ("set_meter", "value", ""),
    "key": ("set_key", "value", ""),
    "chords": ("set_chords", "value", ""),
    "tempo": ("set_tempo", "value", " bpm"),
    "bars": ("set_length", "value", " bars"),
    "seconds": ("set_length", "value", " seconds"),
    "without": ("remove", "part", ""),
}
_SETTING_INTENTS = {"set_meter", "set_key", "set_tempo", "set_length"}
_CONTEXT_SLOTS = ("place", "aside", "from", "piece", "keep")


def split_controls(clause: Clause) -> list[Clause]:
    """Return one clause for each value of a setting `clause`, or of a `section` clause."""
    is_chart = clause.intent == "set_notes" and clause.get_slot("name")
    if clause.intent == "section" or (is_chart and not clause.get_slot("part")):
        sections = split_sections(replace(clause, intent="section"))
        groups = [convert_description(section) for section in sections]
        return [edit for group in groups for edit in group] if all(groups) else [clause]
    if clause.intent in _SETTING_INTENTS:
        edits = _build_edits(repair_slots(clause, GENERIC_OUTLINE))
        if len(edits) > 1 or (edits and edits[0].intent != clause.intent and not clause.slots):
            return edits
    return [clause]


def convert_description(clause: Clause) -> list[Clause]:
    """Read the description of a piece or a section as changes. Return none if it states none."""
    untagged = repair_slots(replace(clause, intent="set_tempo", slots=()), GENERIC_OUTLINE)
    positions = [slot for slot in untagged.slots if slot.name == "place"]
    if len(positions) > 1 or (clause.intent == "section" and not positions):
        return []
    return _build_edits(replace(untagged, intent=clause.intent, slots=tuple(positions)))


def _build_edits(clause: Clause) -> list[Clause]:
    text = clause.source
    for slot in reversed(clause.slots):
        if slot.name in _CONTEXT_SLOTS:
            text = f"{text[: slot.start]} , {text[slot.end :]}"
    text = re.sub(r"\+|\b(?:match\w*|instead\W*$)", ",", text)
    description = parse_description(f"{text}, chords" if clause.intent == "section" else text)
    controls = dict(description.controls)
    if without := [*controls.get("without", ()), *description.exclusions.drums]:
        controls["without"] = " and ".join(without)
    # The first slot covers all of the source, so that none of its words is read again.
    end = len(clause.source)
    positions = clause.get_slots("place")
    scope = (
        Slot("place", " and ".join(positions), 0, end) if positions else Slot("aside", "", 0, end)
    )
    pieces = [replace(slot, start=end, end=end) for slot in clause.slots if slot.name == "piece"]
    return [
        Clause(
            clause.source,
            intent,
            clause.confidence,
            (scope, *pieces, Slot(slot_name, f"{controls[name]}{unit}", end, end)),
        )
        for name, (intent, slot_name, unit) in _CONTROL_EDITS.items()
        if name in controls
    ]
