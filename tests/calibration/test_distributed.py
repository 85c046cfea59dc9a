"""Tests on a real cluster of worker processes, on the loopback interface."""

import os
import signal

import dask.array
import dask.dataframe
import distributed
import joblib
import numpy as np
import pandas as pd
import pytest

import vicinal.calibration.distributed
from vicinal import Calibration, calibrate
from vicinal.calibration import connect, map_in_order

CLUSTER_OPTIONS = {
    "threads_per_worker": 1,
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "silence_logs": 100,
}


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(n_workers=2, **CLUSTER_OPTIONS) as cluster,
        connect(cluster.scheduler_address) as connected_client,
    ):
        yield connected_client


@pytest.fixture(scope="module")
def calibration(library):
    return calibrate(library[:60], "protein", cv=2)


def assert_tables_equal(actual, expected):
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-9, check_index_type=False)


def test_dask_collections_give_the_local_results(client, calibration, batch):
    X = batch.X.to_numpy()
    lazy_table = calibration.predict(dask.array.from_array(X, chunks=(17, 25)))
    assert isinstance(lazy_table, dask.dataframe.DataFrame)
    assert_tables_equal(client.compute(lazy_table).result(), calibration.predict(X))
    table = pd.concat([batch.meta, batch.X.rename(columns=str)], axis=1)
    for frame in (table, table.reset_index(), table.reset_index(drop=True), batch.X):
        lazy_table = calibration.predict(dask.dataframe.from_pandas(frame, npartitions=3))
        assert_tables_equal(client.compute(lazy_table).result(), calibration.predict(frame))
    with pytest.raises(ValueError, match="expects 60"):
        calibration.predict(dask.array.ones((10, 7)))


def test_stream_gives_the_local_results(client, calibration, batch):
    stream = calibration.predict_stream([batch[:25], batch[25:]], client=client)
    assert_tables_equal(pd.concat(stream), calibration.predict(batch))
    assert stream.summary.drift == calibration.detect_drift(batch)


def test_each_worker_holds_one_calibration_and_few_items_are_pending(client, pls_calibration):
    consumed_items = []

    def iterate_items():
        for item in range(40):
            consumed_items.append(item)
            yield item

    def count_calls(calibration, item):
        call_count = vars(calibration).get("call_count", 0) + 1
        vars(calibration)["call_count"] = call_count
        return item, os.getpid(), call_count

    results = []
    for result in map_in_order(count_calls, pls_calibration, iterate_items(), client):
        results.append(result)
        assert len(consumed_items) - len(results) <= 5
    table = pd.DataFrame(results, columns=["item", "worker", "call_count"])
    assert table["item"].tolist() == list(range(40))
    assert not table.duplicated(["worker", "call_count"]).any()  # a second copy would count from 1


def test_folds_run_on_the_workers(client, library, pls_calibration):
    with (
        joblib.parallel_config("dask", client=client),
        distributed.get_task_stream(client) as tasks,
    ):
        calibration = calibrate(library, "protein", "pls")
    assert tasks.data
    assert_tables_equal(calibration.target().validation, pls_calibration.target().validation)


def test_killed_worker_changes_no_result(client, calibration, batch):
    blocks = [batch[rows] for rows in np.array_split(np.arange(60), 20)]
    worker_pid = next(iter(client.run(os.getpid).values()))
    tables = []
    for table in map_in_order(Calibration.predict, calibration, blocks, client):
        tables.append(table)
        if len(tables) == 3:
            os.kill(worker_pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    assert_tables_equal(pd.concat(tables), calibration.predict(batch))


def test_loss_of_the_last_worker_times_out(monkeypatch):
    monkeypatch.setattr(vicinal.calibration.distributed, "_WORKER_TIMEOUT_SECONDS", 1)
    options = CLUSTER_OPTIONS | {"processes": False, "protocol": "tcp"}
    with (
        distributed.LocalCluster(n_workers=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        results = map_in_order(max, 0, range(20), client)
        assert next(results) == 0
        cluster.scale(0)
        cluster.sync(cluster._correct_state)
        with pytest.raises(TimeoutError, match="no workers for 1 seconds"):
            list(results)
