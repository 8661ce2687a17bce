"""One turn of a conversation."""

import re
from collections.abc import Callable

from descant.agent.dialogue_state import Conversation
from descant.agent.interpreter.execution import answer_message, finish_message
from descant.agent.llm.settings import LanguageModelError, get_llm_name
from descant.agent.redaction import redact_api_key
from descant.agent.response import Answer, ResponseBuilder, sanitize_text
from descant.errors import DescantError
from descant.limits import check_text_length
from descant.store.records import Turn, TurnOutcome
from descant.tools.base import Caller
from descant.tools.generate.command import COMMAND

__all__ = ["Answer", "chat"]


def chat(
    message: str,
    caller: Caller,
    session: str = "default",
    on_text: Callable[[str], None] | None = None,
    has_player: bool = False,
) -> Answer:
    """Answer a message, and store the turn. `on_text` gets the reply in fragments, as it comes.

    With `has_player`, the front end acts on `Answer.player`. Without, "mute the drums" is an edit
    and "play the chorus" an export.
    """
    check_text_length(message)
    message = redact_api_key(sanitize_text(message))
    if not message.strip():
        raise DescantError("The message is empty.")
    conversation = Conversation.resume(caller, session, has_player)
    response = ResponseBuilder(caller, on_text)
    outcome = TurnOutcome.FAILED
    try:
        _route_message(message, conversation, response)
        outcome = response.outcome
    finally:
        turn = _build_turn(message, conversation, response, outcome)
        caller.store.add_turn(caller.owner, session, turn)
    return response.answer


def _route_message(message: str, conversation: Conversation, response: ResponseBuilder) -> None:
    try:
        # The paper's command is already a call, which a model could only get wrong.
        if get_llm_name() and not re.match(rf"\W*{COMMAND}\s+-", message):
            _answer_with_llm(message, conversation, response)
        else:
            answer_message(message, conversation.build_state(), response)
    except DescantError as error:
        response.write_refusal(error)


def _build_turn(
    message: str, conversation: Conversation, response: ResponseBuilder, outcome: TurnOutcome
) -> Turn:
    piece_ids = [conversation.open_piece, *(result.get("id") for _, result in response.results)]
    return Turn(
        message=message,
        reply=response.answer.reply or "I did not finish that.",
        piece_id=response.caller.open_piece,
        pieces=tuple(dict.fromkeys(filter(None, piece_ids))),
        is_withheld=response.has_forgotten_taste,
        tool_calls=tuple(response.tool_calls),
        outcome=outcome,
        unmet=tuple(response.answer.unmet),
        question=response.question,
        focus=response.focus,
    )


def _answer_with_llm(message: str, conversation: Conversation, response: ResponseBuilder) -> None:
    from descant.agent.llm.ignored_instructions import report_ignored_instructions
    from descant.agent.llm.runner import run_llm_turn

    try:
        run_llm_turn(message, conversation, response)
    except LanguageModelError as failure:
        response.answer.refused = False
        response.write_paragraph(f"{failure} The built-in interpreter answers instead.")
        response.write_results()
        finish_message(message, conversation.build_state(), conversation.open_piece, response)
    except DescantError:
        response.write_results()
        raise
    else:
        report_ignored_instructions(message, conversation, response)
