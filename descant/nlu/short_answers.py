"""Parsing of the short answers to a question: yes, no, a choice or a correction."""

import re
from typing import Any

from descant.nlu.amounts import normalize_slot
from descant.nlu.description import parse_description
from descant.nlu.numbers import ORDINAL, parse_ordinal

_YES = r"(?:y|yes|yeah|yep|yup|sure|ok|okay|please|correct|right|go ahead|do it|s[ií]|oui|ja|sim)"
_NO = r"(?:n|no|nope|nah|cancel|never ?mind|nvm|neither|none|nothing|forget it|non|nein)"
_FILLER = (
    r"(?i)\b(?:ok(?:ay)?|fine|oh|oops|sorry|then|instead|please|i meant?|make (?:it|that)|try|use"
    r"|just|how about|let'?s|go with|do|yes)\b,?"
)
_QUESTION = (
    r"\?|\b(?:wh(?:at|ich|ere|en|o|y)s?|how|tell|show|list|describe|explain|remind|analy[sz]e"
    r"|know|name|walk|summar\w+|inspect|compare|wonder\w*)\b|^\W*(?:is|are|does|do|did|was|any)\b"
)
_MAX_CORRECTION_WORDS = 8


def is_affirmation(text: str, must_be_explicit: bool = False) -> bool:
    """Test for a yes. With `must_be_explicit`, an "ok" that may only close the subject is none."""
    is_yes = re.fullmatch(rf"(?i){_YES}(?:,? (?:{_YES}|erase it|i do|i'm sure))*[.!]*", text)
    return bool(is_yes and (not must_be_explicit or re.match("(?i)y", text)))


def is_refusal(text: str) -> bool:
    return bool(
        re.fullmatch(rf"(?i){_NO}(?:,? (?:thanks|thank you|don'?t|of (?:those|them)))?\W*", text)
    )


def is_correction(text: str) -> bool:
    """Test for "sorry, I meant faster", which replaces the preceding change."""
    return bool(re.match(r"(?i)(?:\w+\W+){0,2}i meant\b", text))


def is_noun_phrase(text: str) -> bool:
    """Test for "the piano one" or "jazz", as opposed to "redo the piano"."""
    words = remove_filler(text).lower().split()
    return len(words) < 2 or words[0] in ("the", "that", "my", "number", "piece") or "one" in words


def is_question(text: str) -> bool:
    """Test for a question mark, a question word, or a request to be told something."""
    return bool(re.search(_QUESTION, text, re.I))


def is_retry(text: str) -> bool:
    pattern = (
        r"(?:\w+,? )?(?:(?:it |that )?(?:again|once more|one more time)|another (?:try|go)|retry)"
    )
    return bool(re.fullmatch(pattern, remove_filler(text).lower()))


def remove_filler(text: str) -> str:
    return " ".join(re.sub(_FILLER, "", text).split()).strip(" ,.!")


def find_choice_index(text: str, choice_count: int) -> int | None:
    """Find the index that "2", "the second" or "the last one" picks."""
    pattern = rf"(?:the |option |number |#)?(?:(\d)|({ORDINAL})|(last))(?: 1| option| choice)?"
    if not (match := re.fullmatch(pattern, normalize_slot(remove_filler(text)))):
        return None
    number = int(match[1]) if match[1] else parse_ordinal(match[2]) if match[2] else choice_count
    return number - 1 if 1 <= number <= choice_count else None


def parse_correction(text: str) -> dict[str, Any]:
    """Parse the controls of a few words, such as "ok, 120 then", that name nothing else."""
    if len(text.split()) > _MAX_CORRECTION_WORDS:
        return {}
    description = parse_description(remove_filler(text))
    return (
        {}
        if description.tags or description.presets or description.phrases
        else description.controls
    )
