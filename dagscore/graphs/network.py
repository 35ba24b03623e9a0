"""Fitted networks for pgmpy. Import this module lazily: pgmpy loads slowly."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from pgmpy.factors.continuous import LinearGaussianCPD
from pgmpy.factors.discrete import TabularCPD
from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork

from dagscore.errors import InputError
from dagscore.graphs.dags import Dag, list_arcs, map_arcs_to_names
from dagscore.names import Floats, Name


class Network(LinearGaussianBayesianNetwork):  # type: ignore[misc]
    """pgmpy's network, accurate at any scale.

    pgmpy rounds covariances to 8 decimals, so that a column in small units becomes constant, and
    samples with a decomposition that loses precision when scales differ widely.
    """

    def to_joint_gaussian(self) -> tuple[Floats, Floats]:
        """Compute the means and the covariance, in networkx's topological order."""
        cpds = {cpd.variable: cpd for cpd in self.cpds}
        order: list[Name] = list(nx.topological_sort(self))
        indices = {name: index for index, name in enumerate(order)}
        means, loadings = np.zeros(len(indices)), np.zeros((len(indices), len(indices)))
        for name, index in indices.items():
            cpd = cpds[name]
            parents = [indices[parent] for parent in cpd.evidence]
            means[index] = cpd.beta[0] + cpd.beta[1:] @ means[parents]
            loadings[index] = cpd.beta[1:] @ loadings[parents]
            loadings[index, index] = cpd.std
        return means, loadings @ loadings.T

    def copy(self) -> Network:
        return self._copy_with_cpds([cpd.copy() for cpd in self.cpds])

    def predict_probability(self, data: pd.DataFrame) -> Any:
        """Refuse a column x for a node log(x), which pgmpy would ignore as unknown."""
        for node in set(self.nodes()) - set(data.columns):
            transformed = re.fullmatch(r"(?:log|rank_normal)\((.*)\)", str(node))
            if transformed and transformed[1] in set(map(str, data.columns)):
                raise InputError(
                    f"The network's variable is {node!r}, not {transformed[1]!r}. Transform the "
                    "column, and give it that name."
                )
        return super().predict_probability(data)

    def simulate(
        self,
        n_samples: int = 1000,
        do: Mapping[Name, float] | None = None,
        evidence: Mapping[Name, float] | None = None,
        virtual_intervention: Sequence[LinearGaussianCPD] | None = None,
        *args: Any,
        **options: Any,
    ) -> pd.DataFrame:
        """Run pgmpy's `simulate` in units near each variable's standard deviation."""
        # Powers of two, so that the values in `do` and `evidence` round-trip exactly.
        _, powers = np.frexp(np.sqrt(np.diag(self.to_joint_gaussian()[1])))
        units = dict(zip(nx.topological_sort(self), 2.0**powers, strict=True))

        def rescale_values(values: Mapping[Name, float] | None) -> dict[Name, float]:
            return {name: value / units.get(name, 1) for name, value in (values or {}).items()}

        def rescale_cpd(cpd: LinearGaussianCPD) -> LinearGaussianCPD:
            child_unit, *parent_units = (units.get(name, 1) for name in cpd.variables)
            beta = cpd.beta * [1, *parent_units] / child_unit
            return LinearGaussianCPD(cpd.variable, beta, cpd.std / child_unit, list(cpd.evidence))

        rows: pd.DataFrame = LinearGaussianBayesianNetwork.simulate(
            self._copy_with_cpds([rescale_cpd(cpd) for cpd in self.cpds]),
            n_samples,
            rescale_values(do),
            rescale_values(evidence),
            [rescale_cpd(cpd) for cpd in virtual_intervention or ()],
            *args,
            **options,
        )
        return rows * [units[name] for name in rows.columns]

    def _copy_with_cpds(self, cpds: Sequence[LinearGaussianCPD]) -> Network:
        network = Network()
        network.add_nodes_from(self.nodes())
        network.add_edges_from(self.edges())
        network.latents = self.latents
        network.add_cpds(*cpds)
        return network


def build_network(
    dag: Dag, names: Sequence[Name], coefficients: Sequence[Floats], error_sds: Sequence[float]
) -> Network:
    """Each node's `coefficients` are its intercept, then a slope for each parent."""
    network = Network()
    network.add_nodes_from(names)
    network.add_edges_from(map_arcs_to_names(list_arcs(dag), names))
    for name, parents, beta, sd in zip(names, dag, coefficients, error_sds, strict=True):
        network.add_cpds(LinearGaussianCPD(name, beta, sd, [names[parent] for parent in parents]))
    return network


def build_discrete_network(
    dag: Dag, names: Sequence[Name], levels: Sequence[Sequence[Hashable]], tables: Sequence[Floats]
) -> DiscreteBayesianNetwork:
    """Each table has a row for each level and a column for each parent configuration."""
    network = DiscreteBayesianNetwork()
    network.add_nodes_from(names)
    network.add_edges_from(map_arcs_to_names(list_arcs(dag), names))
    for node, (parents, table) in enumerate(zip(dag, tables, strict=True)):
        states = {names[index]: list(levels[index]) for index in (node, *parents)}
        evidence = [names[parent] for parent in parents]
        counts = [len(levels[parent]) for parent in parents]
        network.add_cpds(TabularCPD(names[node], len(table), table, evidence, counts, states))
    return network
