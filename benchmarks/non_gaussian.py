"""Whole graphs under the dp prior: beside DirectLiNGAM, beside full scoring, and on real data.

Name sections to run only those: python benchmarks/non_gaussian.py lingam real_data
"""

from itertools import product

import numpy as np
import pandas as pd

import dagscore as ds
from dagscore.graphs.dags import list_arcs
from dagscore.graphs.distance import compute_shd
from dagscore.graphs.equivalence import PDAGEdges, compute_cpdag
from dagscore.methods.posterior import build_posterior_result
from dagscore.sampling.exact import compute_exact_posterior
from dagscore.scoring.problem import build_problem
from harness import (
    FULL,
    get_data_directory,
    print_table,
    run_in_peer_environment,
    run_sections,
    time_call,
)

LINEAR = {"name": "dp", "forms": "linear"}
DISTRIBUTIONS = ("bimodal", "heavy-tailed", "skewed")
ROW_COUNT = 500
FIRST_SEED = 6000


def iter_workloads(count, variables, errors, degree=4):
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        model = ds.random_model(variables=variables, degree=degree, errors=errors, seed=seed)
        data = model.sample(ROW_COUNT, seed)
        yield model, (data - data.mean()) / data.std()


def to_directed_pdag(arcs):
    return PDAGEdges(frozenset(arcs), frozenset())


def run_direct_lingam(tables):
    import lingam

    lingam.DirectLiNGAM().fit(tables[0][:, :3])
    runs = [time_call(lingam.DirectLiNGAM().fit, table) for table in tables]
    return [(seconds, np.argwhere(fit.adjacency_matrix_.T).tolist()) for seconds, fit in runs]


