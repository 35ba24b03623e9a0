"""Coverage of effect intervals, and the speed of adjustment sets and effects.

Sections: graph, posterior, speed.
"""

import itertools
import time

import numpy as np
import pandas as pd
from scipy.special import expit

import dagscore as ds
from harness import FULL, print_table, run_sections, time_call

GRAPH = "x <- a -> y; x <- b -> y; x -> y"
TIERS = {"tiers": [["a", "b"], ["x"], ["y"]]}
REGION_EFFECTS = np.array([0, 1.5, -1, 0.5, -2])


def build_scenarios():
    """Return, by name, a function from a generator and a row count to a table and its effect."""

    def build_scenario(exposure, mean, is_binary=False, noise=None, prepare=None):
        def generate_table(rng, n):
            a, b = rng.normal(size=(2, n))
            x = exposure(rng, a, b)
            if is_binary:
                y = (rng.random(n) < mean(x, a, b)).astype(float)
            else:
                y = mean(x, a, b) + (noise(rng, x) if noise else rng.normal(size=n))
            table = pd.DataFrame({"a": a, "b": b, "x": x, "y": y})
            return prepare(rng, table) if prepare else table

        rng = np.random.default_rng(0)
        a, b = rng.normal(size=(2, 1_000_000))
        x = exposure(rng, a, b)
        if set(x[:100]) == {0, 1}:
            return generate_table, np.mean(mean(1, a, b) - mean(0, a, b))
        return generate_table, np.mean(mean(x + 1e-4, a, b) - mean(x - 1e-4, a, b)) / 2e-4

    def draw_numeric(mean):
        return lambda rng, a, b: mean(a, b) + rng.normal(size=len(a))

    def draw_binary(log_odds):
        return lambda rng, a, b: (rng.random(len(a)) < expit(log_odds(a, b))).astype(float)

    def find_region(b):
        return np.digitize(b, [-1, -0.3, 0.3, 1])

    def delete_by_outcome(rng, table):
        return table.assign(a=table.a.mask(rng.random(len(table)) < expit(table.y / 2 - 1.5)))

    numeric, binary = draw_numeric(lambda a, b: a + b / 2), draw_binary(lambda a, b: a - b / 2)
    return {
        "linear": build_scenario(numeric, lambda x, a, b: x / 2 + a - b),
        "curved confounding": build_scenario(
            draw_numeric(lambda a, b: a**2 + np.sin(2 * b)),
            lambda x, a, b: x / 2 + a**2 + np.sin(2 * b),
        ),
        "product of confounders": build_scenario(
            draw_numeric(lambda a, b: a * b), lambda x, a, b: x / 2 + a * b
        ),
        "curved effect": build_scenario(numeric, lambda x, a, b: 2 * np.tanh(x) + a - b),
        "skewed, unequal errors": build_scenario(
            numeric,
            lambda x, a, b: x / 2 + a - b,
            noise=lambda rng, x: (rng.exponential(size=len(x)) - 1) * (0.5 + np.abs(x)),
        ),
        "modified effect": build_scenario(binary, lambda x, a, b: x * (1 + a) + a**2 + b),
        "rare exposure": build_scenario(
            draw_binary(lambda a, b: a / 2 - 2.8), lambda x, a, b: x + a + b
        ),
        "risk difference": build_scenario(
            binary, lambda x, a, b: expit(x + a - b**2 / 2 - 0.5), is_binary=True
        ),
        "risk per unit": build_scenario(
            numeric, lambda x, a, b: expit(x / 2 + a - b - 1), is_binary=True
        ),
        "text confounder": build_scenario(
            draw_numeric(lambda a, b: a + REGION_EFFECTS[find_region(b)]),
            lambda x, a, b: x / 2 + a + REGION_EFFECTS[find_region(b)],
            prepare=lambda rng, t: t.assign(b=np.array(list("vwxyz"))[find_region(t.b)]),
        ),
        "10% missing": build_scenario(
            numeric,
            lambda x, a, b: x / 2 + a - b,
            prepare=lambda rng, t: t.mask(rng.random(t.shape) < 0.1),
        ),
        "missing by outcome": build_scenario(
            binary, lambda x, a, b: x + a - b, prepare=delete_by_outcome
        ),
        "weak confounders": build_scenario(
            draw_numeric(lambda a, b: 0.08 * a + b), lambda x, a, b: x / 2 + a + 0.08 * b
        ),
        "weak effect": build_scenario(numeric, lambda x, a, b: 0.06 * x + a - b),
    }


