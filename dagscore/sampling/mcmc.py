"""Run several Markov chains until every edge reaches the target error, or the budget ends."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dagscore.errors import InputError
from dagscore.graphs.dags import Dag, list_arcs
from dagscore.names import Floats
from dagscore.runtime.progress import track_progress
from dagscore.runtime.threads import run_jobs
from dagscore.sampling.chain import MarkovChain, MoveSchedule
from dagscore.sampling.diagnostics import MAX_RHAT, MAX_SE, compute_diagnostics
from dagscore.sampling.estimate import ChainDiagnostics, PosteriorEstimate, SamplingBudget
from dagscore.sampling.proposal import build_proposal
from dagscore.sampling.state import TargetDensity
from dagscore.sampling.tempering import MAX_TEMPERED_VARIABLES
from dagscore.scoring.evaluator import Evaluator, open_evaluator
from dagscore.scoring.problem import Problem
from dagscore.search.order import search_orders

MAX_MCMC_VARIABLES = 500
CHAIN_COUNT = 8


@dataclass(frozen=True)
class SamplerTuning:
    """Tuning values of the sampler, measured by benchmarks/posterior.py."""

    search_restarts: int = 50
    # Each warm-up stage's inverse temperature, and its draws per chain.
    warmup_stages: tuple[tuple[float, int], ...] = ((0.5, 64), (0.7, 64), (1.0, 64), (1.0, 64))
    # Fractions of the timeout.
    search_fraction: float = 0.1
    warmup_fraction: float = 0.3
    # At twice this many batches, adjacent ones are merged.
    min_batches: int = 8
    saved_per_batch: int = 64
    # From this batch size on, the proposal is adapted whenever the run length doubles.
    min_adaptation_draws: int = 64
    # Chains that still disagree at this batch size start again with tempered orders.
    tempering_draws: int = 256
    # The draws per chain of each warm-up stage with tempered orders.
    tempering_stages: tuple[int, ...] = (256, 256, 512)


TUNING = SamplerTuning()


def sample_posterior(
    problem: Problem,
    budget: SamplingBudget,
    threads: int | None,
    seed: int,
    *,
    can_temper: bool = True,
) -> PosteriorEstimate:
    """Sample by MCMC, starting each chain from its own order search."""
    p = len(problem.names)
    if p > MAX_MCMC_VARIABLES:
        raise InputError(
            f"method='mcmc' supports at most {MAX_MCMC_VARIABLES} variables; got {p:,}. Select "
            "fewer columns, or use learn for one best graph."
        )
    seconds = None
    if budget.seconds:
        seconds = TUNING.search_fraction * budget.seconds / CHAIN_COUNT
        remaining = (1 - TUNING.search_fraction) * budget.seconds
        budget = budget.model_copy(update={"seconds": remaining})
    seeds = np.random.SeedSequence(seed).generate_state(CHAIN_COUNT).tolist()
    search = partial(search_orders, problem, TUNING.search_restarts, seconds, 1)
    searches = [partial(search, chain_seed) for chain_seed in seeds]
    starts = [result.dag for result in run_jobs(searches, _choose_thread_count(threads, problem))]
    return run_chains(problem, starts, budget, threads, seed, can_temper=can_temper)


def run_chains(
    problem: Problem,
    starts: Sequence[Dag],
    budget: SamplingBudget,
    threads: int | None,
    seed: int,
    *,
    can_temper: bool = True,
) -> PosteriorEstimate:
    """Run one chain from each of `starts`. Each has its own random stream, on any thread.

    If `can_temper`, a run whose chains disagree early is discarded, and repeated with tempered
    orders. Those make a draw several times as costly, and most posteriors do not need them.
    """
    default_draws = math.inf if budget.seconds else MoveSchedule.from_problem(problem).draws
    max_draws, seconds = (budget.draws or default_draws) / len(starts), budget.seconds or math.inf
    with (
        open_evaluator(problem.local_score) as evaluator,
        track_progress("Sampling graphs", 1.0) as advance,
    ):
        ensemble = ChainEnsemble(evaluator, problem, starts, threads, seed)
        start_time = time.monotonic()
        ensemble.run_warmup(max_draws, start_time + TUNING.warmup_fraction * seconds)
        deadline = start_time + seconds
        limits = (max_draws, deadline, budget.target_error)
        can_temper &= len(problem.names) <= MAX_TEMPERED_VARIABLES
        reported = 0.0

        def report_progress(progress: float) -> None:
            nonlocal reported
            advance(max(progress - reported, 0.0))
            reported = max(progress, reported)

        while not (diagnostics := ensemble.sample_batches(*limits, report_progress, can_temper)):
            ensemble.start_tempering(deadline)
            can_temper = False
            if "target_error" not in budget.model_fields_set:
                limits = (max_draws, deadline, MAX_SE)
    draws = tuple(dag for chain in ensemble.chains for dag in chain.list_dags())
    edges = ensemble.count_edges() / diagnostics.steps
    return PosteriorEstimate(edges, draws, None, None, diagnostics)


def _choose_thread_count(threads: int | None, problem: Problem) -> int | None:
    """Use one thread for a Python prior, which holds the GIL."""
    return threads if problem.local_score.is_compiled or problem.local_score.is_estimated else 1


class ChainEnsemble:
    """The chains, and the block proposal that they share."""

    def __init__(
        self,
        evaluator: Evaluator,
        problem: Problem,
        starts: Sequence[Dag],
        threads: int | None,
        seed: int,
    ) -> None:
        self._evaluator, self._names = evaluator, problem.names
        self._threads = _choose_thread_count(threads, problem)
        self._target = TargetDensity.from_problem(problem)
        self._schedule, self._is_tempered = MoveSchedule.from_problem(problem), False
        self._candidate_count = self._schedule.candidate_count
        rngs = np.random.default_rng(seed).spawn(len(starts))
        self.chains = [
            MarkovChain(evaluator, problem, dag, rngs[i]) for i, dag in enumerate(starts)
        ]
        self._frequencies, self._errors = np.zeros((2, *self._target.edge_weights.shape))
        for start in starts:
            for arc in list_arcs(start):
                self._frequencies[arc] += 1 / len(starts)
        # An empty run compiles the moves, which must not count toward the timeout.
        self._update_proposal(0)
        self._run_batches(0, 1)
        self._clear_batches()

    def count_edges(self) -> Floats:
        counts = [np.sum(chain.batch_counts, axis=0) for chain in self.chains]
        total: Floats = np.sum(counts, axis=0)
        return total

    def run_warmup(self, max_draws: float, deadline: float) -> None:
        """Adapt the proposal on a tempered posterior, and then on the true one.

        Tempering disperses the chains, and reveals the edges that connect modes.
        """
        for inverse_temperature, draws in TUNING.warmup_stages:
            if draws > max_draws or time.monotonic() > deadline:
                break
            self._target = self._target._replace(inverse_temperature=inverse_temperature)
            self._update_proposal(self._candidate_count)
            self._run_batches(1, draws)
            self._update_frequencies(draws)
            self._clear_batches()
        self._target = self._target._replace(inverse_temperature=1.0)
        self._update_proposal(self._candidate_count)

    def start_tempering(self, deadline: float) -> None:
        """Discard the draws so far, and adapt the proposal to the modes that tempering finds."""
        self._is_tempered, self._candidate_count = True, self._schedule.tempered_candidate_count
        now = time.monotonic()
        deadline = now + TUNING.warmup_fraction * (deadline - now)
        for draws in TUNING.tempering_stages:
            self._clear_batches()
            self._update_proposal(self._candidate_count)
            self._run_batches(1, draws)
            self._update_frequencies(draws)
            if time.monotonic() > deadline:
                break
        self._clear_batches()
        self._update_proposal(self._candidate_count)

    def sample_batches(
        self,
        max_draws: float,
        deadline: float,
        target_error: float,
        report_progress: Callable[[float], None],
        can_temper: bool,
    ) -> ChainDiagnostics | None:
        """Add batches until `target_error` is met, or the next would exceed a limit.

        Return None if `can_temper` and the chains disagree while most of the budget remains, and
        the error projected for the whole budget exceeds `MAX_SE`.
        """
        start_time = time.monotonic()
        saved_count = int(np.clip(max_draws / TUNING.min_batches, 1, TUNING.saved_per_batch))
        thinning = 1
        while True:
            self._run_batches(saved_count, thinning)
            batch_count = len(self.chains[0].batch_counts)
            if batch_count == 2 * TUNING.min_batches:
                for chain in self.chains:
                    chain.merge_batches()
                batch_count, thinning = TUNING.min_batches, 2 * thinning
            batch_size = saved_count * thinning
            elapsed = (time.monotonic() - start_time) / max(deadline - start_time, 1e-9)
            progress = max(batch_count * batch_size / max_draws, elapsed)
            report_progress(progress)
            is_last = batch_count > 1 and progress * (batch_count + 1) > batch_count + 1e-09
            if is_last or batch_count >= TUNING.min_batches:
                counts = np.array([chain.batch_counts for chain in self.chains])
                diagnostics = compute_diagnostics(counts, batch_size, self._names)
                if is_last or (
                    not diagnostics.convergence_warning and diagnostics.se.max() < target_error
                ):
                    return diagnostics
            if batch_count == TUNING.min_batches and batch_size >= TUNING.min_adaptation_draws:
                self._update_frequencies(batch_count * batch_size)
                self._errors = diagnostics.se
                is_due = batch_size >= TUNING.tempering_draws and progress < 0.5
                is_slow = diagnostics.se.max() * math.sqrt(progress) > MAX_SE
                if can_temper and is_due and is_slow and diagnostics.rhat.max() > MAX_RHAT:
                    return None
                self._update_proposal(self._candidate_count)

    def _run_batches(self, saved_count: int, thinning: int) -> None:
        shared = (self._target, self._proposal, saved_count, thinning)
        run_jobs([partial(chain.run_batch, *shared) for chain in self.chains], self._threads)

    def _clear_batches(self) -> None:
        for chain in self.chains:
            chain.clear_batches()

    def _update_frequencies(self, draws: int) -> None:
        observed = self.count_edges() / (draws * len(self.chains))
        self._frequencies = np.maximum(0.7 * self._frequencies, observed)

    def _update_proposal(self, candidate_count: int) -> None:
        shared = (self._evaluator, self._target, self._frequencies, self._errors)
        dags = [chain.get_dag() for chain in self.chains]
        self._proposal = build_proposal(*shared, dags, candidate_count, self._threads)
        if self._is_tempered:
            log_sums = self._proposal.tables.compute_log_sums()
            for chain in self.chains:
                chain.update_replicas(log_sums)
