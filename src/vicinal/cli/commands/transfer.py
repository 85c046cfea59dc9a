"""``vicinal transfer``"""

from pathlib import Path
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
lazy from vicinal.cli.inputs import drop_reference_arguments, read_files


@add_jobs_option
@add_read_options
def run_transfer(
    context: Context,
    model: ModelArgument,
    files: FilesArgument,
    output: ModelOutputOption,
    first: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The same samples on the library's instrument. Default: look them up in the "
            "library, by id.",
        ),
    ] = None,
    window: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Use piecewise direct standardisation with this odd number of columns. Default: "
            "choose the method and the window by cross-validation.",
        ),
    ] = None,
    keep_outliers: KeepOutliersOption = False,
    report: ReportOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    read_arguments: ReadArguments,
) -> None:
    """Transfer a calibration to a second instrument.

    FILE holds the second instrument's spectra of 10 to 30 standards that both have measured.
    """
    with show_progress():
        calibration = load_and_check_outputs(
            model, [first, *files], output, report, read_arguments, overwrite
        )
        second_spectra = read_files(files, read_arguments, keep_invalid=not keep_outliers)
        first_spectra = None
        if first is not None:
            first_spectra = read_files(
                first, drop_reference_arguments(read_arguments), keep_invalid=not keep_outliers
            )
        transferred = calibration.with_transfer(
            second_spectra, first_spectra, window=window, keep_outliers=keep_outliers
        )
    save_and_print(transferred, context, output, report, overwrite=overwrite, as_json=as_json)
