import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import dagscore as ds
from common import generate_correlated_frame
from dagscore.plugin import SupportsResolve
from dagscore.scoring.problem import build_problem
from dagscore_plugins.moment import Moment
from dagscore_plugins.moment.blocks import BlockStatistic, compute_narrow_log_bf

GRAPHS = {"null": "x <- z -> y", "edge": "x <- z -> y; x -> y"}


def generate_table(kind, effect, n=3000, seed=0):
    """z confounds x and y: through curves, a text column, or an interaction-free table."""
    rng = np.random.default_rng(seed)
    if kind == "curved":
        z = rng.normal(size=n)
        x = np.abs(z) + rng.normal(size=n)
        y = np.abs(z) + effect * np.abs(x - 0.8) + rng.normal(size=n)
        return pd.DataFrame({"z": z, "x": x, "y": y})
    z = rng.integers(3, size=n)
    x = rng.random(n) < np.array([0.2, 0.8, 0.5])[z]
    y = np.array([0.0, 1.5, -1.0])[z] + effect * x + rng.normal(size=n)
    return pd.DataFrame(
        {
            "z": np.array(["north", "east", "south"])[z],
            "x": np.where(x, "yes", "no"),
            "y": np.where(y > 0.3, "high", "low") if kind == "categorical" else y,
        }
    )


def build_scorer(frame):
    problem = build_problem(frame, "moment")
    return problem.local_score.scorers[0], *map(problem.names.index, "zxy")


@pytest.mark.parametrize("h", [1, 2])
@pytest.mark.parametrize("dofs", [(1,), (4,), (2, 3)])
def test_narrow_bayes_factor_equals_monte_carlo(dofs, h):
    rng, n, variance = np.random.default_rng(0), 400, 0.005
    z, splits = rng.normal(0.8, 1, sum(dofs)), np.cumsum(dofs)[:-1]
    sd = np.sqrt(n * variance * (2 * h + 1) / (2 * h + np.mean(dofs)))
    shifts = rng.normal(0, sd, (400_000, len(z)))
    weights = np.prod([(b**2).sum(1) ** h for b in np.split(shifts, splits, axis=1)], axis=0)
    expected = special.logsumexp(shifts @ z - (shifts**2).sum(1) / 2, b=weights / weights.sum())
    edges = [BlockStatistic(block @ block, len(block), n) for block in np.split(z, splits)]
    joint = BlockStatistic(z @ z, len(z), n)
    assert compute_narrow_log_bf(joint, edges, variance, h) == pytest.approx(expected, abs=0.03)


def test_table_statistic_equals_stratified_contingency_tests():
    frame = generate_table("categorical", 0.4, n=600)
    scorer, z, x, y = build_scorer(frame)
    tables = [pd.crosstab(part["x"], part["y"]).to_numpy() for _, part in frame.groupby("z")]
    pearson = sum(stats.chi2_contingency(t, False)[0] * (1 - 1 / t.sum()) for t in tables)
    g_squared = sum(stats.chi2_contingency(t, False, "log-likelihood")[0] for t in tables)
    assert scorer.measure(y, (x,), (z,)) == pytest.approx((min(pearson, g_squared), 3, 600))


def test_column_statistic_equals_the_likelihood_ratio_of_two_regressions():
    frame = generate_table("mixed", 0.0, n=600)[["z", "x", "y"]]
    frame["y"] = np.random.default_rng(1).normal(size=600) + 0.3 * (frame["z"] == "east")
    scorer, z, x, y = build_scorer(frame)
    design = pd.get_dummies(frame[["x", "z"]], drop_first=True).to_numpy(float)
    design = np.column_stack([np.ones(600), design])
    reduced, full = (np.linalg.lstsq(design[:, :k], frame["y"])[1][0] for k in (2, 4))
    value, dof, _ = scorer.measure(y, (z,), (x,))
    assert (value, dof) == pytest.approx((600 * np.log(reduced / full), 2), rel=0.05)


@pytest.mark.parametrize("kind", ["mixed", "curved", "categorical"])
def test_default_tests_an_edge_among_variables_of_any_type(kind):
    for effect, expected in ((0.0, "null"), (0.6, "edge")):
        result = ds.compare(generate_table(kind, effect, n=6000), GRAPHS, "moment")
        assert result.supported == (expected,)
        assert ("discrete" if kind == "categorical" else "basis") in result.basis


@pytest.mark.parametrize("kind", ["mixed", "categorical"])
def test_search_finds_the_skeleton_and_ignores_noise(kind):
    frame = generate_table(kind, 0.0, n=800)
    for index, column in enumerate(np.random.default_rng(2).choice(["a", "b", "c"], (4, 800))):
        frame[f"noise{index}"] = column
    edges = ds.learn(frame, "moment").dag.edges
    assert set(map(frozenset, edges)) == {frozenset("zx"), frozenset("zy")}


def test_linear_tables_and_summaries_get_the_linear_base():
    frame = generate_correlated_frame()
    frame = frame.iloc[:, :3]
    summary = ds.Summary(len(frame), list(frame), frame.corr().to_numpy())
    for data in (frame, summary):
        expected = ds.compare(data, "all", {"name": "moment", "base": "linear"}).table
        pd.testing.assert_frame_equal(ds.compare(data, "all", "moment").table, expected)


def test_only_the_default_base_is_resolved():
    assert isinstance(Moment(), SupportsResolve)
    assert not isinstance(Moment(base="bge"), SupportsResolve)
