"""How kernels are compiled. Importing this module imports numba, so whatever needs it is imported on first use."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a function at its first call, and cache it on disk. It runs without the interpreter's lock."""
    options = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(_Function, numba.njit(**options)(function))


class _Notice(event.Listener):  # type: ignore[misc]
    """Explains the wait, once. numba sends this event only when its cache has no answer."""

    given = False

    def on_start(self, compilation: Any) -> None:
        if not self.given and compilation.data["dispatcher"].py_func.__module__.startswith("cpnbuild."):
            self.given = True
            print("Compiling the inference kernels. Later runs start without this wait.", file=sys.stderr, flush=True)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Notice())
