"""Conformance checks of a prior against its declared traits."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from dagscore.authoring import properties, typed_properties
from dagscore.authoring.problem import (
    CheckFailure,
    CheckProblem,
    NotApplicable,
    bind_prior,
    simulate_rows,
    simulate_typed_rows,
)
from dagscore.authoring.report import CheckReport, CheckResult
from dagscore.data.dataset import Data, as_source, build_dataset
from dagscore.data.schema import VARIABLE_TYPES
from dagscore.data.summary import Summary
from dagscore.errors import InputError, PluginError
from dagscore.priors.capabilities import SupportsResolve
from dagscore.priors.interface import Prior
from dagscore.priors.registry import PriorSpec, resolve_prior
from dagscore.runtime.progress import track_progress

MIN_TIMING_SECONDS = 0.1


class Check(NamedTuple):
    name: str
    run: Callable[[CheckProblem], str]
    fix: str


CHECKS = (
    Check(
        "finite values",
        properties.check_finite_values,
        "Return a float or Evidence(log, se) for every family, with or without parents. Declare "
        "needs_rows to read sample.rows. If the options name variables, check with data that "
        "have them.",
    ),
    Check(
        "awkward data",
        properties.check_extreme_data,
        "Compute from centered, standardized values. Return -inf for a family with too many "
        "parents for its rows, or raise InputError with the reason.",
    ),
    Check(
        "seeds",
        properties.check_seeds,
        "Draw random numbers only from sample.rng(node, parents), and declare monte_carlo if you "
        "do. Keep no state between calls, and leave the sample's arrays unchanged.",
    ),
    Check(
        "standard error",
        properties.check_standard_error,
        "A random estimate declares monte_carlo and returns Evidence(log, se), where se is the "
        "standard deviation of log over seeds. An exact one does neither.",
    ),
    Check(
        "parent order",
        properties.check_parent_order,
        "Treat the parents as a set, and take nothing from a column's index. A kernel gets "
        "its parents in any order.",
    ),
    Check(
        "score equivalence",
        properties.check_score_equivalence,
        "Write a family's evidence as F(parents and node) − F(parents) for one function F of "
        "sets, or do not declare score_equivalent.",
    ),
    Check(
        "rows against summary",
        properties.check_rows_against_summary,
        "Use only the sample's n, means, sds and correlation, or declare needs_rows.",
    ),
    Check(
        "density",
        properties.check_density,
        "Keep every constant, and subtract n·log(sd) after standardizing the node; or do not "
        "declare proper.",
    ),
    Check(
        "level order",
        typed_properties.check_level_order,
        "Treat the codes of a nominal or binary variable as labels, not as numbers.",
    ),
    Check(
        "missing values",
        typed_properties.check_missing_values,
        "Score every parent set of a node on the same information, for example by imputing once "
        "in bind; or do not declare accepts_missing.",
    ),
    Check(
        "weights",
        typed_properties.check_weights,
        "Count each row sample.weights times, or do not declare accepts_weights.",
    ),
    Check(
        "embedding",
        typed_properties.check_embedding,
        "Fix the knots and levels in resolve, so that embed maps each row on its own. Give NaN "
        "across the block of a missing value, and nowhere else.",
    ),
    Check(
        "compiled calls",
        properties.check_compiled_calls,
        "Decorate the kernel's functions with dagscore.plugin.compiled, and give them the "
        "arguments that Kernel documents.",
    ),
    Check(
        "one-parent changes",
        properties.check_one_parent_changes,
        "Return the family's score, and set out[v] to the new score minus it, for every v but the "
        "node. Only an addition that gains no more than the floor may be -inf.",
    ),
    Check(
        "capabilities",
        properties.check_capabilities,
        "Give a Fit one slope for each parent, and for each row one value or one distribution over "
        "the levels. Each variant must be a prior that works.",
    ),
    Check(
        "known graph",
        properties.check_known_graph,
        "Higher must be better, and a useless parent must cost something. Check the sign, the "
        "penalty on each parent, and that the prior suits the data's units.",
    ),
)


def check_prior(prior: PriorSpec, data: Data | None = None) -> CheckReport:
    """Check a prior's declared traits on a problem small enough to score every family.

    A prior with `variable_types` or `resolve` is checked on each of a continuous, a categorical
    and a mixed table that it accepts. A Monte Carlo prior that takes the mixed table skips the
    categorical one.

    Parameters
    ----------
    prior
        A name, a mapping with a `name` and options, or a `Prior` or its class.
    data
        Rows instead of the simulated ones, for a prior whose options name variables. The first
        four variables are used, or three for a Monte Carlo prior.

    Returns
    -------
    CheckReport
        Each check's outcome, what to fix, and the prior's speed. A failed check does not raise.
    """
    resolved_prior = resolve_prior(prior)
    p = 3 if resolved_prior.declared().monte_carlo else 4
    if data is None:
        problems = _build_simulated_problems(resolved_prior, p)
    else:
        problems = {
            "given": CheckProblem(resolved_prior, _read_rows(resolved_prior, data, p), False)
        }
    problem = next(iter(problems.values()))
    first, *others = CHECKS
    results = [_run_on_problems(first, problems)]
    if results[0].status == "failed":
        results += [
            CheckResult(check.name, "skipped", "It needs finite values.") for check in others
        ]
        return CheckReport(resolved_prior.label, tuple(results), len(problem.rows), None)
    with track_progress(f"Checking {resolved_prior.name}", len(others)) as advance:
        for check in others:
            results.append(_run_on_problems(check, problems))
            advance(1)
    return CheckReport(
        resolved_prior.label, tuple(results), len(problem.rows), _measure_speed(problem)
    )


def _is_typed(prior: Prior) -> bool:
    return prior.declared().variable_types is not None or isinstance(prior, SupportsResolve)


def _build_simulated_problems(prior: Prior, p: int) -> dict[str, CheckProblem]:
    """Return a problem for each kind of table that `prior` accepts, or else one that it refuses."""
    types = set(prior.declared().variable_types or VARIABLE_TYPES)
    tables = {"continuous": simulate_rows(p)} if "continuous" in types else {}
    if _is_typed(prior) and (categorical_types := types - {"continuous"}):
        # The mixed table has categories too, and each table costs a Monte Carlo prior many runs.
        if not (prior.declared().monte_carlo and "continuous" in types):
            tables["categorical"] = simulate_typed_rows(p, categorical_types)
        if "continuous" in types:
            tables["mixed"] = simulate_typed_rows(p, types)
    problems = {kind: CheckProblem(prior, rows, True) for kind, rows in tables.items()}
    if not isinstance(prior, SupportsResolve):
        return problems
    return {kind: each for kind, each in problems.items() if _is_accepted(each)} or problems


def _is_accepted(problem: CheckProblem) -> bool:
    try:
        return problem.dataset.is_typed or not problem.categorical_names
    except InputError as error:
        return isinstance(error, PluginError)  # The first check reports it.


def _read_rows(prior: Prior, data: Data, p: int) -> pd.DataFrame:
    source = as_source(data)
    if isinstance(source, Summary):
        raise InputError("check_prior requires rows in `data`; got a summary. Simulate rows.")
    if _is_typed(prior):
        dataset = bind_prior(prior, source, source.usable_names[:p]).dataset
    else:
        dataset = build_dataset(source, source.names[:p])
    if len(dataset.samples) > 1 or len(dataset.names) < 2 or not dataset.subsample.parts:
        raise InputError("check_prior requires complete rows of at least 2 variables in `data`.")
    rows = pd.DataFrame(
        np.concatenate(dataset.subsample.parts), columns=list(map(str, dataset.names))
    )
    for name, variable in zip(rows, dataset.schema.variables, strict=True):
        if dataset.is_typed and variable.levels:
            codes, levels = rows[name].to_numpy(np.int64), pd.Index(variable.levels)
            rows[name] = pd.Categorical.from_codes(codes, levels, variable.type == "ordinal")
    return rows


def _run_on_problems(check: Check, problems: dict[str, CheckProblem]) -> CheckResult:
    """Return the first failure, or else the first pass, or else the first reason to skip."""
    results = []
    for kind, problem in problems.items():
        result = _run_check(check, problem)
        if result.status == "failed":
            prefix = f"On {kind} data: " if len(problems) > 1 else ""
            return CheckResult(check.name, "failed", prefix + result.detail, check.fix)
        results.append(result)
    return min(results, key=lambda result: result.status != "passed")


def _run_check(check: Check, problem: CheckProblem) -> CheckResult:
    try:
        return CheckResult(check.name, "passed", check.run(problem))
    except NotApplicable as reason:
        return CheckResult(check.name, "skipped", str(reason))
    except (CheckFailure, InputError) as error:
        return CheckResult(check.name, "failed", str(error), check.fix)
    except Exception as error:
        return CheckResult(check.name, "failed", f"It raised {error!r:.300}.", check.fix)


def _measure_speed(problem: CheckProblem) -> float | None:
    """Measure families per second. Each pass binds again, so that no score is cached."""
    count, seconds = 0, 0.0
    try:
        while seconds < MIN_TIMING_SECONDS:
            local_score = problem.bind_with_seed(count)
            families = (
                problem.nested_families if local_score.traits.monte_carlo else problem.all_families
            )
            start = time.process_time()
            for family in families:
                local_score.evidence(*family)
            seconds += time.process_time() - start
            count += len(families)
    except InputError:
        return None
    return count / seconds
