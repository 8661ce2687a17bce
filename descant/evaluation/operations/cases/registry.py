"""The builder of each operation's case, by the operation's name."""

from collections.abc import Callable
from types import ModuleType

from descant.evaluation.operations.cases import (
    composed,
    expression,
    harmony,
    notes,
    rhythm,
    structure,
)
from descant.evaluation.operations.trial import OperationCase, Trial

type CaseBuilder = Callable[[Trial], OperationCase]


def _collect_builders(*modules: ModuleType) -> dict[str, CaseBuilder]:
    """Collect each function `build_OP` of `modules`, keyed by OP."""
    return {
        name.removeprefix("build_"): function
        for module in modules
        for name, function in vars(module).items()
        if name.startswith("build_")
    }


EXACT_CASES = _collect_builders(notes, harmony, rhythm, structure, expression)
#: These are much slower.
COMPOSED_CASES = _collect_builders(composed)
