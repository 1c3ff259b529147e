"""How packet loops are compiled, and cached between runs.

Importing numba takes longer than rewriting two million packets. So numba compiles each kernel
once, to machine code that needs nothing from numba, and later runs only load that code. In return
a kernel takes only integers and contiguous arrays, allocates nothing, and raises nothing. It
keeps no state and runs without Python's lock, so threads may call it on arrays of their own.

NUMBA_BOUNDSCHECK=1 and NUMBA_DISABLE_JIT=1 work as usual: with either, numba itself runs kernels.
"""

import contextlib
import ctypes
import functools
import hashlib
import inspect
import os
import threading
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from sharekit.errors import OutputError
from sharekit.files import atomic_write, cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])
# For each argument, an array's element type and number of dimensions, or None for an integer.
Signature = tuple[tuple[np.dtype[Any], int] | None, ...]

_ENTRY = "sharekit_kernel"
_DEBUGGING = any(os.environ.get(f"NUMBA_{name}") == "1" for name in ("BOUNDSCHECK", "DISABLE_JIT"))
# Reference counting and division checks would call back into numba.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_unregistered: list[Callable[..., Any]] = []
# Without it, one thread could compile while another is still registering a kernel's parts.
_loading = threading.Lock()


def inlined(function: Function) -> Function:
    """A part of a kernel. It stays callable as plain Python."""
    _unregistered.append(function)
    return function


def kernel(function: Function) -> Function:
    """A loop that Python calls. It may use its own package and this one.

    It returns what its annotation says: nothing, an integer, or a tuple of integers.
    """
    annotation = inspect.signature(function).return_annotation
    results = 1 if annotation is int else len(typing.get_args(annotation))

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        signature = tuple(
            (a.dtype, a.ndim) if isinstance(a, np.ndarray) else None for a in arguments
        )
        with _loading:
            entry = None if _DEBUGGING else _load(function, signature, results)
            fallback: Any = _jitted(function) if entry is None else None
        if entry is None:
            return fallback(*arguments)
        returned = (ctypes.c_int64 * results)()
        words: list[Any] = [returned]
        for argument in arguments:
            if not isinstance(argument, np.ndarray):
                words.append(argument)
            elif argument.flags.c_contiguous:
                words += (argument.ctypes.data, *argument.shape)
            else:
                raise ValueError(f"{function.__name__} takes only contiguous arrays")
        entry(*words)
        return returned[0] if annotation is int else tuple(returned) or None

    return cast(Function, call)


@functools.cache
def _jitted(function: Callable[..., Any]) -> Any:
    import numba.extending

    while _unregistered:
        numba.extending.register_jitable(forceinline=True, **_OPTIONS)(_unregistered.pop())
    return numba.njit(forceinline=True, **_OPTIONS)(function)


@functools.cache
def _load(function: Callable[..., Any], signature: Signature, results: int) -> Any:
    import llvmlite.binding as llvm

    # Every file that a kernel may use counts, so an upgrade never runs yesterday's dissector.
    sources = [_fingerprint(Path(file).parent) for file in (inspect.getfile(function), __file__)]
    identity = f"{sources} {function.__module__} {signature} {llvm.get_process_triple()}"
    name = f"{function.__name__}-{hashlib.sha256(identity.encode()).hexdigest()[:24]}"
    code = _cached(name, lambda: _compile(function, signature, results))
    if not code:
        return None
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    types: list[Any] = [ctypes.c_void_p]
    for array in signature:
        types += [ctypes.c_void_p, *[ctypes.c_int64] * array[1]] if array else [ctypes.c_int64]
    entry: Any = ctypes.CFUNCTYPE(None, *types)(engine.get_function_address(_ENTRY))
    entry.engine = engine  # It owns the code.
    return entry


def _cached(name: str, build: Callable[[], bytes]) -> bytes:
    """The user's cache serves a read-only install too. Without one, each run compiles."""
    path = cache_folder() / "kernels" / name
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        checksum, code = stored[:32], stored[32:]
        if hashlib.sha256(code).digest() == checksum:
            return code
    code = build()
    with contextlib.suppress(OSError, OutputError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(hashlib.sha256(code).digest() + code)
    return code


def _compile(function: Callable[..., Any], signature: Signature, results: int) -> bytes:
    """Machine code for a C function that takes each array as a pointer and a shape.

    Empty if the code still calls into numba, which must then run the kernel itself.
    """
    import llvmlite.binding as llvm
    import numba

    parameters, arguments = {"results": numba.types.CPointer(numba.int64)}, []
    for number, array in enumerate(signature):
        name = f"argument{number}"
        parameters[name] = (
            numba.types.CPointer(numba.from_dtype(array[0])) if array else numba.int64
        )
        shape = [f"{name}_size{axis}" for axis in range(array[1] if array else 0)]
        parameters |= dict.fromkeys(shape, numba.int64)
        arguments.append(f"carray({name}, ({', '.join(shape)},))" if array else name)
    targets = "".join(f"results[{n}], " for n in range(results)) if results != 1 else "results[0]"
    # numba takes no *args here, so the wrapper is spelled out.
    source = f"def entry({', '.join(parameters)}): {targets or '_'} = body({', '.join(arguments)})"
    scope = {"body": _jitted(function), "carray": numba.carray, "__name__": __name__}
    exec(source, scope)
    compiled = numba.cfunc(numba.void(*parameters.values()))(scope["entry"])

    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = _ENTRY
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name != _ENTRY:
            value.linkage = "internal"
    machine = _target_machine()
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    passes.getModulePassManager().run(module, passes)
    if any(f.is_declaration and not f.name.startswith("llvm.") for f in module.functions):
        return b""
    return bytes(machine.emit_object(module))


def _target_machine() -> Any:
    """For any processor of this kind, since machines may share a home folder."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)


@functools.cache
def _fingerprint(folder: Path) -> str:
    sources = sorted(folder.glob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
