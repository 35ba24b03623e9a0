"""Data and scorers that the tests of the `dp` prior share."""

import numpy as np
import pandas as pd

from dagscore.data.dataset import build_dataset
from dagscore.priors.registry import resolve_prior


def generate_pair(effect, n=200, seed=0):
    x, noise = np.random.default_rng(seed).normal(size=(2, n))
    return pd.DataFrame({"x": x, "y": effect(x, noise)})


def bind_prior(frame, prior="dp"):
    return resolve_prior(prior).bind(build_dataset(frame, needs_rows=True).samples[0])
