"""A model, and everything that can be done with it. Heavy imports wait inside the methods that need them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from inspect import signature
from typing import TYPE_CHECKING, Any, cast

from pymc_nbinla.arguments import Seed, generator, seed, whole
from pymc_nbinla.errors import PyINLAError, unknown
from pymc_nbinla.laplace.fit import Fit, fit
from pymc_nbinla.results.engines import LaplaceResult, NutsResult
from pymc_nbinla.results.result import Result
from pymc_nbinla.spec.parse import parse

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr
    from pytensor.tensor import TensorVariable

    from pymc_nbinla.results.crosscheck import Crosscheck


class Model:
    """A negative binomial model, written as for pyINLA.

    Parameters
    ----------
    model : dict
        `response` (a column), `fixed` (a list of terms) and `random` (a list of dicts, one for each latent term).
    family : {"nbinomial", "nbinomial2"}
    data : DataFrame or dict of arrays
        Copied, so later edits do not reach the model. Rows with a missing response are predicted.
    E, scale, Ntrials, offset, weights, link_covariates : array, number or column name, optional
    control : dict, optional
        `family`, `fixed`, `compute` and `inla`.
    quantiles : sequence of float, optional
        The levels in the tables; by default 0.025, 0.5 and 0.975.

    Examples
    --------
    >>> import pymc_nbinla as nb
    >>> m = nb.Model({"response": "y", "fixed": ["1", "x"]}, data={"y": [0, 3, 1, 8], "x": [0, 1, 2, 3]})
    >>> m.laplace(draws=500, random_seed=1).posterior["fixed"].shape
    (1, 500, 2)
    """

    def __init__(
        self,
        model: Mapping[str, Any],
        family: str = "nbinomial",
        data: Any = None,
        *,
        E: Any = None,
        scale: Any = None,
        Ntrials: Any = None,
        offset: Any = None,
        weights: Any = None,
        link_covariates: Any = None,
        control: Mapping[str, Any] | None = None,
        quantiles: Sequence[float] | None = None,
    ) -> None:
        per_row = {"E": E, "scale": scale, "Ntrials": Ntrials, "offset": offset, "weights": weights}
        self.spec = parse(
            model, family, data, **per_row, link_covariates=link_covariates, control=control, quantiles=quantiles
        )

    def laplace(
        self, draws: int = 1000, *, chains: int = 1, random_seed: Seed = None, pointwise: bool | None = None
    ) -> "xr.DataTree":
        """Fit by the nested Laplace approximation, and return independent draws from it as ArviZ data.

        Parameters
        ----------
        draws, chains : int
            The shape of the draws. The fit itself does not depend on them, nor on the seed.
        random_seed : int or Generator, optional
        pointwise : bool, optional
            Whether to include `log_likelihood`, `posterior_predictive` and, for missing responses, `predictions`.
            By default each is included if it has at most ten million values.
        """
        return self.fit("laplace", draws=draws, chains=chains, random_seed=random_seed, pointwise=pointwise).idata

    def nuts(
        self,
        draws: int = 1000,
        *,
        tune: int = 500,
        chains: int = 4,
        random_seed: Seed = None,
        pointwise: bool | None = None,
        **sampler: Any,
    ) -> "xr.DataTree":
        """Sample the exact posterior with nutpie. The variables, dims and coords are those of `laplace`.

        Parameters
        ----------
        draws, tune, chains : int
        random_seed : int or Generator, optional
        pointwise : bool, optional
            As for `laplace`.
        **sampler
            `cores`, `target_accept` and `progressbar`.
        """
        sampler |= {"draws": draws, "tune": tune, "chains": chains}
        return self.fit("nuts", random_seed=random_seed, pointwise=pointwise, **sampler).idata

    def fit(
        self,
        method: str = "laplace",
        *,
        draws: int = 1000,
        chains: int | None = None,
        random_seed: Seed = None,
        pointwise: bool | None = None,
        **sampler: Any,
    ) -> Result:
        """Fit by `"laplace"` or `"nuts"`, with that method's arguments, and return pyINLA's tables."""
        if method not in ("laplace", "nuts"):
            raise unknown("method", method, ["laplace", "nuts"])
        for key in sampler.keys() - set(SAMPLER):
            raise unknown("argument", key, [*SAMPLER, *signature(Model).parameters, "draws", "chains", "random_seed"])
        draws, root = whole("draws", draws), seed(random_seed)
        chains = whole("chains", {"laplace": 1, "nuts": 4}[method] if chains is None else chains)
        if method == "laplace":
            return LaplaceResult(self._approximation, draws, chains, root, pointwise)
        from pymc_nbinla.pymc.nuts import sample

        return NutsResult(*sample(self.spec, draws=draws, chains=chains, seed=root, **sampler), root, pointwise)

    def crosscheck(
        self, draws: int = 2000, *, chains: int = 4, random_seed: Seed = None, **sampler: Any
    ) -> "Crosscheck":
        """Fit with both engines, and compare their quantiles for every parameter.

        Takes the arguments of `nuts`. The report has `table`, `agrees`, `plot()`, and the fits `laplace` and `nuts`.
        """
        from pymc_nbinla.results.crosscheck import Crosscheck

        sampler |= {"draws": draws, "chains": chains, "random_seed": random_seed}
        return Crosscheck(self.fit("laplace", **sampler), cast(NutsResult, self.fit("nuts", **sampler)))

    def predict(
        self,
        idata: "xr.DataTree | Result",
        new_data: Any,
        *,
        E: Any = None,
        scale: Any = None,
        Ntrials: Any = None,
        offset: Any = None,
        link_covariates: Any = None,
        exclude: str | Sequence[str] = (),
        random_seed: Seed = None,
    ) -> "xr.DataTree":
        """Predict new rows from either engine's fit, without refitting.

        Parameters
        ----------
        idata : ArviZ data, or the result of `fit`
        new_data : DataFrame or dict of arrays
            A level that the fit has not seen gets a fresh effect, and a later time continues its term.
        E, scale, Ntrials, offset, link_covariates : array, number or column name
            Needed for the new rows if the model was fitted with them.
        exclude : str or sequence of str, optional
            Latent terms to leave out.
        random_seed : int or Generator, optional

        Returns
        -------
        ArviZ data whose `predictions` hold the counts under the response's name, their mean `mu`, and `eta`.
        """
        from pymc_nbinla.prediction.predict import predict

        given = {"E": E, "scale": scale, "Ntrials": Ntrials, "offset": offset, "link_covariates": link_covariates}
        return predict(self.spec, idata, new_data, given, exclude, generator(random_seed))

    def to_pymc(self) -> "pm.Model":
        """The same model as a plain `pm.Model`, to extend or to sample in any way."""
        from pymc_nbinla.pymc.build import to_pymc

        return to_pymc(self.spec)

    def linear_predictor(self, name: str | None = None) -> "TensorVariable":
        """Add the fixed and latent terms, with their priors, to the enclosing `pm.Model`, and return η for each row.

        η includes the offset but not log E. A `name` prefixes the variables, so that several models can share one.
        """
        from pymc_nbinla.pymc.build import linear_predictor

        return linear_predictor(self.spec, name)

    @cached_property
    def _approximation(self) -> Fit:
        return fit(self.spec)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_approximation"}

    def __repr__(self) -> str:
        spec = self.spec
        terms = " + ".join(
            [*spec.fixed.labels[:8], *["..."] * (len(spec.fixed.labels) > 8), *(f"f({t.label})" for t in spec.terms)]
        )
        return f"<{spec.likelihood.family} model on {len(spec.offset):,} rows: {spec.response} ~ {terms}>"


SAMPLER = ("tune", "cores", "target_accept", "progressbar")
WITHOUT_EFFECT = ("num_threads", "working_directory", "keep", "verbose")


def pyinla(
    model: Mapping[str, Any] | None = None,
    family: str = "nbinomial",
    data: Any = None,
    *,
    method: str = "laplace",
    **arguments: Any,
) -> Result:
    """Fit a model from a pyINLA call, and return pyINLA's tables and marginals.

    Takes the arguments of `Model`, and those of `Model.laplace` or `Model.nuts`. pyINLA's other spellings `formula=`
    and `control_family=` (or any `control_<key>=`) work too; `num_threads`, `working_directory`, `keep` and `verbose`
    are accepted and have no effect.

    Examples
    --------
    >>> import pymc_nbinla as nb
    >>> result = nb.pyinla(model={"response": "y", "fixed": ["1"]}, data={"y": [2, 0, 5, 3]})
    >>> list(result.summary_fixed.index)
    ['(Intercept)']
    """
    if (model is None) == ("formula" not in arguments):
        raise PyINLAError("Give the model's dict once, as `model` or as `formula`.")
    model = arguments.pop("formula", model)
    for key in [key for key in arguments if key.startswith("control_")]:
        control, part = arguments.get("control") or {}, key.removeprefix("control_")
        if not isinstance(control, Mapping) or part in control:
            raise PyINLAError(f"{key} cannot be added to control={control!r}: give it in one place only.")
        arguments["control"] = {**control, part: arguments.pop(key)}
    own = {key: arguments.pop(key) for key in signature(Model).parameters if key in arguments}
    options = {key: value for key, value in arguments.items() if key not in WITHOUT_EFFECT}
    return Model(model, family, data, **own).fit(method, **options)
