"""``vicinal update``"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from vicinal.cli.decorators import ReadArguments, add_jobs_option, add_read_options
from vicinal.cli.messages import show_progress
from vicinal.cli.options import (
    FlagLimitsOption,
    GroupOption,
    JsonOption,
    KeepOutliersOption,
    ModelArgument,
    ModelOutputOption,
    OverwriteOption,
    ReportOption,
    parse_flag_limits,
)
from vicinal.exceptions import InvalidParameterError
lazy from vicinal.cli.calibration_output import load_and_check_outputs, save_and_print
lazy from vicinal.cli.inputs import read_queries, should_resample
lazy from vicinal.io import read_table


@add_jobs_option
@add_read_options
def run_update(
    context: Context,
    model: ModelArgument,
    output: ModelOutputOption,
    files: Annotated[
        list[Path] | None, Argument(metavar="FILE", help="Samples to add, or with revised values.")
    ] = None,
    remove: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table of samples or values to remove, as in fit --exclude."),
    ] = None,
    group: GroupOption = None,
    keep_outliers: KeepOutliersOption = False,
    flag_limits: FlagLimitsOption = None,
    report: ReportOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    read_arguments: ReadArguments,
) -> None:
    """Add, replace or remove library samples. The hyperparameters stay as they are."""
    limits = parse_flag_limits(flag_limits)
    if not (files or remove or limits):
        raise InvalidParameterError("Nothing to update: give a FILE, --remove or --flag-limit.")
    with show_progress():
        calibration = load_and_check_outputs(
            model, [*(files or []), remove], output, report, read_arguments, overwrite
        )
        if files or remove:
            calibration = calibration.update(
                read_queries(files, calibration, read_arguments) if files else None,
                remove=None if remove is None else read_table(remove),
                group=group,
                keep_outliers=keep_outliers,
                resample=should_resample(read_arguments),
            )
        if limits:
            calibration = calibration.with_limits(**limits)
    save_and_print(calibration, context, output, report, overwrite=overwrite, as_json=as_json)
