"""`LocalScore` wrappers that combine a cheap surrogate with the estimates computed so far."""

import math
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np

from dagscore.graphs.dags import Dag
from dagscore.names import Parents
from dagscore.priors.capabilities import SupportsApproximation, SupportsTargetError
from dagscore.priors.interface import Evidence
from dagscore.scoring.local_score import Family, LocalScore, LocalScoreWrapper
from dagscore.screening.tuning import TUNING

MAX_CACHED_FAMILIES = 1 << 19
COARSE_STREAM, FULL_STREAM = 1, 2


class Fidelity(IntEnum):
    """How a family was scored."""

    SURROGATE = 0
    ROUGH = 1
    COARSE = 2
    FULL = 3


class _Anchor(NamedTuple):
    """An estimated family. `correction` is its estimate minus its surrogate score."""

    parent_mask: int
    surrogate_log: float
    correction: float


def has_approximation(score: LocalScore) -> bool:
    return all(isinstance(scorer, SupportsApproximation) for scorer in score.scorers)


class SurrogateScoreCache(LocalScoreWrapper[LocalScore]):
    """Return a family's estimate if `refine_families` made one, else its corrected surrogate.

    The correction is that of the nearest estimated family. Without it, a surrogate that is biased
    low would favor whichever families were estimated first. Corrections are modeled as a random
    walk, whose drift is measured between estimated families and gives the standard error.

    Full estimates have their own random stream, so selection on a coarse one cannot bias them. With
    `starts_rough`, a coarse estimate is first stopped early, and continued only if that matters.

    Attributes
    ----------
    surrogate
        The prior's approximation or, if it has none, its coarse estimates.
    contested_nodes
        The nodes at which Monte Carlo error may have decided the family. The scheduler adds them.
    """

    def __init__(self, inner: LocalScore, starts_rough: bool = False) -> None:
        super().__init__(inner, is_estimated=True)
        self._full, reseeded = (_reseed_score(inner, s) for s in (FULL_STREAM, COARSE_STREAM))
        self._coarse = _relax_target_error(reseeded, TUNING.coarse_target_error)
        self._rough = _relax_target_error(reseeded, TUNING.rough_target_error)
        self._has_target_error = all(isinstance(s, SupportsTargetError) for s in inner.scorers)
        self._starts_rough = starts_rough and self._has_target_error
        self.has_approximation = has_approximation(inner)
        self.surrogate = _build_approximation(inner) if self.has_approximation else self._coarse
        self._score_surrogate = lru_cache(MAX_CACHED_FAMILIES)(self.surrogate.evidence)
        self._default_fidelity = Fidelity.SURROGATE if self.has_approximation else Fidelity.COARSE
        self.fidelities: dict[Family, Fidelity] = {}
        self.contested_nodes: set[int] = set()
        self._estimates: dict[Family, Evidence] = {}
        self._anchors: list[list[_Anchor]] = [[] for _ in inner.dataset.names]
        self._drifts = [TUNING.min_drift] * len(self._anchors)

    def __reduce__(self) -> tuple[object, ...]:
        """Omit the `lru_cache`, which cannot be pickled."""
        keys = ("fidelities", "_estimates", "_anchors", "_drifts")
        return SurrogateScoreCache, (self.inner,), {key: getattr(self, key) for key in keys}

    def evidence(self, node: int, parents: Parents) -> Evidence:
        if estimate := self._estimates.get((node, parents)):
            return estimate
        surrogate = self._score_surrogate(node, parents)
        if not self.has_approximation or surrogate.log == -math.inf:
            return surrogate
        distance, correction = _find_nearest(self._anchors[node], _to_mask(parents), surrogate.log)
        return Evidence(surrogate.log + correction, self._drifts[node] * math.sqrt(distance))

    def score_families(
        self, families: Iterable[Family], threads: int | None = None
    ) -> list[Evidence]:
        return [self.evidence(*family) for family in families]

    def get_fidelity(self, family: Family) -> Fidelity:
        return self.fidelities.get(family, self._default_fidelity)

    def is_surrogate(self, family: Family) -> bool:
        return self.get_fidelity(family) == Fidelity.SURROGATE

    def refine_families(self, families: Iterable[Family], threads: int | None) -> None:
        """Score each family at its next fidelity. A deterministic prior has no coarse one."""
        first = Fidelity.ROUGH if self._starts_rough else Fidelity.COARSE
        first = first if self.inner.is_estimated else Fidelity.FULL
        targets = {f: max(Fidelity(self.get_fidelity(f) + 1), first) for f in families}
        for fidelity, score, bias in (
            (Fidelity.ROUGH, self._rough, TUNING.rough_bias),
            (Fidelity.COARSE, self._coarse, 0.0),
            (Fidelity.FULL, self._full, 0.0),
        ):
            batch = [family for family, target in targets.items() if target == fidelity]
            for family, (log, se) in zip(batch, score.score_families(batch, threads), strict=True):
                self._estimates[family] = Evidence(log, math.hypot(se, bias))
        self.fidelities.update(targets)
        if self.has_approximation:
            self._fit_corrections()

    def build_search_score(self) -> LocalScore | None:
        """Build the surrogate's own approximation, if it has one, to guide order search."""
        is_nested = self.has_approximation and has_approximation(self.surrogate)
        return _build_approximation(self.surrogate) if is_nested else None

    @property
    def max_correction(self) -> float:
        return max(self._list_correction_sizes(), default=0.0)

    def build_final_score(self, dag: Dag, is_full: bool, threads: int | None) -> LocalScore:
        """Return the estimates so far, and coarse ones on demand, with `dag` re-estimated.

        The new estimates played no part in selecting `dag`, so they have no selection bias. With
        `is_full` they equal those of `Score`, which can cost as much as the whole search.
        Otherwise a coarse estimate that decided no comparison is unbiased already, and is kept.
        """
        is_coarse = self._has_target_error and not is_full
        score = (
            _relax_target_error(self.inner, TUNING.coarse_target_error) if is_coarse else self.inner
        )
        families = [f for f in enumerate(dag) if not is_coarse or f[0] in self.contested_nodes]
        kept = {f: e for f, e in self._estimates.items() if self.fidelities[f] > Fidelity.ROUGH}
        unbiased = zip(families, score.score_families(families, threads), strict=True)
        kept |= dict(unbiased)
        self._coarse.score_families([f for f in enumerate(dag) if f not in kept], threads)
        return OverriddenScore(self._coarse, kept)

    def _list_correction_sizes(self) -> list[float]:
        return [abs(anchor.correction) for anchors in self._anchors for anchor in anchors]

    def _fit_corrections(self) -> None:
        self._anchors = [[] for _ in self._anchors]
        for (node, parents), estimate in self._estimates.items():
            surrogate_log = self._score_surrogate(node, parents).log
            if math.isfinite(correction := estimate.log - surrogate_log):
                self._anchors[node].append(_Anchor(_to_mask(parents), surrogate_log, correction))
        by_node = [_compute_squared_drifts(anchors) for anchors in self._anchors]
        # Before any drift is observed, a surrogate with a large bias is assumed to drift too.
        mean_correction = float(np.mean(self._list_correction_sizes() or [0.0]))
        prior_drift = max(TUNING.min_drift, mean_correction / 3)
        pooled = _compute_shrunk_mean([x for squares in by_node for x in squares], prior_drift**2)
        self._drifts = [
            max(math.sqrt(_compute_shrunk_mean(squares, pooled)), TUNING.min_drift)
            for squares in by_node
        ]


