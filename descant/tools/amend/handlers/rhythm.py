"""Operations that give parts a groove, a pattern or a fill."""

from dataclasses import replace

import numpy as np

from descant.errors import DescantError
from descant.models.arranger.grooves import find_groove
from descant.models.arranger.patterns import find_pattern
from descant.models.arranger.piece_rendering import render_fill, render_pattern
from descant.models.representation.pattern import Pattern
from descant.score.analysis.frames import is_pitched
from descant.score.edits import operations, parts, performance, resizing
from descant.score.edits.drums import add_drum_hits, add_drum_notes
from descant.score.edits.scope import Scope, edit_notes, get_onset_bars, get_parse_graph
from descant.score.instruments import (
    DRUM_KIT_PROGRAM,
    build_part_instrument,
    format_part_names,
    resolve_instruments,
)
from descant.score.lines import (
    ACCOMPANIMENT,
    DRUM_PITCHES,
    MELODY,
    compute_accompaniment_mask,
    get_drum_lines,
)
from descant.score.piece import NoteArray, Piece
from descant.tools.amend.edit_state import EditState, PieceChange, check_postcondition, list_onsets
from descant.tools.amend.handlers.lineup import report_added_parts
from descant.tools.amend.lengths import resolve_spans
from descant.tools.amend.scope_resolution import format_scope
from descant.tools.amend.section_selection import resolve_sections
from descant.utils.text import format_count, format_list, normalize_text

_BASS_PATTERNS = ("root eighths", "walking")
_PATTERN_ALIASES = {"arpeggios": "arpeggio", "walking bass": "walking", "strumming": "strum"}
_GROOVE_DRUMS = ("kick", "snare", "claps", "hi-hat", "ride")
_FILL_BEAT_COUNT = 2
#: Of a pattern's notes; the rest may collide with other parts' on a channel.
_MIN_WRITTEN_SHARE = 0.5


def _exclude_closing_chord(state: EditState, scope: Scope) -> Scope:
    """Leave a composed piece's closing chord out of `scope`, unless that is all it has."""
    if not (state.has_ending and resizing.has_closing_chord(state.piece)) or scope.windows:
        return scope
    bars = [bar for bar in scope.bars if bar < resizing.get_last_onset_bar(state.piece)]
    return replace(scope, spans=Scope.from_bars(bars, ()).spans) if bars else scope


def _select_accompaniments(piece: Piece, scope: Scope) -> Scope:
    """Narrow each melody part that also accompanies itself to its accompaniment."""
    roles = get_parse_graph(piece).roles
    lines = {
        (index, ACCOMPANIMENT)
        for index in scope.parts
        if roles[index] == "melody"
        and not scope.get_lines(index)
        and compute_accompaniment_mask(piece.parts[index].notes, piece.ticks_per_quarter).any()
    }
    return replace(scope, lines=scope.lines | lines)


def _list_playing_spans(piece: Piece, scope: Scope, part_index: int) -> tuple[tuple[int, int], ...]:
    """List the spans of `scope` in the sections where the part plays; all if it never does."""
    played_bars = set(
        get_onset_bars(piece, scope.select_notes(piece, part_index)["start"]).tolist()
    )
    bars: set[int] = set()
    for section in get_parse_graph(piece).sections:
        if played_bars.intersection(section_bars := range(section.start_bar, section.end_bar)):
            bars.update(section_bars)
    return Scope.from_bars(bars.intersection(scope.bars), ()).spans or scope.spans


def _render_part(
    state: EditState,
    piece: Piece,
    scope: Scope,
    part_index: int,
    pattern: Pattern,
    feel: str | None,
) -> NoteArray:
    chunks = [
        render_pattern(piece, part_index, range(*span), pattern, state.rng, feel)
        for span in _list_playing_spans(piece, scope, part_index)
    ]
    notes = parts.drop_lead_in_notes(piece, np.concatenate(chunks))
    notes = notes[scope.contains_onsets(piece, notes["start"])]
    notes["end"] = notes["end"].clip(max=scope.get_range_ends(piece, notes["start"]))
    if piece.parts[part_index].is_drum and (lines := scope.get_lines(part_index)):
        return notes[np.isin(get_drum_lines(notes), lines)]
    return notes


def _check_rendered(change: PieceChange, notes_by_part: dict[int, NoteArray]) -> None:
    expected = {onset for notes in notes_by_part.values() for onset in list_onsets(notes)}
    actual = {onset for part in change.after.parts for onset in list_onsets(part.notes)}
    check_postcondition(bool(expected), "the pattern has no note on those beats")
    written_count = len(expected & actual)
    check_postcondition(
        written_count > _MIN_WRITTEN_SHARE * len(expected),
        f"only {written_count} of the pattern's {len(expected)} notes can sound there",
    )


