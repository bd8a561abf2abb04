"""What is saved comes back: the same model, the same data in the same types, and the same draws."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pymc_nbinla as nb
from pymc_nbinla.saving.packing import pack, unpack
from pymc_nbinla.spec.call import recall
from pymc_nbinla.terms.registry import MODELS
from tests.saving.calls import CALLS, FRAME, LABELS, ROWS, K, call

pytestmark = pytest.mark.filterwarnings("ignore:Verdict")


def round_trip(folder, arguments):
    model = nb.Model(**arguments)
    idata = model.laplace(20, random_seed=1, pointwise=False)
    nb.save(folder / "fit.nc", model, idata)
    again, loaded = nb.load(folder / "fit.nc")
    xr.testing.assert_identical(loaded, idata)
    xr.testing.assert_identical(again.laplace(20, random_seed=1, pointwise=False), idata)
    assert pickle.loads(pickle.dumps(model)).spec.fixed.labels == again.spec.fixed.labels
    return again


def in_new_interpreter(code, folder):
    code = f"import pickle, pymc_nbinla as nb\n{code}"
    return json.loads(subprocess.run([sys.executable, "-c", code], cwd=folder, check=True, stdout=-1).stdout)


def test_the_calls_cover_every_latent_model():
    assert MODELS.keys() <= CALLS.keys()


@pytest.mark.parametrize("name", CALLS)
def test_a_loaded_model_refits_to_the_same_draws(tmp_path, name):
    assert repr(round_trip(tmp_path, CALLS[name])) == repr(nb.Model(**CALLS[name]))


def test_columns_keep_their_types(tmp_path):
    frame = FRAME.assign(**{name: pd.Series(values[K], dtype=values.dtype) for name, values in LABELS.items()})
    frame = frame.astype({"x": "float32", "y": "Int16", "k": "int8"}).assign(flag=K > 1)
    held = [{"id": name, "hyper": {"prec": {"fixed": True}}} for name in LABELS]
    data = recall(round_trip(tmp_path, call(held, ["x", "k", "flag"], frame)).spec)["data"]
    pd.testing.assert_frame_equal(data, frame[["y", "x", "k", "flag", *LABELS]], check_exact=True)


@pytest.mark.parametrize("name", ROWS)
def test_row_labels_are_kept(tmp_path, name):
    frame = FRAME.set_axis(ROWS[name])
    rows = round_trip(tmp_path, call(data=frame, E=frame["e"])).spec.rows
    assert (type(rows), rows.dtype, rows.names) == (type(frame.index), frame.index.dtype, frame.index.names)
    assert rows.equals(frame.index)


@pytest.mark.parametrize(
    "value",
    [
        {"dict": {"array": [1, None, float("inf"), (2, "a"), b"\x00"]}},
        [pd.Period("2020Q1"), pd.Interval(0, 1), pd.Timedelta(1, "h"), pd.Timestamp("2020-01-01", tz="Asia/Tokyo")],
        ["\x00", "\ud800", 2**70, range(1, 9, 2)],
    ],
)
def test_plain_values_survive_strict_json(value):
    arrays = {}
    assert unpack(json.loads(json.dumps(pack(value, "value", arrays), allow_nan=False)), arrays) == value


@pytest.mark.parametrize("names", [("cases/100k", "size", "draw"), (" é ", "a:b", "."), ("posterior", "row", "..")])
def test_fault_25_any_column_name_saves_and_loads_whole(tmp_path, names):
    frame = FRAME.rename(columns=dict(zip("ykg", names, strict=True)))
    model = nb.Model({"response": names[0], "random": [{"id": name} for name in names[1:]]}, data=frame)
    idata = model.laplace(20, random_seed=1)
    idata.to_netcdf(tmp_path / "plain.nc")
    nb.save(tmp_path / "fit.nc", model, idata)
    xr.testing.assert_identical(az.from_netcdf(tmp_path / "plain.nc"), idata)
    again, loaded = nb.load(tmp_path / "fit.nc")
    xr.testing.assert_identical(loaded, idata)
    assert again.spec.columns == names


def test_a_result_saves_alone_and_arviz_opens_the_file(tmp_path):
    result = nb.pyinla(**CALLS["iid"], draws=50)
    nb.save(str(tmp_path / "fit.nc"), result)
    with az.from_netcdf(tmp_path / "fit.nc") as opened:
        pd.testing.assert_frame_equal(az.summary(opened, kind="stats"), az.summary(result.idata, kind="stats"))
    assert "pymc_nbinla" not in result.idata


def test_a_loaded_fit_can_be_thinned_and_saved_over_its_own_file(tmp_path):
    nb.save(tmp_path / "fit.nc", nb.pyinla(**CALLS["iid"], draws=50))
    model, idata = nb.load(tmp_path / "fit.nc")
    thinned = idata.isel(draw=slice(0, None, 5), missing_dims="ignore")
    nb.save(tmp_path / "fit.nc", model, thinned)
    xr.testing.assert_identical(nb.load(tmp_path / "fit.nc")[1], thinned)


def test_fault_32_later_edits_reach_neither_the_model_nor_its_file(tmp_path):
    graph = tmp_path / "areas.graph"
    graph.write_text("4\n1 1 2\n2 2 1 3\n3 2 2 4\n4 1 3\n")
    data = {name: column.to_numpy(copy=True) for name, column in FRAME.items()}
    matrix, exposure, param = data["x"][:, None] ** [2, 3], data["e"].copy(), [1, 0.01]
    term = {"id": "k", "model": "besag", "graph": graph, "hyper": {"prec": {"prior": "pc.prec", "param": param}}}
    model = nb.Model(**call([term], ["x", ("z", matrix)], data, E=exposure, weights="g"))
    idata = model.laplace(20, random_seed=1)
    for array in (*data.values(), matrix, exposure):
        array[:] = 1
    param[0], term["model"] = 9, "bym"
    graph.unlink()
    nb.save(tmp_path / "fit.nc", model, idata)
    xr.testing.assert_identical(nb.load(tmp_path / "fit.nc")[0].laplace(20, random_seed=1), idata)


def test_a_graph_that_can_be_read_only_once_is_saved(tmp_path):
    model = nb.Model(**call([{"id": "k", "model": "besag", "graph": zip([1, 2, 3], [2, 3, 4], strict=True)}]))
    nb.save(tmp_path / "fit.nc", model.fit(draws=5))
    assert (nb.load(tmp_path / "fit.nc")[0].spec.terms[0].field.parts[0] != model.spec.terms[0].field.parts[0]).nnz == 0


def test_the_snapshot_holds_no_second_copy_of_the_numbers():
    spec = nb.Model(**call(fixed=["x", "k", ("z", FRAME[["e", "g"]])])).spec
    assert all(isinstance(kept, np.dtype) for kept in spec.call.columns.values())
    assert np.shares_memory(spec.call.arguments["model"]["fixed"][2][1], spec.fixed.dense)


def test_fault_22_a_pickled_model_fits_in_a_new_interpreter(tmp_path):
    models = [nb.Model(**CALLS[name]) for name in ("bym2", "priors", "matrix", "nbinomial2", "polars")]
    expected = [model.fit().mlik.iloc[0, 0] for model in models]
    Path(tmp_path, "models").write_bytes(pickle.dumps(models))
    code = "print([float(m.fit().mlik.iloc[0, 0]) for m in pickle.load(open('models', 'rb'))])"
    assert in_new_interpreter(code, tmp_path) == expected


def test_a_new_process_loads_and_predicts_the_same(tmp_path):
    model, new = nb.Model(**CALLS["ar1"], E="e"), {"x": [0.0, 1.0], "k": [2, 6], "e": [1.0, 5.0]}
    idata = model.laplace(20, random_seed=1)
    nb.save(tmp_path / "fit.nc", model, idata)
    code = f"m, i = nb.load('fit.nc'); print(m.predict(i, {new}, random_seed=2)['predictions/y'].values.tolist())"
    assert (
        in_new_interpreter(code, tmp_path) == model.predict(idata, new, random_seed=2)["predictions/y"].values.tolist()
    )


def test_a_nuts_fit_keeps_its_statistics(tmp_path):
    result = nb.pyinla(**call(control=None), method="nuts", draws=50, tune=100, chains=2, random_seed=1)
    nb.save(tmp_path / "fit.nc", result)
    xr.testing.assert_identical(nb.load(tmp_path / "fit.nc")[1], result.idata)
