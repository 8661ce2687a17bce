"""Choice of the connectives at which a statement of taste takes another stance."""

import re
from itertools import pairwise
from typing import NamedTuple

from descant.limits import check_clause_count
from descant.nlu.connectives import ConnectiveKind, iterate_connectives
from descant.nlu.mentions import find_mentions, mask_names

#: After a comma, "and" or "so", these words start a clause.
_CLAUSE_OPENING = (
    r"(?i) ?(?:i|im|no|not|never|hate|love|can'?t|don'?t|anti|dislikes?|they|he|she|it'?s|now"
    r"|just (?:kidding|not)|me too|so (?:do|am) i|(?:lots|plenty) of|please|make|write|play|give)\b"
)
#: A second statement that follows with no connective.
_RUN_ON = r"(?i)(?<!\bi) (?=(?:i (?:love|like)|(?:i )?(?:hate|can'?t stand))\b)"
_AMBIGUOUS_KINDS = (ConnectiveKind.LIST, ConnectiveKind.SEQUENCE, ConnectiveKind.RESULT)
#: A comma or "and" parts two clauses that each have one of these.
PREDICATE = (
    r"\b(?:i|is(?:n'?t)?|are(?:n'?t)?|was|does(?:n'?t)?|yes|no"
    r"|(?:suck|rule|slap|bore|annoy|like|love|hate)s?)\b"
)


class TasteClause(NamedTuple):
    """A clause, the `separator` before it, and its text with multiword names masked."""

    separator: str
    text: str
    masked_text: str

    def matches(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.masked_text, re.I))

    def slice_text(self, start: int, end: int | None = None, separator: str = "") -> TasteClause:
        text = self.text[start:end]
        start += len(text) - len(text.lstrip(" ,"))
        end = start + len(text.strip(" ,"))
        return TasteClause(separator, self.text[start:end], self.masked_text[start:end])


def split_taste_clauses(message: str) -> list[TasteClause]:
    """Split `message` at each connective that does not merely continue a list of names."""
    whole = TasteClause("", message, mask_names(message))
    kinds = {(start, end): kind for kind, start, end in iterate_connectives(whole.masked_text)}
    ends = {end for _, end in kinds}
    run_ons = (match.span() for match in re.finditer(_RUN_ON, whole.masked_text))
    spans = sorted([*kinds, *(span for span in run_ons if ends.isdisjoint(span))])
    spans.append((len(message), len(message)))
    clauses, clause_start, separator = list[TasteClause](), 0, ""
    for (start, end), (next_start, _) in pairwise([*spans, spans[-1]]):
        clause = whole.slice_text(clause_start, start, separator)
        kind = kinds.get((start, end))
        if start == len(message) or _is_boundary(kind, clause, whole.slice_text(end, next_start)):
            clauses += [clause] if clause.text else []
            check_clause_count(len(clauses))
            clause_start, separator = end, whole.masked_text[start:end].lower()
    return clauses


def _is_boundary(kind: ConnectiveKind | None, before: TasteClause, after: TasteClause) -> bool:
    """Test a connective, or with no `kind` a run-on, by the text on each side of it."""
    if kind and (kind not in _AMBIGUOUS_KINDS or re.match(_CLAUSE_OPENING, after.masked_text)):
        return True
    # `after` is tested first: it is short, whereas `before` grows with each connective passed.
    return all(
        side.matches(PREDICATE) and (kind or find_mentions(side.text)) for side in (after, before)
    )
