"""A position in a piece, and its resolution to bar numbers."""

import re
from dataclasses import dataclass

from descant.nlu.outline import PieceOutline

#: How far a change reaches on each side of an instant.
_INSTANT_RADIUS_SECONDS = 5
#: An end time on a bar line belongs to the bar before it.
_END_MARGIN_SECONDS = 0.01


@dataclass(frozen=True)
class Position:
    """The scope fields of an operation, or else some `instants` in seconds."""

    bars: str | None = None
    section: str | None = None
    time: str | None = None
    beats: str | None = None
    note: str | None = None
    instants: tuple[float, ...] = ()

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def to_scope(self) -> dict[str, str]:
        """Return the fields that are set. An instant stands for the seconds around it."""
        scope = {name: value for name, value in vars(self).items() if isinstance(value, str)}
        if self.instants:
            start = max(self.instants[0] - _INSTANT_RADIUS_SECONDS, 0)
            scope["time"] = f"{start:g}-{self.instants[-1] + _INSTANT_RADIUS_SECONDS:g}"
        return scope


def resolve_bar_spans(position: Position, outline: PieceOutline) -> list[tuple[int, int]]:
    """Resolve `position` to the first and last bar of each of its spans."""
    if position.instants:
        return [(outline.get_bar_at(time),) * 2 for time in position.instants]
    if position.section:
        return outline.find_section_spans(position.section)
    if position.time:
        start, _, end = position.time.replace("end", f"{outline.seconds}").partition("-")
        if start.startswith("last"):
            start, end = str(outline.seconds - float(start.split()[1])), str(outline.seconds)
        return [
            (
                outline.get_nearest_bar(float(start)),
                outline.get_bar_at(float(end) - _END_MARGIN_SECONDS),
            )
        ]
    spans = []
    for item in (position.bars or "1-end").replace("end", str(outline.bar_count)).split(","):
        numbers = [int(number) for number in re.findall(r"\d+", item)]
        if item.startswith("last"):
            numbers = [max(outline.bar_count - numbers[0] + 1, 1), outline.bar_count]
        elif item.endswith("half"):
            middle = outline.bar_count - outline.bar_count // 2
            numbers = [1, middle] if item.startswith("first") else [middle + 1, outline.bar_count]
        spans.append((numbers[0], numbers[-1]))
    return spans


def resolve_bar_span(position: Position, outline: PieceOutline) -> tuple[int, int]:
    """Resolve the first span of `position`."""
    return resolve_bar_spans(position, outline)[0]


def format_bar_spans(spans: list[tuple[int, int]]) -> str:
    return ",".join(f"{first}-{last}" if last > first else str(first) for first, last in spans)
