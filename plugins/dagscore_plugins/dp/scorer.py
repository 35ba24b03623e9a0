"""The `dp` prior bound to data."""

import math
import threading
from copy import copy, deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np

from dagscore.plugin import Evidence, Fit, Parents, Sample, Scorer, track_progress
from dagscore_plugins.dp import DirichletProcess
from dagscore_plugins.dp.allocation import StoppingRule, allocate_runs, sum_evidence
from dagscore_plugins.dp.chib import Region, Sampler
from dagscore_plugins.dp.columns import Column
from dagscore_plugins.dp.fitting import build_fit
from dagscore_plugins.dp.forms import Design, Model
from dagscore_plugins.dp.mixture import Mixture
from dagscore_plugins.dp.modes import find_regions
from dagscore_plugins.dp.nominal import SequentialLogit, fit_sequential_logit
from dagscore_plugins.dp.surrogate import build_surrogate_kernel
from dagscore_plugins.dp.tuning import ESTIMATOR

MIN_CACHE_SIZE, CACHED_ROWS = 4, 100_000

_cache_lock = threading.Lock()


class Checkpoint(NamedTuple):
    """The resumable state of a family's estimate."""

    rule: StoppingRule
    regions: list[Region]
    rng: np.random.Generator
    remaining_budget: float


class CheckpointCache(dict[tuple[int, Parents], Checkpoint]):
    def __reduce__(self) -> tuple[object, ...]:
        """Pickle as empty: checkpoints are large, and only save time."""
        return CheckpointCache, ()


class MixtureScorer:
    """Estimates families. Parents are sorted by name, so the column order does not matter."""

    def __init__(self, prior: DirichletProcess, sample: Sample) -> None:
        self._prior, self._sample = prior, sample
        self._mixture = Mixture.from_prior(prior, sample.n)
        self._columns = [Column.from_sample(sample, j) for j in range(len(sample.names))]
        self._budget = prior.budget or min(max(5_000_000 // sample.n, 100), 5000)
        error = ESTIMATOR.error_per_sqrt_row * math.sqrt(sample.n)
        error = error if prior.target_error is None else prior.target_error
        self._rule = self._default_rule = StoppingRule(error)
        # Callers often request the fit or a more precise estimate of a recent family.
        self._cache = CheckpointCache()

    def __call__(self, node: int, parents: Parents) -> Evidence:
        if self._columns[node].is_logistic:
            return Evidence(self._fit_logit(node, parents).log_evidence)
        return sum_evidence(self._get_regions(node, self._sort_by_name(parents)))[0]

    def fit(self, node: int, parents: Parents) -> Fit:
        if self._columns[node].is_logistic:
            logit, level_count = self._fit_logit(node, parents), len(self._sample.levels[node])
            return Fit(probabilities=partial(logit.predict_probabilities, level_count=level_count))
        ordered = self._sort_by_name(parents)
        parent_order = [list(parents).index(parent) for parent in ordered]
        regions = self._get_regions(node, ordered)
        return build_fit(regions, self._mixture, self._columns[node], parent_order)

    def within(self, error: float) -> Scorer:
        """Raise the target error and reduce the budget, unless the user set them."""
        if self._prior.target_error is not None:
            return self
        reserved_budget = 0.0 if self._prior.budget else self._budget - ESTIMATOR.reduced_budget
        scorer = copy(self)
        scorer._rule = self._default_rule
        if error > self._default_rule.target_error:
            scorer._rule = StoppingRule(error, ESTIMATOR.batch_runs, reserved_budget)
        return scorer

    def approximation(self) -> Scorer:
        kernel = build_surrogate_kernel(self._prior, self._columns)

        def score_family(node: int, parents: Parents) -> float | Evidence:
            return (self if self._columns[node].is_logistic else kernel)(node, parents)

        return score_family if any(column.is_logistic for column in self._columns) else kernel

    def _fit_logit(self, node: int, parents: Parents) -> SequentialLogit:
        columns = [self._columns[parent] for parent in parents]
        return fit_sequential_logit(self._prior, self._columns[node], columns)

    def _sort_by_name(self, parents: Parents) -> Parents:
        return tuple(sorted(parents, key=lambda parent: str(self._sample.names[parent])))

    def _get_regions(self, node: int, parents: Parents) -> list[Region]:
        checkpoint = self._cache.get((node, parents))
        if checkpoint is None or checkpoint.rule != self._rule:
            # Resuming from a larger target error gives exactly the result of a new estimate.
            can_resume = checkpoint and checkpoint.rule.target_error > self._rule.target_error
            checkpoint = self._estimate_family(node, parents, checkpoint if can_resume else None)
            with _cache_lock:
                self._cache.pop((node, parents), None)  # The oldest entry is evicted first.
                self._cache[node, parents] = checkpoint
                if len(self._cache) > max(MIN_CACHE_SIZE, CACHED_ROWS // self._sample.n):
                    del self._cache[next(iter(self._cache))]
        return checkpoint.regions

    def _estimate_family(
        self, node: int, parents: Parents, previous: Checkpoint | None
    ) -> Checkpoint:
        prior, columns = self._prior, self._columns
        rng = deepcopy(previous.rng) if previous else self._sample.rng(node, parents)
        budget = previous.remaining_budget if previous else self._budget
        with track_progress(f"Evidence for {self._sample.names[node]}", budget) as advance_progress:
            sampler = Sampler(self._mixture, prior.resample, rng, advance_progress)
            regions = [copy(region) for region in previous.regions] if previous else []
            if not previous:
                for form in prior.forms if parents else ("linear",):
                    design = Design(prior, form, [columns[parent] for parent in parents])
                    regions += find_regions(Model.from_design(design, columns[node]), sampler)
            budget = allocate_runs(regions, sampler, self._rule, budget)
        return Checkpoint(self._rule, regions, rng, budget)
