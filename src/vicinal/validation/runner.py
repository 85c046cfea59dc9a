"""The fold runner: every cross-validation above the kernels schedules its folds here."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

from joblib import Parallel, delayed
from sklearn import config_context

from vicinal._core.progress import observe_progress, report_progress
from vicinal._core.threads import limit_blas_threads, limit_threads, resolve_thread_count


def run_folds[Result](
    tasks: Sequence[Callable[[], Result]],
    label: str,
    *,
    max_concurrency: int | None = 1,
    shared_memory: bool = False,
) -> list[Result]:
    """Run one task per fold through joblib, and return the results in task order.

    Parameters
    ----------
    tasks : sequence of callables
        `joblib.parallel_config` may send them to a backend such as Dask, so they should be
        picklable unless ``shared_memory`` is set.
    label : str
        The label of the progress events. Events from within the tasks are suppressed.
    max_concurrency : int or None, default=1
        The maximum number of concurrent tasks, which divide the current thread limit among them.
        None is one task per thread.
    shared_memory : bool, default=False
        Run on threads of this process, whatever backend is configured.
    """
    thread_count = resolve_thread_count()
    concurrency = max(1, min(max_concurrency or thread_count, thread_count, len(tasks)))
    threads_per_task = thread_count // concurrency
    parallel = Parallel(
        # None runs sequentially too, but lets a configured backend supply its own worker count.
        n_jobs=concurrency if concurrency > 1 else None,
        prefer="threads",
        require="sharedmem" if shared_memory else None,
        return_as="generator",
        batch_size=1,
    )
    results = []
    report_progress(label, 0, len(tasks))
    with limit_blas_threads() if concurrency > 1 else nullcontext():
        for result in parallel(delayed(_run_task)(task, threads_per_task) for task in tasks):
            results.append(result)
            report_progress(label, len(results), len(tasks))
    return results


def _run_task[Result](task: Callable[[], Result], thread_count: int) -> Result:
    """Worker threads and processes do not inherit the context, so each task sets its own."""
    with (
        limit_threads(thread_count),
        observe_progress(None),
        config_context(transform_output="default"),
    ):
        return task()
