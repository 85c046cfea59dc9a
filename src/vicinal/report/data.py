"""Sections that describe input files."""

import pandas as pd

from vicinal._core.axis import parse_wavelengths
from vicinal.io import Image, Spectra
from vicinal.io.summary import ColumnSummary, SpectraSummary
from vicinal.report.formatting import format_count, format_file_names, format_list
from vicinal.report.sections import Section

_MAX_LISTED_PROBLEMS = 10


def describe_predictors(columns: pd.Index, axis_unit: str | None, signal: str | None) -> str:
    """Return, for example, "700 wavelengths from 1100 to 2498 nm, absorbance"."""
    axis = parse_wavelengths(columns)
    if axis is None:
        return f"{format_count(len(columns), 'predictor')} with no axis ({format_list(columns, 3)})"
    noun = "wavenumber" if axis_unit == "cm-1" else "wavelength"
    text = f"{format_count(len(axis), noun)} from {axis.min():g} to {axis.max():g}"
    if axis_unit:
        text += f" {axis_unit}"
    return f"{text}, {signal}" if signal else text


def describe_sample_count(row_count: int, sample_count: int) -> str:
    if sample_count == row_count:
        return f"{row_count:,}"
    return f"{row_count:,} scans of {format_count(sample_count, 'sample')}"


def build_data_section(spectra: Spectra) -> Section:
    section = Section("Data")
    if spectra.sources:
        section.fields["Files"] = format_file_names(spectra.sources)
    section.fields["Samples"] = describe_sample_count(len(spectra), spectra.X.index.nunique())
    section.fields["Spectra"] = describe_predictors(
        spectra.X.columns, spectra.axis_unit, spectra.signal
    )
    return section


def build_image_section(image: Image) -> Section:
    section = Section("ENVI image")
    section.fields["Pixels"] = f"{image.lines:,} lines of {image.samples:,}"
    section.fields["Spectra"] = describe_predictors(
        pd.Index(image.wavelengths), image.axis_unit, image.signal
    )
    return section


def build_inspection_sections(
    spectra: Spectra, summary: SpectraSummary, dependence: list[str]
) -> list[Section]:
    """Render the result of `vicinal.io.summarize`, and the sentences on dependent rows."""
    data = build_data_section(spectra)
    data.paragraphs += summary["notes"]
    data.fields["Ids"] = format_list(spectra.X.index)
    if summary["axis"]:
        data.fields["Step"] = summary["axis"]["step"]
    if summary["range"]:
        data.fields["Values"] = "{:.4g} to {:.4g}".format(*summary["range"])
    return [
        data,
        _build_columns_section(summary["columns"]),
        _build_checks_section(summary, dependence),
    ]


def _build_columns_section(columns: list[ColumnSummary]) -> Section:
    if not columns:
        return Section("Other columns", ["There are none."])
    table = pd.DataFrame(columns).astype({"min": float, "max": float}).drop(columns="problem")
    return Section("Other columns", tables=[table])


def _build_checks_section(summary: SpectraSummary, dependence: list[str]) -> Section:
    section = Section("Checks")
    section.warnings = [column["problem"] for column in summary["columns"] if column["problem"]]
    problems = {
        "Repeated ids, treated as replicate scans": list(summary["repeated_ids"]),
        "Identical spectra": [f"({format_list(ids)})" for ids in summary["identical_spectra"]],
        "Gaps in the axis": [f"{low:g} to {high:g}" for low, high in summary["gaps"]],
    }
    for label, items in problems.items():
        if items:
            section.warnings.append(f"{label}: {format_list(items, _MAX_LISTED_PROBLEMS)}.")
    section.warnings += dependence
    if anomalies := summary["odd_spectra"]:
        subject = format_count(len(anomalies), "spectrum is", "spectra are")
        section.warnings.append(f"{subject} anomalous:")
        section.tables.append(pd.DataFrame(anomalies))
    if not section.warnings:
        section.paragraphs.append(
            "No duplicates, dependent rows, gaps or anomalous spectra were found."
        )
    return section
