"""What a latent term and its copies add to the new rows."""

from collections.abc import Sequence
from math import prod

import numpy as np
import pandas as pd

from pymc_nbinla.errors import PyINLAError, warn
from pymc_nbinla.maths import Bools, Floats, Ints
from pymc_nbinla.prediction.extension import Extension, layers
from pymc_nbinla.prediction.laws import Law, Pairs
from pymc_nbinla.prediction.levels import UndefinedError, place
from pymc_nbinla.spec.encoding import MISSING, NEW, Index, Placement, TermEncoding
from pymc_nbinla.spec.table import Table, describe
from pymc_nbinla.terms.axis import plain
from pymc_nbinla.terms.combined import Ridged
from pymc_nbinla.terms.independent import IID2D, standard
from pymc_nbinla.terms.kind import Kind
from pymc_nbinla.terms.term import Term

MAX_CELLS = 50_000_000  # of one draw


class Column:
    """One axis of a term in the new rows. Arrays are uses × rows, where the uses are the term and its copies."""

    def __init__(self, indexes: Sequence[Index | None], at: Ints, present: Bools, table: Table) -> None:
        self.indexes, self.present, self.table = [index for index in indexes if index], present, table
        self.at = np.where(present, at, 0)
        self.new = self.at == NEW

    def labels(self) -> tuple[Ints, pd.Index]:
        """For each new entry its position among the distinct new labels, and those."""
        pairs = zip(self.indexes, self.new, strict=True)
        first, *rest = (plain(pd.Index(self.table.column(index.source)[new])) for index, new in pairs if new.any())
        return first.append(rest).factorize()

    def extend(self, kind: Kind) -> Law | None:
        """Give the new entries their nodes, and return the law of those."""
        if not self.new.any():
            return None
        codes, labels = self.labels()
        try:
            law, nodes = place(kind, labels, describe(self.indexes[0].source))
        except UndefinedError as fault:
            self.refuse(str(fault), np.broadcast_to(fault.which, len(labels))[codes])
            raise
        self.at[self.new] = nodes[codes]
        return law if law.size else None

    def refuse(self, remedy: str, which: Bools | bool = True) -> None:
        bad = self.new.copy()
        bad[self.new] = which
        for index, rows in zip(self.indexes, bad, strict=False):
            index.refuse(self.table, rows, remedy)


class Effects:
    """`own` is the term's own encoding, and `uses` are those of it and its copies that are not left out."""

    def __init__(self, term: Term, own: TermEncoding, uses: Sequence[TermEncoding], table: Table) -> None:
        placed = Placement(*map(np.array, zip(*(use.locate(table) for use in uses), strict=True)))
        _warn_if_missing(term, placed.level == MISSING)
        self.weights = placed.weight
        replicate, group, level = (
            Column([getattr(use, axis) for use in uses], getattr(placed, axis), placed.weight != 0, table)
            for axis in ("replicate", "group", "level")
        )
        across, within = layers(term.field, own)
        kind = within.kind
        new_levels = _pairs(kind, level, uses[0] is own) if isinstance(kind, IID2D) else level.extend(kind)
        new_groups = group.extend(across.kind)
        replicates = standard(1)
        replicates.axis = own.replicate.axis if own.replicate else replicates.axis
        fresh = replicate.extend(replicates)
        for column in (replicate, group) if within.flat.shape[0] else ():
            column.refuse(f"only data can fix the flat level, trend or pattern of {own.label!r}, so exclude the term")
        for column in (replicate, group, level) if isinstance(term.field, Ridged) else ():
            column.refuse(f"'diagonal' ties {own.label!r} to them, so remove it and fit again, or exclude the term")

        self.extension: Extension | None = None
        shape = len(replicates.axis), across.size, len(kind.axis)
        if fresh or new_groups or new_levels:
            used, replicate.at[:] = np.unique(replicate.at, return_inverse=True)
            kept = used[used < shape[0]]
            self.extension = Extension(across, within, kept, len(used) - len(kept), new_groups, new_levels)
            shape = self.extension.shape
        self.width = prod(shape) if self.extension else 0
        """How many cells each draw makes."""
        if self.width > MAX_CELLS:
            raise PyINLAError(
                f"The new rows extend {own.label!r} to {shape} replicates, groups and levels, and the limit is "
                f"{MAX_CELLS:,} cells: predict fewer new ones at a time."
            )
        self.cells = np.ravel_multi_index((replicate.at, group.at, level.at), shape)

    def add(self, eta: Floats, effect: Floats, theta: Floats, rng: np.random.Generator) -> None:
        """Add to draws × rows, from draws × the fitted cells and the term's hyperparameters × draws."""
        if self.extension:
            effect = self.extension(effect, theta, rng)
        for cells, weights in zip(self.cells, self.weights, strict=True):
            eta += effect.reshape(len(eta), -1).take(cells, axis=1) * weights


def _warn_if_missing(term: Term, missing: Bools) -> None:
    """A missing level adds nothing, as in fitting. That is likely a slip if no fitted row had one."""
    if missing.any() and len(term.listings) == 1 and np.diff(term.design.indptr).all():
        warn(f"column {term.label!r} is missing in {missing.sum()} new row(s), so its term adds nothing to them.")


def _pairs(kind: IID2D, level: Column, with_own: bool) -> Law | None:
    """The term's own column holds one side of each pair and its copies the other, so subject m + 1 is a new pair."""
    if kind.side is None:
        level.refuse("its column holds both sides of the pairs, so raise 'n' to make room for it and fit again")
        return None
    half, sides = kind.size // 2, np.full(level.at.shape, 1 - kind.side)
    if with_own:
        sides[0] = kind.side
        level.new[0] |= level.present[0] & (level.at[0] // half != kind.side)
    if not level.new.any():
        return None
    codes, labels = level.labels()
    names = labels[codes] - half * sides[level.new] if labels.dtype.kind in "iuf" else labels[codes]
    pair = np.zeros_like(level.at)
    pair[level.new] = names.factorize()[0]
    if with_own:  # a new subject's row names its partner, whatever the copy calls it
        pair = np.where(level.new[0], pair[0], pair)
    distinct, which = np.unique(pair[level.new], return_inverse=True)
    level.at[level.new] = kind.size + len(distinct) * sides[level.new] + which
    return Pairs(kind, len(distinct))
