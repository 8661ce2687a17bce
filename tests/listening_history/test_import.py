import json

import pytest

import descant
from descant.errors import DescantError
from tests.helpers.histories import (
    IP_ADDRESS,
    LAYOUTS,
    PLAYS,
    TIMESTAMPED_LAYOUTS,
    build_csv,
    build_spotify_rows,
    build_zip,
)

EXPECTED_WEIGHTS = {"Metallica": 1, "Motörhead": 0.67, "Björk": 0.33}


@pytest.fixture
def import_history(tmp_path):
    def import_data(data, name="history.csv"):
        (tmp_path / name).write_bytes(
            data if isinstance(data, bytes) else json.dumps(data).encode()
        )
        return descant.ump_update(history=tmp_path / name)["import"]

    return import_data


def get_artist_weights():
    return {artist["name"]: artist["weight"] for artist in descant.ump_lookup()["artists"]}


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_layout_gives_the_same_taste_once_and_keeps_no_account_detail(
    name, import_history, home
):
    report = import_history(LAYOUTS[name], name)
    assert [report[key] for key in ("rows", "used", "skipped", "unrecognised")] == [7, 6, 0, 1]
    assert (report["unrecognised_artists"], report["new_plays"]) == (["Zxqy Wvut"], 7)
    assert get_artist_weights() == EXPECTED_WEIGHTS
    assert import_history(LAYOUTS[name], "again")["new_plays"] == 0
    assert descant.ump_lookup()["history"] == {"artists": 4, "plays": 7}
    stored = (home / "descant.sqlite").read_bytes()
    assert not any(secret.encode() in stored for secret in (IP_ADDRESS, "account-name", "Song 1"))


def test_a_play_in_two_services_exports_counts_once(import_history):
    assert [
        import_history(data, name)["new_plays"] for name, data in TIMESTAMPED_LAYOUTS.items()
    ] == [7] + [0] * 7


@pytest.mark.parametrize(
    "form",
    [
        "%m/%d/%Y %H:%M",
        "%d.%m.%Y %H:%M",
        "%m/%d/%y %I:%M:%S %p",
        "%d-%b-%y %H:%M",
        "%d/%b/%Y %I:%M %p",
        "%A, %B %d, %Y %I:%M %p",
        "%b %d, %Y at %H:%M",
        "%Y/%-m/%-d %-H:%M",
        "%a, %d %b %Y %H:%M:%S +0000",
    ],
)
def test_dates_rewritten_by_a_spreadsheet_are_the_same_plays(form, import_history):
    import_history(TIMESTAMPED_LAYOUTS["lastfm-to-csv.csv"])
    assert (
        import_history(
            build_csv(
                (artist, album, title, time.strftime(form)) for artist, title, album, time in PLAYS
            )
        )["new_plays"]
        == 0
    )


@pytest.mark.parametrize("form", ["{:,.0f}", "{:.1f}", "{:.9E}"])
def test_times_that_a_spreadsheet_took_for_numbers_are_the_same_plays(form, import_history):
    import_history(TIMESTAMPED_LAYOUTS["recenttracks.csv"])
    rows = ((form.format(time.timestamp()), artist, title) for artist, title, _, time in PLAYS)
    assert import_history(build_csv([("uts", "artist", "track"), *rows]))["new_plays"] == 0


def test_a_spreadsheets_count_of_days_is_the_same_time(import_history):
    import_history(TIMESTAMPED_LAYOUTS["recenttracks.csv"])
    rows = (
        (f"{time.timestamp() / 86_400 + 25_569:.6f}", artist, title)
        for artist, title, _, time in PLAYS
    )
    assert import_history(build_csv([("date", "artist", "track"), *rows]))["new_plays"] == 0


@pytest.mark.parametrize("rounded", ["1.70955E+09", "1,71E+09", "1709550000"])
def test_a_rounded_time_gives_way_to_a_whole_one(rounded, import_history):
    import_history(TIMESTAMPED_LAYOUTS["recenttracks.csv"])
    rows = ((rounded, f"{time:%d %b %Y, %H:%M}", artist, title) for artist, title, _, time in PLAYS)
    assert (
        import_history(build_csv([("uts", "utc_time", "artist", "track"), *rows]))["new_plays"] == 0
    )


@pytest.mark.parametrize("heading", ["Times played", "# of plays", "listen_count", "Streams"])
def test_the_usual_headings_for_play_counts_are_read(heading, import_history):
    assert (
        import_history(build_csv([("Artist", "Title", heading), ("Nas", "A", 1204)]))["new_plays"]
        == 1204
    )


def test_any_dash_parts_an_artist_from_a_title(import_history):
    import_history(LAYOUTS["Daily Tracks.csv"].replace(b" - ", "\xa0– ".encode()))
    assert get_artist_weights() == EXPECTED_WEIGHTS


def test_japanese_excel_is_read(import_history):
    text = "アーティスト,名前\nMetallica,バッテリー\n知らない歌手たち,さくらの歌\n"
    assert import_history(text.encode("cp932"))["unrecognised_artists"] == ["知らない歌手たち"]


