"""`descant generate --batch`."""

import json
import re
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import typer

from descant.errors import DescantError
from descant.progress import Cancelled, Watcher, watched_by
from descant.tools.base import Result
from descant.ui.cli.output import format_unmet, print_result, replace_control_characters
from descant.utils.tabular import decode_text

type GenerateFunction = Callable[[dict[str, Any], Path], Result]

#: Concurrent requests share the composer's decoding steps.
_CONCURRENT_REQUESTS = 4
_LENGTH_ARGUMENTS = ("seconds", "bars")


def generate_batch(
    batch_path: Path,
    output_directory: Path | None,
    defaults: dict[str, Any],
    generate: GenerateFunction,
    as_json: bool,
) -> None:
    """Generate a piece for each line. A bad line is reported, and Ctrl-C keeps finished pieces."""
    if output_directory is None:
        raise DescantError("Name the output directory for the batch with -o.")
    lines = _read_lines(batch_path)
    watcher = Watcher()

    def generate_line(file_number: int, line_number: int) -> Result:
        try:
            with watched_by(watcher):
                arguments = _merge_with_defaults(defaults, lines[line_number])
                result = generate(arguments, output_directory / f"{file_number:04}.mid")
        except DescantError as error:
            if not isinstance(error, Cancelled):
                _write_status(f"Line {line_number}: {error}")
            return {"line": line_number, "error": str(error)}
        status = " ".join([result["files"]["midi"], *result["notices"]])
        _write_status(" ".join([status, *format_unmet(result.get("unmet", ()), status)]))
        return result

    with ThreadPoolExecutor(_CONCURRENT_REQUESTS) as pool:
        futures = {
            line_number: pool.submit(generate_line, file_number, line_number)
            for file_number, line_number in enumerate(lines, 1)
        }
        try:
            for future in futures.values():
                future.result()
        except KeyboardInterrupt:
            _write_status("Stopping.")
        finally:
            watcher.cancelled.set()
            pool.shutdown(cancel_futures=True)
    results = [
        {"line": line_number, "error": "Stopped."} if future.cancelled() else future.result()
        for line_number, future in futures.items()
    ]
    success_count = sum("error" not in result for result in results)
    summary = f"Wrote {success_count} of {len(results)} pieces to {output_directory}."
    print_result(results, as_json, summary)
    raise typer.Exit(0 if success_count == len(results) else 1)


def _write_status(line: str) -> None:
    """Use one write, so that the lines of different threads do not interleave."""
    sys.stderr.write(f"{replace_control_characters(line)}\n")


def _read_lines(batch_path: Path) -> dict[int, str]:
    """Return the non-blank lines by line number."""
    try:
        text = decode_text(batch_path.read_bytes())
    except (OSError, DescantError) as error:
        cause = getattr(error, "strerror", error)
        raise DescantError(f"Cannot read {batch_path}: {cause}.") from None
    numbered_lines = enumerate(re.split("\r\n?|\n", text), 1)
    if lines := {number: line for number, line in numbered_lines if line.strip()}:
        return lines
    raise DescantError(f"{batch_path} holds no requests.")


def _merge_with_defaults(defaults: dict[str, Any], line: str) -> dict[str, Any]:
    """Return the arguments in `line` over `defaults`. Its length replaces theirs in any unit."""
    try:
        arguments = {**json.loads(line)}
    except ValueError, TypeError:
        raise DescantError("It is not a JSON object.") from None
    if any(map(arguments.get, (*_LENGTH_ARGUMENTS, "sections"))):
        defaults = defaults | dict.fromkeys(_LENGTH_ARGUMENTS)
    return defaults | arguments
