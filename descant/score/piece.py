"""A piece: notes at their original ticks, every other MIDI event, and the parse graph."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from descant.errors import DescantError
from descant.limits import MAX_BARS_READ, MAX_BEATS
from descant.score import events as midi_events
from descant.score.events import MICROSECONDS_PER_MINUTE, Event
from descant.score.graph import ParseGraph
from descant.score.theory import Key, Meter

IntArray = NDArray[np.int64]
FloatArray = NDArray[np.float64]
NoteArray = NDArray[np.void]

#: `start` and `end` are ticks, and `release` is the note-off velocity. `is_sustained` is set if the
#: sustain pedal goes down at the note's last tick but before its note-off. `channel` is used only
#: in a part with `other_channels`; a note with any other value is on the part's own `channel`.
#: `is_overlapped` is set if the note-on precedes, within its tick, the previous note's note-off,
#: which some synthesizers then apply to both notes.
_NOTE_FIELDS = (
    "start", "end", "pitch", "velocity", "release", "is_sustained", "channel", "is_overlapped",
)  # fmt: skip
NOTE_DTYPE = np.dtype([(name, np.int64) for name in _NOTE_FIELDS])
ROLES = ("melody", "bass", "drums", "harmony", "pad", "counter")
DRUM_CHANNEL = 9
DEFAULT_MICROSECONDS_PER_QUARTER = 500_000
#: Tick and time conversions extrapolate this far past the last note or tempo change.
_TIME_MAP_MARGIN_QUARTERS = 1000
_MAX_DENOMINATOR_POWER = 6
_MAX_SHARPS = 7
_FINEST_SUBDIVISION = 24  # of a quarter note: 32nds and their triplets
#: A tempo map is rubato if no tempo lasts this share of it, and it turns more often than this.
_MIN_STEADY_SHARE, _MAX_RAMP_REVERSALS = 0.2, 2


def build_notes(
    start: ArrayLike, end: ArrayLike, pitch: ArrayLike, velocity: ArrayLike
) -> NoteArray:
    """Build a sorted note array. `start` gives its shape, and the other fields broadcast."""
    notes = np.zeros(np.shape(start), NOTE_DTYPE)
    notes["start"], notes["end"], notes["pitch"], notes["velocity"] = start, end, pitch, velocity
    return sort_notes(notes)


def sort_notes(notes: NoteArray) -> NoteArray:
    """Return a copy of `notes` sorted by start, then pitch, then end."""
    return notes[np.lexsort((notes["end"], notes["pitch"], notes["start"]))]


@dataclass(eq=False)
class Part:
    """The notes that one program plays on one track and channel. Channels count from 0.

    An MPE instrument, or a guitar with a channel for each string, also has `other_channels`.
    """

    name: str
    program: int
    notes: NoteArray
    track: int
    channel: int
    port: int = 0
    is_drum: bool = False
    other_channels: tuple[int, ...] = ()

    @property
    def channels(self) -> tuple[int, ...]:
        return self.channel, *self.other_channels

    def split_by_channel(self) -> list[Part]:
        """Return a single-channel part for each of this part's channels that has notes."""
        if not self.other_channels:
            return [self]
        is_other = np.isin(self.notes["channel"], self.other_channels)
        channels = np.where(is_other, self.notes["channel"], self.channel)
        return [
            replace(self, notes=self.notes[channels == channel], channel=channel, other_channels=())
            for channel in np.unique(channels).tolist()
        ]


@dataclass(frozen=True, eq=False)
class BarGrid:
    """The tick of each bar line (one more than there are bars), and each bar's meter."""

    line_ticks: IntArray
    meters: tuple[Meter, ...]
    has_pickup: bool = False

    def __len__(self) -> int:
        return len(self.meters)

    def get_number(self, bar_index: int) -> int:
        """Convert `bar_index` to a printed bar number: from 1, with a pickup as bar 0."""
        return bar_index if self.has_pickup else bar_index + 1

    def get_index_at(self, ticks: ArrayLike) -> IntArray:
        """Return the index of the bar that contains each of `ticks`, clipped to the piece."""
        return np.clip(np.searchsorted(self.line_ticks, ticks, "right") - 1, 0, len(self) - 1)

    @cached_property
    def beat_ticks(self) -> IntArray:
        """The tick of each felt beat, then the last bar line. Odd meters end on a short beat."""
        beats_by_meter = {meter: float(meter.beats_per_bar) for meter in set(self.meters)}
        bar_beats = np.array([beats_by_meter[meter] for meter in self.meters])
        beat_counts = np.ceil(bar_beats).astype(np.int64)
        bar_indices = np.repeat(np.arange(len(self)), beat_counts)
        first_beats = np.cumsum(beat_counts) - beat_counts
        beat_in_bar = np.arange(len(bar_indices)) - first_beats[bar_indices]
        bar_lengths = np.diff(self.line_ticks)[bar_indices]
        ticks = self.line_ticks[bar_indices] + bar_lengths * beat_in_bar / bar_beats[bar_indices]
        return np.unique(np.append(np.rint(ticks).astype(np.int64), self.line_ticks[-1]))


