"""Compilers for the intents that change who plays, and what pattern or style they play."""

import re

from descant.nlu.amounts import normalize_slot
from descant.nlu.description import parse_description
from descant.nlu.edits.edit import Compiler, Edit
from descant.nlu.edits.structure import compile_drop, find_kept_bars
from descant.nlu.errors import UnmetError, build_parse_error
from descant.nlu.intents import PATTERNS
from descant.nlu.position_parser import parse_position
from descant.nlu.positions import Position, resolve_bar_spans
from descant.score.edits.operations import Operation
from descant.score.edits.vocabulary import ROLE_WORDS
from descant.score.instruments import INSTRUMENT_ALIASES, INSTRUMENTS, find_instrument_alias

_DEFAULT_PATTERN_PARTS = {
    "root_eighths": "bass",
    "walking": "bass",
    "solo": "melody",
    "strum": "guitar",
}
_COMPARATIVE_STYLES = r"\b(jazz|rock|funk|blues|folk|punk|disco|metal)(?:ier|y|-?ish)\b"
_CHANGED_ASPECT = r"(?:new|different|other) (?:rhythm|pitches)"
_PREPOSITION = r"(?i)(?:in|for|during|on)\b"
#: How many bars "later" or "earlier" moves an entry.
_ENTRY_SHIFT_BAR_COUNT = 4


def _compile_removal(edit: Edit) -> list[Operation]:
    if not edit.parts:
        if edit.position.note:
            return [edit.build("silence", parts=["melody"])]
        if edit.clause.get_slot("keep") and not find_kept_bars(edit):
            return _compile_keep_only(edit)
        if re.match(_PREPOSITION, edit.clause.get_slot("place")):  # It names bars to remove from.
            raise build_parse_error("the instrument", "")
        return compile_drop(edit)
    position = edit.position
    # "Remove the drums from the chorus" names the chorus, and not all that follows it.
    if match := re.fullmatch(
        r"(?i)from ((?:(?! on\b| onward| to | until ).)+)", edit.clause.get_slot("place")
    ):
        named = parse_position(match[1], edit.outline)
        position = named if not named.instants and not (named.bars or "").isdigit() else position
    return [edit.build("silence", position)]


def _compile_silence(edit: Edit) -> list[Operation]:
    if not edit.position and not edit.parts:
        raise build_parse_error("where the silence goes", "")
    position = edit.position
    if (
        position.beats
        and re.fullmatch(r"[\d.]+", position.beats)
        and re.search(r"(?i)\bstop|cut|drop|from", edit.clause.source)
    ):
        position = Position(position.bars, position.section, beats=f"{position.beats}-end")
    return [edit.build("silence", position)]


def _compile_keep_only(edit: Edit) -> list[Operation]:
    if not (edit.parts or edit.position) and find_kept_bars(edit):
        return compile_drop(edit)
    keep = [*edit.keep, *edit.parts]
    if not keep:
        raise build_parse_error("the instruments to keep", "")
    played_bars = edit.outline.find_played_bars(keep)
    operations = [edit.build("silence", parts=[], keep=keep)]
    first, last = edit.bar_span
    if played_bars is not None and played_bars.isdisjoint(range(first, last + 1)):
        operations.insert(0, edit.build("back", instruments=keep, parts=[], keep=[]))
    return operations


def _find_entry_bar(edit: Edit, played_bars: frozenset[int]) -> int:
    text = normalize_slot(edit.clause.get_slot("place"))
    if text in ("later", "earlier", "sooner"):
        shift = _ENTRY_SHIFT_BAR_COUNT if text == "later" else -_ENTRY_SHIFT_BAR_COUNT
        return max(min(played_bars, default=1) + shift, 1)
    if not text:
        raise build_parse_error("a bar, a section or a time", "")
    position = parse_position(re.sub(r"^(?:until|till|to|from|before) ", "", text), edit.outline)
    if position.instants:
        return edit.outline.get_nearest_bar(position.instants[0])
    return resolve_bar_spans(position, edit.outline)[0][0]