def compare_lingam():
    rows = []
    for variables, distribution in product((10, 20, 50), DISTRIBUTIONS):
        cases = list(
            iter_workloads(10 if FULL else max(40 // variables, 1), variables, distribution)
        )
        peer_runs = run_in_peer_environment(
            run_direct_lingam, [data.to_numpy() for _, data in cases]
        )
        measurements = []
        for (model, data), (peer_seconds, peer_arcs) in zip(cases, peer_runs, strict=True):
            seconds, result = time_call(ds.learn, data, LINEAR, threads=1, bootstrap_count=0)
            truth = to_directed_pdag(list_arcs(model.parents))
            measurements.append(
                {
                    "SHD, .dag": compute_shd(to_directed_pdag(list_arcs(result.parents)), truth),
                    "SHD, .cpdag": compute_shd(result.cpdag_edges, truth),
                    "SHD, DirectLiNGAM": compute_shd(
                        to_directed_pdag(map(tuple, peer_arcs)), truth
                    ),
                    "seconds": seconds,
                    "seconds, DirectLiNGAM": peer_seconds,
                }
            )
        means = pd.DataFrame(measurements).mean()
        ratio = means["seconds"] / means["seconds, DirectLiNGAM"]
        rows.append(
            {
                "variables": variables,
                "errors": distribution,
                "data sets": len(cases),
                **means,
                "time ratio": ratio,
            }
        )
    print_table(f"SHD to the true DAG (degree 4, {ROW_COUNT} rows, linear forms; means)", rows)


def count_oriented_edges(pdag, reference):
    """Count the undirected edges of `reference` that `pdag` orients, and their total."""
    return sum(tuple(sorted(arc)) in reference.links for arc in pdag.arrows), len(reference.links)


def measure_gaussian_orientation():
    """A DAG in the wrong equivalence class orients truly undirected edges under any prior."""
    rows = []
    for variables, count in ((10, 40 if FULL else 6), (20, 15 if FULL else 1)):
        counts = []
        for model, data in iter_workloads(count, variables, "gaussian"):
            truth, result = compute_cpdag(model.parents), ds.learn(data, LINEAR, threads=1)
            counts.append(
                [
                    count_oriented_edges(result.cpdag_edges, compute_cpdag(result.parents)),
                    count_oriented_edges(result.cpdag_edges, truth),
                    count_oriented_edges(ds.learn(data, "bge").cpdag_edges, truth),
                ]
            )
        titles = ("dp, of its DAG's class", "dp, of the true class", "bge, of the true class")
        shares = (f"{n} of {links} ({n / max(links, 1):.1%})" for n, links in np.sum(counts, 0))
        rows.append(
            {"variables": variables, "data sets": count, **dict(zip(titles, shares, strict=True))}
        )
    print_table("Gaussian data: a class's undirected edges that get an arrow", rows)


def time_default_forms():
    rows = []
    for variables in (5, 8, 11) if FULL else (5, 8):
        [(_, data)] = iter_workloads(1, variables, "skewed", degree=3)
        methods = {f"{each.__name__}, s": each for each in (ds.learn, ds.posterior)}
        seconds = {
            title: time_call(each, data, "dp", threads=1)[0] for title, each in methods.items()
        }
        rows.append({"variables": variables, **seconds})
    print_table(
        f"Plain dp, with its nonlinear forms (degree 3, {ROW_COUNT} rows, skewed errors)", rows
    )


def compare_full_scoring():
    rows = []
    for distribution in (*DISTRIBUTIONS, "gaussian"):
        losses, max_differences, z_scores = [], [], []
        for _, data in iter_workloads(6 if FULL else 2, 4, distribution, degree=2):
            # Another seed, so that no estimate is shared with the screened runs.
            problem = build_problem(data, LINEAR, seed=1)
            full = build_posterior_result(
                data, problem, compute_exact_posterior(problem, threads=1, seed=1)
            )
            dag = ds.learn(data, LINEAR, threads=1).parents
            score = sum(
                problem.local_score.evidence(*family).log
                + problem.weights.compute_log_weight(*family)
                for family in enumerate(dag)
            )
            losses.append(round(full.top(1)["log_score"].iloc[0] - score, 6))
            screened = ds.posterior(data, LINEAR, threads=1)
            difference = (screened.edges - full.edges).abs().to_numpy()
            max_differences.append(difference.max())
            z_scores.extend(
                difference[difference > 0.002]
                / np.hypot(screened.se, full.se).to_numpy()[difference > 0.002]
            )
        rows.append(
            {
                "errors": distribution,
                "same best DAG": f"{losses.count(0)} of {len(losses)}",
                "largest loss in log score": max(losses),
                "max difference in edge probability": max(max_differences),
                "differences over 0.002": len(z_scores),
                "of those, over 3 errors": int(np.sum(np.array(z_scores) > 3)),
            }
        )
    print_table("Screened against every family in full, on four variables", rows)


def evaluate_sachs():
    if (directory := get_data_directory()) is None:
        print("\nSachs: skipped, since DAGSCORE_DATA names no directory.")
        return
    data = pd.read_csv(directory / "sachs" / "observational.csv")
    edges = pd.read_csv(directory / "sachs" / "consensus_17.csv").to_numpy()
    truth = to_directed_pdag(tuple(map(data.columns.get_loc, edge)) for edge in edges)
    rows = []
    for prior in ("dp", "bge"):
        seconds, result = time_call(ds.learn, data, prior, threads=1, bootstrap_count=0)
        rows.append(
            {
                "prior": prior,
                "arrows": len(result.cpdag_edges.arrows),
                "undirected": len(result.cpdag_edges.links),
                "right arrows": len(result.cpdag_edges.arrows & truth.arrows),
                "SHD, .cpdag": compute_shd(result.cpdag_edges, truth),
                "SHD, .dag": compute_shd(to_directed_pdag(list_arcs(result.parents)), truth),
                "seconds": seconds,
            }
        )
    print_table(f"Sachs's {len(data)} observational rows with defaults, against 17 edges", rows)


if __name__ == "__main__":
    for warm_up, method in ((5, "exact"), (11, "order")):
        ds.learn(ds.simulate(variables=warm_up, degree=1, n=50), LINEAR, threads=1, method=method)
    run_sections(
        lingam=compare_lingam,
        gaussian_errors=measure_gaussian_orientation,
        full_scoring=compare_full_scoring,
        nonlinear=time_default_forms,
        real_data=evaluate_sachs,
    )
