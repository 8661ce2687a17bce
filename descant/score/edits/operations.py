"""The typed edits of `music_amend`, as data: the parser, an LLM and the page all produce these.

Each operation has `op`, a scope and its own values. Bars and beats count from 1, as in a score.
"""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from descant.limits import MAX_BARS, MAX_SECONDS, MAX_TEXT

#: As a value of `bars`: the bars that the preceding operation changed or inserted.
PREVIOUS_BARS = "previous"
MAX_OPERATIONS = 100
MAX_REPEAT_COUNT = 64
MAX_NOTE_BEATS = 256
MAX_NOTES_TEXT = 200_000  # characters


def _format_range(value: Any) -> Any:
    """Accept 9, 2.5 and [9, 16] for "9", "2.5" and "9-16"."""
    if isinstance(value, list | tuple):
        return "-".join(map(str, value))
    return str(value) if type(value) in (int, float) else value


def _wrap_name(value: Any) -> Any:
    return [value] if isinstance(value, str | int) else value


Range = Annotated[str, BeforeValidator(_format_range), Field(max_length=MAX_TEXT)]
Text = Annotated[str, Field(min_length=1, max_length=MAX_TEXT)]
NameList = Annotated[tuple[Text, ...], BeforeValidator(_wrap_name)]
Velocity = Annotated[int, Field(ge=1, le=127)]
Fraction01 = Annotated[float, Field(ge=0, le=1)]
Seconds = Annotated[float, Field(gt=0, le=MAX_SECONDS)]
BarCount = Annotated[int, Field(ge=1, le=MAX_BARS)]
BeatCount = Annotated[float, Field(gt=0, le=MAX_NOTE_BEATS)]
Semitones = Annotated[int, Field(ge=-48, le=48)]
#: "F#4", with middle C as C4; a MIDI note number; or a bare "F#" for the nearest octave.
Pitch = Text

PATTERNS = ("root eighths", "walking", "arpeggio", "block chords", "strum", "pad", "solo")
Articulation = Literal["staccato", "legato", "tenuto", "accent"]
Ending = Literal["cadence", "button", "fade", "ritardando", "hold"]
DirectionName = Literal[
    "calmer", "busier", "simpler", "happier", "sadder", "higher", "lower", "louder", "softer",
    "faster", "slower", "swung", "straight", "quantise", "humanise", "fade_in", "fade_out",
    "crescendo", "diminuendo", "accelerando", "ritardando", "major", "minor", "longer", "shorter",
]  # fmt: skip


class _Model(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        defer_build=True,  # Most commands validate no operation, and would start more slowly.
    )

    def _require_any(self, *field_names: str) -> Self:
        if all(getattr(self, name) in (None, ()) for name in field_names):
            raise ValueError(f"it needs {' or '.join(field_names)}")
        return self


class Selection(_Model):
    """A scope as it is named. The fields intersect; with none, it is the whole piece."""

    #: "9-16", "3, 7-8", "17-end", "last 4", "first half" or `PREVIOUS_BARS`.
    bars: Range | None = None
    #: "chorus", "second verse", "B" or "last 2 bars of bridge".
    section: Text | None = None
    #: "0:30-1:00" or "last 10"; for `add_hit` and `add_note`, an instant such as "0:31".
    time: Range | None = None
    #: Within each bar: "4", "3-4", "2.5" or "3-end".
    beats: Range | None = None
    parts: NameList = ()
    #: Among each part's notes in the scope: "3", "1-2", "last", "-2", "highest" or "E4".
    note: Range | None = None
    #: Parts, sections, "bars 1-4", "tempo", "key" or "length" to leave unchanged.
    keep: NameList = ()


class BaseOperation(Selection):
    op: str

    def dump(self) -> dict[str, Any]:
        """Return the JSON form that `music_amend` accepts, without default values."""
        return {"op": self.op} | self.model_dump(mode="json", exclude_defaults=True)


class Positioned(BaseOperation):
    """`after` and `before` are a section, a bar number, "start" or "end"."""

    after: Text | None = None
    before: Text | None = None


# Notes


class NoteValue(_Model):
    """One item of `set_notes`. Without `bar` and `beat`, it follows the previous item."""

    pitch: Pitch
    duration: BeatCount = 1
    bar: int | None = None
    beat: Annotated[float, Field(ge=1)] | None = None
    velocity: Velocity | None = None


class SetNotes(BaseOperation):
    """Replace one part's notes in the scope with ABC, note names or a list."""

    op: Literal["set_notes"] = "set_notes"
    notes: Annotated[str, Field(min_length=1, max_length=MAX_NOTES_TEXT)] | tuple[NoteValue, ...]


class SetPitch(BaseOperation):
    """Give one note another pitch."""

    op: Literal["set_pitch"] = "set_pitch"
    pitch: Pitch


class AddNote(BaseOperation):
    """Add one note to a part at the start of the scope. `duration` is in beats."""

    op: Literal["add_note"] = "add_note"
    pitch: Pitch
    duration: BeatCount = 1
    velocity: Velocity | None = None


