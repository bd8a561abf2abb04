"""Which levels an index gets, and where they lie."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pymc_nbinla.errors import PyINLAError
from tests.terms.dense import path, precision, spec_of, term_of, walk

CALENDARS = {
    "integers": pd.Index(np.arange(2001, 2007)),
    "days": pd.date_range("2024-02-26", periods=6),
    "weeks": pd.date_range("2024-01-07", periods=6, freq="W"),
    "month starts": pd.date_range("2023-12-01", periods=6, freq="MS"),
    "month ends": pd.date_range("2024-02-29", periods=6, freq="ME"),
    "quarters": pd.date_range("2023-03-31", periods=6, freq="QE"),
    "years": pd.date_range("2019-01-01", periods=6, freq="YS"),
    "hours over summer time": pd.date_range("2024-03-30 23:00", periods=6, freq="h", tz="Europe/Oslo"),
    "days over summer time": pd.date_range("2024-03-28", periods=6, tz="Europe/Oslo"),
    "periods": pd.period_range("2024-11", periods=6, freq="M"),
    "weekly periods": pd.period_range("2024-12-15", periods=6, freq="W"),
    "durations": pd.to_timedelta(np.arange(6) * 7, unit="D"),
}


def levels(term, dim="i_level"):
    return list(term.variables[0].coords[dim])


@pytest.mark.parametrize("times", CALENDARS.values(), ids=CALENDARS)
def test_gaps_are_time_steps(times):
    seen = [5, 0, 1, 3]
    term = term_of({"model": "ar1"}, times[seen])
    assert levels(term) == list(times)
    assert list(term.design.indices) == seen
    assert_allclose(precision(term_of({"model": "rw1"}, times[seen]).field, [0.0]), walk(np.array([0, 1, 3, 5]), 1))


@pytest.mark.parametrize("times", CALENDARS.values(), ids=CALENDARS)
def test_the_clock_continues_the_index(times):
    clock = spec_of({"model": "ar1"}, times[:4]).encoding.terms[0][0].level.axis.clock
    assert list(clock.times(6)) == list(times)
    assert list(clock.ticks(times[4:])) == [4, 5]


@pytest.mark.parametrize("dtype", [object, "date32[pyarrow]", "timestamp[ms][pyarrow]", "datetime64[s]"])
def test_dates_however_they_are_stored(dtype):
    months = CALENDARS["month starts"]
    term = term_of({"model": "ar1"}, pd.Series(months[[0, 1, 5]].date).astype(dtype))
    assert levels(term) == list(months)
    assert list(term.design.indices) == [0, 1, 5]


@pytest.mark.parametrize("model", ["ar1", "rw1"])
def test_ordered_groups_keep_a_group_without_rows(model):
    term = term_of({"model": "iid", "group": "g", "control.group": {"model": model}}, [1, 1, 1], g=[2001, 2002, 2004])
    assert levels(term, "i_group") == [2001, 2002, 2003, 2004]


def test_small_integer_types_do_not_overflow():
    assert levels(term_of({"model": "ar1"}, np.int8([-100, 100]))) == list(range(-100, 101))


def test_values_and_n_set_the_levels():
    assert levels(term_of({"model": "iid", "values": ["c", "a", "b"]}, ["a", "c"])) == ["c", "a", "b"]
    assert levels(term_of({"model": "ar1", "values": [0, 5, 10]}, [0, 10])) == [0, 5, 10]
    assert levels(term_of({"model": "iid", "n": 3}, [2])) == [1, 2, 3]


def test_values_settle_an_ambiguous_base():
    entry = {"model": "besag", "graph": path(4)}
    with pytest.raises(PyINLAError, match=r"ambiguous.*'values'"):
        term_of(entry, [1, 2])
    assert list(term_of(entry | {"values": range(4)}, [1, 2]).design.indices) == [1, 2]
    assert list(term_of(entry | {"values": list("wxyz")}, ["z", "w"]).design.indices) == [3, 0]


def test_a_labelled_graph_gives_its_labels():
    term = term_of({"model": "besag", "graph": {"n": ["s"], "s": ["n", "e"], "e": ["s"]}}, pd.Categorical(["e", "n"]))
    assert [levels(term)[k] for k in term.design.indices] == ["e", "n"]


def test_fault_13_declared_order_is_kept_and_10_follows_2():
    dose = pd.Categorical(["high", "low", "mid"], ["low", "mid", "high"], ordered=True)
    assert levels(term_of({"model": "rw1"}, dose)) == ["low", "mid", "high"]
    assert levels(term_of({"model": "rw1"}, np.random.default_rng(0).permutation(12) + 1)) == list(range(1, 13))


@pytest.mark.parametrize(
    ("entry", "ids", "message"),
    [
        ({"model": "iid", "values": [1, 2]}, [1, 3], "column 'i' has 3 in row 1"),
        ({"model": "iid", "values": [1, 1]}, [1], "each level once"),
        ({"model": "iid", "values": [[1], [2]]}, [1], "each level once"),
        ({"model": "iid", "values": "abc"}, ["a"], "a list of the levels"),
        ({"model": "iid"}, [1, "a"], "labels of one type"),
        ({"model": "iid"}, [[1], [2]], "numbers, text or dates"),
        ({"model": "iid"}, [np.nan], "missing in every row"),
        ({"model": "rw1"}, [1.0, np.inf], "finite index"),
        ({"model": "rw2"}, [0, 1, 1.00001, 2], r"1\.0 and 1\.00001 are too close.*group"),
        ({"model": "rw2"}, [1, 2], "at least 3"),
        ({"model": "ar1"}, [0, 10**12], "limit is 10,000,000"),
    ],
)
def test_refused(entry, ids, message):
    with pytest.raises(PyINLAError, match=message):
        term_of(entry, ids)
