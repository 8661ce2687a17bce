"""Each operation, with seeded random scopes: its postcondition holds and nothing else changes."""

from shutil import which

import numpy as np
import pytest

from descant.evaluation.operations.cases.registry import COMPOSED_CASES, EXACT_CASES
from descant.evaluation.operations.rendering import render_samples
from descant.evaluation.operations.sweep import evaluate_operations, run_case, sample_stored_trial
from descant.score.edits.operations import OPERATION_TYPES
from descant.score.midi import decode_midi
from descant.store.store import Store
from descant.tools import music_generate
from descant.tools.base import Caller
from descant.tools.piece_loader import save_imported_piece
from tests.helpers.amending import write_file
from tests.helpers.editing_cases import build_sequenced_file
from tests.helpers.songs import build_midi_bytes, build_note, build_program_change

#: Operations that rightly change nothing in some scopes, such as one with no bends.
MAY_BE_REFUSED = {"remove_bends", "trim_silence", "copy", "reverse_notes", "set_pattern"}


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    return Caller(store=Store(tmp_path_factory.mktemp("store")))


@pytest.fixture(scope="module", params=["generated", "sequenced"])
def piece_name(request, caller):
    if request.param == "generated":
        arguments = {"text": "pop rock", "bars": 16, "seed": 3, "audio": False}
        return music_generate.run(arguments, caller)["id"] + "@1"
    piece = decode_midi(build_sequenced_file())
    return save_imported_piece(piece, "piece.mid", caller.owner, caller.store).piece_id + "@1"


@pytest.mark.parametrize("op", EXACT_CASES | COMPOSED_CASES)
def test_operation_meets_its_postcondition_and_changes_nothing_else(piece_name, caller, op):
    for seed in range(1 if op in COMPOSED_CASES else 3):
        trial = sample_stored_trial(piece_name, caller, np.random.default_rng([seed, *op.encode()]))
        case = (EXACT_CASES | COMPOSED_CASES)[op](trial)
        verdict = run_case(piece_name, trial, case, caller)
        is_no_op = op in MAY_BE_REFUSED and verdict.detail.startswith("Nothing would change")
        assert verdict.status == "passed" or is_no_op, (case.operation, verdict)


def test_every_type_of_operation_has_a_case():
    covered_types = {OPERATION_TYPES[op] for op in EXACT_CASES | COMPOSED_CASES}
    assert set(OPERATION_TYPES.values()) == covered_types


def test_sweep_counts_its_verdicts(tmp_path):
    path = write_file(tmp_path, build_sequenced_file())
    (tmp_path / "empty.mid").touch()
    result = evaluate_operations([path, tmp_path / "empty.mid"], 1, 0, 0)
    assert (result["passed"], result["problems"]) == (1, [])


@pytest.mark.skipif(not which("fluidsynth"), reason="needs the fluidsynth command")
def test_rendering_stops_although_a_note_is_never_released(tmp_path):
    data = build_midi_bytes(build_program_change(19) + build_note(0, 480, 60)[:1])
    samples = render_samples(data, 3, tmp_path)
    assert len(samples) <= 3 * 8000 and np.abs(samples).max() > 0.001
