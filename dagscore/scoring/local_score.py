"""A prior bound to a dataset. Every call into a plugin is made and validated here."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from dagscore.config import validate_seed
from dagscore.data.dataset import Dataset
from dagscore.data.effective_size import (
    compute_edge_penalty,
    compute_effective_size,
    get_penalties,
    resize_sample,
)
from dagscore.data.sample import DEFAULT_SEED
from dagscore.errors import InputError, PluginError
from dagscore.names import Parents
from dagscore.priors.capabilities import Fit, SupportsFit
from dagscore.priors.interface import Evidence, Kernel, Prior, Scorer
from dagscore.runtime.progress import track_progress
from dagscore.runtime.threads import run_jobs
from dagscore.scoring.routing import resize_for_candidates

Family = tuple[int, Parents]


class LocalScore:
    """The log evidence of any family of one dataset under one prior.

    Attributes
    ----------
    scorers
        One for each sample of the dataset. By default the prior binds them.
    sample_indices
        The index of each node's scorer; -1 for a node that contributes 0.
    penalties
        For each sample, the pair penalties for its missing values, or None.
    is_adjusted
        The evidence is not simply that of `scorers[0]`.
    traits
        What the prior declares. A wrapper or a surrogate has the traits of its prior.
    is_estimated
        This score's values are estimates with a standard error. By default, `traits.monte_carlo`.
    is_compiled
        Compiled code may call `scorers` directly instead of `evidence`.
    """

    def __init__(
        self,
        dataset: Dataset,
        prior: Prior,
        seed: int = DEFAULT_SEED,
        scorers: Iterable[Scorer] | None = None,
        *,
        is_estimated: bool | None = None,
    ) -> None:
        self.dataset = dataset
        self.prior = prior
        self.seed = validate_seed(seed)
        self.traits = prior.declared()
        with self.wrap_plugin_errors("while reading the data"):
            bound = (prior.bind(replace(sample, seed=self.seed)) for sample in dataset.samples)
            self.scorers = tuple(bound if scorers is None else scorers)
        self.is_estimated = self.traits.monte_carlo if is_estimated is None else is_estimated
        self.sample_indices: list[int] = dataset.sample_indices.tolist()
        self.penalties = [get_penalties(sample) for sample in dataset.samples]
        self.is_adjusted = any(self.sample_indices) or self.penalties[0] is not None
        is_kernel = all(isinstance(scorer, Kernel) for scorer in self.scorers)
        self.is_compiled = is_kernel and not dataset.group_level
        self._cache: dict[tuple[int, int, Parents], Evidence] = {}

    def evidence(self, node: int, parents: Parents) -> Evidence:
        """Return the log evidence of one family. `parents` must be in ascending order."""
        if (index := self.sample_indices[node]) < 0:
            return Evidence(0.0)
        group_level = self.dataset.group_level
        if group_level and node not in group_level and not group_level.isdisjoint(parents):
            return self._score_on_both_levels(node, parents)
        evidence = self._score_on_sample(index, node, parents)
        if (penalties := self.penalties[index]) is None:
            return evidence
        penalty = sum(
            compute_edge_penalty(penalties, node, parent, np.array(parents[:i], np.int64))
            for i, parent in enumerate(parents)
        )
        return Evidence(evidence.log - float(penalty), evidence.se)

    def compute_edge_evidence(self, node: int, parents: Parents, parent: int) -> Evidence:
        """Compute the log Bayes factor of `parent` among `parents`, at that edge's effective n.

        A difference of `evidence` overstates it for an edge that missing values penalize.
        """
        families = (parents, tuple(other for other in parents if other != parent))
        index, score = self.sample_indices[node], self
        if index >= 0 and self.penalties[index] is not None:
            dags = [
                tuple(family if v == node else () for v in range(len(self.sample_indices)))
                for family in families
            ]
            score = LocalScore(resize_for_candidates(self.dataset, dags), self.prior, self.seed)
        full, reduced = (score.evidence(node, family) for family in families)
        return Evidence(full.log - reduced.log, math.hypot(full.se, reduced.se))

    def score_families(
        self, families: Iterable[Family], threads: int | None = None
    ) -> list[Evidence]:
        """Score several families. Estimates are computed in parallel, with a progress bar."""
        families = list(families)
        if self.is_estimated:
            distinct = dict.fromkeys(families)
            with track_progress("Scoring families", len(distinct)) as advance:

                def fill_cache(family: Family) -> None:
                    self.evidence(*family)
                    advance(1)

                run_jobs([partial(fill_cache, family) for family in distinct], threads)
        return [self.evidence(*family) for family in families]

    def fit(self, node: int, parents: Parents) -> Fit | None:
        """Fit a family. Return None if the prior cannot fit or the node has no usable row."""
        index = self.sample_indices[node]
        if index < 0 or not isinstance(self.scorers[index], SupportsFit):
            return None
        with self.wrap_plugin_errors(f"while fitting {self.format_family(node, parents)}"):
            scorer = self._bind_at_effective_size(node, parents)
            assert isinstance(scorer, SupportsFit)
            fit = self._call_interruptibly(partial(scorer.fit, node, parents))
        # Residuals of group means cannot be combined with those of rows.
        is_between = not self.dataset.group_level.isdisjoint((node, *parents))
        return Fit(line=fit.line) if is_between else fit

    def format_family(self, node: int, parents: Iterable[int]) -> str:
        """Format a family for a message: "'y' given 'a', 'b'"."""
        names = self.dataset.names
        parent_names = ", ".join(repr(str(names[parent])) for parent in parents) or "no parents"
        return f"{str(names[node])!r} given {parent_names}"

    @contextmanager
    def wrap_plugin_errors(self, context: str) -> Iterator[None]:
        """Re-raise any exception with the prior's name and `context` in its message."""
        try:
            yield
        except Exception as error:
            raise self._build_error(context, error) from error

    def _score_on_both_levels(self, node: int, parents: Parents) -> Evidence:
        """Add the Bayes factor of the group-level parents, on the group means, to the others'.

        The other parents may lower that factor but not raise it, or differences between groups
        would count as evidence for them.
        """
        inner = tuple(parent for parent in parents if parent not in self.dataset.group_level)
        within, index = self.evidence(node, inner), len(self.scorers) - 1
        outer = tuple(parent for parent in parents if parent not in inner)
        factors = []
        for pair in ((outer, ()), (parents, inner)):
            full, reduced = (self._score_on_sample(index, node, each) for each in pair)
            factors.append(full.log - reduced.log if reduced.log > -math.inf else -math.inf)
        factor = min(factors)
        return Evidence(within.log + factor, math.hypot(within.se, full.se, reduced.se))

    def _bind_at_effective_size(self, node: int, parents: Parents) -> Scorer:
        """Return `node`'s scorer, at the smallest effective n of its edges."""
        if not self.dataset.group_level.isdisjoint(parents):
            return self.scorers[-1]
        index = self.sample_indices[node]
        sample = self.dataset.samples[index]
        sizes = [
            compute_effective_size(sample, node, parent, [v for v in parents if v != parent])
            for parent in parents
        ]
        resized = resize_sample(sample, min(sizes, default=sample.n))
        if resized.n >= sample.n:
            return self.scorers[index]
        return self.prior.bind(replace(resized, seed=self.seed))

    def _score_on_sample(self, sample: int, node: int, parents: Parents) -> Evidence:
        key = (sample, node, parents)
        if key in self._cache:
            return self._cache[key]
        try:
            value = self._call_interruptibly(partial(self.scorers[sample], node, parents))
            log, se = map(float, value if isinstance(value, tuple) else (value, 0.0))
        except Exception as error:
            raise self._build_error(f"on {self.format_family(node, parents)}", error) from error
        if not (log < math.inf and 0 <= se < math.inf):
            raise PluginError(
                f"The prior {self.prior.name!r} returned {value!r} for "
                f"{self.format_family(node, parents)}. A log evidence must be finite or "
                "-inf, and its "
                "standard error finite and non-negative."
            )
        evidence = Evidence(log, se)
        # Deterministic compiled scores are too cheap to be worth caching.
        if not self.is_compiled or self.is_estimated:
            self._cache[key] = evidence
        return evidence

    def _call_interruptibly[T](self, function: Callable[[], T]) -> T:
        """Run samplers in a worker thread: in the main one, numba turns Ctrl-C into SystemError."""
        is_slow = self.is_estimated and not self.is_compiled
        return run_jobs([function], 1)[0] if is_slow else function()

    def _build_error(self, context: str, error: Exception) -> InputError:
        if isinstance(error, InputError):
            return type(error)(f"The prior {self.prior.name!r} stopped {context}: {error}")
        return PluginError(f"The prior {self.prior.name!r} failed {context}: {error!r}.")


class LocalScoreWrapper[Inner: LocalScore](LocalScore):
    """Base class of scores that derive `evidence` from another score, `inner`."""

    def __init__(self, inner: Inner, *, is_estimated: bool) -> None:
        super().__init__(
            inner.dataset, inner.prior, inner.seed, inner.scorers, is_estimated=is_estimated
        )
        self.inner = inner
        self.is_compiled = False  # A direct call of the kernel would bypass the wrapper.

    def evidence(self, node: int, parents: Parents) -> Evidence:
        return self.inner.evidence(node, parents)
