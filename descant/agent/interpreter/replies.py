"""The chat's wording of a new piece or a change: what changed first, in a listener's words."""

from descant.agent.interpreter.answers.inquiry import format_clock
from descant.tools.base import Result
from descant.tools.formatting import RESULT_FORMATTERS, format_piece_summary
from descant.utils.text import format_count, format_list

_MAX_LISTED_SECTIONS = 14
#: A length that differs by less than this is not mentioned.
_SECONDS_TOLERANCE = 1


def format_result(
    tool: str, result: Result, before: Result | None, take_number: int | None, is_local: bool
) -> str:
    """Word `result`. `before` describes the piece before the call. Only a local user gets ids."""
    if tool == "music_generate":
        sentences = [*_describe_new_piece(result, take_number), *result["notices"]]
        identity = f"(Piece {result['id']}, seed {result['seed']}.)"
    elif tool in ("music_amend", "music_continue") and result["done"]:
        sentences = [
            f"I {format_list(result['done'])}.",
            _describe_difference(result, before),
            *result["notices"],
        ]
        identity = f"(Piece {result['id']}, version {result['version']}.)"
    else:
        if tool == "music_inspect" and not is_local and "seed" in result.get("origin", {}):
            result = result | {"origin": result["origin"] | {"seed": None}}
        return RESULT_FORMATTERS[tool](result)
    return " ".join(filter(None, [*sentences, identity if is_local else ""]))


def _describe_new_piece(result: Result, take_number: int | None) -> list[str]:
    opening = f"Take {take_number}" if take_number else "Here is your piece"
    names = [section["name"] for section in result["sections"]]
    form = ", ".join(names) if len(names) <= _MAX_LISTED_SECTIONS else f"{len(names)} sections"
    style = f"Style: {', '.join(result['tags'])}." if result["tags"] else ""
    return [f"{opening}: {format_piece_summary(result)}.", style, f"Form: {form}.", *result["why"]]


def _describe_difference(result: Result, before: Result | None) -> str:
    """Name the overall facts that a change altered."""
    if before is None:
        return f"It is now {format_piece_summary(result)}."
    facts = []
    if (
        abs(result["seconds"] - before["seconds"]) >= _SECONDS_TOLERANCE
        or result["bars"] != before["bars"]
    ):
        facts.append(
            f"{format_clock(result['seconds'])} long ({format_count(result['bars'], 'bar')})"
        )
    templates = {"key": "in {}", "meter": "in {}", "tempo": "at {:g} bpm"}
    facts += [
        template.format(result[name])
        for name, template in templates.items()
        if result[name] != before[name]
    ]
    return f"It is now {format_list(facts)}." if facts else ""
