"""Gaussian fields as PyMC variables: the latent terms, and the coefficients."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.logprob.transforms import Transform
from scipy import sparse

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.laplace.latent import LOG_2PI
from pymc_nbinla.maths import NUMPY, Floats, Maths, Value
from pymc_nbinla.pymc.law import Law
from pymc_nbinla.pymc.maths import TENSOR
from pymc_nbinla.pymc.sparse_ops import squares, times, vector
from pymc_nbinla.sparse import Pencil
from pymc_nbinla.spec.spec import Fixed
from pymc_nbinla.terms.kind import identity, no_rows
from pymc_nbinla.terms.term import Field


class FieldLaw(Law):
    """The density of `Field`. Its parameters are the field's θ, one by one, and then perhaps a shift of its mean."""

    name = "GaussianField"

    def __init__(self, field: Field, start: Floats, flat: tuple[str, str] | None) -> None:
        """`flat` says what has a flat prior, if anything does, and how to make it proper."""
        self.field, self.start, self.flat = field, start, flat
        self.transform: Transform | None = None

    def split(self, parameters: Sequence[Value]) -> tuple[list[Value], Value]:
        """θ and the mean."""
        count, mean = self.field.count, self.field.mean
        return list(parameters[:count]), sum(parameters[count:], mean if mean.any() else 0)

    def log_density(self, value: Value, *parameters: Value) -> Value:
        field, (theta, mean) = self.field, self.split(parameters)
        x = pt.specify_shape(value, self.start.shape).ravel()
        exponent = squares(field.parts, vector(field.coefficients(theta, TENSOR)), x - mean)
        density = 0.5 * (field.log_det(theta, TENSOR) - field.rank * LOG_2PI - exponent)
        if not field.constraints.shape[0]:
            return density
        rows = sparse.diags_array(1 / abs(field.constraints).sum(axis=1)) @ field.constraints
        met = pt.abs(times(rows, x - mean)) <= 1e-6 * (1 + pt.abs(x).max())
        return check_parameters(density, met, msg="the field meets its constraints")

    def draw(self, rng: np.random.Generator, *parameters: Floats) -> Floats:
        if self.flat:
            raise PyINLAError("Nothing can be drawn from the prior, as that of {} is flat. {}.".format(*self.flat))
        theta, mean = self.split(parameters)
        factor = self._pencil.factor(self.field.coefficients(theta))
        return mean + factor.colour(rng.standard_normal((1, len(self._pencil.order))))[0]

    @cached_property
    def _pencil(self) -> Pencil:
        return Pencil(self.field.parts, self.field.constraints, self.field.pins)


class Coefficients(Field):
    """Independent normals, flat where the precision is 0."""

    def __init__(self, fixed: Fixed) -> None:
        self.size, self.count, self.mean, self.precision = len(fixed.labels), 0, fixed.mean, fixed.precision
        self.parts = (sparse.diags_array(fixed.precision, format="csr"),)
        self.constraints, self.pins = no_rows(self.size), np.flatnonzero(fixed.precision == 0)
        self.flat = identity(self.size)[self.pins]

    def coefficients(self, theta: Sequence[Value], xp: Maths = NUMPY) -> list[Value]:
        return [1.0]

    def log_det(self, theta: Sequence[Value], xp: Maths = NUMPY) -> Value:
        return np.log(self.precision[self.precision > 0]).sum()
