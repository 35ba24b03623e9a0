"""The orientation rule among the candidates of `compare` and `monitor`."""

import math

from dagscore.diagnostics.orientation import (
    TUNING,
    ArcDecision,
    Hypothesis,
    OrientationRule,
    find_closest_reversals,
)
from dagscore.graphs.equivalence import compute_class_key
from dagscore.priors.interface import Evidence
from dagscore.scoring.candidate_set import CandidateScores
from dagscore.scoring.local_score import LocalScore
from dagscore.scoring.target_error import set_target_error


def find_unoriented_arc(
    scores: CandidateScores, candidate: int, threshold: float, seed: int
) -> ArcDecision | None:
    """Find an arc of `candidate` that fails the rule against a Markov-equivalent competitor.

    Return None too if the probability of `candidate` does not pass `threshold`.
    """
    candidates, dataset, index = scores.candidates, scores.dataset, scores.candidates.family_index
    prior_indices = [index.families[family][0] for family in index.indices[:, 0]]
    is_orientable = candidates.priors[prior_indices[candidate]].declared().is_orientable
    if not (is_orientable and threshold > 0 and scores.passes_threshold(candidate, threshold)):
        return None
    local_scores = [
        set_target_error(LocalScore(dataset, prior, seed), TUNING.fit_target_error)
        for prior in candidates.priors
    ]
    hypotheses = [
        Hypothesis(dag, local_scores[prior])
        for dag, prior in zip(candidates.dags, prior_indices, strict=True)
    ]
    keys = [compute_class_key(dag, lambda *arc: dataset.identified[arc]) for dag in candidates.dags]
    rule, alternatives = OrientationRule(math.log(threshold / (1 - threshold))), []
    for other, hypothesis in enumerate(hypotheses):
        log_odds = float(candidates.log_odds[candidate] - candidates.log_odds[other])
        # Prior odds that pass the threshold by themselves are knowledge of the direction.
        if keys[other] == keys[candidate] and log_odds <= max(rule.threshold, 0.0):
            log, se = scores.evidence.compute_log_bayes_factor(candidate, other)
            alternatives.append((hypothesis, Evidence(log + log_odds, se)))
    best = hypotheses[candidate]
    reversals = find_closest_reversals(best.dag, alternatives)
    decisions = (rule.decide_arc(arc, best, *reversal) for arc, reversal in reversals.items())
    return next((decision for decision in decisions if decision.reason_codes), None)
