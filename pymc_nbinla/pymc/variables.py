"""The free variables of a spec, added to the enclosing PyMC model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from scipy import sparse

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.hyper import Hyper
from pymc_nbinla.maths import Floats, Ints, Value
from pymc_nbinla.pymc.field_law import Coefficients, FieldLaw
from pymc_nbinla.pymc.guide import Guide
from pymc_nbinla.pymc.hyper_law import HyperLaw
from pymc_nbinla.pymc.law import add
from pymc_nbinla.pymc.maths import TENSOR
from pymc_nbinla.pymc.scales import Same
from pymc_nbinla.pymc.sparse_ops import times
from pymc_nbinla.pymc.whitening import Rebased, SpatialWhitening, Whitening
from pymc_nbinla.results.arviz_data import storable
from pymc_nbinla.spec.proper import flat_coefficient, flat_latent
from pymc_nbinla.spec.spec import Spec
from pymc_nbinla.terms.kind import identity
from pymc_nbinla.terms.term import Field, Term, Variable

FUSED = 3  # columns, up to which one elementwise pass beats a matrix product


class Variables:
    def __init__(self, spec: Spec) -> None:
        self.spec, self.guide = spec, Guide(spec)
        self.earlier: list[tuple[Ints, Value]] = []
        """The nodes that have been added, with their values."""

    def names(self) -> list[str]:
        """Of the variables and dims that `add_predictor` adds."""
        terms = self.spec.terms
        hypers = [hyper.name for term in terms for hyper in term.hypers if not hyper.fixed]
        fields = [name for term in terms for variable in term.variables for name in (variable.name, *variable.coords)]
        return ["fixed", "coef"] * bool(self.spec.fixed.labels) + hypers + fields

    def add_family(self) -> list[Value]:
        """The family's θ. The size is sampled as its log, `theta`."""
        hypers = self.spec.family_hypers
        logged = tuple(replace(size, name="theta", scale=Same()) for size in hypers[:1]) + hypers[1:]
        theta = _add_hypers(logged, self.spec.split(self.guide.surrogate.theta)[0])
        if hypers and not hypers[0].fixed:
            pm.Deterministic(hypers[0].name, hypers[0].scale.to_user(theta[0], TENSOR))
        return theta

    def add_predictor(self, rows: Ints) -> Value:
        spec, fixed = self.spec, self.spec.fixed
        eta = pt.constant(spec.offset[rows])
        if fixed.labels:
            coefficients = self._add_coefficients()
            if len(fixed.dense_at) > FUSED:
                eta += pt.dot(coefficients[fixed.dense_at], np.ascontiguousarray(fixed.dense[:, rows]))
            else:
                for at, column in zip(fixed.dense_at, fixed.dense[:, rows], strict=True):
                    eta += coefficients[at] if (column == 1).all() else coefficients[at] * np.ascontiguousarray(column)
            if fixed.sparse.nnz:
                eta += times(fixed.sparse[rows], coefficients)
        for term, at, start in zip(
            spec.terms, self.guide.latent.starts[1:], spec.split(self.guide.surrogate.theta)[1:], strict=False
        ):
            eta += self._add_term(term, at, _add_hypers(term.hypers, start), rows)
        return eta

    def _add_coefficients(self) -> Value:
        fixed, guide = self.spec.fixed, self.guide
        field, nodes = Coefficients(fixed), np.arange(len(fixed.labels))
        flat = flat_coefficient(fixed.labels[field.pins[0]]) if len(field.pins) else None
        law = FieldLaw(field, guide.start[nodes], flat)
        law.transform = Whitening(law, *guide.of_coefficients(), prior=guide.coefficient_prior)
        if guide.basis is not None:
            law.transform = Rebased(law.transform, guide.basis)
        self.earlier.append(
            (nodes, add("fixed", law, [], [guide.pull(nodes, [])], _dims({"coef": pd.Index(fixed.labels)})))
        )
        return self.earlier[-1][1]

    def _add_term(self, term: Term, at: int, theta: list[Value], rows: Ints) -> Value:
        """Its variables that hold nodes are free, and the others deterministic. Returns its share of η."""
        pieces, guide, free = term.pieces, self.guide, list[tuple[Ints, Value]]()
        seen = pieces.total_at if pieces else np.arange(term.field.size)
        evidence, pull = guide.given_others(at + seen), guide.pull(at + seen, self.earlier)

        def add_field(field: Field, nodes: Ints, transform: Callable[..., Whitening], *shift: Value) -> Value:
            variable = _holding(term, nodes)
            start = guide.start[at + nodes].reshape(_shape(variable))
            law = FieldLaw(field, start, flat_latent(term, 0) if field.flat.shape[0] else None)
            law.transform = transform(law, *evidence)
            free.append((nodes, add(variable.name, law, [*theta, *shift], [pull], _dims(variable.coords)).ravel()))
            return free[-1][1]

        if pieces:
            spatial = add_field(pieces.spatial, pieces.spatial_at, partial(SpatialWhitening, pieces=pieces))
            field = add_field(pieces.residual, seen, Whitening, pieces.loading(theta, TENSOR) * spatial)
        else:
            field = add_field(term.field, seen, Whitening)
        self.earlier.append((at + seen, field))
        held = [_holding(term, nodes) for nodes, _ in free]
        for variable in (each for each in term.variables if each not in held):
            value = pt.reshape(_applied(variable.matrix, free), _shape(variable))
            pm.Deterministic(variable.name, value, dims=_dims(variable.coords))
        return _applied(term.design[rows], free)


def _applied(matrix: sparse.csr_array, pieces: list[tuple[Ints, Value]]) -> Value:
    return sum((times(part, x) for nodes, x in pieces if (part := matrix[:, nodes]).nnz), np.zeros(matrix.shape[0]))


def _add_hypers(hypers: tuple[Hyper, ...], start: Floats) -> list[Value]:
    """Their θ, fixed ones included."""
    theta, values, first = [pt.constant(np.float64(hyper.initial)) for hyper in hypers], list[Value](), 0
    for k, hyper in enumerate(hypers):
        if hyper.prior:
            first, values = k, []
        if not hyper.fixed and (prior := hypers[first].prior):
            values.append(add(hyper.name, HyperLaw(prior, hypers[first : k + 1], start[k]), values))
            theta[k] = hyper.scale.to_internal(values[-1], TENSOR)
    return theta


def _holding(term: Term, nodes: Ints) -> Variable:
    """The variable that is exactly these nodes."""
    picked = identity(term.field.size)[nodes]
    alike = [each for each in term.variables if each.matrix.shape == picked.shape and not (each.matrix != picked).nnz]
    if not alike:
        raise PyINLAError(f"{term.label!r} has a 'diagonal', which bym and bym2 cannot have in PyMC: remove that key.")
    return alike[0]


def _shape(variable: Variable) -> tuple[int, ...]:
    return tuple(map(len, variable.coords.values()))


def _dims(coords: dict[str, pd.Index]) -> tuple[str, ...]:
    model = pm.modelcontext(None)
    model.add_coords({model.name_for(dim): storable(labels) for dim, labels in coords.items()})
    return tuple(map(model.name_for, coords))
