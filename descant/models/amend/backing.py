"""Backing parts for an existing piece, from the patterns of its style's groove."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from numpy.random import Generator

from descant.models.arranger.grooves import Groove, GroovePart, load_groove
from descant.models.arranger.lineup import get_supporting_role
from descant.models.arranger.piece_rendering import (
    DEFAULT_VELOCITY,
    MAX_SEED,
    render_fill,
    render_pattern,
)
from descant.models.arranger.style_data import choose_item
from descant.models.performance.performer import build_mix_events, remove_note_overlaps
from descant.models.plan import Player
from descant.score.edits import hits
from descant.score.edits.parts import add_part, drop_lead_in_notes
from descant.score.edits.performance import is_swung
from descant.score.edits.scope import Scope, get_early_ticks, get_onset_bars, get_parse_graph
from descant.score.graph import Section
from descant.score.instruments import Instrument, build_part_instrument
from descant.score.piece import NoteArray, Piece, sort_notes

#: Supplies the roles that a groove lacks, such as a waltz's drums.
_FALLBACK_GROOVE = "pop"
_ENERGY_BY_KIND = {"chorus": 0.8, "drop": 0.8, "intro": 0.3, "outro": 0.3}
_DEFAULT_ENERGY = 0.55
#: Under rubato, taken as more tempo changes than bars, a backing that drives would not suit.
_RUBATO_ENERGY_FACTOR = 0.6
#: A part's velocity follows the piece's median by this share.
_VELOCITY_SENSITIVITY = 0.6
_FILL_BEAT_COUNT, _MIN_FILL_RUN_BARS = 1, 4
#: A last bar is a closing chord if it has at most this share of a typical bar's onsets.
_MAX_CLOSING_ONSET_SHARE = 0.5


def add_backing(
    piece: Piece,
    scope: Scope,
    instruments: Sequence[Instrument],
    groove: Groove,
    has_ending: bool,
    rng: Generator,
) -> Piece:
    """Add a part for each of `instruments` in the bars of `scope`, with a pattern for each section.

    The parts take the piece's own swing and dynamics, and join its closing chord.
    """
    players = [
        Player(build_part_instrument(part), part.program, (role,))
        for part, role in zip(piece.parts, get_parse_graph(piece).roles, strict=True)
        if len(part.notes)
    ]
    # All parts are in the draft before any is written, so that each knows who has the bass.
    draft = piece
    for instrument in instruments:
        role = get_supporting_role(instrument)
        listed = [
            candidate for item in groove.list_instruments([role]) for candidate in item.programs
        ]
        program = next(
            (candidate for candidate in listed if candidate in instrument.programs),
            instrument.programs[0],
        )
        players.append(Player(instrument, program, (role,)))
        draft = add_part(draft, instrument.name, program, role, piece.parts[0].notes[:0], [])
    writer = _BackingWriter(draft, scope, groove, has_ending, rng)
    for offset in range(-len(instruments), 0):
        player = players[offset]
        notes = writer.write_part(len(draft.parts) + offset, player)
        controllers = build_mix_events(players, len(players) + offset, 0, 0)
        name, role = player.instrument.name, player.roles[0]
        piece = add_part(piece, name, player.program, role, notes, controllers)
    return piece


class _BackingWriter:
    """Writes the notes of the empty parts of `piece`, each on another part of the groove."""

    def __init__(
        self, piece: Piece, scope: Scope, groove: Groove, has_ending: bool, rng: Generator
    ) -> None:
        self.piece, self.scope, self.groove, self.rng = piece, scope, groove, rng
        self.notes = sort_notes(np.concatenate([part.notes for part in piece.parts]))
        self.onset_bars = get_onset_bars(piece, self.notes["start"])
        self.closing_tick = _find_closing_tick(piece, self.notes, has_ending)
        self.energy_factor = _RUBATO_ENERGY_FACTOR if len(piece.tempos) > len(piece.bars) else 1
        self.taken_parts: list[GroovePart] = []

    def write_part(self, part_index: int, player: Player) -> NoteArray:
        piece, seed = self.piece, self.rng.integers(MAX_SEED)
        chunks, groove_parts = [self.notes[:0]], []
        for section, bars in _list_runs(piece, self.scope):
            groove_parts.append(self._find_groove_part(player, bars))
            energy = self.energy_factor * _ENERGY_BY_KIND.get(section.kind, _DEFAULT_ENERGY)
            # One seed gives each verse the same pattern.
            pattern = choose_item(
                groove_parts[-1].get_patterns(energy), np.random.default_rng(seed)
            )
            context = self.notes[np.isin(self.onset_bars, bars)]
            feel = "swing" if is_swung(piece, context) else "straight"
            chunk = render_pattern(piece, part_index, bars, pattern, self.rng, feel)
            is_lead_in = len(bars) >= _MIN_FILL_RUN_BARS and bars.stop == section.end_bar < len(
                piece.bars
            )
            if player.roles == ("drums",) and pattern.fill == "toms" and is_lead_in:
                fill = render_fill(piece, bars[-1], _FILL_BEAT_COUNT, self.rng, feel)
                chunk = np.append(chunk[chunk["start"] < fill["start"].min()], fill)
            if len(context):
                gain = (np.median(context["velocity"]) / DEFAULT_VELOCITY) ** _VELOCITY_SENSITIVITY
                chunk["velocity"] = np.rint(gain * chunk["velocity"]).clip(1, 127)
            chunk["end"] = chunk["end"].clip(max=piece.bars.line_ticks[bars.stop])
            chunks.append(chunk)
        self.taken_parts += groove_parts
        notes = drop_lead_in_notes(piece, sort_notes(np.concatenate(chunks)))
        return remove_note_overlaps(self._join_closing_chord(part_index, notes))

    def _find_groove_part(self, player: Player, bars: range) -> GroovePart:
        meter, fallback = self.piece.bars.meters[bars.start], load_groove(_FALLBACK_GROOVE)
        candidates = (
            groove.find_part(player.roles[0], player.instrument, player.program, self.taken_parts)
            for groove in (
                self.groove.adapt_to_meter(meter),
                fallback.adapt_to_meter(meter),
                fallback,
            )
        )
        return next(filter(None, candidates))

    def _join_closing_chord(self, part_index: int, notes: NoteArray) -> NoteArray:
        """Replace `notes` in the closing chord, if any, with that chord, held as the others are."""
        piece, tick, graph = self.piece, self.closing_tick, get_parse_graph(self.piece)
        if tick is None or not self.scope.contains_ticks(piece, tick) or not len(notes):
            return notes
        chords = [span.chord for span in graph.chords if span.start_tick <= tick]
        parts = list(piece.parts)
        parts[part_index] = replace(parts[part_index], notes=notes)
        pitches = hits.choose_hit_pitches(
            replace(piece, parts=parts),
            part_index,
            tick,
            chords[-1] if chords else graph.key.build_triad(0),
        )
        velocity = int(np.median(notes["velocity"]))
        closing = hits.build_chord_notes(pitches, tick, max(piece.end_tick, tick + 1), velocity)
        notes = notes[notes["start"] < tick]
        notes["end"] = notes["end"].clip(max=tick)
        return np.append(notes, closing)


def _list_runs(piece: Piece, scope: Scope) -> Iterator[tuple[Section, range]]:
    """Split the bars of `scope` by section and meter. A whole piece starts at its first note."""
    first_bar = int(piece.bars.has_pickup and len(scope.bars) > 1)
    if scope.has_every_bar(piece):
        first_bar = max(first_bar, int(get_onset_bars(piece, piece.first_onset_tick)))
    for section in get_parse_graph(piece).sections:
        for start, end in scope.spans:
            bars = range(max(start, section.start_bar, first_bar), min(end, section.end_bar))
            for _, group in groupby(bars, piece.bars.meters.__getitem__):
                run = list(group)
                yield section, range(run[0], run[-1] + 1)


def _find_closing_tick(piece: Piece, notes: NoteArray, has_ending: bool) -> int | None:
    """Find the bar line of the closing chord; None if the piece plays through its last bar."""
    starts = notes["start"]
    onsets = starts[np.diff(starts, prepend=-np.inf) > get_early_ticks(piece)]
    if not len(onsets):
        return None
    counts = np.bincount(get_onset_bars(piece, onsets))
    is_sparse = counts[-1] <= _MAX_CLOSING_ONSET_SHARE * np.median(counts)
    return int(piece.bars.line_ticks[len(counts) - 1]) if has_ending or is_sparse else None
