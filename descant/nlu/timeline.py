"""Parsing of a request for a new piece: its description, its timeline and any later changes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from descant.errors import DescantError
from descant.models.presets import StylePreset
from descant.nlu import intents
from descant.nlu.amounts import (
    HIGH_ENERGY,
    LOW_ENERGY,
    find_factor,
    find_length,
    normalize_slot,
    parse_numbers,
    parse_tempo,
)
from descant.nlu.clauses import MIN_CONFIDENCE, Clause, join_clauses
from descant.nlu.connectives import iterate_connectives
from descant.nlu.description import Description, parse_description
from descant.nlu.errors import UNSUPPORTED, UnmetError, build_parse_error
from descant.nlu.literals import find_lyrics, normalize_notes
from descant.nlu.measures import OTHER_PACES
from descant.nlu.outline import GENERIC_OUTLINE
from descant.nlu.position_parser import build_section_pattern, parse_position
from descant.nlu.styles import PLURALS
from descant.score.graph import FRAMING_KINDS, SECTION_KIND_BY_WORD, split_section_name
from descant.unmet import Unmet

MAX_TAKE_COUNT = 4
_MAX_SECTION_COUNT = 200
#: Changes that, with no place, only describe a new piece: "no drums", "at 90 bpm", "slower".
_DESCRIPTIVE_INTENTS = (intents.DIRECTIONS - {"fade_in", "crescendo", "diminuendo", "fade_out"}) | {
    "set_tempo", "set_key", "set_meter", "set_length", "set_chords", "add_part", "remove", "drop",
    "keep_only", "restyle", "intense", "set_instrument", "arrange", "accompany", "rewrite",
    "my_taste", "set_groove", "cut_down", "sting", "repeat", "end_cadence", "set_role", "walking",
}  # fmt: skip
_EVENT_INTENTS = {"add_hit", "modulate", "add_fill", "enter", "solo"}
_SECTION_CONTROLS = ("bars", "seconds", "tempo", "key", "meter", "chords", "without")
_LOW_ENERGY_WORDS = (
    r"\b(?:quiet|calm|soft|gentle|sparse|low|mellow|stripped|easy|rest|recover|cool)"
)
_HIGH_ENERGY_WORDS = (
    r"\b(?:big|huge|loud|intense|high|energetic|full|epic|driving|hard|sprint|push)"
)
_SECTION_ENERGIES = {_LOW_ENERGY_WORDS: 0.25, _HIGH_ENERGY_WORDS: 0.9}
_SECTION_NAME = rf"\b(?!solo|break\b){build_section_pattern()}(?: \d\b(?![ -]?(?:bar|min|sec)))?\b"
_TIMELINE_WORDS = (
    r"(?i)\b(?:(?:speed|slow|fad|build|accelerat|end)\w*(?: up| down| out)?|lyrics|melody"
    r"|gradually|key change|modulat\w+|comes? in)\b"
)
_ENDING = r"(?i)\b(?:end(?:ing)?|finish|close|cadence|final$)"
#: "Verse 12" in a list of sections has 12 bars, whereas "verse 2" is the second verse.
_BARE_BAR_COUNT = (
    r"(?i)\b((?:intro|outro|bridge) (?=\d)|\w+ (?=[4-9]|\d\d))(\d\d?)(?=\W*$)(?<!at \d\d)"
)
_MIN_TEMPO = 30
_EACH_LENGTH = r"(?i)\w+ (?:bars|measures|seconds|minutes) each"
_EACH = r"(?i)(?<=s) each\b"
_ROUNDS = r"(?i)\b(\d{1,3}) ?(?:rounds|sets|reps|intervals|x) (?:of )?(?=\d)"
_DEFAULT_FORM = ("intro", "verse", "chorus", "verse", "chorus", "outro")
#: The ratio of the slowest tempo to the fastest, in a ramp that names neither.
_RAMP_RATIO = 0.72
_UNIT = r"(?:bars?|measures?|sec(?:ond)?s?|min(?:ute)?s?)\b"
_ORDER = r"(?:^|\b(?:write|make|compose|generate|create|do|need|want|have|me|us|now|then) )"
_PIECES = rf"(?:(?:piece|song|tune|loop|idea|beat|theme|variation)s\b|{PLURALS})"
_TAKE_COUNTS = (
    r"\b([2-9]) (?:\w+ ){0,2}(?:takes|versions|options|alternatives|attempts|variations|ideas)\b",
    rf"{_ORDER}([2-9]) more(?: like\b| of th|(?: please)?\W*$)",
    rf"{_ORDER}([2-9]) (?:\d+[ -]{_UNIT} )?(?:(?!{_UNIT})[a-z-]+ ){{0,2}}?{_PIECES}",
)
_WIND_DOWN_START_ENERGY = 0.6


@dataclass(frozen=True)
class PieceRequest:
    """A new piece. `text` is the words that `description` covers, with its timeline.

    `edits` are changes to make once it is composed, which no argument of `music_generate` states.
    """

    text: str
    description: Description
    edits: tuple[Clause, ...]
    unmet: tuple[Unmet, ...]

    @property
    def step_tempo(self) -> float | None:
        """The tempo, if it was converted from another pace, such as strides a minute."""
        is_converted = re.search(OTHER_PACES, self.text, re.I)
        return self.description.controls.get("tempo") if is_converted else None


@dataclass
class _Timeline:
    controls: dict[str, Any] = field(default_factory=dict)
    sections: list[dict[str, Any]] = field(default_factory=list)
    #: +1 or -1 for a tempo ramp whose end is not stated.
    ramp_sign: int = 0
    #: Whether the words before the first section ask for a whole piece, which it is only part of.
    is_song_named: bool = False
    has_drop: bool = False


def count_takes(text: str) -> int | None:
    """Count the pieces that "three takes" or "two short waltzes" asks for, up to the limit."""
    normalized = normalize_slot(re.sub(r"(?i)\b(?:a )?(?:couple|pair)(?: of)?\b", "2", text))
    match = next(filter(None, (re.search(pattern, normalized) for pattern in _TAKE_COUNTS)), None)
    return min(int(match[1]), MAX_TAKE_COUNT) if match else None


def parse_piece_request(clauses: Sequence[Clause]) -> PieceRequest:
    """Sort `clauses` into the description, the timeline, later edits and what cannot be done."""
    timeline = _Timeline(has_drop=bool(re.search(r"(?i)\bdrop\b(?! out)", join_clauses(clauses))))
    clauses = _join_sections([item for clause in clauses for item in split_sections(clause)])
    is_sequence = sum(clause.intent == "section" for clause in clauses) > 1
    descriptive, covered, edits, unmet = [], [], [], []
    for clause in clauses:
        is_confident = clause.confidence >= MIN_CONFIDENCE and len(clauses) > 1
        try:
            if _add_to_timeline(clause, timeline, is_sequence):
                covered.append(clause)
                if clause is clauses[0] and clause.intent != "section":
                    descriptive.append(_strip_values(clause))
                elif len(clauses) == 1:  # In "a bluegrass breakdown", the section is the piece.
                    descriptive.append(replace(clause, source=_remove_section_name(clause.source)))
            elif clause is clauses[0] and clause.intent in _EVENT_INTENTS and clause.slots:
                edits.append(clause)  # In "a ballad with a key change", one clause says both.
                description_clause = _strip_values(clause)
                descriptive.append(description_clause)
                covered.append(description_clause)
            elif is_confident and clause.intent == "unsupported":
                raise UnmetError(UNSUPPORTED)
            elif is_confident and clause is not clauses[0] and _is_later_edit(clause):
                edits.append(clause)
            else:
                descriptive.append(clause)
                covered.append(clause)
        except DescantError as error:
            unmet.append(Unmet(text=clause.text, reason=str(error)))
    if timeline.sections and (rounds := re.search(_ROUNDS, normalize_slot(join_clauses(clauses)))):
        timeline.sections *= min(int(rounds[1]), _MAX_SECTION_COUNT)
    timeline.is_song_named = bool(clauses) and (
        clauses[0].intent != "section" or " with a" in clauses[0].source
    )
    text = join_clauses(descriptive)
    # In "three lullabies, 30 seconds each", the length is the piece's.
    description = parse_description(re.sub(_EACH, "", text) if count_takes(text) else text)
    if timeline.sections:
        # A section's words, such as "steps per minute", also bear on the style.
        presets = parse_description(join_clauses(covered)).presets & {"steady pulse"}
        description = description._replace(presets=description.presets | presets)
    controls = _merge_timeline(dict(description.controls), timeline, description)
    return PieceRequest(
        join_clauses(covered), description._replace(controls=controls), tuple(edits), tuple(unmet)
    )


def _remove_section_name(text: str) -> str:
    return re.sub(_SECTION_NAME, "piece", text, flags=re.I)


def _join_sections(clauses: Sequence[Clause]) -> list[Clause]:
    """Join a `section` with no name or length of its own to the section before it, if any."""
    joined: list[Clause] = []
    for clause in clauses:
        is_fragment = clause.intent == "section" and not (
            re.search(rf"\d|{_SECTION_NAME}", clause.source, re.I) or find_length(clause.source)
        )
        if is_fragment and joined and joined[-1].intent == "section" and not clause.slots:
            joined[-1] = replace(joined[-1], source=joined[-1].source + clause.source)
        elif is_fragment and parse_description(clause.text).tags:  # A style, as in "EDM: intro"
            joined.append(Clause(clause.source, "generate", clause.confidence))
        else:
            joined.append(clause)
    return joined


def split_sections(clause: Clause) -> list[Clause]:
    """Split a `section` clause at each separator that has a section on both of its sides."""
    if clause.intent != "section":
        return [clause]
    source = clause.source
    separators = [
        start
        for _, start, _ in iterate_connectives(source)
        if not any(slot.start < start < slot.end for slot in clause.slots)
    ]
    cuts, has_name, has_length = [], False, False
    for start, end in pairwise([0, *separators, len(source)]):
        is_named = bool(re.search(_SECTION_NAME, source[start:end], re.I)) or any(
            slot.name == "name" and start <= slot.start < end for slot in clause.slots
        )
        is_timed = find_length(source[start:end]) is not None
        if (is_named and (has_name or has_length)) or (is_timed and has_length):
            cuts.append(start)
            has_name = has_length = False
        has_name, has_length = has_name or is_named, has_length or is_timed
    first, *others = clause.split_at(cuts)
    # In "a country song in G with a verse ...", the first words describe the whole piece.
    opening = re.match(
        rf"(?i).*?\b(?:song|piece|track|tune)\b.*?(?=(?: with |: ).*{_SECTION_NAME})", first.source
    )
    if opening and all(slot.start >= opening.end() for slot in first.slots):
        description, first = first.split_at([opening.end()])
        return [replace(description, intent="generate"), first, *others]
    return [first, *others]


def _strip_values(clause: Clause) -> Clause:
    """Keep the words of a timeline's clause that describe the piece, and its length."""
    source = clause.source
    for slot in reversed(clause.slots):
        text = clause.source[slot.start : slot.end + len(" seconds")]  # The unit may be untagged.
        is_length = slot.name == "value" and find_length(text) and "every" not in text
        if not is_length:
            source = f"{source[: slot.start]},{source[slot.end :]}"
    return Clause(re.sub(_TIMELINE_WORDS, ",", source), "generate", clause.confidence)


