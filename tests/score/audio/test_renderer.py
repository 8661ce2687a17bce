import threading
from collections import OrderedDict

import numpy as np
import pytest

from descant import Caller, music_generate
from descant.progress import Cancelled, Watcher, watched_by
from descant.score.audio import renderer
from descant.score.audio.chunks import AudioChunk
from descant.score.audio.renderer import ChunkRenderer
from descant.score.audio.synths import get_synth_name, synthesize
from tests.helpers.audio import build_piece, render_piece
from tests.helpers.songs import TICKS_PER_QUARTER, build_note


@pytest.fixture
def synthesized(monkeypatch):
    """Empty the memory cache, and record the arguments of each call to the synthesizer."""
    calls = []

    def record_call(*arguments):
        calls.append(arguments)
        return synthesize(*arguments)

    monkeypatch.setattr(renderer, "_memory_cache", OrderedDict())
    monkeypatch.setattr(renderer, "synthesize", record_call)
    return calls


def build_three_chunk_piece(last_pitch):
    messages = build_note(60 * TICKS_PER_QUARTER, 400, last_pitch)
    for beat in range(0, 60, 4):
        messages += build_note(beat * TICKS_PER_QUARTER, 400, 50 + beat % 23)
    return build_piece(messages)


def test_edit_renders_only_the_changed_chunk(synthesized):
    render_piece(build_three_chunk_piece(60))
    render_piece(build_three_chunk_piece(72))

    assert len(synthesized) == 3 + 1


def test_new_process_reuses_chunks_on_disk_and_replaces_a_truncated_one(synthesized, tmp_path):
    piece = build_three_chunk_piece(60)
    expected = render_piece(piece, cache_prefix=tmp_path / "piece")
    path = next(tmp_path.glob("*.npz"))
    path.write_bytes(path.read_bytes()[:1000])
    renderer._memory_cache.clear()

    actual = render_piece(piece, cache_prefix=tmp_path / "piece")

    assert len(synthesized) == 3 + 1
    assert np.array_equal(actual, expected)


def test_deleting_a_piece_deletes_its_cached_chunks(home):
    piece = music_generate(instruments="piano", bars=2, seed=1)
    assert list(home.rglob("*.npz"))

    caller = Caller()
    caller.store.delete_piece(piece["id"], caller.owner)

    assert not list(home.rglob("*.npz"))


def test_cancellation_stops_a_chunk_that_is_being_rendered():
    if get_synth_name() != "fluidsynth":
        pytest.skip("only FluidSynth stops within a chunk")
    messages = tuple((float(second), bytes([0x90, 40 + second, 77])) for second in range(12))
    thread_names = []

    def cancel_at_third_checkpoint():
        thread_names.append(threading.current_thread().name)
        if len(thread_names) == 3:
            watcher.cancelled.set()

    watcher = Watcher(on_checkpoint=cancel_at_third_checkpoint)
    with watched_by(watcher), pytest.raises(Cancelled):
        list(ChunkRenderer().render_all([AudioChunk((messages,), 15.0)]))
    assert [name.partition("_")[0] for name in thread_names] == ["renderer"] * 3
