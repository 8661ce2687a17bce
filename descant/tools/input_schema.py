"""JSON schemas in the subset that every model server accepts: no references and no unions."""

from typing import Any

from pydantic import BaseModel

_OMITTED_KEYWORDS = (
    "$defs", "$ref", "anyOf", "title", "propertyNames", "exclusiveMaximum",
    # llama.cpp expands these into a grammar that is too large to build.
    "maxItems", "maxLength",
)  # fmt: skip
_EMPTY_DEFAULTS: tuple[Any, ...] = (None, "", [], {})


def build_input_schema(model: type[BaseModel]) -> dict[str, Any]:
    """Return the schema of `model`, in which each property has one type and is not nullable."""
    schema = model.model_json_schema()
    simplified = _simplify_schema(schema, schema.get("$defs", {}))
    simplified.pop("description", None)
    return simplified


def _simplify_schema(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Inline references from `definitions`, and keep the first member of each union."""
    schema = schema.get("anyOf", [{}])[0] | schema
    if "$ref" in schema:
        definition = definitions[schema["$ref"].rpartition("/")[2]]
        schema = {key: value for key, value in definition.items() if key != "description"} | schema
    simplified = {
        keyword: value
        for keyword, value in schema.items()
        if keyword not in _OMITTED_KEYWORDS and value not in _EMPTY_DEFAULTS and value is not False
    }
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            simplified[keyword] = _simplify_schema(schema[keyword], definitions)
    if "properties" in schema:
        simplified["properties"] = {
            name: _simplify_schema(property_schema, definitions)
            for name, property_schema in schema["properties"].items()
        }
    return simplified
