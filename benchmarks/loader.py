"""The composer's training loader, on one core."""

import os
import time
from pathlib import Path

import numpy as np

from benchmarks.measure import Rows
from descant.corpus.shards import read_split
from descant.models.nn.config import DEFAULT_CONFIGS
from descant.training.composer_dataset import ComposerDataset

_BATCH_EVENTS = 4608
#: The first events fill the cache of taste embeddings.
_WARM_UP_EVENTS, _MEASURED_EVENTS = 1_000_000, 500_000


def measure_loader() -> Rows:
    """Measure the augmented batches of the validation songs in the corpus `BENCHMARK_CORPUS`."""
    label = "Events a second of CPU time"
    if not (corpus_directory := os.environ.get("BENCHMARK_CORPUS")):
        yield label, "not measured", "BENCHMARK_CORPUS names no corpus"
        return
    scores = read_split(Path(corpus_directory), "validation")
    batches = ComposerDataset(scores).sample_batches(
        np.random.default_rng(0), DEFAULT_CONFIGS["composer"].window_size, _BATCH_EVENTS
    )
    for phase, min_event_count in (("cold", _WARM_UP_EVENTS), ("warm", _MEASURED_EVENTS)):
        start_time, event_count = time.process_time(), 0
        while event_count < min_event_count:
            event_count += next(batches).event_count
        rate = event_count / (time.process_time() - start_time)
        yield f"{label}, {phase}", f"{rate:,.0f}", f"{event_count:,} events of {len(scores)} songs"
