"""Resolution of part names, and of the lines within a part, to indices."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from descant.errors import DescantError
from descant.score.drum_names import find_kit_piece, get_drum_names
from descant.score.edits.scope import Scope, get_parse_graph
from descant.score.edits.vocabulary import HANDS, ROLE_WORDS
from descant.score.hands import KEYBOARD_PROGRAMS, find_hands
from descant.score.instruments import (
    DRUM_KIT_PROGRAM,
    INSTRUMENT_ALIASES,
    INSTRUMENTS,
    find_instrument_alias,
    find_named_instruments,
    format_part_names,
)
from descant.score.lines import (
    ACCOMPANIMENT,
    KIT_LINES,
    LEFT_HAND,
    MELODY,
    RIGHT_HAND,
    compute_accompaniment_mask,
)
from descant.score.piece import Piece
from descant.utils.text import format_list, normalize_text

#: A part's index, and the line's name if the part has several.
type Line = tuple[int, str]

#: The hands that stand for a part's other lines, where one scope names both kinds.
_HANDS_BY_LINE = {MELODY: (RIGHT_HAND,), ACCOMPANIMENT: (LEFT_HAND,), "": HANDS}


def _normalize_name(name: str) -> str:
    return normalize_text(name).removeprefix("the ")


def _list_indices(flags: Iterable[bool]) -> list[int]:
    return [index for index, flag in enumerate(flags) if flag]


def resolve_parts(piece: Piece, names: Sequence[str]) -> list[int]:
    """Resolve each of `names` as a part's name, else its number, hand, role or instrument."""
    return sorted({index for name in names for index in _resolve_part(piece, name)})


def _resolve_part(piece: Piece, name: str) -> list[int]:
    word, roles = _normalize_name(name), get_parse_graph(piece).roles
    display_names = [normalize_text(display_name) for display_name in format_part_names(piece)]
    programs = [DRUM_KIT_PROGRAM if part.is_drum else part.program for part in piece.parts]
    alias = find_instrument_alias(word)
    members = INSTRUMENT_ALIASES.get(alias or "", ())
    family_programs = {program for item in members for program in INSTRUMENTS[item].family_programs}
    # A DAW saves no programs, so that every track has the piano's, and only its name tells.
    named_instruments = [find_named_instruments(part.name) for part in piece.parts]
    number = re.fullmatch(r"(?:part |track )?(\d{1,4})", word)
    candidates = (
        _list_indices(bool(word) and normalize_text(part.name) == word for part in piece.parts),
        _list_indices(display_name == word for display_name in display_names),
        [int(number[1]) - 1] if number and 0 < int(number[1]) <= len(piece.parts) else [],
        _find_hand_parts(piece, word),
        _list_indices(role in ROLE_WORDS.get(word, ()) for role in roles),
        _list_indices(
            program in family_programs and (bool(program) or not instruments)
            for program, instruments in zip(programs, named_instruments, strict=True)
        ),
        _list_indices(bool(instruments & set(members)) for instruments in named_instruments),
        _list_indices(program in family_programs for program in programs),
        _list_indices(word in display_name.split() for display_name in display_names),
        _list_indices(role == "melody" and alias == "vocal" for role in roles),
    )
    if indices := next(filter(None, candidates), None):
        return indices
    descriptions = [
        f"{index + 1}. {display_name} ({roles[index]})"
        for index, display_name in enumerate(format_part_names(piece))
    ]
    raise DescantError(f"There is no part {name!r}. The parts are {format_list(descriptions)}.")


def _find_hand_parts(piece: Piece, word: str) -> list[int]:
    """Find the parts that are the hand `word` of a keyboard that has a track for each."""
    if word not in HANDS:
        return []
    return [index for index, hand in find_hands(piece).items() if word == f"{hand} hand"]


def _find_hand_lines(piece: Piece, word: str) -> set[Line]:
    """Find the hand `word` in each keyboard on one track or, if there is none, in a solo part."""
    if word not in HANDS:
        return set()
    pitched = _list_indices(not part.is_drum for part in piece.parts)
    keyboards = [index for index in pitched if piece.parts[index].program in KEYBOARD_PROGRAMS]
    return {(index, word) for index in (pitched if len(pitched) == 1 else keyboards)}


def subtract_lines(lines: set[Line], removed: set[Line]) -> set[Line]:
    """Return `lines` without `removed`. A part of which either names a hand is split by hand."""
    split_indices = {index for index, name in lines | removed if name in HANDS}
    split_indices &= {index for index, _ in removed}

    def split_by_hand(items: set[Line]) -> set[Line]:
        return {
            (index, hand)
            for index, name in items
            for hand in (_HANDS_BY_LINE.get(name, [name]) if index in split_indices else [name])
        }

    return split_by_hand(lines) - split_by_hand(removed)


def restrict_to_lines(piece: Piece, scope: Scope, lines: set[Line]) -> Scope:
    """Return a scope with the time of `scope` and only `lines`."""
    part_indices = sorted({index for index, _ in lines})
    partial_indices = {
        index for index in part_indices if subtract_lines(_get_part_lines(piece, index), lines)
    }
    partial_lines = frozenset(line for line in lines if line[0] in partial_indices)
    return replace(scope, parts=tuple(part_indices), lines=partial_lines, note_ids=frozenset())


def _get_part_lines(piece: Piece, part_index: int) -> set[Line]:
    """Return a kit's drums, a melody and its own accompaniment, or else one unnamed line."""
    part, roles = piece.parts[part_index], get_parse_graph(piece).roles
    if part.is_drum:
        return {(part_index, line) for line in KIT_LINES}
    is_main_melody = roles[part_index] == "melody" and "melody" not in roles[:part_index]
    can_accompany = is_main_melody and "harmony" not in roles
    if can_accompany and compute_accompaniment_mask(part.notes, piece.ticks_per_quarter).any():
        return {(part_index, MELODY), (part_index, ACCOMPANIMENT)}
    return {(part_index, "")}


def resolve_lines(piece: Piece, names: Sequence[str]) -> set[Line]:
    """Resolve `names` like `resolve_parts`, but "hi-hat" or a piano's "melody" is one line."""
    if not names:
        return set()
    all_lines = {
        line for index in range(len(piece.parts)) for line in _get_part_lines(piece, index)
    }
    display_names = [normalize_text(display_name) for display_name in format_part_names(piece)]
    selected: set[Line] = set()
    for name in names:
        word = _normalize_name(name)
        is_part = word in display_names or _find_hand_parts(piece, word)
        if not is_part and (hand_lines := _find_hand_lines(piece, word)):
            selected |= hand_lines
            continue
        line_names = [] if is_part else _list_line_names(word)
        if lines := {line for line in all_lines if line[1] in line_names}:
            roles = get_parse_graph(piece).roles
            whole_indices = set(_list_indices(role in ROLE_WORDS.get(word, ()) for role in roles))
            whole_indices -= {index for index, _ in lines}
        else:
            whole_indices = set(_resolve_part(piece, name))
        selected |= lines | {line for line in all_lines if line[0] in whole_indices}
    return selected


def _list_line_names(word: str) -> list[str]:
    line_by_role = {"melody": MELODY, "harmony": ACCOMPANIMENT}
    names = [line_by_role[role] for role in ROLE_WORDS.get(word, ()) if role in line_by_role]
    if drum := find_kit_piece(word):
        names += get_drum_names(drum)
    return names
