"""What every command shares: printing, error handling, and options built from a tool's schema."""

import inspect
import io
import json
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, get_args, get_origin

import typer
from pydantic import WithJsonSchema
from pydantic.fields import FieldInfo
from pydantic.json_schema import SkipJsonSchema

from descant.errors import DescantError
from descant.progress import Watcher, watched_by
from descant.tools.argument_errors import find_models
from descant.tools.base import Result, Tool
from descant.unmet import Unmet
from descant.utils.progress_bar import ProgressBar

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Its extension picks the format.")
]
PieceName = Annotated[str, typer.Argument(help="A stored piece's id, or a MIDI file.")]


def create_cli_app(description: str) -> typer.Typer:
    return typer.Typer(help=description, add_completion=False, pretty_exceptions_enable=False)


def print_result(value: Any, as_json: bool, text: str | None = None) -> None:
    """Print `text`, or `value` as JSON if `as_json` is set or there is no `text`."""
    if as_json or text is None:
        print(json.dumps(value, indent=None if as_json else 2), flush=True)
    else:
        print(replace_control_characters(text), flush=True)


def print_error(message: str) -> None:
    print(replace_control_characters(message), file=sys.stderr)


def replace_control_characters(text: str) -> str:
    """Names from files can contain escape sequences, which a terminal would execute."""
    return "".join(char if char.isprintable() or char == "\n" else "?" for char in text)


def format_unmet(unmet: Sequence[Unmet], printed_text: str) -> list[str]:
    """Return a line for each unmet part whose reason `printed_text` does not already give."""
    return [
        f"Not done: {part['text']}. {part['reason']}"
        for part in unmet
        if part["reason"] not in printed_text
    ]


def format_file_paths(result: Result) -> list[str]:
    return [f"{kind}: {path}" for kind, path in result.get("files", {}).items()]


@contextmanager
def show_progress() -> Iterator[None]:
    """Show the progress of the enclosed tool calls on a terminal."""
    with ProgressBar() as bar, watched_by(Watcher(bar.update)):
        yield


def add_tool_options[Command: Callable[..., None]](
    tool: Tool[Any], skip: Collection[str]
) -> Callable[[Command], Command]:
    """Replace a command's `**options` with an option for each argument of `tool` not in `skip`."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        parameters = [
            parameter
            for parameter in signature.parameters.values()
            if parameter.kind != parameter.VAR_KEYWORD
        ]
        parameters += [
            _build_option(name, field)
            for name, field in tool.schema.model_fields.items()
            if name not in skip and SkipJsonSchema not in map(type, field.metadata)
        ]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return command

    return decorate


def _find_choices(annotation: Any) -> list[str]:
    """Find the values that `annotation` offers, without the time that a JSON schema takes."""
    if isinstance(annotation, WithJsonSchema):
        return list((annotation.json_schema or {}).get("enum", ()))
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for argument in get_args(annotation) for choice in _find_choices(argument)]


def _build_option(name: str, field: FieldInfo) -> inspect.Parameter:
    """Values arrive as text, so that the tool validates them and words any error."""
    flag = name.replace("_", "-")
    flags = f"--{flag}/--no-{flag}" if field.default is True else f"--{flag}"
    help_text = field.description or ""
    if choices := _find_choices(field.rebuild_annotation()):
        help_text += f" Values: {', '.join(choices)}."
    metavar = "JSON" if any(find_models(field.annotation)) else None
    option = typer.Option(flags, help=help_text, metavar=metavar)
    value_type = bool if field.annotation is bool else str
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[value_type | None, option],
    )


def run_command(action: Callable[[], int | None], argv: Sequence[str]) -> NoReturn:
    """Run `action` and exit. An error is one sentence on stderr, with exit status 1."""
    # Redirected output uses the locale's code page on Windows, which lacks many characters.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = action()
    except (DescantError, typer.TyperException) as error:
        message = getattr(error, "format_message", error.__str__)()
        print_error(message)
        if "--json" in argv:
            print_result({"error": message}, True)
        sys.exit(1)
    sys.exit(status or 0)
