"""The error of the moment prior's approximation, just above the limit of exact computation."""

import numpy as np

import dagscore as ds
from dagscore_plugins.moment import product
from harness import print_table


def measure_error(tested_count, n, seed):
    """Regress one simulated variable on all the others, under the default base prior."""
    rows = ds.simulate(variables=tested_count + 1, degree=4, n=n, seed=seed).to_numpy()
    scatter = np.corrcoef(rows.T) * (n - 1) + np.eye(tested_count + 1) / 2
    covariance = np.linalg.inv(scatter[1:, 1:])
    slopes = covariance @ scatter[1:, 0]
    rate = (scatter[0, 0] - scatter[0, 1:] @ slopes) / 2
    posterior = (slopes, covariance, (n + tested_count + 3) / 2, rate, 1, True)
    approximate = product.log_product_moment(*posterior)
    limit, product.MAX_EXACT_STATES = product.MAX_EXACT_STATES, 3**tested_count + 1
    exact = product.log_product_moment.py_func(*posterior)  # Uncompiled, it reads the raised limit.
    product.MAX_EXACT_STATES = limit
    return abs(approximate - exact)


if __name__ == "__main__":
    rows = []
    for tested_count in (11, 13):
        for n in (100, 1000):
            errors = [measure_error(tested_count, n, seed) for seed in range(100, 120)]
            rows.append(
                {
                    "tested edges": tested_count,
                    "rows": n,
                    "mean": np.mean(errors),
                    "largest": max(errors),
                }
            )
    print_table("Error of the moment prior's log evidence, h = 1", rows)
