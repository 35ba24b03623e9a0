"""Fit and score the edges of a learned DAG. `Learned` calls these functions on first use."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from dagscore.diagnostics.sparse_paths import SparsePath
from dagscore.diagnostics.stability import Stability
from dagscore.effects.regression import compute_t_quantile
from dagscore.errors import InputError
from dagscore.graphs.dags import Arc, Dag, list_arcs
from dagscore.graphs.equivalence import PDAGEdges
from dagscore.methods.learn_effects import CREDIBLE_LEVEL, EdgeEffect, describe_edges
from dagscore.names import Floats, Parents
from dagscore.priors.capabilities import SupportsFit
from dagscore.scoring.local_score import LocalScore
from dagscore.scoring.problem import Problem


def can_fit(score: LocalScore) -> bool:
    """Whether the prior can give coefficients, which a level code or an embedding has none of."""
    sample = score.dataset.samples[0]
    has_slopes = sample.block_offsets is None and not all(sample.levels)
    return has_slopes and isinstance(score.scorers[0], SupportsFit)


def compute_edge_table(
    problem: Problem,
    dag: Dag,
    threads: int | None,
    pdag: PDAGEdges,
    stability: Stability | None,
    unresolved: Mapping[Arc, SparsePath],
) -> pd.DataFrame:
    """Return one row for each edge, indexed by arc, in descending order of Bayes factor."""
    arcs, names, score = list_arcs(dag), problem.names, problem.local_score
    table = pd.DataFrame(
        {
            "parent": pd.Series([names[parent] for parent, _ in arcs], dtype=object),
            "child": pd.Series([names[child] for _, child in arcs], dtype=object),
            "directed": np.array([arc in pdag.arrows for arc in arcs], np.bool_),
        }
    )
    if can_fit(score):
        coefficients = [fit_coefficients(score, *family) for family in enumerate(dag)]
        table[["coefficient", "low", "high"]] = np.concatenate(coefficients)
    log_factors, errors = _compute_log_bayes_factors(problem, dag, arcs, threads).T
    for arc, path in unresolved.items():
        log_factors[arcs.index(arc)] = min(log_factors[arcs.index(arc)], path.log_odds)
    table["log_bayes_factor"] = log_factors
    if score.is_estimated:
        table["se"] = errors
    effects = pd.DataFrame(describe_edges(score, dag), columns=EdgeEffect._fields)
    table = table.join(effects.astype(dict.fromkeys(effects, float) | {"trend": "str"}))
    if stability:
        # Every resample lacks the same values, so repeating an unresolved edge is no evidence.
        frequencies = [
            (np.nan, np.nan) if arc in unresolved else stability.compute_frequencies(arc)
            for arc in arcs
        ]
        table[["stability", "direction_stability"]] = np.reshape(frequencies, (len(arcs), 2))
    table.index = pd.Index(arcs, tupleize_cols=False, dtype=object)
    tie_breakers = [np.array(table[end].map(str), np.str_) for end in ("child", "parent")]
    return table.iloc[np.lexsort([*tie_breakers, -log_factors.round(6)])]


def fit_coefficients(score: LocalScore, node: int, parents: Parents) -> Floats:
    """Return each parent's coefficient and central interval; NaN if the fit is not linear."""
    group_level = score.dataset.group_level
    inner = tuple(parent for parent in parents if parent not in group_level)
    fit = score.fit(node, parents) if parents else None
    if fit is None or (line := fit.line) is None:
        return np.full((len(parents), 3), np.nan)
    margins = compute_t_quantile(line.dof, CREDIBLE_LEVEL) * np.sqrt(np.diag(line.scale))
    table = np.column_stack([line.slopes, line.slopes - margins, line.slopes + margins])
    if inner != parents and node not in group_level:  # That fit was on the group means.
        table[np.isin(parents, inner)] = fit_coefficients(score, node, inner)
    return table


def _compute_log_bayes_factors(
    problem: Problem, dag: Dag, arcs: list[Arc], threads: int | None
) -> Floats:
    """Return the log Bayes factor of `dag` against `dag` without each arc, and its error."""
    score, required = problem.local_score, problem.constraints.required
    reduced_families = {(a, b): (b, tuple(v for v in dag[b] if v != a)) for a, b in arcs}
    score.score_families([reduced_families[arc] for arc in arcs if not required[arc]], threads)
    factors = np.full((len(arcs), 2), np.nan)
    for row, (parent, child) in enumerate(arcs):
        # A prior need not support a family that lacks a required edge.
        with suppress(InputError):
            factors[row] = score.compute_edge_evidence(child, dag[child], parent)
    return factors
