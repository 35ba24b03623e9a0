"""Error rates and speed of `check_graph`, and error rates of `monitor` under `moment`."""

from itertools import product

import numpy as np
import pandas as pd

import dagscore as ds
from harness import FULL, print_table, run_sections, time_call
from workloads import generate_case

FIRST_SEED = 1000
"""The rules were chosen on seeds below 100."""
NESTED = {"null": "x <- z -> y", "edge": "x <- z -> y; x -> y"}


def build_graph(case, omitted=None):
    from pgmpy.base import DAG

    graph = DAG()
    graph.add_nodes_from(case.names)
    arcs = map(tuple, np.argwhere(case.truth))
    graph.add_edges_from([(case.names[a], case.names[b]) for a, b in arcs if (a, b) != omitted])
    return graph


def measure_errors():
    rows, count = [], 200 if FULL else 40
    for workload in ("linear", "mixed", "nonlinear"):
        for p in (5, 15, 30):
            is_rejected, is_top, confirmed = [], [], []
            for seed in range(FIRST_SEED, FIRST_SEED + count):
                case = generate_case(workload, seed, p=p, degree=2 if p == 5 else 3)
                check = ds.check_graph(case.frame, build_graph(case))
                is_rejected.append(check.is_consistent is False)
                confirmed += [each.status == "confirmed" for each in check.findings]
                if len(arcs := np.argwhere(case.truth)):
                    omitted = tuple(arcs[np.random.default_rng(seed).integers(len(arcs))])
                    edges = ds.check_graph(case.frame, build_graph(case, omitted)).missing_edges
                    top = set(edges[["parent", "child"]].head(1).to_numpy().ravel())
                    is_top.append(top == {case.names[v] for v in omitted})
            rows.append(
                {
                    "workload": workload,
                    "variables": p,
                    "true graph rejected, %": 100 * np.mean(is_rejected),
                    "omitted edge first, %": 100 * np.mean(is_top),
                    "confirmed, %": 100 * np.mean(confirmed),
                }
            )
    print_table(f"True and incomplete graphs: 1,000 rows, {count} data sets each", rows)


def generate_triple(kind, effect, n, seed):
    """z confounds x and y, and x explains the share `effect`² of what z leaves of y's variance."""
    rng = np.random.default_rng([seed, *kind.encode()])
    z, noise, error = rng.normal(size=(3, n))
    x, term, baseline = 0.7 * z + noise, noise, 0.7 * z
    if kind == "mixed":
        codes = rng.integers(3, size=n)
        shares = np.array([0.25, 0.7, 0.5])[codes]
        is_exposed = rng.random(n) < shares
        z, x = np.array(["north", "east", "south"])[codes], np.where(is_exposed, "yes", "no")
        term = (is_exposed - shares) / np.sqrt(np.mean(shares * (1 - shares)))
        baseline = np.array([0.0, 1.0, -0.7])[codes]
    elif kind == "nonlinear":
        x, baseline = np.abs(z) + noise, np.tanh(2 * z)
    elif kind == "U-shaped":
        x, term = noise, (noise**2 - 1) / np.sqrt(2)
    y = baseline + effect / np.sqrt(1 - effect**2) * term + error
    return pd.DataFrame({"z": z, "x": x, "y": y})


def measure_confirmation():
    rows, count = [], 1000 if FULL else 100
    for kind in ("linear", "mixed", "nonlinear", "U-shaped"):
        row = {"data": kind}
        for effect, n in ((0.1, 1000), (0.1, 3000), (0.0, 1000), (0.0, 5000)):
            frames = (generate_triple(kind, effect, n, FIRST_SEED + i) for i in range(count))
            results = [ds.check_graph(frame, NESTED["null"]).is_consistent for frame in frames]
            row[f"effect {effect:g}, n = {n:,}"] = 100 * results.count(True) / count
        rows.append(row)
    print_table(f"Confirmed, % of {count} data sets", rows)


def measure_monitoring():
    rows, count = [], 500 if FULL else 100
    for kind in ("mixed", "nonlinear", "U-shaped"):
        for effect in (0.0, 0.1, 0.2) if kind == "U-shaped" else (0.0, 0.1):
            frames = (generate_triple(kind, effect, 4000, FIRST_SEED + i) for i in range(count))
            results = [ds.monitor(frame, NESTED, "moment", batch=250) for frame in frames]
            decisions = [each.decision for each in results]
            shares = {f"{key}, %": 100 * decisions.count(key) / count for key in NESTED}
            median = float(np.median([each.n for each in results]))
            rows.append({"data": kind, "effect": effect, **shares, "median n": median})
    print_table(f"Decisions of monitor: a look every 250 rows up to 4,000, {count} runs", rows)


def measure_speed():
    from pgmpy.ci_tests import get_ci_test
    from pgmpy.metrics import ImpliedCIs

    def run_check(frame, graph):
        return ds.check_graph(frame, graph, threads=1).independencies

    rows = []
    for p, workload in product((30, 500) if FULL else (30,), ("linear", "mixed")):
        case = generate_case(workload, FIRST_SEED, p=p)
        graph, peer_seconds = build_graph(case), np.nan
        seconds, table = time_call(run_check, case.frame, graph, repeats=5 if p == 30 else 1)
        if p == 30 and (FULL or workload == "linear"):
            peer = ImpliedCIs(show_progress=False)
            peer_seconds = time_call(peer.evaluate, X=case.frame, causal_graph=graph)[0]
        elif p == 30:  # Its test fits random forests, so extrapolate from every 30th pair.
            test, pairs = get_ci_test(data=case.frame), table[["a", "b"]].to_numpy()[::30]
            calls = ({"X": a, "Y": b, "Z": list(graph.minimal_dseparator(a, b))} for a, b in pairs)
            peer_seconds = len(table) * np.mean([time_call(test, **call)[0] for call in calls])
        sizes = {"workload": workload, "variables": p, "pairs": len(table)}
        rows.append(
            sizes | {"s": seconds, "pgmpy, s": peer_seconds, "ratio": peer_seconds / seconds}
        )
    print_table("CPU seconds at 1,000 rows", rows)


if __name__ == "__main__":
    run_sections(
        errors=measure_errors,
        confirmation=measure_confirmation,
        monitor=measure_monitoring,
        speed=measure_speed,
    )
