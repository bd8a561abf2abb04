"""A latent term as the engines and the results see it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from scipy import sparse

from pymc_nbinla.hyper import Hyper
from pymc_nbinla.maths import NUMPY, Floats, Ints, Maths, Value


class Field(ABC):
    """A Gaussian field with precision Q(θ) = Σₖ cₖ(θ)·Rₖ, on the subspace `constraints @ (x − mean) = 0`.

    log p(x | θ) = ½·log_det(θ) − ½·rank·log 2π − ½·(x − mean)ᵀQ(x − mean), with respect to the subspace's own
    Lebesgue measure. The density is flat along `flat`.
    """

    size: int
    count: int
    """How many entries of θ it reads."""
    mean: Floats
    parts: tuple[sparse.csr_array, ...]
    """The symmetric Rₖ."""
    constraints: sparse.csr_array
    """Linearly independent rows."""
    flat: sparse.csr_array
    """Rows that span the directions which Q does not penalise and the constraints allow."""
    pins: Ints
    """Nodes whose removal leaves Q positive definite: as many as Q has null directions."""

    @property
    def rank(self) -> int:
        return int(self.size - self.constraints.shape[0] - self.flat.shape[0])

    @abstractmethod
    def coefficients(self, theta: Sequence[Value], xp: Maths = NUMPY) -> list[Value]:
        """The scalars cₖ(θ)."""

    @abstractmethod
    def log_det(self, theta: Sequence[Value], xp: Maths = NUMPY) -> Value:
        """The log of the product of Q's non-zero eigenvalues on the subspace."""


@dataclass(frozen=True, eq=False)
class Variable:
    """A variable of the posterior: `matrix @ x` for the term's field x, reshaped to `coords`."""

    name: str
    coords: dict[str, pd.Index]
    matrix: sparse.csr_array


@dataclass(frozen=True, eq=False)
class Listing:
    """An entry of `summary_random`: `matrix @ x`, in pyINLA's row order."""

    label: str
    ids: pd.Index
    matrix: sparse.csr_array
    noise: Floats
    """The variance that each row has besides."""


@dataclass(frozen=True, eq=False)
class Pieces:
    """A field (total, u) as two independent ones: u ~ `spatial`, and total − loading(θ)·u ~ `residual`.

    All three read the term's whole θ.
    """

    spatial: Field
    residual: Field
    loading: Callable[[Sequence[Value], Maths], Value]
    total_at: Ints
    """Where the nodes of `residual` lie in the term's field."""
    spatial_at: Ints
    """Where the nodes of `spatial` lie in the term's field."""


@dataclass(frozen=True, eq=False)
class Term:
    label: str
    """The user's spelling of its id."""
    field: Field
    hypers: tuple[Hyper, ...]
    """In the order in which `field` reads θ, fixed ones included."""
    design: sparse.csr_array
    """rows × field.size: what the field adds to η, through its copies too."""
    variables: tuple[Variable, ...]
    listings: tuple[Listing, ...]
    pieces: Pieces | None = None
    """For bym and bym2, unless a `diagonal` ties the two pieces together."""
