"""The grammar of clauses: the learned parser splits a message and gives each clause an intent."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from descant.limits import check_clause_count
from descant.models.tags import TAG_SYNONYMS
from descant.models.text.parser_model import ParserModel, get_parser_model
from descant.models.text.tokenization import Word, split_words
from descant.nlu import intents
from descant.nlu.connectives import LEADING_CONNECTIVES, iterate_connectives
from descant.nlu.scanner import normalize_characters
from descant.nlu.slots import Slot, collect_slots, decode_tags
from descant.nlu.spelling import correct_word, is_english

#: Below this probability of its intent, a clause is asked about instead of carried out.
MIN_CONFIDENCE = 0.5
#: Below this, it is carried out, and the reply asks whether that was the meaning.
MIN_UNCONFIRMED_CONFIDENCE = 0.9
_MIN_ALTERNATIVE_PROBABILITY = 0.04
_MIN_FOREIGN_PROBABILITY = 0.5
_LISTED_ASPECT = re.compile(r"(?i),? and (?:the )?(?:key|tempo|speed|chords|length|meter)\W*")
_LABELLED_LYRICS = re.compile(r"(?i)(?:lyrics|words): ([^.\"“]+)\.?")
_QUOTATION = re.compile(r"\"[^\"]+\"|“[^“”]+”|(?<=: )'[^']+'(?!\w)")
_MIN_START_PROBABILITY = 0.5
_MAX_DOUBTFUL_CONFIDENCE = 0.75
_MIN_SPLIT_CONFIDENCE = 0.8
_MAX_RESPLIT_WORDS = 40
_QUESTION_WORDS = {"what", "why", "which", "where", "when", "who", "how", "is", "are", "does"}
_COPULAS = {"is", "are", "s", "sounds", "feels", "was", "too", "like", "love", "hate", "t"}
_SPLIT_INTENTS = (
    intents.EDITS
    | intents.QUESTIONS
    | {"keep", "forbid", "continue", "export", "undo", "unsupported"}
)
#: Their own words have conjunctions and instructions in them.
_UNSPLIT_INTENTS = {
    "set_lyrics",
    "build",
    "wind_down",
    "section",
    "export_layers",
    "accelerando",
    "ritardando",
}
_SOLO_INTENTS = {"solo", "listen_to_part"}
_STYLE_WORDS = {word for name in TAG_SYNONYMS for word in name.split()}
#: A message of this many words, all in the English lexicon, is foreign only above this probability.
_MIN_CONCLUSIVE_WORD_COUNT, _MIN_OVERRULING_PROBABILITY = 4, 0.98
_FIRST_NON_LATIN = "\u0370"
_CACHED_MESSAGE_COUNT = 64
#: How far words that are not English can lower `_MIN_FOREIGN_PROBABILITY`.
_MAX_FOREIGN_DISCOUNT = 0.9


@dataclass(frozen=True)
class Clause:
    """One instruction, question or remark. `source` includes the conjunction that precedes it."""

    source: str
    intent: str
    confidence: float
    slots: tuple[Slot, ...] = ()
    #: The next likeliest intents, each with its probability.
    alternatives: tuple[tuple[str, float], ...] = ()

    @property
    def text(self) -> str:
        """The words to quote to the user."""
        return LEADING_CONNECTIVES.sub("", self.source).rstrip(" ,.;") or self.source.strip()

    @property
    def has_conjunction(self) -> bool:
        return not self.source.strip().startswith(self.text)

    @property
    def untagged_text(self) -> str:
        """The words outside every slot, in lower case, with "¦" in place of each slot."""
        text = self.source
        for slot in reversed(self.slots):
            text = f"{text[: slot.start]} ¦ {text[slot.end :]}"
        return " ".join(LEADING_CONNECTIVES.sub("", text).lower().split())

    @property
    def masked_source(self) -> str:
        """`source`, with "¦" in place of each character of a slot."""
        masked = self.source
        for slot in self.slots:
            masked = masked[: slot.start] + "¦" * (slot.end - slot.start) + masked[slot.end :]
        return masked

    def replace_slots(self, slots: Iterable[Slot]) -> Clause:
        return replace(self, slots=tuple(sorted(slots, key=lambda slot: slot.start)))

    def split_at(self, offsets: Sequence[int]) -> list[Clause]:
        """Split at the character `offsets`, which are outside the slots, and keep the intent."""
        return [
            replace(
                self,
                source=self.source[start:end],
                slots=tuple(
                    replace(slot, start=slot.start - start, end=slot.end - start)
                    for slot in self.slots
                    if start <= slot.start < end
                ),
            )
            for start, end in pairwise([0, *offsets, len(self.source)])
        ]

    def concatenate(self, other: Clause) -> Clause:
        """Append the source and the slots of `other`, and keep the intent."""
        offset = len(self.source)
        shifted = (
            replace(slot, start=slot.start + offset, end=slot.end + offset) for slot in other.slots
        )
        return replace(self, source=self.source + other.source, slots=(*self.slots, *shifted))

    def get_slots(self, name: str) -> list[str]:
        return [slot.text for slot in self.slots if slot.name == name]

    def get_slot(self, name: str) -> str:
        """Join the spans of the slot `name`; the result is empty if there are none."""
        return " ".join(self.get_slots(name))


@dataclass(frozen=True)
class ParsedMessage:
    """The clauses of a message. Their sources concatenate to `text`, so no word is dropped."""

    text: str
    clauses: tuple[Clause, ...]
    is_foreign: bool = False


def parse_message(message: str, has_piece: bool) -> ParsedMessage:
    """Parse `message`. `has_piece` says whether a piece is open, which changes what it means."""
    return _parse_text(normalize_characters(message), has_piece, get_parser_model())


def predict_stances(text: str) -> dict[str, float]:
    """Predict the probability of each stance that `text` may take, the likeliest first."""
    model = get_parser_model()
    probabilities = model.predict(_correct_words(split_words(text or ".")[0]), True)
    items = zip(model.layout.stances, probabilities.stance_probabilities.tolist(), strict=True)
    return dict(sorted(items, key=lambda item: -item[1]))


def join_clauses(clauses: Sequence[Clause]) -> str:
    """Return the text of `clauses` as it was written, less any leading conjunction."""
    return LEADING_CONNECTIVES.sub("", "".join(clause.source for clause in clauses)).strip()


@lru_cache(maxsize=_CACHED_MESSAGE_COUNT)
def _parse_text(text: str, has_piece: bool, model: ParserModel) -> ParsedMessage:
    words, spans = split_words(text)
    if not words:
        return ParsedMessage(text, ())
    if match := _LABELLED_LYRICS.fullmatch(text):
        slot = Slot("value", match[1], *match.span(1))
        return ParsedMessage(text, (Clause(text, "set_lyrics", 1, (slot,)),))
    splitter = _ClauseSplitter(text, _correct_words(words), spans, has_piece, model)
    # Alone, "house" resembles small talk, and "bossa nova" another language.
    if (splitter.is_foreign or not has_piece) and text.lower().strip(" .!") in TAG_SYNONYMS:
        return ParsedMessage(text, (Clause(text, "generate", 1),))
    return ParsedMessage(text, _rejoin_clauses(splitter.split_message()), splitter.is_foreign)


def _rejoin_clauses(clauses: Iterable[Clause]) -> tuple[Clause, ...]:
    """Rejoin lyrics, and "keep the drums" with "and the key", which resembles a question."""
    joined: list[Clause] = []
    for clause in clauses:
        if joined and joined[-1].intent == "keep" and _LISTED_ASPECT.fullmatch(clause.source):
            joined[-1] = replace(joined[-1], source=joined[-1].source + clause.source)
        elif joined and _continues_lyrics(clause, joined[-1]):
            joined[-1] = joined[-1].concatenate(clause)
        else:
            joined.append(clause)
    return tuple(joined)


def _continues_lyrics(clause: Clause, previous: Clause) -> bool:
    """Test for more of the unquoted lyrics after a colon, which resemble a remark."""
    is_open = previous.intent == "set_lyrics" and re.search(r": [^\"“']", previous.source)
    return bool(is_open) and clause.intent in ("remark", "other", "unknown")


class _ClauseSplitter:
    """Splits at the network's boundaries, then gives each doubtful clause one more pass alone."""

    def __init__(
        self,
        text: str,
        words: list[Word],
        spans: list[tuple[int, int]],
        has_piece: bool,
        model: ParserModel,
    ) -> None:
        self._text, self._words, self._spans = text, words, spans
        self._has_piece, self._model = has_piece, model
        self._quotations = [match.span() for match in _QUOTATION.finditer(text)]
        self._prediction = model.predict(words, has_piece)
        self._tags = decode_tags(words, self._prediction.tag_probabilities, model.layout.tags)
        self.is_foreign = _is_foreign(words, self._prediction.foreign_probability)

    def split_message(self) -> Iterator[Clause]:
        boundaries = [0, len(self._words)] if self.is_foreign else self._find_boundaries()
        check_clause_count(len(boundaries) - 1)
        for start, end in pairwise(boundaries):
            probabilities = self._prediction.intent_probabilities[start:end]
            clause = self._build_clause(start, end, probabilities, self._tags[start:end])
            if not self.is_foreign and (middle := self._find_missed_boundary(start, end, clause)):
                yield from (self._parse_alone(start, middle), self._parse_alone(middle, end))
            elif clause.confidence < _MAX_DOUBTFUL_CONFIDENCE and len(boundaries) > 2:
                alone = self._parse_alone(start, end)
                is_better = (
                    alone.confidence >= _MIN_SPLIT_CONFIDENCE
                    and alone.intent not in intents.NEW_PIECES
                )
                yield alone if is_better else clause
            else:
                yield from self._split_repeated_slots(clause)

    def _find_boundaries(self) -> list[int]:
        """Find the word indices that delimit clauses. None is in a slot or leaves one empty."""
        boundaries = [0]
        has_content = False
        for index, word in enumerate(self._words):
            is_start = self._prediction.clause_start_probabilities[index] > _MIN_START_PROBABILITY
            if has_content and is_start and self._allows_boundary(boundaries[-1], index):
                boundaries.append(index)
                has_content = False
            has_content = has_content or not LEADING_CONNECTIVES.fullmatch(word.text)
        if not has_content and len(boundaries) > 1:
            boundaries.pop()
        return [*boundaries, len(self._words)]

    def _allows_boundary(self, start: int, index: int) -> bool:
        """Test word `index`. No slot or quotation is split, nor a question but at a conjunction."""
        offset = self._spans[index][0]
        if self._tags[index].startswith("I-") or any(
            first < offset < last for first, last in self._quotations
        ):
            return False
        is_question = self._words[start].text.lower() in _QUESTION_WORDS
        return not is_question or any(
            LEADING_CONNECTIVES.fullmatch(word.text) for word in self._words[index - 1 : index + 1]
        )

    def _find_missed_boundary(self, start: int, end: int, clause: Clause) -> int | None:
        """Find a conjunction that, by the n-gram model, joins two different instructions."""
        if end - start > _MAX_RESPLIT_WORDS or clause.intent in _UNSPLIT_INTENTS:
            return None
        offset = self._spans[start][0]
        for connective in iterate_connectives(self._text[offset : self._spans[end - 1][1]]):
            index = bisect_left(self._spans, (offset + connective.start, 0))
            is_in_slot = self._tags[index].startswith("I-") and clause.intent != "keep"
            if is_in_slot or not start + 2 <= index < end - 1:
                continue
            left, right = self._words[start:index], self._words[index:end]
            (first, first_confidence), (second, second_confidence) = map(
                self._classify_by_ngrams, (left, right)
            )
            is_sure = min(first_confidence, second_confidence) >= _MIN_SPLIT_CONFIDENCE
            # In "the drums are too loud, take them out", the first half only says what "them" is.
            is_remedy = any(word.text.lower() in _COPULAS for word in left) and first != "forbid"
            is_split = (first, second) == ("taste", "generate") or (
                {first, second} <= _SPLIT_INTENTS and first != second and not is_remedy
            )
            if is_sure and is_split:
                return index
        return None

    def _classify_by_ngrams(self, words: Sequence[Word]) -> tuple[str, float]:
        probabilities = self._model.classify_by_ngrams(words, self._has_piece)
        return _choose_intent(probabilities, self._model.layout.intents)

    def _parse_alone(self, start: int, end: int) -> Clause:
        """Parse the words from `start` to `end` without their context or their conjunction."""
        first = next(
            index
            for index in range(start, end)
            if index == end - 1 or not LEADING_CONNECTIVES.fullmatch(self._words[index].text)
        )
        words = [self._words[first]._replace(is_attached=False), *self._words[first + 1 : end]]
        prediction = self._model.predict(words, self._has_piece)
        tags = decode_tags(words, prediction.tag_probabilities, self._model.layout.tags)
        return self._build_clause(
            start, end, prediction.intent_probabilities, ["O"] * (first - start) + tags
        )

    def _build_clause(
        self, start: int, end: int, word_probabilities: NDArray[np.float32], tags: Sequence[str]
    ) -> Clause:
        offset = self._spans[start - 1][1] if start else 0
        source = self._text[offset : self._spans[end - 1][1]]
        spans = [(first - offset, last - offset) for first, last in self._spans[start:end]]
        words = self._words[end - len(word_probabilities) : end]
        probabilities = self._model.classify_clause(words, word_probabilities, self._has_piece)
        intent, confidence = _choose_intent(probabilities, self._model.layout.intents)
        if intent in _SOLO_INTENTS and not (self._has_piece or start or " with " in source):
            return Clause(source, "generate", confidence)  # "Solo piano" describes a piece.
        names = self._model.layout.intents
        alternatives = tuple(
            (names[index], round(float(probabilities[index]), 3))
            for index in np.argsort(-probabilities)
            if probabilities[index] >= _MIN_ALTERNATIVE_PROBABILITY and names[index] != intent
        )
        slots = tuple(collect_slots(source, spans, tags))
        return Clause(source, intent, confidence, slots, alternatives)

    def _split_repeated_slots(self, clause: Clause) -> list[Clause]:
        """Split "the bass in bar 3 and the drums in bar 9", whose halves have the same slots."""
        names = [slot.name for slot in clause.slots]
        half = len(names) // 2
        if (
            clause.intent not in intents.EDITS
            or len(set(names)) < 2
            or names[:half] != names[half:]
        ):
            return [clause]
        return clause.split_at([clause.slots[half - 1].end])


