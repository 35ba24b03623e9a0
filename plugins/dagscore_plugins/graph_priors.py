"""Priors on DAGs."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from dagscore.plugin import GraphPrior, GraphWeights, Name, NameIndex, hookimpl

Probability = Annotated[float, Field(gt=0, lt=1)]
Label = Annotated[str, Field(coerce_numbers_to_str=True)]


class Uniform(GraphPrior):
    """Every DAG is equally likely, which favours dense graphs: there are more of them."""

    name = "uniform"

    def weights(self, names: tuple[Name, ...]) -> GraphWeights:
        return GraphWeights(np.zeros(len(names)))


class Fair(GraphPrior):
    """Each number of parents gets equal weight, shared among the sets of that size."""

    name = "fair"
    citations = (
        "Friedman and Koller (2003). Being Bayesian about network structure. Machine Learning 50.",
    )

    def weights(self, names: tuple[Name, ...]) -> GraphWeights:
        p = len(names)
        log_set_counts = [
            math.lgamma(p) - math.lgamma(k + 1) - math.lgamma(p - k) for k in range(p)
        ]
        return GraphWeights(-np.array(log_set_counts))


class Multiplicity(GraphPrior):
    """Like fair for few parents, but every further parent lowers the weight."""

    name = "multiplicity"

    def weights(self, names: tuple[Name, ...]) -> GraphWeights:
        # The k-th parent has the odds k / (p − 1 + k). Under `fair` they are k / (p − k), which
        # exceeds 1 past p / 2 parents, so with few rows a family that large gains all the others.
        p = len(names)
        counts = np.arange(1, p)
        return GraphWeights(np.append(0.0, np.log(counts / (p - 1 + counts)).cumsum()))


class PerEdge(GraphPrior):
    """Each edge has an independent probability, conditioned on acyclicity."""

    name = "edges"

    probability: Probability = 0.5
    """The probability of each edge that `edges` does not list."""
    edges: tuple[tuple[Label, Label, Probability], ...] = ()
    """Entries [parent, child, probability]. For 0 or 1, forbid or require the edge."""

    def weights(self, names: tuple[Name, ...]) -> GraphWeights:
        name_index = NameIndex(names)
        probabilities = np.full((len(names), len(names)), self.probability)
        for parent, child, probability in self.edges:
            probabilities[name_index[parent], name_index[child]] = probability
        return GraphWeights(np.zeros(len(names)), np.log(probabilities / (1 - probabilities)))


@hookimpl
def dagscore_graph_priors() -> list[type[GraphPrior]]:
    return [Uniform, Fair, Multiplicity, PerEdge]