def _is_later_edit(clause: Clause) -> bool:
    if clause.intent not in intents.EDITS:
        return False
    is_sequel = re.search(r"(?i)\bthen\b.*\bit\b", clause.source)
    return bool(clause.get_slot("place") or is_sequel) or clause.intent not in _DESCRIPTIVE_INTENTS


def _add_to_timeline(clause: Clause, timeline: _Timeline, is_sequence: bool) -> bool:
    """Add `clause` to `timeline`, or return False if no argument states it."""
    controls, value = timeline.controls, clause.get_slot("value")
    position_text = clause.get_slot("place")
    is_at_end = bool(re.search(_ENDING, position_text))
    match clause.intent:
        case "generate" | "section" | "set_length" if (
            timeline.sections
            and re.fullmatch(_EACH_LENGTH, clause.text)
            and (length := find_length(clause.text))
        ):
            stated = {unit: count for unit, count in vars(length).items() if count}
            timeline.sections = [stated | section for section in timeline.sections]
        case "section" if (
            is_sequence or re.search(_SECTION_NAME, clause.source, re.I) or clause.get_slot("from")
        ):
            timeline.sections.append(_parse_section(clause, len(timeline.sections) + 1))
        case "repeat" if timeline.sections and not position_text:
            count = int(find_factor(clause.source) or 2)
            if count * len(timeline.sections) > _MAX_SECTION_COUNT:
                raise UnmetError(f"That makes over {_MAX_SECTION_COUNT} sections, the maximum.")
            timeline.sections *= count
        case "add_hit" if not value and not clause.get_slot("new") and not clause.get_slot("part"):
            seconds_text = (
                re.sub(r"(\d)$", r"\1 seconds", position_text)
                if ":" not in position_text and "bar" not in position_text
                else position_text
            )
            if not (instants := parse_position(seconds_text, GENERIC_OUTLINE).instants):
                return not position_text and "hits" in controls  # "So I need an impact there"
            controls["hits"] = [*controls.get("hits", ()), *instants]
        case "end_button":
            controls["ending"] = "button"
        case "fade_out" if not value and (is_at_end or not position_text):
            controls["ending"] = "fade"
        case "ritardando" if not value and (
            is_at_end or re.search(rf"{_ENDING}|\bend|\brit", clause.source)
        ):
            controls["ending"] = "ritardando"
        case "ritardando" | "accelerando" if not position_text or "whole" in position_text:
            timeline.ramp_sign = 1 if clause.intent == "accelerando" else -1
            controls |= _parse_ramp(clause)
        case "build" if timeline.has_drop:
            pass  # A dance form has builds and drops, which one ramp would flatten.
        case "build" | "crescendo" if not re.search(r"(?i)verse|chorus|bridge", position_text):
            controls |= {"energy": LOW_ENERGY, "end_energy": HIGH_ENERGY}
        case "wind_down" if not position_text:
            controls |= {"energy": _WIND_DOWN_START_ENERGY, "end_energy": LOW_ENERGY}
        case "set_notes" if value:
            controls["melody"] = normalize_notes(value)
        case "set_lyrics" if value:
            controls["lyrics"] = find_lyrics(clause.source, value)
        case "half_time" | "double_time" if not position_text:
            controls["groove"] = clause.intent.replace("_", "-")
        case _:
            return False
    return True


