"""Error distributions for simulation: normal mixtures."""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, PositiveFloat, model_validator

from dagscore.config import Config
from dagscore.errors import InputError, suggest_name
from dagscore.names import Floats

NAMED_DISTRIBUTIONS = {
    "gaussian": {"weights": [1], "means": [0], "variances": [1]},
    "bimodal": {"weights": [0.5, 0.5], "means": [-1, 1], "variances": [0.25, 0.25]},
    "heavy-tailed": {"weights": [0.9, 0.1], "means": [0, 0], "variances": [1, 9]},
    "skewed": {"weights": [0.75, 0.25], "means": [-0.5, 1.5], "variances": [0.25, 0.25]},
}


class Mixture(Config):
    """A mixture of normals, with one value in each list for each component."""

    weights: tuple[PositiveFloat, ...]
    means: tuple[float, ...]
    variances: tuple[PositiveFloat, ...]

    @model_validator(mode="after")
    def _check_components(self) -> Self:
        if not len(self.weights) == len(self.means) == len(self.variances):
            raise ValueError("weights, means and variances need one value for each component.")
        if not math.isclose(sum(self.weights), 1, abs_tol=0.011):
            raise ValueError(f"the weights must sum to 1, not {sum(self.weights):g}.")
        return self

    @property
    def sd(self) -> float:
        deviations = np.array(self.means) - np.average(self.means, weights=self.weights)
        return math.sqrt(np.average(deviations**2 + self.variances, weights=self.weights))

    def sample_errors(self, normals: Floats, uniforms: Floats) -> Floats:
        """Transform standard `normals` to errors; `uniforms` select the components."""
        bounds = np.cumsum(self.weights[:-1]) / sum(self.weights)
        component = np.searchsorted(bounds, uniforms) if len(bounds) else 0
        errors: Floats = (
            np.array(self.means)[component] + np.sqrt(self.variances)[component] * normals
        )
        return errors


def _resolve_name(value: Any) -> Any:
    if isinstance(value, str) and value not in NAMED_DISTRIBUTIONS:
        raise InputError(
            f"There is no error distribution {value!r}. {suggest_name(value, NAMED_DISTRIBUTIONS)}"
        )
    return NAMED_DISTRIBUTIONS[value] if isinstance(value, str) else value


Distribution = Annotated[
    Mixture, BeforeValidator(_resolve_name, json_schema_input_type=Mixture | str)
]
"""One of `NAMED_DISTRIBUTIONS`, or an explicit mixture."""
GAUSSIAN = Mixture.model_validate(NAMED_DISTRIBUTIONS["gaussian"])
