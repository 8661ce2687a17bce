"""Compilers for the intents that change notes, chords and keys."""

import re
from dataclasses import replace
from typing import Any

from descant.errors import DescantError
from descant.nlu.amounts import find_scale_steps, find_semitones, is_downward, parse_length
from descant.nlu.edits.edit import Compiler, Edit
from descant.nlu.errors import UnmetError, build_parse_error
from descant.nlu.harmony import KEY, parse_harmony
from descant.nlu.literals import normalize_chart, normalize_notes, parse_pitches
from descant.nlu.part_names import parse_part_names
from descant.nlu.position_parser import PositionParser, parse_destination, parse_position
from descant.nlu.positions import Position
from descant.nlu.scanner import TextScanner
from descant.nlu.spelling import correct_spelling
from descant.score.edits.operations import Operation
from descant.score.theory import Key

#: An interval that is unmistakable even if the model tags only some of it.
_INTERVAL_PHRASE = (
    r"\b8v[ab]\b|(?:[+-]?\b\d+ |\b(?:an?|one|two|three|four|five|six|seven) )(?:whole |half "
    r"|full )?"
    r"(?:semi-?tones?|tones?|steps?|octaves?)\b(?: and a half)?"
)
_NOTE_BEATS = {
    "whole note|semibreve": 4, "half note|minim": 2, "quarter|crotchet": 1,
    "sixteenth|16th|semiquaver": 0.25, "eighth|8th|quaver": 0.5,
}  # fmt: skip
_NOTE_LENGTH_SUFFIX = r"(?i),? (?:as|in|all|whole|half|quarter|eighth|crotchet|quaver|minim).*"
_FLOOR_WORDS = r"(?i)\b(?:lowest|bottom|down to|at least)\b"
_CEILING_WORDS = r"(?i)\b(?:highest|top|up to|cap|max|at most)\b"
_RELATIVE_MINOR_SEMITONES = 9
_DEFAULT_MODULATION_SEMITONES = 2


def _compile_transposition(edit: Edit) -> list[Operation]:
    stated = re.search(_INTERVAL_PHRASE, edit.clause.source, re.I)
    text = edit.read_slot("value")
    if stated and stated[0] not in text:
        text, edit.has_untagged_value = stated[0], True
    if not text:
        return [edit.build(edit.clause.intent, amount=edit.amount)]
    if (semitones := find_semitones(text)) is None:
        raise build_parse_error("an interval", text)
    is_lower = is_downward(text) or (edit.clause.intent == "lower" and "+" not in text)
    return [edit.build("transpose", semitones=-semitones if is_lower else semitones)]


def _find_key(text: str, edit: Edit) -> str | None:
    if "relative" in text.lower():
        key = edit.outline.key
        shift = -_RELATIVE_MINOR_SEMITONES if key.is_minor else _RELATIVE_MINOR_SEMITONES
        return str(Key.from_tonic((key.tonic + shift) % 12, not key.is_minor))
    name = re.sub(
        r"(?i)^(?:(?:up|down|in|to|into|the|key|of) )+", "", correct_spelling(text)
    ).strip(" .,")
    try:
        return str(Key.parse(name))
    except DescantError:
        key_name: str | None = parse_harmony(TextScanner(f"in {name}")).get("key")
        return key_name


def _compile_set_key(edit: Edit) -> list[Operation]:
    if edit.source_piece:
        edit.read_slot("from")
        return [edit.build("set_key", key=str(edit.source_piece.outline.key), parts=[])]
    text = edit.read_value("the key", "key")
    if not (key := _find_key(text, edit)):
        raise build_parse_error("a key", text)
    return [edit.build("set_key", key=key, parts=[])]


def _compile_mode(edit: Edit) -> list[Operation]:
    if re.search(KEY, edit.clause.get_slot("value"), re.I):
        return _compile_set_key(edit)
    return [edit.build(edit.clause.intent, amount=edit.amount)]


