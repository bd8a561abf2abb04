"""What each picture draws, read back from its artists."""

import io

import geopandas as gpd
import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from shapely import box

import pymc_nbinla as nb
from pymc_nbinla.plots import checks
from tests.prediction.made import held, model_of

mpl.use("agg")
WEEKS = pd.date_range("2023-01-02", periods=30, freq="7D")
AREAS = gpd.GeoDataFrame({"site": list("cbaz")}, geometry=[box(k, 0, k + 1, 1) for k in range(4)])


@pytest.fixture(autouse=True)
def never_shown(monkeypatch):
    monkeypatch.setattr(plt, "show", pytest.fail)
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def frames():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"week": WEEKS.repeat(3), "site": list("abc") * 30, "coast": [True, True, False] * 30})
    mean = np.exp(1.5 + np.sin(np.arange(90) / 12) / 2 + np.tile([0, 0.8, -0.8], 30))
    frame["y"] = rng.negative_binomial(10, 10 / (10 + mean))
    return frame[:75], frame[75:]


@pytest.fixture(scope="module")
def model(frames):
    hyper = {"prec": {"prior": "pc.prec", "param": [1, 0.05]}}
    terms = [{"id": "week", "model": "ar1", "hyper": hyper}, {"id": "site", "hyper": hyper}]
    return nb.Model({"response": "y", "random": terms}, data=frames[0])


@pytest.fixture(scope="module")
def result(model):
    return model.fit(draws=500, random_seed=1, pointwise=False)


@pytest.fixture(scope="module")
def prediction(model, result, frames):
    return model.predict(result, frames[1], random_seed=1)


def artists(figure):
    ax = figure.axes[0]
    return {artist.get_label(): artist for artist in [*ax.lines, *ax.collections]}


def quantiles(result, name, levels):
    return result.idata.posterior[name].quantile(levels, ["chain", "draw"]).to_numpy()


def test_every_plot_renders_a_loaded_fit_on_the_given_axes(model, result, prediction, frames, tmp_path):
    nb.save(tmp_path / "fit.nc", model, result.idata)
    loaded, (figure, axes) = nb.load(tmp_path / "fit.nc"), plt.subplots(5)
    calls = {"effect": ["week"], "forecast": [prediction, frames[1], "week"], "map": ["site", AREAS]}
    for ax, (name, arguments) in zip(axes, (calls | {"pit": [], "rootogram": []}).items(), strict=True):
        assert getattr(nb, f"plot_{name}")(loaded, *arguments, ax=ax) is figure
        assert ax.has_data()
    assert plt.get_fignums() == [figure.number]
    figure.savefig(io.BytesIO(), dpi=30)
    assert len(nb.plot_hyperparameters(loaded).axes) == 4


def test_a_time_effect_is_a_curve_with_its_band(result):
    ax = nb.plot_effect(result, "week", prob=0.8).axes[0]
    lower, middle, upper = quantiles(result, "week", [0.1, 0.5, 0.9])
    assert_array_equal(ax.lines[0].get_xdata(), WEEKS[:25])
    assert_allclose(ax.lines[0].get_ydata(), middle)
    assert_allclose(np.unique(ax.collections[0].get_paths()[0].vertices[:, 1]), np.union1d(lower, upper))


def test_unordered_levels_are_ranked_and_named(result):
    ax = nb.plot_effect(result, "site", exp=True).axes[0]
    assert [label.get_text() for label in ax.get_yticklabels()] == list("cab")
    assert_allclose(ax.lines[0].get_xdata(), np.exp(np.sort(quantiles(result, "site", 0.5))))
    model = model_of({}, i=np.arange(100))
    idata, x = held(model, [0.0], 2)
    assert_allclose(nb.plot_effect((model, idata), "i").axes[0].lines[0].get_ydata(), np.sort(x))


def test_a_grouped_term_runs_along_its_time():
    model = model_of({"group": "g", "control.group": {"model": "ar1"}}, i=list("abcdefgh"), g=[2001, 2003] * 4)
    idata, x = held(model, [0.0, 1.0], 2)
    fit, x = (model, idata), x.reshape(3, 8)
    assert_allclose(np.array(nb.plot_effect(fit, "i").axes[0].collections[0].get_segments())[..., 1], x.T)
    chosen = artists(nb.plot_effect(fit, "i", where={"i": ["b", "d"]}))
    assert_allclose(chosen["d"].get_xydata(), np.column_stack([[2001, 2002, 2003], x[:, 3]]))
    assert_allclose(nb.plot_effect(fit, "i", where={"g": 2002}).axes[0].lines[0].get_xdata(), np.sort(x[1]))
    with pytest.raises(nb.PyINLAError, match=r"where=\{'g': 2001\}"):
        nb.plot_map(fit, "i", AREAS, on="site")


