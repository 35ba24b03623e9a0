import dataclasses
import inspect
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from pgmpy.base import DAG

import dagscore as ds
from common import (
    GAUSSIAN_PRIORS,
    generate_correlated_frame,
    load_reference_json,
    load_reference_table,
)
from dagscore.plugin import Evidence, Prior, Traits
from dagscore_plugins.bge import BGe

NESTED = {"null": "a -> b -> c", "direct": "a -> b -> c; a -> c"}


def test_the_papers_comparison_tests_only_the_disputed_edge():
    reference = load_reference_json("conjugate_moment.json")
    graphs = {"null": "age -> weight -> pressure", "direct": "age -> weight -> pressure <- age"}
    prior = {"name": "moment", "base": {"name": "conjugate", "study": reference["study"]}}
    result = ds.compare(load_reference_table("hypertension.csv"), graphs, prior)
    age, weight, chain, _, tested = (case["log_evidence"] for case in reference["families"][:5])
    expected = [age + weight + chain, age + weight + tested]
    assert result.table["log_evidence"].tolist() == pytest.approx(expected, abs=1e-8)
    assert result.table["probability"]["null"] == pytest.approx(1 / (1 + np.exp(tested - chain)))
    assert result.by_variable["log_bayes_factor"].to_dict() == pytest.approx(
        {"pressure": chain - tested}
    )


def test_all_graphs_give_the_reference_edge_probabilities():
    result = ds.compare(load_reference_table("five.csv"), "all", "bge")
    reference = load_reference_json("five_exact.json")["bge"]
    probabilities = result.table["probability"]
    assert len(probabilities) == reference["dags"]
    assert result.table["log_evidence"].max() == pytest.approx(reference["best_log_evidence"])
    assert probabilities[probabilities.index.str.contains("X1 -> X2")].sum() == pytest.approx(
        reference["edge_probability"]["X1"]["X2"], abs=1e-8
    )


def test_every_form_of_a_graph_is_the_same_graph():
    edges = [("a", "b"), ("b", "c")]
    forms = {"text": "c <- b <- a", "list": edges, "pgmpy": DAG(edges), "lines": ["a->b", "b->c"]}
    result = ds.compare(generate_correlated_frame(), forms)
    assert result.table["log_evidence"].nunique() == 1
    assert all(set(graph.edges) == set(edges) for graph in result.graphs.values())


def test_only_named_columns_are_used_and_a_left_out_variable_is_isolated():
    data = generate_correlated_frame().assign(d=np.inf, note="text")
    result = ds.compare(data, {"one": "a -> b", "two": "a -> b -> c"})
    assert set(result.graphs["one"].nodes) == {"a", "b", "c"}
    expected = ds.Score(data[["a", "b", "c"]]).score("a -> b")
    assert result.table["log_evidence"]["one"] == pytest.approx(expected)


@pytest.mark.parametrize("odds", [{"direct": 4}, [1, 4], 0.25])
def test_prior_odds_multiply_the_bayes_factor(odds):
    data = ds.simulate("a -> b -> c", n=50)
    probabilities = ds.compare(data, NESTED, prior_odds=odds).table["probability"]
    factor = ds.compare(data, NESTED).log_bayes_factor("direct", "null").log
    assert probabilities["direct"] / probabilities["null"] == pytest.approx(4 * np.exp(factor))


@pytest.mark.parametrize("prior", GAUSSIAN_PRIORS)
def test_equivalent_candidates_are_indistinguishable(prior):
    result = ds.compare(
        generate_correlated_frame(n=5000), ["a -> b -> c; a -> c", "c -> b -> a; c -> a"], prior
    )
    assert result.verdict.startswith("Cannot tell")
    assert result.supported == ()
    assert "Markov equivalent" in result.notes[-1]


def test_equivalents_are_pooled_variantst_a_distinguishable_candidate():
    data = ds.simulate("a -> b -> c", n=500, weights=1)
    result = ds.compare(data, {"chain": "a->b->c", "fork": "a<-b->c", "collider": "a->b<-c"})
    assert result.supported == ("chain", "fork")
    assert "'chain' or its equivalent 'fork'" in result.verdict


