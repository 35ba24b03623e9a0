"""Exact posterior draws against the enumerated distribution."""

from collections import Counter

from scipy.stats import chisquare

import dagscore as ds
from common import generate_correlated_frame
from posteriors import enumerate_posterior


def test_drawn_graphs_follow_the_posterior():
    result = ds.posterior(generate_correlated_frame(n=12), graph_prior="uniform", draws=50_000)
    probabilities, counts = enumerate_posterior(result.problem), Counter(result.estimate.draws)
    common = [dag for dag, probability in probabilities.items() if probability > 2e-4]
    observed, expected = (
        [counts[dag] for dag in common],
        [50_000 * probabilities[dag] for dag in common],
    )
    assert len(common) > 100
    rest = (50_000 - sum(observed), 50_000 - sum(expected))
    assert chisquare([*observed, rest[0]], [*expected, rest[1]]).pvalue > 0.001
