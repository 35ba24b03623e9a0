import math
from collections import Counter
from dataclasses import replace

import pytest

import dagscore as ds
from dagscore.graphs.dags import list_arcs
from dagscore.screening import refinement
from dagscore.screening.tuning import TUNING
from surrogate_priors import (
    CALL_COUNTS,
    LaplacePrior,
    SurrogatePrior,
    SurrogateScorer,
    simulate_frame,
)


@pytest.mark.parametrize("method", [ds.learn, ds.posterior])
def test_an_edge_that_only_the_surrogate_supports_is_removed(method, monkeypatch):
    def overestimate_score(self, node, parents):
        exact = LaplacePrior().log_evidence(self.sample, node, parents)
        return exact + 60 * (self.sample.names[node] == "e" and len(parents) > 0)

    monkeypatch.setattr(SurrogateScorer, "score_surrogate", overestimate_score)
    data = ds.simulate("a -> b -> c -> d; e", n=300, errors="heavy-tailed", weights=1)
    graph = method(data, SurrogatePrior(noise=0.01)).graph
    assert graph.degree("e") == 0


def test_few_families_are_estimated_and_none_twice():
    CALL_COUNTS.clear()
    result = ds.learn(simulate_frame(8), SurrogatePrior())
    assert max(CALL_COUNTS.values()) == 1
    assert len(CALL_COUNTS) < 8 * 2**7 / 8
    assert result.se == pytest.approx(0.2 * math.sqrt(8))


def test_knowledge_and_max_parents_are_respected():
    data = simulate_frame(6, degree=3)
    a, b, c, *_ = data.columns
    knowledge = {"required": [(a, b)], "forbidden": [(c, name) for name in data if name != c]}
    result = ds.learn(data, SurrogatePrior(distortion=3), knowledge=knowledge, max_parents=2)
    assert result.problem.constraints.find_violation(result.parents, result.names) is None
    assert (a, b) in result.graph.directed_edges


@pytest.mark.parametrize("p", [4, 6])
def test_a_family_that_only_the_full_prior_rules_out_is_excluded(p):
    data = simulate_frame(p, degree=3)
    arcs = list_arcs(ds.learn(data, SurrogatePrior()).parents)
    [(hub, _)] = Counter(parent for parent, _ in arcs).most_common(1)
    result = ds.learn(data, SurrogatePrior(forbidden_parent=hub))
    assert math.isfinite(result.log_score)
    assert not any(hub in parents for parents in result.parents)


def test_an_exhausted_budget_is_reported_and_the_best_dag_is_still_estimated(monkeypatch):
    budgets = (
        "coarse_estimates_per_variable",
        "full_estimates_per_variable",
        "min_estimate_budget",
    )
    monkeypatch.setattr(refinement, "TUNING", replace(TUNING, **dict.fromkeys(budgets, 1)))
    data = simulate_frame(6, n=40)
    result = ds.learn(data, SurrogatePrior(distortion=3))
    assert any("budget was exhausted" in note for note in result.notes)
    assert result.log_evidence == pytest.approx(ds.Score(data, SurrogatePrior()).score(result.dag))


@pytest.mark.parametrize("method", [ds.learn, ds.posterior])
def test_one_variable_has_no_edges(method):
    assert method(simulate_frame(3).iloc[:, :1], SurrogatePrior()).pdag_edges == (
        frozenset(),
        frozenset(),
    )
