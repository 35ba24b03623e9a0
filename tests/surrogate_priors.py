"""Mocks of an expensive third-party prior whose exact values are known."""

import math
from collections import Counter

import numpy as np

import dagscore as ds
from dagscore.plugin import Evidence, Prior, Traits
from dagscore.scoring.problem import build_problem

CALL_COUNTS = Counter()


class LaplacePrior(Prior):
    """A penalized likelihood with Laplace errors: deterministic and orientable."""

    name = "laplace"

    def log_evidence(self, sample, node, parents):
        design = np.column_stack([np.ones(sample.n), sample.rows[:, list(parents)]])
        y = sample.rows[:, node]
        scale = np.abs(y - design @ np.linalg.lstsq(design, y)[0]).mean()
        return -sample.n * (1 + math.log(2 * scale)) - len(parents) / 2 * math.log(sample.n)


class NoisyPrior(LaplacePrior):
    """Adds seeded Monte Carlo noise."""

    traits = Traits(monte_carlo=True)
    noise: float = 0.2

    def log_evidence(self, sample, node, parents):
        CALL_COUNTS[sample.seed, node, parents] += 1
        error = self.noise * sample.rng(node, parents).normal()
        return Evidence(super().log_evidence(sample, node, parents) + error, self.noise)


class SurrogatePrior(NoisyPrior):
    """Adds a surrogate with a bias by node, a bias by parent count and a random error."""

    offset: float = 0.0
    distortion: float = 0.3
    forbidden_parent: int | None = None

    def bind(self, sample):
        return SurrogateScorer(self, sample)


class SurrogateScorer:
    def __init__(self, prior, sample):
        self.prior, self.sample = prior, sample

    def __call__(self, node, parents):
        if self.prior.forbidden_parent in parents:
            return -math.inf
        return self.prior.log_evidence(self.sample, node, parents)

    def approximation(self):
        return self.score_surrogate

    def score_surrogate(self, node, parents):
        distortion = self.sample.rng(node, (node, *parents)).normal() - len(parents)
        exact = LaplacePrior().log_evidence(self.sample, node, parents)
        return exact + self.prior.distortion * distortion - self.prior.offset * (1 + node)


def simulate_frame(p, seed=0, n=300, degree=2):
    return ds.simulate(variables=p, degree=degree, n=n, errors="heavy-tailed", seed=seed)


def compute_exact_score(data, dag):
    problem = build_problem(data, LaplacePrior())
    return sum(
        problem.local_score.evidence(*family).log + problem.weights.compute_log_weight(*family)
        for family in enumerate(dag)
    )
