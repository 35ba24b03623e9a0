"""Error rates with sparsely observed columns."""

import numpy as np
import pandas as pd
import pytest

import dagscore as ds
from dagscore.data.dataset import build_dataset
from dagscore.data.effective_size import compute_effective_size
from dagscore.scoring.problem import build_problem


def simulate_sparse_chain(seed, observed_count, slopes=(1, 1), unrelated_count=0):
    """Return a -> b -> c with b observed on the first rows, and an unrelated complete chain."""
    noise = np.random.default_rng(seed).normal(size=(1000, 3 + unrelated_count))
    frame = pd.DataFrame(noise[:, 3:].cumsum(axis=1)).add_prefix("z")
    a = noise[:, 0]
    b = slopes[0] * a + noise[:, 1]
    c = slopes[1] * b + noise[:, 2]
    return frame.assign(a=a, b=np.where(frame.index < observed_count, b, np.nan), c=c)


@pytest.mark.parametrize(
    ("observed_count", "slopes", "unrelated_count"),
    [(5, (1, 1), 4), (30, (1, 1), 0), (30, (10, 6), 4), (300, (1, 1), 4)],
)
def test_sparse_mediator_rarely_supports_a_direct_edge(observed_count, slopes, unrelated_count):
    null = "; ".join(["a -> b -> c", *(f"z{j}" for j in range(unrelated_count))])
    graphs = {"null": null, "direct": f"{null}; a -> c"}
    frames = (
        simulate_sparse_chain(seed, observed_count, slopes, unrelated_count) for seed in range(20)
    )
    assert sum("direct" in ds.compare(frame, graphs, "bge").supported for frame in frames) <= 1


@pytest.mark.parametrize("missingness", ["nested", "independent", "selected", "duplicate"])
def test_effective_size_matches_the_sampling_variance(missingness):
    statistics = []
    for seed in range(60):
        rng = np.random.default_rng([seed, 1])
        frame = simulate_sparse_chain(seed, 60 if missingness in ("nested", "duplicate") else 1000)
        if missingness == "independent":
            frame = frame.mask(rng.random(frame.shape) < 0.4)
        if missingness == "selected":
            frame["b"] = frame.b.where(frame.a > 0.8)
        if missingness == "duplicate":
            frame["d"] = frame.b + 0.01 * rng.normal(size=1000)
        sample = build_dataset(frame).samples[0]
        given = [1, 3][: frame.shape[1] - 2]
        precision = np.linalg.inv(sample.correlation)
        partial = precision[0, 2] / np.sqrt(precision[0, 0] * precision[2, 2])
        statistics.append(np.arctanh(partial) ** 2 * compute_effective_size(sample, 0, 2, given))
    assert 0.35 < np.mean(statistics) < 1.4


def test_sparse_column_leaves_weak_edges_elsewhere():
    for seed in range(5):
        x = np.random.default_rng(seed).normal(size=(2000, 7))
        for j in range(1, 6):
            x[:, j] += 0.17 * x[:, j - 1]
        x[:, 6] += x[:, 2]
        x[30:, 6] = np.nan
        pairs = {tuple(sorted(edge)) for edge in ds.learn(pd.DataFrame(x), "bge").dag.edges()}
        assert {pair for pair in pairs if 6 not in pair} == {(j, j + 1) for j in range(5)}


def test_search_keeps_a_sparse_mediator_in_a_larger_table():
    for seed in range(5):
        dag = ds.learn(simulate_sparse_chain(seed, 100, unrelated_count=5), "bge").dag
        pairs = {"".join(sorted(edge)) for edge in dag.edges() if "z" not in edge[0]}
        assert pairs == {"ab", "bc"}


@pytest.mark.parametrize("case", [(10, (1, 1), 4), (20, (1, 1), 0), (30, (10, 6), 4)])
def test_learned_graph_rarely_bypasses_a_sparse_mediator(case):
    frames = (simulate_sparse_chain(seed, *case) for seed in range(20))
    graphs = (ds.learn(frame, "linear", bootstrap_count=0).graph for frame in frames)
    assert sum({"a", "c"} in map(set, graph.edges()) for graph in graphs) <= 1


@pytest.mark.parametrize("prior", ["linear", "basis"])
def test_learn_reports_an_edge_that_may_be_indirect(prior):
    frame = simulate_sparse_chain(0, 10, unrelated_count=4)
    result = ds.learn(frame, prior, bootstrap_count=3)
    edges = result.edges
    (row,) = edges[edges.parent.isin(["a", "c"]) & edges.child.isin(["a", "c"])].itertuples()
    assert row.log_bayes_factor < 3 and np.isnan(row.stability) and not row.directed
    assert "too few rows observe 'b'" in result.verdict and "(may be indirect)" in str(result)
    assert {"a", "c"} not in map(set, result.graph.edges())


@pytest.mark.parametrize("has_mediator", [False, True])
def test_learned_graph_keeps_a_direct_edge_beside_a_sparse_column(has_mediator):
    for seed in range(5):
        frame = simulate_sparse_chain(seed, 30, (has_mediator, has_mediator), 4)
        frame["c"] += 2 * frame.a
        result = ds.learn(frame, "linear", bootstrap_count=0)
        assert {"a", "c"} in map(set, result.graph.edges())
        assert result.pdag_edges == result.cpdag_edges


def test_edge_at_a_sparse_column_has_the_precision_of_its_own_rows():
    frame = simulate_sparse_chain(0, 80, (0.6, 0), unrelated_count=4)
    full, listwise = (build_problem(x, "fractional").local_score for x in (frame, frame.dropna()))
    actual, expected = (each.compute_edge_evidence(5, (4,), 4).log for each in (full, listwise))
    assert actual == pytest.approx(expected, rel=0.3)
    actual, expected = (each.fit(5, (4,)).line.scale[0, 0] for each in (full, listwise))
    assert actual == pytest.approx(expected, rel=0.3)
