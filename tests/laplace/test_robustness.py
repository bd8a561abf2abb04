import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pymc_nbinla as nb
from tests.exact import COLUMNS, Grid, log_pmf

GROUPED = {"response": "y", "fixed": ["1", "x"], "random": [{"id": "g", "model": "iid"}]}


def grouped(rows=200, levels=20, seed=0):
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=rows), rng.permutation(np.arange(rows) % levels)
    mean = np.exp(1 + 0.4 * x + rng.normal(0, 0.6, levels)[g])
    return pd.DataFrame({"y": rng.negative_binomial(4, 4 / (4 + mean)), "x": x, "g": g})


def largest_gap(result, other):
    ours, theirs = result.parameters(), other.parameters()
    return ((ours[COLUMNS] - theirs[COLUMNS]).abs().max(axis=1) / theirs["sd"]).max()


@pytest.mark.parametrize(("factor", "shift"), [(1e-8, 0), (1e8, 0), (1, 2e3), (1, 1e9), (1e3, 1.7e12)])
def test_the_units_and_origin_of_a_covariate_do_not_matter(factor, shift):
    data = grouped()
    plain = nb.pyinla(GROUPED, data=data, control={"fixed": {"prec": 1.0}})
    moved = nb.pyinla(GROUPED, data=data.assign(x=data["x"] * factor + shift), control={"fixed": {"prec": factor**2}})
    columns = ["mean", "sd", *COLUMNS]
    np.testing.assert_allclose(
        moved.summary_fixed.loc["x", columns] * factor, plain.summary_fixed.loc["x", columns], 2e-3
    )
    np.testing.assert_allclose(
        moved.summary_linear_predictor[columns], plain.summary_linear_predictor[columns], atol=5e-3
    )
    np.testing.assert_allclose(moved.mlik, plain.mlik, atol=5e-3)
    assert moved.draws.predictor(np.arange(5)).mean(0) == pytest.approx(
        plain.summary_linear_predictor["mean"][:5], abs=0.05
    )


def test_fault_11_years_incomes_and_one_huge_count():
    y, year = [0, 1, 0, 2, 13000, 0, 5, 1, 0, 3], np.arange(2001, 2011)
    income = 5e4 + np.array([3, -1, 4, 1, -5, 9, 2, -6, 5, 3]) * 1e3
    control = {"family": {"hyper": [{"initial": np.log(0.3), "fixed": True}]}}
    model = {"response": "y", "fixed": ["year", "income"]}
    data = {"y": y, "year": year, "income": income}

    def log_density(a, b, c):
        rows = zip(y, year - year.mean(), income - income.mean(), strict=True)
        return sum(log_pmf(v, a + b * t + c * i, np.log(0.3)) for v, t, i in rows) - 0.0005 * (b**2 + c**2)

    exact = Grid(log_density, np.linspace(-1, 12, 91), np.linspace(-3, 4, 91), np.linspace(-4e-3, 4e-4, 91))
    table = nb.pyinla(model, data=data, control=control).summary_fixed[COLUMNS]
    assert max(exact.error(1, table.loc["year"]), exact.error(2, table.loc["income"])) < 0.15
    assert np.isfinite(nb.pyinla(model, data=data).parameters()).all(axis=None)


def test_fault_12_ten_times_the_exposure_moves_only_the_intercept():
    data = grouped()
    one, ten = (nb.pyinla(GROUPED, data=data, E=np.full(len(data), e)).parameters() for e in (1.0, 10.0))
    ten.loc[("fixed", "(Intercept)"), ["mean", *COLUMNS]] += np.log(10)
    np.testing.assert_allclose(ten, one, atol=1e-4)


def test_fault_13_the_order_of_the_rows_does_not_matter():
    data = grouped()
    assert (
        largest_gap(nb.pyinla(GROUPED, data=data), nb.pyinla(GROUPED, data=data.sample(frac=1, random_state=1))) < 1e-3
    )


