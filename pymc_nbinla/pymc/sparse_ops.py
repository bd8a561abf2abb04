"""Sparse Gaussian algebra as PyTensor Ops. They have first derivatives, which cost about as much as their values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type, grad_not_implemented
from pytensor.graph import Apply, Constant, Op
from scipy import sparse

from pymc_nbinla.maths import Value
from pymc_nbinla.pymc import sparse_kernels as kernels
from pymc_nbinla.sparse import Pencil, steps

type Plan = tuple[Value, Value]
"""A pencil and its parts, as two constants."""


class KernelOp(Op):
    """Calls a kernel that maps contiguous arrays to a tuple of new ones."""

    __props__ = ()
    kernel: Any
    held: int
    """How many of the first inputs describe a fixed structure, and have no derivative."""
    like: tuple[int | None, ...]
    """For each output, the input whose shape it has; None for a scalar."""
    live = 0
    """How many of the first outputs can be differentiated."""
    back: "type[KernelOp]"
    """Maps the inputs, the outputs and the live cotangents to the cotangents of the inputs that are not held."""

    def make_node(self, *given: Value) -> Apply:
        inputs = [pt.as_tensor(x) for x in given]
        inputs[self.held :] = [x.astype("float64") for x in inputs[self.held :]]
        return Apply(self, inputs, [pt.tensor(dtype="float64", shape=shape) for shape in self.static_shapes(inputs)])

    def static_shapes(self, inputs: Sequence[Value]) -> list[tuple[int | None, ...]]:
        return self._shapes([x.type.shape for x in inputs])

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return self._shapes(shapes)

    def _shapes(self, shapes: Sequence[Any]) -> list[Any]:
        return [() if k is None else tuple(shapes[k]) for k in self.like]

    def call(self, *arrays: Any) -> Any:
        return self.kernel(*(np.require(np.atleast_1d(x), requirements=("C", "W")) for x in arrays))

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        for output, result in zip(outputs, self.call(*inputs), strict=True):
            output[0] = result

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[k >= self.held] * len(node.outputs) for k in range(len(node.inputs))]

    def pullback(self, inputs: Sequence[Value], outputs: Sequence[Value], cotangents: Sequence[Value]) -> list[Value]:
        unused = [isinstance(cotangent.type, DisconnectedType) for cotangent in cotangents]
        if all(unused[self.live :]):
            seeds = [pt.zeros_like(outputs[k]) if unused[k] else cotangents[k] for k in range(self.live)]
            found = self.pull(inputs, outputs, seeds)
        else:
            found = [grad_not_implemented(self, k, inputs[k]) for k in range(self.held, len(inputs))]
        return [*(disconnected_type() for _ in range(self.held)), *found]

    def pull(self, inputs: Sequence[Value], outputs: Sequence[Value], seeds: Sequence[Value]) -> list[Value]:
        return list(self.back()(*inputs, *outputs, *seeds, return_list=True))


class FactoriseBack(KernelOp):
    kernel, held, like = staticmethod(kernels.factorise_back), 2, (2,)


class Factorise(KernelOp):
    """(*plan, c) → the factor of H = Σₖ cₖ·partₖ, and log det H on the subspace: NaN unless H is definite there."""

    kernel, held, live, back = staticmethod(kernels.factorise), 2, 2, FactoriseBack

    def static_shapes(self, inputs: Sequence[Value]) -> list[tuple[int | None, ...]]:
        return [(int(inputs[0].data[0]) if isinstance(inputs[0], Constant) else None,), ()]

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [(node.inputs[0][0],), ()]


class ColourBack(KernelOp):
    kernel, held, like = staticmethod(kernels.colour_back), 2, (2, 3, 4)


class Colour(KernelOp):
    """(*plan, factor, h, z) → x and hᵀΣh, where x ~ N(Σh, Σ) if z is standard normal; then three working vectors."""

    kernel, held, like, live, back = staticmethod(kernels.colour), 2, (3, None, 4, 4, 4), 2, ColourBack


class Whiten(KernelOp):
    """(*plan, factor, x in the order of elimination) → a z that `Colour` takes to x when h is 0."""

    kernel, held, like = staticmethod(kernels.whiten), 2, (3,)


class Squares(KernelOp):
    """(starts, pairs, entries, c, x) → Σₖ cₖ·xᵀRₖx, and its gradients in c and x."""

    kernel, held, like, live = staticmethod(kernels.squares), 3, (None, 3, 4), 1

    def pull(self, inputs: Sequence[Value], outputs: Sequence[Value], seeds: Sequence[Value]) -> list[Value]:
        return [seeds[0] * slope for slope in outputs[1:]]


class PredictBack(KernelOp):
    kernel, held, like = staticmethod(kernels.predict_back), 6, (6,)


class Predict(KernelOp):
    """(*design.rows, offset, x) → η."""

    kernel, held, like, live, back = staticmethod(kernels.predict), 6, (5,), 1, PredictBack


def plan(pencil: Pencil, parts: steps.Parts | None = None) -> Plan:
    """`parts` replace the pencil's own."""
    ints, floats = kernels.pack(pencil, parts or pencil.parts)
    return pt.constant(ints), pt.constant(floats)


def vector(scalars: Sequence[Value]) -> Value:
    return pt.stack([x.astype("float64") if isinstance(x, pt.Variable) else np.float64(x) for x in scalars])


def triangles(parts: Sequence[sparse.sparray]) -> list[sparse.coo_array]:
    return [sparse.tril(part, format="coo") for part in parts]


def log_det(pencil: Pencil, coefficients: Sequence[Value]) -> Value:
    return Factorise()(*plan(pencil), vector(coefficients))[1]


def squares(parts: Sequence[sparse.sparray], coefficients: Value, x: Value) -> Value:
    """Σₖ coefficientsₖ·xᵀ·partsₖ·x for symmetric parts."""
    lower = triangles(parts)
    pairs = np.concatenate([np.column_stack(part.coords).ravel() for part in lower], dtype=np.int64)
    both = np.concatenate([part.data * (2.0 - (part.row == part.col)) for part in lower])
    return Squares()(np.cumsum([0, *(part.nnz for part in lower)]), pairs, both, coefficients, x)[0]


def times(matrix: sparse.sparray, x: Value) -> Value:
    """matrix @ x in PyTensor's own Ops, which every backend has."""
    rows, columns = matrix.shape
    entries = sparse.csr_array(matrix).tocoo()
    if np.array_equal(entries.row, np.arange(rows)):
        return x[entries.col] * entries.data
    if 4 * entries.nnz > rows * columns:
        return pt.dot(entries.toarray(), x)
    return pt.zeros(rows, "float64")[entries.row].inc(x[entries.col] * entries.data)
