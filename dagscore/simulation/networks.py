"""Models from fitted pgmpy networks and BIF files."""

from dataclasses import dataclass
from os import PathLike
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator, ValidationInfo, WithJsonSchema

from dagscore.errors import InputError
from dagscore.graphs.parsing import LabeledGraph, is_graph_path, parse_graph
from dagscore.io.lookup import read_text, resolve_path
from dagscore.names import Name, NameIndex
from dagscore.simulation.distributions import Mixture
from dagscore.simulation.mechanisms import Levels, Mechanism, TableMechanism, Term

PROBABILITY_TOLERANCE = 0.011
"""Published tables are rounded, so their columns need not sum to exactly 1."""


@dataclass(frozen=True, kw_only=True)
class NetworkGraph(LabeledGraph):
    """A network's graph with its CPDs. pgmpy's `check_model` accepts invalid ones."""

    cpds: dict[Name, Any]

    @property
    def is_discrete(self) -> bool:
        return not any(hasattr(cpd, "beta") for cpd in self.cpds.values())

    def build_linear_mechanisms(self, errors: Mixture) -> tuple[Mechanism, ...]:
        name_index, mechanisms = NameIndex(self.names, "the network"), []
        for name, parents in self._get_parent_sets().items():
            cpd: Any = self.cpds.get(name)
            if (
                not hasattr(cpd, "beta")
                or set(cpd.evidence) != parents
                or len(cpd.beta) != len(cpd.evidence) + 1
                or not cpd.std > 0
            ):
                raise InputError(
                    f"In the network, {str(name)!r} needs a CPD with an intercept, one coefficient "
                    "for each parent, and a std above 0."
                )
            indices = (name_index[parent] for parent in cpd.evidence)
            terms = tuple(map(Term, indices, map(float, cpd.beta[1:]), strict=False))
            mechanisms.append(Mechanism(float(cpd.beta[0]), terms, errors, cpd.std / errors.sd))
        return tuple(mechanisms)

    def build_table_mechanisms(self) -> tuple[TableMechanism, ...]:
        name_index, mechanisms = NameIndex(self.names, "the network"), []
        for name, parents in self._get_parent_sets().items():
            cpd: Any = self.cpds.get(name)
            if not hasattr(cpd, "state_names") or set(cpd.variables[1:]) != parents:
                raise InputError(
                    f"In the network, {str(name)!r} needs a TabularCPD whose evidence is its "
                    "parents."
                )
        for name in self.names:
            cpd = self.cpds[name]
            table = np.moveaxis(np.asarray(cpd.values, np.float64), 0, -1)
            if not ((table >= 0).all() and (abs(table.sum(-1) - 1) < PROBABILITY_TOLERANCE).all()):
                raise InputError(
                    f"In the network, each column of the CPD of {str(name)!r} must be "
                    "non-negative and sum to 1."
                )
            for axis, parent in enumerate(cpd.variables[1:]):
                states, listed = self.cpds[parent].state_names[parent], cpd.state_names[parent]
                if set(states) != set(listed):
                    raise InputError(
                        f"In the network, {str(parent)!r} has the states {states!r:.80}, but the "
                        f"CPD of {str(name)!r} lists {listed!r:.80}."
                    )
                table = table.take([listed.index(state) for state in states], axis)
            levels = Levels(tuple(cpd.state_names[name]), np.arange(float(table.shape[-1])))
            indices = tuple(name_index[parent] for parent in cpd.variables[1:])
            mechanisms.append(TableMechanism(indices, table, levels))
        return tuple(mechanisms)

    def _get_parent_sets(self) -> dict[Name, set[Name]]:
        parents: dict[Name, set[Name]] = {name: set() for name in self.names}
        for parent, child in self.edges:
            parents[child].add(parent)
        return parents


def _read_bif(path: str | PathLike[str], info: ValidationInfo) -> Any:
    from pgmpy.readwrite import BIFReader

    text = read_text(resolve_path(path, info.context))
    try:
        network = BIFReader(string=text).get_model()
    except Exception as error:  # pgmpy raises many exception types on malformed input.
        raise InputError(f"{str(path)!r} is not a valid BIF file: {error!r:.200}.") from None
    if not network.cpds:
        raise InputError(f"The BIF file {str(path)!r} has no probability table.")
    return network


def _parse_graph_or_network(value: Any, info: ValidationInfo) -> LabeledGraph:
    if is_graph_path(value, info.context) and str(value).lower().endswith(".bif"):
        value = _read_bif(value, info)
    if not getattr(value, "cpds", None) or isinstance(value, NetworkGraph):
        return parse_graph(value, info.context)
    cpds = {cpd.variable: cpd for cpd in value.cpds}
    return NetworkGraph(tuple(value.nodes()), tuple(value.edges()), cpds=cpds)


GraphOrNetwork = Annotated[
    LabeledGraph,
    PlainValidator(_parse_graph_or_network),
    PlainSerializer(str),
    WithJsonSchema({"type": ["string", "array"]}),
]
"""A DAG in any form that `read_graph` accepts, a pgmpy network with CPDs, or a BIF file."""
