"""Seeded random models, from data-rich to almost all zeros, for measuring accuracy."""

import numpy as np
import pandas as pd
from scipy import sparse

KINDS = ("regression", "groups", "crossed", "slopes", "ar1", "rw1", "rw2", "besag", "bym2", "nbinomial2")
PC = {"prec": {"prior": "pc.prec", "param": [2, 0.05]}}


def lattice(side):
    line = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(side, side))
    return sparse.csr_array(sparse.kronsum(line, line))


def standardised(values):
    return (values - values.mean()) / values.std()


def make(seed):
    """The keyword arguments of `Model`. The kind of model cycles with the seed."""
    rng, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    side, each = rng.integers(3, 13), rng.choice([1, 2, 3, 5, 10])
    levels = side * side
    g = np.repeat(np.arange(levels), each)
    data = pd.DataFrame({"g": g + 1, "slope": g + 1, "x": rng.normal(size=len(g)), "h": rng.integers(0, 6, len(g))})
    term, effect = {"id": "g", "model": "iid", "hyper": PC}, rng.normal(size=levels)
    terms, extra = [term], 0.0
    if kind == "regression":
        data["kind"], terms, effect = data["h"].map("abcabc".__getitem__), [], 0 * effect
    elif kind == "crossed":
        terms, extra = [term, term | {"id": "h"}], rng.normal(0, 0.6, 6)[data["h"]]
    elif kind == "slopes":
        terms, extra = [term, term | {"id": "slope", "weights": "x"}], rng.normal(0, 0.4, levels)[g] * data["x"]
    elif kind == "ar1":
        terms = [term | {"model": "ar1"}]
        effect = standardised(np.convolve(rng.normal(size=levels + 29), 0.8 ** np.arange(30), "valid"))
    elif kind in ("rw1", "rw2"):
        terms = [term | {"model": kind, "scale.model": True}]
        effect = standardised(
            np.cumsum(effect) if kind == "rw1" else np.sin(np.linspace(0, rng.uniform(3, 15), levels))
        )
    elif kind in ("besag", "bym2"):
        terms = [term | {"model": kind, "graph": lattice(side), "scale.model": True}]
        effect = standardised(lattice(side) @ (lattice(side) @ effect) + effect)
    eta = rng.uniform(-2.5, 2.5) + 0.4 * data["x"] + np.exp(rng.uniform(-2, 0.9)) * effect[g] + extra
    outbreak = seed // len(KINDS) % 5 == 4
    if outbreak:  # zeros in most rows, and large counts in the rest
        eta = np.minimum(3 * (standardised(eta) - rng.uniform(0.5, 1.5)), 7)
    size = 2 if kind == "nbinomial2" else np.exp(rng.uniform(0, 4))
    data["y"] = rng.negative_binomial(size, size / (size + np.exp(eta)))
    data.loc[np.argsort(eta)[-2:] if outbreak else rng.integers(len(g), size=2), "y"] += (
        1  # a flat intercept needs some counts
    )
    model = {"response": "y", "fixed": ["1", "x", *["kind"] * (kind == "regression")], "random": terms}
    if kind == "nbinomial2":
        link = str(rng.choice(["logit", "probit", "cloglog"]))
        return {"model": model, "family": kind, "data": data, "Ntrials": size, "control": {"family": {"link": link}}}
    return {"model": model, "family": "nbinomial", "data": data}
