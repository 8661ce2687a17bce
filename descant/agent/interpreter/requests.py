"""Grouping of a message's clauses into requests, each of which one kind of step carries out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from descant.nlu import intents
from descant.nlu.clauses import MIN_CONFIDENCE, Clause, join_clauses
from descant.nlu.continuation import is_continuation_modifier
from descant.nlu.description import parse_description
from descant.nlu.edits.compiler import is_matching_control
from descant.nlu.edits.slot_repair import PLACE_PRONOUN
from descant.nlu.lineup import INSTRUMENT
from descant.nlu.position_parser import build_section_pattern

_AMENDING_INTENTS = intents.EDITS | intents.COMPLAINTS | intents.FAILURES
_KINDS = {
    **dict.fromkeys(_AMENDING_INTENTS, "amend"),
    **dict.fromkeys(intents.FOLLOW_UPS, "follow_up"),
    **dict.fromkeys(intents.QUESTIONS, "question"),
    **dict.fromkeys(intents.PLAYER_COMMANDS, "player"),
    **dict.fromkeys(intents.EXPORTS, "export"),
    **dict.fromkeys(intents.TOPICS, "topic"),
    **dict.fromkeys(("generate", "section"), "generate"),
    **dict.fromkeys(("undo", "redo", "go_to_version"), "navigate"),
}
#: Kinds whose consecutive clauses form one request.
_MERGING_KINDS = {"amend", "question", "taste", "recommend", "topic", "export"}
#: With no piece open, these name the piece to compose: "a sting", "arpeggios".
_PIECE_NAMING_INTENTS = intents.PATTERNS | {"sting", "half_time", "double_time", "set_groove"}
#: "The bass" or "the key" presupposes a piece.
_EXISTING_ITEM = (
    rf"(?i)\bthe (?:\w+ )?(?:{INSTRUMENT}|{build_section_pattern()}"
    r"|melody|tempo|key|bars?|chords)\b"
)
_A_PIECE = r"an? (?:[\w-]+ ){1,2}(?:one|song|piece|tune)\b"
_COMPOSING_KINDS = {"generate", "another", "like_this"}


@dataclass
class Request:
    """Consecutive clauses with one purpose. `kind` selects the function that plans them."""

    kind: str
    clauses: list[Clause] = field(default_factory=list)

    @property
    def text(self) -> str:
        return join_clauses(self.clauses)

    @property
    def instructions(self) -> list[Clause]:
        """The clauses other than remarks."""
        return [clause for clause in self.clauses if clause.intent not in intents.STATEMENTS]

    @property
    def piece_text(self) -> str:
        """The words for the piece to act on; a copy's `piece` is its source instead."""
        if self.kind == "follow_up":
            return ""
        slots = (
            text
            for clause in self.instructions
            if clause.intent != "copy" and not is_matching_control(clause)
            for text in clause.get_slots("piece")
            if not re.search(PLACE_PRONOUN, text)
        )
        return next(slots, "")


def group_clauses(clauses: Sequence[Clause], has_piece: bool) -> list[Request]:
    """Group `clauses`. A remark joins the request before it, or else the one after."""
    clauses = [item for clause in clauses for item in _split_pieces(clause)]
    requests = []
    instructions = [clause for clause in clauses if clause.intent not in intents.STATEMENTS]
    if _describes_new_piece(instructions, has_piece):
        count = clauses.index(first := instructions[0])
        is_event = re.search(r"(?i)\b(?:at|with) ", first.source)
        if len(instructions) == 1 and first.intent in ("add_hit", "sting", "solo") and not is_event:
            first = Clause(first.source, "generate", 1)  # "Notification chime, 3s"
        requests, clauses = [Request("generate", [*clauses[:count], first])], clauses[count + 1 :]
    leading: list[Clause] = []
    for clause in clauses:
        kind = _KINDS.get(clause.intent, clause.intent)
        if clause.intent in intents.STATEMENTS:
            (requests[-1].clauses if requests else leading).append(clause)
        elif requests and _continues_request(requests[-1], clause, kind):
            requests[-1].clauses.append(clause)
        else:
            requests.append(Request(kind, [*leading, clause]))
            leading = []
    if leading:
        requests.append(Request("statement", leading))
    # Chat that is beside the point needs no reply next to a request.
    substantive = [request for request in requests if not _is_small_talk(request)]
    return substantive or requests[:1]


def _split_pieces(clause: Clause) -> list[Clause]:
    match = re.search(rf"(?i)\b{_A_PIECE}(?= and {_A_PIECE})", clause.source)
    return clause.split_at([match.end()]) if match and clause.intent == "generate" else [clause]


def _is_small_talk(request: Request) -> bool:
    return (
        all(clause.intent in ("other", "help") for clause in request.instructions)
        and request.kind == "topic"
        and "?" not in request.text
    )


def _describes_new_piece(clauses: Sequence[Clause], has_piece: bool) -> bool:
    """Test for a message that opens with a change although it can only be about a new piece."""
    if not clauses or clauses[0].intent not in intents.EDITS | {"unknown", "unsupported"}:
        return False
    if any(clause.intent in ("generate", "section") for clause in clauses):
        return not has_piece or clauses[0].intent == "set_notes"
    if has_piece or any(
        clause.intent not in _AMENDING_INTENTS | intents.STATEMENTS for clause in clauses
    ):
        return False
    if any(clause.intent in ("set_notes", "set_lyrics") for clause in clauses):
        return True
    if re.search(r"(?i)\b(?:it|this)\b", clauses[0].source):
        return False
    text = join_clauses(clauses)
    description = parse_description(text)
    if description.tags or description.presets:
        return True
    is_guess = clauses[0].confidence < MIN_CONFIDENCE
    is_content = description.has_content or is_guess or clauses[0].intent in _PIECE_NAMING_INTENTS
    return is_content and not re.search(_EXISTING_ITEM, text)


def _continues_request(request: Request, clause: Clause, kind: str) -> bool:
    if request.kind in _COMPOSING_KINDS:
        if kind == "generate":
            return not _is_second_piece(request, clause)
        is_unsure = clause.confidence < MIN_CONFIDENCE
        return kind in ("amend", "taste") or clause.intent == "other" or is_unsure
    if request.kind == "continue":
        return is_continuation_modifier(clause) or (
            clause.intent == "continue" and not request.instructions[0].slots
        )
    if request.kind == "amend" and clause.intent in ("same_for", "move_scope"):
        return True
    if request.kind == "taste" and clause.intent == "other":
        return True
    if kind == "amend" and clause.intent != "copy":
        piece_text = clause.get_slot("piece")
        if piece_text and piece_text != request.piece_text:
            return False
    is_deliverable = "cut_down" in (clause.intent, request.instructions[0].intent)
    return kind == request.kind and kind in _MERGING_KINDS and not is_deliverable


def _is_second_piece(request: Request, clause: Clause) -> bool:
    """Test for the second of "a happy song and a sad one"."""
    is_listed = re.match(rf"(?i)\W*(?:and|then|and then) {_A_PIECE}", clause.source)
    return bool(is_listed and re.search(rf"(?i)\b{_A_PIECE}", request.text))
