"""The parameters that `learn` and `posterior` share: the set of DAGs and the prior on it."""

from pydantic import Field, NonNegativeInt, PositiveFloat

from dagscore.data.dataset import Data
from dagscore.errors import locate_errors
from dagscore.methods.base import MethodConfig
from dagscore.priors.options import AnyGraphPrior, AnyKnowledge
from dagscore.priors.registry import resolve_graph_prior
from dagscore.scoring.problem import Problem, build_problem


class GraphSpaceConfig(MethodConfig):
    graph_prior: AnyGraphPrior = Field(default_factory=lambda: resolve_graph_prior(None))
    """A graph prior's name, or a mapping with its `name` and options."""
    knowledge: AnyKnowledge = None
    """Required edges, forbidden edges and tiers."""
    max_parents: NonNegativeInt | None = None
    """The maximum number of parents of any variable. By default there is no limit."""
    seconds: PositiveFloat | None = None
    """A time limit for order search or MCMC. With it, results depend on the machine's speed."""

    def build_problem(self, data: Data) -> Problem:
        return build_problem(
            data,
            self.prior,
            graph_prior=self.graph_prior,
            knowledge=self.knowledge,
            max_parents=self.max_parents,
            seed=self.seed,
        )

    def validate_inputs(self, data: Data) -> None:
        self.validate_priors(data, None)
        with locate_errors("graph_prior"):
            build_problem(data, self.prior, graph_prior=self.graph_prior)
        with locate_errors("knowledge"):
            problem = self.build_problem(data)
        with locate_errors("method"):
            self.check_size(problem)

    def check_size(self, problem: Problem) -> None:
        """Raise `InputError` if `problem` is too large for `method`."""
        raise NotImplementedError
