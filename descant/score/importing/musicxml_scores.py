"""MusicXML to a piece. Verovio gives the notes, and its MEI the bars, chords and dynamics."""

import json
import re
import sys
from dataclasses import replace
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import numpy as np

from descant.errors import DescantError
from descant.score import events as midi_events
from descant.score.analysis.downbeats import build_bar_meter
from descant.score.events import Event
from descant.score.importing.conversion import assign_channels, attach_chords, run_converter
from descant.score.importing.mei import (
    Mark,
    PlayedMeasure,
    build_lyric_events,
    group_staves,
    list_marks,
    list_measures,
)
from descant.score.instruments import (
    INSTRUMENT_ALIASES,
    INSTRUMENTS,
    find_unqualified_alias,
)
from descant.score.midi import decode_midi
from descant.score.notation.dynamics import DYNAMIC_VELOCITIES
from descant.score.piece import Part, Piece

TIMEOUT_SECONDS = 120
_VELOCITIES = DYNAMIC_VELOCITIES | {"pppp": 10, "ppp": 20, "fff": 124, "ffff": 127}
_MAX_NAME_WORDS = 6


def decode_musicxml(data: bytes) -> Piece:
    """Decode an uncompressed score at sounding pitch, with its repeats played out."""
    with TemporaryDirectory(prefix="descant-") as name:
        directory = Path(name)
        (directory / "score.musicxml").write_bytes(_normalize_xml(data))
        script = str(Path(__file__).with_name("verovio_worker.py"))
        run_converter([sys.executable, "-P", script], directory, TIMEOUT_SECONDS)
        piece = decode_midi((directory / "score.mid").read_bytes())
        mei = ElementTree.parse(directory / "score.mei").getroot()
        timemap = json.loads((directory / "timemap.json").read_bytes())
    ticks_per_quarter = piece.ticks_per_quarter
    measures = list_measures(mei, timemap, ticks_per_quarter)
    staff_groups = group_staves(mei)
    dynamics = list_marks(measures, "dynam", ticks_per_quarter)
    names = {part.track: part.name for part in piece.parts}
    parts = []
    for part in piece.parts:
        staves = staff_groups.get(part.track, [part.track])
        part = _apply_dynamics(part, [mark for mark in dynamics if mark.staff in staves])
        name = part.name or names.get(staves[0], "")
        parts.append(_infer_program(replace(part, name=name, channel=staves[0])))
    # Verovio's own signature events are misplaced, and its lyrics lack word boundaries.
    events = [
        *(event for event in piece.events if event.channel is not None),
        *piece.get_meta_events(midi_events.TEMPO),
        *_build_meter_events(measures, ticks_per_quarter),
        *_build_key_events(measures),
        *build_lyric_events(mei, timemap, ticks_per_quarter),
    ]
    piece = assign_channels(Piece(ticks_per_quarter, parts, events))
    marks = list_marks(measures, "harm", ticks_per_quarter)
    return attach_chords(piece, {tick: text for tick, _, text in marks})


def _normalize_xml(data: bytes) -> bytes:
    """Check that `data` is well-formed, and encode it as UTF-8 with no document type."""
    try:
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DescantError(f"its XML is damaged or truncated ({error})") from None
    if root.tag != "score-partwise":
        raise DescantError(f"its root element is {root.tag}; save it as score-partwise MusicXML")
    return ElementTree.tostring(root, "unicode").encode()


def _build_meter_events(measures: list[PlayedMeasure], ticks_per_quarter: int) -> list[Event]:
    """State the true length of each bar, joining the halves that a repeat sign splits."""
    bars: list[PlayedMeasure] = []
    for measure in measures:
        bar_ticks = measure.meter.quarters_per_bar * ticks_per_quarter
        if len(bars) > 1 and measure.end_tick - bars[-1].start_tick == bar_ticks:
            bars[-1] = bars[-1]._replace(end_tick=measure.end_tick)
        else:
            bars.append(measure)
    events = []
    current_meter = None
    for bar in bars:
        quarters = Fraction(bar.end_tick - bar.start_tick, ticks_per_quarter)
        meter = bar.meter
        if bar is not bars[-1] and quarters != meter.quarters_per_bar:
            meter = build_bar_meter(quarters)
        if meter != current_meter:
            events.append(midi_events.build_meter_event(meter, bar.start_tick))
        current_meter = meter if meter.quarters_per_bar == quarters else None
    return events


def _build_key_events(measures: list[PlayedMeasure]) -> list[Event]:
    runs = groupby(measures, lambda measure: measure.key)
    return [midi_events.build_key_event(key, next(run).start_tick) for key, run in runs if key]


def _apply_dynamics(part: Part, marks: list[Mark]) -> Part:
    levels = sorted((tick, _VELOCITIES[text]) for tick, _, text in marks if text in _VELOCITIES)
    ticks, velocities = np.array([(-1, DYNAMIC_VELOCITIES["mf"]), *levels]).T
    notes = part.notes.copy()
    notes["velocity"] = velocities[np.searchsorted(ticks, notes["start"], "right") - 1]
    return replace(part, notes=notes)


def _infer_program(part: Part) -> Part:
    """Give a part with no MIDI program the one of the instrument that it is named for."""
    words = re.sub(r"\b(?:I+|IV)\b|\sin\s\S+", "", part.name).split()[:_MAX_NAME_WORDS]
    prefixes = (" ".join(words[:count]) for count in range(len(words), 0, -1))
    alias = next(filter(None, map(find_unqualified_alias, prefixes)), None)
    if part.is_drum or part.program or not alias:
        return part
    instrument = INSTRUMENTS[INSTRUMENT_ALIASES[alias][0]]
    return part if instrument.kind == "drums" else replace(part, program=instrument.programs[0])
