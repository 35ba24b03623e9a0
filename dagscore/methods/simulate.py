"""Simulation of data from a known model."""

from typing import Any

import pandas as pd

from dagscore.config import validate_config
from dagscore.data.sample import DEFAULT_SEED
from dagscore.graphs.parsing import Graph
from dagscore.simulation.config import SimulationConfig
from dagscore.simulation.model import Model


def simulate(
    graph: Graph = None, n: int = 1000, *, seed: int = DEFAULT_SEED, **options: Any
) -> pd.DataFrame:
    """Draw `n` rows from the model that `random_model` builds for the same arguments.

    Examples
    --------
    >>> simulate("a -> b -> c", n=200, errors="skewed").shape
    (200, 3)
    >>> simulate(equations={"x": {}, "y": {"cubic": {"x": 0.5}}}, n=50).shape
    (50, 2)
    """
    return random_model(graph, seed=seed, **options).sample(n, seed)


def random_model(graph: Graph = None, *, seed: int = DEFAULT_SEED, **options: Any) -> Model:
    """Build a structural model, with its true `.dag` and `.lagged_edges`, and `.sample(n, seed)`.

    Parameters
    ----------
    graph
        A DAG in any form that `read_graph` accepts, with random weights unless a `study` gives
        them; a pgmpy `LinearGaussianBayesianNetwork` or `DiscreteBayesianNetwork` with its CPDs;
        or the path of a BIF file.
    **options
        As in an experiment's `simulate` block: `equations`; `study` and `effects`; `variables`,
        `degree` and `shape`; `weights`, `form` and `errors`; `types`; `group_size` and `icc`;
        `max_lag` and `lagged_degree`.
    """
    return validate_config(
        SimulationConfig, {"graph": graph, **options}, "In the simulation"
    ).model(seed)
