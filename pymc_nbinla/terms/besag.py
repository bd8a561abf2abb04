"""Conditional autoregressions on a graph with adjacency W, whose Laplacian is L = diag(W·1) − W."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pymc_nbinla.hyper import Positive
from pymc_nbinla.maths import NUMPY, Floats, Maths, Value
from pymc_nbinla.sparse import Pencil
from pymc_nbinla.terms.axis import areas
from pymc_nbinla.terms.kind import PRECISION, Default, Kind, Scaled, geometric_mean, identity
from pymc_nbinla.terms.settings import Settings

SPATIAL_PRECISION = replace(PRECISION, param=(1, 5e-4))


class Components:
    """A graph's Laplacian and its connected components, of which islands are those with one node."""

    def __init__(self, adjacency: sparse.csr_array) -> None:
        n = adjacency.shape[0]
        self.laplacian = sparse.csr_array(sparse.diags_array(adjacency.sum(axis=1)) - adjacency)
        self.of_node = connected_components(adjacency, directed=False)[1]
        _, self.first, self.sizes = np.unique(self.of_node, return_index=True, return_counts=True)
        self.members = sparse.csr_array((np.ones(n), (self.of_node, np.arange(n))))
        self.joined = self.sizes > 1

    def factorise(self, variances: bool) -> tuple[float, Floats | None]:
        """The log of the product of L's non-zero eigenvalues, and if asked diag(L⁺) with 1 for an island.

        The field is held at zero in one node of each component and then centred. Unlike a constraint for each
        component, that takes one solve however many there are.
        """
        free = np.delete(np.arange(len(self.of_node)), self.first)
        factor = Pencil([self.laplacian[free][:, free]]).factor([1.0])
        log_det = float(factor.log_det + np.log(self.sizes).sum())
        if not variances:
            return log_det, None
        held, with_sum = np.zeros((2, len(self.of_node)))
        held[free], with_sum[free] = factor.variances(), factor.solve(np.ones(len(free)))
        size = self.sizes[self.of_node]
        centred = held - 2 * with_sum / size + (self.members @ with_sum)[self.of_node] / size**2
        return log_det, np.where(size > 1, centred, 1.0)


class Besag(Scaled):
    """xᵀRx = c·Σ (xᵢ − xⱼ)² over the edges, with c = 1 or, scaled, each component's geometric mean of diag(L⁺).

    Each component sums to zero. An island is N(0, 1/τ) if scaled, and otherwise flat.
    """

    keys = ("graph", "scale.model", "adjust.for.con.comp")
    constr = True

    def __init__(self, options: Settings, ids: pd.Index, scaled: bool = False) -> None:
        self.axis, adjacency = areas(options, ids)
        self.graph = graph = Components(adjacency)
        self.separate = options.flag("adjust.for.con.comp", True)
        if not options.flag("scale.model", scaled):
            self.define([graph.laplacian], graph.members, graph.first)
            return
        log_det, variances = graph.factorise(variances=True)
        assert variances is not None
        joined = graph.joined[graph.of_node]
        scales = np.exp(graph.members @ np.log(variances) / graph.sizes)
        if not self.separate:
            scales[:] = geometric_mean(variances[joined])
        matrix = sparse.diags_array(scales[graph.of_node]) @ graph.laplacian + sparse.diags_array(1.0 - joined)
        self.define([matrix], graph.members[graph.joined], graph.first[graph.joined])
        self.log_constant = log_det + float((graph.sizes - 1) @ np.log(scales))

    @cached_property
    def log_constant(self) -> float:  # type: ignore[override]
        return self.graph.factorise(variances=False)[0]

    def sums(self) -> sparse.csr_array:
        rows = self.graph.members[self.graph.joined]
        return rows if self.separate else sparse.csr_array(rows.sum(axis=0)[None])


class BesagProper(Kind):
    """Q = τ·(L + δI)."""

    keys = ("graph",)
    defaults = (
        replace(SPATIAL_PRECISION, initial=2.0),
        Default(("diag", "log diagonal"), "Diagonal for {}", "Log diagonal for {}", Positive(), "loggamma", (1, 1), 1),
    )

    def __init__(self, options: Settings, ids: pd.Index) -> None:
        self.axis, adjacency = areas(options, ids)
        self.graph = Components(adjacency)
        self.define([self.graph.laplacian, identity(len(self.axis))])

    @cached_property
    def _contrasts(self) -> Pencil:
        """L + δI without the eigenvalue δ of each component, which rounding would lose as δ → 0."""
        graph = self.graph
        nodes = np.flatnonzero(graph.joined[graph.of_node])
        pins = np.searchsorted(nodes, graph.first[graph.joined])
        return Pencil([part[nodes][:, nodes] for part in self.parts], graph.members[graph.joined][:, nodes], pins)

    def coefficients(self, theta: Sequence[Value], xp: Maths = NUMPY) -> list[Value]:
        return [xp.exp(theta[0]), xp.exp(theta[0] + theta[1])]

    def log_det(self, theta: Sequence[Value], xp: Maths = NUMPY) -> Value:
        contrasts = xp.log_det(self._contrasts, [1.0, xp.exp(theta[1])])
        return self.size * theta[0] + len(self.graph.sizes) * theta[1] + contrasts
