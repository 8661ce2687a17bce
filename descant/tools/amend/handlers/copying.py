"""The `copy` operation: notes from other bars, another part or another piece."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from descant.errors import DescantError
from descant.score.analysis.frames import is_pitched
from descant.score.edits import operations, parts
from descant.score.edits.controllers import copy_gestures
from descant.score.edits.harmony import compute_chord_tone_share
from descant.score.edits.scope import Scope, edit_chords, get_onset_bars, get_parse_graph
from descant.score.graph import ChordSpan
from descant.score.instruments import build_part_instrument, format_part_names
from descant.score.keys import convert_chord, convert_pitch
from descant.score.piece import NoteArray, Piece
from descant.tools.amend.edit_state import EditState, PieceChange, check_postcondition, list_onsets
from descant.tools.amend.lengths import resolve_spans
from descant.tools.amend.scope_resolution import format_scope, resolve_scope
from descant.utils.text import format_count

_MIN_CHORD_TONE_SHARE = 0.5  # below it, a notice says that the copy clashes


def copy_notes(operation: operations.Copy, state: EditState) -> str:
    piece, scope = state.piece, state.resolve_scope(operation)
    source = state.load_piece(operation.from_piece) if operation.from_piece else piece
    if operation.from_piece and operation.from_parts and not operation.parts:
        scope = state.resolve_scope(operation.model_copy(update={"parts": operation.from_parts}))
    selection = operations.Selection(
        bars=operation.from_bars,
        section=operation.from_section,
        parts=operation.from_parts or operation.parts,
    )
    source_scope = resolve_scope(source, selection)
    if operation.from_parts and not operation.parts and not operation.from_piece:
        scope = replace(scope, parts=source_scope.parts, lines=source_scope.lines)
    bar_pairs = _pair_bars(operation, source, source_scope, piece, scope)
    part_pairs = _pair_parts(operation, source, source_scope, piece, scope)
    scope = replace(
        scope,
        spans=Scope.from_bars((bar for _, bar in bar_pairs), ()).spans,
        parts=tuple(part_pairs),
    )
    copies = {}
    for index, source_index in part_pairs.items():
        source_part, part = source.parts[source_index], piece.parts[index]
        notes = source_scope.select_notes(source, source_index)
        notes = _move_notes(source, notes, piece, bar_pairs, is_pitched(source_part))
        if not part.is_drum and part.program != source_part.program:
            instrument = build_part_instrument(part)
            notes["pitch"] = parts.fit_to_range(notes["pitch"], instrument)
            if instrument.max_polyphony == 1:
                notes = parts.reduce_to_line(piece, notes, instrument.kind == "bass")
        notes = notes[scope.contains_onsets(piece, notes["start"])]
        notes["end"] = notes["end"].clip(max=scope.get_range_ends(piece, notes["start"]))
        copies[index] = notes
    if not any(len(notes) for notes in copies.values()):
        raise DescantError(f"There are no notes to copy in {format_scope(source, source_scope)}.")
    edited = piece
    if scope.has_every_pitched_part(piece) and not operation.from_parts:
        chords = list(_move_chords(source, piece, scope, bar_pairs))
        edited = edit_chords(piece, scope, lambda _: chords)
    edited = parts.replace_notes(edited, scope, copies)
    if source is piece and scope.has_whole_bars and not operation.from_parts:
        edited = copy_gestures(piece, edited, scope, bar_pairs)
    change = state.commit(edited, scope)
    expected_count = sum(len(list_onsets(notes)) for notes in copies.values())
    actual_count = sum(len(list_onsets(change.select_new_notes(index))) for index in copies)
    check_postcondition(actual_count > 0, "the parts cannot sound in those bars")
    if actual_count < expected_count and not scope.lines:
        state.notices.append(
            f"{expected_count - actual_count} of the notes could not be copied, as other parts "
            "use their channel there."
        )
    _report_clash(state, change)
    used_scope = replace(
        source_scope, spans=Scope.from_bars((bar for bar, _ in bar_pairs), ()).spans
    )
    origin = format_scope(source, used_scope) + (
        " of the other piece" if source is not piece else ""
    )
    return f"copied {format_count(actual_count, 'note')} from {origin} to {change.format_scope()}"


def _pair_bars(
    operation: operations.Copy, source: Piece, source_scope: Scope, piece: Piece, scope: Scope
) -> list[tuple[int, int]]:
    """Pair a source bar with each bar of `scope`. A shorter source repeats."""
    scope_bars = set(scope.bars)
    if operation.from_bars or operation.from_section:
        selection = operations.Selection(bars=operation.from_bars, section=operation.from_section)
        source_spans = resolve_spans(source, selection)
        source_bars = list(range(*source_spans[0])) if operation.from_section else source_scope.bars
        spans = scope.spans if operation.time else resolve_spans(piece, operation)
        runs = [(source_bars, range(*span)) for span in spans]
    elif source is piece:
        runs = [(list(range(*span)), range(*span)) for span in scope.spans]
    else:
        runs = _match_sections(source, source_scope, piece, scope)
    pairs = [
        (source_bars[position % len(source_bars)], bar)
        for source_bars, bars in runs
        for position, bar in enumerate(bars)
        if bar in scope_bars
    ]
    for source_bar, bar in pairs:
        source_meter, meter = source.bars.meters[source_bar], piece.bars.meters[bar]
        if source_meter.quarters_per_bar != meter.quarters_per_bar:
            raise DescantError(
                f"Bar {source.bars.get_number(source_bar)} of the source is in {source_meter} and "
                f"bar {piece.bars.get_number(bar)} in {meter}; copy needs bars of one length."
            )
    return pairs


def _match_sections(
    source: Piece, source_scope: Scope, piece: Piece, scope: Scope
) -> list[tuple[list[int], range]]:
    """Match each section of `scope` with one of its kind in `source`, or else with the fullest.

    Where the scope's parts play in only some sections, the others stay as they are.
    """

    def count_notes(owner: Piece, owner_scope: Scope, start_bar: int, end_bar: int) -> int:
        section_scope = replace(owner_scope, spans=((start_bar, end_bar),), windows=())
        return sum(len(section_scope.select_notes(owner, index)) for index in owner_scope.parts)

    counts = {
        section: count_notes(source, source_scope, section.start_bar, section.end_bar)
        for section in get_parse_graph(source).sections
    }
    sections = [
        section
        for section in get_parse_graph(piece).sections
        if set(range(section.start_bar, section.end_bar)) & set(scope.bars)
    ]
    sounding = [
        section
        for section in sections
        if count_notes(piece, scope, section.start_bar, section.end_bar)
    ]
    runs = []
    for section in sounding or sections:
        same_kind = [other for other in counts if other.kind == section.kind and counts[other]]
        match = same_kind[0] if same_kind else max(counts, key=counts.__getitem__)
        source_bars = list(range(max(match.start_bar, source.bars.has_pickup), match.end_bar)) or [
            0
        ]
        runs.append(
            (source_bars, range(max(section.start_bar, piece.bars.has_pickup), section.end_bar))
        )
    return runs


def _pair_parts(
    operation: operations.Copy, source: Piece, source_scope: Scope, piece: Piece, scope: Scope
) -> dict[int, int]:
    """Map each part of `scope` to the source part that it copies."""
    if source is piece and not operation.from_parts:
        return {index: index for index in scope.parts}
    candidates = source_scope.list_sounding_parts(source) or list(source_scope.parts)
    roles, source_roles = get_parse_graph(piece).roles, get_parse_graph(source).roles
    pairs = {}
    for index in scope.parts:
        matches = [other for other in candidates if source_roles[other] == roles[index]]
        if source is piece and index in candidates:
            matches = [index]
        if not matches and (operation.parts or operation.from_parts):
            matches = [
                position
                for position in candidates
                if source.parts[position].is_drum == piece.parts[index].is_drum
            ]
        if matches:
            pairs[index] = matches[0]
    if not pairs:
        raise DescantError(
            f"The {format_part_names(source)[candidates[0]]} cannot be copied to "
            f"{format_scope(piece, scope)}; drums and pitched parts do not mix."
        )
    return pairs


def _convert_ticks(
    source: Piece, piece: Piece, pair: tuple[int, int], ticks: np.ndarray
) -> np.ndarray:
    offsets = ticks - source.bars.line_ticks[pair[0]]
    scaled = np.rint(offsets * piece.ticks_per_quarter / source.ticks_per_quarter).astype(np.int64)
    return np.asarray((piece.bars.line_ticks[pair[1]] + scaled).clip(0))


def _move_notes(
    source: Piece, notes: NoteArray, piece: Piece, pairs: list[tuple[int, int]], has_key: bool
) -> NoteArray:
    """Return `notes` in the paired bars and, if `has_key`, on the same degrees of their key."""
    note_bars = get_onset_bars(source, notes["start"])
    chunks = []
    for pair in pairs:
        chunk = notes[note_bars == pair[0]]
        for name in ("start", "end"):
            chunk[name] = _convert_ticks(source, piece, pair, chunk[name])
        source_key = get_parse_graph(source).get_key_at_bar(pair[0])
        key = get_parse_graph(piece).get_key_at_bar(pair[1])
        if has_key and key != source_key:
            pitches = [convert_pitch(pitch, source_key, key) for pitch in chunk["pitch"].tolist()]
            chunk["pitch"] = np.clip(pitches, 0, 127)
        chunks.append(chunk[get_onset_bars(piece, chunk["start"]) == pair[1]])
    return np.concatenate(chunks)


def _move_chords(
    source: Piece, piece: Piece, scope: Scope, pairs: list[tuple[int, int]]
) -> Iterator[ChordSpan]:
    source_graph, graph = get_parse_graph(source), get_parse_graph(piece)
    ranges = scope.get_tick_ranges(piece)
    for pair in pairs:
        source_start, source_end = source.bars.line_ticks[pair[0] : pair[0] + 2]
        keys = source_graph.get_key_at_bar(pair[0]), graph.get_key_at_bar(pair[1])
        for span in source_graph.chords:
            if span.start_tick < source_end and span.end_tick > source_start:
                edges = np.clip([span.start_tick, span.end_tick], source_start, source_end)
                edges = _convert_ticks(source, piece, pair, edges).clip(
                    max=piece.bars.line_ticks[pair[1] + 1]
                )
                chord = convert_chord(span.chord, *keys)
                yield from (
                    ChordSpan(start, end, chord)
                    for start, end in ranges.clip(*edges).tolist()
                    if start < end
                )


def _report_clash(state: EditState, change: PieceChange) -> None:
    pitched_indices = [
        part_index
        for part_index in change.scope.parts
        if is_pitched(change.before.parts[part_index])
    ]
    if not pitched_indices or change.scope.has_every_pitched_part(change.before):
        return
    notes = np.concatenate([change.select_new_notes(index) for index in pitched_indices])
    if (share := compute_chord_tone_share(change.after, notes)) < _MIN_CHORD_TONE_SHARE:
        state.notices.append(
            f"The copied notes are on chord tones {share:.0%} of the time; reharmonizing those "
            "bars would fit the chords to them."
        )