class UpperBoundScore(LocalScoreWrapper[SurrogateScoreCache]):
    """Add one standard error to each surrogate score, to expose underestimated families."""

    def __init__(self, inner: SurrogateScoreCache) -> None:
        super().__init__(inner, is_estimated=True)

    def evidence(self, node: int, parents: Parents) -> Evidence:
        log, se = evidence = self.inner.evidence(node, parents)
        return Evidence(log + se, se) if self.inner.is_surrogate((node, parents)) else evidence


class OverriddenScore(LocalScoreWrapper[LocalScore]):
    """Return the value in `overrides` if there is one, else that of `inner`."""

    def __init__(self, inner: LocalScore, overrides: dict[Family, Evidence]) -> None:
        super().__init__(inner, is_estimated=inner.is_estimated)
        self._overrides = overrides

    def evidence(self, node: int, parents: Parents) -> Evidence:
        return self._overrides.get((node, parents)) or self.inner.evidence(node, parents)


def _build_approximation(score: LocalScore) -> LocalScore:
    scorers = cast(Iterable[SupportsApproximation], score.scorers)
    with score.wrap_plugin_errors("while building its approximation"):
        approximations = [scorer.approximation() for scorer in scorers]
    return LocalScore(score.dataset, score.prior, score.seed, approximations, is_estimated=False)


def _reseed_score(score: LocalScore, stream: int) -> LocalScore:
    """Bind the prior again, with an independent random stream."""
    if not score.is_estimated:
        return score
    seed = int(np.random.SeedSequence([score.seed, stream]).generate_state(1)[0])
    return LocalScore(score.dataset, score.prior, seed)


def _relax_target_error(score: LocalScore, error: float) -> LocalScore:
    scorers = (s.within(error) if isinstance(s, SupportsTargetError) else s for s in score.scorers)
    return LocalScore(score.dataset, score.prior, score.seed, scorers)


def _to_mask(parents: Parents) -> int:
    return sum(1 << parent for parent in parents)


def _find_nearest(anchors: list[_Anchor], parent_mask: int, log: float) -> tuple[float, float]:
    """Return the distance to the nearest anchor, and that anchor's correction."""
    scale = TUNING.log_units_per_parent
    pairs = [
        ((anchor_mask ^ parent_mask).bit_count() + abs(anchor_log - log) / scale, correction)
        for anchor_mask, anchor_log, correction in anchors
    ]
    distance, correction = min(pairs, default=(TUNING.max_distance, 0.0))
    return min(distance, TUNING.max_distance), correction


def _compute_squared_drifts(anchors: list[_Anchor]) -> list[float]:
    """Return each anchor's squared leave-one-out prediction error per unit of distance."""
    squares = []
    for index, (mask, log, correction) in enumerate(anchors if len(anchors) > 1 else ()):
        distance, predicted = _find_nearest(anchors[:index] + anchors[index + 1 :], mask, log)
        squares.append((correction - predicted) ** 2 / distance)
    return squares


def _compute_shrunk_mean(values: list[float], prior_mean: float) -> float:
    weight = TUNING.drift_prior_weight
    return (math.fsum(values) + weight * prior_mean) / (len(values) + weight)
