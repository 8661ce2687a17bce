"""A tool: a typed function of one argument model, run on behalf of a caller."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, get_type_hints

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    WithJsonSchema,
    model_validator,
)

from descant.errors import DescantError, RedactedStorageError, StorageError
from descant.store.store import LOCAL_OWNER, Store
from descant.tools.argument_errors import build_argument_error
from descant.tools.argument_values import normalize_values, split_names
from descant.tools.input_schema import build_input_schema

Result = dict[str, Any]
#: Arguments that are refused from a caller who is not local.
LOCAL_ARGUMENTS = ("listener", "model", "history")
Runner = Callable[["Tool[Any]", Any, "Caller"], Result]
#: A list of names, which may also be sent as "a, b".
Names = Annotated[list[str], BeforeValidator(split_names)]
#: Arguments whose value is a piece's id or, for a local caller, a file's path.
PIECE_ARGUMENTS = ("piece", "primer", "like", "melody", "from_piece")
_STORAGE_FAILURE_MESSAGE = "The server's storage is full or failing; try again later."


@dataclass
class Caller:
    """The identity and state behind a call. Only a `local` caller may name files and models.

    A `runner` executes validated calls elsewhere, such as on a replica.
    """

    owner: str = LOCAL_OWNER
    local: bool = True
    store: Store = field(default_factory=Store)
    open_piece: str | None = None
    runner: Runner | None = None

    @property
    def is_operator(self) -> bool:
        """Whether this is the machine's own user, who alone may reach other listeners' data."""
        return self.local and self.owner == LOCAL_OWNER

    def require_local(self, description: str) -> None:
        if not self.local:
            raise DescantError(
                f"{description} can be named only from the command line or Python; leave it out."
            )


def redact_storage_error(error: StorageError) -> RedactedStorageError:
    """Log `error`, and return a replacement that reveals no server path to a remote caller."""
    if isinstance(error, RedactedStorageError):
        return error
    logging.getLogger("descant").error("storage failed", extra={"facts": {"cause": str(error)}})
    return RedactedStorageError(f"{error.saved_notice} {_STORAGE_FAILURE_MESSAGE}".strip())


def offer_choices(choices: Iterable[str]) -> WithJsonSchema:
    """Annotate a string so that its schema lists `choices`, while validation accepts any text."""
    return WithJsonSchema({"type": "string", "enum": list(choices)})


class Arguments(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        defer_build=True,  # A command uses one tool, and need not wait for the others' schemas.
    )

    @model_validator(mode="before")
    @classmethod
    def _normalize_values(cls, values: Any) -> Any:
        return normalize_values(values, cls.model_fields) if isinstance(values, dict) else values


class Tool[A: Arguments]:
    """Decorates `function(arguments, caller)`. Its docstring describes the tool to models."""

    def __init__(self, function: Callable[[A, Caller], Result]) -> None:
        self.function = function
        self.name = function.__name__
        self.__doc__ = self.description = " ".join((function.__doc__ or "").split())
        self.schema: type[A] = get_type_hints(function)["arguments"]

    def build_json_schema(self) -> dict[str, Any]:
        return build_input_schema(self.schema)

    def run(self, values: Mapping[str, Any], caller: Caller) -> Result:
        arguments = validate_arguments(self.name, self.schema, values)
        try:
            if caller.runner:
                return caller.runner(self, arguments, caller)
            return self.function(arguments, caller)
        except StorageError as error:
            raise (error if caller.local else redact_storage_error(error)) from None

    def __call__(self, first: object = None, /, **values: Any) -> Result:
        """Call from Python. The schema's first field may be given by position."""
        leading = {} if first is None else {next(iter(self.schema.model_fields)): str(first)}
        return self.run(leading | values, Caller())


def validate_arguments[A: Arguments](tool: str, schema: type[A], values: Mapping[str, Any]) -> A:
    """Return `values` as a `schema`, or raise an error that names the first invalid argument."""
    try:
        return schema.model_validate(dict(values))
    except ValidationError as error:
        raise build_argument_error(tool, schema, error) from None
