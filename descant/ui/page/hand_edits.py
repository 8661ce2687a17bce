"""Converting gestures on the piano roll to operations of music_amend."""

from math import floor
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from descant.errors import DescantError
from descant.limits import MAX_AUDIO_SECONDS, MAX_BARS, MAX_TEXT
from descant.score.edits.scope import get_early_ticks, get_parse_graph
from descant.score.graph import Section
from descant.score.instruments import format_part_names
from descant.score.piece import Piece
from descant.tools.export import format_part_number

type Operations = list[dict[str, Any]]

_PITCH_CLASS_NAMES = ("C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B")
_NOTE_STEPS_PER_BEAT = 4
_COMPOUND_STEPS_PER_BEAT = 6
_HIT_STEPS_PER_BEAT = 1
_BEAT_PRECISION = 1000
Index = Annotated[int, Field(ge=0)]
Seconds = Annotated[float, Field(ge=0, le=MAX_AUDIO_SECONDS)]
MidiPitch = Annotated[int, Field(ge=0, le=127)]


def _get_item(items: Any, index: int, noun: str) -> Any:
    if index >= len(items):
        raise DescantError(f"There is no {noun} at index {index}; the count is {len(items)}.")
    return items[index]


def _format_pitch(pitch: int) -> str:
    octave, pitch_class = divmod(pitch, len(_PITCH_CLASS_NAMES))
    return f"{_PITCH_CLASS_NAMES[pitch_class]}{octave - 1}"


def _get_beat_ticks(piece: Piece, bar_index: int) -> float:
    return float(piece.bars.meters[bar_index].quarters_per_beat) * piece.ticks_per_quarter


def _convert_to_beat(piece: Piece, bar_index: int, tick: int) -> float:
    """Return the beat of `tick` in the bar `bar_index`, counted from 1 and rounded down."""
    beat = 1 + (tick - int(piece.bars.line_ticks[bar_index])) / _get_beat_ticks(piece, bar_index)
    return floor(beat * _BEAT_PRECISION) / _BEAT_PRECISION


def _snap_position(piece: Piece, seconds: float, steps_per_beat: int = 0) -> tuple[int, float]:
    """Return the bar number and beat of the grid point nearest to `seconds`."""
    tick = int(piece.convert_to_ticks(seconds))
    bar_index = int(piece.bars.get_index_at(tick))
    if not steps_per_beat:
        is_compound = piece.bars.meters[bar_index].quarters_per_beat.numerator == 3
        steps_per_beat = _COMPOUND_STEPS_PER_BEAT if is_compound else _NOTE_STEPS_PER_BEAT
    start_tick, end_tick = piece.bars.line_ticks[bar_index : bar_index + 2].tolist()
    step_ticks = _get_beat_ticks(piece, bar_index) / steps_per_beat
    step = round((min(tick, end_tick) - start_tick) / step_ticks)
    if round(step * step_ticks) >= end_tick - start_tick:
        is_last_bar = bar_index == len(piece.bars) - 1
        bar_index, step = (bar_index, step - 1) if is_last_bar else (bar_index + 1, 0)
    return piece.bars.get_number(bar_index), round(1 + step / steps_per_beat, 3)


class _Gesture(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, str_strip_whitespace=True)


class _SectionGesture(_Gesture):
    section: Index

    def _get_section(self, piece: Piece) -> tuple[Section, str]:
        """Return the section and its bar numbers, which unlike its name are unambiguous."""
        section = _get_item(get_parse_graph(piece).sections, self.section, "section")
        get_number = piece.bars.get_number
        return section, f"{get_number(section.start_bar)}-{get_number(section.end_bar - 1)}"


class ResizeSectionGesture(_SectionGesture):
    kind: Literal["resize_section"]
    length: int = Field(ge=1, le=MAX_BARS)

    def build_operations(self, piece: Piece) -> tuple[str, Operations]:
        section, bars = self._get_section(piece)
        operation = {"op": "resize", "bars": bars, "length": self.length}
        return f"Set the length of the {section.name} to {self.length}", [operation]


class SetSectionEnergyGesture(_SectionGesture):
    kind: Literal["set_energy"]
    energy: float = Field(ge=0, le=1)

    def build_operations(self, piece: Piece) -> tuple[str, Operations]:
        section, bars = self._get_section(piece)
        operation = {"op": "set_energy", "bars": bars, "energy": self.energy}
        return f"Set the energy of the {section.name} to {self.energy:.0%}", [operation]


