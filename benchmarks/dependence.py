"""Errors, false detections and speed on dependent rows. See docs/benchmarks/dependence.md."""

import os

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import dagscore as ds
from dagscore.scoring.problem import build_problem
from harness import FULL, print_table, run_in_peer_environment, run_sections, time_call
from realistic import run_tetrad
from workloads import count_errors, generate_case

FIRST_SEED = 100
"""Earlier seeds were used in development."""


def list_seeds(quick_count, full_count):
    return range(FIRST_SEED, FIRST_SEED + (full_count if FULL else quick_count))


def learn_matrices(case):
    """Return the CPDAG, with an undirected edge set both ways, and the lagged edges at any lag."""
    result = ds.learn(case.frame, bootstrap_count=0, threads=1)
    current, lagged = np.zeros((2, *case.truth.shape), bool)
    arrows, links = result.cpdag_edges
    for a, b in [*arrows, *links, *(link[::-1] for link in links)]:
        current[a, b] = True
    for parent, child in result.lagged_edges[["parent", "child"]].to_numpy():
        lagged[case.names.index(parent), case.names.index(child)] = True
    return current, lagged


def count_case_errors(case, current, lagged):
    truth = np.zeros_like(lagged) if case.lagged_truth is None else case.lagged_truth
    return sum(count_errors(current, case.truth)[:3]), (lagged != truth).sum()


def measure_errors():
    rows = []
    for name in ("clustered", "series"):
        cases = [generate_case(name, seed) for seed in list_seeds(30, 200)]
        errors, lagged = np.mean([count_case_errors(c, *learn_matrices(c)) for c in cases], axis=0)
        rows.append({"workload": name, "errors": errors, "lagged errors": lagged})
    print_table("Mean errors, with nothing declared", rows)


def sample_clustered(noise):
    values = np.repeat(noise[:30], 20, axis=0) + 0.5 * noise[30:630]
    return pd.DataFrame(values).assign(firm_id=np.repeat(np.arange(30), 20))


DEPENDENT_ROWS = {
    "random walks": lambda noise: noise[:200].cumsum(axis=0),
    "trends": lambda noise: (
        np.outer(range(200), np.linspace(0.01, 0.05, noise.shape[1])) + noise[:200]
    ),
    "AR(2)": lambda noise: lfilter([1], [1, -1.2, 0.5], noise[:300], axis=0),
    "clustered": sample_clustered,
    "repeated rows": lambda noise: np.repeat(noise[:100], 5, axis=0),
}
NOISE_ROWS = 630


def measure_false_edges():
    rows = []
    for name, build_table in DEPENDENT_ROWS.items():
        rngs = map(np.random.default_rng, list_seeds(60, 400))
        tables = (build_table(rng.normal(size=(NOISE_ROWS, 6))) for rng in rngs)
        flags = [ds.posterior(table).adjacency.to_numpy().max() > 0.95 for table in tables]
        rows.append({"table": name, "tables": len(flags), "with an edge above 0.95": sum(flags)})
    print_table("Six unrelated columns", rows)


def measure_false_arrows():
    rows = []
    for name, build_table in DEPENDENT_ROWS.items():
        rngs = map(np.random.default_rng, list_seeds(20, 200))
        tables = (build_table(rng.exponential(size=(NOISE_ROWS, 2)) - 1) for rng in rngs)
        flags = [ds.direction(table, 0, 1, threads=1).arrow is not None for table in tables]
        rows.append({"table": name, "tables": len(flags), "with an arrow": sum(flags)})
    print_table("Two unrelated columns with skewed errors", rows)


def measure_random_walks():
    rows = []
    for p, n in ((6, 50), (6, 200), (20, 100), (40, 80)):
        counts = []
        for seed in list_seeds(20, 200):
            walks = np.random.default_rng(seed).normal(size=(n, p)).cumsum(axis=0)
            result = ds.learn(walks, bootstrap_count=0, threads=1)
            false_edges = result.lagged_edges.query("parent != child or lag > 1")
            counts.append((len(false_edges), len(result.dag.edges)))
        lagged, current = np.mean(counts, axis=0)
        rows.append({"series": p, "rows": n, "lagged": lagged, "contemporaneous": current})
    print_table("False edges between unrelated random walks", rows)