def test_fault_20_a_wild_start_gives_the_same_answer():
    data = grouped()
    model = GROUPED | {"random": [{"id": "g", "model": "iid", "hyper": {"prec": {"initial": 25}}}]}
    wild = nb.pyinla(model, data=data, control={"family": {"hyper": [{"initial": 25}]}})
    assert largest_gap(wild, nb.pyinla(GROUPED, data=data)) < 0.02


def test_fault_20_identical_covariates_share_their_effect_or_are_named():
    data = grouped().assign(twin=lambda frame: frame["x"])
    model = GROUPED | {"fixed": ["1", "x", "twin"]}
    both, single = nb.pyinla(model, data=data), nb.pyinla(GROUPED, data=data)
    assert both.summary_fixed["mean"].iloc[1:].sum() == pytest.approx(single.summary_fixed.loc["x", "mean"], abs=2e-3)
    assert both.summary_fixed.loc["twin", "sd"] == pytest.approx(np.sqrt(500), rel=1e-3)
    with pytest.raises(nb.FitError, match="'twin'"):
        nb.pyinla(model, data=data, control={"fixed": {"prec": 0}})


def test_fault_20_any_number_of_threads_gives_the_same_draws():
    script = (
        "import sys, hashlib, pymc_nbinla as nb; from tests.laplace.test_robustness import GROUPED, grouped\n"
        "result = nb.pyinla(GROUPED, data=grouped(40_000, 400), random_seed=1, draws=20)\n"
        "print(hashlib.sha256(result.draws.x.tobytes() + result.parameters().to_numpy().tobytes()).hexdigest())\n"
        "assert not {'pymc', 'pytensor', 'xarray'} & set(sys.modules)"
    )
    names = ("NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    one, two = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | dict.fromkeys(names, n)) for n in "12"
    )
    assert one == two


@pytest.mark.parametrize(
    ("model", "control", "name"),
    [
        ({"fixed": ["kind"]}, {"fixed": {"prec": 0}}, "kind_b"),
        ({"random": [{"id": "t", "model": "rw1", "constr": False}]}, {}, "'t'|Intercept"),
        ({}, {"family": {"hyper": [{"prior": "flat"}]}}, "size"),
    ],
)
def test_an_improper_posterior_is_an_error_that_names_its_cause(model, control, name):
    data = {
        "y": [4, 6, 5, 5, 0, 0, 0, 0] if "fixed" in model else [4, 6, 5, 5] * 2,
        "kind": list("aaaabbbb"),
        "t": range(8),
    }
    with pytest.raises(nb.PyINLAError, match=name):
        nb.pyinla({"response": "y"} | model, data=data, control=control)


def test_fault_21_nothing_is_dense_in_the_levels():
    data = grouped(200_000, 30_000)
    result = nb.pyinla(GROUPED, data=data)
    assert len(result.summary_random["g"]) == 30_000
    assert len(result.fit.solver.latent.pencil.assemble([1.0, 1.0])) < 4 * 30_000
    assert result.summary_hyperpar["0.5quant"].to_numpy() == pytest.approx([4, 1 / 0.36], rel=0.04)


def test_fault_30_weights_repeat_rows_and_zero_leaves_one_out():
    model = {"response": "y", "fixed": ["1"]}
    weighted = nb.pyinla(model, data={"y": [0, 1, 4, 99]}, weights=[5, 3, 2, 0])
    repeated = nb.pyinla(model, data={"y": [0] * 5 + [1] * 3 + [4] * 2})
    assert largest_gap(weighted, repeated) < 0.01
    np.testing.assert_allclose(weighted.mlik, repeated.mlik, atol=5e-3)


def test_huge_counts_keep_their_digits():
    rng = np.random.default_rng(0)
    result = nb.pyinla({"response": "y"}, data={"y": np.round(rng.gamma(10, 1e14, 300))})
    assert result.summary_fixed["mean"].iloc[0] == pytest.approx(np.log(1e15), abs=0.05)
    assert result.summary_hyperpar["0.5quant"].iloc[0] == pytest.approx(10, rel=0.2)
