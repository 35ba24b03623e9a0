"""`direction`: speed beside causal-learn's ANM, simulated pairs, and the published study."""

import tempfile

import numpy as np
import pandas as pd

import dagscore as ds
from harness import (
    FULL,
    ROOT,
    compute_geometric_mean,
    print_table,
    run_in_peer_environment,
    time_call,
)

FIRST_SEED = 50_000


def sample_skewed(rng, n):
    return np.where(rng.random(n) < 0.75, -0.5, 1.5) + 0.5 * rng.normal(size=n)


def sample_normal(rng, n):
    return rng.normal(size=n)


def sample_exponential(rng, n):
    return rng.exponential(size=n)


def sample_chi_square(rng, n):
    return rng.chisquare(1, n) / 2**0.5


def build_additive_sampler(sample_noise, power=1, slope=0.8):
    def sample_pair(rng, n):
        x = sample_noise(rng, n)
        return x, slope * x**power + sample_noise(rng, n)

    return sample_pair


def build_confounded_sampler(sample_noise):
    return lambda rng, n: sample_noise(rng, n) + rng.normal(size=(2, n))


def sample_unevenly_confounded_pair(rng, n):
    cause = sample_exponential(rng, n)
    return [cause + rng.uniform(0.5, 1.2) * rng.normal(size=n) for _ in range(2)]


def sample_likert_pair(rng, n):
    cuts = np.array([-1.5, -0.5, 0.5, 1.5])
    pair = build_additive_sampler(sample_normal)(rng, n)
    return [np.digitize(v / v.std(), cuts + rng.uniform(-0.5, 0.5)) for v in pair]


def build_transformed_sampler(transform):
    def sample_pair(rng, n):
        x, y = build_additive_sampler(sample_normal)(rng, n)
        return x, transform(y)

    return sample_pair


# Each scenario's sampler and target rate of arrows.
SCENARIOS = {
    "linear Gaussian": (build_additive_sampler(sample_normal), "any: at most 5%"),
    "independent": (build_additive_sampler(sample_skewed, slope=0), "any: at most 5%"),
    "five-point scales": (sample_likert_pair, "any: at most 10%"),
    "Gaussian with a floor": (build_transformed_sampler(lambda y: np.maximum(y, -1.0)), ""),
    "Gaussian, levelling off": (build_transformed_sampler(lambda y: np.tanh(y / 1.5 + 0.5)), ""),
    "Gaussian, exponentiated": (build_transformed_sampler(lambda y: np.exp(y / 1.5)), ""),
    "hidden skewed cause": (build_confounded_sampler(sample_skewed), "any: at most 5%"),
    "hidden exponential cause": (build_confounded_sampler(sample_exponential), "any: at most 5%"),
    "hidden chi-square cause": (build_confounded_sampler(sample_chi_square), "any: at most 5%"),
    "hidden cause, unequal noise": (sample_unevenly_confounded_pair, ""),
    "linear skewed": (build_additive_sampler(sample_skewed), "right: at least 90%"),
    "linear exponential": (build_additive_sampler(sample_exponential), "right: at least 90%"),
    "linear exponential, falling": (build_additive_sampler(sample_exponential, slope=-0.8), ""),
    "cubic": (build_additive_sampler(sample_normal, 3), "right: at least 90%"),
}


def sample_pairs(scenario, n, count):
    seeds = range(FIRST_SEED, FIRST_SEED + count)
    return [
        np.array(SCENARIOS[scenario][0](np.random.default_rng(seed), n), float) for seed in seeds
    ]


def run_direction(pair):
    return ds.direction(pd.DataFrame({"x": pair[0], "y": pair[1]}), "x", "y", threads=1)


def time_anm(pairs):
    import warnings

    from causallearn.search.FCMBased.ANM.ANM import ANM

    warnings.simplefilter("ignore")
    ANM().cause_or_effect(*pairs[0][:, :50, None])
    return [time_call(ANM().cause_or_effect, *pair[:, :, None])[0] for pair in pairs]


def measure_speed():
    run_direction(sample_pairs("cubic", 300, 1)[0])
    rows = []
    for n, count, target in ((300, 5, 2), (1000, 5 if FULL else 2, 10)):
        ratios = []
        for scenario in ("linear Gaussian", "hidden skewed cause", "linear skewed", "cubic"):
            pairs = sample_pairs(scenario, n, count)
            dagscore_seconds = float(np.mean([time_call(run_direction, pair)[0] for pair in pairs]))
            peer_seconds = float(np.mean(run_in_peer_environment(time_anm, pairs)))
            ratios.append(peer_seconds / dagscore_seconds)
            rows.append((n, scenario, dagscore_seconds, peer_seconds, ratios[-1], ""))
        rows.append((n, "geometric mean", np.nan, np.nan, compute_geometric_mean(ratios), target))
    columns = ["rows", "pairs", "dagscore s", "ANM s", "ratio", "target"]
    print_table(
        "A whole call, CPU time on one thread", [dict(zip(columns, r, strict=True)) for r in rows]
    )


def measure_arrow_rates():
    rows, count = [], 300 if FULL else 100
    for scenario, (_, target) in SCENARIOS.items():
        arrows = [run_direction(pair).arrow for pair in sample_pairs(scenario, 300, count)]
        rates = {" -> ".join(a): f"{arrows.count(a) / count:.1%}" for a in (("x", "y"), ("y", "x"))}
        rows.append({"pairs": scenario, **rates, "target": target})
    print_table(f"Arrows on {count} data sets of 300 rows", rows)


def run_published_study():
    study = ROOT / "experiments" / "path-direction.yaml"
    with tempfile.TemporaryDirectory() as output_directory:
        summary = ds.run(study, output_directory, workers=1).tables()["summary"].reset_index()
    columns = ["comparison", "replicates", "times_right", "published"]
    print_table(
        "The study of Miyazaki, Hoshino and Shigemasu (published counts are of 100)",
        summary[columns].to_dict("records"),
    )


if __name__ == "__main__":
    measure_speed()
    measure_arrow_rates()
    run_published_study()
