from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.multivariate.cancorr import CanCorr

import dagscore as ds
from common import generate_correlated_frame
from dagscore.data.dataset import build_dataset
from dagscore.scoring.independence import IndependenceTester


def build_tester(**sample_fields):
    """A tester on three variables, whose sample has these fields."""
    dataset = build_dataset(generate_correlated_frame(p=3))
    sample = replace(dataset.samples[0], **sample_fields)
    return IndependenceTester(replace(dataset, n=sample.n, samples=(sample,)))


def measure_rows(rows, level_counts, weights=None):
    levels = tuple(tuple(range(count)) for count in level_counts)
    tester = build_tester(n=len(rows), rows=rows.astype(float), levels=levels, weights=weights)
    return tester.measure_association(0, 1, (2,))


def compute_residuals(values, covariates):
    design = sm.add_constant(covariates)
    return values - design @ np.linalg.lstsq(design, values)[0]


def test_moments_give_the_least_squares_slope_and_partial_correlation():
    frame = generate_correlated_frame(n=80)
    association = IndependenceTester(build_dataset(frame)).measure_association(0, 3, (1, 2))
    fit = sm.OLS(frame["d"], sm.add_constant(frame[["a", "b", "c"]])).fit()
    t = fit.tvalues["a"]
    assert association.estimate == pytest.approx(t / np.sqrt(t**2 + fit.df_resid))
    assert (association.slope, association.slope_se) == pytest.approx(
        (fit.params["a"], fit.bse["a"])
    )


def test_blocks_give_partial_canonical_correlations_and_ignore_redundant_columns():
    values = generate_correlated_frame(n=300, p=7).to_numpy()
    residuals = compute_residuals(values[:, :5], values[:, 5:])
    expected = (np.arctanh(CanCorr(residuals[:, :2], residuals[:, 2:]).cancorr) ** 2).sum()
    padded = values[:, [0, 1, 1, 2, 3, 4, 5, 6, 6]]
    for columns, offsets in ((values, [0, 2, 5, 7]), (padded, [0, 3, 6, 9])):
        tester = build_tester(
            n=300, correlation=np.corrcoef(columns.T), block_offsets=np.array(offsets)
        )
        association = tester.measure_association(0, 1, (2,))
        assert association.dof == 6
        assert association.statistic / association.information == pytest.approx(expected)


def test_categories_give_pearsons_statistic_over_strata():
    rows = np.random.default_rng(0).integers([3, 4, 2], size=(900, 3))
    tables = [pd.crosstab(*rows[rows[:, 2] == stratum, :2].T) for stratum in range(2)]
    expected = sum(stats.chi2_contingency(table).statistic for table in tables)
    association = measure_rows(rows, [3, 4, 2])
    assert association.dof == 12
    assert association.statistic == pytest.approx(expected, rel=0.005)


def test_sparse_tables_keep_the_null_mean():
    rng = np.random.default_rng(0)
    results = [
        measure_rows(rng.integers([3, 3, 150], size=(400, 3)), [3, 3, 150]) for _ in range(60)
    ]
    assert np.mean([each.statistic / each.dof for each in results]) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("level_counts", [[3, 2, 4], [3, 0, 4]])
def test_weights_equal_repeated_rows_and_incomplete_rows_are_not_counted(level_counts):
    rng = np.random.default_rng(0)
    rows, weights = rng.integers([3, 2, 4], size=(90, 3)), rng.integers(4, size=90)
    weighted = measure_rows(rows, level_counts, weights)
    repeated = measure_rows(np.vstack([rows.repeat(weights, 0), [[0, 1, np.nan]]]), level_counts)
    assert (weighted.dof, weighted.n) == (repeated.dof, repeated.n)
    assert weighted.statistic == pytest.approx(repeated.statistic)


def test_a_nominal_parent_of_a_continuous_child_gives_the_partial_r_squared():
    rng = np.random.default_rng(0)
    group, covariate = rng.integers(3, size=150), rng.normal(size=150)
    child = (group == 1) + covariate + rng.normal(size=150)
    powers = covariate[:, None] ** [1, 2, 3]
    reduced = compute_residuals(child, powers)
    full = compute_residuals(child, np.column_stack([powers, group == 0, group == 1]))
    association = measure_rows(np.column_stack([group, child, covariate]), [3, 0, 0])
    assert np.tanh(np.sqrt(association.statistic / association.information)) ** 2 == pytest.approx(
        1 - full.var() / reduced.var()
    )


def test_rows_are_adjusted_for_curved_effects():
    confounder, first, second = np.random.default_rng(0).normal(size=(3, 3000))
    rows = np.column_stack([first + confounder**3, second + np.abs(confounder) * 2, confounder])
    rows[:, 0] += confounder**2
    assert measure_rows(rows, [0, 0, 0]).rejects_effect(0.1, 0.05)


def test_rows_in_which_the_child_was_set_do_not_count():
    frame = ds.simulate("a -> b", n=3000, weights=1).assign(arm=["none", "set", "set"] * 1000)
    frame.loc[frame["arm"] == "set", "b"] = np.random.default_rng(0).normal(size=2000)
    dataset = build_dataset(ds.read(frame, interventions="arm", targets={"set": ["b"]}))
    association = IndependenceTester(dataset).measure_association(0, 1, ())
    assert association.n == 1000
    assert association.estimate == pytest.approx(frame[::3]["a"].corr(frame[::3]["b"]))


def test_a_parent_held_constant_is_not_ruled_out():
    frame = ds.simulate("a; b", n=4000).assign(arm=["first", "second"] * 2000)
    frame.loc[frame["arm"] == "first", "a"] = 1.0
    table = ds.read(frame, interventions="arm", targets={"first": ["a"], "second": ["b"]})
    association = IndependenceTester(build_dataset(table)).measure_association(0, 1, ())
    assert not association.rejects_effect(0.5, 0.05)


def test_two_rare_events_that_never_coincide_in_800_rows_are_not_independent():
    # At a correlation of 0.1, events of 1% coincide in none of 800 rows with probability 0.41.
    frame = pd.DataFrame({"a": np.arange(800) % 100 == 0, "b": np.arange(800) % 100 == 1}) * 1.0
    association = IndependenceTester(build_dataset(frame)).measure_association(0, 1, ())
    assert not association.rejects_effect(0.1, 0.05)
