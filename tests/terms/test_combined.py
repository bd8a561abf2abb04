"""Constraints, groups, replicates and `diagonal` against dense algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

from pymc_nbinla.errors import PyINLAError
from tests.terms.dense import (
    COMPONENTS,
    ISLANDS,
    SCALED_ISLANDS,
    ar1,
    check_field,
    laplacian,
    log_density,
    path,
    precision,
    scaled,
    term_of,
    walk,
)

SIX, ONES, FOUR = np.arange(1, 7), np.ones(6), np.arange(1, 5)
ROWS = np.random.default_rng(0).normal(size=(2, 6))
LEVEL, GROUP = np.tile(SIX, 4), np.repeat(FOUR, 6)


def exchangeable(rho):
    return np.linalg.inv((1 - rho) * np.eye(4) + rho)


INNER = {
    "iid": ({"model": "iid"}, [0.0], np.eye(6), np.zeros((0, 6))),
    "ar1": ({"model": "ar1", "constr": True}, [0.0, 1.0], ar1(6, np.tanh(0.5)), ONES[None]),
    "rw2": ({"model": "rw2"}, [0.5], np.exp(0.5) * walk(SIX, 2), ONES[None]),
    "besag": ({"model": "besag", "graph": ISLANDS, "scale.model": True}, [0.0], SCALED_ISLANDS, COMPONENTS),
    "extra": ({"model": "rw1", "extraconstr": {"A": ROWS}}, [0.0], walk(SIX, 1), np.vstack([ONES, ROWS])),
}
OUTER = {
    "iid": ({"model": "iid"}, [], np.eye(4)),
    "exchangeable": ({}, [-0.8], exchangeable(np.expm1(-0.8) / (np.exp(-0.8) + 3))),
    "exchangeablepos": ({"model": "exchangeablepos"}, [0.8], exchangeable(1 / (1 + np.exp(-0.8)))),
    "ar1": ({"model": "ar1"}, [0.8], ar1(4, np.tanh(0.4))),
    "ar": ({"model": "ar", "order": 1}, [0.8], ar1(4, np.tanh(0.4))),
    "rw1": ({"model": "rw1", "scale.model": False}, [], walk(FOUR, 1)),
    "rw2": ({"model": "rw2"}, [], scaled(walk(FOUR, 2))),
    "besag": ({"model": "besag", "graph": path(4)}, [], scaled(laplacian(path(4)))),
}


@pytest.mark.parametrize("inner", INNER)
@pytest.mark.parametrize("outer", OUTER)
def test_group(outer, inner):
    (control, shared, between), (entry, own, within, rows) = OUTER[outer], INNER[inner]
    term = term_of(entry | {"group": "g", "control.group": control}, LEVEL, g=GROUP)
    constraints = np.vstack([np.kron(np.eye(4), rows), np.kron(linalg.null_space(between, 1e-10).T, np.eye(6))])
    check_field(term.field, own + shared, np.kron(between, within), constraints)
    assert_allclose(term.design.toarray(), np.eye(24))
    assert len(term.hypers) == len(own + shared)


def test_exchangeable_correlation_is_reported_as_it_is_used():
    term = term_of({"model": "iid", "group": "g"}, LEVEL, g=GROUP)
    covariance = np.linalg.inv(precision(term.field, [0.0, -2.0]))
    assert term.hypers[1].scale.to_user(-2.0) == pytest.approx(covariance[0, 6])


def test_replicates_come_before_groups():
    entry = {"model": "rw1", "group": "g", "control.group": {"model": "ar1"}, "replicate": "r"}
    term = term_of(entry, np.tile(LEVEL, 2), g=np.tile(GROUP, 2), r=np.repeat(["b", "a"], 24))
    expected = np.kron(np.eye(2), np.kron(ar1(4, np.tanh(0.4)), walk(SIX, 1)))
    check_field(term.field, [0.0, 0.8], expected, np.kron(np.eye(8), ONES))
    assert_allclose(term.design.toarray(), np.roll(np.eye(48), 24, axis=1))
    assert list(term.variables[0].coords) == ["i_replicate", "i_group", "i_level"]


@pytest.mark.parametrize("model", ["bym", "bym2"])
@pytest.mark.parametrize("outer", ["ar1", "rw1"])
def test_the_pieces_of_bym_make_up_its_density(model, outer):
    entry = {"model": model, "graph": ISLANDS, "scale.model": True, "group": "g", "control.group": {"model": outer}}
    term = term_of(entry | {"replicate": "r", "nrep": 2}, LEVEL, g=GROUP, r=1)
    theta, pieces = [0.3, -0.6, 0.9][: term.field.count], term.pieces
    basis = linalg.null_space(term.field.constraints.toarray())
    x = basis @ np.random.default_rng(1).normal(size=basis.shape[1])
    u = x[pieces.spatial_at]
    residual = x[pieces.total_at] - pieces.loading(theta) * u
    apart = log_density(pieces.spatial, theta, u) + log_density(pieces.residual, theta, residual)
    assert apart == pytest.approx(log_density(term.field, theta, x))
    check_field(term.field, theta, precision(term.field, theta), term.field.constraints.toarray())
    assert_allclose(np.append(pieces.spatial.constraints @ u, pieces.residual.constraints @ residual), 0, atol=1e-12)
    assert_allclose([variable.matrix @ x for variable in term.variables], [x[pieces.total_at], u])


@pytest.mark.parametrize("rows", [ROWS, SIX[None], np.eye(6)[:1], np.array([ONES, ROWS[0], ONES + ROWS[0]])])
@pytest.mark.parametrize("constr", [False, True])
def test_extra_constraints(rows, constr):
    field = term_of({"model": "rw2", "constr": constr, "extraconstr": {"A": rows}}, SIX).field
    check_field(field, [0.4], np.exp(0.4) * walk(SIX, 2), np.vstack([ONES, rows]) if constr else rows)


def test_a_nonzero_constraint_gives_the_conditional_density():
    e, matrix = np.array([1.0, -2.0]), np.eye(6) + laplacian(path(6))
    field = term_of({"model": "generic0", "Cmatrix": matrix, "extraconstr": {"A": ROWS, "e": e}}, SIX).field
    covariance = np.linalg.inv(np.exp(0.4) * matrix)
    x = np.linalg.pinv(ROWS) @ e + linalg.null_space(ROWS) @ np.arange(4)
    joint = stats.multivariate_normal(cov=covariance).logpdf(x)
    given = stats.multivariate_normal(cov=ROWS @ covariance @ ROWS.T).logpdf(e)
    assert_allclose(ROWS @ field.mean, e)
    assert log_density(field, [0.4], x) == pytest.approx(joint - given - np.linalg.slogdet(ROWS @ ROWS.T)[1] / 2)


def test_ar1_holds_a_fixed_mean():
    term = term_of({"model": "ar1", "hyper": {"mean": {"initial": 1.5}}, "replicate": "g"}, LEVEL, g=GROUP)
    assert_allclose(term.field.mean, np.full(24, 1.5))
    assert [hyper.name for hyper in term.hypers] == ["i_prec", "i_rho"]


def test_diagonal_is_added_and_makes_the_trend_proper():
    field = term_of({"model": "rw2", "diagonal": 0.01}, SIX).field
    check_field(field, [0.4], np.exp(0.4) * walk(SIX, 2) + 0.01 * np.eye(6), ONES)
    assert term_of({"model": "bym", "graph": ISLANDS, "diagonal": 0.01}, SIX).pieces is None


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"model": "iid", "extraconstr": {"A": np.ones(5)}}, "give 6 columns"),
        ({"model": "iid", "extraconstr": {"A": np.zeros(6)}}, "only zeros in row 0"),
        ({"model": "iid", "extraconstr": {"A": np.eye(6)}}, "nothing to estimate"),
        ({"model": "rw1", "extraconstr": {"A": ONES, "e": 1}}, "contradict"),
        ({"model": "iid", "extraconstr": {"A": ONES, "e": 1}, "diagonal": 1}, "'e' is not zero"),
        ({"model": "ar1", "extraconstr": {"A": ONES, "e": 1}}, "prior mean does not meet"),
        ({"model": "bym", "graph": ISLANDS, "extraconstr": {"A": ROWS, "e": 1}}, "non-zero 'e'"),
        ({"model": "ar1", "hyper": {"mean": {"fixed": False}}}, "can only be fixed"),
        (
            {"model": "ar1", "hyper": {"mean": {"initial": 1}}, "group": "g", "control.group": {"model": "rw1"}},
            "sums to zero over its groups",
        ),
        ({"model": "iid", "control.group": {}}, "without 'group'"),
        ({"model": "iid", "group": "g", "control.group": "ar1"}, "a dict such as"),
        ({"model": "iid", "group": "g", "control.group": {"model": "bym"}}, "'bym' is not known"),
        ({"model": "iid", "group": "g", "ngroup": 3}, "column 'g' has 4 in row 18"),
        ({"model": "iid", "group": "g", "ngroup": 1001}, "limit is 1,000"),
        ({"model": "iid", "replicate": "g", "nrep": 2_000_000}, "limits are 10,000,000"),
        ({"model": "iid", "group": np.where(GROUP == 2, np.nan, GROUP)}, "nan in row 6"),
    ],
)
def test_refused(entry, message):
    with pytest.raises(PyINLAError, match=message):
        term_of(entry, LEVEL, g=GROUP)
