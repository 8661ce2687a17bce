"""Random operations on random MIDI files: postconditions, and the state and sound outside scope."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.random import Generator

from descant.errors import DescantError
from descant.evaluation.operations.cases.registry import COMPOSED_CASES, EXACT_CASES
from descant.evaluation.operations.playback import MIDO_ERRORS, read_playback
from descant.evaluation.operations.rendering import (
    MAX_DIFFERENCE_DECIBELS,
    BarDifference,
    measure_difference,
)
from descant.evaluation.operations.trial import OperationCase, Trial, find_violation, sample_trial
from descant.score.midi import decode_midi
from descant.store.store import Store
from descant.tools.amend.edit_state import PostconditionError
from descant.tools.amend.tool import music_amend
from descant.tools.base import Caller
from descant.tools.piece_loader import load_piece, save_imported_piece
from descant.utils.progress_bar import track_progress

_CASES = EXACT_CASES | COMPOSED_CASES


@dataclass(frozen=True)
class Verdict:
    """`status` is "passed", "refused", "failed its own check", or the kind of violation."""

    status: str
    operation: dict[str, Any]
    detail: str = ""
    difference: BarDifference | None = None


def run_case(
    name: str,
    trial: Trial,
    case: OperationCase,
    caller: Caller,
    render_directory: Path | None = None,
    original_data: bytes = b"",
) -> Verdict:
    """Apply `case` to the stored piece `name`, and check the MIDI file that results.

    With a `render_directory`, its sound is compared with that of the file `original_data`.
    """
    arguments = {"piece": name, "operations": [case.operation], "seed": 0, "audio": False}
    try:
        result = music_amend.run(arguments, caller)
    except PostconditionError as error:
        return Verdict("failed its own check", case.operation, str(error))
    except DescantError as error:
        return Verdict("refused", case.operation, str(error))
    data = Path(result["files"]["midi"]).read_bytes()
    if violation := find_violation(trial, case, read_playback(data), result):
        return Verdict(violation, case.operation)
    if not render_directory:
        return Verdict("passed", case.operation)
    difference = measure_difference(trial, case, original_data, data, render_directory)
    is_audible = difference is not None and difference.decibels > MAX_DIFFERENCE_DECIBELS
    return Verdict("audio" if is_audible else "passed", case.operation, difference=difference)


def sample_stored_trial(name: str, caller: Caller, rng: Generator) -> Trial | None:
    loaded = load_piece(name, caller)
    return sample_trial(loaded.piece, read_playback(loaded.midi), rng)


def evaluate_operations(
    paths: Sequence[Path], file_count: int, render_count: int, seed: int
) -> dict[str, Any]:
    """Apply one operation to each of `file_count` random files, each operation in turn.

    Further files are edited until `render_count` have had bars to compare when rendered.
    """
    sorted_paths = sorted(paths)
    op_names = list(_CASES)
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    problems = []
    differences: list[BarDifference] = []
    edited_count = 0
    path_indices = np.random.default_rng(seed).permutation(len(paths)).tolist()
    with TemporaryDirectory() as home:
        caller = Caller(store=Store(Path(home)))
        for path_index in track_progress(path_indices, "Editing", max(file_count, render_count)):
            path, op = sorted_paths[path_index], op_names[edited_count % len(op_names)]
            render_directory = Path(home) if len(differences) < render_count else None
            rng = np.random.default_rng([seed, path_index])
            if not (verdict := check_file(path, op, rng, caller, render_directory)):
                continue
            edited_count += 1
            counts[op][verdict.status] += 1
            if verdict.difference:
                differences.append(verdict.difference)
            if verdict.status != "passed":
                problems.append({"file": str(path), **vars(verdict)})
            if edited_count >= file_count and len(differences) >= render_count:
                break
        else:
            raise DescantError(
                f"Only {edited_count} of the MIDI files can be edited, and {len(differences)} were "
                f"rendered; count is {file_count} and render is {render_count}."
            )
    decibels = [difference.decibels for difference in differences] or [0]
    return {
        "files": edited_count,
        **sum(counts.values(), Counter()),
        "rendered": len(differences),
        "compared_bars": sum(difference.bar_count for difference in differences),
        "median_difference_decibels": round(float(np.median(decibels)), 3),
        "by_operation": {op: dict(statuses) for op, statuses in counts.items()},
        "problems": problems,
    }


def check_file(
    path: Path, op: str, rng: Generator, caller: Caller, render_directory: Path | None
) -> Verdict | None:
    """Apply `op` to a random scope of the file at `path`; None if either reader rejects it."""
    data = path.read_bytes()
    try:
        version = save_imported_piece(decode_midi(data), path.name, caller.owner, caller.store)
        name = f"{version.piece_id}@1"
        trial = sample_stored_trial(name, caller, rng)
    except (DescantError, *MIDO_ERRORS):
        return None
    if trial is None:
        return None
    return run_case(name, trial, _CASES[op](trial), caller, render_directory, data)
