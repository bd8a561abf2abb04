"""Few tests sample, and those share one form of model, so that it is compiled once."""

from dataclasses import replace

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest

import pymc_nbinla as nb
from pymc_nbinla.errors import FitError
from pymc_nbinla.laplace.fit import fit
from pymc_nbinla.pymc import compiled, nuts, preconditioner, surrogate
from pymc_nbinla.pymc.quantiles import SCORES, Quantiles, Stretch
from pymc_nbinla.pymc.target import Target
from tests.pymc.funnel import assert_exact, funnel
from tests.pymc.kinds import CALLS, PYTHON, joint_density, model

RUN = {"draws": 3000, "chains": 2, "seed": 1}


def assert_posterior(draws):
    assert_exact(*draws.theta.T, draws.x[:, 0])


@pytest.mark.parametrize("name", CALLS)
def test_the_target_is_the_joint_density_over_the_surrogates(name):
    target, rng = Target(preconditioner.precondition(model(**CALLS[name]).spec)), np.random.default_rng(0)
    latent, (count, size), u, z = target.latent, target.sizes, pt.dvector(), pt.dvector()
    total, inputs, arrays = compiled.lift(*target.log_density(u, z))
    function = pytensor.function([u, z, *inputs], total, mode=PYTHON, on_unused_input="ignore")

    def gap(point):
        def place(point):
            draws = target.draws(point[None, None])
            x = draws.x[0] - latent.mean
            if len(latent.mix):
                x[latent.design.dense_nodes] = np.linalg.solve(latent.mix, x[latent.design.dense_nodes])
            return np.r_[draws.theta[0], x]

        # The map's Jacobian by differences, and a standard normal along the directions that it loses.
        steps = np.r_[np.full(count, 1e-5), np.ones(size)]
        slopes = np.array([place(point + move) - place(point - move) for move in np.diag(steps)]) / (2 * steps[:, None])
        theta, x = np.split(place(point), [len(latent.spec.hypers)])
        directions, stretches, _ = np.linalg.svd(slopes[count:, len(theta) :])
        rank = latent.pencil.rank
        log_jacobian = np.linalg.slogdet(slopes[:count, latent.spec.free])[1] + np.log(stretches[:rank]).sum()
        expected = (
            joint_density(latent, theta, x) + log_jacobian - np.sum((point[count:] @ directions[:, rank:]) ** 2) / 2
        )
        return function(point[:count], point[count:], *arrays) - expected

    assert np.ptp([gap(point) for point in 0.7 * rng.normal(size=(3, count + size))]) < 1e-5


def test_the_quantile_map_and_its_gradient():
    quantiles = Quantiles.through(np.array([np.exp(SCORES / 2), 3 + 2 * SCORES]), np.array([[1, 0.6], [0.6, 1]]))
    np.testing.assert_allclose(Stretch().call(*quantiles, np.array([2.0, 0.0]))[0], [np.e, 3 + 2 * 1.2], rtol=0.02)

    def total(u):
        values, log_jacobian = Stretch()(*quantiles, u)[:2]
        return values.prod() + log_jacobian

    pytensor.gradient.verify_grad(total, [np.array([0.4, -1.1])], rng=np.random.default_rng(0), mode=PYTHON)


def test_a_funnel_matches_quadrature_without_divergences():
    draws, sampler = nuts.sample(funnel().spec, **RUN, progressbar=False)
    assert_posterior(draws)
    assert sampler["diverging"].shape == (2, 3000)
    assert not sampler["diverging"].any()
    assert sampler["n_steps"].mean() < 12


def test_a_wrong_preconditioner_gives_the_same_posterior():
    right = preconditioner.precondition(funnel().spec)
    surrogates = [each._replace(gram=2 * each.gram, h=each.h[::-1].copy()) for each in right.blend.surrogates]
    quantiles = Quantiles.through(np.array([9 + SCORES, -1 + 0.5 * SCORES]), np.array([[1, -0.5], [-0.5, 1]]))
    wrong = replace(right, quantiles=quantiles, blend=replace(right.blend, surrogates=surrogates))
    assert_posterior(nuts.run(Target(wrong), (0.95,), **RUN | {"draws": 12_000}, progress_bar=False)[0])


def test_it_runs_when_the_laplace_fit_fails(monkeypatch):
    def fail(*arguments):
        raise FitError("no mode")

    monkeypatch.setattr(preconditioner, "fit", fail)
    monkeypatch.setattr(surrogate, "find_mode", fail)
    assert_posterior(nuts.sample(funnel().spec, **RUN | {"draws": 8000}, progressbar=False)[0])


def test_an_improper_posterior_raises():
    separated = {"y": [0, 0, 0, 4], "x": [1, 2, 3, 4]}
    with pytest.raises(FitError, match=r"determine|improper"):
        nuts.sample(model(data=separated, control={"fixed": {"prec": 0}}).spec, **RUN)


def test_fault_20_the_seed_alone_decides_the_draws():
    one, two, other = (
        nuts.sample(funnel().spec, draws=30, tune=50, chains=3, seed=seed, cores=cores, progressbar=False)[0]
        for seed, cores in [(5, 1), (5, 2), (6, 2)]
    )
    np.testing.assert_array_equal(one.x, two.x)
    assert len({*one.x[::30, 0], *other.x[::30, 0]}) == 6


def test_other_data_of_the_same_form_reuse_the_compiled_code():
    specs = [funnel().spec, funnel(np.random.default_rng(0).poisson(np.arange(1, 9)[:, None], (8, 3))).spec]
    targets = [Target(preconditioner.precondition(spec)) for spec in specs]
    first, second = (compiled.for_nutpie(each.log_density, each.sizes, None) for each in targets)
    assert first.compiled_logp_func is second.compiled_logp_func
    draws = nuts.run(targets[1], (0.85,), **RUN, progress_bar=False)[0]
    laplace = fit(specs[1]).integral
    np.testing.assert_allclose(draws.x.mean(axis=0), laplace.weights @ [p.mean for p in laplace.points], atol=0.05)


def test_divergences_bring_shorter_steps():
    target = Target(preconditioner.precondition(funnel().spec))
    runs = [nuts.run(target, levels, **RUN, progress_bar=False)[1] for levels in [(0.05,), (0.05, 0.95, 0.99)]]
    assert [(bool(run["diverging"].any()), run.attrs["target_accept"]) for run in runs] == [(True, 0.05), (False, 0.95)]


@pytest.mark.parametrize(
    "bad",
    [{"draws": 0}, {"chains": 1.5}, {"tune": -1}, {"cores": 0}, {"seed": -1}, {"progressbar": "no"}]
    + [{"target_accept": value} for value in (0, 1, "high", np.nan)],
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(nb.PyINLAError, match=f"^{next(iter(bad))} is .*give"):
        nuts.sample(funnel().spec, **RUN | bad)
