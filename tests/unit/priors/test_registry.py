import textwrap

import numpy as np
import pytest

import dagscore as ds
from common import generate_correlated_frame
from dagscore.plugin import GraphPrior, GraphWeights, Prior
from dagscore.priors.registry import get_registry, resolve_prior
from plugin_helpers import install as install
from plugin_helpers import register_constant_prior
from plugin_helpers import reset_registry as reset_registry

HEADER = "from dagscore.plugin import Prior, hookimpl\n"
PLUGIN_SOURCE = """
class Mine(Prior):
    name = "{name}"
    def log_evidence(self, sample, node, parents):
        return -1.0 - len(parents)
@hookimpl
def dagscore_priors():
    return [Mine]
"""


@pytest.fixture
def install_source(install, tmp_path):
    def install_source(module, source, entry=None):
        (tmp_path / f"{module}.py").write_text(HEADER + textwrap.dedent(source))
        install(module, {entry or module: module})

    return install_source


@pytest.mark.parametrize(
    ("source", "expected_text"),
    [
        ("import no_such_module", "ModuleNotFoundError"),
        ("def broken(:", "SyntaxError"),
        ("raise SystemExit(1)", "SystemExit"),
        ("@hookimpl\ndef dagscore_priors(): raise RuntimeError('oh')", "RuntimeError"),
        ("@hookimpl\ndef dagscore_prior(): return []", "unknown hook 'dagscore_prior'"),
        ("def dagscore_priors(): return []", "marked @hookimpl"),
        ("@hookimpl\ndef dagscore_priors(): return Prior", "a list of classes"),
        ("@hookimpl\ndef dagscore_priors(): return [int]", "must be a subclass"),
        (PLUGIN_SOURCE.replace('name = "{name}"', ""), "Mine needs a line such as name ="),
    ],
)
def test_load_error_names_the_plugin_and_spares_the_others(install_source, source, expected_text):
    install_source("failing", source)
    install_source("working", PLUGIN_SOURCE.format(name="working"))
    assert ds.Score(generate_correlated_frame(), "working").local_score("a", ["b"]) == -2
    assert resolve_prior(None).name == "auto"
    with pytest.raises(ds.InputError, match=f"plugin 'failing'.*failed to load.*{expected_text}"):
        resolve_prior("mine")


def test_name_conflict_lists_both_classes(install_source):
    install_source("duplicate", PLUGIN_SOURCE.format(name="bic"))
    with pytest.raises(ds.PluginError, match="registered by both") as caught:
        resolve_prior("bic")
    assert "duplicate.Mine" in str(caught.value)
    assert "dagscore_plugins.bic.BIC" in str(caught.value)
    assert resolve_prior("bge").name == "bge"


def test_entry_points_with_the_same_name_both_load(install_source):
    install_source("same_entry", PLUGIN_SOURCE.format(name="other"), entry="bge")
    assert [resolve_prior(name).name for name in ("other", "bge")] == ["other", "bge"]
    assert not get_registry().load_errors


def test_register_replaces_a_redefined_class():
    register_constant_prior(-1.0)
    assert ds.Score(generate_correlated_frame(), "scripted").local_score("a") == -1
    register_constant_prior(-2.0)
    assert (
        ds.Score(generate_correlated_frame(), {"name": "scripted", "factor": 3}).local_score("a")
        == -6
    )
    with pytest.raises(ds.InputError, match="Did you mean 'factor'"):
        resolve_prior({"name": "scripted", "facter": 3})


def test_register_accepts_a_graph_prior():
    @ds.register
    class Steep(GraphPrior):
        name = "steep"

        def weights(self, names):
            return GraphWeights(-1e4 * np.arange(len(names)))

    assert not ds.learn(generate_correlated_frame(), graph_prior="steep").dag.edges()


def test_register_rejects_an_installed_name():
    class DuplicatePrior(Prior):
        name = "bge"

    with pytest.raises(ds.PluginError, match="registered by both"):
        ds.register(DuplicatePrior)
    assert type(resolve_prior("bge")).__name__ == "BGe"


def test_invalid_declaration_names_the_prior():
    class Nameless(Prior):
        pass

    class Untyped(Prior):
        name = "untyped"
        traits = "proper"

    for prior in (Nameless, Nameless()):
        with pytest.raises(ds.PluginError, match="Nameless needs a line"):
            ds.Score(generate_correlated_frame(), prior)
    with pytest.raises(ds.PluginError, match=r"'untyped'.*Traits"):
        ds.Score(generate_correlated_frame(), Untyped)