class MoveNote(BaseOperation):
    """Give one note another onset, pitch or duration."""

    op: Literal["move_note"] = "move_note"
    to_bar: int | None = None
    to_beat: Annotated[float, Field(ge=1)] | None = None
    pitch: Pitch | None = None
    duration: BeatCount | None = None

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        return self._require_any("to_bar", "to_beat", "pitch", "duration")


class ReverseNotes(BaseOperation):
    """Reverse the order of the pitches and keep the rhythm; with `note` "1-2", swap two notes."""

    op: Literal["reverse_notes"] = "reverse_notes"


class Copy(BaseOperation):
    """Overwrite the scope from other bars, another part or another piece."""

    op: Literal["copy"] = "copy"
    from_bars: Range | None = None
    from_section: Text | None = None
    from_parts: NameList = ()
    from_piece: Text | None = None

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        return self._require_any("from_bars", "from_section", "from_parts", "from_piece")


class Silence(BaseOperation):
    """Delete the scope's notes: a part, some beats or one note."""

    op: Literal["silence"] = "silence"


class Double(BaseOperation):
    """Add a parallel line. `interval` is diatonic: 3 is a third above, -8 an octave below."""

    op: Literal["double"] = "double"
    interval: Annotated[int, Field(ge=-15, le=15)] = 8
    instruments: NameList = ()


class LimitRange(BaseOperation):
    """Move notes by octaves to lie from `low` to `high`."""

    op: Literal["limit_range"] = "limit_range"
    low: Pitch | None = None
    high: Pitch | None = None

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        return self._require_any("low", "high")


# Harmony


class SetChords(BaseOperation):
    """Fit every pitched part to a chart. `keep: ["melody"]` leaves the melody unfitted."""

    op: Literal["set_chords"] = "set_chords"
    chords: Text


class Modulate(BaseOperation):
    """Change key, with a key signature and a lead-in; by default up two semitones.

    An outro that follows the scope modulates with it.
    """

    op: Literal["modulate"] = "modulate"
    key: Text | None = None
    semitones: Semitones | None = None


class Transpose(BaseOperation):
    op: Literal["transpose"] = "transpose"
    semitones: Semitones


class SetKey(BaseOperation):
    """Transpose the scope to `key` and change its mode, with no lead-in."""

    op: Literal["set_key"] = "set_key"
    key: Text


class Reharmonize(BaseOperation):
    op: Literal["reharmonize"] = "reharmonize"


# Rhythm


class SetGroove(BaseOperation):
    """`groove` is "half-time", "double-time", or the name of a style or of its groove."""

    op: Literal["set_groove"] = "set_groove"
    groove: Text


class SetPattern(BaseOperation):
    """`pattern` is one of `PATTERNS`, or the name of another of the arranger's patterns."""

    op: Literal["set_pattern"] = "set_pattern"
    pattern: Text
    #: For "solo": a new instrument to play it.
    instruments: NameList = ()


class AddFill(BaseOperation):
    """Add a drum fill that leads into each section `before`, or else ends each span of bars."""

    op: Literal["add_fill"] = "add_fill"
    before: Text | None = None


class AddHit(BaseOperation):
    """Strike an accent at the start of the scope: the band, `parts` or new `instruments`.

    It recurs `every` so many seconds, and follows `gap` seconds of silence.
    """

    op: Literal["add_hit"] = "add_hit"
    instruments: NameList = ()
    every: Annotated[float, Field(ge=1, le=MAX_SECONDS)] | None = None
    gap: Seconds | None = None


# Time


class SetTempo(BaseOperation):
    """Set a tempo, or ramp to `end_tempo`.

    `keep: ["length"]` preserves the scope's seconds, and `keep: ["rubato"]` its tempo changes.
    """

    op: Literal["set_tempo"] = "set_tempo"
    tempo: float | None = None
    end_tempo: float | None = None

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        return self._require_any("tempo", "end_tempo")


class SetMeter(BaseOperation):
    """Recompose the whole piece in another meter."""

    op: Literal["set_meter"] = "set_meter"
    meter: Text


