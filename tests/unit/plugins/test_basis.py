"""The block kernel, the tail correction and the embedding of the prior `basis`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import multigammaln

import dagscore as ds
from dagscore_plugins.basis.blocks import Block, build_nominal_block, build_numeric_block
from dagscore_plugins.basis.embedding import fit_embedding
from dagscore_plugins.basis.latent import remove_noise
from dagscore_plugins.basis.margins import compute_normal_scores, estimate_entropy
from dagscore_plugins.basis.scorer import build_block_scorer
from dagscore_plugins.basis.tails import (
    ColumnShapes,
    compute_shapes,
    compute_tail_statistics,
    invert_tail_statistic,
)

BLOCK_SIZES = st.lists(st.integers(1, 5), min_size=2, max_size=7)
SEEDS = st.integers(0, 1000)


def build_random_scorer(block_sizes, n, rng, has_tails):
    offsets = np.cumsum([0, *block_sizes])
    rows = rng.exponential(size=(n, offsets[-1])) @ rng.normal(size=(offsets[-1],) * 2)
    shapes = compute_shapes(stats.zscore(rows)) if has_tails else None
    prior_scatter = rng.uniform(0.5, 5, offsets[-1])
    return build_block_scorer(np.corrcoef(rows.T), n, offsets, prior_scatter, 2.0, shapes)


def draw_family(p, rng):
    node, *others = rng.permutation(p).tolist()
    return node, tuple(others[: rng.integers(p)])


def compute_wishart_evidence(scorer, variables):
    """Compute the normal-inverse-Wishart marginal likelihood of the variables' columns."""
    columns, n = scorer.list_columns(variables), scorer.n
    if not (d := len(columns)):
        return 0.0
    dof, prior = d + 1 + scorer.prior_weight, np.diag(scorer.prior_scatter[columns])
    posterior = prior + (n - 1) * scorer.correlation[np.ix_(columns, columns)]
    return (
        multigammaln((dof + n) / 2, d)
        - multigammaln(dof / 2, d)
        + dof / 2 * np.linalg.slogdet(prior)[1]
        - (dof + n) / 2 * np.linalg.slogdet(posterior)[1]
        - d / 2 * (n * np.log(np.pi) + np.log(n + 1))
    )


def simulate_mixed_table(n=600, seed=0):
    rng = np.random.default_rng(seed)
    age, *noise = rng.normal(size=(4, n))
    region = rng.integers(4, size=n)
    income = np.exp(np.array([0, 1.5, -1, 0.5])[region] + age**2 / 2 + noise[0])
    return pd.DataFrame(
        {
            "age": age,
            "region": np.array(list("nesw"))[region],
            "income": income,
            "owner": np.where(np.log(income) + noise[1] > 1, "yes", "no"),
            "other": noise[2],
        }
    )


def get_skeleton(result):
    return {"-".join(sorted(edge)) for edge in result.dag.edges}


MIXED_SKELETON = {"age-income", "income-region", "income-owner"}


@given(BLOCK_SIZES, st.sampled_from([5, 200]), SEEDS)
def test_score_is_a_ratio_of_wishart_marginal_likelihoods(block_sizes, n, seed):
    rng = np.random.default_rng(seed)
    scorer = build_random_scorer(block_sizes, n, rng, has_tails=False)
    node, parents = draw_family(len(block_sizes), rng)
    expected = compute_wishart_evidence(scorer, (*parents, node))
    expected -= compute_wishart_evidence(scorer, parents)
    assert scorer(node, parents) == pytest.approx(expected, abs=1e-8)


@given(BLOCK_SIZES, st.sampled_from([5, 200]), SEEDS)
def test_changes_equal_differences_of_scores(block_sizes, n, seed):
    rng = np.random.default_rng(seed)
    scorer, p = build_random_scorer(block_sizes, n, rng, has_tails=True), len(block_sizes)
    (node, parents), gains = draw_family(p, rng), np.zeros(p)
    family = (node, np.array(parents, np.int64))
    score = scorer.changes(scorer.tables, scorer.numbers, *family, -np.inf, gains)
    assert score == pytest.approx(scorer(node, parents), abs=1e-8)
    for v in set(range(p)) - {node}:
        expected = scorer(node, tuple(set(parents) ^ {v})) - score
        assert gains[v] == pytest.approx(expected, abs=1e-7)


