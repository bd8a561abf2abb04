"""Data as people hold it, and what the spec keeps of it."""

import copy
import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.spec.encoding import MISSING, NEW
from pymc_nbinla.spec.parse import parse
from pymc_nbinla.spec.table import Table
from tests.spec.calls import call, frame, matrix, whole_design
from tests.terms.dense import ISLANDS

FIXED = ["x*g", "flag"]
RANDOM = [{"id": "site", "model": "iid", "weights": "x"}, {"id": "t", "model": "ar1", "replicate": "h"}]
DATA = frame(y=[2, None, 3, 1, 4, 7], flag=[True, False] * 3, site=[10, 2, None, 2, 10, 2])
LISTS = DATA.astype(object).where(DATA.notna(), None).to_dict("list")
HOLDERS = {
    "nullable": DATA.convert_dtypes(),
    "arrow": DATA.convert_dtypes(dtype_backend="pyarrow"),
    "object": DATA.astype(object),
    "categorical": DATA.astype(dict.fromkeys(["g", "h", "site", "t"], "category")),
    "repeated index": DATA.set_axis(list("aabbcc")),
    "big-endian": DATA.astype({"y": ">f8", "x": ">f8", "site": ">f4", "t": ">i4"}),
    "multi-index": DATA.set_index(["g", "h"], drop=False),
    "lists": LISTS,
    "arrays": {name: column.to_numpy() for name, column in DATA.items()},
    "series": dict(DATA.items()) | {"x": DATA["x"][::-1]},
    "polars": pl.DataFrame(LISTS),
    "polars categorical": pl.DataFrame(LISTS).cast({"g": pl.Categorical, "h": pl.Enum(["u", "v"])}),
    "arrow table": pl.DataFrame(LISTS).to_arrow(),
}


@pytest.mark.parametrize("data", HOLDERS.values(), ids=HOLDERS)
def test_every_holder_gives_the_same_spec(data):
    spec, expected = call(FIXED, RANDOM, data, E="e"), call(FIXED, RANDOM, DATA, E="e")
    assert spec.fixed.labels == expected.fixed.labels
    assert_array_equal(whole_design(spec), whole_design(expected))
    assert_array_equal(spec.counts, expected.counts)
    pd.testing.assert_index_equal(spec.terms[0].listings[0].ids, pd.Index([2, 10]))
    assert spec.columns == ("y", "e", "x", "g", "flag", "site", "t", "h")


def test_polars_enums_dates_and_arguments():
    days = pd.date_range("2024-01-01", periods=6, freq="W")
    data = pl.DataFrame(LISTS | {"day": list(days.date)}).cast({"g": pl.Enum(["c", "b", "a"])})
    spec = call(["g"], [{"id": "day", "model": "ar1"}], data, offset=data["x"])
    assert spec.fixed.labels[1:] == ("g_b", "g_a")
    assert list(spec.terms[0].listings[0].ids) == list(days)
    assert_array_equal(spec.offset, DATA["x"])


def test_fault_13_shuffled_rows_and_a_series_with_its_own_order():
    order = [3, 0, 5, 1, 4, 2]
    spec, shuffled = call(FIXED, RANDOM, DATA, E="e"), call(FIXED, RANDOM, DATA.iloc[order], E=DATA["e"])
    assert list(shuffled.rows) == order
    assert_array_equal(whole_design(shuffled), whole_design(spec)[order])
    assert_array_equal(shuffled.likelihood.log_exposure, spec.likelihood.log_exposure[order])


@pytest.mark.parametrize("data", [DATA.set_axis(range(1, 7)), DATA.set_axis([0, 0, 1, 2, 3, 4]), LISTS])
def test_fault_13_a_series_that_cannot_be_aligned_is_refused(data):
    with pytest.raises(PyINLAError, match=r"E has 6 values indexed.*to_numpy"):
        call(data=data, E=DATA["e"][::-1])


def test_fault_32_later_edits_do_not_reach_the_spec():
    data = {name: np.array(column) for name, column in frame(y=np.arange(6.0)).items()}
    data["h"], values, square = np.array([1, 1, 1, 2, 2, 2]), np.arange(1, 7), np.eye(6)
    random = [{"id": "t", "model": "generic0", "Cmatrix": square, "values": values, "group": "h", "weights": data["e"]}]
    spec = call(["x"], random, data, offset=data["x"], weights=data["e"], E="e")
    before = pickle.dumps(spec)
    for array in (data["y"], data["x"], data["e"], data["t"], data["h"], values, square):
        array *= 2
    assert pickle.dumps(spec) == before
    with pytest.raises(dataclasses.FrozenInstanceError):
        spec.offset = None


def test_the_arguments_are_left_as_they_were():
    model = {"response": "y", "fixed": FIXED, "random": RANDOM}
    control = {"family": {"hyper": [{"initial": 1}]}}
    data, originals = DATA.copy(), copy.deepcopy((model, control))
    parse(model, data=data, control=control, weights="e")
    assert (model, control) == originals
    pd.testing.assert_frame_equal(data, DATA)


@pytest.mark.parametrize("model", ["besagproper", "bym2"])
def test_a_used_spec_pickles(model):
    spec = call([], [{"id": "t", "model": model, "graph": ISLANDS, "replicate": "h"}])
    expected = spec.terms[0].field.log_det([0.1, 0.2])
    assert pickle.loads(pickle.dumps(spec)).terms[0].field.log_det([0.1, 0.2]) == expected


def test_fault_32_the_encoding_gives_the_same_rows_for_new_data():
    spec = call(FIXED, RANDOM, DATA)
    for rows in ([5, 2], [0, 1, 2, 3, 4]):
        table = Table(DATA.iloc[rows].convert_dtypes())
        parts = [matrix(*spec.encoding.fixed.design(table))]
        parts += [own.design(table).toarray() for (own,) in spec.encoding.terms]
        assert_array_equal(np.hstack(parts), whole_design(spec)[rows])


def test_the_encoding_marks_what_it_has_not_seen():
    encoding = call(["g"], RANDOM, DATA, E=np.ones(6)).encoding
    table = Table({"site": [10, 99, None], "x": [1, 2, 3], "g": list("abz")})
    at = encoding.terms[0][0].locate(table)
    assert_array_equal([at.level, at.weight], [[1, NEW, MISSING], [1, 2, 0]])
    with pytest.raises(PyINLAError, match="column 'g' has z in row 2"):
        encoding.fixed.design(table)
    with pytest.raises(PyINLAError, match="E was passed beside the fitted data"):
        encoding.family.likelihood(table, encoding.arguments, np.zeros(3))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "data is None"),
        ("counts.csv", "a pandas or Polars DataFrame"),
        (pl.LazyFrame(LISTS), "collect"),
        (DATA[:0], "no rows"),
        (DATA[["y", "x", "x"]], "more than one column 'x'"),
        ({"y": [1, 2], "x": [1]}, "column 'x' has 1 values"),
        ({"y": ["1", "2"], "x": [1, 2]}, "give numbers"),
        ({"x": [1]}, r"model\['response'\]: column: 'y' is not known"),
    ],
)
def test_refused(data, message):
    with pytest.raises(PyINLAError, match=message):
        parse({"response": "y", "fixed": ["x"]}, data=data)


def test_parsing_imports_no_heavy_package():
    code = "import sys, pymc_nbinla.spec.parse; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pymc", "pytensor", "xarray", "scipy.stats", "narwhals"} & set(loaded)
