"""Error rates of the Gaussian priors, and the SHD of each pair of prior and graph prior.

python benchmarks/defaults.py [pairs] [strong] [noise] [coverage] [--full]

The constants of `linear` and the form of `multiplicity` were chosen on other seeds (100 to 315).
"""

import numpy as np
import pandas as pd

import dagscore as ds
from dagscore.graphs.distance import compute_shd
from harness import FULL, compute_geometric_mean, get_data_directory, print_table, run_sections
from search import NETWORKS, sample_network, sample_workload
from workloads import count_errors, generate_case

SEEDS = range(8000, 8000 + (12 if FULL else 3))
ERROR_RATE_SEEDS = range(8000, 8000 + (100 if FULL else 20))
GAUSSIAN_PRIORS = ("linear", "moment", "bge")
PRIORS = {
    "linear": "linear",
    "bge": "bge",
    "fractional": "fractional",
    "bic, penalty 2": {"name": "bic", "penalty": 2},
}
GRAPH_PRIORS = {
    "multiplicity": lambda p: "multiplicity",
    "fair": lambda p: "fair",
    "edges, 1/p": lambda p: {"name": "edges", "probability": 1 / p},
}
RESTARTS = 10
"""A fixed search budget, so that the priors are compared at equal effort."""


def build_case_groups():
    """Map each group's name to its (data, true CPDAG) pairs."""

    def build_cases(sizes, degrees, rows=(100, 1000), **options):
        return [
            sample_workload(p, degree, seed, n, **options)
            for p in sizes
            for degree in degrees
            for n in rows
            for seed in SEEDS
        ]

    case_groups = {
        "6 to 14 variables": build_cases((6, 10, 14), (2, 4), (50, 300, 3000)),
        "few rows": build_cases((10, 20), (2, 4), (15, 30)),
        "strong edges": build_cases((10, 20), (3,), weights=(0.5, 3)),
        "degree 2": build_cases((20, 50), (2,)),
        "degree 4": build_cases((20, 50, 100), (4,), (300, 1000)),
        "dense": build_cases((20, 50), (8,), (300, 1000)),
        "weak edges": build_cases((10, 20, 50), (4,), (300, 1000), weights=(0.1, 0.4)),
        "scale-free": build_cases((20, 50), (4,), shape="scale-free"),
    }
    if get_data_directory():
        case_groups["networks"] = [
            sample_network(name, n, seed)
            for name in NETWORKS
            for n in (200, 1000)
            for seed in SEEDS
        ]
    return case_groups


def measure_shd(rows, truth, prior, graph_prior):
    p = rows.shape[1]
    search_options = {"method": "exact"} if p <= 12 else {"restarts": RESTARTS}
    result = ds.learn(rows, prior, graph_prior=graph_prior(p), threads=1, **search_options)
    return compute_shd(result.cpdag_edges, truth)


def compare_prior_pairs():
    case_groups = build_case_groups()
    totals = {
        (name, graph_prior_name): {
            group: sum(measure_shd(*case, prior, graph_prior) for case in members)
            for group, members in case_groups.items()
        }
        for name, prior in PRIORS.items()
        for graph_prior_name, graph_prior in GRAPH_PRIORS.items()
    }
    best = {group: min(row[group] for row in totals.values()) for group in case_groups}
    table = []
    for (name, graph_prior_name), row in totals.items():
        ratios = [row[group] / best[group] for group in case_groups]
        summary = {"mean ratio": compute_geometric_mean(ratios), "worst ratio": max(ratios)}
        table.append({"prior": name, "graph prior": graph_prior_name, **row, **summary})
    table.sort(key=lambda row: row["mean ratio"])
    print_table("Total SHD in each group of data sets, and its ratio to the group's best", table)


def find_adjacency(rows, prior):
    """Return the learned CPDAG as a boolean matrix, with undirected edges set both ways."""
    cpdag = ds.learn(rows, prior, graph_prior="multiplicity", threads=1).cpdag_edges
    adjacency = np.zeros((rows.shape[1],) * 2, bool)
    for parent, child in (*cpdag.arrows, *cpdag.links, *(link[::-1] for link in cpdag.links)):
        adjacency[parent, child] = True
    return adjacency


def measure_strong_effects():
    table = []
    for n in (200, 1000):
        cases = [generate_case("strong", seed, n=n) for seed in ERROR_RATE_SEEDS]
        errors = {
            prior: np.mean(
                [sum(count_errors(find_adjacency(c.frame, prior), c.truth)[:3]) for c in cases]
            )
            for prior in GAUSSIAN_PRIORS
        }
        table.append({"rows": n, **errors})
    print_table("Mean errors on the workload strong", table)


def measure_noise():
    table = []
    for shape in ((6, 12), (10, 15), (12, 40), (25, 25), (40, 80), (60, 12), (100, 100)):
        tables = [np.random.default_rng(seed).normal(size=shape) for seed in ERROR_RATE_SEEDS]
        options = {"graph_prior": "multiplicity", "restarts": RESTARTS, "threads": 1}
        edge_counts = {
            prior: np.mean([len(ds.learn(rows, prior, **options).dag.edges) for rows in tables])
            for prior in ("linear", "bge")
        }
        table.append({"rows": shape[0], "variables": shape[1], **edge_counts})
    print_table("Mean edge count on independent noise", table)


def is_slope_covered(prior, n, first_slope, seed):
    """Return whether the 95% interval of b -> c in a -> b -> c contains its slope of 1."""
    a, b, c = np.random.default_rng([seed, n, first_slope]).normal(size=(3, n))
    b += first_slope * a
    data = pd.DataFrame({"a": a, "b": b, "c": b + c})
    knowledge = {"required": "a -> b -> c", "forbidden": "a -> c"}
    edges = ds.learn(data, prior, knowledge=knowledge, threads=1).edges
    low, high = edges.set_index(["parent", "child"]).loc[("b", "c"), ["low", "high"]]
    return low <= 1 <= high


def measure_coverage():
    seeds, table = range(10 * len(ERROR_RATE_SEEDS)), []
    for n, first_slope in ((10, 1), (10, 500), (1000, 1), (1000, 500)):
        rates = {
            prior: np.mean([is_slope_covered(prior, n, first_slope, seed) for seed in seeds])
            for prior in ("linear", "bge")
        }
        table.append({"rows": n, "slope of a -> b": first_slope, **rates})
    print_table(f"Coverage of 95% intervals in {len(seeds)} samples", table)


if __name__ == "__main__":
    run_sections(
        pairs=compare_prior_pairs,
        strong=measure_strong_effects,
        noise=measure_noise,
        coverage=measure_coverage,
    )
