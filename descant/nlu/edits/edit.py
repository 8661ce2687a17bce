"""One clause that changes a piece, with its scope resolved."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import ValidationError

from descant.nlu.amounts import Length, parse_degree
from descant.nlu.clauses import Clause
from descant.nlu.description import parse_description
from descant.nlu.errors import UnmetError, build_parse_error
from descant.nlu.outline import PieceOutline
from descant.nlu.part_names import parse_new_instruments
from descant.nlu.positions import Position, resolve_bar_span
from descant.score.edits.operations import OPERATION_TYPES, Operation


class SourcePiece(NamedTuple):
    piece_id: str
    outline: PieceOutline


@dataclass
class Edit:
    """A clause and its scope. `read_slots` records what its compiler used, to detect the rest."""

    clause: Clause
    outline: PieceOutline
    position: Position = field(default_factory=Position)
    parts: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    #: The piece that the clause copies from.
    source_piece: SourcePiece | None = None
    read_slots: set[str] = field(default_factory=set)
    has_untagged_value: bool = False

    @property
    def amount(self) -> float:
        untagged = re.search(
            r"\b(?:(?:a )?(?:bit|little|lil)|a (?:touch|tad|lot|hair|notch)|slightly)\b",
            self.clause.untagged_text,
        )
        return parse_degree(self.clause.get_slot("degree") or (untagged[0] if untagged else ""))

    @property
    def bar_span(self) -> tuple[int, int]:
        return resolve_bar_span(self.position, self.outline)

    def read_slot(self, name: str) -> str:
        self.read_slots.add(name)
        return self.clause.get_slot(name)

    def read_value(self, kind: str, control: str) -> str:
        """Read the last `value`, as a correction comes last, or else the clause's own `control`."""
        self.read_slots.add("value")
        texts = [
            text
            for text in self.clause.get_slots("value")
            if _find_control(text, control) or (text.isdigit() and control in ("tempo", "length"))
        ]
        texts = texts or self.clause.get_slots("value")
        if texts and (
            len(texts) > 1
            or texts[0].isdigit()
            or _find_control(texts[0], control)
            or not _find_control(self.clause.text, control)
        ):
            return texts[-1]
        if text := _find_control(self.clause.text, control):
            self.has_untagged_value = True
            return text
        raise build_parse_error(kind, "")

    def require_slot(self, name: str, kind: str) -> str:
        """Read the slot `name`, which must hold a `kind` such as "the chords"."""
        if text := self.read_slot(name):
            return text
        raise build_parse_error(kind, "")

    def require_parts(self) -> list[str]:
        if not self.parts:
            raise build_parse_error("the instrument", "")
        return self.parts

    def read_instruments(self) -> list[str]:
        self.read_slots.add("new")
        text = " and ".join(self.clause.get_slots("new"))
        return parse_new_instruments(text, self.outline.part_names)

    def has_part(self, name: str) -> bool:
        return self.outline.find_played_bars([name]) is not None

    def count_bars(self, length: Length) -> int:
        seconds = self.count_seconds(length)
        return length.bars or max(round(seconds / self.outline.bar_seconds), 1)

    def count_seconds(self, length: Length) -> float:
        if length.beats:
            return 60 * length.beats / self.outline.tempo
        return length.seconds or (length.bars or 0) * self.outline.bar_seconds

    def build(self, op: str, position: Position | None = None, **values: Any) -> Operation:
        """Build the operation `op` on this scope, or at another `position`."""
        scope = (self.position if position is None else position).to_scope()
        keep = [name for name in self.keep if name not in values.get("parts", self.parts)]
        return build_operation({"op": op, **scope, "parts": self.parts, "keep": keep} | values)


def _find_control(text: str, control: str) -> str | None:
    """Find a key, a meter, a tempo or a length in `text`, and return it with its unit."""
    controls = parse_description(f"in {text}" if control in ("key", "meter") else text).controls
    units = {"length": {"bars": " bars", "seconds": " seconds"}}.get(control, {control: ""})
    return next(
        (f"{controls[name]}{unit}" for name, unit in units.items() if name in controls), None
    )


#: Compiles one intent.
type Compiler = Callable[[Edit], list[Operation]]


def build_operation(values: dict[str, Any]) -> Operation:
    """Validate `values`, less any that are None, and raise `UnmetError` for one out of range."""
    stated = {name: value for name, value in values.items() if value is not None}
    try:
        return OPERATION_TYPES[values["op"]].model_validate(stated)
    except ValidationError as error:
        problem = error.errors()[0]
    reason = problem["msg"].replace("Input", "it").removeprefix("Value error, ")
    if not problem["loc"]:
        raise UnmetError(f"That is not enough to go on: {reason}.")
    raise UnmetError(f"The {problem['loc'][0]} cannot be {problem['input']}: {reason}.")
