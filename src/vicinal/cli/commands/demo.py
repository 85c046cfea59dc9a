"""``vicinal demo``"""

import logging
import os
from pathlib import Path
from typing import Annotated

from typer import Context, Option
lazy import pandas as pd

from vicinal.cli.command_line import format_command_line
from vicinal.cli.console import print_json, print_sections
from vicinal.cli.decorators import add_jobs_option
from vicinal.cli.messages import show_progress
from vicinal.cli.options import JsonOption
lazy from vicinal.calibration import calibrate
lazy from vicinal.cli.outputs import Outputs
lazy from vicinal.cli.table_kinds import PREDICTIONS
lazy from vicinal.io import Spectra, read_spectra, write_table
lazy from vicinal.report.calibration import calibration_report
lazy from vicinal.report.sections import Section
lazy from vicinal.simulate import simulate_library

logger = logging.getLogger(__name__)

_LIBRARY_SIZE = 400
_NEW_SAMPLE_COUNT = 200
_WAVELENGTH_COUNT = 100
_MATERIAL_COUNT = 4
_FIRST_DATE = "2025-01-06"
_DEFAULT_DIRECTORY = Path("vicinal-demo")
_FILE_DESCRIPTIONS = {
    "library.csv": "spectra with reference values, as an example of the format",
    "scans": "the same spectra, as one file per scan",
    "lab.csv": "their reference values",
    "new.csv": "the new samples, one a day",
    "protein.vicinal": "the default calibration",
    "predictions.csv": "its predictions, with intervals and flags",
    "report.html": "its report; open it in a browser",
}
# The last one is saved.
_METHOD_LABELS = {"pls": "global PLS", "local": "local PLS", "auto": "the default (auto)"}
_HEADERS = {
    "expected_rmsep": "RMSEP expected",
    "rmsep": "RMSEP on new samples",
    "coverage": "coverage of 95 % intervals",
}
_EXAMPLE_COMMANDS = [
    "vicinal fit library.csv --target protein -o protein.vicinal --report report.html",
    "vicinal predict protein.vicinal new.csv -o predictions.csv",
]


@add_jobs_option
def run_demo(
    context: Context,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="DIRECTORY",
            help="Gets a numeric suffix if it already contains one of the files.",
        ),
    ] = _DEFAULT_DIRECTORY,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace those files instead of adding a suffix.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Calibrate and predict a simulated library, and write the files and a report."""
    directory = output if overwrite else _find_unused_directory(output)
    directory.mkdir(parents=True, exist_ok=True)
    paths = [directory / name for name in _FILE_DESCRIPTIONS]
    library_path, scans_path, lab_path, new_path, model_path, predictions_path, report_path = paths
    outputs = Outputs([], {}, overwrite)
    outputs.add_table(predictions_path, PREDICTIONS)

    logger.info("Simulating a library, and calibrating protein by three methods.")
    samples = simulate_library(
        _LIBRARY_SIZE + _NEW_SAMPLE_COUNT, _WAVELENGTH_COUNT, _MATERIAL_COUNT
    ).round(6)
    library = _write_and_read(samples[:_LIBRARY_SIZE], library_path)
    _write_scans(library, scans_path)
    write_table(library.meta, lab_path)
    new_table = samples[_LIBRARY_SIZE:].copy()
    new_table.insert(0, "date", pd.date_range(_FIRST_DATE, periods=len(new_table)).date)
    new_samples = _write_and_read(new_table, new_path)
    records = []
    with show_progress():
        for method in _METHOD_LABELS:
            calibration = calibrate(library, "protein", method)
            validation = calibration.validate(new_samples)
            records.append(
                {
                    "method": method,
                    "expected_rmsep": calibration.target().figures["rmsep"],
                    "rmsep": validation.figures.loc["protein", "rmsep"],
                    "coverage": validation.figures.loc["protein", "coverage"],
                }
            )
        calibration.save(model_path, overwrite=overwrite)
        outputs.write_table(validation.predictions, predictions_path)
        report = calibration_report(calibration, command=format_command_line(context))
        report.title += " (simulated library)"
        report.save(report_path, overwrite=overwrite)

    if as_json:
        print_json({"simulated": True, "methods": records, "files": paths})
    else:
        _print_summary(pd.DataFrame(records), directory)


def _find_unused_directory(requested: Path) -> Path:
    """Return ``requested``, or its first numbered variant in which no file would be replaced."""
    directory = requested
    number = 1
    while directory.is_file() or any(
        os.path.lexists(directory / name) for name in _FILE_DESCRIPTIONS
    ):
        number += 1
        directory = requested.parent / f"{requested.name or _DEFAULT_DIRECTORY}-{number}"
    return directory


def _write_and_read(samples: pd.DataFrame, path: Path) -> Spectra:
    write_table(samples, path)
    return read_spectra(path, axis_unit="nm", signal="absorbance")


def _write_scans(spectra: Spectra, directory: Path) -> None:
    """Write each spectrum as an instrument would: two columns, in a file named after the sample."""
    directory.mkdir(exist_ok=True)
    for sample_id, spectrum in spectra.X.iterrows():
        lines = [f"{wavelength:g},{value}\n" for wavelength, value in spectrum.items()]
        (directory / f"{sample_id}.csv").write_text("Wavelength (nm),Absorbance\n" + "".join(lines))


def _print_summary(errors: pd.DataFrame, directory: Path) -> None:
    description = (
        f"The library is simulated: {_LIBRARY_SIZE} near-infrared spectra of {_MATERIAL_COUNT} "
        f"feed materials, with {_NEW_SAMPLE_COUNT} new samples to predict. Real data will give "
        "other figures."
    )
    table = errors.replace({"method": _METHOD_LABELS}).rename(columns=_HEADERS)
    files: dict[str, object] = {
        str(directory / name): text for name, text in _FILE_DESCRIPTIONS.items()
    }
    print_sections(
        [
            Section("Protein (%)", [description], tables=[table]),
            Section("Files", fields=files),
            Section("With your own files", _EXAMPLE_COMMANDS),
        ]
    )