def _compile_modulation(edit: Edit) -> list[Operation]:
    text = edit.read_slot("value")
    position = edit.position
    if not position:
        has_chorus = "chorus" in edit.outline.section_names
        position = Position(section="last chorus") if has_chorus else Position(bars="second half")
    elif position.instants or (position.bars or "").isdigit():
        position = Position(bars=f"{edit.bar_span[0]}-end")
    if key := _find_key(text, edit):
        return [edit.build("modulate", position, key=key)]
    semitones = find_semitones(text) or _DEFAULT_MODULATION_SEMITONES
    if find_semitones(text) is None and re.search(r"(?i)\d|\b(?:to|into|by)\b", text):
        raise build_parse_error("a key or an interval", text)
    return [
        edit.build("modulate", position, semitones=-semitones if is_downward(text) else semitones)
    ]


def _compile_set_chords(edit: Edit) -> list[Operation]:
    untagged = re.search(r"\b[A-G][#b]?(?:m|7|sus|dim)\w*\W*$", edit.clause.source)
    text = edit.read_slot("value") or (untagged[0] if untagged else "")
    chart = normalize_chart(text or edit.require_slot("value", "the chords"))
    return [edit.build("set_chords", chords=chart, parts=[])]


def _find_note_beats(text: str) -> float | None:
    lengths = (beats for words, beats in _NOTE_BEATS.items() if re.search(words, text, re.I))
    return next(lengths, None)


def _compile_note_move(edit: Edit) -> list[Operation]:
    values: dict[str, Any] = {"parts": edit.parts or ["melody"]}
    if text := edit.read_slot("to"):
        target = parse_position(text, edit.outline)
        values |= {"to_beat": target.beats and target.beats.removesuffix("-end")}
        values |= {"to_bar": target.bars}
    if text := edit.read_slot("value"):
        values["duration"] = _find_note_beats(text) or parse_length(text).beats
    return [edit.build("move_note", **values)]


def _compile_set_notes(edit: Edit) -> list[Operation]:
    text = re.sub(_NOTE_LENGTH_SUFFIX, "", edit.require_slot("value", "the notes"))
    if re.search(r"\b[A-G][#b]?(?:m|sus|dim)", text):
        return [edit.build("set_chords", chords=normalize_chart(text), parts=[])]
    notes: str | list[dict[str, object]] = normalize_notes(text)
    if beats := _find_note_beats(edit.clause.source):
        notes = [{"pitch": pitch, "duration": beats} for pitch in parse_pitches(text)]
    return [edit.build("set_notes", notes=notes, parts=edit.parts or ["melody"])]


def _compile_single_note(edit: Edit) -> list[Operation]:
    text = edit.require_slot("value", "the note")
    if len(pitches := parse_pitches(text)) != 1:
        raise build_parse_error("a note such as F#4", text)
    position = edit.position
    edge = re.fullmatch(r"(?i)(end|finish)|start|begin", edit.clause.get_slot("place"))
    if edge and edit.clause.intent == "set_pitch":  # "End the violin on a C"
        position = Position(note="last" if edge[1] else "1")
    parts = edit.parts or ["melody"]
    return [edit.build(edit.clause.intent, position, pitch=pitches[0], parts=parts)]


def _compile_range(edit: Edit) -> list[Operation]:
    text = edit.require_slot("value", "the range")
    pitches = [pitch for pitch in parse_pitches(text) if pitch[-1].isdigit()]
    if len(pitches) not in (1, 2):
        raise build_parse_error("a range such as A3 to D5", text)
    pitches.sort(key=lambda pitch: (pitch[-1], "CDEFGAB".index(pitch[0])))
    bounds = dict(zip(("low", "high"), pitches, strict=False))
    if len(pitches) == 1:
        is_negated = re.search(r"(?i)n't\b|\b(?:no|not|never|nothing|dont)\b", edit.clause.source)
        source = edit.clause.source
        is_ceiling = re.search(_CEILING_WORDS, source) or (
            not re.search(_FLOOR_WORDS, source) and is_downward(text) != bool(is_negated)
        )
        bounds = {"high" if is_ceiling else "low": pitches[0]}
    return [edit.build("limit_range", parts=edit.parts or ["melody"], **bounds)]  # type: ignore[arg-type]


