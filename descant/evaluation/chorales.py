"""The MusicAOG paper's experiment: learn three chorales, then sample one from noise."""

import io
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator

from descant.models.aog.features import BIN_COUNT, FEATURE_SIZES
from descant.models.aog.learning import EnergyModelTrainer, LearningConfig
from descant.models.aog.model import FEATURE_SLICES, EnergyModel, compute_distances
from descant.models.aog.proposals import RHYTHM, run_steps
from descant.models.aog.sampler import build_chain, run_chain, sample_top_down
from descant.models.aog.slot_grid import (
    HOLD,
    SLOTS_PER_BEAT,
    NoteSequence,
    SlotGrid,
    build_slot_grid,
)
from descant.models.aog.voice_separation import separate_voices
from descant.models.representation import quantized_score as score_layout
from descant.score import events as midi_events
from descant.score.analysis.parser import analyze_piece
from descant.score.events import MICROSECONDS_PER_MINUTE
from descant.score.midi import encode_midi
from descant.score.piano_roll.image import render_piano_roll
from descant.score.piece import FloatArray, Piece, build_notes
from descant.score.theory import Key, Meter
from descant.utils.atomic_write import write_atomically

_CHORALES = ("bwv9.7", "bwv267", "bwv347")
_ROLES = ("melody", "harmony", "harmony", "bass")
_FRESH_SAMPLE_COUNT = 500
#: As in the paper, there are no variation edges, and proposals only alter, insert and delete.
_MOVE_PROBABILITIES = (0.6, 1.0, 0.4, 0.0, 0.0)
_REFINE_ITERATIONS = 600
_PHRASE_BEATS, _CADENCE_BEATS = 16, 3
_TONIC, _DOMINANT = 0, 7  # chord ids
_TEMPO, _VELOCITY = 76, 80
_NOISE_SAMPLE_COUNT = 10
_COOLING_SCHEDULE, _PROPOSALS_PER_CELL = np.geomspace(1.5, 0.6, 60), 30
_COMPILED_STEP_COUNT, _PYTHON_STEP_COUNT = 1_000_000, 500


def read_chorales() -> list[Piece]:
    from music21 import corpus

    from descant.corpus.music21_scores import read_quartet

    paths = (Path(str(corpus.getWork(f"bach/{name}.mxl"))) for name in _CHORALES)
    pieces = filter(None, (read_quartet(path, _TEMPO) for path in paths))
    return [replace(piece, graph=analyze_piece(piece, _ROLES)) for piece in pieces]


def evaluate_chorales(output_directory: Path, seed: int) -> dict[str, Any]:
    """Learn the chorales, and measure L1 distances on new samples of the model."""
    rng = np.random.default_rng(seed)
    pieces = read_chorales()
    observed = [
        separate_voices(piece, 0, len(piece.bars.beat_ticks) - 1, False).grid for piece in pieces
    ]
    observed = [grid._replace(lag_indices=0 * grid.lag_indices) for grid in observed]
    trainer = EnergyModelTrainer(
        observed, LearningConfig(move_probabilities=_MOVE_PROBABILITIES), rng
    )
    noise = np.mean(
        [
            EnergyModelTrainer(
                observed, LearningConfig(sampling_iterations=0), rng
            ).sample_histograms()
            for _ in range(_NOISE_SAMPLE_COUNT)
        ],
        axis=0,
    )
    model = trainer.fit_model()
    sampled_histograms = np.mean(
        [trainer.sample_histograms() for _ in range(_FRESH_SAMPLE_COUNT)], axis=0
    )
    feature_distances = dict(
        zip(
            FEATURE_SIZES,
            compute_distances(sampled_histograms, model.histograms).round(3).tolist(),
            strict=True,
        )
    )
    write_atomically(
        output_directory / "learning.png", _plot_learning(trainer, noise, sampled_histograms)
    )
    trainer.refine_model(_REFINE_ITERATIONS)
    chorale = _convert_to_piece(sample_chorale(observed, model, rng), pieces[0])
    write_atomically(output_directory / "chorale.mid", encode_midi(chorale))
    write_atomically(output_directory / "chorale.png", render_piano_roll(chorale))
    return {
        "parameters": BIN_COUNT,
        "iterations": len(trainer.trace),
        "largest_distance": max(feature_distances.values()),
        "largest_gap_in_one_bin": round(
            float(np.abs(sampled_histograms - model.histograms).max()), 3
        ),
        "largest_distance_from_noise": round(
            float(compute_distances(noise, model.histograms).max()), 3
        ),
        "distances_in_order_of_selection": {
            name: feature_distances[name] for name in trainer.selected
        },
        "proposals_a_second": _measure_proposal_rates(observed[0], model, rng),
    }