def _parse_ramp(clause: Clause) -> dict[str, float]:
    values = [text for text in clause.get_slots("value") if not find_length(text)]
    texts = {
        "tempo": clause.get_slot("from") or "".join(values[-2:-1]),
        "end_tempo": "".join(values[-1:]),
    }
    return {
        name: parse_tempo(text)
        for name, text in texts.items()
        if parse_numbers(text) and text[0] not in "ABCDEFG|" and not find_length(text)
    }


def _parse_section(clause: Clause, number: int) -> dict[str, Any]:
    if (bare := re.search(_BARE_BAR_COUNT, clause.source)) and re.match(
        _SECTION_NAME, bare[1], re.I
    ):
        source = f"{clause.source[: bare.end()]} bars"
        clause = Clause(source, clause.intent, clause.confidence)
    named = re.search(_SECTION_NAME, clause.source, re.I)
    name = next(iter(clause.get_slots("name")), named[0] if named else "").lower()
    texts = [slot.text for name in ("value", "place") for slot in clause.slots if slot.name == name]
    lengths = [length for text in texts if (length := find_length(text))]
    text = clause.source
    for slot in reversed(clause.slots):
        if slot.name != "value" or slot.text[0].isdigit() or find_length(slot.text):
            text = f"{text[: slot.start]} , {text[slot.end :]}"
    # Within a section, a bare run of chords needs no word such as "chords", nor a tempo its unit.
    controls = parse_description(f"{re.sub(_ROUNDS, '', text)}, chords").controls
    section: dict[str, Any] = {"name": name or f"part {number}"}
    section |= {key: controls[key] for key in _SECTION_CONTROLS if key in controls}
    if controls.get("instruments") and not controls.get("fill_lineup"):
        section["instruments"] = controls["instruments"]
    if lengths:
        section.pop("bars", None)
        section.pop("seconds", None)
        section |= {
            key: value for key, value in vars(lengths[0]).items() if value and key != "beats"
        }
    section |= {name: tempo for name, tempo in _parse_ramp(clause).items() if tempo >= _MIN_TEMPO}
    if (
        "tempo" not in section
        and "end_tempo" in section
        and not re.search(r"\bto \d", clause.source)
    ):
        section["tempo"] = section.pop("end_tempo")
    if re.search(r"(?i)half[ -]?time", text):
        section["groove"] = "half-time"
    for words, energy in _SECTION_ENERGIES.items():
        if re.search(words, clause.source, re.I):
            section.setdefault("energy", energy)
    if not name and len(section) == 1:
        raise build_parse_error("a section", clause.text)
    return section