def _compile_entry(edit: Edit) -> list[Operation]:
    names = edit.parts or edit.read_instruments() or edit.require_parts()
    played_bars = edit.outline.find_played_bars(names)
    entry_bar = _find_entry_bar(edit, played_bars or frozenset())
    if played_bars is None:
        last = re.search(r"\d ?(?:-|to|through) ?(?:bar )?(\d+)$", edit.clause.get_slot("place"))
        position = Position(bars=f"{entry_bar}-{last[1] if last else 'end'}")
        return [edit.build("add_part", position, instruments=names, parts=[])]
    operations = []
    if min(played_bars, default=entry_bar) < entry_bar:
        operations.append(edit.build("silence", Position(bars=f"1-{entry_bar - 1}"), parts=names))
    if entry_bar not in played_bars:
        next_bar = min(
            (bar for bar in played_bars if bar > entry_bar), default=edit.outline.bar_count + 1
        )
        rest = Position(bars=f"{entry_bar}-{next_bar - 1}")
        operations.append(edit.build("back", rest, instruments=names, parts=[]))
    if not operations:
        raise UnmetError(f"That part already comes in there, at bar {entry_bar}.")
    return operations


def _compile_exit(edit: Edit) -> list[Operation]:
    position = edit.position
    if position.instants:
        position = Position(bars=f"{edit.outline.get_nearest_bar(position.instants[0])}-end")
    elif (position.bars or "").isdigit():
        position = Position(bars=f"{position.bars}-end")
    return [edit.build("silence", position, parts=edit.require_parts())]


def _compile_only_in(edit: Edit) -> list[Operation]:
    if not edit.position:
        raise build_parse_error("where it should play", "")
    if not all(map(edit.has_part, edit.require_parts())):
        return [edit.build("add_part", instruments=edit.parts, parts=[])]
    retained = [
        f"bars {first}-{last}" for first, last in resolve_bar_spans(edit.position, edit.outline)
    ]
    return [edit.build("silence", Position(), keep=retained)]


def _compile_addition(edit: Edit) -> list[Operation]:
    instruments = edit.read_instruments() or edit.require_parts()
    position = edit.position
    if position.instants or (
        (position.bars or "").isdigit() and re.match("(?i)at ", edit.clause.get_slot("place"))
    ):
        position = Position(bars=f"{edit.bar_span[0]}-end")
    return [edit.build("add_part", position, instruments=instruments, parts=[])]


def _compile_return(edit: Edit) -> list[Operation]:
    names = edit.parts or edit.read_instruments() or edit.require_parts()
    op = "back" if all(map(edit.has_part, names)) else "add_part"
    return [edit.build(op, instruments=names, parts=[])]


def _compile_accompaniment(edit: Edit) -> list[Operation]:
    text = edit.read_slot("value") or None
    return [edit.build("accompany", instruments=edit.read_instruments(), text=text, parts=[])]


def _compile_replacement(edit: Edit) -> list[Operation]:
    instruments = edit.read_instruments()
    if len(instruments) == 2 and not edit.clause.get_slot("part"):  # Both were tagged as new.
        is_reversed = re.search(
            r"(?i)instead of|rather than|in place of|\bnot\b", edit.clause.source
        )
        old, new = reversed(instruments) if is_reversed else instruments
        if edit.has_part(old):
            edit.parts, instruments = [old], [new]
    if not instruments and len(edit.parts) == 2 and not edit.has_part(edit.parts[1]):
        instruments = [edit.parts.pop()]
    if not instruments and len(edit.parts) == 2 and edit.parts[1] in ROLE_WORDS:
        instruments = [edit.parts.pop(0)]  # "Have the guitar play the melody"
    if not instruments:
        raise build_parse_error("the new instrument", "")
    return [edit.build("set_instrument", instruments=instruments, parts=edit.parts or ["melody"])]


def _compile_arrangement(edit: Edit) -> list[Operation]:
    """Give the melody to the first player, and replace the band with the others."""
    names = [find_instrument_alias(name) or name for name in edit.read_instruments()]
    players = [player for name in names for player in INSTRUMENT_ALIASES.get(name, [name])]
    if not players:
        raise build_parse_error("the instruments", "")
    if len(players) == 1 and players[0] in INSTRUMENTS and INSTRUMENTS[players[0]].kind == "chords":
        players *= 2
    without = ["backing"] if len(players) > 1 and edit.has_part("backing") else []
    return [edit.build("set_instrument", instruments=players, without=without, parts=["melody"])]


