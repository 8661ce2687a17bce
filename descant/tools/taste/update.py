"""The ump_update tool."""

from pathlib import Path

from pydantic import Field

from descant.errors import DescantError
from descant.models.presets import PRESETS
from descant.models.taste.catalog import Catalog, get_catalog
from descant.models.taste.listener import SONG_SEPARATOR, Preference
from descant.store.tastes import TasteChange
from descant.tools.base import Arguments, Caller, Result, Tool
from descant.tools.formatting import format_unknown_names
from descant.tools.taste.history import import_history
from descant.tools.taste.items import ItemList, ItemName, resolve_items, split_kind_prefix
from descant.tools.taste.listeners import (
    Listener,
    list_coverage_notices,
    load_taste,
    resolve_owner,
)
from descant.tools.taste.lookup import describe_tags, serialize_preference
from descant.utils.text import normalize_name, normalize_text

_ITEM_DESCRIPTION = (
    "artists, songs ('Title by Artist'), genres, moods, instruments, a piece's id, or 'this'"
)
_MAX_ARTIST_NAME_WORDS = 7


class UpdateArguments(Arguments):
    like: ItemList = Field([], description=f"What is liked: {_ITEM_DESCRIPTION}.")
    dislike: ItemList = Field([], description="What is not liked, named in the same ways.")
    follow: ItemList = Field(
        [], description="Listeners who share their taste, or profiles like 'blues listeners'."
    )
    forget: ItemList = Field(
        [], description="Likes, dislikes, follows or played artists to remove."
    )
    describe: dict[ItemName, ItemList] = Field(
        {}, description="For each unknown artist's name, its genres or similar artists."
    )
    forget_all: bool = Field(False, description="Erase the whole taste. Only when plainly asked.")
    history: str | None = Field(None, description="A listening history to import: a file or zip.")
    share: bool | None = Field(None, description="Whether others may follow this listener.")
    listener: Listener = None


@Tool
def ump_update(arguments: UpdateArguments, caller: Caller) -> Result:
    """Change a listener's taste: like, dislike, follow, import a history, share or forget. Later
    pieces and recommendations draw on it."""
    owner = resolve_owner(arguments.listener, caller)
    if not arguments.model_dump(exclude_defaults=True, exclude={"listener"}):
        raise DescantError("Say what to like, dislike, follow, forget, import or share.")
    descriptions = [_build_description(*pair, caller) for pair in arguments.describe.items()]
    described_keys = {
        normalize_name(preference.name)
        for preference in (*caller.store.tastes.load_stated(owner), *descriptions)
        if preference.kind == "description"
    }
    unknown: list[Result] = []
    unresolved_preferences: list[Preference] = []
    stances: dict[int, list[Preference]] = {1: [], -1: []}
    for weight, texts in ((1, arguments.like), (-1, arguments.dislike)):
        for text in texts:
            for item in resolve_items(text, caller):
                if isinstance(item, Preference):
                    stances[weight].append(item._replace(weight=weight))
                elif normalize_name(item) in described_keys:
                    stances[weight].append(Preference("artist", item, weight))
                else:
                    unknown.append(_build_unknown_entry(item, split_kind_prefix(text)[0]))
                    if unknown[-1]["kept"]:
                        unresolved_preferences.append(Preference("artist", item, weight))
    preferences_by_result_key = {
        "liked": stances[1],
        "disliked": stances[-1],
        "followed": [_resolve_follow(name, owner, caller) for name in arguments.follow],
        "forgotten": [
            preference
            for name in arguments.forget
            for preference in _find_stored_preferences(name, owner, caller)
        ],
    }
    stated = [
        *preferences_by_result_key["liked"],
        *preferences_by_result_key["followed"],
        *preferences_by_result_key["disliked"],
        *unresolved_preferences,
        *descriptions,
    ]
    change = TasteChange(
        arguments.forget_all, preferences_by_result_key["forgotten"], stated, shares=arguments.share
    )
    report: Result = {}
    if arguments.history:
        caller.require_local("A history file")
        report = import_history(Path(arguments.history).expanduser(), change)
    if change == TasteChange(forgotten=[], stated=[]):
        raise DescantError(format_unknown_names(unknown) or "Those names are empty.")
    new_play_count = caller.store.tastes.apply_change(owner, change)
    taste = load_taste(caller.store, owner)
    result = {
        "listener": owner,
        **{
            verb: _serialize_preferences(preferences)
            for verb, preferences in preferences_by_result_key.items()
        },
        "described": [description.name for description in descriptions],
        "unknown": unknown,
        "erased": arguments.forget_all,
        "tags": describe_tags(taste),
        "notices": list_coverage_notices(taste) if report else [],
    }
    if arguments.share is not None:
        result["shares"] = arguments.share
    if report:
        result["import"] = report | {"new_plays": new_play_count}
    return result


