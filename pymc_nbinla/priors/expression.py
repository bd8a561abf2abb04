"""A prior given as a formula for its log density."""

from dataclasses import dataclass

import numpy as np

from pymc_nbinla.errors import PyINLAError, warn
from pymc_nbinla.maths import NUMPY, Floats, Maths, Value
from pymc_nbinla.priors.base import Prior, draw_numerically, improper
from pymc_nbinla.priors.formula import Formula, parse_formula

_GRID = np.sinh(np.linspace(-6.5, 6.5, 4001))  # fine near 0; out to ±333, where exp(θ)² is still finite


@dataclass(frozen=True)
class Expression(Prior):
    """`expression:` log π(θ) is the user's formula, Jacobian included, and −∞ wherever that is not finite."""

    formula: Formula
    where: str

    @property
    def proper(self) -> bool:  # type: ignore[override]
        """Whether the mass per unit of log |θ| has died away at both ends of the grid."""
        log_mass = self.log_density(_GRID) + np.log(np.hypot(1, _GRID))
        return bool(log_mass[[0, -1]].max() < log_mass.max() - 2)

    def log_density(self, theta: Value, xp: Maths = NUMPY) -> Value:
        value = self.formula(theta, xp)
        return xp.where(value < np.inf, value, -np.inf)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        if not self.proper:
            raise improper(self.where)
        return draw_numerically(self, _GRID, rng, size)


def parse_expression(text: str, where: str) -> Expression:
    """Read what follows "expression:"."""
    prior = Expression(parse_formula(text, where), where)
    if not np.isfinite(prior.log_density(_GRID)).any():
        raise PyINLAError(
            f"{where}: the expression {text.strip()[:80]!r} is NaN or infinite for every θ: "
            "it should be the log of a density."
        )
    if len(prior.formula.inputs) > 1:
        warn(f"{where}: the expression never assigns {', '.join(prior.formula.inputs)}, so each of them stands for θ.")
    return prior