def _detect_feel(piece: Piece, scope: Scope) -> str:
    notes = np.concatenate(
        [
            Scope(scope.spans, ()).select_notes(piece, part_index)
            for part_index in range(len(piece.parts))
        ]
    )
    return "swing" if performance.is_swung(piece, notes) else "straight"


def set_groove(operation: operations.SetGroove, state: EditState) -> str:
    piece = state.piece
    scope = _select_accompaniments(
        piece, _exclude_closing_chord(state, state.resolve_scope(operation))
    )
    named_groove = find_groove(operation.groove)
    groove = named_groove.adapt_to_meter(piece.bars.meters[scope.spans[0][0]])
    is_relative = named_groove.name.endswith("-time")  # these keep the piece's feel
    feel = _detect_feel(piece, scope) if is_relative else groove.feel[0]
    sounding = scope.list_sounding_parts(piece)
    kit_indices = [index for index in scope.parts if piece.parts[index].is_drum]
    if is_relative and not operation.parts and not any(part.is_drum for part in piece.parts):
        piece = parts.add_part(
            piece, "drums", DRUM_KIT_PROGRAM, "drums", piece.parts[0].notes[:0], []
        )
        kit_indices = [len(piece.parts) - 1]
    # The busiest kit takes the groove, even where it rested.
    kit_indices.sort(key=lambda index: -len(piece.parts[index].notes))
    notes_by_part = {}
    for index in (
        *kit_indices[:1],
        *(part_index for part_index in sounding if is_pitched(piece.parts[part_index])),
    ):
        role = (
            "harmony" if scope.has_only_lower_line(index) else get_parse_graph(piece).roles[index]
        )
        instrument = build_part_instrument(piece.parts[index])
        if role != "melody" and (pattern := groove.choose_pattern(role, instrument, state.rng)):
            notes_by_part[index] = _render_part(state, piece, scope, index, pattern, feel)
    if not notes_by_part:
        raise DescantError(
            f"The groove {named_groove.name} has nothing for {format_scope(piece, scope)}; it "
            f"has parts for {format_list(list(dict.fromkeys(part.role for part in groove.parts)))}."
        )
    edited = piece
    if kit_indices and kit_indices[0] in notes_by_part:
        # A kit may have a track for each drum. Other percussion stays.
        edited = edit_notes(
            edited,
            scope.replace_parts(kit_indices[1:]),
            lambda _, notes: notes[~np.isin(get_drum_lines(notes), _GROOVE_DRUMS)],
        )
    edited = parts.replace_notes(edited, scope, notes_by_part)
    others = scope.replace_parts(index for index in scope.parts if index not in notes_by_part)
    if feel == "swing" and not is_relative and not piece.meter.is_compound:
        edited = performance.apply_swing(edited, others, True)
    change = state.commit(edited, scope)
    _check_rendered(change, notes_by_part)
    names = [format_part_names(piece)[index] for index in sorted(notes_by_part)]
    location = change.format_scope(include_parts=False)
    return f"gave the {format_list(names)} a {named_groove.name} groove in {location}"


def set_pattern(operation: operations.SetPattern, state: EditState) -> str:
    piece, name = state.piece, normalize_text(operation.pattern)
    name = _PATTERN_ALIASES.get(name, name)
    if name == "solo":
        return _add_solo(operation, state)
    if operation.instruments:
        raise DescantError("set_pattern takes instruments only for a solo; name the parts instead.")
    scope = state.resolve_scope(operation, "bass" if name in _BASS_PATTERNS else "harmony")
    scope = _select_accompaniments(piece, _exclude_closing_chord(state, scope))
    scope = scope.replace_parts(scope.list_sounding_parts(piece) or scope.parts[:1])
    feel = _detect_feel(piece, scope)
    notes_by_part = {
        index: _render_part(
            state, piece, scope, index, find_pattern(name, state.roles[index]), feel
        )
        for index in scope.parts
    }
    change = state.commit(parts.replace_notes(piece, scope, notes_by_part), scope)
    _check_rendered(change, notes_by_part)
    note_count = format_count(len(change.new_notes), "note")
    return f"gave {change.format_scope()} the pattern {name} ({note_count})"


