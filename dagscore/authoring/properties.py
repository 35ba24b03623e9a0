"""The conformance checks. Each returns a description of its result, or raises."""

import math
from contextlib import suppress
from itertools import permutations, product

import numpy as np

from dagscore.authoring.problem import (
    KNOWN_DAG,
    CheckFailure,
    CheckProblem,
    NotApplicable,
    bind_prior,
    is_close,
)
from dagscore.data.summary import Summary
from dagscore.errors import InputError, PluginError
from dagscore.graphs.dags import list_arcs, map_arcs_to_names
from dagscore.graphs.enumeration import enumerate_dags
from dagscore.graphs.knowledge import build_constraints
from dagscore.graphs.parsing import format_graph
from dagscore.priors.capabilities import SupportsVariants
from dagscore.priors.interface import Evidence, Kernel

SEED_COUNT = 16
ERROR_RATIO_BOUNDS = (0.2, 2.0)
"""Bounds on the sd over seeds divided by the stated error. False failure rate: below 10⁻⁶."""
MAX_DENSITY_GAIN = 30.0
"""A density exceeds the true one by this many log units with probability at most e⁻³⁰."""


def check_finite_values(problem: CheckProblem) -> str:
    if problem.sum_evidence((node, ()) for node in range(problem.rows.shape[1])).log == -math.inf:
        raise CheckFailure("A variable without parents is ruled out, so no graph has any evidence.")
    return f"{len(problem.evidence)} families."


def check_extreme_data(problem: CheckProblem) -> str:
    rows = problem.rows
    numeric = rows.drop(columns=problem.categorical_names)
    cases = {"as many rows as variables": rows.head(max(rows.shape[1], 3))}
    if not numeric.empty:
        cases["columns near 10⁹"] = rows.assign(**numeric + 1e9)
        cases["columns in tiny units"] = rows.assign(**numeric * 1e-6)
    if numeric.shape[1] > 1:
        *others, last = numeric.columns
        standardized = (numeric - numeric.mean()) / numeric.std()
        combination = standardized[others].sum(axis=1) + 1e-4 * standardized[last]
        cases["a nearly deterministic column"] = rows.assign(**{last: combination})
    for name in map(str, problem.categorical_names[-1:]):
        indices = np.arange(len(rows))
        cases["a level seen once"] = rows.assign(**{name: np.where(indices, "common", "rare")})
        cases["50 levels"] = rows.assign(**{name: [f"level {index % 50}" for index in indices]})
    for case, data in cases.items():
        # A plain InputError rejects the data with a reason, which is valid.
        with suppress(InputError):
            try:
                score = problem.bind_to_data(data)
                if len(score.dataset.names) == rows.shape[1]:  # No column was left out.
                    score.score_families(problem.nested_families, threads=1)
            except PluginError as error:
                raise CheckFailure(f"With {case}: {error}") from error
    return f"With {', '.join(cases)}."


def check_seeds(problem: CheckProblem) -> str:
    is_random = problem.local_score.traits.monte_carlo
    reseeded_score = problem.bind_with_seed(problem.local_score.seed + (not is_random))
    for family in reversed(problem.nested_families if is_random else problem.all_families):
        first, second = problem.evidence[family].log, reseeded_score.evidence(*family).log
        if not is_close(Evidence(first), Evidence(second)):
            condition = "with the same seed" if is_random else "with another seed"
            raise CheckFailure(
                f"{reseeded_score.format_family(*family)} scores {first:.6f}, then {second:.6f} "
                f"{condition}, when families are scored in another order."
            )
    return "A seed repeats the values." if is_random else "The values depend on no seed."


def check_standard_error(problem: CheckProblem) -> str:
    if not problem.local_score.traits.monte_carlo:
        if any(value.se for value in problem.evidence.values()):
            raise CheckFailure("It gives a standard error, but does not declare monte_carlo.")
        raise NotApplicable("Not a Monte Carlo estimate.")
    possible = [
        family for family in problem.nested_families if problem.evidence[family].log > -math.inf
    ]
    runs = np.array(
        [
            problem.bind_with_seed(seed).score_families(possible, threads=1)
            for seed in range(SEED_COUNT)
        ]
    )
    empirical_sds, stated = (
        runs[..., 0].std(axis=0, ddof=1),
        np.sqrt((runs[..., 1] ** 2).mean(axis=0)),
    )
    varies = (empirical_sds > 1e-9) | (stated > 0)
    if not varies.any():
        raise CheckFailure("It declares monte_carlo, but gives exact values that no seed changes.")
    ratios = empirical_sds[varies] / np.maximum(stated[varies], 1e-100)
    detail = (
        f"Over {SEED_COUNT} seeds the values spread by {empirical_sds.mean():.3g}, "
        f"and the stated error is {stated.mean():.3g}."
    )
    if not ERROR_RATIO_BOUNDS[0] < np.sqrt((ratios**2).mean()) < ERROR_RATIO_BOUNDS[1]:
        raise CheckFailure(detail)
    return detail


