"""Conversion of tool calls to an intent and fields, for `descant understand`."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from descant.agent.interpreter.interpretation import TOOL_INTENTS, Step, ToolCall
from descant.errors import DescantError
from descant.models.taste.catalog import get_catalog
from descant.nlu.amendment import parse_amendment
from descant.nlu.amounts import parse_numbers
from descant.nlu.clauses import Clause
from descant.nlu.description import parse_description, parse_query
from descant.nlu.edits.edit import build_operation
from descant.nlu.edits.scoping import Antecedent, resolve_edit
from descant.nlu.intents import COMPLAINTS
from descant.nlu.outline import GENERIC_OUTLINE
from descant.nlu.styles import parse_styles
from descant.score.drum_names import find_kit_piece
from descant.score.edits.operations import Operation
from descant.score.edits.vocabulary import ASPECTS, ROLE_WORDS
from descant.score.graph import SECTION_KIND_BY_WORD
from descant.score.instruments import INSTRUMENT_ALIASES, find_unqualified_alias
from descant.score.theory import Key
from descant.tools import TOOLS
from descant.tools.taste.items import THIS_PIECE
from descant.tools.text_arguments import parse_generation_text
from descant.utils.text import normalize_text

Fields = dict[str, Any]
#: Of several intents in one message, the first of these is its own.
_INTENT_PRIORITY = (
    "generate", "amend", "continue", "undo", "export", "explain", "recommend", "taste", "other",
)  # fmt: skip
_TEMPO_CHANGES = {"faster": "up", "accelerando": "up", "slower": "down", "ritardando": "down"}
#: Fields name an instrument by its kind: an "upright bass" or a "synth bass" is a "bass".
_KINDS = ("bass", "piano", "guitar", "organ", "saxophone", "trumpet", "flute", "strings", "synth")
_OTHER_KINDS = {"vocal": "choir", "contrabass": "bass", "square lead": "synth"}
_SCALAR_FIELDS = ("tempo", "meter", "bars", "seconds", "transpose", "artist")


def label_calls(calls: Sequence[ToolCall]) -> Fields:
    """Label a language model's calls, less any that only looks the taste up first."""
    calls = [call for call in calls if call.tool != "ump_lookup"] or calls
    return label_steps([Step(TOOL_INTENTS[call.tool], calls=(call,)) for call in calls])


def label_steps(steps: Sequence[Step]) -> Fields:
    """Label the steps of one message. A guess that waits for a yes counts as its calls."""
    intent = min((step.intent for step in steps), key=_INTENT_PRIORITY.index, default="other")
    fields, questions = Fields(), []
    for step in steps:
        calls = step.calls
        if step.question:
            questions.append(f"{step.remark} {step.question.text}".strip())
            calls += step.question.options[0].calls if step.question.kind == "confirm" else ()
        for tool, arguments in calls:
            if TOOL_INTENTS[tool] == intent and intent in _EXTRACTORS:
                for call_fields in _EXTRACTORS[intent](_validate_arguments(tool, arguments)):
                    _merge_fields(fields, call_fields)
        if step.intent == intent == "amend":
            for clause in step.clauses:
                _merge_fields(fields, _extract_clause_fields(clause, fields))
    label: Fields = {"intent": intent, "fields": fields}
    if questions:
        label["question"] = questions[0]
    if unmet := [item for step in steps for item in step.unmet]:
        label["unmet"] = unmet
    return label


def _extract_clause_fields(clause: Clause, fields: Fields) -> Fields:
    """Extract the scope and the direction that a clause states, whatever was done about it."""
    try:
        edit = resolve_edit(clause, GENERIC_OUTLINE, Antecedent())
    except DescantError:
        return {}
    if clause.intent in COMPLAINTS:
        return _extract_step_fields(edit.position.to_scope() | {"parts": edit.parts})
    old_tempos = parse_numbers(clause.get_slot("aside"))
    if old_tempos and "tempo" in fields and old_tempos[0] != fields["tempo"]:
        return {"tempo_change": "up" if old_tempos[0] < fields["tempo"] else "down"}
    if clause.intent not in _TEMPO_CHANGES or edit.parts:
        return {}
    text = clause.get_slot("value")
    # A difference, such as "10 bpm faster", states no tempo.
    if text and "tempo" in fields and fields["tempo"] not in parse_numbers(text):
        del fields["tempo"]
    return {"tempo_change": _TEMPO_CHANGES[clause.intent]}


def _validate_arguments(tool: str, arguments: Fields) -> Fields:
    """As the tool would take them, less any that it would refuse."""
    valid_arguments = Fields()
    for name, value in arguments.items():
        with suppress(ValueError):
            valid_arguments |= (
                TOOLS[tool].schema.model_validate({name: value}).model_dump(exclude_unset=True)
            )
    return valid_arguments


