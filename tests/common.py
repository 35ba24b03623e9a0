"""Data and priors that several test files use."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

REFERENCE = Path(__file__).parent / "reference"
REFERENCE_PRIORS = {"bge": "bge", "moment": {"name": "moment", "base": "bge"}}
"""The prior of each entry of five_exact.json."""
LINEAR_MOMENT = {"name": "moment", "base": "linear"}
GAUSSIAN_PRIORS = ["linear", "bge", "conjugate", "fractional", "bic", LINEAR_MOMENT]


def load_reference_json(name):
    return json.loads((REFERENCE / name).read_text())


def load_reference_table(name):
    return pd.read_csv(REFERENCE / name)


def generate_correlated_frame(n=60, p=4, seed=0):
    """Gaussian columns a, b, c, ... with unequal means, scales and correlations."""
    rng = np.random.default_rng(seed)
    mixing = np.triu(rng.uniform(-1, 1, (p, p)), 1) + np.eye(p)
    values = rng.normal(size=(n, p)) @ mixing * rng.uniform(0.5, 5, p) + rng.normal(0, 5, p)
    return pd.DataFrame(values, columns=list("abcdefghijklmnopqrstuvwxyz"[:p]))