def check_parent_order(problem: CheckProblem) -> str:
    reversed_score, last = problem.reverse_columns().local_score, problem.rows.shape[1] - 1
    scorer = problem.local_score.scorers[0]
    for node, parents in (
        problem.nested_families if reversed_score.traits.monte_carlo else problem.all_families
    ):
        actual = reversed_score.evidence(
            last - node, tuple(last - each for each in reversed(parents))
        )
        problem.assert_evidence((node, parents), actual, "with the columns reversed")
        for order in permutations(parents) if isinstance(scorer, Kernel) else ():
            value = scorer(node, order)
            actual = Evidence(*value) if isinstance(value, tuple) else Evidence(value)
            problem.assert_evidence(
                (node, parents), actual, f"with the parents in the order {order}"
            )
    return "The order of columns and of parents changes nothing."


def check_score_equivalence(problem: CheckProblem) -> str:
    if not problem.local_score.traits.score_equivalent:
        raise NotApplicable("Not declared.")
    # Equivalent DAGs differ by reversals of an edge whose two ends share their other parents.
    for (x, shared), y in product(problem.all_families, range(problem.rows.shape[1])):
        if x < y and y not in shared:
            forward = problem.sum_evidence([(x, shared), (y, tuple(sorted((*shared, x))))])
            backward = problem.sum_evidence([(y, shared), (x, tuple(sorted((*shared, y))))])
            if not is_close(forward, backward):
                one, other = problem.rows.columns[[x, y]]
                raise CheckFailure(
                    f"{one} -> {other} scores {forward.log:.6f}, but the equivalent "
                    f"{other} -> {one} scores {backward.log:.6f} ({len(shared)} shared parents)."
                )
    return "Equivalent graphs get equal evidence."


def check_rows_against_summary(problem: CheckProblem) -> str:
    sample = problem.dataset.samples[0]
    if (
        problem.local_score.traits.needs_rows
        or sample.block_offsets is not None
        or any(sample.levels)
    ):
        raise NotApplicable("It needs rows.")
    rows = problem.rows
    summary = problem.bind_to_data(
        Summary(len(rows), list(rows), rows.corr(), rows.mean(), rows.std())
    )
    for family in problem.all_families:
        problem.assert_evidence(family, summary.evidence(*family), "from the summary")
    return "A summary gives the evidence of its rows."


def check_density(problem: CheckProblem) -> str:
    if not problem.local_score.traits.proper:
        raise NotApplicable("Not declared proper.")
    _require_simulated_data(problem)
    n = len(problem.rows)
    for node in (0, 1):  # The roots: Gaussian in large and in small units, or categorical.
        column = problem.rows.iloc[:, node]
        if column.name in problem.categorical_names:
            counts = column.value_counts().to_numpy()
            best = float(counts @ np.log(counts / n))
        else:
            best = -n / 2 * (math.log(2 * math.pi * column.to_numpy().var()) + 1)
        log = problem.evidence[node, ()].log
        if log > best + MAX_DENSITY_GAIN:
            raise CheckFailure(
                f"{problem.local_score.format_family(node, ())} scores {log:.1f}, but no "
                f"density of these values can be much above {best:.1f}."
            )
    return "The evidence stays below the maximum likelihood."


def check_compiled_calls(problem: CheckProblem) -> str:
    _require_kernel(problem)
    from dagscore.scoring.evaluator import compute_family_score, open_evaluator

    with open_evaluator(problem.local_score) as evaluator:
        for node, parents in problem.all_families:
            log = compute_family_score(evaluator, node, np.array(parents, np.int64))
            problem.assert_evidence(
                (node, parents), Evidence(log), "when called from compiled code"
            )
    return "Searches can call the kernel."