def summarize_intervals(intervals, truth):
    low, high = np.transpose(intervals)
    return np.mean((low <= truth) & (truth <= high)), np.median(high - low)


def measure_graph_coverage():
    count, rows = 1000 if FULL else 200, []
    for name, (generate_table, truth) in build_scenarios().items():
        row = {"scenario": name}
        for n in (200, 1000, 10_000) if FULL else (200, 1000):
            tables = (generate_table(np.random.default_rng([n, i]), n) for i in range(count))
            effects = (ds.estimate_effect(table, GRAPH, "x", "y") for table in tables)
            row[f"{n:,} rows"] = summarize_intervals([(e.low, e.high) for e in effects], truth)[0]
        rows.append(row)
    print_table(f"Coverage of 95% intervals given the true graph, in {count} data sets", rows)


def measure_posterior_coverage():
    count, scenarios, rows = 500 if FULL else 60, build_scenarios(), []
    names = ["linear", "weak confounders", "weak effect", "curved confounding", "risk difference"]
    for name, knowledge in itertools.product(names, (TIERS, None)):
        (generate_table, truth), intervals, references = scenarios[name], [], []
        for index in range(count):
            table = generate_table(np.random.default_rng([500, index]), 500)
            prior = "auto" if name in names[3:] else "linear"
            result = ds.posterior(table, prior, knowledge=knowledge, draws=1000, threads=1)
            intervals.append(result.effects("x", "y").loc[0, ["low", "high"]].tolist())
            effect = ds.estimate_effect(table, GRAPH, "x", "y")
            references.append((effect.low, effect.high))
        coverage, width = summarize_intervals(intervals, truth)
        ratio = width / summarize_intervals(references, truth)[1]
        rows.append(
            {"scenario": name, "tiers": bool(knowledge), "coverage": coverage, "width ratio": ratio}
        )
    print_table(f"Coverage from `posterior` at 500 rows, in {count} data sets", rows)


def measure_speed():
    import networkx as nx
    from pgmpy.base import DAG
    from pgmpy.identification import Adjustment

    def build_ladder(count):
        return "x -> y; " + "; ".join(f"x <- a{i} -> b{i} -> y" for i in range(count))

    rows, rng = [], np.random.default_rng(0)

    def add_row(task, function, *arguments):
        rows.append({"task": task, "seconds": time_call(function, *arguments, repeats=2)[0]})

    add_row("100 of 2^49 sets, 100 variables", ds.find_adjustment_sets, build_ladder(49), "x", "y")
    graph = nx.DiGraph(
        pair for pair in itertools.combinations(range(100), 2) if rng.random() < 0.08
    )
    add_row("sets, random graph of 100 variables", ds.find_adjustment_sets, graph, 70, 99)
    add_row("all 64 sets, 14 variables", ds.find_adjustment_sets, build_ladder(6), "x", "y")
    peer = DAG(ds.read_graph(build_ladder(6)).edges, exposures={"x"}, outcomes={"y"})
    start = time.process_time()
    Adjustment("all").identify(peer)
    rows.append({"task": "pgmpy, every valid set of it", "seconds": time.process_time() - start})
    scenarios = build_scenarios()
    for name, n in itertools.product(("linear", "risk difference"), (1000, 100_000)):
        table = scenarios[name][0](rng, n)
        add_row(f"estimate_effect, {name}, {n:,} rows", ds.estimate_effect, table, GRAPH, "x", "y")
    for p in (12, 30, 100) if FULL else (12, 30):
        table = ds.simulate(variables=p, degree=2, n=1000)
        result = ds.posterior(table, "linear", draws=4000, threads=1)
        add_row(f"effects of all pairs, linear prior, {p} variables", result.effects)
    print_table("CPU time", rows)


if __name__ == "__main__":
    run_sections(
        graph=measure_graph_coverage, posterior=measure_posterior_coverage, speed=measure_speed
    )
