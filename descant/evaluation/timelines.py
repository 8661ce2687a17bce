"""Measure whether random timelines are met, reading each file back with pretty_midi and mido.

- Sections: each marker has its name, and lies at the stated bar or within 0.1 s of the stated
  length. Where the tempo is stated too, whole bars may be half a bar off.
- Tempos, meters, keys: the values in force at a section's first and last beats are those stated.
- Notes in key: the share of the pitched notes' duration that lies in each section's scale.
- Charts: the share of beats whose chord is the major or minor triad that best matches all the
  pitched notes during that chord. Lead-ins and the closing chord count as misses.
- Hits: every part that plays in the section strikes within 30 ms, louder than its other notes
  nearby.
- Length: with every length in seconds and a free tempo, the file is at most 0.1 s short, and not
  over.
"""

import io
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mido
import numpy as np
import pretty_midi
from numpy.random import Generator

from descant.score.piece import FloatArray
from descant.score.theory import Chord, Key, Meter
from descant.store.store import Store
from descant.tools.base import Caller
from descant.tools.generate.tool import music_generate
from descant.utils.progress_bar import track_progress

type Request = dict[str, Any]

_STYLES = ("pop", "rock", "folk", "jazz", "calm piano", "electronic", "cinematic", "funk", "reggae")
_NAMES = ("intro", "verse", "chorus", "bridge", "build", "drop", "scene one", "cool-down", "outro")
_MODES = ("major", "major", "minor", "minor", "dorian", "mixolydian", "lydian", "phrygian")
_METERS = ("4/4", "4/4", "4/4", "3/4", "6/8", "5/4")
_ENDINGS = ("cadence", "button", "fade", "ritardando")
#: The probability that a section states each of these.
_PROBABILITIES = {
    "tempo": 0.5, "end_tempo": 0.2, "key": 0.4, "meter": 0.2, "chords": 0.6, "energy": 0.4,
    "without": 0.2, "seconds": 0.3,
}  # fmt: skip
_FREE_TEMPO_PROBABILITY, _HIT_PROBABILITY, _SPLIT_BAR_PROBABILITY = 0.4, 0.5, 0.2
_HIT_TOLERANCE_SECONDS, _LENGTH_TOLERANCE_SECONDS, _TEMPO_TOLERANCE = 0.03, 0.1, 0.01
_NEARBY_SECONDS = 1.0
_BASS_ROOT_WEIGHT = 0.25  # of the lowest note in a chord's span, against the whole span's notes
_TRIADS = [Chord(root, quality) for quality in ("", "m") for root in range(12)]
_TRIAD_TEMPLATES = np.array([np.isin(range(12), chord.pitch_classes) for chord in _TRIADS])
_MIN_SECTION_SECONDS = 2.6


def sample_timeline(rng: Generator) -> Request:
    """Sample two to five short sections. With a free tempo, all lengths are in seconds."""
    is_tempo_free = rng.random() < _FREE_TEMPO_PROBABILITY
    request: Request = {
        "text": str(rng.choice(_STYLES)),
        "key": str(_sample_key(rng)),
        "meter": str(rng.choice(_METERS)),
        "ending": str(rng.choice(_ENDINGS)),
        "seed": int(rng.integers(1_000_000)),
        "sections": [],
    }
    for name in rng.choice(_NAMES, rng.integers(2, 6), replace=False).tolist():
        fields = {name for name, chance in _PROBABILITIES.items() if rng.random() < chance}
        section: Request = {"name": name}
        if is_tempo_free or "seconds" in fields:
            section["seconds"] = round(float(rng.uniform(8, 20)), 1)
        else:
            section["bars"] = int(rng.choice([4, 4, 6, 8, 8]))
        if not is_tempo_free and "tempo" in fields:
            section["tempo"] = int(rng.integers(60, 181))
            if "end_tempo" in fields:
                section["end_tempo"] = int(rng.integers(60, 181))
        if "key" in fields:
            section["key"] = str(_sample_key(rng))
        if "meter" in fields:
            section["meter"] = str(rng.choice(_METERS))
        if "chords" in fields:
            section["chords"] = _sample_chart(Key.parse(section.get("key") or request["key"]), rng)
        if "energy" in fields:
            section["energy"] = round(float(rng.random()), 2)
        if "without" in fields:
            section["without"] = ["drums"]
        request["sections"].append(section)
    if rng.random() < _HIT_PROBABILITY:
        # No section is shorter than four bars of 6/8 at 180, so these lie inside the piece.
        latest = (
            sum(section.get("seconds", _MIN_SECTION_SECONDS) for section in request["sections"]) - 3
        )
        request["hits"] = sorted(rng.uniform(1, latest, rng.integers(1, 3)).round(2).tolist())
    return request


