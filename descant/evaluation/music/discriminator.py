"""A classifier of generated pieces against real songs. It is never used in composing.

Each piece is requested in the main genre and at the length of a real song of a held-out artist,
and both go through the same cleaning and analysis. An AUC of 0.5 is chance. The floor is the AUC
for as many real songs of other artists, chosen in the same genres.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.random import Generator
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold, cross_val_predict

from descant.corpus.cleaning import clean_piece
from descant.corpus.community import CommunityReader
from descant.corpus.labels import SongTagger
from descant.corpus.songs import Song, find_songs, unpack_archives
from descant.errors import DescantError
from descant.evaluation.music.excerpts import cut_excerpt, sample_excerpt
from descant.evaluation.music.report import build_compose_function
from descant.evaluation.music.song_statistics import compute_song_statistics
from descant.evaluation.music.statistics import build_table, compare_columns, compute_statistics
from descant.models.representation.quantize import quantize_piece
from descant.models.tags import MAIN_GENRES
from descant.score.midi import decode_midi
from descant.score.piece import FloatArray, Piece
from descant.utils.progress_bar import track_progress

EXCERPT_MEASURES, EXCERPTS_PER_SONG = 16, 2
MIN_SECONDS, MAX_SECONDS = 90, 330
#: So that no artist's habits stand for real music.
MAX_SONGS_PER_ARTIST = 8
FOLD_COUNT, TREE_COUNT, MIN_LEAF_SIZE = 5, 200, 2
REPORTED_FEATURE_COUNT = 12

type Features = dict[str, float]


@dataclass(frozen=True)
class SongFeatures:
    """Songs of one `group`, which is their artist if they are real, stay in one fold."""

    group: str
    genre: str
    seconds: float
    whole: Features
    excerpts: list[Features]


def extract_features(piece: Piece, group: str, genre: str, rng: Generator) -> SongFeatures | None:
    """Extract the features of `piece`, or return None if the corpus would reject it."""
    try:
        piece, graph = clean_piece(piece, Counter())
    except DescantError:
        return None
    score = quantize_piece(piece, graph)
    song = cut_excerpt(score, 0, len(score.measure_steps))
    if not (statistics := compute_statistics(song)):
        return None
    excerpts = [
        compute_statistics(sample_excerpt(score, rng, measure_count=EXCERPT_MEASURES))
        for _ in range(EXCERPTS_PER_SONG)
    ]
    whole = statistics | compute_song_statistics(song, piece)
    return SongFeatures(group, genre, piece.seconds, whole, list(filter(None, excerpts)))


def read_real_songs(
    songs: Iterable[tuple[Song, str]], rng: Generator, max_by_genre: Counter[str] | None = None
) -> list[SongFeatures]:
    """Extract the features of (song, genre) pairs of a usual length, up to `max_by_genre`."""
    real_songs: list[SongFeatures] = []
    artist_counts, genre_counts = Counter[str](), Counter[str]()
    for song, genre in songs:
        is_genre_full = max_by_genre is not None and genre_counts[genre] >= max_by_genre[genre]
        if is_genre_full or artist_counts[song.artist] >= MAX_SONGS_PER_ARTIST:
            continue
        try:
            piece = song.read_piece()
        except DescantError:
            continue
        if MIN_SECONDS <= piece.seconds <= MAX_SECONDS and (
            features := extract_features(piece, song.artist, genre, rng)
        ):
            real_songs.append(features)
            artist_counts[song.artist] += 1
            genre_counts[genre] += 1
    return real_songs


def find_songs_with_genres(roots: Sequence[Path], rng: Generator) -> list[tuple[Song, str]]:
    """Find the songs under `roots` that have a genre, with their main one, in a random order."""
    tagger, songs = SongTagger(CommunityReader(roots).community), find_songs(roots)
    songs_with_genres = []
    for index in rng.permutation(len(songs)):
        tags = tagger.compute_tags(songs[index])
        if genres := [genre for genre in MAIN_GENRES if genre in tags]:
            songs_with_genres.append((songs[index], max(genres, key=tags.__getitem__)))
    return songs_with_genres


def generate_songs(
    templates: Sequence[SongFeatures], model: str, rng: Generator
) -> list[SongFeatures]:
    """Generate a piece in the genre and at the length of each of `templates`."""
    songs = []
    with TemporaryDirectory() as home:
        compose = build_compose_function(model, Path(home))
        for template in track_progress(templates, "Composing", len(templates)):
            seed = int(rng.integers(1 << 30))
            midi = compose(
                text=f"a {template.genre} song", seconds=round(template.seconds), seed=seed
            )
            if features := extract_features(decode_midi(midi), f"seed {seed}", template.genre, rng):
                songs.append(features)
    return songs


def discriminate_songs(
    tested: Sequence[SongFeatures], real: Sequence[SongFeatures]
) -> dict[str, dict[str, Any]]:
    """Classify `tested` against `real`, on excerpts and on whole songs."""
    songs = [(song, index < len(tested)) for index, song in enumerate((*tested, *real))]
    return {
        "excerpts": _classify_rows(
            [(row, song.group, is_tested) for song, is_tested in songs for row in song.excerpts]
        ),
        "whole_songs": _classify_rows(
            [(song.whole, song.group, is_tested) for song, is_tested in songs]
        ),
    }


def _classify_rows(examples: Sequence[tuple[Features, str, bool]]) -> dict[str, Any]:
    """Cross-validate a forest on `examples` of (features, group, whether it is under test)."""
    rows, groups, labels = zip(*examples, strict=True)
    names = sorted(set[str]().union(*rows))
    table, is_tested = build_table(rows, names), np.array(labels)
    forest = RandomForestClassifier(
        TREE_COUNT, min_samples_leaf=MIN_LEAF_SIZE, class_weight="balanced", random_state=0
    )
    folds = StratifiedGroupKFold(FOLD_COUNT, shuffle=True, random_state=0)
    probabilities = cross_val_predict(
        forest, table, is_tested, groups=groups, cv=folds, method="predict_proba"
    )
    likeness = compare_columns(table[is_tested], table[~is_tested], names)
    least_alike = sorted(likeness, key=likeness.__getitem__)[:REPORTED_FEATURE_COUNT]
    return {
        "auc": round(float(roc_auc_score(is_tested, probabilities[:, 1])), 3),
        "likeness": round(float(np.mean(list(likeness.values()))), 3),
        "least_alike": {
            name: {
                "likeness": round(likeness[name], 2),
                "quartiles": _compute_quartiles(table[is_tested, names.index(name)]),
                "real_quartiles": _compute_quartiles(table[~is_tested, names.index(name)]),
            }
            for name in least_alike
        },
    }


def _compute_quartiles(values: FloatArray) -> list[float]:
    quartiles: list[float] = np.nanpercentile(values, (25, 50, 75)).round(2).tolist()
    return quartiles


def evaluate_realism(
    directories: Sequence[Path], model: str, piece_count: int, seed: int
) -> dict[str, Any]:
    """Classify `piece_count` new pieces against the held-out artists' songs under `directories`."""
    rng = np.random.default_rng(0)
    with unpack_archives(directories) as roots:
        songs = find_songs_with_genres(roots, rng)
        real = read_real_songs((pair for pair in songs if pair[0].split != "train"), rng)
        if (artist_count := len({song.group for song in real})) < FOLD_COUNT:
            raise DescantError(
                f"The directories have songs with a genre by {artist_count} held-out artists; "
                f"the minimum is {FOLD_COUNT}. Include a community's tags, as for a corpus."
            )
        rng = np.random.default_rng(seed)
        templates = [real[index] for index in np.resize(rng.permutation(len(real)), piece_count)]
        genre_counts = Counter(song.genre for song in templates)
        others = read_real_songs(
            (pair for pair in songs if pair[0].split == "train"), rng, genre_counts
        )
    generated = generate_songs(templates, model, np.random.default_rng([seed, 1]))
    floor = discriminate_songs(others, real)
    return {
        "real_songs": len(real),
        "pieces": len(generated),
        "rejected_pieces": piece_count - len(generated),
        **{
            scale: result
            | {"floor_auc": floor[scale]["auc"], "floor_likeness": floor[scale]["likeness"]}
            for scale, result in discriminate_songs(generated, real).items()
        },
    }
