"""The preference paper's command line, as arguments of music_generate.

music_generate -model NAME -instruments [piano, guitar] -attributes genre: pop, tempo: 100
"""

import re
from collections.abc import Iterable
from typing import Any

from descant.errors import DescantError
from descant.tools.generate.arguments import GenerateArguments
from descant.tools.text_arguments import parse_description

COMMAND = "music_generate"
_SYNONYMS = {
    "bpm": "tempo", "metre": "meter", "time_signature": "meter", "duration": "seconds",
    "length": "seconds", "measures": "bars", "instrument": "instruments",
}  # fmt: skip
_DESCRIPTIONS = ("genre", "genres", "style", "mood", "tags", "emotion", "era", "prompt", "text")
_NUMBERS = ("tempo", "seconds", "bars")
_FLAGS = ("loop", "fill_lineup")


def parse_command(line: str) -> dict[str, Any]:
    """Parse the `line` that follows `music_generate`."""
    free_text, *options = re.split(r"(?:^|\s)--?([a-z][a-z_-]+)(?:=|(?=\s)|$)", line.strip())
    values = [("text", free_text)]
    for name, value in zip(options[::2], options[1::2], strict=True):
        value = value.strip()
        if name == "attributes":
            label = r"(?:^|[,;\s])((?:time )?[A-Za-z_]++)\s*+[:=]"
            unlabeled_text, *pairs = re.split(label, value.strip("[]{} "))
            if unlabeled_text.strip(",; \t\n"):
                raise DescantError(
                    f"Write attributes as 'name: value', unlike {unlabeled_text.strip()!r}."
                )
            values += zip(pairs[::2], pairs[1::2], strict=True)
        elif value or name.replace("-", "_") in _FLAGS:
            values.append((name, value or "true"))
        else:
            raise DescantError(f"The option -{name} needs a value.")
    return convert_attributes((name, value.strip(" ,;\t\n\"'“”")) for name, value in values)


def convert_attributes(attributes: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Convert loosely named `attributes` to arguments. Genre, mood and the like become `text`."""
    arguments: dict[str, Any] = {}
    descriptions = []
    for key, value in attributes:
        name = re.sub("[ -]", "_", key.lower())
        name = _SYNONYMS.get(name, name)
        if name in _DESCRIPTIONS:
            descriptions += value if isinstance(value, list) else [value]
        elif (
            name in _NUMBERS
            and re.search("[a-z:]", str(value))
            and (description := parse_description(str(value))).has_content
        ):
            arguments |= description.controls  # like "2 minutes"
            descriptions += [] if description.controls else [value]  # like "slow"
        else:
            arguments[name] = value
    if text := ", ".join(str(words) for words in descriptions if words):
        arguments["text"] = text
    try:
        return GenerateArguments.model_validate(arguments).model_dump(exclude_unset=True)
    except ValueError:
        return arguments  # the tool words the refusal
