"""Fuzz every parser and file reader.

A parser may return or raise `DescantError`. Any other exception, or a timeout, is a finding.
"""

import os
import signal
import traceback
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from descant.errors import DescantError
from descant.evaluation.fuzz.mutations import mutate_sample
from descant.evaluation.fuzz.targets import FuzzTarget, build_targets

PARSED, REFUSED = "read", "refused"


class _ParserTimeout(BaseException):
    """Not an `Exception`, so that no parser can catch it."""


def fuzz_parsers(seconds: float = 240, seed: int = 0, only: Collection[str] = ()) -> dict[str, Any]:
    """Share `seconds` of CPU time among the parsers, or those named in `only`.

    The result's `findings` holds the shortest input that caused each fault.
    """
    findings: dict[str, str] = {}
    reports = {}
    with TemporaryDirectory() as temp_directory:
        targets = build_targets(Path(temp_directory))
        if unknown_names := sorted(set(only) - set(targets)):
            raise DescantError(
                f"There is no parser {unknown_names[0]!r}; use {', '.join(targets)}."
            )
        names = list(only or targets)
        seconds_per_weight = seconds / sum(targets[name].time_weight for name in names)
        for name in names:
            target_seconds = seconds_per_weight * targets[name].time_weight
            reports[name], faults = _fuzz_target(targets[name], target_seconds, f"{name} {seed}")
            findings |= {f"{name}: {fault}": test_input for fault, test_input in faults.items()}
    return {"parsers": reports, "findings": findings}


def _fuzz_target(
    target: FuzzTarget, seconds: float, seed: str
) -> tuple[dict[str, float], dict[str, str]]:
    """Return the counts for `target`, and the shortest input that caused each fault."""
    for sample in target.samples:  # loads the parser's models before the clock starts
        target.parse(sample)
    rng = Random(seed)
    outcome_counts = Counter[str]()
    faults: dict[str, str] = {}
    max_cpu_seconds = 0.0
    deadline = _get_cpu_seconds() + seconds
    while (start_time := _get_cpu_seconds()) < deadline:
        test_input = mutate_sample(target.samples, target.max_length, rng)
        outcome = run_target(target, test_input)
        outcome_counts[outcome] += 1
        max_cpu_seconds = max(max_cpu_seconds, _get_cpu_seconds() - start_time)
        if outcome not in (PARSED, REFUSED):
            faults[outcome] = min(repr(test_input), faults.get(outcome, repr(test_input)), key=len)
    report = {
        "inputs": outcome_counts.total(),
        "read": outcome_counts[PARSED],
        "slowest_cpu_seconds": round(max_cpu_seconds, 2),
    }
    return report, faults


def _get_cpu_seconds() -> float:
    """Return the CPU time of this process and of the converters that it has run."""
    return sum(os.times()[:4])


def run_target(target: FuzzTarget, test_input: str | bytes) -> str:
    """Return `PARSED`, `REFUSED`, or the exception's type and its innermost line in Descant."""

    def raise_timeout(*_: object) -> None:
        raise _ParserTimeout

    previous_handler = signal.signal(signal.SIGVTALRM, raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, target.timeout_seconds)
    try:
        target.parse(test_input)
    except DescantError:
        return REFUSED
    except (Exception, _ParserTimeout) as error:
        *_, frame = (
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if "descant" in Path(frame.filename).parts and frame.name != raise_timeout.__name__
        )
        filename = "/".join(Path(frame.filename).parts[-2:])
        return f"{type(error).__name__} at {filename}:{frame.lineno}"
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)
    return PARSED
