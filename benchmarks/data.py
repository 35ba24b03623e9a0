"""Missing values, interventions and large files. `--full` reads 10 million rows."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import dagscore as ds
from dagscore.graphs.dags import build_dag, list_arcs, map_arcs_to_names
from dagscore.graphs.distance import compute_shd
from dagscore.graphs.equivalence import compute_cpdag
from harness import FULL, ONE_THREAD, get_data_directory, print_table, run_sections, time_call

SEEDS = range(700, 740 if FULL else 720)
COLUMN_COUNT = 20
PRIOR = "linear"

# Each read runs in a separate process, to isolate its peak memory.
READER_SCRIPT = """
import json, sys, time
import pandas as pd, pyarrow
pyarrow.set_cpu_count(1)
reader, warmup_path, path = sys.argv[1:]
if reader == "pandas":
    job = pd.read_csv if path.endswith("csv") else pd.read_parquet
else:
    import dagscore as ds
    chain = " -> ".join(f"x{j}" for j in range(20))
    job = lambda file: ds.compare(file, {"chain": chain, "one edge": "x0 -> x1"})
job(warmup_path)
start = time.process_time()
job(path)
seconds = time.process_time() - start
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([seconds, int(peak.split()[1]) / 1024]))
"""


def mask_values(frame, missing_rate, seed):
    return frame.mask(np.random.default_rng([seed, 1]).random(frame.shape) < missing_rate)


def find_cpdag(data, names, **options):
    """Learn a DAG, and return the CPDAG of its subgraph on `names`."""
    node_index = {name: j for j, name in enumerate(names)}
    edges = ds.learn(data, PRIOR, threads=1, **options).dag.edges()
    arcs = [(node_index[a], node_index[b]) for a, b in edges if a in node_index and b in node_index]
    return compute_cpdag(build_dag(len(names), arcs))


def measure_missing_value_shd():
    rows = []
    for p, n, missing_rate in [(50, 1000, 0.05), (50, 1000, 0.15), (20, 1000, 0.3), (20, 200, 0.1)]:
        scores = []
        for seed in SEEDS:
            model = ds.random_model(variables=p, degree=4, seed=seed)
            unmasked = model.sample(n, seed)
            masked = mask_values(unmasked, missing_rate, seed)
            truth = compute_cpdag(model.parents)
            seconds, found = time_call(find_cpdag, masked, model.names)
            complete = masked.dropna()
            dropped = (
                compute_shd(find_cpdag(complete, model.names), truth)
                if len(complete) > p + 2
                else np.nan
            )
            scores.append(
                [
                    compute_shd(find_cpdag(unmasked, model.names), truth),
                    compute_shd(found, truth),
                    dropped,
                    seconds,
                ]
            )
        unmasked, used, dropped, seconds = np.array(scores, float).T
        rows.append(
            {
                "variables, rows": f"{p}, {n}",
                "missing": f"{missing_rate:.0%}",
                "complete data": unmasked.mean(),
                "with missing values": used.mean(),
                "increase": (used - unmasked).mean(),
                "its se": (used - unmasked).std(ddof=1) / np.sqrt(len(SEEDS)),
                "complete rows only": dropped.mean(),
                "seconds": np.median(seconds),
            }
        )
    print_table(f"Mean SHD of `learn` with values missing at random ({len(SEEDS)} seeds)", rows)


def count_false_edges():
    rows = []
    for p, n in [(10, 100), (20, 200), (20, 1000), (50, 1000)]:
        counts = []
        for seed in range(SEEDS[0], SEEDS[0] + 3 * len(SEEDS)):
            unmasked = pd.DataFrame(np.random.default_rng(seed).normal(size=(n, p)))
            found = (
                find_cpdag(data, range(p)) for data in (unmasked, mask_values(unmasked, 0.3, seed))
            )
            counts.append([len(each.arrows) + len(each.links) for each in found])
        unmasked, masked = np.array(counts, float).T
        rows.append(
            {
                "variables, rows": f"{p}, {n}",
                "complete data": unmasked.mean(),
                "30% missing": masked.mean(),
                "se of the difference": (masked - unmasked).std(ddof=1) / np.sqrt(len(counts)),
            }
        )
    print_table(f"False edges among independent columns ({3 * len(SEEDS)} seeds)", rows)


def measure_dependent_missingness():
    """In x -> y <- z, y is missing where x + z is high. Dropping those rows links x and z."""
    graphs = {"true": "x -> y; z -> y", "linked": "x -> y; z -> y; x -> z", "chain": "x -> y -> z"}
    wins = []
    for seed in SEEDS:
        x, z, noise = np.random.default_rng(seed).normal(size=(3, 1000))
        frame = pd.DataFrame({"x": x, "z": z, "y": np.where(x + z > 0.4, np.nan, x + z + noise)})
        tables = (ds.compare(data, graphs, PRIOR).table for data in (frame, frame.dropna()))
        wins.append([table.probability.idxmax() == "true" for table in tables])
    used, dropped = np.sum(wins, axis=0)
    row = {"data sets": len(SEEDS), "with missing values": used, "complete rows only": dropped}
    print_table("Wins of the true graph when missingness depends on other columns", [row])


def simulate_sparse_chain(seed, observed_count, slopes=(1, 1)):
    """Return a -> b -> c with b observed on its first rows, beside a complete chain of five."""
    noise = np.random.default_rng(seed).normal(size=(1000, 8))
    b = slopes[0] * noise[:, 0] + noise[:, 1]
    frame = pd.DataFrame(noise[:, 3:].cumsum(axis=1)).add_prefix("z")
    frame = frame.assign(a=noise[:, 0], b=b, c=slopes[1] * b + noise[:, 2])
    frame.loc[observed_count:, "b"] = np.nan
    return frame


def measure_sparse_column():
    """A chain is Markov equivalent to a fork, so `b` stands for a confounder too."""
    null = "a -> b -> c; z0 -> z1 -> z2 -> z3 -> z4"
    graphs, rows = {"null": null, "direct": f"{null}; a -> c"}, []
    for observed_count in (10, 30, 100, 300, 1000):
        scores = []
        for seed in SEEDS:
            frames = [simulate_sparse_chain(seed, observed_count, s) for s in ((1, 1), (10, 6))]
            is_supported = ["direct" in ds.compare(x, graphs, PRIOR).supported for x in frames]
            pairs = map(set, ds.learn(frames[0], PRIOR, threads=1).dag.edges())
            model = ds.random_model(variables=20, degree=4, seed=seed)
            frame, name = model.sample(1000, seed), model.names[seed % 20]
            is_observed = frame.index < observed_count
            noise = np.random.default_rng([seed, 2]).normal(size=1000)
            extended = frame.assign(
                leaf=(frame[name] / frame[name].std() + noise).where(is_observed)
            )
            masked = frame.assign(**{name: frame[name].where(is_observed)})
            truth = compute_cpdag(model.parents)
            errors = [compute_shd(find_cpdag(x, model.names), truth) for x in (extended, masked)]
            scores.append([np.mean(is_supported), {"a", "c"} in pairs, *errors])
        labels = ("direct edge, compare", "direct edge, learn", "SHD beside a leaf", "SHD, inner")
        means = dict(zip(labels, np.mean(scores, axis=0), strict=True))
        rows.append({"observed of 1,000": observed_count} | means)
    print_table(f"One sparsely observed column ({len(SEEDS)} seeds)", rows)


def list_pairs(graph):
    return set(map(frozenset, graph.edges()))


def measure_unresolved_edges():
    """Count the false edges that `learn`'s `graph` keeps, and the true ones that it omits."""
    rows = []
    for observed_count in (5, 10, 20, 30, 100):
        row = {"observed of 1,000": observed_count}
        options = {"prior": PRIOR, "bootstrap_count": 0, "threads": 1}
        for slopes in ((1, 1), (10, 6), (0.6, 0.6)):
            frames = (simulate_sparse_chain(seed, observed_count, slopes) for seed in SEEDS)
            graphs = (ds.learn(frame, **options).graph for frame in frames)
            row[f"false, {slopes}"] = np.mean([{"a", "c"} in list_pairs(g) for g in graphs])
        for label, slope in (("omitted, noise", 0), ("omitted, leaf", 1)):
            is_omitted = []
            for seed in SEEDS:
                model = ds.random_model(variables=20, degree=4, seed=seed)
                frame = model.sample(1000, seed)
                parent = frame.iloc[:, seed % 20]
                noise = np.random.default_rng([seed, 2]).normal(size=1000)
                frame["leaf"] = (slope * parent / parent.std() + noise)[:observed_count]
                result = ds.learn(frame, **options)
                truth = set(
                    map(frozenset, map_arcs_to_names(list_arcs(model.parents), model.names))
                )
                kept = list_pairs(result.graph)
                is_omitted += [pair not in kept for pair in truth & list_pairs(result.dag)]
            row[label] = np.mean(is_omitted)
        rows.append(row)
    print_table(f"The `graph` of `learn` beside a sparse column ({len(SEEDS)} seeds)", rows)