def test_hyperparameters_are_densities_along_their_axes(result):
    axes = nb.plot_hyperparameters(result).axes
    assert [ax.get_xlabel() for ax in axes[:3]] == ["size", "Standard deviation for week", "Rho for week"]
    sd, density = axes[1].lines[0].get_data()
    assert_allclose(density, sd * stats.expon.pdf(sd, scale=-1 / np.log(0.05)))
    for ax in axes:
        x, density = ax.lines[1].get_data()
        assert abs(np.trapezoid(density, np.log(x) if ax.get_xscale() == "log" else x)) == pytest.approx(1, abs=0.01)


def test_a_joint_prior_is_shown_by_its_margins():
    model = model_of({"model": "iid2d", "n": 4}, i=[1, 2])
    idata = held(model, np.random.default_rng(1).normal(size=(200, 3)), 200)[0]
    idata.posterior["size"] = idata.posterior["i_prec1"]
    rho, density = nb.plot_hyperparameters((model, idata)).axes[3].lines[0].get_data()
    assert_allclose(density[abs(rho) < 0.9], stats.semicircular.pdf(rho[abs(rho) < 0.9]), rtol=0.04)


def test_a_forecast_adds_up_the_chosen_rows(result, prediction, frames):
    past, future = frames
    drawn = artists(nb.plot_forecast(result, prediction, future, "week", data=past, where={"coast": True}))
    for label, frame in (("observed", past), ("held out", future)):
        assert_array_equal(drawn[label].get_ydata(), frame[frame["coast"]].groupby("week")["y"].sum())
    totals = prediction.predictions["y"].to_numpy().reshape(500, 5, 3)[..., :2].sum(axis=2)
    assert_allclose(drawn["forecast, 50% and 95%"].get_ydata(), np.median(totals, axis=0))
    assert_array_equal(drawn["forecast, 50% and 95%"].get_xdata(), WEEKS[25:])
    assert drawn["fitted, 95%"].get_ydata().sum() == pytest.approx(drawn["observed"].get_ydata().sum(), rel=0.1)


def test_a_forecast_of_periods_leaves_out_missing_counts():
    months = pd.period_range("2020-01", periods=6, freq="M")
    data = pd.DataFrame({"y": [3, None, 5, 4, 8], "t": months[:5]})
    model, new = nb.Model({"response": "y", "random": [{"id": "t", "model": "rw1"}]}, data=data), {"t": months[5:]}
    idata = model.laplace(50, random_seed=1)
    drawn = artists(nb.plot_forecast((model, idata), model.predict(idata, new), new, "t"))
    assert_array_equal(drawn["observed"].get_ydata(), data["y"])
    assert "held out" not in drawn


def test_the_rootogram_counts_weights_and_bins_large_counts():
    def observed(y, **options):
        fit = nb.pyinla({"response": "y"}, data={"y": y}, draws=50, random_seed=1, **options)
        return np.array(artists(nb.plot_rootogram(fit, random_seed=1))["observed"].get_offsets())

    assert_array_equal(observed([0, 1, 4, None], weights=[5, 3, 2, 1]), [[0, 5], [1, 3], [4, 2]])
    wide = observed([0] * 7 + list(range(1, 3000, 10)))
    assert (len(wide), wide[0].tolist(), wide[:, 1].sum()) == (40, [0, 7], 307)


def test_the_pit_tells_a_calibrated_fit_from_one_too_narrow():
    y = np.random.default_rng(1).negative_binomial(5, 5 / 5.3, 2000)

    def gap(counts, **options):
        fit = nb.pyinla({"response": "y"}, data={"y": counts}, draws=10, **options)
        return max(abs(np.asarray(line.get_ydata())).max() for line in nb.plot_pit(fit, random_seed=1).axes[0].lines)

    poisson = {"family": {"hyper": {"size": {"initial": 10, "fixed": True}}}}
    assert gap(y) < 0.03 < 0.2 < gap(10 * y, control=poisson)