def check_one_parent_changes(problem: CheckProblem) -> str:
    kernel = _require_kernel(problem)
    if kernel.changes is None:
        raise NotApplicable("The kernel has no `changes`.")
    p = problem.rows.shape[1]
    for (node, parents), floor in product(problem.all_families, (-math.inf, -2.0, 0.0, 20.0)):
        family_score = problem.evidence[node, parents].log
        gains, parent_array = (
            np.where(np.arange(p) == node, -np.inf, 0),
            np.array(parents[::-1], np.int64),
        )
        log = kernel.changes(kernel.tables, kernel.numbers, node, parent_array, floor, gains)
        problem.assert_evidence((node, parents), Evidence(log), "as the value of `changes`")
        for other in sorted({*range(p)} - {node}) if family_score > -math.inf else ():
            gain = problem.evidence[node, tuple(sorted({*parents} ^ {other}))].log - family_score
            may_skip = other not in parents and gain <= floor and gains[other] == -math.inf
            if not (may_skip or is_close(Evidence(gain), Evidence(gains[other]))):
                raise CheckFailure(
                    f"For {problem.local_score.format_family(node, parents)}, "
                    f"{'removing' if other in parents else 'adding'} "
                    f"{problem.rows.columns[other]!r} gains {gain:.6f}, "
                    f"but `changes` says {gains[other]:.6f} (floor {floor})."
                )
    return "`changes` agrees with `score`."


def check_capabilities(problem: CheckProblem) -> str:
    node, parents = family = problem.nested_families[-1]
    fit, checked = problem.local_score.fit(node, parents), []
    if fit is not None:
        checked.append("fit")
        k, n = len(parents), len(problem.rows)
        values = problem.dataset.row_subsample[:, parents]
        for part, array, shape in (
            ("line.slopes", fit.line.slopes if fit.line else None, (k,)),
            ("line.scale", fit.line.scale if fit.line else None, (k, k)),
            ("residuals", fit.residuals, (n,)),
            ("log_densities", fit.log_densities, (n,)),
            ("predict", fit.predict(values) if fit.predict else None, (n,)),
        ):
            if array is not None and not (np.shape(array) == shape and np.isfinite(array).all()):
                raise CheckFailure(f"The fit's `{part}` must give finite numbers of shape {shape}.")
        if fit.probabilities:
            table, shape = fit.probabilities(values), (n, len(problem.dataset.schema.levels[node]))
            if np.shape(table) != shape or (table < 0).any() or not np.allclose(table.sum(1), 1):
                raise CheckFailure(
                    f"The fit's `probabilities` must give non-negative rows that sum to 1, of "
                    f"shape {shape}."
                )
    if isinstance(prior := problem.local_score.prior, SupportsVariants):
        checked.append("variants")
        for variant in prior.variants().values():
            bind_prior(variant, problem.rows).evidence(*family)
    if not checked:
        raise NotApplicable("It implements neither `fit` nor `variants`.")
    return f"Checked {' and '.join(checked)}."


def check_known_graph(problem: CheckProblem) -> str:
    _require_simulated_data(problem)
    names = problem.dataset.names
    truth, dags = KNOWN_DAG[: len(names)], enumerate_dags(build_constraints(problem.dataset))
    runner_up = max(
        (dag for dag in dags if dag != truth), key=lambda dag: problem.sum_evidence(enumerate(dag))
    )
    true_text, runner_up_text = (
        format_graph(map_arcs_to_names(list_arcs(dag), names)) for dag in (truth, runner_up)
    )
    if (
        not problem.sum_evidence(enumerate(truth)).log
        > problem.sum_evidence(enumerate(runner_up)).log
    ):
        raise CheckFailure(
            f"The data come from [{true_text}], which does not beat [{runner_up_text}]."
        )
    return f"[{true_text}] is the best of {len(dags)} DAGs."


def _require_kernel(problem: CheckProblem) -> Kernel:
    scorer = problem.local_score.scorers[0]
    if not isinstance(scorer, Kernel):
        raise NotApplicable("Not a compiled kernel.")
    return scorer


def _require_simulated_data(problem: CheckProblem) -> None:
    if not problem.is_simulated:
        raise NotApplicable("The true model of `data` is unknown.")