def test_other_files_in_a_zip_do_not_spoil_it(import_history):
    import_history(
        build_zip(
            {"plays.csv": TIMESTAMPED_LAYOUTS["recenttracks.csv"], "terms.txt": "word " * 50_000}
        )
    )
    assert get_artist_weights() == EXPECTED_WEIGHTS


def test_a_damaged_line_is_counted_and_the_rest_are_kept(import_history):
    lines = [json.dumps(row) for row in build_spotify_rows(PLAYS)]
    report = import_history("\n".join([lines[0], lines[1][:30], *lines[2:]])[:-9].encode())
    assert (report["used"], report["skipped_why"]) == (5, {"damaged": 2})


def test_overlapping_exports_add_only_what_is_new(import_history):
    assert [
        import_history(build_spotify_rows(plays))["new_plays"] for plays in (PLAYS[:4], PLAYS[2:])
    ] == [4, 3]
    assert get_artist_weights() == EXPECTED_WEIGHTS


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: text.replace(",", ";").encode(),
        lambda text: text.replace(",", "\t").encode(),
        lambda text: text.upper().encode(),
        lambda text: text.encode("utf-16-be"),
        lambda text: ("sep=;\n" + text.replace(",", ";")).replace("\r\n", "\r").encode(),
        lambda text: text.replace("Song 1", '"Song 1').replace("Song 4", '"Song" 4').encode(),
        lambda text: text.replace("Song 1", '"Song 1').encode(),
        lambda text: text.replace("Song 1", '"Song\r\nNas,1"').encode(),
        lambda text: ("My music\n\n,,\n" + text.replace("\n", "\n\n")).encode(),
    ],
)
def test_a_spreadsheets_file_is_read_like_a_clean_one(change, import_history):
    import_history(change(build_csv([("artist", "track"), *(play[:2] for play in PLAYS)]).decode()))
    assert get_artist_weights() == EXPECTED_WEIGHTS


def test_rows_that_are_no_plays_are_counted_by_reason(import_history):
    podcast = build_spotify_rows([(None, None, "", PLAYS[0][3])], episode_name="Talk")
    report = import_history(
        build_spotify_rows(PLAYS[:2]) + build_spotify_rows(PLAYS[2:], ms_played=2000) + podcast
    )
    assert report["skipped_why"] == {"played for under 30 seconds": 5, "not music": 1}
    assert get_artist_weights() == {"Metallica": 1}


def test_names_that_contain_separators_stay_whole(import_history):
    header = ("Track URI", "Track Name", "Artist URI(s)", "Artist Name(s)")
    import_history(
        build_csv(
            [header, ("spotify:track:1", "A", "spotify:artist:1", r"Earth\, Wind & Fire, Nas")]
        )
    )
    import_history(
        build_csv([("artist", "title"), ("Simon & Garfunkel", "B"), ("Adele feat. Nobody", "C")])
    )
    assert get_artist_weights().keys() == {
        "Earth, Wind & Fire",
        "Nas",
        "Simon & Garfunkel",
        "Adele",
    }


def test_a_genre_stands_in_for_an_unknown_artist_and_plays_give_weight(import_history):
    rows = [
        ("Name", "Artist", "Genre", "Plays"),
        ("A", "Zxqy", "Reggae", "1,200"),
        ("B", "Nas", "", 12),
    ]
    report = import_history(build_csv(rows))
    assert (report["used"], report["new_plays"]) == (2, 1212)
    assert descant.ump_lookup()["tags"][0]["name"] == "reggae"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"date,amount\n2024-01-01,3\n", "no column for the artist"),
        (b"artist,country\nABBA,SE\n", "none for the title or plays"),
        (b"Grocer Ltd,Food,12.50,23 Feb 2016 17:59\n", "the artist in 0 of its 1 rows"),
        (b"uts,artist,track\n1.71E+09,Nas,A\n", "1 with a time that a spreadsheet rounded"),
        (b"artist,title\n", "a header but no rows"),
        (b'{"name": "x"}', "both an artist and a title"),
        (json.dumps(build_spotify_rows(PLAYS)).encode()[:-40], "cut short"),
        (
            json.dumps(build_spotify_rows(PLAYS, ms_played=5)).encode(),
            "7 played for under 30 seconds",
        ),
        (b"<?xml version='1.0'?><a/>", "iTunes library"),
        (build_zip({"photo.jpg": b"x"}), "no CSV, JSON or XML"),
        (build_zip({"[Content_Types].xml": b"x"}), "save the sheet as CSV"),
        (build_zip({"mimetype": b"x", "content.xml": b"x"}), "save the sheet as CSV"),
        (
            build_zip({"a.json": json.dumps(build_spotify_rows(PLAYS)), "b.json": '[{"ts'}),
            "in b.json",
        ),
        (LAYOUTS["listenbrainz.zip"][:-30], "Cannot unzip"),
        (bytes(range(256)) * 4, "not a listening history"),
    ],
)
def test_what_is_no_history_is_refused_with_the_cause_and_changes_nothing(
    data, cause, import_history
):
    descant.ump_update(like="Nina Simone")
    before = descant.ump_lookup()
    with pytest.raises(DescantError, match=cause):
        import_history(data)
    assert descant.ump_lookup() == before
