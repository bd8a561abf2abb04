"""How kernels are compiled: cached on disk, free of the GIL, and announced when a first run has to wait for them."""

import sys
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.core import event

# Sums may be reordered and fused so that they vectorise; infinities and NaNs keep their meaning.
REORDER = {"reassoc", "contract", "nsz"}
_SOURCES = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
DIGEST = sha256(b"".join(source for source in _SOURCES if b"pymc_nbinla.jit import" in source)).hexdigest()[:10]
"""Changes with any file that compiles code, since each imports from this one."""


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """`numba.njit` with the package's options; use as `@kernel` or `@kernel(fastmath=REORDER)`."""
    if function is None:
        return partial(kernel, **options)
    # Numba files a cached kernel under this name, and would not notice a change in another file that it calls.
    function.__qualname__ += f"_{DIGEST}"
    return numba.njit(function, cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)


# For formulas that depend on the order of their subtractions: fusing is allowed and reordering is not.
inlined = kernel(fastmath={"contract"}, forceinline=True)
loop = kernel(fastmath={"contract"})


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
