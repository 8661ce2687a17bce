"""One made-up history, in each layout that the services export."""

import csv
import io
import json
import plistlib
import zipfile
from datetime import UTC, datetime

IP_ADDRESS = "203.0.113.77"
#: Artist, title, album and time. The last artist is in no catalogue.
PLAYS = [
    (
        artist,
        f"Song {index}",
        "An Album" * (index % 2),
        datetime(2024, 5, 6 + index, 18, 43, 20, tzinfo=UTC),
    )
    for index, artist in enumerate(3 * ["Metallica"] + 2 * ["Motörhead"] + ["Björk", "Zxqy Wvut"])
]


def build_csv(rows, **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue().encode()


def build_zip(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def build_spotify_rows(plays, **overrides):
    return [
        {
            "ts": time.strftime("%Y-%m-%dT%H:%M:%SZ"),
            "username": "account-name",
            "ip_addr": IP_ADDRESS,
            "ms_played": 200_000,
            "master_metadata_track_name": title,
            "master_metadata_album_artist_name": artist,
            "episode_name": None,
            **overrides,
        }
        for artist, title, _, time in plays
    ]


def _dump_json(value):
    return json.dumps(value).encode()


def _build_exportify_csv(header):
    return build_csv(
        [
            header,
            *(
                (f"spotify:track:{title}", title, "spotify:artist:1", artist)
                for artist, title, _, _ in PLAYS
            ),
        ],
        quoting=csv.QUOTE_ALL,
    )


_LISTENS = [
    {
        "listened_at": time.timestamp(),
        "track_metadata": {"artist_name": artist, "track_name": title, "mbid_mapping": None},
    }
    for artist, title, _, time in PLAYS
]
#: These have the time of each play, so they are the same plays to an importer.
TIMESTAMPED_LAYOUTS = {
    "lastfm-to-csv.csv": build_csv(
        (artist, album, title, f"{time:%d %b %Y %H:%M}") for artist, title, album, time in PLAYS
    ),
    "scrubbler.csv": build_csv(
        (artist, title, album, f"{time:%Y-%m-%d %H:%M:%S}", "", "")
        for artist, title, album, time in PLAYS
    ),
    "recenttracks.csv": build_csv(
        [
            ("uts", "utc_time", "artist", "artist_mbid", "album", "track"),
            *(
                (int(time.timestamp()), f"{time:%d %b %Y, %H:%M}", artist, "", album, title)
                for artist, title, album, time in PLAYS
            ),
        ]
    ),
    "lastfm.json": _dump_json(
        [
            {
                "track": [
                    {
                        "name": title,
                        "artist": {"#text": artist},
                        "date": {"uts": f"{time.timestamp():.0f}"},
                    }
                ]
            }
            for artist, title, _, time in PLAYS
        ]
    ),
    "StreamingHistory0.json": _dump_json(
        [
            {
                "endTime": f"{time:%Y-%m-%d %H:%M}",
                "artistName": artist,
                "trackName": title,
                "msPlayed": 90_000,
            }
            for artist, title, _, time in PLAYS
        ]
    ),
    "my_spotify_data.zip": build_zip(
        {
            "Spotify/Streaming_History_Audio_0.json": _dump_json(build_spotify_rows(PLAYS[:3])),
            "Spotify/Streaming_History_Audio_1.json": _dump_json(build_spotify_rows(PLAYS[3:])),
            "Spotify/Userdata.json": _dump_json({"username": "account-name"}),
            "Spotify/ReadMe.pdf": b"%PDF",
        }
    ),
    "listenbrainz.zip": build_zip(
        {
            "user.json": _dump_json({"username": "account-name"}),
            "listens/2024/5.jsonl": b"\n".join(map(_dump_json, _LISTENS)),
            "feedback.jsonl": _dump_json({"recording_msid": "x", "score": 1}),
        }
    ),
    "Apple Music Play Activity.csv": build_csv(
        [
            ("Apple Id Number", "Artist Name", "Song Name", "Event Start Timestamp", "Event Type"),
            *(
                ("account-name", artist, title, time.isoformat(), "PLAY_END")
                for artist, title, _, time in PLAYS
            ),
        ]
    ),
}
LAYOUTS = TIMESTAMPED_LAYOUTS | {
    "watsonbox.csv": _build_exportify_csv(
        ("Track URI", "Track Name", "Artist URI(s)", "Artist Name(s)")
    ),
    "translated.csv": _build_exportify_csv(
        ("Parça URI", "Parça Adı", "Sanatçı URI", "Sanatçı Adı")
    ),
    "pavelkomarov.csv": build_csv(
        [
            ("Track URI", "Track Name", "Album Name", "Artist Name(s)", "Genres"),
            *(
                (f"spotify:track:{title}", title, album, artist, "")
                for artist, title, album, _ in PLAYS
            ),
        ]
    ),
    "Daily Tracks.csv": build_csv(
        [
            ("Date Played", "Hours", "Play Count", "Track Description"),
            *(
                (f"{time:%Y%m%d}", "17, 18", 1, f"{artist} - {title} - Live")
                for artist, title, _, time in PLAYS
            ),
        ]
    ),
    "playlist.txt": "\r".join(
        [
            "Name\tArtist\tGenre\tTime\tPlays",
            *(f'"{title}\t{artist}\t\t200\t' for artist, title, _, _ in PLAYS),
        ]
    ).encode("utf-16"),
    "Library.xml": plistlib.dumps(
        {
            "Tracks": {
                title: {"Name": title, "Artist": artist, "Location": "/account-name"}
                for artist, title, _, _ in PLAYS
            }
        }
    ),
}
