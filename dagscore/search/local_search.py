"""One thread's local search over orders: perturb a graph, then optimize it."""

from copy import copy
from typing import NamedTuple

import numpy as np

from dagscore.names import Ints
from dagscore.runtime.jit import compile_inner_loop, jit_inline
from dagscore.runtime.threads import check_stop, get_stop_flag
from dagscore.scoring.evaluator import Evaluator
from dagscore.search.family_cache import (
    USED_WORDS,
    CacheFullError,
    FamilyCache,
    SearchConstraints,
    create_cache,
    get_parents,
    get_score,
    lookup_family,
    refit_family,
    stage_parents,
    toggle_staged_parent,
)
from dagscore.search.insertion import (
    OrderState,
    assign_family,
    create_state,
    draw_index,
    load_graph,
    optimize_order,
)
from dagscore.search.recombination import OrderedDag, export_graph

SLOTS_PER_VARIABLE = 4096
MAX_SLOTS = 1 << 21
WORDS_PER_SLOT = 32
"""These limit each thread's cache to 270 MB, unless a single step needs more."""
MAX_PERTURBED_PARENTS = 7
"""A perturbation adds no parents beyond this count: some priors score large families slowly."""


class Restart(NamedTuple):
    """The perturbation that starts one local search.

    Attributes
    ----------
    swap_count
        Pairs of variables to swap in the order. With 0, every variable is marked dirty.
    perturbation_count
        Families to refit from perturbed parent sets.
    reorders
        Whether to optimize the order.
    """

    swap_count: int = 0
    perturbation_count: int = 0
    reorders: bool = True
    seed: int = 0


class OrderLocalSearch:
    """Runs restarts sequentially. Its cache affects their speed, never their results."""

    def __init__(
        self,
        evaluator: Evaluator,
        constraints: SearchConstraints,
        timeout_flag: Ints,
        slots_per_variable: int = SLOTS_PER_VARIABLE,
    ) -> None:
        self._evaluator = evaluator
        self._constraints = constraints
        self._timeout_flag = timeout_flag
        self._p = p = len(constraints.columns)
        self._slot_count = min(1 << (slots_per_variable * p).bit_length(), MAX_SLOTS)
        self._reset_cache()

    def run_restart(self, graph: OrderedDag, restart: Restart) -> OrderedDag:
        """Return the local optimum, or the current graph once `timeout_flag` is set."""
        while True:
            try:
                return self._try_restart(graph, restart)
            except CacheFullError:
                self._slot_count *= 2
                self._reset_cache()

    def clone(self) -> OrderLocalSearch:
        """Copy the search and its cache for another thread."""
        duplicate = copy(self)
        duplicate._reset_cache()
        source, target, end = self._cache, duplicate._cache, self._cache.usage[USED_WORDS]
        target.slots[:], target.usage[:] = source.slots, source.usage
        target.words[:end] = source.words[:end]
        return duplicate

    def _try_restart(self, graph: OrderedDag, restart: Restart) -> OrderedDag:
        cache, state = self._cache, self._state
        state.order[:] = graph.order
        state.is_dirty[:] = not restart.swap_count
        state.rng_state[0] = restart.seed
        flags = (get_stop_flag(), self._timeout_flag)
        _run_restart(self._evaluator, self._constraints, cache, state, graph, restart, *flags)
        check_stop()
        return export_graph(cache, state.order, state.families)

    def _reset_cache(self) -> None:
        self._cache = create_cache(self._p, self._slot_count, WORDS_PER_SLOT * self._slot_count)
        self._state = create_state(self._p)


@compile_inner_loop(python_callable=True)
def _run_restart(
    evaluator: Evaluator,
    constraints: SearchConstraints,
    cache: FamilyCache,
    state: OrderState,
    graph: OrderedDag,
    restart: Restart,
    stop_flag: Ints,
    timeout_flag: Ints,
) -> None:
    for _ in range(restart.swap_count):
        _swap_variables(constraints, state)
    load_graph(evaluator, constraints, cache, state, graph.starts, graph.parents, stop_flag)
    # Perturbing parents helps only under a good order, and may enable further reordering.
    for perturbation_count in (0, restart.perturbation_count):
        for _ in range(perturbation_count):
            if not (stop_flag[0] or timeout_flag[0]):
                _perturb_parents(evaluator, constraints, cache, state)
        if restart.reorders:
            optimize_order(evaluator, constraints, cache, state, stop_flag, timeout_flag)


@jit_inline
def _swap_variables(constraints: SearchConstraints, state: OrderState) -> None:
    """Swap two random variables, moving each only as far as the required edges allow."""
    order = state.order
    first, second = draw_index(state, len(order)), draw_index(state, len(order))
    left, right = min(first, second), max(first, second)
    i = left
    while i < right and not constraints.required[order[i], order[i + 1]]:
        order[i], order[i + 1] = order[i + 1], order[i]
        i += 1
    i = right - (i == right)
    while i > left and not constraints.required[order[i - 1], order[i]]:
        order[i - 1], order[i] = order[i], order[i - 1]
        i -= 1


@jit_inline
def _perturb_parents(
    evaluator: Evaluator, constraints: SearchConstraints, cache: FamilyCache, state: OrderState
) -> None:
    """Refit a random family after dropping about half its parents and adding an earlier family.

    Single-parent moves miss parents that help only jointly, such as a cause and its mediator whose
    effects cancel. The new family is accepted if it scores higher.
    """
    first, second = draw_index(state, len(state.order)), draw_index(state, len(state.order))
    node, earlier = state.order[max(first, second)], state.order[min(first, second)]
    original = state.families[node]
    k = stage_parents(cache, original)
    edge_weights = constraints.edge_weights[constraints.columns[node]]
    current, donated = get_parents(cache, original), get_parents(cache, state.families[earlier])
    for i in range(len(current) + len(donated) + 1):
        if i < len(current):
            variable, should_toggle = current[i], draw_index(state, 2) > 0
        else:
            variable = donated[i - len(current) - 1] if i > len(current) else earlier
            should_toggle = k < MAX_PERTURBED_PARENTS and constraints.count_weights[k + 1] > -np.inf
            for j in range(k):
                should_toggle &= cache.parents[j] != variable
        if should_toggle and edge_weights[constraints.columns[variable]] > -np.inf:
            k = toggle_staged_parent(cache, k, variable)
    family = lookup_family(evaluator, constraints, cache, node, k)
    family = refit_family(evaluator, constraints, cache, node, family, state.positions, node)
    if get_score(cache, family) > get_score(cache, original) + constraints.tolerance:
        assign_family(cache, state, node, family, family != original)