@given(BLOCK_SIZES, SEEDS)
def test_reversing_a_covered_edge_keeps_the_score(block_sizes, seed):
    rng = np.random.default_rng(seed)
    scorer = build_random_scorer(block_sizes, 80, rng, has_tails=True)
    a, b, *others = rng.permutation(len(block_sizes)).tolist()
    shared = tuple(others[:2])
    forward = scorer(a, shared) + scorer(b, (*shared, a))
    assert scorer(b, shared) + scorer(a, (*shared, b)) == pytest.approx(forward, abs=1e-8)


def test_tail_statistic_of_rare_indicators_is_near_the_g_statistic():
    rows = np.zeros((2000, 2))
    rows[:20, 0] = rows[17:37, 1] = 1
    table = pd.crosstab(*rows.T)
    expected = stats.chi2_contingency(table, correction=False, lambda_=0).statistic
    correlation, shapes = np.corrcoef(rows.T)[0, 1:], compute_shapes(stats.zscore(rows))
    statistic = compute_tail_statistics(
        correlation, 2000, shapes.select_columns([0]), shapes.select_columns([1])
    )
    assert 2000 * correlation[0] ** 2 > 3 * expected
    assert statistic[0] == pytest.approx(expected, rel=0.1)


def test_normal_scores_are_truncated_means():
    thresholds = stats.norm.ppf([0, 0.1, 0.6, 1])
    expected = stats.truncnorm.mean(thresholds[:-1], thresholds[1:])
    assert compute_normal_scores(np.array([10, 50, 40])) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("distribution", [stats.norm(), stats.expon(), stats.uniform(), stats.t(3)])
def test_entropy_is_near_its_closed_form(distribution):
    values = distribution.rvs(20_000, random_state=0)
    assert estimate_entropy(values) == pytest.approx(distribution.entropy(), abs=0.03)


def test_removing_noise_recovers_the_latent_correlation():
    latent = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 50_000)
    codes = np.digitize(latent, [-1.0, -0.1, 0.9]).astype(float)
    embedded = [build_numeric_block(column).embed_column(column)[:, 0] for column in codes.T]
    noise = np.array([build_numeric_block(column).noise for column in codes.T])
    correlation, effective_size = remove_noise(np.corrcoef(embedded), noise, len(codes))
    assert np.corrcoef(embedded)[0, 1] < 0.54
    assert correlation[0, 1] == pytest.approx(0.6, abs=0.012)
    assert effective_size < len(codes)


@given(st.lists(st.integers(0, 30), min_size=8, max_size=200).filter(lambda x: len(set(x)) > 1))
def test_numeric_block_is_orthonormal_and_starts_with_a_monotone_score(values):
    column = np.sort(values).astype(float)
    block = build_numeric_block(column)
    embedded = block.embed_column(column)
    assert embedded.T @ embedded / len(column) == pytest.approx(np.eye(block.size), abs=1e-5)
    assert (np.diff(embedded[:, 0]) >= -1e-12).all()
    assert np.isnan(block.embed_column(np.array([np.nan]))).all()
    assert np.isfinite(block.embed_column(np.array([-1e9, 1e9]))).all()


def test_nominal_block_is_orthonormal_and_pools_rare_levels():
    codes = np.repeat(np.arange(6.0), [5, 40, 1, 20, 2, 0])
    block = build_nominal_block(codes, 6)
    embedded = block.embed_column(codes)
    assert embedded.T @ embedded / len(codes) == pytest.approx(np.eye(3))
    assert (block.values[[2, 4, 5]] == block.values[2]).all()


def test_only_the_cause_of_a_curved_effect_keeps_a_curve():
    x, z, *noise = np.random.default_rng(0).normal(size=(4, 1000))
    rows = np.column_stack([x, np.cos(2 * x) + noise[0], np.exp(z), z + noise[1]])
    embedding = fit_embedding(rows, [build_numeric_block(c) for c in rows.T], [False] * 4)
    assert embedding.block_sizes == (2, 1, 1, 1)


def test_evidence_ignores_units_labels_and_column_order():
    frame = simulate_mixed_table()
    changed = frame.assign(
        age=50 - 1e3 * frame.age,
        income=frame.income / 1e6,
        region=frame.region.map(dict(zip("nesw", "dacb", strict=True))),
        owner=frame.owner.map({"yes": "a", "no": "b"}),
    ).iloc[:, ::-1]
    expected = ds.learn(frame, "basis")
    assert get_skeleton(expected) == MIXED_SKELETON
    assert ds.learn(changed, "basis").log_evidence == pytest.approx(expected.log_evidence, abs=1e-4)


