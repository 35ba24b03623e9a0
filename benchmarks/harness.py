"""Shared helpers for timing, running peers and printing tables.

DAGSCORE_PEERS names the Python of an environment with `benchmarks/peers.txt` installed.
DAGSCORE_DATA names a directory of public data sets; docs/benchmarks.md gives its layout.
"""

import inspect
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parent.parent
FULL = "--full" in sys.argv
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS", "NUMBA_NUM_THREADS"], "1"
)
MISSING_MODULE_STATUS = 3


class MissingPeerError(Exception):
    """A peer is not installed. `run_sections` skips the section that raises it."""


def get_data_directory():
    """Return the directory of public data, or None, in which case its benchmarks are skipped."""
    path = os.environ.get("DAGSCORE_DATA")
    return Path(path) if path and Path(path).is_dir() else None


def time_call(function, *arguments, repeats=1, clock=time.process_time, **options):
    """Return the minimum time of `repeats` calls, and the last return value."""
    min_seconds = float("inf")
    for _ in range(repeats):
        start = clock()
        value = function(*arguments, **options)
        min_seconds = min(min_seconds, clock() - start)
    return min_seconds, value


def run_in_peer_environment(function, *arguments):
    """Call a self-contained function in the peers' Python, on one thread.

    It may use `np` and `time_call`. Arguments and the return value are pickled, so use only
    built-in types and numpy arrays.
    """
    python = os.environ.get("DAGSCORE_PEERS", ROOT / ".venv-peers" / "bin" / "python")
    if not shutil.which(python):
        raise MissingPeerError(f"{python} does not exist; run benchmarks/run or set DAGSCORE_PEERS")
    with tempfile.TemporaryDirectory() as directory:
        pickle_path = Path(directory) / "exchange.pickle"
        pickle_path.write_bytes(pickle.dumps(arguments))
        program = "\n".join(
            [
                "import pathlib, pickle, sys, time\nimport numpy as np",
                inspect.getsource(time_call),
                textwrap.dedent(inspect.getsource(function)),
                "exchange = pathlib.Path(sys.argv[1])",
                "try:",
                f"    value = {function.__name__}(*pickle.loads(exchange.read_bytes()))",
                "except ModuleNotFoundError as error:",
                "    exchange.write_bytes(pickle.dumps(error.name))",
                f"    sys.exit({MISSING_MODULE_STATUS})",
                "exchange.write_bytes(pickle.dumps(value))",
            ]
        )
        process = subprocess.run(
            [python, "-c", program, pickle_path],
            env=os.environ | ONE_THREAD,
            stdout=subprocess.DEVNULL,
        )
        value = pickle.loads(pickle_path.read_bytes())
        if process.returncode == MISSING_MODULE_STATUS:
            raise MissingPeerError(f"{python} has no module {value!r}")
        process.check_returncode()
        return value


def print_table(title, rows):
    """Print a list of dicts as a Markdown table."""
    table = pd.DataFrame(rows)
    lines = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    print(f"\n### {title}\n")
    for line in lines:
        print("| " + " | ".join(map(_format_cell, line)) + " |", flush=True)


def run_sections(**sections):
    """Run the sections that the command line names, or all of them."""
    for name in [name for name in sys.argv[1:] if name in sections] or sections:
        try:
            sections[name]()
        except MissingPeerError as error:
            print(f"\nThe section {name!r} is skipped: {error}.")


def compute_geometric_mean(values):
    return float(np.exp(np.mean(np.log(list(values)))))


def _format_cell(value):
    if not isinstance(value, float):
        return str(value)
    return "" if np.isnan(value) else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
