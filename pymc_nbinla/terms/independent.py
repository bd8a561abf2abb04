"""Effects with no order or neighbours: iid, correlated pairs, and exchangeable groups."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from pymc_nbinla.errors import PyINLAError, check_rows
from pymc_nbinla.hyper import BelowOne
from pymc_nbinla.maths import NUMPY, Maths, Value
from pymc_nbinla.terms.autoregressive import RHO, log_unexplained
from pymc_nbinla.terms.axis import MAX_NODES, categories, numbered, plain
from pymc_nbinla.terms.kind import PRECISION, Default, Kind, Scaled, identity
from pymc_nbinla.terms.settings import Settings, wrong

MAX_EXCHANGEABLE = 1_000


class IID(Scaled):
    """Q = τ·diag(scale)."""

    keys = ("scale",)

    def __init__(self, options: Settings, ids: pd.Index) -> None:
        self.axis = categories(options, ids)
        scale = options.vector("scale", len(self.axis), 1.0)
        check_rows(options.at("scale"), scale, scale <= 0, "give one positive number for each level")
        self.define([identity(len(scale))])
        self.parts[0].data[:] = scale
        self.log_constant = float(np.log(scale).sum())


def standard(size: int) -> IID:
    """τI on `size` nodes."""
    return IID(Settings("iid", {"n": size}, ["n"]), pd.Index([]))


def _component(k: int) -> Default:
    return replace(
        PRECISION,
        names=(f"prec{k}", f"log precision{k}"),
        label=f"Precision for {{}} (component {k})",
        internal_label=f"Log precision for {{}} (component {k})",
        prior=None,
    )


class IID2D(Kind):
    """Q = Σ⁻¹ ⊗ I for m pairs, where Σ has variances 1/τ₁, 1/τ₂ and correlation ρ. Pair i is nodes i and m + i."""

    defaults = (
        replace(_component(1), prior="wishart2d", param=(4, 1, 1, 0)),
        _component(2),
        Default(("rho", "cor", "logit correlation"), "Rho1:2 for {}", "Rho_intern1:2 for {}", RHO.scale, None, (), 4.0),
    )

    def __init__(self, options: Settings, ids: pd.Index) -> None:
        n = options.integer("n", least=2, most=MAX_NODES)
        if n % 2:
            raise wrong(options.at("n"), n, "twice the number of pairs")
        self.axis = numbered(options)
        sides = np.unique(self.axis.labels.get_indexer(plain(ids)) // (n // 2))
        self.side = int(sides[0]) if len(sides) == 1 else None
        """Which of each pair its own column holds, 0 or 1, unless it holds both."""
        blocks = ([[1, 0], [0, 0]], [[0, 0], [0, 1]], [[0, -1], [-1, 0]])
        self.define([sparse.kron(block, identity(n // 2), format="csr") for block in blocks])

    def sums(self) -> sparse.csr_array:
        return sparse.csr_array(np.repeat(np.eye(2), self.size // 2, axis=1))

    def coefficients(self, theta: Sequence[Value], xp: Maths = NUMPY) -> list[Value]:
        inflation = -log_unexplained(theta[2], xp)
        between = xp.tanh(theta[2] / 2) * xp.exp((theta[0] + theta[1]) / 2 + inflation)
        return [xp.exp(theta[0] + inflation), xp.exp(theta[1] + inflation), between]

    def log_det(self, theta: Sequence[Value], xp: Maths = NUMPY) -> Value:
        return self.size // 2 * (theta[0] + theta[1] - log_unexplained(theta[2], xp))


class Exchangeable(Kind):
    """Q = τ·((1 − ρ)I + ρ11ᵀ)⁻¹ on G groups, with ρ = (e^θ − 1)/(e^θ + G − 1).

    With P = 11ᵀ/G that is τ·(I − P)/(1 − ρ) + τ·P/(1 + (G − 1)ρ).
    """

    def __init__(self, options: Settings, ids: pd.Index) -> None:
        self.axis = categories(options, ids)
        self.need_levels(options, 2)
        if (n := len(self.axis)) > MAX_EXCHANGEABLE:
            raise PyINLAError(
                f"{options.where} has {n:,} exchangeable groups, and the limit is {MAX_EXCHANGEABLE:,}: "
                "use the group model 'iid' beside a term that all groups share."
            )
        self.defaults = (PRECISION, self.correlation(n))
        self.define([np.eye(n) - 1 / n, np.full((n, n), 1 / n)])

    def correlation(self, n: int) -> Default:
        return replace(RHO, scale=BelowOne(-1 / (n - 1), math.log(n - 1)), param=(0, 0.2), initial=1.0)

    def log_eigenvalues(self, theta: Value, xp: Maths) -> tuple[Value, Value]:
        """−log(1 − ρ) and −log(1 + (G − 1)ρ)."""
        contrast = xp.softplus(theta - math.log(self.size - 1)) + math.log1p(-1 / self.size)
        return contrast, contrast - theta

    def coefficients(self, theta: Sequence[Value], xp: Maths = NUMPY) -> list[Value]:
        return [xp.exp(theta[0] + value) for value in self.log_eigenvalues(theta[1], xp)]

    def log_det(self, theta: Sequence[Value], xp: Maths = NUMPY) -> Value:
        contrast, average = self.log_eigenvalues(theta[1], xp)
        return self.size * theta[0] + (self.size - 1) * contrast + average


class ExchangeablePositive(Exchangeable):
    """The same with ρ = expit(θ)."""

    def correlation(self, n: int) -> Default:
        return replace(RHO, scale=BelowOne(), prior="pc.cor0", param=(0.5, 0.5), initial=1.0)

    def log_eigenvalues(self, theta: Value, xp: Maths) -> tuple[Value, Value]:
        return xp.softplus(theta), -xp.log1p((self.size - 1) * xp.sigmoid(theta))