def test_weights_equal_repeated_rows():
    frame, counts = simulate_mixed_table(200), np.random.default_rng(0).integers(1, 4, 200)
    repeated = frame.loc[frame.index.repeat(counts)].reset_index(drop=True)
    weighted = ds.read(frame.assign(count=counts), weights="count")
    expected = ds.learn(ds.read(repeated, group=False), "basis").log_evidence
    assert ds.learn(weighted, "basis").log_evidence == pytest.approx(expected)


def test_missing_values_keep_the_graph():
    frame = simulate_mixed_table()
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.1)
    assert get_skeleton(ds.learn(frame, "basis")) == MIXED_SKELETON


def test_compare_prefers_the_true_graph_under_every_variant():
    graphs = {"true": "age -> income -> owner; region -> income", "competitor": "age -> owner"}
    for strength in (0.25, 1, 4):
        result = ds.compare(simulate_mixed_table(), graphs, {"name": "basis", "strength": strength})
        assert result.best == "true"


def test_result_survives_pickling():
    result = ds.learn(simulate_mixed_table(200), "basis")
    assert pickle.loads(pickle.dumps(result)).log_evidence == result.log_evidence


def test_summary_is_refused():
    summary = ds.Summary(correlation=np.eye(2), n=100, names=["a", "b"])
    with pytest.raises(ds.InputError, match="requires the rows"):
        ds.learn(summary, "basis")


def test_intervention_orients_a_curved_edge():
    x, noise, assigned = np.random.default_rng(0).normal(size=(3, 1200))
    is_set = np.arange(1200) >= 600
    y = np.where(is_set, 1 + assigned, x**2 + noise)
    frame = pd.DataFrame({"x": x, "y": y, "target": np.where(is_set, "y", "")})
    result = ds.learn(ds.read(frame, interventions="target"), "basis")
    assert set(result.graph.directed_edges) == {("x", "y")}


def test_pgmpy_score_is_equivalent_and_finds_the_curved_edge():
    score = ds.Score(simulate_mixed_table(), "basis")
    forward = score.local_score("income", ("age",)) - score.local_score("income", ())
    backward = score.local_score("age", ("income",)) - score.local_score("age", ())
    assert forward > 20
    assert forward == pytest.approx(backward)


def test_strongest_edge_is_true_with_more_columns_than_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.choice(list("abcd"), (30, 20))).add_prefix("x")
    edges = ds.learn(frame.assign(y=4 * (frame.x0 == "a") + rng.normal(size=30)), "basis").edges
    strongest = edges.loc[edges.log_bayes_factor.idxmax()]
    assert {strongest.parent, strongest.child} == {"x0", "y"}
    assert len(edges) < 0.03 * 21 * 20 / 2


@given(
    n=st.integers(5, 10**9),
    skewness=st.floats(-100, 100),
    kurtosis=st.floats(-2, 20_000),
    sign=st.sampled_from([-1.0, 1.0]),
)
def test_invert_tail_statistic_round_trips(n, skewness, kurtosis, sign):
    shapes = ColumnShapes(np.array([skewness]), np.array([kurtosis]))
    correlation = invert_tail_statistic(30.0, np.array([sign]), n, shapes, shapes)
    assert np.sign(correlation) == sign
    assert compute_tail_statistics(correlation, n, shapes, shapes) == pytest.approx(30, rel=1e-6)


@given(seed=st.integers(0, 1000), knot_count=st.integers(2, 60), spread=st.floats(0.01, 8))
def test_embed_column_equals_numpy_interpolation(seed, knot_count, spread):
    rng = np.random.default_rng(seed)
    knots = np.unique(rng.lognormal(sigma=spread, size=knot_count))
    values = rng.normal(size=(len(knots), 3))
    column = np.r_[knots, rng.lognormal(sigma=spread, size=600), -1e300, 1e300, np.nan]
    expected = np.column_stack([np.interp(column, knots, each) for each in values.T])
    np.testing.assert_allclose(Block(knots, values).embed_column(column), expected, atol=1e-12)
