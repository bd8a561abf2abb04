"""New levels and times against dense conditional Gaussians."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg
from scipy.interpolate import CubicSpline

import pymc_nbinla as nb
from tests.prediction.made import DRAWS, assert_law, conditional, eta_of, held, model_of
from tests.terms.dense import ar1, laplacian, path, precision, scaled, term_of, walk

PATH = path(4)


def check(model, theta, dense, known, wanted, draws=DRAWS, **columns):
    idata, x = held(model, theta, draws)
    mean, covariance = conditional(dense, known, x)
    assert_law(eta_of(model, idata, **columns), mean[wanted], covariance[np.ix_(wanted, wanted)])


@pytest.mark.parametrize(
    ("entry", "theta"),
    [
        ({"model": "rw1"}, [0.7]),
        ({"model": "rw2"}, [0.7]),
        ({"model": "ar1"}, [0.7, 1.5]),
        ({"model": "ar1", "constr": True}, [0.7, -1.0]),
        ({"model": "ar", "order": 3}, [0.7, 1.5, -1.0, 0.6]),
        ({"model": "seasonal", "season.length": 4}, [0.7]),
    ],
)
def test_times_before_and_after_follow_the_longer_model(entry, theta):
    dense = precision(term_of(entry, np.arange(20)).field, theta)
    wanted = np.array([19, 0, 2, 13, 14, 14, 7])
    check(model_of(entry, i=np.arange(3, 13)), theta, dense, np.arange(3, 13), wanted, i=wanted)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("scale", [False, True])
def test_irregular_walks_keep_their_fitted_scale_between_and_beyond(order, scale):
    fitted, new = np.array([0.5, 1.0, 2.5, 3.2, 6.0]), np.array([-1.0, 0.7, 2.6, 2.9, 7.5, 11.0])
    model = model_of({"model": f"rw{order}", "scale.model": scale}, i=fitted)
    factor = model.spec.terms[0].field.parts[0][0, 0] / walk(fitted, order)[0, 0]
    both = np.union1d(fitted, new)
    dense = np.exp(0.7) * factor * walk(both, order)
    assert (factor != pytest.approx(1)) == scale
    check(model, [0.7], dense, both.searchsorted(fitted), both.searchsorted(new), i=new)


def test_a_scaled_season_keeps_its_fitted_scale():
    entry = {"model": "seasonal", "season.length": 3}
    model = model_of(entry | {"scale.model": True}, i=np.arange(9))
    dense = model.spec.terms[0].field.parts[0][0, 0] * precision(term_of(entry, np.arange(14)).field, [0.0])
    check(model, [0.0], dense, np.arange(9), np.arange(9, 14), i=np.arange(9, 14))


def test_a_far_second_order_forecast_alone_is_exact():
    model, steps = model_of({"model": "rw2"}, i=np.arange(0, 50, 5)), 20_000
    idata, x = held(model, [60.0], draws=3)
    assert_allclose(eta_of(model, idata, i=[45 + 5 * steps]), x[-1] + steps * (x[-1] - x[-2]), rtol=1e-7)
    variance = 5**3 * (np.arange(1, 7) ** 2).sum()
    assert_law(eta_of(model, held(model, [0.0])[0], i=[75]), x[-1] + 6 * (x[-1] - x[-2]), np.array([[variance]]))


def test_crowded_points_of_a_smooth_lie_on_the_natural_spline():
    knots, at = np.array([0.0, 0.7, 2.0, 2.5, 4.0]), np.random.default_rng(1).uniform(0, 4, 20_000)
    model = model_of({"model": "rw2"}, i=knots)
    idata, x = held(model, [60.0], draws=1)
    assert_allclose(eta_of(model, idata, i=at)[0], CubicSpline(knots, x, bc_type="natural")(at), atol=1e-4)
    assert_allclose(eta_of(model, idata, i=[0.7 + 1e-15, 2.0])[0], x[1:3])


def test_each_draw_uses_its_own_hyperparameters_and_the_fixed_mean():
    model = model_of({"model": "ar1", "hyper": {"mean": {"initial": 2.0}}}, i=np.arange(5))
    idata, x = held(model, np.tile([[0.0, 2.0], [3.0, -1.0]], (DRAWS // 2, 1)))
    eta = eta_of(model, idata, i=[6])
    for own, log_precision, rho in ((eta[::2], 0, np.tanh(1)), (eta[1::2], 3, np.tanh(-0.5))):
        assert_law(own, 2 + rho**2 * (x[-1] - 2), np.array([[(1 - rho**4) / np.exp(log_precision)]]))


@pytest.mark.parametrize("name", ["ar1", "rw1", "rw2"])
@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020-01-06", periods=9, freq="7D"),
        pd.date_range("2020-01-31", periods=9, freq="ME"),
        pd.date_range("2020-01-01", periods=9, freq="QS", tz="Europe/Oslo"),
        pd.date_range("2020-03-23", periods=9, freq="D", tz="Europe/Oslo"),
        pd.period_range("2020-10", periods=9, freq="M"),
        pd.Index(pd.date_range("2020-01-06", periods=9, freq="7D").date),
        pd.to_timedelta(np.arange(9), "h"),
    ],
    ids=["weeks", "month ends", "quarters", "summer time", "periods", "dates", "durations"],
)
def test_dates_and_periods_continue_as_their_steps_do(name, times):
    def forecast(index):
        model = model_of({"model": name}, i=index[1:6])
        return eta_of(model, held(model, [0.5, 1.0][: 1 + (name == "ar1")], draws=5)[0], i=index[[8, 0, 3, 6]])

    assert_allclose(forecast(times), forecast(np.arange(9)))


def test_a_date_within_a_month_lies_between_its_neighbours():
    model = model_of({"model": "rw1"}, i=pd.date_range("2021-01-01", periods=6, freq="MS"))
    idata, x = held(model, [60.0], draws=1)
    assert_allclose(eta_of(model, idata, i=pd.to_datetime(["2021-02-08"])), 0.75 * x[1] + 0.25 * x[2])


def grid(*axes):
    return [each.ravel() for each in np.meshgrid(*axes, indexing="ij")]


@pytest.mark.parametrize(
    ("group", "theta", "outer"),
    [
        ("ar1", [1.2], ar1(5, np.tanh(0.6))),
        ("iid", [], np.eye(5)),
        ("exchangeable", [1.0], np.linalg.inv(linalg.toeplitz([1] + [(np.e - 1) / (np.e + 2)] * 4))),
        ("exchangeablepos", [0.0], np.linalg.inv(linalg.toeplitz([1] + [0.5] * 4))),
    ],
)
def test_new_replicates_groups_and_times_at_once(group, theta, outer):
    entry = {"model": "ar1", "group": "g", "control.group": {"model": group}, "replicate": "r"}
    r, g, i = grid(range(3), range(5), range(4))
    known = np.flatnonzero((r < 2) & (g < 3) & (i < 3))
    dense = np.kron(np.eye(3), np.kron(outer, np.exp(0.4) * ar1(4, np.tanh(-0.5))))
    wanted = np.flatnonzero(r > 0)
    model = model_of(entry, i=i[known], g=g[known], r=r[known])
    check(model, [0.4, -1.0, *theta], dense, known, wanted, 3_000, i=i[wanted], g=g[wanted], r=r[wanted])


def test_replicated_walks_continue_apart():
    r, i = grid(range(2), range(7))
    known, wanted = np.flatnonzero(i < 5), np.flatnonzero(i > 3)
    model, dense = model_of({"model": "rw2", "replicate": "r"}, i=i[known], r=r[known]), walk(np.arange(7.0), 2)
    check(model, [0.0], np.kron(np.eye(2), dense), known, wanted, i=i[wanted], r=r[wanted])


@pytest.mark.parametrize(
    ("entry", "theta", "covariance"),
    [
        ({"model": "besag", "graph": PATH}, [0.5], np.linalg.pinv(laplacian(PATH)) / np.exp(0.5)),
        ({"model": "rw1"}, [0.0], np.linalg.pinv(laplacian(PATH))),
        ({"model": "bym2", "graph": PATH}, [0.0, 0.0], (np.linalg.pinv(scaled(laplacian(PATH))) + np.eye(4)) / 2),
        ({"model": "z", "Z": np.eye(4)[:, :2] + 1}, [0.0], (np.eye(4)[:, :2] + 1) @ (np.eye(4)[:, :2] + 1).T),
    ],
    ids=["besag", "rw1", "bym2", "z"],
)
def test_later_periods_and_new_replicates_keep_the_constraints(entry, theta, covariance):
    g, i = grid(range(3), range(1, 5))
    model, rho = model_of(entry | {"group": "g", "control.group": {"model": "ar1"}}, i=i, g=g), np.tanh(0.6)
    idata = held(model, [*theta, 1.2])[0]
    last = idata.posterior["i"].to_numpy()[0, 0, -1]
    over_time = conditional(ar1(3, rho), [0], [0.0])[1][1:, 1:]
    assert_law(eta_of(model, idata, i=i[:8], g=g[:8] + 3), np.kron([rho, rho**2], last), np.kron(over_time, covariance))

    model = model_of(entry | {"replicate": "r"}, i=i, r=g)
    assert_law(eta_of(model, held(model, theta)[0], i=i[:8], r=g[:8] + 7), 0, np.kron(np.eye(2), covariance))


@pytest.mark.parametrize("order", [1, 2])
def test_a_new_level_under_a_walk_of_groups_has_its_constraints_and_continues(order):
    g, i = grid(range(4), range(2))
    entry = {"group": "g", "control.group": {"model": f"rw{order}", "scale.model": False}}
    model = model_of(entry, i=i, g=g)
    idata, x = held(model, [0.0])
    longer = walk(np.arange(6.0), order)
    carried = np.column_stack([conditional(longer, np.arange(4), unit)[0] for unit in np.eye(4)])
    mean, added = conditional(longer, np.arange(4), x[1::2])
    fresh = carried @ np.linalg.pinv(walk(np.arange(4.0), order), 1e-10) @ carried.T + added
    eta = eta_of(model, idata, i=np.repeat([1, 9], 6), g=np.tile(np.arange(6), 2))
    assert_law(eta, np.append(mean, np.zeros(6)), linalg.block_diag(added, fresh))


@pytest.mark.parametrize(
    ("subjects", "slopes"), [([4, 4, 9], [7, 7, 12]), ([20, 20, 21], [20, 20, 21]), (["p", "p", "q"], ["P", "P", "Q"])]
)
def test_a_new_subject_has_a_correlated_intercept_and_slope(subjects, slopes):
    copy = {"id": "j", "copy": "i", "weights": "x"}
    model = model_of({"model": "iid2d", "n": 6}, copy, i=[1, 2, 3], j=[4, 5, 6], x=1.0)
    sd, rho = np.exp(-np.array([0.2, 1.0]) / 2), np.tanh(0.8)
    pair, design = np.outer(sd, sd) * [[1, rho], [rho, 1]], np.array([[1, 0, 0, 0], [1, 2, 0, 0], [0, 0, 1, -1]])
    eta = eta_of(model, held(model, [0.2, 1.0, 1.6])[0], i=subjects, j=slopes, x=[0, 2, -1])
    assert_law(eta, 0, design @ np.kron(np.eye(2), pair) @ design.T)


def test_a_copy_shares_a_new_level_with_its_source():
    model = model_of({}, {"id": "j", "copy": "i", "hyper": {"beta": {"initial": -2}}}, i=["a", "b"], j=["b", "a"])
    eta = eta_of(model, held(model, [0.0])[0], i=["z", "z", "w"], j=["z", None, "z"])
    design = np.array([[-1, 0], [1, 0], [-2, 1]])
    assert_law(eta, 0, design @ design.T)


WEEKS = pd.date_range("2020-01-06", periods=4, freq="7D")


@pytest.mark.parametrize(
    ("entry", "ids", "new", "message"),
    [
        ({"model": "besag", "graph": PATH}, [1, 2, 3, 4], 5, "5 in row 0.*graph or matrix has no such node"),
        ({"model": "generic0", "Cmatrix": np.eye(4)}, [1, 2, 3, 4], 0, "no such node"),
        ({"model": "rw1", "cyclic": True}, [1, 2, 3, 4], 5, "place in the cycle"),
        ({"model": "ar1", "cyclic": True}, [1, 2, 3, 4], 5, "place in the cycle"),
        ({"model": "ar1"}, [1, 2, 3, 4], 4.5, "whole steps"),
        ({"model": "ar1"}, WEEKS, pd.Timestamp("2020-03-03"), "whole steps"),
        ({"model": "ar1"}, pd.date_range("2020", periods=4, freq="MS"), pd.Timestamp("2020-06-15"), "whole steps"),
        ({"model": "ar1"}, [1], 2, "one time step"),
        ({"model": "ar1"}, [1, 2, 3, 4], 1e30, "at most 100,000 steps"),
        ({"model": "rw2"}, [1, 2, 3, 4], 10**9, "at most 100,000 steps"),
        ({"model": "rw1"}, [1, 2, 3, 4], np.inf, "finite"),
        ({"model": "rw1"}, list("abcd"), "e", "list it in 'values'"),
        ({"model": "rw1"}, WEEKS, "2020-03-02", "convert the column"),
        ({"model": "rw1"}, WEEKS.to_period("W"), pd.Period("2020-06"), "convert the column"),
        ({}, [1, 2, 3, 4], "2", "another type"),
        ({"scale": [1, 2, 3, 4]}, [1, 2, 3, 4], 5, "no 'scale'"),
        ({"diagonal": 0.1}, [1, 2, 3, 4], 5, "'diagonal'"),
        ({"model": "iid2d", "n": 4}, [1, 2, 3, 4], 5, "both sides"),
    ],
)
def test_a_level_with_no_law_is_refused(entry, ids, new, message):
    model = model_of(entry, i=ids)
    with pytest.raises(nb.PyINLAError, match=f"column 'i' has .*{message}"):
        eta_of(model, held(model, np.zeros(len(model.spec.hypers) - 1), draws=2)[0], i=[new])


@pytest.mark.parametrize(
    ("entry", "theta", "message"),
    [
        ({"model": "rw2", "replicate": "g"}, [0], "column 'g' has 7 in row 0.*flat"),
        ({"model": "seasonal", "season.length": 2, "group": "g"}, [0, 0], "column 'g' has 7 in row 0.*flat"),
        ({"group": "g"}, [0, -3], "exchangeablepos"),
        ({"group": "g", "control.group": {"model": "besag", "graph": path(2)}}, [0], "no such node"),
    ],
)
def test_a_group_or_replicate_with_no_law_is_refused(entry, theta, message):
    g, i = grid([1, 2], range(4))
    model = model_of(entry, i=i, g=g)
    with pytest.raises(nb.PyINLAError, match=message):
        eta_of(model, held(model, theta, draws=2)[0], i=[1], g=[7])
