"""Order search and exact search beside FLOP and andrey.

python benchmarks/search.py [--full]
"""

import json
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

import dagscore as ds
from dagscore.graphs.dags import build_dag, sort_topologically
from dagscore.graphs.distance import compute_shd
from dagscore.graphs.equivalence import PDAGEdges, compute_cpdag
from harness import (
    FULL,
    compute_geometric_mean,
    get_data_directory,
    print_table,
    run_in_peer_environment,
    time_call,
)

SEED = 7000
FLOP_OPTIONS = {"prior": {"name": "bic", "penalty": 2}, "graph_prior": "uniform"}
time_wall_clock = partial(time_call, clock=time.perf_counter)
NETWORKS = ("ecoli70", "magic-niab")


def sample_case(model, n, seed):
    """Return standardized rows of `model`, and its CPDAG."""
    rows = model.sample(n, seed)
    return (rows - rows.mean()) / rows.std(), compute_cpdag(model.parents)


def sample_workload(p, degree, seed, n=1000, **options):
    return sample_case(ds.random_model(variables=p, degree=degree, seed=seed, **options), n, seed)


def sample_network(name, n, seed):
    network = json.loads((get_data_directory() / "networks" / f"{name}.json").read_text())
    equations = {
        node: {
            "slopes": dict(
                zip(network["parents"][node], network["coefficients"][node], strict=True)
            ),
            "sd": network["sd"][node],
        }
        for node in np.random.default_rng(seed).permutation(network["nodes"]).tolist()
    }
    return sample_case(ds.random_model(equations=equations), n, seed)


def run_flop(tables):
    import flopsearch

    return [time_call(flopsearch.flop, rows, 2.0, restarts=20) for rows in tables]


def run_andrey(tables, method, options):
    import andrey

    search = getattr(andrey, method)
    search(tables[0][:, :5], **options)
    runs = [time_call(search, rows, **options) for rows in tables]
    # Convert to FLOP's encoding: 1 for an arrow, and 2 both ways for an undirected edge.
    marks = [(seconds, found.structure.to_numpy()) for seconds, found in runs]
    return [(seconds, (m == 1) * (1 + (m.T == 1))) for seconds, m in marks]


def run_peer(function, cases, *arguments):
    """Return a peer's mean time, and its CPDAG for each case."""
    runs = run_in_peer_environment(function, [rows.to_numpy() for rows, _ in cases], *arguments)
    cpdags = [
        PDAGEdges(
            *(frozenset(map(tuple, np.argwhere(m).tolist())) for m in (a == 1, np.triu(a == 2)))
        )
        for _, a in runs
    ]
    return float(np.mean([seconds for seconds, _ in runs])), cpdags


def run_learn(cases, repeats=1, **options):
    """Return the mean time of `learn` on one thread, and its CPDAG for each case."""

    def find_cpdag(rows):
        return ds.learn(rows, threads=1, **options).cpdag_edges

    find_cpdag(cases[0][0].iloc[:, :8])
    runs = [time_call(find_cpdag, rows, repeats=repeats) for rows, _ in cases]
    return float(np.mean([seconds for seconds, _ in runs])), [cpdag for _, cpdag in runs]


def sum_shd(cpdags, cases):
    return sum(compute_shd(found, truth) for found, (_, truth) in zip(cpdags, cases, strict=True))


def score_cpdag(cpdag, rows, prior=FLOP_OPTIONS["prior"]):
    """Score a consistent extension of `cpdag`, built by removing sinks (Dor and Tarsi 1992)."""
    arrows, links, arcs = set(cpdag.arrows), set(cpdag.links), []
    neighbors = {v: set() for v in range(rows.shape[1])}
    for a, b in arrows | links:
        neighbors[a].add(b)
        neighbors[b].add(a)
    while neighbors:
        sink = next(
            v
            for v, adjacent in neighbors.items()
            if not any((v, u) in arrows for u in adjacent)
            and all((u, v) in arrows or adjacent - {u} <= neighbors[u] for u in adjacent)
        )
        for u in neighbors.pop(sink):
            neighbors[u].remove(sink)
            arcs.append((u, sink))
    score, names = ds.Score(rows, prior), rows.columns
    dag = build_dag(len(names), arcs)
    return sum(score.local_score(names[v], names[list(dag[v])]) for v in range(len(names)))


def compare_flop(title, case_groups):
    table = []
    for label, cases in case_groups.items():
        peer_seconds, peer_cpdags = run_peer(run_flop, cases)
        learn_seconds, same_score_cpdags = run_learn(cases, repeats=3, restarts=20, **FLOP_OPTIONS)
        default_seconds, default_cpdags = run_learn(cases, method="order")
        score_differences = [
            score_cpdag(cpdag, rows) - score_cpdag(peer_cpdag, rows)
            for cpdag, peer_cpdag, (rows, _) in zip(
                same_score_cpdags, peer_cpdags, cases, strict=True
            )
        ]
        table.append(
            {
                "workload": label,
                "data sets": len(cases),
                "FLOP s": peer_seconds,
                "same score s": learn_seconds,
                "times faster": peer_seconds / learn_seconds,
                "score better / worse": f"{sum(x > 1e-6 for x in score_differences)} / "
                f"{sum(x < -1e-6 for x in score_differences)}",
                "FLOP SHD": sum_shd(peer_cpdags, cases),
                "same score SHD": sum_shd(same_score_cpdags, cases),
                "defaults s": default_seconds,
                "defaults SHD": sum_shd(default_cpdags, cases),
            }
        )
    total = {key: sum(row[key] for row in table) if "SHD" in key else "" for key in table[0]}
    speedup = compute_geometric_mean(row["times faster"] for row in table)
    print_table(title, [*table, total | {"workload": "all", "times faster": speedup}])


