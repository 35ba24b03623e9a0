"""A small table, and assertions on how a file of it is read."""

import numpy as np
import pandas as pd

import dagscore as ds
from dagscore.data.dataset import build_dataset

_rng = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "größe": _rng.normal(0, 2, 40).round(4),
        "income": _rng.normal(5000, 2500, 40).round(2),
        "y": _rng.integers(500, 3000, 40),
    }
)
CSV = CLEAN.to_csv(index=False)
HEADER, BODY = CSV.split("\n", 1)
LABELED = CLEAN.assign(who=[f"p {i}" for i in range(40)])[["who", *CLEAN]]


def write_file(directory, content, name="data.csv"):
    path = directory / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def replace_line(line_number, line, text=CSV):
    lines = text.split("\n")
    return "\n".join([*lines[: line_number - 1], line, *lines[line_number:]])


def read_values(source, **options):
    """Return the complete rows that a prior would receive."""
    dataset = build_dataset(ds.read(source, **options), needs_rows=True)
    return pd.DataFrame(dataset.samples[0].rows, columns=dataset.names)


def assert_values(source, expected=CLEAN, **options):
    expected = expected.astype(float).reset_index(drop=True)
    pd.testing.assert_frame_equal(read_values(source, **options), expected, rtol=1e-12)


def use_small_chunks(monkeypatch):
    monkeypatch.setattr("dagscore.io.limits.CHUNK_CELLS", 1)
