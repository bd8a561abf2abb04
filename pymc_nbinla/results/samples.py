"""Joint draws in the shapes of R-INLA's `inla.posterior.sample` and `inla.hyperpar.sample`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pymc_nbinla.arguments import Seed, generator, whole
from pymc_nbinla.errors import unknown
from pymc_nbinla.maths import Floats, Ints
from pymc_nbinla.results.result import Result
from pymc_nbinla.spec.spec import Spec
from pymc_nbinla.terms.settings import wrong

NODES_AT_ONCE = 1 << 24  # draws × nodes made at a time when only θ is kept


def posterior_sample(
    n: int,
    result: Result,
    selection: Mapping[str, Any] | None = None,
    intern: bool = False,
    *,
    random_seed: Seed = None,
) -> list[dict[str, pd.Series]]:
    """Draw from the joint posterior of either engine's result.

    Parameters
    ----------
    n : int
        How many draws. Under NUTS they are picked from the chains, with replacement only if there are too few.
    result : the result of `pyinla` or `Model.fit`
    selection : dict, optional
        The parts to keep: "Predictor", a term's id or a coefficient, each with its positions counted from 1.
        As in R, 0 means all and negative positions mean all but those.
    intern : bool
        Give the hyperparameters on the internal scale.
    random_seed : int or Generator, optional

    Returns
    -------
    A dict for each draw, with the Series `hyperpar` and `latent`. The latter runs over `Predictor:1`, ...,
    then each term's `site:1`, ... in the order of its `summary_random`, then `(Intercept):1` and the other effects.

    Examples
    --------
    >>> import pymc_nbinla as nb
    >>> result = nb.pyinla(model={"response": "y"}, data={"y": [2, 0, 5]})
    >>> list(nb.posterior_sample(10, result, random_seed=1)[0]["latent"].index)
    ['Predictor:1', 'Predictor:2', 'Predictor:3', '(Intercept):1']
    """
    n = _count(n, result)
    parts = _select(_parts(result.spec), selection)
    draws = result.sample(n, generator(random_seed))
    labels = pd.Index([f"{name}:{i + 1}" for name, _, kept in parts for i in kept])
    at = np.concatenate([start + kept for _, start, kept in parts])
    rows = len(result.spec.rows)
    listed = np.roll(draws.listed(), -len(result.spec.fixed.labels), axis=1)
    latent = np.hstack([draws.predictor(at[at < rows]), listed[:, at[at >= rows] - rows]])
    hyperpar = _hyperpar(result.spec, draws.theta, intern)
    return [
        {"hyperpar": pd.Series(theta, hyperpar.columns), "latent": pd.Series(x, labels, copy=False)}
        for theta, x in zip(hyperpar.to_numpy(), latent, strict=True)
    ]


def hyperpar_sample(n: int, result: Result, intern: bool = False, *, random_seed: Seed = None) -> pd.DataFrame:
    """Draw from the joint posterior of the free hyperparameters.

    Takes the arguments of `posterior_sample`, and returns a row for each draw. The columns are the rows of
    `summary_hyperpar`, or with `intern` those of `internal_summary_hyperpar`.
    """
    n, rng = _count(n, result), generator(random_seed)
    most = max(1, NODES_AT_ONCE // (1 + result.listed.count))
    theta = np.vstack([result.sample(min(most, n - done), rng).theta for done in range(0, n, most)])
    return _hyperpar(result.spec, theta, intern)


def _count(n: int, result: Result) -> int:
    if not isinstance(result, Result):
        raise wrong("result", result, "the result of pyinla() or Model.fit(), after the number of draws")
    return whole("n", n)


def _hyperpar(spec: Spec, theta: Floats, intern: bool) -> pd.DataFrame:
    free = [(spec.hypers[i], theta[:, i]) for i in spec.free]
    columns = (
        {h.internal_label: own for h, own in free} if intern else {h.label: h.scale.to_user(own) for h, own in free}
    )
    return pd.DataFrame(columns, pd.RangeIndex(len(theta)), dtype=float)


def _parts(spec: Spec) -> list[tuple[str, int, Ints]]:
    """Each part of the latent vector: its name, where it starts, and its own positions."""
    sizes = [("Predictor", len(spec.rows))]
    sizes += [(listing.label, len(listing.ids)) for term in spec.terms for listing in term.listings]
    sizes += [(label, 1) for label in spec.fixed.labels]
    ends = np.cumsum([size for _, size in sizes])
    return [(name, end - size, np.arange(size)) for (name, size), end in zip(sizes, ends, strict=True)]


def _select(parts: list[tuple[str, int, Ints]], selection: Mapping[str, Any] | None) -> list[tuple[str, int, Ints]]:
    if not isinstance(selection, Mapping | None):
        raise wrong("selection", selection, "a dict such as {'site': [1, 2], 'x': 1}")
    if not selection:
        return parts
    for name in selection.keys() - (names := dict.fromkeys(name for name, _, _ in parts)).keys():
        raise unknown("selection", name, names)
    return [(name, start, _kept(name, selection[name], own)) for name, start, own in parts if name in selection]


def _kept(name: str, wanted: Any, own: Ints) -> Ints:
    at = np.ravel(wanted)
    if at.dtype.kind not in "iu" or len(set(np.sign(at))) != 1 or np.abs(at).max() > len(own):
        raise wrong(f"selection[{name!r}]", wanted, f"positions from 1 to {len(own)}, their negatives, or 0 for all")
    return np.unique(at) - 1 if at[0] > 0 else np.setdiff1d(own, -at - 1)
