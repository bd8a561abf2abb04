"""The sparse Ops under Numba."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any

import numpy as np
from numba.extending import intrinsic
from pytensor.graph import Apply
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from pymc_nbinla.jit import DIGEST
from pymc_nbinla.pymc.sparse_ops import KernelOp


@intrinsic
def _as_writable(typing_context: Any, array: Any) -> tuple[Any, Callable[..., Any]]:
    """The same memory, typed so that a constant does not have the kernels compiled again. They only read it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.nrt.incref(builder, array, arguments[0])
        return arguments[0]

    return array.copy(readonly=False)(array), generate


@register_funcify_and_cache_key(KernelOp)
def _kernel_op(op: KernelOp, node: Apply, **kwargs: Any) -> tuple[Callable[..., Any], str]:
    names = [f"x{k}" for k in range(len(node.inputs))]
    arguments = ", ".join(f"as_writable(np.ascontiguousarray({name}))" for name in names)
    source = f"def kernel_op({', '.join(names)}): return kernel({arguments}){'[0]' * (len(node.outputs) == 1)}"
    scope = {"kernel": op.kernel, "as_writable": _as_writable, "np": np, "__name__": __name__}
    function = numba_njit(compile_numba_function_src(source, "kernel_op", scope))
    return function, sha256(f"{type(op)}{DIGEST}".encode()).hexdigest()