def test_the_pit_from_draws_says_when_it_samples_rows(model, result, monkeypatch):
    monkeypatch.setattr(checks, "MOST_REWEIGHTED", 20)
    assert nb.plot_pit((model, result.idata)).axes[0].get_title("right").startswith("a sample of 20 of 75 rows")
    assert "sample" not in nb.plot_pit(result).axes[0].get_title("right")


def test_any_column_name_and_zone_goes_from_fit_to_picture():
    days = pd.date_range("2024-03-28", periods=8, tz="Europe/Oslo")
    frame = pd.DataFrame({"cases/100k": [3, 5, 4, 9, 7, 8, 2, 6], "draw": days, "size": [True, False] * 4})
    frame = frame.set_index([list("aabbccdd"), np.arange(8)])
    terms = [{"id": "draw", "model": "rw1"}, {"id": "size"}]
    model, new = nb.Model({"response": "cases/100k", "random": terms}, data=frame[:6]), frame[6:]
    fit = model, model.laplace(50, random_seed=1)
    prediction = model.predict(fit[1], new)
    assert_array_equal(artists(nb.plot_forecast(fit, prediction, new, "draw"))["held out"].get_ydata(), [2, 6])
    assert_array_equal(nb.plot_effect(fit, "draw").axes[0].lines[0].get_xdata(), days[:6].tz_localize(None))
    assert {label.get_text() for label in nb.plot_effect(fit, "size").axes[0].get_yticklabels()} == {"True", "False"}
    assert len(nb.exceedance((model, prediction), "cases/100k", 4)) == 2


def test_a_map_matches_areas_by_label(result):
    def faces(areas, **options):
        return nb.plot_map(result, "site", areas, **options).axes[0].collections[0].get_facecolors()

    before, (low, high, _, absent) = AREAS.copy(), faces(AREAS)
    assert low[2] > low[0]
    assert high[0] > high[2]
    assert_allclose(absent, [0.7, 0.7, 0.7, 1])
    assert_array_equal(faces(AREAS.set_index("site")[::-1]), faces(AREAS)[::-1])
    certain = faces(AREAS.rename(columns={"site": "code"}), on="code", threshold=1e-6)
    assert_allclose(certain[:3], [mpl.colormaps["PuOr_r"](1.0)] * 3)
    pd.testing.assert_frame_equal(AREAS, before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit, *_: nb.plot_pit(fit.idata), r"the pair \(model, idata\)"),
        (lambda fit, *_: nb.plot_effect(fit, "sight"), "Did you mean 'site'"),
        (lambda fit, *_: nb.plot_effect(fit, "site", where={"site": "q"}), "'q' is not known"),
        (lambda fit, *_: nb.plot_effect(fit, "site", where={"year": 1}), "where: 'year'"),
        (lambda fit, *_: nb.plot_effect(fit, "site", ax=[1]), "ax is"),
        (lambda fit, *_: nb.plot_rootogram(fit, prob=95), "prob is 95"),
        (lambda fit, *_: nb.plot_map(fit, "site", pd.DataFrame({"site": ["a"]})), "a GeoDataFrame"),
        (lambda fit, *_: nb.plot_map(fit, "site", AREAS.drop(columns="site")), "index of areas.*on="),
        (lambda fit, *_: nb.plot_map(fit, "site", AREAS, threshold=0), "threshold is 0"),
        (lambda fit, new, rows: nb.plot_forecast(fit, fit.idata, rows, "week"), "no predictions"),
        (lambda fit, new, rows: nb.plot_forecast(fit, new, rows[::-1], "week"), "in order"),
        (lambda fit, new, rows: nb.plot_forecast(fit, new, rows, "week", data=rows), "the fitted counts"),
        (lambda fit, new, rows: nb.plot_forecast(fit, new, rows, "coast"), "pass data="),
        (lambda fit, new, rows: nb.plot_forecast(fit, new, rows, "week", where={"site": "q"}), "no row"),
        (lambda fit, new, rows: nb.plot_forecast(fit, new, rows.assign(week=1), "week"), "convert one"),
    ],
)
def test_bad_input_is_named_and_leaves_no_figure(result, prediction, frames, call, message):
    with pytest.raises(nb.PyINLAError, match=message):
        call(result, prediction, frames[1])
    assert not plt.get_fignums()
