"""How kernels are compiled: cached on disk, free of the GIL, and announced when a first run has to wait for them."""

import sys
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

# Sums may be reordered and fused so that they vectorise; infinities and NaNs keep their meaning.
REORDER = {"reassoc", "contract", "nsz"}


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit` with the package's options; use as `@kernel` or `@kernel(fastmath=REORDER)`."""
    return numba.njit(function, cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)


class _Announcer(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""  # generated functions have none
        if not self.said and module.startswith(f"{__package__}."):
            self.said = True
            print("pymc_nbinla: compiling numerical kernels; later runs reuse them.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Nothing to say."""


event.register("numba:compile", _Announcer())
