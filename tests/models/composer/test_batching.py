"""The batches that requests share."""

import io
import os
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import soundfile

import descant
from descant.evaluation.music.copying import MelodyIndex
from descant.models.composer import batching
from descant.models.composer.batch_state import BatchState
from descant.models.composer.copy_screen import is_corpus_copy, save_hashes
from descant.models.composer.event_encoder import END, EventEncoder
from descant.models.loading import load_model
from descant.progress import Cancelled, Watcher, watched_by
from tests.helpers.corpus import encode_segment, load_shipped_checkpoint, quantize_midi


def generate_midi(seed, **arguments):
    arguments = {"text": "a pop song", "bars": 8, "audio": False} | arguments
    return Path(descant.music_generate(seed=seed, **arguments)["files"]["midi"]).read_bytes()


def test_piece_is_independent_of_its_batch():
    expected = [generate_midi(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(generate_midi, range(4))) == expected


def test_piece_is_the_same_in_another_process_which_imports_no_torch():
    script = (
        "import sys, descant;"
        "piece = descant.music_generate('a pop song', bars=8, seed=5, audio=False)"
        "; assert 'torch' not in sys.modules; print(piece['files']['midi'])"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    path = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert Path(path.strip()).read_bytes() == generate_midi(5)


def test_cancelled_request_leaves_the_batch_and_stores_nothing(home):
    watcher = Watcher(lambda fraction, _: fraction > 0 and watcher.cancelled.set())
    with watched_by(watcher), pytest.raises(Cancelled):
        generate_midi(0, bars=200)
    for thread in threading.enumerate():
        if thread.name == "composer":
            thread.join()
    assert not (home / "descant.sqlite").exists()
    assert all(worker.candidate_count == 0 for worker in load_model().composer._workers)


def test_exception_in_a_step_reaches_its_request_but_not_the_next(monkeypatch):
    expected = generate_midi(1, bars=4)
    with monkeypatch.context() as patch:
        patch.setattr(EventEncoder, "compute_features", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            generate_midi(1, bars=4)
    assert generate_midi(1, bars=4) == expected


def test_long_job_queues_no_more_than_the_batches_hold(monkeypatch):
    decoder, queue_lengths = load_model().composer, []
    enqueue_request = batching._BatchWorker.enqueue_request

    def enqueue_and_count(worker, request):
        queue_lengths.append(sum(len(other._queue) for other in decoder._workers))
        enqueue_request(worker, request)

    monkeypatch.setattr(batching._BatchWorker, "enqueue_request", enqueue_and_count)
    monkeypatch.setattr(decoder.backend, "worker_count", 1)
    monkeypatch.setattr(decoder.backend, "max_batch_size", 12)
    # With a primer, the composer writes every part.
    primer = descant.music_generate("a pop song", bars=4, seed=0, audio=False)["id"]
    generate_midi(0, text="", primer=primer, bars=16)
    assert len(queue_lengths) > 3
    assert max(queue_lengths) < 12


def capture_requests(monkeypatch, **arguments):
    """Return the requests that a piece was decoded from."""
    requests, enqueue_request = [], batching._BatchWorker.enqueue_request
    with monkeypatch.context() as patch:
        patch.setattr(
            batching._BatchWorker,
            "enqueue_request",
            lambda worker, request: (requests.append(request), enqueue_request(worker, request)),
        )
        generate_midi(0, **arguments)
    return requests


def test_job_with_the_fewest_rows_is_admitted_first(monkeypatch):
    request = capture_requests(monkeypatch, bars=4)[0]
    worker = batching._BatchWorker(load_model().composer.backend)
    worker._queue = [
        replace(request, candidates=request.candidates[:1] * 16, is_active=True, job_id=job_id)
        for job_id in (1, 1, 1, 2)
    ]
    worker._admit_requests()
    assert Counter(row.request.job_id for row in worker._rows) == {1: 16, 2: 16}


def test_batch_grows_for_a_longer_segment(monkeypatch):
    expected = generate_midi(3, bars=24)
    monkeypatch.setattr(batching, "_MIN_MEASURE_CAPACITY", 1)
    for worker in load_model().composer._workers:
        monkeypatch.setattr(worker, "_state", None)
    assert generate_midi(3, bars=24) == expected


def test_decoding_features_are_the_training_features_of_the_sampled_notes(monkeypatch):
    backend, steps = load_model().composer.backend, []
    request = next(
        request
        for request in capture_requests(monkeypatch, bars=32)
        if request.prompt is not None and (request.candidates[0].segment.reference < 0).all()
    )
    run = backend.run
    monkeypatch.setattr(
        backend, "run", lambda *arguments: steps.append(arguments[:2]) or run(*arguments)
    )
    candidate = request.candidates[0]
    request = batching.DecodeRequest([candidate], request.tags, request.taste)
    with load_model().composer.submit_request(request):
        request.future.result()
    notes = np.concatenate([candidate.segment.voice.notes, candidate.notes])
    voice = replace(candidate.segment.voice, notes=notes[notes[:, 0].argsort(kind="stable")])
    features, events = encode_segment(replace(candidate.segment, voice=voice))
    features, actions = features[len(request.prompt) :], events[len(request.prompt) :, 0]
    # Training encodes any measure that is like a source as a repeat; decoding need not.
    expected = features[(actions < END) & ((actions > END).cumsum() == 0)]
    actual = [inputs[0][0] for method, inputs in steps if method == "next_note"]
    assert len(expected) > 4
    assert np.array_equal(actual[: len(expected)], expected)


def test_step_reads_no_value_on_the_host(monkeypatch):
    """Torch's meta device has shapes but no values, which is all that a GPU capture may use."""
    import torch

    from descant.models.backends.torch_backend import TorchBackend
    from descant.models.networks import build_network

    prepared = capture_requests(monkeypatch, bars=4)[0].prepared
    network = build_network("composer", load_shipped_checkpoint("composer"))
    backend = TorchBackend(network, torch.device("meta"))
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    state = BatchState(backend, 8, prepared.encoding.tables)
    state._decode_step(torch.zeros(backend.max_batch_size, 5, device="meta"))
    assert state._counters.is_meta


def test_melody_that_is_in_the_corpus_is_sampled_again(monkeypatch, tmp_path):
    melodies, hashes_path = [], tmp_path / "hashes"
    arguments = {"text": "a folk song", "bars": 16}
    monkeypatch.setattr(batching, "is_corpus_copy", lambda notes: melodies.append(notes))
    original = generate_midi(2, **arguments)
    assert save_hashes(hashes_path, melodies) > 0
    monkeypatch.setattr(
        batching, "is_corpus_copy", partial(is_corpus_copy, hashes_path=hashes_path)
    )
    screened = generate_midi(2, **arguments)
    assert screened == generate_midi(2, **arguments)
    index = MelodyIndex([quantize_midi(original)])
    assert index.find_longest_match(quantize_midi(original)) >= 8
    assert index.find_longest_match(quantize_midi(screened)) < 4


@pytest.mark.slow
def test_opening_audio_arrives_early_and_does_not_change_the_piece(monkeypatch):
    # The opening balances its parts on the notes so far, which would blur the comparison.
    monkeypatch.setattr("descant.score.audio.mix.compute_volume_trims", lambda *_: {})
    reports, arguments = [], {"text": "a folk song", "seconds": 70, "bars": None}
    with watched_by(Watcher(lambda fraction, _: reports.append(fraction), reports.append)):
        files = descant.music_generate(seed=0, **arguments)["files"]
    (index,) = (index for index, report in enumerate(reports) if isinstance(report, bytes))
    opening = soundfile.read(io.BytesIO(reports.pop(index)))[0]
    expected = soundfile.read(files["audio"], len(opening))[0]
    assert reports == sorted(reports)
    assert reports[index] < 0.4
    assert np.corrcoef(opening.ravel(), expected.ravel())[0, 1] > 0.99
    assert 0.6 < opening.std() / expected.std() < 1.6
    assert Path(files["midi"]).read_bytes() == generate_midi(0, **arguments)
