"""Sequential comparison of candidate graphs, with a stopping rule."""

from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from dagscore.config import Count
from dagscore.data.checks import DegenerateDataError
from dagscore.data.dataset import Data, as_source
from dagscore.data.design.detection import declare_design
from dagscore.data.summary import Summary
from dagscore.data.table import Table
from dagscore.errors import InputError
from dagscore.methods.base import document_options
from dagscore.methods.candidate_orientation import find_unoriented_arc
from dagscore.methods.candidates import MIN_EFFECT_TEXT, CandidatesConfig, SequentialComparison
from dagscore.names import Name
from dagscore.priors.registry import PriorSpec
from dagscore.results.monitoring import Monitoring
from dagscore.runtime.progress import track_progress
from dagscore.scoring.candidate_set import CandidateScores

FUTILITY_THRESHOLD = 0.9999
"""The certainty that the best graph lacks a real edge at which no more data are read."""
MAX_BUFFERED_ROWS = 100_000


class MonitorConfig(CandidatesConfig):
    command_help = "The rows are taken in the file's order. Graphs are written as for compare."
    method_text = (
        "The graphs' posterior probabilities were computed from their marginal likelihoods after "
        "each batch of rows, on all the rows so far. Collection stopped when a threshold was "
        "passed, or at the largest sample size. Graphs that the data cannot distinguish under the "
        "prior were pooled. " + MIN_EFFECT_TEXT
    )

    thresholds: tuple[float, float] = (0.05, 0.95)
    """Stop when the first of two graphs leaves this range, or one of more passes the upper."""
    batch: Count = 10
    """The number of rows between looks, where the data are one table."""
    min_n: Count = 1
    """Decide nothing on fewer rows."""
    resolve_n: Count = 500
    """The rows on which a prior that depends on the table, such as auto, is chosen and then fixed.
    The first look is at that many rows, or at the end of the data."""
    max_n: Count | None = None
    """Stop undecided at this many rows. By default, at the end of the data."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if not 0 <= self.thresholds[0] < self.thresholds[1] <= 1:
            raise ValueError(
                "thresholds must be two probabilities, the lower first, such as (0.05, 0.95), "
                f"not {self.thresholds!r}."
            )
        if self.max_n is not None and self.min_n > self.max_n:
            raise ValueError(f"min_n is {self.min_n:,}, above max_n, so nothing could be decided.")
        return self

    def run_analysis(self, data: Iterable[Data] | Data, threads: int | None) -> Monitoring:
        names = self.build_candidates().names
        batches, max_n = map(as_source, _iter_batches(data, self.batch, names)), self.max_n
        looks, scores, decision, previous_n = {}, None, None, 0
        comparison, batch = self._start_comparison(batches, threads)
        with track_progress("Scoring batches", max_n) as advance:
            while True:
                n = comparison.builder.n
                advance(n - previous_n)
                try:
                    scores = comparison.score_candidates()
                except DegenerateDataError as error:
                    last_error = error  # The first rows may be constant or collinear by chance.
                else:
                    looks[n] = scores.probability
                    decision = self._find_decision(scores) if n >= self.min_n else None
                if decision is not None or n >= (max_n or np.inf):
                    break
                if scores and not _has_interventions(batch) and self._is_futile(scores):
                    break
                if (following := next(batches, None)) is None:
                    break
                batch, previous_n = following, n
                comparison.add_batch(batch)
        if scores is None:
            raise last_error
        candidate = scores.best if decision is None else decision
        threshold = self._get_thresholds(scores).get(candidate, self.thresholds[1])
        last_look = comparison.build_result(scores, threshold)
        return Monitoring.from_looks(
            last_look, looks, decision, self.thresholds, max_n, comparison.is_adapted
        )

    def _start_comparison(
        self, batches: Iterator[Table | Summary], threads: int | None
    ) -> tuple[SequentialComparison, Table | Summary]:
        """Resolve the priors and add the batches of the first look. Return the last of them too."""
        candidates, max_n = self.build_candidates(), self.max_n or np.inf
        buffered: list[Table | Summary] = []
        row_count, target = 0, self.resolve_n if candidates.adapts_to_rows else 0
        while True:
            if (batch := next(batches, None)) is not None:
                buffered.append(batch)
                row_count += _count_rows(batch)
            elif not buffered:
                raise DegenerateDataError("There is no batch of data.")
            can_continue = isinstance(batch, Table) and row_count < max_n
            if can_continue and row_count < target:
                continue
            try:
                comparison = SequentialComparison(self, candidates, buffered, threads, self.max_n)
                for each in buffered:
                    comparison.add_batch(each)
                if target:  # A prior that was fixed on a constant column would stay unusable.
                    comparison.builder.build_dataset()
            except DegenerateDataError:
                if not can_continue or row_count > MAX_BUFFERED_ROWS:
                    raise
                target = 2 * row_count
            else:
                return comparison, buffered[-1]

    def _find_decision(self, scores: CandidateScores) -> int | None:
        """Return the candidate for which the stopping rule decides, if any."""
        for candidate, level in self._get_thresholds(scores).items():
            if scores.is_supported(candidate, level) and not find_unoriented_arc(
                scores, candidate, level, self.seed
            ):
                return candidate
        return None

    def _get_thresholds(self, scores: CandidateScores) -> dict[int, float]:
        """Return the threshold of each candidate that can be decided for."""
        lower, upper = self.thresholds
        is_pair = len(scores.candidates.labels) == 2
        return {0: upper, 1: 1 - lower} if is_pair else {scores.best: upper}

    def _is_futile(self, scores: CandidateScores) -> bool:
        """Whether no number of further observational rows can give a decision."""
        if scores.runner_up is None:
            return True
        candidates, threshold = scores.candidates, self._get_thresholds(scores)[scores.best]
        return (
            scores.dataset.n >= self.min_n
            and not candidates.has_supergraph(scores.best)
            and scores.passes_threshold(scores.best, threshold)
            and scores.is_contradicted(scores.best, FUTILITY_THRESHOLD)
        )


@document_options(MonitorConfig)
def monitor(
    batches: Iterable[Data] | Data,
    graphs: Any,
    prior: PriorSpec = None,
    *,
    threads: int | None = None,
    **options: Any,
) -> Monitoring:
    """Run `compare` after each batch, and request no further batch once a threshold is passed.

    Parameters
    ----------
    batches
        Any iterable of data, a generator too; or one table, which is taken `batch` rows at a time.
    {options}
    """
    config = MonitorConfig.from_arguments(graphs=graphs, prior=prior, **options)
    return config.run_analysis(batches, threads)


def _iter_batches(batches: Any, batch_size: int, names: Sequence[Name] | None) -> Iterable[Data]:
    if isinstance(batches, Table | Summary | pd.DataFrame | np.ndarray | str | PathLike):
        source = as_source(batches)
        if isinstance(source, Summary):
            return [source]
        return declare_design(source, names).batches(batch_size)
    if not isinstance(batches, Iterable):
        raise InputError(f"batches must be a table or a list of tables, not {batches!r}.")
    return batches


def _count_rows(batch: Table | Summary) -> int:
    """Count the rows; for a streamed file, only those of its first chunk."""
    return len(batch.rows.head) if isinstance(batch, Table) else batch.n


def _has_interventions(data: Data) -> bool:
    return isinstance(data, Table) and data.options.interventions is not None
