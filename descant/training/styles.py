"""Learn a MusicAOG style from a user's files, or from a corpus's songs of one genre."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from descant.corpus.shards import read_split
from descant.errors import DescantError
from descant.models.aog.learning import EnergyModelTrainer, LearningConfig
from descant.models.aog.model import EnergyModel
from descant.models.aog.slot_grid import SlotGrid, build_grid_from_score
from descant.models.generation_spec import MAX_TEMPO, MIN_TEMPO
from descant.models.planner.tokens import METERS
from descant.models.representation import quantized_score as score_layout
from descant.models.representation.quantize import StepGrid, quantize_piece, split_voices
from descant.models.representation.quantized_score import QuantizedScore
from descant.models.tags import TAGS
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.instruments import DRUM_KIT_PROGRAM, INSTRUMENT_BY_PROGRAM
from descant.score.piece import Part, Piece

MIN_FILE_COUNT = 3
_EXCERPT_COUNT, _EXCERPT_MEASURES, _MAX_EXCERPT_VOICES = 16, 12, 5
_LEARNING_CONFIG = LearningConfig(iterations=20, sampling_iterations=50, learning_rate=0.5)
_REFINE_ITERATIONS = 250
_MAX_LINEUP_SIZE = 6
_TEMPO_QUANTILES, _TEMPO_MARGINS = (0.1, 0.9), (0.97, 1.03)
_MIN_GENRE_WEIGHT, _MIN_SONG_MEASURES = 0.9, 25


def learn_style_from_pieces(pieces: Sequence[Piece]) -> EnergyModel:
    """Learn a style, with the tempo range and the usual line-up, mode and meter of `pieces`."""
    if len(pieces) < MIN_FILE_COUNT:
        raise DescantError(
            f"A style takes at least {MIN_FILE_COUNT} MIDI files, not {len(pieces)}."
        )
    scores = []
    attributes: list[dict[str, Any]] = []
    for piece, graph in map(ensure_parse_graph, pieces):
        if not (voice_parts := split_voices(piece, graph.roles)):
            continue
        part_indices, parts, roles = zip(*voice_parts, strict=True)
        score = quantize_piece(
            replace(piece, parts=list(parts)), replace(graph, roles=roles), StepGrid(piece)
        )
        scores.append(score)
        # These keys are stored in the style's file.
        attributes.append(
            {
                "mode": "minor" if graph.key.is_minor else "major",
                "meter": str(piece.meter) if piece.meter in METERS else None,
                "feel": None if piece.meter.is_compound else score_layout.FEELS[score.feel],
                "lineup": _list_instruments(
                    [piece.parts[index] for index in dict.fromkeys(part_indices)]
                ),
            }
        )
    model = _fit_energy_model(scores)
    for name in attributes[0]:
        ((value, piece_count),) = Counter(row[name] for row in attributes).most_common(1)
        if value and (name == "lineup" or 2 * piece_count > len(attributes)):
            model.metadata[name] = value
    tempos = np.quantile([score.tempo for score in scores], _TEMPO_QUANTILES) * _TEMPO_MARGINS
    model.metadata["tempo"] = tempos.round().clip(MIN_TEMPO, MAX_TEMPO).tolist()
    return model


def _list_instruments(parts: Sequence[Part]) -> tuple[str, ...]:
    programs = (DRUM_KIT_PROGRAM if part.is_drum else part.program for part in parts)
    instruments = filter(None, map(INSTRUMENT_BY_PROGRAM.get, programs))
    return tuple(instrument.name for instrument in instruments)[:_MAX_LINEUP_SIZE]


def learn_style_from_genre(corpus_directory: Path, genre: str) -> EnergyModel:
    """Learn a style from one training song each of several artists of `genre`."""
    if genre not in TAGS:
        raise DescantError(f"{genre!r} is not a tag of a corpus; name one like jazz.")
    songs = {
        song.artist: song
        for song in read_split(corpus_directory, "train")
        if song.tags[TAGS.index(genre)] > _MIN_GENRE_WEIGHT
        and len(song.measure_steps) >= _MIN_SONG_MEASURES
    }
    order = np.random.default_rng(0).permutation(sorted(songs)).tolist()
    model = _fit_energy_model([songs[artist] for artist in order[:_EXCERPT_COUNT]])
    model.metadata["tags"] = {genre: 1.0}
    return model


def _fit_energy_model(scores: Sequence[QuantizedScore]) -> EnergyModel:
    rng = np.random.default_rng(0)
    observed: list[SlotGrid] = []
    for score in [*scores] * _EXCERPT_COUNT:
        start_measure = int(rng.integers(max(len(score.measure_steps) - _EXCERPT_MEASURES, 0) + 1))
        end_measure = min(start_measure + _EXCERPT_MEASURES, len(score.measure_steps))
        voices = sorted(
            (
                voice
                for voice in score.voices
                if len(voice.select_measures(start_measure, end_measure))
            ),
            key=lambda voice: voice.role,
        )
        if voices and len(observed) < _EXCERPT_COUNT:
            observed.append(
                build_grid_from_score(
                    score, voices[:_MAX_EXCERPT_VOICES], start_measure, end_measure
                )
            )
    if not observed:
        raise DescantError("There are no songs with notes to learn that style from.")
    trainer = EnergyModelTrainer(observed, _LEARNING_CONFIG, rng)
    trainer.fit_model()
    return trainer.refine_model(_REFINE_ITERATIONS)
