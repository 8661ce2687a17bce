"""Operations that change a piece's length or its ending."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from descant.errors import DescantError
from descant.score import events as midi_events
from descant.score.edits import endings, operations, resizing
from descant.score.edits.extension import compute_steady_tempo
from descant.score.edits.parts import canonicalize_piece
from descant.score.edits.scope import Scope, get_parse_graph
from descant.score.edits.splicing import splice_bars
from descant.score.edits.tempo_map import get_tempos_at
from descant.score.graph import PHRASE_BARS
from descant.score.piece import Piece
from descant.tools.amend.edit_state import EditState, check_postcondition
from descant.tools.amend.lengths import check_duration_limit, resolve_spans
from descant.tools.amend.scope_resolution import format_scope, format_seconds
from descant.utils.text import format_count

_SECONDS_TOLERANCE = 1e-6
_GRADUAL_ENDINGS = ("fade", "ritardando")
_MAX_FADED_EXPRESSION = 16


def resize_to_length(operation: operations.Resize, state: EditState) -> str:
    if operation.length:
        return resize_scope(operation, state, lambda _: operation.length or 0)
    piece, scope, seconds = state.piece, state.resolve_bars(operation), operation.seconds or 0
    if not scope.has_every_bar(piece):
        bar_count = convert_added_seconds(piece, scope.spans[0][1] - 1, seconds)
        return resize_scope(operation, state, lambda _: max(bar_count, 1))
    line_seconds = piece.convert_to_seconds(piece.bars.line_ticks)
    if seconds <= line_seconds[-1]:
        bar_count = int(np.abs(line_seconds - seconds).argmin())
    else:
        reference_bar = _choose_extension_index(state) - 1
        added_seconds = seconds - line_seconds[-1]
        bar_count = len(piece.bars) + convert_added_seconds(piece, reference_bar, added_seconds)
    return resize_scope(operation, state, lambda _: max(bar_count - piece.bars.has_pickup, 1))


def convert_added_seconds(piece: Piece, reference_bar: int, seconds: float) -> int:
    """Return the number of bars like `reference_bar` that last closest to `seconds`."""
    beats_per_bar = float(piece.bars.meters[reference_bar].beats_per_bar)
    return round(seconds * compute_steady_tempo(piece, reference_bar) / 60 / beats_per_bar)


def resize_scope(
    operation: operations.BaseOperation, state: EditState, compute_length: Callable[[int], int]
) -> str:
    """Resize the piece or each span in scope to `compute_length(its bar count)` bars."""
    piece, scope = state.piece, state.resolve_bars(operation)
    if scope.has_every_bar(piece):
        return _resize_piece(state, compute_length(len(piece.bars) - piece.bars.has_pickup))
    edited, bar_counts = piece, []
    spans = resolve_spans(piece, operation)
    for start_bar, end_bar in reversed(spans):
        bar_counts.append(bar_count := compute_length(end_bar - start_bar))
        check_duration_limit(edited, bar_count - (end_bar - start_bar))
        edited = resizing.resize_span(edited, start_bar, end_bar, bar_count, state.has_ending)
    expected_count = len(piece.bars) + sum(bar_counts) - sum(end - start for start, end in spans)
    actual_count = len(state.commit(edited, scope).after.bars)
    if spans[-1][1] < len(
        piece.bars
    ):  # otherwise the last bar may lose a note that was held into it
        check_postcondition(actual_count == expected_count, f"the piece has {actual_count} bars")
    subject = format_scope(piece, scope, include_parts=False)
    if operation.section:
        subject = f"{'each' if len(spans) > 1 else 'the'} {operation.section}"
    lengths = " and ".join(map(str, sorted(set(bar_counts))))
    return f"made {subject} {lengths} {'bar' if lengths == '1' else 'bars'} long"


def _resize_piece(state: EditState, bar_count: int) -> str:
    piece = state.piece
    old_count = len(piece.bars) - piece.bars.has_pickup
    if bar_count == old_count:
        raise DescantError(f"The piece has {format_count(old_count, 'bar')} already.")
    if bar_count > old_count:
        insert_composed_bars(state, bar_count - old_count, None, _choose_extension_index(state))
    else:
        ending_count = min(PHRASE_BARS, bar_count // 2) if state.has_ending else 0
        head = (0, bar_count - ending_count + piece.bars.has_pickup)
        edited = _splice_with_ending(
            piece, [head, (len(piece.bars) - ending_count, len(piece.bars))]
        )
        state.commit(edited, Scope.from_piece(edited))
    actual = format_count(len(state.piece.bars) - state.piece.bars.has_pickup, "bar")
    return f"{'extended' if bar_count > old_count else 'cut'} it to {actual}"


def _splice_with_ending(piece: Piece, spans: list[tuple[int, int]]) -> Piece:
    """Splice `spans`, and apply any fade or ritardando of `piece` to the new last bars."""
    ending = resizing.detect_ending(piece)
    spliced = canonicalize_piece(splice_bars(endings.remove_gradual_ending(piece), spans))
    return endings.set_ending(spliced, ending) if ending in _GRADUAL_ENDINGS else spliced


def _choose_extension_index(state: EditState) -> int:
    """Return where new bars go: before a composed piece's outro, or else at the end."""
    last_section = get_parse_graph(state.piece).sections[-1]
    has_outro = state.has_ending and last_section.kind == "outro" and last_section.start_bar > 0
    return last_section.start_bar if has_outro else len(state.piece.bars)


