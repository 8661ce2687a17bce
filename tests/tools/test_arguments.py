"""Every tool's schema, and its arguments as language models send them."""

import json

import jsonschema
import pytest

from descant import DescantError
from descant.tools import TOOLS
from descant.tools.base import Caller, validate_arguments

ARGUMENTS = [
    (tool, name, schema)
    for tool in TOOLS.values()
    for name, schema in tool.build_json_schema()["properties"].items()
]


def parse_arguments(tool, **values):
    required = {
        name: "calm" for name, field in tool.schema.model_fields.items() if field.is_required()
    }
    return validate_arguments(tool.name, tool.schema, required | values)


@pytest.mark.parametrize("name", TOOLS)
def test_schema_is_portable_and_describes_each_argument(name):
    schema = TOOLS[name].build_json_schema()
    jsonschema.Draft202012Validator.check_schema(schema)
    for word in ("oneOf", "anyOf", "allOf", "$ref", "maxLength"):
        assert word not in json.dumps(schema)
    for item in schema["properties"].values():
        assert item["description"]
        assert item.get("items", item)["type"] in (
            "string",
            "integer",
            "number",
            "boolean",
            "object",
        )


def test_numbers_booleans_and_lists_are_accepted_as_strings():
    encodings = {
        "integer": (2, ["2", " 2 ", "2.0", '"2"']),
        "number": (1.5, ["1.5", '"1.5"']),
        "boolean": (False, ["false", "False", '"false"', "no", "0"]),
        "array": (["piano", "bass"], ['["piano", "bass"]', "['piano', 'bass']"]),
    }
    candidates = 0
    for tool, name, schema in ARGUMENTS:
        if schema.get("items", {}).get("type") in ("object", "number"):
            continue
        value, texts = encodings.get(schema["type"], (None, []))
        for text in texts:
            assert getattr(parse_arguments(tool, **{name: text}), name) == value, (
                tool.name,
                name,
                text,
            )
            candidates += 1
    assert candidates > 100


def test_empty_values_mean_not_stated():
    for tool, name, _ in ARGUMENTS:
        for empty_value in () if name == "text" else (None, "", " ", [], "[]", "null", "None"):
            assert parse_arguments(tool, **{name: empty_value}) == parse_arguments(tool), (
                tool.name,
                name,
                empty_value,
            )


@pytest.mark.parametrize(
    ("tool", "name", "sent", "expected"),
    [
        ("ump_update", "like", '["Earth, Wind & Fire"]', ["Earth, Wind & Fire"]),
        ("ump_update", "like", json.dumps('["Björk"]'), ["Björk"]),
        ("ump_update", "like", 311, ["311"]),
        ("music_generate", "instruments", "[piano, bass]", ["piano", "bass"]),
        ("music_generate", "chords", '["Am", "F"]', "Am F"),
        ("music_generate", "text", '["null"]', '["null"]'),
        ("music_amend", "bars", "[9, 16]", "9-16"),
        ("music_amend", "parts", [1, 3], ["1", "3"]),
        ("music_amend", "parts", 2, ["2"]),
        ("music_inspect", "piece", 123456789012, "123456789012"),
        ("music_inspect", "piece", "1234567890e1", "1234567890e1"),
    ],
)
def test_value_is_normalized(tool, name, sent, expected):
    assert getattr(parse_arguments(TOOLS[tool], **{name: sent}), name) == expected


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        ({"bars": "lots"}, "The bars cannot be lots: it should be a valid integer (bars: The len"),
        ({"instruments": {"piano": 1}}, "it should be a valid list (instruments: The whole line"),
        ({"genre": "pop"}, "has no argument 'genre'; it takes text, tempo"),
    ],
)
def test_error_says_what_to_send(values, expected_message):
    with pytest.raises(DescantError) as refusal:
        TOOLS["music_generate"].run(values, Caller())
    assert expected_message in str(refusal.value)
