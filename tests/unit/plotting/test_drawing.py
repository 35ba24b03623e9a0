"""Layouts, labels and styles of graph plots."""

from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy.spatial.distance import cdist

import dagscore as ds
from dagscore.plotting.drawing import EdgeStyle, plot_graph
from dagscore.plotting.figures import COLORS
from dagscore.plotting.layout import compute_layered_layout
from dagscore.plotting.learn_plots import plot_learned_graph

PAIRS = st.sets(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=20)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def get_positions(figure):
    return {text.get_text(): text.get_position() for text in figure.axes[0].texts}


@settings(max_examples=30, deadline=None, derandomize=True)
@given(PAIRS)
def test_causes_are_above_effects(pairs):
    arrows = [(a, b) for a, b in pairs if a < b]
    centers = compute_layered_layout([0.5] * 10, arrows, []).centres
    assert all(centers[a, 1] > centers[b, 1] for a, b in arrows)
    assert all(abs(a - b).max() > 0.4 for a, b in combinations(centers, 2))


@settings(max_examples=30, deadline=None, derandomize=True)
@given(PAIRS, st.permutations(range(10)))
def test_each_tier_is_above_the_next_whatever_the_edges(pairs, nodes):
    tiers, arrows = [nodes[:3], nodes[3:4], nodes[4:8]], [(a, b) for a, b in pairs if a != b]
    centers = compute_layered_layout([0.5] * 10, arrows, [], tiers).centres
    assert all(centers[a, 1].min() > centers[b, 1].max() for a, b in pairwise(tiers))
    assert all(abs(a - b).max() > 0.4 for a, b in combinations(centers, 2))


def test_learn_draws_a_tier_without_inner_edges_as_one_row():
    data = ds.simulate("a -> f -> c; b; d; c -> e", weights=1)
    knowledge = {"tiers": [["a", "b"], ["c", "d"], ["e"]], "required": "a -> f -> c"}
    y = {
        k: v[1] for k, v in get_positions(ds.learn(data, "bge", knowledge=knowledge).plot()).items()
    }
    assert y["a"] == y["b"] > y["f"] > y["c"] == y["d"] > y["e"]


@pytest.mark.parametrize(("node_count", "degree"), [(8, 3), (12, 3), (16, 6)])
def test_each_label_is_on_its_edge_and_no_other(node_count, degree):
    model = ds.random_model(variables=node_count, degree=degree, seed=1)
    arrows = [(a, b) for b, parents in enumerate(model.parents) for a in parents]
    styles = {arc: EdgeStyle(f"#0000{index:02x}") for index, arc in enumerate(arrows)}
    labels = {arc: str(100 + index) for index, arc in enumerate(arrows)}
    figure = plot_graph(model.names, arrows, [], labels=labels, styles=styles)
    curves = {line.get_color(): line.get_xydata() for line in figure.axes[0].lines}
    positions = get_positions(figure)
    shown = [arc for arc in arrows if labels[arc] in positions]
    assert len(shown) == len(arrows) or (degree == 6 and len(shown) > len(arrows) / 2)
    for arc in shown:
        distances = {
            color: cdist([positions[labels[arc]]], xy).min() for color, xy in curves.items()
        }
        assert distances.pop(styles[arc].color) < 0.03 < 0.07 < min(distances.values())


def test_dense_graph_separates_the_scales_of_a_questionnaire():
    rng = np.random.default_rng(0)
    scales = rng.permutation(np.repeat(np.arange(4), 6))
    factors = rng.normal(size=(3000, 4)) + 0.6 * rng.normal(size=(3000, 1))
    data = pd.DataFrame(factors[:, scales] + rng.normal(size=(3000, 24))).add_prefix("q")
    figure = ds.learn(data, "bge", restarts=1).plot()
    positions = np.array([get_positions(figure)[name] for name in data])
    centroids = [positions[scales == scale].mean(axis=0) for scale in range(4)]
    assert list(cdist(positions, centroids).argmin(axis=1)) == list(scales)
    colors = [box.get_facecolor() for box in figure.axes[0].patches[:24]]
    assert len(set(colors)) == len(set(zip(colors, scales, strict=True))) == 4


def test_edges_show_sign_strength_and_stability():
    equations = {"a": {}, "b": {}, "c": {"slopes": {"a": 1.5, "b": -0.3}}}
    result = ds.learn(ds.simulate(equations=equations), "bge")
    edges = result._edge_table.assign(stability=[1.0, 0.5])
    figure = plot_learned_graph(
        result.names, result.pdag_edges, edges, (), result.compute_shared_variances()
    )
    lines = {line.get_color(): line for line in figure.axes[0].lines}
    positive, negative = lines[COLORS[0]], lines[COLORS[1]]
    assert positive.get_linewidth() > 2 * negative.get_linewidth()
    assert negative.is_dashed() and not positive.is_dashed()
