"""Candidate graphs and their priors, independent of the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dagscore.errors import InputError
from dagscore.graphs.parsing import LabeledGraph
from dagscore.names import Name
from dagscore.priors.capabilities import SupportsResolve
from dagscore.priors.interface import Prior


@dataclass(frozen=True, eq=False)
class Candidates:
    """Graphs by name (None for all DAGs), the distinct priors, and each graph's prior index."""

    graphs: Mapping[Name, LabeledGraph] | None
    priors: tuple[Prior, ...]
    prior_indices: tuple[int, ...]

    @property
    def names(self) -> list[Name] | None:
        """The variables that any candidate names; None stands for all in the data."""
        if self.graphs is None:
            return None
        return list({str(name): name for g in self.graphs.values() for name in g.names}.values())

    @property
    def adapts_to_rows(self) -> bool:
        """Whether a prior, or its rule for outliers, is fixed from the first rows."""
        return any(map(_adapts_to_rows, self.priors))

    def replace_priors(self, priors: Sequence[Prior]) -> Candidates:
        """Replace each of the distinct priors by its resolution. Two may resolve to one."""
        return index_priors(self.graphs, [priors[i] for i in self.prior_indices])


def _adapts_to_rows(prior: Prior) -> bool:
    traits = prior.declared()
    is_independent = traits.fixed_in_advance or traits.resolves_on_types
    return traits.masks_outliers or (isinstance(prior, SupportsResolve) and not is_independent)


def index_priors(
    graphs: Mapping[Name, LabeledGraph] | None, by_graph: Sequence[Prior], is_resolved: bool = True
) -> Candidates:
    """Find the distinct priors, and check that their evidence is comparable."""
    priors: list[Prior] = []
    for prior in by_graph:
        priors += [] if prior in priors else [prior]
    for prior in priors if len(priors) > 1 else ():
        if not prior.declared().proper and (is_resolved or not isinstance(prior, SupportsResolve)):
            raise InputError(
                f"The prior {prior.name!r} is not a density of the data, so its scores are not "
                "comparable with another prior's. Use one prior, or only proper ones."
            )
    return Candidates(graphs, tuple(priors), tuple(map(priors.index, by_graph)))
