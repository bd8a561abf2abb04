"""A term's effect at cells beyond the fitted replicates, groups and levels.

Its precision is a Kronecker product over those three axes, so they extend one at a time. An axis's law acts along
that axis alone, and its noise is a draw from the prior of the others. Constraints bind the fitted nodes only.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.prediction.laws import Law, coefficients
from pymc_nbinla.sparse import Factor
from pymc_nbinla.spec.encoding import TermEncoding
from pymc_nbinla.terms.combined import Derived, Kronecker, Ridged
from pymc_nbinla.terms.independent import standard
from pymc_nbinla.terms.kind import Kind
from pymc_nbinla.terms.term import Field


class Layer(Derived):
    """The prior along one axis: `base`, which is `kind` under its constraints, without its flat directions."""

    def __init__(self, base: Field) -> None:
        super().__init__(base)
        kind = base.base if isinstance(base, Derived) else base
        assert isinstance(kind, Kind)
        self.kind = kind

    @cached_property
    def view(self) -> sparse.csr_array:
        return self.kind.views()[0].matrix

    @property
    def noises(self) -> int:
        return len(self.pencil.order)

    def colour(self, noise: Floats, theta: Floats) -> Floats:
        """draws × vectors × levels of the centred prior, from draws × vectors × noises."""
        values = coefficients(self, theta)
        if len(self.parts) == 1:  # one factor then serves every draw
            return self._colour(self._unit, noise) / np.sqrt(values[:, None])
        return np.array([self._colour(self.pencil.factor(c), own) for c, own in zip(values, noise, strict=True)])

    @cached_property
    def _unit(self) -> Factor:
        return self.pencil.factor([1.0])

    def _colour(self, factor: Factor, noise: Floats) -> Floats:
        vectors = noise.reshape(-1, self.noises)
        # Many short vectors go through a dense root, which is then smaller than they are.
        short = self.noises < min(len(vectors), 200)
        nodes = vectors @ factor.colour(np.eye(self.noises)) if short else factor.colour(vectors)
        return (self.view @ nodes.T).T.reshape(*noise.shape[:-1], -1)


def layers(field: Field, use: TermEncoding) -> tuple[Layer, Layer]:
    """The priors along a term's groups and along its levels. A term without groups has a single one."""
    field, outer = field.base if isinstance(field, Ridged) else field, None
    for index in (use.replicate, use.group):
        outer = None
        if index:
            assert isinstance(field, Kronecker)
            outer, field = field.outer, field.inner
    return Layer(outer or standard(1)), Layer(field)


@dataclass(frozen=True, eq=False)
class Extension:
    """Draws the cells of the fitted replicates `kept` and of `fresh` new ones, by all groups and all levels."""

    group: Layer
    level: Layer
    kept: Ints
    fresh: int
    new_groups: Law | None
    new_levels: Law | None

    @property
    def shape(self) -> tuple[int, int, int]:
        groups, levels = (law.size if law else 0 for law in (self.new_groups, self.new_levels))
        return len(self.kept) + self.fresh, self.group.size + groups, len(self.level.kind.axis) + levels

    def __call__(self, effect: Floats, theta: Floats, rng: np.random.Generator) -> Floats:
        """draws × `shape`, from draws × the fitted cells and the term's hyperparameters × draws."""
        draws, level = len(effect), self.level
        within, across = theta[: level.count], np.vstack([np.zeros(draws), theta[level.count :]])
        mean = level.view @ level.mean

        def over_levels(*shape: int) -> Floats:
            noise = rng.standard_normal((draws, int(np.prod(shape)), level.noises))
            return level.colour(noise, within).reshape(draws, *shape, -1)

        def over_groups(noise: Floats) -> Floats:
            vectors = noise.swapaxes(2, 3).reshape(draws, -1, self.group.noises)
            return self.group.colour(vectors, across).reshape(*noise.shape[:2], noise.shape[3], -1).swapaxes(2, 3)

        cells = effect.reshape(draws, -1, self.group.size, len(mean))[:, self.kept]
        if self.fresh:
            cells = np.concatenate([cells, mean + over_groups(over_levels(self.fresh, self.group.noises))], axis=1)
        replicates = cells.shape[1]
        if groups := self.new_groups:
            cells = _continued(groups, 2, cells, mean, over_levels(replicates, groups.noises), across)
        if levels := self.new_levels:
            noise = over_groups(rng.standard_normal((draws, replicates, self.group.noises, levels.noises)))
            if groups:
                white = rng.standard_normal((draws, replicates, groups.noises, levels.noises))
                noise = _continued(groups, 2, noise, 0.0, white, across)
            cells = _continued(levels, 3, cells, level.kind.mean[0], noise, within)
        return cells


def _continued(law: Law, axis: int, cells: Floats, mean: Floats | float, noise: Floats, theta: Floats) -> Floats:
    """The cells with the law's nodes appended along `axis`."""
    known, noise = np.moveaxis(cells - mean, axis, 1), np.moveaxis(noise, axis, 1)
    new = law(known.reshape(*known.shape[:2], -1), noise.reshape(*noise.shape[:2], -1), theta)
    new = np.moveaxis(new.reshape(len(cells), law.size, *known.shape[2:]), 1, axis)
    return np.concatenate([cells, mean + new], axis=axis)
