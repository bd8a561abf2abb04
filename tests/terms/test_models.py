"""Each latent model against dense algebra."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, sparse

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

TAU, RHO = np.exp(0.7), np.tanh(0.6)
SIX, ONES = np.arange(1, 7), np.ones(6)
UNEVEN = np.array([0, 1, 2.5, 3, 5, 8])
SEASON = sum(np.eye(4, 6, k) for k in range(3))
BESAG = {"model": "besag", "graph": ISLANDS}
POSITIVE = np.eye(6) + 0.5
SCALE_FAMILIES = {
    "iid": ({"model": "iid"}, SIX, np.eye(6), None),
    "iid with scale": ({"model": "iid", "scale": SIX, "constr": True}, SIX, np.diag(SIX), ONES),
    "rw1": ({"model": "rw1"}, UNEVEN, walk(UNEVEN, 1), ONES),
    "rw1 unconstrained": ({"model": "rw1", "constr": False}, SIX, walk(SIX, 1), None),
    "rw2": ({"model": "rw2"}, UNEVEN, walk(UNEVEN, 2), ONES),
    "rw2 scaled": ({"model": "rw2", "scale_model": True}, 7 * SIX, scaled(walk(SIX, 2)), ONES),
    "rw1 cyclic": ({"model": "rw1", "cyclic": True}, UNEVEN, linalg.circulant([2, -1, 0, 0, 0, -1]), ONES),
    "rw2 cyclic scaled": (
        {"model": "rw2", "cyclic": True, "scale.model": True},
        SIX,
        scaled(linalg.circulant([6, -4, 1, 0, 1, -4])),
        ONES,
    ),
    "seasonal": ({"model": "seasonal", "season.length": 3}, SIX, SEASON.T @ SEASON, None),
    "seasonal scaled": (
        {"model": "seasonal", "season.length": 3, "scale.model": True, "constr": True},
        SIX,
        scaled(SEASON.T @ SEASON),
        ONES,
    ),
    "besag": (BESAG, SIX, laplacian(ISLANDS), COMPONENTS),
    "besag scaled": (BESAG | {"scale.model": True}, SIX, SCALED_ISLANDS, COMPONENTS),
    "besag as one": (BESAG | {"adjust.for.con.comp": False}, SIX, laplacian(ISLANDS), COMPONENTS.sum(axis=0)),
    "generic0": ({"model": "generic0", "Cmatrix": POSITIVE}, SIX, POSITIVE, None),
    "generic0 singular": (
        {"model": "generic0", "Cmatrix": sparse.coo_array(walk(UNEVEN, 2)), "rankdef": 2},
        SIX,
        walk(UNEVEN, 2),
        None,
    ),
    "generic0 with an empty row": ({"model": "generic0", "Cmatrix": laplacian(ISLANDS)}, SIX, laplacian(ISLANDS), None),
    "z": ({"model": "z", "Z": SEASON, "constr": True}, SIX[:4], np.eye(6), ONES),
    "z with Cmatrix": ({"model": "z", "Z": SEASON, "Cmatrix": POSITIVE}, SIX[:4], POSITIVE, None),
}


@pytest.mark.parametrize(("entry", "ids", "structure", "constraints"), SCALE_FAMILIES.values(), ids=SCALE_FAMILIES)
def test_scale_family(entry, ids, structure, constraints):
    check_field(term_of(entry, ids).field, [0.7], TAU * structure, constraints)


@pytest.mark.parametrize(("n", "constr"), [(1, False), (2, False), (6, False), (6, True)])
def test_ar1(n, constr):
    field = term_of({"model": "ar1", "constr": constr}, SIX[:n]).field
    check_field(field, [0.7, 1.2], TAU * ar1(n, RHO), ONES if constr else None)


def test_ar1_cyclic():
    expected = TAU / (1 - RHO**2) * linalg.circulant([1 + RHO**2, -RHO, 0, 0, 0, -RHO])
    check_field(term_of({"model": "ar1", "cyclic": True}, SIX).field, [0.7, 1.2], expected)


@pytest.mark.parametrize(("order", "n"), [(1, 5), (2, 3), (3, 4), (3, 9), (10, 14)])
def test_ar_has_the_given_partial_autocorrelations(order, n):
    theta = np.random.default_rng(order).normal(size=order)
    pacf, correlations = np.append(np.tanh(theta / 2), np.zeros(n)), np.ones(1)
    for lag in range(1, n):  # the next correlation is that predicted by the others, plus its partial part
        known = correlations[1:]
        weights = np.linalg.solve(linalg.toeplitz(correlations[:-1]), known) if lag > 1 else known
        correlations = np.append(correlations, weights @ known[::-1] + pacf[lag - 1] * (1 - weights @ known))
    field = term_of({"model": "ar", "order": order}, np.arange(n)).field
    check_field(field, [0.7, *theta], TAU * np.linalg.inv(linalg.toeplitz(correlations)))


def test_besagproper():
    field = term_of({"model": "besagproper", "graph": ISLANDS}, SIX).field
    check_field(field, [0.7, -1.0], TAU * (laplacian(ISLANDS) + np.exp(-1) * np.eye(6)))


@pytest.mark.parametrize("constr", [False, True])
def test_iid2d(constr):
    sds = np.exp(-np.array([0.7, -0.4]) / 2)
    pair = np.linalg.inv(np.outer(sds, sds) * [[1, RHO], [RHO, 1]])
    field = term_of({"model": "iid2d", "n": 6, "constr": constr}, SIX[:3]).field
    check_field(field, [0.7, -0.4, 1.2], np.kron(pair, np.eye(3)), np.kron(np.eye(2), ONES[:3]) if constr else None)


@pytest.mark.parametrize(("is_scaled", "structure"), [(True, SCALED_ISLANDS), (False, laplacian(ISLANDS))])
def test_bym(is_scaled, structure):
    expected = TAU * np.kron([[1, -1], [-1, 1]], np.eye(6)) + np.e * np.kron([[0, 0], [0, 1]], structure)
    field = term_of({"model": "bym", "graph": ISLANDS, "scale.model": is_scaled}, SIX).field
    check_field(field, [0.7, 1.0], expected, np.hstack([0 * COMPONENTS, COMPONENTS]))


def test_bym2():
    phi = 1 / (1 + np.exp(0.3))
    blocks = np.array([[TAU, -np.sqrt(phi * TAU)], [-np.sqrt(phi * TAU), phi]]) / (1 - phi)
    expected = np.kron(blocks, np.eye(6)) + np.kron([[0, 0], [0, 1]], SCALED_ISLANDS)
    field = term_of({"model": "bym2", "graph": ISLANDS}, SIX).field
    check_field(field, [0.7, -0.3], expected, np.hstack([0 * COMPONENTS, COMPONENTS]))


@pytest.mark.parametrize(
    ("order", "s", "expected"),
    [(1, np.arange(10), 1.498701), (2, np.arange(10), 1.818653), (1, UNEVEN, 1.33353), (2, UNEVEN, 2.27073)],
)
def test_walks_are_scaled_as_in_r_inla(order, s, expected):
    matrix = term_of({"model": f"rw{order}", "scale.model": True}, s).field.parts[0]
    assert matrix[0, 0] / walk(s, order)[0, 0] == pytest.approx(expected, abs=5e-6)


@pytest.mark.parametrize(("side", "expected"), [(4, 0.471630), (10, 0.644879)])
def test_lattices_are_scaled_as_in_r_inla(side, expected):
    graph = np.kron(path(side), np.eye(side)) + np.kron(np.eye(side), path(side))
    field = term_of({"model": "besag", "graph": graph, "scale.model": True}, [side**2]).field
    assert field.parts[0][0, 0] / 2 == pytest.approx(expected, abs=5e-7)


def test_a_season_is_scaled_on_whole_seasons():
    entry = {"model": "seasonal", "season.length": 3, "scale.model": True}
    assert term_of(entry, np.arange(8)).field.parts[0][0, 0] == pytest.approx(scaled(SEASON.T @ SEASON)[0, 0])


def test_a_long_rw2_keeps_its_accuracy():
    n = 100_000
    assert term_of({"model": "rw2"}, np.arange(n)).field.log_det([0.0]) == pytest.approx(np.log(n**2 * (n**2 - 1) / 12))
    # The typical variance tends to a constant times n³.
    entry = {"model": "rw2", "scale.model": True}
    limit = scaled(walk(np.arange(150), 2))[0, 0] / 150**3
    assert term_of(entry, np.arange(n)).field.parts[0][0, 0] / n**3 == pytest.approx(limit, rel=1e-3)


@pytest.mark.parametrize("theta", [-30.0, 30.0])
def test_determinants_at_extreme_hyperparameters(theta):
    with mpmath.workdps(60):
        rho, phi, delta = mpmath.tanh(mpmath.mpf(theta) / 2), 1 / (1 + mpmath.exp(-theta)), mpmath.exp(theta)
        spatial = np.log(np.linalg.eigvalsh(SCALED_ISLANDS)[2:]).sum()
        cases = [
            ({"model": "ar1"}, -5 * mpmath.log(1 - rho**2)),
            ({"model": "ar", "order": 1}, -5 * mpmath.log(1 - rho**2)),
            ({"model": "ar1", "cyclic": True}, 2 * mpmath.log(1 - rho**6) - 6 * mpmath.log(1 - rho**2)),
            ({"model": "bym2", "graph": ISLANDS}, spatial - 6 * mpmath.log(1 - phi)),
            ({"model": "besagproper", "graph": ISLANDS}, sum(mpmath.log(delta + k) for k in (0, 0, 0, 1, 3, 2))),
        ]
    for entry, expected in cases:
        assert term_of(entry, SIX).field.log_det([0.0, theta]) == pytest.approx(float(expected), abs=1e-10), entry


def test_generic0_finds_the_null_space_of_an_interaction():
    matrix = np.kron(walk(np.arange(12), 2), laplacian(path(5)))
    check_field(term_of({"model": "generic0", "Cmatrix": matrix}, np.arange(1, 61)).field, [0.0], matrix)


def test_generic0_refuses_a_rank_that_rounding_hides():
    bends = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(4998, 5000))
    with pytest.raises(PyINLAError, match="too near zero"):
        term_of({"model": "generic0", "Cmatrix": bends.T @ bends}, np.arange(1, 5001))


def test_fault_15_components_and_an_island():
    term = term_of(BESAG | {"scale.model": True}, [0, 2, 3, 4, 5])
    assert_allclose(np.diag(precision(term.field, [0.0]))[[0, 3, 5]], [0.4093368, 0.25, 1], rtol=1e-7)
    assert_allclose(term.field.constraints.toarray(), COMPONENTS)
    assert list(term.variables[0].coords["i_level"]) == [0, 1, 2, 3, 4, 5]


def test_fault_16_besag_density_has_the_power_of_its_rank():
    field = term_of({"model": "besag", "graph": path(4)}, SIX[:4]).field
    rise = log_density(field, [np.log(4)], np.zeros(4)) - log_density(field, [0.0], np.zeros(4))
    assert rise == pytest.approx(1.5 * np.log(4))
    assert_allclose(field.constraints.toarray(), [[1, 1, 1, 1]])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"model": "rw3"}, "'rw3' is not known"),
        ({"model": "iid", "cyclic": True}, "'cyclic' is not known"),
        ({"model": "iid", "scale": [1, 2]}, r"\['scale'\] has 2 values: give 6"),
        ({"model": "iid", "scale": SIX - 1}, "0.0 in row 0"),
        ({"model": "rw1", "cyclic": "yes"}, "True or False"),
        ({"model": "rw1", "values": SIX[::-1]}, "increasing order"),
        ({"model": "rw1", "rankdef": 0}, "remove 'rankdef'"),
        ({"model": "ar"}, "has no 'order'"),
        ({"model": "ar", "order": 11}, "from 1 to 10"),
        ({"model": "ar", "order": 6}, "needs at least 7"),
        ({"model": "seasonal", "season.length": 2.5}, "whole number"),
        ({"model": "besag"}, "has no 'graph'"),
        ({"model": "besag", "graph": np.zeros((6, 6))}, "no edges"),
        (BESAG | {"n": 7}, "give 6"),
        ({"model": "bym2", "graph": ISLANDS, "scale.model": False}, "always scaled"),
        ({"model": "bym2", "graph": ISLANDS, "constr": False}, "φ has no meaning"),
        ({"model": "iid2d", "n": 7}, "twice the number"),
        ({"model": "generic0", "Cmatrix": np.eye(5)}, "6 in row 5"),
        ({"model": "generic0", "Cmatrix": SEASON}, "square"),
        ({"model": "generic0", "Cmatrix": np.tril(POSITIVE)}, "make it symmetric"),
        ({"model": "generic0", "Cmatrix": path(6)}, "negative eigenvalue"),
        ({"model": "generic0", "Cmatrix": "C.txt"}, "array of numbers"),
        ({"model": "z", "Z": SEASON.T, "Cmatrix": POSITIVE}, "one per column of Z"),
    ],
)
def test_refused(entry, message):
    with pytest.raises(PyINLAError, match=message):
        term_of(entry, SIX)