def test_equivalents_are_pooled_under_any_score_equivalent_prior():
    class Equivalent(Prior):
        name = "equivalent"
        traits = Traits(needs_rows=False, score_equivalent=True)

        def bind(self, sample):
            return BGe().bind(sample)

    data = ds.simulate("a -> b -> c", n=500, weights=1)
    graphs = {"chain": "a->b->c", "fork": "a<-b->c", "collider": "a->b<-c"}
    assert ds.compare(data, graphs, Equivalent()).supported == ("chain", "fork")
    assert ds.monitor(data, graphs, Equivalent()).decision == "chain"


def test_signature_and_docstring_list_the_config_fields():
    assert inspect.signature(ds.compare).parameters["threshold"].default == 0.95
    assert "counts as support" in ds.compare.__doc__
    with pytest.raises(ds.InputError, match="Did you mean 'threshold'"):
        ds.compare(generate_correlated_frame(), NESTED, treshold=0.9)


def test_sensitivity_is_compare_under_each_variant():
    data = ds.simulate("a -> b -> c", n=200)
    table = ds.compare(data, NESTED, "moment").sensitivity["probability"]
    variants = {"h = 2": {"h": 2}, "wider slopes": {"base": {"name": "linear", "strength": 0.25}}}
    for label, options in variants.items():
        variant = ds.compare(data, NESTED, {"name": "moment", **options})
        assert table[label] == pytest.approx(variant.table["probability"]["null"])
    assert table["narrower slopes"] < table["as given"] < table["wider slopes"]
    assert ds.compare(data, NESTED, "bic").sensitivity is None


def test_candidates_carry_their_own_priors_if_those_are_proper():
    data, wide = generate_correlated_frame(), {"name": "bge", "strength": 0.01}
    result = ds.compare(data, {"usual": "a -> b", "wide": {"graph": "a -> b", "prior": wide}})
    expected = ds.Score(data[["a", "b"]], wide).score("a -> b")
    assert result.table["log_evidence"]["wide"] == pytest.approx(expected)
    with pytest.raises(ds.InputError, match="'bic' is not a density"):
        ds.compare(data, {"usual": "a -> b", "other": {"graph": "a -> b", "prior": "bic"}})


def test_shared_families_add_no_error_and_noise_withholds_support():
    class Noisy(Prior):
        name = "noisy"

        def log_evidence(self, sample, node, parents):
            return Evidence(3.5 * len(parents), 1.0)

    result = ds.compare(generate_correlated_frame(), NESTED, Noisy())
    assert result.table["se"].tolist() == pytest.approx([3**0.5] * 2)
    assert result.log_bayes_factor("direct", "null") == pytest.approx((3.5, 2**0.5))
    assert result.table["probability"]["direct"] > 0.95
    assert result.supported == ()


@given(st.permutations("abcd"), st.sampled_from(GAUSSIAN_PRIORS))
def test_column_order_changes_nothing(order, prior):
    data = generate_correlated_frame()
    assert ds.compare(data[list(order)], NESTED, prior).table.equals(
        ds.compare(data, NESTED, prior).table
    )


@pytest.mark.parametrize(
    ("graphs", "options", "message"),
    [
        (["a -> b -> a", "a"], {}, "cycle: . -> . -> ."),
        (["a -> bb", "a"], {}, "no variable 'bb'.*Did you mean 'b'"),
        (["a -> b"], {}, "at least two"),
        ("a -> b", {}, "at least two"),
        (["a -> b", "a->b"], {}, "more than once"),
        (["a -- b", "a"], {}, "not a directed edge"),
        (["a, b -> c", "a"], {}, "ambiguous"),
        (NESTED, {"prior_odds": {"nul": 2}}, "Did you mean 'null'"),
        (NESTED, {"prior_odds": [1, -1]}, "prior_odds.*greater than 0"),
        (NESTED, {"prior": "bgee"}, "Did you mean 'bge'"),
        (NESTED, {"prior": {"name": "moment", "hh": 2}}, "Did you mean 'h'"),
        (NESTED, {"knowledge": {"forbidden": "a -> c"}}, "'direct' has the edge a -> c"),
        (NESTED, {"threshold": 95}, "threshold.*less than 1"),
        (NESTED, {"seed": -1}, "seed"),
        (NESTED, {"min_effect": 1}, "min_effect.*less than 1"),
    ],
)
def test_invalid_arguments_are_named(graphs, options, message):
    with pytest.raises(ds.InputError, match=message):
        ds.compare(generate_correlated_frame(), graphs, **options)