def _serialize_preferences(preferences: list[Preference]) -> list[Result]:
    return [serialize_preference(item) for item in preferences if item.kind != "description"]


def _build_unknown_entry(name: str, stated_kind: str | None) -> Result:
    """Describe an unknown `name`: its near matches, and whether to keep it as an artist."""
    catalog = get_catalog()
    near_names = catalog.find_similar_names(name, ("artist", "tag"))
    is_kept = stated_kind == "artist" or (
        stated_kind is None and _may_be_artist(name, near_names, catalog)
    )
    return {"name": name, "near": near_names, "kept": is_kept}


def _may_be_artist(name: str, near_names: list[str], catalog: Catalog) -> bool:
    """Return whether `name` is neither a typo of a well-known name nor an everyday phrase."""
    is_typo = any(catalog.is_famous(near) or near in catalog.tags for near in near_names)
    is_phrase = name.islower() and catalog.is_common_words(name)
    has_letters = any(character.isalnum() for character in name)
    return (
        has_letters and not (is_typo or is_phrase) and len(name.split()) <= _MAX_ARTIST_NAME_WORDS
    )


def _build_description(artist: str, texts: list[str], caller: Caller) -> Preference:
    """Build the description of `artist` from `texts`, which name genres or similar artists."""
    catalog = get_catalog()
    tags: dict[str, float] = {}
    similar_artists = []
    for item in (item for text in texts for item in resolve_items(text, caller)):
        name = item if isinstance(item, str) else item.name
        if not isinstance(item, str) and item.kind == "artist":
            similar_artists.append(name)
        elif genre_tags := catalog.find_genre_tags(name) or PRESETS.get(name, {}).get("tags"):
            tags |= genre_tags
        else:
            raise DescantError(
                f"I do not know {name!r} as a genre or an artist, so it cannot describe {artist}."
            )
    if not artist or not (tags or similar_artists):
        raise DescantError(
            f"describe needs an artist's name with a genre or a similar artist; "
            f"{artist!r} lacks one."
        )
    return Preference("description", artist, 0, tags, {"artists": similar_artists})


def _resolve_follow(name: str, owner: str, caller: Caller) -> Preference:
    """Resolve `name` to a listener who shares their taste, or to a profile."""
    if name == owner:
        raise DescantError(f"A listener cannot follow themselves, and {name!r} is this listener.")
    if caller.store.tastes.is_shared(name):
        return Preference("listener", name, 1)
    genre = normalize_text(name).removeprefix("the ")
    genre = genre.removesuffix(" listeners").removesuffix(" fans")
    profiles = get_catalog().names.profile
    if f"{genre} listeners" in profiles:
        return Preference("profile", f"{genre} listeners", 1)
    # The message is the same whether or not such a listener exists, so that it reveals nobody.
    genres = ", ".join(sorted(profile.removesuffix(" listeners") for profile in profiles))
    hint = f" There are profiles of listeners to {genres}." if profiles else ""
    raise DescantError(
        f"{name!r} is neither a listener who shares their taste nor a profile.{hint}"
    )


def _find_stored_preferences(text: str, owner: str, caller: Caller) -> list[Preference]:
    """Return the stored preferences of `owner` that `text` refers to.

    With a kind prefix such as "artist:", only that item matches, and not its songs.
    """
    stored = [*caller.store.tastes.load_stated(owner), *caller.store.tastes.load_played(owner)]
    kind, name = split_kind_prefix(text)
    if kind:
        kinds = (kind, "description") if kind == "artist" else (kind,)
        stored = [preference for preference in stored if preference.kind in kinds]

    def match_name(requested: str) -> list[Preference]:
        keys = {normalize_name(requested), normalize_name(f"{requested} listeners")}
        return list({item[:2]: item for item in stored if keys & _get_name_keys(item)}.values())

    if matches := match_name(name):
        return matches
    names = [item if isinstance(item, str) else item.name for item in resolve_items(text, caller)]
    if missing := [item for item in names if not match_name(item)]:
        raise DescantError(
            f"The taste holds nothing on {missing[0]}, so there is nothing to forget."
        )
    return [preference for requested in names for preference in match_name(requested)]


def _get_name_keys(preference: Preference) -> set[str]:
    """Return the normalized names of `preference`; a song also has its title and its artist."""
    parts = preference.name.split(SONG_SEPARATOR, 1) if preference.kind == "song" else []
    return set(map(normalize_name, [preference.name, *parts]))
