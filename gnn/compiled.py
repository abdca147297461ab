"""Functions that Numba compiles to machine code, once for each version of the source. They check no index."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import config
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

CONFIG: Any = config  # its settings are made at run time
# Sums may be reordered, so that they use vector instructions. Infinities keep their meaning.
FAST_MATH = {"reassoc", "contract", "nsz"}
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": FAST_MATH, "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """For a function that Python calls."""
    usual, CONFIG.CACHE_DIR = CONFIG.CACHE_DIR, CACHE
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, **OPTIONS)(function))
    except RuntimeError:  # neither that folder nor the user's own cache can be written
        return cast(Function, numba.njit(nogil=True, **OPTIONS)(function))
    finally:
        CONFIG.CACHE_DIR = usual


def inner(function: Callable[..., Result]) -> Callable[..., Result]:
    """For one that compiled code calls. It counts no references, which is quick, so it can make no array.

    Numba checks its arguments' types. A type checker cannot: it takes an array's element for an array.
    """
    # Inlined, since a call would copy every field of its arguments, and a site has hundreds.
    return register_jitable(_nrt=False, forceinline=True, **OPTIONS)(function)


def inlined(function: Callable[..., Result]) -> Callable[..., Result]:
    """For an inner function that gives a slice of an array."""
    return numba.njit(inline="always")(function)


def _cache_folder() -> str:
    """Numba notices a change to a function's own file, but not to the files of those that it calls."""
    package, digest = Path(__file__).parent, hashlib.blake2b(digest_size=8)
    for file in sorted(package.rglob("*.py")):
        source = file.read_bytes()
        if b"compiled import" in source:
            digest.update(source)
    parent = CONFIG.CACHE_DIR or package / "__pycache__"
    return str(Path(parent, f"compiled-{digest.hexdigest()}"))


CACHE = _cache_folder()
