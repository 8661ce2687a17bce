"""The parse of a request's `text`, as an argument that a caller can send in place of a new one."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from descant.limits import MAX_TEXT
from descant.score.drum_names import find_kit_piece
from descant.score.theory import Key
from descant.tools.base import Arguments
from descant.tools.text_arguments import Description, Exclusions, HintPhrase

_MAX_JSON_LENGTH = 4 * MAX_TEXT
_MAX_EXCLUDED_TEMPO = 300
_OPPOSITE_PACES = {"fast": "slow", "slow": "fast"}


def _check_kit_piece(name: str) -> str:
    if not find_kit_piece(name):
        raise ValueError("it is not a piece of the drum kit")
    return name


class PhraseArguments(Arguments):
    text: str
    is_negated: bool = False


class ParsedText(Arguments):
    """A `Description` without its controls, which are arguments of their own.

    `has_controls` is whether the text stated any, and `step_tempo` a tempo that it converted from
    another pace, such as strides a minute.
    """

    tags: dict[str, Annotated[float, Field(gt=0, le=1)]] = Field(default={})
    presets: list[str] = Field(default=[])
    avoided: list[str] = Field(default=[])
    artists: list[str] = Field(default=[])
    negated_artists: list[str] = Field(default=[])
    phrases: list[PhraseArguments] = Field(default=[])
    unmet: list[str] = Field(default=[])
    excluded_keys: list[str] = Field(default=[])
    excluded_tempos: list[Annotated[int, Field(ge=0, le=_MAX_EXCLUDED_TEMPO)]] = Field(default=[])
    excluded_drums: list[Annotated[str, AfterValidator(_check_kit_piece)]] = Field(default=[])
    has_controls: bool = False
    step_tempo: float | None = None

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        if (length := len(self.model_dump_json(exclude_defaults=True))) > _MAX_JSON_LENGTH:
            raise ValueError(f"it has {length} characters; the maximum is {_MAX_JSON_LENGTH}")
        return self

    @classmethod
    def from_description(cls, description: Description, step_tempo: float | None = None) -> Self:
        return cls(
            tags=description.tags,
            presets=sorted(description.presets),
            avoided=sorted(description.avoided),
            artists=description.artists,
            negated_artists=description.negated_artists,
            phrases=[PhraseArguments(**phrase._asdict()) for phrase in description.phrases],
            unmet=description.unmet,
            excluded_keys=list(map(str, description.exclusions.keys)),
            excluded_tempos=description.exclusions.tempos,
            excluded_drums=description.exclusions.drums,
            has_controls=bool(description.controls),
            step_tempo=step_tempo,
        )

    def to_description(self) -> Description:
        return Description(
            controls={},
            tags=self.tags,
            presets=set(self.presets),
            unmet=self.unmet,
            avoided=set(self.avoided),
            artists=self.artists,
            negated_artists=self.negated_artists,
            exclusions=Exclusions(
                keys=list(map(Key.parse, self.excluded_keys)),
                tempos=self.excluded_tempos,
                drums=self.excluded_drums,
            ),
            phrases=[HintPhrase(phrase.text, phrase.is_negated) for phrase in self.phrases],
        )

    def merge_over(self, earlier: ParsedText) -> ParsedText:
        """Add what `earlier` says, except where this parse says the opposite."""
        requested = {*self.tags, *self.presets, *self.artists}
        rejected = {*self.avoided, *self.negated_artists}
        rejected |= {_OPPOSITE_PACES[name] for name in self.presets if name in _OPPOSITE_PACES}

        def merge_names(field_name: str, dropped: set[str]) -> list[str]:
            retained = [name for name in getattr(earlier, field_name) if name not in dropped]
            return list(dict.fromkeys([*retained, *getattr(self, field_name)]))

        return ParsedText(
            tags={tag: weight for tag, weight in earlier.tags.items() if tag not in rejected}
            | self.tags,
            presets=merge_names("presets", rejected),
            avoided=merge_names("avoided", requested),
            artists=merge_names("artists", rejected),
            negated_artists=merge_names("negated_artists", requested),
            phrases=earlier.phrases
            + [item for item in self.phrases if item not in earlier.phrases],
            unmet=merge_names("unmet", set()),
            excluded_keys=merge_names("excluded_keys", set()),
            excluded_tempos=earlier.excluded_tempos + self.excluded_tempos,
            excluded_drums=merge_names("excluded_drums", set()),
            has_controls=earlier.has_controls or self.has_controls,
            step_tempo=self.step_tempo or earlier.step_tempo,
        )
