"""The frequencies of edges among resamples, and the rule that keeps an arrow."""

import numpy as np
import pytest

from dagscore.diagnostics.stability import Stability
from dagscore.graphs.equivalence import PDAGEdges

FORWARD = PDAGEdges(frozenset({(1, 0)}), frozenset())
BACKWARD = PDAGEdges(frozenset({(0, 1)}), frozenset())
UNDIRECTED = PDAGEdges(frozenset(), frozenset({(0, 1)}))
EMPTY = PDAGEdges(frozenset(), frozenset())


@pytest.mark.parametrize(
    "counts, frequencies, expected",
    [
        ((8, 1, 1, 0, 0), (1, 0.8), FORWARD),
        ((7, 0, 3, 0, 0), (1, 0.7), UNDIRECTED),
        ((0, 10, 0, 0, 0), (1, 0), UNDIRECTED),
        ((5, 0, 0, 5, 0), (0.5, 1), FORWARD),
        ((4, 0, 0, 3, 3), (0.4, 1), UNDIRECTED),
        ((0, 0, 0, 0, 10), (0, 0), UNDIRECTED),
    ],
)
def test_an_arrow_needs_a_stable_edge_and_a_stable_direction(counts, frequencies, expected):
    graphs = zip([FORWARD, BACKWARD, UNDIRECTED, EMPTY, None], counts, strict=True)
    stability = Stability.from_graphs([g for g, count in graphs for _ in range(count)], 0.5)
    allowed = ~np.eye(2, dtype=bool)
    assert stability.compute_frequencies((1, 0)) == frequencies
    assert stability.keep_stable_arrows(FORWARD, allowed) == expected
    assert stability.keep_stable_arrows(UNDIRECTED, allowed) == UNDIRECTED
    allowed[0, 1] = False
    assert stability.keep_stable_arrows(FORWARD, allowed) == FORWARD
