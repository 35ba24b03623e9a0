"""Monte Carlo estimates that stop early, at a target error that the caller sets."""

import math

import numpy as np

from dagscore.names import Parents
from dagscore.priors.capabilities import Fit, SupportsTargetError
from dagscore.priors.interface import Evidence
from dagscore.scoring.local_score import Family, LocalScore, LocalScoreWrapper


def set_target_error(score: LocalScore, error: float) -> LocalScore:
    """Return the prior's own score, whose estimates stop at a standard error of `error`."""
    scorers = (s.within(error) if isinstance(s, SupportsTargetError) else s for s in score.scorers)
    return LocalScore(score.dataset, score.prior, score.seed, scorers)


class ReplicatedScore(LocalScoreWrapper[LocalScore]):
    """Repeats estimates that stopped early, so that their errors count modes that one run misses.

    The runs of one estimate share one search for modes, so their spread omits its error. Each
    replicate has its own seed. A missed mode only lowers an estimate, so the highest is kept.
    """

    def __init__(self, inner: LocalScore, families: list[Family], count: int, error: float) -> None:
        """Prepare `count` replicates of each of `families`, at the target error `error`."""
        super().__init__(inner, is_estimated=True)
        seeds = (
            np.random.SeedSequence(inner.seed).generate_state(count).tolist() if families else []
        )
        self._families = families
        self._replicates = [
            set_target_error(LocalScore(inner.dataset, inner.prior, seed), error) for seed in seeds
        ]

    def evidence(self, node: int, parents: Parents) -> Evidence:
        if (node, parents) not in self._families:
            return self.inner.evidence(node, parents)
        scores = (self.inner, *self._replicates)
        logs, errors = np.array([score.evidence(node, parents) for score in scores]).T
        log, se = self._select_score(node, parents).evidence(node, parents)
        # The moment estimator of a random effect's variance.
        excess = logs.var(ddof=1) - np.mean(errors**2) if np.isfinite(logs).all() else 0.0
        # The selection favors a replicate whose error is low by chance.
        return Evidence(log, math.sqrt(max(se, errors[0]) ** 2 + max(excess, 0.0)))

    def fit(self, node: int, parents: Parents) -> Fit | None:
        return self._select_score(node, parents).fit(node, parents)

    def _select_score(self, node: int, parents: Parents) -> LocalScore:
        """Return the score whose estimate has the highest lower bound."""

        def compute_lower_bound(score: LocalScore) -> float:
            log, se = score.evidence(node, parents)
            return log - se

        replicates = self._replicates if (node, parents) in self._families else []
        return max([self.inner, *replicates], key=compute_lower_bound)
