"""One fit of many, from its task to its rows of the table. This is what runs on a worker."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.hyper import Hyper
from pymc_nbinla.laplace.fit import blas, fit
from pymc_nbinla.laplace.latent import Latent
from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.results.engines import LaplaceResult
from pymc_nbinla.results.summaries import Marginals, Transform, unchanged
from pymc_nbinla.spec.family import read_counts
from pymc_nbinla.spec.parse import parse, with_counts
from pymc_nbinla.spec.spec import Spec
from pymc_nbinla.spec.table import Table


@dataclass(frozen=True, eq=False)
class Response:
    """Counts, not yet checked, for the rows of the template."""

    name: str
    values: Any


@dataclass(frozen=True, eq=False)
class DataSet:
    """Arguments of `Model`, for rows that need their own parsing."""

    arguments: dict[str, Any]


type Task = Response | DataSet


class Outcome(NamedTuple):
    parameters: list[tuple[Any, Any, Any]]
    """The kind, name and level of each row."""
    summaries: Floats
    mlik: float
    trusted: bool
    message: str

    @classmethod
    def failure(cls, message: str) -> "Outcome":
        return cls([("failed", None, None)], np.full((1, 1), np.nan), np.nan, False, message)


class Fitter:
    """Fits tasks, analysing the template's pattern at most once."""

    def __init__(self, template: Spec, random: bool) -> None:
        self.template, self.random = template, random

    def __call__(self, task: Task) -> Outcome:
        try:
            with blas().limit(limits=1):  # Sums must not depend on how many threads a worker has.
                return self._summarise(self._fit(task))
        except Exception as fault:  # Whatever stops one fit must not lose the others.
            return Outcome.failure(str(fault) if isinstance(fault, PyINLAError) else f"{type(fault).__name__}: {fault}")

    def batch(self, tasks: dict[int, Task]) -> dict[int, Outcome]:
        return {number: self(task) for number, task in tasks.items()}

    def __reduce__(self) -> tuple[Any, ...]:
        return Fitter, (self.template, self.random)  # The pattern is as quick to rebuild as to send.

    @cached_property
    def _latent(self) -> Latent:
        return Latent(self.template)

    def _fit(self, task: Task) -> LaplaceResult:
        if isinstance(task, DataSet):
            fitted = fit(parse(**task.arguments))
        else:
            values = task.values.toarray() if sparse.issparse(task.values) else task.values
            counts = read_counts(Table({task.name: values}), task.name)
            fitted = fit(with_counts(self.template, task.name, counts), like=self._latent)
        return LaplaceResult(fitted, draws=1, chains=1, seed=0, pointwise=False)

    def _summarise(self, result: LaplaceResult) -> Outcome:
        """From arrays: the result's own DataFrames would add a tenth to a small fit, and describe every latent node."""
        spec, verdict = result.spec, result.verdict
        parameters: list[tuple[Any, Any, Any]] = [("fixed", label, None) for label in spec.fixed.labels]
        if self.random:
            listings = [listing for term in spec.terms for listing in term.listings]
            parameters += [("random", listing.label, level) for listing in listings for level in listing.ids]
        summaries = [self._describe(result.listed, np.arange(len(parameters)), unchanged)]
        for k, hyper in enumerate(spec.hypers[i] for i in spec.free):
            parameters.append(("hyperpar", hyper.label, None))
            summaries.append(self._describe(result.hyperparameters, np.array([k]), _to_user(hyper)))
        message = " ".join([*verdict.problems, *verdict.notes])
        return Outcome(parameters, np.vstack(summaries), result.fit.integral.log_evidence, verdict.trusted, message)

    def _describe(self, marginals: Marginals, which: Ints, transform: Transform) -> Floats:
        scores = special.ndtri(self.template.options.quantiles)
        if not len(which):
            return np.empty((0, len(scores) + 3))
        with np.errstate(over="ignore", invalid="ignore"):
            return marginals.describe(which, scores, transform)[:-1].T


def _to_user(hyper: Hyper) -> Transform:
    return lambda theta, _: hyper.scale.to_user(theta)
