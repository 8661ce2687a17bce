"""Text to tags on MusicCaps. A caption's true tags are its aspects that are in the vocabulary.

Spellings of one tag count as one, and instruments are left out, as they are controls. The
odd-numbered captions were used in development, and the even-numbered ones are scored.
"""

import ast
import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from descant.errors import DescantError
from descant.models.tags import TAG_SYNONYMS
from descant.models.taste.catalog import get_catalog
from descant.models.text.encoder import get_encoder_name, load_encoder
from descant.nlu.description import parse_description
from descant.nlu.meaning import build_meaning
from descant.score.instruments import find_instrument_alias
from descant.utils.text import normalize_text

_PAPER_TAG_COUNT = 3
_PAPER_CANDIDATE_COUNT = 20  # before synonyms are merged


def _canonicalize_tags(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(TAG_SYNONYMS.get(word, word) for word in words))


def evaluate_text(directories: Sequence[Path], half: int = 0) -> dict[str, Any]:
    path = next(
        (path for directory in directories for path in directory.rglob("musiccaps-public.csv")),
        None,
    )
    if path is None:
        raise DescantError(
            f"There is no musiccaps-public.csv in {', '.join(map(str, directories))}."
        )
    encoder = load_encoder(get_encoder_name())
    catalog = get_catalog()
    words = [tag for tag in catalog.tags if not find_instrument_alias(tag)]
    vocabulary, tags = set(_canonicalize_tags(words)), encoder(words)
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))[half::2]
    lengths, scores = [], []
    for row in rows:
        expected = vocabulary & set(
            _canonicalize_tags(map(normalize_text, ast.literal_eval(row["aspect_list"])))
        )
        if not expected:
            continue
        meaning = build_meaning(parse_description(row["caption"]), None, catalog)
        descant_tags = _canonicalize_tags(sorted(meaning.tags, key=lambda tag: -meaning.tags[tag]))
        paper_tags = _canonicalize_tags(
            words[index]
            for index in np.argsort(-tags @ encoder([row["caption"]])[0])[:_PAPER_CANDIDATE_COUNT]
        )
        scores.append(
            [
                _score_tags(predicted, expected)
                for predicted in (descant_tags, paper_tags[:_PAPER_TAG_COUNT])
            ]
        )
        lengths.append(len(row["caption"].split()))
    table, (short, long) = np.array(scores), np.quantile(lengths, (1 / 3, 2 / 3))
    groups = {"all": np.array(lengths) > 0, "short": lengths <= short, "long": lengths >= long}
    return {
        "captions": len(lengths),
        "short_up_to_words": int(short),
        "long_from_words": int(long),
        **{
            method: {
                group: dict(
                    zip(
                        ("precision", "recall", "f1", "hit_in_top_3"),
                        table[members, column].mean(axis=0).round(3).tolist(),
                        strict=True,
                    )
                )
                for group, members in groups.items()
            }
            for column, method in enumerate(("descant", "paper_top_3"))
        },
    }


def _score_tags(predicted: list[str], expected: set[str]) -> tuple[float, float, float, float]:
    correct_count = len(expected.intersection(predicted))
    hit = bool(expected.intersection(predicted[:_PAPER_TAG_COUNT]))
    return (
        correct_count / max(len(predicted), 1),
        correct_count / len(expected),
        2 * correct_count / (len(predicted) + len(expected)),
        hit,
    )
