"""`descant understand`: what a message means, to the language model or to the interpreter."""

from pydantic import BaseModel

from descant.agent.interpreter.labels import Fields, label_calls, label_steps
from descant.agent.interpreter.pipeline import interpret_message
from descant.agent.interpreter.state import DialogueState
from descant.agent.llm.settings import get_llm_name
from descant.errors import DescantError
from descant.limits import check_text_length


class _InputLine(BaseModel):
    text: str
    has_piece: bool = False


def label_line(line: str) -> Fields:
    """What a JSON line's message is taken to mean, by the LLM if there is one. No tool runs."""
    try:
        text, has_piece = _parse_line(line)
        if get_llm_name():
            from descant.agent.llm.runner import predict_tool_calls

            calls = predict_tool_calls(text, has_piece)
            return label_calls([] if isinstance(calls, str) else calls)
        return label_steps(interpret_message(text, DialogueState(has_piece)))
    except DescantError as error:
        return {"intent": "other", "fields": {}, "error": str(error)}


def _parse_line(line: str) -> tuple[str, bool]:
    try:
        row = _InputLine.model_validate_json(line)
    except ValueError:
        raise DescantError('A line is JSON like {"text": "slower", "has_piece": true}.') from None
    check_text_length(row.text)
    if not row.text.strip():
        raise DescantError("The message is empty.")
    return row.text, row.has_piece
