"""The planner's vocabulary: a plan as a sequence of queries, each answered by one token.

The order is mode, meter, feel, tempo; each voice's role and program; each section's name; then, for
each section with new material, a chord per half bar and each voice's texture.
"""

from typing import NamedTuple

from descant.models.representation import quantized_score as score_layout
from descant.score.graph import SECTION_KINDS
from descant.score.piece import ROLES
from descant.score.theory import Meter

METERS = tuple(map(Meter.parse, ("4/4", "3/4", "2/4", "5/4", "6/8", "9/8", "12/8")))
OTHER_METER = len(METERS)
END_OF_VOICES, END_OF_SECTIONS = len(ROLES), len(SECTION_KINDS)
#: Chord values below this one index `CHORDS`; this one repeats the previous chord.
HOLD_CHORD = 120
#: Each texture that is planned, and its column. Loudness is left to the performance.
TEXTURE_COLUMNS = {
    name: column for column, name in enumerate(score_layout.TEXTURE_EDGES) if name != "level"
}

#: The number of values of each field.
FIELD_SIZES = {
    "minor": 2,
    "meter": OTHER_METER + 1,
    "feel": len(score_layout.FEELS),
    "tempo": len(score_layout.TEMPO_EDGES) + 2,
    "role": END_OF_VOICES + 1,
    "program": 128,
    "section": END_OF_SECTIONS + 1,
    "chord": HOLD_CHORD + 1,
    **{name: len(score_layout.TEXTURE_EDGES[name]) + 2 for name in TEXTURE_COLUMNS},
}
FIELD_OFFSETS = {
    name: sum(list(FIELD_SIZES.values())[:index]) for index, name in enumerate(FIELD_SIZES)
}
VOCABULARY_SIZE = sum(FIELD_SIZES.values())
MAX_THEME_MEASURES = 16
MAX_REMAINING_POSITIONS = 8
CHORD_LAGS = (1, 2, 4, 8)  # in half measures


def encode_meter(beats: float, is_compound: bool) -> int:
    """Return the meter token for `beats` felt beats; 2/2 and 4/4 share one."""
    beat_layouts = [(float(meter.beats_per_bar), meter.is_compound) for meter in METERS]
    return (
        beat_layouts.index((beats, is_compound))
        if (beats, is_compound) in beat_layouts
        else OTHER_METER
    )


class PlannerQuery(NamedTuple):
    """The field to predict and its context. `position` and `remaining` count half measures."""

    field: str
    minor: int = 2
    role: int = len(ROLES)
    program: int = 128
    section: int = len(SECTION_KINDS)
    position: int = 2 * MAX_THEME_MEASURES
    remaining: int = 0


#: The number of values of each column of `TokenHistory.build_inputs`.
INPUT_SIZES = [
    len(FIELD_SIZES), 3, len(ROLES) + 1, 129, len(SECTION_KINDS) + 1, 2 * MAX_THEME_MEASURES + 1,
    MAX_REMAINING_POSITIONS + 1, VOCABULARY_SIZE + 1, *[HOLD_CHORD + 1] * len(CHORD_LAGS),
]  # fmt: skip


class TokenHistory:
    """The tokens decoded so far, from which the network's inputs are built."""

    def __init__(self) -> None:
        self.previous_token = VOCABULARY_SIZE
        self.chords: list[int] = []  # of the current section, with holds resolved

    def build_inputs(self, query: PlannerQuery) -> list[int]:
        """Build one input row: `query`, the previous token, and the chords at `CHORD_LAGS`."""
        chords = self.chords if query.field == "chord" and query.position else []
        earlier_chords = [chords[-lag] if lag <= len(chords) else HOLD_CHORD for lag in CHORD_LAGS]
        field_index = list(FIELD_SIZES).index(query.field)
        return [
            field_index,
            *query[1:-1],
            min(query.remaining, MAX_REMAINING_POSITIONS),
            self.previous_token,
            *earlier_chords,
        ]

    def append_value(self, query: PlannerQuery, value: int) -> None:
        self.previous_token = FIELD_OFFSETS[query.field] + value
        if query.field == "chord":
            chords = self.chords if query.position else []
            self.chords = [*chords, chords[-1] if value == HOLD_CHORD else value]
