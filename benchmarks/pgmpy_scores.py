"""`Score` and `EvidenceSearch` beside pgmpy's `bic-g` and PyBNesian's BGe.

Hill climbing's path depends on PYTHONHASHSEED, so its rows vary a little between runs.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from pgmpy.causal_discovery import HillClimbSearch
from pgmpy.structure_score import BICGauss

import dagscore as ds
from dagscore.graphs.distance import compute_shd
from dagscore.graphs.equivalence import compute_cpdag
from dagscore.graphs.parsing import parse_graph
from harness import FULL, print_table, run_in_peer_environment, time_call

VARIABLE_COUNT = 20
SEEDS = range(801, 811 if FULL else 804)


def list_families(names):
    """List every family with three parents, in random order."""
    families = [
        (node, parents)
        for node in names
        for parents in combinations([name for name in names if name != node], 3)
    ]
    return [families[index] for index in np.random.default_rng(0).permutation(len(families))]


def measure_throughput(score, families):
    score.local_score(*families[0])
    seconds, _ = time_call(lambda: [score.local_score(*family) for family in families[1:]])
    return (len(families) - 1) / seconds


def time_pybnesian(values, names, families):
    import pandas as pd
    import pybnesian

    data, network = pd.DataFrame(values, columns=names), pybnesian.GaussianNetwork(names)
    families = [(node, list(parents)) for node, parents in families]
    setup_seconds, score = time_call(pybnesian.BGe, data)
    seconds, _ = time_call(lambda: [score.local_score(network, *family) for family in families])
    return setup_seconds, len(families) / seconds


def compare_local_scores():
    rows = []
    for n in (1000, 1_000_000):
        data = ds.random_model(variables=VARIABLE_COUNT, degree=4, seed=800).sample(n, 800)
        families, is_small = list_families(list(data)), n == 1000
        ds.Score(data.head(100))
        setup_seconds, score = time_call(ds.Score, data)
        results = {"dagscore bge": (setup_seconds, measure_throughput(score, families))}
        results["PyBNesian BGe"] = run_in_peer_environment(
            time_pybnesian, data.to_numpy(), list(data), families if is_small else families[:300]
        )
        setup_seconds, score = time_call(BICGauss, data)
        results["pgmpy bic-g"] = (
            setup_seconds,
            measure_throughput(score, families[: 200 if is_small else 6]),
        )
        rows += [
            {
                "rows": f"{n:,}",
                "score": name,
                "set-up, s": setup_seconds,
                "families per second": throughput,
                "dagscore is faster by": results["dagscore bge"][1] / throughput,
            }
            for name, (setup_seconds, throughput) in results.items()
        ]
    print_table("local_score on new families of three parents", rows)


def run_hill_climbing(data, score):
    return HillClimbSearch(score, return_type="dag", show_progress=False).fit(data)


def compare_searches():
    searches = {
        "hill climbing, bic-g": lambda data: run_hill_climbing(data, "bic-g"),
        "hill climbing, Score bic": lambda data: run_hill_climbing(data, ds.Score(data, "bic")),
        "hill climbing, Score": lambda data: run_hill_climbing(data, ds.Score(data)),
        "EvidenceSearch": ds.EvidenceSearch(return_type="dag", threads=1).fit,
        "EvidenceSearch, 20 restarts": ds.EvidenceSearch(
            return_type="dag", restarts=20, threads=1
        ).fit,
    }
    searches["EvidenceSearch"](ds.simulate(variables=VARIABLE_COUNT, degree=4))
    runs = []
    for seed in SEEDS:
        model = ds.random_model(variables=VARIABLE_COUNT, degree=4, seed=seed)
        data = model.sample(1000, seed)
        data = (data - data.mean()) / data.std()
        for name, fit in searches.items():
            seconds, search = time_call(fit, data)
            cpdag = compute_cpdag(parse_graph(search.causal_graph_).to_dag(model.names))
            runs.append((name, seconds, compute_shd(cpdag, compute_cpdag(model.parents))))
    means = pd.DataFrame(runs, columns=["search", "seconds", "SHD"])
    means = means.groupby("search", sort=False).mean()
    means["faster by"] = means["seconds"].iloc[0] / means["seconds"]
    title = f"Searches on {VARIABLE_COUNT} variables and 1,000 rows, means of {len(SEEDS)} graphs"
    print_table(title, means.reset_index().to_dict("records"))


if __name__ == "__main__":
    compare_local_scores()
    compare_searches()
