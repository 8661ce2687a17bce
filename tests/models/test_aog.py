"""MusicAOG: the parse graph, the energy, the samplers and learning."""

import json
import xml.etree.ElementTree as ET
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import descant
from descant.errors import DescantError
from descant.models.aog.features import BIN_COUNT, FEATURE_SIZES, compute_total_energy
from descant.models.aog.learning import EnergyModelTrainer, LearningConfig
from descant.models.aog.model import (
    SHIPPED_DIRECTORY,
    EnergyModel,
    compute_distances,
    list_shipped_styles,
    load_energy_model,
    load_shipped_model,
)
from descant.models.aog.sampler import build_chain, count_bins, run_chain
from descant.models.aog.slot_grid import HOLD, NoteSequence, SlotGrid, build_slot_grid
from descant.models.aog.voice_separation import separate_voices
from descant.score.analysis.parser import ensure_parse_graph
from descant.score.midi import decode_midi
from descant.store.store import Store
from descant.training.styles import learn_style_from_pieces
from tests.helpers.songs import build_band_song, build_meta_message, build_midi_bytes, build_scale


def build_grid_from_midi(data):
    piece = ensure_parse_graph(decode_midi(data))[0]
    return separate_voices(piece, 0, len(piece.bars.beat_ticks) - 1, False).grid


def build_random_model(standard_deviation):
    return EnergyModel(
        np.random.default_rng(0).normal(0, standard_deviation, BIN_COUNT), np.ones(BIN_COUNT), {}
    )


def compute_energy(grid, model):
    return compute_total_energy(
        SlotGrid(*(array.tolist() for array in grid)), model.weights.tolist(), ()
    )


def test_frequencies_match_the_gibbs_distribution_with_insertions_and_deletions():
    """One beat over a held bass: two pitches on the first slot, and those or a hold on the rest."""
    sequences = [
        NoteSequence(role, np.zeros(1), np.ones(1), np.array([pitch]))
        for role, pitch in (("melody", 72), ("bass", 48))
    ]
    grid, model = (
        build_slot_grid(sequences, np.zeros(1, int), np.zeros(1, int)).grid,
        build_random_model(0.25),
    )
    temperatures = np.zeros((2, 4, 2))
    temperatures[0] = 1
    prior = np.zeros((2, 128))
    prior[:, [72, 74]] = 0.8, 0.2  # lopsided, so that a missing Hastings ratio would show
    chain = build_chain(grid, model, temperatures)._replace(pitch_cdf=prior.cumsum(axis=1))
    states = list(product((72, 74), *[(72, 74, HOLD)] * 3))
    expected_weights = np.exp(
        [
            -compute_energy(grid.copy_with_tokens(np.array([state, grid.tokens[1]])), model)
            for state in states
        ]
    )
    state_counts, rng = Counter(), np.random.default_rng(1)
    for _ in range(30_000):
        run_chain(grid, chain, 40, rng)
        state_counts[tuple(grid.tokens[0])] += 1
    assert state_counts.keys() <= set(states)
    assert (
        np.abs(
            np.array([state_counts[state] for state in states]) / state_counts.total()
            - expected_weights / expected_weights.sum()
        ).sum()
        < 0.04
    )


def test_incremental_energies_equal_recomputed_ones():
    grid, model, rng = (
        build_grid_from_midi(build_band_song(late_beats=1)),
        build_random_model(0.3),
        np.random.default_rng(0),
    )
    chain, initial_grid = build_chain(grid, model), grid.copy_with_tokens(grid.tokens)
    for _ in range(3):
        energy_before = compute_energy(grid, model)
        assert energy_before + run_chain(grid, chain, 20_000, rng) == pytest.approx(
            compute_energy(grid, model)
        )
    assert count_bins(grid) @ model.weights == pytest.approx(compute_energy(grid, model))
    assert (grid.start_slots == grid.copy_with_tokens(grid.tokens).start_slots).all()
    assert (grid.lag_indices != initial_grid.lag_indices).any()
    assert ((grid.tokens > 0) & (initial_grid.tokens == HOLD)).any()
    assert ((grid.tokens == HOLD) & (initial_grid.tokens > 0)).any()


