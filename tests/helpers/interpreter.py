"""Running the built-in interpreter without a store."""

from descant.agent.interpreter.pipeline import interpret_message
from descant.agent.interpreter.state import DialogueState


def interpret_calls(message, has_piece=True):
    """Return the calls that `message` makes without a further question."""
    return [
        call for step in interpret_message(message, DialogueState(has_piece)) for call in step.calls
    ]


def interpret_reply(message, has_piece=True):
    """Return the remarks, reasons and questions that `message` gets."""
    texts = []
    for step in interpret_message(message, DialogueState(has_piece)):
        texts += [step.remark, *(item["reason"] for item in step.unmet)]
        texts += [step.question.text] if step.question else []
    return " ".join(texts)