def _merge_timeline(
    controls: dict[str, Any], timeline: _Timeline, description: Description
) -> dict[str, Any]:
    controls |= timeline.controls
    if timeline.ramp_sign:
        slowest, fastest = StylePreset.merge_named(description.presets).tempo
        ratio = _RAMP_RATIO**-timeline.ramp_sign
        if "tempo" not in controls:
            end_tempo = controls.get("end_tempo")
            controls["tempo"] = round(end_tempo / ratio if end_tempo else (slowest + fastest) / 2)
        controls.setdefault("end_tempo", round(controls["tempo"] * ratio))
    if timeline.sections and not (timeline.is_song_named and _is_conventional(timeline.sections)):
        _promote_shared_controls(controls, timeline.sections)
        is_alone = len(timeline.sections) == 1 and not timeline.is_song_named
        form = controls.pop("form", "").split()
        controls["sections"] = (
            timeline.sections if is_alone else _complete_form(timeline.sections, form)
        )
        if all(section.keys() & {"bars", "seconds"} for section in controls["sections"]):
            controls.pop("bars", None)
            controls.pop("seconds", None)
    return controls


def _is_conventional(sections: Sequence[dict[str, Any]]) -> bool:
    """Test for a mention, such as "a big drop" or "a quiet intro", that a style's form meets."""
    if len(sections) > 1 or sections[0].keys() - {"name", "energy"}:
        return False
    name, energy = sections[0]["name"], sections[0].get("energy")
    is_peak = bool(re.search("chorus|drop|hook|climax", name))
    if energy is None:
        return is_peak or bool(re.search("verse|intro|outro", name))
    return is_peak == bool(energy == _SECTION_ENERGIES[_HIGH_ENERGY_WORDS])


