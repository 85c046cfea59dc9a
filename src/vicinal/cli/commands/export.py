"""``vicinal export``"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Option

from vicinal.cli.console import print_json, print_sections
from vicinal.cli.decorators import add_jobs_option
from vicinal.cli.messages import show_progress
from vicinal.cli.options import JsonOption, ModelArgument, OverwriteOption
lazy from vicinal.calibration import load
lazy from vicinal.calibration.export import check_export_path
lazy from vicinal.report.export import build_export_section


@add_jobs_option
def run_export(
    model: ModelArgument,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The suffix selects the form: .vicinal (compact), .onnx, .json (an equation), or "
            ".csv, .tsv or .xlsx (a sheet of coefficients).",
        ),
    ],
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Export a calibration without its library, for another site or another program."""
    with show_progress():
        calibration = load(model)
        check_export_path(output, calibration.state, [model], overwrite=overwrite)
        summary = calibration.export(output, overwrite=overwrite)
    if as_json:
        print_json(asdict(summary))
    else:
        print_sections([build_export_section(calibration, summary)])
