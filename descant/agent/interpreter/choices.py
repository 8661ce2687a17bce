"""Questions for a clause that cannot be carried out as it stands: a guess or a vague complaint."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from descant.agent.interpreter.interpretation import Option, Question, ToolCall
from descant.nlu.clauses import Clause
from descant.nlu.edits.edit import Edit
from descant.score.edits.operations import Direction, Operation
from descant.score.instruments import format_part_names
from descant.score.piece import Piece
from descant.utils.text import format_list

_MAX_CHOICE_COUNT = 3
_LOW_SOUND = r"low|boom|rumbl|thump|dron|deep|mudd|hum"
_PERCUSSIVE_SOUND = r"tick|click|hiss|tap|bang|thump|crash|rattl|tinny"
_REMOVAL = r"(?i)remove|rid|out\b|lose|stop|delete|kill|ditch|has to go"
#: How each operation is put to the user. "{}" is its scope.
_WORDINGS = {
    "silence": "remove {}", "drop": "cut {}", "rewrite": "rewrite {}", "add_part": "add to {}",
    "back": "bring back into {}", "fade_in": "fade {} in", "fade_out": "fade {} out",
    "resize": "change the length of {}", "quantise": "quantise {}", "humanise": "humanise {}",
    "crescendo": "make {} gradually louder", "diminuendo": "make {} gradually softer",
    "accelerando": "speed {} up gradually", "ritardando": "slow {} down gradually",
    "set_instrument": "give {} to another instrument",
}  # fmt: skip
_SCOPE_FIELDS = {
    "op",
    "bars",
    "section",
    "time",
    "beats",
    "parts",
    "note",
    "keep",
    "amount",
    "temperature",
}


def format_operation(operation: Operation) -> str:
    """Word `operation` as an instruction, such as "make the bass in bars 5-8 louder"."""
    positions = [
        *([f"bars {operation.bars}"] if operation.bars else []),
        *([f"the {operation.section}"] if operation.section else []),
        *([f"seconds {operation.time}"] if operation.time else []),
    ]
    subjects = [f"the {format_list(operation.parts)}"] if operation.parts else []
    scope = " in ".join([*subjects, *positions]) or "the piece"
    name = operation.op.replace("_", " ")
    default = f"make {{}} {name}" if isinstance(operation, Direction) else f"{name} {{}}"
    if operation.op not in _WORDINGS and " " in name:
        verb, noun = name.split(maxsplit=1)
        default = f"set the {noun} of {{}}" if verb == "set" else f"{name} in {{}}"
    values = [
        format_list(list(map(str, value))) if isinstance(value, list) else str(value)
        for field, value in operation.dump().items()
        if field not in _SCOPE_FIELDS
    ]
    wording = _WORDINGS.get(operation.op, default).replace("{}", scope)
    return f"{wording} ({', '.join(values)})" if values else wording


def build_guess_question(
    clauses: tuple[Clause, ...], operations: Sequence[Operation], call: ToolCall
) -> Question:
    quoted = format_list([f"“{clause.text}”" for clause in clauses])
    guess = format_list(list(dict.fromkeys(map(format_operation, operations))))
    text = f"I am not sure that I understood {quoted}. Do you want me to {guess}?"
    return Question("confirm", text, (Option("yes", (call,)),), clauses)


def build_verification_question(clauses: Sequence[Clause], reversal: ToolCall) -> Question:
    """Ask whether `clauses` meant the change that was just made, which `reversal` takes back."""
    quoted = format_list(list(dict.fromkeys(f"“{clause.text}”" for clause in clauses)))
    text = f"I was not sure about {quoted}. Is that what you meant? If not, I will take it back."
    return Question("verify", text, (Option("no", (reversal,)),), tuple(clauses))


def build_complaint_question(complaint: Edit, piece: Piece | None) -> Question:
    """Offer two or three concrete changes that may answer `complaint`."""
    if complaint.clause.intent == "unknown_sound" and piece:
        op = "silence" if re.search(_REMOVAL, complaint.clause.source) else "softer"
        names = _rank_parts(complaint.clause.source.lower(), piece)[:_MAX_CHOICE_COUNT]
        operations = [replace(complaint, parts=[name]).build(op) for name in names]
        opening = "Which sound do you mean?"
    else:
        operations = _suggest_operations(complaint)
        opening = "What should change?"
    options = tuple(
        Option(
            format_operation(operation),
            (ToolCall("music_amend", {"operations": [operation.dump()]}),),
            keywords=operation.parts if complaint.clause.intent == "unknown_sound" else (),
        )
        for operation in operations
    )
    listing = format_list(
        [f"({number}) {option.label}" for number, option in enumerate(options, 1)], "or"
    )
    return Question("choice", f"{opening} I can {listing}.", options, (complaint.clause,))


def _suggest_operations(complaint: Edit) -> list[Operation]:
    text = complaint.clause.untagged_text
    if re.search(r"\b(?:tempo|speed)\b", text):
        return [complaint.build(op) for op in ("faster", "slower")]
    if re.search(r"\bkey\b", text):
        mode = "major" if complaint.outline.key.is_minor else "minor"
        return [complaint.build(op) for op in ("higher", "lower", mode)]
    if complaint.parts:
        return [complaint.build(op) for op in ("rewrite", "softer", "silence")]
    rewrite = complaint.build("rewrite", parts=[] if complaint.position else ["melody"])
    return [rewrite, complaint.build("busier"), complaint.build("calmer")]


def _rank_parts(description: str, piece: Piece) -> list[str]:
    """Rank the parts' names by how well each fits a `description` such as "squeaky"."""
    sign = 1 if re.search(_LOW_SOUND, description) else -1
    is_percussive = bool(re.search(_PERCUSSIVE_SOUND, description))
    ranked = sorted(
        (part.is_drum != is_percussive, sign * float(np.mean(part.notes["pitch"])), name)
        for part, name in zip(piece.parts, format_part_names(piece), strict=True)
        if len(part.notes)
    )
    return [name for _, _, name in ranked]
