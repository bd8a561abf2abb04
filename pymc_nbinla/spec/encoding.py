"""From a table's rows to the model's designs. Fitting and prediction both go through here."""

from dataclasses import dataclass
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pymc_nbinla.errors import check_rows
from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.spec.table import Source, Table, describe
from pymc_nbinla.terms.axis import Axis, plain

MISSING, NEW = -1, -2


@dataclass(frozen=True, eq=False)
class Index:
    """A column and the levels learnt for it."""

    source: Source
    axis: Axis

    def positions(self, table: Table) -> Ints:
        """Each row's level, or MISSING, or NEW for a value that is not a level."""
        codes, distinct = table.factor(self.source)
        found = self.axis.labels.get_indexer(plain(distinct))
        return np.append(np.where(found < 0, NEW, found), MISSING)[codes]

    def refuse(self, table: Table, bad: NDArray[np.bool_], rule: str) -> None:
        if bad.any():
            labels = self.axis.labels
            known = f"the {len(labels)} levels run from {labels[0]} to {labels[-1]}"
            check_rows(describe(self.source), table.column(self.source).to_numpy(), bad, f"{known}; {rule}")


@dataclass(frozen=True, eq=False)
class Factor(Index):
    dropped: int
    """1 if the first level is the reference, and otherwise 0."""

    @property
    def labels(self) -> list[str]:
        return [f"{self.source}_{level}" for level in self.axis.labels[self.dropped :]]

    @property
    def width(self) -> int:
        return len(self.axis) - self.dropped


@dataclass(frozen=True, eq=False)
class Product:
    """A fixed term: the product of numeric columns and the indicators of factors. With none it is the intercept."""

    members: tuple[Source | Factor, ...]
    name: str | None = None

    @property
    def factors(self) -> list[Factor]:
        return [member for member in self.members if isinstance(member, Factor)]

    @property
    def width(self) -> int:
        return prod(factor.width for factor in self.factors)

    @property
    def labels(self) -> list[str]:
        """The first factor's levels change fastest, as in R."""
        if self.name:
            return [self.name]
        words = [member.labels if isinstance(member, Factor) else [str(member)] for member in self.members]
        return [":".join(label[::-1]) for label in product(*words[::-1])]

    def fill(self, table: Table, out: Floats) -> None:
        """Write the product of the numeric columns."""
        columns = [table.finite(member) for member in self.members if not isinstance(member, Factor)]
        out[:] = columns[0] if columns else 1.0
        for column in columns[1:]:
            out *= column

    def indicators(self, table: Table) -> tuple[Floats, Ints, Ints]:
        """The values, rows and columns of the non-zeros."""
        values, columns, kept = np.empty(len(table)), np.zeros(len(table), int), np.ones(len(table), bool)
        self.fill(table, values)
        for factor in self.factors[::-1]:
            levels = factor.positions(table)
            factor.refuse(table, levels < 0, "a fixed factor needs one of them in every row")
            columns = columns * factor.width + levels - factor.dropped
            kept &= levels >= factor.dropped
        return values[kept], np.flatnonzero(kept), columns[kept]


@dataclass(frozen=True, eq=False)
class FixedEncoding:
    products: tuple[Product, ...]

    def design(self, table: Table) -> tuple[Floats, Ints, sparse.csr_array]:
        """`Fixed.dense`, `Fixed.dense_at` and `Fixed.sparse` for the table's rows."""
        starts = np.cumsum([0, *(term.width for term in self.products)])
        numeric = [k for k, term in enumerate(self.products) if not term.factors]
        dense = np.empty((len(numeric), len(table)))
        for row, k in zip(dense, numeric, strict=True):
            self.products[k].fill(table, row)
        indicators = sparse.csr_array((len(table), starts[-1]))
        for start, term in zip(starts, self.products, strict=False):
            if term.factors:
                values, rows, columns = term.indicators(table)
                indicators += sparse.csr_array((values, (rows, start + columns)), shape=indicators.shape)
        return dense, starts[numeric], indicators


class Placement(NamedTuple):
    """Where each row lies in a term. Positions may be MISSING or NEW, and are 0 on an axis that the term lacks."""

    level: Ints
    group: Ints
    replicate: Ints
    weight: Floats
    """Includes a copy's scale. 0 where the level is missing, as the term then adds nothing."""


@dataclass(frozen=True, eq=False)
class TermEncoding:
    """One entry of `model["random"]`: a term, or a copy of one."""

    label: str
    name: str
    """Its variable in the posterior, which holds scale × effect by (replicate, group, level)."""
    level: Index
    group: Index | None
    replicate: Index | None
    weights: Source | None
    scale: float
    effect: sparse.csr_array
    """(replicates × groups × levels) × field.size: the effect in each cell, from the term's field."""

    def locate(self, table: Table) -> Placement:
        level = self.level.positions(table)
        present = level != MISSING
        weight = np.where(present, 1.0 if self.weights is None else table.numbers(self.weights), 0.0)
        if self.weights is not None:
            check_rows(describe(self.weights), weight, ~np.isfinite(weight), "give finite weights")
        outer = []
        for index in (self.group, self.replicate):
            outer.append(index.positions(table) if index else np.zeros(len(table), int))
            if index:
                index.refuse(table, present & (outer[-1] == MISSING), f"every row with a {self.label!r} needs one")
        return Placement(level, outer[0], outer[1], weight * self.scale)

    def design(self, table: Table) -> sparse.csr_array:
        """rows × field.size, for rows at known levels."""
        at = self.locate(table)
        present = at.level != MISSING
        cells = np.zeros(len(table), int)
        for index, positions in ((self.replicate, at.replicate), (self.group, at.group), (self.level, at.level)):
            if index:
                index.refuse(table, present & (positions == NEW), f"correct the value, or the levels of {self.label!r}")
                cells = cells * len(index.axis) + positions
        kept = at.weight != 0
        entries = at.weight[kept], cells[kept], np.append(0, np.cumsum(kept))
        return sparse.csr_array(entries, shape=(len(table), self.effect.shape[0])) @ self.effect
