"""How the families' kernels are compiled."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

from pymc_nbinla.jit import REORDER, kernel

_FILES = ("compiling.py", "elementary.py", "kernels.py", "tails.py", "total.py")
DIGEST = sha256(b"".join(Path(__file__).with_name(name).read_bytes() for name in _FILES)).hexdigest()[:10]
"""Changes with the source of any kernel."""


def _compiler(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    def decorate(function: Callable[..., Any]) -> Any:
        # Numba files a cached kernel under this name, and would not notice a change in another file that it inlines.
        function.__qualname__ += f"_{DIGEST}"
        return kernel(function, **options)

    return decorate


# Fusing is allowed and reordering is not, because the formulas depend on the order of their subtractions.
inlined = _compiler(fastmath={"contract"}, forceinline=True)
loop = _compiler(fastmath={"contract"})
summing_loop = _compiler(fastmath=REORDER)
