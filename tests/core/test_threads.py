import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from vicinal._core.threads import (
    limit_blas_threads,
    limit_threads,
    resolve_thread_count,
    run_parallel_chunks,
)
from vicinal.exceptions import InvalidParameterError
from vicinal.validation.runner import run_folds


def get_blas_thread_counts():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.fixture
def initial_counts():
    if get_blas_thread_counts() <= {1}:
        pytest.skip("BLAS has one thread here anyway")
    return get_blas_thread_counts()


def get_limited_counts():
    with limit_blas_threads():
        return get_blas_thread_counts()


def test_any_thread_can_limit_blas_after_another_has(initial_counts):
    with ThreadPoolExecutor(1) as pool:
        assert get_limited_counts() == {1}
        assert pool.submit(get_limited_counts).result() == {1}
        assert get_limited_counts() == {1}
        assert get_blas_thread_counts() == initial_counts
        with threadpool_limits(1):  # the pool's thread is alive, and must have released its limit
            assert get_blas_thread_counts() == {1}


def test_blas_limit_lasts_until_the_last_thread_exits(initial_counts):
    worker_entered = threading.Event()
    main_exited = threading.Event()

    def get_counts_after_main_exits():
        with limit_blas_threads():
            worker_entered.set()
            main_exited.wait(10)
            return get_blas_thread_counts()

    with ThreadPoolExecutor(1) as pool:
        with limit_blas_threads():
            future = pool.submit(get_counts_after_main_exits)
            worker_entered.wait(10)
        main_exited.set()
        assert future.result() == {1}
        assert get_blas_thread_counts() == initial_counts


def test_nested_limit_can_only_lower_the_thread_count():
    with limit_threads(4):
        with limit_threads(8):
            assert resolve_thread_count() == 4
        with limit_threads(None):
            assert resolve_thread_count() == 4
        with limit_threads(3):
            assert resolve_thread_count() == 3


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_invalid_n_jobs_is_refused(n_jobs):
    with pytest.raises(InvalidParameterError, match="n_jobs"), limit_threads(n_jobs):
        pass


def test_one_job_keeps_folds_chunks_and_blas_on_the_calling_thread():
    thread_ids = set()

    def run_task():
        run_parallel_chunks(lambda _: thread_ids.add(threading.get_ident()), 100, 1e9)
        return get_blas_thread_counts()

    with limit_threads(1):
        counts = run_folds([run_task] * 4, "Testing", max_concurrency=None)
    assert thread_ids == {threading.get_ident()}
    assert counts == [{1}] * 4


def test_concurrent_folds_divide_the_thread_limit():
    with limit_threads(6):
        assert run_folds([resolve_thread_count] * 3, "Testing", max_concurrency=2) == [3, 3, 3]


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_chunks_cover_every_item_once(n_jobs):
    visits = np.zeros(1001, int)
    with limit_threads(n_jobs):
        run_parallel_chunks(lambda chunk: np.add.at(visits, chunk, 1), 1001, 1e7, max_chunk_size=7)
    assert (visits == 1).all()


def test_error_in_a_chunk_reaches_the_caller_and_restores_blas(initial_counts):
    with pytest.raises(ZeroDivisionError):
        run_parallel_chunks(lambda chunk: 1 / (chunk.start - 50), 100, 1e7, max_chunk_size=1)
    assert get_blas_thread_counts() == initial_counts


@pytest.mark.parametrize("failing_item", [0, 1])
def test_failure_cancels_the_chunks_of_other_threads(failing_item):
    barrier = threading.Barrier(2, timeout=30)
    finished_chunks = []

    def process_chunk(chunk):
        barrier.wait()
        if chunk.start == failing_item:
            raise KeyError("the cause")
        run_parallel_chunks(lambda _: time.sleep(0.01), 3000, 1, max_chunk_size=1)
        finished_chunks.append(chunk)

    with pytest.raises(KeyError, match="the cause"), limit_threads(2):
        run_parallel_chunks(process_chunk, 2, 1e9)
    assert not finished_chunks
