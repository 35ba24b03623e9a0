"""Discrete networks: errors, and speed beside bnlearn, andrey and pgmpy.

python benchmarks/discrete.py [--full] [SECTION ...]

bnlearn needs `Rscript` on the path.
"""

import os
import resource
import shutil
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

import dagscore as ds
from harness import (
    FULL,
    ONE_THREAD,
    MissingPeerError,
    compute_geometric_mean,
    print_table,
    run_in_peer_environment,
    run_sections,
    time_call,
)
from workloads import NETWORKS, count_errors, generate_case, generate_network

HELD_OUT_NETWORKS = ["asia", "sachs", "survey", "water", "mildew", "barley", "hepar2"]
BNLEARN_PROGRAM = """
arguments <- commandArgs(trailingOnly = TRUE)
if (!requireNamespace("bnlearn", quietly = TRUE)) quit(status = 3)
learn <- function(rows) {
  if (arguments[1] == "bde") bnlearn::tabu(rows, score = "bde", iss = 1, tabu = 50)
  else bnlearn::tabu(rows, score = "bic", tabu = 50)
}
for (path in arguments[-1]) {
  rows <- read.csv(path, colClasses = "factor")
  learn(rows[1:5])
  seconds <- system.time(found <- learn(rows))
  cat(seconds[["user.self"]] + seconds[["sys.self"]], bnlearn::amat(found), "\\n")
}
"""


def run_bnlearn(frames, score):
    """Return the seconds and the adjacency matrix of tabu search on each frame."""
    if not shutil.which("Rscript"):
        raise MissingPeerError("Rscript is not on the path")
    with tempfile.TemporaryDirectory() as directory:
        program, *paths = [Path(directory) / str(i) for i in range(len(frames) + 1)]
        program.write_text(BNLEARN_PROGRAM)
        for frame, path in zip(frames, paths, strict=True):
            frame.to_csv(path, index=False)
        command = ["Rscript", program, score, *paths]
        process = subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | ONE_THREAD)
    if process.returncode == 3:
        raise MissingPeerError("R has no package bnlearn")
    process.check_returncode()
    lines = [np.array(line.split(), float) for line in process.stdout.splitlines()]
    return [
        (line[0], line[1:].reshape(frame.shape[1], -1).T > 0)
        for line, frame in zip(lines, frames, strict=True)
    ]


def time_andrey(tables):
    import andrey

    andrey.boss(tables[0][:, :5], score_func="local_score_BDeu")
    runs = [time_call(andrey.boss, rows, score_func="local_score_BDeu") for rows in tables]
    return [(seconds, found.structure.to_numpy() == 1) for seconds, found in runs]


def run_andrey(frames):
    tables = [frame.apply(lambda column: pd.factorize(column)[0]).to_numpy() for frame in frames]
    return run_in_peer_environment(time_andrey, tables)


def convert_to_matrix(edges, names):
    matrix = pd.DataFrame(False, names, names)
    for parent, child in edges:
        matrix.loc[parent, child] = True
    return matrix.to_numpy()


def convert_to_dag(matrix, names):
    """Return a DAG of the class that `matrix`, with undirected edges set both ways, describes."""
    from pgmpy.base import PDAG

    directed, undirected = (
        [(names[a], names[b]) for a, b in np.argwhere(mask)]
        for mask in (matrix & ~matrix.T, np.triu(matrix & matrix.T))
    )
    return PDAG(directed, undirected).to_dag()


def learn_matrix(frame, names, prior):
    """Return the CPDAG that `learn` finds, with undirected edges set both ways."""
    return convert_to_matrix(ds.learn(frame, prior, threads=1).cpdag.edges, names)


def merge_identical_columns(matrix, frame):
    """Contract the variables that are relabeled copies, which no method can tell apart."""
    codes = frame.apply(lambda column: pd.factorize(column)[0]).to_numpy()
    groups = np.unique(codes, axis=1, return_inverse=True)[1]
    members = np.eye(groups.max() + 1)[groups]
    return (members.T @ matrix @ members > 0) & ~np.eye(members.shape[1], dtype=bool)


def compare_search():
    cases = [generate_case(name, 0) for name in NETWORKS]
    frames = [case.frame[case.names].astype("category") for case in cases]
    ds.learn(frames[0], "bdeu")
    # The peers' times exclude reading too.
    runs = [time_call(ds.learn, ds.read(each), "bdeu", threads=1, repeats=2) for each in frames]
    table = [{"network": name, "learn s": s} for name, (s, _) in zip(NETWORKS, runs, strict=True)]
    summary = {"network": "geometric mean", "learn s": compute_geometric_mean(s for s, _ in runs)}
    for peer, run_peer in {
        "tabu BDe": lambda: run_bnlearn(frames, "bde"),
        "tabu BIC": lambda: run_bnlearn(frames, "bic"),
        "BOSS": lambda: run_andrey(frames),
    }.items():
        try:
            peer_runs = run_peer()
        except MissingPeerError as error:
            print(f"\n{peer} is skipped: {error}.")
            continue
        for row, frame, (_, found), (seconds, matrix) in zip(
            table, frames, runs, peer_runs, strict=True
        ):
            score = ds.Score(frame, "bdeu", graph_prior=None)
            lead = score.score(found.dag) - score.score(convert_to_dag(matrix, frame.columns))
            row |= {f"{peer} ratio": seconds / row["learn s"], f"{peer} score lead": round(lead, 1)}
        summary[f"{peer} ratio"] = compute_geometric_mean(row[f"{peer} ratio"] for row in table)
    print_table("Search under bdeu: the peer's time over ours; 5,000 rows", [*table, summary])


