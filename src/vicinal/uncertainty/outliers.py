"""Spectral outlier detection, with limits that are set from held-out library rows.

Everything is measured on the raw spectra, independently of the preprocessing of any model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from vicinal._core.arrays import count_distinct, split_row_blocks, subsample_indices
from vicinal._core.types import FloatArray, IntArray
from vicinal.scoring import Fold
from vicinal.uncertainty.components import (
    MAX_FIT_ROWS,
    MEASURE_NAMES,
    NH,
    RESIDUAL,
    SPIKE,
    Measurements,
    PrincipalComponents,
    fit_principal_components,
)
from vicinal.uncertainty.concurrency import count_affordable_tasks
from vicinal.uncertainty.score_index import ScoreIndex
from vicinal.validation.runner import run_folds

_MAX_HELD_OUT_NH_ROWS = 10_000
# By measure. GH and NH are squared distances, so their margins are larger.
_LIMIT_MARGINS = (2.0, 2.0, 1.5, 1.5, 1.5)
_LIMIT_FLOORS = (3.0, 1e-3, 1.5, 5.0, 0.1)
# The margins widen in libraries of about this many samples or fewer.
_SMALL_LIBRARY_SIZE = 50
# The cap on the residual, spike and shift limits, as a multiple of their 90th percentile.
_MAX_LIMIT_RATIO = 6.0
# These exponents put GH, NH and the residual on the scale of a length.
_LENGTH_EXPONENTS = np.array([0.5, 0.5, 1.0])
# Beyond this multiple of the library's magnitude, squares can overflow float32.
_MAX_RELATIVE_MAGNITUDE = 1e12
_FLAG_BITS = 1 << np.arange(len(MEASURE_NAMES))


@dataclass(frozen=True, eq=False)
class HeldOutMeasures:
    """The measures of each library row against the rows of the other folds."""

    measures: FloatArray  # (rows, MEASURE_NAMES); NH is NaN outside a large library's subsample
    spike_columns: IntArray  # (rows,)


@dataclass(frozen=True, eq=False)
class OutlierDetector:
    """Measures spectra against a library, and flags those that exceed a limit."""

    components: PrincipalComponents
    # (rows, leading components): the library's scores, or cluster centres in a compact model.
    reference_scores: FloatArray
    fitted_limits: FloatArray  # (MEASURE_NAMES,)
    held_out: HeldOutMeasures | None  # None in a compact model
    # The limits that the standards of a transfer or a correction need.
    minimum_limits: FloatArray = field(default_factory=lambda: np.zeros(len(MEASURE_NAMES)))
    # Limits that the user has set, by measure name. They override the others.
    user_limits: frozendict[str, float] = frozendict()
    # (columns,): the instrument offset that a correction found. It is subtracted from queries.
    query_offset: FloatArray | None = None

    @cached_property
    def automatic_limits(self) -> FloatArray:
        """The limits that follow from the data. Prediction intervals depend only on these."""
        return np.maximum(self.fitted_limits, self.minimum_limits)

    @cached_property
    def limits(self) -> FloatArray:
        """The limits that raise flags, by measure."""
        limits = self.automatic_limits.copy()
        for name, limit in self.user_limits.items():
            limits[MEASURE_NAMES.index(name)] = limit
        return limits

    @cached_property
    def max_magnitude(self) -> float:
        """The absolute value beyond which a spectrum is no measurement."""
        components = self.components
        library_magnitude = np.abs(components.mean).max()
        library_magnitude += components.score_sds[0] / components.column_weights.min()
        return float(_MAX_RELATIVE_MAGNITUDE * library_magnitude)

    @cached_property
    def _index(self) -> ScoreIndex:
        return ScoreIndex(self.reference_scores, 1)

    def measure(self, X: FloatArray) -> Measurements:
        """Return the scores and all measures of finite spectra on the library's axis."""
        if self.query_offset is not None:
            X = X - self.query_offset
        measurements = self.components.measure(X)
        squared_distances, _ = self._index.find_nearest(measurements.scores)
        measurements.measures[:, NH] = squared_distances[:, 0]
        return measurements

    def compute_flags(self, measures: FloatArray) -> IntArray:
        """Return the `SpectrumFlag` bit mask of each row."""
        return (measures > self.limits) @ _FLAG_BITS

    def compute_limit_ratios(self, measures: FloatArray) -> FloatArray:
        """Return the largest ratio of GH, NH or the residual to its limit, as a length ratio."""
        ratios = measures[:, :SPIKE] / self.automatic_limits[:SPIKE]
        return np.fmax.reduce(ratios**_LENGTH_EXPONENTS, axis=1)


