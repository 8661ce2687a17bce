"""Parsing of references to pieces and versions."""

import re
from dataclasses import dataclass

from descant.nlu.amounts import normalize_slot
from descant.nlu.numbers import ORDINAL, parse_ordinal
from descant.nlu.spelling import correct_spelling
from descant.nlu.styles import parse_styles, singularize_forms
from descant.utils.text import normalize_text

PIECE_ID = r"\b[0-9a-f]{12}\b"
_STOP_WORDS = {
    "the", "one", "piece", "song", "track", "tune", "please", "with", "a", "in", "that", "my",
    "you", "made", "from", "for", "about", "take", "number", "option", "i", "meant", "mean",
}  # fmt: skip
_EARLIER_WORDS = {"previous", "other", "earlier", "old", "older", "last", "before"}
_MAX_UNDO_COUNT = 20


@dataclass(frozen=True)
class PieceReference:
    """The ways in which some words pick out a piece of the conversation."""

    piece_id: str | None = None
    #: From 1, among the takes of one request if `is_take`, and else among all that fit `words`.
    number: int | None = None
    is_take: bool = False
    is_latest: bool = False
    is_earlier: bool = False
    words: frozenset[str] = frozenset()


def extract_keywords(text: str) -> frozenset[str]:
    """Extract the normalized words of `text`, with the tags that they name."""
    words = re.findall(r"[\w#/]+", singularize_forms(normalize_text(correct_spelling(text))))
    return frozenset({*words, *parse_styles(text).tags}) - _STOP_WORDS


def parse_piece_reference(text: str) -> PieceReference:
    if match := re.search(PIECE_ID, text):
        return PieceReference(piece_id=match[0])
    normalized = normalize_slot(
        re.sub(
            r"(?i)(?<!take )(?<!number )(?<!option )(?<!song )(?<!piece )(?<!^)\bone\b", "", text
        )
    )
    words = extract_keywords(normalized)
    match = re.search(
        rf"\b{ORDINAL}\b|(?:^|take |number |option |song |piece )#?(\d\d?)$", normalized
    )
    number = (int(match[1]) if match[1] else parse_ordinal(match[0])) if match else None
    if match:
        words = extract_keywords(normalized.replace(match[0], ""))
    return PieceReference(
        number=1 if "original" in words else number,
        is_take=bool(re.search(r"\b(?:take|option)\b", normalized)),
        is_latest=bool(words & {"latest", "newest", "last"}),
        is_earlier=bool(words) and words <= _EARLIER_WORDS,
        words=words - _EARLIER_WORDS - {"latest", "newest", "original"},
    )


def find_version_number(text: str) -> int | None:
    normalized = normalize_slot(text)
    if match := re.search(r"\b(?:version |v)(\d+)\b(?! ?(?:back|ago))", normalized):
        return int(match[1])
    if match := re.search(rf"\b({ORDINAL}) version", normalized):
        return parse_ordinal(match[1])
    is_original = re.search(
        r"\b(?:original|(?:undo|revert) (?:everything|all|it all)|you first)", normalized
    )
    return 1 if is_original else None


def count_undo_steps(text: str) -> int:
    match = re.search(
        r"\b(?:last|back|undo|redo|x) ?(\d+)\b(?! ?(?:bars|bpm|semi|sec))|\b(twice|both)\b"
        r"|\b(\d+) (?:times|(?:steps|changes|edits|versions) (?:back|ago))",
        normalize_slot(text),
    )
    count = int(match[1] or match[3] or 2) if match else 1
    return min(max(count, 1), _MAX_UNDO_COUNT)
