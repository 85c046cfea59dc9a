"""Self-contained HTML reports on calibrations, their predictions and their quality control."""

lazy from vicinal.report.acceptance import ReportDetails
lazy from vicinal.report.calibration import calibration_report
lazy from vicinal.report.comparison import comparison_report
lazy from vicinal.report.monitoring import monitoring_report
lazy from vicinal.report.page import Report
lazy from vicinal.report.prediction import prediction_report
lazy from vicinal.report.selection import selection_report
lazy from vicinal.report.validation import validation_report

__all__ = [
    "Report",
    "ReportDetails",
    "calibration_report",
    "comparison_report",
    "monitoring_report",
    "prediction_report",
    "selection_report",
    "validation_report",
]
