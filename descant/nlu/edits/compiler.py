"""Compilation of a run of clauses to one amendment."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise

from descant.errors import DescantError
from descant.nlu import intents
from descant.nlu.clauses import MIN_CONFIDENCE, Clause
from descant.nlu.edits import expression, lineup, pitch, relations, structure
from descant.nlu.edits.accounting import check_scope_used, find_unused_words, is_doubtful_statement
from descant.nlu.edits.edit import Edit, SourcePiece
from descant.nlu.edits.scoping import (
    Antecedent,
    advance_antecedent,
    find_aspects,
    parse_kept_items,
    resolve_edit,
)
from descant.nlu.edits.slot_repair import repair_slots
from descant.nlu.errors import NOT_UNDERSTOOD, UNSUPPORTED, SlotError, UnmetError
from descant.nlu.outline import PieceOutline
from descant.nlu.part_names import parse_part_names
from descant.score.edits.operations import PREVIOUS_BARS, Operation
from descant.unmet import Unmet

COMPILERS = expression.COMPILERS | lineup.COMPILERS | pitch.COMPILERS | structure.COMPILERS
#: Above this, an intent is not overruled without asking, although its slots do not fit.
_MAX_OVERRULED_CONFIDENCE = 0.8
#: These compile whatever the slots are, so that is no evidence for them as an alternative.
_VALUELESS_INTENTS = {"rewrite", "my_taste", "reharmonize", "accompany"}
_TEMPO_WORDS = r"(?i)fast|slow|tempo|speed"
_NOTE_ASPECTS = ("rhythm", "pitch")
_UNUSED = "I did not understand that part, and did the rest."
_NOT_A_CHANGE = "I did not understand that as a change to the piece."
#: The operations that decide a direction, as "try 140" decides "it's too slow".
_SETTLING_OPERATIONS = {
    **dict.fromkeys(("faster", "slower"), frozenset({"set_tempo"})),
    **dict.fromkeys(("higher", "lower"), frozenset({"transpose", "set_key", "limit_range"})),
    **dict.fromkeys(("longer", "shorter"), frozenset({"resize", "cut_down", "drop"})),
    **dict.fromkeys(("major", "minor"), frozenset({"set_key"})),
}
#: Operations after which a bar has another number.
_RENUMBERING_OPERATIONS = {
    "drop", "move", "repeat", "insert_bars", "resize", "longer", "shorter", "cut_down", "swap",
}  # fmt: skip


@dataclass(frozen=True)
class Amendment:
    """What a run of clauses asks for. Each clause is accounted for in one field."""

    operations: tuple[Operation, ...] = ()
    unmet: tuple[Unmet, ...] = ()
    #: Clauses below `MIN_CONFIDENCE`, each with its likeliest operations.
    guesses: tuple[tuple[Clause, tuple[Operation, ...]], ...] = ()
    #: Complaints for which no other clause names a remedy.
    complaints: tuple[Edit, ...] = ()


def compile_amendment(
    clauses: Sequence[Clause],
    outline: PieceOutline,
    antecedent: Antecedent | None = None,
    resolve_piece: Callable[[str], SourcePiece | None] = lambda _: None,
) -> Amendment:
    """Compile `clauses`. `resolve_piece` finds the piece that a slot names."""
    compiler = _AmendmentCompiler(outline, antecedent or Antecedent(), resolve_piece)
    compiler.read_kept_items(clauses)
    for clause, following in pairwise([*relations.join_gaps_with_hits(clauses), None]):
        assert clause is not None
        try:
            compiler.compile_clause(clause)
        except DescantError as error:
            if (
                isinstance(error, SlotError)
                and following
                and relations.is_premise(clause, following)
            ):
                compiler.note_premise(clause)
            else:
                compiler.unmet.append(Unmet(text=clause.text, reason=str(error)))
    return Amendment(
        _order_operations(_remove_settled(compiler.operations)),
        tuple(compiler.unmet),
        tuple(compiler.guesses),
        tuple(compiler.complaints),
    )


class _AmendmentCompiler:
    def __init__(
        self,
        outline: PieceOutline,
        antecedent: Antecedent,
        resolve_piece: Callable[[str], SourcePiece | None],
    ) -> None:
        self.operations: list[Operation] = []
        self.unmet: list[Unmet] = []
        self.guesses: list[tuple[Clause, tuple[Operation, ...]]] = []
        self.complaints: list[Edit] = []
        self._outline = outline
        self._antecedent = antecedent
        self._resolve_piece = resolve_piece
        self._kept: list[str] = []
        self._previous: Edit | None = None
        self._previous_operation_count = 0

    def read_kept_items(self, clauses: Sequence[Clause]) -> None:
        """Collect what is to stay, which holds for the clauses before it too."""
        has_rewrite = any(clause.intent == "rewrite" for clause in clauses)
        for clause in clauses:
            if clause.intent == "forbid" and re.search(_TEMPO_WORDS, clause.source):
                self._kept.append("tempo")
            is_sure = clause.get_slot("keep") or clause.confidence >= MIN_CONFIDENCE
            if clause.intent != "keep" or not is_sure or "rest of" in clause.source.lower():
                continue
            if has_rewrite and (aspects := _find_note_aspects(clause)):
                self._kept += aspects
                continue
            texts = [text for name in ("keep", "part", "place") for text in clause.get_slots(name)]
            if "¦ accompaniment" in clause.untagged_text:  # Not the piano's melody as well.
                texts = ["accompaniment"]
            try:
                self._kept += parse_kept_items(texts, self._outline)
                self._kept += find_aspects(clause.untagged_text)
            except DescantError as error:
                self.unmet.append(Unmet(text=clause.text, reason=str(error)))

    def compile_clause(self, clause: Clause) -> None:
        """Compile `clause`. If its slots do not fit its intent, try its alternatives."""
        try:
            self._compile_reading(clause)
        except SlotError:
            for intent, probability in clause.alternatives:
                confidence = min(probability / max(1 - clause.confidence, probability), 1)
                if clause.confidence > _MAX_OVERRULED_CONFIDENCE:
                    confidence = probability
                if intent in COMPILERS and intent not in _VALUELESS_INTENTS:
                    with suppress(DescantError):
                        self._compile_reading(replace(clause, intent=intent, confidence=confidence))
                        return
            raise

    def note_premise(self, clause: Clause) -> None:
        parts = parse_part_names(clause.get_slot("part"), self._outline.part_names)
        self._antecedent = Antecedent(parts=tuple(parts), is_part_in_focus=True, is_topic=True)

    def _compile_reading(self, clause: Clause) -> None:
        if clause.intent in intents.STATEMENTS:
            if is_doubtful_statement(clause):
                raise UnmetError(NOT_UNDERSTOOD)
            self._note_statement(clause)
            return
        if self._previous and self._restricts_previous(clause):
            clause = self._substitute_scope(clause, self._previous.clause)
            self._retract_previous()
        elif clause.intent == "same_for" and self._previous:
            clause = self._substitute_scope(clause, self._previous.clause)
        if clause.intent not in COMPILERS and clause.intent not in intents.COMPLAINTS:
            reasons = {"unsupported": UNSUPPORTED, "unknown": NOT_UNDERSTOOD}
            raise UnmetError(reasons.get(clause.intent, _NOT_A_CHANGE))
        edit = resolve_edit(clause, self._outline, self._antecedent)
        if clause.intent in intents.COMPLAINTS:
            if not self._previous:  # After a change, a complaint is its reason.
                self.complaints.append(edit)
        else:
            self._compile_edit(edit)
        self._antecedent = advance_antecedent(edit, self._antecedent)

    def _restricts_previous(self, clause: Clause) -> bool:
        """Test for "but only in the chorus", which gives the preceding change its position."""
        names = {slot.name for slot in repair_slots(clause, self._outline).slots}
        return clause.intent in ("only_in", "move_scope", "keep_only") and names == {"place"}

    def _retract_previous(self) -> None:
        del self.operations[len(self.operations) - self._previous_operation_count :]
        self._previous, self._previous_operation_count = None, 0

    def _note_statement(self, clause: Clause) -> None:
        """In "don't remove the guitar, make it quieter", the guitar is still "it"."""
        if clause.intent == "keep" and _find_note_aspects(clause):
            # "Keep the flute's rhythm in the verse" also gives the rewrite its scope.
            edit = resolve_edit(replace(clause, slots=()), self._outline, Antecedent())
            self._antecedent = Antecedent(edit.position, tuple(edit.parts), True, is_topic=True)
        elif clause.intent == "forbid" and clause.get_slot("part"):
            edit = resolve_edit(clause, self._outline, Antecedent())
            self._antecedent = advance_antecedent(edit, Antecedent())
        elif text := clause.get_slot("part") or clause.get_slot("keep") or clause.get_slot("new"):
            self._antecedent = Antecedent(
                parts=tuple(parse_part_names(text, self._outline.part_names)),
                is_part_in_focus=clause.intent == "forbid",
            )

    def _substitute_scope(self, clause: Clause, model: Clause) -> Clause:
        """Give `clause` the intent and the values of `model`, as in "and the drums too"."""
        clause = repair_slots(clause, self._outline)
        own_names = {slot.name for slot in clause.slots}
        slots = tuple(
            replace(slot, name="aside") if slot.name in own_names else slot for slot in model.slots
        )
        spaced_model = Clause(" ", model.intent, 1).concatenate(replace(model, slots=slots))
        return replace(clause.concatenate(spaced_model), intent=model.intent, alternatives=())

    def _compile_edit(self, edit: Edit) -> None:
        clause, previous = edit.clause, self._previous
        supersedes_previous = False
        if previous and relations.is_replacement(clause, previous):
            edit.clause = replace(clause, intent="set_instrument")
            edit.parts, edit.position, supersedes_previous = previous.parts, previous.position, True
        elif previous and relations.is_doubling_by(clause, previous.clause):
            new_slots = tuple(slot for slot in previous.clause.slots if slot.name == "new")
            edit.clause = clause.concatenate(replace(previous.clause, slots=new_slots))
            edit.position, supersedes_previous = edit.position or previous.position, True
        elif previous and relations.is_restatement(clause, previous.clause):
            return
        elif previous and relations.is_remedy(clause, previous.clause):
            edit.position, supersedes_previous = previous.position, True
            edit.parts = [] if clause.intent in relations.TEMPO_AND_KEY_INTENTS else previous.parts
        elif previous and relations.modifies_repeat(clause, previous.clause):
            edit.position = replace(edit.position, bars=PREVIOUS_BARS, section=None, time=None)
        retained = [name for name in self._kept if name not in edit.parts]
        # Only a rewrite can keep the rhythm or the pitches alone.
        retained = [
            name for name in retained if clause.intent == "rewrite" or name not in _NOTE_ASPECTS
        ]
        edit.keep = list(dict.fromkeys([*edit.keep, *retained]))
        if piece_text := _find_source_piece_text(clause):
            edit.source_piece = self._resolve_piece(piece_text)
        operations = COMPILERS[edit.clause.intent](edit)
        check_scope_used(edit, operations)
        if clause.confidence < MIN_CONFIDENCE:
            self.guesses.append((clause, tuple(operations)))
            return
        if supersedes_previous:
            self._retract_previous()
        self.operations += operations
        self.unmet += [Unmet(text=text, reason=_UNUSED) for text in find_unused_words(edit)]
        self.complaints.clear()
        # "This is a slog, pick up the pace": the instruction settles the doubtful reason.
        self.guesses = [
            guess for guess in self.guesses if guess[0].slots or guess[0].intent != clause.intent
        ]
        self._previous, self._previous_operation_count = edit, len(operations)


def _find_note_aspects(clause: Clause) -> list[str]:
    return [name for name in find_aspects(clause.source.lower()) if name in _NOTE_ASPECTS]


def _find_source_piece_text(clause: Clause) -> str:
    """Find the words for a piece that `clause` copies notes, a tempo or a key from."""
    if clause.intent == "copy":
        return clause.get_slot("piece")
    text = clause.get_slot("from") or clause.get_slot("piece")
    return text if is_matching_control(clause) else ""


def is_matching_control(clause: Clause) -> bool:
    """Test for "the same tempo as the other one", whose piece is the source of the value."""
    has_cue = re.search(r"(?i)\b(?:match|same|as|sync|use)\b", clause.source)
    is_setting = clause.intent in ("set_tempo", "set_key") and not clause.get_slot("value")
    return is_setting and bool(has_cue)


def _remove_settled(operations: Sequence[Operation]) -> list[Operation]:
    def is_settled(operation: Operation) -> bool:
        settling_names = _SETTLING_OPERATIONS.get(operation.op, frozenset())
        return any(
            other.op in settling_names
            and (other.bars, other.section, other.parts)
            == (operation.bars, operation.section, operation.parts)
            for other in operations
        )

    return [operation for operation in operations if not is_settled(operation)]


def _order_operations(operations: Sequence[Operation]) -> tuple[Operation, ...]:
    """Apply numbered bars before any are renumbered, and a fade or an ending after.

    A tempo for the whole piece goes before one for some bars, which it would otherwise scale.
    """
    tempos = [operation for operation in operations if operation.op == "set_tempo"]
    overall = [item for item in tempos if not (item.bars or item.section or item.time)]
    if overall and len(overall) < len(tempos):
        operations = [*overall, *(item for item in operations if item not in overall)]
    if not any(operation.op in _RENUMBERING_OPERATIONS for operation in operations):
        return tuple(operations)

    def get_rank(operation: Operation) -> int:
        if operation.op in _RENUMBERING_OPERATIONS or operation.bars == PREVIOUS_BARS:
            return 1
        if re.match(r"\d", operation.bars or operation.time or ""):
            return 0
        return 2 if operation.op in ("fade_in", "fade_out", "ritardando", "set_ending") else 1

    return tuple(sorted(operations, key=get_rank))
