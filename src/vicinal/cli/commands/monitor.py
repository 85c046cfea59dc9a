"""``vicinal monitor``"""

from typing import Annotated, Literal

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
lazy from vicinal.cli.inputs import load_calibration, read_queries, should_resample
lazy from vicinal.cli.outputs import Outputs
lazy from vicinal.quality import monitor_calibration
lazy from vicinal.report.monitoring import build_monitoring_summary, monitoring_report


@add_jobs_option
@add_read_options
def run_monitor(
    context: Context,
    model: ModelArgument,
    files: FilesArgument,
    date: Annotated[str, Option(metavar="COLUMN", help="The date of each scan.")],
    date_order: Annotated[
        Literal["dmy", "mdy", "ymd"] | None,
        Option(help="The order of day, month and year, if the dates are ambiguous."),
    ] = None,
    check_sample: Annotated[
        list[str] | None,
        Option(
            metavar="ID",
            help="A stable sample that is scanned repeatedly. May be repeated. Default: the ids "
            "that occur on six or more dates.",
        ),
    ] = None,
    report: ReportOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    read_arguments: ReadArguments,
) -> None:
    """Chart a calibration's errors and check samples over time."""
    Outputs([model, *files], read_arguments, overwrite).add_report(report)
    with show_progress():
        calibration = load_calibration(model, read_arguments)
        spectra = read_queries(files, calibration, read_arguments)
        monitoring = monitor_calibration(
            calibration,
            spectra,
            date,
            check_samples=check_sample,
            date_order=date_order,
            resample=should_resample(read_arguments),
        )
        if report is not None:
            command = format_command_line(context)
            sources = [model, *spectra.sources]
            page = monitoring_report(calibration, monitoring, command=command, files=sources)
            page.save(report, overwrite=overwrite)
    if as_json:
        print_json(monitoring.summary())
    else:
        print_sections(build_monitoring_summary(monitoring))
