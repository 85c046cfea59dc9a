"""Detecting the rows of totals, means and the like that close a spreadsheet."""

import math
import re

import numpy as np

from vicinal._core.types import FloatArray
from vicinal.exceptions import FileFormatError

_SUMMARY_NAME = re.compile(
    r"(grand )?(total|sum|summe|mean|average|avg|mittelwert|moyenne|median|min|minimum|max"
    r"|maximum|range|count|n|sd|s\.d|std|(std|st)\.? ?dev|standard deviation|var|variance"
    r"|se|sem|cv|rsd)[.:]?( ?\(?%\)?)?",
    re.IGNORECASE,
)
# Summary rows are usually rounded more coarsely than the data.
_RELATIVE_TOLERANCE = 0.02


class SummaryRowDetector:
    """Accumulates one column of the spectra, to recognise statistics of the preceding rows."""

    def __init__(self) -> None:
        self._count = 0
        self._sum = 0.0
        self._sum_of_squares = 0.0
        self._min = math.inf
        self._max = -math.inf

    def check(self, ids: list[str], values: FloatArray) -> None:
        """Raise if one of the next rows has the name and the value of a statistic."""
        start = 0
        for row, sample_id in enumerate(ids):
            if _SUMMARY_NAME.fullmatch(sample_id):
                self._accumulate(values[start:row])
                start = row
                if self._is_statistic(sample_id, float(values[row])):
                    raise FileFormatError(
                        f"The row {sample_id!r} sums up the rows above it and is no sample. "
                        "Remove it."
                    )
        self._accumulate(values[start:])

    def _accumulate(self, values: FloatArray) -> None:
        values = values[np.abs(values) < 1e100]  # also drops NaN
        if len(values):
            self._count += len(values)
            self._sum += float(values.sum())
            self._sum_of_squares += float(np.square(values).sum())
            self._min = min(self._min, float(values.min()))
            self._max = max(self._max, float(values.max()))

    def _is_statistic(self, name: str, value: float) -> bool:
        count = self._count
        if count < 2:
            return False
        if name.casefold().startswith("median"):
            return self._min <= value <= self._max
        # A sum over a whole column of a spreadsheet includes the wavelength in its header.
        if name.casefold().endswith(("total", "sum")) and value > 2 * self._max > 0:
            return True
        mean = self._sum / count
        variance = max(0.0, self._sum_of_squares - count * mean**2) / (count - 1)
        deviation = math.sqrt(variance)
        statistics = [deviation, deviation * math.sqrt(1 - 1 / count), deviation / math.sqrt(count)]
        statistics += [variance, self._max - self._min, count, self._sum]
        if mean:
            statistics += [deviation / mean, 100 * deviation / mean]
        # A sample named "N" or "SE" is likely to be near the mean or an extreme.
        if len(name) > 2 and not name.casefold().startswith(("sem", "var", "rsd")):
            statistics += [mean, self._min, self._max]
        return any(math.isclose(value, x, rel_tol=_RELATIVE_TOLERANCE) for x in statistics)
