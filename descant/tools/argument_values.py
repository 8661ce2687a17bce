"""Normalize argument values from the forms in which models and command lines send them."""

import ast
import json
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from os import PathLike
from typing import Any, get_args, get_origin

from pydantic.fields import FieldInfo

from descant.tools.argument_errors import find_models

_EMPTY_VALUES: tuple[Any, ...] = (None, "", [])
_VERBATIM_ARGUMENTS = ("text", "message")


def normalize_values(values: dict[str, Any], fields: dict[str, FieldInfo]) -> dict[str, Any]:
    """Decode each value for its field, and drop null, "" and [], which mean "not stated"."""
    decoded = {name: _decode_field(name, value, fields.get(name)) for name, value in values.items()}
    return _drop_empty_values(decoded)


def split_names(value: Any) -> Any:
    """Split "a, b" or ["a + b"] into names. Any other type is returned for pydantic to reject."""
    items = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str) or type(item) is int for item in items):
        return value
    parts = re.split("[,;+]", ",".join(map(str, items)))
    return [name for part in parts if (name := part.strip("[]\"' "))]


def find_arguments(values: Any, names: Container[str]) -> Iterator[tuple[str, str]]:
    """Yield the name and value of each string argument in `names`, at any depth of `values`."""
    if isinstance(values, list | tuple):
        for item in values:
            yield from find_arguments(item, names)
    elif isinstance(values, dict):
        for name, value in values.items():
            if name in names and isinstance(value, str):
                yield name, value
            yield from find_arguments(value, names)


def _drop_empty_values(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in _EMPTY_VALUES}


def _decode_field(name: str, value: Any, field: FieldInfo | None) -> Any:
    if name in _VERBATIM_ARGUMENTS:
        return value
    value = _decode_value(value)
    if field and get_origin(field.annotation) is dict:
        return _decode_object(value)
    if not field or get_origin(field.annotation) not in (list, tuple) or value in _EMPTY_VALUES:
        return value
    if any(find_models(field.annotation)):
        items = value if isinstance(value, list | tuple) else [value]
        return [_decode_object(item) for item in items]
    if float in get_args(field.annotation) and not isinstance(value, list | tuple):
        return str(value).replace(",", " ").split()
    return value


def _decode_object(item: Any) -> Any:
    if isinstance(item, str):
        item = _parse_literal(item, dict) or item
    return _drop_empty_values(item) if isinstance(item, dict) else item


def _decode_value(value: Any) -> Any:
    """Accept a path, and a list or a string sent as the text of its JSON or Python form."""
    if isinstance(value, PathLike):
        return str(value)
    if not isinstance(value, str):
        return value
    value = value.strip()
    if value in ("null", "None"):
        return None
    if re.fullmatch(r"\[.*\]|\".*\"", value, re.S):
        decoded = _parse_literal(value, str, list)
        return value if decoded is None else _decode_value(decoded)
    return value


def _parse_literal(text: str, *expected_types: type) -> Any:
    """Return the value of JSON or Python `text` if it has one of `expected_types`, else None."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(value := parse(text), expected_types):
                return value
    return None
