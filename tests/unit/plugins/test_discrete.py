"""`bdeu`, `discrete` and the categorical form of `bic`."""

import itertools
import math

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pgmpy.structure_score import BIC, BDeu
from scipy.special import gammaln, softmax

import dagscore as ds
from dagscore.plugin import Sample
from dagscore_plugins import bdeu, bic, discrete

PRIORS = ["bdeu", "bic", "discrete"]
SEEDS = st.integers(0, 2**32)


def generate_frame(level_counts=(2, 3, 4, 3), n=200, seed=0, copy_rate=0.5):
    """A chain of text columns v0, v1, ..., in which each copies the last at `copy_rate`."""
    rng, columns, codes = np.random.default_rng(seed), {}, np.zeros(n, int)
    for j, r in enumerate(level_counts):
        is_copied = rng.random(n) < copy_rate * (j > 0)
        codes = np.where(is_copied, codes % r, rng.integers(r, size=n))
        columns[f"v{j}"] = pd.Categorical([f"level {code}" for code in codes])
    return pd.DataFrame(columns)


def build_sample(codes, level_counts, weights=None):
    n, p = codes.shape
    return Sample(
        tuple(f"v{j}" for j in range(p)),
        n if weights is None else int(weights.sum()),
        np.zeros(p),
        np.ones(p),
        np.eye(p),
        codes.astype(float),
        types=("nominal",) * p,
        levels=tuple(tuple(range(r)) for r in level_counts),
        weights=weights,
    )


def list_dags(names):
    pairs = list(itertools.combinations(names, 2))
    for marks in itertools.product([0, 1, -1], repeat=len(pairs)):
        graph = nx.DiGraph([pair[::mark] for pair, mark in zip(pairs, marks, strict=True) if mark])
        graph.add_nodes_from(names)
        if nx.is_directed_acyclic_graph(graph):
            yield graph


@given(SEEDS, st.lists(st.integers(2, 6), min_size=2, max_size=6), st.sampled_from([0.1, 1, 500]))
def test_bdeu_and_bic_equal_pgmpy(seed, level_counts, size):
    frame = generate_frame(level_counts, 40 + seed % 400, seed)
    node, *parents = frame.columns
    for prior, peer in (
        ({"name": "bdeu", "equivalent_sample_size": size}, BDeu(frame, size)),
        ("bic", BIC(frame)),
    ):
        score = ds.Score(frame, prior)
        for subset in ((), tuple(parents)):
            expected = peer.local_score(node, subset)
            assert score.local_score(node, subset) == pytest.approx(expected, abs=1e-8)


def test_discrete_equals_its_formula():
    frame = generate_frame((2, 3, 4, 5, 6), 150)

    def score_table(names, costs):
        counts = frame.groupby(names, observed=True).size().to_numpy() if names else np.array([150])
        k, size = len(counts), math.prod(frame[name].nunique() for name in names)
        dirichlet = (
            gammaln(k / 4) - gammaln(k / 4 + 150) + sum(gammaln(counts + 0.25) - gammaln(0.25))
        )
        penalty = sum(costs.get(name, 0) for name in names) * (k / 150) ** 2
        return dirichlet - math.log(math.comb(size, k)) - penalty

    gains = {v: -150 * math.log(frame[v].nunique()) - score_table([v], {}) for v in frame}
    costs, score = {v: 2 * max(gain, 0) for v, gain in gains.items()}, ds.Score(frame, "discrete")
    for end in range(1, 6):
        node, *parents = frame.columns[:end]
        expected = score_table([node, *parents], costs) - score_table(parents, costs)
        assert score.local_score(node, parents) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    "prior", [bdeu.BDeu(), bic.CategoricalBIC(), discrete.Discrete()], ids=PRIORS
)
@given(SEEDS, st.sampled_from([1, 200, 100_000]), st.integers(0, 12), st.booleans())
def test_changes_equal_differences_of_scores(prior, seed, max_weight, parent_count, has_missing):
    rng = np.random.default_rng(seed)
    level_counts = rng.choice([1, 2, 3, 7, 32, 33], 14, p=[0.1, 0.3, 0.2, 0.2, 0.1, 0.1])
    codes = (rng.random((600, 14)) ** 6 * level_counts).astype(int)
    weights = rng.integers(1, max_weight + 1, 600)
    if has_missing and max_weight == 1:
        codes, weights = np.where(rng.random(codes.shape) < 0.05, np.nan, codes), None
    kernel = prior.bind(build_sample(codes, level_counts, weights))
    node, *parents = rng.permutation(14)[: parent_count + 1].tolist()
    gains = np.zeros(14)
    indices = np.array(parents, np.int64)
    score = kernel.changes(kernel.tables, kernel.numbers, node, indices, -np.inf, gains)
    for v in range(14):
        expected = kernel(node, tuple({*parents} ^ {v} - {node}))
        actual = score + gains[v] * (v != node)
        assert actual == pytest.approx(
            expected, abs=1e-7 * max_weight + 1e-12 * abs(score), rel=1e-12
        )