@dataclass(eq=False)
class Piece:
    """Treat a piece as immutable, as derived values are cached. `events` are in tick order."""

    ticks_per_quarter: int
    parts: list[Part]
    events: list[Event] = field(default_factory=list)
    graph: ParseGraph | None = None

    @cached_property
    def end_tick(self) -> int:
        """The tick at which the last note ends."""
        return max(int(part.notes["end"].max(initial=0)) for part in self.parts)

    @cached_property
    def first_onset_tick(self) -> int:
        return min(int(part.notes["start"].min(initial=self.end_tick)) for part in self.parts)

    @cached_property
    def has_played_timing(self) -> bool:
        """Whether most onsets of some part are off every notated subdivision of the beat."""
        offsets = (
            _FINEST_SUBDIVISION * part.notes["start"] % self.ticks_per_quarter
            for part in self.parts
        )
        return any(2 * np.count_nonzero(values) > len(values) for values in offsets)

    @cached_property
    def _meta_events(self) -> dict[int, list[Event]]:
        events_by_type = defaultdict(list)
        for event in self.events:
            if event.data[0] == midi_events.META:
                events_by_type[event.data[1]].append(event)
        return events_by_type

    def get_meta_events(self, meta_type: int) -> list[Event]:
        return self._meta_events.get(meta_type, [])

    @cached_property
    def _control_changes(self) -> dict[tuple[int, int, int], list[tuple[int, int]]]:
        """(tick, value) pairs by port, channel and controller."""
        ports = midi_events.get_track_ports(self.events)
        changes = defaultdict(list)
        for tick, track, data in self.events:
            if data[0] & 0xF0 == midi_events.CONTROL:
                changes[ports.get(track, 0), data[0] & 0x0F, data[1]].append((tick, data[2]))
        return changes

    @property
    def parts_by_sound(self) -> dict[tuple[int, int], Part]:
        """The parts by channel and program, which identify a part across versions."""
        return {(part.channel, part.program): part for part in self.parts}

    def get_control_changes(self, part: Part, controller: int) -> list[tuple[int, int]]:
        """Return each (tick, value) of `controller` on the channel of `part`."""
        return self._control_changes.get((part.port, part.channel, controller), [])

    def get_control_values(
        self, part: Part, controller: int, ticks: ArrayLike, default: int
    ) -> IntArray:
        """Return the value of `controller` on the channel of `part` at each of `ticks`."""
        changes = self.get_control_changes(part, controller)
        change_ticks, values = np.array([(-1, default), *changes]).T
        return np.asarray(values[np.searchsorted(change_ticks, ticks, "right") - 1])

    def compute_sounding_ends(self, part: Part) -> IntArray:
        """Compute the tick at which each note of `part` stops sounding under the sustain pedal."""
        ends = part.notes["end"]
        changes = self.get_control_changes(part, midi_events.PEDAL)
        releases = [tick for tick, value in changes if value < midi_events.PEDAL_THRESHOLD]
        release_ticks = np.array([*releases, self.end_tick])
        pedal_values = self.get_control_values(part, midi_events.PEDAL, ends, 0)
        next_releases = release_ticks[np.searchsorted(release_ticks[:-1], ends)]
        return np.where(pedal_values >= midi_events.PEDAL_THRESHOLD, next_releases.clip(ends), ends)

    @cached_property
    def tempos(self) -> dict[int, int]:
        """Microseconds per quarter note, by the tick at which each tempo starts."""
        events = self.get_meta_events(midi_events.TEMPO)
        changes = ((event.tick, int.from_bytes(event.data[2:5])) for event in events)
        return {0: DEFAULT_MICROSECONDS_PER_QUARTER} | {
            tick: microseconds for tick, microseconds in changes if microseconds
        }

    @cached_property
    def meters(self) -> dict[int, Meter]:
        """Meters by the tick at which each starts."""
        return {0: Meter()} | {
            tick: Meter(data[2], 2 ** data[3])
            for tick, _, data in self.get_meta_events(midi_events.METER)
            if len(data) >= 4 and data[2] and data[3] <= _MAX_DENOMINATOR_POWER
        }

    @cached_property
    def key_signatures(self) -> list[tuple[int, Key]]:
        """The tick and key of each valid key signature. They need not match the notes."""
        return [
            (tick, Key(sharps, bool(data[3])))
            for tick, _, data in self.get_meta_events(midi_events.KEY)
            if len(data) >= 4
            and abs(sharps := int.from_bytes(data[2:3], signed=True)) <= _MAX_SHARPS
        ]

    @property
    def first_key_signature(self) -> Key | None:
        return self.key_signatures[0][1] if self.key_signatures else None

    @cached_property
    def _time_map(self) -> tuple[FloatArray, FloatArray]:
        """The tick and the time in seconds of each tempo change, and of a point past the end."""
        margin = _TIME_MAP_MARGIN_QUARTERS * self.ticks_per_quarter
        ticks = np.array([*self.tempos, max(self.end_tick, *self.tempos) + margin], dtype=float)
        span_seconds = np.diff(ticks) * list(self.tempos.values()) / (1e6 * self.ticks_per_quarter)
        return ticks, np.append(0, np.cumsum(span_seconds))

    def convert_to_seconds(self, ticks: ArrayLike) -> FloatArray:
        return np.asarray(np.interp(np.asarray(ticks, dtype=float), *self._time_map))

    def convert_to_ticks(self, seconds: ArrayLike) -> IntArray:
        map_ticks, map_seconds = self._time_map
        exact_ticks = np.interp(np.asarray(seconds, dtype=float), map_seconds, map_ticks)
        return np.asarray(np.rint(exact_ticks), np.int64)

    @property
    def seconds(self) -> float:
        return float(self.convert_to_seconds(self.end_tick))

    def _select_longest[T](self, changes: dict[int, T]) -> T:
        """Select the value that applies for the most ticks. `changes` is keyed by start tick."""
        total_ticks: dict[T, int] = defaultdict(int)
        for start, stop in pairwise([*changes, self.end_tick]):
            total_ticks[changes[start]] += max(min(stop, self.end_tick) - start, 0)
        return max(total_ticks, key=total_ticks.__getitem__)

    @property
    def meter(self) -> Meter:
        """The meter that lasts longest."""
        return self._select_longest(self.meters)

    @cached_property
    def tempo(self) -> float:
        """The tempo that lasts longest or, under rubato, the median, in felt beats per minute."""
        microseconds: float = self._select_longest(self.tempos)
        values = np.array([*self.tempos.values()])
        lengths = np.diff(np.minimum([*self.tempos, self.end_tick], self.end_tick))
        is_steady = lengths[values == microseconds].sum() >= _MIN_STEADY_SHARE * self.end_tick
        if not is_steady and np.count_nonzero(np.diff(np.diff(values) > 0)) > _MAX_RAMP_REVERSALS:
            microseconds = float(np.quantile(values, 0.5, weights=lengths, method="inverted_cdf"))
        return MICROSECONDS_PER_MINUTE / microseconds / float(self.meter.quarters_per_beat)

    @cached_property
    def bars(self) -> BarGrid:
        """The bars up to the last note, by the file's meters. A meter change starts a bar."""
        last_start = max(int(part.notes["start"].max(initial=0)) for part in self.parts)
        # A note that ends within a 32nd note after a bar line does not add a bar.
        end_tick = max(self.end_tick - self.ticks_per_quarter // 8, last_start + 1)
        line_ticks: list[int] = []
        meters: list[Meter] = []
        last_line_tick = 0
        beat_count = Fraction()
        for start, stop in pairwise([*self.meters, end_tick]):
            meter = self.meters[start]
            bar_length = max(round(meter.quarters_per_bar * self.ticks_per_quarter), 1)
            starts = range(start, min(stop, end_tick), bar_length)
            beat_count += len(starts) * meter.beats_per_bar
            if len(line_ticks) + len(starts) > MAX_BARS_READ:
                raise DescantError(f"The piece is longer than the limit of {MAX_BARS_READ:,} bars.")
            if beat_count > MAX_BEATS:
                raise DescantError(f"The piece is longer than the limit of {MAX_BEATS:,} beats.")
            if starts:
                line_ticks += starts
                meters += [meter] * len(starts)
                last_line_tick = starts[-1] + bar_length
        all_lines = np.array([*line_ticks, last_line_tick])
        return BarGrid(all_lines, tuple(meters), _has_pickup(np.diff(all_lines)))


def _has_pickup(bar_lengths: IntArray) -> bool:
    """Treat a short first bar as a pickup unless the third has its length, as in 3/4 + 4/4."""
    is_short = len(bar_lengths) > 1 and bool(bar_lengths[0] < bar_lengths[1])
    return is_short and bar_lengths[0] not in bar_lengths[2:3]
