"""Artists that the trained graph lacks: folded in by genre, or kept and described."""

import pytest

import descant
from descant.errors import DescantError
from descant.models.taste.artist_tables import (
    HOUSEHOLD_NAMES_FILE,
    RECENT_ARTISTS_FILE,
    load_artist_groups,
)
from descant.models.taste.catalog import SHIPPED_CATALOG_PATH, get_catalog, load_catalog


def get_profile_tags():
    return [tag["name"] for tag in descant.ump_lookup()["tags"]]


def recommend_artists(text=None, count=10):
    return [artist["name"] for artist in descant.music_recommend(text, count=count)["artists"]]


def has_tag(artist, tag):
    catalog = get_catalog()
    weights = catalog.sum_artist_tags({catalog.find_artist(artist): 1.0})
    return weights[catalog.names.tag.index(tag)] >= 0.5


@pytest.mark.parametrize(
    ("artist", "expected_tag"),
    [
        ("Billie Eilish", "pop"),
        ("bad bunny", "reggaeton"),
        ("Burna Boy", "afrobeats"),
        ("米津玄師", "j pop"),
        ("ASAP Ferg", "hip hop"),
        ("Of Monsters and Men", "folk"),
        ("Tyler, the Creator", "hip hop"),
        ("Celia Cruz", "latin"),
    ],
)
def test_artist_gives_a_profile_and_recommendations_in_their_genre(artist, expected_tag):
    assert [item["kind"] for item in descant.ump_update(like=artist)["liked"]] == ["artist"]
    assert expected_tag in get_profile_tags()[:4]
    assert sum(has_tag(name, expected_tag) for name in recommend_artists()) >= 7


def test_artist_with_too_few_listeners_goes_by_genre():
    descant.ump_update(like="The Weeknd")
    assert set(get_profile_tags()[:3]) == {"synthpop", "rnb", "pop"}


def test_requests_resolve_the_same_artists_as_likes():
    assert descant.query_to_graph("something like Peso Pluma")["artists"] == ["Peso Pluma"]
    assert "Fuerza Regida" in recommend_artists("like Peso Pluma")
    piece = descant.music_generate("in the style of Zach Bryan", bars=1, seed=0, audio=False)
    assert (piece["tags"][0], piece["notices"]) == ("country", [])


def test_recent_likes_do_not_crowd_out_older_ones():
    descant.ump_update(like=["Bad Bunny", "Slayer"])
    artists = recommend_artists(count=20)
    assert any(has_tag(name, "metal") for name in artists)
    assert any(has_tag(name, "reggaeton") for name in artists)


def test_every_table_entry_resolves_and_the_embedding_space_is_unchanged():
    catalog = get_catalog()
    trained = load_catalog(SHIPPED_CATALOG_PATH)
    groups = load_artist_groups(RECENT_ARTISTS_FILE) + load_artist_groups(HOUSEHOLD_NAMES_FILE)
    spellings = [name for group in groups for artist in group.artists for name in artist]
    assert [name for name in spellings if catalog.find_artist(name) is None] == []
    assert catalog.id == trained.id
    assert catalog.names.tag[: len(trained.names.tag)] == trained.names.tag


def test_unknown_artist_is_kept_until_described():
    result = descant.ump_update(like="Zxqy Wvut")
    assert result["unknown"] == [{"name": "Zxqy Wvut", "near": [], "kept": True}]
    taste = descant.ump_lookup()
    assert (taste["unknown_artists"], taste["tags"]) == (["Zxqy Wvut"], [])
    assert taste["likes"] == [{"kind": "artist", "name": "Zxqy Wvut"}]
    descant.ump_update(describe={"zxqy wvut": "zydeco"})
    assert descant.ump_lookup()["unknown_artists"] == []
    descant.ump_update(describe={"Zxqy Wvut": ["Slayer"]})
    tag = descant.ump_lookup()["tags"][0]
    assert (tag["name"], tag["because"][0]["name"]) == ("metal", "Zxqy Wvut")
    with pytest.raises(DescantError, match="'qqqq' as a genre or an artist"):
        descant.ump_update(describe={"Zxqy Wvut": "qqqq"})
    descant.ump_update(forget="Zxqy Wvut")
    assert descant.ump_update(like="Zxqy Wvut")["tags"] == []


def test_near_matches_are_offered_only_when_near():
    with pytest.raises(DescantError, match="did you mean Radiohead"):
        descant.ump_update(like="Radiohed")
    result = descant.ump_update(like=["Metalica", "Billie Elson", "Nas"])
    assert [(entry["near"], entry["kept"]) for entry in result["unknown"]] == [
        (["Metallica"], False),
        ([], True),
    ]
    assert descant.ump_update(like="artist:Radiohed")["unknown"][0]["kept"]


@pytest.mark.parametrize("genre", ["jazz", "classical", "country"])
def test_profiles_can_be_browsed_and_followed(genre):
    profiles = {item["name"]: item for item in descant.ump_lookup(profiles=True)["profiles"]}
    assert all(has_tag(name, genre) for name in profiles[f"{genre} listeners"]["artists"][:2])
    descant.ump_update(follow=genre)
    assert get_profile_tags()[0] == genre


def test_forgetting_only_the_artist_leaves_their_songs():
    descant.ump_update(like=["Radiohead", "Creep by Radiohead"])
    descant.ump_update(forget="artist:Radiohead")
    assert descant.ump_lookup()["likes"] == [{"kind": "song", "name": "Radiohead - Creep"}]


def test_catalog_title_with_a_comma_is_one_song():
    catalog = get_catalog()
    song_indices = [index for index, title in enumerate(catalog.names.song) if ", " in title][:25]
    for index in song_indices:
        artist = catalog.get_name(catalog.song_artists[index])
        for text in (f"{catalog.names.song[index]} by {artist}", f"song:{artist} - Yes, No"):
            assert [item["kind"] for item in descant.ump_update(like=text)["liked"]] == ["song"]
