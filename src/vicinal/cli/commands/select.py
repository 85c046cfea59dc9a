"""``vicinal select``"""

from typing import Annotated

from typer import Context, Option

from vicinal.cli.command_line import format_command_line
from vicinal.cli.console import print_json, print_sections
from vicinal.cli.decorators import ReadArguments, add_jobs_option, add_read_options
from vicinal.cli.messages import show_progress
from vicinal.cli.options import (
    DetectDependenceOption,
    FilesArgument,
    GroupOption,
    JsonOption,
    OverwriteOption,
    PreprocessOption,
    ReportOption,
    TableOutputOption,
    TargetsOption,
)
from vicinal.exceptions import InvalidParameterError
lazy from vicinal.cli.inputs import log_preparation, read_files
lazy from vicinal.cli.outputs import Outputs
lazy from vicinal.cli.table_kinds import INTERVALS
lazy from vicinal.preprocessing import parse_steps
lazy from vicinal.report.data import build_data_section
lazy from vicinal.report.selection import (
    build_intervals_section,
    build_selection_verdict,
    build_steps_section,
    selection_report,
)
lazy from vicinal.selection import IntervalPLS, IntervalSelection, select_intervals

_MAX_PRINTED_ROWS = 60


@add_jobs_option
@add_read_options
def run_select(
    context: Context,
    files: FilesArgument,
    target: TargetsOption,
    intervals: Annotated[
        int | None, Option(min=1, metavar="N", help="The number of intervals, 20 by default.")
    ] = None,
    width: Annotated[
        int | None, Option(min=1, metavar="N", help="Or their width, in columns.")
    ] = None,
    limits: Annotated[
        str | None, Option(metavar="RANGES", help="Or their wavelengths: 1100-1300,1500-1800.")
    ] = None,
    direction: Annotated[str, Option(metavar="NAME", help="forward or backward.")] = "forward",
    max_components: Annotated[
        int, Option(min=1, metavar="N", help="The component limit for intervals.")
    ] = 10,
    max_components_global: Annotated[
        int | None, Option(min=1, metavar="N", help="The component limit for the full spectrum.")
    ] = None,
    component_rule: Annotated[
        str, Option(metavar="RULE", help="minimum, first_minimum, wold, ...")
    ] = "minimum",
    full: Annotated[
        bool, Option("--full", help="Continue after a step that increases the error.")
    ] = False,
    max_steps: Annotated[
        int | None, Option(min=1, metavar="N", help="The maximum number of steps.")
    ] = None,
    scale: Annotated[bool, Option("--scale", help="Divide each column by its SD.")] = False,
    cv: Annotated[
        int | None, Option(min=2, metavar="N", help="Inner folds, for the search; 10 by default.")
    ] = None,
    outer_cv: Annotated[
        int | None, Option(min=2, metavar="N", help="Outer folds, for its error; 5 by default.")
    ] = None,
    group: GroupOption = None,
    detect_dependence: DetectDependenceOption = True,
    preprocess: PreprocessOption = None,
    output: TableOutputOption = None,
    report: ReportOption = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    read_arguments: ReadArguments,
) -> None:
    """Select wavelength bands by interval PLS, and test the gain by nested cross-validation."""
    outputs = Outputs(files, read_arguments, overwrite)
    outputs.add_table(output, INTERVALS)
    outputs.add_report(report)
    if sum(option is not None for option in (intervals, width, limits)) > 1:
        raise InvalidParameterError("Give only one of --intervals, --width and --limits.")
    steps = parse_steps(preprocess or "none")
    selector = IntervalPLS(
        intervals,
        interval_width=width,
        wavelength_limits=None if limits is None else _parse_limits(limits),
        direction=direction,
        max_components=max_components,
        max_components_global=max_components_global,
        component_rule=component_rule,
        scale=scale,
        full=full,
        max_steps=max_steps,
    )
    with show_progress():
        spectra = read_files(files, read_arguments)
        result = select_intervals(
            spectra,
            target,
            selector,
            steps=steps,
            group=group,
            detect_dependence=detect_dependence,
            cv=cv,
            outer_cv=outer_cv,
        )
        log_preparation(result.missing_count, result.dependence)
        if output is not None:
            outputs.write_table(result.assessment.tabulate_intervals(result.selector), output)
        if report is not None:
            selection_report(
                result.model,
                result.assessment,
                result.spectra,
                result.targets,
                command=format_command_line(context),
            ).save(report, overwrite=overwrite)
    if as_json:
        print_json(_build_document(result))
        return
    sections = [
        build_data_section(result.spectra),
        build_steps_section(result.selector),
        build_intervals_section(result.selector, result.assessment),
        build_selection_verdict(result.selector, result.assessment),
    ]
    print_sections(sections, _MAX_PRINTED_ROWS)


def _parse_limits(text: str) -> list[tuple[float, float]]:
    try:
        (range_cut,) = parse_steps(f"cut:{text}")
    except ValueError:
        raise InvalidParameterError(
            f"--limits is {text!r}, but it must be ranges such as 1100-1300,1500-1800."
        ) from None
    return range_cut.get_params()["ranges"]


def _build_document(result: IntervalSelection) -> dict[str, object]:
    assessment = result.assessment
    return {
        "verdict": assessment.verdict,
        "helps": assessment.helps,
        "rmse": assessment.rmse,
        "r2": assessment.r2,
        "full_rmse": assessment.full_rmse,
        "full_r2": assessment.full_r2,
        "mean_rmse": assessment.mean_rmse,
        "p_value": assessment.p_value,
        "samples": len(result.spectra),
        "selected_intervals": result.selector.selected_intervals_,
        "search_rmse": result.selector.rmse_,
        "steps": result.selector.steps_,
        "intervals": assessment.tabulate_intervals(result.selector),
    }
