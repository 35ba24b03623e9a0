"""The margin that selection bias adds to a verdict."""

from dataclasses import replace

import numpy as np

import dagscore as ds
from cause_effect_pairs import simulate_pair


def test_a_verdict_needs_the_selection_bias_on_top_of_its_threshold():
    result = ds.compare(simulate_pair(lambda x, e: x + e), ["x -> y", "x; y"])
    margin = -np.diff(result.table.log_evidence)[0] - np.log(0.95 / 0.05)
    for selection_bias, expected in ((margin - 0.1, True), (margin + 0.1, False)):
        dataset = replace(result.scores.dataset, selection_bias=selection_bias)
        assert replace(result.scores, dataset=dataset).is_supported(0, 0.95) is expected
