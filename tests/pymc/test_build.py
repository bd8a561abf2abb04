import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from scipy import linalg, stats

import pymc_nbinla as nb
from pymc_nbinla.draws import Draws
from pymc_nbinla.laplace.latent import Latent
from pymc_nbinla.results.arviz_data import posterior
from tests.pymc.kinds import CALLS, DATA, PATH, PROPER, PYTHON, TERMS, joint_density, model, term

QUIET = {"progressbar": False, "compile_kwargs": {"mode": PYTHON}}


def prior_draws(variables, count):
    return pm.draw(variables, count, random_seed=1, mode=PYTHON)


@pytest.mark.parametrize("name", CALLS)
def test_log_density_and_names_are_the_laplace_engines(name):
    m, rng = model(**CALLS[name]), np.random.default_rng(0)
    spec, latent, built = m.spec, Latent(m.spec), m.to_pymc()
    theta = np.array([hyper.initial if hyper.fixed else rng.uniform(-1, 2) for hyper in spec.hypers])
    factor = latent.factor(np.array(latent.coefficients(theta)), latent.rows, np.ones(len(DATA)))
    x = factor.colour(rng.normal(size=(1, len(latent.pencil.order))))
    point = posterior(Draws(spec, theta[None], latent.report(x) + latent.mean)).isel(chain=0, draw=0)

    assert set(point) == {variable.name for variable in built.free_RVs + built.deterministics}
    for key, values in point.items():
        assert tuple(built.named_vars_to_dims.get(key, ())) == values.dims
        assert all(list(built.coords[dim]) == list(values[dim].values) for dim in values.dims)

    plain = pm.model.transform.conditioning.remove_value_transforms(built)
    outputs = [plain.logp(), *plain.replace_rvs_by_values(plain.deterministics)]
    function = pytensor.function(plain.value_vars, outputs, mode=PYTHON)
    found, *derived = function(*(point[value.name].values for value in plain.value_vars))
    scales = sum(spec.hypers[i].scale.log_slope(theta[i]) for i in spec.free if spec.hypers[i].name != "size")
    basis = np.linalg.slogdet(latent.mix)[1]
    assert found + scales + basis == pytest.approx(joint_density(latent, theta, x[0]), rel=1e-9)
    for variable, value in zip(plain.deterministics, derived, strict=True):
        np.testing.assert_allclose(value, point[variable.name])


@pytest.mark.parametrize("name", ["iid", "rw2", "besag, islands", "bym2", "type IV", "collinear"])
def test_the_transform_keeps_the_law(name):
    """x = a + Jz and its "Jacobian" is Gaussian in z; their integral along each fibre must be 1."""
    built, rng = model(**CALLS[name]).to_pymc(), np.random.default_rng(0)
    for variable in (each for each in built.free_RVs if each.ndim):
        transform, z = built.rvs_to_transforms[variable], built.rvs_to_values[variable]
        given = [None, *(pytensor.tensor.constant(0.3 + np.zeros(x.type.shape)) for x in variable.owner.inputs[1:])]
        x = transform.backward(z, *given)
        again = transform.backward(transform.forward(x, *given), *given)
        function = pytensor.function([z], [x.ravel(), again.ravel(), transform.log_jac_det(z, *given)], mode=PYTHON)
        size = z.type.shape[0]
        slopes = np.array([function(unit)[0] for unit in np.eye(size)]) - function(np.zeros(size))[0]
        fibre, stretches = linalg.null_space(slopes.T, rcond=1e-11), linalg.svdvals(slopes)
        noise = rng.normal(size=size)
        value, value_again, log_jacobian = function(noise)
        expected = np.log(stretches[: size - fibre.shape[1]]).sum() + stats.norm.logpdf(noise @ fibre).sum()
        assert log_jacobian == pytest.approx(expected, abs=1e-7)
        np.testing.assert_allclose(value_again, value, atol=1e-8)


def test_fault_16_besag_is_normalised_and_sums_to_zero():
    data = {"y": [1, 4, 2, 0], "a": [1, 2, 3, 4]}
    built = model(term("besag", graph=PATH[:4, :4]), ["1"], data, control=PROPER).to_pymc()
    density = pm.logp(built["a"], np.zeros(4), warn_rvs=False)
    low, high = (density.eval({built["a_prec"]: precision}, mode=PYTHON) for precision in (1.0, 4.0))
    assert high - low == pytest.approx(1.5 * np.log(4))

    field, precision = prior_draws([built["a"], built["a_prec"]], 2000)
    np.testing.assert_allclose(field.sum(axis=1), 0, atol=1e-12)
    covariance = np.linalg.pinv(np.diag([1, 2, 2, 1]) - PATH[:4, :4])
    np.testing.assert_allclose(np.cov(field.T * np.sqrt(precision)), covariance, atol=0.07)
    with pytest.raises(ValueError, match="constraints"):
        pm.logp(built["a"], np.ones(4), warn_rvs=False).eval({built["a_prec"]: 1.0}, mode=PYTHON)