def count_case_errors(case, prior):
    """Count the errors, also with identical columns merged. Return NaN for a refused table."""
    try:
        pair = learn_matrix(case.frame, case.names, prior), case.truth
    except ds.InputError:
        return [np.nan, np.nan]
    merged = [merge_identical_columns(each, case.frame[case.names]) for each in pair]
    return [sum(count_errors(*each)[:3]) for each in (pair, merged)]


def print_errors(title, cases_by_network):
    table = []
    for name, cases in cases_by_network.items():
        table.append({"network": name, "edges": int(cases[0].truth.sum())})
        for prior in ("discrete", "bdeu"):
            errors = [count_case_errors(case, prior) for case in cases]
            table[-1][prior], table[-1][f"{prior}, copies merged"] = np.mean(errors, axis=0)
    total = pd.DataFrame(table).sum(numeric_only=True, skipna=False).to_dict()
    print_table(title, [*table, {"network": "sum", **total}])


def measure_errors():
    seeds = range(5 if FULL else 1)
    cases = {name: [generate_case(name, seed) for seed in seeds] for name in NETWORKS}
    print_errors(f"Mean errors; 5,000 rows, {len(seeds)} seeds", cases)


def measure_held_out_errors():
    rngs = [np.random.default_rng(seed) for seed in range(3 if FULL else 1)]
    for n in (500, 5000):
        cases = {k: [generate_network(k, rng, n) for rng in rngs] for k in HELD_OUT_NETWORKS}
        print_errors(f"Mean errors on other networks; {n:,} rows, {len(rngs)} seeds", cases)


def measure_missing_values():
    table = []
    for name in NETWORKS if FULL else NETWORKS[:3]:
        case = generate_case(name, 0)
        for rate in (0.0, 0.05, 0.2):
            frame = case.frame.mask(np.random.default_rng(1).random(case.frame.shape) < rate)
            complete_count = len(frame.dropna())
            table.append({"network": name, "missing": rate, "complete rows": complete_count})
            for method in ["auto", "drop"] if rate and complete_count >= 20 else ["auto"]:
                prior = {"name": "discrete", "missing_values": method}
                seconds, found = time_call(learn_matrix, frame, case.names, prior)
                table[-1][f"{method} errors"] = sum(count_errors(found, case.truth)[:3])
                table[-1][f"{method} s"] = seconds
    print_table("Values missing completely at random; 5,000 rows", table)


def measure_false_edges():
    generators = {
        "10 binary at 2%, 400 rows": lambda rng: (rng.random((400, 10)) < 0.02).astype(int),
        "10 binary at 2%, 5,000 rows": lambda rng: (rng.random((5000, 10)) < 0.02).astype(int),
        "12 of 3 levels, 100 rows": lambda rng: rng.integers(3, size=(100, 12)),
        "3 of 100 levels, 3 binary, 500 rows": lambda rng: rng.integers(
            [100, 2] * 3, size=(500, 6)
        ),
    }
    table, seed_count = [], 200 if FULL else 20
    for name, generate in generators.items():
        samples = [generate(np.random.default_rng(seed)) for seed in range(seed_count)]
        results = [ds.posterior(rows, "discrete", threads=1) for rows in samples]
        share = np.mean([result.adjacency.to_numpy().max() > 0.95 for result in results])
        edge_count = np.mean([len(ds.learn(rows, "discrete").dag.edges) for rows in samples])
        table.append({"columns": name, "an edge above 0.95": share, "learned edges": edge_count})
    print_table(f"Independent columns; {seed_count} seeds", table)


def compare_local_score():
    from pgmpy.structure_score import BDeu

    frame, rng = generate_case("alarm", 0).frame, np.random.default_rng(0)
    families = [rng.choice(frame.columns, 1 + i % 5, replace=False).tolist() for i in range(200)]
    families = list(dict.fromkeys((node, tuple(parents)) for node, *parents in families))
    ours = ds.Score(frame, "bdeu")
    ours.local_score(*families[0])
    (seconds, values), (peer_seconds, expected) = (
        time_call(lambda score: [score.local_score(*family) for family in families], score)
        for score in (ours, BDeu(frame.astype("category"), equivalent_sample_size=1))
    )
    row = {
        "µs": seconds / len(families) * 1e6,
        "pgmpy µs": peer_seconds / len(families) * 1e6,
        "ratio": peer_seconds / seconds,
        "largest difference": np.abs(np.subtract(values, expected)).max(),
    }
    print_table("Score.local_score on alarm, with 0 to 4 parents", [row])


def learn_from_file(path):
    seconds, found = time_call(ds.learn, path, "discrete", threads=1)
    return (
        seconds,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        list(found.cpdag.edges),
    )


def write_network(name, n, path):
    case = generate_network(name, np.random.default_rng(0), n)
    case.frame.to_csv(path, index=False)
    return case.names, case.truth


def run_in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        return executor.submit(function, *arguments).result()


def measure_memory():
    table = []
    for name, n in (("alarm", 1_000_000), ("pigs", 5000)) if FULL else (("alarm", 100_000),):
        with tempfile.TemporaryDirectory() as directory:
            # A child inherits its parent's peak memory, so this process must not hold the rows.
            path = Path(directory) / "rows.csv"
            names, truth = run_in_new_process(write_network, name, n, path)
            seconds, megabytes, edges = run_in_new_process(learn_from_file, path)
        errors = sum(count_errors(convert_to_matrix(edges, names), truth)[:3])
        table.append({"network": name, "rows": n, "s": seconds, "MB": megabytes, "errors": errors})
    print_table("learn from a CSV file, in a new process", table)


if __name__ == "__main__":
    run_sections(
        memory=measure_memory,
        search=compare_search,
        errors=measure_errors,
        held_out=measure_held_out_errors,
        missing=measure_missing_values,
        null=measure_false_edges,
        score=compare_local_score,
    )
