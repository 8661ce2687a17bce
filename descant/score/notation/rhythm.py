"""One voice in one bar as note values: tied so that the beats show, with triplets and beams."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from descant.score.notation.grid import (
    DOTTED_QUARTER,
    EIGHTH,
    HALF,
    QUARTER,
    THIRTY_SECOND,
    WrittenBar,
)
from descant.score.notation.voices import WrittenChord

#: Each length that one note can show, longest first, with its type and its number of dots.
_NOTE_TYPES = {
    144: ("whole", 1), 96: ("whole", 0), 72: ("half", 1), 48: ("half", 0), 36: ("quarter", 1),
    24: ("quarter", 0), 18: ("eighth", 1), 12: ("eighth", 0), 9: ("16th", 1), 6: ("16th", 0),
    3: ("32nd", 0),
}  # fmt: skip
_TRIPLET_LENGTHS = (16, 12, 8, 4)
_FLAG_COUNTS = {"eighth": 1, "16th": 2, "32nd": 3}
#: A note's beam at one level, by whether the previous and the next note have that level.
_BEAM_TYPES = {(False, True): "begin", (True, True): "continue", (True, False): "end"}


@dataclass
class WrittenNote:
    """A written note or, with no `chord`, a rest. `tuplet` marks a triplet's start and stop."""

    start: int
    length: int
    chord: WrittenChord | None
    is_triplet: bool
    tuplet: str = ""
    beams: list[str] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.start + self.length

    @property
    def written_length(self) -> int:
        return self.length * 3 // 2 if self.is_triplet else self.length

    @property
    def note_type(self) -> tuple[str, int]:
        """The MusicXML type and the number of dots."""
        return _NOTE_TYPES[self.written_length]

    @property
    def is_tied_from_previous(self) -> bool:
        return self.chord is not None and self.start > self.chord.start

    @property
    def is_tied_to_next(self) -> bool:
        return self.chord is not None and self.end < self.chord.end


def split_into_values(chords: Sequence[WrittenChord], bar: WrittenBar) -> list[WrittenNote]:
    """Fill `bar` with notes and rests. `chords` sound in it, one at a time."""
    spans: list[tuple[int, int, WrittenChord | None]] = []
    time = bar.start
    for chord in chords:
        start, end = max(chord.start, bar.start), min(chord.end, bar.end)
        spans += [(time, start, None), (start, end, chord)]
        time = end
    spans.append((time, bar.end, None))
    triplet_beats = {bar.get_beat_index(start) for start, _, _ in spans if start % THIRTY_SECOND}
    values = [value for span in spans for value in _split_span(*span, bar, triplet_beats)]
    for beat_index, group in groupby(values, lambda value: bar.get_beat_index(value.start)):
        beat_values = list(group)
        if beat_index in triplet_beats:
            beat_values[0].tuplet, beat_values[-1].tuplet = "start", "stop"
        for has_flags, run in groupby(beat_values, lambda value: _count_flags(value) > 0):
            if has_flags:
                _assign_beams(list(run))
    return values


def _split_span(
    start: int, end: int, chord: WrittenChord | None, bar: WrittenBar, triplet_beats: set[int]
) -> Iterator[WrittenNote]:
    while start < end:
        beat_index = bar.get_beat_index(start)
        if beat_index in triplet_beats:
            max_length = min(end, bar.beat_times[beat_index + 1]) - start
            length = next(length for length in _TRIPLET_LENGTHS if length <= max_length)
        else:
            triplet_starts = (
                bar.beat_times[index] for index in triplet_beats if index > beat_index
            )
            max_length = min([end, *triplet_starts]) - start
            length = next(
                length
                for length in _NOTE_TYPES
                if length <= max_length and _is_readable(start, length, bar, chord is None)
            )
        yield WrittenNote(start, length, chord, beat_index in triplet_beats)
        start += length


def _is_readable(start: int, length: int, bar: WrittenBar, is_rest: bool) -> bool:
    """Return whether one symbol of `length` at `start` leaves the beats of `bar` visible."""
    beat_index, end = bar.get_beat_index(start), start + length
    beat_start, beat_end = bar.beat_times[beat_index : beat_index + 2]
    is_compound = beat_end - beat_start > QUARTER
    if end <= beat_end:
        if not is_rest and (length <= EIGHTH or not is_compound):
            return True
        return (start - beat_start) % min(length, EIGHTH) == 0
    is_whole_beats = start == beat_start and end in bar.beat_times
    if is_compound:
        return is_whole_beats
    has_four_beats = len(bar.beat_times) == 5
    hides_middle = has_four_beats and bar.start < start < bar.start + HALF < end
    if is_rest:
        return start == beat_start and length == HALF and has_four_beats and not hides_middle
    is_syncopation = QUARTER <= length <= DOTTED_QUARTER and (start - beat_start) % EIGHTH == 0
    return is_whole_beats or (is_syncopation and not hides_middle)


def _count_flags(value: WrittenNote) -> int:
    return _FLAG_COUNTS.get(value.note_type[0], 0) if value.chord else 0


def _assign_beams(values: list[WrittenNote]) -> None:
    if len(values) < 2:
        return
    flag_counts = [0, *map(_count_flags, values), 0]
    for index, value in enumerate(values, 1):
        hook = "backward hook" if index > 1 else "forward hook"
        for level in range(1, flag_counts[index] + 1):
            neighbors = flag_counts[index - 1] >= level, flag_counts[index + 1] >= level
            value.beams.append(_BEAM_TYPES.get(neighbors, hook))
