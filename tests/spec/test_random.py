"""How latent terms reach the rows and the results, and their hyperparameters."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pymc_nbinla.errors import FitError, PyINLAError
from pymc_nbinla.priors.registry import make_prior
from tests.spec.calls import call, frame
from tests.terms.dense import ISLANDS

IID, PAIRS = {"id": "g", "model": "iid"}, {"id": "t", "model": "iid2d", "n": 12}
BESAG = {"id": "t", "model": "besag", "graph": ISLANDS}
PC = {"prior": "pc.prec", "param": [2, 0.1]}


def test_weights_and_missing_ids():
    data = frame(g=["a", None, "b", "a", "b", "b"], x=[2, np.nan, 3, 0, 1, -1])
    (term,) = call([], [IID | {"weights": "x"}], data).terms
    assert_array_equal(term.design.toarray().T, [[2, 0, 0, 0, 0, 0], [0, 0, 3, 0, 1, -1]])


def test_a_copy_joins_its_source():
    copy = {"id": "s", "copy": "t", "weights": "x", "hyper": {"beta": {"initial": 2, "fixed": True}}}
    (term,) = call([], [copy, PAIRS], frame(s=np.arange(7, 13))).terms
    assert_array_equal(term.design.toarray(), np.hstack([np.eye(6), np.diag(2 * frame()["x"])]))
    assert [(v.name, *v.coords) for v in term.variables] == [("t", "t_level"), ("s", "s_level")]
    assert_array_equal([listing.matrix.toarray() for listing in term.listings], [np.eye(12), 2 * np.eye(12)])


def test_a_copy_has_its_own_replicate_column():
    entries = [IID | {"replicate": "h"}, {"id": "s", "copy": "g", "replicate": "r"}]
    (term,) = call([], entries, frame(s="a", r="v")).terms
    assert_array_equal(term.design.toarray(), np.eye(6) + np.eye(6)[3])


def test_bym_lists_total_and_then_spatial_in_each_replicate():
    (term,) = call([], [BESAG | {"model": "bym2", "replicate": "h"}]).terms
    x = np.arange(24)
    assert [variable.name for variable in term.variables] == ["t", "t_spatial"]
    assert_array_equal(term.variables[1].matrix @ x, np.r_[6:12, 18:24])
    assert_array_equal(term.listings[0].matrix @ x, x)
    assert_array_equal(term.design @ x, [0, 1, 2, 15, 16, 17])
    assert list(term.listings[0].ids) == [1, 2, 3, 4, 5, 6] * 4


def test_z_reports_the_effect_and_its_coefficients():
    basis = np.arange(6.0).reshape(3, 2)
    (term,) = call([], [{"id": "t", "model": "z", "Z": basis}], frame(t=[3, 2, 1] * 2)).terms
    assert_array_equal(term.design.toarray(), basis[[2, 1, 0] * 2])
    assert [(v.name, *v.coords) for v in term.variables] == [("t", "t_level"), ("t_coef", "t_column")]
    assert_array_equal(term.listings[0].matrix.toarray(), np.vstack([basis, np.eye(2)]))


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"model": "ar", "order": 1}, {"t_prec": "Precision for t", "t_pacf1": "PACF1 for t"}),
        ({"model": "ar1"}, {"t_prec": "Precision for t", "t_rho": "Rho for t"}),
        ({"model": "iid", "group": "h"}, {"t_prec": "Precision for t", "t_group_rho": "GroupRho for t"}),
        (BESAG | {"model": "besagproper"}, {"t_prec": "Precision for t", "t_diag": "Diagonal for t"}),
        (BESAG | {"model": "bym2"}, {"t_prec": "Precision for t", "t_phi": "Phi for t"}),
        (
            BESAG | {"model": "bym"},
            {"t_prec": "Precision for t (iid component)", "t_prec_spatial": "Precision for t (spatial component)"},
        ),
        (
            PAIRS,
            {f"t_prec{k}": f"Precision for t (component {k})" for k in (1, 2)} | {"t_rho": "Rho1:2 for t"},
        ),
    ],
)
def test_names_and_labels(entry, expected):
    spec = call(["0"], [{"id": "t"} | entry])
    assert {hyper.name: hyper.label for hyper in spec.terms[0].hypers} == expected


@pytest.mark.parametrize("hyper", [{"prec": PC}, {"theta": PC}, {"log precision": PC}, [PC], [PC | {"id": "PREC"}]])
def test_ways_to_address_a_hyperparameter(hyper):
    prior = call([], [IID | {"hyper": hyper}]).hypers[1].prior
    assert prior.log_density(1.0) == make_prior("pc.prec", [2, 0.1], "").log_density(1.0)


@pytest.mark.parametrize(
    ("given", "name", "param"),
    [
        ({}, "loggamma", [1, 5e-4]),
        ({"prior": "log.gamma"}, "loggamma", [1, 5e-4]),
        ({"prior": "pcprec"}, "pc.prec", None),
    ],
)
def test_default_parameters_stay_with_the_default_prior(given, name, param):
    prior = call([], [BESAG | {"model": "besagproper", "hyper": {"prec": given}}]).hypers[1].prior
    assert prior.log_density(1.0) == make_prior(name, param, "").log_density(1.0)


def test_separate_priors_replace_the_wishart():
    hyper = {"prec1": PC, "prec2": PC, "cor": {"fixed": True, "initial": 0}}
    assert list(call([], [PAIRS | {"hyper": hyper}]).free) == [0, 1, 2]


def test_fault_25_any_column_name_gives_a_distinct_variable():
    ids = ["size", "draw", "a/b", "a_b", "a_b_prec", "eta"]
    data = frame(**dict.fromkeys(ids, frame()["g"]), **{"cases/100k": 1})
    spec = call([], [{"id": name, "model": "iid"} for name in ids], data, "cases/100k")
    variables = [variable for term in spec.terms for variable in term.variables]
    assert [spec.response, *(v.name for v in variables)] == [
        "cases_100k",
        "size_",
        "draw_",
        "a_b",
        "a_b_",
        ids[4],
        "eta_",
    ]
    names = [h.name for h in spec.hypers] + [name for v in variables for name in (v.name, *v.coords)]
    assert len(set(names)) == len(names)
    assert "/" not in "".join(names)
    assert [term.listings[0].label for term in spec.terms] == ids


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (["g"], "a dict such as"),
        ([{"model": "iid"}], "has no 'id'"),
        ([IID | {"id": "site"}], "'site' is not known"),
        ([IID, IID], "2 terms with id 'g'"),
        ([IID | {"weights": [1, 1, np.nan, 1, 1, 1]}], "nan in row 2"),
        ([IID | {"hyper": {"rho": {}}}], "'rho' is not known"),
        ([IID | {"hyper": {"prec": {"prior": "wishart2d"}}}], "joint prior"),
        ([{"id": "t", "model": "ar1", "hyper": [PC]}], "has no 'id'"),
        ([PAIRS | {"hyper": {"prec1": PC}}], r"'prec2'\] has no prior"),
        ([PAIRS | {"hyper": {"cor": {"fixed": True}}}], "fixed together"),
        ([IID, {"id": "h", "copy": "k"}], "'k' is not known"),
        ([IID, {"id": "h", "copy": "g"}], "column 'h' has u in row 0"),
        ([IID, {"id": "h", "copy": "g", "constr": True}], "'constr' is not known"),
        ([IID, {"id": "h", "copy": "g", "hyper": {"beta": {"fixed": False}}}], "can only be fixed"),
        ([IID | {"replicate": "t"}, {"id": "h", "copy": "g"}], "must have 'replicate'"),
    ],
)
def test_refused(entries, message):
    with pytest.raises(PyINLAError, match=message):
        call([], entries)


def test_fault_10_only_zeros_under_a_flat_prior_are_refused():
    with pytest.raises(FitError, match=r"improper.*\(Intercept\).*prec\.intercept"):
        call(data=frame(y=0))
    assert call(data=frame(y=0), control={"fixed": {"prec.intercept": 1}}).fixed.precision[0] == 1
    data = frame(y=[4, 6, 5, 0, 0, 0])
    assert call(["h"], data=data).fixed.labels[1] == "h_v"
    with pytest.raises(FitError, match="'h_v' has a flat prior and no positive count"):
        call(["h"], data=data, control={"fixed": {"prec": 0}})


def test_a_flat_island_needs_a_positive_count():
    data = frame(y=[1, 1, 1, 1, 1, 0])
    with pytest.raises(FitError, match=r"area 6 of 't'.*scale\.model"):
        call([], [BESAG], data)
    assert call([], [BESAG | {"scale.model": True}], data).terms[0].field.flat.shape[0] == 0


def test_flat_directions_that_the_data_cannot_separate():
    with pytest.raises(FitError, match=r"cannot separate.*Intercept.*'t'"):
        call([], [{"id": "t", "model": "rw1", "constr": False}])
    trends = [{"id": "t", "model": "rw2"}, {"id": "e", "model": "rw2"}]
    with pytest.raises(FitError, match=r"cannot separate.*'t'.*'e'.*diagonal"):
        call([], trends)
    assert len(call([], [trends[0], trends[1] | {"diagonal": 1e-4}]).terms) == 2


def test_a_flat_intercept_under_logoffset_is_refused():
    with pytest.raises(FitError, match="link_covariates is 0"):
        call(link_covariates="e", control={"family": {"link": "logoffset"}, "fixed": {"prec.intercept": 0}})
