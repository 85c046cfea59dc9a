"""Distributed prediction with Dask."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Protocol, runtime_checkable
from uuid import uuid4

import numpy as np
import pandas as pd
lazy from distributed import Client, Future

from vicinal._core.optional_dependencies import import_optional
from vicinal.calibration.prediction import InvalidPolicy, predict_table
from vicinal.exceptions import InvalidDataError
from vicinal.model.state import CalibrationState
lazy from vicinal.calibration.worker_plugin import CalibrationWorkerPlugin, call_with_calibration

_CONNECT_TIMEOUT_SECONDS = 10
# How long a cluster may have no worker, at the start or during a run.
_WORKER_TIMEOUT_SECONDS = 60
_POLL_INTERVAL_SECONDS = 1
_PENDING_ITEMS_PER_THREAD = 2


@runtime_checkable
class DaskCollection(Protocol):
    def __dask_graph__(self) -> object: ...


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """Yield a `distributed.Client` of the scheduler at this address, once it has a worker."""
    import_optional("distributed", "dask", "Predicting on a cluster")
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except OSError as error:
        raise OSError(f"No Dask scheduler answers at {address}.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise OSError(f"The Dask scheduler at {address} has no workers.") from error
        yield client


def map_in_order[Model, Item, Result](
    work: Callable[[Model, Item], Result],
    calibration: Model,
    items: Iterable[Item],
    client: Client | None = None,
) -> Iterator[Result]:
    """Yield ``work(calibration, item)`` for each item in order, computed here or on a cluster.

    Parameters
    ----------
    work : function
        The workers must be able to import it.
    calibration : Calibration
        Each worker receives it once.
    items : iterable
        Files, blocks of spectra or image tiles. Only a few per worker are pending at a time, so
        memory does not grow with their number.
    client : distributed.Client, optional
        If a worker dies, another repeats its items. If the cluster has no worker for 60 seconds,
        a `TimeoutError` is raised.
    """
    if client is None:
        yield from (work(calibration, item) for item in items)
        return
    plugin_name = f"vicinal-{uuid4().hex}"
    client.register_plugin(CalibrationWorkerPlugin(calibration), name=plugin_name)
    max_pending = _PENDING_ITEMS_PER_THREAD * max(1, sum(client.nthreads().values()))
    pending: deque[Future] = deque()
    try:
        for item in items:
            pending.append(
                client.submit(call_with_calibration, work, plugin_name, item, pure=False)
            )
            if len(pending) > max_pending:
                yield _wait_for_result(client, pending.popleft())
        while pending:
            yield _wait_for_result(client, pending.popleft())
    finally:
        # Cleaning up must not hide the error that ended the run, such as a lost scheduler.
        with suppress(OSError, RuntimeError, KeyError):
            client.cancel(list(pending))
            client.unregister_worker_plugin(plugin_name)


def _wait_for_result(client: Client, future: Future) -> Any:
    """Dask would wait forever for a new worker after the last one has died."""
    deadline = time.monotonic() + _WORKER_TIMEOUT_SECONDS
    while not future.done():
        with suppress(TimeoutError):
            return future.result(timeout=_POLL_INTERVAL_SECONDS)
        if client.nthreads():
            deadline = time.monotonic() + _WORKER_TIMEOUT_SECONDS
        elif time.monotonic() > deadline:
            raise TimeoutError(
                f"The Dask cluster has had no workers for {_WORKER_TIMEOUT_SECONDS:g} seconds. "
                "Start a worker, and run again."
            )
    return future.result()


class _OpaquePredictor:
    """Hides the state from Dask, which would traverse a dataclass and hash its fields."""

    def __init__(self, predict: Callable[[Any], pd.DataFrame]) -> None:
        self.predict = predict


def _predict_partition(
    predictor: _OpaquePredictor, partition: Any, first_row: float | None
) -> pd.DataFrame:
    """``first_row`` is None for a DataFrame, and NaN for an array with unknown chunk sizes."""
    if first_row is not None and not np.isnan(first_row):
        index = pd.RangeIndex(int(first_row), int(first_row) + len(partition))
        partition = pd.DataFrame(partition, index, copy=False)
    return predictor.predict(partition)


def predict_lazily(
    state: CalibrationState, spectra: Any, *, resample: bool, invalid: InvalidPolicy
) -> Any:
    """Return a Dask DataFrame with one partition for each block of rows of a Dask collection."""
    dask = import_optional("dask", "dask", "Predicting a Dask collection")
    dask_dataframe = import_optional("dask.dataframe", "dask", "Predicting a Dask collection")
    if isinstance(spectra, dask_dataframe.DataFrame):
        empty_input = spectra.dtypes.to_frame().T.iloc[:0]
        partitions = spectra.to_delayed()
        first_rows = [None] * len(partitions)
    elif spectra.ndim == 2:
        empty_input = np.empty((0, spectra.shape[1]))
        spectra = spectra.rechunk({1: -1})
        partitions = spectra.to_delayed().ravel()
        first_rows = np.cumsum([0, *spectra.chunks[0][:-1]]).tolist()
    else:
        raise InvalidDataError(
            f"The Dask array has shape {spectra.shape}; give (samples, wavelengths)."
        )
    predict = partial(predict_table, state, resample=resample, invalid=invalid)
    empty_table = predict(empty_input)  # which also refuses another axis at once
    # One key in the graph, so that each worker fetches the library once.
    predictor = dask.delayed(_OpaquePredictor(predict), name=f"calibration-{uuid4().hex}")
    tables = [
        dask.delayed(_predict_partition)(predictor, partition, first_row)
        for partition, first_row in zip(partitions, first_rows, strict=True)
    ]
    return dask_dataframe.from_delayed(tables, meta=empty_table, verify_meta=False)
