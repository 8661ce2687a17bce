"""The answer for each intent of a question."""

from collections.abc import Callable

from descant.agent.interpreter.answers import comparisons, facts
from descant.agent.interpreter.answers.inquiry import Inquiry
from descant.nlu.edits.edit import Edit
from descant.score.piece import Piece

_ANSWERS: dict[str, Callable[[Inquiry], str]] = {
    "ask_key": facts.answer_key,
    "ask_tempo": facts.answer_tempo,
    "ask_meter": facts.answer_meter,
    "ask_length": facts.answer_length,
    "ask_chords": facts.answer_chords,
    "ask_parts": facts.answer_parts,
    "ask_has_part": facts.answer_has_part,
    "ask_entry": facts.answer_entry,
    "ask_range": facts.answer_range,
    "ask_notes": facts.answer_notes,
    "ask_form": facts.answer_form,
    "ask_loudness": comparisons.answer_loudness,
    "ask_density": comparisons.answer_density,
    "ask_why": comparisons.answer_why,
}
ANSWERED_INTENTS = frozenset(_ANSWERS)


def answer_question(question: Edit, piece: Piece) -> str:
    """Answer `question`, whose intent is in `ANSWERED_INTENTS`."""
    return _ANSWERS[question.clause.intent](Inquiry(question, piece))
