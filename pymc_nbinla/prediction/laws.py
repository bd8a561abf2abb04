"""The law of further nodes of a latent model, given the fitted ones.

Each is the model's own conditional Gaussian in square-root form, as a linear map of the fitted nodes and of noise. A
factorised precision would give the same, but loses every digit on a long or crowded second-order walk.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy import sparse

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.maths import Floats
from pymc_nbinla.terms.independent import IID2D, Exchangeable
from pymc_nbinla.terms.kind import Kind
from pymc_nbinla.terms.term import Field
from pymc_nbinla.terms.walks import RW1


class Law(ABC):
    size: int
    """How many nodes it adds."""

    @property
    def noises(self) -> int:
        return self.size

    @abstractmethod
    def __call__(self, known: Floats, noise: Floats, theta: Floats) -> Floats:
        """draws × size × columns, from draws × fitted nodes × columns and draws × noises × columns.

        `known` has its prior mean taken off, and `theta` is hyperparameters × draws. Rows of `noise` are independent.
        """


def coefficients(field: Field, theta: Floats) -> Floats:
    """draws × parts."""
    return np.column_stack([np.broadcast_to(value, theta.shape[1]) for value in field.coefficients(list(theta))])


class Recursion(Law):
    """`before` steps back from the first node, then `after` steps on from the last, of a reversible Markov model.

    The last row of Q is the law of one node given those before it: N(−Σⱼ Qₙⱼxⱼ/Qₙₙ, 1/Qₙₙ). For iid the sum is empty.
    """

    def __init__(self, kind: Kind, before: int, after: int) -> None:
        self.kind, self.before, self.size = kind, before, before + after

    def __call__(self, known: Floats, noise: Floats, theta: Floats) -> Floats:
        last = sparse.vstack([part[[-1]] for part in self.kind.parts], format="csr")
        row = coefficients(self.kind, theta) @ last[:, last.indices.min() :].toarray()
        weights, noise = -row[:, None, :-1] / row[:, None, -1:], noise / np.sqrt(row[:, None, -1:])
        if not weights.size:
            return noise
        earlier, later = np.split(noise, [self.before], axis=1)
        return np.concatenate([_run(known[:, ::-1], earlier, weights), _run(known, later, weights)], axis=1)


def _run(known: Floats, noise: Floats, weights: Floats) -> Floats:
    order = weights.shape[-1]
    path = np.concatenate([known[:, -order:], noise], axis=1)
    for step in range(noise.shape[1]):
        path[:, [order + step]] += weights @ path[:, step : step + order]
    return path[:, order:]


class Walk(Law):
    """Nodes anywhere on the line of a walk whose innovations are D·x. They minimise ‖D·x − noise/√τ‖.

    `locations` are those of the fitted nodes and then of the new.
    """

    def __init__(self, kind: RW1, locations: Floats) -> None:
        order = np.argsort(locations)
        root = kind.innovations(locations[order])[:, np.argsort(order)]
        root = root[np.flatnonzero(np.diff(root[:, kind.size :].indptr))]
        self.size, self._known, new = len(locations) - kind.size, root[:, : kind.size], root[:, kind.size :]
        # The normal equations would square the condition number. A small block here keeps the pivots in D.
        residual = sparse.eye_array(self.noises) * 1e-8 * abs(new).max(axis=1).min()
        self._system = sparse.linalg.splu(sparse.block_array([[residual, new], [new.T, None]], format="csc"))

    @property
    def noises(self) -> int:
        return int(self._known.shape[0])

    def __call__(self, known: Floats, noise: Floats, theta: Floats) -> Floats:
        near = np.unique(self._known.indices)
        target = np.zeros((self.noises + self.size, len(noise), noise.shape[2]))
        target[: self.noises] = noise.swapaxes(0, 1) * np.exp(-theta[0, :, None] / 2)
        flat = target.reshape(len(target), -1)
        flat[: self.noises] -= self._known[:, near] @ known[:, near].swapaxes(0, 1).reshape(len(near), flat.shape[1])
        return self._system.solve(flat)[self.noises :].reshape(self.size, len(noise), -1).swapaxes(0, 1)


class Pairs(Law):
    """Fresh pairs of iid2d: the first of each, then the second of each."""

    def __init__(self, kind: IID2D, count: int) -> None:
        self.size, self._correlation = 2 * count, kind.defaults[2].scale

    def __call__(self, known: Floats, noise: Floats, theta: Floats) -> Floats:
        first, own = np.split(noise, 2, axis=1)
        sd, rho = np.exp(-theta[:2, :, None, None] / 2), self._correlation.to_user(theta[2, :, None, None])
        return np.concatenate([sd[0] * first, sd[1] * (rho * first + np.sqrt(1 - rho**2) * own)], axis=1)


class Joining(Law):
    """Exchangeable groups, one by one. Given g others, the next is N(b·Σx, 1 − gρb) with b = ρ/(1 + (g − 1)ρ)."""

    def __init__(self, kind: Exchangeable, count: int, where: str) -> None:
        self.size, self._correlation, self._where = count, kind.defaults[1].scale, where

    def __call__(self, known: Floats, noise: Floats, theta: Floats) -> Floats:
        rho, groups = self._correlation.to_user(theta[1, :, None]), known.shape[1]
        if rho.min() * (groups + self.size - 1) <= -1:
            raise PyINLAError(
                f"{self._where} has {self.size} new group(s), but a draw of their correlation is {rho.min():.3g}, "
                f"which {groups + self.size} groups cannot share: use the group model 'exchangeablepos'."
            )
        total, new = known.sum(axis=1), np.empty_like(noise)
        for k, g in enumerate(range(groups, groups + self.size)):
            slope = rho / (1 + (g - 1) * rho)
            new[:, k] = slope * total + np.sqrt(np.maximum(1 - g * rho * slope, 0)) * noise[:, k]
            total += new[:, k]
        return new
