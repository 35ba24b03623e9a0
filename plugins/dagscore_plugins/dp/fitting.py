"""A family's fit, read from the runs that estimated its evidence."""

from collections.abc import Callable, Sequence

import numpy as np

from dagscore.plugin import Fit, Floats, LinearFit
from dagscore_plugins.dp.allocation import sum_evidence
from dagscore_plugins.dp.chib import Region
from dagscore_plugins.dp.columns import Column
from dagscore_plugins.dp.mixture import Mixture
from dagscore_plugins.dp.particles import GOLDEN_FRACTION

MAX_DENSITY_RUNS = 8


def build_fit(
    regions: Sequence[Region], mixture: Mixture, node: Column, parent_order: list[int]
) -> Fit:
    """Return the fit at the most probable mode, with each form's posterior probability.

    `parent_order` holds the index of each of the design's parents in the caller's order.
    """
    _, fractions = sum_evidence(regions)
    best = regions[int(np.argmax(fractions))]
    model, theta = best.model, best.anchor
    errors, inverse_scale = model.regression.compute_errors(theta)
    error_mean = float(errors.mean())
    runs = sorted(best.runs, key=lambda run: -run.log)[:MAX_DENSITY_RUNS]

    def predict(values: Floats) -> Floats:
        mean, scale = model.predict_location_scale(theta, np.asarray(values)[:, parent_order])
        return mean + scale * error_mean

    def predict_spread(values: Floats) -> Floats:
        _, scale = model.predict_location_scale(theta, np.asarray(values)[:, parent_order])
        return scale / model.unit

    def compute_density(points: Floats) -> Floats:
        densities = [mixture.compute_density(run.clusters, points) for run in runs]
        return np.asarray(np.mean(densities, axis=0))

    def compute_error_density(residuals: Floats) -> Floats:
        return compute_density(np.asarray(residuals) / model.unit + error_mean) / model.unit

    log_densities = None
    if model.regression.step > 0:
        offsets, widths = model.regression.intervals * inverse_scale
        errors, averages = _impute_errors(errors + offsets - widths / 2, widths, compute_density)
        log_densities = np.log(averages * inverse_scale / model.unit)
    shares: dict[str, float] = {}
    for region, fraction in zip(regions if parent_order else (), fractions, strict=False):
        form = region.model.design.form
        shares[form] = shares.get(form, 0.0) + float(fraction)
    linear = None
    if model.design.form == "linear" and not any(p.is_nominal for p in model.design.parents):
        linear_regions = [region for region in regions if region.model is model]
        linear = _build_linear_fit(linear_regions, node, parent_order)
    residuals = (errors - error_mean) * model.unit
    return Fit(
        linear, predict, residuals, compute_error_density, shares, predict_spread, log_densities
    )


def _impute_errors(
    lows: Floats, widths: Floats, compute_density: Callable[[Floats], Floats]
) -> tuple[Floats, Floats]:
    """Draw an error in each interval, and return it with the interval's mean density.

    Without this randomization, residuals of tied values depend on the parents even under a true
    model (Dunn and Smyth 1996).
    """
    from scipy.integrate import cumulative_trapezoid  # Slow to import, and only ties need it.

    uniforms = (np.arange(len(lows)) + 0.5) * GOLDEN_FRACTION % 1
    grid = np.unique([lows, lows + uniforms * widths, lows + widths])
    cdf = cumulative_trapezoid(compute_density(grid), grid, initial=0)
    low_cdf, high_cdf = np.interp([lows, lows + widths], grid, cdf)
    masses = high_cdf - low_cdf
    errors = np.interp(low_cdf + uniforms * masses, cdf, grid).clip(lows, lows + widths)
    # Far in a tail, the difference of two CDF values suffers cancellation.
    return errors, np.where(masses > 1e-12, masses / widths, compute_density(errors))


def _build_linear_fit(
    regions: Sequence[Region], node: Column, parent_order: list[int]
) -> LinearFit:
    """Return the slopes' posterior mean and covariance over all modes of the linear form."""
    model = regions[0].model
    prior, parents = model.design.prior, model.design.parents
    runs = [run for region in regions for run in region.runs]
    pairs = zip(regions, sum_evidence(regions)[1], strict=True)
    weights = np.concatenate([fraction * each.compute_run_weights() for each, fraction in pairs])
    means = np.array([run.theta_mean for run in runs])
    deviations = means - weights @ means
    within = np.tensordot(weights, np.array([run.theta_scatter for run in runs]), 1)
    units = np.full(len(parents), model.unit * model.term_scale * prior.slope_sd)
    if prior.standardize:
        units /= np.array([parent.sd for parent in parents])
    slopes = weights @ means * units
    covariance = (within + deviations.T * weights @ deviations) * np.outer(units, units)
    residuals = node.values.copy()
    for slope, parent in zip(slopes, parents, strict=True):
        residuals -= slope * parent.values
    order, dof = np.argsort(parent_order), max(len(residuals) - len(parents) - 1, 1)
    scale = covariance[np.ix_(order, order)]
    return LinearFit(
        float(residuals.mean()), slopes[order], scale, dof, float(residuals.std(ddof=1))
    )
