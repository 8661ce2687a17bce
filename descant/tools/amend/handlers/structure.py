"""Operations that reorder, insert, drop or rename bars."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from descant.errors import DescantError
from descant.score.edits import operations, resizing
from descant.score.edits.scope import Scope, get_onset_bars, get_parse_graph
from descant.score.edits.sections import replace_section, split_sections
from descant.score.edits.splicing import EmptyBars, splice_bars, trim_leading_ticks
from descant.score.keyswitches import select_latching_keyswitches
from descant.score.piece import IntArray, Piece
from descant.tools.amend.edit_state import EditState, check_postcondition
from descant.tools.amend.lengths import check_duration_limit, resolve_spans
from descant.tools.amend.scope_resolution import format_scope, resolve_insertion_index
from descant.utils.text import format_count

#: A source bar's index, or None for an empty bar; and whether the operation put it there.
type BarOrder = list[tuple[int | None, bool]]


def _resolve_block(operation: operations.BaseOperation, state: EditState) -> Scope:
    """Resolve whole bars of every part."""
    scope = state.resolve_bars(operation)
    if not scope.has_every_part(state.piece):
        raise DescantError(
            f"{operation.op} applies to every part at once, not to "
            f"{format_scope(state.piece, scope)}; use copy or silence for one part."
        )
    if operation.op != "repeat" and scope.has_every_bar(state.piece):
        raise DescantError(f"Name the bars or section to {operation.op}; it cannot be all of them.")
    return scope


def _select_one_section(
    operation: operations.BaseOperation, state: EditState, scope: Scope
) -> Scope:
    """Narrow a scope that names several sections, such as "chorus", to the last of them."""
    if operation.section and not (operation.bars or operation.time):
        return replace(scope, spans=(resolve_spans(state.piece, operation)[-1],))
    return scope


def _count_bar_notes(piece: Piece, bar_count: int, excluded_pitches: IntArray) -> IntArray:
    notes = np.concatenate([part.notes for part in piece.parts])
    onsets = notes["start"][~np.isin(notes["pitch"], excluded_pitches)]
    return np.bincount(get_onset_bars(piece, onsets), minlength=bar_count)


def _apply_order(state: EditState, order: BarOrder) -> str:
    """Commit the bars in `order`, and return the location of those that were put there."""
    piece = state.piece
    check_duration_limit(piece, len(order) - len(piece.bars))
    spans = [EmptyBars(1) if bar is None else (bar, bar + 1) for bar, _ in order]
    new_scope = Scope.from_bars((index for index, (_, is_new) in enumerate(order) if is_new), ())
    after = state.commit(splice_bars(piece, spans), new_scope).after
    # Keyswitches are added at seams, so they are not counted.
    keyswitches = np.concatenate(
        [select_latching_keyswitches(part)["pitch"] for part in piece.parts]
    )
    old_counts = _count_bar_notes(piece, len(piece.bars), keyswitches)
    expected_counts = [0 if bar is None else old_counts[bar] for bar, _ in order]
    actual_counts = _count_bar_notes(after, len(order), keyswitches)
    check_postcondition(actual_counts.sum() == sum(expected_counts), "notes were lost or added")
    if order[-1][0] != len(piece.bars) - 1:
        state.has_ending = state.has_ending and resizing.has_closing_chord(after)
    return format_scope(after, new_scope, include_parts=False) if new_scope.spans else ""


def _insert_into_order(order: BarOrder, index: int, bars: Sequence[int | None]) -> None:
    """Insert `bars`, in place, before the first original bar whose index is at least `index`."""
    position = sum(bar is not None and bar < index and not is_new for bar, is_new in order)
    order[position:position] = [(bar, True) for bar in bars]


def repeat_bars(operation: operations.Repeat, state: EditState) -> str:
    piece = state.piece
    scope = _select_one_section(
        operation, state, state.require_notes(_resolve_block(operation, state))
    )
    order: BarOrder = [(bar, False) for bar in range(len(piece.bars))]
    if operation.after or operation.before:
        index = resolve_insertion_index(piece, operation.after, operation.before)
        _insert_into_order(order, index, scope.bars * operation.times)
    else:
        for start_bar, end_bar in reversed(scope.spans):
            _insert_into_order(order, end_bar, [*range(start_bar, end_bar)] * operation.times)
    location = _apply_order(state, order)
    return f"repeated {format_scope(piece, scope, False)} as {location}"


def move_bars(operation: operations.Move, state: EditState) -> str:
    piece = state.piece
    scope = _select_one_section(operation, state, _resolve_block(operation, state))
    if not (operation.after or operation.before):
        raise DescantError(
            "Say where it should go: after or before which section or bar, or 'start' or 'end'."
        )
    moved_bars = set(scope.bars)
    order: BarOrder = [(bar, False) for bar in range(len(piece.bars)) if bar not in moved_bars]
    index = resolve_insertion_index(piece, operation.after, operation.before)
    _insert_into_order(order, index, scope.bars)
    return f"moved {format_scope(piece, scope, False)} to {_apply_order(state, order)}"


def drop_bars(operation: operations.Drop, state: EditState) -> str:
    piece, scope = state.piece, _resolve_block(operation, state)
    dropped_bars = set(scope.bars)
    _apply_order(state, [(bar, False) for bar in range(len(piece.bars)) if bar not in dropped_bars])
    return f"dropped {format_scope(piece, scope, False)}"


def swap_bars(operation: operations.Swap, state: EditState) -> str:
    piece = state.piece
    other = operations.Selection(bars=operation.from_bars, section=operation.from_section)
    _resolve_block(operation, state)
    spans = [resolve_spans(piece, selection) for selection in (operation, other)]
    if len(spans[0]) != len(spans[1]):  # "the verse and the bridge": take the nearest of each
        pairs = [
            min(
                ((first, second) for first in spans[0] for second in spans[1]),
                key=lambda pair: abs(pair[0][0] - pair[1][0]),
            )
        ]
    else:
        pairs = list(zip(*spans, strict=True))
    replacements = dict(pairs) | {second: first for first, second in pairs}
    bars = [bar for span in replacements for bar in range(*span)]
    if len(set(bars)) < len(bars) or len(replacements) < 2 * len(pairs):
        raise DescantError("The two ranges of bars to swap overlap; they must be separate.")
    order: BarOrder = [(bar, False) for bar in range(len(piece.bars))]
    for start_bar, end_bar in sorted(replacements, reverse=True):
        order[start_bar:end_bar] = [(bar, True) for bar in range(*replacements[start_bar, end_bar])]
    _apply_order(state, order)
    first, second = (
        format_scope(piece, Scope(side, ()), False) for side in zip(*pairs, strict=True)
    )
    return f"swapped {first} with {second}"


def insert_bars(operation: operations.InsertBars, state: EditState) -> str:
    piece = state.piece
    if operation.after or operation.before:
        index = resolve_insertion_index(piece, operation.after, operation.before)
    elif operation.bars or operation.section or operation.time:
        index = state.resolve_bars(operation).spans[0][0]
    else:
        raise DescantError("insert_bars needs after or before: a section, a bar number or 'start'.")
    if index == len(piece.bars):
        raise DescantError(
            "A piece ends with its last note, so empty bars cannot follow it; music_continue adds "
            "composed ones."
        )
    order: BarOrder = [(bar, False) for bar in range(len(piece.bars))]
    _insert_into_order(order, index, [None] * operation.length)
    location = _apply_order(state, order)
    return f"inserted {format_count(operation.length, 'empty bar')} as {location}"


def trim_silence(operation: operations.TrimSilence, state: EditState) -> str:
    piece = state.piece
    old_seconds = float(piece.convert_to_seconds(_get_first_onset(piece)))
    first_bar = int(get_onset_bars(piece, _get_first_onset(piece)))
    edited = splice_bars(piece, [(first_bar, len(piece.bars))]) if first_bar else piece
    edited = trim_leading_ticks(edited, _get_first_onset(edited))
    after = state.commit(edited, Scope(((0, 1),), ())).after
    new_seconds = float(after.convert_to_seconds(_get_first_onset(after)))
    check_postcondition(2 * _get_first_onset(after) < after.ticks_per_quarter, "silence remains")
    return f"trimmed {old_seconds - new_seconds:.1f} seconds of silence from the start"


def _get_first_onset(piece: Piece) -> int:
    return min(int(part.notes["start"].min(initial=piece.end_tick)) for part in piece.parts)


def rename_section(operation: operations.RenameSection, state: EditState) -> str:
    piece, scope = state.piece, state.resolve_bars(operation)
    if not (operation.section or operation.bars or operation.time):
        raise DescantError("rename_section needs the section or the bars to rename.")
    name = " ".join(operation.name.split())
    edited = split_sections(piece, {edge for span in scope.spans for edge in span})
    old_sections = [
        section for section in get_parse_graph(edited).sections if section.start_bar in scope.bars
    ]
    for section in old_sections:
        edited = replace_section(edited, section, replace(section, name=name))
    change = state.commit(edited, scope)
    names = {
        section.name
        for section in get_parse_graph(change.after).sections
        if section.start_bar in scope.bars
    }
    check_postcondition(names == {name}, "the section kept its name")
    return f"renamed the {old_sections[0].name} in {change.format_scope(False)} to {name}"
