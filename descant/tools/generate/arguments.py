"""The arguments of music_generate."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field
from pydantic.json_schema import SkipJsonSchema

from descant.limits import MAX_TEXT
from descant.tools.base import Arguments, Names
from descant.tools.generate.parsed_text import ParsedText

MAX_SECTIONS, MAX_HITS, MAX_SECTION_NAME_LENGTH = 200, 200, 80


def _join_words(value: object) -> object:
    return " ".join(map(str, value)) if isinstance(value, list) else value


def _join_lines(value: object) -> object:
    return "\n".join(map(str, value)) if isinstance(value, list) else value


def _split_numbers(value: object) -> object:
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return [value] if isinstance(value, int | float) else value


def _parse_clock_time(value: object) -> object:
    """Accept "0:31" for 31 seconds."""
    if isinstance(value, str) and (match := re.fullmatch(r"(\d{1,3}):(\d\d(?:\.\d+)?)", value)):
        return 60 * int(match[1]) + float(match[2])
    return value


#: Text, which may also come as a list of its words or lines.
JoinedText = Annotated[str, Field(max_length=MAX_TEXT), BeforeValidator(_join_words)]
Lyrics = Annotated[str, Field(max_length=MAX_TEXT), BeforeValidator(_join_lines)]
Seconds = Annotated[float, BeforeValidator(_parse_clock_time)]


class SectionArguments(Arguments):
    name: str = Field(max_length=MAX_SECTION_NAME_LENGTH)
    bars: int | None = None
    seconds: Seconds | None = None
    tempo: float | None = None
    end_tempo: float | None = None
    key: str | None = None
    meter: str | None = None
    chords: JoinedText | None = None
    energy: float | None = None
    end_energy: float | None = None
    instruments: Names = Field(default=[])
    without: Names = Field(default=[])
    groove: str | None = None
    melody: JoinedText | None = None
    lyrics: Lyrics | None = None


class GenerateArguments(Arguments):
    text: str = Field(
        "", max_length=MAX_TEXT, description="The request in words: style, mood, use."
    )
    tempo: float | None = Field(
        None, description="Felt beats (or steps) a minute: dotted quarters in 6/8, 9/8 and 12/8."
    )
    key: str | None = Field(None, description="Like 'F# minor' or 'D dorian'.")
    meter: str | None = Field(None, description="Like '3/4'.")
    seconds: Seconds | None = Field(None, description="The length in seconds. Not with bars.")
    bars: int | None = Field(None, description="The length in bars. Not with seconds.")
    instruments: Names = Field([], description="The whole line-up, like piano, bass, drums.")
    fill_lineup: bool = Field(False, description="Add to the instruments whatever suits the style.")
    lead: str | None = Field(None, description="The instrument that has the melody.")
    without: Names = Field([], description="Instruments to leave out, or 'melody'.")
    chords: JoinedText | None = Field(None, description="Repeated: 'Am F C G' or '| Am F | G |'.")
    form: JoinedText | None = Field(None, description="Like 'AABA' or 'intro verse chorus outro'.")
    sections: list[SectionArguments] = Field(
        [],
        max_length=MAX_SECTIONS,
        description="The timeline, in order. Sections of one name share their music.",
    )
    hits: Annotated[list[Seconds], BeforeValidator(_split_numbers)] = Field(
        [], max_length=MAX_HITS, description="Seconds at which the band strikes an accent."
    )
    ending: Literal["cadence", "button", "fade", "ritardando"] | None = Field(
        None, description="A button is one short stab."
    )
    end_tempo: float | None = Field(None, description="Ramp to this tempo.")
    energy: float | None = Field(None, description="From 0 to 1.")
    end_energy: float | None = Field(None, description="Ramp to this energy.")
    groove: str | None = Field(None, description="half-time, double-time or a style.")
    melody: JoinedText | None = Field(
        None, description="The main theme: ABC, note names ('E4 G4 A4'), a piece's id or a file."
    )
    lyrics: Lyrics | None = Field(None, description="Words to sing, a line to a phrase.")
    melody_section: str | None = Field(
        None, description="The section for melody and lyrics; by default the chorus."
    )
    like: str | None = Field(None, description="A piece's id or a file whose style to take.")
    voiceover: bool = Field(False, description="A sparse bed that leaves room for a voice.")
    artist: str | None = Field(None, description="An artist whose style to lean towards.")
    style: str | None = Field(None, description="A style taught by `descant train aog`.")
    loop: bool = Field(False, description="Lead back to the start instead of ending.")
    seed: int | None = Field(None, description="The same request and seed give the same piece.")
    primer: str | None = Field(
        None, description="A MIDI file or a piece's id, to open with and go on from."
    )
    taste: bool = Field(
        True, description="Let the listener's taste fill what the request leaves open."
    )
    listener: str | None = Field(None, description="Whose piece it is, and whose taste.")
    model: str = Field("default", description="default, a directory, or hf://OWNER/NAME.")
    audio: bool = Field(True, description="Also render audio and a piano roll.")
    #: From a caller that has parsed `text` already, which is then only the piece's label.
    parsed_text: SkipJsonSchema[ParsedText | None] = None
