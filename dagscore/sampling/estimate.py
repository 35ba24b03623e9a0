"""The budget and the result types that exact summation and MCMC share."""

from dataclasses import dataclass
from typing import NamedTuple

from pydantic import Field, PositiveFloat

from dagscore.config import Config, Count
from dagscore.graphs.dags import Dag
from dagscore.names import Floats

NO_DAG_MESSAGE = (
    "Every DAG that the knowledge allows has zero probability under the prior or the graph "
    "prior. Require fewer edges, or choose another prior."
)


class SamplingBudget(Config):
    """The limits on sampling. `posterior` documents the fields."""

    draws: Count | None = None
    seconds: PositiveFloat | None = None
    target_error: float = Field(0.004, ge=0)


class ChainDiagnostics(NamedTuple):
    """Convergence diagnostics. Matrices are indexed [parent, child].

    The last field describes a failure to converge, and is empty if the chains converged.
    """

    chains: int
    steps: int
    se: Floats
    adjacency_se: Floats
    rhat: Floats
    ess: Floats
    convergence_warning: str


@dataclass(frozen=True, eq=False)
class PosteriorEstimate:
    """Edge probabilities, as [parent, child], and graphs drawn from the posterior.

    Attributes
    ----------
    draws
        Independent draws, or the thinned chains concatenated.
    ancestors, log_total
        Exact summation only: directed path probabilities, and the log normalizing constant.
    """

    edges: Floats
    draws: tuple[Dag, ...]
    ancestors: Floats | None = None
    log_total: float | None = None
    mixing: ChainDiagnostics | None = None

    @property
    def convergence_warning(self) -> str:
        """Why the chains have not converged; empty if they have, or if there are none."""
        return self.mixing.convergence_warning if self.mixing else ""
