"""The taste tools, and what they do to recommendations and pieces."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pretty_midi
import pytest

import descant
from descant.agent.chat import chat
from descant.errors import DescantError
from descant.tools.base import Caller
from descant.tools.registry import TOOLS
from tests.helpers.songs import build_band_song, build_midi_bytes, build_note

METAL = ["Slayer", "Megadeth", "Iron Maiden"]


def generate_piece(text=None, **controls):
    return descant.music_generate(text, **{"seed": 1, "bars": 2, "audio": False, **controls})


def get_top_tag(listener=None):
    return descant.ump_lookup(listener)["tags"][0]["name"]


def recommend_artists(text=None, **options):
    return [artist["name"] for artist in descant.music_recommend(text, **options)["artists"]]


def get_query_tags(text):
    return [tag["name"] for tag in descant.query_to_graph(text)["tags"]]


def test_likes_become_an_embedding_words_and_recommendations():
    assert descant.ump_lookup()["embedding"] is None
    descant.ump_update(like=METAL)
    taste = descant.ump_lookup()
    assert np.linalg.norm(taste["embedding"]) == pytest.approx(1, abs=1e-3)
    assert (len(taste["embedding"]), taste["tags"][0]["name"]) == (64, "metal")
    assert {reason["name"] for reason in taste["tags"][0]["because"]} == set(METAL)
    assert "Metallica" in recommend_artists()
    assert not set(METAL) & set(recommend_artists(count=100))
    assert "Metallica" not in recommend_artists(taste=False)


@pytest.mark.parametrize(
    ("text", "artists"),
    [
        ("songs by Radiohead", {"Radiohead"}),
        ("I'd like some Radiohead tracks", {"Radiohead"}),
        ("I love Muse, give me songs by Radiohead and Coldplay", {"Radiohead", "Coldplay"}),
        ("songs like Radiohead", set()),
        ("songs by bands like Radiohead", set()),
        ("something similar to Radiohead songs", set()),
    ],
)
def test_an_artists_own_songs_are_recommended_when_asked_for(text, artists):
    descant.ump_update(like="Radiohead")
    actual_artists = {song["artist"] for song in descant.music_recommend(text, count=50)["songs"]}
    assert actual_artists == artists if artists else "Radiohead" not in actual_artists


def test_a_dislike_counts_against_its_neighbours_and_replaces_a_like():
    descant.ump_update(like=["Miles Davis", "Metallica"])
    jazz = {"John Coltrane", "Thelonious Monk", "Charlie Parker"}
    assert "Megadeth" in recommend_artists(count=30)
    descant.ump_update(dislike="metallica")
    assert descant.ump_lookup()["likes"] == [{"kind": "artist", "name": "Miles Davis"}]
    assert jazz & set(recommend_artists())
    assert not {"Megadeth", "Metallica"} & set(recommend_artists(count=100))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("beatles", [("artist", "The Beatles")]),
        ("Chopin", [("artist", "Frédéric Chopin")]),
        ("The Cure", [("artist", "The Cure")]),
        ("Hip-Hop", [("tag", "hip hop")]),
        ("lo-fi beats", [("tag", "lo fi")]),
        ("80s pop", [("tag", "80s"), ("tag", "pop")]),
        ("cellos", [("instrument", "cello")]),
        ("Earth, Wind & Fire, Simon and Garfunkel and jazz",
         [("artist", "Earth, Wind & Fire"), ("artist", "Simon & Garfunkel"), ("tag", "jazz")]),
        ("Muse and Unheard Of by Radiohead",
         [("artist", "Muse"), ("song", "Radiohead - Unheard Of")]),
    ],
)  # fmt: skip
def test_names_are_identified(name, expected):
    assert [
        tuple(preference.values()) for preference in descant.ump_update(name)["liked"]
    ] == expected


def test_only_a_listener_who_shares_can_be_followed():
    descant.ump_update(like=METAL, listener="ada")
    with pytest.raises(DescantError, match="neither a listener who shares"):
        descant.ump_update(follow="ada")
    descant.ump_update(share=True, listener="ada")
    descant.ump_update(follow="ada")
    assert get_top_tag() == "metal"
    assert "Slayer" not in str(descant.ump_lookup())
    descant.ump_update(share=False, listener="ada")
    assert descant.ump_lookup()["embedding"] is None


def test_a_profile_is_followed_by_its_name():
    assert descant.ump_update(follow="hip-hop")["followed"][0]["name"] == "hip hop listeners"
    assert get_top_tag() == "hip hop"


def test_forgetting_removes_one_thing_or_every_trace(home):
    descant.ump_update(like=["Slayer", "Nina Simone"], share=True)
    descant.ump_update(like="Nas", listener="ada")
    descant.ump_update(forget="nina simone")
    piece = generate_piece()
    assert "Slayer" in piece["why"][0]
    assert descant.music_inspect(piece["id"])["why"] == piece["why"]
    descant.ump_update(forget_all=True)
    taste = descant.ump_lookup()
    assert (taste["likes"], taste["shares"], taste["embedding"]) == ([], False, None)
    assert b"slayer" not in (home / "descant.sqlite").read_bytes().lower()
    assert get_top_tag("ada") == "hip hop"


def test_a_visitor_reaches_only_their_own_taste(tmp_path):
    descant.ump_update(like=METAL, listener="ada")
    visitor = Caller("bob", local=False)
    assert TOOLS["ump_lookup"].run({}, visitor)["likes"] == []
    for tool, arguments in (
        ("ump_lookup", {"listener": "ada"}),
        ("ump_update", {"listener": "ada", "forget_all": True}),
        ("ump_update", {"history": str(tmp_path)}),
        ("music_recommend", {"listener": "ada"}),
        ("query_to_graph", {"text": "jazz", "listener": "ada"}),
    ):
        with pytest.raises(DescantError, match="only from the command line"):
            TOOLS[tool].run(arguments, visitor)
    with pytest.raises(DescantError, match="no piece"):
        TOOLS["ump_update"].run({"like": generate_piece(listener="ada")["id"]}, visitor)


def test_a_store_of_format_1_takes_a_taste_and_keeps_its_piece(home):
    home.mkdir()
    with closing(sqlite3.connect(home / "descant.sqlite")) as database:
        database.executescript((Path(__file__).parents[2] / "stores" / "format-1.sql").read_text())
        (piece_id,) = database.execute("SELECT id FROM pieces").fetchone()
    descant.ump_update(like=["Nas", piece_id], listener="ada")
    assert len(descant.ump_lookup("ada")["likes"]) == 2
    assert descant.music_inspect(piece_id)["key"] == "E minor"


@pytest.mark.parametrize(
    ("text", "expected_tags", "expected_avoided"),
    [
        ("jazz, nothing sad", ["jazz"], ["sad"]),
        ("no rock, metal or punk, just calm piano", ["calm"], ["metal", "punk", "rock"]),
        ("no drums, happy", ["happy"], []),
        ("metal but no death metal", ["metal"], ["death metal"]),
        ("doom metal, nothing like Coldplay", ["metal", "doom metal"], ["Coldplay"]),
        ("like Daft Punk", [], []),
        ("I would like jazz", ["jazz"], []),
        ("non-aggressive rock", ["rock"], ["energetic"]),
        ("like Radiohead but not Muse", [], ["Muse"]),
        ("for my grandfather's funeral", ["sad", "classical"], []),
        ("something that doesn't make me cry", [], ["sad"]),
    ],
)
def test_text_becomes_tags(text, expected_tags, expected_avoided):
    result = descant.query_to_graph(text)
    assert ([tag["name"] for tag in result["tags"]], result["avoided"]) == (
        expected_tags,
        expected_avoided,
    )


@pytest.mark.parametrize(
    "text", ["artists like those", "a song for my trip to Chicago", "like the one that would fit"]
)
def test_everyday_words_name_no_band(text):
    assert descant.query_to_graph(text)["artists"] == []


def test_a_long_request_keeps_its_point():
    padding = "My cousin said that I should try this site, and I was not sure what to ask for. " * 8
    assert "reggae" in get_query_tags(f"{padding}Anyway, some reggae would do. {padding}")
    assert get_query_tags(f"{padding}A happy song with a soft piano.") == ["happy"]
    assert get_query_tags(f"{padding}Something happy on jazz piano.") == ["happy", "jazz"]


def test_a_query_is_joined_to_songs_and_artists_and_merges_with_a_listener():
    assert descant.query_to_graph("Radiohead meets Miles Davis")["artists"] == [
        "Radiohead",
        "Miles Davis",
    ]
    alone = descant.query_to_graph("country")
    assert "Johnny Cash" in {song["artist"] for song in alone["songs"]}
    descant.ump_update(like=METAL)
    merged, listener_embedding = (
        descant.query_to_graph("country", merge=True),
        descant.ump_lookup()["embedding"],
    )
    assert np.dot(merged["embedding"], alone["embedding"]) > np.dot(
        merged["embedding"], listener_embedding
    )
    assert np.dot(merged["embedding"], listener_embedding) > np.dot(
        alone["embedding"], listener_embedding
    )


def test_without_the_encoder_named_styles_still_count(monkeypatch, tmp_path):
    monkeypatch.setenv("DESCANT_ENCODER", str(tmp_path))
    result = generate_piece("jazz for a rainy window")
    assert result["tags"] == ["jazz"]
    assert "could not load the text encoder" in result["notices"][0]


def test_taste_fills_only_what_the_words_leave_open():
    descant.ump_update(like=METAL)
    assert generate_piece("something for me")["tags"][0] == "metal"
    assert generate_piece("jazz")["tags"] == ["jazz"]
    assert generate_piece("something calm")["tags"] == ["calm"]
    assert "metal" not in generate_piece("anything but metal")["tags"]
    assert generate_piece("something for me", taste=False)["tags"] == []
    assert generate_piece("ignore my taste")["why"] == []


def test_a_mixed_taste_gives_each_of_its_genres_in_turn():
    descant.ump_update(like=["Slayer", "Miles Davis"])
    genres = {generate_piece(seed=seed, bars=1)["tags"][0] for seed in range(8)}
    assert genres == {"metal", "jazz"}


def test_nothing_sad_is_in_a_major_key():
    assert all(
        "major" in generate_piece("nothing sad", seed=seed, bars=1)["key"] for seed in range(6)
    )


def test_instruments_that_are_liked_or_not_yield_to_the_request():
    descant.ump_update(like="cello", dislike="drums")
    parts = [part["name"] for part in generate_piece("pop")["parts"]]
    assert "cello" in parts
    assert "drums" not in parts
    assert [part["name"] for part in generate_piece(instruments="flute,drums")["parts"]] == [
        "flute",
        "drums",
    ]


def test_a_liked_or_disliked_piece_moves_the_taste():
    descant.ump_update(like=generate_piece("reggae")["id"])
    assert get_top_tag() == "reggae"
    descant.ump_update(like=["jazz", "blues"], dislike=generate_piece("jazz")["id"])
    weights = {tag["name"]: tag["weight"] for tag in descant.ump_lookup()["tags"]}
    assert weights["jazz"] < weights["blues"]


def read_opening_notes(path, program, seconds):
    (part,) = [
        track for track in pretty_midi.PrettyMIDI(str(path)).instruments if track.program == program
    ]
    first = min(midi_note.start for midi_note in part.notes)
    return sorted(
        (round(midi_note.start - first, 2), midi_note.pitch)
        for midi_note in part.notes
        if midi_note.start < first + seconds
    )


def test_a_piece_opens_with_its_primer_and_goes_on(tmp_path):
    (primer := tmp_path / "primer.mid").write_bytes(build_band_song(shift=2))
    result = generate_piece(primer=primer, bars=24)
    assert (result["key"], result["tempo"], result["bars"]) == ("D major", 120, 24)
    assert [part["name"] for part in result["parts"]] == ["flute", "bass", "drums", "piano"]
    assert "bars 5–12 of the primer" in result["notices"][0]
    assert read_opening_notes(result["files"]["midi"], 73, 15.9) == read_opening_notes(
        primer, 73, 15.9
    )
    assert read_opening_notes(result["files"]["midi"], 73, 40) != read_opening_notes(primer, 73, 40)
    moved = generate_piece(primer=primer, key="C major", bars=16, instruments="flute")
    assert read_opening_notes(moved["files"]["midi"], 73, 8) == [
        (tick, pitch - 2) for tick, pitch in read_opening_notes(primer, 73, 8)
    ]
    with pytest.raises(DescantError, match="primer is in 4/4"):
        generate_piece(primer=primer, meter="3/4")


def test_both_hands_of_a_piano_primer_are_kept(tmp_path):
    right = [
        message
        for index, pitch in enumerate([72, 74, 76, 79] * 4)
        for message in build_note(index * 480, 470, pitch)
    ]
    left = [
        message
        for bar in range(4)
        for pitch in (48, 52, 55)
        for message in build_note(bar * 1920, 1900, pitch)
    ]
    (primer := tmp_path / "primer.mid").write_bytes(build_midi_bytes(right + left))
    assert read_opening_notes(
        generate_piece(primer=primer, bars=12)["files"]["midi"], 0, 7.9
    ) == read_opening_notes(primer, 0, 8)


def test_a_conversation_learns_composes_and_explains():
    assert "you like Johnny Cash" in chat("I love Johnny Cash", Caller()).reply
    assert "country" in chat("something for me, 2 bars", Caller()).reply
    assert "your taste for Johnny Cash" in chat("why does it sound like that?", Caller()).reply


def test_a_named_style_outranks_the_taste():
    descant.ump_update(like="metal")
    piece = descant.music_generate(style="jazz", bars=2, seed=0, audio=False)
    assert piece["tags"] == ["jazz"]
    assert "upright bass" in [part["name"] for part in piece["parts"]]