def _promote_shared_controls(controls: dict[str, Any], sections: list[dict[str, Any]]) -> None:
    """Give the piece a key or a meter that only the first or the last section states."""
    for name in ("key", "meter"):
        stating_sections = [section for section in sections if name in section]
        if (
            name not in controls
            and len(stating_sections) == 1
            and stating_sections[0] in (sections[0], sections[-1])
        ):
            controls[name] = stating_sections[0].pop(name)


def _complete_form(sections: list[dict[str, Any]], form: Sequence[str]) -> list[dict[str, Any]]:
    """Fit `sections` into a song's form, if they only say something of some of its sections."""
    by_name = {section["name"]: section for section in sections}
    is_song = all(set(split_section_name(name)) & SECTION_KIND_BY_WORD.keys() for name in by_name)
    themes = by_name.keys() - set(FRAMING_KINDS)
    has_lengths = all(section.keys() & {"bars", "seconds"} for section in sections)
    is_only_named = all(len(section) == 1 for section in sections)
    is_complete = len(by_name) < len(sections) or (
        len(themes) > 1 and (has_lengths or "intro" in by_name or is_only_named)
    )
    if not is_song or (is_complete and not form):
        return sections
    names = list(form if len(form) > 1 else _DEFAULT_FORM)
    for name in by_name:
        if name in names:
            continue
        if name.startswith("pre"):
            names = [
                item
                for other in names
                for item in ([name, other] if other == "chorus" else [other])
            ]
        elif re.search(r"\b(?:last|final)\b", name) and "chorus" in names:
            names[len(names) - 1 - names[::-1].index("chorus")] = name
        else:
            names[-1:-1] = [name, "chorus"]
    return [by_name.get(name, {"name": name}) for name in names]
