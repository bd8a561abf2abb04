"""Columns that a CSV reader leaves in a form that would silently mean another model."""

from io import StringIO

import numpy as np
import pandas as pd
import pytest

import pymc_nbinla as nb

pytestmark = pytest.mark.filterwarnings("error::pymc_nbinla.errors.PyINLAWarning")

WEEKS = pd.date_range("2023-11-06", periods=12, freq="7D")
DECIMALS = [f"{k / 4:.2f}" for k in range(-6, 6)]


def model(x, fixed=(), random=()):
    return nb.Model({"response": "y", "fixed": list(fixed), "random": list(random)}, data={"y": range(12), "x": x})


@pytest.mark.parametrize("kind", ["rw1", "rw2", "ar1"])
@pytest.mark.parametrize(
    ("x", "message"),
    [
        (WEEKS.strftime("%d/%m/%Y"), "alphabetical order: .'01/01/2024', '04/12/2023'"),
        (WEEKS.strftime("%G%V").astype(int), "from 202345 to 202404"),
        (WEEKS.strftime("%Y%m%d").astype(int), "from 20231106 to 20240122"),
    ],
)
def test_times_held_as_text_or_codes_are_warned_about_unless_declared(kind, x, message):
    with pytest.warns(nb.PyINLAWarning, match=message) as caught:
        model(x, random=[{"id": "x", "model": kind}])
    assert caught[0].filename == __file__
    declared = model(x, random=[{"id": "x", "model": kind, "values": x}])
    assert list(declared.spec.terms[0].listings[0].ids) == list(x)


@pytest.mark.parametrize("x", [WEEKS, np.arange(2001, 2013), np.arange(202301, 202313), np.arange(199995, 200007)])
def test_plain_times_are_not(x):
    assert model(x, random=[{"id": "x", "model": "ar1"}]).spec.terms[0].field.size == 12


@pytest.mark.parametrize(
    ("x", "shown"),
    [
        ([*DECIMALS[:11], "."], r"'\.'"),
        ([text.replace(".", ",") for text in DECIMALS], "'-1,50'"),
        ([text.replace("-", "−") for text in DECIMALS], "'−1.50'"),
        ([*map(str, range(11)), "unknown"], "'unknown'"),
    ],
)
def test_a_covariate_held_as_text_is_warned_about_unless_categorical(x, shown):
    with pytest.warns(nb.PyINLAWarning, match=f"such as {shown}, so it is a factor with 12 levels"):
        model(x, ["x"])
    assert len(model(pd.Categorical(x), ["x"]).spec.fixed.labels) == 12


@pytest.mark.parametrize("x", [[str(2000 + k) for k in range(12)], [f"{5 * k}-{5 * k + 4}" for k in range(12)]])
def test_codes_and_age_bands_are_factors(x):
    assert len(model(x, ["x"]).spec.fixed.labels) == 12


def test_labels_that_differ_only_in_blanks_are_warned_about():
    with pytest.warns(nb.PyINLAWarning, match=r"\['oak', 'oak '\], which differ only in blanks"):
        model(["oak", "ash", "oak "] * 4, random=[{"id": "x"}])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y,x\n7,1\n,2\n<5,3", "'<5' in row 2: give numbers"),
        ("y;x\n7;1", "no column 'y', but has 'y;x'. Read the file with its own separator"),
        ("x, y\n7, 1", "no column 'y', but has ' y'.*strip blanks"),
    ],
)
def test_the_cause_is_named(text, message):
    with pytest.raises(nb.PyINLAError, match=message):
        nb.Model({"response": "y"}, data=pd.read_csv(StringIO(text)))
