"""PyTensor Ops of a count, a log mean and a log size. Each returns its slopes with its value, from one pass."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from importlib import import_module
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.graph.replace import _vectorize_node
from pytensor.scalar import upcast

from pymc_nbinla.families import counts, density, kernels, tails, total
from pymc_nbinla.maths import Value
from pymc_nbinla.pymc.maths import TENSOR, as_float

JAX_DISPATCH = "pymc_nbinla.pymc.jax_dispatch"
MISMATCH = "The counts, the linear predictor and the size have different shapes: give each one entry per row."


class CountOp(Op):
    """(y, log μ, log n) → a value, its slope in log μ and its slope in log n, elementwise with broadcasting."""

    __props__ = ()
    kernel: Any
    """The same map on flat arrays."""
    takes_one_size = False
    """Whether the kernel is given a size that all rows share just once."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (type(self), JAX_DISPATCH in sys.modules)

    def make_node(self, y: Value, log_mean: Value, log_size: Value) -> Apply:
        inputs = [pt.as_tensor(y), as_float(log_mean), as_float(log_size)]
        shape = reduce(pt.second, inputs).type.shape
        y, log_mean, log_size = (pt.atleast_Nd(x, n=len(shape)) for x in inputs)
        y, log_mean = (_broadcast(x, y, log_mean, log_size) for x in (y, log_mean))
        if not (self.takes_one_size and all(log_size.broadcastable)):
            log_size = _broadcast(log_size, log_mean)
        dtype = upcast(log_mean.dtype, log_size.dtype)
        return Apply(self, [y, log_mean, log_size], [pt.tensor(dtype=dtype, shape=shape) for _ in range(3)])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        y, log_mean, log_size = inputs
        if y.shape != log_mean.shape or not (log_size.shape == y.shape or all(node.inputs[2].broadcastable)):
            raise ValueError(MISMATCH)
        results = self.kernel(*(counts.flat(x, x.shape) for x in inputs))
        for output, result in zip(outputs, results, strict=True):
            output[0] = np.asarray(result.reshape(y.shape), node.outputs[0].dtype)

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [shapes[1]] * 3

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[False] * 3, [True] * 3, [True] * 3]

    def jacobian(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> list[Sequence[Value]]:
        """For each output that can be differentiated, its derivatives in log μ and log n."""
        return [outputs[1:]]

    def pullback(self, inputs: Sequence[Value], outputs: Sequence[Value], cotangents: Sequence[Value]) -> list[Value]:
        jacobian, used = self.jacobian(inputs, outputs), _connected(cotangents)
        if max(used) >= len(jacobian):
            return [disconnected_type(), *(grad_not_implemented(self, i, inputs[i]) for i in (1, 2))]
        in_mean, in_size = (pt.add(*(cotangents[k] * jacobian[k][i] for k in used)) for i in (0, 1))
        return [disconnected_type(), in_mean, in_size.sum(keepdims=True) if all(inputs[2].broadcastable) else in_size]


class LogPmf(CountOp):
    """log P(Y = y), which is −∞ if y is not a count or log μ is −∞."""

    kernel = staticmethod(kernels.log_pmf)
    takes_one_size = True

    def jacobian(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> list[Sequence[Value]]:
        y, log_mean, log_size = inputs
        y = pt.maximum(y, 0).astype(outputs[0].dtype)
        in_mean, in_both, in_size = density.second_derivatives(y, log_mean, log_size, outputs[1], outputs[2], TENSOR)
        return [outputs[1:], (in_mean, in_both), (in_both, in_size)]


class BelowSaturated(CountOp):
    """`LogPmf` less its value at μ = y, which leaves no gamma function. A rewrite brings it in."""

    kernel = staticmethod(kernels.below_saturated)
    takes_one_size = True


class TailRatio(CountOp):
    """P(Y ≤ y)/P(Y = y), or −P(Y > y)/P(Y = y) where that tail is the smaller. It has first derivatives only."""

    kernel = staticmethod(tails.ratios_and_slopes)


class LogLikelihood(Op):
    """`LogPmf` for vectors of whole counts with one size, its first and last outputs summed. A rewrite brings it in."""

    __props__ = ()

    def make_node(self, y: Value, log_mean: Value, log_size: Value) -> Apply:
        return Apply(self, [y, log_mean, log_size], [pt.dscalar(), log_mean.type(), pt.dscalar()])

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        y, log_mean, log_size = inputs
        if y.shape != log_mean.shape:
            raise ValueError(MISMATCH)
        results = total.log_likelihood(np.ravel(y), np.ravel(log_mean), float(log_size))
        for output, result in zip(outputs, results, strict=True):
            output[0] = np.asarray(result)

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [(), shapes[1], ()]


@_vectorize_node.register(CountOp)
def _vectorize(op: CountOp, node: Apply, *batched: Value) -> Apply:
    return op.make_node(*batched)  # a node's inputs have equal rank, so new leading axes line up


def _unpickle(kind: type[CountOp], jax_was_used: bool) -> CountOp:
    """A compiled function is linked again in a new process, without the rewrite that loads the JAX dispatch."""
    if jax_was_used:
        with suppress(ImportError):
            import_module(JAX_DISPATCH)
    return kind()


def _broadcast(x: Value, *others: Value) -> Value:
    """`x` broadcast against `others`, and untouched if it is already as large."""
    for other in others:
        if any(mine and not theirs for mine, theirs in zip(x.broadcastable, other.broadcastable, strict=True)):
            x = pt.second(other, x)
    return x


def _connected(cotangents: Sequence[Value]) -> list[int]:
    return [k for k, cotangent in enumerate(cotangents) if not isinstance(cotangent.type, DisconnectedType)]
