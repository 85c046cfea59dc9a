"""The summary of an export."""

import math

from vicinal.calibration import Calibration
from vicinal.calibration.export import ExportSummary
from vicinal.report.figures import format_error, get_error_label
from vicinal.report.sections import Section

_DESCRIPTIONS = {
    "compact": "a compact calibration, without the library",
    "onnx": "an ONNX model from raw spectra to values, intervals and flags",
    "equation": "an equation with its preprocessing formulas and a worked example",
    "sheet": "a sheet of coefficients",
}


def build_export_section(calibration: Calibration, summary: ExportSummary) -> Section:
    size = f"{math.ceil(summary.size_bytes / 1000):,}"
    section = Section("Export", [f"{summary.path} ({size} kB) is {_DESCRIPTIONS[summary.kind]}."])
    for errors in summary.targets:
        target = calibration.targets[errors.name]
        text = f"cross-validated {get_error_label(target)} {format_error(target, errors.error)}"
        if errors.error != errors.full_model_error:
            text += f"; the full calibration has {format_error(target, errors.full_model_error)}"
        section.fields[errors.name] = text
    return section