class SetBarLines(BaseOperation):
    """Correct a recording's `meter`, first downbeat (`time`) or beat; the sound is unchanged.

    `tempo_factor` is 0.5 for a beat that was found twice too fast. Or give the true `tempo`.
    """

    op: Literal["set_bar_lines"] = "set_bar_lines"
    meter: Text | None = None
    tempo_factor: Annotated[float, Field(ge=0.25, le=4)] | None = None
    tempo: Annotated[float, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        return self._require_any("meter", "time", "tempo_factor", "tempo")


class InsertBars(Positioned):
    """Insert `length` empty bars."""

    op: Literal["insert_bars"] = "insert_bars"
    length: BarCount = 1


class Move(Positioned):
    op: Literal["move"] = "move"


class Repeat(Positioned):
    """Insert `times` copies of the scope, by default directly after it."""

    op: Literal["repeat"] = "repeat"
    times: Annotated[int, Field(ge=1, le=MAX_REPEAT_COUNT)] = 1


class Drop(BaseOperation):
    op: Literal["drop"] = "drop"


class Swap(BaseOperation):
    """Exchange the scope's bars with `from_bars` or `from_section`."""

    op: Literal["swap"] = "swap"
    from_bars: Range | None = None
    from_section: Text | None = None

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        return self._require_any("from_bars", "from_section")


class Resize(BaseOperation):
    """Give the piece, or each section in the scope, `length` bars or `seconds`."""

    op: Literal["resize"] = "resize"
    length: Annotated[int, Field(ge=1)] | None = None
    seconds: Annotated[float, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        return self._require_any("length", "seconds")


class CutDown(BaseOperation):
    """Shorten to at most `seconds`, keeping the theme and the ending."""

    op: Literal["cut_down"] = "cut_down"
    seconds: Seconds


class MakeSting(BaseOperation):
    """Reduce the piece to the head of its theme and a closing stab, in at most `seconds`."""

    op: Literal["make_sting"] = "make_sting"
    seconds: Seconds = 3


class SetEnding(BaseOperation):
    """`length` is the bars that a fade, a ritardando or the held last chord lasts."""

    op: Literal["set_ending"] = "set_ending"
    ending: Ending
    length: BarCount | None = None


class TrimSilence(BaseOperation):
    """Remove the silence before the first note."""

    op: Literal["trim_silence"] = "trim_silence"


class RenameSection(BaseOperation):
    op: Literal["rename_section"] = "rename_section"
    name: Annotated[str, Field(min_length=1, max_length=80)]


# Expression


class SetVelocity(BaseOperation):
    op: Literal["set_velocity"] = "set_velocity"
    velocity: Velocity
    end_velocity: Velocity | None = None


class SetArticulation(BaseOperation):
    op: Literal["set_articulation"] = "set_articulation"
    articulation: Articulation


class SetEnergy(BaseOperation):
    op: Literal["set_energy"] = "set_energy"
    energy: Fraction01
    end_energy: Fraction01 | None = None


class SetMix(BaseOperation):
    """`volume` and `reverb` run from 0 to 1, and `pan` from -1 (left) to 1."""

    op: Literal["set_mix"] = "set_mix"
    volume: Fraction01 | None = None
    pan: Annotated[float, Field(ge=-1, le=1)] | None = None
    reverb: Fraction01 | None = None

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        return self._require_any("volume", "pan", "reverb")


class SetLyrics(BaseOperation):
    op: Literal["set_lyrics"] = "set_lyrics"
    lyrics: Text


class Mute(BaseOperation):
    """Set the parts' volume to zero and keep their notes, or restore it."""

    op: Literal["mute", "unmute"]


class RemoveBends(BaseOperation):
    op: Literal["remove_bends"] = "remove_bends"


# Parts


class AddPart(BaseOperation):
    """Compose for `instruments`, which take the roles of the parts `without`.

    `accompany` defaults to a band and harmonizes a lone melody. `back` fills the rests of
    instruments that the piece already has.
    """

    op: Literal["add_part", "accompany", "back"] = "add_part"
    instruments: NameList = ()
    without: NameList = ()
    #: A style in words, such as "lo-fi".
    text: Text | None = None
    style: Text | None = None

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        return self if self.op == "accompany" else self._require_any("instruments")


class SetInstrument(BaseOperation):
    """Give the scope's notes to the first of `instruments`; the rest are added as by `AddPart`."""

    op: Literal["set_instrument"] = "set_instrument"
    instruments: Annotated[NameList, Field(min_length=1)]
    without: NameList = ()


class SetRole(BaseOperation):
    op: Literal["set_role"] = "set_role"
    role: Literal["melody", "bass", "drums", "harmony", "pad", "counter"]


# Composing


class Rewrite(BaseOperation):
    """Compose the scope anew, in the style `text`, a taught `style` or the listener's taste."""

    op: Literal["rewrite", "my_taste"] = "rewrite"
    temperature: Annotated[float, Field(ge=0, le=5)] = 1
    only: Literal["pitch", "rhythm"] | None = None
    text: Text | None = None
    style: Text | None = None


class Direction(BaseOperation):
    """A relative change. `amount` scales it: 0.4 is "a bit" and 1.5 "much"."""

    op: DirectionName
    amount: Annotated[float, Field(ge=0.3, le=2)] = 1


Operation = (
    SetNotes | SetPitch | AddNote | MoveNote | ReverseNotes | Copy | Silence | Double | LimitRange
    | SetChords | Modulate | Transpose | SetKey | Reharmonize
    | SetGroove | SetPattern | AddFill | AddHit
    | SetTempo | SetMeter | SetBarLines | InsertBars | Move | Repeat | Drop | Swap | Resize
    | CutDown | MakeSting | SetEnding | TrimSilence | RenameSection
    | SetVelocity | SetArticulation | SetEnergy | SetMix | SetLyrics | Mute | RemoveBends
    | AddPart | SetInstrument | SetRole | Rewrite | Direction
)  # fmt: skip
#: The class of each value of `op`.
OPERATION_TYPES: dict[str, type[Operation]] = {
    name: operation_type
    for operation_type in get_args(Operation)
    for name in get_args(operation_type.model_fields["op"].annotation)
}
