"""Parsing of the speaker's stance on each name in a message.

The learned parser classifies one clause. Rules find the stance's holder and its scope; where either
is unclear, a name gets no stance.
"""

import re

from descant.nlu.clauses import predict_stances
from descant.nlu.mentions import find_mentions
from descant.nlu.negation import VERB_NEGATION
from descant.nlu.taste_clauses import PREDICATE, TasteClause, split_taste_clauses

_EXCEPTING = r"except|from|other than|besides|excluding"
_LIKING = r"\b(?:lik(?:e|ed)|loved?|adored?|enjoy(?:ed)?|dig|into|fan|prefer)\b"
_HATING = r"\b(?:hated?|disliked?|detest|loathe|despise|can'?t (?:stand|bear|abide))\b"
_LESSER = r"\b(?:less|worse)\b"
_I = r"(?<!than )\b(?:i|im|me|we|us)\b"
_PERSON = (
    r"\b(?:my|our|his|her|their|a) (?:\w+ ){0,2}(?:wife|husband|partner|spouse|\w*friend|[bg]f|ex"
    r"|brother|sister|m[ou]m|dad|\w*(?:mother|father|parent|daughter|child|mate)|(?:grand)?son"
    r"|grand[mp]a|kid|children|family|uncle|aunt|cousin|niece|nephew|boss|neighbou?r|co-?worker"
    r"|colleague|client|teacher|student|baby|dog|cat)s?\b"
    r"|^(?:he|she|they|you|every(?:one|body)|(?:\w+ )?people|others|critics)\b"
    r"|^(?!the user)[\w ]+ (?<!\bmy )(?<!\bunder )(?:likes|loves|hates|adores|enjoys|prefers"
    r"|listens|thinks|says|doesn'?t like|is (?:\w+ )?(?:into|obsessed|an? .*fan))\b(?![:=])"
)
_UNSURE = (
    r"^(?:do|did|does|would|should|am|have|are|why) (?:i|you)\b|^(?:what |even )?if\b"
    r"|\b(?:maybe|perhaps|might|wish|wonder|pretend\w*|suppose|whether|used to|not sure|unsure"
    r"|don'?t know|neither \w+ nor (?:dis)?(?:like|love|hate)|(?:never|n'?t) (?:heard|tried)"
    r"|(?:want|trying|like) to (?:like|get into|try)|indifferent|mixed feelings|no opinion|neutral"
    r"|take or leave|(?:\w+n'?t|not|never) sa(?:y|id)|not that i|(?:thinks|assumes?) (?:that )?i"
    r"|said no one|love to hate|hates? (?:that|how)|until|hardly|rarely|seldom|the least"
    r"|(?:switched|moved(?: on)?|went) from|prefer anything (?:to|over))\b"
)
#: How a request for a piece begins.
REQUEST = (
    r"(?:(?:so|now|please|just|(?:can|could|would) you) )*"
    r"(?:make|write|compose|create|generate|play|give)(?: me| us)? (?:some|an?\b(?! note))"
)
_RETRACTING = r"(?:just kidding|jk|i meant?|no wait|no way)\b"
_AGREEING = r"(?:so (?:do|am) i|me too|i (?:do|am)(?: too)?)\W*$"
_DIFFERING = r"(?:i )?(?:do not|don'?t|not any ?more|no longer)(?: any ?more| now)?\W*$"
_REFERRING = (
    rf"(?:{_LIKING}|{_HATING})(?: of)? (?:it|them|him|her|'?em|both)"
    r"(?: (?:now|too|a lot|anyway|actually|any ?more))?\W*$"
)
#: What comes after one of these is only a measure or a setting for what comes before.
_SCOPE_END = r"\b(?:than|over|instead of|as (?:much|well) as|without|with no|unless)\b"
#: Wordings that mislead the classifier, and ones that it knows.
_CANONICAL_WORDINGS = {
    r"\bX{3,}": "jazz",
    r"\b(?:don'?t|do not) (?:hate|dislike|mind)": "like",
    r"\b(?:like|love|enjoy) neither\b": "dislike",
    r"\bperson\b": "fan",
    r"(?<=\w) (?:more|better) than .*": "",
    r"\b(?:not|don'?t) (?:only|just) |\bunlike (?:my|most|some) \w+,? |^just (?=not)": "",
}
_MIN_NEUTRAL_PROBABILITY = 0.6


def parse_stances(message: str) -> dict[str, str]:
    """Map each name to "like", "dislike", "forget" or "nothing". The last statement wins."""
    stances: dict[str, str] = {}
    previous_clause, previous_names, stance = TasteClause("", "", ""), list[str](), "nothing"
    for clause in split_taste_clauses(message):
        names = find_mentions(clause.text)
        if clause.matches(f"^{_RETRACTING}"):
            stances |= dict.fromkeys(previous_names, "nothing")
        elif not names:
            revised = (
                _find_revised_stance(clause, previous_clause, stance) if previous_names else None
            )
            stances |= dict.fromkeys(previous_names, revised) if revised else {}
            stance = revised or _classify_speaker_stance(clause)
        elif _is_exception_clause(clause, previous_clause):
            stances |= dict.fromkeys(
                names, _resolve_exception_stance(previous_clause, stance, bool(previous_names))
            )
            continue
        else:
            stance = (
                "nothing"
                if _is_reason_or_request(clause, previous_clause)
                else _classify_speaker_stance(clause)
            )
        for name, name_stance in _apply_stance_scope(clause, names, stance).items():
            stances[name] = (
                stances.get(name, name_stance) if name_stance == "nothing" else name_stance
            )
        previous_clause, previous_names = clause, names
    return stances


