"""Monitoring a calibration in routine use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from vicinal._core.formatting import format_names
from vicinal._core.types import BoolArray, IntArray
from vicinal.calibration import Calibration, RegressionTarget
from vicinal.calibration.inputs import convert_to_referenced_spectra, read_references
from vicinal.exceptions import InvalidDataError, InvalidParameterError
from vicinal.io import Spectra
from vicinal.io.dates import DateOrder, parse_dates
from vicinal.model.json_values import convert_to_json_value
from vicinal.quality.control_charts import (
    MIN_BASELINE_COUNT,
    Action,
    ControlChart,
    build_check_chart,
    build_error_chart,
)
from vicinal.quality.samples import find_dependence, predict_samples

_DISTANCES = ("GH", "residual")
_MAX_DETECTED_CHECK_SAMPLES = 5
# The smallest SD of a check sample's chart, as a share of the calibration's error or of a
# distance's flag limit. A smaller change does not matter, however repeatable the instrument is.
_MIN_PREDICTION_SD = 0.1
_MIN_DISTANCE_SD = 0.02
_ALARM_COLUMNS = ["id", "date", "rule", "quantity", "check_sample", "value", "since_id", "action"]


@dataclass(frozen=True, eq=False, repr=False)
class Monitoring:
    """Control charts of a calibration, and their alarms.

    Attributes
    ----------
    charts : tuple of ControlChart
    unusable_ids : tuple of str
        The rows that were left out, because their spectrum is unusable or they have no date.
    """

    charts: tuple[ControlChart, ...]
    unusable_ids: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Monitoring: {len(self.alarms)} alarms, action {self.action.value!r}>"

    @cached_property
    def alarms(self) -> pd.DataFrame:
        """One row per alarm, in order of time.

        ``id``, ``date`` and ``value`` are those of the first sample that violates the ``rule``,
        and ``since_id`` is the earliest sample of that pattern. ``quantity`` and ``check_sample``
        identify the chart, and ``action`` is an `Action`.
        """
        records = [
            (
                chart.points.index[violation.first],
                chart.points["date"].iloc[violation.first],
                violation.rule.value,
                chart.quantity,
                chart.check_sample,
                chart.points["value"].iloc[violation.first],
                chart.points.index[violation.start],
                chart.diagnose(violation).value,
            )
            for chart in self.charts
            for violation in chart.violations
        ]
        alarms = pd.DataFrame(records, columns=_ALARM_COLUMNS)
        return alarms.sort_values("date", kind="stable", ignore_index=True)

    @property
    def action(self) -> Action:
        """The action of highest priority among the alarms."""
        actions = map(Action, self.alarms["action"])
        return max(actions, key=list(Action).index, default=Action.NONE)

    def summary(self) -> dict[str, Any]:
        """Return the action, the alarms and the limits of each chart as JSON values."""
        charts = [
            {
                "quantity": chart.quantity,
                "check_sample": chart.check_sample,
                "n": len(chart.points),
                "center": chart.center,
                "warning_limits": _replace_infinite_limits(chart.warning_limits),
                "action_limits": _replace_infinite_limits(chart.action_limits),
            }
            for chart in self.charts
        ]
        summary = {
            "action": self.action.value,
            "alarms": self.alarms.to_dict("records"),
            "charts": charts,
            "unusable_ids": self.unusable_ids,
        }
        return convert_to_json_value(summary)


def _replace_infinite_limits(limits: tuple[float, float]) -> list[float | None]:
    return [limit if np.isfinite(limit) else None for limit in limits]


def monitor_calibration(
    calibration: Calibration,
    spectra: Spectra | pd.DataFrame,
    date: str,
    *,
    check_samples: str | Sequence[str] | None = None,
    date_order: DateOrder | None = None,
    resample: bool = False,
) -> Monitoring:
    """Chart a calibration's errors and its check samples over time, and apply run rules.

    Parameters
    ----------
    calibration : Calibration
    spectra : Spectra or DataFrame
        Routine samples in any order, with reference values where there are any.
    date : str
        The column of dates. Samples of one date keep their order.
    check_samples : str or list of str, optional
        The ids of stable samples that are scanned repeatedly. By default, the ids that occur on
        six or more dates.
    date_order : {"dmy", "mdy", "ymd"}, optional
        Needed only if the dates are ambiguous.
    resample : bool, default=False

    Examples
    --------
    >>> from vicinal import calibrate
    >>> from vicinal.simulate import simulate_library
    >>> calibration = calibrate(simulate_library(100, 50, 1), "protein", "pls")
    >>> routine = simulate_library(30, 50, 1, seed=1)
    >>> routine["date"] = pd.date_range("2026-03-01", periods=30)
    >>> routine.loc["S0016":, "protein"] += 1.0
    >>> monitor_calibration(calibration, routine, "date").action.value
    'correct'
    """
    spectra = convert_to_referenced_spectra(calibration.state.query_schema, spectra)
    dates = parse_dates(spectra.meta[spectra.column(date)], date_order)
    predictions, is_usable = predict_samples(calibration, spectra, resample)
    is_usable = is_usable & dates.notna().to_numpy()
    rows = pd.DataFrame(
        {"date": dates.array, "is_flagged": (predictions["flag"] != "").to_numpy()},
        predictions.index,
    )
    check_ids = _select_check_samples(rows[is_usable], check_samples)
    is_routine = is_usable & ~rows.index.isin(check_ids)

    charts = list(_build_error_charts(calibration, spectra, predictions, rows, is_routine))
    for check_id in check_ids:
        is_check = is_usable & (rows.index == check_id)
        charts += _build_check_charts(calibration, check_id, predictions[is_check], rows[is_check])
    if not charts:
        raise InvalidDataError(
            "There is nothing to chart: no dated sample has a numeric reference value for "
            f"{format_names(calibration.targets)}, and no check sample was found. Name one with "
            "--check-sample (check_samples= in Python)."
        )
    return Monitoring(tuple(charts), tuple(rows.index[~is_usable]))


def _select_check_samples(rows: pd.DataFrame, requested: str | Sequence[str] | None) -> list[str]:
    date_counts = rows["date"].groupby(level=0).nunique()
    if requested is None:
        repeated = date_counts[date_counts > MIN_BASELINE_COUNT]
        # Many such ids are positions on a tray or daily counters, not samples.
        return list(repeated.index) if len(repeated) <= _MAX_DETECTED_CHECK_SAMPLES else []
    check_ids = [requested] if isinstance(requested, str) else list(dict.fromkeys(requested))
    for check_id in check_ids:
        if date_counts.get(check_id, 0) <= MIN_BASELINE_COUNT:
            raise InvalidParameterError(
                f"Check sample {check_id!r} has usable scans on {date_counts.get(check_id, 0)} "
                f"date(s), but a chart needs at least {MIN_BASELINE_COUNT + 1}."
            )
    return check_ids


def _build_error_charts(
    calibration: Calibration,
    spectra: Spectra,
    predictions: pd.DataFrame,
    rows: pd.DataFrame,
    is_routine: BoolArray,
) -> Iterator[ControlChart]:
    column_names = {str(column).casefold() for column in spectra.meta.columns}
    present_names = [name for name in calibration.targets if name.casefold() in column_names]
    if not any(spectra.target(name).notna().any() for name in present_names):
        return  # a check sample needs no reference values
    for name, measured in read_references(calibration.state, spectra).items():
        target = calibration.targets[name]
        is_charted = is_routine & measured.notna().to_numpy()
        if not isinstance(target, RegressionTarget) or not is_charted.any():
            continue
        scans = rows.assign(value=predictions[name].to_numpy() - measured.to_numpy())[is_charted]
        sample_codes = find_dependence(spectra, measured, is_charted).sample_codes
        points = _average_scans(scans, sample_codes)
        yield build_error_chart(name, points, target.figures["rmsep"])


def _build_check_charts(
    calibration: Calibration, check_id: str, predictions: pd.DataFrame, rows: pd.DataFrame
) -> Iterator[ControlChart]:
    min_deviations = {
        name: _MIN_PREDICTION_SD * target.figures["rmsep"]
        for name, target in calibration.targets.items()
        if isinstance(target, RegressionTarget)
    }
    min_deviations |= {name: _MIN_DISTANCE_SD * calibration.limits[name] for name in _DISTANCES}
    for name, min_sd in min_deviations.items():
        scans = rows.assign(value=predictions[name].to_numpy())
        points = _average_scans(scans, np.zeros(len(scans), np.intp))
        yield build_check_chart(name, check_id, points, min_sd, is_distance=name in _DISTANCES)


def _average_scans(scans: pd.DataFrame, sample_codes: IntArray) -> pd.DataFrame:
    """Return one point per sample and date, in order of time."""
    scans = scans.rename_axis("id").reset_index()
    grouped = scans.groupby([sample_codes, scans["date"].array], sort=False)
    points = grouped.agg({"id": "first", "date": "first", "value": "mean", "is_flagged": "any"})
    return points.set_index("id").sort_values("date", kind="stable")
