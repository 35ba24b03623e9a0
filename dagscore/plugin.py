"""The public interface for plugins. Built-in plugins import nothing else from dagscore."""

from typing import TYPE_CHECKING, Any

from dagscore.config import Config
from dagscore.data.sample import Sample, VariableType
from dagscore.errors import InputError
from dagscore.names import Bools, Edge, Floats, Ints, Name, NameIndex, Parents, build_edge_mask
from dagscore.priors.capabilities import (
    Fit,
    LinearFit,
    NormalGamma,
    SupportsEmbedding,
    SupportsFit,
    SupportsNormalGamma,
    SupportsResolve,
    SupportsScale,
    SupportsVariants,
)
from dagscore.priors.hooks import hookimpl
from dagscore.priors.interface import (
    Evidence,
    GraphPrior,
    GraphWeights,
    IntegerKernel,
    Kernel,
    Prior,
    Resolution,
    Scorer,
    Traits,
)
from dagscore.priors.options import AnyPrior, Edges, Study, build_study_sample
from dagscore.runtime.progress import track_progress
from dagscore.runtime.threads import check_stop, get_stop_flag

if TYPE_CHECKING:
    from dagscore.runtime.jit import compile_inner_loop, compile_with, compiled

__all__ = [
    "AnyPrior",
    "Bools",
    "Config",
    "Edge",
    "Edges",
    "Evidence",
    "Fit",
    "Floats",
    "GraphPrior",
    "GraphWeights",
    "InputError",
    "IntegerKernel",
    "Ints",
    "Kernel",
    "LinearFit",
    "Name",
    "NameIndex",
    "NormalGamma",
    "Parents",
    "Prior",
    "Resolution",
    "Sample",
    "Scorer",
    "Study",
    "SupportsEmbedding",
    "SupportsFit",
    "SupportsNormalGamma",
    "SupportsResolve",
    "SupportsScale",
    "SupportsVariants",
    "Traits",
    "VariableType",
    "build_edge_mask",
    "build_study_sample",
    "check_stop",
    "compile_inner_loop",
    "compile_with",
    "compiled",
    "get_stop_flag",
    "hookimpl",
    "track_progress",
]


def __getattr__(name: str) -> Any:
    # numba is slow to import, and listing or validating priors does not need it.
    if name in ("compiled", "compile_with", "compile_inner_loop"):
        from dagscore.runtime import jit

        return getattr(jit, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