def _add_solo(operation: operations.SetPattern, state: EditState) -> str:
    """Compose a lead line for a new instrument or for a part. The melody rests under it."""
    piece = state.piece
    scope = _exclude_closing_chord(state, state.resolve_bars(operation))
    notes = state.build_arranger().compose_solo(piece, scope)
    check_postcondition(len(notes) > 0, "no notes were composed for the solo")
    melody_indices = [index for index, role in enumerate(state.roles) if role == "melody"]
    melody = Scope(
        scope.spans,
        tuple(melody_indices[:1]),
        frozenset((part_index, MELODY) for part_index in melody_indices),
    )
    edited = piece if "melody" in operation.keep else parts.remove_notes(piece, melody)
    if operation.instruments:
        instrument = resolve_instruments(operation.instruments[0])[0]
        is_drum = instrument.kind == "drums"
    else:
        scope = replace(
            scope.replace_parts(scope.parts[:1]) if operation.parts else melody, spans=scope.spans
        )
        if not scope.parts:
            raise DescantError("A solo needs parts or instruments, as the piece has no melody.")
        instrument = build_part_instrument(piece.parts[scope.parts[0]])
        is_drum = piece.parts[scope.parts[0]].is_drum
    if is_drum:
        raise DescantError("A solo needs a pitched instrument; for drums, use add_fill or busier.")
    notes["pitch"] = parts.fit_to_range(notes["pitch"], instrument)
    if operation.instruments:
        edited = parts.add_part(
            edited, instrument.name, instrument.programs[0], "counter", notes, []
        )
        change = state.commit(edited, scope)
        report_added_parts(state, change, [instrument])
    else:
        source = piece if scope.parts == melody.parts else edited
        change = state.commit(parts.replace_notes(source, scope, {scope.parts[0]: notes}), scope)
        _check_rendered(change, {scope.parts[0]: notes})
    note_count = format_count(len(notes), "note")
    summary = f"gave the {instrument.name} a solo of {note_count} in {change.format_scope(False)}"
    has_replaced = "melody" not in operation.keep and melody.list_sounding_parts(piece)
    return f"{summary}, in place of the melody" if has_replaced else summary


def add_fill(operation: operations.AddFill, state: EditState) -> str:
    piece = state.piece
    if operation.before:
        bars = [
            section.start_bar - 1
            for section in resolve_sections(piece, operation.before)
            if section.start_bar
        ]
    elif operation.bars or operation.section or operation.time:
        bars = [end_bar - 1 for _, end_bar in resolve_spans(piece, operation)]
    else:
        bars = [section.end_bar - 1 for section in get_parse_graph(piece).sections[:-1]]
    if not bars:
        raise DescantError("There is no bar before that for a fill; name its bar with bars.")
    kit_indices = tuple(index for index, part in enumerate(piece.parts) if part.is_drum)
    feel = _detect_feel(piece, Scope.from_bars(bars, ()))
    fills, windows = [], []
    for bar in sorted(set(bars)):
        start_tick, end_tick = piece.bars.line_ticks[bar : bar + 2].tolist()
        beat_ticks = piece.bars.beat_ticks
        beat_ticks = beat_ticks[(beat_ticks >= start_tick) & (beat_ticks < end_tick)]
        window = int(beat_ticks[-min(_FILL_BEAT_COUNT, max(len(beat_ticks) - 1, 1))]), end_tick
        if operation.beats:
            position = operations.AddFill(
                bars=str(piece.bars.get_number(bar)), beats=operation.beats
            )
            window = tuple(state.resolve_scope(position).get_tick_ranges(piece)[0].tolist())
        beat_count = len(beat_ticks) - int(np.searchsorted(beat_ticks, window[0], "right")) + 1
        notes = render_fill(piece, bar, beat_count, state.rng, feel)
        fills.append(notes[(notes["start"] >= window[0]) & (notes["start"] < window[1])])
        windows.append(window)
    notes = np.concatenate(fills)
    check_postcondition(len(notes) > 0, "those beats are too short for a fill")
    # The kick keeps time under the fill.
    lines = frozenset(
        (index, drum) for index in kit_indices for drum in DRUM_PITCHES if drum != "kick"
    )
    scope = Scope(Scope.from_bars(bars, ()).spans, kit_indices, lines, tuple(windows))
    edited = add_drum_notes(parts.remove_notes(piece, scope), notes)
    if operation.before:
        edited = add_drum_hits(
            edited, [int(piece.bars.line_ticks[bar + 1]) for bar in sorted(set(bars))], "crash"
        )
    change = state.commit(edited, scope)
    _check_rendered(change, {0: notes})
    location = format_scope(piece, replace(scope, windows=()), include_parts=False)
    return f"added {format_count(len(fills), 'drum fill')} in {location}"
