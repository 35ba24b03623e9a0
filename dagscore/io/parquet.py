"""Parquet files, and directories of them with optional Hive partitioning (`key=value/`)."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd

from dagscore.errors import InputError
from dagscore.io.limits import compute_chunk_size
from dagscore.io.options import ReadOptions
from dagscore.io.rows import ColumnRole, Rows, set_row_numbers, wrap_read_errors
from dagscore.names import NameIndex


def read_parquet(path: Path, options: ReadOptions) -> Rows:
    """Read the first chunk. A longer table is streamed."""
    from pyarrow.parquet import read_schema

    files = {path.resolve(): {}} if path.is_file() else _find_partitions(path)
    roles: dict[str, ColumnRole | None] = {}
    for file, partition in files.items():
        with wrap_read_errors(file):
            schema = read_schema(file)
        NameIndex(schema.names, str(path))  # Columns are matched by name, so reject duplicates.
        index_names = (schema.pandas_metadata or {}).get("index_columns", [])
        # pandas stores its index last; other formats have row labels first.
        roles |= {name: "index" for name in index_names if name in schema.names}
        roles |= {name: None for name in (*schema.names, *partition) if name not in roles}
        roles |= {field.name: "date" for field in schema if _is_period(field)}
    stream = partial(_iter_chunks, files, list(roles))
    chunks = list(islice(stream(), 2))
    if not chunks:
        raise InputError(f"There are no rows in {path}.")
    return Rows.from_frame(
        chunks[0],
        str(path),
        options,
        stream=stream if chunks[1:] else None,
        roles={j: role for j, role in enumerate(roles.values()) if role},
    )


def _find_partitions(directory: Path) -> dict[Path, dict[str, Any]]:
    """Return the files in reading order, each with the column values that its path encodes."""
    from pyarrow import ArrowInvalid
    from pyarrow.dataset import dataset

    if (directory / "_delta_log").exists() or (directory / ".hoodie").exists():
        raise InputError(
            f"{directory} is a Delta Lake or Hudi table, whose files include deleted rows. Export "
            "its current version as parquet."
        )
    root = directory.resolve()
    try:
        paths = dataset(root, format="parquet").files
    except ArrowInvalid as error:
        raise InputError(
            f"The directory {directory} must hold only parquet files. {error}"
        ) from None
    # pyarrow's own partitioning fails if the files store the key too, as those of Polars do.
    return {
        path: dict(
            _parse_partition(part) for part in path.parent.relative_to(root).parts if "=" in part
        )
        for path in map(Path, sorted(paths, key=_to_natural_key))
    }


def _parse_partition(segment: str) -> tuple[str, Any]:
    name, text = map(unquote, segment.split("=", 1))
    if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text):
        return name, float(text) if "." in text else int(text)
    return name, float("nan") if text == "__HIVE_DEFAULT_PARTITION__" else text


def _iter_chunks(files: dict[Path, dict[str, Any]], names: list[str]) -> Iterator[pd.DataFrame]:
    """Yield chunks of at least the standard size, however small the files are."""
    size, start, pending, row_count = compute_chunk_size(len(names)), 1, [], 0
    for path, partition in files.items():
        for frame in _iter_file_frames(path, size):
            pending.append(frame.assign(**{k: v for k, v in partition.items() if k not in frame}))
            row_count += len(frame)
            if row_count >= size:
                yield set_row_numbers(pd.concat(pending).reindex(columns=names), start)
                start, pending, row_count = start + row_count, [], 0
    if pending:
        yield set_row_numbers(pd.concat(pending).reindex(columns=names), start)


def _iter_file_frames(path: Path, size: int) -> Iterator[pd.DataFrame]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    # Without a buffer, pyarrow loads a whole row group, which may be the whole file.
    with wrap_read_errors(path), ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
        for batch in file.iter_batches(size, use_threads=False):
            for j, field in enumerate(batch.schema):
                if pa.types.is_decimal(field.type):  # A direct cast is not correctly rounded.
                    values = batch.column(j).cast(pa.string()).cast(pa.float64())
                    batch = batch.set_column(j, field.name, values)
            yield batch.to_pandas(ignore_metadata=True, use_threads=False)


def _is_period(field: Any) -> bool:
    """Until pandas registers its extension types, the type's name is only in the metadata."""
    stored_name = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return bool(getattr(field.type, "extension_name", stored_name) == "pandas.period")


def _to_natural_key(text: str) -> str:
    """Return a key that sorts part-2 before part-10."""
    return re.sub("[0-9]+", lambda match: match[0].zfill(20), text)
