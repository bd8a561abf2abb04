"""The two families and the prior of the size, as PyMC distributions."""

from typing import Any

import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters

from pymc_nbinla.errors import PyINLAError, unknown
from pymc_nbinla.families.links import LINKS, Link, Loga, LogOffset
from pymc_nbinla.maths import Value
from pymc_nbinla.pymc.counts import Counts, CountsRV, checked
from pymc_nbinla.pymc.maths import TENSOR, as_float
from pymc_nbinla.pymc.pc_mgamma import PCMGamma

__all__ = ["NBinomial", "NBinomial2", "PCMGamma"]


class NBinomial(Counts):
    """pyINLA's `nbinomial`: counts with mean μ = E·h(η) and variance μ + μ²/n.

    P(y) = Γ(y + n) / (Γ(n)·y!) · pⁿ·(1 − p)ʸ, with p = n/(n + μ).

    Parameters
    ----------
    eta : tensor_like
        The linear predictor.
    theta : tensor_like
        The log of the size. Infinity gives the Poisson distribution.
    E : tensor_like, default 1
        The exposure.
    scale : tensor_like, default 1
        Multiplies the size under variant 2.
    variant : {0, 1, 2}
        The size n is exp(θ), E·exp(θ) or scale·exp(θ).
    link : {"log", "logoffset"} or Link
        h(η) is exp(η) or β·c + exp(η); `LogOffset(variant=1)` gives β·c − exp(η).
    link_covariates : tensor_like, optional
        The c ≥ 0 of logoffset.
    beta : tensor_like, default 1
        The β > 0 of logoffset.
    weights : tensor_like, optional
        Multiply each row's log probability. Draws and tail probabilities ignore them.

    Examples
    --------
    >>> with pm.Model():
    ...     y = NBinomial("y", eta=pm.Normal("b"), theta=PCMGamma("theta"), E=[1, 2, 4], observed=[0, 3, 9])
    """

    rv_type = CountsRV
    rv_op = CountsRV.rv_op

    @classmethod
    def dist(  # type: ignore[override]
        cls,
        eta: Value,
        theta: Value,
        E: Value = 1,
        scale: Value = 1,
        variant: int = 0,
        link: str | Link = "log",
        link_covariates: Value = None,
        beta: Value = 1,
        **kwargs: Any,
    ) -> Value:
        if variant not in (0, 1, 2):
            raise unknown("variant", variant, (0, 1, 2))
        link = _link("nbinomial", link)
        log_exposure, log_scale = _log("E", E), _log("scale", scale)
        log_mean = link.log_rate(as_float(eta), _shift(link, link_covariates, beta), TENSOR) + log_exposure
        return super().dist(log_mean, as_float(theta) + (0, log_exposure, log_scale)[int(variant)], **kwargs)


class FailuresRV(CountsRV):
    name = "nbinomial2"
    _print_name = ("NBinomial2", "\\operatorname{NBinomial2}")


class NBinomial2(Counts):
    """pyINLA's `nbinomial2`: the failures before success number n, each trial succeeding with probability p = h(η).

    P(y) = C(y + n − 1, n − 1) · pⁿ·(1 − p)ʸ, so a larger η means smaller counts.

    Parameters
    ----------
    eta : tensor_like
        The linear predictor.
    Ntrials : tensor_like
        The number of successes n, a whole number from 1 up.
    link : {"logit", "loga", "cauchit", "probit", "cloglog", "ccloglog", "loglog"} or Link
        The inverse of h.
    a : float, optional
        The constant of the loga link, above 0 and at most 1 (the default).
    weights : tensor_like, optional
        Multiply each row's log probability. Draws and tail probabilities ignore them.

    Examples
    --------
    >>> with pm.Model():
    ...     z = NBinomial2("z", eta=pm.Normal("b"), Ntrials=[2, 2, 5], link="probit", observed=[0, 3, 9])
    """

    rv_type = FailuresRV
    rv_op = FailuresRV.rv_op

    @classmethod
    def dist(  # type: ignore[override]
        cls, eta: Value, Ntrials: Value = None, link: str | Link = "logit", a: float | None = None, **kwargs: Any
    ) -> Value:
        if Ntrials is None:
            raise PyINLAError(
                "NBinomial2 needs Ntrials, the number of successes. "
                "For glmmTMB's nbinom2 or Stan's neg_binomial_2, use NBinomial."
            )
        link = _link("nbinomial2", link)
        if a is not None and not isinstance(link, Loga):
            raise PyINLAError(f"a is {a!r}, but the {link.name} link has no such constant: use link='loga' or drop a.")
        log_size = _log("Ntrials", Ntrials, "use whole numbers from 1 up", whole=True)
        log_rate = (link if a is None else Loga(a)).log_rate(as_float(eta), None, TENSOR)
        return super().dist(log_rate + log_size, log_size, **kwargs)


def _link(family: str, link: str | Link) -> Link:
    name = link.name if isinstance(link, Link) else link
    if not isinstance(name, str) or name not in LINKS[family]:
        raise unknown(f"link of {family}", name, LINKS[family])
    return link if isinstance(link, Link) else LINKS[family][name]()


def _log(key: str, value: Value, rule: str = "use finite numbers above 0", whole: bool = False) -> Value:
    value = checked(key, value, rule, whole=whole)
    return (
        pt.log(value)
        if isinstance(value, pt.TensorConstant)
        else check_parameters(pt.log(value), value > 0, msg=key + " > 0")
    )


def _shift(link: Link, covariates: Value, beta: Value) -> Value:
    if isinstance(link, LogOffset) == (covariates is None):
        state = "missing" if covariates is None else "given"
        raise PyINLAError(
            f"link_covariates is {state} with the {link.name} link: give it for logoffset, and only then."
        )
    if covariates is None:
        return None
    covariates = checked("link_covariates", covariates, "use finite numbers from 0 up", zero=True)
    return checked("beta", beta, "use a finite number above 0") * covariates
