"""Summary statistics in place of rows of data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dagscore.data.moments import Moments
from dagscore.data.sample import VariableType
from dagscore.errors import InputError
from dagscore.io.cells import Line, NumberFormat
from dagscore.io.correlation_tables import parse_correlation_table
from dagscore.io.limits import MAX_VARIABLES, check_limit
from dagscore.io.options import ReadOptions
from dagscore.io.rows import rename_columns
from dagscore.names import Floats, Name, NameIndex

_TOLERANCE = 1e-8


class Summary:
    """A sample size and correlations, with or without means and standard deviations.

    Parameters
    ----------
    n
        The number of rows behind the table.
    names
        The variables, in the table's order.
    correlation
        A square matrix, or its lower triangle as rows of growing length, diagonal included.
    means, sds
        Both, neither, or the sds alone. The sds have divisor n - 1. Without them, evidence is
        that of the standardized columns, which leaves Bayes factors under the default priors
        unchanged.
    exogenous
        Covariates that no variable may cause.
    notes
        Notes for results, on the origin of the table.
    """

    def __init__(
        self,
        n: int,
        names: Sequence[Name],
        correlation: ArrayLike,
        means: ArrayLike | None = None,
        sds: ArrayLike | None = None,
        *,
        exogenous: Sequence[Name] = (),
        notes: Sequence[str] = (),
    ) -> None:
        if not isinstance(n, int | float | np.number) or not float(n).is_integer() or n < 2:
            raise InputError(f"A summary's n must be an integer of at least 2; got {n!r}.")
        if means is not None and sds is None:
            raise InputError("A summary with means needs sds too; got sds=None.")
        self.n = int(n)
        indices = NameIndex(names, "the summary")
        check_limit(len(indices), MAX_VARIABLES, "Variables in the summary", "Select fewer.")
        self.names = tuple(indices)
        self.exogenous = tuple(self.names[indices[name]] for name in exogenous)
        self.notes = tuple(notes)
        self.correlation = _validate_correlation(correlation, self.names)
        shape = (len(self.names),)
        self.means = None if means is None else _validate_array(means, shape, "means")
        self.sds = None if sds is None else _validate_array(sds, shape, "sds")
        if self.sds is not None and (self.sds <= 0).any():
            name = self.names[int(self.sds.argmin())]
            raise InputError(
                f"The summary's sd of {str(name)!r} must be positive; got {self.sds.min():g}."
            )

    @property
    def usable_names(self) -> tuple[Name, ...]:
        return self.names

    @property
    def types(self) -> dict[Name, VariableType]:
        """The type of each variable, which is continuous in a summary."""
        return dict.fromkeys(self.names, "continuous")

    def resolve_names(self, names: Sequence[Name], is_typed: bool = False) -> tuple[Name, ...]:
        """Return the summary's labels for `names`. Unknown names are rejected."""
        indices = NameIndex(self.names, "the summary")
        return tuple(self.names[indices[name]] for name in names)

    def build_moments(self, names: Sequence[Name]) -> Moments:
        """Return the sufficient statistics of the variables `names`."""
        indices = NameIndex(self.names, "the summary")
        columns = [indices[name] for name in names]
        means = np.zeros(len(columns)) if self.means is None else self.means[columns]
        sds = np.ones(len(columns)) if self.sds is None else self.sds[columns]
        covariance = self.correlation[np.ix_(columns, columns)] * np.outer(sds, sds)
        return Moments(self.n, means, np.zeros_like(means), (self.n - 1) * covariance)

    def to_dict(self) -> dict[str, Any]:
        """Return the constructor's arguments, with arrays as lists."""
        arrays = {"correlation": self.correlation, "means": self.means, "sds": self.sds}
        lists = {key: array.tolist() for key, array in arrays.items() if array is not None}
        covariates = {"exogenous": list(self.exogenous)} if self.exogenous else {}
        return {"n": self.n, "names": list(self.names), **lists, **covariates}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Summary) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return f"Summary(n={self.n}, names={list(self.names)})"


def parse_summary(
    lines: Sequence[Line], number_format: NumberFormat, options: ReadOptions, source: str
) -> Summary:
    """Parse a correlation or covariance table, and select the variables in `options`."""
    assert options.n is not None
    try:
        table = parse_correlation_table(lines[options.skip :], number_format, options.header)
        names = rename_columns(table.names, source, options)
        indices = NameIndex(names, "the table")
        excluded = {indices[name] for name in options.exclude}
        selected = dict.fromkeys(options.columns + options.exogenous if options.columns else names)
        columns = [indices[name] for name in selected if indices[name] not in excluded]
        notes = []
        if options.diagonal == "reliabilities" if options.diagonal else table.has_reliabilities():
            np.fill_diagonal(table.matrix, 1.0)
            notes.append("Its diagonal was read as reliabilities, which are not used.")
        scale = np.sqrt(np.diag(table.matrix))
        is_correlation = np.allclose(scale, 1, rtol=0, atol=1e-9)
        sds = table.sds if is_correlation else scale
        kind = "correlations" if is_correlation else "covariances"
        full = Summary(options.n, names, table.matrix / np.outer(scale, scale), table.means, sds)
        return Summary(
            options.n,
            [names[j] for j in columns],
            full.correlation[np.ix_(columns, columns)],
            None if table.means is None else table.means[columns],
            None if sds is None else sds[columns],
            exogenous=options.exogenous,
            notes=[f"The table was read as the {kind} of {options.n:,} rows.", *notes],
        )
    except InputError as error:
        raise InputError(
            f"With n={options.n}, {source} must be a table of correlations or covariances. {error}"
        ) from None


def _validate_array(values: Any, shape: tuple[int, ...], parameter: str) -> Floats:
    size = " by ".join(map(str, shape))
    message = f"The summary's {parameter} must be {size} finite numbers, in the order of its names."
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(message) from error
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(message)
    return array


def _validate_correlation(values: Any, names: tuple[Name, ...]) -> Floats:
    p = len(names)
    if isinstance(values, list | tuple) and [np.size(row) for row in values] == [*range(1, p + 1)]:
        values = [[values[max(i, j)][min(i, j)] for j in range(p)] for i in range(p)]
    table = _validate_array(values, (p, p), "correlation")
    if np.abs(np.diag(table) - 1).max(initial=0) > _TOLERANCE:
        raise InputError("The diagonal of the summary's correlation must be all 1.")
    for is_invalid, violation in (
        (np.abs(table - table.T) > _TOLERANCE, "differs between the two halves of the table"),
        (np.abs(table) > 1 + _TOLERANCE, "lies outside -1 to 1"),
    ):
        for i, j in np.argwhere(is_invalid):
            pair = f"{str(names[i])!r} and {str(names[j])!r}"
            raise InputError(f"The correlation of {pair} {violation}.")
    if np.linalg.eigvalsh(table).min(initial=0) < -_TOLERANCE:
        raise InputError(
            "The correlation matrix is not positive semi-definite. Check for a mistyped value."
        )
    return (table + table.T) / 2
