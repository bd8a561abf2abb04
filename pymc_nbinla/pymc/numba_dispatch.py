"""The Ops under Numba."""

from collections.abc import Callable
from hashlib import sha256
from typing import Any

import numpy as np
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from pymc_nbinla.families import total
from pymc_nbinla.jit import DIGEST
from pymc_nbinla.maths import Value
from pymc_nbinla.pymc.ops import MISMATCH, CountOp, LogLikelihood


def _cache_key(op: Op, *details: object) -> str:
    """PyTensor keeps compiled graphs for as long as their key stays the same, so it covers the code inside them."""
    return sha256(repr((type(op), details, DIGEST)).encode()).hexdigest()


@numba_njit
def _flat(x: Value) -> Value:
    """Always a copy: constants are read-only, and would have the kernels compiled a second time."""
    return x.ravel().astype(np.float64)


@register_funcify_and_cache_key(CountOp)
def _count_op(op: CountOp, node: Apply, **kwargs: Any) -> tuple[Callable[..., Any], str]:
    kernel, dtype, one_size = op.kernel, np.dtype(node.outputs[0].dtype).type, all(node.inputs[2].broadcastable)

    @numba_njit
    def count_op(y: Value, log_mean: Value, log_size: Value) -> tuple[Value, Value, Value]:
        if y.shape != log_mean.shape or not (one_size or log_size.shape == y.shape):
            raise ValueError(MISMATCH)
        value, mean_slope, size_slope = kernel(_flat(y), _flat(log_mean), _flat(log_size))
        return (
            np.asarray(value, dtype).reshape(y.shape),
            np.asarray(mean_slope, dtype).reshape(y.shape),
            np.asarray(size_slope, dtype).reshape(y.shape),
        )

    return count_op, _cache_key(op, dtype, one_size)


@register_funcify_and_cache_key(LogLikelihood)
def _log_likelihood(op: LogLikelihood, node: Apply, **kwargs: Any) -> tuple[Callable[..., Any], str]:
    kernel = total.log_likelihood

    @numba_njit
    def log_likelihood(y: Value, log_mean: Value, log_size: Value) -> tuple[Value, Value, Value]:
        if y.shape != log_mean.shape:
            raise ValueError(MISMATCH)
        value, mean_slope, size_slope = kernel(np.ascontiguousarray(y), np.ascontiguousarray(log_mean), log_size.item())
        return np.asarray(value), mean_slope, np.asarray(size_slope)

    return log_likelihood, _cache_key(op)
