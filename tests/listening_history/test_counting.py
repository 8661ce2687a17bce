"""Which rows of a history count, and that a play counts once."""

import json
import plistlib
import zlib
from datetime import UTC, datetime, timedelta

import pytest

import descant
from descant.store.store import Store
from descant.store.tastes import TasteChange
from tests.helpers.histories import build_csv, build_spotify_rows, build_zip

#: An album played through midnight on a date whose day and month can be swapped.
START_TIMES = [
    datetime(2024, 6, 5, 23, 41, 40, tzinfo=UTC) + index * timedelta(seconds=215)
    for index in range(10)
]
SCROBBLES = build_csv(
    [("uts", "artist", "track"), *((int(time.timestamp()), "Nas", "A") for time in START_TIMES)]
)


def build_streams(start_times):
    plays = [("Nas", "A", "", time + timedelta(seconds=215)) for time in start_times]
    return json.dumps(build_spotify_rows(plays, ms_played=215_000)).encode()


@pytest.fixture
def import_data(tmp_path):
    def import_data(data):
        path = tmp_path / "history"
        path.write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
        return descant.ump_update(history=path)

    return import_data


def get_play_counts():
    return {item.name: item.weight for item in Store().tastes.load_played("local")}


@pytest.mark.parametrize(
    "files",
    [
        [SCROBBLES, build_streams(START_TIMES)],
        [build_streams(START_TIMES), SCROBBLES],
        [build_streams(START_TIMES[:6]), SCROBBLES, build_streams(START_TIMES[:6]), SCROBBLES],
        [build_streams(START_TIMES[:5]), build_streams(START_TIMES[5:])],
        [build_zip({"a.csv": SCROBBLES, "b.json": build_streams(START_TIMES)})],
    ],
)
def test_plays_stamped_at_start_and_at_end_count_once(files, import_data):
    assert sum(import_data(data)["import"]["new_plays"] for data in files) == 10
    assert get_play_counts() == {"Nas": 10}


def test_plays_on_other_days_are_not_merged(import_data):
    import_data(SCROBBLES)
    import_data(build_streams([time + timedelta(days=2) for time in START_TIMES]))
    assert get_play_counts() == {"Nas": 20}


def test_plays_stored_in_format_3_are_not_counted_again(import_data):
    occasions = ["24 5 6 23 45", " a"]  # a Spotify play's end, and an untimed row titled "A"
    fingerprints = [zlib.crc32(occasion.encode()) << 31 for occasion in occasions]
    Store().tastes.apply_change("local", TasteChange(played={("artist", "Nas"): fingerprints}))
    for data in (build_streams(START_TIMES[:1]), b"artist,title\nNas,A\n"):
        assert import_data(data)["import"]["new_plays"] == 0


def test_apple_zip_counts_each_play_once_and_honors_exclusions(import_data):
    songs = [("Nas", "A"), ("Slayer", "B"), ("Raffi", "C")]
    activity = [
        (artist, title, time.isoformat()) for artist, title in songs for time in START_TIMES[:3]
    ]
    daily = [("20240605", 3, artist == "Raffi", f"{artist} - {title}") for artist, title in songs]
    library = [
        {
            "Title": title,
            "Artist": artist,
            "Track Play Count": 3,
            "Track Like Rating": "disliked" if artist == "Slayer" else "none",
        }
        for artist, title in songs
    ]
    daily_header = ("Date Played", "Play Count", "Ignore For Recommendations", "Track Description")
    files = {
        "Play Activity.csv": build_csv(
            [("Artist Name", "Song Name", "Event Start Timestamp"), *activity]
        ),
        "Daily Tracks.csv": build_csv([daily_header, *daily]),
        "Library Tracks.json.zip": build_zip({"Library Tracks.json": json.dumps(library)}),
    }
    report = import_data(build_zip(files))["import"]
    assert (report["new_plays"], get_play_counts()) == (3, {"Nas": 3})
    assert report["skipped_why"] == {"disliked": 5, "marked to be ignored for recommendations": 5}


def test_private_and_disliked_rows_are_skipped(import_data):
    plays = [("Nas", "A", "", START_TIMES[0]), ("Slayer", "B", "", START_TIMES[1])]
    rows = build_spotify_rows(plays[:1], incognito_mode=False)
    rows += build_spotify_rows(plays[1:], incognito_mode=True)
    assert import_data(rows)["import"]["skipped_why"] == {"played in a private session": 1}
    tracks = {
        "1": {"Name": "C", "Artist": "ABBA", "Disliked": True},
        "2": {"Name": "D", "Artist": "Nas"},
    }
    import_data(plistlib.dumps({"Tracks": tracks}))
    assert get_play_counts().keys() == {"Nas"}


@pytest.mark.parametrize(
    ("credit", "expected"),
    [
        ("Lady Gaga;Bruno Mars", {"Lady Gaga", "Bruno Mars"}),
        ("Lady Gaga, Bruno Mars", {"Lady Gaga", "Bruno Mars"}),
        ("Kendrick Lamar & SZA", {"Kendrick Lamar", "SZA"}),
        ("Bad Bunny/Zxqy Wvut", {"Bad Bunny", "Zxqy Wvut"}),
        ("Tyler, The Creator, Kali Uchis & AC/DC", {"Tyler, The Creator", "Kali Uchis", "AC/DC"}),
        ("Zxqy & the Wvuts", {"Zxqy & the Wvuts"}),
    ],
)
def test_joint_credits_are_split(credit, expected, import_data):
    import_data(build_csv([("artist", "title"), (credit, "A")]))
    assert get_play_counts().keys() == expected


def test_youtube_music_history_and_library_are_read(import_data):
    def build_activity(header, channel, **extra):
        time = START_TIMES[0].isoformat()
        subtitles = [{"name": channel}]
        return {
            "header": header,
            "title": "Watched A",
            "subtitles": subtitles,
            "time": time,
        } | extra

    report = import_data(
        [
            build_activity("YouTube Music", "SZA - Topic"),
            build_activity("YouTube Music", "DuaLipaVEVO"),
            build_activity("YouTube", "Slayer"),
            build_activity("YouTube Music", "Muse", details=[{"name": "From Google Ads"}]),
            {"header": "YouTube Music", "title": "Watched a video that has been removed"},
        ]
    )["import"]
    assert report["skipped_why"] == {"not music": 2, "with no artist": 1}
    header = ("Video ID", "Song Title", "Album Title", "Artist Name 1", "Artist Name 2")
    import_data(build_csv([header, ("x", "B", "C", "Rema", "Selena Gomez")]))
    assert get_play_counts().keys() == {"SZA", "Dua Lipa", "Rema", "Selena Gomez"}


def test_recent_pop_outweighs_two_plays_of_metal(import_data):
    rows = [("Sabrina Carpenter", 250), ("Chappell Roan", 240), ("Metallica", 2)]
    tags = [tag["name"] for tag in import_data(build_csv([("artist", "plays"), *rows]))["tags"]]
    assert tags[0] == "pop" and "metal" not in tags


def test_small_recognized_part_is_reported_and_does_not_take_over(import_data):
    result = import_data(build_csv([("artist", "plays"), ("Zxqy Wvut", 490), ("Metallica", 2)]))
    assert result["tags"] == []
    assert "under 1% of your history" in result["notices"][0]
    assert descant.music_generate("something for me", bars=1, audio=False)["tags"] == []
    result = descant.ump_update(describe={"Zxqy Wvut": "reggae"})
    assert result["tags"][0]["name"] == "reggae"
    assert descant.ump_lookup()["notices"] == []
