"""Compiling kernels at first use, and caching them on disk."""

import hashlib
import inspect
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from importlib import resources
from typing import Any, cast

import numba
import numpy as np
from numba.core import caching, codegen, compiler, event, registry, types, typing
from numba.extending import intrinsic
from numpy.typing import ArrayLike, DTypeLike, NDArray

logger = logging.getLogger(__name__)

# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
}
# Reference counting would cost more than the short loops of a subkernel.
_SUBKERNEL_OPTIONS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. A read-only installation caches it per user."""
    dispatcher: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable directory, so each process compiles
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def subkernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Declare a function that only kernels call, and that neither allocates nor raises.

    It is optimised and cached as part of each kernel that calls it. With `numba.njit`, every level
    of a call chain would optimise all the levels below it again, which multiplies the compile time.
    It is not inlined, since copies of vectorised loops would cost compile time too.
    """
    return _define_subkernel(function, "noinline")


def inline_subkernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Declare a `subkernel` for which passing the arguments would cost as much as the work."""
    return _define_subkernel(function, "alwaysinline")


def _define_subkernel[Function: Callable[..., Any]](function: Function, inlining: str) -> Function:
    @wraps(function)
    def resolve_call(_typing_context: Any, *args: types.Type, **kwargs: types.Type) -> Any:
        argument_types = signature.bind(*args, **kwargs).args
        return _translate_subkernel(function, tuple(map(types.unliteral, argument_types)), inlining)

    signature = inspect.signature(function)
    context_parameter = inspect.Parameter("_typing_context", inspect.Parameter.POSITIONAL_ONLY)
    parameters = [context_parameter, *signature.parameters.values()]
    vars(resolve_call)["__signature__"] = signature.replace(parameters=parameters)
    return cast(Function, intrinsic(resolve_call))


@cache
def _translate_subkernel(
    function: Callable[..., Any], argument_types: tuple[types.Type, ...], inlining: str
) -> tuple[typing.Signature, Callable[..., Any]]:
    """Translate a function to LLVM IR. Return its signature, and the generator of a call to it."""
    target = registry.cpu_target
    flags: Any = compiler.Flags()
    target.options.parse_as_flags(flags, _OPTIONS | _SUBKERNEL_OPTIONS)
    flags.no_compile = True
    library = _UnoptimizedLibrary(target.target_context.codegen(), function.__qualname__)
    result = compiler.compile_extra(
        target.typing_context,
        target.target_context,
        function,
        argument_types,
        return_type=None,
        flags=flags,
        locals={},
        library=library,
    )

    def generate_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.add_linking_libs([library])
        callee = context.declare_function(builder.module, result.fndesc)
        _, value = context.call_conv.call_function(
            builder, callee, signature.return_type, signature.args, arguments, attrs=[inlining]
        )
        return value

    return result.signature, generate_call


class _UnoptimizedLibrary(codegen.JITCodeLibrary):
    """LLVM IR that is only linked into other libraries, and never becomes machine code itself."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def link_kernel[Function: Callable[..., Any]](function: Function, *arguments: object) -> Function:
    """Return a kernel, compiled for the types of ``arguments``, to pass to another kernel.

    The other kernel calls its machine code. A call by name would compile it a second time.
    """
    dispatcher: Any = function
    argument_types = tuple(map(numba.typeof, arguments))
    dispatcher.compile(argument_types)
    linked: Any = types.CompileResultWAP(dispatcher.overloads[argument_types])
    linked._numba_type_ = numba.typeof(linked)  # spares each call the type inference
    return cast(Function, linked)


def as_read_only(array: ArrayLike, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return a read-only, C-ordered view, so that all inputs share one compiled signature."""
    view = np.ascontiguousarray(array, dtype=dtype).view()
    view.flags.writeable = False
    return view


@cache
def _hash_kernel_sources() -> bytes:
    digest = hashlib.sha256()
    for source in sorted(resources.files(__package__).iterdir(), key=lambda file: file.name):
        if source.name.endswith(".py"):
            digest.update(source.read_bytes())
    return digest.digest()


class _KernelCache(caching.FunctionCache):
    """Numba's disk cache, keyed on the sources of all kernels.

    Numba's own key covers one file, and so misses a change in a subkernel from another file.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _hash_kernel_sources()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a corrupt entry can raise any exception
            logger.debug("Rebuilding the unreadable cache of %s", self, exc_info=True)
            self.flush()
            return None


class _CompilationListener(event.Listener):
    """Logs once per process that kernels are being compiled, which explains the delay."""

    has_logged = False

    def on_start(self, compilation: event.Event) -> None:
        module_name = compilation.data["dispatcher"].py_func.__module__
        if module_name.startswith("vicinal.") and not self.has_logged:
            self.has_logged = True
            logger.warning(
                "vicinal: compiling for this processor. This happens once and takes up to "
                "about 20 seconds."
            )

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompilationListener())