def insert_composed_bars(state: EditState, bar_count: int, name: str | None, index: int) -> None:
    """Compose `bar_count` bars before the bar `index`. At the end, they take over the ending."""
    from descant.models.amend.continuation import extend_piece  # exact edits load no network

    piece, arranger = state.piece, state.build_arranger()
    check_duration_limit(piece, bar_count)
    state.report_uncertain_beat()
    old_count = len(piece.bars)
    if index < old_count:  # the new bars lead on to what follows them, as a loop's last bars do
        arranger = replace(arranger, spec=replace(arranger.spec, is_loop=True))
        extended = extend_piece(piece, bar_count, name, arranger, max(index - 1, 0))
        new_span = (old_count, min(old_count + bar_count, len(extended.bars)))
        edited = splice_bars(extended, [(0, index), new_span, (index, old_count)])
    else:
        ending = resizing.detect_ending(piece) if state.has_ending else "cadence"
        body = (
            resizing.reopen_ending(piece)
            if state.has_ending
            else endings.remove_gradual_ending(piece)
        )
        edited = extend_piece(body, bar_count + old_count - len(body.bars), name, arranger)
        if ending != "cadence":
            edited = endings.set_ending(canonicalize_piece(edited), ending)
        state.has_ending = not state.is_loop
    new_scope = Scope(((index, index + bar_count),), ())
    actual_count = len(state.commit(edited, new_scope).after.bars)
    check_postcondition(actual_count > old_count, "no notes were composed for the new bars")


def _require_whole_piece(operation: operations.BaseOperation, state: EditState) -> Scope:
    scope = state.resolve_bars(operation)
    if not scope.has_every_bar(state.piece) or not scope.has_every_part(state.piece):
        raise DescantError(
            f"{operation.op} applies to the whole piece, not to {format_scope(state.piece, scope)}."
        )
    return scope


def cut_down(operation: operations.CutDown, state: EditState) -> str:
    _require_whole_piece(operation, state)
    piece = state.piece
    if piece.seconds <= operation.seconds:
        raise DescantError(
            f"The piece lasts {piece.seconds:.1f} seconds, so it cannot be cut down to "
            f"{operation.seconds:g}; resize lengthens it."
        )
    state.max_seconds = operation.seconds
    # A ritardando is applied anew to the shorter piece, so the budget may need a second pass.
    budget_seconds = operation.seconds
    while True:
        spans = resizing.plan_cut_down(endings.remove_gradual_ending(piece), budget_seconds)
        edited = _splice_with_ending(piece, spans)
        if (excess_seconds := edited.seconds - operation.seconds) <= _SECONDS_TOLERANCE:
            break
        budget_seconds -= excess_seconds
    after = state.commit(edited, Scope.from_piece(edited)).after
    is_within = after.seconds <= operation.seconds + _SECONDS_TOLERANCE
    check_postcondition(is_within, f"it lasts {after.seconds:.2f} seconds")
    kept_scope = Scope.from_bars((bar for span in spans for bar in range(*span)), ())
    return (
        f"cut it down to {after.seconds:.1f} seconds, keeping the theme and the ending "
        f"({format_scope(piece, kept_scope, include_parts=False)})"
    )


def make_sting(operation: operations.MakeSting, state: EditState) -> str:
    _require_whole_piece(operation, state)
    theme = resizing.find_theme(state.piece)
    edited = resizing.build_sting(state.piece, operation.seconds)
    after = state.commit(edited, Scope.from_piece(edited)).after
    check_postcondition(after.seconds <= operation.seconds, f"it lasts {after.seconds:.2f} seconds")
    state.has_ending, state.is_loop = True, False
    state.max_seconds = operation.seconds
    return f"made a sting of {after.seconds:.1f} seconds from the start of the {theme.name}"


def set_ending(operation: operations.SetEnding, state: EditState) -> str:
    piece, ending = state.piece, operation.ending
    scope = state.resolve_bars(operation)
    if scope.spans[-1][1] < len(piece.bars):
        raise DescantError(
            f"set_ending changes the last bars, not {format_scope(piece, scope, False)}; drop the "
            "bars after them first."
        )
    bar_count = operation.length
    if ending in _GRADUAL_ENDINGS and not scope.has_every_bar(piece):
        bar_count = bar_count or len(piece.bars) - scope.spans[-1][0]
    if ending not in _GRADUAL_ENDINGS:
        check_duration_limit(piece, bar_count or 0)
    edited = endings.set_ending(piece, ending, bar_count)
    last_bar = len(edited.bars) - 1
    after = state.commit(
        edited, Scope(((max(last_bar + 1 - (bar_count or 1), 0), last_bar + 1),), ())
    ).after
    state.has_ending, state.is_loop = state.has_ending or ending not in _GRADUAL_ENDINGS, False
    return _measure_ending(after, ending)


def _measure_ending(after: Piece, ending: str) -> str:
    last_tick = np.array([after.end_tick - 1])
    if ending == "fade":
        levels = [
            after.get_control_values(part, midi_events.EXPRESSION, last_tick, 127)[0]
            for part in after.parts
        ]
        check_postcondition(max(levels) <= _MAX_FADED_EXPRESSION, "the last notes are not faded")
        return "ended it with a fade"
    if ending == "ritardando":
        return f"ended it with a ritardando to {get_tempos_at(after, last_tick)[0]:.0f} bpm"
    check_postcondition(resizing.has_closing_chord(after), "the last bar has more than one chord")
    closing_bar = resizing.get_last_onset_bar(after)
    start_seconds = float(after.convert_to_seconds(after.bars.line_ticks[closing_bar]))
    if ending == "button":
        duration = after.seconds - start_seconds
        return f"ended it on a button of {duration:.2f} seconds at {format_seconds(start_seconds)}"
    graph = get_parse_graph(after)
    symbol = graph.chords[-1].chord.format_symbol(graph.get_key_at_bar(closing_bar))
    return f"ended it on {symbol}, held for {format_count(len(after.bars) - closing_bar, 'bar')}"
