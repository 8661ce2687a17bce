"""Detection of the words of a clause that its compiled operations do not use."""

import re
from collections.abc import Sequence

from descant.nlu import intents
from descant.nlu.clauses import Clause
from descant.nlu.edits.edit import Edit
from descant.nlu.errors import SlotError
from descant.nlu.part_names import parse_part_names
from descant.score.edits.operations import Operation

#: Below this, a clause that looks like a remark may be an instruction, so it is reported.
_MIN_STATEMENT_CONFIDENCE = 0.35
#: A remark is also reported if its alternatives that change the piece have this much probability.
_MAX_INSTRUCTION_PROBABILITY = 0.3
#: For each slot that a compiler may ignore, the text that would make ignoring it an error.
_SIGNIFICANT_TEXT = {
    "value": r"\d|\b[A-G](?:[#bm]|\b)",
    "from": r"\d|verse|chorus|bridge",
    "to": r"\d|verse|chorus|bridge|end|start",
    "new": ".",
}
#: Intents for which a part is only context, as "the drummer" is for a fill.
_PART_MENTIONING_INTENTS = intents.PATTERNS | {
    "add_fill", "add_hit", "add_gap", "set_lyrics", "add_part", "accompany", "arrange",
    "set_chords", "reharmonize", "sting", "end_button", "end_cadence", "end_hold", "end_gently",
}  # fmt: skip
_WHOLE_PIECE_PARTS = {"melody", "tune", "band", "drums", "backing"}
#: A number with its unit, unless it names a note value, a decade or a level in decibels.
_NUMBER = r"\b(?!(?:4|8|16)ths?\b|[5-9]0s\b|\d+ ?db\b)\d[\d:./]*(?: ?(?:bpm|bars?|sec\w*|min\w*))?"
#: Intents whose own name may have a number in it, as in "snare on 3".
_NUMBERED_INTENTS = {"half_time", "double_time", "set_groove", "root_eighths", "set_lyrics"}


def is_doubtful_statement(clause: Clause) -> bool:
    """Test for a clause that looks like a remark, but may hold an instruction."""
    instruction_probability = sum(
        probability for intent, probability in clause.alternatives if intent in intents.EDITS
    )
    return (
        clause.confidence < _MIN_STATEMENT_CONFIDENCE
        or instruction_probability > _MAX_INSTRUCTION_PROBABILITY
        or (clause.intent == "keep" and bool(re.search(r"\d", clause.get_slot("value"))))
    )


def check_scope_used(edit: Edit, operations: Sequence[Operation]) -> None:
    """Raise `SlotError` if `operations` ignore a slot or a part, as they may then do harm."""
    for slot in edit.clause.slots:
        pattern = _SIGNIFICANT_TEXT.get(slot.name)
        if pattern and slot.name not in edit.read_slots and re.search(pattern, slot.text):
            raise SlotError(f"I did not understand “{slot.text}” there.")
    if edit.clause.intent in _PART_MENTIONING_INTENTS:
        return
    used_names = {
        name
        for operation in operations
        for field in ("parts", "keep", "instruments", "from_parts", "without")
        for name in getattr(operation, field, ())
    }
    text = " and ".join(edit.clause.get_slots("part"))
    for name in parse_part_names(text, edit.outline.part_names):
        if name not in used_names | _WHOLE_PIECE_PARTS:
            raise SlotError(f"I cannot do that to the {name} alone.")


def find_unused_words(edit: Edit) -> list[str]:
    """Find the numbers that have no slot, and that no compiler read from the clause's text."""
    if edit.has_untagged_value or edit.clause.intent in _NUMBERED_INTENTS:
        return []
    return [number.rstrip(".:") for number in re.findall(_NUMBER, edit.clause.untagged_text)]
