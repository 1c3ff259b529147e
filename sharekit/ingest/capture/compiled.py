"""How packet loops are compiled, and cached between runs.

Kernels allocate nothing, so they run without numba's reference counting, which would otherwise
cost more than the work done on a packet.
"""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def inlined(function: Function) -> Function:
    """A part of a kernel. It stays callable as plain Python."""
    return cast(Function, register_jitable(_nrt=False, forceinline=True)(function))


def kernel(function: Function) -> Function:
    """A loop that Python calls. It may use its own package and this one."""
    # numba notices changes to a function's own file only. Naming the cache entry after all the
    # sources keeps an upgrade from running yesterday's dissector.
    folder = Path(inspect.getfile(function)).parent
    function.__qualname__ += f"_{_fingerprint(folder)}"
    return cast(Function, numba.njit(cache=True, nogil=True, _nrt=False)(function))


@functools.cache
def _fingerprint(folder: Path) -> str:
    sources = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    digest = hashlib.sha256(b"checked" if numba.config.BOUNDSCHECK else b"")
    for source in sources:
        digest.update(source.read_bytes())
    return digest.hexdigest()[:12]
