"""A music community: who likes, follows and tags what. Read from Last.fm's sets or plain CSV."""

import csv
import json
import unicodedata
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from descant.errors import DescantError
from descant.score.piece import IntArray
from descant.utils.tabular import (
    MAX_HEADER_ROWS,
    decode_text,
    normalize_heading,
    parse_count,
    parse_table,
)
from descant.utils.text import normalize_name, normalize_text, normalize_title

NO_USER = NO_SONG = -1


class Like(NamedTuple):
    user: int
    artist: int
    song: int
    plays: float


class Tagging(NamedTuple):
    user: int
    artist: int
    song: int
    tag: str


@dataclass
class Community:
    """Users, artists and songs are numbered from 0. A song is its artist and its title."""

    users: int = 0
    artists: list[str] = field(default_factory=list)
    songs: list[tuple[int, str]] = field(default_factory=list)
    likes: list[Like] = field(default_factory=list)
    follows: list[tuple[int, int]] = field(default_factory=list)
    taggings: list[Tagging] = field(default_factory=list)


def sort_by_renown(community: Community) -> tuple[IntArray, IntArray]:
    """Return the artist indices by descending renown, and each artist's fans plus songs."""
    fans = [artist for _, artist in {like[:2] for like in community.likes}]
    renown = np.bincount(
        [*fans, *(artist for artist, _ in community.songs)], None, len(community.artists)
    )
    return np.argsort(-renown, kind="stable"), renown


class CommunityReader:
    """Builds a community from the known files under `directories`."""

    def __init__(self, directories: Sequence[Path]) -> None:
        self.community = Community()
        self.users: dict[Hashable, int] = {}
        self.hetrec_artists: dict[str, int] = {}
        self._artists: dict[str, int] = {}
        self._songs: dict[tuple[int, str], int] = {}
        self._paths = sorted(path for directory in directories for path in directory.rglob("*"))
        for name, read in (
            ("user_taggedartists.dat", self._read_hetrec),
            ("song_hash.txt", self._read_yes),
            ("likes.csv", self._read_likes),
            ("follows.csv", self._read_follows),
            ("tags.csv", self._read_tags),
        ):
            for path in self._find_paths(name):
                read(path)
        self.community.users = len(self.users)

    def _find_paths(self, name: str) -> list[Path]:
        return [path for path in self._paths if path.name.lower() == name]

    def _intern_user(self, name: Hashable) -> int:
        return self.users.setdefault(name, len(self.users))

    def _intern_item(self, artist: str, title: str = "") -> tuple[int, int]:
        artists, songs = self.community.artists, self.community.songs
        number = self._artists.setdefault(normalize_name(artist), len(artists))
        if number == len(artists):
            artists.append(artist)
        if not title:
            return number, NO_SONG
        song = self._songs.setdefault((number, normalize_title(title)), len(songs))
        if song == len(songs):
            songs.append((number, title))
        return number, song

    def _read_hetrec(self, path: Path) -> None:
        community, artists = self.community, self.hetrec_artists
        # Its ids are kept apart even where their names agree, as the published split has them so.
        for number, name, *_ in _read_tsv(path.with_name("artists.dat"))[1:]:
            artists[number] = len(community.artists)
            self._artists.setdefault(normalize_name(name), artists[number])
            community.artists.append(name)
        for user, artist, plays in _read_tsv(path.with_name("user_artists.dat"))[1:]:
            community.likes.append(
                Like(self._intern_user(int(user)), artists[artist], NO_SONG, int(plays))
            )
        for user, friend in _read_tsv(path.with_name("user_friends.dat"))[1:]:
            community.follows.append((self._intern_user(int(user)), self._intern_user(int(friend))))
        tags = {
            row[0]: normalize_text(row[1])
            for row in _read_tsv(path.with_name("tags.dat"), "latin-1")[1:]
        }
        community.taggings += [
            Tagging(self._intern_user(int(user)), artists[artist], NO_SONG, tags[tag])
            for user, artist, tag, *_ in _read_tsv(path)[1:]
            if artist in artists
        ]

    def _read_yes(self, path: Path) -> None:
        words = (row[0].split(",", 1) for row in _read_tsv(path.with_name("tag_hash.txt")))
        tags = {number: normalize_text(word) for number, word in words}
        for row, (numbers,) in zip(
            _read_tsv(path), _read_tsv(path.with_name("tags.txt")), strict=True
        ):
            title, artist = (cell.replace("\\/", "/").strip() for cell in row[1:3])
            if numbers.strip() != "#" and title and artist.strip("-"):
                item = self._intern_item(artist, title)
                self.community.taggings += [
                    Tagging(NO_USER, *item, tags[tag_id]) for tag_id in numbers.split()
                ]

    def _read_likes(self, path: Path) -> None:
        for user, artist, title, plays in _read_columns(
            path, ("user", "artist"), ("title", "plays")
        ):
            if (count := parse_count(plays or 1)) is None or count < 0:
                raise DescantError(
                    f"In {path}, plays={plays!r} for {user} and {artist} is not a count."
                )
            if count:
                self.community.likes.append(
                    Like(self._intern_user(user), *self._intern_item(artist, title), count)
                )

    def _read_follows(self, path: Path) -> None:
        for user, other in _read_columns(path, ("user", "follows")):
            self.community.follows.append((self._intern_user(user), self._intern_user(other)))

    def _read_tags(self, path: Path) -> None:
        for artist, tag, title, user in _read_columns(path, ("artist", "tag"), ("title", "user")):
            tagger = self._intern_user(user) if user else NO_USER
            self.community.taggings.append(
                Tagging(tagger, *self._intern_item(artist, title), normalize_text(tag))
            )

    def read_published_test(self) -> IntArray | None:
        """Return the [user, artist] rows that SocialLGN's split holds out, or None if absent."""
        paths = self._find_paths("test_set.txt")
        if not paths or not self.hetrec_artists:
            return None
        users, items = (
            {new: old for old, new in json.loads(paths[0].with_name(name).read_bytes()).items()}
            for name in ("userReindex.json", "itemReindex.json")
        )
        rows = np.loadtxt(paths[0], int, delimiter=",", skiprows=1).tolist()
        return np.array(
            [
                (self.users[int(users[user])], self.hetrec_artists[items[item]])
                for user, item in rows
            ]
        )


def _read_tsv(path: Path, encoding: str = "utf-8") -> list[list[str]]:
    try:
        with path.open(encoding=encoding, errors="replace", newline="") as file:
            return list(filter(None, csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE)))
    except OSError as error:
        raise DescantError(f"Cannot read {path}: {error.strerror}.") from None


def _read_columns(
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[list[str]]:
    """Yield the `required` and `optional` columns of the table at `path`; absent ones are empty."""
    try:
        rows = list(parse_table(unicodedata.normalize("NFC", decode_text(path.read_bytes()))))
    except (OSError, DescantError) as error:
        raise DescantError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    headings = [list(map(normalize_heading, row)) for row in rows[:MAX_HEADER_ROWS]]
    header_index = next(
        (index for index, row in enumerate(headings) if set(required) <= set(row)), None
    )
    if header_index is None:
        raise DescantError(f"{path} needs a header with the columns {' and '.join(required)}.")
    for row in rows[header_index + 1 :]:
        cells = dict(zip(headings[header_index], row, strict=False))
        if missing := [name for name in required if not cells.get(name)]:
            raise DescantError(f"In {path}, the row {','.join(row)!r} has no {missing[0]}.")
        yield [cells.get(name, "") for name in (*required, *optional)]
