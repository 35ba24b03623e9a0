"""The sample of rows with missing values: EM's moments, and the effective size of each pair."""

from collections.abc import Sequence

import numpy as np

from dagscore.data.checks import (
    Collinearity,
    DegenerateDataError,
    check_collinearity,
    check_variances,
    find_collinearity,
    is_constant,
)
from dagscore.data.effective_size import (
    MIN_SIZE,
    MIN_SIZE_FRACTION,
    IncompleteSample,
    choose_sample_size,
    compute_pair_penalties,
)
from dagscore.data.em import MIN_VARIANCE, ObservedData, estimate_moments
from dagscore.data.sample import Sample
from dagscore.errors import format_names
from dagscore.names import Floats, Ints, Name

MAX_TESTED_COLUMNS, MIN_EXTRA_ROWS = 10, 10
MIN_EMBEDDED_VARIANCE = 1e-6
"""Embedded columns may be exactly collinear, so EM gives each this much variance of its own."""


def build_incomplete_sample(
    names: tuple[Name, ...], observed: ObservedData, block_offsets: Ints | None = None
) -> tuple[Sample, list[str]]:
    """Check the variables, and return their sample and the notes on it.

    With `block_offsets`, each variable has a block of embedded columns, which are missing together
    and may be constant or collinear.
    """
    is_embedded = block_offsets is not None
    offsets = np.arange(len(names) + 1) if block_offsets is None else block_offsets
    leading = observed.select_columns(offsets[:-1]) if is_embedded else observed
    counts = leading.count_pairs()
    _check_counts(names, counts)
    means, sds = observed.compute_marginals()
    if not is_embedded:
        check_variances(names, means, sds, factor=16)  # Weighted rows carry more rounding.
    pair_sizes = np.maximum(leading.compute_pair_sizes(), MIN_SIZE)
    n = choose_sample_size(pair_sizes)

    is_varying = ~is_constant(means, sds, factor=16)
    columns = np.flatnonzero(is_varying)
    # With few rows for each column, plain EM overfits the values that it imputes, which makes
    # correlations noisier than their pairs of rows suggest. This ridge shrinks as rows grow.
    ridge = len(columns) * min(len(columns) / counts.min(), 0.5) / 2
    moments, converged = estimate_moments(
        observed.select_columns(columns),
        ridge,
        MIN_EMBEDDED_VARIANCE if is_embedded else MIN_VARIANCE,
    )
    sds, correlation = np.ones(len(means)), np.eye(len(means))
    means[columns], sds[columns] = moments.means, moments.sds
    correlation[np.ix_(columns, columns)] = moments.correlation
    if not is_embedded:
        check_collinearity(names, _collect_collinearity(observed, correlation))
    penalties = compute_pair_penalties(pair_sizes, n, correlation, offsets)
    is_uneven = pair_sizes.min() < MIN_SIZE_FRACTION * pair_sizes.max()
    sample = IncompleteSample(
        names,
        n,
        means,
        sds,
        correlation,
        block_offsets=block_offsets,
        pair_sizes=pair_sizes,
        penalties=penalties,
        observed=observed if is_uneven or penalties is not None else None,
    )
    return sample, _format_notes(sample, converged)


def _format_notes(sample: IncompleteSample, converged: bool) -> list[str]:
    sizes = np.rint(sample.pair_sizes[np.triu_indices(len(sample.names), len(sample.names) > 1)])
    low, high = f"{sizes.min():,.0f}", f"{sizes.max():,.0f}"
    notes = [
        "The evidence is approximate: it scores EM's estimates at an effective size, which is "
        f"{low if low == high else f'{low} to {high}'} rows for a pair of variables."
    ]
    if sparse := np.flatnonzero(np.rint(np.diag(sample.pair_sizes)) < sample.n).tolist():
        notes.append(
            f"Observed on few rows: {format_names(sample.names[j] for j in sparse)}. A search may "
            "miss their edges, and its DAG may have a direct edge instead of a path through them."
        )
    return notes if converged else [*notes, "EM for the missing values did not converge."]


def _check_counts(names: Sequence[Name], counts: Ints) -> None:
    column_counts = np.diag(counts)
    if sparse := np.flatnonzero(column_counts < MIN_SIZE).tolist():
        raise DegenerateDataError(
            f"Fewer than {MIN_SIZE} rows have a value of "
            f"{format_names(names[j] for j in sparse)}. Pass these columns to `exclude`."
        )
    for i, j in np.argwhere(counts < MIN_SIZE):
        raise DegenerateDataError(
            f"Fewer than {MIN_SIZE} rows have both {str(names[i])!r} and "
            f"{str(names[j])!r}, so their edge cannot be scored. Pass one of them to `exclude`."
        )


def _collect_collinearity(observed: ObservedData, correlation: Floats) -> Collinearity:
    """Find all exact dependences among the columns."""
    result = Collinearity()
    while True:
        columns = np.setdiff1d(np.arange(len(correlation)), list(result.redundant))
        subset = observed.select_columns(columns)
        indices, found = _find_first_collinearity(subset, correlation[np.ix_(columns, columns)])
        if not found.redundant:
            return result
        result.involved.update(columns[indices[list(found.involved)]].tolist())
        result.redundant.update(columns[indices[list(found.redundant)]].tolist())


def _find_first_collinearity(
    observed: ObservedData, correlation: Floats
) -> tuple[Ints, Collinearity]:
    """Return some columns and the collinearity among them, which the ridge hides from EM.

    Each of the most predictable variables is tested with as many of its strongest partial
    correlates as leave enough jointly observed rows.
    """
    precision = np.linalg.pinv(correlation, hermitian=True)
    inflation = np.diag(precision)
    is_observed, weights = ~np.isnan(observed.incomplete[:, 1:]), observed.incomplete[:, 0] ** 2
    complete_count = observed.complete.n if observed.complete else 0
    for j in np.argsort(-inflation)[:MAX_TESTED_COLUMNS]:
        columns = np.argsort(-np.abs(precision[j]) / np.sqrt(inflation))
        counts = complete_count + weights @ np.logical_and.accumulate(is_observed[:, columns], 1)
        columns = columns[counts > np.arange(len(columns)) + MIN_EXTRA_ROWS]
        if len(columns) < 2 or not (
            moments := observed.select_columns(columns).compute_listwise_moments()
        ):
            continue
        varying = np.flatnonzero(~is_constant(moments.means, moments.sds, factor=16))
        candidates = find_collinearity(moments.select_columns(varying)).involved
        involved = np.sort(columns[varying[list(candidates)]])
        # Among so few rows it may be chance: confirm it on all that observe these variables.
        if (
            len(involved)
            and (moments := observed.select_columns(involved).compute_listwise_moments())
            and (found := find_collinearity(moments)).redundant
        ):
            return involved, found
        if len(columns) == len(correlation):
            break
    return np.arange(0), Collinearity()
