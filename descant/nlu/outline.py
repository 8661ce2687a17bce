"""What the parser may know of the open piece, to resolve words such as "the middle"."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from descant.score.theory import Key


@dataclass(frozen=True)
class PieceOutline:
    """A summary of a piece, in the bar numbers that users see.

    `find_section_spans` takes a `section` argument and returns each match's first and last bar.
    `find_played_bars` takes part names and returns the bars where they have notes, or None if the
    piece has no such part.
    """

    #: The time at which each bar from bar 1 starts, and then the time at which the piece ends.
    bar_line_seconds: tuple[float, ...]
    tempo: float
    key: Key
    beats_per_bar: int
    part_names: tuple[str, ...]
    section_names: tuple[str, ...]
    find_section_spans: Callable[[str], list[tuple[int, int]]]
    find_played_bars: Callable[[Sequence[str]], frozenset[int] | None]
    #: The times of the accents that were requested for the piece.
    hit_seconds: tuple[float, ...] = ()

    @property
    def bar_count(self) -> int:
        return len(self.bar_line_seconds) - 1

    @property
    def seconds(self) -> float:
        return self.bar_line_seconds[-1]

    @property
    def bar_seconds(self) -> float:
        return self.seconds / max(self.bar_count, 1)

    def get_bar_at(self, seconds: float) -> int:
        """Return the number of the bar that sounds at `seconds`."""
        return max(1, min(bisect_right(self.bar_line_seconds, seconds), self.bar_count))

    def get_nearest_bar(self, seconds: float) -> int:
        """Return the number of the bar whose start is nearest to `seconds`."""
        return self.get_bar_at(seconds + self.bar_seconds / 2)


#: Stands in where a message is parsed without its piece, as by `descant understand`.
GENERIC_OUTLINE = PieceOutline(
    bar_line_seconds=tuple(2.0 * index for index in range(65)),
    tempo=120,
    key=Key.parse("C major"),
    beats_per_bar=4,
    part_names=(),
    section_names=(),
    find_section_spans=lambda _: [(9, 16)],
    find_played_bars=lambda _: frozenset(range(1, 65)),
)