def evaluate_sachs():
    if (directory := get_data_directory()) is None:
        print("\nSachs is skipped: DAGSCORE_DATA is not set.")
        return
    directory = directory / "sachs"
    targets = pd.read_csv(directory / "interventions.csv").dropna(subset="target")
    consensus = set(pd.read_csv(directory / "consensus_17.csv").itertuples(index=False, name=None))
    declared = {
        "interventions": "condition",
        "targets": dict(targets[["condition", "target"]].values),
    }
    rows = []
    for label, file, options in [
        ("observational rows", "observational.csv", {}),
        ("all rows, as if observed", "all_conditions.csv", {}),
        ("all rows, with interventions", "all_conditions.csv", declared),
    ]:
        graph = ds.learn(ds.read(directory / file, log=True, **options), PRIOR, threads=1).cpdag
        arrows = set(graph.directed_edges)
        pairs = {frozenset(edge) for edge in graph.edges()}
        rows.append(
            {
                "data (logged)": label,
                "edges": len(pairs),
                "of them in the consensus": len(pairs & set(map(frozenset, consensus))),
                "arrows as in it": len(arrows & consensus),
                "arrows against it": len({(b, a) for a, b in arrows} & consensus),
            }
        )
    print_table("Sachs, against the 17 consensus edges", rows)


