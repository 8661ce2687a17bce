"""Accuracy of the parsed intent and fields on labelled messages."""

import json
from pathlib import Path
from typing import Any

from descant.agent.labelling import label_line
from descant.errors import DescantError
from descant.utils.text import normalize_name

#: Model-labelled, and never trained on. Its misses were read during development.
MESSAGES_PATH = Path(__file__).parent / "messages.jsonl"


def _canonicalize_fields(fields: dict[str, Any]) -> dict[str, Any]:
    sets = {
        name: set(value)
        for name, value in fields.items()
        if isinstance(value, list) and name != "bar_range"
    }
    return (
        fields | sets | {name: normalize_name(fields[name]) for name in fields.keys() & {"artist"}}
    )


def evaluate_parsing(path: Path) -> dict[str, Any]:
    try:
        lines = [line for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
        rows = [json.loads(line) for line in lines]
        expected = [(row["intent"], _canonicalize_fields(row["expect"])) for row in rows]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise DescantError(
            f"{path} is not JSON lines with an intent and expect: {error}."
        ) from None
    if not rows:
        raise DescantError(f"{path} holds no messages.")
    intent_count, exact_count, question_count, misses = 0, 0, 0, []
    for line, row, (intent, fields) in zip(lines, rows, expected, strict=True):
        actual = label_line(line)
        intent_count += actual["intent"] == intent
        question_count += actual["intent"] == intent and "question" in actual
        if (actual["intent"], _canonicalize_fields(actual["fields"])) == (intent, fields):
            exact_count += 1
        else:
            misses.append(
                {"text": row["text"], "expected": [intent, row["expect"]], "actual": actual}
            )
    return {
        "messages": len(rows),
        "intent": round(intent_count / len(rows), 3),
        "intent_and_fields": round(exact_count / len(rows), 3),
        "right_intent_but_asked_first": round(question_count / len(rows), 3),
        "misses": misses,
    }
