"""One-dimensional quadrature of each cluster's true likelihood against the rest of the approximation."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pymc_nbinla.jit import kernel
from pymc_nbinla.maths import Floats, Ints

REACH = 6.5  # sds
SPACING = 0.85  # in sds and in units of η, whichever is finer: the scale on which a count's likelihood bends
FINEST = 401
BATCH = 1 << 19  # evaluations at a time, to bound the memory


class Directions(NamedTuple):
    """Row i of cluster g is η = mean[i] + loading[i]·t ± rest[i], with t ~ N(0, sd[g]²) under the approximation."""

    members: Ints
    bounds: Ints
    mean: Floats
    loading: Floats
    rest: Floats
    sd: Floats
    slope: Floats
    """The sites that are to be divided out add up to slope·t − ½·curvature·t²."""
    curvature: Floats


class Tilted(NamedTuple):
    clusters: Floats
    """Rows: the log normaliser, then the mean, variance, skewness and excess kurtosis of t."""
    slope: Floats
    """Each row's mean ∂ℓ/∂η."""
    curvature: Floats


@cache
def rules() -> tuple[Floats, Floats]:
    """Row K holds K standard normal nodes, and their log weights: Gauss-Hermite up to 9 nodes, then trapezoid."""
    count = np.arange(FINEST + 1)[:, None]
    step = 2 * REACH / np.maximum(count - 1, 1)
    nodes = np.arange(FINEST) * step - REACH
    log_weights = np.log(step / np.sqrt(2 * np.pi)) - 0.5 * nodes**2
    for k in (5, 9):
        nodes[k, :k], weights = np.polynomial.hermite_e.hermegauss(k)
        log_weights[k, :k] = np.log(weights / weights.sum())
    return nodes, log_weights


def node_counts(width: Floats) -> Ints:
    """How many nodes resolve a count's likelihood when η has this sd."""
    fine = np.ceil(2 * REACH / SPACING * np.maximum(width, 1)) + 1
    return np.where(width < 0.15, 5, np.where(width < 0.4, 9, np.minimum(fine, FINEST))).astype(np.int64)


def batches(along: Directions, counts: Ints) -> Iterator[tuple[int, int, Floats, Ints]]:
    """Ranges of clusters, each with the η at which its rows are needed, and those rows."""
    before = np.r_[0, np.cumsum(1 + (along.rest[along.members] > 0))]
    work = np.r_[0, np.cumsum(np.diff(before[along.bounds]) * counts)]
    cuts = np.unique(np.r_[0, np.searchsorted(work, np.arange(BATCH, work[-1], BATCH)), len(counts)])
    for low, high in pairwise(cuts):
        yield low, high, *_lay_out(along, counts, rules()[0], low, high, work[high] - work[low])


@kernel
def _lay_out(along: Directions, counts: Ints, nodes: Floats, low: int, high: int, size: int) -> tuple[Floats, Ints]:
    eta, rows, at = np.empty(size), np.empty(size, np.int64), 0
    for g in range(low, high):
        z = nodes[counts[g]]
        for i in along.members[along.bounds[g] : along.bounds[g + 1]]:
            for side in range(1 + (along.rest[i] > 0)):
                centre, scale = along.mean[i] + (1 - 2 * side) * along.rest[i], along.loading[i] * along.sd[g]
                for k in range(counts[g]):
                    eta[at], rows[at] = centre + scale * z[k], i
                    at += 1
    return eta, rows


@kernel
def integrate(
    along: Directions,
    counts: Ints,
    rule: tuple[Floats, Floats],
    low: int,
    high: int,
    evaluated: tuple[Floats, Floats, Floats],
    out: Tilted,
) -> Floats:
    """Fill `out` for a batch, from the likelihood `evaluated` on it. Returns each evaluation's posterior weight."""
    value, slope, curvature = evaluated
    weights, mass, at = np.empty(len(value)), np.empty(FINEST), 0
    for g in range(low, high):
        count, sd, begin = counts[g], along.sd[g], at
        z, members = rule[0][count], along.members[along.bounds[g] : along.bounds[g + 1]]
        for k in range(count):
            mass[k] = rule[1][count, k] + sd * z[k] * (0.5 * along.curvature[g] * sd * z[k] - along.slope[g])
        for i in members:
            sides = 1 + (along.rest[i] > 0)
            for _ in range(sides):
                for k in range(count):
                    mass[k] += value[at + k] / sides
                at += count

        top, total, first = -np.inf, 0.0, 0.0
        for k in range(count):
            top = max(top, mass[k])
        for k in range(count):
            mass[k] = np.exp(mass[k] - top)
            total += mass[k]
        for k in range(count):
            mass[k] /= total
            first += mass[k] * z[k]
        second, third, fourth = 1e-12, 0.0, 0.0
        for k in range(count):
            gap = z[k] - first
            second += mass[k] * gap * gap
            third += mass[k] * gap * gap * gap
            fourth += mass[k] * gap * gap * gap * gap
        out.clusters[0, g], out.clusters[1, g], out.clusters[2, g] = top + np.log(total), sd * first, sd * sd * second
        out.clusters[3, g], out.clusters[4, g] = third / (second * np.sqrt(second)), fourth / (second * second) - 3

        for i in members:
            sides = 1 + (along.rest[i] > 0)
            for _ in range(sides):
                for k in range(count):
                    weights[begin + k] = weight = mass[k] / sides
                    out.slope[i] += weight * slope[begin + k]
                    out.curvature[i] += weight * curvature[begin + k]
                begin += count
    return weights
