"""Tool calls that a language model may make only with the user's consent.

A track name or a listening history can inject instructions, whatever the prompt says, so these
checks rely only on what the user typed.
"""

import os
import re
from typing import Any

from pydantic import ValidationError

from descant.agent.dialogue_state import Conversation
from descant.errors import DescantError
from descant.nlu.tastes import find_taste_command
from descant.tools.argument_values import find_arguments
from descant.tools.base import PIECE_ARGUMENTS, Caller, Tool
from descant.tools.taste.items import THIS_PIECE, resolve_items
from descant.tools.taste.update import UpdateArguments
from descant.utils.text import normalize_name

#: Arguments that can name a file, a download or another listener.
RESOURCE_ARGUMENTS = (*PIECE_ARGUMENTS, "history", "model", "listener")
_CONFIRMATION_PHRASES = {"forget_all": "forget my taste", "share": "share my taste"}


def check_consent(
    tool: Tool[Any], values: dict[str, Any], message: str, conversation: Conversation
) -> None:
    """Raise if calling `tool` with `values` needs a consent that the user has not given."""
    try:
        arguments = tool.schema.model_validate(values)
    except ValidationError:
        return  # The tool reports these itself.
    caller = conversation.caller
    user_text = "\n".join([*(turn.message for turn in conversation.turns), message])
    stated_arguments = arguments.model_dump(exclude_defaults=True)
    for name, value in find_arguments(stated_arguments, RESOURCE_ARGUMENTS):
        if name == "melody" and not _is_file_or_piece(value, caller):
            continue  # It is notation.
        if not (
            _is_owned_by_caller(name, value, caller) or _is_named_by_user(name, value, user_text)
        ):
            raise DescantError(
                f"The user did not name the {name} {value!r}. Leave it out, or ask them for it."
            )
    if isinstance(arguments, UpdateArguments):
        _check_taste_update(arguments, message, caller)


def _is_file_or_piece(value: str, caller: Caller) -> bool:
    is_stored = caller.store.find_owner(value.partition("@")[0]) is not None
    return is_stored or (caller.local and os.path.exists(os.path.expanduser(value)))


def _is_owned_by_caller(name: str, value: str, caller: Caller) -> bool:
    if name in PIECE_ARGUMENTS and (match := re.fullmatch(r"(\w+)(@\d{1,9})?", value)):
        return match[1] == caller.open_piece or caller.store.find_owner(match[1]) == caller.owner
    return name == "listener" and value == caller.owner


def _is_named_by_user(name: str, value: str, user_text: str) -> bool:
    """Match `value` whole, so that "/music/a.mid" does not name "/music" or "a.mid"."""
    if name != "listener" and not re.search(r"[./\\]\w|\w[/\\]", value):
        return False  # "music" or "/" in a sentence does not mean a directory.
    left_boundary = r"""(?<![^\s"'`“‘(=\[])"""
    right_boundary = r"""(?=["'`”’)\],;:.!?]*(?:\s|$)|["”])"""
    return bool(re.search(left_boundary + re.escape(value) + right_boundary, user_text))


def _check_taste_update(arguments: UpdateArguments, message: str, caller: Caller) -> None:
    for name, phrase in _CONFIRMATION_PHRASES.items():
        if not getattr(arguments, name):
            continue
        is_requested = getattr(find_taste_command(message.strip()), name, None)
        if not is_requested or arguments.listener not in (None, caller.owner):
            raise DescantError(f'Not done. To confirm, the user must send the message "{phrase}".')
    # A dislike overwrites a like, and the reverse, so they too could undo a taste name by name.
    words = set(normalize_name(message).split())
    preferences = caller.store.tastes.load_stated(arguments.listener or caller.owner)
    for name in (*arguments.forget, *arguments.like, *arguments.dislike):
        if name in THIS_PIECE or set(normalize_name(name).split()) <= words:
            continue
        opposite_items = {
            (preference.kind, preference.name)
            for preference in preferences
            if (preference.weight > 0) == (name in arguments.dislike)
        }
        is_reversal = any(item[:2] in opposite_items for item in resolve_items(name, caller))
        if name in arguments.forget or is_reversal:
            raise DescantError(
                f"Not done: {name!r} is forgotten or reversed only if the user's message names "
                "it. Send the name as they wrote it, or ask them."
            )
