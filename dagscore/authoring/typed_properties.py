"""The conformance checks of levels, missing values, weights and embeddings."""

import numpy as np

from dagscore.authoring.problem import CheckFailure, CheckProblem, NotApplicable
from dagscore.data.table import read
from dagscore.priors.capabilities import SupportsEmbedding

MAX_SPURIOUS_GAIN = 10.0
"""An independent parent gains this many log units with probability at most e⁻¹⁰."""


def check_level_order(problem: CheckProblem) -> str:
    columns = {name: problem.rows[name].cat for name in map(str, problem.categorical_names)}
    rotated = {
        name: column.reorder_categories(np.roll(column.categories, 1))
        for name, column in columns.items()
        if not column.ordered
    }
    if not rotated:
        raise NotApplicable("It takes no nominal or binary variable.")
    score = problem.bind_to_data(problem.rows.assign(**rotated))
    for family in problem.nested_families if score.traits.monte_carlo else problem.all_families:
        problem.assert_evidence(family, score.evidence(*family), "with the levels reordered")
    return "The order of unordered levels changes nothing."


def check_missing_values(problem: CheckProblem) -> str:
    if not (problem.local_score.traits.accepts_missing and problem.is_simulated):
        raise NotApplicable("It does not declare accepts_missing, or `data` was given.")
    rows = problem.rows.copy()
    rows.iloc[::2, 1] = np.nan
    score = problem.bind_to_data(rows)
    score.score_families(problem.nested_families, threads=1)
    if (gain := score.evidence(0, (1,)).log - score.evidence(0, ()).log) > MAX_SPURIOUS_GAIN:
        raise CheckFailure(
            f"{score.format_family(0, (1,))} gains {gain:.1f} from an independent parent that is "
            "missing in half of the rows."
        )
    return "An independent parent gains nothing from its missing values."


def check_weights(problem: CheckProblem) -> str:
    if not problem.local_score.traits.accepts_weights:
        raise NotApplicable("Not declared.")
    rows, counts = problem.rows, 1 + np.arange(len(problem.rows)) % 3
    repeated = CheckProblem(problem.prior, rows.loc[rows.index.repeat(counts)], False)
    weighted = problem.bind_to_data(read(rows.assign(row_count=counts), weights="row_count"))
    for family in problem.nested_families:
        repeated.assert_evidence(family, weighted.evidence(*family), "with weights for repeats")
    return "Weights give the evidence of repeated rows."


def check_embedding(problem: CheckProblem) -> str:
    prior, rows = problem.local_score.prior, problem.dataset.row_subsample
    offsets = problem.dataset.samples[0].block_offsets
    if offsets is None or not isinstance(prior, SupportsEmbedding):
        raise NotApplicable("It does not define `embed`.")
    embedded = prior.embed(rows.copy())
    if not np.allclose(prior.embed(rows[:7].copy()), embedded[:7]):
        raise CheckFailure("The first 7 rows are embedded differently without the other rows.")
    for node, name in enumerate(problem.dataset.names):
        incomplete, expected = rows[:7].copy(), embedded[:7].copy()
        incomplete[0, node] = expected[0, offsets[node] : offsets[node + 1]] = np.nan
        if not np.allclose(prior.embed(incomplete), expected, equal_nan=True):
            raise CheckFailure(f"A missing {str(name)!r} must give NaN in exactly its own block.")
    return "Each row is embedded on its own, with NaN across the block of a missing value."
