"""The grammar of negation: its words, and how far one reaches through a list."""

import re

NEGATION = (
    r"\b(?:no|not|non|nothing|never|nor|without|w/o|sans|minus|zero|neither|avoid|skip|ditch|lose"
    r"|hold|leave out|leave off|exclude|except|anything but|hate|can'?t stand"
    r"|don'?t|do not|doesn'?t|shouldn'?t|mustn'?t)"
)
#: The negation of a verb, as in "I don't like".
VERB_NEGATION = r"\b(?:not|no|never|\w+n't|dont|cant)\b"
_PROHIBITION = (
    r"^(?:(?:please|pls|just|no|ok)\W+)*(?:don'?t|do not|never|no need to) "
    r"(?!want|need|like|love|mind|forget|let|be|know|think|use|have|play|start|bring|include|stop|end)"
    r"(?:\w+ ?){1,6}\W*$|\b(?:is|are|was)(?:n'?t| not) too \w"
    r"|^i (?:don'?t|do not) want (?:\w+ ){1,3}(?:gone|removed|taken out|any \w+er)\b"
)
_PREFERENCE = r"(?:rather|other) than|instead of"
_AVERSION = r"(?:sick|tired) of|away from|avoiding"
#: Each kind of object takes `NEGATION` and some further words.
_STYLE_NEGATION = rf"(?:{NEGATION}|\b(?:less|dislike|{_PREFERENCE}))"
INSTRUMENT_NEGATION = (
    rf"(?:{NEGATION}|\b(?:{_PREFERENCE}|{_AVERSION}|forget|omit|drop|can'?t|cannot|won'?t|none of"
    r"|hates|dislikes?|(?:scared|afraid|frightened|free|clear) of|(?:sensitive|allergic) to"
    r"|spare (?:me|us)|ban|nix|cut|avoids|omit(?:s|ting)|skip(?:s|ping)|0|excluding|leaving out))"
)
#: For a key, a meter or a tempo; "hold 120 bpm" is no negation.
VALUE_NEGATION = (
    rf"(?:(?!hold){NEGATION}|\b(?:{_PREFERENCE}|{_AVERSION}|any (?:\w+ ){{1,2}}but|besides"
    r"|apart from|bored of|isn'?t))"
)
#: Words that may stand between a negation and the style or artist that it negates.
_HEDGES = (
    "too|so|very|that|overly|be|a|an|the|any|make it|want|it|anything|something|sounds?|sounding|"
    "like|really|much|more|big|fan of|into|in|mood for|feel|feeling|by|style of|"
    "similar to|to|at all"
)
_LIST_ITEM = r"[\w&]+(?: [\w&]+)?"
_MAX_REACH_CHARACTERS = 80


def is_prohibition(text: str) -> bool:
    """Test for "don't make it faster" or "it isn't too loud". "I don't want drums" is none."""
    return bool(re.search(_PROHIBITION, text, re.I))


def find_negation(before: str, after: str, previous_negation: str) -> str:
    """Find the word that negates a style or an artist, given the normalized text around it.

    `before` starts at the previous mention, and `previous_negation` is what negated that one.
    """
    hedges = rf"(?:(?:{_HEDGES}) )*"
    if previous_negation and re.fullmatch(rf"(?: \w+)?,? n?or {hedges}| and | ?/ ?", before):
        return previous_negation
    # "No sad ballads" is one negated phrase, whereas "non-aggressive rock" is still rock.
    if before == " " and previous_negation not in ("non", "not", "less"):
        return previous_negation
    # Commas extend a negation only through a list that ends in "or".
    if previous_negation and before == ", " and re.match(rf"(?:, {_LIST_ITEM})*,? n?or ", after):
        return previous_negation
    pattern = rf"({_STYLE_NEGATION}) {hedges}(?:{_LIST_ITEM} n?or {hedges})?$"
    match = re.search(pattern, before[-_MAX_REACH_CHARACTERS:])
    return match[1] if match else ""
