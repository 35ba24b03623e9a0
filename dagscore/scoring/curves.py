"""A test of curved effects that does not depend on the columns which a prior selected.

A prior keeps a curve only once the data show it, so its own test cannot rule out a weak one.
"""

from dataclasses import replace

import numpy as np

from dagscore.data.dataset import Dataset
from dagscore.names import Floats, Parents
from dagscore.priors.capabilities import SupportsEmbedding
from dagscore.priors.interface import Prior
from dagscore.scoring.association import Association

CURVE_COUNT = 4
"""A monotone score and three curves, which span most of any effect with up to three turns."""
MIN_VARIANCE = 1e-8


class CurveTester:
    """Regresses a variable on fixed curves of each other one, in the dataset's row subsample."""

    def __init__(self, dataset: Dataset, prior: Prior) -> None:
        rows, self._is_target = dataset.row_subsample, dataset.target_subsample
        self._is_observed = ~np.isnan(rows)
        offsets = dataset.samples[0].block_offsets
        if offsets is not None and isinstance(prior, SupportsEmbedding):
            self._columns, self._offsets = prior.embed(np.array(rows, order="F")), offsets
        else:
            self._columns, self._offsets = rows, np.arange(rows.shape[1] + 1)
        # Indicators already span every function of a nominal variable, and of any in a table.
        types = list(dataset.types.values())
        is_table = offsets is None and dataset.is_typed and "continuous" not in types
        # A curve in the residuals of dependent rows is no curve in the variable.
        is_tested = not is_table and len(rows) > 0 and dataset.adjusted is None
        self._has_curves = [is_tested and each in ("continuous", "ordinal") for each in types]
        self._curves = _build_curves(rows) if any(self._has_curves) else np.empty((0, 0, 0))
        self._grams = self._curves @ self._curves.mT

    def measure_curves(
        self, child: int, given: Parents, parents: list[int], linear: list[Association]
    ) -> list[Association]:
        """Measure the curves of each of `parents`; its entry of `linear` where it has none.

        A result keeps the information of its entry of `linear`, so that a subsample which shows
        no curve does not hold back the whole table.
        """
        indices = [i for i, parent in enumerate(parents) if self._has_curves[parent]]
        if not indices:
            return linear
        is_used = self._is_observed[:, [*given, child]].all(axis=1) & ~self._is_target[:, child]
        columns = [j for v in (*given, child) for j in range(*self._offsets[v : v + 2])]
        if (row_count := int(is_used.sum())) <= len(columns) + CURVE_COUNT + 1:
            return linear
        selected = [parents[i] for i in indices]
        design, curves = self._columns[:, columns], self._curves[selected]
        if row_count < len(is_used):
            design, curves = design[is_used], curves[:, :, is_used]
            curves = curves - curves.mean(axis=2, keepdims=True)
        grams = self._grams[selected] if row_count == len(is_used) else curves @ curves.mT
        design = design - design.mean(axis=0)
        scatter, width = design.T @ design, int(np.diff(self._offsets)[child])
        scatter += np.diag(MIN_VARIANCE * scatter.diagonal() + np.finfo(float).tiny)
        # The products with orthonormal columns, the last `width` of which span the residuals.
        products = curves @ design @ np.linalg.inv(np.linalg.cholesky(scatter)).T
        explained, cross = products[:, :, :-width], products[:, :, -width:]
        variances, vectors = np.linalg.eigh(grams - explained @ explained.mT)
        is_kept = variances > MIN_VARIANCE * row_count
        squares = ((vectors.mT @ cross) ** 2).sum(axis=2) / np.where(is_kept, variances, np.inf)
        statistics = (row_count - len(columns)) * squares.sum(axis=1)
        dofs = width * is_kept.sum(axis=1)
        results = list(linear)
        for i, statistic, dof in zip(indices, statistics.tolist(), dofs.tolist(), strict=True):
            results[i] = replace(linear[i], statistic=statistic, dof=dof, sign=None)
        return results


def _build_curves(rows: Floats) -> Floats:
    """Build centered functions of the normal scores, as [variable, curve, row]; 0 if missing."""
    from scipy.special import ndtri

    row_count = len(rows)
    scores = ndtri((np.arange(2 * row_count) + 1) / (2 * row_count + 1))
    angles = np.pi / 2 * (1 + np.tanh(scores / 2))
    table = np.vstack([scores, np.cos(np.outer(np.arange(2, CURVE_COUNT + 1), angles))])
    curves = np.zeros((rows.shape[1], CURVE_COUNT, row_count))
    for out, column in zip(curves, rows.T, strict=True):
        order = np.argsort(column)[: np.count_nonzero(~np.isnan(column))]
        if len(order):
            ordered = column[order]
            doubled_ranks = ordered.searchsorted(ordered) + ordered.searchsorted(ordered, "right")
            values = table.take(doubled_ranks * row_count // len(order), axis=1)
            out[:, order] = values - values.mean(axis=1, keepdims=True)
    return curves
