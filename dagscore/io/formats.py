"""The registry of data file formats."""

from collections.abc import Callable
from pathlib import Path

from dagscore.errors import InputError
from dagscore.io.excel import Worksheet
from dagscore.io.options import ReadOptions
from dagscore.io.parquet import read_parquet
from dagscore.io.rows import CellGrid, Rows, wrap_read_errors
from dagscore.io.spss import read_spss
from dagscore.io.stata import read_stata
from dagscore.io.text import TextFile

type Reader = Callable[[Path, ReadOptions], Rows | CellGrid]

READERS: dict[str, Reader] = {
    ".xlsx": Worksheet,
    ".xlsm": Worksheet,
    ".parquet": read_parquet,
    ".pq": read_parquet,
    ".sav": read_spss,
    ".zsav": read_spss,
    ".dta": read_stata,
}
"""Readers by lowercase extension. Any other file is delimited text."""
_UNSUPPORTED = (".xls", ".ods", ".numbers", ".rds", ".rdata", ".rda", ".mat", ".json", ".zip")


def open_file(path: Path, options: ReadOptions) -> Rows | CellGrid:
    """Open `path` with the reader for its extension. A directory is a parquet dataset."""
    suffix = path.suffix.lower()
    with wrap_read_errors(path):
        if path.is_dir():
            return read_parquet(path, options)
        if not path.is_file():
            raise InputError(f"There is no file {str(path)!r}.")
        if suffix in _UNSUPPORTED:
            raise InputError(f"{path}: {suffix} is not supported. Save it as CSV, xlsx or parquet.")
        return READERS.get(suffix, TextFile)(path, options)
