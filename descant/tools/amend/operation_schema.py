"""The `operations` argument: lenient spellings, and a JSON schema small enough for a local model.

Validation uses the discriminated union. The schema that models see is one flat object, whose
description lists the values of each operation.
"""

import re
from copy import deepcopy
from functools import cache
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Field, GetPydanticSchema

from descant.score.edits.operations import (
    OPERATION_TYPES,
    PATTERNS,
    BaseOperation,
    Direction,
    Operation,
)

_SPELLINGS = {"reharmonise": "reharmonize", "quantize": "quantise", "humanize": "humanise"}
#: Accepted, but left out of the schema: other operations or the short forms cover them.
_UNLISTED_FIELDS = ("style", "without")
_HINTS = (
    "Scope: bars '9-16', section, time '0:30-1:00', beats '3-4', parts, note 'last', keep. "
    "notes: ABC. chords: '| Em | C G |'. groove: half-time, double-time or a style. "
    "interval: 3 is a third up. energy, volume, reverb: 0-1."
)


def normalize_operation_name(name: str) -> str:
    name = re.sub("[ -]", "_", name.strip().lower())
    return _SPELLINGS.get(name, name)


def _normalize_operation(value: Any) -> Any:
    if isinstance(value, dict) and isinstance(value.get("op"), str):
        return value | {"op": normalize_operation_name(value["op"])}
    return value


def _build_field_schema(name: str, schema: dict[str, Any]) -> dict[str, Any]:
    schema = schema.get("anyOf", [schema])[0]
    if schema["type"] == "array":
        return {"type": "array", "items": {"type": "string"}}
    choices = list(PATTERNS) if name == "pattern" else schema.get("enum")
    return {"type": schema["type"], "enum": choices} if choices else {"type": schema["type"]}


@cache
def _build_item_schema() -> dict[str, Any]:
    properties = {"op": {"type": "string", "enum": list(OPERATION_TYPES)}}
    signatures = []
    for operation_type in get_args(Operation):
        schemas = operation_type.model_json_schema()["properties"]
        names = [name for name in schemas if name not in ("op", *_UNLISTED_FIELDS)]
        properties |= {name: _build_field_schema(name, schemas[name]) for name in names}
        own_names = [name for name in names if name not in BaseOperation.model_fields]
        op = get_args(operation_type.model_fields["op"].annotation)[0]
        is_evident = [op.removeprefix("set_")] == own_names  # as in set_chords(chords)
        if own_names and not is_evident and operation_type is not Direction:
            signatures.append(f"{op}({','.join(own_names)})")
    return {
        "type": "object",
        "description": f"{' '.join(signatures)}. {_HINTS}",
        "properties": properties,
        "required": ["op"],
    }


OperationItem = Annotated[
    Annotated[Operation, Field(discriminator="op")],
    BeforeValidator(_normalize_operation),
    GetPydanticSchema(get_pydantic_json_schema=lambda *_: deepcopy(_build_item_schema())),
]
