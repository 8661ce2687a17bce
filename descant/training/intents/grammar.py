"""Sampling of text from the templates' grammar, which `phrases.txt` describes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from random import Random

from descant.errors import DescantError

#: Draws one expansion. The mapping replaces the phrases that it names.
type Sampler = Callable[[Random, Mapping[str, str]], str]

_SYMBOL = re.compile(r"\\.|<[\w.]+>|[()|?]|[^\\<()|?](?=\?)|(?:[^\\<()|?](?!\?))+|<")


def read_labelled_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield each line of `path` that is under a `[heading]`, as (heading, line)."""
    heading = ""
    for line in path.read_text("utf-8-sig").splitlines():
        line = line.strip()
        if line.startswith("[") and line.endswith("]"):
            heading = line[1:-1]
        elif line and heading:
            yield heading, line


def split_alternatives(template: str) -> list[str]:
    """Split `template` at each `|` that is outside all parentheses."""
    alternatives, depth = [""], 0
    for symbol in _SYMBOL.findall(template):
        depth += (symbol == "(") - (symbol == ")")
        if symbol == "|" and not depth:
            alternatives.append("")
        else:
            alternatives[-1] += symbol
    return alternatives


class Grammar:
    """The phrases of a file, and the `word_lists` that are sampled uniformly under their names."""

    def __init__(self, phrases_path: Path, word_lists: Mapping[str, Sequence[str]]) -> None:
        self._phrases: dict[str, Sampler] = {
            name: _choose_among([_build_constant(word) for word in words])
            for name, words in word_lists.items()
        }
        self._templates: dict[str, Sampler] = {}
        for line in phrases_path.read_text("utf-8-sig").splitlines():
            if definition := re.fullmatch(r"(\w+) = (.*)", line.strip()):
                self._phrases[definition[1]] = self._compile(definition[2])

    def expand(self, template: str, rng: Random, overrides: Mapping[str, str] | None = None) -> str:
        """Draw one expansion of `template`. Slot tags, clause marks and `_` stay in the text."""
        if template not in self._templates:
            self._templates[template] = self._compile(template)
        return self._templates[template](rng, overrides or {})

    def _compile(self, template: str) -> Sampler:
        groups: list[list[list[Sampler]]] = [[[]]]  # Open groups, each a list of alternatives.
        for symbol in _SYMBOL.findall(template):
            sequence = groups[-1][-1]
            if symbol == "(":
                groups.append([[]])
            elif symbol == "|":
                groups[-1].append([])
            elif symbol == ")" and len(groups) > 1:
                group = _choose_among([_concatenate(items) for items in groups.pop()])
                groups[-1][-1].append(group)
            elif symbol == "?" and sequence:
                sequence.append(_choose_among([sequence.pop(), _build_constant("")]))
            elif symbol in ")?":
                raise DescantError(f"The template {template!r} has an unmatched {symbol!r}.")
            elif len(symbol) > 1 and symbol.startswith("<"):
                sequence.append(self._build_reference(symbol[1:-1]))
            else:
                sequence.append(_build_constant(symbol.removeprefix("\\")))
        if len(groups) > 1:
            raise DescantError(f"The template {template!r} has an unmatched '('.")
        return _choose_among([_concatenate(items) for items in groups[0]])

    def _build_reference(self, name: str) -> Sampler:
        if bounds := re.fullmatch(r"(\d+)\.\.(\d+)", name):
            low, high = int(bounds[1]), int(bounds[2])
            return lambda rng, _: str(rng.randint(low, high))

        def sample_phrase(rng: Random, overrides: Mapping[str, str]) -> str:
            if name in overrides:
                return overrides[name]
            if name not in self._phrases:
                raise DescantError(f"A template refers to <{name}>, which is not a phrase.")
            return self._phrases[name](rng, overrides)

        return sample_phrase


def _build_constant(text: str) -> Sampler:
    return lambda _rng, _overrides: text


def _choose_among(samplers: list[Sampler]) -> Sampler:
    if len(samplers) == 1:
        return samplers[0]
    return lambda rng, overrides: rng.choice(samplers)(rng, overrides)


def _concatenate(samplers: list[Sampler]) -> Sampler:
    if len(samplers) == 1:
        return samplers[0]
    return lambda rng, overrides: "".join([sampler(rng, overrides) for sampler in samplers])
