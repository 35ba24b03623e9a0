"""The `dp` prior's evidence: reference values, standard errors, efficiency and scaling."""

import json
import tracemalloc

import numpy as np
import pandas as pd

import dagscore as ds
from harness import FULL, ROOT, get_data_directory, print_table, time_call

FIRST_SEED = 50_000
DISTRIBUTIONS = {
    "two normals": lambda rng, n: np.where(
        rng.random(n) < 0.5, rng.normal(-2, 0.5**0.5, n), rng.normal(2, 2**0.5, n)
    ),
    "Gaussian": lambda rng, n: rng.normal(size=n),
    "heavy-tailed": lambda rng, n: rng.standard_t(3, n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "uniform": lambda rng, n: rng.uniform(-2, 2, n),
}


def sample_linear(distribution, n):
    rng = np.random.default_rng(FIRST_SEED)
    x = rng.normal(0, 10**0.5, n)
    return pd.DataFrame({"x": x, "y": 0.5 * x + DISTRIBUTIONS[distribution](rng, n)})


def sample_cubic(n):
    rng = np.random.default_rng(FIRST_SEED)
    x = rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": x**3 + rng.exponential(size=n)})


def sample_rounded(n):
    frame = sample_linear("Gaussian", n)
    return frame.assign(y=frame.y.round().clip(-2, 2))


def estimate_evidence(frame, count, **options):
    """Return the log evidence and standard error for `count` seeds, and the mean CPU time."""
    prior, parents = {"name": "dp", **options}, list(frame.columns.drop("y"))
    scores = [ds.Score(frame, prior, seed=FIRST_SEED + seed) for seed in range(count)]
    seconds, estimates = time_call(lambda: [score.evidence("y", parents) for score in scores])
    return *np.array(estimates).T, seconds / count


def compare_reference_values():
    rows, count = [], 200 if FULL else 40
    for case in json.loads((ROOT / "tests" / "reference" / "dp.json").read_text()):
        if case["name"] == "galaxies":
            if not (directory := get_data_directory()):
                continue
            case["y"] = pd.read_csv(directory / "classic" / "galaxies.csv").iloc[:, -1] / 1000
        frame = pd.DataFrame({key: case[key] for key in "xy" if key in case})
        log_evidence, errors, _ = estimate_evidence(
            frame, count, standardize=False, forms="linear", **case["hyper"]
        )
        deviations = log_evidence - case["log_evidence"]
        rows.append(
            {
                "case": case["name"],
                "bias": deviations.mean(),
                "sd": log_evidence.std(ddof=1),
                "mean se": errors.mean(),
                "within 3 errors": int((abs(deviations) < 3 * np.hypot(errors, case["se"])).sum()),
            }
        )
    print_table(f"Reference values, over {count} seeds", rows)


def measure_standard_errors():
    rows = []
    for n, count, target in ((100, 100 if FULL else 30, 0.1), (1000, 30 if FULL else 12, 0.3)):
        frames = {distribution: sample_linear(distribution, n) for distribution in DISTRIBUTIONS}
        frames |= {
            "exponential, about a cubic": sample_cubic(n),
            "on five points": sample_rounded(n),
        }
        for distribution, frame in frames.items():
            log_evidence, errors, seconds = estimate_evidence(frame, count)
            rows.append(
                {
                    "rows": n,
                    "errors": distribution,
                    "seeds": count,
                    "sd": log_evidence.std(ddof=1),
                    "mean se": errors.mean(),
                    "max se": errors.max(),
                    "target": target,
                    "seconds": seconds,
                }
            )
    print_table("Standard error and sd over seeds, default settings", rows)


def measure_efficiency():
    rows, count = [], 60 if FULL else 20
    for distribution in ("two normals", "Gaussian", "heavy-tailed"):
        frame, row = sample_linear(distribution, 1000), {"errors": distribution}
        for label, resample in (("dagscore", True), ("published", False)):
            log_evidence, _, seconds = estimate_evidence(
                frame, count, forms="linear", resample=resample, target_error=0, budget=100
            )
            row |= {
                f"{label}: mean": f"{log_evidence.mean():.2f}",
                label: log_evidence.var(ddof=1) * seconds,
            }
        rows.append(row | {"ratio": row["published"] / row["dagscore"], "target": 10})
    print_table(f"Variance × seconds at 1,000 rows and one budget, over {count} seeds", rows)


def measure_scaling():
    rows, options = [], {"target_error": 0, "budget": 20}
    for n in (1000, 10_000, 100_000):
        frame = sample_linear("two normals", n)
        seconds = estimate_evidence(frame, 1, **options)[2]
        tracemalloc.start()
        estimate_evidence(frame, 1, **options)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append(
            {
                "rows": n,
                "seconds": seconds,
                "µs per row": seconds / n * 1e6,
                "bytes per row": peak / n,
            }
        )
    print_table("Scaling at a fixed budget", rows)


if __name__ == "__main__":
    estimate_evidence(sample_linear("Gaussian", 100), 1)
    compare_reference_values()
    measure_standard_errors()
    measure_efficiency()
    measure_scaling()
