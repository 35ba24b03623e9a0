import pickle

import pytest

import dagscore as ds
from dagscore.scoring.problem import build_problem
from dagscore.screening.surrogate import Fidelity, SurrogateScoreCache, UpperBoundScore
from surrogate_priors import (
    LaplacePrior,
    NoisyPrior,
    SurrogatePrior,
    SurrogateScorer,
    simulate_frame,
)


def test_wrappers_keep_the_priors_traits_and_return_refined_values():
    class DeterministicPrior(SurrogatePrior):
        traits = LaplacePrior.traits
        noise: float = 0.0

    score = build_problem(simulate_frame(3), DeterministicPrior(offset=30)).local_score
    cache, family = SurrogateScoreCache(score), (0, (1,))
    upper_bound = UpperBoundScore(cache)
    assert cache.traits == cache.surrogate.traits == upper_bound.traits == score.traits
    assert cache.is_estimated and not (score.is_estimated or cache.surrogate.is_estimated)
    assert upper_bound.evidence(*family).log == sum(cache.evidence(*family))
    cache.refine_families([family], 1)
    assert cache.get_fidelity(family) == Fidelity.FULL
    assert upper_bound.evidence(*family) == cache.evidence(*family) == score.evidence(*family)


@pytest.mark.parametrize("prior", [SurrogatePrior(), NoisyPrior()])
def test_final_evidence_equals_that_of_score(prior):
    data = simulate_frame(5)
    result = ds.learn(data, prior, seed=7)
    assert result.log_evidence == pytest.approx(ds.Score(data, prior, seed=7).score(result.dag))


def test_an_error_in_the_approximation_names_the_prior(monkeypatch):
    monkeypatch.setattr(SurrogateScorer, "approximation", lambda self: 1 / 0)
    with pytest.raises(ds.InputError, match=r"'laplace' failed while building its approximation"):
        ds.learn(simulate_frame(3), SurrogatePrior())


@pytest.mark.parametrize("method", [ds.learn, ds.posterior])
def test_screened_results_can_be_pickled(method):
    result = method(simulate_frame(4), SurrogatePrior())
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()
