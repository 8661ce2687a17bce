"""music_inspect."""

from fractions import Fraction
from itertools import groupby

import numpy as np
from pydantic import Field

from descant.errors import DescantError
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.edits.operations import Range, Selection
from descant.score.edits.scope import Scope, get_early_ticks, get_onset_bars, get_parse_graph
from descant.score.edits.tempo_map import get_tempos_at
from descant.score.instruments import format_part_names
from descant.score.notation.abc import AbcBar, format_fragment
from descant.score.notation.fragment import quantize_fragment
from descant.score.notation.note_names import format_pitch
from descant.score.piece import NoteArray, Piece
from descant.tools.amend.scope_resolution import format_bar_numbers, resolve_scope
from descant.tools.base import Caller, Names, Result, Tool
from descant.tools.piece_loader import PieceArguments, describe_piece, load_piece
from descant.tools.taste.listeners import explain_piece, load_taste

MAX_LISTED_NOTES = 20_000
_MIN_REST_BARS = 2  # a part that rests this long makes a new entry
_MIN_RAMP_STEPS = 3


class InspectArguments(PieceArguments):
    bars: Range | None = Field(None, description="Only these bars, like '9-16'.")
    section: str | None = Field(None, description="Only this section.")
    parts: Names = Field([], description="Only these parts.")
    notes: bool = Field(False, description="Also return their notes, as ABC that set_notes takes.")


@Tool
def music_inspect(arguments: InspectArguments, caller: Caller) -> Result:
    """Tell a piece's key, tempo and metre with their changes, its sections and chords, each
    part's range and entries, optionally its notes, and why it came out as it did."""
    loaded = load_piece(arguments.piece, caller)
    piece = ensure_parse_graph(loaded.piece)[0]
    selection = Selection(
        bars=arguments.bars, section=arguments.section, parts=tuple(arguments.parts)
    )
    scope = resolve_scope(piece, selection)
    result = loaded.identity | describe_piece(piece)
    result["parts"] = [
        result["parts"][index] | _describe_part(piece, scope, index) for index in scope.parts
    ]
    result |= _describe_changes(piece, scope)
    if not scope.has_every_bar(piece):
        result["scope"] = format_bar_numbers(piece, scope.bars)
        result["sections"] = _select_sections(piece, scope, result["sections"])
    if arguments.notes:
        result["abc"] = _list_fragments(piece, scope)
    if loaded.notices:
        result["notices"] = list(loaded.notices)
    if loaded.version:
        uses_taste = loaded.origin.get("taste")
        taste = load_taste(caller.store, loaded.version.owner) if uses_taste else None
        result |= {"origin": loaded.origin, "why": explain_piece(loaded.origin, taste)}
    return result


def _describe_position(piece: Piece, tick: int) -> Result:
    return {
        "bar": piece.bars.get_number(int(get_onset_bars(piece, tick))),
        "seconds": round(float(piece.convert_to_seconds(tick)), 2),
    }


def _describe_part(piece: Piece, scope: Scope, part_index: int) -> Result:
    """Describe the part's notes in `scope`: their count, range, mean velocity and entries."""
    notes = scope.select_notes(piece, part_index)
    description: Result = {"number": part_index + 1, "notes": len(notes), "entries": []}
    if not len(notes):
        return description
    if not piece.parts[part_index].is_drum:
        key = get_parse_graph(piece).get_key_at_bar(scope.spans[0][0])
        pitches = int(notes["pitch"].min()), int(notes["pitch"].max())
        description["range"] = [format_pitch(pitch, key) for pitch in pitches]
    description["velocity"] = round(float(notes["velocity"].mean()))
    start_bars = get_onset_bars(piece, notes["start"])
    end_bars = np.maximum(
        piece.bars.get_index_at(notes["end"] - 1 - get_early_ticks(piece)), start_bars
    )
    rest_counts = start_bars[1:] - np.maximum.accumulate(end_bars)[:-1] - 1
    entry_ticks = notes["start"][np.append(True, rest_counts >= _MIN_REST_BARS)].tolist()
    description["entries"] = [_describe_position(piece, tick) for tick in entry_ticks]
    return description


