"""The sum of a Besag field and independent noise, held as x = (total, u) so that its precision is sparse."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd
from scipy import sparse

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.hyper import BelowOne
from pymc_nbinla.maths import NUMPY, Maths, Value
from pymc_nbinla.terms.besag import SPATIAL_PRECISION, Besag
from pymc_nbinla.terms.combined import Derived
from pymc_nbinla.terms.constraints import constrain
from pymc_nbinla.terms.independent import standard
from pymc_nbinla.terms.kind import PRECISION, Default, Kind, View, identity
from pymc_nbinla.terms.settings import Settings, wrong
from pymc_nbinla.terms.term import Field


class Piece(Derived):
    """A field e^t·R whose t is a function of the whole term's θ."""

    def __init__(self, base: Field, log_precision: Callable[[Sequence[Value], Maths], Value]) -> None:
        super().__init__(base)
        self.count, self.log_precision = 2, log_precision

    def coefficients(self, theta: Sequence[Value], xp: Maths = NUMPY) -> list[Value]:
        return self.base.coefficients([self.log_precision(theta, xp)], xp)

    def log_det(self, theta: Sequence[Value], xp: Maths = NUMPY) -> Value:
        return self.base.log_det([self.log_precision(theta, xp)], xp)


class BYM(Kind):
    """total = ℓ·u + v, with u ~ Besag of precision τₛ and v iid of precision τᵥ. Here ℓ = 1.

    xᵀQx = τᵥ·‖total − ℓ·u‖² + τₛ·uᵀRu. The constraints act on u, and are part of this field from the start.
    """

    keys = Besag.keys
    defaults: tuple[Default, ...] = (
        replace(
            SPATIAL_PRECISION,
            names=("prec", "prec.unstruct", "log unstructured precision"),
            label="Precision for {} (iid component)",
            internal_label="Log precision for {} (idd component)",
        ),
        replace(
            SPATIAL_PRECISION,
            names=("prec.spatial", "log spatial precision"),
            label="Precision for {} (spatial component)",
            internal_label="Log precision for {} (spatial component)",
        ),
    )
    scaled = False

    def __init__(self, options: Settings, ids: pd.Index) -> None:
        self.besag = Besag(options, ids, self.scaled)
        self.axis, n = self.besag.axis, self.besag.size
        self.spatial = u = Piece(constrain(self.besag, options), self.log_spatial_precision)
        self.residual = Piece(standard(n), self.log_residual_precision)
        if u.mean.any():
            raise PyINLAError(f"{options.at('extraconstr')} has a non-zero 'e', which this model cannot hold: use 0.")
        blocks = ([[1, 0], [0, 0]], [[0, -1], [-1, 0]], [[0, 0], [0, 1]])
        parts = [sparse.kron(block, identity(n), format="csr") for block in blocks]
        parts.append(sparse.kron(blocks[2], u.parts[0], format="csr"))
        self.define(parts, sparse.hstack([u.flat, u.flat]), n + u.pins)
        self.constraints = u.constraints @ identity(2 * n)[n:]

    def log_residual_precision(self, theta: Sequence[Value], xp: Maths) -> Value:
        return theta[0]

    def log_spatial_precision(self, theta: Sequence[Value], xp: Maths) -> Value:
        return theta[1]

    def loading(self, theta: Sequence[Value], xp: Maths = NUMPY) -> Value:
        return 1.0

    def views(self) -> list[View]:
        n, nodes = len(self.axis), identity(self.size)
        return [View("", "level", self.axis.labels, nodes[:n]), View("spatial", "level", self.axis.labels, nodes[n:])]

    def coefficients(self, theta: Sequence[Value], xp: Maths = NUMPY) -> list[Value]:
        (precision,), loading = self.residual.coefficients(theta, xp), self.loading(theta, xp)
        return [precision, precision * loading, precision * loading**2, *self.spatial.coefficients(theta, xp)]

    def log_det(self, theta: Sequence[Value], xp: Maths = NUMPY) -> Value:
        # A flat direction of u moves the total too, which makes it √2 times as long.
        stretch = self.flat.shape[0] * math.log(2)
        return self.residual.log_det(theta, xp) + self.spatial.log_det(theta, xp) + stretch


class BYM2(BYM):
    """total = (√φ·u + √(1 − φ)·v)/√τ for standardised u and v: ℓ = √(φ/τ), τᵥ = τ/(1 − φ), τₛ = 1 and R is scaled."""

    scaled = True

    def __init__(self, options: Settings, ids: pd.Index) -> None:
        if not options.flag("scale.model", True):
            raise wrong(options.at("scale.model"), False, "True, as bym2 is always scaled, or use the model 'bym'")
        super().__init__(options, ids)
        if self.flat.shape[0]:
            raise PyINLAError(
                f"{options.where} leaves the level of a connected component free, so that φ has no meaning: "
                "keep 'constr' and 'adjust.for.con.comp' True, or use the model 'bym'."
            )
        structure = constrain(self.besag, Settings(options.where, {}, ()))
        phi = Default(("phi", "logit phi"), "Phi for {}", "Logit phi for {}", BelowOne(), "pc", (0.5, 0.5), -3.0)
        self.defaults = (replace(PRECISION, prior="pc.prec", param=(1, 0.01)), replace(phi, structure=structure))

    def log_residual_precision(self, theta: Sequence[Value], xp: Maths) -> Value:
        return theta[0] + xp.softplus(theta[1])

    def log_spatial_precision(self, theta: Sequence[Value], xp: Maths) -> Value:
        return 0.0

    def loading(self, theta: Sequence[Value], xp: Maths = NUMPY) -> Value:
        return xp.exp(-(theta[0] + xp.softplus(-theta[1])) / 2)
