"""The PyMC distribution behind both families."""

from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt
from pymc.distributions.distribution import Discrete, SymbolicRandomVariable
from pymc.distributions.shape_utils import implicit_size_from_params, maybe_resize, rv_size_is_none
from pymc.logprob.abstract import _logprob
from pymc.pytensorf import normalize_rng_param
from pytensor.compile import SharedVariable
from pytensor.graph import Constant
from pytensor.tensor.random.utils import normalize_size_param

from pymc_nbinla.errors import PyINLAError, check_rows
from pymc_nbinla.families.counts import LOG_LARGEST_RATE
from pymc_nbinla.maths import Floats, Value
from pymc_nbinla.pymc.maths import TENSOR, as_float
from pymc_nbinla.pymc.ops import LogPmf, TailRatio


def known_values(where: str, value: Any) -> Floats:
    """The numbers in an array, a constant or `pm.Data`, with NaN for missing ones; none for any other tensor."""
    if isinstance(value, pt.Variable):
        held = value.data if isinstance(value, Constant) else np.empty(0)
        value = value.get_value(borrow=True) if isinstance(value, SharedVariable) else held
    try:
        if isinstance(value, pd.Series | pd.DataFrame):
            return value.to_numpy(float, na_value=np.nan)
        return np.ma.asarray(value, float).filled(np.nan)
    except (TypeError, ValueError):
        raise PyINLAError(f"{where} is {value!r}: give numbers or a tensor.") from None


def checked(where: str, value: Any, rule: str, *, zero: bool = False, whole: bool = False) -> Value:
    """`value` as a tensor, once whatever is known of it has been found finite and positive (or zero, or whole)."""
    values = known_values(where, value)
    good = np.isfinite(values) & (values >= 0 if zero else values > 0)
    check_rows(where, values, ~good | (whole & (values != np.floor(values))), rule)
    return as_float(value if isinstance(value, pt.Variable) else values)


class CountsRV(SymbolicRandomVariable):
    name = "nbinomial"
    extended_signature = "[rng],[size],(),(),()->[rng],()"
    _print_name = ("NBinomial", "\\operatorname{NBinomial}")

    @classmethod
    def rv_op(cls, log_mean: Value, log_size: Value, weights: Value, *, size: Any = None, rng: Any = None) -> Value:
        parameters = [as_float(x) for x in (log_mean, log_size, weights)]
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        # The inner graph starts from placeholders, because one tensor may be given as two parameters.
        log_mean, log_size, _ = inner = [x.type() for x in parameters]
        inner_size = size.type()
        shape = (
            implicit_size_from_params(*inner, ndims_params=cls.ndims_params) if rv_size_is_none(size) else inner_size
        )
        n = pt.exp(pt.clip(log_size, -80, 80))
        next_rng, gamma = pt.random.gamma(n, scale=1 / n, size=shape, rng=rng, return_next_rng=True)
        rate = pt.exp(TENSOR.minimum(log_mean + pt.log(gamma), LOG_LARGEST_RATE))
        outputs = pt.random.poisson(rate, rng=next_rng, return_next_rng=True)
        return cls(inputs=[rng, inner_size, *inner], outputs=list(outputs))(rng, size, *parameters)


class Counts(Discrete):
    """Negative binomial counts with a given `log_mean` and `log_size`; `weights` multiply the log probability."""

    rv_type = CountsRV
    rv_op = CountsRV.rv_op

    def __new__(cls, name: str, *args: Any, observed: Any = None, **kwargs: Any) -> Value:
        if observed is not None:
            # PyMC would round a fraction down without a word.
            values, tensor = known_values(f"observed {name!r}", observed), isinstance(observed, pt.Variable)
            present = values if tensor else np.where(np.isnan(values), 0, values)
            checked(f"observed {name!r}", present, "counts must be whole numbers from 0 up", zero=True, whole=True)
            if not tensor:  # PyMC narrows integers to 32 bits, and floats only if floatX says so
                observed = np.ma.masked_array(
                    present.astype(int) if np.all(present < 2**31) else present, np.isnan(values)
                )
        return super().__new__(cls, name, *args, observed=observed, **kwargs)

    @classmethod
    def dist(cls, log_mean: Value, log_size: Value, weights: Value = None, **kwargs: Any) -> Value:
        weights = checked("weights", 1 if weights is None else weights, "use finite numbers from 0 up", zero=True)
        return super().dist([log_mean, log_size, weights], **kwargs)

    def support_point(rv: Value, size: Value, log_mean: Value, log_size: Value, weights: Value) -> Value:
        return pt.full_like(rv, pt.floor(pt.exp(TENSOR.minimum(log_mean, LOG_LARGEST_RATE)) + 0.5))

    def logcdf(value: Value, log_mean: Value, log_size: Value, weights: Value) -> Value:
        return _log_tail(value, log_mean, log_size, upper=False)

    def logccdf(value: Value, log_mean: Value, log_size: Value, weights: Value) -> Value:
        return _log_tail(value, log_mean, log_size, upper=True)


@_logprob.register(CountsRV)
def _logp(op: CountsRV, values: list[Value], rng: Value, size: Value, *parameters: Value, **kwargs: Any) -> Value:
    (y,), (log_mean, log_size, weights) = values, parameters
    logp = TENSOR.where(pt.eq(weights, 0), 0.0, weights * LogPmf()(y, log_mean, log_size)[0])
    # PyMC resizes every log probability; one that needs none must stay next to its sum for `sum_inside_kernel`.
    full = rv_size_is_none(size) or (logp.ndim >= size.type.shape[0] and not any(logp.broadcastable))
    return logp if full else maybe_resize(logp, size)


def _log_tail(value: Value, log_mean: Value, log_size: Value, upper: bool) -> Value:
    """log P(Y > value) or log P(Y ≤ value). Unused branches get harmless arguments, to keep NaN out of the gradient."""
    inside = (value >= 0) & ~pt.isinf(value)
    y = pt.floor(pt.where(inside, value, 0))
    ratio = TailRatio()(y, log_mean, log_size)[0]
    smaller = LogPmf()(y, log_mean, log_size)[0] + pt.log(pt.abs(ratio))
    wanted = ratio < 0 if upper else ratio > 0
    tail = pt.where(wanted, smaller, pt.log1mexp(TENSOR.where(wanted | ~inside, -1.0, smaller)))
    return TENSOR.where(inside, tail, TENSOR.where(value < 0 if upper else value > 0, 0.0, -np.inf))
