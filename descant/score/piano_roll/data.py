"""A piece as the data of a piano roll, in seconds, and the bars where two pieces differ."""

from difflib import SequenceMatcher
from itertools import cycle
from typing import Any

import numpy as np

from descant.score.analysis.energy import measure_energy
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.instruments import format_part_names
from descant.score.piece import Piece

_ROLE_COLORS = {"melody": "#ffc857", "drums": "#9aa3b5"}
_OTHER_COLORS = (
    "#56b4e9", "#ef7f9b", "#4fd1a5", "#b793f5", "#f2884b", "#b9d959", "#5f84f0", "#d9a38a",
)  # fmt: skip
_SECONDS_DECIMALS = 3


def assign_part_colors(roles: tuple[str, ...]) -> list[str]:
    other_colors = cycle(_OTHER_COLORS)
    return [_ROLE_COLORS.get(role) or next(other_colors) for role in roles]


def build_piano_roll_data(piece: Piece) -> dict[str, Any]:
    """Return the roll's JSON, with times in seconds and bars as indices.

    Each bar has its own key, meter and mean tempo, and each chord is spelled in its bar's key.
    """
    piece, graph = ensure_parse_graph(piece)
    bars = piece.bars

    def convert_ticks(ticks: Any) -> Any:
        return piece.convert_to_seconds(ticks).round(_SECONDS_DECIMALS).tolist()

    quarters_per_beat = np.array([float(meter.quarters_per_beat) for meter in bars.meters])
    beat_counts = np.diff(bars.line_ticks) / piece.ticks_per_quarter / quarters_per_beat
    tempos = 60 * beat_counts / np.diff(piece.convert_to_seconds(bars.line_ticks))
    part_names = format_part_names(piece)
    colors = assign_part_colors(graph.roles)
    return {
        "firstBarNumber": bars.get_number(0),
        "barLines": convert_ticks(bars.line_ticks),
        "beatLines": convert_ticks(bars.beat_ticks),
        "bars": [
            {"tempo": round(tempo), "key": str(graph.get_key_at_bar(index)), "meter": str(meter)}
            for index, (tempo, meter) in enumerate(zip(tempos.tolist(), bars.meters, strict=True))
        ],
        "sections": [
            {
                "name": section.name,
                "startBar": section.start_bar,
                "endBar": section.end_bar,
                "energy": round(measure_energy(piece, section.start_bar, section.end_bar), 2),
            }
            for section in graph.sections
        ],
        "chords": [
            {
                "name": span.chord.format_symbol(
                    graph.get_key_at_bar(int(bars.get_index_at(span.start_tick)))
                ),
                "start": convert_ticks(span.start_tick),
                "end": convert_ticks(span.end_tick),
            }
            for span in graph.chords
        ],
        "parts": [
            {
                "name": part_names[index],
                "role": graph.roles[index],
                "color": colors[index],
                "starts": convert_ticks(part.notes["start"]),
                "ends": convert_ticks(part.notes["end"]),
                "pitches": part.notes["pitch"].tolist(),
            }
            for index, part in enumerate(piece.parts)
        ],
    }


def find_changed_bars(piece: Piece, other: Piece) -> list[int]:
    """Return the indices of the bars of `piece` that `other` lacks, excluding bars that moved."""
    hashes = _hash_bars(piece)
    other_hashes = _hash_bars(other)
    if len(hashes) == len(other_hashes):
        return [index for index, value in enumerate(hashes) if value != other_hashes[index]]
    opcodes = SequenceMatcher(None, hashes, other_hashes).get_opcodes()
    return [
        index for tag, start, end, *_ in opcodes if tag != "equal" for index in range(start, end)
    ]


def _hash_bars(piece: Piece) -> list[int]:
    """Hash each bar's duration and the notes that start in it."""
    bars = piece.bars
    durations = np.diff(piece.convert_to_seconds(bars.line_ticks)).round(_SECONDS_DECIMALS)
    contents: list[list[Any]] = [[seconds] for seconds in durations.tolist()]
    for part in piece.parts:
        notes = part.notes
        bar_indices = bars.get_index_at(notes["start"])
        rows = np.stack([
            bar_indices, notes["start"] - bars.line_ticks[bar_indices],
            notes["end"] - notes["start"], notes["pitch"], notes["velocity"],
        ], 1)  # fmt: skip
        for bar_index, *note in rows.tolist():
            contents[bar_index].append((part.program, part.is_drum, *note))
    return [hash(frozenset(bar)) for bar in contents]
