"""A primer: the first bars of a given piece, with which a new one opens."""

from dataclasses import dataclass, replace

import numpy as np

from descant.errors import DescantError
from descant.models.representation import quantized_score as score_layout
from descant.models.representation.quantize import StepGrid, quantize_piece, split_voices
from descant.models.representation.quantized_score import Voice
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.instruments import Instrument, build_part_instrument
from descant.score.piece import IntArray, Piece
from descant.score.theory import Key, Meter

_MAX_BARS, _MAX_PARTS = 8, 10


@dataclass(frozen=True)
class Primer:
    """The opening bars of a piece, quantized. `voices` are in role order and start at measure 0.

    `lineup` has each instrument and its roles, `chords` is [measures, 2], and `first_bar_number`
    is the bar's number in the source piece.
    """

    key: Key
    meter: Meter
    tempo: float
    feel: int
    first_bar_number: int
    bar_count: int
    chords: IntArray
    voices: list[Voice]
    lineup: list[tuple[Instrument, list[str]]]


def extract_primer(piece: Piece) -> Primer:
    """Extract up to eight whole bars of `piece`, from where its melody starts."""
    piece, graph = ensure_parse_graph(piece)
    meter, bars = piece.meter, piece.bars
    voice_parts = split_voices(piece, graph.roles)
    if not voice_parts:
        raise DescantError("The primer has only sound effects.")
    part_indices, parts, roles = zip(*voice_parts, strict=True)
    bar_ticks = round(meter.quarters_per_bar * piece.ticks_per_quarter)
    is_whole_bar = (np.diff(bars.line_ticks) == bar_ticks).tolist()
    entry_bar = int(bars.get_index_at(parts[0].notes["start"][0]))
    first_bar = next(
        (bar for bar in range(entry_bar, len(is_whole_bar)) if is_whole_bar[bar]), None
    )
    if first_bar is None:
        raise DescantError(f"The primer has no whole bar in its main meter, {piece.meter}.")
    bar_count = [*is_whole_bar[first_bar : first_bar + _MAX_BARS], False].index(False)

    score = quantize_piece(
        replace(piece, parts=list(parts)), replace(graph, roles=roles), StepGrid(piece)
    )
    bar_measures = np.append(np.flatnonzero(score.beat_groups == 0), len(score.measure_steps))
    start_measure, end_measure = bar_measures[[first_bar, first_bar + bar_count]]
    lineup: dict[int, tuple[Instrument, list[str]]] = {}
    voices = []
    for part_index, role, voice in zip(part_indices, roles, score.voices, strict=True):
        notes = voice.select_measures(start_measure, end_measure).copy()
        if len(notes) and len(lineup) < _MAX_PARTS:
            notes[:, score_layout.MEASURE] -= start_measure
            voices.append(replace(voice, notes=notes))
            instrument = build_part_instrument(piece.parts[part_index])
            _, part_roles = lineup.setdefault(part_index, (instrument, []))
            part_roles.append(role)
    if not voices:
        raise DescantError("The primer has no notes in a whole bar.")
    half_measure_chords = score.chords[start_measure:end_measure, ::2]
    return Primer(
        key=graph.key,
        meter=meter,
        tempo=round(piece.tempo, 2),
        feel=score.feel,
        first_bar_number=bars.get_number(first_bar),
        bar_count=bar_count,
        chords=score_layout.fill_chord_gaps(half_measure_chords, graph.key.is_minor),
        voices=voices,
        lineup=list(lineup.values()),
    )