@pytest.mark.parametrize("prior", PRIORS)
def test_exact_search_and_edge_probabilities_equal_brute_force(prior):
    frame = generate_frame(n=80)
    score, dags = ds.Score(frame, prior), list(list_dags(frame.columns))
    scores = [sum(score.local_score(v, dag.predecessors(v)) for v in dag) for dag in dags]
    matrices = [nx.to_numpy_array(dag, frame.columns) for dag in dags]
    found = ds.learn(frame, prior, method="exact", graph_prior="uniform")
    assert found.log_evidence == pytest.approx(max(scores), abs=1e-8)
    adjacency = ds.posterior(frame, prior, graph_prior="uniform").adjacency
    expected = np.tensordot(softmax(scores), matrices, 1)
    assert adjacency.to_numpy() == pytest.approx(expected + expected.T)


@pytest.mark.parametrize("prior", PRIORS)
def test_prior_passes_conformance_check(prior):
    assert ds.check_prior(prior, generate_frame()).passed


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("missing_rate", [0, 0.15])
def test_labels_and_level_order_change_nothing(prior, missing_rate):
    frame, rng = generate_frame((3, 4, 2, 5, 3, 3), 300), np.random.default_rng(0)
    frame = frame.mask(rng.random(frame.shape) < missing_rate)
    relabeled = frame.apply(
        lambda column: column.cat.reorder_categories(
            rng.permutation(column.cat.categories)
        ).cat.rename_categories(list("stuvw")[: column.nunique()])
    )
    first, second = (ds.learn(each, prior, method="order") for each in (frame, relabeled))
    assert first.log_evidence == second.log_evidence
    assert set(first.dag.edges) == set(second.dag.edges)


@pytest.mark.parametrize(
    "prior", [bdeu.BDeu(), bic.CategoricalBIC(), discrete.Discrete()], ids=PRIORS
)
def test_weights_equal_repeated_rows(prior):
    rng = np.random.default_rng(0)
    codes, weights = rng.integers(3, size=(30, 3)), rng.integers(1, 600, 30)
    weighted = prior.bind(build_sample(codes, [3] * 3, weights))
    repeated = prior.bind(build_sample(codes.repeat(weights, axis=0), [3] * 3))
    assert weighted(0, (1, 2)) == pytest.approx(repeated(0, (1, 2)), abs=1e-8)


def test_total_weight_above_limit_is_refused():
    sample = build_sample(np.eye(2), [2, 2], np.array([2**31, 1]))
    with pytest.raises(ds.InputError, match="sum of `weights`"):
        bdeu.BDeu().bind(sample)


def test_intervened_rows_do_not_count_for_their_target():
    frame = generate_frame(n=400)
    table = ds.read(frame.assign(target=["none", "v1"] * 200), interventions="target")
    score = ds.Score(table, "bdeu")
    for node, rows in (("v1", frame[::2]), ("v2", frame)):
        expected = BDeu(rows, 1).local_score(node, ("v0",))
        assert score.local_score(node, ["v0"]) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("prior", ["bdeu", "discrete"])
