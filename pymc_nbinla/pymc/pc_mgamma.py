"""The prior of the size as a PyMC distribution."""

from typing import Any

import pytensor.tensor as pt
from pymc.distributions.dist_math import check_icdf_parameters, check_icdf_value, check_parameters
from pymc.distributions.distribution import Continuous, SymbolicRandomVariable
from pymc.distributions.shape_utils import rv_size_is_none
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random.utils import normalize_size_param

from pymc_nbinla.maths import Value
from pymc_nbinla.priors import pc_gamma
from pymc_nbinla.pymc.counts import checked
from pymc_nbinla.pymc.maths import TENSOR, as_float

_UNIT = pc_gamma.PCMGamma(1.0)  # its log cdf is minus the distance from Poisson


def _at_distance(distance: Value) -> Value:
    """The θ at this distance d from Poisson, by Newton's method on −2·log d, which is within log 2 of θ."""
    theta = target = -2 * pt.log(distance)
    for _ in range(3):
        reached = -_UNIT.log_cdf(theta, TENSOR)
        slope = 2 * pt.exp(_UNIT.log_density(theta, TENSOR) + reached) / reached
        theta = theta + (target + 2 * pt.log(reached)) / slope
    return theta


class PCMGammaRV(SymbolicRandomVariable):
    name = "pc_mgamma"
    extended_signature = "[rng],[size],()->[rng],()"
    _print_name = ("PCMGamma", "\\operatorname{PCMGamma}")

    @classmethod
    def rv_op(cls, lam: Value, *, size: Any = None, rng: Any = None) -> Value:
        lam, rng, size = as_float(lam), normalize_rng_param(rng), normalize_size_param(size)
        next_rng, distance = pt.random.exponential(1 / lam, size=size, rng=rng, return_next_rng=True)
        return cls(inputs=[rng, size, lam], outputs=[next_rng, _at_distance(distance)])(rng, size, lam)


class PCMGamma(Continuous):
    """pyINLA's `pc.mgamma`, the penalised-complexity prior of the **log** size θ = log n.

    The distance from Poisson, d = √(2·(log n − ψ(n))), is Exponential with rate λ.

    Parameters
    ----------
    lam : tensor_like, default 7
        The rate λ > 0. A larger one pulls harder towards Poisson.

    Examples
    --------
    >>> with pm.Model():
    ...     size = pm.Deterministic("size", pm.math.exp(PCMGamma("theta", lam=7)))
    """

    rv_type = PCMGammaRV
    rv_op = PCMGammaRV.rv_op

    @classmethod
    def dist(cls, lam: Value = 7, **kwargs: Any) -> Value:
        return super().dist([checked("lam", lam, "use a finite number above 0")], **kwargs)

    def support_point(rv: Value, size: Value, lam: Value) -> Value:
        near_mode = 2 * pt.log(lam)
        return near_mode if rv_size_is_none(size) else pt.full(size, near_mode)

    def logp(value: Value, lam: Value) -> Value:
        return check_parameters(pc_gamma.PCMGamma(lam).log_density(as_float(value), TENSOR), lam > 0, msg="lam > 0")

    def logcdf(value: Value, lam: Value) -> Value:
        return check_parameters(pc_gamma.PCMGamma(lam).log_cdf(as_float(value), TENSOR), lam > 0, msg="lam > 0")

    def icdf(value: Value, lam: Value) -> Value:
        distance = -TENSOR.log(value) / lam
        theta = pt.where((value > 0) & (value < 1), _at_distance(distance), -2 * pt.log(pt.abs(distance)))
        return check_icdf_parameters(check_icdf_value(theta, value), lam > 0, msg="lam > 0")
