"""Training the planner and the composer: learning, resuming, and several processes."""

import json
import os
import pickle
import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import descant
from descant.corpus.build import build_corpus
from descant.corpus.shards import read_split
from descant.corpus.songs import find_songs
from descant.errors import DescantError
from descant.evaluation.ngram_baseline import compare_with_ngram
from descant.models.composer.network import Composer
from descant.models.nn.config import TransformerConfig
from descant.models.planner.network import Planner
from descant.models.tags import TAGS
from descant.training import planner_dataset
from descant.training.composer_dataset import ComposerDataset
from descant.training.loop import TrainingConfig, build_optimizers
from descant.training.melody_classifier import train_melody_classifier
from descant.training.networks import train_network
from descant.training.resume_state import INITIAL_PROGRESS, restore_state, save_state
from tests.helpers.corpus import write_midi_collection
from tests.helpers.postgres import find_free_port

TINY = TransformerConfig(layer_count=1, width=64, head_count=1, window_size=48)
ONE_STEP_MINUTES = 1e-6


@pytest.fixture(scope="module")
def midi_directory(tmp_path_factory):
    return write_midi_collection(tmp_path_factory.mktemp("midi"))


@pytest.fixture(scope="module")
def corpus(midi_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("corpus")
    build_corpus([midi_directory], directory)
    return directory


def train_briefly(name, corpus, directory, minutes=ONE_STEP_MINUTES, start=TINY, **options):
    options = {"worker_count": 0, "learning_rate": 0.01} | options
    return train_network(name, corpus, TrainingConfig(directory, minutes, **options), start, 192)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["composer", "planner"])
def test_training_learns_resumes_and_makes_a_usable_model(corpus, tmp_path, name):
    first = train_briefly(name, corpus, tmp_path)
    assert first["steps"] == 1
    # Its budget is spent, so this only reloads, and validates without dropout.
    assert train_briefly(name, corpus, tmp_path) == pytest.approx(first)
    later = train_briefly(name, corpus, tmp_path, first["seconds"] / 60 + 0.05, worker_count=1)
    assert later["steps"] > 1
    assert later["validation_loss"] < first["validation_loss"]
    assert ("validation_loss_melody" in later) == (name == "composer")
    piece = descant.music_generate(bars=4, instruments="flute", model=str(tmp_path), audio=False)
    assert piece["bars"] == 4


def test_dropout_changes_the_gradients(corpus, tmp_path):
    for dropout in (0.0, 0.5):
        train_briefly("planner", corpus, tmp_path / str(dropout), dropout=dropout)
    first, second = (load_file(path) for path in tmp_path.glob("*/planner.resume"))
    assert not torch.equal(first["readout.weight"], second["readout.weight"])


def test_resuming_restores_the_optimizers(corpus, tmp_path):
    train_briefly("planner", corpus, tmp_path)
    network, path = Planner(TINY, TAGS), tmp_path / "planner.resume"
    muon, adam = build_optimizers(network, TrainingConfig(tmp_path, 1))
    assert restore_state(path.read_bytes(), path, network, [muon, adam])["steps"] == 1
    assert any(state["momentum_buffer"].any() for state in muon.state.values())
    assert {float(state["step"]) for state in adam.state.values()} == {1}
    assert len(muon.state) + len(adam.state) == len(list(network.parameters()))
    with pytest.raises(DescantError, match="another shape"):
        train_briefly("planner", corpus, tmp_path, start=TransformerConfig(2, 64, 1, 48))


class UnpicklingMarker:
    """Creates a directory if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("name", ["planner.resume", "planner.safetensors", "train-000.npz"])
def test_pickle_is_refused_without_being_loaded(corpus, tmp_path, name):
    marker = UnpicklingMarker(tmp_path / "unpickled")
    (tmp_path / name).write_bytes(pickle.dumps(marker))
    with pytest.raises(DescantError, match=f"{name} is not a"):
        if name.endswith(".npz"):
            np.savez(tmp_path / name, vocabulary=np.array([marker]))
            read_split(tmp_path, "train")
        else:
            start = TINY if name.endswith(".resume") else tmp_path
            train_briefly("planner", corpus, tmp_path, start=start)
    assert not marker.path.exists()


def test_no_source_file_unpickles():
    pattern = r"\b(pickle\.load|torch\.load|joblib|allow_pickle=True|shelve)\b"
    for path in Path(descant.__file__).parent.rglob("*.py"):
        assert not re.search(pattern, path.read_text()), path


TWO_PROCESS_SCRIPT = """
import os, sys
from pathlib import Path
from safetensors.torch import save_file
from descant.models.nn.config import TransformerConfig
from descant.training import loop, networks