def _extract_generate_fields(arguments: Fields) -> list[Fields]:
    """`without` lists only instruments."""
    text = "" if "parsed_text" in arguments else str(arguments.get("text", ""))
    text_controls = parse_generation_text(text).description.controls if text else {}
    excluded = [*text_controls.get("without", ()), *arguments.get("without", ())]
    return [
        text_controls | arguments | {"without": [name for name in excluded if name != "melody"]}
    ]


def _extract_amend_fields(arguments: Fields) -> list[Fields]:
    operations = list(map(build_operation, arguments.get("operations", ())))
    if text := arguments.get("text"):
        operations += parse_amendment(text, GENERIC_OUTLINE).operations
    return [
        _extract_step_fields(step) for step in (*map(_convert_operation, operations), arguments)
    ]


def _convert_operation(operation: Operation) -> Fields:
    """Convert `operation` to the short forms of `music_amend`."""
    step = operation.dump()
    if "semitones" in step:
        step["transpose"] = step["semitones"]
    if "end_tempo" in step:
        step["tempo"] = step["end_tempo"]
    if operation.op == "silence":
        step["without"] = step.pop("parts", [])
    if operation.op != "resize":
        step.pop("length", None)
    if operation.op == "set_tempo":
        step.pop("keep", None)
    if artists := parse_description(step.get("text", "")).artists:
        step["artist"] = artists[0]
    return step | {"direction": [operation.op]}


def _extract_step_fields(step: Fields) -> Fields:
    fields = {name: value for name, value in step.items() if name not in ("bars", "length")}
    spans = str(step.get("bars", "")).replace(",", "-").split("-")
    if all(number.strip().isdigit() for number in spans):
        fields["bar_range"] = [min(map(int, spans)), max(map(int, spans))]
    if "length" in step:
        fields["bars"] = step["length"]
    for direction in _TEMPO_CHANGES.keys() & step.get("direction", ()):
        fields["tempo_change"] = _TEMPO_CHANGES[direction]
    if "parts" in step and "instruments" in step and step.get("op") != "double":  # A swap
        replaced = [name for name in step["parts"] if _get_instrument_kinds([name]) != ["melody"]]
        fields["without"] = [*step.get("without", ()), *replaced]
    return fields


def _extract_recommend_fields(arguments: Fields) -> list[Fields]:
    description = parse_query(str(arguments.get("text", "")), True)
    return [{"artist": name} for name in description.artists[:1]]


def _extract_taste_fields(arguments: Fields) -> list[Fields]:
    liked, disliked = (
        [name for name in arguments.get(verb, ()) if normalize_text(name) in INSTRUMENT_ALIASES]
        for verb in ("like", "dislike")
    )
    artists = [
        name
        for name in arguments.get("like", ())
        if name not in (*liked, *THIS_PIECE)
        and (name != name.lower() or get_catalog().find_artist(name) is not None)
        and parse_styles(name).remaining_text.strip(" ,")
    ]
    return [{"instruments": liked, "without": disliked, "artist": next(iter(artists), None)}]


_EXTRACTORS = {
    "generate": _extract_generate_fields,
    "amend": _extract_amend_fields,
    "continue": lambda arguments: [arguments],
    "recommend": _extract_recommend_fields,
    "taste": _extract_taste_fields,
}


def _merge_fields(fields: Fields, new_fields: Fields) -> None:
    for name, value in new_fields.items():
        if name in ("instruments", "without", "parts", "keep") and isinstance(value, list):
            value = list(dict.fromkeys([*fields.get(name, ()), *_get_instrument_kinds(value)]))
        elif name == "section":
            words = normalize_text(str(value).split(",")[0]).replace("ending", "outro").split()
            kinds = (
                SECTION_KIND_BY_WORD.get(form)
                for word in words
                for form in (word, word[:-1], word[:-2])
            )
            value = next(filter(None, kinds), None)
        elif name == "key":
            with suppress(DescantError):
                value = str(Key.parse(str(value)))
        elif name not in (*_SCALAR_FIELDS, "bar_range", "tempo_change"):
            continue
        if value or value == 0:
            fields[name] = int(value) if isinstance(value, float) and value.is_integer() else value


def _get_instrument_kinds(names: Iterable[Any]) -> list[str]:
    kinds = []
    for name in map(str, names):
        if ROLE_WORDS.get(name) == ("melody",):
            kinds.append("melody")
        elif name in ASPECTS:
            continue
        elif find_kit_piece(name):
            kinds.append("drums")
        elif name.startswith("string "):
            kinds.append("strings")
        elif word := find_unqualified_alias(name):
            for member in INSTRUMENT_ALIASES[word]:
                matching_kinds = (kind for kind in _KINDS if kind in member.split())
                kinds.append(next(matching_kinds, _OTHER_KINDS.get(member, member)))
    return kinds
