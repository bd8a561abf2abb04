"""One PyMC random variable for any distribution that is given as a Python object."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from types import MethodType
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point
from pymc.distributions.transforms import _default_transform
from pymc.logprob.abstract import _logprob
from pymc.logprob.transforms import Transform
from pymc.printing import str_for_dist
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from pymc_nbinla.maths import Floats, Value


class Law(ABC):
    """The distribution of one whole variable, given some parameters."""

    name: str
    start: Floats
    """A typical value, of the variable's shape."""
    transform: Transform | None
    """Its methods are given the generator, the parameters and then any hints."""

    @abstractmethod
    def log_density(self, value: Value, *parameters: Value) -> Value: ...

    @abstractmethod
    def draw(self, rng: np.random.Generator, *parameters: Floats) -> Floats: ...


class Draw(Op):
    """(seed, *parameters) → a draw, made by the same NumPy code on every backend."""

    __props__ = ("law",)

    def __init__(self, law: Law) -> None:
        self.law = law

    def make_node(self, *inputs: Value) -> Apply:
        return Apply(self, inputs, [pt.tensor(dtype="float64", shape=self.law.start.shape)])

    def call(self, seed: Any, *parameters: Floats) -> Floats:
        draw = self.law.draw(np.random.default_rng(int(seed)), *map(np.asarray, parameters))
        return np.array(draw, float, order="C").reshape(self.law.start.shape)

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: list[list[Any]]) -> None:
        outputs[0][0] = self.call(*inputs)

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[Any]:
        return [self.law.start.shape]


@register_funcify_and_cache_key(Draw)
def _draw(op: Draw, node: Apply, **kwargs: Any) -> tuple[Callable[..., Any], None]:
    result = numba.types.Array(numba.float64, op.law.start.ndim, "C")

    def call(inputs: Any) -> Floats:
        return op.call(*inputs)

    @numba_njit
    def draw(*inputs: Value) -> Value:
        with numba.objmode(value=result):
            value = call(inputs)
        return value

    return draw, None


class LawRV(SymbolicRandomVariable):
    def __init__(self, *args: Any, law: Law, count: int, **kwargs: Any) -> None:
        self.count = count  # of the parameters
        self.law, self._print_name = law, (law.name, f"\\operatorname{{{law.name}}}")
        super().__init__(*args, name=law.name, **kwargs)


def add(
    name: str, law: Law, parameters: Sequence[Value], hints: Sequence[Value] = (), dims: Sequence[str] | None = None
) -> Value:
    """A free variable of the enclosing model. Only its transform reads the `hints`."""
    rng, count, parameters = pt.random.shared_rng(seed=None), len(parameters), [*parameters, *hints]
    inner = [x.type() for x in (rng, *parameters)]
    next_rng, seed = pt.random.integers(0, 2**62, rng=inner[0], return_next_rng=True)
    value = Draw(law)(seed, *inner[1 : 1 + count])
    cores = [f"({','.join(f'd{k}_{axis}' for axis in range(x.ndim))})" for k, x in enumerate([*parameters, value])]
    signature = f"{','.join(['[rng]', *cores[:-1]])}->[rng],{cores[-1]}"
    op = LawRV(inputs=inner, outputs=[next_rng, value], extended_signature=signature, law=law, count=count)
    rv = op(rng, *parameters)
    rv.str_repr = MethodType(str_for_dist, rv)
    rv._repr_latex_ = MethodType(partial(str_for_dist, formatting="latex"), rv)
    return pm.modelcontext(None).register_rv(rv, name, dims=dims)


@_logprob.register(LawRV)
def _log_density(op: LawRV, values: list[Value], rng: Value, *parameters: Value, **kwargs: Any) -> Value:
    return op.law.log_density(values[0], *parameters[: op.count])


@_support_point.register(LawRV)
def _start(op: LawRV, rv: Value, *inputs: Value) -> Value:
    return pt.constant(op.law.start)


@_default_transform.register(LawRV)
def _transform(op: LawRV, rv: Value) -> Transform | None:
    return op.law.transform