def test_too_many_graphs_are_refused_naming_the_method_that_fits():
    with pytest.raises(ds.InputError, match=r"3,781,503 DAGs.*posterior"):
        ds.compare(generate_correlated_frame(p=6), "all")


def test_special_names_stay_text_everywhere():
    names = ["<script>", r"$\x$", "IL-6 p44/42", 0]
    data = generate_correlated_frame().set_axis(names, axis=1)
    result = ds.compare(data, {"<b>": [names[:2], names[2:]], r"$\y$": "IL-6 p44/42 -> 0"})
    assert set(result.graphs["<b>"].nodes) == set(names)
    assert "<script>" not in result._repr_html_()
    assert "<b>" not in result._repr_html_()
    assert json.loads(json.dumps(result.to_dict()))["variables"] == names
    for which in result.plots():
        result.plot(which).canvas.draw()
    pyplot.close("all")
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.threshold = 0.5


def build_chain_summary(n, partial_correlation):
    direct = 0.25 + 0.75 * partial_correlation
    return ds.Summary(n, ["a", "b", "c"], [[1], [0.5, 1], [direct, 0.5, 1]])


@pytest.mark.parametrize("prior", ["bge", "moment"])
def test_a_null_is_not_confirmed_while_min_effect_remains_possible(prior):
    result = ds.compare(build_chain_summary(123, 0.04), NESTED, prior, prior_odds={"null": 50})
    assert result.table["probability"]["null"] > 0.95
    assert result.supported == ()
    assert result.verdict.startswith("Cannot tell")
    assert f"About {result.required_n:,} rows" in result.verdict
    (edge,) = result.disputed_edges.itertuples()
    assert (edge.parent, edge.child, edge.given) == ("a", "c", "b")
    assert edge.low < edge.estimate == pytest.approx(0.04)
    assert 0.1 < edge.high < edge.ruled_out_above
    assert "ruled_out_above" in str(result)


@pytest.mark.parametrize(
    ("n", "min_effect", "expected"),
    [(300, None, ()), (700, None, ("null",)), (300, 0, ("null",)), (300, 0.2, ("null",))],
)
def test_min_effect_sets_the_rows_that_confirm_a_null(n, min_effect, expected):
    result = ds.compare(build_chain_summary(n, 0), NESTED, "bge", min_effect=min_effect)
    assert result.supported == expected
    assert (result.required_n is None) == bool(expected)


def test_a_prior_from_a_study_has_no_min_effect_unless_given():
    data = ds.simulate("a -> b -> c", n=600)
    prior = {"name": "moment", "base": {"name": "conjugate", "study": data[300:]}}
    options = {"prior": prior, "prior_odds": {"null": 1000}}
    assert ds.compare(data[:300], NESTED, **options).supported == ("null",)
    assert ds.compare(data[:300], NESTED, min_effect=0.1, **options).supported == ()


def test_the_scale_curve_is_compare_under_each_scaled_prior():
    data = ds.simulate("a -> b -> c", n=200)
    result = ds.compare(data, NESTED, "bge")
    wider = ds.compare(data, NESTED, {"name": "bge", "strength": 1 / 16})
    assert result.scale_sensitivity[4] == pytest.approx(
        wider.log_bayes_factor("null", "direct").log
    )
    assert "prior_scale" in result.plots()
    assert "prior_scale" not in ds.compare(data, NESTED, "bic").plots()