def _sample_chords(observed: list[SlotGrid], rng: Generator, phrase_count: int) -> list[int]:
    """Sample a chord id per beat from the observed transitions, backwards from each cadence."""
    chord_ids = {
        (bits, chord.root): chord_id
        for chord_id, (bits, chord) in enumerate(
            zip(score_layout.CHORD_BITS, score_layout.CHORDS, strict=False)
        )
    }
    series = [
        [
            chord_ids.get(pair, 0)
            for pair in zip(
                grid.chord_masks[::SLOTS_PER_BEAT].tolist(),
                grid.chord_roots[::SLOTS_PER_BEAT].tolist(),
                strict=True,
            )
        ]
        for grid in observed
    ]
    transitions = [pair for chords in series for pair in pairwise(chords) if pair[0] != pair[1]]
    chords: list[int] = []
    for phrase in range(phrase_count):
        is_full_cadence = (phrase_count - phrase) % 2 == 1
        final, approach = (_TONIC, _DOMINANT) if is_full_cadence else (_DOMINANT, _TONIC)
        reversed_chords = [*[final] * _CADENCE_BEATS, approach]
        while len(reversed_chords) < _PHRASE_BEATS:
            sources = [source for source, target in transitions if target == reversed_chords[-1]]
            reversed_chords += [int(rng.choice(sources or [_TONIC]))] * int(rng.integers(1, 3))
        chords += reversed_chords[:_PHRASE_BEATS][::-1]
    return [_TONIC, *chords[1:]]


def sample_chorale(
    observed: list[SlotGrid], model: EnergyModel, rng: Generator, phrase_count: int = 4
) -> SlotGrid:
    """Sample chords, then notes from the priors under them, then anneal the notes."""
    chords = _sample_chords(observed, rng, phrase_count)
    beats = np.arange(len(chords), dtype=float)
    center_pitches = np.mean([grid.center_pitches for grid in observed], axis=0).round().astype(int)
    sequences = [
        NoteSequence(role, beats, beats + 1, np.full(len(beats), center))
        for role, center in zip(_ROLES, center_pitches, strict=True)
    ]
    structure = build_slot_grid(sequences, np.arange(len(chords)) % 4, np.array(chords)).grid
    grid = sample_top_down(structure._replace(lag_indices=0 * structure.lag_indices), model, rng)
    temperatures = np.ones((*grid.tokens.shape, 2))
    # A cadence is held, so its rhythm is frozen.
    phrase_slots = _PHRASE_BEATS * SLOTS_PER_BEAT
    cadence_slot = phrase_slots - _CADENCE_BEATS * SLOTS_PER_BEAT
    cadence_offsets = np.arange(grid.tokens.shape[1]) % phrase_slots - cadence_slot
    grid.tokens[:, cadence_offsets == 0] = structure.tokens[:, cadence_offsets == 0]
    grid.tokens[:, cadence_offsets > 0] = HOLD
    grid.tokens[:, ::phrase_slots] = structure.tokens[:, ::phrase_slots]
    temperatures[:, (cadence_offsets >= 0) | (cadence_offsets == cadence_offsets[0]), RHYTHM] = 0
    grid = grid.copy_with_tokens(grid.tokens)
    chain = build_chain(grid, model, temperatures, _MOVE_PROBABILITIES)
    for cooling in _COOLING_SCHEDULE:
        run_chain(grid, chain, _PROPOSALS_PER_CELL * len(chain.cells), rng, cooling)
    return grid


