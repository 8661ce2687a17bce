import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from typer.testing import CliRunner

from descant.corpus.beat_labels import label_verified_bars, read_training_sources
from descant.evaluation.beats import evaluate_beats
from descant.score.beats.features import FEATURE_COUNT
from descant.score.beats.network import load_weights, run_network
from descant.score.midi import decode_midi
from descant.training.beat_tracker.examples import BeatExamples
from descant.training.beat_tracker.network import BeatNetwork
from descant.training.beat_tracker.trainer import BeatTrainingConfig, fit_beat_network
from descant.ui.cli.train import app as train_app
from tests.helpers.editing_cases import build_no_click_file
from tests.helpers.songs import build_band_song


@pytest.fixture
def asap_directory(tmp_path):
    """Build a collection in ASAP's layout, with enough titles to fill every split."""
    directory = tmp_path / "asap"
    directory.mkdir()
    (directory / "take.mid").write_bytes(build_no_click_file(97, 0.3))
    times = 0.3 + np.arange(64) * 60 / 97
    rows = [f"{time}\t{time}\t{'b' if index % 4 else 'db,4/4'}" for index, time in enumerate(times)]
    (directory / "take_annotations.txt").write_text("\n".join(rows))
    titles = [f"Bach,Prelude {number},take.mid,take.mid" for number in range(6)]
    header = "composer,title,midi_performance,midi_score"
    (directory / "metadata.csv").write_text("\n".join([header, *titles]))
    return tmp_path


def test_numpy_network_matches_the_torch_network():
    network = BeatNetwork(8, 2, 0.0)
    features = torch.rand(2, 100, FEATURE_COUNT)
    weights = {name: value.numpy() for name, value in network.state_dict().items()}
    expected = network(features).detach().numpy()
    assert run_network(features.numpy(), weights) == pytest.approx(expected, abs=1e-4)


def test_bars_are_labelled_only_where_they_carry_the_accents():
    assert len(label_verified_bars(decode_midi(build_band_song()))) == 1
    assert label_verified_bars(decode_midi(build_band_song(late_beats=1))) == []


def test_augmented_examples_keep_their_beats_on_the_onsets(asap_directory):
    examples = iter(BeatExamples(read_training_sources([asap_directory])))
    for _ in range(10):
        features, targets = next(examples)
        onset_strengths = features[:, :8].sum(axis=1)
        assert (
            onset_strengths[targets[:, 0] > 0.5].mean()
            > 5 * onset_strengths[targets[:, 0] < 0.1].mean()
        )


def test_training_saves_weights_that_the_numpy_network_runs(asap_directory):
    checkpoints = []
    config = BeatTrainingConfig(channel_count=8, batch_size=2)
    fit_beat_network(read_training_sources([asap_directory]), config, 0.1, checkpoints.append)
    weights = {name: value.float().numpy() for name, value in checkpoints[-1].items()}
    assert np.isfinite(run_network(np.ones((1, 20, FEATURE_COUNT), np.float32), weights)).all()


def test_evaluation_scores_the_test_pieces(asap_directory):
    report = evaluate_beats([asap_directory])
    assert 0 < report["performances"] < 6
    assert (report["beats"], report["downbeats"]) == (1, 1)


def test_train_command_writes_weights_of_the_shipped_shape(asap_directory):
    for collection in "clean_midi", "openscore_lieder", "nottingham":
        (asap_directory / collection).mkdir()
        (asap_directory / collection / "song.mid").write_bytes(build_band_song())
    output_path = asap_directory / "beats.safetensors"
    arguments = ["beats", str(asap_directory), "-o", str(output_path), "--minutes", "0.01"]
    result = CliRunner().invoke(train_app, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    actual_shapes = {name: value.shape for name, value in load_file(output_path).items()}
    assert actual_shapes == {name: value.shape for name, value in load_weights().items()}
