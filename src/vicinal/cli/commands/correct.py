"""``vicinal correct``"""

from typing import Annotated

from typer import Context, Option

from vicinal.cli.decorators import ReadArguments, add_jobs_option, add_read_options
from vicinal.cli.messages import show_progress
from vicinal.cli.options import (
    FilesArgument,
    JsonOption,
    KeepOutliersOption,
    ModelArgument,
    ModelOutputOption,
    OverwriteOption,
    ReportOption,
)
lazy from vicinal.cli.calibration_output import load_and_check_outputs, save_and_print
lazy from vicinal.cli.inputs import read_queries, should_resample


@add_jobs_option
@add_read_options
def run_correct(
    context: Context,
    model: ModelArgument,
    files: FilesArgument,
    output: ModelOutputOption,
    slope: Annotated[
        bool | None,
        Option(
            help="Correct the slope too, or the bias alone. Default: what the evidence supports."
        ),
    ] = None,
    keep_outliers: KeepOutliersOption = False,
    report: ReportOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    read_arguments: ReadArguments,
) -> None:
    """Correct the bias and the slope on samples with reference values."""
    with show_progress():
        calibration = load_and_check_outputs(
            model, files, output, report, read_arguments, overwrite
        )
        corrected = calibration.with_correction(
            read_queries(files, calibration, read_arguments),
            slope=slope,
            keep_outliers=keep_outliers,
            resample=should_resample(read_arguments),
        )
    save_and_print(corrected, context, output, report, overwrite=overwrite, as_json=as_json)
