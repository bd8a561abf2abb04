"""Checks on the arguments that the fitting functions share."""

from numbers import Integral

import numpy as np

from pymc_nbinla.errors import PyINLAError

type Seed = int | np.random.Generator | None


def whole(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or value < least:
        raise PyINLAError(f"{name} is {value!r}: give a whole number of at least {least}.")
    return int(value)


def generator(random_seed: Seed) -> np.random.Generator:
    """NumPy's global generator is never used."""
    try:
        return np.random.default_rng(random_seed)
    except (TypeError, ValueError):
        raise PyINLAError(f"random_seed is {random_seed!r}: give a whole number ≥ 0, a Generator or None.") from None


def seed(random_seed: Seed) -> int:
    return int(generator(random_seed).integers(2**62))
