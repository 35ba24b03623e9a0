"""Validation of columns: no prior can score constant or collinear ones."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from dagscore.data.moments import Moments, compute_moments
from dagscore.errors import InputError, format_names
from dagscore.names import Bools, Floats, Ints, Name

# An unexplained variance fraction this small is rounding error in the cross-products.
COLLINEARITY_TOLERANCE = 3e-14
# Values that differ only in their last few bits are one value, computed in two ways.
CONSTANT_TOLERANCE = 4 * np.finfo(np.float64).eps
MIN_VARYING_ROWS = 10


class DegenerateDataError(InputError):
    """Too few rows, or constant or collinear columns. More rows may resolve it."""


@dataclass(frozen=True)
class Collinearity:
    """The indices of columns in exact linear dependences, and of a minimal set to remove."""

    involved: set[int] = field(default_factory=set)
    redundant: set[int] = field(default_factory=set)


def check_row_count(row_count: int) -> None:
    if row_count < 2:
        raise DegenerateDataError(f"At least 2 rows are needed, and the data have {row_count}.")


def check_columns(names: Sequence[Name], moments: Moments) -> None:
    """Raise `DegenerateDataError` for fewer than 2 rows, or constant or collinear columns."""
    check_row_count(moments.n)
    check_variances(names, moments.means, moments.sds)
    check_collinearity(names, find_collinearity(moments))


def is_constant(means: Floats, sds: Floats, factor: float = 1) -> Bools:
    """Return the mask of columns whose sd is within rounding error of 0."""
    return sds <= factor * CONSTANT_TOLERANCE * np.abs(means)


def check_overflow(names: Sequence[Name], sds: Floats) -> None:
    """Reject columns whose variance overflows."""
    if overflowing := np.flatnonzero(~np.isfinite(sds)).tolist():
        raise InputError(
            f"The values of {format_names(names[j] for j in overflowing)} are too large to "
            "square. Divide them by a constant, or pass their missing-value code in `missing`."
        )


def check_variances(names: Sequence[Name], means: Floats, sds: Floats, factor: float = 1) -> None:
    """Reject columns whose variance is 0 or overflows."""
    check_overflow(names, sds)
    if constant := np.flatnonzero(is_constant(means, sds, factor)).tolist():
        raise DegenerateDataError(
            f"Constant columns carry no evidence: {format_names(names[j] for j in constant)}. "
            "Pass them to `exclude`."
        )


def check_collinearity(names: Sequence[Name], collinearity: Collinearity) -> None:
    """Raise `DegenerateDataError` with the full list of redundant columns, if there are any."""
    if redundant := [str(names[j]) for j in sorted(collinearity.redundant)]:
        involved = format_names(names[j] for j in sorted(collinearity.involved))
        predicate = "is a linear combination" if len(redundant) == 1 else "are linear combinations"
        raise DegenerateDataError(
            f"The columns {involved} are exactly collinear: {len(redundant)} of them {predicate} "
            f"of the others, as a total is of its parts. Add {redundant} to `exclude`."
        )


def check_numeric_collinearity(names: Sequence[Name], rows: Floats, is_continuous: Bools) -> None:
    """Refuse an exact dependence in a subsample, if it involves a continuous column."""
    rows = rows[~np.isnan(rows).any(axis=1)]
    if len(rows) < MIN_VARYING_ROWS:
        return
    # Two columns that are almost always 0 can be proportional in a subsample by chance.
    varying_counts = np.minimum(*((rows != row).sum(axis=0) for row in (rows[0], rows[-1])))
    columns = np.flatnonzero(varying_counts >= MIN_VARYING_ROWS - 1)
    names = [names[j] for j in columns.tolist()]
    if len(columns) > 1:
        with np.errstate(over="ignore", invalid="ignore"):
            moments = compute_moments(rows[:, columns])
        check_variances(names, moments.means, moments.sds)
        collinearity = find_collinearity(moments)
        if is_continuous[columns[list(collinearity.involved)]].any():
            check_collinearity(names, collinearity)


def find_collinearity(moments: Moments) -> Collinearity:
    """Find the exact linear dependences among columns, none of which may be constant."""
    result, correlation = Collinearity(), moments.correlation
    columns = np.arange(len(correlation))
    # Removing duplicates can leave few enough columns for the full test, hence the loop.
    while True:
        if moments.n <= len(columns) + 1:
            # With so few rows the matrix is singular or nearly so; only duplicates are an error.
            is_duplicate = np.triu(1 - correlation**2 < COLLINEARITY_TOLERANCE, 1) & (moments.n > 2)
            is_redundant = np.logical_or.reduce(is_duplicate, axis=0)
            is_involved = is_redundant | is_duplicate.any(axis=1)
        else:
            is_involved, is_redundant = _find_null_space_columns(correlation)
        if not is_redundant.any():
            return result
        result.involved.update(columns[is_involved | is_redundant].tolist())
        result.redundant.update(columns[is_redundant].tolist())
        columns, correlation = columns[~is_redundant], correlation[~is_redundant][:, ~is_redundant]


def _find_null_space_columns(correlation: Floats) -> tuple[Bools, Bools]:
    """Return masks of the columns in any dependence, and of those that earlier columns span."""
    p = len(correlation)
    shifted = correlation - COLLINEARITY_TOLERANCE / 2 * np.eye(p)
    is_redundant = np.zeros(p, np.bool_)
    with suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(shifted)
        return is_redundant, is_redundant
    values, vectors = np.linalg.eigh(correlation)
    null_space = vectors[:, values <= max(COLLINEARITY_TOLERANCE, values[0])]
    is_involved = np.abs(null_space).max(axis=1) > 1e-6
    is_redundant = ~np.isin(np.arange(p), find_independent_columns(shifted, 0.0))
    if not is_redundant.any():  # At the tolerance, rounding can differ from LAPACK's.
        is_redundant[np.flatnonzero(is_involved)[-1]] = True
    return is_involved, is_redundant


def find_independent_columns(gram: Floats, tolerance: float) -> Ints:
    """Return the columns whose Cholesky pivot exceeds `tolerance` times their entry of `gram`.

    LAPACK's pivoted Cholesky would reorder the columns, and so could keep a total and drop a part.
    """
    factor, columns = np.zeros_like(gram), []
    for j in range(len(gram)):
        remainder = gram[j:, j] - factor[j:, :j] @ factor[j, :j]
        if remainder[0] > tolerance * gram[j, j]:
            factor[j:, j] = remainder / np.sqrt(remainder[0])
            columns.append(j)
    return np.array(columns, np.int64)
