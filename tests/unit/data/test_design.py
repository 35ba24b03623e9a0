"""Grouped rows, series and repeated rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import dagscore as ds
from dagscore.data.design.keys import build_layout
from dagscore.scoring.problem import build_problem


def build_dataset(data, prior="linear", **options):
    return build_problem(ds.read(data, **options), prior).dataset


def get_skeleton(result):
    return {"".join(sorted(edge)) for edge in result.dag.edges}


def get_lagged_edges(result):
    return set(result.lagged_edges[["parent", "child", "lag"]].itertuples(index=False, name=None))


def sample_groups(count=30, size=12, seed=0):
    """a -> b within groups. a and c are related only between groups."""
    rng, site = np.random.default_rng(seed), np.repeat(np.arange(count), size)
    shared, (a, b, c) = rng.normal(size=count)[site], rng.normal(size=(3, len(site)))
    return pd.DataFrame({"a": a + shared, "b": b + 0.6 * a - shared, "c": c + shared, "site": site})


def sample_series(n=400, seed=0):
    """a -> b at once, and a -> c two steps later."""
    noise = np.random.default_rng(seed).normal(size=(3, n))
    a = lfilter([1], [1, -0.7], noise[0])
    b = lfilter([1], [1, -0.5], noise[1] + 0.7 * a)
    c = lfilter([1], [1, -0.5], noise[2] + 0.6 * np.append([0, 0], a[:-2]))
    return pd.DataFrame({"date": pd.date_range("2021-01-01", periods=n), "a": a, "b": b, "c": c})


LAGGED_EDGES = {("a", "a", 1), ("b", "b", 1), ("c", "c", 1), ("a", "c", 2)}


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(3, 20), st.integers(3, 8), st.integers(0, 99))
def test_groups_give_the_within_correlation(count, size, seed):
    frame = sample_groups(count, size, seed).sample(frac=1, random_state=seed)
    (sample,) = build_dataset(frame, group="site", time=False).samples
    centered = frame[list("abc")] - frame.groupby("site").transform("mean")
    np.testing.assert_allclose(sample.correlation, centered.corr(), atol=1e-10)
    assert sample.n == count * size - count + 1


def test_row_prior_gets_contrasts_with_the_within_scatter():
    frame = sample_groups()
    (sample,) = build_dataset(frame, "dp").samples
    centered = (frame[list("abc")] - frame.groupby("site").transform("mean")).to_numpy()
    contrasts = sample.rows - frame[list("abc")].mean().to_numpy()
    assert len(contrasts) == 360 - 30
    np.testing.assert_allclose(contrasts.T @ contrasts, centered.T @ centered)


@pytest.mark.parametrize("missing_rate", [0, 0.15])
@pytest.mark.parametrize("prior", ["auto", "basis", "bge"])
def test_differences_between_groups_add_no_edge(prior, missing_rate):
    frame = sample_groups()
    is_missing = np.random.default_rng(1).random((len(frame), 3)) < missing_rate
    frame[list("abc")] = frame[list("abc")].mask(is_missing)
    result = ds.learn(frame, prior)
    assert get_skeleton(result) == {"ab"}
    assert result.edges["stability"].min() > 0.9
    assert any("30 groups of 'site'" in note for note in result.notes)


def test_group_level_variable_is_weighed_on_the_groups():
    frame, rng = sample_groups(60), np.random.default_rng(5)
    frame["z"], frame["u"] = rng.normal(size=(2, 60))[:, frame["site"]]
    frame["c"] = rng.normal(size=len(frame)) + frame["z"]
    result = ds.learn(frame)
    assert get_skeleton(result) == {"ab", "cz"}
    assert result.problem.dataset.samples[-1].n == 60


def test_effect_is_the_fixed_effects_slope():
    frame = sample_groups()
    centered = frame[["a", "b"]] - frame.groupby("site")[["a", "b"]].transform("mean")
    effect = ds.estimate_effect(frame, "a -> b", "a", "b")
    # The estimator may average a curve, which differs slightly from the line. Pooled, it is -0.2.
    slope = np.polyfit(centered["a"], centered["b"], 1)[0]
    assert effect.estimate == pytest.approx(slope, abs=0.01)


def test_effect_in_a_series_adjusts_for_the_past():
    effect = ds.estimate_effect(sample_series(), "a -> b", "a", "b")
    assert effect.low < 0.7 < effect.high < effect.low + 0.25


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame[::-1],
        lambda frame: frame[::-1].set_index("date"),
        lambda frame: frame.drop(columns="date"),
        lambda frame: frame.sample(frac=0.93, random_state=0),
        lambda frame: frame.assign(date=frame["date"].dt.strftime("%d/%m/%Y"))[::-1],
        lambda frame: frame.assign(date=pd.bdate_range("2021-01-01", periods=len(frame))),
        lambda frame: frame.assign(b=frame["b"].mask(frame.index % 11 == 3)),
    ],
    ids=["plain", "reversed", "index", "no_date", "gaps", "text", "business_days", "missing"],
)
def test_lags_and_arrows_are_learned_together(convert):
    result = ds.learn(convert(sample_series()))
    assert set(result.graph.directed_edges) == {("a", "b")} == set(result.dag.edges)
    assert get_lagged_edges(result) == LAGGED_EDGES


def test_lags_are_found_under_an_embedding_and_exported(tmp_path):
    result = ds.learn(sample_series(), "basis")
    assert get_lagged_edges(result) == LAGGED_EDGES
    assert '"a[t-2]" -> "c"' in result.to_dot()
    assert '"a[t-2]" -> "c"' in result.to_dagitty()
    assert "a[t-2]" in result.to_graphml()
    assert sorted(pd.read_csv(result.save(tmp_path / "edges.csv"))["lag"]) == [0, 1, 1, 1, 2]
    assert len(result.plots()["lags"]().axes[0].texts) == 4


def test_no_lag_crosses_a_group_or_a_gap():
    layout = build_layout(np.array([1, 0, 0, 1, 0, 0, 1]), np.array([6.0, 2, 1, 5, 4, 5, 7]))
    assert layout.order.tolist() == [2, 1, 4, 5, 3, 0, 6]
    assert layout.depths.tolist() == [0, 1, 0, 1, 0, 1, 2]


def test_panel_is_detected():
    parts = [sample_series(80, seed).assign(label=f"s{seed}") for seed in range(6)]
    result = ds.learn(pd.concat(parts).sample(frac=1, random_state=0))
    assert result.problem.dataset.n == 6 * 78
    assert get_lagged_edges(result) == LAGGED_EDGES


def test_concatenated_series_are_split_where_the_time_column_resets():
    parts = [
        sample_series(150, seed).drop(columns="date").assign(month=np.arange(150) // 30, area=area)
        for seed, area in enumerate(["north", "south"])
    ]
    frame = pd.concat(parts, ignore_index=True)
    assert build_dataset(frame, "auto").design.group == "area"
    assert build_dataset(frame, "auto", group=False).design.group is None
    # Without a reset, the column may be a step within one series, so it stays a variable.
    assert "area" in build_dataset(frame.assign(month=np.arange(300) // 30), "auto").names


def test_repeated_rows_count_once():
    frame = ds.simulate("a -> b -> c", n=100)
    expected = ds.learn(frame, "bge").log_evidence
    repeated = frame.loc[frame.index.repeat(4)]
    assert ds.learn(repeated, "bge").log_evidence == pytest.approx(expected)
    assert build_dataset(repeated, group=False).n == 400


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.sort_values("b"),
        lambda frame: frame.iloc[np.argsort(frame.sum(axis=1))],
        lambda frame: frame.assign(k=frame["b"].round()).sort_values(["k", "a"]),
        lambda frame: frame.assign(region=pd.qcut(frame["b"], 4, list("nesw"))).sort_values(
            "region"
        ),
        lambda frame: frame.assign(school=(3 * frame["b"]).round() + 20),
        lambda frame: frame.sample(frac=1, replace=True, random_state=0),
        lambda frame: frame.round().clip(-2, 2),
    ],
    ids=["sorted", "by_total", "two_keys", "blocks", "quantity", "resampled", "categories"],
)
def test_independent_rows_are_left_alone(convert):
    dataset = build_dataset(convert(ds.simulate("a -> b -> c; b -> d", n=400)))
    assert not dataset.design.is_dependent
    assert dataset.n == 400


def test_monitor_matches_compare():
    frame, graphs = sample_groups(), {"edge": "a -> b; a -> c", "none": "a -> b; c"}
    table = ds.read(frame, group="site", time=False)
    monitored = ds.monitor(table, graphs, "bge", batch=50, min_n=len(frame))
    expected = ds.compare(table, graphs, "bge").tables()
    for key, actual in monitored.tables().items():
        if key in expected:
            pd.testing.assert_frame_equal(actual, expected[key])
    assert expected.keys() & monitored.tables().keys()


def test_monitor_detects_groups_beyond_its_first_batch():
    result = ds.monitor(sample_groups(), {"edge": "a -> c", "none": "a; c"}, "bge")
    assert "support 'edge'" not in result.verdict
    assert any("groups of 'site'" in note for note in result.notes)


def test_direction_gives_no_arrow_between_random_walks():
    walks = np.random.default_rng(0).exponential(size=(150, 2)).cumsum(axis=0)
    assert ds.direction(walks, 0, 1).arrow is None


def test_score_of_a_series_can_be_pickled():
    score = ds.Score(sample_series())
    assert pickle.loads(pickle.dumps(score)).local_score("b", ["a"]) == score.local_score(
        "b", ["a"]
    )


def test_ambiguous_and_unsupported_designs_are_refused():
    rng, (firm, rater) = np.random.default_rng(0), np.divmod(np.arange(400), 20)
    effects = rng.normal(size=(2, 20, 3))
    frame = pd.DataFrame(effects[0, firm] + effects[1, rater] + rng.normal(size=(400, 3)))
    with pytest.raises(ds.InputError, match="Name one of them in `group`"):
        ds.learn(frame.assign(firm_id=firm, rater_id=rater))
    with pytest.raises(ds.InputError, match="pass group=False"):
        ds.learn((frame > 0).assign(firm_id=firm), "bdeu")
    with pytest.raises(ds.InputError, match="same value in several rows"):
        ds.learn(ds.read(frame.assign(day=firm), time="day"))
    assert ds.learn((frame > 0).assign(firm_id=firm)).problem.dataset.design.group == "firm_id"


def test_group_level_edge_has_the_evidence_of_the_group_means():
    frame = sample_groups()
    frame["z"] = np.random.default_rng(5).normal(size=30)[frame["site"]]
    frame["a"] += frame["z"]
    means = frame.groupby("site").mean()

    def compute_factor(data, child, parent):
        score = ds.Score(data, "bge")
        return score.local_score(child, [parent]) - score.local_score(child, [])

    expected = pytest.approx(compute_factor(means, "a", "z"), abs=1e-3)
    assert compute_factor(frame, "a", "z") == expected
    assert compute_factor(frame, "z", "a") == expected
    assert ds.direction(frame, "z", "a").arrow is None


def test_group_level_parent_adds_no_edge_within_groups():
    frame = sample_groups()
    frame["z"] = np.random.default_rng(1).normal(size=30)[frame["site"]]
    frame["b"] += 3 * frame["z"]
    assert not {"ac", "bc"} & get_skeleton(ds.learn(frame))
