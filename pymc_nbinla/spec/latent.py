"""An entry of `model["random"]` as a field: its model, constraints, groups and replicates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.hyper import Hyper
from pymc_nbinla.spec import hypers
from pymc_nbinla.spec.encoding import Index
from pymc_nbinla.spec.names import Names
from pymc_nbinla.spec.table import Source, Table, describe
from pymc_nbinla.terms.autoregressive import AR1
from pymc_nbinla.terms.axis import MAX_NODES, categories, steps
from pymc_nbinla.terms.bym import BYM
from pymc_nbinla.terms.combined import Kronecker, Ridged
from pymc_nbinla.terms.constraints import constrain
from pymc_nbinla.terms.independent import standard
from pymc_nbinla.terms.kind import PRECISION, Kind
from pymc_nbinla.terms.registry import GROUP_MODELS, MODELS
from pymc_nbinla.terms.settings import Settings, choose, wrong
from pymc_nbinla.terms.term import Field, Pieces
from pymc_nbinla.terms.walks import RW1

KEYS = ("id", "model", "hyper", "weights", "values", "n", "constr", "extraconstr", "rankdef", "diagonal")
OUTER_KEYS = ("group", "control.group", "ngroup", "replicate", "nrep")
MAX_NONZEROS = 200_000_000
_MEAN = replace(PRECISION, names=("mean",), initial=0.0)


@dataclass(frozen=True, eq=False)
class Latent:
    kind: Kind
    field: Field
    hypers: tuple[Hyper, ...]
    level: Index
    group: Index | None
    replicate: Index | None
    pieces: Pieces | None


def read_latent(options: Settings, table: Table, names: Names) -> Latent:
    for key, needed in (("control.group", "group"), ("ngroup", "group"), ("nrep", "replicate")):
        if key in options and needed not in options:
            raise PyINLAError(f"{options.at(key)} is given without {needed!r}: name that column, or remove the key.")
    level, kind, own = _read_model(options, table, names)
    block = kind if isinstance(kind, BYM) else constrain(kind, options)
    _check_rankdef(options, block)

    group = replicate = None
    outers: list[Kind] = []
    if "group" in options:
        group, outer, shared = _read_group(options, table, names)
        outers, own = [outer], own + shared
    if "replicate" in options:
        replicate = _read_replicate(options, table)
        outers.append(standard(len(replicate.axis)))

    field, pieces = _repeat(block, outers, options), None
    if diagonal := options.number("diagonal", 0.0, least=0):
        if block.mean.any() and not kind.mean.any():
            raise wrong(options.at("diagonal"), diagonal, "0 beside a constraint whose 'e' is not zero")
        field = Ridged(field, diagonal)
    elif isinstance(kind, BYM):
        nodes = np.arange(field.size).reshape(-1, 2, len(kind.axis))
        spatial, residual = (_repeat(piece, outers, options) for piece in (kind.spatial, kind.residual))
        pieces = Pieces(spatial, residual, kind.loading, nodes[:, 0].ravel(), nodes[:, 1].ravel())
    return Latent(kind, field, tuple(own), level, group, replicate, pieces)


def _read_model(options: Settings, table: Table, names: Names) -> tuple[Index, Kind, list[Hyper]]:
    label = options.text("id")
    kind = MODELS[options.choice("model", MODELS)](options, _ids(table, table.adopt(label, options.at("id"))))
    given = hypers.entries(options, [*kind.defaults, _MEAN] if isinstance(kind, AR1) else kind.defaults)
    if isinstance(kind, AR1):
        kind.mean[:] = hypers.held(given.pop(), _MEAN, "the intercept does the work of a free mean")
    return Index(label, kind.axis), kind, hypers.build(given, kind.defaults, _variables(kind, names, label), label)


def _read_replicate(options: Settings, table: Table) -> Index:
    source = table.adopt(options.get("replicate"), options.at("replicate"))
    count = {"n": options.integer("nrep", most=MAX_NODES)} if "nrep" in options else {}
    return Index(source, categories(Settings(options.at("replicate"), count, ["n"]), _ids(table, source)))


def _ids(table: Table, source: Source) -> pd.Index:
    if (distinct := table.factor(source)[1]).empty:
        raise PyINLAError(f"{describe(source)} is missing in every row: fill it in, or drop its term.")
    return distinct


def _variables(kind: Kind, names: Names, *words: str, first: int = 0) -> list[str]:
    return [names.take(*words, default.names[0].replace(".", "_")) for default in kind.defaults[first:]]


def _read_group(options: Settings, table: Table, names: Names) -> tuple[Index, Kind, list[Hyper]]:
    source, where = table.adopt(options.get("group"), options.at("group")), options.at("control.group")
    given: Any = options.get("control.group", {})
    if not isinstance(given, Mapping):
        raise wrong(where, given, "a dict such as {'model': 'ar1'}")
    model = GROUP_MODELS[choose(f"{where}['model']", given.get("model", "exchangeable"), GROUP_MODELS)]
    control = Settings(where, given, ("model", "hyper", "values", *model.keys)).with_default("scale.model", True)
    if "ngroup" in options:
        control = control.with_default("n", options.integer("ngroup", most=MAX_NODES))
    ids = _ids(table, source)
    if issubclass(model, RW1) and not isinstance(ids, pd.CategoricalIndex):
        ids = steps(control, ids).labels  # Groups are consecutive, so one with no rows keeps its place.
    outer = model(control, ids)
    defaults, label = [hypers.for_group(default) for default in outer.defaults[1:]], options.text("id")
    variables = _variables(outer, names, label, "group", first=1)
    return Index(source, outer.axis), outer, hypers.build(hypers.entries(control, defaults), defaults, variables, label)


def _repeat(field: Field, outers: list[Kind], options: Settings) -> Field:
    for outer in outers:
        nodes = outer.size * field.size
        nonzeros = sum(part.nnz for part in outer.parts) * sum(part.nnz for part in field.parts)
        if nodes > MAX_NODES or nonzeros > MAX_NONZEROS:
            raise PyINLAError(
                f"{options.where} has {nodes:,} nodes and {nonzeros:,} non-zeros with its groups and replicates, and "
                f"the limits are {MAX_NODES:,} and {MAX_NONZEROS:,}: use fewer levels or groups."
            )
        if outer.pins.size and field.mean.any():
            raise PyINLAError(
                f"{options.where} sums to zero over its groups, which a non-zero mean or 'e' contradicts: set it to 0."
            )
        field = Kronecker(outer, field)
    return field


def _check_rankdef(options: Settings, block: Field) -> None:
    """The rank is found, not declared; a declaration that differs would have been another model."""
    deficiency = block.size - block.rank
    if options.integer("rankdef", deficiency, least=0) not in (deficiency, len(block.pins)):
        raise PyINLAError(
            f"{options.at('rankdef')} is {options.get('rankdef')}, but the precision has {len(block.pins)} null "
            f"direction(s), and its rank under the constraints is {deficiency} short of full: remove 'rankdef'."
        )
