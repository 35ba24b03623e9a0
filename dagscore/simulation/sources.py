"""Builders of mechanisms, from random weights or an earlier study."""

from collections.abc import Sequence

import numpy as np

from dagscore.data.sample import Sample
from dagscore.errors import InputError
from dagscore.graphs.dags import Dag, build_dag, sort_topologically
from dagscore.names import Floats
from dagscore.simulation.distributions import Mixture
from dagscore.simulation.mechanisms import Mechanism, Term
from dagscore.simulation.model import build_coefficient_matrices
from dagscore.simulation.variable_types import TypeSpec, discretize_randomly

ERROR_SDS = (0.5, 1.5)
PILOT_ROWS = 2000
AUTOREGRESSIVE_WEIGHTS = (0.3, 0.8)
CROSS_LAGGED_WEIGHTS = (0.2, 0.4)
MAX_SPECTRAL_RADIUS = 0.95


def sample_dag(p: int, degree: float, scale_free: bool, rng: np.random.Generator) -> Dag:
    """Sample a DAG with mean degree about `degree` and a random topological order."""
    if scale_free:
        arcs, degrees = [], np.ones(p)
        for child in range(1, p):
            count = min(child, int(degree / 2 + rng.random()))
            probabilities = degrees[:child] / degrees[:child].sum()
            parents = rng.choice(child, count, replace=False, p=probabilities)
            arcs += [(parent, child) for parent in parents.tolist()]
            degrees[parents] += 1
            degrees[child] += count
    else:
        adjacency = np.triu(rng.random((p, p)) < degree / max(p - 1, 1), 1)
        arcs = [(parent, child) for parent, child in np.argwhere(adjacency).tolist()]
    permutation = rng.permutation(p).tolist()
    return build_dag(p, ((permutation[parent], permutation[child]) for parent, child in arcs))


def sample_mechanisms(
    dag: Dag, weights: tuple[float, float], errors: Mixture, rng: np.random.Generator
) -> list[Mechanism]:
    """Draw weights with random signs and uniform magnitudes, and unequal error sds."""
    mechanisms = []
    for parents in dag:
        coefficients = rng.uniform(*weights, len(parents)) * rng.choice([-1, 1], len(parents))
        terms = tuple(map(Term, parents, coefficients.tolist(), strict=False))
        mechanisms.append(Mechanism(0.0, terms, errors, rng.uniform(*ERROR_SDS) / errors.sd))
    return mechanisms


def calibrate_mechanisms(
    mechanisms: list[Mechanism], is_cubic: bool, types: Sequence[TypeSpec], rng: np.random.Generator
) -> None:
    """Set the cubic terms and the thresholds of `mechanisms` in place, on a pilot sample."""
    pilot = np.zeros((PILOT_ROWS, len(mechanisms)))
    dag = tuple(tuple(term.parent for term in each.terms) for each in mechanisms)
    for node in sort_topologically(dag, range(len(dag))):
        mechanism = mechanisms[node]
        if is_cubic:
            # Nested cubes overflow within a few levels, so each term is scaled to sd 1.
            terms = tuple(
                Term(term.parent, term.coefficient / float(np.std(pilot[:, term.parent] ** 3)), 3)
                for term in mechanism.terms
            )
            mechanism = mechanism._replace(terms=terms)
        noise = mechanism.compute_noise(rng.standard_normal(PILOT_ROWS), rng.random(PILOT_ROWS))
        latent_values = mechanism.compute_values(pilot, noise)
        mechanisms[node] = discretize_randomly(mechanism, types[node], latent_values, rng)
        pilot[:, node] = mechanisms[node].compute_values(pilot, noise)


def add_lagged_terms(
    mechanisms: list[Mechanism], max_lag: int, degree: float, rng: np.random.Generator
) -> None:
    """Add each variable's own first lag, and about `degree` lagged parents, in place.

    The cross-lagged weights are shrunk together until the process is stationary.
    """
    p = len(mechanisms)
    coefficients = np.zeros((max_lag + 1, p, p))
    coefficients[0] = build_coefficient_matrices(mechanisms)[0]
    is_cross_lagged = (rng.random((p, p)) < degree / max(p - 1, 1)) & ~np.eye(p, dtype=np.bool_)
    parents, children = np.nonzero(is_cross_lagged)
    cross_lagged = rng.integers(1, max_lag + 1, len(parents)), parents, children
    signs = rng.choice([-1, 1], len(parents))
    coefficients[cross_lagged] = signs * rng.uniform(*CROSS_LAGGED_WEIGHTS, len(parents))
    np.fill_diagonal(coefficients[1], rng.uniform(*AUTOREGRESSIVE_WEIGHTS, p))
    # A categorical variable is bounded, so no feedback through it can diverge.
    is_unbounded = np.array([[each.levels is None] for each in mechanisms])
    while _compute_spectral_radius(coefficients * is_unbounded) > MAX_SPECTRAL_RADIUS:
        coefficients[cross_lagged] *= 0.8
    for node, mechanism in enumerate(mechanisms):
        terms = [
            Term(parent, float(coefficients[lag, parent, node]), lag=lag)
            for lag, parent in np.argwhere(coefficients[..., node]).tolist()
            if lag
        ]
        mechanisms[node] = mechanism._replace(terms=(*mechanism.terms, *terms))


def _compute_spectral_radius(coefficients: Floats) -> float:
    """Compute the spectral radius of a structural VAR's companion matrix."""
    p = coefficients.shape[1]
    reduced_form = coefficients[1:].reshape(-1, p) @ np.linalg.inv(np.eye(p) - coefficients[0])
    companion = np.eye(len(reduced_form), k=p)
    companion[:, :p] = reduced_form
    return float(abs(np.linalg.eigvals(companion)).max())


def fit_study_mechanisms(
    dag: Dag, study: Sample, errors: Mixture, rng: np.random.Generator | None
) -> list[Mechanism]:
    """Fit the study by least squares or, with `rng`, draw from its flat-prior posterior."""
    scatter = (study.n - 1) * study.correlation
    mechanisms = []
    for node, parents in enumerate(dag):
        indices, dof = list(parents), study.n - len(parents) - 1
        if dof < 2:
            raise InputError(f"The study has too few rows to fit {str(study.names[node])!r}.")
        inverse = np.linalg.inv(scatter[np.ix_(indices, indices)])
        slopes = inverse @ scatter[indices, node]
        residual = scatter[node, node] - scatter[node, indices] @ slopes
        sd, shift = np.sqrt(residual / (dof if rng is None else rng.chisquare(dof))), 0.0
        if rng is not None:
            slopes += sd * np.linalg.cholesky(inverse) @ rng.standard_normal(len(indices))
            shift = sd * rng.standard_normal() / np.sqrt(study.n)
        slopes *= study.sds[node] / study.sds[indices]
        intercept = study.means[node] + shift * study.sds[node] - study.means[indices] @ slopes
        terms = tuple(map(Term, parents, slopes.tolist(), strict=False))
        mechanisms.append(Mechanism(intercept, terms, errors, sd * study.sds[node] / errors.sd))
    return mechanisms
