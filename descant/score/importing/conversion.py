"""What the notation importers share: running a converter, assigning channels, attaching chords."""

import subprocess
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, pairwise
from pathlib import Path

import numpy as np

from descant.errors import DescantError
from descant.score import events as midi_events
from descant.score.analysis.parser import analyze_piece
from descant.score.graph import ChordSpan
from descant.score.midi import decode_midi, encode_midi
from descant.score.piece import DRUM_CHANNEL, Part, Piece, sort_notes
from descant.score.theory import Chord

_ASCII_ACCIDENTALS = str.maketrans({"♭": "b", "♯": "#"})
_MAX_SYMBOL_LENGTH = 12
#: The meta events that are kept from a converter's MIDI output.
_KEPT_META_TYPES = (midi_events.TEMPO, midi_events.METER, midi_events.KEY, midi_events.LYRIC)


def run_converter(command: Sequence[str], directory: Path, timeout_seconds: float) -> str:
    """Run `command` in `directory` and return its output.

    The converters are native code, so they run in a process of their own, where a damaged file
    cannot crash or stall the server.
    """
    try:
        result = subprocess.run(
            command, cwd=directory, capture_output=True, timeout=timeout_seconds, check=False
        )
    except subprocess.TimeoutExpired:
        raise DescantError(
            f"converting it takes longer than the limit of {timeout_seconds:.0f} seconds"
        ) from None
    if result.returncode:
        raise DescantError(f"its notation is damaged (converter exit status {result.returncode})")
    return result.stdout.decode(errors="replace")


def assign_channels(piece: Piece) -> Piece:
    """Give each instrument a valid channel of its own, as a score seldom says which to use.

    Each track is one staff or voice, and parts with one `channel` value are one instrument.
    """
    free_slots = (
        (port, channel) for port in count() for channel in range(16) if channel != DRUM_CHANNEL
    )
    slots: dict[int, tuple[int, int]] = defaultdict(lambda: next(free_slots))
    parts: dict[int, Part] = {}
    events = [event for event in piece.events if any(map(event.is_meta, _KEPT_META_TYPES))]
    for part in piece.parts:
        port, channel = (0, DRUM_CHANNEL) if part.is_drum else slots[part.channel]
        track = part.track
        if track in parts:  # the instrument changes within the staff; the first one is kept
            notes = sort_notes(np.append(parts[track].notes, part.notes))
            parts[track] = replace(parts[track], notes=notes)
            continue
        parts[track] = replace(part, port=port, channel=channel, other_channels=())
        if part.name:
            name = part.name.encode()
            events.append(midi_events.build_meta_event(midi_events.TRACK_NAME, name, 0, track))
        if port:
            events.append(midi_events.build_meta_event(midi_events.PORT, bytes([port]), 0, track))
        events.append(midi_events.build_program_event(track, channel, part.program))
    events += [
        midi_events.build_control_event(track, parts[track].channel, data[1], data[2], tick)
        for tick, track, data in piece.events
        if data[0] & 0xF0 == midi_events.CONTROL and track in parts
    ]
    events.sort(key=lambda event: event.tick)
    return decode_midi(encode_midi(Piece(piece.ticks_per_quarter, list(parts.values()), events)))


def attach_chords(piece: Piece, symbols_by_tick: Mapping[int, str]) -> Piece:
    """Give `piece` a parse graph with those chords, if any, and their symbols as MIDI text."""
    end_tick = int(piece.bars.line_ticks[-1])
    ticks = [*sorted(tick for tick in symbols_by_tick if tick < end_tick), end_tick]
    chords = tuple(
        ChordSpan(start, end, chord)
        for start, end in pairwise(ticks)
        if (chord := _find_chord(symbols_by_tick[start]))
    )
    if not chords:
        return piece
    graph = analyze_piece(piece, chords=chords)
    symbols = [
        midi_events.build_meta_event(
            midi_events.TEXT, span.chord.format_symbol(graph.key).encode(), span.start_tick
        )
        for span in chords
    ]
    events = sorted([*piece.events, *symbols], key=lambda event: event.tick)
    return replace(piece, events=events, graph=graph)


def _find_chord(symbol: str) -> Chord | None:
    """Parse `symbol`, dropping its bass and its last extensions until it is a known chord."""
    name, slash, bass = symbol.translate(_ASCII_ACCIDENTALS).replace(" ", "").partition("/")
    for length in range(min(len(name), _MAX_SYMBOL_LENGTH), 0, -1):
        for suffix in slash + bass, "":
            with suppress(DescantError):
                return Chord.parse(name[:length] + suffix)
    return None
