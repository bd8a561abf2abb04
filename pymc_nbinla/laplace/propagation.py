"""Expectation propagation over clusters of rows, for nodes with too little data for Laplace's expansion."""

from typing import NamedTuple

import numpy as np

from pymc_nbinla.errors import FitError
from pymc_nbinla.laplace import tilted
from pymc_nbinla.laplace.clusters import form_clusters
from pymc_nbinla.laplace.conditional import Conditional, Moments, Solver, row_shape, zeros
from pymc_nbinla.laplace.design import Covariance
from pymc_nbinla.laplace.newton import Newton
from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.sparse import SingularError

SWEEPS = 60
MATCHED = 0.015  # sds
NEGLIGIBLE = 1e-5  # a row's variance outside its cluster's direction


class Sweep(NamedTuple):
    sites: Floats
    """Rows b and c: each site is exp(b·s − ½·c·s²) in its own combination s of the nodes."""
    proposed: Floats
    mismatch: float
    log_integral: float
    """Of the likelihood, less its constant, times the prior's exponential."""
    mean: Floats
    covariance: Covariance
    along: tilted.Directions
    moments: Floats
    evaluations: list[tuple[Floats, Ints, Floats]]


class Propagation(Solver):
    """Each row has a Gaussian site with its mean slope and curvature. Each cluster has one more, which gives its
    direction the mean and variance that quadrature finds.

    With one row to a cluster this is ordinary expectation propagation; for groups of an iid term it is quadrature over
    each group's effect.
    """

    def __init__(self, newton: Newton, theta: Floats, mode: Floats | None) -> None:
        curvature = newton.climb(theta, mode)[0].curvature
        self.clusters = form_clusters(newton.latent, np.array(newton.latent.coefficients(theta)), curvature)
        super().__init__(self.clusters.latent)
        self.newton, self.sites = newton, self.clusters.sites

    def solve(self, theta: Floats, state: Floats | None, gradient: bool = False) -> Conditional:
        latent, n = self.latent, len(self.latent.design)
        family = self.spec.split(theta)[0]
        last = None if state is None else self._iterate(theta, state, gradient)
        if last is None or last.mismatch > MATCHED:
            cold = self._iterate(theta, self._at_mode(theta), gradient)
            last = min(filter(None, [cold, last]), key=lambda sweep: sweep.mismatch, default=None)
        if last is None:
            worst = latent.name(int(np.argmax(np.abs(latent.report(self.newton.climb(theta, None)[0].x)))))
            raise FitError(
                f"The posterior of {worst} is too far from normal to approximate: use NUTS, or a firmer prior."
            )

        along, of_row = last.along, self.clusters.of_row
        shape = np.pad(np.clip(last.moments[3:], [[-2], [-2]], [[2], [6]]), [(0, 0), (n, 0)])
        sd = np.r_[np.ones(n), along.sd]
        spread = self.sites.spread(last.covariance, shape / np.array([sd**3, sd**4]))
        correlation = along.loading * along.sd[of_row] / np.sqrt(spread.variance[:n])
        own = [np.r_[shape[k, n:][of_row] * correlation ** (3 + k), shape[k, n:]] for k in range(2)]
        skew, kurtosis = row_shape(spread, own)

        def expected(near: Floats) -> float:
            values = ((self.likelihood.derivatives(eta, near, rows)[0], w) for eta, rows, w in last.evaluations)
            return float(sum(value[w > 0] @ w[w > 0] for value, w in values))

        slopes: Floats = np.empty(0)
        if gradient:
            squares = latent.parts_times(last.mean) @ last.mean + latent.pencil.traces(last.covariance.values)
            slopes = self._gradient(theta, squares, expected)

        log_density = last.log_integral + self.likelihood.constant(family) + latent.log_normaliser(theta)
        log_density += self.spec.log_prior(theta)
        eta = latent.offset + latent.design.times(last.mean)
        return Conditional(
            theta=theta,
            log_density=log_density,
            objective=log_density,
            gradient=slopes,
            state=last.proposed if last.mismatch <= MATCHED else last.sites,
            mean=last.mean,
            listed=self._listed(last.mean, last.covariance, spread.node_shape),
            predictor=Moments.compact(eta, spread.variance[:n], skew[:n], kurtosis[:n]),
            curvature=last.sites[1],
            site_shape=Moments.compact(zeros(len(sd)), spread.variance, *shape),
            alignment=correlation.astype(np.float32),
            roughness=last.mismatch,
        )

    def _at_mode(self, theta: Floats) -> Floats:
        at = self.newton.climb(theta, None)[0]
        sites = [at.slope + at.curvature * (at.eta - self.latent.offset), at.curvature]
        return np.pad(sites, [(0, 0), (0, self.clusters.count)])

    def _iterate(self, theta: Floats, sites: Floats, keep: bool) -> Sweep | None:
        """Update all sites at once, with shorter steps whenever they overshoot. Returns the best sweep."""
        family, coefficients = self.spec.split(theta)[0], np.array(self.latent.coefficients(theta))
        best, last, length = None, None, 1.0
        for _ in range(SWEEPS):
            sweep = self._sweep(sites, coefficients, family, keep)
            if sweep is None or (last is not None and sweep.mismatch > last.mismatch):
                length *= 0.6
            last = sweep or last
            if last is None:
                break
            best = last if best is None or last.mismatch < best.mismatch else best
            if last.mismatch <= MATCHED or length < 0.02:
                break
            sites = last.sites + length * (last.proposed - last.sites)
        return best

    def _sweep(self, sites: Floats, coefficients: Floats, family: Floats, keep: bool) -> Sweep | None:
        latent, clusters, design, n = self.latent, self.clusters, self.sites.design, len(self.latent.design)
        try:
            factor = latent.factor(coefficients, self.sites, sites[1])
        except SingularError:
            return None
        x = factor.solve(design.transposed_times(sites[0]))
        covariance = latent.covariance(factor)
        centre, (variance, shared), curvature = design.times(x), clusters.moments(covariance), sites[1]
        slope, own, of_row = sites[0] - curvature * centre, variance[n:], clusters.of_row
        loading = shared / own[of_row]
        loading[own[of_row] < 1e-30] = 0
        rest = variance[:n] - loading**2 * own[of_row]
        rest[rest < NEGLIGIBLE] = 0
        along = tilted.Directions(
            clusters.members,
            clusters.bounds,
            mean=latent.offset + centre[:n],
            loading=loading,
            rest=np.sqrt(rest),
            sd=np.sqrt(own),
            slope=clusters.total(loading * slope[:n]) + slope[n:],
            curvature=clusters.total(loading**2 * curvature[:n]) + curvature[n:],
        )
        found, evaluations = self._integrate(along, family, keep)
        log_ratio, shift, spread = found.clusters[:3]

        # The new sites, as slopes and curvatures at the tilted mean.
        live, cavity = own > 1e-30, 1 / own - along.curvature
        whole_curvature = np.where(live, 1 / spread - cavity, 0)
        whole_slope = np.where(live, cavity * shift + along.slope, 0)
        new_curvature = np.r_[found.curvature, whole_curvature - clusters.total(loading**2 * found.curvature)]
        new_slope = np.r_[found.slope, whole_slope - clusters.total(loading * found.slope)]
        new_slope += new_curvature * np.r_[loading * shift[of_row], shift]

        pull = design.transposed_times(new_slope - slope)
        step = factor.solve(pull)
        changed = np.abs(whole_curvature - along.curvature) @ own + np.abs(found.curvature - curvature[:n]) @ rest
        mismatch = max(
            np.abs(design.times(step) / np.sqrt(variance)).max(),
            # A skewed marginal has one steep side, where the same shift moves more probability.
            (
                live
                * (np.abs(spread / own - 1) / 2 + np.abs(shift) / along.sd)
                * (1 + 3 * np.minimum(found.clusters[3] ** 2, 1))
            ).max(),
            changed / (2 + 2 * np.abs(along.curvature) @ own),
        )
        log_integral = log_ratio.sum() + 0.5 * curvature[:n] @ rest + latent.log_volume(factor)
        log_integral -= 0.5 * coefficients @ (latent.parts_times(x) @ x)
        if not np.isfinite(mismatch + log_integral):
            return None
        proposed = np.array([new_slope + new_curvature * centre, new_curvature])
        mean = x + step * (mismatch <= MATCHED)
        return Sweep(sites, proposed, mismatch, log_integral, mean, covariance, along, found.clusters, evaluations)

    def _integrate(
        self, along: tilted.Directions, family: Floats, keep: bool
    ) -> tuple[tilted.Tilted, list[tuple[Floats, Ints, Floats]]]:
        steepest = np.zeros(self.clusters.count)
        np.maximum.at(steepest, self.clusters.of_row, np.abs(along.loading))
        counts = tilted.node_counts(steepest * along.sd)
        found, kept = tilted.Tilted(np.empty((5, len(counts))), *np.zeros((2, len(along.mean)))), []
        for low, high, eta, rows in tilted.batches(along, counts):
            evaluated = self.likelihood.derivatives(eta, family, rows)
            weights = tilted.integrate(along, counts, tilted.rules(), low, high, evaluated, found)
            kept += [(eta, rows, weights)] * keep
        return found, kept
