"""The ump_lookup tool."""

from functools import cache

from pydantic import Field

from descant.models.tags import GENRES, TAG_SYNONYMS
from descant.models.taste.catalog import Array, Catalog
from descant.models.taste.listener import Preference, Taste
from descant.models.taste.query import select_top_indices
from descant.models.taste.recommend import compute_debiased_logits
from descant.tools.base import Arguments, Caller, Result, Tool
from descant.tools.taste.listeners import (
    Listener,
    list_coverage_notices,
    load_taste,
    resolve_owner,
)

_MAX_TAGS = 8
_TAG_CANDIDATE_COUNT = 32
_MIN_TAG_WEIGHT = 0.2
_MAX_ARTISTS = 10
_MAX_UNKNOWN_ARTISTS = 10
_MAX_NEAR_PROFILES = 3
_ARTISTS_PER_PROFILE = 4
_EMBEDDING_DECIMALS = 4
_FOLLOW_KINDS = ("profile", "listener")


class LookupArguments(Arguments):
    listener: Listener = None
    profiles: bool = Field(False, description="Also list every profile that can be followed.")


@Tool
def ump_lookup(arguments: LookupArguments, caller: Caller) -> Result:
    """Tell a listener's taste: its tags and the likes that explain them, everything that is
    stored, community profiles that they could follow, and the preference embedding."""
    owner = resolve_owner(arguments.listener, caller)
    taste = load_taste(caller.store, owner)
    catalog = taste.catalog
    near_profiles = []
    if taste.embedding is not None:
        similarity = catalog.get_states("profile") @ taste.embedding
        near_profiles = select_top_indices(similarity, _MAX_NEAR_PROFILES)
    artists = [node for node in taste.liked if node in catalog.get_nodes("artist")]
    artists.sort(key=lambda node: -taste.liked[node])
    stances = [item for item in taste.stated if item.kind not in _FOLLOW_KINDS]
    unknown_names = [
        item.name
        for item in (*taste.stated, *taste.played)
        if item.kind == "artist" and not taste.is_known(item)
    ]
    played_artist_count, play_count = caller.store.tastes.count_history(owner)
    result = {
        "listener": owner,
        "tags": describe_tags(taste),
        "artists": [
            {"name": catalog.get_name(node), "weight": round(taste.liked[node], 2)}
            for node in artists[:_MAX_ARTISTS]
        ],
        "likes": [serialize_preference(item) for item in stances if item.weight > 0],
        "dislikes": [serialize_preference(item) for item in stances if item.weight < 0],
        "follows": [
            serialize_preference(item) for item in taste.stated if item.kind in _FOLLOW_KINDS
        ],
        "unknown_artists": list(dict.fromkeys(unknown_names))[:_MAX_UNKNOWN_ARTISTS],
        "history": {"artists": played_artist_count, "plays": play_count},
        "shares": caller.store.tastes.is_shared(owner),
        "near_profiles": [catalog.names.profile[index] for index in near_profiles],
        "notices": list_coverage_notices(taste),
        "embedding": None if taste.embedding is None else serialize_embedding(taste.embedding),
    }
    if arguments.profiles:
        result["profiles"] = [
            {"name": name, "artists": list(artists)} for name, artists in _list_profiles(catalog)
        ]
    return result


@cache
def _list_profiles(catalog: Catalog) -> list[tuple[str, tuple[str, ...]]]:
    """Return each profile's name and typical artists, in alphabetical order."""
    profiles = []
    for name, state in zip(catalog.names.profile, catalog.get_states("profile"), strict=True):
        logits = compute_debiased_logits(catalog, state)
        nodes = select_top_indices(logits, _ARTISTS_PER_PROFILE)
        profiles.append((name, tuple(map(catalog.get_name, nodes))))
    return sorted(profiles)


def describe_tags(taste: Taste) -> list[Result]:
    """Return the main tags of `taste`, each with the preferences that explain it."""
    tags = []
    for tag_index in select_top_indices(taste.tags, _TAG_CANDIDATE_COUNT):
        name = taste.catalog.names.tag[tag_index]
        weight = float(taste.tags[tag_index])
        # A mood's synonym ("mellow" for "calm") adds nothing, unlike a subgenre ("thrash metal").
        is_redundant = TAG_SYNONYMS.get(name, name) not in (name, *GENRES)
        if weight >= _MIN_TAG_WEIGHT and name in taste.catalog.tags and not is_redundant:
            causes = [serialize_preference(preference) for preference in taste.explain_tag(name)]
            tags.append({"name": name, "weight": round(weight, 2), "because": causes})
        if len(tags) == _MAX_TAGS:
            break
    return tags


def serialize_preference(preference: Preference) -> Result:
    return {"kind": preference.kind, "name": preference.name}


def serialize_embedding(embedding: Array) -> list[float]:
    return [round(value, _EMBEDDING_DECIMALS) for value in embedding.tolist()]
