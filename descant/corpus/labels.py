"""Tag songs, from a community's tags and from the directories that hold them."""

import re
from collections import Counter, defaultdict

from descant.corpus.community import NO_SONG, Community
from descant.corpus.songs import Song
from descant.models.tags import TAG_SYNONYMS
from descant.utils.text import normalize_name, normalize_text, normalize_title

_TAGS_BY_COLLECTION = {
    "openscore_lieder": ("classical", "piano"),
    "pop909": ("pop", "ballad", "piano"),
    "freedoom": ("game", "instrumental"),
    "cc0_midis": ("game", "instrumental"),
}
_SONG_TAG_WEIGHT = 0.7
_MIN_TAG_WEIGHT = 0.2


class SongTagger:
    """Holds a community's tags of artists and songs, in the composer's vocabulary."""

    def __init__(self, community: Community) -> None:
        self._tag_counts_by_artist: dict[str, Counter[str]] = defaultdict(Counter)
        self._tags_by_song: dict[tuple[str, str], set[str]] = defaultdict(set)
        names = list(map(normalize_name, community.artists))
        for _, artist, song, word in community.taggings:
            if not (tag := TAG_SYNONYMS.get(word)):
                continue
            song_tags = (
                set()
                if song == NO_SONG
                else self._tags_by_song[names[artist], normalize_title(community.songs[song][1])]
            )
            if tag not in song_tags:
                self._tag_counts_by_artist[names[artist]][tag] += 1
            song_tags.add(tag)

    def _compute_artist_tags(self, artist: str) -> dict[str, float]:
        counts = self._tag_counts_by_artist.get(artist, Counter())
        max_count = max(counts.values(), default=1)
        return {
            tag: count / max_count
            for tag, count in counts.most_common()
            if count / max_count >= _MIN_TAG_WEIGHT
        }

    def compute_tags(self, song: Song) -> dict[str, float]:
        """Compute tag weights from 0 to 1. A directory named for a tag, like `jazz/`, gives it."""
        weights = self._compute_artist_tags(song.artist)
        for tag in self._tags_by_song.get((song.artist, song.title), ()):
            weights[tag] = max(weights.get(tag, 0), _SONG_TAG_WEIGHT)
        directories = song.path.parts[:-1]
        words = [
            word for directory in directories for word in _TAGS_BY_COLLECTION.get(directory, ())
        ]
        if "groove" in directories:  # its files are named like 17_afrobeat-fast_90_beat_4-4
            words += re.split("[_-]", song.path.stem)[1:2]
        else:
            words += directories[-2:]
        return weights | {
            TAG_SYNONYMS[normalize_text(word)]: 1.0
            for word in words
            if normalize_text(word) in TAG_SYNONYMS
        }