def test_huge_table_is_finite_and_not_favored(prior):
    frame = generate_frame([10] * 40, 100, copy_rate=0)
    score = ds.Score(frame, prior)
    saturated = score.local_score("v0", frame.columns[1:])
    if prior == "bdeu":
        assert saturated == pytest.approx(-100 * math.log(10))
    else:
        assert -np.inf < saturated < score.local_score("v0")


def test_many_levels_and_single_observations_add_no_edge():
    frame = generate_frame((200, 100, 100, 2, 3), 2000, copy_rate=0)
    frame["once"] = ["yes"] + ["no"] * 1999
    assert not ds.learn(frame, "discrete").dag.edges
    assert not ds.learn(frame[["v0", "v3", "v4", "once"]], "bdeu").dag.edges
    with pytest.raises(ds.InputError, match="'v0' has too many levels"):
        ds.learn(frame, "bdeu")


@pytest.mark.parametrize("prior", ["bdeu", "discrete"])
def test_independent_rare_columns_have_no_probable_edge(prior):
    samples = [np.random.default_rng(seed).random((400, 8)) < 0.02 for seed in range(20)]
    maxima = [ds.posterior(rows.astype(int), prior).adjacency.to_numpy().max() for rows in samples]
    assert sum(value > 0.95 for value in maxima) <= 1


@pytest.mark.parametrize(
    ("prior", "observed", "unobserved"),
    [
        (bdeu.BDeu(equivalent_sample_size=6), [2 / 6, 4 / 6], [0.5, 0.5]),
        (bic.CategoricalBIC(), [1 / 4, 3 / 4], [0.5, 0.5]),
        (discrete.Discrete(), [(1 + 1.5 / 6) / 5, (3 + 4.5 / 6) / 5], [1.5 / 6, 4.5 / 6]),
    ],
    ids=PRIORS,
)
def test_fitted_probabilities_follow_the_codes_of_the_sample(prior, observed, unobserved):
    codes = np.array([[0, 2], [1, 2], [1, 2], [1, 2], [1, 1]])
    fit = prior.bind(build_sample(codes, [2, 3])).fit(0, (1,))
    actual = fit.probabilities(np.array([[2.0], [0.0], [2.0]]))
    assert actual == pytest.approx(np.array([observed, unobserved, observed]))


def test_bic_stays_gaussian_beside_a_numeric_column():
    numbers = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["x", "y"])
    expected = ds.Score(numbers, "bic").local_score("y", ["x"])
    actual = ds.Score(numbers.join(generate_frame()), "bic").local_score("y", ["x"])
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize("prior", PRIORS)
def test_imputation_recovers_a_chain_from_few_complete_rows(prior):
    frame = generate_frame([3] * 18, 1000, copy_rate=0.7)
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.25)
    assert len(frame.dropna()) < 10
    result = ds.learn(frame, prior)
    assert set(map(frozenset, result.dag.edges)) == set(map(frozenset, itertools.pairwise(frame)))
    assert "imputed" in str(result)


def test_imputation_keeps_score_equivalence_and_adds_no_edge():
    frame = generate_frame([3] * 8, 500, copy_rate=0)
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.3)
    score = ds.Score(frame, "discrete")
    assert score.score("v0 -> v1 -> v2") == pytest.approx(score.score("v2 -> v1 -> v0"))
    assert not ds.learn(frame, "discrete").dag.edges


def test_imputation_does_not_inflate_evidence():
    frame = generate_frame([3] * 8, 2000)
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.25)
    imputed, available = (
        score.local_score("v1", ["v0"]) - score.local_score("v1")
        for score in (ds.Score(frame, "bdeu"), ds.Score(frame[["v0", "v1"]].dropna(), "bdeu"))
    )
    assert imputed == pytest.approx(available, rel=0.15)


def test_rows_are_dropped_where_imputation_would_add_nothing():
    frame = generate_frame((2, 3))
    frame.loc[:50, "v0"] = None
    expected = BDeu(frame.dropna(), 1).local_score("v1", ())
    assert ds.Score(frame, "bdeu").local_score("v1") == pytest.approx(expected)
