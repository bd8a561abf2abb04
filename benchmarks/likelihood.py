"""The value and gradient of a regression's log density: our distributions against `pm.NegativeBinomial`."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pymc as pm

import pymc_nbinla as nb

POINT = np.array([1.5, 0.5, 1.0])  # intercept, slope and log size


@dataclass(frozen=True)
class Case:
    label: str
    rows: int = 100_000
    variant: int | None = 0
    """None stands for nbinomial2."""
    exposure: bool = False
    data: bool = False
    distinct: bool = False
    builder: bool = False


CASES = [
    Case("variant 0"),
    Case("variant 0, to_pymc()", builder=True),
    Case("variant 0, pm.Data", data=True),
    Case("variant 0, exposure", exposure=True),
    Case("variant 1", variant=1, exposure=True),
    Case("variant 2", variant=2, exposure=True),
    Case("nbinomial2", variant=None),
    Case("100 rows", rows=100),
    Case("all counts distinct", distinct=True),
]


def compiled(case: Case, stock: bool) -> Callable[[np.ndarray], tuple]:
    rng = np.random.default_rng(1)
    x, scale, trials = rng.normal(size=case.rows), rng.uniform(0.5, 2, case.rows), rng.integers(1, 9, case.rows)
    exposure = rng.uniform(0.5, 2, case.rows) if case.exposure else 1
    y = rng.permutation(case.rows) if case.distinct else rng.poisson(rng.gamma(3, exposure * np.exp(1.5 + x / 2) / 3))
    with pm.Model() as model:
        eta, theta = pm.Normal("a") + pm.Normal("b") * x, pm.Normal("theta")
        y = pm.Data("counts", y) if case.data else y
        if case.variant is None and stock:
            pm.NegativeBinomial("y", n=trials, p=pm.math.sigmoid(eta), observed=y)
        elif case.variant is None:
            nb.NBinomial2("y", eta=eta, Ntrials=trials, observed=y)
        elif stock:
            size = (1, exposure, scale)[case.variant] * pm.math.exp(theta)
            pm.NegativeBinomial("y", mu=exposure * pm.math.exp(eta), alpha=size, observed=y)
        else:
            nb.NBinomial("y", eta=eta, theta=theta, E=exposure, scale=scale, variant=case.variant, observed=y)
    if case.builder and not stock:
        control = {
            "fixed": {"prec": 1, "prec.intercept": 1},
            "family": {"hyper": [{"prior": "normal", "param": [0, 1]}]},
        }
        model = nb.Model({"response": "y", "fixed": ["x"]}, data={"y": y, "x": x}, control=control).to_pymc()
    function = model.logp_dlogp_function(ravel_inputs=True)
    function.set_extra_values({})
    return function


def seconds(function: Callable[[np.ndarray], tuple], calls: int) -> float:
    start = time.thread_time()
    for _ in range(calls):
        function(POINT)
    return (time.thread_time() - start) / calls


def run() -> None:
    print(f"{'value and gradient':<22}{'PyMC, ns/row':>14}{'ours, ns/row':>14}{'ratio':>8}")
    for case in CASES:
        functions = [compiled(case, stock) for stock in (True, False)]
        if not case.builder:  # which whitens the coefficients, so that the same point means another
            np.testing.assert_allclose(*(np.hstack(function(POINT)) for function in functions), rtol=1e-7)
        # Taken in turns, so that a busy spell slows both.
        rounds = [[seconds(function, max(5, 50_000 // case.rows)) for function in functions] for _ in range(20)]
        stock, ours = np.min(rounds, axis=0) / case.rows * 1e9
        print(f"{case.label:<22}{stock:>14.1f}{ours:>14.1f}{stock / ours:>7.1f}x")
