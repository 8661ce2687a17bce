"""`python -m benchmarks [SUITE...]` prints Markdown tables. Each suite runs in a new process.

With no argument, it runs every suite.
"""

import compileall
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import descant
from benchmarks import features, inputs
from benchmarks.interfaces import INTERFACES
from benchmarks.measure import Rows, print_table

#: Each is a module with a function `measure_NAME`.
_STANDALONE_SUITES = ("targets", "devices", "loader", "load", "flood", "bodies")
SUITE_NAMES = (*_STANDALONE_SUITES, *INTERFACES)


def run_in_subprocess(*arguments: str) -> list[list[str]]:
    """Run `run_here` with a new store, and return its rows."""
    with TemporaryDirectory() as home:
        environment = {name: value for name, value in os.environ.items() if name != "DESCANT_LLM"}
        if arguments[0] == "loader":  # Its rate is for one core, and idle BLAS threads spin.
            environment["OMP_NUM_THREADS"] = "1"
        command = [sys.executable, "-m", "benchmarks", "--here", *arguments]
        output = subprocess.check_output(
            command, env=environment | {"DESCANT_HOME": home}, text=True
        )
    return [line.split("\t") for line in output.splitlines()]


def run_here(suite_name: str, input_directory: str = "") -> Rows:
    if suite_name == "inputs":
        inputs.write_inputs(Path(input_directory))
    elif suite_name in INTERFACES:
        yield from features.measure_features(INTERFACES[suite_name], Path(input_directory))
    else:
        yield from getattr(import_module(f"benchmarks.{suite_name}"), f"measure_{suite_name}")()


def _print_feature_table(interface_names: list[str]) -> None:
    with TemporaryDirectory() as directory:
        run_in_subprocess("inputs", directory)
        columns = [
            {row[0]: row[1] for row in run_in_subprocess(name, directory)}
            for name in interface_names
        ]
    rows = [[name, *(column[name] for column in columns)] for name in features.ROW_NAMES]
    print_table(["Seconds: small / large", *interface_names], rows)


def main(suite_names: list[str]) -> None:
    if unknown := set(suite_names) - set(SUITE_NAMES):
        sys.exit(f"There is no suite {unknown.pop()!r}; they are {', '.join(SUITE_NAMES)}.")
    # An installed package has bytecode, and a cold command would otherwise compile its source.
    compileall.compile_dir(Path(descant.__file__).parent, quiet=1)
    print(f"{os.cpu_count()} cores\n")
    for suite_name in (suite_name for suite_name in suite_names if suite_name not in INTERFACES):
        print_table([suite_name.capitalize(), "Measured", "Against"], run_in_subprocess(suite_name))
    if interface_names := [suite_name for suite_name in suite_names if suite_name in INTERFACES]:
        _print_feature_table(interface_names)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--here"]:
        for cells in run_here(*sys.argv[2:]):
            print(*cells, sep="\t", flush=True)
    else:
        main(sys.argv[1:] or list(SUITE_NAMES))
