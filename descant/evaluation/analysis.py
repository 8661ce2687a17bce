"""Score key, chord and melody analysis against labels, with mir_eval.

Key and chords use POP909's even-numbered songs (the odd ones tuned the parameters), aligned to
their beat files, with track names and key signatures removed. A song's key is its longest-held
label. Chords are scored by MIREX's major/minor rule, weighted by duration. The melody is sought in
the songs of test artists that name such a track, with the names removed.
"""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import mir_eval
import numpy as np

from descant.corpus.songs import Song, find_named_melodies
from descant.errors import DescantError
from descant.score import events as midi_events
from descant.score.analysis.parser import analyze_piece
from descant.score.analysis.roles import estimate_roles
from descant.score.graph import ParseGraph
from descant.score.midi import read_midi
from descant.score.piece import Piece
from descant.score.theory import Key

#: The Harte syntax that mir_eval reads, for each quality that analysis reports.
_HARTE_QUALITIES = {
    "": "maj", "m": "min", "dim": "dim", "sus4": "sus4", "sus2": "sus2", "aug": "aug", "7": "7",
    "maj7": "maj7", "m7": "min7", "m7b5": "hdim7",
}  # fmt: skip
_ROOT_NAMES = ("C", "Db", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B")
_SONGS_PER_TASK = 8


class HarmonyScore(NamedTuple):
    key: float  # MIREX's weighted score, which is 1 only for the exact key
    correct_seconds: float
    scored_seconds: float


def strip_labels(piece: Piece) -> Piece:
    """Remove the track names and key signatures of `piece`."""
    events = [
        event
        for event in piece.events
        if not (event.is_meta(midi_events.TRACK_NAME) or event.is_meta(midi_events.KEY))
    ]
    return Piece(piece.ticks_per_quarter, [replace(part, name="") for part in piece.parts], events)


def read_key_label(directory: Path) -> Key:
    """Read the longest-held key of the POP909 song in `directory`."""
    intervals, labels = mir_eval.io.load_labeled_intervals(str(directory / "key_audio.txt"))
    total_seconds: dict[str, float] = defaultdict(float)
    for (start, end), label in zip(intervals, labels, strict=True):
        total_seconds[label] += end - start
    return Key.parse(max(total_seconds, key=total_seconds.__getitem__))


def score_harmony(piece: Piece, graph: ParseGraph, directory: Path) -> HarmonyScore:
    """Score the key and chords of `graph` against the POP909 label files in `directory`."""
    intervals, labels = mir_eval.io.load_labeled_intervals(str(directory / "chord_midi.txt"))
    chord_edges = [tick for span in graph.chords for tick in (span.start_tick, span.end_tick)]
    edges = np.union1d(intervals, piece.convert_to_seconds(chord_edges))
    midpoints = (edges[:-1] + edges[1:]) / 2
    estimated_labels = [
        f"{_ROOT_NAMES[span.chord.root]}:{_HARTE_QUALITIES[span.chord.quality]}"
        for span in graph.chords
    ]
    estimated_intervals = piece.convert_to_seconds(chord_edges).reshape(-1, 2)
    matches = mir_eval.chord.majmin(
        mir_eval.util.interpolate_intervals(intervals, labels, midpoints, "X"),
        mir_eval.util.interpolate_intervals(estimated_intervals, estimated_labels, midpoints, "N"),
    )
    keys = (
        Key.from_tonic(key.tonic, key.is_minor) for key in (read_key_label(directory), graph.key)
    )
    durations = np.diff(edges)
    return HarmonyScore(
        mir_eval.key.weighted_score(*map(str, keys)),
        float(durations[matches > 0].sum()),
        float(durations[matches >= 0].sum()),  # -1 marks a label outside the rule
    )


def _score_song_harmony(song: Song) -> HarmonyScore:
    piece = strip_labels(song.read_piece())
    return score_harmony(piece, analyze_piece(piece), song.path.parent)


def _score_song_melody(song: Song) -> bool | None:
    """Return whether a track named as the melody gets that role, or None if there is none."""
    try:
        piece = read_midi(song.path)
        if not (melody_indices := find_named_melodies(piece)):
            return None
        roles = estimate_roles(strip_labels(piece))
    except DescantError:
        return None
    return any(roles[index] == "melody" for index in melody_indices)


def evaluate_analysis(songs: Sequence[Song]) -> dict[str, float]:
    harmony_songs = [
        song
        for song in songs
        if song.path.with_name("key_audio.txt").exists() and song.path.stem[-1] in "02468"
    ]
    melody_songs = [
        song for song in songs if song.split == "test" and "clean_midi" in song.path.parts
    ]
    if not harmony_songs or not melody_songs:
        raise DescantError(
            f"The directories hold {len(harmony_songs)} POP909 test songs and {len(melody_songs)} "
            "from Lakh's clean_midi; at least one of each is required."
        )
    with ProcessPoolExecutor() as pool:
        harmony_scores = list(
            pool.map(_score_song_harmony, harmony_songs, chunksize=_SONGS_PER_TASK)
        )
        melody_results = pool.map(_score_song_melody, melody_songs, chunksize=_SONGS_PER_TASK)
        melody_hits = [is_hit for is_hit in melody_results if is_hit is not None]
    key_scores, correct_seconds, scored_seconds = np.array(harmony_scores).T
    return {
        "key": round(float(np.mean(key_scores == 1)), 3),
        "key_weighted": round(float(key_scores.mean()), 3),
        "triads": round(float(correct_seconds.sum() / scored_seconds.sum()), 3),
        "labelled_songs": len(harmony_songs),
        "melody": round(float(np.mean(melody_hits)), 3),
        "melody_songs": len(melody_hits),
    }
