"""Build a corpus: songs to cleaned, tagged training shards, split by artist."""

import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from descant.corpus.annotated.discovery import find_corpus_songs
from descant.corpus.annotated.pieces import AnnotatedSong
from descant.corpus.cleaning import RejectedSongError, check_piece_limits, clean_piece
from descant.corpus.community import CommunityReader
from descant.corpus.labels import SongTagger
from descant.corpus.shards import write_shard
from descant.corpus.songs import Song, unpack_archives
from descant.errors import DescantError
from descant.models.moods import estimate_moods
from descant.models.representation.quantize import quantize_piece
from descant.models.representation.quantized_score import ONSET, PITCH, QuantizedScore
from descant.models.tags import build_tag_vector
from descant.score.graph import ParseGraph
from descant.score.piece import Piece
from descant.utils.atomic_write import write_atomically

_SCORES_PER_SHARD = 1000
_SONGS_PER_TASK = 16
#: What a malformed file raises in a reader. `DescantError` is a `ValueError`.
_READ_ERRORS = (OSError, ValueError, LookupError, ParseError, BadZipFile)


@dataclass
class PreparedSong:
    """A song's scores, one for each movement, and counts by reason of what was dropped."""

    scores: list[QuantizedScore] = field(default_factory=list)
    dropped_songs: Counter[str] = field(default_factory=Counter)
    dropped_parts: Counter[str] = field(default_factory=Counter)


def prepare_song(song: Song, tags: dict[str, float]) -> PreparedSong:
    """Read, clean and quantize `song`, and give its scores `tags` and their estimated moods."""
    prepared = PreparedSong()
    try:
        if isinstance(song, AnnotatedSong):
            movements = song.read_movements()
        else:
            movements = [clean_piece(song.read_piece(), prepared.dropped_parts)]
    except RejectedSongError as error:
        return PreparedSong(dropped_songs=Counter([str(error)]))
    except _READ_ERRORS:
        return PreparedSong(dropped_songs=Counter(["unreadable or empty"]))
    if not movements:
        prepared.dropped_songs["unsupported parts or meters"] += 1
    for piece, graph in movements:
        try:
            prepared.scores.append(_build_score(song, piece, graph, tags))
        except RejectedSongError as error:
            prepared.dropped_songs[str(error)] += 1
    return prepared


def _build_score(
    song: Song, piece: Piece, graph: ParseGraph, tags: dict[str, float]
) -> QuantizedScore:
    check_piece_limits(piece)
    score = quantize_piece(piece, graph)
    score.voices = [voice for voice in score.voices if len(voice.notes)]
    if not score.voices:
        raise RejectedSongError("too few notes")
    score.artist = song.artist
    score.is_fragment = isinstance(song, AnnotatedSong) and song.is_fragment
    # The mood estimate counts the notes of a whole band.
    score.tags = build_tag_vector(tags if score.is_fragment else estimate_moods(score) | tags)
    return score


def build_corpus(directories: Sequence[Path], output_directory: Path) -> dict[str, Any]:
    """Write shards and `report.json` to `output_directory`, and return the report."""
    if any(output_directory.glob("*.npz")):
        raise DescantError(f"{output_directory} already holds a corpus; name an empty directory.")
    with unpack_archives(directories) as roots, ProcessPoolExecutor() as pool:
        # Training songs go first, so that of two copies the held-out one is dropped.
        songs = sorted(find_corpus_songs(roots), key=lambda song: song.split != "train")
        if not songs:
            raise DescantError(f"There is no MIDI file under {', '.join(map(str, directories))}.")
        tagger = SongTagger(CommunityReader(roots).community)
        song_tags = [
            song.tags if isinstance(song, AnnotatedSong) else tagger.compute_tags(song)
            for song in songs
        ]
        output_directory.mkdir(parents=True, exist_ok=True)
        writer = CorpusWriter(output_directory)
        prepared_songs = pool.map(prepare_song, songs, song_tags, chunksize=_SONGS_PER_TASK)
        for song, tags, prepared in zip(songs, song_tags, prepared_songs, strict=True):
            writer.add_song(song, bool(tags), prepared)
    report = {"files": len(songs), **writer.close()}
    write_atomically(output_directory / "report.json", json.dumps(report, indent=2).encode())
    return report


class CorpusWriter:
    """Drops duplicates, writes shards as they fill, and keeps the counts for the report."""

    def __init__(self, output_directory: Path) -> None:
        self._output_directory = output_directory
        self._pending_scores: dict[str, list[QuantizedScore]] = defaultdict(list)
        self._counts_by_split: dict[str, Counter[str]] = defaultdict(Counter)
        self._artists_by_split: dict[str, set[str]] = defaultdict(set)
        self._dropped_songs: Counter[str] = Counter()
        self._dropped_parts: Counter[str] = Counter()
        self._fingerprints: set[tuple[int, ...]] = set()
        self._training_titles: set[str] = set()

    def add_song(self, song: Song, has_tags: bool, prepared: PreparedSong) -> None:
        """Add `song`'s scores to its split. Every training song must precede the held-out ones."""
        self._dropped_songs += prepared.dropped_songs
        for score in prepared.scores:
            if reason := self._find_overlap(song, score):
                self._dropped_songs[reason] += 1
                continue
            self._dropped_parts += prepared.dropped_parts
            note_count = sum(len(voice.notes) for voice in score.voices)
            self._counts_by_split[song.split].update(
                songs=1, tagged=int(has_tags), notes=note_count
            )
            self._artists_by_split[song.split].add(song.artist)
            self._pending_scores[song.split].append(score)
            if len(self._pending_scores[song.split]) == _SCORES_PER_SHARD:
                self._write_pending_scores(song.split)

    def _find_overlap(self, song: Song, score: QuantizedScore) -> str | None:
        """Return why `score` is a duplicate or would leak into a held-out split, or None."""
        fingerprint = tuple(
            sorted(
                zlib.crc32(voice.notes[:, ONSET : PITCH + 1].tobytes()) for voice in score.voices
            )
        )
        if fingerprint in self._fingerprints:
            return "copy of another song"
        self._fingerprints.add(fingerprint)
        if song.split == "train":
            self._training_titles.add(song.title)
            return None
        if " " in song.title and song.title in self._training_titles:
            return "held out, but titled like a training song"
        words = set(song.artist.split())
        training_names = (set(artist.split()) for artist in self._artists_by_split["train"])
        if any(words <= name or name <= words for name in training_names):
            return "held out, but named like a training artist"
        return None

    def _write_pending_scores(self, split: str) -> None:
        shard_index = (self._counts_by_split[split]["songs"] - 1) // _SCORES_PER_SHARD
        path = self._output_directory / f"{split}-{shard_index:03}.npz"
        write_shard(path, self._pending_scores.pop(split))

    def close(self) -> dict[str, Any]:
        """Write the remaining scores, and return the report."""
        for split in list(self._pending_scores):
            self._write_pending_scores(split)
        return {
            "kept": {
                split: {**counts, "artists": len(self._artists_by_split[split])}
                for split, counts in self._counts_by_split.items()
            },
            "dropped_songs": dict(self._dropped_songs.most_common()),
            "dropped_parts": dict(self._dropped_parts.most_common()),
        }
