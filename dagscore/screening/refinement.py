"""Refine families until the incumbent is separated from its neighbors or the budget is spent."""

import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace

from dagscore.graphs.dags import Dag
from dagscore.runtime.threads import resolve_thread_count
from dagscore.scoring.candidate_set import STANDARD_ERROR_MARGIN
from dagscore.scoring.local_score import Family
from dagscore.scoring.problem import Problem
from dagscore.screening.neighbors import (
    NeighborScore,
    apply_changes,
    is_acyclic,
    iter_neighbors,
    list_changes,
    score_equivalent_dags,
    score_neighbor,
)
from dagscore.screening.orientation import MIN_LOG_ODDS
from dagscore.screening.surrogate import Fidelity, SurrogateScoreCache
from dagscore.screening.tuning import TUNING
from dagscore.search.ties import compute_tie_tolerance


class RefinementScheduler:
    """Choose which families of a `SurrogateScoreCache` to refine, within a budget.

    Attributes
    ----------
    problem
        A copy of the input problem that scores families with `cache`.
    is_exhausted
        The budget or the timeout was reached while a family could still change the result.
    """

    def __init__(
        self,
        problem: Problem,
        threads: int | None,
        timeout: float | None,
        starts_rough: bool = True,
    ) -> None:
        self._deadline = time.monotonic() + (timeout or math.inf)
        self._threads = threads
        self.cache = SurrogateScoreCache(problem.local_score, starts_rough)
        self.problem = replace(problem, local_score=self.cache)
        self.is_exhausted = False
        self.reset_budget()

    def reset_budget(self) -> None:
        """Reset how many families may still be refined from each fidelity."""
        p, minimum = len(self.problem.names), TUNING.min_estimate_budget
        self._remaining = {
            Fidelity.SURROGATE: max(TUNING.coarse_estimates_per_variable * p, minimum),
            Fidelity.ROUGH: max(TUNING.coarse_estimates_per_variable * p, minimum),
            Fidelity.COARSE: max(TUNING.full_estimates_per_variable * p, minimum),
        }

    @property
    def search_thread_count(self) -> int:
        """Most lookups of a search miss the cache, so threads help if the GIL is released."""
        if self.cache.surrogate.is_compiled or self.cache.surrogate.is_estimated:
            return min(resolve_thread_count(self._threads), TUNING.max_search_threads)
        return 1

    @property
    def is_timed_out(self) -> bool:
        return time.monotonic() > self._deadline

    def find_local_optimum(
        self, incumbent: Dag, candidates: Iterable[Dag] = ()
    ) -> tuple[Dag, NeighborScore | None]:
        """Hill-climb over neighbors and `candidates`. Return the best DAG and its runner-up."""
        is_surrogate, candidates = self.cache.is_surrogate, list(candidates)
        tolerance, get_fidelity = compute_tie_tolerance(self.problem), self.cache.get_fidelity
        batch_size = max(len(incumbent), TUNING.min_batch_size)
        while True:
            if unestimated := [family for family in enumerate(incumbent) if is_surrogate(family)]:
                self._refine_families(unestimated)
            neighbors, equivalents = self._score_neighbors(incumbent, candidates)
            if better := [n for n in neighbors if n.deficit < -tolerance and self._can_accept(n)]:
                incumbent = apply_changes(incumbent, min(better).changes)
                continue
            priorities = self._rank_uncertain_families(incumbent, neighbors, equivalents)
            # Full estimates come last: they are wasted if a coarse one changes the incumbent.
            surrogates = {f: priority for f, priority in priorities.items() if is_surrogate(f)}
            rough = {f: priorities[f] for f in priorities if get_fidelity(f) == Fidelity.ROUGH}
            if not (
                self.refine_batch(surrogates, batch_size)
                or self.refine_batch(self._rank_edge_removals(incumbent, neighbors), len(neighbors))
                or self.refine_batch(rough, batch_size)
                or self.refine_batch(priorities, batch_size)
            ):
                self._mark_contested_nodes(neighbors)
                return incumbent, min(neighbors, default=None)

    def climb_surrogate(self, dag: Dag) -> Dag:
        """Hill-climb on the current scores, without estimating any family."""
        tolerance = compute_tie_tolerance(self.problem)
        while True:
            changed_nodes, start = set[int](), dag
            for deficit, _, changes in sorted(self._score_neighbors(start, [])[0]):
                if deficit >= -tolerance:
                    break
                # Gains at different nodes add up, so one pass applies all that stay acyclic.
                nodes, candidate = {node for node, _ in changes}, apply_changes(dag, changes)
                if changed_nodes.isdisjoint(nodes) and is_acyclic(candidate):
                    dag, changed_nodes = candidate, changed_nodes | nodes
            if not changed_nodes:
                return dag

    def refine_batch(self, priorities: Mapping[Family, float], max_count: int) -> bool:
        """Refine the families of highest priority within the budget. Return whether any were."""
        remaining, batch = dict(self._remaining), list[Family]()
        for family in sorted(priorities, key=lambda family: -priorities[family]):
            fidelity = self.cache.get_fidelity(family)
            if remaining[fidelity] <= 0 or self.is_timed_out:
                self.is_exhausted = True
            elif len(batch) < max_count:
                remaining[fidelity] -= 1
                batch.append(family)
        if batch:
            self._refine_families(batch)
        return bool(batch)

    def build_notes(self, runner_up: NeighborScore | None = None) -> list[str]:
        """Describe the refinement for a result's notes."""
        fidelities = list(self.cache.fidelities.values())
        full_count = fidelities.count(Fidelity.FULL)
        if self.cache.has_approximation:
            at_full = f", {full_count:,} of them at full precision" if full_count else ""
            notes = [
                "Families were screened with the prior's approximation. The prior itself scored "
                f"{len(fidelities):,} that could change the result{at_full}. The others are "
                "corrected approximations, whose uncertainty is included in each standard error."
            ]
        else:
            notes = [
                f"Families were screened with coarse estimates, and {full_count:,} were then "
                "re-estimated at full precision."
            ]
        if runner_up and runner_up.se:
            deficit, se, _ = runner_up
            is_separated = deficit > STANDARD_ERROR_MARGIN * se
            notes.append(
                f"The DAG's log score exceeds the runner-up's by {deficit:.2f} ± {se:.2f}"
                + ("." if is_separated else ", which is within Monte Carlo error.")
            )
        if self.is_exhausted:
            notes.append(
                "The refinement budget was exhausted while other graphs were within error of the "
                "best, so a better graph may exist. Add knowledge, lower max_parents, or use fewer "
                "variables."
            )
        return notes

    def _refine_families(self, families: list[Family]) -> None:
        for family in families:
            self._remaining[self.cache.get_fidelity(family)] -= 1
        self.cache.refine_families(families, self._threads)

    def _mark_contested_nodes(self, neighbors: list[NeighborScore]) -> None:
        """Record the nodes of each comparison that the incumbent does not clearly win."""
        for deficit, se, changes in neighbors:
            if deficit < TUNING.surrogate_se_margin * se:
                self.cache.contested_nodes.update(node for node, _ in changes)

    def _can_accept(self, neighbor: NeighborScore) -> bool:
        """Whether `neighbor` may become the incumbent, whose families must all be estimated."""
        return (
            not any(map(self.cache.is_surrogate, neighbor.changes))
            or neighbor.deficit == -math.inf
            or (self._remaining[Fidelity.SURROGATE] > 0 and not self.is_timed_out)
        )

    def _score_neighbors(
        self, incumbent: Dag, candidates: list[Dag]
    ) -> tuple[list[NeighborScore], set[NeighborScore]]:
        """Return all neighbors, and the subset that is Markov equivalent to the incumbent."""
        problem, is_orientable = self.problem, self.cache.traits.is_orientable
        equivalents = score_equivalent_dags(problem, incumbent)[0] if is_orientable else []
        moves = [*iter_neighbors(problem, incumbent)]
        moves += [list_changes(incumbent, dag) for dag in candidates]
        others = [score_neighbor(problem, incumbent, move) for move in dict.fromkeys(moves) if move]
        return equivalents + others, set(equivalents)

    def _rank_edge_removals(
        self, incumbent: Dag, neighbors: list[NeighborScore]
    ) -> dict[Family, float]:
        """Prioritize the unestimated families that lack exactly one edge of the incumbent.

        If the surrogate overestimates a family, its neighbors inherit a correction that hides the
        error. So an edge is checked unless its margin far exceeds every correction so far.
        """
        limit = TUNING.edge_check_margin + TUNING.surrogate_se_margin * self.cache.max_correction
        return {
            (node, parents): -deficit
            for deficit, _, changes in neighbors
            if len(changes) == 1 and abs(deficit) < limit
            for node, parents in changes
            if len(parents) < len(incumbent[node]) and self.cache.is_surrogate((node, parents))
        }

    def _rank_uncertain_families(
        self, incumbent: Dag, neighbors: list[NeighborScore], equivalents: set[NeighborScore]
    ) -> dict[Family, float]:
        """Prioritize the families whose error could change the incumbent or an orientation."""
        get_fidelity, priorities = self.cache.get_fidelity, dict[Family, float]()
        for neighbor in neighbors:
            margin, se, changes = neighbor
            if not se or math.isinf(margin):
                continue
            differing = [*changes, *((node, incumbent[node]) for node, _ in changes)]
            lowest = min(map(get_fidelity, differing))
            is_early = lowest < Fidelity.COARSE
            # The orientation rule allows for error, so an arrow alone justifies no full estimate.
            if is_early and neighbor in equivalents:
                margin = min(margin, abs(margin - MIN_LOG_ODDS))
            se_count = TUNING.surrogate_se_margin if is_early else STANDARD_ERROR_MARGIN
            if lowest < Fidelity.FULL and margin < se * se_count:
                # Continuing the rough estimates is cheapest, if that alone would decide it.
                rough = [f for f in differing if get_fidelity(f) == Fidelity.ROUGH]
                other_variance = se**2 - sum(self.cache.evidence(*f).se ** 2 for f in rough)
                if rough and margin > se_count * math.sqrt(max(other_variance, 0.0)):
                    lowest = Fidelity.ROUGH
                for family in differing:
                    if get_fidelity(family) == lowest:
                        priorities[family] = max(priorities.get(family, -math.inf), -margin / se)
        return priorities
