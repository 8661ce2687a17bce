"""Recognition of the messages that are commands, which need no model."""

import json
import re
from dataclasses import dataclass
from typing import Any

from descant.nlu.references import PIECE_ID

_INSPECTION = (
    r"(?:inspect|analy[sz]e|open|load|import) [\"']?((?:\S|[/~].*)\S*\.(?:midi?|musicxml|mxl|abc))"
    rf"[\"']?|(?:inspect|analy[sz]e) ({PIECE_ID})"
)


@dataclass(frozen=True)
class Command:
    """Exactly one field is set."""

    #: What follows `music_generate` in the preference paper's command line.
    generate_line: str | None = None
    #: A JSON object of attributes for a new piece.
    attributes: dict[str, Any] | None = None
    piece_to_inspect: str | None = None
    tag_query: str | None = None


def find_command(message: str) -> Command | None:
    if match := re.match(r"[\"“`]*music_generate\b(.*?)[\"”`]*$", message, re.S):
        return Command(generate_line=match[1])
    if attributes := _find_json_object(message):
        return Command(attributes=attributes)
    if match := re.fullmatch(_INSPECTION, message, re.I):
        return Command(piece_to_inspect=match[1] or match[2])
    if match := re.match(r"(?i)(?:what|which) tags (?:fit|match|describe|go with|for) ", message):
        return Command(tag_query=message[match.end() :])
    return None


def _find_json_object(message: str) -> dict[str, Any] | None:
    try:
        return dict(json.loads(message)) if message.startswith("{") else None
    except ValueError, RecursionError:
        return None
