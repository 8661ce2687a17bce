"""The output of the built-in interpreter, and the pending question that a turn stores."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter

from descant.agent.response import PlayerCommand
from descant.nlu.clauses import Clause
from descant.nlu.edits.scoping import Antecedent
from descant.unmet import Unmet


class ToolCall(NamedTuple):
    tool: str
    args: dict[str, Any]


@dataclass(frozen=True)
class Option:
    """One answer to a question: some calls, or the piece that the question's clauses are about."""

    label: str
    calls: tuple[ToolCall, ...] = ()
    piece_id: str | None = None
    #: Words that pick this option by themselves, such as a part's name.
    keywords: tuple[str, ...] = ()


@dataclass(frozen=True)
class Question:
    """A question to the user. `clauses` are the ones that wait for its answer.

    `confirm` and `erase` take a yes, `choice` and `piece` one of the `options`, and `describe` some
    genres for the unknown artist in its one option. `verify` follows a change that was made in
    doubt; a no runs its one option, which takes the change back.
    """

    kind: Literal["confirm", "verify", "erase", "choice", "piece", "describe"]
    text: str
    options: tuple[Option, ...] = ()
    clauses: tuple[Clause, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return dict(_QUESTION_ADAPTER.dump_python(self, mode="json"))

    @staticmethod
    def from_json(values: dict[str, Any]) -> Question:
        return _QUESTION_ADAPTER.validate_python(values)


_QUESTION_ADAPTER = TypeAdapter(Question)
#: What `descant understand` calls each kind of request.
type CoarseIntent = Literal[
    "generate", "amend", "continue", "undo", "explain", "export", "recommend", "taste", "other"
]


@dataclass(frozen=True)
class Step:
    """What to do for one request of a message. `clauses` are the words that asked for it.

    `remark` is said in any case. `reply`, if set, replaces the wording of the calls' results.
    """

    intent: CoarseIntent
    clauses: tuple[Clause, ...] = ()
    calls: tuple[ToolCall, ...] = ()
    remark: str = ""
    reply: str | None = None
    question: Question | None = None
    unmet: tuple[Unmet, ...] = ()
    player: tuple[PlayerCommand, ...] = ()
    #: The number of the first take, where the calls make further takes of one request.
    first_take_number: int | None = None
    #: What a pronoun of the next message means, where no operation records it.
    focus: Antecedent | None = None


def build_arguments(request: Any) -> dict[str, Any]:
    """Convert a dataclass from `nlu` to tool arguments, without the fields that are not stated."""
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in asdict(request).items()
        if value not in (None, ())
    }


#: The coarse intent of a call to each tool.
TOOL_INTENTS: dict[str, CoarseIntent] = {
    "music_generate": "generate", "music_amend": "amend", "music_continue": "continue",
    "music_versions": "undo", "music_inspect": "explain", "music_export": "export",
    "music_recommend": "recommend", "query_to_graph": "recommend", "ump_update": "taste",
    "ump_lookup": "taste",
}  # fmt: skip
