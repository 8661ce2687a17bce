"""Resolving whose taste is meant, loading it, and explaining its effect on a piece."""

from typing import Annotated, Any

from pydantic import Field

from descant.errors import DescantError
from descant.models.taste.catalog import get_catalog
from descant.models.taste.listener import FULL_HISTORY_COVERAGE, MIN_HISTORY_COVERAGE, Taste
from descant.store.store import Store
from descant.tools.base import Caller
from descant.tools.formatting import format_preference
from descant.utils.text import format_list

Listener = Annotated[str | None, Field(description="Whose taste; by default the caller's own.")]
_MAX_PLAYED_ARTISTS = 300  # the most played, which shape the embedding


def resolve_owner(listener: str | None, caller: Caller) -> str:
    if listener and listener != caller.owner and not caller.is_operator:
        raise DescantError(
            f"Another listener ({listener!r}) can be named only from the command line or Python, "
            "by the local user; leave it out."
        )
    return listener or caller.owner


def load_taste(store: Store, owner: str, full_history: bool = False) -> Taste:
    """Load the taste of `owner`. `full_history` includes every played artist, which is slower."""
    catalog = get_catalog()
    tastes = store.tastes
    stated = tastes.load_stated(owner)
    followed = {}
    for kind, name, *_ in stated:
        if kind == "listener" and tastes.is_shared(name):
            played = tastes.load_played(name, _MAX_PLAYED_ARTISTS)
            embedding = Taste(catalog, tastes.load_stated(name), played).embedding
            if embedding is not None:
                followed[name] = embedding
    played = tastes.load_played(owner, None if full_history else _MAX_PLAYED_ARTISTS)
    return Taste(catalog, stated, played, followed)


def list_coverage_notices(taste: Taste) -> list[str]:
    """Return a notice if the profile of `taste` rests on only part of its history."""
    if taste.history_coverage >= FULL_HISTORY_COVERAGE:
        return []
    share = f"only {taste.history_coverage:.0%}" if taste.history_coverage >= 0.01 else "under 1%"
    effect = (
        "so it does not shape your profile"
        if taste.history_coverage < MIN_HISTORY_COVERAGE
        else "so your profile reflects only that part"
    )
    return [f"I recognise the artists in {share} of your history's plays, {effect}."]


def explain_piece(origin: dict[str, Any], taste: Taste | None) -> list[str]:
    """Return sentences that explain a piece's `origin`.

    They name only likes that `taste` still has.
    """
    reasons = list(origin.get("reasons", ()))
    taste_origin = origin.get("taste")
    if not taste_origin or not taste:
        return reasons
    if tags := taste_origin["tags"]:
        causes = [
            format_preference(preference._asdict())
            for preference in taste.explain_tag(tags[0])
            if preference.name != tags[0]
        ]
        cause_text = f" for {format_list(causes)}" if causes else ""
        reasons.append(f"I chose {format_list(tags)} from your taste{cause_text}.")
    elif taste_origin["shaded"]:
        reasons.append("Your words set the style, and your taste shaded it.")
    if taste_origin["with"]:
        reasons.append(f"It has {format_list(taste_origin['with'])}, which you like.")
    if taste_origin["without"]:
        reasons.append(
            f"It has no {format_list(taste_origin['without'], 'or')}, which you dislike."
        )
    if traits := taste_origin.get("traits"):
        reasons.append(f"Pieces that you liked or disliked guided its {format_list(traits)}.")
    return reasons
