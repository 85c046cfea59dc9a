"""``vicinal compare``"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from vicinal.cli.command_line import format_command_line
from vicinal.cli.console import print_json, print_sections
from vicinal.cli.decorators import ReadArguments, add_jobs_option, add_read_options
from vicinal.cli.messages import show_progress
from vicinal.cli.options import JsonOption, OverwriteOption, ReportOption
lazy from vicinal.cli.inputs import load_calibration, read_queries, should_resample
lazy from vicinal.cli.outputs import Outputs
lazy from vicinal.quality import compare_calibrations
lazy from vicinal.report.comparison import build_comparison_summary, comparison_report


@add_jobs_option
@add_read_options
def run_compare(
    context: Context,
    models: Annotated[list[Path], Argument(metavar="MODEL", help="Two or more calibrations.")],
    data: Annotated[
        list[Path],
        Option(metavar="FILE", help="New samples with reference values. May be repeated."),
    ],
    group: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Samples with the same value in this column count once."),
    ] = None,
    level: Annotated[float, Option(help="The confidence level.")] = 0.95,
    report: ReportOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    read_arguments: ReadArguments,
) -> None:
    """Test whether calibrations differ on the same samples."""
    Outputs([*models, *data], read_arguments, overwrite).add_report(report)
    with show_progress():
        calibrations = {
            name: load_calibration(path, read_arguments)
            for name, path in zip(_name_models(models), models, strict=True)
        }
        spectra = read_queries(data, next(iter(calibrations.values())), read_arguments)
        comparison = compare_calibrations(
            calibrations,
            spectra,
            group=group,
            level=level,
            resample=should_resample(read_arguments),
        )
        if report is not None:
            command = format_command_line(context)
            page = comparison_report(comparison, command=command, files=[*models, *spectra.sources])
            page.save(report, overwrite=overwrite)
    if as_json:
        print_json(comparison.summary())
    else:
        print_sections(build_comparison_summary(comparison))


def _name_models(paths: list[Path]) -> list[str]:
    """Use the file stems, numbered by position where they repeat."""
    stems = [path.stem for path in paths]
    return [
        stem if stems.count(stem) == 1 else f"{stem} ({position})"
        for position, stem in enumerate(stems, 1)
    ]
