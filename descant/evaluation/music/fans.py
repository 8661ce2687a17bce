"""Whether "something for me" gives a fan their genre, by a classifier trained on real songs."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from descant.corpus.cleaning import RejectedSongError
from descant.evaluation.music.excerpts import analyze_midi, sample_excerpt
from descant.evaluation.music.reference import ReferenceCorpus
from descant.evaluation.music.report import build_compose_function
from descant.models.generation_spec import GenerationSpec
from descant.models.pipeline import generate_piece
from descant.models.representation.quantized_score import TASTE_SIZE
from descant.models.taste.catalog import get_catalog
from descant.models.taste.fold_in import l2_normalize
from descant.models.taste.query import compute_tag_shares
from descant.score.midi import encode_midi
from descant.store.store import Store
from descant.tools.base import Caller
from descant.tools.taste.update import ump_update

FANS = ("metal", "country", "jazz", "hip hop", "classical")
LIKED_ARTIST_COUNT, CANDIDATE_ARTIST_COUNT, PIECE_BARS = 3, 40, 32
MIN_GENRE_SHARE = 0.8


def evaluate_fans(corpus: Path, model: str, fan_count: int, seed: int) -> dict[str, Any]:
    """Evaluate `fan_count` fans per genre, who each like three of its best-known artists.

    `embedding_alone` gives the networks a fan's embedding with no tag or preset beside it.
    """
    classifier, catalog, rng = (
        ReferenceCorpus(corpus).genres,
        get_catalog(),
        np.random.default_rng(seed),
    )

    def predict_genre(midi: bytes) -> str | None:
        try:
            return str(classifier.predict_labels([sample_excerpt(analyze_midi(midi), rng)])[0])
        except RejectedSongError:
            return None

    def predict_from_embedding(taste: Any) -> str | None:
        return predict_genre(
            encode_midi(
                generate_piece(
                    GenerationSpec(
                        int(rng.integers(1 << 30)), taste_embedding=taste, bar_count=PIECE_BARS
                    ),
                    model,
                )
            )
        )

    report: dict[str, Any] = {}
    control = [
        predict_from_embedding(l2_normalize(rng.normal(size=TASTE_SIZE)))
        for _ in range(2 * fan_count)
    ]
    with TemporaryDirectory() as home:
        compose = build_compose_function(model, Path(home))
        for genre in FANS:
            artists = np.flatnonzero(
                compute_tag_shares(catalog, [catalog.tags[genre]])[0] >= MIN_GENRE_SHARE
            )[:CANDIDATE_ARTIST_COUNT]
            full_predictions, embedding_predictions = [], []
            for index in range(fan_count):
                liked, fan = (
                    rng.choice(artists, LIKED_ARTIST_COUNT, False).tolist(),
                    f"{genre} {index}",
                )
                names = [f"artist:{catalog.get_name(artist)}" for artist in liked]
                ump_update.run({"like": names}, Caller(fan, store=Store(Path(home))))
                full_predictions.append(
                    predict_genre(
                        compose(
                            text="something for me",
                            listener=fan,
                            bars=PIECE_BARS,
                            seed=int(rng.integers(1 << 30)),
                        )
                    )
                )
                embedding_predictions.append(
                    predict_from_embedding(catalog.embed(dict.fromkeys(liked, 1.0)))
                )
            rows = {
                "descant": full_predictions,
                "embedding_alone": embedding_predictions,
                "random_embedding": control,
            }
            report[genre] = {
                name: round(row.count(genre) / len(row), 2) for name, row in rows.items()
            }
            report[genre]["real_songs"] = round(classifier.recall[genre], 2)
    return report
