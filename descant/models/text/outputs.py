"""The layout of the parser network's output vector."""

import json
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class OutputLayout:
    """The labels of each output, in their order in the vector.

    A word's first token has its intent, its BIO tag and whether it starts a clause. The start token
    has the whole text's stance and whether the text is in another language.
    """

    intents: tuple[str, ...]
    tags: tuple[str, ...]
    stances: tuple[str, ...]

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**{name: tuple(labels) for name, labels in json.loads(text).items()})

    @property
    def intent_columns(self) -> slice:
        return slice(0, len(self.intents))

    @property
    def tag_columns(self) -> slice:
        return slice(len(self.intents), len(self.intents) + len(self.tags))

    @property
    def stance_columns(self) -> slice:
        return slice(self.tag_columns.stop, self.clause_start_column)

    @property
    def clause_start_column(self) -> int:
        return len(self.intents) + len(self.tags) + len(self.stances)

    @property
    def foreign_column(self) -> int:
        return self.clause_start_column + 1

    @property
    def output_count(self) -> int:
        return self.foreign_column + 1
