"""Compilation, its disk cache and indirect calls: the only module that uses numba internals."""

import gc
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any, cast

import numba
import numpy as np
from numba import types
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import intrinsic

from dagscore.runtime.digest import compute_package_digest
from dagscore.runtime.progress import show_activity


def compute_source_digest(function: Any) -> str:
    """Hash the packages whose compiled functions `function` can call, its own included."""
    namespace, package_names = function.__globals__, {function.__module__}
    for value in list(namespace.values()):
        if isinstance(value, numba.core.dispatcher.Dispatcher):
            package_names.add(value.py_func.__module__)
        elif (
            isinstance(value, type(sys)) and value.__name__.partition(".")[0] in _compiled_packages
        ):
            package_names.add(value.__name__)
    top_level_names = sorted({name.partition(".")[0] for name in package_names})
    return "".join(map(compute_package_digest, top_level_names))


_compiled_packages: set[str] = set()


class PackageCache(FunctionCache):  # type: ignore[misc]
    """A function cache that any edit to the package invalidates.

    numba checks only the file that defines the function, although the cached machine code also
    holds the helpers and constants of other files.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        _compiled_packages.add(function.__module__.partition(".")[0])
        stamp = (self._impl.locator.get_source_stamp(), compute_source_digest(function))
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # A full or read-only disk: the code stays in memory.
            super().save_overload(sig, data)


class CompilationListener(event.Listener):  # type: ignore[misc]
    """Shows a bar and pauses garbage collection while a function of `compile_with` compiles.

    Collections would rescan numba's intermediate objects, nearly all of which are live. Events
    nest, and numba's compiler lock serializes them. A cache hit has no event.
    """

    def __init__(self) -> None:
        self._depth, self._cleanup = 0, ExitStack()

    def on_start(self, compilation: Any) -> None:
        self._depth += 1
        cache = getattr(compilation.data["dispatcher"], "_cache", None)
        if self._depth == 1 and isinstance(cache, PackageCache):
            self._cleanup.enter_context(show_activity("Compiling, on first use only"))
            if gc.isenabled():
                gc.disable()
                self._cleanup.callback(gc.enable)

    def on_end(self, compilation: Any) -> None:
        self._depth -= 1
        if not self._depth:
            self._cleanup.close()


event.register("numba:compile", CompilationListener())


def compile_with[F: Callable[..., Any]](signature: Any = None, **options: Any) -> Callable[[F], F]:
    """Return `compiled` with further numba `options`. A `signature` compiles eagerly."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}

    def compile_function(function: F) -> F:
        dispatcher = numba.njit(**options)(function)
        # RuntimeError: no cache directory is writable, or the function has no source file.
        with suppress(RuntimeError):
            dispatcher._cache = PackageCache(function)
        if signature is not None:
            dispatcher.compile(signature)
            dispatcher.disable_compile()
        return cast(F, dispatcher)

    return compile_function


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile on first use, cache on disk, and release the GIL while running."""
    return compile_with()(function)


def compile_inner_loop[F: Callable[..., Any]](
    *, python_callable: bool = False, **options: Any
) -> Callable[[F], F]:
    """Return `compiled` for a function that allocates nothing, so needs no reference counting.

    Python must not call the function unless `python_callable` is set: its wrapper, which doubles
    the compilation time, is omitted. `options` go to numba.
    """
    return compile_with(_nrt=False, no_cpython_wrapper=not python_callable, **options)


jit_allocating = compile_with(_nrt=True)
"""For a function that allocates and is called by inner loops, whose setting it would inherit."""
jit_inline = compile_with(inline="always")
"""For a function that has a single caller or returns an array view."""


def get_python_function[F: Callable[..., Any]](function: F) -> F:
    """Return the source of a compiled `function`, for an input too small to repay compilation."""
    return cast(F, getattr(function, "py_func", function))


def get_function_address(function: Any, signature: Any) -> int:
    """Return the address of a numba function's machine code for exactly this `signature`."""
    code = _compile_overload(function, signature)
    address: int = code.library.get_pointer_to_function(code.fndesc.llvm_func_name)
    return address


@cache  # Also keeps the machine code alive.
def _compile_overload(function: Any, signature: Any) -> Any:
    if function._can_compile:
        function.compile(signature)
    code = function.overloads.get(signature.args)
    if code is None or code.signature != signature:
        # The function was declared with other array layouts or another return type.
        copy = numba.jit(signature, **function.targetoptions)(function.py_func)
        code = copy.overloads[signature.args]
    return code


def build_indirect_call(signature: Any) -> Callable[[int, tuple[Any, ...]], float]:
    """Build `call(address, arguments)` for compiled code. It returns NaN if the callee raises.

    The public `FunctionType` resolves the address again whenever Python passes the function, which
    takes longer than a whole restart of a small search.
    """

    def emit_call(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention, call_types = context.call_conv, (types.float64, signature.args)
        function_type = convention.get_function_type(*call_types)
        pointer = builder.inttoptr(values[0], function_type.as_pointer())
        arguments = [builder.extract_value(values[1], i) for i in range(len(signature.args))]
        status, value = convention.call_function(builder, pointer, *call_types, arguments)
        with builder.if_then(status.is_python_exc):  # KeyboardInterrupt in a Python prior.
            convention.return_status_propagate(builder, status)
        return builder.select(status.is_error, context.get_constant(types.float64, np.nan), value)

    def call_address(typing_context: Any, address: Any, arguments: Any) -> Any:
        return types.float64(types.int64, types.Tuple(signature.args)), emit_call

    return cast(Callable[[int, tuple[Any, ...]], float], intrinsic(call_address))


def _type_pointer_cast(typing_context: Any, address: Any) -> Any:
    pointer_type = types.CPointer(types.float64)

    def emit_cast(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(pointer_type))

    return pointer_type(types.int64), emit_cast


cast_to_pointer: Callable[[int], Any] = intrinsic(_type_pointer_cast)
"""Convert an address to a float64 pointer, for `numba.carray` in compiled code."""
