"""The JSON schema of each tool's result, for MCP's `outputSchema`.

Only the fields that a caller acts on are spelled out in depth, since some clients put these schemas
in the model's context.
"""

from typing import Any

type Schema = dict[str, Any]

_STRING: Schema = {"type": "string"}
_INTEGER: Schema = {"type": "integer"}
_NUMBER: Schema = {"type": "number"}
_BOOLEAN: Schema = {"type": "boolean"}
_OBJECT: Schema = {"type": "object"}
_ARRAY: Schema = {"type": "array"}
_EMBEDDING: Schema = {"type": ["array", "null"]}


def _build_object(required: str = "", **properties: Schema) -> Schema:
    """`required` holds property names, separated by spaces."""
    schema = {"type": "object", "properties": properties}
    return schema | {"required": required.split()} if required else schema


def _build_array(**properties: Schema) -> Schema:
    return {"type": "array", "items": _build_object("", **properties)}


_IDENTITY = {"id": _STRING, "version": _INTEGER}
_DESCRIPTION = {
    "tempo": _NUMBER,
    "key": _STRING,
    "meter": _STRING,
    "bars": _INTEGER,
    "seconds": _NUMBER,
    "parts": _ARRAY,
    "sections": _ARRAY,
}
_NEW_VERSION = {
    **_IDENTITY,
    **_DESCRIPTION,
    "unmet": _build_array(text=_STRING, reason=_STRING),
    "notices": _ARRAY,
    "files": _OBJECT,
}
_EDIT = _build_object("unmet", **_NEW_VERSION, done=_ARRAY, operations=_ARRAY)

OUTPUT_SCHEMAS: dict[str, Schema] = {
    "music_generate": _build_object("id unmet files", **_NEW_VERSION, seed=_INTEGER, why=_ARRAY),
    "music_amend": _EDIT,
    "music_continue": _EDIT,
    "music_inspect": _build_object("parts sections", **_IDENTITY, **_DESCRIPTION, why=_ARRAY),
    "music_export": _build_object("files", **_IDENTITY, format=_STRING, files=_OBJECT),
    "music_versions": _build_object("id version", **_IDENTITY, moved=_BOOLEAN, versions=_ARRAY),
    "ump_lookup": _build_object(
        tags=_ARRAY, likes=_ARRAY, dislikes=_ARRAY, follows=_ARRAY, embedding=_EMBEDDING
    ),
    "ump_update": _build_object(
        liked=_ARRAY, disliked=_ARRAY, forgotten=_ARRAY, unknown=_ARRAY, erased=_BOOLEAN
    ),
    "query_to_graph": _build_object(tags=_ARRAY, songs=_ARRAY, embedding=_EMBEDDING),
    "music_recommend": _build_object(artists=_ARRAY, songs=_ARRAY, notices=_ARRAY),
}
