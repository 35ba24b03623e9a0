"""Total effects under a posterior over graphs, from its rows or from its correlation matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dagscore.data.effective_size import compute_effective_size
from dagscore.data.sample import Sample
from dagscore.data.summary import Summary
from dagscore.data.table import Table
from dagscore.effects.averaging import (
    FITTED_ROW_BUDGET,
    MIN_ROW_COST,
    Average,
    DrawnOrders,
    DrawnSets,
    count_fits,
    fit_drawn_sets,
)
from dagscore.effects.estimator import (
    PER_UNIT,
    UNDEFINED,
    Adjusted,
    InestimableError,
    estimate_adjusted_effect,
    list_contrasts,
)
from dagscore.effects.linear import estimate_linear_effects
from dagscore.effects.observations import Observations, read_observations
from dagscore.sampling.averages import PosteriorAverages

COLUMNS = ["cause", "outcome", "path", "effect", "se", "low", "high", "if_path", "sd", "contrast"]
MIN_ANCESTOR_PROBABILITY = 0.01


@dataclass(frozen=True, eq=False)
class PosteriorEffects:
    """Effects under `averages`. The rows of `source` are read again on first use, if needed."""

    averages: PosteriorAverages
    source: Table | Summary

    @cached_property
    def orders(self) -> DrawnOrders:
        problem = self.averages.problem
        draws, seed = self.averages.estimate.draws, problem.local_score.seed
        return DrawnOrders(draws, problem.constraints.allowed, seed)

    @property
    def is_linear(self) -> bool:
        """Whether the model is linear in the user's units, so that its moments suffice."""
        score = self.averages.problem.local_score
        return isinstance(self.source, Summary) or (
            score.traits.gaussian_errors
            and score.traits.variable_types is None
            and len(score.dataset.samples) == 1
            and not score.dataset.identified.any()
        )

    def is_affordable(self, pair_count: int) -> bool:
        """Test whether the effects of `pair_count` pairs take no more than seconds."""
        row_cost = max(self.averages.problem.dataset.n, MIN_ROW_COST)
        return self.is_linear or pair_count * row_cost <= FITTED_ROW_BUDGET

    def compute_table(self, pairs: Sequence[tuple[int, list[int]]], level: float) -> pd.DataFrame:
        """Return a row for each contrast of each (cause, outcomes) in `pairs`."""
        table = pd.DataFrame(self._iter_rows(pairs, level), columns=COLUMNS).drop(columns="sd")
        return table.drop(columns="contrast") if table["contrast"].eq(PER_UNIT).all() else table

    def average_moments(
        self, sample: Sample, cause: int, outcome: int, drawn: DrawnSets, level: float
    ) -> Average:
        """Average linear regressions on the correlations of `sample`."""
        sets = drawn.sets[drawn.is_possible]
        median_set = np.flatnonzero(2 * sets.sum(axis=0) > len(sets)).tolist()
        size = compute_effective_size(sample, outcome, cause, median_set)
        estimates = estimate_linear_effects(sample, size, cause, outcome, sets)
        return self.orders.average_estimates(drawn, estimates, level)

    def average_rows(
        self,
        data: Observations,
        cause: int,
        outcome: int,
        drawn: DrawnSets,
        level: float,
        max_fits: int,
    ) -> tuple[list[Average], list[Adjusted]]:
        """Average the estimator of `estimate_effect`. Return each contrast, and the fits."""
        if not drawn.is_possible.any():
            zero = self.orders.average_estimates(drawn, np.zeros((0, 3)), level)
            return [zero] * len(list_contrasts(data, cause, outcome)), []
        is_ancestor = self.averages.ancestors.probability[:, outcome] >= MIN_ANCESTOR_PROBABILITY
        data = data.exclude_targets({outcome, *np.flatnonzero(is_ancestor).tolist()} - {cause})
        is_parent = self.averages.estimate.edges[:, [cause, outcome]].max(axis=1) > 0.5
        auxiliary = np.flatnonzero(is_parent).tolist()
        fits, estimates, errors = fit_drawn_sets(
            drawn,
            lambda nodes: estimate_adjusted_effect(data, cause, outcome, nodes, auxiliary),
            max_fits,
        )
        return [
            self.orders.average_estimates(drawn, estimates[:, index], level, error)
            for index, error in enumerate(errors)
        ], fits

    def _iter_rows(
        self, pairs: Sequence[tuple[int, list[int]]], level: float
    ) -> Iterator[tuple[Any, ...]]:
        problem, paths = self.averages.problem, self.averages.ancestors.probability
        pair_count = sum(len(outcomes) for _, outcomes in pairs)
        for cause, outcomes in pairs:
            for outcome, drawn in zip(
                outcomes, self.orders.iter_sets(cause, outcomes), strict=True
            ):
                prefix = (problem.names[cause], problem.names[outcome], paths[cause, outcome])
                if self.is_linear:
                    sample = problem.dataset.samples[0]
                    average = self.average_moments(sample, cause, outcome, drawn, level)
                    yield (*prefix, *average, PER_UNIT)
                    continue
                data = self._observations
                labels = list_contrasts(data, cause, outcome)
                max_fits = count_fits(len(data.values), pair_count)
                try:
                    averages = self.average_rows(data, cause, outcome, drawn, level, max_fits)[0]
                except InestimableError:
                    if pair_count == 1:
                        raise
                    averages, labels = [Average(*[UNDEFINED.value] * 6)], labels[:1]
                for average, label in zip(averages, labels, strict=True):
                    yield (*prefix, *average, label)

    @cached_property
    def _observations(self) -> Observations:
        assert isinstance(self.source, Table)
        return read_observations(self.source, self.averages.problem.names, self.orders.seed)
