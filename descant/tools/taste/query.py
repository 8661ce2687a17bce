"""The query_to_graph and music_recommend tools."""

from pydantic import Field

from descant.limits import MAX_TEXT
from descant.models.taste.catalog import Catalog, get_catalog
from descant.models.taste.query import build_query_node
from descant.models.taste.recommend import recommend_items
from descant.tools.base import Arguments, Caller, Result, Tool
from descant.tools.taste.listeners import Listener, list_coverage_notices, load_taste, resolve_owner
from descant.tools.taste.lookup import serialize_embedding
from descant.tools.text_arguments import build_meaning, parse_query, parse_song_artists


class QueryArguments(Arguments):
    text: str = Field(max_length=MAX_TEXT, description="A description of music, in English.")
    merge: bool = Field(False, description="Merge the query with the listener's taste.")
    listener: Listener = None


class RecommendArguments(Arguments):
    text: str = Field("", max_length=MAX_TEXT, description="A style, mood or artists to go by.")
    count: int = Field(10, ge=1, le=100, description="How many artists, and how many songs.")
    taste: bool = Field(True, description="Draw on the listener's taste.")
    listener: Listener = None


def _serialize_song(catalog: Catalog, node: int) -> Result:
    artist = catalog.song_artists[node - catalog.get_nodes("song").start]
    return {"artist": catalog.get_name(artist), "title": catalog.get_name(node)}


def _find_song_artists(text: str, catalog: Catalog) -> list[int]:
    """Find the nodes of the artists whose own songs `text` requests."""
    names = parse_song_artists(text)
    return [node for node in map(catalog.find_artist, names) if node is not None]


@Tool
def query_to_graph(arguments: QueryArguments, caller: Caller) -> Result:
    """Show how a description is understood: its weighted tags, what it rules out, the songs and
    artists that cover it best, and its embedding. music_generate does this by itself."""
    catalog = get_catalog()
    owner = resolve_owner(arguments.listener, caller)
    meaning = build_meaning(parse_query(arguments.text, False), None, catalog)
    is_merged = arguments.merge or arguments.listener
    listener = load_taste(caller.store, owner).embedding if is_merged else None
    node = build_query_node(catalog, meaning.build_query(catalog), listener)
    return {
        "tags": [{"name": tag, "weight": weight} for tag, weight in meaning.tags.items()],
        "avoided": [*sorted(meaning.avoided), *map(catalog.get_name, meaning.negated_artists)],
        "artists": [catalog.get_name(artist) for artist in meaning.artists],
        "near_artists": [catalog.get_name(artist) for artist in node.artists],
        "songs": [_serialize_song(catalog, song) for song in node.songs],
        "merged": listener is not None,
        "notices": meaning.notices,
        "embedding": serialize_embedding(node.embedding) if node.embedding.any() else None,
    }


@Tool
def music_recommend(arguments: RecommendArguments, caller: Caller) -> Result:
    """Recommend real artists and songs for a listener, a description or both. It composes
    nothing."""
    owner = resolve_owner(arguments.listener, caller)
    taste = load_taste(caller.store, owner if arguments.taste else "", full_history=True)
    catalog = taste.catalog
    meaning = build_meaning(parse_query(arguments.text, True), None, catalog)
    requested_artists = _find_song_artists(arguments.text, catalog)
    song_artists = [artist for artist in requested_artists if artist in catalog.song_artists]
    missing_song_notices = [
        f"My catalogue has no song by {catalog.get_name(node)}."
        for node in requested_artists
        if node not in song_artists
    ]
    recommendations = recommend_items(
        taste, meaning.build_query(catalog), arguments.count, song_artists
    )
    based_on = [*map(catalog.get_name, meaning.artists), *meaning.tags]
    if taste.sources:
        based_on.append("your taste")
    return {
        "artists": [
            {"name": catalog.get_name(node), "score": round(score, 3)}
            for node, score in recommendations.artists.items()
        ],
        "songs": [
            _serialize_song(catalog, node) | {"score": round(score, 3)}
            for node, score in recommendations.songs.items()
        ],
        "based_on": based_on,
        "notices": [*meaning.notices, *missing_song_notices, *list_coverage_notices(taste)],
    }