def test_learning_selects_every_feature_and_approaches_the_histograms():
    trainer = EnergyModelTrainer(
        [build_grid_from_midi(build_band_song())],
        LearningConfig(iterations=25, sampling_iterations=100),
        np.random.default_rng(0),
    )
    initial_distances = compute_distances(trainer.sample_histograms(), trainer.model.histograms)
    model = trainer.fit_model()
    assert sorted(trainer.selected) == sorted(FEATURE_SIZES)
    assert (
        compute_distances(trainer.sample_histograms(), model.histograms).mean()
        < initial_distances.mean() / 3
    )


def test_shipped_styles_prefer_music_to_scrambled_notes():
    grid = build_grid_from_midi(build_band_song())
    noise = (
        np.random.default_rng(0).integers(-3, 4, grid.tokens.shape)
        * (grid.stream_kinds < 3)[:, None]
    )
    scrambled = grid.copy_with_tokens(np.where(grid.tokens > 0, grid.tokens + noise, grid.tokens))
    assert len(list_shipped_styles()) >= 8
    for style in list_shipped_styles():
        assert load_shipped_model(style).compute_energy_per_note(grid) < load_shipped_model(
            style
        ).compute_energy_per_note(scrambled)


def test_a_style_is_learned_from_three_files_and_used():
    pieces = [decode_midi(build_band_song(seed)) for seed in range(3)]
    with pytest.raises(DescantError, match="at least 3"):
        learn_style_from_pieces(pieces[:2])
    learn_style_from_pieces(pieces).save(path := Store().get_style_path("My Band"))
    assert load_energy_model(path).weights.any()
    result = descant.music_generate(style="my band", bars=4, seed=1, audio=False)
    assert {part["name"] for part in result["parts"]} == {"flute", "piano", "bass", "drums"}
    assert 115 <= result["tempo"] <= 125
    assert descant.music_amend(result["id"], style="my band", temperature=0.3, audio=False)[
        "notes_changed"
    ]
    with pytest.raises(DescantError, match="the styles are my band, "):
        descant.music_generate(style="other")


def export_as_text(tmp_path, data, file_format):
    (tmp_path / "song.mid").write_bytes(data)
    (path,) = descant.music_export(tmp_path / "song.mid", format=file_format)["files"].values()
    return Path(path).read_text()


def test_the_parse_graph_has_every_level_and_relation(tmp_path):
    tree = json.loads(export_as_text(tmp_path, build_band_song(), "json"))
    nodes = tree["nodes"]
    parents = {(node["type"], nodes[node["parent"]]["type"]) for node in nodes[1:]}
    assert parents == {
        ("section", "piece"), ("period", "section"), ("phrase", "period"), ("radical", "phrase"),
        ("bar", "piece"), ("beat", "bar"),
    }  # fmt: skip
    assert all(
        nodes[node["parent"]]["start"] <= node["start"] < nodes[node["parent"]]["end"]
        for node in nodes[1:]
    )
    kinds = Counter(relation["type"] for relation in tree["relations"])
    notes = sum(len(part.notes) for part in decode_midi(build_band_song()).parts)
    assert kinds["synchronisation"] == notes == sum(node["type"] == "radical" for node in nodes)
    assert kinds.keys() == {"succession", "variation", "diad", "synchronisation"}
    diad = next(relation for relation in tree["relations"] if relation["type"] == "diad")
    assert nodes[diad["to"]]["pitch"] - nodes[diad["from"]]["pitch"] == diad["interval"]


def test_svg_escapes_track_names(tmp_path):
    picture = ET.fromstring(
        export_as_text(
            tmp_path,
            build_midi_bytes(build_meta_message("track_name", name="<b>&") + build_scale()),
            "svg",
        )
    )
    assert "<b>&" in [element.text for element in picture]


def test_style_file_of_the_release_sets_every_prior():
    saved = json.loads((SHIPPED_DIRECTORY / "pop.json").read_text())
    saved["about"] = {
        "mode": "minor", "meter": "3/4", "feel": "swing", "lineup": ["oboe", "harp"],
        "tempo": [90.0, 94.0],
    }  # fmt: skip
    path = Store().get_style_path("old")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(saved))
    result = descant.music_generate(style="old", bars=2, seed=1, audio=False)
    assert (result["key"].split()[1], result["meter"]) == ("minor", "3/4")
    assert [part["name"] for part in result["parts"]] == ["oboe", "harp"]
    assert 90 <= result["tempo"] <= 94
