"""Composed pieces against real songs of held-out artists, matched by style and by having drums."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from descant.corpus.cleaning import RejectedSongError
from descant.evaluation.music.copying import MelodyIndex
from descant.evaluation.music.excerpts import ROLE, Excerpt, analyze_midi, sample_excerpt
from descant.evaluation.music.reference import GENRES, MOODS, ReferenceCorpus, filter_by_style
from descant.evaluation.music.statistics import build_table, compare_columns, compute_statistics
from descant.models.composer.segment import DRUMS
from descant.models.representation.quantized_score import QuantizedScore
from descant.score.analysis.parser import analyze_piece
from descant.score.midi import decode_midi
from descant.score.theory import Chord
from descant.store.store import Store
from descant.tools.base import Caller
from descant.tools.generate.tool import music_generate
from descant.utils.progress_bar import track_progress

STYLES = (*GENRES, "pop", "rock", "soul", "folk", "blues")
_REQUEST_TEMPLATES = (
    "a {} song",
    "some {}",
    "{} music, about two minutes",
    "write me a {} track",
    "{}, 90 seconds",
)
_PROGRESSIONS = (
    "Am F C G", "D A Bm G", "Dm7 G7 Cmaj7 Am7", "Em C D B7", "F Dm Gm C", "Cm Ab Eb Bb",
    "E C#m A B", "Gm Eb F D", "A D E A", "Bb Gm7 Cm7 F7", "F#m D A E", "G Em Am D7",
)  # fmt: skip
MATCHES_PER_EXCERPT = 30  # real excerpts for each composed one
SHORT_PIECE_BARS = 32
EXCERPTS_PER_REAL_SONG = 4
type ComposeFunction = Callable[..., bytes]


def build_compose_function(model: str, home: Path) -> ComposeFunction:
    """Build a function from the arguments of `music_generate` to the resulting MIDI file."""

    def compose(**arguments: Any) -> bytes:
        result = music_generate.run(
            {"model": model, "audio": False, **arguments}, Caller(store=Store(home))
        )
        return Path(result["files"]["midi"]).read_bytes()

    return compose


def evaluate_music(corpus: Path, model: str, piece_count: int, seed: int) -> dict[str, Any]:
    """Evaluate `piece_count` pieces per style, and as many pairs per mood contrast."""
    reference, rng = ReferenceCorpus(corpus), np.random.default_rng(seed)
    with TemporaryDirectory() as home:
        compose = build_compose_function(model, Path(home))
        pieces = {
            style: [
                compose(
                    text=_REQUEST_TEMPLATES[index % len(_REQUEST_TEMPLATES)].format(style),
                    seed=int(rng.integers(1 << 30)),
                )
                for index in range(piece_count)
            ]
            for style in track_progress(STYLES, "Composing", len(STYLES))
        }
        return evaluate_pieces(pieces, reference) | {
            "moods_in_order": {
                " over ".join(pair): _measure_mood_accuracy(
                    compose, reference, pair, piece_count, rng
                )
                for pair in MOODS
            },
            "chords_detected": _measure_chord_accuracy(compose, piece_count, rng),
        }


def evaluate_pieces(pieces: dict[str, list[bytes]], reference: ReferenceCorpus) -> dict[str, Any]:
    """Compare the MIDI files in `pieces`, by style, with `reference`."""
    rng = np.random.default_rng(0)
    scores: dict[str, list[QuantizedScore]] = {}
    rejection_counts = Counter[str]()
    for style, files in pieces.items():
        for midi in files:
            try:
                scores.setdefault(style, []).append(analyze_midi(midi))
            except RejectedSongError as reason:  # the corpus would reject it
                rejection_counts[str(reason)] += 1
    composed = {
        style: [sample_excerpt(score, rng) for score in style_items]
        for style, style_items in scores.items()
    }
    real = {
        style: reference.sample_excerpts(
            filter_by_style(reference.held_out, style), EXCERPTS_PER_REAL_SONG
        )
        for style in composed
    }
    # The ceiling: as many real songs of other artists, judged as if they had been composed.
    ceiling = {}
    for style, style_items in composed.items():
        training_songs = filter_by_style(reference.train, style)
        ceiling[style] = reference.sample_excerpts(
            [
                training_songs[index]
                for index in rng.permutation(len(training_songs))[: len(style_items)]
            ]
        )
    all_scores = [score for style_items in scores.values() for score in style_items]
    corpus, earlier = MelodyIndex(reference.melodies), MelodyIndex()
    shared_bar_counts = []
    for score in all_scores:
        shared_bar_counts.append(earlier.find_longest_match(score))
        earlier.add_melody(score)
    return {
        "pieces": sum(map(len, pieces.values())),
        "unfit": dict(rejection_counts),
        "descant": _build_report_row(composed, real, reference, True),
        "real": _build_report_row(ceiling, real, reference, False),
        "styles": {
            style: _build_report_row({style: style_items}, real, reference, False)
            | {
                "real_likeness": _build_report_row({style: ceiling[style]}, real, reference, False)[
                    "likeness"
                ],
                "held_out_songs": len(real[style]) // EXCERPTS_PER_REAL_SONG,
            }
            for style, style_items in composed.items()
        },
        "damaged_passed": {
            name: critic.damaged_passed for name, critic in reference.critics.items()
        },
        "genres_recognised": _measure_genre_recall(composed, reference),
        "most_melody_bars_shared": {
            "with_another_seed": max(shared_bar_counts),
            "with_the_corpus": max(map(corpus.find_longest_match, all_scores)),
        },
    }


def _has_drums(sample: Excerpt) -> bool:
    return bool((sample.notes[:, ROLE] == DRUMS).any())


def sample_matching_excerpts(
    generated: dict[str, list[Excerpt]], real: dict[str, list[Excerpt]]
) -> list[Excerpt]:
    """Sample `real` excerpts with the same mix of styles and of drums as `generated`."""
    rng, matches = np.random.default_rng(0), []
    for style, style_excerpts in generated.items():
        for sample in style_excerpts:
            candidates = [
                other for other in real[style] if _has_drums(other) == _has_drums(sample)
            ] or real[style]
            if candidates:
                indices = rng.integers(len(candidates), size=MATCHES_PER_EXCERPT)
                matches += [candidates[index] for index in indices]
    return matches


def compute_likeness(generated: Sequence[Excerpt], real: Sequence[Excerpt]) -> dict[str, float]:
    """Compute one minus the Kolmogorov-Smirnov distance for each statistic that both sides have."""
    statistics_by_id = {
        id(sample): compute_statistics(sample)
        for sample in {id(item): item for item in (*generated, *real)}.values()
    }
    names = sorted(set[str]().union(*statistics_by_id.values()))
    table, real_table = (
        build_table([statistics_by_id[id(sample)] for sample in side], names)
        for side in (generated, real)
    )
    return compare_columns(table, real_table, names)


def _build_report_row(
    generated: dict[str, list[Excerpt]],
    real: dict[str, list[Excerpt]],
    reference: ReferenceCorpus,
    has_all_statistics: bool,
) -> dict[str, Any]:
    excerpts = [sample for style_excerpts in generated.values() for sample in style_excerpts]
    values = dict(
        sorted(
            compute_likeness(excerpts, sample_matching_excerpts(generated, real)).items(),
            key=lambda item: item[1],
        )
    )
    return {
        **{name: critic.compute_pass_rate(excerpts) for name, critic in reference.critics.items()},
        "likeness": round(float(np.mean(list(values.values()))), 3) if values else None,
        "least_alike" if not has_all_statistics else "statistics": {
            statistic: round(value, 2)
            for statistic, value in list(values.items())[: None if has_all_statistics else 1]
        },
    }


def _measure_genre_recall(
    composed: dict[str, list[Excerpt]], reference: ReferenceCorpus
) -> dict[str, Any]:
    report = {}
    for name, classifier in (("all", reference.genres), ("blind", reference.blind_genres)):
        generated_recall = {
            genre: classifier.predict_labels(composed[genre]).count(genre) / len(composed[genre])
            for genre in GENRES
            if composed.get(genre)
        }
        report[name] = {
            side: {"mean": round(float(np.mean(list(shares.values()))), 3)}
            | {genre: round(share, 2) for genre, share in shares.items()}
            for side, shares in (("descant", generated_recall), ("real", classifier.recall))
        }
    return report


def _measure_mood_accuracy(
    compose: ComposeFunction,
    reference: ReferenceCorpus,
    pair: tuple[str, str],
    pair_count: int,
    rng: np.random.Generator,
) -> dict[str, float]:
    """Measure how often two pieces that differ only in the requested mood are ranked correctly."""
    classifier, correct_count = reference.build_mood_classifier(pair), 0
    for index in range(pair_count):
        style, seed = rng.choice(STYLES) if index % 2 else "", int(rng.integers(1 << 30))
        pair_excerpts = [
            sample_excerpt(
                analyze_midi(
                    compose(text=f"a {mood} {style} song", bars=SHORT_PIECE_BARS, seed=seed)
                ),
                rng,
            )
            for mood in pair
        ]
        first, second = classifier.predict_probabilities(pair_excerpts, pair[0])
        correct_count += first > second
    return {
        "descant": round(correct_count / pair_count, 2),
        "recall_on_real_songs": round(float(np.mean(list(classifier.recall.values()))), 2),
    }


def _measure_chord_accuracy(
    compose: ComposeFunction, piece_count: int, rng: np.random.Generator
) -> float:
    """Measure the share of beats, the last bar aside, with the requested root and third."""
    hits = []
    for index in rng.integers(len(_PROGRESSIONS), size=piece_count):
        expected = list(map(Chord.parse, _PROGRESSIONS[index].split()))
        midi = compose(
            text=str(rng.choice(STYLES)),
            chords=_PROGRESSIONS[index],
            bars=SHORT_PIECE_BARS,
            seed=int(rng.integers(1 << 30)),
        )
        piece = decode_midi(midi)
        spans, beats = (
            analyze_piece(piece).chords,
            piece.bars.beat_ticks[piece.bars.beat_ticks < piece.bars.line_ticks[-2]],
        )
        for tick, bar in zip(beats.tolist(), piece.bars.get_index_at(beats).tolist(), strict=True):
            actual = [
                (span.chord.root, span.chord.is_minor)
                for span in spans
                if span.start_tick <= tick < span.end_tick
            ]
            hits.append(
                actual
                == [(expected[bar % len(expected)].root, expected[bar % len(expected)].is_minor)]
            )
    return round(float(np.mean(hits)), 3)
