"""Compute split R-hat, ESS and MCSE for each edge."""

from collections.abc import Sequence

import numpy as np

from dagscore.graphs.dags import format_arc
from dagscore.names import Floats, Name
from dagscore.sampling.estimate import ChainDiagnostics

MAX_RHAT = 1.05
MAX_SE = 0.01
MIN_DRAWS = 2000


def compute_diagnostics(counts: Floats, batch_size: int, names: Sequence[Name]) -> ChainDiagnostics:
    """Compute diagnostics from edge `counts`, indexed [chain, batch, parent, child]."""
    chain_count, batch_count, p = counts.shape[:3]
    se, adjacency_se, rhat, ess = np.empty((4, p, p))
    for parent in range(p):  # One row at a time, to limit memory.
        frequencies = counts[:, :, parent] / batch_size
        se[parent], rhat[parent] = _compute_mcse(frequencies), _compute_split_rhat(frequencies)
        adjacency = (counts[:, :, parent] + counts[..., parent]) / batch_size
        adjacency_se[parent] = _compute_mcse(adjacency)
        mean = frequencies.mean(axis=(0, 1))
        ess[parent] = mean * (1 - mean) / np.where(se[parent] > 0, se[parent] ** 2, np.nan)
    draw_count = chain_count * batch_count * batch_size
    ess = np.minimum(ess, draw_count)
    warning = _describe_nonconvergence(se, rhat, draw_count, names)
    return ChainDiagnostics(chain_count, draw_count, se, adjacency_se, rhat, ess, warning)


def _compute_mcse(frequencies: Floats) -> Floats:
    """Compute the larger of the batch-means and the between-chain standard error.

    Batch means alone underestimate it if the autocorrelation time exceeds the batch size.
    """
    chain_count, batch_count = frequencies.shape[:2]
    by_batch = frequencies.var(axis=(0, 1), ddof=1) / (chain_count * batch_count)
    by_chain = frequencies.mean(axis=1).var(axis=0, ddof=1) / chain_count
    error: Floats = np.sqrt(np.maximum(by_batch, by_chain))
    return error


def _compute_split_rhat(frequencies: Floats) -> Floats:
    """Compute Gelman and Rubin's R-hat on half chains, with the Bernoulli variance of each."""
    halves = np.concatenate([half.mean(axis=1) for half in np.array_split(frequencies, 2, axis=1)])
    within, between = (halves * (1 - halves)).mean(axis=0), halves.var(axis=0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(between > 0, np.sqrt(1 + between / within), 1.0)


def _describe_nonconvergence(
    se: Floats, rhat: Floats, draw_count: int, names: Sequence[Name]
) -> str:
    def format_argmax(values: Floats) -> str:
        return format_arc(divmod(int(values.argmax()), len(names)), names)

    if rhat.max() > MAX_RHAT:
        return (
            f"the chains disagree most on {format_argmax(rhat)}, where R-hat is {rhat.max():.2f} "
            f"and should be at most {MAX_RHAT}."
        )
    if se.max() > MAX_SE:
        return (
            f"the Monte Carlo error of {format_argmax(se)} is {se.max():.3f}, and should be "
            f"at most {MAX_SE}."
        )
    return f"{draw_count:,} draws are too few for diagnostics." if draw_count < MIN_DRAWS else ""
