"""Report the instructions in a message that a language model answered with no tool call."""

from descant.agent.dialogue_state import Conversation
from descant.agent.interpreter.pipeline import interpret_message
from descant.agent.response import ResponseBuilder
from descant.errors import DescantError
from descant.nlu.clauses import join_clauses
from descant.tools.registry import READ_ONLY_TOOLS
from descant.unmet import Unmet, format_unmet

_NO_TOOL_CALL_REASON = "The language model called no tool, so nothing was made or changed."


def report_ignored_instructions(
    message: str, conversation: Conversation, response: ResponseBuilder
) -> None:
    """Report what the interpreter would have done for `message`, if the model did nothing.

    Such a reply often claims the change. One that refuses or asks a question does not.
    """
    answer = response.answer
    if response.tool_calls or answer.refused or answer.reply.endswith("?"):
        return
    try:
        steps = interpret_message(message, conversation.build_state())
    except DescantError:  # An invalid command or an overlong message has no steps.
        return
    unmet = [
        Unmet(text=join_clauses(step.clauses) or message, reason=_NO_TOOL_CALL_REASON)
        for step in steps
        if step.player or any(call.tool not in READ_ONLY_TOOLS for call in step.calls)
    ]
    answer.unmet += unmet
    response.write_paragraph(format_unmet(unmet))
