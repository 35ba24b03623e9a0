"""Paired comparisons between the cells of a study."""

import numpy as np
import pytest
from scipy.stats import ttest_rel

import dagscore as ds
from dagscore.experiments.grid import GridPoint
from dagscore.experiments.ranking import compare_cells, format_comparisons


def compare_priors(measure, **columns):
    points = [GridPoint({"prior": name}, {"prior": name}, {}) for name in columns]
    return compare_cells(points, [{measure: np.array(x, float)} for x in columns.values()])


def test_the_error_is_that_of_a_paired_test_on_the_shared_replicates():
    shared, noise = np.random.default_rng(0).normal(size=(2, 30))
    first, second = 10 * shared, 10 * shared + 1 + noise
    first[3] = np.nan
    [[row]] = comparisons = compare_priors("brier", second=second, first=first)
    expected = ttest_rel(first, second, nan_policy="omit").statistic
    assert row.difference / row.difference_se == pytest.approx(expected)
    assert row.replicates == 29
    assert "prior = first wins" in format_comparisons(comparisons)[0]


def test_equal_priors_rarely_have_a_winner():
    samples = np.random.default_rng(1).normal(size=(400, 3, 10))
    rows = [compare_priors("brier", a=a, b=b, c=c)[0][0] for a, b, c in samples]
    assert np.mean([row.significant for row in rows]) <= 0.05


def test_three_equal_differences_are_no_win():
    [line] = format_comparisons(compare_priors("right", a=[1, 1, 1], b=[0, 0, 0]))
    assert "no clear winner" in line


def test_a_study_compares_methods_only_on_the_same_data(tmp_path):
    experiment = {
        "format": 1,
        "kind": "learn",
        "prior": "linear",
        "simulate": {"variables": 6, "degree": 3},
        "replicates": 12,
        "grid": {"simulate.n": [200, 1000], "max_parents": [1, 5]},
    }
    lines = ds.run(experiment, tmp_path, workers=1).verdict.splitlines()
    assert len(lines) == 2
    assert lines[1].startswith("With simulate.n = 1000, max_parents = 5 wins on SHD,")
    assert (tmp_path / "differences.csv").exists()
