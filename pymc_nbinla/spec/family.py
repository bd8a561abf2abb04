"""`family`, `control["family"]` and the arguments that have one value per row."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pymc_nbinla.errors import PyINLAError, check_rows, warn
from pymc_nbinla.families.likelihood import Likelihood
from pymc_nbinla.families.links import LINKS, Link, LogOffset
from pymc_nbinla.hyper import Hyper, Positive
from pymc_nbinla.maths import Floats
from pymc_nbinla.spec import hypers
from pymc_nbinla.spec.table import Source, Table, describe
from pymc_nbinla.terms.kind import Default
from pymc_nbinla.terms.settings import Settings, choose

CONTROL_KEYS = ("variant", "link", "control.link", "hyper")
_SIZE_LABEL = "size for the nbinomial observations (1/overdispersion)"
_SIZE = Default(("size", "log size"), _SIZE_LABEL, f"log {_SIZE_LABEL}", Positive(), "pc.mgamma", (7,), math.log(10))
_BETA_LABELS = "Link beta for logoffset", "Link beta_intern for logoffset"
_BETA = Default(("beta", "b"), *_BETA_LABELS, Positive(), "normal", (0, 100), 0.0, fixed=True)
_LINK_KEYS = {"loga": ("a",), "logoffset": ("variant", "hyper")}
_ELSEWHERE = "glmmTMB's nbinom2 and Stan's neg_binomial_2 are family='nbinomial' here"
_RULES: dict[str, tuple[Callable[[Floats], Any], str]] = {
    "E": (lambda x: x > 0, "give positive, finite exposures, and drop rows that have none"),
    "scale": (lambda x: x > 0, "give positive, finite numbers"),
    "Ntrials": (lambda x: (x >= 1) & (x == np.floor(x)), "give whole numbers of 1 or more"),
    "offset": (lambda x: True, "give finite numbers, and drop rows whose exposure is 0"),
    "weights": (lambda x: x >= 0, "give finite numbers of 0 or more"),
    "link_covariates": (lambda x: x >= 0, "give finite numbers of 0 or more"),
}


def per_row(table: Table, sources: Mapping[str, Source], argument: str, default: float) -> Floats:
    """A checked copy of one of E, scale, Ntrials, offset, weights and link_covariates."""
    if argument not in sources:
        return np.full(len(table), default)
    source, (holds, rule) = sources[argument], _RULES[argument]
    where = f"{argument} ({describe(source)})" if isinstance(source, str) else source.where
    values = np.array(table.numbers(source, where))
    check_rows(where, values, ~(np.isfinite(values) & holds(values)), rule)
    return values


def read_counts(table: Table, response: str) -> Floats:
    where = f"The response, column {response!r},"
    counts = np.array(table.numbers(response, where))
    bad = (counts < 0) | (counts > np.floor(counts)) | (counts > 2.0**53)
    check_rows(where, counts, bad, "counts are whole numbers from 0 to 2^53, or missing; put any exposure in E")
    return counts


def observed(counts: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The counts and the weights, both 0 in a row whose count is missing or has no weight."""
    weights = np.where(np.isnan(counts), 0.0, weights)
    return np.where(weights > 0, counts, 0.0), weights


@dataclass(frozen=True)
class Family:
    name: str
    link: Link
    variant: int

    def likelihood(self, table: Table, sources: Mapping[str, Source], counts: Floats) -> Likelihood:
        """The likelihood of a table's rows, given the sources of the per-row arguments."""
        self._check_arguments(sources)

        def logs(argument: str) -> Floats:
            return np.log(per_row(table, sources, argument, 1.0)) if argument in sources else np.zeros(len(table))

        log_exposure, log_scale = logs("E" if self.name == "nbinomial" else "Ntrials"), logs("scale")
        if self.name == "nbinomial2" or self.variant == 1:
            log_scale = log_exposure
        elif self.variant == 0 and "scale" in sources:
            log_scale[:] = 0.0
        y, weights = observed(counts, per_row(table, sources, "weights", 1.0))
        covariate = per_row(table, sources, "link_covariates", 0.0) if "link_covariates" in sources else None
        if covariate is not None and self.link == LogOffset(variant=1):
            rule = "the mean βc − e^η of logoffset's variant 1 needs c above 0"
            check_rows("link_covariates", covariate, (covariate == 0) & (weights > 0), rule)
        return Likelihood(self.name, self.link, y, weights, log_exposure, log_scale, covariate)

    def _check_arguments(self, given: Mapping[str, Source]) -> None:
        if self.name == "nbinomial2":
            for argument in ("E", "scale"):
                if argument in given:
                    raise PyINLAError(f"{argument} is not for family='nbinomial2': use 'nbinomial'. {_ELSEWHERE}.")
            if "Ntrials" not in given:
                raise PyINLAError(f"family='nbinomial2' needs Ntrials, the successes per row. {_ELSEWHERE}.")
        elif "Ntrials" in given:
            raise PyINLAError("Ntrials is not for family='nbinomial': use 'nbinomial2', or E for an exposure.")
        elif "scale" in given and self.variant != 2:
            warn(f"scale is unused with variant {self.variant}: set control['family']['variant'] to 2.")
        if self.link.name == "logoffset" and "link_covariates" not in given:
            raise PyINLAError("The link 'logoffset' needs link_covariates, the c in μ = E·(βc + e^η): pass it.")
        if self.link.name != "logoffset" and "link_covariates" in given:
            raise PyINLAError(f"link_covariates is not for the link {self.link.name!r}: use the link 'logoffset'.")


def read_family(name: object, control: Settings) -> tuple[Family, tuple[Hyper, ...]]:
    name = choose("family", name, LINKS)
    link, link_options = _read_link(name, control)
    if name == "nbinomial2":
        for key in ("variant", "hyper"):
            if key in control:
                raise PyINLAError(
                    f"{control.at(key)} is {control.get(key)!r}, but family='nbinomial2' has no size parameter: "
                    f"remove it, or use 'nbinomial'. {_ELSEWHERE}."
                )
        return Family(name, link, 0), ()
    own = hypers.build(hypers.entries(control, [_SIZE]), [_SIZE], ["size"], "")
    if link.name == "logoffset":
        own += hypers.build(hypers.entries(link_options, [_BETA]), [_BETA], ["link_beta"], "")
    return Family(name, link, control.integer("variant", 0, least=0, most=2)), tuple(own)


def _read_link(family: str, control: Settings) -> tuple[Link, Settings]:
    if "link" in control and "control.link" in control:
        raise PyINLAError(f"{control.where} has both 'link' and 'control.link': keep one, as {{'model': ..., ...}}.")
    key = "link" if "link" in control else "control.link"
    given = control.get(key, {})
    given = given if isinstance(given, Mapping) else {"model": given}
    name = choose(f"{control.at(key)} of {family}", given.get("model", "default"), LINKS[family])
    options = Settings(control.at(key), given, ("model", *_LINK_KEYS.get(name, ())))
    arguments = {"a": options.number("a")} if "a" in options else {}
    if "variant" in options:
        arguments["variant"] = options.integer("variant", least=0, most=1)
    return LINKS[family][name](**arguments), options