def compare_xges():
    cases = [sample_workload(500, 4, SEED + i, n=2000) for i in range(3 if FULL else 1)]
    runs = {
        "andrey XGES, penalty 2": run_peer(run_andrey, cases, "xges", {"lambda_value": 2.0}),
        "same score": run_learn(cases, method="order", **FLOP_OPTIONS),
        "defaults": run_learn(cases, method="order"),
    }
    print_table(
        f"500 variables, degree 4, 2,000 rows; {len(cases)} data sets",
        [{"search": k, "s": s, "SHD": sum_shd(found, cases)} for k, (s, found) in runs.items()],
    )


def measure_thread_speedup():
    table = []
    for p, degree, n in ((500, 4, 2000), (200, 8, 1000)):
        tables = [sample_workload(p, degree, SEED + i, n)[0] for i in range(3 if FULL else 1)]
        one, two = (
            np.mean(
                [time_wall_clock(ds.learn, rows, threads=count, repeats=2)[0] for rows in tables]
            )
            for count in (1, 2)
        )
        table.append(
            {"variables": p, "degree": degree, "one s": one, "two s": two, "ratio": one / two}
        )
    print_table("Threads, by wall time", table)


def compare_exact_search():
    cases = [sample_workload(15, 4, SEED + i) for i in range(3)]
    peer_seconds, peer_cpdags = run_peer(run_andrey, cases, "exact_search", {"search_method": "dp"})
    learn_seconds, found = run_learn(
        cases, repeats=3, method="exact", prior="bic", graph_prior="uniform"
    )
    row = {
        "andrey DP s": peer_seconds,
        "exact s": learn_seconds,
        "times faster": peer_seconds / learn_seconds,
    }
    row["max score difference"] = max(
        abs(score_cpdag(cpdag, rows, "bic") - score_cpdag(peer_cpdag, rows, "bic"))
        for cpdag, peer_cpdag, (rows, _) in zip(found, peer_cpdags, cases, strict=True)
    )
    print_table("Exact search on 15 variables, BIC", [row])


def measure_optimum_rate():
    table = []
    for n in (50, 300, 5000):
        row = {"rows": n}
        for degree in (2, 4, 7):
            sizes = (8, 12, 15) * (16 if FULL else 4)
            found = 0
            for i, p in enumerate(sizes):
                rows, _ = sample_workload(p, degree, SEED + i, n)
                best, searched = (ds.learn(rows, method=m, threads=1) for m in ("exact", "order"))
                found += searched.log_score > best.log_score - 1e-6
            row[f"degree {degree}"] = f"{found} of {len(sizes)}"
        table.append(row)
    print_table("How often order search finds the exact optimum on 8 to 15 variables", table)


def time_known_order():
    table = []
    for degree in (2, 4, 8):
        times = {"linear": 0.0, "bge": 0.0, "moment": 0.0}
        for i in range(3):
            model = ds.random_model(variables=200, degree=degree, seed=SEED + i)
            order = [model.names[v] for v in sort_topologically(model.parents, model.names)]
            rows = model.sample(1000, SEED + i)
            for prior in times:
                times[prior] += (
                    time_call(ds.learn, rows, prior, order=order, threads=1, repeats=3)[0] / 3
                )
        seconds = {f"{prior} s": value for prior, value in times.items()}
        table.append({"degree": degree, **seconds, "ratio": times["moment"] / times["linear"]})
    print_table("A known order on 200 variables", table)


def measure_large_run(p, n, method):
    rows, truth = sample_workload(p, 4, SEED, n)
    ds.learn(rows.iloc[:, :8], method=method)
    seconds, result = time_wall_clock(ds.learn, rows, method=method)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    found = {"s": seconds, "peak GB": peak, "SHD": compute_shd(result.cpdag_edges, truth)}
    return {"variables": p, "rows": n, "method": method, **found}


def measure_large_runs():
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        table = list(pool.map(measure_large_run, (2000, 24), (4000, 1000), ("order", "exact")))
    print_table("Large problems on every core, each in a separate process", table)


def main():
    counts = {50: 20, 100: 10, 200: 5} if FULL else {50: 6, 100: 3, 200: 1}
    compare_flop(
        "Beside FLOP: 20 restarts, one thread, 1,000 rows; SHD summed over the data sets",
        {
            f"{p} variables, degree {degree}": [
                sample_workload(p, degree, SEED + i) for i in range(count)
            ]
            for p, count in counts.items()
            for degree in (4, 8)
        },
    )
    seeds = range(SEED, SEED + (30 if FULL else 10))
    case_groups = {
        "50, scale-free": [sample_workload(50, 4, seed, shape="scale-free") for seed in seeds],
        "50, weak weights": [sample_workload(50, 4, seed, weights=(0.1, 0.4)) for seed in seeds],
    }
    compare_flop("Other graphs", case_groups)
    if get_data_directory():
        case_groups = {
            f"{name}, {n} rows": [sample_network(name, n, seed) for seed in seeds]
            for name in NETWORKS
            for n in (200, 1000, 5000)
        }
        compare_flop("Published networks", case_groups)
    else:
        print("\nPublished networks are skipped: DAGSCORE_DATA names no directory.")
    compare_xges()
    measure_thread_speedup()
    compare_exact_search()
    measure_optimum_rate()
    time_known_order()
    if FULL:
        measure_large_runs()


if __name__ == "__main__":
    main()
