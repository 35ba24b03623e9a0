import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import gammaln

import dagscore as ds
from common import (
    GAUSSIAN_PRIORS,
    REFERENCE_PRIORS,
    generate_correlated_frame,
    load_reference_json,
    load_reference_table,
)

STUDY = load_reference_json("conjugate_moment.json")


@pytest.mark.parametrize("case", STUDY["families"])
def test_families_match_the_reference_with_a_study(case):
    untested = [(name, case["node"]) for name in case["parents"] if name not in case["tested"]]
    base = {"name": "conjugate", "study": STUDY["study"]}
    prior = {"name": "moment", "h": case["h"], "base": base, "untested": untested}
    score = ds.Score(load_reference_table("hypertension.csv"), prior if case["h"] else base)
    assert score.evidence(case["node"], case["parents"]) == pytest.approx(
        (case["log_evidence"], 0), abs=1e-8
    )


@pytest.mark.parametrize("prior", ["bge", "moment"])
def test_all_families_of_five_variables_match_the_reference(prior):
    score = ds.Score(load_reference_table("five.csv"), REFERENCE_PRIORS[prior])
    for case in load_reference_json("five_exact.json")[prior]["families"]:
        assert score.local_score(case["node"], case["parents"]) == pytest.approx(
            case["log_evidence"], abs=1e-8
        )


@pytest.mark.parametrize(
    ("column", "alpha_mu", "alpha_w", "mean"),
    [
        ("bnlearn_default", 1, 7, None),
        ("bnlearn_nu0", 1, 7, 0),
        ("bidag_default", 1, 7, 0),
        ("bnlearn_nu0_b", 3, 12, 0),
        ("bidag_b", 3, 12, 0),
        ("bnlearn_general", 2.5, 10, [1, -1, 0.5, 3, 0]),
    ],
)
def test_bge_reproduces_bnlearn_and_bidag(column, alpha_mu, alpha_w, mean):
    options = {"alpha_mu": alpha_mu, "alpha_w": alpha_w, "mean": mean, "standardize": False}
    score = ds.Score(load_reference_table("five.csv"), {"name": "bge", **options})
    peers = load_reference_table("five_bge_peers.csv")
    for node, mask, expected in zip(peers["node"], peers["mask"], peers[column], strict=True):
        parents = [f"X{k}" for k in range(5) if mask >> k & 1]
        assert score.local_score(f"X{node}", parents) == pytest.approx(expected, abs=1e-8)


def test_explicit_hyperparameters_give_the_student_density():
    data = generate_correlated_frame(n=25)
    e, precision = np.array([1.0, 0.5, -0.3]), np.array([[2, 1, 0.5], [1, 3, 0.2], [0.5, 0.2, 4]])
    family = {"node": "c", "parents": ["b", "a"], "e": e.tolist(), "E": precision.tolist()}
    score = ds.Score(data, {"name": "conjugate", "families": [{**family, "s": 7, "n0": 5}]})
    design = np.column_stack([np.ones(25), data["b"], data["a"]])
    scale = 7 / 5 * (np.eye(25) + design @ np.linalg.solve(precision, design.T))
    expected = stats.multivariate_t(design @ e, scale, df=5).logpdf(data["c"])
    assert score.local_score("c", ["a", "b"]) == pytest.approx(expected, abs=1e-8)
    with pytest.raises(ds.InputError, match=r"'c' given 'a'.*no entry"):
        score.local_score("c", ["a"])


def test_bic_and_fractional_follow_their_formulas():
    data = generate_correlated_frame(n=40)
    design = np.column_stack([np.ones(40), data["a"], data["b"]])
    rss = np.linalg.lstsq(design, data["d"])[1][0]
    likelihood = -20 * (np.log(2 * np.pi * rss / 40) + 1)
    bic = ds.Score(data, {"name": "bic", "penalty": 2}).local_score("d", ["a", "b"])
    assert bic == pytest.approx(likelihood - 2 * np.log(40))
    expected = gammaln(41 / 2) - gammaln(3 / 2) - 2.5 * np.log(39) - 19 * np.log(np.pi * rss)
    assert ds.Score(data, "fractional").local_score("d", ["a", "b"]) == pytest.approx(expected)


@pytest.mark.parametrize("prior", GAUSSIAN_PRIORS)
@given(seed=st.integers(0, 999), scale=st.sampled_from([1e-6, 3.0, 1e5]))
def test_bayes_factors_ignore_units_origin_and_column_order(prior, seed, scale):
    data = generate_correlated_frame(seed=seed).round(3)
    transformed = data.assign(a=data["a"] * scale, d=data["d"] + 1e9).iloc[:, ::-1]
    gains = [
        score.local_score("d", ["a", "b"]) - score.local_score("d", ["b"])
        for score in (ds.Score(data, prior), ds.Score(transformed, prior))
    ]
    assert gains[0] == pytest.approx(gains[1], abs=1e-4)  # Adding 1e9 rounds the values at 1e-7.


@pytest.mark.parametrize("prior", GAUSSIAN_PRIORS)
def test_rows_and_their_summary_agree(prior):
    data = generate_correlated_frame()
    summary = ds.Summary(len(data), data.columns, data.corr(), data.mean(), data.std())
    graph = "a -> b -> d; a -> d; c -> d"
    assert ds.Score(summary, prior).score(graph) == pytest.approx(
        ds.Score(data, prior).score(graph)
    )


@pytest.mark.parametrize("prior", ["bge", "conjugate", "fractional", "bic"])
@given(seed=st.integers(0, 999))
def test_equivalent_graphs_get_equal_evidence(prior, seed):
    score = ds.Score(generate_correlated_frame(seed=seed), prior)
    assert score.score("a -> b -> c; a -> c -> d") == pytest.approx(
        score.score("d -> c -> b -> a; c -> a")
    )


def test_more_variables_than_rows_give_finite_scores():
    data = generate_correlated_frame(n=6, p=12)
    assert np.isfinite(ds.Score(data).local_score("a", list("bcdefghijkl")))
    assert np.isfinite(ds.Score(data, "bic").local_score("a", list("bcd")))
    assert ds.Score(data, "bic").local_score("a", list("bcde")) == -np.inf


def test_a_study_without_units_is_refused():
    study = {key: STUDY["study"][key] for key in ("n", "names", "correlation")}
    with pytest.raises(ds.InputError, match="needs means and sds"):
        ds.Score(load_reference_table("hypertension.csv"), {"name": "conjugate", "study": study})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "bge", "alpha_w": 5}, "alpha_w must be above 5.*got 5"),
        ({"name": "bge", "mean": [0, 1]}, "`mean` needs 4 values.*got 2"),
        ({"name": "bge", "mean": {"a": 0, "b": 0, "d": 0}}, "`mean` has no value for 'c'"),
        ({"name": "conjugate", "study": generate_correlated_frame(n=5)}, "more than 5 rows.*got 5"),
    ],
)
def test_invalid_options_name_the_parameter_and_value(options, message):
    with pytest.raises(ds.InputError, match=message):
        ds.Score(generate_correlated_frame(), options)
