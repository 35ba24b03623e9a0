"""How strongly do your data support one causal graph over another?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Exports load lazily: pandas, numba and pgmpy together take seconds to import.
_MODULES = {
    "EvidenceSearch": "interop.estimator",
    "InputError": "errors",
    "PluginError": "errors",
    "Score": "interop.score",
    "Summary": "data.summary",
    "check_graph": "methods.check",
    "check_prior": "authoring.check",
    "compare": "methods.compare",
    "direction": "methods.direction",
    "estimate_effect": "methods.effect",
    "find_adjustment_sets": "graphs.adjustment",
    "learn": "methods.learn",
    "load": "experiments.stored",
    "monitor": "methods.monitor",
    "new_plugin": "authoring.scaffold",
    "posterior": "methods.posterior",
    "random_model": "methods.simulate",
    "read": "data.table",
    "read_graph": "graphs.parsing",
    "register": "priors.registry",
    "run": "experiments.run",
    "simulate": "methods.simulate",
    "write_report": "report.page",
}

if TYPE_CHECKING:
    from dagscore.authoring.check import check_prior as check_prior
    from dagscore.authoring.scaffold import new_plugin as new_plugin
    from dagscore.data.summary import Summary as Summary
    from dagscore.data.table import read as read
    from dagscore.errors import InputError as InputError
    from dagscore.errors import PluginError as PluginError
    from dagscore.experiments.run import run as run
    from dagscore.experiments.stored import load as load
    from dagscore.graphs.adjustment import find_adjustment_sets as find_adjustment_sets
    from dagscore.graphs.parsing import read_graph as read_graph
    from dagscore.interop.estimator import EvidenceSearch as EvidenceSearch
    from dagscore.interop.score import Score as Score
    from dagscore.methods.check import check_graph as check_graph
    from dagscore.methods.compare import compare as compare
    from dagscore.methods.direction import direction as direction
    from dagscore.methods.effect import estimate_effect as estimate_effect
    from dagscore.methods.learn import learn as learn
    from dagscore.methods.monitor import monitor as monitor
    from dagscore.methods.posterior import posterior as posterior
    from dagscore.methods.simulate import random_model as random_model
    from dagscore.methods.simulate import simulate as simulate
    from dagscore.priors.registry import register as register
    from dagscore.report.page import write_report as write_report


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(_MODULES)
