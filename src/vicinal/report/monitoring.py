"""The report on a calibration's control charts, and its summary for the terminal."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from vicinal import plot
from vicinal.calibration import Calibration
from vicinal.quality import Action, ControlChart, ControlRule, Monitoring
from vicinal.report.formatting import format_count, format_list, format_number
from vicinal.report.page import Report
from vicinal.report.provenance import build_calibration_provenance
from vicinal.report.sections import Chart, Section

_ADVICE = frozendict(
    {
        Action.NONE: "No rule is violated, so no action is due.",
        Action.RECHECK: (
            "The alarms are isolated. Repeat the scan and the reference analysis of those "
            "samples; the calibration needs no change yet."
        ),
        Action.CORRECT: (
            "The predictions have a consistent bias. Run 'vicinal correct' on the samples since "
            "the first alarm."
        ),
        Action.UPDATE: (
            "The errors scatter more than expected, or the spectra are unlike the library's. Run "
            "'vicinal update' with the samples since the first alarm."
        ),
        Action.INSTRUMENT: (
            "A check sample has changed. Inspect the instrument and that sample before you "
            "change the calibration."
        ),
    }
)
_RULE_TEXTS = frozendict(
    {
        ControlRule.ACTION_LIMIT: "beyond the action limit",
        ControlRule.TWO_OF_THREE: "2 of 3 beyond a warning limit",
        ControlRule.NINE_IN_A_ROW: "9 in a row on one side",
    }
)


def monitoring_report(
    calibration: Calibration,
    monitoring: Monitoring,
    *,
    command: str | None = None,
    files: Sequence[Path] = (),
) -> Report:
    """Report the control charts and alarms from `vicinal.quality.monitor_calibration`.

    ``command`` and the hashes of ``files`` are listed in the provenance section.
    """
    sections = build_monitoring_summary(monitoring)
    sections[-1].charts = [
        Chart(f"{_get_chart_title(chart)}.", partial(plot.control_chart, chart), is_full_width=True)
        for chart in monitoring.charts
    ]
    sections.append(build_calibration_provenance(calibration, command, files))
    return Report(f"Monitoring of {format_list(calibration.targets)}", sections)


def build_monitoring_summary(monitoring: Monitoring) -> list[Section]:
    """Return what `vicinal monitor` prints."""
    alarms = monitoring.alarms
    verdict = Section("Verdict")
    if alarms.empty:
        verdict.paragraphs.append(_ADVICE[Action.NONE])
    else:
        first = alarms[alarms["action"] == monitoring.action].iloc[0]
        verdict.alert = _ADVICE[monitoring.action]
        verdict.paragraphs.append(
            f"{format_count(len(alarms), 'alarm')}. The first that calls for this action is at "
            f"sample {first['id']}, on {first['date']:%Y-%m-%d}."
        )
    if monitoring.unusable_ids:
        verdict.warnings.append(
            f"Left out, for lack of a date or a usable spectrum: "
            f"{format_list(monitoring.unusable_ids)}."
        )
    sections = [verdict]
    if not alarms.empty:
        sections.append(Section("Alarms", tables=[_build_alarm_table(alarms)]))
    limits = pd.DataFrame(map(_describe_limits, monitoring.charts))
    return [*sections, Section("Control charts", tables=[limits])]


def _get_chart_title(chart: ControlChart) -> str:
    return _format_chart_title(chart.quantity, chart.check_sample)


def _format_chart_title(quantity: str, check_sample: object) -> str:
    return f"Error of {quantity}" if pd.isna(check_sample) else f"{quantity} of {check_sample}"


def _build_alarm_table(alarms: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "id": alarms["id"],
            "date": alarms["date"].dt.strftime("%Y-%m-%d"),
            "chart": list(
                map(_format_chart_title, alarms["quantity"], alarms["check_sample"], strict=True)
            ),
            "rule": alarms["rule"].map(dict(_RULE_TEXTS)),
            "value": alarms["value"],
            "since": alarms["since_id"],
            "action": alarms["action"],
        }
    )


def _describe_limits(chart: ControlChart) -> dict[str, object]:
    def format_limits(low: float, high: float) -> str:
        start = "up" if low == float("-inf") else format_number(low, 4)
        return f"{start} to {format_number(high, 4)}"

    return {
        "chart": _get_chart_title(chart),
        "points": len(chart.points),
        "centre": format_number(chart.center, 4),
        "warning limits": format_limits(*chart.warning_limits),
        "action limits": format_limits(*chart.action_limits),
    }
