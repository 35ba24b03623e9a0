import math
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import dagscore as ds
from common import generate_correlated_frame
from dagscore.plugin import Kernel, Prior, compiled
from dagscore.priors.registry import get_registry
from plugin_helpers import install as install
from plugin_helpers import register_constant_prior
from plugin_helpers import reset_registry as reset_registry

EXAMPLE = Path(__file__).parents[2] / "plugins" / "dagscore-imom"
METHODS = {
    "Score": lambda data, prior: ds.Score(data, prior).score("a -> b"),
    "compare": lambda data, prior: ds.compare(data, {"one": "a -> b", "none": "a; b"}, prior=prior),
    "monitor": lambda data, prior: ds.monitor([data], {"one": "a -> b", "none": "a"}, prior=prior),
    "direction": lambda data, prior: ds.direction(data, "a", "b", prior=prior),
    "exact search": lambda data, prior: ds.learn(data, prior=prior, method="exact"),
    "order search": lambda data, prior: ds.learn(data, prior=prior, method="order"),
    "exact posterior": lambda data, prior: ds.posterior(data, prior=prior, method="exact"),
    "mcmc": lambda data, prior: ds.posterior(data, prior=prior, method="mcmc"),
    "estimator": lambda data, prior: ds.EvidenceSearch(prior).fit(data),
}


@pytest.fixture
def install_package(install):
    def install_package(directory):
        project = tomllib.loads((directory / "pyproject.toml").read_text())["project"]
        install(project["name"], project["entry-points"]["dagscore"], directory)

    return install_package


@compiled
def score_with_error(tables, numbers, node, parents):
    if node == 1 and len(parents) == 1 and parents[0] == 0:
        if numbers[0]:
            raise ZeroDivisionError
        return np.nan
    return -1.0


class FailingPrior(Prior):
    """Fails on b given a."""

    name = "failing"
    raises: bool
    is_compiled: bool

    def bind(self, sample):
        if self.is_compiled:
            return Kernel(score_with_error, np.zeros((0, 0, 0)), np.array([self.raises]))
        return super().bind(sample)

    def log_evidence(self, sample, node, parents):
        if (node, parents) == (1, (0,)):
            return 1 / 0 if self.raises else math.nan
        return -1.0


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("raises", [False, True])
@pytest.mark.parametrize("is_compiled", [False, True])
def test_failing_family_is_named_in_every_method(method, raises, is_compiled):
    with pytest.raises(ds.PluginError, match=r"'failing'.*'b' given 'a'"):
        METHODS[method](
            generate_correlated_frame(p=2), FailingPrior(raises=raises, is_compiled=is_compiled)
        )


def test_generated_package_passes_its_own_test(tmp_path):
    directory = ds.new_plugin("my-prior", tmp_path / "not yet made")
    assert directory.name == "dagscore-my-prior"
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q"], cwd=directory, env=environment, check=True
    )


@pytest.mark.parametrize("name", ["my-prior", "imom"])
def test_installed_package_works_in_every_method(name, tmp_path, install_package):
    install_package(EXAMPLE if name == "imom" else ds.new_plugin(name, tmp_path))
    assert not get_registry().load_errors
    data = ds.simulate("a -> b; c -> b", n=500, seed=1)
    results = {method: run(data, name) for method, run in METHODS.items()}
    for dag in (results["exact search"].dag, results["order search"].dag):
        assert set(dag.edges()) == {("a", "b"), ("c", "b")}
    assert results["compare"].table.loc["one", "probability"] > 0.99
    exact, sampled = results["exact posterior"].edges, results["mcmc"].edges
    assert (exact - sampled).abs().max(axis=None) < 0.05


def test_registered_prior_works_in_an_experiment(tmp_path):
    register_constant_prior(-1.0)
    experiment = {
        "format": 1,
        "kind": "compare",
        "simulate": {"graph": "a -> b", "n": 20},
        "graphs": {"one": "a -> b", "none": "a; b"},
        "prior": {"name": "scripted", "factor": 3},
    }
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(experiment))
    ds.run(tmp_path / "mine.yaml", tmp_path / "out", workers=1)
    assert "scripted (factor=3.0)" in (tmp_path / "out" / "results.json").read_text("utf-8")


def test_imom_experiment_confirms_a_true_null_fastest(tmp_path, install_package):
    install_package(EXAMPLE)
    experiment = yaml.safe_load((EXAMPLE / "experiments" / "learning-curves.yaml").read_text())
    del experiment["grid"]
    ds.run({**experiment, "replicates": 3, "curve": [5000], "max_n": 5000}, tmp_path, workers=1)
    curve = pd.read_csv(tmp_path / "curve.csv").set_index("prior")
    ranked = curve["log_bayes_factor"].sort_values().index
    assert list(ranked) == ["conjugate", "moment", "narrow imom", "imom"]
