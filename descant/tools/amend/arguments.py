"""The arguments of music_amend and music_continue."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from descant.limits import MAX_TEXT
from descant.score.edits.operations import MAX_OPERATIONS, Range
from descant.score.edits.vocabulary import DIRECTIONS
from descant.tools.amend.operation_schema import OperationItem
from descant.tools.argument_values import split_names
from descant.tools.base import Names, offer_choices
from descant.tools.generate.arguments import JoinedText
from descant.tools.piece_loader import PieceArguments

Directions = Annotated[
    list[Annotated[str, offer_choices(DIRECTIONS)]], BeforeValidator(split_names)
]


class EditArguments(PieceArguments):
    seed: int | None = Field(None, ge=0, lt=2**63, description="Fixes the outcome.")
    listener: str | None = Field(None, description="Whose taste, and whose piece a file becomes.")
    audio: bool = Field(True, description="Also render audio and a piano roll.")


class AmendArguments(EditArguments):
    text: str = Field("", max_length=MAX_TEXT, description="The change in words, in English.")
    operations: list[OperationItem] = Field(
        [], max_length=MAX_OPERATIONS, description="Exact edits, applied in order."
    )
    bars: Range | None = Field(None, description="The bars to change, like '9-16' or '3, 7-8'.")
    time: Range | None = Field(None, description="Or the time to change, like '0:30-1:00'.")
    section: str | None = Field(None, description="Or a section: 'chorus', 'second verse', 'B'.")
    parts: Names = Field([], description="The parts to change, by name, role or number.")
    keep: Names = Field([], description="Parts, sections, 'bars 1-4', 'tempo' or 'key' to leave.")
    only: Literal["pitch", "rhythm"] | None = Field(None, description="Change just this.")
    temperature: float | None = Field(
        None, ge=0, le=5, description="0 freezes, below 1 is subtle, 1 and above writes anew."
    )
    direction: Directions = Field([], description="Relative changes.")
    after: str | None = Field(
        None, description="To move or repeat: the section to follow, or 'start'."
    )
    before: str | None = Field(None, description="Or the section to go in front of.")
    instruments: Names = Field(
        [], description="Instruments to add or, with parts, to take them over."
    )
    without: Names = Field([], description="Parts to remove.")
    transpose: int | None = Field(
        None, ge=-48, le=48, description="Semitones up; negative for down."
    )
    key: str | None = Field(None, description="A new key, like 'E minor'.")
    tempo: float | None = Field(None, description="A new tempo, in felt beats a minute.")
    meter: str | None = Field(None, description="A new metre for the whole piece, like '3/4'.")
    chords: JoinedText | None = Field(None, description="New chords: 'Am F C G' or '| Am F | G |'.")
    length: int | None = Field(
        None, ge=1, description="A new length in bars, for the piece or for the section named."
    )
    seconds: float | None = Field(None, gt=0, description="Or that length in seconds.")
    roles: Names = Field([], description="Correct what parts do, like 'Flute=melody, 3=bass'.")
    style: str | None = Field(None, description="A style taught by `descant train aog`.")


class ContinueArguments(EditArguments):
    bars: int | None = Field(None, description="The bars to add; by default 8.")
    seconds: float | None = Field(None, description="Or the seconds to add.")
    section: str | None = Field(None, description="The kind of section to add, like 'outro'.")
    after: str | None = Field(None, description="The section to follow, or 'start'; else the end.")
    before: str | None = Field(None, description="Or the section to go in front of.")
    instruments: Names = Field([], description="Instruments that join in the new bars.")
    without: Names = Field([], description="Parts that rest in the new bars.")
    key: str | None = Field(None, description="A key for the new bars, like 'E minor'.")
