"""A small model for every kind of term."""

import numpy as np
import pandas as pd
from pytensor.compile import Mode

import pymc_nbinla as nb

PYTHON = Mode("py", "minimum_compile")
RNG = np.random.default_rng(3)
ROWS = 60
DATA = pd.DataFrame({"a": np.arange(ROWS) % 6 + 1, "t": np.arange(ROWS) // 15 + 1, "x": RNG.normal(size=ROWS)})
DATA = DATA.assign(slope=DATA["a"] + 6, kind=list("pqr") * 20, E=RNG.uniform(1, 3, ROWS), year=2000.0 + DATA["t"])
DATA["y"] = RNG.poisson(RNG.gamma(4, np.exp(1 + DATA["x"] / 3 + np.sin(DATA["a"])) / 4))
PATH = np.eye(6, k=1) + np.eye(6, k=-1)
ISLANDS = PATH * np.equal.outer(*[[0, 0, 0, 1, 1, 2]] * 2)
TABLE = "table: -3 -1 1 3 6 | -4 -1 0 -1 -5"


def term(model, **options):
    return [{"id": "a", "model": model, **options}]


def grouped(model, outer, **options):
    return term(model, group="t", **{"control.group": {"model": outer}}, **options)


TERMS = {
    "iid": term("iid"),
    "iid, bounded prior": term("iid", constr=True, hyper={"prec": {"prior": TABLE}}),
    "iid, fixed precision": term(
        "iid", extraconstr={"A": [[1, 2, 0, 0, 1, 0]], "e": [1]}, hyper={"prec": {"fixed": True}}
    ),
    "rw1, replicated": term("rw1", replicate="t"),
    "rw2": term("rw2"),
    "rw2, ridged": term("rw2", diagonal=0.1),
    "ar1, constrained": term("ar1", constr=True),
    "ar1, cyclic": term("ar1", cyclic=True),
    "ar": term("ar", order=2),
    "seasonal": term("seasonal", **{"season.length": 3}),
    "besag, islands": term("besag", graph=ISLANDS, **{"scale.model": True}),
    "besagproper": term("besagproper", graph=PATH),
    "bym": term("bym", graph=PATH),
    "bym2": term("bym2", graph=ISLANDS),
    "bym2 by ar1": grouped("bym2", "ar1", graph=PATH),
    "generic0": term("generic0", Cmatrix=3 * np.eye(6) - PATH),
    "z": term("z", Z=RNG.normal(size=(6, 3))),
    "iid2d and copy": [*term("iid2d", n=12), {"id": "slope", "copy": "a", "weights": "x"}],
    "exchangeable": grouped("iid", "exchangeable"),
    "type IV": grouped("besag", "rw1", graph=PATH),
}
PROPER = {"fixed": {"prec.intercept": 1, "prec": 1}}
CALLS = {name: {"random": random} for name, random in TERMS.items()} | {
    "collinear": {"fixed": ["1", "year", "kind", "x"], "random": term("iid"), "control": {"fixed": {"mean": 0.1}}},
    "variant 1, weights": {"E": "E", "weights": np.arange(ROWS) % 3, "control": {"family": {"variant": 1}}},
    "nbinomial2": {"family": "nbinomial2", "Ntrials": "a", "control": {"family": {"link": "probit"}}},
    "logoffset": {"link_covariates": "E", "control": {"family": {"link": "logoffset"}}},
}


def model(random=(), fixed=("1", "x"), data=DATA, **arguments):
    return nb.Model({"response": "y", "fixed": list(fixed), "random": list(random)}, data=data, **arguments)


def joint_density(latent, theta, x):
    """The Laplace engine's log p(y, x, θ), for working nodes x."""
    spec, eta = latent.spec, latent.offset + latent.design.times(x)
    likelihood = spec.likelihood.log_density(eta, spec.split(theta)[0]) @ spec.likelihood.weights
    prior = latent.log_normaliser(theta) - 0.5 * np.dot(latent.coefficients(theta), latent.parts_times(x) @ x)
    return likelihood + prior + spec.log_prior(theta)
