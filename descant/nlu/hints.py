"""Tags and presets that a description implies, found by a sentence encoder.

The paper embeds the whole query, which blurs a long one. Here each phrase is matched separately.
"""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from descant.models.taste.catalog import Array
from descant.models.text.encoder import SentenceEncoder
from descant.nlu.negation import NEGATION
from descant.score.instruments import find_instrument_alias

_DATA = tomllib.loads((files("descant.models") / "data" / "hints.toml").read_text("utf-8"))
_STOP_WORDS = set(_DATA["empty"].split())
_NAMES = [name for name, phrases in _DATA["hints"].items() for _ in (name, *phrases)]
_PHRASE_BOUNDARY = (
    rf"[.,;:!?()|¦\"]|\b(?:but|and|or|with|while|that|which|then|so|because)\b|(?={NEGATION}\b)"
)
_MIN_COSINE, _CONFIDENT_COSINE = 0.5, 0.7  # cosines
_COSINE_PER_DOUBLING = 0.085  # more for each doubling of the phrases
_RUNNER_UP_MARGIN = 0.06  # how far behind a phrase's best hint another may be
_MAX_PHRASES = 64
_HINT_WEIGHT_RANGE = (0.55, 0.9)  # at the minimum and at the confident cosine


class HintPhrase(NamedTuple):
    text: str
    is_negated: bool


def split_hint_phrases(text: str) -> list[HintPhrase]:
    """Split the normalized `text` into phrases, trimmed of stop words."""
    phrases = []
    for part in re.split(_PHRASE_BOUNDARY, text):
        negation = re.match(rf"\s*{NEGATION}\b", part)
        words = re.findall(
            r"(?<![\w#/])[a-z]+(?![\w#/])", part[negation.end() if negation else 0 :]
        )
        words = [word for word in words if not find_instrument_alias(word)]
        if content_indices := [
            index for index, word in enumerate(words) if len(word) > 2 and word not in _STOP_WORDS
        ]:
            phrases.append(
                HintPhrase(
                    " ".join(words[content_indices[0] : content_indices[-1] + 1]), bool(negation)
                )
            )
    return list(dict.fromkeys(phrases))[:_MAX_PHRASES]


@cache
def _embed_examples(encoder: SentenceEncoder) -> Array:
    return encoder([text for name, phrases in _DATA["hints"].items() for text in (name, *phrases)])


def match_hints(
    phrases: list[HintPhrase], encoder: SentenceEncoder
) -> tuple[dict[str, float], set[str]]:
    """Return the implied tags and presets with weights under 1, strongest first, and the negated
    ones.
    """
    cosines = encoder([phrase.text for phrase in phrases]) @ _embed_examples(encoder).T
    # Among many phrases, some will resemble a hint by chance, so each has to be nearer.
    min_cosine = _MIN_COSINE + _COSINE_PER_DOUBLING * np.log2(len(phrases))
    weights: dict[str, float] = {}
    avoided = set()
    for phrase, row in zip(phrases, cosines, strict=True):
        for example in np.flatnonzero(row >= max(min_cosine, row.max() - _RUNNER_UP_MARGIN)):
            name, weight = (
                _NAMES[example],
                np.interp(row[example], (_MIN_COSINE, _CONFIDENT_COSINE), _HINT_WEIGHT_RANGE),
            )
            if phrase.is_negated:
                avoided.add(name)
            else:
                weights[name] = max(weights.get(name, 0), round(float(weight), 2))
    ranked = sorted(weights.items(), key=lambda item: -item[1])
    return {name: weight for name, weight in ranked if name not in avoided}, avoided