class ReplaceChordGesture(_Gesture):
    kind: Literal["set_chord"]
    chord: Index
    name: str = Field(min_length=1, max_length=MAX_TEXT)

    def build_operations(self, piece: Piece) -> tuple[str, Operations]:
        """A span that starts or ends within a bar needs an operation for each partial bar."""
        span = _get_item(get_parse_graph(piece).chords, self.chord, "chord")
        bars = piece.bars
        first_bar, last_bar = bars.get_index_at([span.start_tick, span.end_tick - 1]).tolist()
        whole_bars = []
        scopes = []
        for bar_index in range(first_bar, last_bar + 1):
            line_start, line_end = bars.line_ticks[bar_index : bar_index + 2].tolist()
            if span.start_tick <= line_start and span.end_tick >= min(line_end, piece.end_tick):
                whole_bars.append(bars.get_number(bar_index))
                continue
            first_beat = _convert_to_beat(piece, bar_index, max(span.start_tick, line_start))
            end_beat = _convert_to_beat(piece, bar_index, min(span.end_tick, line_end))
            last_beat = end_beat - 1 if end_beat.is_integer() else end_beat  # whole ones include
            beats = f"{first_beat:g}-{last_beat:g}"
            scopes.append({"bars": str(bars.get_number(bar_index)), "beats": beats})
        if whole_bars:
            scopes.append({"bars": f"{whole_bars[0]}-{whole_bars[-1]}"})
        operations = [{"op": "set_chords", "chords": self.name} | scope for scope in scopes]
        return f"Change the chord in bar {bars.get_number(first_bar)} to {self.name}", operations


class PlaceHitGesture(_Gesture):
    kind: Literal["add_hit"]
    seconds: Seconds

    def build_operations(self, piece: Piece) -> tuple[str, Operations]:
        bar, beat = _snap_position(piece, self.seconds, _HIT_STEPS_PER_BEAT)
        operation = {"op": "add_hit", "bars": str(bar), "beats": f"{beat:g}"}
        return f"Add a hit at bar {bar}, beat {beat:g}", [operation]


class _PartGesture(_Gesture):
    part: Index

    def _get_part_name(self, piece: Piece) -> str:
        return str(_get_item(format_part_names(piece), self.part, "part"))

    def _select_note(self, piece: Piece, note_index: int) -> dict[str, Any]:
        """Return the scope of one note. A note just before a bar line belongs to the next bar."""
        note = _get_item(_get_item(piece.parts, self.part, "part").notes, note_index, "note")
        tick = min(int(note["start"]) + get_early_ticks(piece), int(piece.bars.line_ticks[-1]) - 1)
        bar_index = int(piece.bars.get_index_at(tick))
        return {
            "parts": [format_part_number(self.part + 1)],
            "bars": str(piece.bars.get_number(bar_index)),
            "beats": f"{_convert_to_beat(piece, bar_index, tick):g}",
            "note": _format_pitch(int(note["pitch"])),
        }


class AddNoteGesture(_PartGesture):
    kind: Literal["add_note"]
    seconds: Seconds
    pitch: MidiPitch

    def build_operations(self, piece: Piece) -> tuple[str, Operations]:
        bar, beat = _snap_position(piece, self.seconds)
        pitch = _format_pitch(self.pitch)
        operation = {
            "op": "add_note",
            "parts": [format_part_number(self.part + 1)],
            "bars": str(bar),
            "beats": f"{beat:g}",
            "pitch": pitch,
        }
        return f"Add {pitch} to the {self._get_part_name(piece)} in bar {bar}", [operation]


class MoveNoteGesture(_PartGesture):
    """Without `seconds`, the note keeps its exact onset."""

    kind: Literal["move_note"]
    note: Index
    pitch: MidiPitch
    seconds: Seconds | None = None

    def build_operations(self, piece: Piece) -> tuple[str, Operations]:
        scope = self._select_note(piece, self.note)
        operation = {"op": "move_note", "pitch": _format_pitch(self.pitch)} | scope
        if self.seconds is not None:
            operation["to_bar"], operation["to_beat"] = _snap_position(piece, self.seconds)
        return f"Move a note of the {self._get_part_name(piece)} in bar {scope['bars']}", [
            operation
        ]


class DeleteNoteGesture(_PartGesture):
    kind: Literal["delete_note"]
    note: Index

    def build_operations(self, piece: Piece) -> tuple[str, Operations]:
        scope = self._select_note(piece, self.note)
        message = f"Delete a note of the {self._get_part_name(piece)} in bar {scope['bars']}"
        return message, [{"op": "silence"} | scope]


type Gesture = (
    ResizeSectionGesture
    | SetSectionEnergyGesture
    | ReplaceChordGesture
    | PlaceHitGesture
    | AddNoteGesture
    | MoveNoteGesture
    | DeleteNoteGesture
)
_GESTURE_ADAPTER: TypeAdapter[Gesture] = TypeAdapter(
    Annotated[Gesture, Field(discriminator="kind")]
)


def compile_gesture(fields: dict[str, Any], piece: Piece) -> tuple[str, Operations]:
    """Return the chat message and the operations for the gesture `fields` on `piece`."""
    try:
        gesture = _GESTURE_ADAPTER.validate_python(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        name = problem["loc"][-1] if problem["loc"] else "kind"
        raise DescantError(f"The {name} is invalid: {problem['msg'].lower()}.") from None
    return gesture.build_operations(piece)
