"""Priors by name: their parameters, the rules on those, and the usual values."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pymc_nbinla.errors import PyINLAError, unknown
from pymc_nbinla.priors.base import Prior
from pymc_nbinla.priors.classic import Flat, LogGamma, LogitBeta, LogTNormal, Normal, PCPrec
from pymc_nbinla.priors.correlation import PCCor0, PCCor1, Wishart2d
from pymc_nbinla.priors.expression import parse_expression
from pymc_nbinla.priors.pc_gamma import PCGamma, PCMGamma
from pymc_nbinla.priors.table import parse_table

if TYPE_CHECKING:
    from pymc_nbinla.terms.term import Field


@dataclass(frozen=True)
class _Entry:
    build: Callable[..., Prior]
    parameters: tuple[str, ...]
    rule: str
    holds: Callable[..., bool]
    usual: tuple[float, ...] | None = None


def _pc_phi(u: float, alpha: float, structure: "Field | None", where: str) -> Prior:
    from pymc_nbinla.priors.pc_phi import PCPhi  # only this prior needs the compiled sparse solver

    if structure is None:
        raise PyINLAError(f"{where}: the prior 'pc' is only for bym2's phi. For a precision, use 'pc.prec'.")
    if structure.rank == structure.size:
        raise PyINLAError(f"{where}: the graph has no edges, so phi has no effect. Use an 'iid' term.")
    return PCPhi.from_tail(structure, u, alpha)


def _positive(*values: float) -> bool:
    return min(values) > 0


_TAIL = ("u", "alpha")
_PROPORTIONS = "0 < u < 1 and 0 < alpha < 1"
_NORMAL = _Entry(Normal, ("mean", "precision"), "precision ≥ 0", lambda mean, precision: precision >= 0)
_CUT_NORMAL = _Entry(LogTNormal, ("mean", "precision"), "precision > 0", lambda mean, precision: precision > 0)
_BETA = _Entry(LogitBeta, ("a", "b"), "a > 0 and b > 0", _positive)
_PRIORS = {
    "pc.mgamma": _Entry(PCMGamma, ("lambda",), "lambda > 0", _positive, (7,)),
    "pc.gamma": _Entry(PCGamma, ("lambda",), "lambda > 0", _positive, (7,)),
    "pc.prec": _Entry(PCPrec, _TAIL, "u > 0 and 0 < alpha < 1", lambda u, alpha: u > 0 and 0 < alpha < 1, (1, 0.01)),
    "loggamma": _Entry(LogGamma, ("shape", "rate"), "shape > 0 and rate > 0", _positive, (1, 5e-5)),
    "normal": _NORMAL,
    "gaussian": _NORMAL,
    "flat": _Entry(Flat, (), "nothing in it", lambda: True, ()),
    "logtnormal": _CUT_NORMAL,
    "logtgaussian": _CUT_NORMAL,
    "logitbeta": _BETA,
    "betacorrelation": _BETA,
    "pc.cor0": _Entry(
        PCCor0.from_tail, _TAIL, _PROPORTIONS, lambda u, alpha: u > 0 and (u < 1 or not 0 < alpha < 1), (0.5, 0.5)
    ),
    "pc.cor1": _Entry(
        PCCor1.from_tail,
        _TAIL,
        "-1 < u < 1 and sqrt((1 - u)/2) < alpha < 1",
        lambda u, alpha: -1 < u < 1 and ((1 - u) / 2) ** 0.5 < alpha < 1,
    ),
    "wishart2d": _Entry(
        Wishart2d,
        ("r", "S11", "S22", "S12"),
        "r > 1 and S positive definite",
        lambda r, s11, s22, s12: _positive(r - 1, s11, s11 * s22 - s12 * s12),
        (4, 1, 1, 0),
    ),
    "pc": _Entry(_pc_phi, _TAIL, _PROPORTIONS, lambda u, alpha: 0 < u < 1 and 0 < alpha < 1, (0.5, 0.5)),
}
_WRITTEN_OUT: dict[str, Callable[[str, str], Prior]] = {"table": parse_table, "expression": parse_expression}


def canonical(name: str) -> str:
    """The form in which names are compared: lower case, with no dots, underscores or blanks."""
    return re.sub(r"[._\s]", "", name).lower()


_ENTRIES = {canonical(name): entry for name, entry in _PRIORS.items()}


def make_prior(name: str, param: Sequence[float] | None, where: str, structure: "Field | None" = None) -> Prior:
    """Build a prior from the `prior` and `param` of a `hyper` entry.

    Parameters
    ----------
    name
        A prior's name, or a whole "table: ..." or "expression: ...".
    param
        Its parameters; None takes the prior's usual ones, if it has any.
    where
        The place in the user's dicts, with which every error starts.
    structure
        For bym2's φ only: the term's scaled Besag field.
    """
    head, colon, text = str(name).partition(":")
    key = canonical(head)
    if key in _WRITTEN_OUT:
        if param is not None and np.size(param):
            raise PyINLAError(f"{where}: the prior '{key}:' holds its own numbers. Remove param {param!r}.")
        return _WRITTEN_OUT[key](text, where)
    if colon or key not in _ENTRIES:
        raise unknown(f"{where}: prior", head + colon, [*_PRIORS, "table:", "expression:"])
    entry = _ENTRIES[key]
    values = _parameters(entry, param, f"{where}: the prior {name!r}")
    if entry.build is Flat or (entry.build is Normal and values[1] == 0):
        return Flat(where)
    return entry.build(*values, structure, where) if entry.build is _pc_phi else entry.build(*values)


def _parameters(entry: _Entry, param: Sequence[float] | None, subject: str) -> list[float]:
    wanted = f"{subject} needs param = [{', '.join(entry.parameters)}] with {entry.rule}"
    if param is None and entry.usual is None:
        raise PyINLAError(f"{wanted}; it has no default.")
    try:
        values = np.array(entry.usual if param is None else param, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        raise PyINLAError(f"{wanted}, but {param!r} is not a list of numbers.") from None
    if values.shape != (len(entry.parameters),) or not np.isfinite(values).all() or not entry.holds(*values):
        raise PyINLAError(f"{wanted}, but got {param!r}.")
    return values.tolist()