def _sample_key(rng: Generator) -> Key:
    return Key.from_mode(int(rng.integers(12)), str(rng.choice(_MODES)))


def _sample_chart(key: Key, rng: Generator) -> str:
    triads = [chord for chord in map(key.build_triad, range(7)) if chord.quality != "dim"]
    bars = [[triads[0]]]
    for _ in range(3):
        chord_count = 2 if rng.random() < _SPLIT_BAR_PROBABILITY else 1
        bars.append([triads[index] for index in rng.choice(len(triads), chord_count, False)])
    return " | ".join(" ".join(chord.format_symbol(key) for chord in bar) for bar in bars)


@dataclass(frozen=True)
class _ReadSection:
    """A stated section, and where the file has it."""

    stated: Request
    key: Key
    meter: Meter
    start_tick: int
    end_tick: int
    is_last: bool


class _MidiFile:
    def __init__(self, data: bytes) -> None:
        self.music = pretty_midi.PrettyMIDI(io.BytesIO(data))
        messages = mido.MidiFile(file=io.BytesIO(data), charset="utf-8").tracks[0]
        ticks = np.cumsum([message.time for message in messages]).tolist()
        self._conductor = list(zip(ticks, messages, strict=True))
        notes = [note for track in self.music.instruments for note in track.notes]
        self.seconds: float = max(note.end for note in notes)
        self._pitched = np.array(
            [
                (note.start, note.end, note.pitch)
                for track in self.music.instruments
                if not track.is_drum
                for note in track.notes
            ]
        )

    def list_messages(self, message_type: str) -> list[tuple[int, Any]]:
        return [
            (tick, message) for tick, message in self._conductor if message.type == message_type
        ]

    def get_message_at(self, message_type: str, tick: float) -> Any:
        return [message for start, message in self.list_messages(message_type) if start <= tick][-1]

    def convert_to_seconds(self, tick: float) -> float:
        return min(float(self.music.tick_to_time(int(tick))), self.seconds)

    def compute_chroma(self, start_tick: float, end_tick: float) -> tuple[FloatArray, int | None]:
        """Return how long each pitch class sounds in a span, and that of its lowest note."""
        start, end = self.convert_to_seconds(start_tick), self.convert_to_seconds(end_tick)
        starts, ends, pitches = self._pitched.T
        overlaps = (np.minimum(ends, end) - np.maximum(starts, start)).clip(0)
        sounding = pitches[overlaps > _HIT_TOLERANCE_SECONDS]
        chroma = np.bincount(pitches.astype(int) % 12, overlaps, 12).astype(np.float64)
        return chroma, int(sounding.min()) % 12 if len(sounding) else None


def measure_timeline(request: Request, midi_bytes: bytes) -> dict[str, list[float]]:
    """Return the outcomes of each measure, which are 1 or 0 except for the notes in key."""
    midi = _MidiFile(midi_bytes)
    markers = midi.list_messages("marker")
    ticks = [*(tick for tick, _ in markers), int(midi.music.time_to_tick(midi.seconds))]
    stated_sections = request["sections"]
    outcomes: dict[str, list[float]] = {
        "section_names": [
            [marker.text for _, marker in markers] == [item["name"] for item in stated_sections]
        ]
    }
    for stated, (start_tick, end_tick) in zip(stated_sections, pairwise(ticks), strict=True):
        section = _ReadSection(
            stated,
            Key.parse(stated.get("key", request["key"])),
            Meter.parse(stated.get("meter", request["meter"])),
            start_tick,
            end_tick,
            stated is stated_sections[-1],
        )
        for name, values in _measure_section(section, request, midi).items():
            outcomes.setdefault(name, []).extend(values)
    hits = request.get("hits", [])
    outcomes["hits"] = [_is_hit_struck(seconds, hits, midi, ticks) for seconds in hits]
    if all("seconds" in section and "tempo" not in section for section in stated_sections):
        expected = sum(section["seconds"] for section in stated_sections)
        shortfall = expected - midi.music.get_end_time()
        outcomes["length"] = [-1e-9 <= shortfall <= _LENGTH_TOLERANCE_SECONDS]
    return outcomes


