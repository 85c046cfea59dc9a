"""The thread context, and the parallel loop that runs ``nogil`` kernels within it."""

import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, wraps
from numbers import Integral
from typing import Any, Concatenate, Protocol

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from vicinal.exceptions import InvalidParameterError

# In multiply-adds. A smaller chunk does not amortise a thread; a larger one delays Ctrl-C.
_MIN_CHUNK_COST = 2e6
_MAX_CHUNK_COST = 2e9

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_cancellation: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)

_blas_lock = threading.Lock()
_blas_limiting_threads: set[int] = set()
_blas_limiter: Any = None

_count_cores = cache(cpu_count)
_get_controller = cache(ThreadpoolController)


class _Cancelled(BaseException):
    """Unwinds a chunk whose result is no longer needed."""


class _HasJobCount(Protocol):
    n_jobs: int | None


def resolve_thread_count(n_jobs: int | None = None) -> int:
    """Return the thread count for ``n_jobs``, capped by the enclosing `limit_threads`.

    None and -1 mean every core, -2 all but one, and so on.
    """
    limit = _thread_limit.get()
    if n_jobs is None:
        return limit or _count_cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InvalidParameterError(
            f"n_jobs={n_jobs!r}, but it must be a thread count, or -1 for all cores."
        )
    count = int(n_jobs) if n_jobs > 0 else max(1, _count_cores() + 1 + int(n_jobs))
    return count if limit is None else min(count, limit)


@contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Set the thread count that every nested parallel call reads. None keeps the current one.

    A nested context can lower the limit, but not raise it.
    """
    if n_jobs is None:
        yield
        return
    count = resolve_thread_count(n_jobs)
    # BLAS would use every core, so a limit below the core count must restrict it too.
    restricts_blas = count == 1 or count < _count_cores()
    with _thread_limit.set(count), limit_blas_threads() if restricts_blas else nullcontext():
        yield


def apply_n_jobs[Estimator: _HasJobCount, **Parameters, Result](
    method: Callable[Concatenate[Estimator, Parameters], Result],
) -> Callable[Concatenate[Estimator, Parameters], Result]:
    """Decorate an estimator's method to run within ``limit_threads(self.n_jobs)``."""

    @wraps(method)
    def run_method(
        self: Estimator, /, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Result:
        with limit_threads(self.n_jobs):
            return method(self, *args, **kwargs)

    return run_method


def run_single_threaded() -> AbstractContextManager[None]:
    """Return the context for one of several concurrent tasks: it starts no further threads."""
    return limit_threads(1)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread.

    OpenBLAS's limit is per process, so the last thread to exit restores it. MKL's is per thread,
    so every thread sets it.
    """
    global _blas_limiter
    thread_id = threading.get_ident()
    if thread_id in _blas_limiting_threads:
        yield
        return
    try:
        with _blas_lock, _acquire_controller():
            limiter = _get_controller().limit(limits=1, user_api="blas")
            if not _blas_limiting_threads:
                _blas_limiter = limiter
            _blas_limiting_threads.add(thread_id)
        yield
    finally:
        with _blas_lock, _acquire_controller():
            _blas_limiting_threads.discard(thread_id)
            if not _blas_limiting_threads:
                _blas_limiter.restore_original_limits()


@cache
def _get_empty_controller() -> ThreadpoolController:
    return _get_controller().select(user_api=[])


def _acquire_controller() -> AbstractContextManager[object]:
    """threadpoolctl ignores other threads until the one that set a limit exits a ``with``."""
    return _get_empty_controller().limit()


def raise_if_cancelled() -> None:
    """Abort the current chunk if another chunk has failed or was interrupted."""
    cancellation = _cancellation.get()
    if cancellation is not None and cancellation.is_set():
        raise _Cancelled


def run_parallel_chunks(
    process_chunk: Callable[[slice], object],
    item_count: int,
    item_cost: float,
    *,
    max_chunk_size: int | None = None,
    chunks_per_thread: int = 4,
) -> None:
    """Call ``process_chunk`` on slices that cover ``range(item_count)``, on several threads.

    ``item_cost`` is the approximate number of multiply-adds per item. Several chunks per thread
    balance the load. A parallel call from within a chunk runs on that chunk's thread.
    """
    thread_count = resolve_thread_count()
    item_cost = max(item_cost, 1.0)
    chunk_count = 1 if thread_count == 1 else chunks_per_thread * thread_count
    balanced_size = max(math.ceil(item_count / chunk_count), _MIN_CHUNK_COST / item_cost)
    size_limit = min(_MAX_CHUNK_COST / item_cost, max_chunk_size or item_count)
    chunk_size = max(1, int(min(balanced_size, size_limit)))
    chunks = [
        slice(start, min(start + chunk_size, item_count))
        for start in range(0, item_count, chunk_size)
    ]
    if thread_count > 1 and len(chunks) > 1:
        _run_on_threads(process_chunk, chunks, min(thread_count, len(chunks)))
        return
    with limit_blas_threads():
        for chunk in chunks:
            raise_if_cancelled()
            process_chunk(chunk)


def _run_on_threads(
    process_chunk: Callable[[slice], object], chunks: list[slice], thread_count: int
) -> None:
    """The calling thread takes chunks too, so that it receives Ctrl-C between two of them."""
    pending_chunks = iter(chunks)
    cancellation = threading.Event()

    def process_pending_chunks() -> None:
        try:
            with _cancellation.set(cancellation), run_single_threaded():
                for chunk in pending_chunks:
                    raise_if_cancelled()
                    process_chunk(chunk)
        except _Cancelled:
            pass
        except BaseException:
            cancellation.set()
            raise

    with ThreadPoolExecutor(thread_count - 1) as pool:
        futures = [pool.submit(process_pending_chunks) for _ in range(thread_count - 1)]
        process_pending_chunks()
        for future in futures:
            future.result()
