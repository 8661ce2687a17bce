"""Turn a pydantic validation error into a sentence: the field, its value and what is accepted."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, TypeAliasType, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from descant.errors import DescantError

_MAX_DISPLAYED_LENGTH = 40


def build_argument_error(
    tool: str, schema: type[BaseModel], error: ValidationError
) -> DescantError:
    """Describe the first problem in `error`, with a path such as `sections[1].tempo`."""
    problems = error.errors()
    # Each member of a union reports a problem; the deepest is from the member that was meant.
    shared_location = problems[0]["loc"][:-1]
    alternatives = [
        other for other in problems if other["loc"][: len(shared_location)] == shared_location
    ]
    is_union_member = problems[0]["type"].endswith("_type") and len(shared_location) > 1
    problem = (
        max(alternatives, key=lambda alternative: len(alternative["loc"]))
        if is_union_member
        else problems[0]
    )
    path, model, field_name = _resolve_location(schema, problem["loc"])
    if problem["type"] == "extra_forbidden":
        names = model.model_json_schema()["properties"]
        return build_unknown_argument_error(path or tool, str(problem["loc"][-1]), names)
    description = model.model_fields[field_name].description if field_name else None
    hint = f" ({field_name}: {description.rstrip('.')})." if description else "."
    return DescantError(_describe_problem(tool, path, problem, hint))


def build_unknown_argument_error(
    subject: str, name: str, accepted_names: Iterable[str]
) -> DescantError:
    return DescantError(
        f"{subject} has no argument {name[:_MAX_DISPLAYED_LENGTH]!r}; "
        f"it takes {', '.join(accepted_names)}."
    )


def find_models(annotation: Any) -> Iterator[type[BaseModel]]:
    """Yield the pydantic models in `annotation`, looking inside lists, unions and aliases."""
    if isinstance(annotation, TypeAliasType):
        annotation = annotation.__value__
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from find_models(argument)


def _resolve_location(
    schema: type[BaseModel], location: Sequence[int | str]
) -> tuple[str, type[BaseModel], str | None]:
    """Return the path of `location` without union tags, its innermost model and its field."""
    path, model = "", schema
    field_name: str | None = None
    candidates = [schema]
    for step in location:
        if isinstance(step, int):
            path += f"[{step}]"
        elif len(candidates) > 1 and (tagged := _find_tagged_model(candidates, step)):
            model, candidates, field_name = tagged, [tagged], None
        elif candidates:
            model, field_name = candidates[0], None
            if step in model.model_fields:
                path += f".{step}"
                field_name = step
                candidates = list(find_models(model.model_fields[step].annotation))
    return path.removeprefix("."), model, field_name


def _find_tagged_model(models: Iterable[type[BaseModel]], tag: str) -> type[BaseModel] | None:
    """Return the member of a discriminated union whose first literal field accepts `tag`."""
    for model in models:
        annotations = (field.annotation for field in model.model_fields.values())
        tags = next((get_args(hint) for hint in annotations if get_origin(hint) is Literal), ())
        if tag in tags:
            return model
    return None


def _describe_problem(tool: str, path: str, problem: ErrorDetails, hint: str) -> str:
    context = problem.get("ctx", {})
    match problem["type"]:
        case "missing":
            return f"{tool} needs the argument {path!r}{hint}"
        case "union_tag_not_found":
            return f"{path} needs the argument {context['discriminator']}."
        case "union_tag_invalid":
            tag_name, tags = (
                context[key].replace("'", "") for key in ("discriminator", "expected_tags")
            )
            return (
                f"{path}.{tag_name} cannot be {_format_value(context['tag'])}: use one of {tags}."
            )
        case "value_error":
            reason = str(context["error"]).rstrip(".")
        case "model_type" | "model_attributes_type":
            reason = "it should be a JSON object"
        case _:
            reason = problem["msg"].partition(", unable")[0].replace("valid tuple", "valid list")
            reason = re.sub(r"^(Input|String|Value|List|Tuple)", "it", reason)
    subject = f"The {path}" if path.isidentifier() else path or "The arguments"
    return f"{subject} cannot be {_format_value(problem['input'])}: {reason}{hint}"


def _format_value(value: Any) -> str:
    text = json.dumps(value, default=str, ensure_ascii=False).strip('"') or "empty"
    return text if len(text) <= _MAX_DISPLAYED_LENGTH else f"{text[:_MAX_DISPLAYED_LENGTH]}…"