def _compile_role(edit: Edit) -> list[Operation]:
    text = edit.require_slot("value", "the role").lower().replace("percussion", "drums")
    if text not in ROLE_WORDS:
        raise build_parse_error("a role", text)
    return [edit.build("set_role", role=ROLE_WORDS[text][0], parts=edit.require_parts())]


def _compile_pattern(edit: Edit) -> list[Operation]:
    intent = edit.clause.intent
    # In "held pad chords", "pad" is the pattern and no part.
    edit.parts = [name for name in edit.parts if name != intent or edit.has_part(name)]
    parts = edit.parts or edit.read_instruments() or [_DEFAULT_PATTERN_PARTS.get(intent, "harmony")]
    missing = [name for name in parts if find_instrument_alias(name) and not edit.has_part(name)]
    if intent == "solo":
        has_bridge = "bridge" in edit.outline.section_names
        position = edit.position or parse_position(
            "bridge" if has_bridge else "middle", edit.outline
        )
        return [
            edit.build(
                "set_pattern",
                position,
                pattern=intent,
                instruments=missing,
                parts=[] if missing else parts,
            )
        ]
    operations = [edit.build("set_pattern", pattern=intent.replace("_", " "), parts=parts)]
    if missing and (edit.clause.get_slot("new") or intent == "walking"):
        operations.insert(0, edit.build("add_part", instruments=missing, parts=[]))
    return operations


def _compile_groove(edit: Edit) -> list[Operation]:
    if edit.clause.intent == "set_groove":
        return [edit.build("set_groove", groove=edit.require_slot("value", "the groove").lower())]
    return [edit.build("set_groove", groove=edit.clause.intent.replace("_", "-"))]


def _compile_style(edit: Edit) -> list[Operation]:
    text = edit.read_slot("value") or edit.clause.text
    style = re.sub(_COMPARATIVE_STYLES, r"\1", text, flags=re.I).replace("danceable", "dance")
    for candidate in (style, f"in the style of {style}"):
        description = parse_description(candidate)
        if description.tags or description.presets or description.artists:
            return [edit.build("rewrite", text=candidate)]
    raise UnmetError(f"I do not know the style “{text}”.")


def _compile_rewrite(edit: Edit) -> list[Operation]:
    text = edit.read_slot("value").lower()
    if match := re.search(_CHANGED_ASPECT, edit.clause.source.lower()):
        text = match[0]
    only = "rhythm" if "rhythm" in text else "pitch" if re.search("pitch|notes", text) else None
    if not only and re.search(r"\d", text):
        raise build_parse_error("something to rewrite", text)
    for retained, changed in (("rhythm", "pitch"), ("pitch", "rhythm")):
        only = changed if retained in edit.keep else only
    keep = [name for name in edit.keep if name not in ("rhythm", "pitch", *edit.parts)]
    return [edit.build("rewrite", temperature=edit.amount, only=only, keep=keep)]


COMPILERS: dict[str, Compiler] = {
    "remove": _compile_removal,
    "silence": _compile_silence,
    "keep_only": _compile_keep_only,
    "enter": _compile_entry,
    "exit": _compile_exit,
    "only_in": _compile_only_in,
    "add_part": _compile_addition,
    "bring_back": _compile_return,
    "accompany": _compile_accompaniment,
    "set_instrument": _compile_replacement,
    "arrange": _compile_arrangement,
    "set_role": _compile_role,
    **dict.fromkeys(PATTERNS, _compile_pattern),
    **dict.fromkeys(("half_time", "double_time", "set_groove"), _compile_groove),
    "restyle": _compile_style,
    "my_taste": lambda edit: [edit.build("my_taste")],
    "rewrite": _compile_rewrite,
    "mute": lambda edit: [
        edit.build("silence" if edit.position else "mute", parts=edit.require_parts())
    ],
    "unmute": lambda edit: [edit.build("unmute")],
}
