"""The parsed model, which both engines read and neither changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pymc_nbinla.families.likelihood import Likelihood
from pymc_nbinla.hyper import Hyper
from pymc_nbinla.maths import NUMPY, Floats, Ints, Maths, Value
from pymc_nbinla.spec.encoding import FixedEncoding, TermEncoding
from pymc_nbinla.spec.family import Family
from pymc_nbinla.spec.table import Source
from pymc_nbinla.terms.term import Term


@dataclass(frozen=True, eq=False)
class Fixed:
    """Coefficients with independent normal priors; a precision of 0 is flat.

    Numeric columns are held dense and the indicators of factors sparse, so that many levels cost little.
    """

    labels: tuple[str, ...]
    mean: Floats
    precision: Floats
    dense: Floats
    """len(dense_at) × rows, C-contiguous."""
    dense_at: Ints
    """Which coefficient each row of `dense` belongs to."""
    sparse: sparse.csr_array
    """rows × len(labels), empty in the columns `dense_at`."""


@dataclass(frozen=True)
class Options:
    """`control["compute"]` and `control["inla"]`, and the quantiles to tabulate."""

    compute: frozenset[str] = frozenset({"mlik"})
    """Of: mlik, dic, waic, cpo, po, return_marginals_predictor."""
    strategy: str = "auto"
    """auto or gaussian."""
    integration: str = "auto"
    """auto or eb."""
    quantiles: tuple[float, ...] = (0.025, 0.5, 0.975)


@dataclass(frozen=True, eq=False)
class Encoding:
    """What was learnt from the data. Applied to another `Table`, it gives that table's rows of the same model."""

    family: Family
    arguments: dict[str, Source]
    """Where those of E, scale, Ntrials, offset, weights and link_covariates that were given came from."""
    fixed: FixedEncoding
    terms: tuple[tuple[TermEncoding, ...], ...]
    """For each term, its own encoding and then those of its copies."""


@dataclass(frozen=True, eq=False)
class Call:
    """The inputs as they were when they were parsed. `call.recall` makes them whole again."""

    arguments: dict[str, Any]
    """Those of `Model` but the data."""
    columns: dict[str, Any]
    """The values of each column that was read, or only its NumPy dtype if the spec holds them as floats."""


@dataclass(frozen=True, eq=False)
class Spec:
    """η = offset + fixed effects + Σ term.design @ x, observed through `likelihood`."""

    response: str
    """The response's name as a variable."""
    likelihood: Likelihood
    family_hypers: tuple[Hyper, ...]
    """In the order in which `likelihood` reads θ, fixed ones included."""
    offset: Floats
    fixed: Fixed
    terms: tuple[Term, ...]
    options: Options
    rows: pd.Index
    """The data's row labels."""
    counts: Floats
    """The response, NaN where it is missing."""
    encoding: Encoding
    call: Call

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the data that were read."""
        return tuple(self.call.columns)

    @cached_property
    def hypers(self) -> tuple[Hyper, ...]:
        """The family's, then each term's. A vector `theta` has one entry for each, fixed ones included."""
        return self.family_hypers + tuple(hyper for term in self.terms for hyper in term.hypers)

    @cached_property
    def free(self) -> Ints:
        return np.flatnonzero([not hyper.fixed for hyper in self.hypers])

    @cached_property
    def listed_noise(self) -> Floats:
        """`Listing.noise` for the coefficients, then for every listing."""
        own = (listing.noise for term in self.terms for listing in term.listings)
        return np.concatenate([np.zeros(len(self.fixed.labels)), *own])

    def initial(self) -> Floats:
        """A new θ with every hyperparameter at its `initial`, which is where a fixed one stays."""
        return np.array([hyper.initial for hyper in self.hypers], float)

    def split(self, theta: Sequence[Value] | Floats) -> list[Value]:
        """The family's part of θ, then each term's."""
        ends = accumulate([0, len(self.family_hypers), *(len(term.hypers) for term in self.terms)])
        return [theta[start:end] for start, end in pairwise(ends)]

    def log_prior(self, theta: Sequence[Value] | Floats, xp: Maths = NUMPY) -> Value:
        """log π(θ) of the free hyperparameters."""
        total = 0.0
        for i in self.free:
            if prior := self.hypers[i].prior:
                total = total + prior.log_density(theta[i] if prior.count == 1 else theta[i : i + prior.count], xp)
        return total
