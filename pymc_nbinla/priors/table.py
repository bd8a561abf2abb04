"""A prior given by its log density at a list of points."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_banded

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.maths import NUMPY, Floats, Maths, Value
from pymc_nbinla.priors.base import Prior, draw_numerically

MAX_CHARACTERS = 5_000_000


@dataclass(frozen=True, eq=False)
class Table(Prior):
    """`table:` log π(θ) is the natural cubic spline through the points (θᵢ, lᵢ), and −∞ outside their range."""

    knots: Floats
    pieces: Floats
    """5 × intervals: each interval's left end, then the coefficients of its cubic in the distance from that end."""

    @classmethod
    def through(cls, knots: Floats, values: Floats) -> Self:
        """The table with log density `values` at the increasing `knots`."""
        width = np.diff(knots)
        slope = np.diff(values) / width
        bands = np.stack([width[:-1], 2 * (width[:-1] + width[1:]), width[1:]])
        bend = np.pad(solve_banded((1, 1), bands, 3 * np.diff(slope)), 1)  # half the second derivative at each knot
        linear = slope - width * (2 * bend[:-1] + bend[1:]) / 3
        return cls(knots, np.stack([knots[:-1], values[:-1], linear, bend[:-1], np.diff(bend) / (3 * width)]))

    @property
    def support(self) -> tuple[float, float]:  # type: ignore[override]
        return float(self.knots[0]), float(self.knots[-1])

    def log_density(self, theta: Value, xp: Maths = NUMPY) -> Value:
        lower, upper = self.support
        piece = xp.lookup(self.knots[1:-1], self.pieces, theta)
        step = theta - piece[0]
        value = piece[1] + step * (piece[2] + step * (piece[3] + step * piece[4]))
        return xp.where((theta >= lower) & (theta <= upper), value, -np.inf)

    def draw(self, rng: np.random.Generator, size: tuple[int, ...]) -> Floats:
        return draw_numerically(self, np.union1d(self.knots, np.linspace(*self.support, 4000)), rng, size)


def parse_table(text: str, where: str) -> Table:
    """Read "θ₁ ... θₘ | l₁ ... lₘ"; the bar and any commas are optional."""
    if len(text) > MAX_CHARACTERS:
        raise PyINLAError(f"{where}: the table has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    form = "write 'table: θ1 ... θm | l1 ... lm', with at least 4 values of θ and then a log density for each"
    try:
        halves = [np.array(half.replace(",", " ").split(), dtype=float) for half in text.split("|", 1)]
    except ValueError as error:
        raise PyINLAError(f"{where}: the table cannot be read ({error}): {form}.") from None
    numbers = np.concatenate(halves)
    if numbers.size < 8 or numbers.size % 2 or halves[0].size != halves[-1].size:
        raise PyINLAError(f"{where}: the table has {' | '.join(str(half.size) for half in halves)} numbers: {form}.")
    if (bad := numbers[~np.isfinite(numbers)]).size:
        raise PyINLAError(f"{where}: the table holds {bad[0]}: leave out the points where it is not finite.")
    knots, values = numbers.reshape(2, -1)
    order = np.argsort(knots)
    knots, values = knots[order], values[order]
    if (repeated := knots[1:][np.diff(knots) == 0]).size:
        raise PyINLAError(f"{where}: the table lists θ = {repeated[0]:g} twice: {form}.")
    return Table.through(knots, values)
