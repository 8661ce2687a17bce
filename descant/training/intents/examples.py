"""Training examples: words with their labels, from tagged text or from a labelled message."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

from descant.errors import DescantError
from descant.models.text.tokenization import WORD_PATTERN, Word, split_words
from descant.nlu import intents
from descant.training.intents.grammar import read_labelled_lines

_MARKED_WORD = re.compile(
    rf"//(?P<intent>[a-z-]+)|\{{(?P<slot>[a-z]+):|(?P<end>\}})|{WORD_PATTERN}"
)
_NEW_WITH_PIECE = "generate, with a piece open"
#: The intents that a heading of `intents.txt` allows, where it is not itself the only one.
_HEADING_INTENTS = {
    _NEW_WITH_PIECE: frozenset({"generate"}),
    "again": frozenset({"another", "like_this"}),
    "amend": intents.EDITS | intents.COMPLAINTS | {"unsupported", "mute"},
    "continue": frozenset({"continue", "longer"}),
    "undo": frozenset({"undo", "go_to_version"}),
    "explain": intents.QUESTIONS,
    "export": intents.EXPORTS | {"play"},
}
#: A request for a new piece that has one of these may have clauses for the timeline.
_TIMELINE_WORDS = re.compile(
    r"\b(?:then|fad\w+|builds?|building|hits?|ends?|ending|starts?|slows|speeds|intro|verse|chorus"
    r"|bridge|drop|solo|comes? in|lyrics|rain|crackle|sounds|modulat\w+)\b",
    re.I,
)
#: A message with one of these intents and a `_PAUSE` may also have a remark.
_PIECE_INTENTS = intents.EDITS | intents.COMPLAINTS | intents.QUESTIONS
_PAUSE = r"[,;.?!:] |\b(?:but|and|so)\b"
_LENGTH_WORDS = r"(?i)\b(?:longer|as long|length|short|extend the|stretch)"
_FILLER_WORDS = ("just", "really", "like", "maybe", "actually", "kinda", "um", "also", "perhaps")
_TYPO_RATE = 0.015
_WORD_DROPOUT = 0.015
_FILLER_RATE = 0.008
_ARTICLE_DROP_RATE = 0.1
_MIN_TYPO_LENGTH = 4
_CASE_WEIGHTS = {"unchanged": 55, "lower": 18, "sentence": 26, "upper": 1}


@dataclass(frozen=True)
class LabelledWord:
    """A word, the `intents` that it may have, its BIO `tag`, and whether it starts a clause.

    An empty set or None is unlabelled.
    """

    word: Word
    intents: frozenset[str] = frozenset()
    tag: str | None = None
    is_clause_start: bool | None = None


@dataclass
class Example:
    """Some word must have one of `required_intents`, if there are any."""

    words: list[LabelledWord] = field(default_factory=list)
    has_piece: bool = True
    required_intents: frozenset[str] = frozenset()
    is_foreign: bool = False
    stance: str | None = None

    @property
    def text(self) -> str:
        words = (item.word for item in self.words)
        return "".join(word.text if word.is_attached else f" {word.text}" for word in words).strip()


def parse_tagged_text(tagged_text: str) -> list[LabelledWord]:
    """Label the words of an expanded template, which has `//intent` and `{slot:...}` marks."""
    text = re.sub(r"//\w+", lambda mark: mark[0].replace("_", "-"), tagged_text)
    text = re.sub(r"\s*_\s*", "", text).replace("¦", "|")
    words: list[LabelledWord] = []
    clause_intents, tag = frozenset[str](), "O"
    is_clause_start, has_space, position = True, True, 0
    for match in _MARKED_WORD.finditer(text):
        has_space = has_space or match.start() > position
        position = match.end()
        if match["intent"]:
            clause_intents = frozenset({match["intent"].replace("-", "_")})
            is_clause_start = True
        elif match["slot"]:
            tag = f"B-{match['slot']}"
        elif match["end"]:
            tag = "O"
        else:
            is_attached = bool(words) and (not has_space or match[0] in ",.;:!?")
            word = Word(match[0], is_attached)
            words.append(LabelledWord(word, clause_intents, tag, is_clause_start))
            tag = tag.replace("B-", "I-")
            is_clause_start, has_space = False, False
    return words


def read_labelled_messages(directory: Path) -> Iterator[tuple[str, Example]]:
    """Yield the heading and the example of each message that is labelled only as a whole."""
    rows = [(*row, False) for row in read_labelled_lines(directory / "intents.txt")]
    rows += [(*row, True) for row in read_labelled_lines(directory / "foreign.txt")]
    for line in (directory / "fields.jsonl").read_text("utf-8-sig").splitlines():
        row = json.loads(line)
        is_new_with_piece = row["intent"] == "generate" and row["has_piece"]
        heading = row.get("finer", _NEW_WITH_PIECE if is_new_with_piece else row["intent"])
        rows.append((heading, row["text"], row.get("foreign", False)))
    for heading, text, is_foreign in rows:
        required = _HEADING_INTENTS.get(
            heading, frozenset(name.replace(" ", "_") for name in heading.split(", "))
        )
        if not required <= intents.INTENTS:
            raise DescantError(f"The heading [{heading}] in {directory} is not an intent.")
        # `longer` fits both `amend` and `continue`, so it would otherwise be learned for both.
        if heading in ("amend", "continue") and not re.search(_LENGTH_WORDS, text):
            required -= {"longer"}
        allowed = required
        if "generate" in required and _TIMELINE_WORDS.search(text):
            allowed = required | intents.EDITS | {"section", "unsupported"}
        elif len(required) > 1 or (required <= _PIECE_INTENTS and re.search(_PAUSE, text)):
            allowed = required | intents.STATEMENTS
            allowed |= intents.EDITS if heading == "continue" else frozenset()
        words = [LabelledWord(word, allowed) for word in split_words(text)[0]]
        yield heading, Example(words, heading != "generate", required, is_foreign)


def add_noise(words: list[LabelledWord], rng: Random) -> list[LabelledWord]:
    """Vary the case of `words`, and add typos, unknown words, filler words and omissions."""
    (case,) = rng.choices(list(_CASE_WEIGHTS), list(_CASE_WEIGHTS.values()))
    drops_articles = rng.random() < _ARTICLE_DROP_RATE
    noisy_words: list[LabelledWord] = []
    omitted: LabelledWord | None = None
    for index, item in enumerate(words):
        text = item.word.text
        if drops_articles and text in ("the", "a") and not omitted and index + 1 < len(words):
            omitted = item
            continue
        if omitted:
            is_slot_start = (omitted.tag or "").startswith("B-") and (item.tag or "")[:2] == "I-"
            item = replace(
                item,
                tag=omitted.tag if is_slot_start else item.tag,
                is_clause_start=omitted.is_clause_start or item.is_clause_start,
            )
            omitted = None
        if text.isalpha() and len(text) >= _MIN_TYPO_LENGTH and rng.random() < _TYPO_RATE:
            text = _add_typo(text, rng)
        elif text.isalpha() and rng.random() < _WORD_DROPOUT:
            text = "[UNK]"
        is_free_position = item.tag == "O" and not (item.is_clause_start or item.word.is_attached)
        if is_free_position and rng.random() < _FILLER_RATE:
            noisy_words.append(replace(item, word=Word(rng.choice(_FILLER_WORDS), False)))
        if case == "lower" and text != "[UNK]":
            text = text.lower()
        elif case == "upper":
            text = text.upper()
        elif case == "sentence" and (not noisy_words or noisy_words[-1].word.text == "."):
            text = text[0].upper() + text[1:]
        noisy_words.append(replace(item, word=Word(text, item.word.is_attached)))
    return noisy_words


def _add_typo(text: str, rng: Random) -> str:
    """Transpose, omit or double one letter after the first."""
    index = rng.randrange(1, len(text) - 1)
    pair = text[index : index + 2]
    return text[:index] + rng.choice((pair[::-1], pair[1], pair[0] + pair)) + text[index + 2 :]
