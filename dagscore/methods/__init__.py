"""The analysis methods. Each module holds one config and the public function that it drives."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dagscore.methods.base import MethodConfig

METHOD_SUMMARIES = {
    "compare": "Compare candidate graphs.",
    "monitor": "Compare graphs batch by batch, and say where to stop.",
    "direction": "Test whether X causes Y or Y causes X.",
    "learn": "Find the best graph.",
    "posterior": "Compute each edge's probability, over all graphs.",
    "check": "Test the independences that one graph implies.",
    "effect": "Estimate the total effect of an exposure on an outcome.",
}
"""Each name is a module here, an experiment `kind` and a command."""


def load_method_config(name: str) -> type[MethodConfig]:
    """Import the config class of a method: `CompareConfig` for "compare"."""
    module = import_module(f"{__name__}.{name}")
    config_class: type[MethodConfig] = getattr(module, f"{name.capitalize()}Config")
    return config_class
