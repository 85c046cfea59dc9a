"""``vicinal validate``"""

from pathlib import Path
from typing import Annotated

from typer import Context, Option

from vicinal.cli.command_line import format_command_line
from vicinal.cli.console import print_json, print_sections
from vicinal.cli.decorators import ReadArguments, add_jobs_option, add_read_options
from vicinal.cli.messages import show_progress
from vicinal.cli.options import (
    FilesArgument,
    JsonOption,
    ModelArgument,
    OverwriteOption,
    ReportOption,
)
from vicinal.exceptions import InvalidParameterError
lazy from vicinal.calibration import Calibration
lazy from vicinal.calibration.provenance import hash_files
lazy from vicinal.cli.inputs import load_calibration, read_queries, should_resample
lazy from vicinal.cli.outputs import Outputs
lazy from vicinal.cli.table_kinds import ERRORS
lazy from vicinal.quality import assess_validation
lazy from vicinal.report.acceptance import ReportDetails
lazy from vicinal.report.validation import build_validation_summary, validation_report

_MAX_PRINTED_ROWS = 200

_DetailOption = Annotated[str, Option(metavar="TEXT", help="A field of the report.")]


@add_jobs_option
@add_read_options
def run_validate(
    context: Context,
    model: ModelArgument,
    files: FilesArgument,
    group: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Also give the figures for each value of this column."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write each sample's error as a table."),
    ] = None,
    report: ReportOption = None,
    reference_error: Annotated[
        list[str] | None,
        Option(metavar="[TARGET=]SEL", help="The reference method's standard error."),
    ] = None,
    unit: Annotated[
        list[str] | None, Option(metavar="[TARGET=]TEXT", help="The unit, for the report.")
    ] = None,
    product: _DetailOption = "",
    instrument: _DetailOption = "",
    author: _DetailOption = "",
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    read_arguments: ReadArguments,
) -> None:
    """Score a calibration on new samples with reference values."""
    outputs = Outputs([model, *files], read_arguments, overwrite)
    outputs.add_table(output, ERRORS)
    outputs.add_report(report)
    resample = should_resample(read_arguments)
    with show_progress():
        calibration = load_calibration(model, read_arguments)
        units = _assign_to_targets(unit, calibration)
        reference_errors = _parse_reference_errors(reference_error, calibration)
        spectra = read_queries(files, calibration, read_arguments)
        validation = calibration.validate(spectra, group=group, resample=resample)
        acceptance = assess_validation(calibration, validation, reference_errors=reference_errors)
        if output is not None:
            outputs.write_table(validation.errors, output)
        if report is not None:
            details = ReportDetails(
                product=product,
                instrument=instrument,
                author=author,
                units=units,
                model_sha256=hash_files([model])[0].sha256,
            )
            validation_report(
                calibration,
                validation,
                spectra,
                acceptance=acceptance,
                details=details,
                resample=resample,
                command=format_command_line(context),
                files=[model],
            ).save(report, overwrite=overwrite)
    if as_json:
        print_json(validation.summary() | {"acceptance": acceptance.summary()})
    else:
        sections = build_validation_summary(calibration, validation, acceptance)
        print_sections(sections, _MAX_PRINTED_ROWS)


def _assign_to_targets(assignments: list[str] | None, calibration: Calibration) -> dict[str, str]:
    """Parse ``TARGET=VALUE``. A value alone is for every numeric target."""
    values: dict[str, str] = {}
    for assignment in assignments or []:
        name, _, value = assignment.rpartition("=")
        targets = [calibration.target(name)] if name else calibration.targets.values()
        values |= {target.name: value for target in targets if name or target.classes is None}
    return values


def _parse_reference_errors(
    assignments: list[str] | None, calibration: Calibration
) -> dict[str, float]:
    errors = {}
    for name, text in _assign_to_targets(assignments, calibration).items():
        try:
            errors[name] = float(text)
        except ValueError:
            raise InvalidParameterError(
                f"--reference-error is {text!r}, but it must be a number, as in {name}=0.15."
            ) from None
    return errors
