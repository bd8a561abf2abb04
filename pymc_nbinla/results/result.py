"""A fit in pyINLA's terms."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pymc_nbinla.draws import Draws
from pymc_nbinla.errors import warn
from pymc_nbinla.families.links import LogOffset
from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.results import criteria, display
from pymc_nbinla.results.summaries import Marginals, Sampled, Transform, unchanged
from pymc_nbinla.results.verdict import Verdict, size_conflict
from pymc_nbinla.spec.spec import Spec

if TYPE_CHECKING:
    import xarray as xr

LEVELS = (0.025, 0.5, 0.975)
QUANTILES = [f"{level}quant" for level in LEVELS]


class Curves(Mapping[str, pd.DataFrame]):
    """Marginal densities by name, each a table of `x` and `y` that is made when it is read."""

    def __init__(self, names: Sequence[str], make: Callable[[int], pd.DataFrame]) -> None:
        self._at, self._make = {name: i for i, name in enumerate(names)}, make

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self._make(self._at[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._at)

    def __len__(self) -> int:
        return len(self._at)

    def __repr__(self) -> str:
        return f"<{len(self)} marginals: {', '.join(list(self._at)[:5])}{', ...' * (len(self) > 5)}>"


class Result(ABC):
    """What `pyinla` returns. Tables have pyINLA's rows and columns, and are computed when first read."""

    method: str

    def __init__(self, spec: Spec, seed: int, pointwise: bool | None) -> None:
        self.spec, self._seed, self._per_row = spec, seed, pointwise

    @cached_property
    def idata(self) -> "xr.DataTree":
        """Joint draws as ArviZ data."""
        return self._to_arviz()

    @property
    @abstractmethod
    def draws(self) -> Draws:
        """The draws behind `idata`."""

    @property
    @abstractmethod
    def verdict(self) -> Verdict:
        """Whether to trust the fit, and what to do otherwise."""

    @property
    @abstractmethod
    def mlik(self) -> pd.DataFrame | None:
        """The log marginal likelihood with every constant: integrated, then from the mode alone. None under NUTS."""

    @abstractmethod
    def sample(self, count: int, rng: np.random.Generator) -> Draws:
        """Any number of further joint draws."""

    @property
    @abstractmethod
    def listed(self) -> Marginals:
        """The coefficients, then the rows of each table in `summary_random`."""

    @property
    @abstractmethod
    def hyperparameters(self) -> Marginals:
        """The free ones, on the internal scale."""

    @property
    @abstractmethod
    def predictors(self) -> Marginals: ...

    @property
    @abstractmethod
    def pointwise(self) -> criteria.Pointwise: ...

    @cached_property
    def summary_fixed(self) -> pd.DataFrame:
        """One row for each coefficient."""
        labels = list(self.spec.fixed.labels)
        return self._listed_table.iloc[: len(labels)].set_axis(labels)

    @cached_property
    def summary_random(self) -> dict[str, pd.DataFrame]:
        """A table for each latent term, with its levels in the column `ID`."""
        tables = {}
        for label, ids, start in self._listings():
            tables[label] = self._listed_table.iloc[start : start + len(ids)].reset_index(drop=True)
            tables[label].insert(0, "ID", ids)
        return tables

    @cached_property
    def summary_hyperpar(self) -> pd.DataFrame:
        """The free hyperparameters. Read the quantiles: under a PC prior a size or precision has no finite mean."""
        return self._hyper_table(self._to_user, [self.spec.hypers[i].label for i in self.spec.free])

    @cached_property
    def internal_summary_hyperpar(self) -> pd.DataFrame:
        """The same on the internal scale: log size, log precision, and so on."""
        return self._hyper_table(unchanged, [self.spec.hypers[i].internal_label for i in self.spec.free])

    @cached_property
    def summary_linear_predictor(self) -> pd.DataFrame:
        """η for each row, with the offset but without log E."""
        return self.predictors.table(self._levels).set_axis(self._row_names("Predictor."))

    @cached_property
    def summary_fitted_values(self) -> pd.DataFrame:
        """The inverse link of η for each row: a rate for nbinomial, a probability of success for nbinomial2."""
        marginals, transform = self._fitted
        table = marginals.table(self._levels, transform).drop(columns="kld")
        return table.set_axis(self._row_names("fitted.Predictor."))

    @cached_property
    def marginals_fixed(self) -> Curves:
        """Each coefficient's density."""
        return Curves(self.spec.fixed.labels, self.listed.curve)

    @cached_property
    def marginals_random(self) -> dict[str, Curves]:
        """For each latent term, the densities `index.1`, `index.2`, ... of the rows of its table."""
        return {label: self._numbered(len(ids), start) for label, ids, start in self._listings()}

    @cached_property
    def marginals_hyperpar(self) -> Curves:
        """Each free hyperparameter's density."""
        return Curves(list(self.summary_hyperpar.index), lambda i: self.hyperparameters.curve(i, self._to_user))

    @cached_property
    def internal_marginals_hyperpar(self) -> Curves:
        """The same on the internal scale."""
        return Curves(list(self.internal_summary_hyperpar.index), self.hyperparameters.curve)

    @cached_property
    def marginals_linear_predictor(self) -> Curves | None:
        """Each row's density of η, if `control["compute"]` has `return_marginals_predictor`."""
        if not self._asked("return_marginals_predictor"):
            return None
        return Curves(list(self._row_names("Predictor.")), self.predictors.curve)

    @cached_property
    def marginals_fitted_values(self) -> Curves | None:
        """Each row's density of its fitted value, on the same condition."""
        if not self._asked("return_marginals_predictor"):
            return None
        return Curves(list(self._row_names("fitted.Predictor.")), lambda i: self._fitted[0].curve(i, self._fitted[1]))

    @cached_property
    def dic(self) -> dict[str, Any] | None:
        """The deviance information criterion and its parts, if `control["compute"]` has `dic`."""
        if not self._asked("dic"):
            return None
        return criteria.dic(self.spec, self.pointwise, self._family_mode())

    @cached_property
    def waic(self) -> dict[str, Any] | None:
        """Watanabe's criterion and its parts, if `control["compute"]` has `waic`."""
        return criteria.waic(self.pointwise) if self._asked("waic") else None

    @cached_property
    def po(self) -> dict[str, Any] | None:
        """Each count's posterior predictive probability, if `control["compute"]` has `po` or `waic`."""
        return {"po": np.exp(self.pointwise.log_po)} if self._asked("po") or self._asked("waic") else None

    @cached_property
    def cpo(self) -> dict[str, Any] | None:
        """Leave-one-out `cpo`, `pit`, `pit.randomised` and `failure`, if `control["compute"]` has `cpo`."""
        return criteria.cpo(self.pointwise, self._generator(1)) if self._asked("cpo") else None

    def parameters(self) -> pd.DataFrame:
        """Every parameter in one table, by block and name: hyperparameters on the internal scale, then the rest."""
        spec = self.spec
        keys = [("hyperparameters", spec.hypers[i].internal_label) for i in spec.free]
        keys += [("fixed", label) for label in spec.fixed.labels]
        for label, ids, _ in self._listings():
            keys += [(f"random {label}", f"{at}" if ids.is_unique else f"{at} (row {i})") for i, at in enumerate(ids)]
        table = pd.concat([marginals.table(LEVELS) for marginals in (self.hyperparameters, self.listed)])
        return table[["mean", "sd", *QUANTILES]].set_axis(pd.MultiIndex.from_tuples(keys, names=["block", "name"]))

    def summary(self) -> str:
        """The text that printing the result gives."""
        return display.text(self)

    __repr__ = summary

    def _repr_html_(self) -> str:
        return display.html(self)

    def _generator(self, stream: int) -> np.random.Generator:
        """Random numbers that depend on the fit's seed, not on what was read before."""
        return np.random.default_rng([self._seed, stream])

    def _to_arviz(self) -> "xr.DataTree":
        from pymc_nbinla.results.arviz_data import to_arviz

        if not self.verdict or self.verdict.notes:  # ArviZ data has no summary to show it in
            warn(str(self.verdict))
        attrs: dict[str, str | float] = {"method": self.method, "verdict": str(self.verdict)}
        if self.mlik is not None:
            attrs["log_marginal_likelihood"] = self.mlik.iloc[0, 0]
        return to_arviz(self.draws, self._generator(3), self._per_row, attrs)

    @property
    def _levels(self) -> tuple[float, ...]:
        return self.spec.options.quantiles

    @cached_property
    def _listed_table(self) -> pd.DataFrame:
        return self.listed.table(self._levels)

    @cached_property
    def _fitted(self) -> tuple[Marginals, Transform]:
        spec = self.spec
        if all(hyper.fixed for hyper in spec.family_hypers[1:]) and spec.likelihood.link != LogOffset(variant=1):
            held = [hyper.initial for hyper in spec.family_hypers]
            return self.predictors, lambda eta, rows: spec.likelihood.fitted(eta, held, rows)
        draws = self.sample(4000, self._generator(2))  # the link moves with θ, or falls with η

        def fetch(rows: Ints) -> Floats:
            return spec.likelihood.fitted(draws.predictor(rows), draws.family, rows)

        return Sampled(fetch, len(spec.offset), len(draws.x)), unchanged

    def _conflicts(self) -> tuple[str, ...]:
        if not self.spec.family_hypers or self.spec.family_hypers[0].fixed:
            return ()
        around = self.hyperparameters.quantiles(np.array([-1.0, 0.0, 1.0]), np.array([0]))
        return size_conflict(self.spec.family_hypers[0].prior, *around[:, 0])

    def _asked(self, name: str) -> bool:
        return name in self.spec.options.compute

    def _listings(self) -> Iterator[tuple[str, pd.Index, int]]:
        start = len(self.spec.fixed.labels)
        for listing in (listing for term in self.spec.terms for listing in term.listings):
            yield listing.label, listing.ids, start
            start += len(listing.ids)

    def _numbered(self, count: int, start: int) -> Curves:
        return Curves([f"index.{i + 1}" for i in range(count)], lambda i: self.listed.curve(start + i))

    def _hyper_table(self, transform: Transform, labels: list[str]) -> pd.DataFrame:
        return self.hyperparameters.table(self._levels, transform).drop(columns="kld").set_axis(labels)

    def _to_user(self, theta: Floats, which: Ints) -> Floats:
        scales = [self.spec.hypers[i].scale for i in self.spec.free[which]]
        return np.column_stack([scale.to_user(column) for scale, column in zip(scales, theta.T, strict=True)])

    def _family_mode(self) -> Floats:
        theta = self.spec.initial()
        theta[self.spec.free] = self.internal_summary_hyperpar["mode"]
        return self.spec.split(theta)[0]

    def _row_names(self, prefix: str) -> pd.Index:
        return display.numbered(prefix, len(self.spec.offset))
