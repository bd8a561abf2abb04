"""From pyINLA's dicts and the data to a `Spec`."""

from dataclasses import replace
from typing import Any

import numpy as np

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.maths import Floats
from pymc_nbinla.spec import family as families
from pymc_nbinla.spec import fixed as fixed_effects
from pymc_nbinla.spec.call import freeze, remember
from pymc_nbinla.spec.names import Names
from pymc_nbinla.spec.options import read_options
from pymc_nbinla.spec.proper import check_proper
from pymc_nbinla.spec.random import read_terms, sort_entries
from pymc_nbinla.spec.spec import Call, Encoding, Spec
from pymc_nbinla.spec.table import Table
from pymc_nbinla.terms.settings import Settings

PER_ROW = ("E", "scale", "Ntrials", "offset", "weights", "link_covariates")


def parse(
    model: Any,
    family: str = "nbinomial",
    data: Any = None,
    *,
    E: Any = None,
    scale: Any = None,
    Ntrials: Any = None,
    offset: Any = None,
    weights: Any = None,
    link_covariates: Any = None,
    control: Any = None,
    quantiles: Any = None,
    template: bool = False,
) -> Spec:
    """Check a call and encode its data. The result shares no memory with the arguments, which are left as they are.

    A `template` reads no response, and has a count of 1 in every row until `with_counts` gives it one.
    """
    given = dict(zip(PER_ROW, (E, scale, Ntrials, offset, weights, link_covariates), strict=True))
    passed = {"model": model, "family": family, **given, "control": control, "quantiles": quantiles}
    call = {name: freeze(value, name) for name, value in passed.items()}
    given = {name: call[name] for name in PER_ROW}
    model = Settings("model", call["model"], ("response", "fixed", "random", "offset"))
    control = Settings("control", call["control"], ("family", "fixed", "compute", "predictor", "inla"))
    observation, family_hypers = families.read_family(family, control.section("family", families.CONTROL_KEYS))
    options = read_options(control, call["quantiles"])
    if "offset" in model:
        if offset is not None:
            raise PyINLAError("offset is given both as an argument and in model['offset']: add them up, and keep one.")
        given["offset"] = model.get("offset")

    table = Table(data)
    response, counts = ("y", np.ones(len(table))) if template else _read_response(model, table)
    arguments = {name: table.adopt(value, name) for name, value in given.items() if value is not None}
    likelihood = observation.likelihood(table, arguments, counts)

    names = Names(hyper.name for hyper in family_hypers)
    response = names.take(response)
    linear, latent = sort_entries(model.sequence("random"))
    # Under logoffset the likelihood levels off as the intercept falls, so a flat prior would be improper.
    intercept_precision = fixed_effects.DEFAULT_PRECISION if observation.link.name == "logoffset" else 0.0
    priors = control.section("fixed", fixed_effects.CONTROL_KEYS)
    fixed, fixed_encoding = fixed_effects.read_fixed(
        model.sequence("fixed"), linear, priors, table, intercept_precision
    )
    terms, term_encodings = read_terms(latent, table, names)
    if not fixed.labels and not terms:
        raise PyINLAError("model has no intercept and no other term: add one to model['fixed'] or model['random'].")

    spec = Spec(
        response=response,
        likelihood=likelihood,
        family_hypers=family_hypers,
        offset=families.per_row(table, arguments, "offset", 0.0),
        fixed=fixed,
        terms=terms,
        options=options,
        rows=table.rows,
        counts=counts,
        encoding=Encoding(observation, arguments, fixed_encoding, term_encodings),
        call=Call(call, {}),
    )
    check_proper(spec)
    return remember(spec, table)


def with_counts(template: Spec, response: str, counts: Floats) -> Spec:
    """The template's model for a response. Everything but the likelihood is shared."""
    y, weights = families.observed(counts, template.likelihood.weights)
    likelihood = replace(template.likelihood, y=y, weights=weights)
    spec = replace(template, response=response, counts=counts, likelihood=likelihood)
    check_proper(spec)
    return spec


def _read_response(model: Settings, table: Table) -> tuple[str, Floats]:
    response = model.text("response")
    table.adopt(response, model.at("response"))
    return response, families.read_counts(table, response)
