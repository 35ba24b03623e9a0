"""Replicates of estimates that stop early."""

import numpy as np

import dagscore as ds
from dagscore.plugin import Evidence, Prior, Traits
from dagscore.scoring.local_score import LocalScore
from dagscore.scoring.problem import build_problem
from dagscore.scoring.target_error import ReplicatedScore

FAMILY = (0, ())


class MultimodalPrior(Prior):
    """The true log evidence is 0. A seed may miss a mode, which the stated error does not show."""

    name = "multimodal"
    traits = Traits(monte_carlo=True)
    miss_probability: float

    def log_evidence(self, sample, node, parents):
        rng = sample.rng(node, parents)
        return Evidence(rng.normal() - 30 * (rng.random() < self.miss_probability), 1.0)


def estimate_over_seeds(miss_probability, families):
    prior = MultimodalPrior(miss_probability=miss_probability)
    dataset = build_problem(ds.simulate("a -> b", n=20), prior).dataset
    scores = (ReplicatedScore(LocalScore(dataset, prior, s), families, 2, 15) for s in range(200))
    return np.array([score.evidence(*FAMILY) for score in scores]).T


def test_replicates_cover_a_mode_that_one_search_in_three_misses():
    logs, errors = estimate_over_seeds(1 / 3, [])
    assert np.mean(np.abs(logs) < 3 * errors) < 0.75
    logs, errors = estimate_over_seeds(1 / 3, [FAMILY])
    assert np.mean(np.abs(logs) < 3 * errors) > 0.92  # All three miss it with probability 1/27.


def test_replicates_that_agree_barely_raise_the_error():
    _, errors = estimate_over_seeds(0, [FAMILY])
    assert 1 <= errors.mean() < 1.25
