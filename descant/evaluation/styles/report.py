"""Run each style's check on new pieces, and on the other styles' pieces as a control."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from descant.evaluation.styles.bars import PieceBars
from descant.evaluation.styles.checks import CHECKS
from descant.score.midi import decode_midi
from descant.store.store import Store
from descant.tools.base import Caller
from descant.tools.generate.tool import music_generate
from descant.utils.progress_bar import track_progress

REQUEST_TEMPLATES = ("{}", "some {} music", "write me a {} piece", "{}, about 90 seconds")
MAX_SEED = 1 << 30


def evaluate_styles(model: str, piece_count: int, seed: int) -> dict[str, Any]:
    """Measure the share of `piece_count` pieces per style that have the style's pattern.

    `in_other_styles` is the share of the other styles' pieces that pass the same check.
    """
    rng = np.random.default_rng(seed)
    requests = [(style, index) for style in CHECKS for index in range(piece_count)]
    passed = []
    with TemporaryDirectory() as home:
        caller = Caller(store=Store(Path(home)))
        for style, index in track_progress(requests, "Composing", len(requests)):
            text = REQUEST_TEMPLATES[index % len(REQUEST_TEMPLATES)].format(style)
            arguments = {"text": text, "seed": int(rng.integers(MAX_SEED)), "model": model}
            result = music_generate.run(arguments | {"audio": False}, caller)
            piece = PieceBars(decode_midi(Path(result["files"]["midi"]).read_bytes()))
            passed.append([check(piece) for check in CHECKS.values()])
    shares = np.reshape(passed, (len(CHECKS), piece_count, len(CHECKS))).mean(axis=1)
    return {
        "pieces": len(requests),
        "with_pattern": round(float(shares.diagonal().mean()), 3),
        "in_other_styles": round(float(shares[~np.eye(len(CHECKS), dtype=bool)].mean()), 3),
        "styles": dict(zip(CHECKS, shares.diagonal().round(2).tolist(), strict=True)),
    }
