import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import pymc_nbinla as nb
from pymc_nbinla.many import work
from tests.many.counts import COUNTS, DESIGN, MODEL, assert_as_alone

FEW = COUNTS.iloc[:, :3]
LONG = pd.concat([DESIGN.assign(y=column, gene=name) for name, column in FEW.items()], ignore_index=True)


@pytest.fixture
def calls(monkeypatch):
    """The names of the shared steps, each time that a fit repeats one."""
    seen = []
    for name in ("parse", "Latent"):
        step = getattr(work, name)
        monkeypatch.setattr(work, name, lambda *a, name=name, step=step, **k: seen.append(name) or step(*a, **k))
    return seen


def test_each_response_gets_the_fit_it_would_get_alone(calls):
    counts = FEW.astype("Int64").mask(np.eye(30, 3, dtype=bool))
    options = {"E": "e", "weights": np.arange(30) % 4, "quantiles": [0.1, 0.9]}
    options["model"] = MODEL | {"random": [{"id": "batch"}]}
    table = nb.fit_many(data=DESIGN, responses=counts, **options)
    assert " ".join(table) == "fit kind parameter mean sd 0.1quant 0.9quant mode mlik trusted message"
    assert calls == ["Latent"]
    for name, column in counts.items():
        assert_as_alone(table, name, DESIGN.assign(y=column), **options)


@pytest.mark.parametrize(
    "form",
    [
        {"data": DESIGN.join(FEW), "responses": FEW.columns},
        {"data": DESIGN, "responses": FEW[::-1]},
        {"data": DESIGN, "responses": FEW.to_numpy()},
        {"data": DESIGN, "responses": sparse.csr_matrix(FEW)},
        {"data": DESIGN, "responses": pl.from_pandas(FEW)},
        {"data": LONG, "by": "gene", "E": LONG["e"]},
        {"data": pl.from_pandas(LONG), "by": "gene"},
        {"data": LONG.to_dict("list"), "by": "gene"},
        {"data": {name: rows for name, rows in LONG.groupby("gene")}},  # noqa: C416 - dict() would read its `keys`
    ],
)
def test_every_form_gives_one_table_and_shares_the_work(form, calls):
    table = nb.fit_many(MODEL, **{"E": "e"} | form)
    assert calls == ["Latent"]
    expected = nb.fit_many(MODEL, data=DESIGN, responses=FEW, E="e")
    pd.testing.assert_frame_equal(table.drop(columns="fit"), expected.drop(columns="fit"), check_exact=True)
    assert list(table["fit"].unique()) in (list(FEW), [0, 1, 2])


def test_data_sets_that_differ_are_each_parsed():
    first = DESIGN.assign(y=FEW["gene 0"], batch=pd.Categorical(DESIGN["batch"]))
    sets = {
        "first": first,
        "shorter": first[:20],
        "moved": first.assign(x=first["x"] + 1),
        "reordered": first.assign(batch=first["batch"].cat.reorder_categories([4, 3, 2, 1, 0])),
    }
    model = {"response": "y", "fixed": ["x", "batch"]}
    table = nb.fit_many(model, data=sets)
    for label, data in sets.items():
        assert_as_alone(table, label, data, model)


def test_by_splits_the_arrays_beside_the_data():
    exposure = np.linspace(1, 9, len(LONG))
    table = nb.fit_many(MODEL, data=LONG, by="gene", E=exposure)
    assert_as_alone(table, "gene 2", LONG[60:], E=exposure[60:])


def test_random_adds_each_level():
    table = nb.fit_many(MODEL, data=DESIGN, responses=FEW, random=True).query("fit == 'gene 1' and kind == 'random'")
    alone = nb.pyinla(MODEL, data=DESIGN.assign(y=FEW["gene 1"])).summary_random["batch"]
    assert list(table["level"]) == list(alone["ID"])
    np.testing.assert_allclose(table["mean"], alone["mean"])


def test_a_failed_response_is_reported_and_loses_no_other():
    counts = FEW.assign(zeros=0, halves=0.5, absent=np.nan, text="a").iloc[:, ::-1]
    table = nb.fit_many(MODEL, data=DESIGN, responses=counts)
    failed = table[table["kind"] == "failed"].set_index("fit")
    causes = {"text": "give numbers", "absent": "missing", "halves": "0.5 in row 0", "zeros": "improper"}
    assert list(failed.index) == list(causes)
    assert all(cause in failed.loc[name, "message"] for name, cause in causes.items())
    assert not failed["trusted"].any()
    assert_as_alone(table, "gene 0", DESIGN.assign(y=FEW["gene 0"]))


def test_a_failed_data_set_is_reported_even_if_it_comes_first():
    good = DESIGN.assign(y=FEW["gene 0"])
    table = nb.fit_many(MODEL, data={"gaps": good.assign(x=np.nan), "empty": good[:0], "good": good})
    assert list(table.query("kind == 'failed'")["fit"]) == ["gaps", "empty"]
    assert_as_alone(table, "good", good)


def test_a_doubtful_fit_says_why_in_the_table_and_does_not_warn(recwarn):
    counts = pd.DataFrame({"rare": np.arange(30) == 0})
    table = nb.fit_many(MODEL, data=DESIGN, responses=counts, control={"inla": {"strategy": "gaussian"}})
    assert not table["trusted"].any()
    assert table["message"].str.contains("nuts|remove control").all()
    assert not recwarn


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "exactly one"),
        ({"responses": FEW, "by": "batch"}, "exactly one"),
        ({"responses": FEW.to_numpy().T}, "transposing"),
        ({"responses": ["x", "x"]}, "no label twice"),
        ({"responses": []}, "at least one"),
        ({"responses": "x"}, "a list of columns"),
        ({"responses": [[1, 2]]}, "An entry of responses"),
        ({"responses": ["ee"]}, "Did you mean 'e'"),
        ({"responses": FEW, "E": "area"}, "'area' is not known"),
        ({"responses": FEW, "n_jobs": 2}, "'n_jobs' is not known"),
        ({"responses": FEW, "cores": 0}, "cores is 0"),
        ({"responses": FEW, "client": "cluster"}, "distributed.Client"),
        ({"by": "batch"}, "none of the data sets.*'y' is not known"),
        ({"by": "x", "data": DESIGN.shift()}, "nan in row 0"),
        ({"data": {"a": LONG}, "E": LONG["e"]}, "its own rows"),
    ],
)
def test_a_fault_that_all_fits_share_is_raised(arguments, message):
    with pytest.raises(nb.PyINLAError, match=message):
        nb.fit_many(MODEL, **{"data": DESIGN} | arguments)


def test_the_progress_bar_counts_fits_and_failures(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    nb.fit_many(MODEL, data=DESIGN, responses=FEW.assign(zeros=0), progressbar=False)
    assert not capsys.readouterr().err
    nb.fit_many(MODEL, data=DESIGN, responses=FEW.assign(zeros=0))
    shown = capsys.readouterr().err
    assert "4/4" in shown
    assert "1 failed" in shown