def fit_outlier_detector(
    spectra: FloatArray,
    rows: IntArray,
    sample_codes: IntArray,
    folds: Sequence[Fold],
    *,
    standardize: bool,
) -> OutlierDetector:
    """Fit a detector on ``spectra[rows]``. ``sample_codes`` and ``folds`` refer to those rows."""
    measures = np.empty((len(rows), len(MEASURE_NAMES)))
    spike_columns = np.empty(len(rows), np.intp)
    # Every fold gets as many components as the final model, so that the measures are comparable.
    sample_count = min(count_distinct(sample_codes[train]) for train, _ in folds)

    def measure_fold(fold: Fold) -> PrincipalComponents:
        train, test = fold
        components = fit_principal_components(
            spectra, rows[train], sample_count, standardize=standardize
        )
        if len(test) == 0:
            return components
        for block in split_row_blocks(len(test), spectra.shape[1]):
            tested = test[block]
            _, measures[tested], spike_columns[tested] = components.measure(spectra[rows[tested]])
        scores = components.compute_scores(spectra)[rows]
        searched = test[subsample_indices(len(test), _MAX_HELD_OUT_NH_ROWS // len(folds))]
        squared_distances, _ = ScoreIndex(scores[train], 1).find_nearest(scores[searched])
        measures[test, NH] = np.nan
        measures[searched, NH] = squared_distances[:, 0]
        return components

    # The final fit runs beside the folds, as one that holds nothing out.
    all_rows = np.arange(len(rows))
    tasks = [partial(measure_fold, fold) for fold in (*folds, (all_rows, all_rows[:0]))]
    concurrency = count_affordable_tasks(min(len(rows), MAX_FIT_ROWS), spectra.shape[1])
    label = "Setting the limits"
    components = run_folds(tasks, label, max_concurrency=concurrency, shared_memory=True)[-1]
    return OutlierDetector(
        components=components,
        reference_scores=components.compute_scores(spectra)[rows],
        fitted_limits=compute_limits(measures, count_distinct(sample_codes)),
        held_out=HeldOutMeasures(measures, spike_columns),
    )


def compute_limits(measures: FloatArray, sample_count: int) -> FloatArray:
    """Return a limit per measure from the held-out ``measures`` of ordinary spectra."""
    margin_exponent = 1 + _SMALL_LIBRARY_SIZE / (sample_count + _SMALL_LIBRARY_SIZE / 2)
    upper_values = np.array([_find_upper_value(values) for values in measures.T])
    limits = upper_values * np.array(_LIMIT_MARGINS) ** margin_exponent
    # A small cluster may be distant, but its members explain each other's features. So if more
    # than 1 % of the rows are extreme in these measures, they are faulty and must set no limit.
    typical_values = np.quantile(measures[:, RESIDUAL:], 0.9, axis=0)
    limits[RESIDUAL:] = np.minimum(limits[RESIDUAL:], _MAX_LIMIT_RATIO * typical_values)
    return np.maximum(limits, _LIMIT_FLOORS)


def _find_upper_value(values: FloatArray) -> float:
    """Skip the maximum and a further 1 % of the values, which may come from faulty scans."""
    ascending = np.sort(values[~np.isnan(values)])
    return float(ascending[max(0, len(ascending) - 2 - len(ascending) // 100)])
