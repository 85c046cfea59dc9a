"""Progress events of long computations. The library emits them, and a listener displays them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

type ProgressListener = Callable[[str, int, int], None]

_listener: ContextVar[ProgressListener | None] = ContextVar("progress_listener", default=None)


@contextmanager
def observe_progress(listener: ProgressListener | None) -> Iterator[None]:
    """Call ``listener(label, completed_count, total_count)``; None suppresses nested events."""
    with _listener.set(listener):
        yield


def report_progress(label: str, completed_count: int, total_count: int) -> None:
    """Emit one progress event. ``total_count`` is 0 if it is unknown."""
    listener = _listener.get()
    if listener is not None:
        listener(label, completed_count, total_count)


def track_progress[Item](items: Sequence[Item], label: str) -> Iterator[Item]:
    """Yield the items, and emit a progress event after each."""
    report_progress(label, 0, len(items))
    for completed_count, item in enumerate(items, 1):
        yield item
        report_progress(label, completed_count, len(items))
