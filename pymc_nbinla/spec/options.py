"""`control["compute"]`, `control["inla"]`, `control["predictor"]` and `quantiles`."""

from pymc_nbinla.errors import warn
from pymc_nbinla.spec.spec import Options
from pymc_nbinla.terms.settings import Settings, as_floats, wrong

_CRITERIA = ("mlik", "dic", "waic", "cpo", "po", "return_marginals_predictor")
_ALWAYS_AVAILABLE = ("config", "hyperpar", "return.marginals")
_TUNING = ("h", "tolerance", "control.vb")
_STRATEGIES = ("auto", "gaussian", "simplified.laplace", "laplace", "adaptive")


def read_options(control: Settings, quantiles: object) -> Options:
    compute = control.section("compute", (*_CRITERIA, *_ALWAYS_AVAILABLE))
    wanted = {key for key in (*_CRITERIA, *_ALWAYS_AVAILABLE) if compute.flag(key, key == "mlik")} & set(_CRITERIA)
    # Fitted values are always there, and always go through the family's link.
    control.section("predictor", ("compute", "link")).flag("compute")
    inla = control.section("inla", ("strategy", "int.strategy", *_TUNING))
    for key in _TUNING:
        if key in inla:
            warn(f"{inla.at(key)} tunes R-INLA's algorithm and has no effect here: remove it.")
    return Options(
        frozenset(wanted | {"po"} if "waic" in wanted else wanted),
        "gaussian" if inla.choice("strategy", _STRATEGIES, "auto") == "gaussian" else "auto",
        "eb" if inla.choice("int.strategy", ("auto", "eb", "grid", "ccd"), "auto") == "eb" else "auto",
        Options.quantiles if quantiles is None else _read_quantiles(quantiles),
    )


def _read_quantiles(quantiles: object) -> tuple[float, ...]:
    values = as_floats("quantiles", quantiles).ravel()
    if ((values <= 0) | (values >= 1)).any():
        raise wrong("quantiles", quantiles, "probabilities between 0 and 1, such as [0.025, 0.5, 0.975]")
    return tuple(sorted(set(values.tolist())))
