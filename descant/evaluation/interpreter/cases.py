"""The format of the cases that `descant evaluate interpreter` plays through the chat."""

import tomllib
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from descant.errors import DescantError
from descant.evaluation.interpreter.snapshot import MEASURES, NoteScope

#: The arguments of `music_generate` for each piece that a case can start from.
OPEN_PIECES: dict[str, dict[str, Any]] = tomllib.loads(
    (Path(__file__).parent / "open_pieces.toml").read_text("utf-8")
)
#: Measures that take the argument `of`.
FIT_MEASURES = ("chord_fit", "key_fit")
#: Measures of the turn, and not of the notes.
TURN_MEASURES = ("reply", "files", "player", "new_piece_count", "piece_number", "choice_count")


class _CaseModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Check(NoteScope):
    """A measure in a scope, and the conditions on its value after the turn."""

    measure: str
    of: str | None = None
    equals: Any = None
    tolerance: float = 0.01
    min: float | None = None
    max: float | None = None
    contains: Any = None
    lacks: Any = None
    #: How the value relates to the reference, which by default is the same scope before the turn.
    change: Literal["more", "less", "same", "different"] | None = None
    by: float | None = None
    reference_scope: NoteScope | None = None
    reference_time: Literal["before", "after", "start"] = "before"

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        if self.measure not in (*MEASURES, *FIT_MEASURES, *TURN_MEASURES):
            raise ValueError(f"there is no measure {self.measure!r}")
        if (self.measure in FIT_MEASURES) != (self.of is not None):
            raise ValueError(f"`of` goes with {' and '.join(FIT_MEASURES)}, and only with those")
        conditions = (
            self.equals,
            self.min,
            self.max,
            self.contains,
            self.lacks,
            self.change,
            self.by,
        )
        if all(condition is None for condition in conditions):
            raise ValueError(f"the check of {self.measure} has no condition")
        return self


class CaseTurn(_CaseModel):
    """A message and its right outcome.

    `met`: the checks hold. `unchanged`: they hold, and no version or piece is made. `asked`: the
    same, with a question. `declined`: the turn reports that something was not done.
    """

    text: str
    expect: Literal["met", "unchanged", "asked", "declined"] = "met"
    checks: tuple[Check, ...] = ()

    @model_validator(mode="after")
    def _require_checks(self) -> Self:
        if self.expect == "met" and not self.checks:
            raise ValueError("a turn that is to be met needs a check")
        return self


class Case(_CaseModel):
    """`open` names the pieces of `OPEN_PIECES` that exist at the start; the last is open."""

    open: tuple[str, ...] = ()
    turns: tuple[CaseTurn, ...]

    @model_validator(mode="before")
    @classmethod
    def _expand_short_forms(cls, values: Any) -> Any:
        """Accept one name for `open`, and one turn's fields in place of `turns`."""
        if not isinstance(values, dict):
            return values
        fields = dict(values)
        names = fields.pop("open", None) or ()
        names = [names] if isinstance(names, str) else names
        if unknown := [name for name in names if name not in OPEN_PIECES]:
            raise ValueError(f"there is no piece {unknown[0]!r} to open")
        return {"open": names} | (fields if "turns" in fields else {"turns": [fields]})


def read_cases(path: Path) -> list[Case]:
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise DescantError(f"{path} cannot be read: {error}.") from None
    cases = []
    for number, line in enumerate(lines, 1):
        try:
            cases += [Case.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            problem = error.errors()[0]
            field = ".".join(map(str, problem["loc"]))
            raise DescantError(
                f"Line {number} of {path} is not a case: {field} {problem['msg']}."
            ) from None
    if not cases:
        raise DescantError(f"{path} holds no cases.")
    return cases
