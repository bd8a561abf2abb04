"""Files and arguments that cannot be used, and writes that fail."""

import enum

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr

import pymc_nbinla as nb
from tests.saving.calls import CALLS, DAYS, FRAME, K, call


@pytest.fixture(scope="module")
def fitted():
    model = nb.Model(**CALLS["iid"])
    return model, model.laplace(20, random_seed=1, pointwise=False)


@pytest.fixture
def path(tmp_path, fitted):
    nb.save(tmp_path / "fit.nc", *fitted)
    return tmp_path / "fit.nc"


@pytest.mark.parametrize("kept", [0, 7, 5000, -1])
def test_a_truncated_file_is_damaged(path, kept):
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(nb.PyINLAError, match=r"fit\.nc' is damaged"):
        nb.load(path)


@pytest.mark.parametrize("part", ["draws", "column", "call"])
def test_one_changed_bit_is_noticed(path, fitted, part):
    known = {"draws": fitted[1]["posterior/k_prec"].values.tobytes(), "column": FRAME["x"].values.tobytes()}
    content = bytearray(path.read_bytes())
    content[content.index(known.get(part, b"nbinomial")) + 1] ^= 1
    path.write_bytes(content)
    with pytest.raises(nb.PyINLAError, match="is damaged"):
        nb.load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    with h5py.File(path, "a") as file:
        file["pymc_nbinla"].attrs.modify("format_version", 2)
    with pytest.raises(nb.PyINLAError, match=r"format version 2.*upgrade"):
        nb.load(path)


def test_draws_that_are_not_the_models_are_refused_on_loading(path):
    with h5py.File(path, "a") as file:
        file["posterior/k_level"][0] = 9
    with pytest.raises(nb.PyINLAError, match=r"is damaged.*'k_level' has 4 labels \[9, 2"):
        nb.load(path)


def test_other_files_are_named_for_what_they_are(tmp_path, fitted):
    fitted[1].to_netcdf(tmp_path / "plain.nc")
    FRAME.to_csv(tmp_path / "data.csv")
    faults = {"plain.nc": "holds no model", "data.csv": "not written by nb.save", "absent.nc": "does not exist"}
    for name, message in faults.items():
        with pytest.raises(nb.PyINLAError, match=message):
            nb.load(tmp_path / name)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (CALLS["ar1"], "no 'k_rho'"),
        (call([{"id": "k"}], ["e"]), "'coef' has 2 labels"),
        (call([{"id": "k"}], data=FRAME.assign(y=FRAME["y"] + 1)), "counts of 'y'"),
    ],
)
def test_another_models_fit_is_not_saved(tmp_path, fitted, other, message):
    with pytest.raises(nb.PyINLAError, match=message):
        nb.save(tmp_path / "fit.nc", nb.Model(**other), fitted[1])


def test_misplaced_arguments_are_named(tmp_path, fitted):
    model, idata = fitted
    faults = {
        "path is": (model, idata, tmp_path / "a.nc"),
        "model is": (tmp_path / "a.nc", idata),
        "idata is None": (tmp_path / "a.nc", model),
        "No such file": (tmp_path / "absent" / "a.nc", model, idata),
    }
    for message, arguments in faults.items():
        with pytest.raises(nb.PyINLAError, match=message):
            nb.save(*arguments)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (pd.Categorical.from_codes(K, list(enum.Enum("Site", "a b c d"))), r"data\['k'\] cannot be saved.*Site\.a"),
        (DAYS.tz_localize("dateutil/Europe/London")[K], r"data\['k'\] cannot be saved.*tz_convert"),
    ],
)
def test_values_with_no_plain_form_are_refused_by_column(tmp_path, labels, message):
    result = nb.pyinla(**call([{"id": "k"}], data=FRAME.assign(k=labels)), draws=5)
    with pytest.raises(nb.PyINLAError, match=message):
        nb.save(tmp_path / "fit.nc", result)


def test_a_polars_expression_is_not_mistaken_for_values():
    with pytest.raises(nb.PyINLAError, match="E is"):
        nb.Model(**call(E=pl.col("e")))


def test_a_write_that_fails_midway_leaves_the_old_file_and_nothing_else(path, fitted):
    before, (model, idata) = path.read_bytes(), fitted
    spoilt = idata.copy()
    spoilt["notes"] = xr.Dataset({"note": ("n", np.array([{}, 1], object))})
    with pytest.raises(nb.PyINLAError, match="netCDF cannot"):
        nb.save(path, model, spoilt)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