corpus, directory = map(Path, sys.argv[1:])
rank = os.environ["RANK"]

def run_and_save(network, *arguments):
    progress = loop.run_training(network, *arguments)
    save_file(network.state_dict(), directory / f"weights-{rank}")
    return progress

networks.run_training = run_and_save
# Only the main process's directory has the checkpoint, as on machines that share no disk.
config = loop.TrainingConfig(directory / rank, 0.05, "cpu", worker_count=0, learning_rate=0.01)
networks.train_network("planner", corpus, config, TransformerConfig(1, 64, 1, 48), 192)
assert not {"pydantic", "sqlalchemy", "typer", "pretty_midi"} & set(sys.modules)
"""


def run_torchrun(*arguments):
    port = find_free_port()
    addresses = "--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"
    launcher = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    return subprocess.check_output(
        [*launcher, *addresses, *arguments], env=environment, timeout=600
    )


@pytest.mark.slow
def test_two_processes_resume_from_the_main_one_and_keep_equal_weights(corpus, tmp_path):
    events_per_step = train_briefly("planner", corpus, tmp_path / "single")["events"]
    path, network = tmp_path / "0" / "planner.resume", Planner(TINY, TAGS)
    optimizers = build_optimizers(network, TrainingConfig(tmp_path, 1))
    save_state(path, network, optimizers, INITIAL_PROGRESS | {"steps": 7})
    (tmp_path / "run.py").write_text(TWO_PROCESS_SCRIPT)
    run_torchrun(tmp_path / "run.py", corpus, tmp_path)
    main_weights, other_weights = (load_file(tmp_path / f"weights-{rank}") for rank in "01")
    assert all(torch.equal(main_weights[name], other_weights[name]) for name in main_weights)
    assert not torch.equal(main_weights["readout.weight"], network.readout.weight)
    progress = restore_state(path.read_bytes(), path, network, optimizers)
    assert progress["steps"] > 7
    assert progress["events"] / (progress["steps"] - 7) > 1.5 * events_per_step
    assert not (tmp_path / "1").exists()


@pytest.mark.slow
def test_command_reports_once_under_torchrun(corpus, tmp_path):
    command = "--no-python", Path(sys.executable).with_name("descant")
    options = "--layers=1", "--width=64", "--batch=192", "--minutes=0.02", "--workers=0", "--json"
    output = run_torchrun(*command, "train", "composer", corpus, "-o", tmp_path, *options)
    assert json.loads(output)["steps"] >= 1
    assert descant.music_generate(bars=2, model=str(tmp_path), audio=False)["bars"] == 2


@pytest.mark.parametrize("network_class", [Composer, Planner])
def test_taste_projection_gets_a_gradient(corpus, network_class):
    scores, rng = read_split(corpus, "train"), np.random.default_rng(0)
    if network_class is Composer:
        batches = ComposerDataset(scores).sample_batches(rng, 48, 192)
    else:
        batches = planner_dataset.sample_batches(scores, rng, 48, 192)
    network = network_class(TINY, TAGS)
    optimizer = torch.optim.SGD(network.parameters(), 0.1)
    for batch in islice(batches, 3):
        network.compute_losses(*map(torch.from_numpy, batch)).mean().backward()
        optimizer.step()
    assert network.conditioning.taste.weight.abs().max() > 0


def test_melody_classifier_trains_on_named_tracks(midi_directory, tmp_path):
    songs = [song for song in find_songs([midi_directory]) if "jazz" in song.path.parts]
    assert train_melody_classifier(songs, tmp_path / "melody.safetensors") == 2


def test_composer_is_scored_by_head_and_role_beside_the_ngram(corpus):
    report = compare_with_ngram(corpus, "default", train_batch_count=2, test_batch_count=1)
    assert report["composer"].keys() == report["ngram"].keys()
    assert 0 < report["ngram"]["total"] < 10
    role_losses = report["composer_by_role"].values()
    assert 0 < min(role_losses) < report["composer"]["total"] < max(role_losses) < 10
