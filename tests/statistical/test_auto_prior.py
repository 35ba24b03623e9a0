"""What `auto` chooses, and the graphs that it then finds."""

import re

import numpy as np
import pandas as pd
import pytest

import dagscore as ds


def find_choice(data):
    notes = " ".join(ds.learn(data, "auto").notes)
    return re.search(r"The prior '(\w+)' was chosen because", notes)[1]


def find_skeleton(frame):
    return {"".join(sorted(edge)) for edge in ds.learn(frame, "auto").dag.edges}


def simulate_chain(rng, n=600, distribution="normal", slope=0.8):
    values = getattr(rng, distribution)(size=(n, 4))
    for j in range(1, 4):
        values[:, j] += slope * values[:, j - 1]
    return pd.DataFrame(values, columns=list("abcd"))


def simulate_ratings(rng, n=600):
    return simulate_chain(rng, n).apply(lambda x: np.digitize(x / x.std(), [-1.2, -0.3, 0.4, 1.1]))


def add_effect(function):
    def simulate_table(rng):
        frame = simulate_chain(rng)
        return frame.assign(e=function(frame.a, rng.normal(size=len(frame))))

    return simulate_table


CHOICES = {
    "gaussian": ("linear", simulate_chain),
    "strong": ("linear", lambda rng: simulate_chain(rng, slope=10)),
    "exponential errors": ("linear", lambda rng: simulate_chain(rng, distribution="exponential")),
    "uniform errors": ("linear", lambda rng: simulate_chain(rng, distribution="uniform")),
    "laplace errors": ("linear", lambda rng: simulate_chain(rng, distribution="laplace")),
    "few rows": ("linear", lambda rng: simulate_chain(rng, 10).round()),
    "few rows with text": ("basis", lambda rng: simulate_chain(rng, 10).assign(e=list("xy") * 5)),
    "lognormal": ("basis", lambda rng: np.exp(simulate_chain(rng, 200))),
    "u-shaped": ("basis", add_effect(lambda x, noise: x**2 / 2 + noise)),
    "saturating": ("basis", add_effect(lambda x, noise: 2 * np.tanh(2 * x) + noise)),
    "effect on spread": ("basis", add_effect(lambda x, noise: np.exp(x / 2) * noise)),
    "binary outcome": ("basis", add_effect(lambda x, noise: (x + noise > 0).astype(int))),
    "censored outcome": ("basis", add_effect(lambda x, noise: np.maximum(x + noise, -1))),
    "ratings": ("basis", simulate_ratings),
    "category codes": (
        "discrete",
        lambda rng: simulate_ratings(rng).map([2, 0, 4, 3, 1].__getitem__),
    ),
    "text": ("discrete", lambda rng: simulate_ratings(rng).map("vwxyz".__getitem__)),
}


@pytest.mark.parametrize("name", CHOICES)
def test_choice_suits_the_table_in_any_units_and_column_order(name):
    expected, simulate_table = CHOICES[name]
    for seed in range(3):
        frame = simulate_table(np.random.default_rng(seed))
        assert find_choice(frame) == expected
        rescaled = frame.apply(lambda x: 7 - 1e4 * x if x.dtype == float else x)
        assert find_choice(rescaled.iloc[:, ::-1]) == expected


def test_summary_gets_the_linear_prior():
    assert find_choice(ds.Summary(correlation=np.eye(2), n=100, names=["a", "b"])) == "linear"


def test_text_outcome_is_a_collider():
    a, b, noise = np.random.default_rng(1).normal(size=(3, 800))
    frame = pd.DataFrame({"a": a, "b": b, "c": np.where(a - b > noise, "high", "low")})
    assert set(ds.learn(frame, "auto").graph.directed_edges) == {("a", "c"), ("b", "c")}


@pytest.mark.parametrize("level_count", [5, 60])
@pytest.mark.parametrize("has_text", [False, True])
def test_nominal_common_cause_separates_its_effects(level_count, has_text):
    rng = np.random.default_rng(2)
    codes = rng.integers(level_count, size=3000)
    a, b = 1.5 * rng.normal(size=level_count)[codes] + rng.normal(size=(2, 3000))
    column = [f"level {code}" for code in codes] if has_text else pd.Categorical(codes)
    column = codes if level_count == 5 and not has_text else column
    assert find_skeleton(pd.DataFrame({"a": a, "b": b, "c": column})) == {"ac", "bc"}


def test_discretized_chain_gains_no_edge_from_many_rows():
    assert find_skeleton(simulate_ratings(np.random.default_rng(0), 15_000)) == {"ab", "bc", "cd"}


@pytest.mark.parametrize("simulate_table", [simulate_chain, simulate_ratings])
def test_missing_value_codes_change_no_edge(simulate_table):
    frame = simulate_table(np.random.default_rng(0), 300)
    frame.iloc[5], frame.iloc[9, 0] = 999, -99
    assert find_skeleton(frame) == {"ab", "bc", "cd"}


@pytest.mark.parametrize(
    "sample_values",
    [
        lambda rng: (rng.random((500, 7)) < 0.02).astype(int),
        lambda rng: rng.lognormal(size=(200, 7)) * (rng.random((200, 7)) < 0.1),
        lambda rng: rng.standard_cauchy((200, 7)),
        lambda rng: rng.poisson(0.3, (200, 7)),
    ],
    ids=["rare binary", "mostly zero", "heavy tails", "ties"],
)
def test_independent_columns_rarely_have_a_probable_edge(sample_values):
    tables = [sample_values(np.random.default_rng(seed)) for seed in range(20)]
    maxima = np.array([ds.posterior(each, "auto").adjacency.max(axis=None) for each in tables])
    assert (maxima > 0.95).sum() <= 1


def test_linear_common_cause_separates_variables_that_have_curves():
    c, *noise = np.random.default_rng(0).normal(size=(5, 3000))
    a, b = c + noise[0], c + noise[1]
    frame = pd.DataFrame(
        {"a": a, "b": b, "c": c, "d": a**2 + 3 * noise[2], "e": b**2 + 3 * noise[3]}
    )
    assert find_skeleton(frame) == {"ac", "bc", "ad", "be"}


@pytest.mark.parametrize("seed", range(3))
def test_text_column_adds_no_edge_to_a_wide_independent_table(seed):
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(12, 15))).add_prefix("x")
    assert not ds.learn(frame.assign(label=list("abababbaabba"))).dag.edges