def measure_false_detections():
    variants = {
        "as drawn": lambda frame, rng: frame,
        "with an id and a date": lambda frame, rng: frame.assign(
            site_id=rng.integers(0, 20, len(frame)),
            date=pd.date_range("2020-01-01", periods=len(frame)),
        ),
        "sorted by a column": lambda frame, rng: frame.sort_values("v0"),
        "resampled": lambda frame, rng: frame.sample(frac=1, replace=True, random_state=rng),
    }
    counts, seeds = dict.fromkeys(variants, 0), list_seeds(200, 2000)
    for seed in seeds:
        workload = ("linear", "skewed", "likert", "nonlinear")[seed % 4]
        frame = generate_case(workload, seed, p=8, n=(50, 200, 1000)[seed % 3]).frame
        for name, build_variant in variants.items():
            table = build_variant(frame, np.random.default_rng(seed))
            counts[name] += build_problem(table, "linear").dataset.design.is_dependent
    rows = [{"table": k, "tables": len(seeds), "taken as dependent": v} for k, v in counts.items()]
    print_table("Independent rows", rows)


def run_pcmci(tables):
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    results = []
    for rows in tables:
        search = PCMCI(DataFrame(rows), ParCorr(), verbosity=0)
        seconds, result = time_call(search.run_pcmciplus, tau_max=1, pc_alpha=0.01)
        graph = result["graph"]
        results.append(
            (seconds, np.isin(graph[..., 0], ["-->", "o-o", "x-x"]), graph[..., 1] != "")
        )
    return results


def run_tetrad_with_lags(tables):
    os.environ["TETRAD_LAGGED"] = "1"
    frames = [pd.DataFrame(np.hstack([rows[1:], rows[:-1]])) for rows in tables]
    p = tables[0].shape[1]
    return [(seconds, edges[:p, :p], edges[p:, :p]) for seconds, edges in run_tetrad(frames)]


def measure_speed():
    rows = []
    for p, seeds in ((12, list_seeds(3, 20)), (50, list_seeds(1, 5))):
        cases = [generate_case("series", seed, p=p) for seed in seeds]
        tables = [case.frame[case.names].to_numpy() for case in cases]
        timed = [time_call(learn_matrices, case, repeats=3) for case in cases]
        methods = {
            "dagscore": [(seconds, *matrices) for seconds, matrices in timed],
            "PCMCI+": run_in_peer_environment(run_pcmci, tables),
            "Tetrad BOSS": run_tetrad_with_lags(tables),
        }
        for method, results in methods.items():
            scores = [
                (r[0], *count_case_errors(c, *r[1:])) for c, r in zip(cases, results, strict=True)
            ]
            means = dict(
                zip(("seconds", "errors", "lagged errors"), np.mean(scores, 0), strict=True)
            )
            rows.append({"series": p, "method": method, **means})
    print_table("CPU time on 500 steps", rows)


def measure_scaling():
    rows = []
    for n in (1_000, 10_000, 100_000):
        frame = pd.DataFrame(np.random.default_rng(0).normal(size=(n, 20)))
        keyed = frame.assign(site=np.arange(n) // 10)
        tables = {
            "no detection": ds.read(frame, group=False, time=False),
            "detection": ds.read(frame),
            "groups of 10": ds.read(keyed, group="site", time=False),
            "series": ds.read(frame, max_lag=1),
        }
        times = {
            k: 1e3 * time_call(build_problem, v, "linear", repeats=3)[0] for k, v in tables.items()
        }
        rows.append({"rows": n, **times})
    print_table("Milliseconds to read 20 columns", rows)


if __name__ == "__main__":
    run_sections(
        errors=measure_errors,
        false_edges=measure_false_edges,
        false_arrows=measure_false_arrows,
        random_walks=measure_random_walks,
        false_detections=measure_false_detections,
        scaling=measure_scaling,
        speed=measure_speed,
    )
