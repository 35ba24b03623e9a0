"""Simulated pairs in which x causes y."""

import numpy as np
import pandas as pd


def simulate_pair(effect, n=300, seed=0):
    x, noise = np.random.default_rng(seed).normal(size=(2, n))
    return pd.DataFrame({"x": x, "y": effect(x, noise)})


def simulate_skewed_pair(n=300, seed=0):
    x, noise = np.random.default_rng(seed).gamma(1.5, size=(2, n))
    return pd.DataFrame({"x": x, "y": 0.8 * x + noise})