def test_bym2_draws_its_total_around_its_spatial_piece():
    built = model(TERMS["bym2"], control=PROPER).to_pymc()
    total, spatial, precision, phi = prior_draws([built[f"a{end}"] for end in ("", "_spatial", "_prec", "_phi")], 400)
    noise = (total.T * np.sqrt(precision) - np.sqrt(phi) * spatial.T) / np.sqrt(1 - phi)
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.01


def test_a_joint_prior_is_drawn_jointly():
    hyper = {"prec1": {"param": [5, 1, 2, 0.9]}}
    built = model(term("iid2d", n=12, hyper=hyper)).to_pymc()
    first, second, rho = prior_draws([built["a_prec1"], built["a_prec2"], built["a_rho"]], 600)
    covariance = stats.invwishart(5, [[1, 0.9], [0.9, 2]]).rvs(20_000, random_state=1)
    variances = covariance[:, 0, 0], covariance[:, 1, 1]
    assert stats.ks_2samp(first / second, variances[1] / variances[0]).pvalue > 0.01
    assert stats.ks_2samp(rho / np.sqrt(first * second), covariance[:, 0, 1]).pvalue > 0.01


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, r"'\(Intercept\)' is flat.*'prec.intercept'"),
        ({"random": TERMS["rw2"], "control": PROPER}, "trend of 'a' is flat.*'extraconstr'"),
        ({"random": term("iid", hyper={"prec": {"prior": "flat"}}), "control": PROPER}, "'prec'.*Make it proper"),
    ],
)
def test_fault_5_prior_draws_say_which_prior_to_make_proper(arguments, message):
    with model(**arguments).to_pymc(), pytest.raises(nb.PyINLAError, match=message):
        pm.sample_prior_predictive(2, compile_kwargs={"mode": PYTHON})


@pytest.mark.parametrize("missing", [[3, np.nan, 5, 4], pd.array([3, None, 5, 4], "Int64")])
def test_fault_9_missing_responses_leave_the_model_continuous(missing):
    built = model(fixed=["1"], data=pd.DataFrame({"y": missing}, list("wxyz"))).to_pymc()
    assert [variable.name for variable in built.free_RVs] == ["theta", "fixed"]
    assert (built.named_vars_to_dims["y"], built.coords["row"]) == (("row",), ("w", "y", "z"))


@pytest.mark.parametrize("name", ["bym2 by ar1", "z", "iid2d and copy", "variant 1, weights"])
def test_an_engines_draws_serve_pymcs_own_functions(name):
    m = model(**CALLS[name])
    idata = m.laplace(draws=150, random_seed=1)
    with m.to_pymc():
        bare = idata.drop_nodes(["log_likelihood", "posterior_predictive"])
        found = pm.compute_log_likelihood(bare, **QUIET)["log_likelihood"]["y"]
        predicted = pm.sample_posterior_predictive(bare, random_seed=1, **QUIET)["posterior_predictive"]["y"]
    np.testing.assert_allclose(found, idata["log_likelihood"]["y"], rtol=1e-8)
    assert list(found["row"].values) == list(idata["log_likelihood"]["row"].values)
    means = [counts.mean(["chain", "draw"]) for counts in (predicted, idata["posterior_predictive"]["y"])]
    assert np.corrcoef(*means)[0, 1] > 0.9


def test_named_predictors_coexist():
    first, second = model(TERMS["iid"], offset="x"), model(TERMS["rw1, replicated"], ["x"])
    with pm.Model() as built:
        eta = first.linear_predictor("cases")
        second.linear_predictor("deaths")
        with pytest.raises(nb.PyINLAError, match=r"'cases::fixed'.*another `name`"):
            first.linear_predictor("cases")
    assert built.named_vars_to_dims["cases::a"] == ("cases::a_level",)
    assert built.named_vars_to_dims["deaths::fixed"] == ("deaths::coef",)
    assert not built.observed_RVs
    assert "cases::theta" not in built.named_vars
    value = eta.eval({built["cases::fixed"]: [1.0, 2.0], built["cases::a"]: np.arange(6.0)}, mode=PYTHON)
    np.testing.assert_allclose(value, 3 * DATA["x"] + DATA["a"])


def test_what_cannot_be_built_says_why():
    with pytest.raises(nb.PyINLAError, match=r"with pm.Model\(\)"):
        model().linear_predictor()
    for name in (3, "", "a/b", "a:"):
        with pm.Model(), pytest.raises(nb.PyINLAError, match="name is"):
            model().linear_predictor(name)
    with pytest.raises(nb.PyINLAError, match="'a' has a 'diagonal'"):
        model(term("bym", graph=PATH, diagonal=0.1)).to_pymc()
