"""The pluggy hooks. They only register classes."""

from collections.abc import Iterable

import pluggy

from dagscore.priors.interface import GraphPrior, Prior

PROJECT = "dagscore"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def dagscore_priors() -> Iterable[type[Prior]]:
    """Return the priors that this plugin provides."""
    raise NotImplementedError


@hookspec
def dagscore_graph_priors() -> Iterable[type[GraphPrior]]:
    """Return the graph priors that this plugin provides."""
    raise NotImplementedError
