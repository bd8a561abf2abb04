"""The exact posterior by nutpie's NUTS, in coordinates where the Laplace fit is standard normal."""

from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import nutpie
import xarray as xr

from pymc_nbinla.arguments import whole
from pymc_nbinla.draws import Draws
from pymc_nbinla.errors import FitError, PyINLAError
from pymc_nbinla.laplace.fit import blas
from pymc_nbinla.maths import Floats
from pymc_nbinla.pymc.compiled import for_nutpie
from pymc_nbinla.pymc.preconditioner import precondition
from pymc_nbinla.pymc.target import Target
from pymc_nbinla.spec.spec import Spec

ACCEPTANCE = (0.85, 0.95, 0.99)  # tried in turn while there are divergences


def sample(
    spec: Spec,
    *,
    draws: int,
    chains: int,
    seed: int,
    tune: int = 500,
    cores: int | None = None,
    target_accept: float | None = None,
    progressbar: bool = True,
) -> tuple[Draws, xr.Dataset]:
    """The draws and the sampler's statistics, which do not depend on `cores`.

    Without a `target_accept`, a run that has divergences is replaced by one with shorter steps, at most twice.
    """
    if target_accept is not None and not (isinstance(target_accept, Real) and 0 < target_accept < 1):
        raise PyINLAError(f"target_accept is {target_accept!r}: give a number between 0 and 1, such as 0.9.")
    if not isinstance(progressbar, bool | np.bool_):
        raise PyINLAError(f"progressbar is {progressbar!r}: give True or False.")
    settings = {
        "draws": whole("draws", draws),
        "chains": whole("chains", chains),
        "seed": whole("seed", seed, least=0) % 2**64,
        "tune": whole("tune", tune),
        "cores": None if cores is None else whole("cores", cores),
        "progress_bar": bool(progressbar),
    }
    levels = ACCEPTANCE if target_accept is None else (float(target_accept),)
    found, stats = run(Target(precondition(spec)), levels, **settings)
    return replace(found, spec=spec), stats  # the preconditioner's own spec has the default options


def run(target: Target, levels: tuple[float, ...], **settings: Any) -> tuple[Draws, xr.Dataset]:
    """Sample at each level of acceptance in turn, until there are no divergences."""
    model = for_nutpie(target.log_density, target.sizes, partial(_start, sum(target.sizes)))
    with blas().limit(limits=1):  # the threads go to chains
        for level in levels:
            trace = _chains(model, target_accept=level, **settings)
            if not trace["sample_stats"]["diverging"].any():
                break
        stats = trace["sample_stats"].to_dataset().assign_attrs(target_accept=level)
        return target.draws(trace["posterior"]["point"].to_numpy()), stats


def _start(size: int, seed: int) -> Floats:
    """A typical point of the Laplace fit. nutpie takes its first metric from the gradient, so no entry is near 0."""
    rng = np.random.default_rng(seed)
    return rng.choice([-1.0, 1.0], size) * rng.uniform(0.8, 1.2, size)


def _chains(model: Any, **settings: Any) -> xr.DataTree:
    sampler = nutpie.sample(model, save_warmup=False, blocking=False, **settings)
    try:
        return sampler.wait()
    except KeyboardInterrupt:  # nutpie would return unfinished chains, padded with NaN
        sampler.cancel()
        raise
    except RuntimeError as fault:
        raise FitError(f"NUTS could not run ({fault}): use firmer priors, or set `initial` for them.") from fault