def _describe_changes(piece: Piece, scope: Scope) -> Result:
    """List the tempo, key and meter at the start of `scope` and wherever they change in it."""
    graph, line_ticks = get_parse_graph(piece), piece.bars.line_ticks.tolist()
    changes: Result = {"tempo_changes": _list_tempo_changes(piece, scope)}
    for name, get_value in (
        ("key", graph.get_key_at_bar),
        ("meter", piece.bars.meters.__getitem__),
    ):
        changes[f"{name}_changes"] = [
            _describe_position(piece, line_ticks[next(bars)]) | {name: str(value)}
            for value, bars in groupby(scope.bars, get_value)
        ]
    return changes


def _list_tempo_changes(piece: Piece, scope: Scope) -> list[Result]:
    """List the steps. A run of changes less than two bars apart is one, with an `end_tempo`."""
    ticks = np.union1d(list(piece.tempos), piece.bars.line_ticks[scope.bars])
    ticks = ticks[scope.contains_ticks(piece, ticks)]
    tempos = get_tempos_at(piece, ticks).round(2)
    is_change = np.diff(tempos, prepend=0) != 0
    ticks, tempos = ticks[is_change], tempos[is_change]
    bars = piece.bars.get_index_at(ticks)
    changes = []
    for run in np.split(np.arange(len(ticks)), np.flatnonzero(np.diff(bars) >= 2) + 1):
        steps = [
            _describe_position(piece, int(ticks[index])) | {"tempo": float(tempos[index])}
            for index in run
        ]
        if len(steps) >= _MIN_RAMP_STEPS:
            steps = [steps[0] | {"end_bar": steps[-1]["bar"], "end_tempo": steps[-1]["tempo"]}]
        changes += steps
    return changes


def _select_sections(piece: Piece, scope: Scope, sections: list[Result]) -> list[Result]:
    """Cut the descriptions `sections` down to the bars of `scope`."""
    selected = []
    for description, section in zip(sections, get_parse_graph(piece).sections, strict=True):
        for start_bar, end_bar in scope.spans:
            start, end = max(start_bar, section.start_bar), min(end_bar, section.end_bar)
            if start < end:
                first, last = piece.bars.get_number(start), piece.bars.get_number(end - 1)
                phrases = [
                    [max(start, first), min(end, last)] for start, end in description["phrases"]
                ]
                selected.append(
                    description
                    | {
                        "bars": [first, last],
                        "phrases": [phrase for phrase in phrases if phrase[0] <= phrase[1]],
                        "chords": description["chords"][
                            start - section.start_bar : end - section.start_bar
                        ],
                    }
                )
    return selected


def _list_fragments(piece: Piece, scope: Scope) -> list[Result]:
    """List the ABC of each part in each run of the scope's bars where it has notes."""
    notes_by_part = {index: scope.select_notes(piece, index) for index in scope.parts}
    if (note_count := sum(map(len, notes_by_part.values()))) > MAX_LISTED_NOTES:
        raise DescantError(
            f"That scope has {note_count:,} notes, more than the limit of {MAX_LISTED_NOTES:,}; "
            "narrow it with bars, section or parts."
        )
    names = format_part_names(piece)
    fragments = []
    for index, notes in notes_by_part.items():
        range_indices = scope.get_range_indices(piece, notes["start"])
        for range_index in np.unique(range_indices).tolist():
            bars = range(*scope.spans[range_index])
            fragments.append(
                {
                    "part": names[index],
                    "bars": format_bar_numbers(piece, list(bars)),
                    "notes": _format_notes(piece, notes[range_indices == range_index], bars),
                }
            )
    return fragments


def _format_notes(piece: Piece, notes: NoteArray, bars: range) -> str:
    graph, line_ticks = get_parse_graph(piece), piece.bars.line_ticks.tolist()
    abc_bars = [
        AbcBar(
            Fraction(line_ticks[bar + 1] - line_ticks[bar], piece.ticks_per_quarter),
            piece.bars.meters[bar],
            graph.get_key_at_bar(bar),
        )
        for bar in bars
    ]
    edges = line_ticks[bars.start], line_ticks[bars.stop]
    return format_fragment(quantize_fragment(notes, piece.ticks_per_quarter, *edges), abc_bars)
