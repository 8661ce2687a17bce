"""Parsing of what a message says of the listener's taste.

Erasing, sharing and importing take exact words. `stances` parses likes and dislikes.
"""

import re
from dataclasses import dataclass

from descant.listening_history.sources import HISTORY_SUFFIXES
from descant.nlu.clauses import predict_stances
from descant.nlu.errors import UnmetError
from descant.nlu.mentions import find_mentions
from descant.nlu.stances import parse_stances

_LEAD = r"(?:(?:please|now|ok(?:ay)?|yes|just|can you|could you|i want you to)[,!:]? )*"
_MY_TASTE = r"my (?:music(?:al)? )?(?:tastes?(?: profile)?|preferences|profile|likes)"
_ERASE = (
    rf"(?:forget|erase|delete|clear|reset|wipe) (?:all (?:of )?)?(?:{_MY_TASTE}"
    r"|my listening history|(?:everything|all|what) (?:you know )?about me|everything i like)"
)
_SHARE = rf"(?:i want to |start )?shar(?:e|ing) {_MY_TASTE}|let (?:others|people) follow me"
_UNSHARE = (
    rf"\b(?:don'?t|do not|won'?t|never|stop|not)\b.{{0,40}} shar(?:e|ing) {_MY_TASTE}|stop sharing"
    rf"|(?:keep|make) {_MY_TASTE} private"
)
_FOLLOW = rf"^{_LEAD}(?:i(?: want to|'?d like to) )?(unfollow|stop following|follow) (.+?)[.!]*$"
_PIECE = r"\b(?:it|this|that)\b|thumbs|[👍👎]"
_ALL_BUT = (
    rf"^{_LEAD}(?:forget|erase|delete|clear|reset|wipe|remove) (?:all|everything|{_MY_TASTE})\b"
    r".* (?:except|but|apart from|other than|besides|keep)\b"
)
_ALL_OR_NAMED = (
    'Your taste is as it was. I can forget what you name ("forget metal") or all of it '
    '("forget my taste"), but not all with exceptions.'
)
_SEEKING = (
    r"\b(?:songs?|music|bands?|artists?|albums?|solos?|\w+thing|stuff|more) (?:like|similar)\b"
    r"|\bsimilar to\b|\byour fav|\?$"
)
_OF_ONESELF = r"\b(?:i|im|my|mine|we|remember|note|add|save|forget|remove|taste|profile)\b"
_MIN_STANCE_PROBABILITY = 0.45
_NOT_LEARNED = (
    "Your taste is as it was. I learn only what you say that you like or dislike: "
    "an artist, a song, a style, an instrument, or this piece."
)


@dataclass(frozen=True)
class TasteUpdate:
    """The arguments of `ump_update`."""

    like: tuple[str, ...] = ()
    dislike: tuple[str, ...] = ()
    forget: tuple[str, ...] = ()
    follow: tuple[str, ...] = ()
    history: str | None = None
    share: bool | None = None
    forget_all: bool | None = None


def find_taste_command(message: str) -> TasteUpdate | None:
    """Find an import, an erasure or a consent. The last two must be the whole of `message`."""

    def is_whole_message(pattern: str) -> bool:
        return bool(re.fullmatch(rf"{_LEAD}(?:{pattern})(?:,? please)?[.!]*", message, re.I))

    match = re.fullmatch(r"import (?:my history from )?[\"']?(.+?)[\"']?", message, re.I)
    if match and match[1].lower().endswith(HISTORY_SUFFIXES):
        return TasteUpdate(history=match[1])
    if is_whole_message(_ERASE):
        return TasteUpdate(forget_all=True)
    if is_whole_message(_SHARE) or re.search(_UNSHARE, message, re.I):
        return TasteUpdate(share=is_whole_message(_SHARE))
    return None


def parse_taste_statement(text: str, has_piece: bool) -> TasteUpdate:
    """Parse likes, dislikes and follows, or raise `UnmetError` if `text` states none."""
    if match := re.match(_FOLLOW, text, re.I):
        is_follow = match[1].lower() == "follow"
        return TasteUpdate(follow=(match[2],)) if is_follow else TasteUpdate(forget=(match[2],))
    if has_erasure_exception(text):
        raise UnmetError(_ALL_OR_NAMED)
    stances = parse_stances(text)
    if not stances and has_piece and re.search(_PIECE, text, re.I):
        stance, probability = next(iter(predict_stances(text).items()))
        stances = {"this": stance} if probability >= _MIN_STANCE_PROBABILITY else {}
    like, dislike, forget = (
        tuple(name for name in stances if stances[name] == stance)
        for stance in ("like", "dislike", "forget")
    )
    if not (like or dislike or forget):
        raise UnmetError(_NOT_LEARNED)
    return TasteUpdate(like, dislike, forget)


def has_erasure_exception(text: str) -> bool:
    return bool(re.search(_ALL_BUT, text, re.I))


def is_search(text: str) -> bool:
    """Test for a request such as "songs like Creep?", which states nothing to store."""
    is_seeking = re.search(_SEEKING, text, re.I) and not re.search(_OF_ONESELF, text, re.I)
    return bool(is_seeking and find_mentions(text) and not re.match(r"(?i)(?:do|are) you", text))


def format_as_description(update: TasteUpdate) -> str:
    """Word the likes and dislikes of `update` so that a request for a piece reads them rightly."""
    phrases = [f"I like {name}" for name in update.like if name != "this"]
    return ". ".join([*phrases, *(f"No {name}" for name in update.dislike if name != "this")])
