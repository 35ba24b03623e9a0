"""Digests of input files and plugin sources, so that a run never resumes across an edit."""

import ast
import hashlib
import inspect
import marshal
import sys
from collections.abc import Iterator
from pathlib import Path
from textwrap import dedent
from types import CodeType, FunctionType
from typing import Any

import numpy as np
import pandas as pd

from dagscore.errors import InputError
from dagscore.priors.interface import Traits
from dagscore.runtime.digest import compute_package_digest


def compute_input_digest(path: Path) -> str:
    """Hash a file, or the relative paths and contents of a directory's files."""
    try:
        if path.is_dir():
            # A partitioned parquet data set stores column values in its directory names.
            entries = [
                (entry.name, compute_input_digest(entry)) for entry in sorted(path.iterdir())
            ]
            return hashlib.sha256(repr(entries).encode()).hexdigest()
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Could not read {str(path)!r}: {error.strerror}.") from None


def compute_plugin_digest(plugin: type) -> str:
    """Hash the plugin's package; in a script or notebook, the definitions that the plugin uses.

    The rest of a script is excluded, so that it can be edited to raise `replicates`.
    """
    import joblib

    if not _is_script_object(plugin):
        return compute_package_digest(plugin.__module__.partition(".")[0])
    return str(joblib.hash([joblib.hash(part) for part in _collect_sources(plugin, {})]))


def _collect_sources(value: Any, visited: dict[int, Any]) -> Iterator[Any]:
    """Yield the source of `value`, and the sources and constants that it refers to."""
    if isinstance(value, int | float | str | set | np.ndarray | pd.DataFrame | Traits | None):
        yield value
        return
    if id(value) in visited:
        return
    visited[id(value)] = value  # The reference prevents reuse of the id.
    value = value.fget if isinstance(value, property) else inspect.unwrap(value)
    references: list[Any] = []
    if isinstance(value, tuple | list | dict):
        references = list(value.items() if isinstance(value, dict) else value)
    elif not _is_script_object(value):
        return
    elif inspect.ismodule(value):
        yield Path(inspect.getfile(value)).read_bytes()
    elif inspect.isclass(value):
        # Python and pydantic store mutable state in dunder attributes, and an annotation function
        # closes over all of them.
        members = [
            member
            for name, member in vars(value).items()
            if not name.startswith("__annotate") and (callable(member) or not name.startswith("__"))
        ]
        defaults = [field.default for field in getattr(value, "model_fields", {}).values()]
        references = [*value.__bases__, *members, *defaults]
    else:
        yield _read_source(value)
        references = [value.__globals__.get(name) for name in _list_names(value.__code__)]
        references += [inspect.getclosurevars(value).nonlocals, value.__defaults__]
    for reference in references:
        yield from _collect_sources(reference, visited)


def _read_source(function: FunctionType) -> str | bytes:
    """Return the source without comments, or the code object if Python retains no source."""
    try:
        return ast.unparse(ast.parse(dedent(inspect.getsource(function))))
    except OSError, SyntaxError:
        return marshal.dumps(function.__code__, 2)  # Later versions depend on reference counts.


def _list_names(code: CodeType) -> list[str]:
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for inner in nested for name in _list_names(inner))]


def _is_script_object(value: Any) -> bool:
    """Return whether a function, class or module is outside all packages and the stdlib."""
    if not (inspect.isfunction(value) or inspect.isclass(value) or inspect.ismodule(value)):
        return False
    name = (value.__name__ if inspect.ismodule(value) else value.__module__).partition(".")[0]
    return name not in sys.stdlib_module_names and not hasattr(sys.modules.get(name), "__path__")
