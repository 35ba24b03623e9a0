"""How often resamples repeat each edge of a graph, and the rule that keeps an arrow."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from dagscore.errors import format_count
from dagscore.graphs.dags import Arc
from dagscore.graphs.equivalence import PDAGEdges
from dagscore.names import Bools

MIN_STABILITY = 0.5
MIN_DIRECTION_STABILITY = 0.8
"""An arrow needs both. benchmarks/stability.py measures the arrows that they keep."""


@dataclass(frozen=True, eq=False)
class Stability:
    """The edges of the graphs that were learned on resamples.

    Attributes
    ----------
    resample_count, failure_count
        All resamples, and those that could not be scored, which count as having no edge.
    row_fraction
        The fraction of the data in each resample.
    arrow_counts, link_counts
        The number of resamples with each directed edge, and with each undirected one.
    """

    resample_count: int
    failure_count: int
    row_fraction: float
    arrow_counts: Counter[Arc]
    link_counts: Counter[Arc]

    @classmethod
    def from_graphs(cls, graphs: Sequence[PDAGEdges | None], row_fraction: float) -> Self:
        """Count the edges of `graphs`, in which None is a failure."""
        arrows, links = Counter[Arc](), Counter[Arc]()
        for graph in filter(None, graphs):
            arrows.update(graph.arrows)
            links.update(graph.links)
        return cls(len(graphs), graphs.count(None), row_fraction, arrows, links)

    def compute_frequencies(self, arc: Arc) -> tuple[float, float]:
        """Return the fraction of resamples that join the pair, and of those that direct `arc`."""
        directed = self.arrow_counts[arc]
        joined = directed + self.arrow_counts[arc[::-1]] + self.link_counts[min(arc), max(arc)]
        return joined / self.resample_count, directed / max(joined, 1)

    def keep_stable_arrows(self, cpdag: PDAGEdges, allowed: Bools) -> PDAGEdges:
        """Make each unstable arrow of `cpdag` undirected, unless its reverse is not `allowed`."""

        def is_stable(arc: Arc) -> bool:
            stability, direction_stability = self.compute_frequencies(arc)
            return stability >= MIN_STABILITY and direction_stability >= MIN_DIRECTION_STABILITY

        unstable = {arc for arc in cpdag.arrows if allowed[arc[::-1]] and not is_stable(arc)}
        links = cpdag.links | {(min(arc), max(arc)) for arc in unstable}
        return PDAGEdges(cpdag.arrows - unstable, links)

    def describe_resamples(self) -> str:
        """Return the sentences on the resamples for a result's `basis`."""
        resamples = format_count(self.resample_count, "resample")
        size = "half" if self.row_fraction == 0.5 else f"{self.row_fraction:.0%}"
        text = f"Stability is over {resamples} of {size} of the data."
        if self.failure_count:
            text += f" {self.failure_count:,} could not be scored, and count as having no edge."
        return text
