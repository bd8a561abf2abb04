"""The nested approximation: choose how to treat the latent field, then integrate over the hyperparameters."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

from pymc_nbinla.laplace.conditional import Conditional, Solver
from pymc_nbinla.laplace.hypers.integrate import Integral, at_mode, integrate
from pymc_nbinla.laplace.hypers.mode import find_mode, first_point
from pymc_nbinla.laplace.hypers.surface import Surface
from pymc_nbinla.laplace.latent import Latent
from pymc_nbinla.laplace.newton import Newton
from pymc_nbinla.laplace.propagation import Propagation
from pymc_nbinla.laplace.skewness import far_reaching
from pymc_nbinla.spec.spec import Spec

SMOOTH = 0.03  # posterior sds: a rougher expansion gives way to propagation


@dataclass(frozen=True, eq=False)
class Fit:
    solver: Solver
    mode: Conditional
    integral: Integral
    log_evidence_gaussian: float
    """From the curvature at the mode alone."""

    @property
    def roughness(self) -> float:
        return float(self.integral.weights @ [point.roughness for point in self.integral.points])


@cache
def blas() -> ThreadpoolController:
    return ThreadpoolController()


def fit(spec: Spec, like: Latent | None = None) -> Fit:
    """`like` saves analysing the pattern again, for a spec that differs from its own in likelihood or options only."""
    # Threads go to points of θ instead; BLAS's own would also make sums depend on their number.
    with blas().limit(limits=1):
        newton = Newton(like.serving(spec) if like else Latent(spec), corrected=spec.options.strategy == "auto")
        surface = Surface(newton)
        smooth = SMOOTH / 4 if newton.latent.small else SMOOTH
        mode, hessian = find_mode(surface, first_point(surface))
        if not newton.corrected or mode.roughness < smooth:
            result = _integrate(surface, mode, hessian)
            if not newton.corrected or result.roughness < smooth:
                return result
        surface = Surface(Propagation(newton, mode.theta, mode.state))
        with np.errstate(all="ignore"):
            start = surface.solver.solve(mode.theta, None, gradient=True)
        result = _integrate(surface, *find_mode(surface, start, hessian))
        whole = result.integral
        points = far_reaching(surface.solver, whole.points, whole.weights)
        return replace(result, integral=replace(whole, points=points))


def _integrate(surface: Surface, mode: Conditional, hessian: np.ndarray) -> Fit:
    gaussian = at_mode(mode, hessian, surface)
    plug_in = not len(hessian) or surface.spec.options.integration == "eb"
    return Fit(surface.solver, mode, gaussian if plug_in else integrate(mode, hessian, surface), gaussian.log_evidence)
