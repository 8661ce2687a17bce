"""Predicates for how a clause relates to its neighbour: as a premise, a remedy or a detail."""

import re
from collections.abc import Sequence

from descant.nlu.clauses import Clause
from descant.nlu.edits.edit import Edit
from descant.nlu.edits.scoping import has_own_scope, is_symptom

TEMPO_AND_KEY_INTENTS = {"faster", "slower", "set_tempo", "set_key", "major", "minor", "modulate"}
_ADDITIVE_INTENTS = {"add_part", "accompany", "add_fill", "add_hit", "fade_in", "fade_out", "solo"}
_ADDITIVE_CONJUNCTION = r"(?i)\W*(?:oh )?(?:and|also|plus|then)\b"
_RETRACTION = r"(?i)\W*(?:no,? wait|wait,? no|actually,? no|no,? actually|i meant?|scratch that)\b"


def is_premise(clause: Clause, following: Clause) -> bool:
    """Test for "we have no organ" before "so change it to piano", which completes it."""
    is_listed = re.match(_ADDITIVE_CONJUNCTION, following.source)
    is_completed = following.intent == clause.intent and not following.get_slot("place")
    return is_completed and not is_listed and not clause.get_slot("place")


def join_gaps_with_hits(clauses: Sequence[Clause]) -> list[Clause]:
    """Join "a second of silence" with "then a hit at 0:36", which says where the silence goes."""
    joined: list[Clause] = []
    for clause in clauses:
        gap = joined[-1] if joined and joined[-1].intent == "add_gap" else None
        if gap and clause.intent == "add_hit" and not (gap.get_slot("to") or gap.get_slot("place")):
            joined[-1] = gap.concatenate(clause)
        else:
            joined.append(clause)
    return joined


def is_replacement(clause: Clause, previous: Edit) -> bool:
    """Test for "and use a cello instead" after the removal of a part."""
    return bool(
        previous.clause.intent == "remove"
        and previous.parts
        and clause.intent in ("add_part", "set_instrument")
        and not clause.get_slot("part")
        and re.search(r"\b(?:instead|in (?:its|their) place)\b", clause.untagged_text)
    )


def is_doubling_by(clause: Clause, previous: Clause) -> bool:
    """Test for "doubling the bass" after "add a cello", which is what the cello plays."""
    is_participle = re.match(r"(?i)\W*(?:doubling|that doubles|to double|in unison)", clause.source)
    return bool(is_participle) and (previous.intent, clause.intent) == ("add_part", "double")


def is_restatement(clause: Clause, previous: Clause) -> bool:
    """Test for a clause that repeats the intent of `previous`, and adds nothing to it."""
    is_bare = all(slot.name == "aside" for slot in clause.slots) and not has_own_scope(clause)
    return is_bare and clause.intent == previous.intent


def is_remedy(clause: Clause, previous: Clause) -> bool:
    """Test for "take it out" after "the bass is too loud", which it supersedes."""
    if has_own_scope(clause) or re.match(_ADDITIVE_CONJUNCTION, clause.source):
        return False
    if re.match(_RETRACTION, clause.source):
        return True
    if clause.intent == previous.intent:
        return not (previous.get_slot("value") or previous.get_slot("new"))
    is_same_kind = (clause.intent in TEMPO_AND_KEY_INTENTS) == (
        previous.intent in TEMPO_AND_KEY_INTENTS
    )
    is_applicable = is_same_kind and clause.intent not in _ADDITIVE_INTENTS
    return is_applicable and is_symptom(previous) and not is_symptom(clause)


def modifies_repeat(clause: Clause, previous: Clause) -> bool:
    """Test for "but without drums" after a repeat, which applies to the copy."""
    is_modifier = re.match(r"(?i)\W*(?:but|with|without|an? )", clause.source)
    return previous.intent == "repeat" and bool(is_modifier) and not clause.get_slot("place")
