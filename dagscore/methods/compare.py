"""The posterior probabilities of candidate graphs."""

from typing import Any

from pydantic import Field

from dagscore.data.dataset import Data, as_source
from dagscore.methods.base import document_options
from dagscore.methods.candidates import MIN_EFFECT_TEXT, CandidatesConfig, SequentialComparison
from dagscore.priors.registry import PriorSpec
from dagscore.results.comparison import Comparison


class CompareConfig(CandidatesConfig):
    command_help = (
        "Write each graph in quotes, optionally with a name, or write all for every DAG:\n\n\b\n"
        '  dagscore compare data.csv "null = a -> b -> c" "direct = a -> b -> c; a -> c"'
    )
    method_text = (
        "Each graph's marginal likelihood is the product over its variables of the marginal "
        "likelihood of that variable given its parents. Bayes factors are their ratios, and "
        "posterior probabilities follow from the prior odds. Graphs that the data cannot "
        "distinguish under the prior are pooled in the verdict. " + MIN_EFFECT_TEXT
    )

    threshold: float = Field(0.95, ge=0.5, lt=1)
    """The posterior probability that counts as support."""

    def run_analysis(self, data: Data, threads: int | None) -> Comparison:
        candidates, source = self.build_candidates(), as_source(data)
        comparison = SequentialComparison(self, candidates, [source], threads)
        comparison.add_batch(source)
        return comparison.build_result(comparison.score_candidates(), self.threshold)


@document_options(CompareConfig)
def compare(
    data: Data, graphs: Any, prior: PriorSpec = None, *, threads: int | None = None, **options: Any
) -> Comparison:
    """Compute the evidence and the posterior probability of each candidate graph.

    Only the variables that some candidate names are used. "all" stands for every DAG that the
    knowledge allows. A non-local prior tests the edges that are not in every candidate.

    Parameters
    ----------
    data
        A DataFrame, a `Summary`, the result of `read`, or a file's path.
    {options}
    """
    config = CompareConfig.from_arguments(graphs=graphs, prior=prior, **options)
    return config.run_analysis(data, threads)