def _convert_to_piece(grid: SlotGrid, template: Piece) -> Piece:
    slot_ticks = template.ticks_per_quarter // SLOTS_PER_BEAT
    parts = []
    for part, tokens in zip(template.parts, grid.tokens, strict=True):
        starts = np.flatnonzero(tokens >= 0)
        notes = build_notes(
            starts * slot_ticks,
            np.append(starts[1:], len(tokens)) * slot_ticks,
            tokens[starts],
            _VELOCITY,
        )
        parts.append(replace(part, notes=notes[notes["pitch"] > 0]))
    track_events = [event for event in template.events if event.track]
    events = [
        midi_events.build_tempo_event(round(MICROSECONDS_PER_MINUTE / _TEMPO)),
        midi_events.build_meter_event(Meter()),
        midi_events.build_key_event(Key(0, False)),
        *track_events,
    ]
    piece = Piece(template.ticks_per_quarter, parts, events)
    return replace(piece, graph=analyze_piece(piece, _ROLES))


def _measure_proposal_rates(grid: SlotGrid, model: EnergyModel, rng: Generator) -> dict[str, float]:
    """Measure proposals per second: compiled, compiled on a longer graph, and in plain Python."""

    def measure_compiled_rate(repeat_count: int) -> float:
        sequences = [
            NoteSequence(
                role,
                starts / SLOTS_PER_BEAT,
                starts / SLOTS_PER_BEAT + 1,
                np.tile(tokens, repeat_count)[starts],
            )
            for role, tokens in zip(_ROLES, grid.tokens, strict=True)
            for starts in [np.flatnonzero(np.tile(tokens, repeat_count) > 0)]
        ]
        beats = np.tile(grid.bar_positions[::SLOTS_PER_BEAT] // SLOTS_PER_BEAT, repeat_count)
        long_grid = build_slot_grid(
            sequences, beats, np.tile(grid.chord_roots[::SLOTS_PER_BEAT], repeat_count)
        ).grid
        chain = build_chain(long_grid, model)
        start_time = time.perf_counter()
        run_chain(long_grid, chain, _COMPILED_STEP_COUNT, rng)
        return _COMPILED_STEP_COUNT / (time.perf_counter() - start_time)

    chain = build_chain(grid, model)
    list_grid = SlotGrid(*(array.tolist() for array in grid))
    list_chain = type(chain)(
        *(value.tolist() if isinstance(value, np.ndarray) else value for value in chain)
    )
    uniform_noise = rng.random((_PYTHON_STEP_COUNT, 4)).tolist()
    start_time = time.perf_counter()
    run_steps(list_grid, list_chain, 1.0, uniform_noise, True)
    python_rate = len(uniform_noise) / (time.perf_counter() - start_time)
    return {
        "python": round(python_rate),
        "compiled": round(measure_compiled_rate(1)),
        "compiled_32_times_longer": round(measure_compiled_rate(32)),
    }


def _plot_learning(
    trainer: EnergyModelTrainer, noise: FloatArray, sampled_histograms: FloatArray
) -> bytes:
    """Plot histograms, weights and the learning curve, like the paper's Figure 2."""
    from matplotlib.figure import Figure

    figure = Figure((15, 12), layout="constrained")
    layout = figure.add_gridspec(5, 5)
    model = trainer.model
    occurring = (name for name in trainer.selected if model.get_histogram(name).max() % 1)
    for index, name in enumerate(occurring):
        axes = figure.add_subplot(layout[divmod(index, 5)])
        span = FEATURE_SLICES[name]
        bins = np.arange(FEATURE_SIZES[name])
        axes.bar(bins, model.histograms[span], color="#adb5bd", label="observed")
        axes.plot(bins, noise[span], ":", color="#1c7ed6", label="noise")
        axes.plot(bins, sampled_histograms[span], ".", color="#d9480f", label="synthesized")
        axes.twinx().step(bins, model.weights[span], where="mid", color="#2b8a3e", linewidth=0.7)
        axes.set_title(f"{index + 1}. {name}", fontsize=10)
    figure.axes[0].legend(fontsize=8, title="right axis: weights", title_fontsize=8)
    axes = figure.add_subplot(layout[4, :])
    selected_counts, mean_distances = np.array(trainer.trace).T
    axes.plot(mean_distances, color="#d9480f")
    for step in np.flatnonzero(np.diff(selected_counts, prepend=0)).tolist():
        axes.axvline(step, color="#dee2e6", zorder=0)
    axes.set(xlabel="iteration (a line marks each selection)", ylabel="mean L1 distance")
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=80)
    return buffer.getvalue()