def _classify_stance(text: str) -> str:
    """Classify `text`, with a bias against "nothing"."""
    for pattern, replacement in _CANONICAL_WORDINGS.items():
        text = re.sub(pattern, replacement, text, flags=re.I)
    probabilities = predict_stances(text)
    is_averse = re.search(rf"(?i)\bi {_HATING}|^not? \w+$", text)
    if is_averse and not re.search(_LIKING, text, re.I):
        del probabilities["like"]
    return (
        "nothing"
        if probabilities.pop("nothing") >= _MIN_NEUTRAL_PROBABILITY
        else next(iter(probabilities))
    )


def _classify_speaker_stance(clause: TasteClause) -> str:
    """Classify `clause`; a guess, a question or another person's taste is "nothing"."""
    person = re.search(_PERSON, clause.masked_text, re.I)
    if clause.matches(_UNSURE) or (person and not clause.slice_text(person.end()).matches(_I)):
        return "nothing"
    if clause.matches(rf"\bnothing\b.*{_HATING}|{_HATING} nothing more|\bleast fav"):
        return "dislike"
    return _classify_stance(clause.masked_text)


def _is_reason_or_request(clause: TasteClause, previous_clause: TasteClause) -> bool:
    """A reason or a request, whose names are not judged."""
    is_reason = "because" in clause.separator and not clause.matches(
        rf"^i\b.*(?:{_LIKING}|{_HATING})"
    )
    return is_reason or (
        bool(previous_clause.text) and clause.matches(rf"^(?:{REQUEST}|keep\b(?! in mind))")
    )


def _find_revised_stance(
    clause: TasteClause, previous_clause: TasteClause, stance: str
) -> str | None:
    """Find what a clause without a name, such as "but I hate them", says of the previous names."""
    if clause.matches(f"^{_AGREEING}"):
        return _classify_stance(previous_clause.masked_text)
    if clause.matches(f"^{_DIFFERING}"):
        return (
            "dislike"
            if previous_clause.matches(_LIKING + r"|\bl(?:ik|ov)es\b")
            and not previous_clause.matches(VERB_NEGATION)
            else "nothing"
        )
    if clause.matches(_REFERRING):
        speaker_stance = _classify_speaker_stance(clause)
        return speaker_stance if speaker_stance != "nothing" else None
    if stance == "nothing" and _classify_speaker_stance(previous_clause) == _classify_stance(
        previous_clause.masked_text
    ):
        return _classify_stance(f"{previous_clause.masked_text}, {clause.masked_text}")
    return None


def _is_exception_clause(clause: TasteClause, previous_clause: TasteClause) -> bool:
    if re.search(_EXCEPTING, clause.separator):
        return True
    is_sweeping = previous_clause.matches(r"\b(?:all|any|every|no)(?:thing)?\b")
    says_more = (
        rf"{PREDICATE}|{_LIKING}|{VERB_NEGATION}|\b(?:especially|mostly|mainly|also|above all)\b"
    )
    is_listed = "but" in clause.separator and not clause.slice_text(
        4 * clause.matches("^not ")
    ).matches(says_more)
    return is_listed and (
        is_sweeping or (clause.matches("^not ") and bool(find_mentions(previous_clause.text)))
    )


def _resolve_exception_stance(rule: TasteClause, stance: str, has_names: bool) -> str:
    """Resolve the stance on an exception to `rule`. An exception to a dislike is not a like."""
    if stance == "forget" or _classify_speaker_stance(rule) != _classify_stance(rule.masked_text):
        return "nothing"
    if has_names:
        return "dislike" if stance == "like" else "nothing"
    if rule.matches(f"{_HATING}|{VERB_NEGATION}|nothing"):
        return (
            "like" if stance == "dislike" or rule.matches("(?:to|like|love) nothing") else "nothing"
        )
    return "dislike" if stance == "like" or rule.matches("^(?:any|every)thing$") else "nothing"


def _apply_stance_scope(clause: TasteClause, names: list[str], stance: str) -> dict[str, str]:
    """Apply `stance` to the `names` in its scope: "I prefer jazz to rock" says nothing of rock."""
    scope_end = _SCOPE_END
    if clause.matches(r"\bprefer"):
        scope_end += r"|\bto\b"
    if stance == "dislike":
        scope_end += r"|\b(?:in|on|with|when|if|that|has|have)\b"
    for word in (
        re.finditer(scope_end, clause.masked_text, re.I) if stance in ("like", "dislike") else ()
    ):
        head = clause.slice_text(0, word.start())
        head_names = find_mentions(head.text)
        if not head_names and (
            word[0].lower() != "than" or head.matches(r"\bno(?:thing|body| one)\b")
        ):
            continue
        if len(head_names) == len(names) and not head.matches(_LESSER):
            break
        head_stance = _classify_comparison(head, word[0].lower())
        return {name: head_stance if name in head_names else "nothing" for name in names}
    return dict.fromkeys(names, stance)


def _classify_comparison(head: TasteClause, word: str) -> str:
    """Classify the stance on the names in `head`, which precedes the comparison `word`."""
    is_denied = head.matches(f"{_HATING}|{VERB_NEGATION}")
    if head.matches(_LESSER) or (is_denied and word not in ("than", "in", "on")):
        return "nothing"
    if (
        word == "than"
        and head.matches(VERB_NEGATION)
        and not head.matches(_HATING + r"|rather not")
    ):
        return "nothing"
    if not is_denied and (word == "over" or head.matches(r"\b(?:rather|prefer|better)\b")):
        return "like"
    return _classify_stance(
        re.sub(r"(?i) (?:much |far |way |a lot |even )?more$", "", head.masked_text)
    )
