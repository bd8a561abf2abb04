"""The table is the same wherever the fits run, and whichever process dies."""

import os

import pandas as pd
import pytest
from distributed import Client, LocalCluster
from joblib.externals.loky import get_reusable_executor

import pymc_nbinla as nb
from pymc_nbinla.many import workers
from tests.many.counts import COUNTS, DESIGN, MODEL

CALL = {"model": MODEL, "data": DESIGN, "responses": COUNTS.assign(zeros=0), "E": "e"}


@pytest.fixture(scope="module")
def expected():
    return nb.fit_many(**CALL, cores=1)


def test_a_small_job_starts_no_process(monkeypatch):
    monkeypatch.delattr(workers.joblib, "Parallel")
    assert len(nb.fit_many(MODEL, data=DESIGN, responses=COUNTS.iloc[:, :3], cores=8)) == 9


def test_processes_give_the_same_table_and_outlive_a_fit_that_kills_one(monkeypatch, expected):
    class Fatal(workers.Fitter):
        def __call__(self, task):
            return os._exit(1) if task.name == "zeros" else super().__call__(task)

        def __reduce__(self):
            return type(self), (self.template, self.random)

    monkeypatch.setattr(workers, "WORTH_PROCESSES", 0.0)
    monkeypatch.setattr("pymc_nbinla.many.fitting.Fitter", Fatal)
    table = nb.fit_many(**CALL | {"responses": CALL["responses"].iloc[:, -5:]}, cores=2)
    get_reusable_executor().shutdown()
    pd.testing.assert_frame_equal(table[:-1], expected[-13:-1].reset_index(drop=True), check_exact=True)
    assert "died" in table["message"].iloc[-1]


def test_a_cluster_gives_the_same_table_though_a_worker_is_killed_midway(monkeypatch, tmp_path, expected):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        victim, run, killed = cluster.workers[0].process.process, workers._on_dask, []

        def killing(*arguments):
            for outcomes in run(*arguments):
                if not killed:
                    killed.append(sum(map(len, client.processing().values())))
                    victim.kill()
                yield outcomes

        monkeypatch.setattr(workers, "_on_dask", killing)
        table = nb.fit_many(**CALL, client=client)
        assert killed[0] > 0
        assert not victim.is_alive()
    pd.testing.assert_frame_equal(table, expected, check_exact=True)