def _compile_doubling(edit: Edit) -> list[Operation]:
    text = edit.read_slot("value")
    instruments = edit.read_instruments()
    is_harmony = "harmon" in edit.clause.source.lower()
    default_interval = 3 if is_harmony else 1 if instruments else 8
    size = abs(find_scale_steps(text or edit.clause.untagged_text) or default_interval)
    is_below = re.search(
        r"(?i)\b(?:down|below|lower|under\w*|beneath|sub)\b", f"{text} {edit.clause.untagged_text}"
    )
    interval = -size if is_below and size > 1 else size
    parts = edit.parts or ["melody"]
    return [edit.build("double", interval=interval, instruments=instruments, parts=parts)]


def _compile_copy(edit: Edit) -> list[Operation]:
    text = edit.read_slot("from")
    if edit.source_piece:
        parts = edit.parts or ["melody"]
        if not edit.parts and not re.search(r"(?i)tune|theme|hook", edit.clause.source):
            raise build_parse_error("the part to copy", "")
        return [edit.build("copy", from_piece=edit.source_piece.piece_id, parts=parts)]
    if edit.clause.get_slot("piece"):
        raise UnmetError("I can copy from another piece only in a chat that has it.")
    if "duplicate" in edit.clause.source.lower() and len(edit.clause.slots) == 1:
        return [edit.build("repeat", edit.position or parse_position(text, edit.outline))]
    if not text:
        raise build_parse_error("what to copy from", "")
    # In "the second verse like the first", the source has the target's noun.
    if match := re.fullmatch(r"(?i)(?:the )?(first|second|third|last|other)(?: one)?", text):
        noun = re.sub(r" \d$", "", edit.position.section or "").split()[-1:]
        text = " ".join([match[1].lower().replace("other", "first"), *noun])
    source = PositionParser(edit.outline).parse(text)
    if source is None:
        from_parts = parse_part_names(text, edit.outline.part_names)
        return [edit.build("copy", from_parts=from_parts, parts=edit.require_parts())]
    edge = re.search(
        r"(?i)\b(?:to|at) the (?:very )?(?:end|start|beginning)\W*$", edit.clause.source
    )
    if destination := edit.read_slot("to") or (edge[0] if edge else ""):
        return [edit.build("repeat", source, **parse_destination(destination, edit.outline))]
    if not edit.position:
        raise build_parse_error("where to copy it to", "")
    target = edit.position
    if target.bars and target.bars.isdigit() and source.bars:  # "Copy bars 1-4 to bar 9"
        first, last = replace(edit, position=source).bar_span
        target = Position(bars=f"{target.bars}-{int(target.bars) + last - first}")
    return [edit.build("copy", target, from_bars=source.bars, from_section=source.section)]


def _compile_swap(edit: Edit) -> list[Operation]:
    if re.search(r"(?i)\bhalves\b", edit.clause.source):
        first, last = edit.bar_span
        middle = (first + last + 1) // 2
        first_half = Position(bars=f"{first}-{middle - 1}")
        return [edit.build("swap", first_half, from_bars=f"{middle}-{last}")]
    source = parse_position(edit.require_slot("from", "the two passages to swap"), edit.outline)
    return [edit.build("swap", from_bars=source.bars, from_section=source.section)]


COMPILERS: dict[str, Compiler] = {
    "higher": _compile_transposition,
    "lower": _compile_transposition,
    "set_key": _compile_set_key,
    "major": _compile_mode,
    "minor": _compile_mode,
    "modulate": _compile_modulation,
    "set_chords": _compile_set_chords,
    "reharmonize": lambda edit: [edit.build("reharmonize", parts=[])],
    "set_notes": _compile_set_notes,
    "set_pitch": _compile_single_note,
    "add_note": _compile_single_note,
    "move_note": _compile_note_move,
    "reverse_notes": lambda edit: [edit.build("reverse_notes", parts=edit.parts or ["melody"])],
    "limit_range": _compile_range,
    "double": _compile_doubling,
    "copy": _compile_copy,
    "swap": _compile_swap,
}
