"""Keeping one object on every Dask worker. Importing this module needs the ``dask`` extra."""

from collections.abc import Callable
from typing import Any

from distributed import WorkerPlugin, get_worker


class CalibrationWorkerPlugin(WorkerPlugin):
    """The scheduler sends it to each worker once, also to one that replaces a dead worker."""

    def __init__(self, calibration: object) -> None:
        self.calibration = calibration


def call_with_calibration[Item, Result](
    work: Callable[[Any, Item], Result], plugin_name: str, item: Item
) -> Result:
    plugin: Any = get_worker().plugins[plugin_name]
    return work(plugin.calibration, item)
