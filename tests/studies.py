"""Experiments and helpers that the tests of experiments share."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from dagscore.plugin import Prior, Traits

EXAMPLES = Path(__file__).parent.parent / "experiments"
NESTED_GRAPHS = {"null": "a -> b -> c", "direct": "a -> b -> c; a -> c"}


def build_settings(kind, **settings):
    return {"format": 1, "kind": kind, **settings}


SMALL_STUDY = build_settings(
    "compare", simulate={"graph": "a -> b -> c", "n": 50}, graphs=NESTED_GRAPHS, replicates=6
)


class FailingPrior(Prior):
    """Raises on some data sets while `marker` exists, or with `exits` terminates the process."""

    name = "failing"
    traits = Traits(needs_rows=False)
    marker: str
    exits: bool = False
    exits_once: bool = False
    exempt_pid: int = 0

    def log_evidence(self, sample, node, parents):
        if sample.means[0] > 0.1 and Path(self.marker).exists():
            if not self.exits:
                raise ZeroDivisionError("injected")
            if os.getpid() != self.exempt_pid:
                if self.exits_once:
                    Path(self.marker).unlink()
                os._exit(1)
        return sample.means[node] * len(parents)


def read_files(directory, pattern="*.csv"):
    return {path.name: path.read_bytes() for path in directory.glob(pattern)}


def count_finished_runs(directory):
    with closing(sqlite3.connect(directory / "journal.sqlite")) as journal:
        return journal.execute("SELECT count(*) FROM runs").fetchone()[0]