def _choose_intent(probabilities: NDArray[np.float32], names: Sequence[str]) -> tuple[str, float]:
    """Choose the likeliest group, then its likeliest intent, as a group's mass is spread thin."""
    groups = _number_groups(tuple(names))
    is_in_group = groups == np.bincount(groups, probabilities).argmax()
    index = int((probabilities * is_in_group).argmax())
    name = names[index]
    similar = next((group for group in intents.SIMILAR_INTENTS if name in group), {name})
    return name, round(float(sum(probabilities[names.index(other)] for other in similar)), 3)


@lru_cache(maxsize=2)
def _number_groups(names: tuple[str, ...]) -> NDArray[np.int64]:
    groups = (intents.EDITS | intents.COMPLAINTS, intents.QUESTIONS, intents.NAVIGATION)
    return np.array([
        next((number for number, group in enumerate(groups) if name in group), len(groups) + index)
        for index, name in enumerate(names)
    ])  # fmt: skip


def _is_foreign(words: Sequence[Word], probability: float) -> bool:
    """Weigh the network's `probability` by the share of words that are not English."""
    texts = [
        word.text.lower()
        for word in words
        if word.text.isalpha() and (len(word.text) > 1 or not word.text.isascii())
    ]
    if sum(len(text) for text in texts if text[0] >= _FIRST_NON_LATIN) > len("".join(texts)) / 2:
        return True
    unknown_count = sum(not is_english(text) and text not in _STYLE_WORDS for text in texts)
    share = unknown_count / max(len(texts), 1)
    if len(texts) >= _MIN_CONCLUSIVE_WORD_COUNT and not unknown_count:
        return probability > _MIN_OVERRULING_PROBABILITY
    return bool(texts) and probability > _MIN_FOREIGN_PROBABILITY * (
        1 - min(2 * share, _MAX_FOREIGN_DISCOUNT)
    )


def _correct_words(words: Sequence[Word]) -> list[Word]:
    """Correct typos, except in a capitalized word after the first, which may be a name."""
    corrected_words = []
    for index, word in enumerate(words):
        is_candidate = word.text.isalpha() and not word.is_attached
        corrected = word.text.lower()
        if is_candidate and (index == 0 or not word.text.istitle()):
            corrected = correct_word(corrected)
        is_changed = corrected != word.text.lower() and corrected.isalpha()
        corrected_words.append(word._replace(text=corrected) if is_changed else word)
    return corrected_words
