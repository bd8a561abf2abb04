"""The default transform of a Gaussian field, which is non-centred where the data say little and centred elsewhere."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from scipy import sparse

from pymc_nbinla.laplace.latent import LOG_2PI
from pymc_nbinla.maths import Floats, Value
from pymc_nbinla.pymc.field_law import FieldLaw
from pymc_nbinla.pymc.maths import TENSOR
from pymc_nbinla.pymc.sparse_ops import Colour, Factorise, Whiten, plan, squares, times, triangles, vector
from pymc_nbinla.sparse import Pencil
from pymc_nbinla.terms.kind import identity
from pymc_nbinla.terms.term import Pieces


class Gaussian(NamedTuple):
    """N(H⁻¹h, H⁻¹) for a field less its prior `mean`."""

    mean: Value
    coefficients: Value
    h: Value
    factor: Value
    log_det: Value


class Whitening(Transform):
    """x = mean + H⁻¹h + L⁻ᵀD^(−1/2)·z, where H = Q(θ) + G and exp(hᵀx − ½·xᵀGx) is roughly what the data say of x.

    The variable's hint adds to h the pull of earlier effects, so that the intercept, say, drags z along no ridge.

    Under constraints z has more entries than x has freedom. The "Jacobian" is then N(z)/N(x; H⁻¹h, H⁻¹), which leaves
    the spare directions standard normal and x with its exact law.
    """

    name, ndim_supp = "whitened", 1

    def __init__(self, law: FieldLaw, gram: sparse.sparray, h: Floats, prior: sparse.sparray | None = None) -> None:
        self.law, self.gram, self.h = law, gram, h
        self.parts = [*(law.field.parts if prior is None else [prior]), gram]
        self.pencil = Pencil(self.parts, law.field.constraints, law.field.pins)
        self.plan = plan(self.pencil)

    def evidence(self, theta: Sequence[Value], shift: Sequence[Value], h: Value) -> tuple[Value, Value]:
        """The coefficients of G, and h for the field less its mean."""
        return np.ones(1), h - sum(times(self.gram, each) for each in shift)

    def square(self, coefficients: Value, x: Value) -> Value:
        """xᵀHx."""
        return squares(self.parts, coefficients, x)

    def forward(self, value: Value, *inputs: Value) -> Value:
        gaussian, pencil = self._gaussian(inputs), self.pencil
        x = value.ravel() - gaussian.mean - self._colour(gaussian, np.zeros(len(pencil.order)))[0]
        # Multipliers are 0, and each anchor lies at its pin.
        source = np.r_[np.arange(pencil.size), np.full(pencil.size - pencil.rank, pencil.size), pencil.pins]
        return Whiten()(*self.plan, gaussian.factor, pt.concatenate([x, [0.0]])[source[pencil.order]])

    def backward(self, value: Value, *inputs: Value) -> Value:
        gaussian = self._gaussian(inputs)
        return (self._colour(gaussian, value)[0] + gaussian.mean).reshape(self.law.start.shape)

    def log_jac_det(self, value: Value, *inputs: Value) -> Value:
        gaussian, spare = self._gaussian(inputs), len(self.pencil.order) - self.pencil.rank
        if not spare:
            return -0.5 * gaussian.log_det
        x, at_mean = self._colour(gaussian, value)[:2]
        distance = self.square(gaussian.coefficients, x) - 2 * (gaussian.h * x).sum() + at_mean
        return 0.5 * (distance - (value * value).sum() - spare * LOG_2PI - gaussian.log_det)

    def _gaussian(self, inputs: Sequence[Value]) -> Gaussian:
        theta, mean = self.law.split(inputs[1:-1])
        weights, h = self.evidence(theta, inputs[1 + len(theta) : -1], self.h + inputs[-1])
        coefficients = pt.concatenate([vector(self.law.field.coefficients(theta, TENSOR)), weights])
        return Gaussian(mean, coefficients, h, *Factorise()(*self.plan, coefficients))

    def _colour(self, gaussian: Gaussian, z: Value) -> Value:
        return Colour()(*self.plan, gaussian.factor, gaussian.h, pt.specify_shape(z, len(self.pencil.order)))


class SpatialWhitening(Whitening):
    """For the spatial piece u of a total, which the data reach only through the residual's noise."""

    def __init__(self, law: FieldLaw, gram: sparse.sparray, h: Floats, pieces: Pieces) -> None:
        """`gram` and `h` are the total's."""
        super().__init__(law, identity(len(h)), h)
        self.information, self.pieces = gram.diagonal(), pieces
        parts = self.pencil.placed(triangles(self.parts))
        each_node = np.r_[parts.starts[:-1], parts.starts[-2] + 1 + np.arange(len(h))]
        self.plan = plan(self.pencil, parts._replace(starts=each_node))

    def evidence(self, theta: Sequence[Value], shift: Sequence[Value], h: Value) -> tuple[Value, Value]:
        residual, loading = self.pieces.residual, self.pieces.loading(theta, TENSOR)
        pairs = zip(residual.coefficients(theta, TENSOR), residual.parts, strict=True)
        precision = sum(coefficient * pt.constant(part.diagonal()) for coefficient, part in pairs)
        passed = loading * precision / (precision + self.information)
        return passed * loading * self.information, passed * h

    def square(self, coefficients: Value, x: Value) -> Value:
        count = len(self.parts) - 1
        return squares(self.parts[:count], coefficients[:count], x) + (coefficients[count:] * x * x).sum()


class Rebased(Transform):
    """`inner` in the basis where nearly collinear covariates lose no digits: x − mean = basis @ (inner's x − mean)."""

    name, ndim_supp = Whitening.name, 1

    def __init__(self, inner: Whitening, basis: sparse.sparray) -> None:
        self.inner, self.basis, self.mean = inner, basis, inner.law.field.mean

    def forward(self, value: Value, *inputs: Value) -> Value:
        inverse = sparse.linalg.inv(self.basis.tocsc())
        return self.inner.forward(times(inverse, value - self.mean) + self.mean, *inputs)

    def backward(self, value: Value, *inputs: Value) -> Value:
        return times(self.basis, self.inner.backward(value, *inputs) - self.mean) + self.mean

    def log_jac_det(self, value: Value, *inputs: Value) -> Value:
        return self.inner.log_jac_det(value, *inputs) + np.log(np.abs(self.basis.diagonal())).sum()  # it is triangular
