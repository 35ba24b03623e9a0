"""The SQLite journal of finished runs and written files, in the output directory.

A commit survives a kill or a full disk, rows stream back in order, and the database lock excludes
a concurrent run.
"""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from dagscore.errors import InputError
from dagscore.experiments.provenance import compute_input_digest
from dagscore.io.output import write_atomically
from dagscore.names import Ints

JOURNAL_FILE = "journal.sqlite"
_SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS experiment (fingerprint TEXT);
    CREATE TABLE IF NOT EXISTS outputs (name TEXT, digest TEXT, PRIMARY KEY (name, digest));
    CREATE TABLE IF NOT EXISTS runs (
        cell INTEGER, replicate INTEGER, failed INTEGER, record TEXT, PRIMARY KEY (cell, replicate)
    ) WITHOUT ROWID;
    COMMIT;
"""

type Record = dict[str, Any]
"""One run: its `values`, `series` and, outside a study, `analysis`; or its `error`."""


class Journal:
    def __init__(self, database: sqlite3.Connection, directory: Path, fingerprint: str) -> None:
        self._database, self._directory = database, directory
        database.executescript(_SCHEMA)
        has_runs = database.execute("SELECT 1 FROM runs WHERE NOT failed").fetchone()
        if has_runs and database.execute("SELECT * FROM experiment").fetchone() != (fingerprint,):
            raise InputError(
                f"{str(directory)!r} holds results for other settings, data or code, and they are "
                "left as they are. Choose another directory with --out, or move that one."
            )
        for (name,) in database.execute("SELECT DISTINCT name FROM outputs").fetchall():
            self.check_replaceable(name)
        with database:
            database.execute("DELETE FROM runs WHERE failed")  # Failed runs are retried.
            database.execute("DELETE FROM experiment")
            database.execute("INSERT INTO experiment VALUES (?)", [fingerprint])

    def list_pending(self, cell_index: int, replicate_count: int) -> Ints:
        """Return the indices of a cell's unfinished replicates."""
        is_pending = np.ones(replicate_count, np.bool_)
        query = "SELECT replicate FROM runs WHERE cell = ? AND replicate < ?"
        for (replicate,) in self._database.execute(query, [cell_index, replicate_count]):
            is_pending[replicate] = False
        return np.flatnonzero(is_pending)

    def save_records(self, cell_index: int, records: Iterable[tuple[int, Record]]) -> None:
        rows = ((cell_index, i, "error" in record, json.dumps(record)) for i, record in records)
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?)", rows)

    def read_records(self, cell_index: int, replicate_count: int) -> Iterator[tuple[int, Record]]:
        query = "SELECT replicate, record FROM runs WHERE cell = ? AND replicate < ? ORDER BY 1"
        for replicate, record in self._database.execute(query, [cell_index, replicate_count]):
            yield replicate, json.loads(record)

    def check_replaceable(self, name: str) -> None:
        """Raise unless the file `name` is absent or has content that this experiment wrote."""
        path = self._directory / name
        rows = self._database.execute(
            "SELECT digest FROM outputs WHERE name = ?", [name]
        ).fetchall()
        if path.exists() and not (rows and (compute_input_digest(path),) in rows):
            reason = "was edited after the last run" if rows else "is not from this experiment"
            raise InputError(
                f"{str(path)!r} {reason}, and is left as it is. Rename or move it and run again, "
                "or choose another directory with --out."
            )

    def write_output(self, name: str, content: str | bytes | Iterable[str]) -> None:
        """Write the output file `name` atomically, unless that would replace a user's content."""

        def hash_chunks() -> Iterator[bytes]:
            digest = hashlib.sha256()
            for chunk in [content] if isinstance(content, str | bytes) else content:
                encoded = chunk.encode() if isinstance(chunk, str) else chunk
                digest.update(encoded)
                yield encoded
            # This runs before the rename, and earlier digests are retained, so that after a crash
            # either version of the file is recognized as unedited.
            self.check_replaceable(name)
            with self._database:
                query = "INSERT OR IGNORE INTO outputs VALUES (?, ?)"
                self._database.execute(query, [name, digest.hexdigest()])

        write_atomically(self._directory / name, hash_chunks())


@contextmanager
def open_journal(directory: Path, fingerprint: str) -> Iterator[Journal]:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Could not create {str(directory)!r}: {error.strerror}.") from None
    try:
        with closing(sqlite3.connect(directory / JOURNAL_FILE, timeout=1)) as database:
            yield Journal(database, directory, fingerprint)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise InputError(f"Another run is using {str(directory)!r}.") from None
        raise InputError(
            f"Could not use {str(directory / JOURNAL_FILE)!r}: {error}. Finished work is kept; "
            "the same command resumes once the file is writable."
        ) from None