def write_random_table(path, n, missing_rate):
    schema = pa.schema([(f"x{j}", pa.float64()) for j in range(COLUMN_COUNT)])
    writer = pyarrow.csv.CSVWriter if path.suffix == ".csv" else pyarrow.parquet.ParquetWriter
    rng = np.random.default_rng(0)
    with writer(path, schema) as file:
        for start in range(0, n, 10**6):
            values = rng.normal(size=(COLUMN_COUNT, min(10**6, n - start))).cumsum(axis=0).round(5)
            columns = [pa.array(each, mask=rng.random(len(each)) < missing_rate) for each in values]
            file.write_table(pa.table(columns, schema=schema))


def time_large_files():
    max_rows = 10**7 if FULL else 10**6
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for suffix in ("csv", "parquet"):
            warmup_path, path = (
                Path(directory) / f"small.{suffix}",
                Path(directory) / f"large.{suffix}",
            )
            write_random_table(warmup_path, 100, 0)
            for n, missing_rate in [(max_rows // 10, 0), (max_rows, 0), (max_rows, 0.02)]:
                write_random_table(path, n, missing_rate)
                (pandas_seconds, pandas_peak), (compare_seconds, compare_peak) = (
                    json.loads(
                        subprocess.check_output(
                            [sys.executable, "-c", READER_SCRIPT, reader, warmup_path, path],
                            env=os.environ | ONE_THREAD,
                        )
                    )
                    for reader in ("pandas", "dagscore")
                )
                rows.append(
                    {
                        "file": suffix,
                        "rows": f"{n:,}",
                        "missing": f"{missing_rate:.0%}",
                        "pandas, s": pandas_seconds,
                        "compare, s": compare_seconds,
                        "ratio": compare_seconds / pandas_seconds,
                        "pandas, MB": pandas_peak,
                        "compare, MB": compare_peak,
                    }
                )
            path.unlink()
    print_table(
        f"`compare` on {COLUMN_COUNT} columns, beside only reading the file (peak memory on Linux)",
        rows,
    )


if __name__ == "__main__":
    run_sections(
        shd=measure_missing_value_shd,
        noise=count_false_edges,
        dependent=measure_dependent_missingness,
        sparse=measure_sparse_column,
        unresolved=measure_unresolved_edges,
        sachs=evaluate_sachs,
        files=time_large_files,
    )