def _measure_section(
    section: _ReadSection, request: Request, midi: _MidiFile
) -> dict[str, list[float]]:
    stated, meter, key = section.stated, section.meter, section.key
    beat_ticks = float(meter.quarters_per_beat) * midi.music.resolution
    bar_ticks = float(meter.beats_per_bar) * beat_ticks
    exact_bars = (section.end_tick - section.start_tick) / bar_ticks
    bar_count = ceil(exact_bars - 1e-6)
    signature = midi.get_message_at("time_signature", section.start_tick)
    key_name = midi.get_message_at("key_signature", section.start_tick).key
    chroma, _ = midi.compute_chroma(section.start_tick, section.end_tick)
    outcomes: dict[str, list[float]] = {
        "meters": [Meter(signature.numerator, signature.denominator) == meter],
        "keys": [Key.parse(key_name) == Key(key.sharps, key.is_minor)],
        "notes_in_key": [chroma[list(map(key.contains, range(12)))].sum() / chroma.sum()],
    }
    if "bars" in stated:
        outcomes["section_bars"] = [
            (bar_count if section.is_last else exact_bars) == stated["bars"]
        ]
    else:
        seconds = midi.convert_to_seconds(section.end_tick) - midi.convert_to_seconds(
            section.start_tick
        )
        error = abs(seconds - stated["seconds"])
        if any("tempo" in other and "seconds" in other for other in request["sections"]):
            outcomes["section_seconds_within_a_bar"] = [error <= _measure_longest_bar(midi)]
        else:
            outcomes["section_seconds"] = [error <= _LENGTH_TOLERANCE_SECONDS]
    if "tempo" in stated:
        points = [(section.start_tick, stated["tempo"])]
        if not (section.is_last and request["ending"] == "ritardando"):
            points.append((section.end_tick - 1, stated.get("end_tempo", stated["tempo"])))
        outcomes["tempos"] = [
            abs(
                mido.tempo2bpm(midi.get_message_at("set_tempo", tick).tempo)
                / meter.quarters_per_beat
                - tempo
            )
            < _TEMPO_TOLERANCE
            for tick, tempo in points
        ]
    if "chords" in stated:
        chart = [bar.split() for bar in stated["chords"].split("|")]
        outcomes["chart_beats"] = []
        for bar_index in range(bar_count):
            symbols = chart[bar_index % len(chart)]
            beats = np.ceil(np.linspace(0, float(meter.beats_per_bar), len(symbols) + 1))
            edges = section.start_tick + bar_index * bar_ticks + beats * beat_ticks
            for symbol, span, beat_count in zip(
                symbols, pairwise(edges), np.diff(beats), strict=True
            ):
                if span[0] < section.end_tick:
                    is_heard = _detect_triad(*midi.compute_chroma(*span)) == Chord.parse(symbol)
                    outcomes["chart_beats"] += [is_heard] * int(beat_count)
    return outcomes


def _measure_longest_bar(midi: _MidiFile) -> float:
    return float(np.diff([*midi.music.get_downbeats(), midi.seconds]).max())


def _detect_triad(chroma: FloatArray, bass: int | None) -> Chord | None:
    if bass is None:
        return None
    is_root = np.array([chord.root == bass for chord in _TRIADS])
    return _TRIADS[
        int((_TRIAD_TEMPLATES @ chroma / chroma.sum() + _BASS_ROOT_WEIGHT * is_root).argmax())
    ]


def _is_hit_struck(
    seconds: float, hits: list[float], midi: _MidiFile, section_ticks: list[int]
) -> bool:
    bounds = np.array([midi.convert_to_seconds(tick) for tick in section_ticks])
    index = int(np.searchsorted(bounds, seconds + 1e-3, "right")) - 1
    results = []
    for track in midi.music.instruments:
        starts, velocities = np.array([(note.start, note.velocity) for note in track.notes]).T
        if ((starts >= bounds[index]) & (starts < bounds[index + 1])).any():
            distances = np.abs(starts - seconds)
            is_hit = distances <= _HIT_TOLERANCE_SECONDS
            is_any_hit = np.abs(starts[:, None] - hits).min(axis=1) <= _HIT_TOLERANCE_SECONDS
            nearby = velocities[~is_any_hit & (distances < _NEARBY_SECONDS)]
            results.append(
                velocities[is_hit].max(initial=0) > (np.median(nearby) if len(nearby) else 0)
            )
    return all(results)


def evaluate_timelines(timeline_count: int, seed: int, model: str) -> dict[str, Any]:
    """Return the mean and the number of the outcomes of each measure."""
    rng = np.random.default_rng(seed)
    outcomes: dict[str, list[float]] = {}
    with TemporaryDirectory() as home:
        caller = Caller(store=Store(Path(home)))
        for _ in track_progress(range(timeline_count), "Composing timelines", timeline_count):
            request = sample_timeline(rng)
            result = music_generate.run(request | {"audio": False, "model": model}, caller)
            midi_bytes = Path(result["files"]["midi"]).read_bytes()
            for name, values in measure_timeline(request, midi_bytes).items():
                outcomes.setdefault(name, []).extend(values)
    measures = {
        name: {"mean": round(float(np.mean(values)), 3), "count": len(values)}
        for name, values in outcomes.items()
        if values
    }
    return {"timelines": timeline_count, **measures}
