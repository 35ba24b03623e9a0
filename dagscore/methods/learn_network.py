"""Fit a learned DAG as a pgmpy network, or refuse if no kind of network represents the model."""

import math
from typing import TYPE_CHECKING

import numpy as np

from dagscore.errors import InputError, format_names
from dagscore.graphs.dags import Dag
from dagscore.methods.learn_effects import get_variable_label
from dagscore.names import Floats, Parents
from dagscore.scoring.local_score import LocalScore

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork

MAX_TABLE_CELLS = 10_000_000


def fit_network(
    score: LocalScore, dag: Dag
) -> LinearGaussianBayesianNetwork | DiscreteBayesianNetwork:
    """Fit a discrete network with the user's labels, or a linear Gaussian one in original units.

    A transformed variable is named like `log(x)`, so that raw values are not passed by mistake.
    """
    from dagscore.graphs.network import build_discrete_network, build_network

    dataset = score.dataset
    levels = dataset.samples[0].levels
    if all(levels):
        tables = [_fit_probability_table(score, *family) for family in enumerate(dag)]
        return build_discrete_network(dag, dataset.names, levels, tables)
    _check_linear_gaussian(score)
    coefficients, error_sds = [], []
    for node, parents in enumerate(dag):
        fit = score.fit(node, parents)
        if fit is None or fit.line is None:
            raise _build_missing_fit_error(score, node, parents, "linear model", "linear")
        coefficients.append(np.append(fit.line.intercept, fit.line.slopes))
        error_sds.append(fit.line.error_sd)
    names = [get_variable_label(score, node) for node in range(len(dag))]
    return build_network(dag, names, coefficients, error_sds)


def _check_linear_gaussian(score: LocalScore) -> None:
    dataset = score.dataset
    # The distribution of an exogenous covariate is not modeled, so it may be of any type.
    is_exogenous = (dataset.forbidden | np.eye(len(dataset.names), dtype=np.bool_)).all(axis=0)
    columns = zip(dataset.names, dataset.schema.types, is_exogenous, strict=True)
    if categorical := [
        name for name, each, skip in columns if each in ("binary", "nominal") and not skip
    ]:
        raise InputError(
            f"to_network cannot represent the categorical {format_names(categorical)}: a linear "
            "Gaussian network would predict impossible values, such as negative risks, and a "
            "discrete one requires a discrete prior and no continuous variable. Bin the continuous "
            "columns and use prior='discrete'; or use prior='linear' with these columns left out "
            "or declared continuous in `types`. plot('effects') and estimate_effect take any type."
        )
    if not score.traits.gaussian_errors or dataset.samples[0].block_offsets is not None:
        raise InputError(
            f"The prior {score.prior.name!r} does not declare Gaussian errors and linear effects, "
            "which to_network requires for continuous variables. Use prior='linear' for a linear "
            "approximation, or plot('effects') for the fitted curves."
        )


def _fit_probability_table(score: LocalScore, node: int, parents: Parents) -> Floats:
    """Return P(level | configuration), with the last parent varying fastest along the columns."""
    levels = score.dataset.samples[0].levels
    counts = [len(levels[parent]) for parent in parents]
    if (cell_count := math.prod(counts) * len(levels[node])) > MAX_TABLE_CELLS:
        raise InputError(
            f"The table of {score.format_family(node, parents)} has {cell_count:,} cells; the "
            f"limit is {MAX_TABLE_CELLS:,}. Lower max_parents, or merge levels."
        )
    fit = score.fit(node, parents)
    if fit is None or fit.probabilities is None:
        raise _build_missing_fit_error(score, node, parents, "probability table", "discrete")
    configurations = np.indices(counts, np.float64).reshape(len(counts), math.prod(counts)).T
    return fit.probabilities(configurations).T


def _build_missing_fit_error(
    score: LocalScore, node: int, parents: Parents, model: str, prior: str
) -> InputError:
    if score.sample_indices[node] < 0:
        reason = "it is intervened on in every row. Include rows without that intervention"
    else:
        reason = f"the prior {score.prior.name!r} does not fit one. Use prior={prior!r}"
    return InputError(
        f"There is no fitted {model} for {score.format_family(node, parents)}: {reason}."
    )
