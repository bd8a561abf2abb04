"""`model["random"]`: each latent field with the rows that it reaches and the variables that report it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from math import prod
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from pymc_nbinla.errors import PyINLAError, unknown
from pymc_nbinla.spec import hypers
from pymc_nbinla.spec.call import entry_name
from pymc_nbinla.spec.encoding import Index, TermEncoding
from pymc_nbinla.spec.fixed import LINEAR_KEYS
from pymc_nbinla.spec.latent import KEYS, OUTER_KEYS, Latent, read_latent
from pymc_nbinla.spec.names import Names
from pymc_nbinla.spec.table import Table
from pymc_nbinla.terms.kind import PRECISION, identity
from pymc_nbinla.terms.registry import MODELS
from pymc_nbinla.terms.settings import Settings, choose, wrong
from pymc_nbinla.terms.term import Listing, Term, Variable

_COPY_KEYS = ("id", "model", "copy", "hyper", "weights", "group", "replicate", "precision")
_BETA = replace(PRECISION, names=("beta", "b"), initial=1.0)


def sort_entries(entries: list[Any]) -> tuple[list[Settings], list[Settings]]:
    """The `linear` entries and the others, each checked for the keys of its model."""
    linear, latent = list[Settings](), list[Settings]()
    for k, entry in enumerate(entries):
        where = f"model['random'][{k}]"
        if not isinstance(entry, Mapping):
            raise wrong(where, entry, "a dict such as {'id': 'site', 'model': 'iid'}")
        name = ("copy" if "copy" in entry else "iid") if entry.get("model") is None else entry["model"]
        model = choose(f"{where}['model']", name, [*MODELS, "linear", "copy"])
        keys = {"linear": LINEAR_KEYS, "copy": _COPY_KEYS}.get(model) or (*KEYS, *OUTER_KEYS, *MODELS[model].keys)
        where = entry_name(where, entry)
        (linear if model == "linear" else latent).append(Settings(where, {**entry, "model": model}, keys))
    return linear, latent


def read_terms(
    entries: list[Settings], table: Table, names: Names
) -> tuple[tuple[Term, ...], tuple[tuple[TermEncoding, ...], ...]]:
    labels = [options.text("id") for options in entries]
    for label, count in Counter(labels).items():
        if count > 1:
            raise PyINLAError(f"model['random'] has {count} terms with id {label!r}: give each a copy of the column.")
    own_names = {label: names.take(label) for label in labels}  # first, so that no derived name displaces one
    copies = [options for options in entries if options.get("model") == "copy"]
    users = {options.text("id"): [options] for options in entries if options not in copies}
    for options in copies:
        if options.text("copy") not in users:
            raise unknown(options.at("copy"), options.get("copy"), users)
        users[options.text("copy")].append(options)

    terms, encodings = [], []
    for label, (options, *own_copies) in users.items():
        latent = read_latent(options, table, names)
        uses = [_use(latent, entry, table, own_names[entry.text("id")], names) for entry in (options, *own_copies)]
        encodings.append(tuple(encoding for encoding, _, _ in uses))
        design = reduce(add, (encoding.design(table) for encoding in encodings[-1]))
        design.sort_indices()
        variables = tuple(variable for _, own, _ in uses for variable in own)
        listings = tuple(listing for _, _, listing in uses)
        terms.append(Term(label, latent.field, latent.hypers, design, variables, listings, latent.pieces))
    return tuple(terms), tuple(encodings)


def _use(
    latent: Latent, options: Settings, table: Table, name: str, names: Names
) -> tuple[TermEncoding, list[Variable], Listing]:
    """How an entry, the field's own or a copy, enters η and the results."""
    label, scale = options.text("id"), 1.0
    stiffness = options.number("precision", 1e8, least=1e6)  # any less, and η could not leave its noise out
    outer = {"replicate": latent.replicate, "group": latent.group}
    if options.get("model") == "copy":
        (entry,) = hypers.entries(options, [_BETA])
        scale = hypers.held(entry, _BETA, "set it to True, or scale `linear_predictor()` in a PyMC model") or 1.0
        outer = {key: _copied(index, key, options, table) for key, index in outer.items()}
    coords = {names.take(label, key): index.axis.labels for key, index in outer.items() if index}
    blocks = prod(map(len, coords.values()))

    def repeated(matrix: sparse.csr_array) -> sparse.csr_array:
        return sparse.kron(identity(blocks), matrix, format="csr") if blocks > 1 else matrix

    views = latent.kind.views()
    dims = {dim: names.take(label, dim) for dim in dict.fromkeys(view.dim for view in views)}
    variables = [
        Variable(
            names.take(label, view.suffix) if view.suffix else name,
            coords | {dims[view.dim]: view.labels},
            scale * repeated(view.matrix),
        )
        for view in views
    ]
    ids = views[0].labels.append([view.labels for view in views[1:]])
    stacked = scale * repeated(sparse.vstack([view.matrix for view in views], format="csr"))
    noise = np.concatenate([np.full(len(view.labels), view.tied / stiffness) for view in views])
    listing = Listing(label, ids[np.tile(np.arange(len(ids)), blocks)], stacked, np.tile(noise, blocks))
    level = Index(table.adopt(label, options.at("id")), latent.level.axis)
    weights = table.adopt(options.get("weights"), options.at("weights")) if "weights" in options else None
    effect = repeated(views[0].matrix)
    return (
        TermEncoding(label, name, level, outer["group"], outer["replicate"], weights, scale, effect),
        variables,
        listing,
    )


def _copied(index: Index | None, key: str, options: Settings, table: Table) -> Index | None:
    """A copy's own column on the groups or replicates of its source."""
    if (key in options) != (index is not None):
        raise PyINLAError(f"{options.where} must have {key!r} exactly when {options.get('copy')!r} has it.")
    return index and Index(table.adopt(options.get(key), options.at(key)), index.axis)
