"""Resolve the arguments of music_generate, so that nothing later has to read their `text`."""

from contextlib import suppress
from typing import Any

from descant.errors import DescantError
from descant.score.instruments import resolve_instruments
from descant.score.theory import Key
from descant.tools.base import validate_arguments
from descant.tools.generate.arguments import GenerateArguments
from descant.tools.generate.feedback import Feedback
from descant.tools.generate.parsed_text import ParsedText
from descant.tools.text_arguments import PieceRequest, parse_generation_text

#: A stated control also overrides these controls of the text.
CONFLICTING_CONTROLS = {
    "seconds": ("bars",),
    "bars": ("seconds",),
    "sections": ("form", "bars", "end_tempo", "end_energy"),
    "form": ("sections",),
    "loop": ("ending",),
    "ending": ("loop",),
}
_AMEND_AFTERWARDS = "A new piece has no control for that; amend the piece with those words."


def build_generate_arguments(request: PieceRequest) -> dict[str, Any]:
    """Convert a parsed `request` to arguments, with which the tool does not parse it again."""
    parsed_text = ParsedText.from_description(request.description, request.step_tempo)
    return {
        "text": request.text,
        **request.description.controls,
        "parsed_text": parsed_text.model_dump(exclude_defaults=True),
    }


def resolve_request(arguments: GenerateArguments, feedback: Feedback) -> GenerateArguments:
    """Return `arguments` with `parsed_text`, and with the controls that their `text` states."""
    if arguments.parsed_text is not None:
        return arguments
    if not arguments.text:
        return arguments.model_copy(update={"parsed_text": ParsedText()})
    request = parse_generation_text(arguments.text)
    feedback.unmet += request.unmet
    for clause in request.edits:
        feedback.add_unmet(clause.text, _AMEND_AFTERWARDS)
    merged = _merge_controls(arguments, dict(request.description.controls), feedback)
    parsed_text = ParsedText.from_description(request.description, request.step_tempo)
    return merged.model_copy(update={"parsed_text": parsed_text})


def dump_request(arguments: GenerateArguments) -> dict[str, Any]:
    """Serialize the `arguments` that decide the music, for a piece's origin."""
    return arguments.model_dump(exclude_defaults=True, exclude={"audio", "listener"})


def load_resolved_request(origin: dict[str, Any]) -> dict[str, Any]:
    """Return the resolved arguments that composed a piece; for an imported file, the defaults.

    A piece that was stored without them has its request resolved now.
    """
    if "resolved_request" in origin:
        return dict(origin["resolved_request"])
    arguments = validate_arguments("music_generate", GenerateArguments, origin.get("request", {}))
    return dump_request(resolve_request(arguments, Feedback()))


def _merge_controls(
    arguments: GenerateArguments, text_controls: dict[str, Any], feedback: Feedback
) -> GenerateArguments:
    """Complete `arguments` with the controls that their text states. Arguments take precedence."""
    stated = arguments.model_dump(exclude_unset=True)
    excluded = [*text_controls.pop("without", []), *arguments.without]
    if "instruments" in stated:
        text_controls.pop("fill_lineup", None)
        text_controls.pop("lead", None)
    for name, value in stated.items():
        overridden = [other for other in CONFLICTING_CONTROLS.get(name, ()) if value]
        if _normalize_control(name, text_controls.get(name, value)) != _normalize_control(
            name, value
        ):
            overridden.insert(0, name)
        for other in overridden:
            if other in text_controls:
                value_text = _format_control(text_controls.pop(other))
                feedback.notices.append(
                    f"The option {name} overrides the text's {other} ({value_text})."
                )
    merged = text_controls | stated | {"without": excluded}
    return validate_arguments("music_generate", GenerateArguments, merged)


def _format_control(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_format_control, value))
    return str(value["name"] if isinstance(value, dict) else value)


def _normalize_control(name: str, value: Any) -> object:
    """Normalize a control's `value`, so that two spellings of it compare equal."""
    with suppress(DescantError):
        if name == "key":
            return Key.parse(value)
        if name == "instruments":
            return {instrument for word in value for instrument in resolve_instruments(word)}
    return value.casefold() if isinstance(value, str) else value
