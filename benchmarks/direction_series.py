"""`direction` on dependent rows that have no key column, and whose design is not declared."""

import numpy as np
from scipy.signal import lfilter

import dagscore as ds
from harness import FULL, print_table

SHAPE = (150, 2)
EDGE = np.array([[1, 0.8], [0, 1]])


def sample_noise(rng, index, shape=SHAPE):
    return rng.normal(size=shape) if index % 2 else rng.exponential(size=shape) - 1


def sample_trends(rng, index):
    noise, times = sample_noise(rng, index), np.linspace(0, 1, SHAPE[0])[:, None]
    return noise + times ** rng.integers(1, 3, 2) * rng.uniform(2, 8, 2)


def sample_clusters(rng, index):
    return np.repeat(1.5 * sample_noise(rng, index, (15, 2)), 10, 0) + sample_noise(rng, index)


def apply_autoregression(noise, *coefficients):
    return lfilter([1], [1, *np.negative(coefficients)], noise, axis=0)


SCENARIOS = {
    "random walks": lambda rng, index: sample_noise(rng, index).cumsum(axis=0),
    "trends": sample_trends,
    "AR(2)": lambda rng, index: apply_autoregression(sample_noise(rng, index), 1.2, -0.35),
    "clusters": sample_clusters,
    "repeated rows": lambda rng, index: np.repeat(sample_noise(rng, index, (30, 2)), 5, 0),
    "Gaussian walks, x -> y": lambda rng, _: (rng.normal(size=SHAPE) @ EDGE).cumsum(axis=0),
    "AR(1), x -> y": lambda rng, _: apply_autoregression(rng.exponential(size=SHAPE), 0.6) @ EDGE,
}


def count_arrows(scenario, count, **options):
    samples = (SCENARIOS[scenario](np.random.default_rng([i, 7]), i) for i in range(count))
    arrows = [ds.direction(ds.read(each, **options), 0, 1, threads=1).arrow for each in samples]
    counts = {"x -> y": arrows.count((0, 1)), "y -> x": arrows.count((1, 0))}
    return {"pairs": scenario, "declared": bool(options), **counts}


if __name__ == "__main__":
    count = 200 if FULL else 20
    rows = [count_arrows(scenario, count) for scenario in SCENARIOS]
    rows.append(count_arrows("AR(1), x -> y", count, max_lag=1))
    print_table(f"Arrows on {count} data sets of {SHAPE[0]} rows", rows)
