"""The cost of the schema pass, and the error rates of the outlier rule. `--full` is 10x larger."""

import json
import os
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from dagscore.data.outliers import compute_fences
from harness import FULL, ONE_THREAD, print_table, run_sections

# Each read runs in a separate process, to isolate its peak memory.
READER_SCRIPT = """
import json, sys, time
import pyarrow
pyarrow.set_cpu_count(1)
from dagscore.scoring.problem import build_problem
prior, warmup_path, path = sys.argv[1:]
build_problem(warmup_path, prior)
start = time.process_time()
resolved = build_problem(path, prior).local_score.prior.name
seconds = time.process_time() - start
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([resolved, seconds, int(peak.split()[1]) / 1024]))
"""
BLOCK_ROW_COUNT = 100_000


def generate_chain(rng, is_curved):
    values = rng.normal(size=(20, BLOCK_ROW_COUNT))
    for parent, child in pairwise(values):
        child += np.abs(parent) * 0.8 if is_curved else parent * 0.6
    return pd.DataFrame(values.T.round(4)).add_prefix("x")


def generate_labels(rng):
    codes = rng.integers(0, 3, (BLOCK_ROW_COUNT, 37))
    return pd.DataFrame(np.take(["low", "normal", "high"], codes)).add_prefix("x")


def write_blocks(path, frame, block_count):
    table = pa.Table.from_pandas(frame, preserve_index=False)
    writer_class = pa.csv.CSVWriter if path.suffix == ".csv" else pa.parquet.ParquetWriter
    with writer_class(path, table.schema) as writer:
        for _ in range(block_count):
            writer.write_table(table)


def measure_reading():
    rng, rows = np.random.default_rng(0), []
    scale = 10 if FULL else 1
    cases = [
        ("20 linear", generate_chain(rng, False), 10 * scale, ["bge", "auto"]),
        ("20 curved", generate_chain(rng, True), 10 * scale, ["bge", "auto"]),
        ("37 text", generate_labels(rng), scale, ["bdeu"]),
    ]
    for label, frame, block_count, priors in cases:
        for suffix in ("csv", "parquet"):
            with tempfile.TemporaryDirectory() as directory:
                warmup_path, path = (Path(directory, f"{stem}.{suffix}") for stem in "ab")
                write_blocks(warmup_path, frame[:2000], 1)
                write_blocks(path, frame, block_count)
                for prior in priors:
                    output = subprocess.check_output(
                        [sys.executable, "-c", READER_SCRIPT, prior, warmup_path, path],
                        env=os.environ | ONE_THREAD,
                    )
                    keys = ("resolved to", "CPU seconds", "peak MB")
                    case = {"columns": label, "rows": f"{block_count * len(frame):,}"}
                    measured = dict(zip(keys, json.loads(output), strict=True))
                    rows.append({**case, "file": suffix, "prior": prior, **measured})
    print_table("From a file to a bound prior", rows)


def measure_outlier_rule():
    rng, rows = np.random.default_rng(700), []
    distributions = {
        "normal": lambda shape: rng.normal(50, 10, shape),
        "scale of 1 to 7": lambda shape: rng.integers(1, 8, shape).astype(float),
        "Poisson(0.3)": lambda shape: rng.poisson(0.3, shape).astype(float),
        "Student t(2)": lambda shape: rng.standard_t(2, shape),
        "Cauchy": rng.standard_cauchy,
        "lognormal(2)": lambda shape: rng.lognormal(0, 2, shape),
        "90% zeros": lambda shape: rng.lognormal(size=shape) * (rng.random(shape) < 0.1),
    }
    for label, sample_values in distributions.items():
        row = {"distribution": label}
        for n in (50, 200, 2000):
            values = sample_values((n, 10_000 if FULL else 2000))
            is_outlier = compute_fences(values, n).find_outliers(values)
            row[f"false, n={n}"] = 100 * is_outlier.any(axis=0).mean()
            values[0] = 999
            row[f"found, n={n}"] = 100 * compute_fences(values, n).find_outliers(values)[0].mean()
        rows.append(row)
    print_table("Columns with a false outlier, and with one cell of 999 found (%)", rows)


if __name__ == "__main__":
    run_sections(reading=measure_reading, outliers=measure_outlier_rule)
