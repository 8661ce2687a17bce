"""The taste panel: the profile, its neighborhood in the graph, and recommendations."""

from typing import Any

from descant.models.taste.catalog import get_catalog
from descant.tools.base import Caller, Result
from descant.tools.taste.lookup import ump_lookup
from descant.tools.taste.query import music_recommend
from descant.ui.page.templating import render_template

_SUGGESTED_TAGS = (
    "pop", "rock", "jazz", "classical", "folk", "soul", "dance", "hip hop", "country", "metal",
    "lo fi",
)  # fmt: skip
_MAX_GRAPH_NODES = 7
_MAX_PLAYED_CHIPS = 12
_MIN_EDGE_WEIGHT = 0.15


def render_taste_panel(caller: Caller) -> str:
    taste = ump_lookup.run({"profiles": True}, caller)
    recommendations = music_recommend.run({"count": _MAX_GRAPH_NODES}, caller)
    stated_names = {item["name"] for item in (*taste["likes"], *taste["dislikes"])}
    return render_template(
        "taste",
        taste=taste,
        recommendations=recommendations,
        suggested_tags=[tag for tag in _SUGGESTED_TAGS if tag not in stated_names],
        played=caller.store.tastes.load_played(caller.owner, _MAX_PLAYED_CHIPS),
        titles={entry.piece_id: entry.title for entry in caller.store.library(caller.owner)},
        graph=_build_neighborhood(taste, recommendations),
    )


def _build_neighborhood(taste: Result, recommendations: Result) -> dict[str, Any]:
    """Build three columns: liked items, their tags, and recommended artists with those tags.

    An edge is a column index, a row in it, a row in the next column, and a weight.
    """
    catalog = get_catalog()
    tags = taste["tags"][:_MAX_GRAPH_NODES]
    causes = dict.fromkeys(item["name"] for tag in tags for item in tag["because"])
    liked = list(causes)[:_MAX_GRAPH_NODES]
    artists = [item["name"] for item in recommendations["artists"]]
    edges = [
        (0, liked.index(item["name"]), row, tag["weight"])
        for row, tag in enumerate(tags)
        for item in tag["because"]
        if item["name"] in liked
    ]
    tag_indices = [catalog.names.tag.index(tag["name"]) for tag in tags]
    for row, node in enumerate(map(catalog.names.artist.index, artists)):
        weights = catalog.sum_artist_tags({node: 1.0})[tag_indices]
        edges += [
            (1, tag_row, row, weight)
            for tag_row, weight in enumerate(weights)
            if weight > _MIN_EDGE_WEIGHT
        ]
    return {"columns": [liked, [tag["name"] for tag in tags], artists], "edges": edges}
